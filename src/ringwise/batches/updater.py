"""Learning, forgetting and rebuilding: each edits the log, then derives the model it calls for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np

from ringwise.batches import screening
from ringwise.batches.amounts import typical_size
from ringwise.batches.builder import Builder, ExpertSpec, batch_key
from ringwise.batches.cache import ArtifactCache
from ringwise.batches.findings import find_changes
from ringwise.batches.log import BatchInfo, BatchScores, Log
from ringwise.batches.screening import Concern
from ringwise.batches.state import Ensemble, State
from ringwise.batches.summarising import Summariser, answer, identity
from ringwise.batches.tasks import Task
from ringwise.exceptions import InputError, option, warn
from ringwise.experts.rows import Rows, digest, new_batch
from ringwise.tables.labels import MAX_CLASSES, merge_classes
from ringwise.tables.schema import Schema
from ringwise.tables.spellings import respellings
from ringwise.tables.table import Table
from ringwise.tables.targets import Target

#: Whole weights stand for repeated rows, if that makes no more than this many.
_MOST_REPEATED = 500


class Trainer(Protocol):
    """A way to get from a log to an ensemble, with its settings."""

    #: Whether the order of a batch's rows must play no part.
    orderless: ClassVar[bool]

    def specs(self, log: Log) -> list[ExpertSpec]:
        """List experts that learning `log` is sure to need, so that they can be trained ahead."""

    def derive(
        self, builder: Builder, log: Log, classes: np.ndarray, previous: Ensemble | None
    ) -> Ensemble:
        """Build the ensemble, and tell `builder` what to keep. `previous` only saves work."""

    def concerns(self, info: BatchInfo) -> Iterator[Concern]:
        """Say what is unsuitable about a batch's size."""


class IncomingBatch(NamedTuple):
    """A batch that has been read and checked. `schema` includes the columns that it settles."""

    name: str | None
    digest: str
    rows: Rows
    schema: Schema

    def info(self, log: Log, sketch: np.ndarray) -> BatchInfo:
        name = log.next_name() if self.name is None else self.name
        rows = self.rows
        size = 0.0 if rows.amounts is None else typical_size(rows.amounts)
        return BatchInfo(name, self.digest, rows.classes, np.bincount(rows.y), sketch, size=size)


class Outcome(NamedTuple):
    """What became of a batch."""

    status: Literal["learned", "replaced", "unchanged"]
    info: BatchInfo


