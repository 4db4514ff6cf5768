"""Learning, forgetting and rebuilding: each edits the log, then derives the model it calls for."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from ringwise._parallel import map_threads
from ringwise.exceptions import InputError, warn
from ringwise.experts.rows import Rows, new_batch
from ringwise.incremental import screening
from ringwise.incremental.log import Log, Record, Slot
from ringwise.incremental.scores import chance_agreement, score
from ringwise.incremental.screening import Concern
from ringwise.incremental.shelf import Shelf
from ringwise.incremental.state import Predictor, State, block_rows
from ringwise.incremental.workshop import Order, Workshop, batch_key
from ringwise.tables.labels import MAX_CLASSES, merge_classes, read_labels
from ringwise.tables.schema import Schema

#: A larger batch is scored on a random sample of this many rows.
_SCORED_ROWS = 20_000


class Method(Protocol):
    """A way to get from a log to a predictor, with its settings."""

    def orders(self, log: Log) -> list[Order]:
        """List the experts that predict once `log` has been learned."""

    def derive(
        self, shop: Workshop, log: Log, classes: np.ndarray, previous: Predictor | None
    ) -> Predictor:
        """Build the predictor, and tell `shop` what to keep. `previous` only saves work."""

    def concerns(self, slot: Slot) -> Iterator[Concern]:
        """Say what is unsuitable about a batch's size."""


class Arrival(NamedTuple):
    """A batch that has been read and checked. `schema` includes the columns that it settles."""

    name: str | None
    digest: str
    rows: Rows
    schema: Schema

    @classmethod
    def read(
        cls, name: str | None, X: Any, y: Any, schema: Schema, seed: int, owner: str
    ) -> "Arrival":
        table = schema.read(X, owner)
        if (settled := schema.settle(X)) != schema:
            table = settled.read(X, owner)
        return cls(name, *new_batch(table, *read_labels(y, len(table)), seed), settled)

    def slot(self, log: Log, sketch: np.ndarray) -> Slot:
        name = log.next_name() if self.name is None else self.name
        return Slot(name, self.digest, self.rows.classes, np.bincount(self.rows.y), sketch)


class Outcome(NamedTuple):
    """What became of a batch."""

    name: str
    status: Literal["learned", "replaced", "unchanged"]
    n_rows: int
    record: Record


