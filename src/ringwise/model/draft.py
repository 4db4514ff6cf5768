"""A ledger while it is being edited, and how its log catches up."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ringwise.batches import screening
from ringwise.metrics.regression import typical_size
from ringwise.ensembles.builder import batch_key
from ringwise.log.cache import Artifact, ArtifactCache
from ringwise.log.log import Entry, Ledger, link_rows
from ringwise.log.batch import RawBatch
from ringwise.log.log import BatchInfo, BatchScores
from ringwise.model.model import Model
from ringwise.exceptions import InputError
from ringwise.experts.rows import Rows
from ringwise.tables.schema import Schema

#: The scores of a batch that shrinks below this many rows could tell of single ones.
_LEAST_SCORED_ROWS = 20

Change = Callable[[RawBatch], RawBatch]


class Draft:
    """A copy of a model's batches, which edits change in place.

    Attributes
    ----------
    basis : tuple or None
        The columns and the seed that the derived things in `cache` were made with.
    base : State or None
        The model before the edit, for as long as its ensemble fits `basis`.
    judged : set of str
        The batches to score and screen by the model of those before them.
    """

    def __init__(self, ledger: Ledger, cache: ArtifactCache, base: Model | None = None) -> None:
        self.ledger, self.cache, self.base = ledger, cache.copy(), base
        self.basis = basis_of(base.schema, base.seed) if base else None
        self.stale: set[str] = set()
        self.judged: set[str] = set()

    @classmethod
    def of(cls, state: Model) -> "Draft":
        return cls(state.ledger, state.cache, state)

    def raw(self, entry: Entry) -> RawBatch:
        return entry.raw(self.cache)

    def store(self, name: str, schema: Schema, raw: RawBatch, old: BatchInfo | None) -> Entry:
        """Take in a batch's rows, and return its entry. `old` is its line until `project`."""
        entry = Entry.of(name, schema, raw, old)
        self.cache[entry.key] = raw
        self.stale.add(name)
        return entry

    def rewrite(
        self, position: int, raw: RawBatch, change: Change, schema: Schema | None = None
    ) -> None:
        """Apply `change` to the batch at `position`, whose rows are `raw`.

        One that is on disk is changed each time that it is read, until it is stored. So an edit of
        every batch holds only one at a time.
        """
        old = self.ledger.entries[position]
        assert old is not None
        source = self.cache.only([old.key])
        entry = self.store(old.name, schema or old.schema, change(raw), old.info)
        if source.artifacts[old.key].value is None:
            self.cache.artifacts[entry.key] = Artifact(read=partial(_changed, old, source, change))
        self.ledger = self.ledger.put(position, entry)

    def project(self, seed: int, orderless: bool) -> Schema:
        """Derive the model's columns, and bring the lines of the log up to date."""
        schema = self.ledger.schema()
        older = [(at, entry) for at, entry in self.ledger.places() if entry.is_format_1]
        for position, entry in older:
            self.rewrite(position, self.raw(entry), replace)
        fits = self.basis == basis_of(schema, seed)
        if older or not fits:
            # The experts that a trial asked may have been dropped by `max_batches`.
            trials = [key for key in self.cache.artifacts if fits and key.startswith("trial-")]
            self.cache = self.cache.only([*trials, *(entry.key for entry in self.ledger.held)])
            self.basis, self.base = basis_of(schema, seed), None
            self.stale = {entry.name for entry in self.ledger.held}
        for position, entry in self.ledger.places():
            if entry.name in self.stale:
                info = self._line(entry, schema, seed, orderless)
                self.ledger = self.ledger.with_line(position, info)
        self.stale = set()
        link_rows(self.cache, self.ledger, schema, seed, orderless)
        return schema

    def _line(self, entry: Entry, schema: Schema, seed: int, orderless: bool) -> BatchInfo | None:
        raw = self.raw(entry)
        try:
            projected = raw.projected(entry.schema.names, schema, seed, orderless)
        except InputError as error:
            raise InputError(f"In batch {entry.name!r}, {error}") from None
        if projected is None:
            return None
        digest, rows = projected
        size = 0.0 if rows.amounts is None else typical_size(rows.amounts)
        sketch = screening.sketch(screening.row_hashes(rows.table))
        scores = _lasting_scores(entry.info, rows)
        counts = np.bincount(rows.y)
        masses = None if rows.weights is None else np.bincount(rows.y, rows.weights)
        info = BatchInfo(
            entry.name, digest, rows.classes, counts, sketch, scores, size=size, masses=masses
        )
        known = self.cache.artifacts.get(batch_key(info))
        # Rows stay in memory only beside their batch, whose table they mostly share.
        if self.cache.artifacts[entry.key].value is not None and not (
            known and known.value and known.value.classes.dtype == rows.classes.dtype
        ):
            self.cache[batch_key(info)] = rows
        return info


def _changed(entry: Entry, cache: ArtifactCache, change: Change) -> RawBatch:
    return change(entry.raw(cache))


def basis_of(schema: Schema, seed: int) -> tuple[object, ...]:
    """Return what goes into derived things without being in their keys."""
    return schema.names, schema.kinds, seed


def _lasting_scores(old: BatchInfo | None, rows: Rows) -> BatchScores:
    """Keep the record of what was measured then, where it still suits the rows."""
    if old is None:
        return BatchScores()
    is_large = len(rows) >= min(old.n_rows, _LEAST_SCORED_ROWS)
    return (
        old.scores if is_large and old.classes.tolist() == rows.classes.tolist() else BatchScores()
    )
