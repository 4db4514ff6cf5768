"""Edits of the log: erasing rows, filling in labels, and changing columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from ringwise.exceptions import InputError, option, warn
from ringwise.log.batch import Batch
from ringwise.log.cache import ArtifactCache
from ringwise.log.log import BatchInfo, Log
from ringwise.log.projection import Projection
from ringwise.tables.cells import Kind, as_categories, listed, quoted
from ringwise.tables.schema import Schema
from ringwise.tables.targets import Target

#: When labels are corrected, only this many of the newest changed batches are scored again,
#: because scoring a batch may have to train the model of the batches before it.
_RESCORED_BATCHES = 3


class Tally(NamedTuple):
    """How many `rows` an edit changed in each batch, and how many of its ids were `unknown`."""

    rows: dict[str, int]
    unknown: int


class LogEditor:
    """A copy of a model's log, schema and cache, which its methods change in place.

    Attributes
    ----------
    is_edited : bool
        Whether anything has changed that experts may depend on.
    to_score : dict
        The names of the batches to score by the model of the batches before them. The value says
        whether a warning about the batch is to be an error.
    """

    def __init__(
        self, log: Log, schema: Schema, cache: ArtifactCache, seed: int, orderless: bool
    ) -> None:
        self.log, self.schema, self.cache = log, schema, cache.copy()
        self.seed, self.orderless = seed, orderless
        self.is_edited = False
        self.to_score: dict[str, bool] = {}

    def set_log(self, log: Log) -> None:
        self.log, self.is_edited = log, True

    def projection(self) -> Projection:
        """Return how batches become training rows, with the columns that the log now calls for."""
        columns = dict.fromkeys((info.columns, info.inferred_kinds) for info in self.log.filled)
        return Projection(self.schema.for_batches(list(columns)), self.seed, self.orderless)

    def describe_batches(self) -> Projection:
        """Bring the schema and the entries up to date with the edits, and return the projection."""
        projection = self.projection()
        entries = tuple(
            projection.describe(info, self.cache)
            if info and info.held and info.rows_key != projection.key(info)
            else info
            for info in self.log.batches
        )
        self.schema, self.log = projection.schema, replace(self.log, batches=entries)
        return projection

    def store(self, info: BatchInfo, batch: Batch) -> BatchInfo:
        """Put a batch's rows into the cache, and return `info` as the entry for those rows."""
        self.cache[key := f"batch-{batch.digest()}"] = batch
        is_filled = ~np.isnan(batch.table.values).all(axis=0)
        pairs = zip(info.inferred_kinds, is_filled, strict=True)
        kinds: tuple[Kind, ...] = tuple(kind if filled else "blank" for kind, filled in pairs)
        return replace(
            info, batch_key=key, inferred_kinds=kinds, n_rows=len(batch), n_pending=batch.n_pending
        )

    def forget(self, *names: str) -> None:
        """Take batches out."""
        self.set_log(self.log.without(*names))

    def cut_after(self, name: str) -> None:
        """Take out all batches after one."""
        position, _ = self.log.find_held(name, "the model cannot be taken back to it")
        if position + 1 < len(self.log.batches):
            self.set_log(self.log.spliced(position + 1, len(self.log.batches)))

    def erase(self, ids: Any) -> Tally:
        """Take out every row that has one of `ids`. A batch left empty is forgotten."""
        _, wanted = _read_ids(ids)
        tally, seen = {}, np.zeros(len(wanted), bool)
        for position, info, batch, found in self._search(list(self.log.places()), wanted):
            seen[found[found >= 0]] = True
            tally[info.name] = len(rows := np.flatnonzero(found >= 0))
            if len(rows) == len(batch):
                self.forget(info.name)
            else:
                self._rewrite(position, info, batch, methodcaller("without", rows))
        return Tally(tally, int(np.sum(~seen)))

    def fill_in(self, ids: Any, rows: np.ndarray, target: Target, name: str | None) -> Tally:
        """Give the rows that have the ids `ids[rows]` the outcomes in `target`.

        If `name` is given, only that batch is searched.
        """
        wanted, outcomes = _one_outcome_each(ids, rows, target)
        places = list(self.log.places())
        if name is not None:
            places = [self.log.find_held(name, "cannot be labelled")]
        tally, homes = {}, np.full(len(wanted), "", object)
        for position, info, batch, found in self._search(places, wanted):
            rows = np.flatnonzero(found >= 0)
            if len(twice := found[rows][homes[found[rows]] != ""]):
                raise InputError(
                    f"The id {quoted(wanted[twice[0]])} is in both batch {homes[twice[0]]!r} and "
                    f"batch {info.name!r}. Say which is meant with "
                    f"{option('batch={!r}', info.name)}."
                )
            homes[found[rows]] = info.name
            change = methodcaller("with_outcomes", rows, outcomes.take(found[rows]))
            if change(batch).digest() != batch.digest():
                tally[info.name] = len(rows)
                self._rewrite(position, info, batch, change)
                if not info.n_learned:
                    self.to_score.setdefault(info.name, False)
        self.to_score = dict.fromkeys(list(tally)[-_RESCORED_BATCHES:], False) | self.to_score
        if (unknown := int(np.sum(homes == ""))) == len(wanted):
            where = "The model" if name is None else f"Batch {name!r}"
            raise InputError(f"{where} has none of these ids, such as {quoted(wanted[0])}.")
        return Tally(tally, unknown)

    def rename_column(self, old: str, new: str) -> None:
        """Rename a column. Later tables may use either name, and nothing is derived again."""
        before = self.schema.names
        self.schema = self.schema.renamed(old, new)
        names = dict(zip(before, self.schema.names, strict=True))
        entries = (
            info and replace(info, columns=tuple(names.get(each, each) for each in info.columns))
            for info in self.log.batches
        )
        self.log = replace(self.log, batches=tuple(entries))

    def change_columns(
        self,
        drop: Sequence[str] = (),
        rename: Mapping[str, str] | None = None,
        kinds: Mapping[str, Any] | None = None,
    ) -> None:
        """Rename columns, declare the kinds of columns, and take columns out of every batch."""
        for old, new in (rename or {}).items():
            self.rename_column(old, new)
        before = self.schema
        self.schema = before.with_kinds(kinds or {}).without(drop)
        self.is_edited |= bool(kinds)
        gone = set(before.names) - set(self.schema.names)
        for position, info in enumerate(self.log.batches):
            if info and not gone.isdisjoint(info.columns):
                self._drop_columns(position, info, gone)

    def _drop_columns(self, position: int, info: BatchInfo, gone: set[str]) -> None:
        if not (kept := [at for at, name in enumerate(info.columns) if name not in gone]):
            raise InputError(f"That would leave batch {info.name!r} with no column to learn from.")
        narrower = replace(
            info,
            columns=tuple(info.columns[at] for at in kept),
            inferred_kinds=tuple(info.inferred_kinds[at] for at in kept),
        )
        if info.held:
            batch = info.read(self.cache)
            self._rewrite(position, narrower, batch, methodcaller("with_columns", kept))
        else:
            self.set_log(self.log.put(position, narrower))

    def _rewrite(
        self, position: int, info: BatchInfo, batch: Batch, change: Callable[[Batch], Batch]
    ) -> None:
        """Replace the batch at `position` by `change(batch)`.

        A batch that was on disk is not kept in memory. It is read and changed again whenever it is
        needed, until it is stored. An edit of every batch therefore holds only one at a time.
        """
        source = self.cache.artifacts[info.batch_key]
        changed = self.store(info, change(batch))
        if not source.is_in_memory:
            self.cache.artifacts[changed.batch_key] = source.changed_on_reading(change)
        self.set_log(self.log.put(position, changed))

    def _search(
        self, places: list[tuple[int, BatchInfo]], ids: Sequence[str]
    ) -> Iterator[tuple[int, BatchInfo, Batch, np.ndarray]]:
        """Yield the batches that hold any of `ids`, with each row's position in `ids`, or -1."""
        index, without = {name: position for position, name in enumerate(ids)}, []
        for position, info in places:
            if (batch := info.read(self.cache)).ids is None:
                without.append(info.name)
                continue
            lookup = np.array([*(index.get(name, -1) for name in batch.ids.levels[0]), -1])
            if lookup.max() >= 0:
                codes = np.fmax(batch.ids.values[:, 0], -1).astype(np.intp)
                yield position, info, batch, lookup[codes]
        advice = (
            f"To give it ids, learn it again with {option('id_column')} and "
            f"{option('replace=True')}."
        )
        if len(without) == len(places):
            raise InputError(f"No batch has ids, so no row can be found. {advice}")
        if without:
            warn(f"Batch {listed(without)} has no ids, so was not searched. {advice}")