@dataclass(frozen=True)
class Editor:
    """Makes a model's next state from its last one, which is None while it is unfitted."""

    method: Method
    seed: int
    declared: np.ndarray | None
    max_batches: int | None
    n_jobs: int | None

    def learn(
        self, state: State | None, arrival: Arrival, spare: Shelf, may_replace: bool, strict: bool
    ) -> tuple[State, Outcome]:
        """Add or replace a batch. `spare` may hold experts that were trained ahead."""
        log, hashes = state.log if state else Log(), screening.row_hashes(arrival.rows)
        slot = arrival.slot(log, screening.sketch(hashes))
        position = log.position(slot.name)
        if state and position is not None and (old := log.slots[position]):
            if old.digest == slot.digest:
                return state, Outcome(slot.name, "unchanged", slot.n_rows, old.record)
            _check_replaceable(old, may_replace)
        status: Any = "learned" if position is None else "replaced"
        position = len(log.slots) if position is None else position
        shop = self._workshop(state, arrival.schema)
        shop.shelf.entries.update(spare.entries)
        shop.shelf[batch_key(slot)] = arrival.rows
        slot, collapse = self._scored(shop, state, log.first(position), slot, arrival.rows)
        concerns = [_advised(collapse, slot, strict)] if collapse else []
        concerns += self._concerns(slot, arrival, hashes, log.put(position, None).held)
        brief = "; ".join(concern.brief for concern in concerns) or None
        slot = replace(slot, record=replace(slot.record, warning=brief))
        changed = self._derived(shop, state, arrival.schema, log.put(position, slot))
        for concern in concerns:
            warn(concern.message)
        return changed, Outcome(slot.name, status, slot.n_rows, slot.record)

    def train_ahead(self, state: State | None, arrivals: Sequence[Arrival]) -> Shelf:
        """Train in one parallel round the experts that learning `arrivals` will call for."""
        log, orders = state.log if state else Log(), []
        shop = self._workshop(state, arrivals[-1].schema)
        for arrival in arrivals:
            slot = arrival.slot(log, np.empty(0, np.uint32))
            if log.position(slot.name) is not None:
                break
            shop.shelf[batch_key(slot)] = arrival.rows
            log = log.put(len(log.slots), slot).limited(self.max_batches)
            orders += self.method.orders(log)
        shop.train(orders)
        shop.keep(orders)
        return shop.shelf.only(shop.kept)

    def forget(self, state: State, names: Iterable[str]) -> State | None:
        """Empty some slots. Returns None if no batch is left."""
        log = state.log
        for position in sorted({state.log.find(name) for name in names}, reverse=True):
            log = log.put(position, None)
        if not log.held:
            return None
        return self._derived(self._workshop(state, state.schema), state, state.schema, log)

    def rebuild(self, schema: Schema, log: Log, shelf: Shelf) -> State:
        """Derive everything from the batches alone."""
        batches = shelf.only(map(batch_key, log.held))
        shop = Workshop(batches, schema.kinds, self.seed, self.n_jobs)
        return self._derived(shop, None, schema, log)

    def _workshop(self, state: State | None, schema: Schema) -> Workshop:
        return Workshop(state.shelf if state else Shelf(), schema.kinds, self.seed, self.n_jobs)

    def _classes(self, log: Log) -> np.ndarray:
        declared = [] if self.declared is None else [self.declared]
        classes = merge_classes([*(slot.classes for slot in log.held), *declared])
        if len(classes) > MAX_CLASSES:
            raise InputError(f"That makes {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
        return classes

    def _derived(self, shop: Workshop, state: State | None, schema: Schema, log: Log) -> State:
        log = log.limited(self.max_batches)
        shop.kept = set(map(batch_key, log.held))
        previous = state.predictor if state else None
        predictor = self.method.derive(shop, log, self._classes(log), previous)
        return State(schema, self.seed, self.declared, log, predictor, shop.shelf.only(shop.kept))

    def _scored(
        self, shop: Workshop, state: State | None, before: Log, slot: Slot, rows: Rows
    ) -> tuple[Slot, Concern | None]:
        """Score a batch with the model of the batches before it."""
        if state is None or not before.held:
            return slot, None
        predictor = state.predictor
        if len(before.slots) < len(state.log.slots):
            predictor = self.method.derive(shop, before, self._classes(before), predictor)
        rows = rows.sample(_SCORED_ROWS) if len(rows) > _SCORED_ROWS else rows
        size = block_rows(len(rows), len(shop.kinds) + len(predictor.classes))
        blocks = (rows.table.view(start, start + size) for start in range(0, len(rows), size))
        proba = np.concatenate(list(map_threads(predictor.proba, blocks, self.n_jobs)))
        truth = rows.codes_in(predictor.classes)
        slot = replace(slot, record=score(truth, proba, rows.y))
        return slot, screening.collapse(slot, chance_agreement(truth, proba), before)

    def _concerns(
        self, slot: Slot, arrival: Arrival, hashes: np.ndarray, others: list[Slot]
    ) -> Iterator[Concern]:
        if repeated := screening.repeated_rows(slot, hashes, others):
            yield repeated
        if others and (slot.classes.dtype.kind == "U") != (others[-1].classes.dtype.kind == "U"):
            message = "Some batches have numbers for labels and some have text. All are now text."
            yield Concern("labels of another type", message)
        yield from screening.row_ids(arrival.rows.table, arrival.schema, others)
        yield from self.method.concerns(slot)


def _check_replaceable(old: Slot, may_replace: bool) -> None:
    if not may_replace:
        raise InputError(
            f"The model already has a batch {old.name!r}, with other rows. Give this one another "
            "name, or correct that one with --replace (in Python, replace=True)."
        )
    if not old.held:
        raise InputError(f"Batch {old.name!r} is older than max_batches, so cannot be replaced.")


def _advised(collapse: Concern, slot: Slot, strict: bool) -> Concern:
    if strict:
        raise InputError(
            f"{collapse.message} It was refused, and the model is unchanged. If the labels are "
            "right, learn it without --strict."
        )
    return collapse._replace(
        message=f"{collapse.message} If the labels are wrong, take it out again: ringwise forget "
        f"MODEL {shlex.quote(slot.name)} (in Python, model.forget({slot.name!r}))."
    )
