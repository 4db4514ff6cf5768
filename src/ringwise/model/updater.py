"""Every change edits a draft of the ledger. This derives the model that the draft calls for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from ringwise.batches import screening
from ringwise.ensembles.builder import Builder, ExpertSpec, batch_key
from ringwise.log.cache import ArtifactCache
from ringwise.model.draft import Draft
from ringwise.reading.frames import IncomingBatch
from ringwise.log.log import Entry, Ledger, link_rows
from ringwise.log.placing import Status, LearnOptions, place
from ringwise.monitoring.column_drift import find_changes
from ringwise.log.log import BatchInfo, BatchScores, Log
from ringwise.monitoring.screening import Alert
from ringwise.model.model import Ensemble, Model, Untrained
from ringwise.model.summary import Summariser, answer, identity
from ringwise.model.tasks import Task
from ringwise.exceptions import InputError, option, warn
from ringwise.experts.rows import digest
from ringwise.tables.labels import MAX_CLASSES, merge_classes
from ringwise.tables.schema import Schema
from ringwise.tables.spellings import respellings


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

    def concerns(self, info: BatchInfo) -> Iterator[Alert]:
        """Say what is unsuitable about a batch's size."""


class Outcome(NamedTuple):
    """What became of a batch."""

    status: Status
    entry: Entry