@dataclass(frozen=True)
class Updater:
    """Makes a model's next state from its last one, which is None while it is unfitted."""

    trainer: Trainer
    task: Task
    seed: int
    declared: np.ndarray | None
    max_batches: int | None
    n_jobs: int | None

    def incoming(
        self, name: str | None, table: Table, target: Target, schema: Schema
    ) -> IncomingBatch:
        """Make a batch of rows that have been read. Those of weight 0 are left out."""
        if (weights := target.weights) is not None:
            if not weights.any():
                raise InputError(f"In batch {name!r} every row has a weight of zero.")
            rows = Rows.of(table, target)
            # Forests and networks take no weights, and a small table has no rows to spare.
            repeat = np.array_equal(weights, weights.round()) and weights.sum() <= _MOST_REPEATED
            rows = rows.take(
                np.repeat(np.arange(len(rows)), (weights if repeat else weights > 0).astype(int))
            )
            table, target = rows.table, (replace(rows, weights=None) if repeat else rows).target
        return IncomingBatch(
            name, *new_batch(table, target, self.seed, self.trainer.orderless), schema
        )

    def learn(
        self,
        state: State | None,
        incoming: IncomingBatch,
        spare: ArtifactCache,
        may_replace: bool,
        strict: bool,
    ) -> tuple[State, Outcome]:
        """Add or replace a batch. `spare` may hold experts that were trained ahead."""
        log, hashes = state.log if state else Log(), screening.row_hashes(incoming.rows.table)
        info = incoming.info(log, screening.sketch(hashes))
        position = log.position(info.name)
        if state and position is not None and (old := log.batches[position]):
            if old.digest == info.digest:
                return state, Outcome("unchanged", old)
            _check_replaceable(old, may_replace)
        status: Any = "learned" if position is None else "replaced"
        position = len(log.batches) if position is None else position
        builder = self._builder(state, incoming.schema)
        builder.cache.artifacts.update(spare.artifacts)
        builder.cache[batch_key(info)] = incoming.rows
        concerns: list[Concern] = []
        if state and log.first(position).held:
            info, doubts = self._judged(builder, state, position, info, incoming)
            concerns += _advised(doubts, info, strict)
        concerns += self._concerns(info, incoming, hashes, log.put(position, None).held)
        brief = "; ".join(concern.brief for concern in concerns) or None
        info = replace(info, scores=replace(info.scores, warning=brief))
        changed = self._derived(builder, state, incoming.schema, log.put(position, info))
        for concern in concerns:
            warn(concern.message)
        if state:  # named and not changed, so that what is stored owes nothing to other batches
            for message in respellings(incoming.rows.table, state.vocabularies, state.schema.names):
                warn(message)
        return changed, Outcome(status, info)

    def train_ahead(self, state: State | None, incomings: Sequence[IncomingBatch]) -> ArtifactCache:
        """Train in one parallel round the experts that learning `incomings` will call for."""
        log, specs = state.log if state else Log(), []
        builder = self._builder(state, incomings[-1].schema)
        for incoming in incomings:
            info = incoming.info(log, np.empty(0, np.uint32))
            if log.position(info.name) is not None:
                break
            builder.cache[batch_key(info)] = incoming.rows
            log = log.put(len(log.batches), info).limited(self.max_batches)
            specs += self.trainer.specs(log)
        builder.train(specs)
        builder.keep(specs)
        return builder.cache.only(builder.kept)

    def forget(self, state: State, names: Iterable[str]) -> State | None:
        """Take batches out. Returns None if no batch is left."""
        log = state.log
        for position in sorted({state.log.find(name) for name in names}, reverse=True):
            log = log.put(position, None)
        if not log.held:
            return None
        return self._derived(self._builder(state, state.schema), state, state.schema, log)

    def rebuild(self, schema: Schema, log: Log, cache: ArtifactCache) -> State:
        """Derive everything from the batches alone."""
        batches = cache.only(map(batch_key, log.held))
        builder = Builder(batches, schema.kinds, self.seed, self.n_jobs)
        return self._derived(builder, None, schema, log)

    def summarised(self, state: State) -> State:
        """Give a state of format 1 its summary, and leave its predictions as they are."""
        builder = self._builder(state, state.schema)
        summary = self._summariser(builder, state.ensemble).summary(state.log)
        cache = builder.cache.only({*state.cache.artifacts, *builder.kept})
        # Nobody knows which settings its ensemble was derived with.
        return replace(state, cache=cache, summary=replace(summary, settings=""))

    @cached_property
    def _settings(self) -> str:
        return digest(identity(self.trainer), identity(self.declared))

    def _summariser(self, builder: Builder, previous: Ensemble) -> Summariser:
        kinds = builder.kinds  # the summary may outlive the builder, which holds forgotten rows

        def ensemble_of(log: Log, cache: ArtifactCache) -> Ensemble:
            aside = Builder(cache, kinds, self.seed, self.n_jobs)
            return self.trainer.derive(aside, log, self._classes(log), previous)

        return Summariser(builder, self.task, self._settings, ensemble_of)

    def _builder(self, state: State | None, schema: Schema) -> Builder:
        return Builder(
            state.cache if state else ArtifactCache(), schema.kinds, self.seed, self.n_jobs
        )

    def _classes(self, log: Log) -> np.ndarray:
        declared = [] if self.declared is None else [self.declared]
        classes = merge_classes([*(info.classes for info in log.held), *declared])
        if len(classes) > MAX_CLASSES:
            raise InputError(f"That makes {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
        return classes

    def _derived(self, builder: Builder, state: State | None, schema: Schema, log: Log) -> State:
        log = log.limited(self.max_batches)
        builder.kept = set(map(batch_key, log.held))
        previous = state.ensemble if state else None
        ensemble = self.trainer.derive(builder, log, self._classes(log), previous)
        summary = self._summariser(builder, ensemble).summary(log)
        if state and not (state.summary and state.summary.settings):
            warn(
                "The model was stored by an older Ringwise and is now derived anew by today's "
                "methods, so its answers may move a little."
            )
        cache, positive = builder.cache.only(builder.kept), state.positive if state else None
        return State(
            schema, self.seed, self.declared, log, ensemble, cache, summary, positive, self.task
        )

    def _judged(
        self,
        builder: Builder,
        state: State,
        position: int,
        info: BatchInfo,
        incoming: IncomingBatch,
    ) -> tuple[BatchInfo, list[Concern]]:
        """Score a batch by the model of those before it, and doubt its columns and labels."""
        before, summariser = state.log.first(position), self._summariser(builder, state.ensemble)
        is_newest = position == len(state.log.batches)
        ensemble = state.ensemble if is_newest else summariser.ensemble_of(before, builder.cache)
        outputs = state.answering() if is_newest else None
        answers = answer(self.task, ensemble, incoming.rows, self.n_jobs, outputs)
        info = replace(info, scores=BatchScores(self.task.figures(answers, info.classes)))
        if not is_newest or (state.summary and state.summary.settings == self._settings):
            summariser.note(state.log.put(position, info), position, answers)

        def ask(log: Log) -> Any:
            return answer(
                self.task, summariser.ensemble_of(log, builder.cache), incoming.rows, self.n_jobs
            )

        recent = [summariser.profile(other).get() for other in summariser.profiled(before)]
        findings = find_changes(summariser.profile(info).get(), recent, incoming.schema)
        doubts = (
            self.task.doubt(info, answers, before, ask),
            screening.changed_columns(info.name, findings),
        )
        return info, [doubt for doubt in doubts if doubt]

    def _concerns(
        self, info: BatchInfo, incoming: IncomingBatch, hashes: np.ndarray, others: list[BatchInfo]
    ) -> Iterator[Concern]:
        if repeated := screening.repeated_rows(info, hashes, others):
            yield repeated
        if others and (info.classes.dtype.kind == "U") != (others[-1].classes.dtype.kind == "U"):
            message = "Some batches have numbers for labels and some have text. All are now text."
            yield Concern("labels of another type", message)
        yield from screening.row_ids(incoming.rows.table, incoming.schema, others)
        yield from self.trainer.concerns(info)


def _check_replaceable(old: BatchInfo, may_replace: bool) -> None:
    if not may_replace:
        raise InputError(
            f"The model already has a batch {old.name!r}, with other rows. Give this one another "
            f"name, or correct that one with {option('replace=True')}."
        )
    if not old.held:
        raise InputError(f"Batch {old.name!r} is older than max_batches, so cannot be replaced.")


def _advised(doubts: list[Concern], info: BatchInfo, strict: bool) -> list[Concern]:
    """Refuse a doubtful batch, or add to each doubt how to undo it."""
    if doubts and strict:
        raise InputError(
            f"{' '.join(doubt.message for doubt in doubts)} It was refused, and the model is "
            f"unchanged. If the batch is right, learn it without {option('strict=True')}."
        )
    advice = f"If the batch is wrong, take it out again: {option('model.forget({!r})', info.name)}"
    return [doubt._replace(message=f"{doubt.message} {advice}") for doubt in doubts]
