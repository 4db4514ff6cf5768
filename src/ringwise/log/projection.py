"""From a stored batch to the rows that experts are trained on."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import cast

import numpy as np

from ringwise.exceptions import InputError, ModelError, require
from ringwise.experts.rows import Rows, digest, keyed_rows, row_hashes
from ringwise.log.batch import Batch
from ringwise.log.cache import ArtifactCache
from ringwise.log.lags.entry import LagEntry
from ringwise.log.lags.layout import LagLayout
from ringwise.log.log import BatchInfo
from ringwise.tables.cells import Kind
from ringwise.tables.constraints import UNCONSTRAINED, Constraints
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table
from ringwise.tables.targets import Target

#: A batch whose labels are all of one class is not learned while this share of it is pending.
#: Its other outcome may simply take longer to arrive.
_WAITING_SHARE = 0.1
_SKETCH_ROWS = 128
#: A batch that shrinks below this many rows loses its scores, which could reveal single rows.
_LEAST_SCORED_ROWS = 20
#: Lag features are stored for every training row, so a larger batch is sampled. All of its rows
#: still count in the history of their entities.
_MOST_LAGGED_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Projection:
    """Turns a stored batch into training rows.

    It selects the labelled rows, gives them the model's columns, and draws a random row key for
    each. Samples are taken by those keys.

    Attributes
    ----------
    orderless : bool
        Whether the order of the rows within a batch must have no effect on the model.
    lags : LagLayout or None
        The lag features, which follow the schema's columns in the tables that experts take.
    constraints : Constraints
        The monotone columns and the exposure, among the schema's columns.
    """

    schema: Schema
    seed: int
    orderless: bool
    lags: LagLayout | None = None
    constraints: Constraints = UNCONSTRAINED
    _layouts: dict[tuple[str, ...], str] = field(default_factory=dict, init=False, repr=False)

    @property
    def kinds(self) -> tuple[Kind, ...]:
        """The kinds of the columns that experts take. A monotone date gets no calendar features."""
        kinds: list[Kind] = [*self.schema.kinds]
        kinds += ["number"] * (len(self.lags.features) if self.lags else 0)
        for column in self.constraints.monotone:
            kinds[column] = "number"
        return tuple(kinds)

    @property
    def _identity(self) -> tuple[object, ...]:
        """What experts depend on besides their rows."""
        constraints = [astuple(self.constraints)] if self.constraints else []
        return self.schema.kinds, self.seed, *constraints

    def key(self, info: BatchInfo) -> str:
        """Return the key of a batch's training rows. Renaming a column does not change it."""
        if (layout := self._layouts.get(info.columns)) is None:
            places = {name: place for place, name in enumerate(info.columns)}
            sources = [places.get(name) for name in self.schema.names]
            layout = digest(sources, *self._identity, self.orderless)
            if self.lags:
                layout = digest(layout, self.lags.entities)
            self._layouts[info.columns] = layout
        return f"rows-{info.batch_key}-{layout}"

    def rows(self, info: BatchInfo, cache: ArtifactCache) -> Rows:
        """Return the training rows of a learned batch, with any lag features."""
        rows = self.own_rows(info, cache)
        if info.lags is None:
            return rows
        features = cache.get(info.lags.features_key)
        shape = len(rows), len(self.kinds) - len(self.schema.kinds)
        require(getattr(features, "shape", None) == shape, "it has lost some lag features")
        # The change in a monotone column rises with that column, so it has the same constraint.
        lags, own = cast(LagLayout, self.lags), rows.constraints
        increasing, decreasing = map(lags.rising_with, (own.increasing, own.decreasing))
        constraints = replace(own, increasing=increasing, decreasing=decreasing)
        return replace(rows, table=rows.table.with_numbers(features), constraints=constraints)

    def own_rows(self, info: BatchInfo, cache: ArtifactCache) -> Rows:
        """Return the training rows of a learned batch, without lag features."""
        if info.rows_key in cache:
            return cache[info.rows_key]
        if (projected := self.project(info.read(cache), info.columns)) is None:
            raise ModelError(f"The model is damaged: batch {info.name!r} has lost its labels.")
        return projected[1]

    def project(self, batch: Batch, columns: Sequence[str]) -> tuple[str, Rows] | None:
        """Return the digest of a batch's training rows, and the rows. None if there are none."""
        table, target = batch.aligned(columns, self.schema), batch.target
        self.constraints.check_exposures(table, self.schema, target.y * target.each_weight)
        counts = target.is_known & (target.each_weight * self.constraints.exposures(table) > 0)
        is_waiting = batch.has_one_class_so_far and batch.n_pending >= _WAITING_SHARE * len(batch)
        if is_waiting or not counts.any():
            return None
        if not counts.all():
            table, target = table.take(np.flatnonzero(counts)), target.take(counts)
        if target.weights is not None and np.all(target.weights == 1):
            target = target.weighted(None)
        content, rows = self.keyed(table, target)
        return content, rows.sample(_MOST_LAGGED_ROWS) if self.lags else rows

    def keyed(self, table: Table, target: Target) -> tuple[str, Rows]:
        """Return the digest that these rows would have as a batch, and the rows with their keys."""
        content, rows = keyed_rows(table, target, self.seed, self.orderless)
        return digest(content, *self._identity), replace(rows, constraints=self.constraints)

    def describe(self, info: BatchInfo, cache: ArtifactCache) -> BatchInfo:
        """Return the entry with the facts about its training rows brought up to date.

        If the batch is in memory, its training rows are put into `cache`. They share most of its
        memory. A small sample is put there too.
        """
        batch = info.read(cache)
        try:
            projected = self.project(batch, info.columns)
        except InputError as error:
            message = str(error)
            raise InputError(f"In batch {info.name!r}, {message[0].lower()}{message[1:]}") from None
        bare = replace(info.undescribed(), rows_key=self.key(info))
        if self.lags:
            table = batch.aligned(info.columns, self.schema)
            entry = LagEntry.of(projected[0] if projected else "", table, self.lags.dates)
            bare = replace(bare, lags=entry)
        if projected is None:
            return bare
        content, rows = projected
        # An entity's row may stay the same from month to month, and is then no duplicate.
        sketch = short_hashes(rows.table)[: 0 if self.schema.entities else _SKETCH_ROWS].copy()
        described = replace(bare.describing(rows, content), sketch=sketch)
        if cache.artifacts[info.batch_key].is_in_memory or described.is_sampled:
            cache[bare.rows_key] = rows
        is_large = len(rows) >= min(info.n_learned, _LEAST_SCORED_ROWS)
        if is_large and info.classes.tolist() == rows.classes.tolist():
            return replace(described, scores=info.scores, warning=info.warning, flags=info.flags)
        return described


def short_hashes(table: Table) -> np.ndarray:
    """Return the sorted, distinct 32-bit hashes of the rows. The first few are a random sample."""
    return np.unique((row_hashes(table) >> np.uint64(32)).astype(np.uint32))