@dataclass(frozen=True)
class Updater:
    """Makes a model's next state from its last one, which is None while it is unfitted."""

    trainer: Trainer
    task: Task
    seed: int
    declared: np.ndarray | None
    max_batches: int | None
    n_jobs: int | None
    categorical: Any = None
    id_column: str | int | None = None

    def learn(
        self, state: Model | None, incoming: IncomingBatch, spare: Draft | None, terms: LearnOptions
    ) -> tuple[Model, Outcome]:
        """Add, replace or move a batch. `spare` may hold experts that were trained ahead."""
        draft, remarks = _draft(state, incoming), list[str]()
        name = draft.ledger.next_name() if incoming.name is None else incoming.name
        status = place(draft, name, incoming, terms, remarks)
        if state and status == "unchanged":
            return state, Outcome(status, state.ledger.find(name)[1])
        if state and status == "repaired":  # nothing is derived, for which others may be damaged
            link_rows(draft.cache, state.ledger, state.schema, state.seed, self.trainer.orderless)
            return replace(state, cache=draft.cache), Outcome(status, state.ledger.find(name)[1])
        self._project(draft)
        if spare and spare.basis == draft.basis:
            draft.cache = ArtifactCache(spare.cache.artifacts | draft.cache.artifacts)
        draft.judged = {name}
        changed = self.derive(draft, state, terms.strict)
        assert changed is not None
        for remark in remarks:
            warn(remark)
        if state and draft.base:  # named and not changed, so what is stored owes nothing to others
            for message in respellings(incoming.raw.table, state.vocabularies, state.schema.names):
                warn(message)
        return changed, Outcome(status, changed.ledger.find(name)[1])

    def train_ahead(self, state: Model | None, incomings: Sequence[IncomingBatch]) -> Draft:
        """Train in one parallel round the experts that appending `incomings` will call for."""
        draft, specs = _draft(state, incomings[-1]), list[ExpertSpec]()
        names = []
        for incoming in incomings:
            name = draft.ledger.next_name() if incoming.name is None else incoming.name
            if draft.ledger.get(name):
                break
            names.append(name)
            entry = draft.store(name, incoming.schema, incoming.raw, None)
            draft.ledger = draft.ledger.put(len(draft.ledger.entries), entry)
        schema = self._project(draft)
        builder, entries = self._builder(draft.cache, schema), draft.ledger.entries
        for stop in range(len(entries) - len(names), len(entries)):
            log = draft.ledger.spliced(stop + 1, len(entries)).limited(self.max_batches).log
            specs += self.trainer.specs(log) if log.held else []
        builder.train(specs)
        builder.keep(specs)
        draft.cache = builder.cache.only(builder.kept)
        return draft

    def derive(self, draft: Draft, state: Model | None, strict: bool = False) -> Model | None:
        """Return the model of an edited `state`, or None if no batch is left."""
        if not draft.ledger.held:
            return None
        schema = self._project(draft)
        builder, ledger, concerns = self._builder(draft.cache, schema), draft.ledger, []
        for position, entry in ledger.places():
            if entry.name not in draft.judged:
                continue
            own = list(screening.one_sided(entry, draft.raw(entry))) if entry.n_pending else []
            if info := entry.info:
                scores, doubts = self._judged(builder, draft.base, ledger.log, position, schema)
                own += _advised(doubts, info, strict)
                own += self._concerns(builder, info, ledger.log, schema)
                brief = "; ".join(concern.brief for concern in own) or None
                info = replace(info, scores=replace(scores, warning=brief))
                ledger = ledger.with_line(position, info)
            concerns += own
        changed = self._state(builder, schema, ledger.limited(self.max_batches), draft.base)
        if state and state.log.held and not (state.summary and state.summary.settings):
            warn(
                "The model was stored by an older Ringwise and is now derived anew by today's "
                "methods, so its answers may move a little."
            )
        for concern in concerns:
            warn(concern.message, concern.code)
        return replace(changed, positive=state.positive) if state else changed

    def summarised(self, state: Model) -> Model:
        """Give a state of format 1 its summary, and leave its predictions as they are."""
        builder = self._builder(state.cache, state.schema)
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

    def _project(self, draft: Draft) -> Schema:
        rules = draft.ledger.rules.under(self.categorical, self.id_column)
        draft.ledger = replace(draft.ledger, rules=rules)
        return draft.project(self.seed, self.trainer.orderless)

    def _builder(self, cache: ArtifactCache, schema: Schema) -> Builder:
        return Builder(cache, schema.kinds, self.seed, self.n_jobs)

    def _classes(self, log: Log) -> np.ndarray:
        declared = [] if self.declared is None else [self.declared]
        classes = merge_classes([*(info.classes for info in log.held), *declared])
        if len(classes) > MAX_CLASSES:
            raise InputError(f"That makes {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
        return classes

    def _state(self, builder: Builder, schema: Schema, ledger: Ledger, base: Model | None) -> Model:
        ensemble: Ensemble = Untrained()
        log, summary = ledger.log, None
        builder.kept = {*map(batch_key, log.held), *(entry.key for entry in ledger.held)}
        if log.held:
            previous = base.ensemble if base else None
            ensemble = self.trainer.derive(builder, log, self._classes(log), previous)
            summary = self._summariser(builder, ensemble).summary(log)
        cache = builder.cache.only(builder.kept)
        return Model(
            schema, self.seed, self.declared, ledger, ensemble, cache, summary, None, self.task
        )

    def _judged(
        self, builder: Builder, base: Model | None, log: Log, position: int, schema: Schema
    ) -> tuple[BatchScores, list[Alert]]:
        """Score a batch by the model of those before it, and doubt its columns and labels."""
        before, info = log.first(position), log.batches[position]
        if info is None or not before.held:
            return BatchScores(), []
        if base and before == base.log:
            ensemble, outputs = base.ensemble, base.answering()
            is_current = bool(base.summary and base.summary.settings == self._settings)
        else:
            previous, outputs, is_current = base.ensemble if base else None, None, True
            ensemble = self.trainer.derive(builder, before, self._classes(before), previous)
        summariser, rows = self._summariser(builder, ensemble), builder.batch(info)
        answers = answer(self.task, ensemble, rows, self.n_jobs, outputs)
        if is_current:
            summariser.note(log, position, answers)

        def ask(log: Log) -> Any:
            return answer(self.task, summariser.ensemble_of(log, builder.cache), rows, self.n_jobs)

        info = replace(info, scores=BatchScores(self.task.figures(answers, info.classes)))
        recent = [summariser.profile(other).get() for other in summariser.profiled(before)]
        findings = find_changes(summariser.profile(info).get(), recent, schema)
        doubts = (
            self.task.doubt(info, answers, before, ask),
            screening.changed_columns(info.name, findings),
        )
        return info.scores, [doubt for doubt in doubts if doubt]

    def _concerns(
        self, builder: Builder, info: BatchInfo, log: Log, schema: Schema
    ) -> Iterator[Alert]:
        table, others = builder.batch(info).table, [each for each in log.held if each is not info]
        if repeated := screening.repeated_rows(info, screening.row_hashes(table), others):
            yield repeated
        if others and (info.classes.dtype.kind == "U") != (others[-1].classes.dtype.kind == "U"):
            message = "Some batches have numbers for labels and some have text. All are now text."
            yield Alert("labels of another type", message)
        yield from screening.row_ids(table, schema, others)
        yield from self.trainer.concerns(info)


def _draft(state: Model | None, incoming: IncomingBatch) -> Draft:
    draft = Draft.of(state) if state else Draft(Ledger((), incoming.rules), ArtifactCache())
    draft.ledger = replace(draft.ledger, rules=incoming.rules)
    return draft


def _advised(doubts: list[Alert], info: BatchInfo, strict: bool) -> list[Alert]:
    """Refuse a doubtful batch, or add to each doubt how to undo it."""
    if doubts and strict:
        raise InputError(
            f"{' '.join(doubt.message for doubt in doubts)} It was refused, and the model is "
            f"unchanged. If the batch is right, learn it without {option('strict=True')}.",
            code=doubts[0].code,
        )
    advice = f"If the batch is wrong, take it out again: {option('model.forget({!r})', info.name)}"
    return [doubt._replace(message=f"{doubt.message} {advice}") for doubt in doubts]
