"""Deriving a model's `Summary`. Like the experts, it follows from the log, settings and seed."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import cache, partial
from itertools import compress
from typing import Any

import numpy as np

from ringwise._parallel import map_threads
from ringwise.ensembles.builder import Builder, batch_key
from ringwise.log.cache import Artifact, ArtifactCache
from ringwise.log.log import BatchInfo, Log
from ringwise.metrics.classification import ClassPredictions
from ringwise.monitoring.profiles import Profile
from ringwise.model.model import Ensemble, Summary, block_rows
from ringwise.model.tasks import Task
from ringwise.experts.boosting.recipes import History
from ringwise.experts.boosting.conformal import ConformalIntervals, fit_intervals
from ringwise.experts.rows import Rows, digest
from ringwise.tables.cells import Kind
from ringwise.tables.table import Table

#: A larger batch is scored on a random sample of this many rows.
_SCORED_ROWS = 20_000
#: Answers are kept for three batches, or for up to six until they have this many rows.
_LEAST_ANSWERED, _MOST_ANSWERED, _ENOUGH_ROWS = 3, 6, 5_000
#: A year of months, so that every season is among them.
_PROFILED_BATCHES = 12
_BACKGROUND_BATCHES, _BACKGROUND_ROWS = 3, 256
#: The most numbers that a batch's answers, or the background, may hold.
_MOST_CELLS = 200_000
_LEAST_TO_HOLD_OUT, _MOST_TO_HOLD_OUT = 60, 15_000
_SPREAD_ROWS = 12_000

Outputs = Callable[[Table], np.ndarray]


def answer(
    task: Task, ensemble: Ensemble, rows: Rows, n_jobs: int | None, outputs: Outputs | None = None
) -> Any:
    """Predict a batch, in the random order of its ids: any first few answers are a sample."""
    rows = rows.lowest(_SCORED_ROWS)
    size = block_rows(len(rows), len(rows.table.levels) + len(ensemble.classes))
    blocks = (rows.table.view(start, start + size) for start in range(0, len(rows), size))
    given = np.concatenate(list(map_threads(outputs or ensemble.proba, blocks, n_jobs)))
    return task.answers(rows.target, ensemble.classes, given)


def identity(setting: Any) -> Any:
    """Reduce a trainer, or any part of one, to plain values that can be digested."""
    if hasattr(setting, "identity"):
        return setting.identity
    if is_dataclass(setting):
        return [identity(getattr(setting, field.name)) for field in fields(setting)]
    if isinstance(setting, tuple | list):
        return [identity(item) for item in setting]
    return setting.tolist() if isinstance(setting, np.ndarray | np.generic) else setting


@dataclass(frozen=True)
class Summariser:
    """Finds the parts of a summary in the builder's cache, or derives them there.

    `ensemble_of` derives the ensemble of a log from a cache, which it leaves as it is.
    """

    builder: Builder
    task: Task
    settings: str
    ensemble_of: Callable[[Log, ArtifactCache], Ensemble]

    def summary(self, log: Log) -> Summary:
        """Return the summary of `log`, and tell the builder what to keep."""
        profiles = tuple(self.builder.held(self._profile_key(info)) for info in self.profiled(log))
        answered = self._answers(log)
        answers = tuple(self.builder.cache.artifacts[key] for key in answered)
        spread = self._spread(answered) if self.task.has_intervals and answered else None
        return Summary(self.settings, answers, profiles, self._background(log), spread)

    def note(self, log: Log, position: int, answers: Any) -> None:
        """Take the answers that the model of the batches before `position` gave for that batch."""
        self.builder.cache[self._answers_key(log, position)] = _thinned(answers)

    @staticmethod
    def profiled(log: Log) -> list[BatchInfo]:
        return log.held[-_PROFILED_BATCHES:]

    def profile(self, info: BatchInfo) -> Artifact:
        return self.builder.cache.artifacts[self._profile_key(info)]

    def _profile_key(self, info: BatchInfo) -> str:
        if (key := f"profile-{info.digest}") not in self.builder.cache:
            self.builder.cache[key] = Profile.of(self.builder.batch(info).table)
        return key

    def _background(self, log: Log) -> Table:
        size = int(np.clip(_MOST_CELLS // len(self.builder.kinds), 32, _BACKGROUND_ROWS))
        batches, tables = log.held[-_BACKGROUND_BATCHES:], []
        total = sum(info.n_rows for info in batches)
        for info in batches:
            if (key := f"background-{info.digest}") not in self.builder.cache:
                rows = self.builder.batch(info)
                self.builder.cache[key] = rows.table.take(np.argsort(rows.ids, stable=True)[:size])
            table = self.builder.held(key).get()
            tables.append(table.take(np.arange(len(table))[: -(-size * info.n_rows // total)]))
        return Table.concat(tables)

    def _answers_key(self, log: Log, position: int) -> str:
        return "recent-answers-" + digest(self.settings, log.digests(position + 1))

    def _answers(self, log: Log) -> dict[str, Callable[[], Rows]]:
        """Return the keys of the answers to go by, each with a way to get its rows in order."""
        places = list(zip(log.held_positions, log.held, strict=True))[-_MOST_ANSWERED - 1 :]
        keys = {position: self._answers_key(log, position) for position, _ in places}
        # One more is kept, so that forgetting the newest batch has nothing to derive.
        self.builder.kept.update(keys.values())
        sizes = np.cumsum([info.n_rows for _, info in reversed(places)])
        count = int(np.clip(np.sum(sizes < _ENOUGH_ROWS) + 1, _LEAST_ANSWERED, _MOST_ANSWERED))
        answered = {}
        for position, info in places[-count:]:
            before, key = log.first(position), keys[position]
            if key not in self.builder.cache and before.held:
                ensemble = self.ensemble_of(before, self.builder.cache)
                rows = self.builder.batch(info)
                self.note(log, position, answer(self.task, ensemble, rows, self.builder.n_jobs))
            if key in self.builder.cache:
                answered[key] = info, self.builder.held(key).get(), before
        sound = list(compress(answered, self.task.sound(list(answered.values())))) or answered
        batches = {key: self.builder.cache.artifacts[batch_key(answered[key][0])] for key in sound}
        return {key: batch.get for key, batch in batches.items()} or self._held_out(log.held[-1])

    def _held_out(self, info: BatchInfo) -> dict[str, Callable[[], Rows]]:
        """Answer a third of a lone batch by a model of the rest."""
        if info.n_rows < _LEAST_TO_HOLD_OUT:
            return {}
        key = "held-out-answers-" + digest(self.settings, info.digest)
        rows = self.builder.batch(info).sample(_MOST_TO_HOLD_OUT)
        rest, asked = (rows.take(np.flatnonzero(held == (rows.folds(3) == 0))) for held in (0, 1))
        arguments = self.task, rest, asked, info, self.ensemble_of, self.builder.n_jobs
        self._on_demand(key, partial(_answer_aside, *arguments))
        return {key: Artifact(asked).get}

    def _spread(self, answered: dict[str, Callable[[], Rows]]) -> Artifact:
        builder, key = self.builder, "spread-" + digest(list(answered))
        size = _SPREAD_ROWS // len(answered)
        rows = [] if key in builder.cache else [get().lowest(size) for get in answered.values()]
        answers = [builder.cache.artifacts[each] for each in answered]
        return self._on_demand(
            key, partial(_fit_spread, rows, answers, builder.kinds, builder.seed)
        )

    def _on_demand(self, key: str, work: Callable[[], Any]) -> Artifact:
        """Keep an artifact that is not derived until somebody asks for it, or it is stored."""
        artifacts = self.builder.cache.artifacts
        if key not in artifacts:
            artifacts[key] = Artifact(read=cache(work))
        elif artifacts[key].checksum:
            self.builder.held(key)
        self.builder.kept.add(key)
        return artifacts[key]


def _answer_aside(
    task: Task,
    rest: Rows,
    asked: Rows,
    info: BatchInfo,
    ensemble_of: Callable[[Log, ArtifactCache], Ensemble],
    n_jobs: int | None,
) -> Any:
    part = BatchInfo("", digest(info.digest), rest.classes, np.bincount(rest.y), info.sketch[:0])
    aside = ArtifactCache({batch_key(part): Artifact(rest)})
    try:
        return _thinned(answer(task, ensemble_of(Log((part,)), aside), asked, n_jobs))
    except ValueError:  # a user's estimator may refuse a part of the rows that it took whole
        nothing = np.zeros((len(asked), len(asked.classes)))
        return task.answers(asked.target, asked.classes, nothing).take(np.arange(0))


def _fit_spread(
    parts: list[Rows], answers: list[Artifact], kinds: tuple[Kind, ...], seed: int
) -> ConformalIntervals:
    pairs = zip(parts, answers, strict=True)
    predicted = np.concatenate([each.get().predicted[: len(part)] for part, each in pairs])
    rows, batches = Rows.concat(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))
    return fit_intervals(History(rows, batches, rows.each_weight), predicted, kinds, seed)


def _thinned(answers: Any) -> Any:
    width = len(answers.classes) if isinstance(answers, ClassPredictions) else 1
    return answers.take(np.arange(min(len(answers), _MOST_CELLS // width)))
