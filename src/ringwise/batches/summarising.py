"""Deriving a model's `Summary`. Like the experts, it follows from the log, settings and seed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from ringwise._parallel import map_threads
from ringwise.batches.builder import Builder, batch_key
from ringwise.batches.cache import Artifact, ArtifactCache
from ringwise.batches.labelling import is_odd, unusual_shares
from ringwise.batches.log import BatchInfo, Log
from ringwise.batches.measures import Answers
from ringwise.batches.profiles import Profile
from ringwise.batches.state import Ensemble, Summary, block_rows
from ringwise.experts.rows import Rows, digest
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


def answer(ensemble: Ensemble, rows: Rows, n_jobs: int | None) -> Answers:
    """Predict a batch, in the random order of its ids: any first few answers are a sample."""
    order = np.argsort(rows.ids, kind="stable")[:_SCORED_ROWS]
    size = block_rows(len(order), len(rows.table.levels) + len(ensemble.classes))
    blocks = (
        Table(rows.table.values[order[start : start + size]], rows.table.levels)
        for start in range(0, len(order), size)
    )
    proba = np.concatenate(list(map_threads(ensemble.proba, blocks, n_jobs)))
    return Answers.of(rows.classes, rows.y[order], ensemble.classes, proba)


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
    settings: str
    ensemble_of: Callable[[Log, ArtifactCache], Ensemble]

    def summary(self, log: Log) -> Summary:
        """Return the summary of `log`, and tell the builder what to keep."""
        profiles = tuple(self.builder.held(self._profile_key(info)) for info in self.profiled(log))
        return Summary(self.settings, self._answers(log), profiles, self._background(log))

    def note(self, log: Log, position: int, answers: Answers) -> None:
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
        digests = ",".join(info.digest if info else "" for info in log.batches[: position + 1])
        return "recent-answers-" + digest(self.settings, digests)

    def _answers(self, log: Log) -> tuple[Artifact, ...]:
        places = list(zip(log.held_positions, log.held, strict=True))[-_MOST_ANSWERED - 1 :]
        keys = {position: self._answers_key(log, position) for position, _ in places}
        # One more is kept, so that forgetting the newest batch has nothing to derive.
        self.builder.kept.update(keys.values())
        sizes = np.cumsum([info.n_rows for _, info in reversed(places)])
        count = int(np.clip(np.sum(sizes < _ENOUGH_ROWS) + 1, _LEAST_ANSWERED, _MOST_ANSWERED))
        answered = []
        for position, info in places[-count:]:
            before, key = log.first(position), keys[position]
            if key not in self.builder.cache and before.held:
                ensemble = self.ensemble_of(before, self.builder.cache)
                rows = self.builder.batch(info)
                self.note(log, position, answer(ensemble, rows, self.builder.n_jobs))
            if key in self.builder.cache:
                answered.append((info, self.builder.held(key), before))
        every = [artifact for _, artifact, _ in answered]
        return tuple(list(_sound(answered)) or every or self._held_out(log.held[-1]))

    def _held_out(self, info: BatchInfo) -> list[Artifact]:
        """Answer part of a lone batch by a model of the rest; not until somebody asks."""
        if info.n_rows < _LEAST_TO_HOLD_OUT:
            return []
        if (
            key := "held-out-answers-" + digest(self.settings, info.digest)
        ) not in self.builder.cache:
            rows = self.builder.batch(info).sample(_MOST_TO_HOLD_OUT)
            work = partial(_answer_third, rows, info, self.ensemble_of, self.builder.n_jobs)
            self.builder.cache.artifacts[key] = Artifact(read=cache(work))
        elif self.builder.cache.artifacts[key].checksum:
            self.builder.held(key)
        self.builder.kept.add(key)
        return [self.builder.cache.artifacts[key]]


def _sound(answered: list[tuple[BatchInfo, Artifact, Log]]) -> Iterator[Artifact]:
    """Leave out batches whose labels seem not ready. Once the model is misled, it has no say.

    The history's warnings will not do here, because they may stem from a forgotten batch.
    """
    left_out: list[BatchInfo] = []
    for info, artifact, before in answered:
        doubt = is_odd if before.filled[-1:] == left_out[-1:] else unusual_shares
        recent = [other for other in before.filled[-_PROFILED_BATCHES:] if other not in left_out]
        if doubt(info, artifact.get(), recent):
            left_out.append(info)
        else:
            yield artifact


def _answer_third(
    rows: Rows,
    info: BatchInfo,
    ensemble_of: Callable[[Log, ArtifactCache], Ensemble],
    n_jobs: int | None,
) -> Answers:
    asked = rows.folds(3) == 0
    rest, aside = rows.take(np.flatnonzero(~asked)), ArtifactCache()
    part = BatchInfo("", digest(info.digest), rest.classes, np.bincount(rest.y), info.sketch[:0])
    aside[batch_key(part)] = rest
    try:
        ensemble = ensemble_of(Log((part,)), aside)
        return _thinned(answer(ensemble, rows.take(np.flatnonzero(asked)), n_jobs))
    except ValueError:  # a user's estimator may refuse a part of the rows that it took whole
        return Answers(rows.classes, rows.y[:0], np.empty((0, len(rows.classes))))


def _thinned(answers: Answers) -> Answers:
    return answers.take(np.arange(min(len(answers), _MOST_CELLS // len(answers.classes))))
