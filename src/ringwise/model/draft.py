"""A model while it is being changed. Every change edits a draft, and then derives a new model."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ringwise._parallel import n_threads, on_cluster
from ringwise.ensembles.builder import Builder, ExpertSpec
from ringwise.exceptions import InputError, option, warn
from ringwise.log.batch import IncomingBatch
from ringwise.log.cache import ArtifactCache
from ringwise.log.edits import LabelOptions, LogEditor, Tally
from ringwise.log.ids import id_cells
from ringwise.log.log import Log
from ringwise.log.placing import LearnOptions, Status, place
from ringwise.log.projection import Projection
from ringwise.model.deriving import Derivation, classes_of
from ringwise.model.journal import Change, Journal, removals, stamped
from ringwise.model.model import Model
from ringwise.model.settings import Settings
from ringwise.monitoring import entities
from ringwise.reading.frames import read_outcomes
from ringwise.tables.labels import merge_classes
from ringwise.tables.schema import Schema
from ringwise.tables.spellings import respellings
from ringwise.tables.table import Table

#: Batches are read ahead until they hold this many cells, so that their experts train in parallel.
#: A larger batch keeps the threads busy by itself, and its experts would not fit in memory at once.
_CELLS_AHEAD = 2_000_000
_BATCHES_AHEAD_ON_CLUSTER, _CELLS_AHEAD_ON_CLUSTER = 32, 8_000_000
#: A spelling is not warned of again while it occurs in one of this many recent batches.
_SPELLING_BATCHES = 12
#: The journal's word for what was done with a batch.
_ACTIONS = {"learned": "learn", "replaced": "replace", "moved": "move", "repaired": "repair"}


class Outcome(NamedTuple):
    """What `Draft.learn` did with one batch."""

    name: str
    status: Status


class Draft(LogEditor):
    """Collects edits of a model. `derive` returns the model that they call for.

    Attributes
    ----------
    model : Model
        The model as it was last derived. It does not show the edits since then.
    is_deferred : bool
        Whether `learn` leaves deriving to the caller, so that several edits are derived once.
    offload : callable or None
        Is given each derived model, and returns it with its batches moved from memory to disk.
    """

    def __init__(self, model: Model | None, settings: Settings) -> None:
        seed, orderless = settings.seed, settings.trainer.orderless
        model = model or Model(settings.task, Projection(Schema(()), seed, orderless))
        schema = model.whole().schema
        if model.log.held:
            schema = schema.under(settings.categorical, settings.id_column, settings.text)
            schema = schema.with_entities(settings.lags and settings.lags.entities)
        super().__init__(model.log, schema, model.cache, seed, orderless)
        self.model, self.settings, self.task = model, settings, settings.task
        self.declared, self.positive = model.declared, model.positive
        self.is_deferred = False
        self.offload: Callable[[Model], Model] | None = None
        self._reuses_model = True
        self._warnings: list[str] = []
        self._changes: Journal = ()

    @classmethod
    def merging(cls, models: Sequence[Model], settings: Settings) -> "Draft":
        """Put the batches of several models in one log, with all that was derived from them."""
        draft, names = cls(None, settings), set[str]()
        entries = tuple(info for model in models for info in model.whole().log.filled)
        for info in entries:
            if info.name in names:
                raise InputError(
                    f"Two models have a batch {info.name!r}. Names must differ to merge."
                )
            names.add(info.name)
        forgotten = (name for model in models for name in model.log.forgotten if name not in names)
        draft.set_log(Log(entries, tuple(dict.fromkeys(forgotten))))
        draft.schema = Schema.merged([model.schema for model in models])
        draft.positive = models[0].positive
        for model in models:
            draft.cache |= model.cache
            draft.declare(model.declared)
        draft._note("merge", {info.name: info.n_rows for info in entries})
        return draft

    def learn(self, batches: Iterable[IncomingBatch], options: LearnOptions) -> Iterator[Outcome]:
        """Add, replace or move each batch in turn, and yield what became of it.

        Unless the draft is deferred, the model is derived after each batch.
        """
        for group in _groups(batches, *self._read_ahead()):
            can_prepare = len(group) > 1 and options.before is None and not self.is_deferred
            prepared = self._train_ahead(group) if can_prepare else ArtifactCache()
            for incoming in group:
                outcome = self._add(incoming, options)
                if not self.is_deferred:
                    self.cache = prepared | self.cache if self.is_edited else self.cache
                    self.derive()
                yield outcome

    def label(self, ids: Any, y: Any, options: LabelOptions) -> Tally:
        """Give the rows that have `ids` the outcomes `y`. A blank outcome changes nothing."""
        ids = id_cells(ids)
        rows, target = read_outcomes(self.task.target_type, y, len(ids), self.model.is_trained)
        tally = Tally({}, 0) if target is None else self.fill_in(ids[rows], target, options)
        if tally.rows:
            self._changes += (Change("label", tuple(tally.rows), tally.filled + tally.changed),)
        return tally

    def forget(self, *names: str) -> None:
        before = self.log
        super().forget(*names)
        self._note("forget", {name: before.find(name)[1].n_rows for name in names})

    def cut_after(self, name: str) -> None:
        before = self.log
        super().cut_after(name)
        self._changes += removals("roll back", before, self.log)

    def erase(self, ids: Any, strict: bool = False) -> Tally:
        earlier, tally = self._changes, super().erase(ids, strict)
        self._changes = earlier  # a batch that was left empty needs no line of its own
        self._note("erase", tally.rows)
        return tally

    def change_columns(
        self,
        drop: Sequence[str] = (),
        rename: Mapping[str, str] | None = None,
        kinds: Mapping[str, Any] | None = None,
    ) -> None:
        earlier, before = self._changes, self.schema
        super().change_columns(drop, rename, kinds)
        self._changes = earlier + (Change("change columns"),) * (self.schema != before)

    def rename_column(self, old: str, new: str) -> None:
        before = self.schema
        super().rename_column(old, new)
        self._changes += (Change("change columns"),) * (self.schema != before)

    def declare(self, classes: np.ndarray | None) -> None:
        """Name classes that get a probability even while no batch holds them."""
        if classes is not None:
            known = [] if self.declared is None else [self.declared]
            self.declared = merge_classes([*known, classes])

    def set_positive(self, positive: Any) -> None:
        """Name the class of interest. None goes back to the default."""
        self.positive = None if positive is None else self.derive().class_of_interest(positive)

    def set_schema(self, schema: Schema) -> None:
        """Change how columns are read. `change_columns` changes what the model learns from."""
        self.schema = schema

    def projection(self) -> Projection:
        projection = super().projection()
        schema, options = projection.schema, self.settings.lags
        constraints = self.settings.constraints.on(schema)
        lags = options and options.layout(schema, constraints, self.task.name == "classification")
        return replace(projection, lags=lags, constraints=constraints)

    def describe_batches(self) -> Projection:
        projection = super().describe_batches()
        if self.log.learned.held:
            projection.constraints.check_classes(classes_of(self.log.learned, self.declared))
        return projection

    def rebuild(self) -> None:
        """Drop everything that was derived, so that it is all derived again.

        If the lag features change, every batch is scored again, because the old scores may have
        used outcomes that now count as unknown.
        """
        old, new = (
            lags and (lags.entities, lags.delay, lags.horizon)
            for lags in (self.model.projection.lags, self.projection().lags)
        )
        if old != new:
            self.to_score |= {info.name: False for info in self.log.held}
        self.cache = self.cache.only(info.batch_key for info in self.log.held)
        self.is_edited, self._reuses_model = True, False
        self._note("rebuild", {info.name: info.n_rows for info in self.log.held})

    def summarise(self) -> None:
        """Derive the summary that a stored model lacks. Its predictions stay as they are."""
        model = self.model
        builder = Builder(model.cache, model.projection, self.settings.n_jobs)
        derivation = Derivation(self.settings, builder, model.declared, model)
        # The settings that the ensemble was derived with are unknown.
        summary = replace(derivation.summary(model.log.learned, model.ensemble), settings="")
        self.cache = model.cache | builder.cache.only(builder.kept)
        self.model = replace(model, cache=self.cache, summary=summary)

    def derive(self) -> Model:
        """Return the model that the edits call for. Later edits start from that model."""
        if self.schema.kinds != self.model.schema.kinds and self.log is not self.model.log:
            self.is_edited = True  # a setting has changed a kind, and a column was renamed
        model = self._with_journal(self._derived() if self.is_edited else self._renamed())
        self.model = model = self.offload(model) if self.offload and self.is_edited else model
        self.log, self.cache = model.log, model.cache.copy()
        self.is_edited, self._reuses_model, self.to_score, self._changes = False, True, {}, ()
        warnings, self._warnings = self._warnings, []
        for message in warnings:
            warn(message)
        return model

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Undo the edits of a block if it raises."""
        saved = self._copy()
        try:
            yield
        except BaseException:
            vars(self).update(vars(saved))
            raise

    def _copy(self) -> "Draft":
        other = copy(self)
        other.cache, other.to_score = self.cache.copy(), dict(self.to_score)
        other._warnings = list(self._warnings)
        return other

    def _add(self, incoming: IncomingBatch, options: LearnOptions) -> Outcome:
        name = self.log.next_name() if incoming.name is None else incoming.name
        if incoming.batch.target.weights is not None and not self.settings.trainer.takes_weights:
            raise InputError(
                "ModularClassifier takes no weights for rows. The adaptive model does."
            )
        if setting := self.settings.constraints.refused:
            raise InputError(
                f"The estimator's {setting} would not hold for the whole model, which mixes "
                "experts. Use AdaptiveClassifier(estimator, monotonic_cst=...) instead, with an "
                "estimator that takes such constraints itself or with the default experts."
            )
        status, warnings = place(self, name, incoming, options)
        self._warnings += warnings
        if status != "unchanged":
            self._note(_ACTIONS[status], {name: self.log.find(name)[1].n_rows})
        if status not in ("unchanged", "repaired"):
            self.to_score[name] = options.strict
            self._warnings += self._new_spellings(name, incoming)
        return Outcome(name, status)

    def _new_spellings(self, name: str, incoming: IncomingBatch) -> list[str]:
        """Warn of other spellings of known categories, unless a recent batch had them already.

        The batch is stored as it is spelled, so that it does not depend on other batches.
        """
        known, schema, table = self.model.schema, incoming.schema, incoming.batch.table
        if (known.names, known.kinds) != (schema.names, schema.kinds):
            return []
        recent = [info for info in self.log.held if info.name != name][-_SPELLING_BATCHES:]
        while (
            messages := list(respellings(table, self.model.vocabularies, known.names))
        ) and recent:
            info = recent.pop()
            seen = dict(zip(info.columns, info.read(self.cache).table.levels, strict=True))
            pairs = zip(known.names, table.levels, strict=True)
            new = (tuple(sorted(set(own) - set(seen.get(column, ())))) for column, own in pairs)
            table = Table(table.values[:0], tuple(new))
        return messages

    def _note(self, action: str, rows: Mapping[str, int]) -> None:
        """Prepare a line for the journal. `rows` counts the affected rows of each batch."""
        if rows:
            self._changes += (Change(action, tuple(rows), sum(rows.values())),)

    def _with_journal(self, model: Model) -> Model:
        """Give a new model the journal of the last one, followed by the changes since."""
        if model is self.model:
            return model
        changes = self._changes + removals("expire", self.log, model.log)
        before, after = (
            each.fingerprint if each.is_trained else None for each in (self.model, model)
        )
        if not changes and before != after:
            changes = (Change("change settings"),)
        if model.is_trained and model.positive != self.model.positive:
            changes += (Change("set class of interest"),)
        journal = self.model.journal + stamped(changes, before, after)
        return replace(model, journal=journal, stored_fingerprint=after or "")

    def _derived(self) -> Model:
        if not self.log.held:  # a file's schema stays, so that later files are read as before
            schema = self.schema if self.schema.from_file else Schema(())
            return Model(self.task, Projection(schema, self.seed, self.orderless))
        projection = self.describe_batches()
        builder = Builder(self.cache, projection, self.settings.n_jobs)
        base = self.model if self._reuses_model else None
        derivation = Derivation(self.settings, builder, self.declared, base)
        log, alerts = derivation.scored(builder.link(self.log), self.to_score)
        model = derivation.model(log)
        if self.model.notice:
            warn(self.model.notice)
        for alert in alerts:
            warn(alert.message, alert.code)
        has_advised = self._review_entities(model) or self.model.has_advised_entities
        return replace(model, positive=self.positive, has_advised_entities=has_advised)

    def _review_entities(self, model: Model) -> bool:
        """Warn of late labels, or of recurring columns that are not declared as entities.

        Return whether the second warning was given. The search for such columns runs only when the
        number of batches reaches a power of two.
        """
        before, after = (len(each.log.batches) for each in (self.model, model))
        if (options := self.settings.lags) is None or after <= before:
            return False
        if model.schema.entities:
            if message := entities.late_labels(model.log, options.delay):
                warn(message)
            return False
        is_due = len(model.log.held) > 1 and after.bit_length() > before.bit_length()
        if not is_due or self.model.has_advised_entities:
            return False
        if names := entities.recurring_in_log(model.log, model.schema, model.cache):
            command = option("model.set_params(entity_columns={!r}).rebuild()", names)
            warn(f"{entities.advice(names)} To do so, run: {command}", "recurring-entities")
        return bool(names)

    def _renamed(self) -> Model:
        """Apply the edits that leave every expert as it is, such as new names."""
        model = self.model
        schema = self.schema if self.schema.kinds == model.schema.kinds else model.schema
        is_same = (schema, self.log, self.positive) == (model.schema, model.log, model.positive)
        if is_same and self.cache.artifacts == model.cache.artifacts:
            return model
        projection = replace(model.projection, schema=schema)
        return replace(
            model, projection=projection, log=self.log, cache=self.cache, positive=self.positive
        )

    def _read_ahead(self) -> tuple[int, int]:
        """Return how many batches to read before learning the first, and how many cells."""
        if on_cluster():
            return _BATCHES_AHEAD_ON_CLUSTER, _CELLS_AHEAD_ON_CLUSTER
        threads = n_threads(self.settings.n_jobs)
        return 1 if threads == 1 else 2 * threads, _CELLS_AHEAD

    def _train_ahead(self, group: Sequence[IncomingBatch]) -> ArtifactCache:
        """Train in one parallel round the experts that appending `group` is sure to need."""
        trial, start = self._copy(), len(self.log.batches)
        for incoming in group:
            if incoming.name is not None and trial.log.get(incoming.name):
                break
            trial._add(incoming, LearnOptions())
        if len(trial.log.batches) == start:
            return ArtifactCache()
        if (projection := trial.describe_batches()).lags:  # lags need earlier batches
            return ArtifactCache()
        builder, specs = Builder(trial.cache, projection, self.settings.n_jobs), list[ExpertSpec]()
        for stop in range(start + 1, len(trial.log.batches) + 1):
            learned = trial.log.first(stop).limited(self.settings.max_batches).learned
            specs += self.settings.trainer.specs(learned) if learned.held else []
        builder.train(specs)
        builder.keep(specs)
        return builder.cache.only(builder.kept)


def _groups(
    batches: Iterable[IncomingBatch], most: int, most_cells: int
) -> Iterator[list[IncomingBatch]]:
    group: list[IncomingBatch] = []
    for incoming in batches:
        group.append(incoming)
        if len(group) == most or sum(each.batch.table.values.size for each in group) > most_cells:
            yield group
            group = []
    if group:
        yield group