def id_cells(ids: Any) -> np.ndarray:
    """Return one id, or one column of ids, as an array of objects."""
    if isinstance(ids, str | bytes) or not hasattr(ids, "__iter__"):
        ids = [ids]
    if len(shape := getattr(ids, "shape", ())) > 1:
        if shape[1:] != (1,):
            raise InputError(f"ids must be one column, but has the shape {shape}.")
        ids = np.asarray(ids)[:, 0]
    cells = ids.to_pylist() if hasattr(ids, "to_pylist") else list(ids)
    return np.fromiter(cells, object, len(cells))


def _read_ids(ids: Any) -> tuple[np.ndarray, Sequence[str]]:
    return as_categories(id_cells(ids))


def _one_outcome_each(ids: Any, rows: np.ndarray, target: Target) -> tuple[list[str], Target]:
    """Return the distinct ids among `ids[rows]`, and the outcome of each."""
    codes, names = _read_ids(ids)
    if np.isnan(codes := codes[rows]).any():
        raise InputError("A label has a blank id, so it belongs to no row.")
    used, firsts, inverse = np.unique(codes.astype(int), return_index=True, return_inverse=True)
    if (differs := target.y != target.y[firsts][inverse]).any():
        name = quoted(names[int(codes[differs.argmax()])])
        raise InputError(f"The id {name} is given two different labels.")
    return [names[code] for code in used], target.take(firsts)
