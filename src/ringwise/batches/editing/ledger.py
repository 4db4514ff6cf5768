"""The batches that a model was given, labelled or not. The log is what trainers see of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ringwise.batches.builder import batch_key
from ringwise.batches.cache import Artifact, ArtifactCache
from ringwise.batches.editing.columns import ColumnRules
from ringwise.batches.editing.raw import RawBatch
from ringwise.batches.log import BatchInfo, Log
from ringwise.exceptions import InputError, ModelError, near_match, require
from ringwise.experts.rows import Rows
from ringwise.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class Entry:
    """One batch as it was given.

    Attributes
    ----------
    key : str
        Of its `RawBatch` in the cache. Format 1 stored its `Rows` instead.
    schema : Schema
        Its columns, with the kinds that they would have in a model of this batch alone.
    info : BatchInfo or None
        Its line of the log, once it has rows to learn.
    held : bool
        False once `max_batches` has dropped its rows.
    """

    name: str
    key: str
    schema: Schema
    n_rows: int
    n_pending: int = 0
    info: BatchInfo | None = None
    held: bool = True

    @classmethod
    def of(cls, name: str, schema: Schema, raw: RawBatch, info: BatchInfo | None) -> "Entry":
        filled = ~np.isnan(raw.table.values).all(axis=0)
        kinds = tuple(k if has else "blank" for k, has in zip(schema.kinds, filled, strict=True))
        own = Schema(schema.names, kinds, schema.named)
        return cls(name, f"raw-{raw.content()}", own, len(raw), raw.n_pending, info)

    @property
    def is_format_1(self) -> bool:
        return self.held and self.info is not None and self.key == batch_key(self.info)

    def raw(self, cache: ArtifactCache) -> RawBatch:
        """Read its rows."""
        stored: RawBatch | Rows = cache[self.key]
        if isinstance(stored, Rows):
            stored = RawBatch(stored.table, self.schema.kinds, *stored.target)
        fits = isinstance(stored, RawBatch) and len(stored.kinds) == len(self.schema.names)
        require(fits, f"the rows of batch {self.name!r} are malformed")
        return stored

    def expired(self) -> "Entry":
        info = self.info and replace(self.info, sketch=self.info.sketch[:0].copy(), held=False)
        return replace(self, key="", info=info, held=False)


@dataclass(frozen=True, eq=False)
class Ledger:
    """Batches in order of time. A forgotten one leaves None, and its name in `forgotten`."""

    entries: tuple[Entry | None, ...]
    rules: ColumnRules
    forgotten: tuple[str, ...] = ()

    @classmethod
    def of_format_1(cls, log: Log, schema: Schema) -> "Ledger":
        entries = (
            Entry(info.name, batch_key(info), schema, info.n_rows, 0, info, info.held)
            if info
            else None
            for info in log.batches
        )
        return cls(tuple(entries), ColumnRules(schema.names))

    @cached_property
    def log(self) -> Log:
        """A batch with nothing to learn yet leaves its place empty."""
        return Log(tuple(entry.info if entry else None for entry in self.entries)).first(
            len(self.entries)
        )

    @property
    def filled(self) -> list[Entry]:
        return [entry for entry in self.entries if entry]

    @property
    def held(self) -> list[Entry]:
        return [entry for _, entry in self.places()]

    def places(self) -> Iterator[tuple[int, Entry]]:
        """Yield the held batches, after their positions."""
        return ((at, entry) for at, entry in enumerate(self.entries) if entry and entry.held)

    def schema(self) -> Schema:
        return self.rules.schema([entry.schema for entry in self.filled])

    def get(self, name: str) -> tuple[int, Entry] | None:
        return next(((at, e) for at, e in enumerate(self.entries) if e and e.name == name), None)

    def find(self, name: str) -> tuple[int, Entry]:
        """Like `get`, but an unknown name is an error that lists the known ones."""
        if found := self.get(name):
            return found
        names = [entry.name for entry in self.filled]
        shown = [*map(repr, names[:40]), *["..."] * (len(names) > 50), *map(repr, names[40:][-10:])]
        known = f"The batches are {', '.join(shown)}." if names else "The model has no batches."
        raise InputError(f"There is no batch {name!r}.{near_match(name, names)} {known}")

    def find_held(self, name: str, so: str) -> tuple[int, Entry]:
        """Like `find`, but refuse a batch whose rows are gone. `so` says what cannot be done."""
        position, entry = self.find(name)
        if not entry.held:
            raise InputError(f"Batch {name!r} is older than max_batches, so {so}.")
        return position, entry

    def next_name(self) -> str:
        """Name a batch by its number, counting from 1."""
        number = len(self.entries) + 1
        while self.get(str(number)):
            number += 1
        return str(number)

    def spliced(self, start: int, stop: int, *entries: Entry | None) -> "Ledger":
        """Put `entries` in the stead of some places. Empty places at the end go."""
        joined = [*self.entries[:start], *entries, *self.entries[stop:]]
        while joined and joined[-1] is None:
            joined.pop()
        names = {entry.name for entry in entries if entry}
        forgotten = tuple(name for name in self.forgotten if name not in names)
        return Ledger(tuple(joined), self.rules, forgotten)

    def with_line(self, position: int, info: BatchInfo | None) -> "Ledger":
        entry = self.entries[position]
        return self.put(position, entry and replace(entry, info=info))

    def put(self, position: int, entry: Entry | None) -> "Ledger":
        """Fill or empty a place. The position after the last one appends."""
        return self.spliced(position, position + 1, entry)

    def without(self, *names: str) -> "Ledger":
        """Empty the places of some batches, and remember their names."""
        gone = {self.find(name)[0] for name in names}
        entries = (None if at in gone else entry for at, entry in enumerate(self.entries))
        emptied = self.spliced(0, len(self.entries), *entries)
        return replace(emptied, forgotten=tuple(dict.fromkeys((*self.forgotten, *names))))

    def limited(self, max_batches: int | None) -> "Ledger":
        """Keep the rows of the newest `max_batches` that are learned, and of those between."""
        learned = self.log.held_positions
        gone = [at for at, entry in enumerate(self.entries) if entry and not entry.held]
        stop = 1 + max([*gone, *(learned[:-max_batches] if max_batches else ())], default=-1)
        older = (e.expired() if e and e.held else e for e in self.entries[:stop])
        return self.spliced(0, stop, *older)

    def check(self) -> None:
        """Validate a stored ledger."""
        require(all(isinstance(e, Entry | None) for e in self.entries), "a bad batch line")
        require(all(isinstance(e.info, BatchInfo | None) for e in self.filled), "a bad batch line")


def link_rows(
    cache: ArtifactCache, ledger: Ledger, schema: Schema, seed: int, orderless: bool
) -> None:
    """Let `cache` give each batch's `Rows`, by working them out when they are asked for."""
    for entry in ledger.held:
        if entry.info and not entry.is_format_1:
            rows = cache.artifacts.setdefault(batch_key(entry.info), Artifact())
            rows.read = partial(_rows, entry, cache.only([entry.key]), schema, seed, orderless)


def _rows(entry: Entry, cache: ArtifactCache, schema: Schema, seed: int, orderless: bool) -> Rows:
    projected = entry.raw(cache).projected(entry.schema.names, schema, seed, orderless)
    if projected is None:
        raise ModelError(f"The model is damaged: batch {entry.name!r} has lost its labels.")
    return projected[1]
