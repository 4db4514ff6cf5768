"""A batch as it was given, and the rows that trainers get to see of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import get_args

import numpy as np

from ringwise.exceptions import InputError, require
from ringwise.experts.rows import Rows, digest, fingerprints, new_batch
from ringwise.tables.cells import Kind, converted
from ringwise.tables.labels import class_positions, merge_classes
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table
from ringwise.tables.targets import Target

#: Whole weights stand for repeated rows, if that makes no more than this many.
_MOST_REPEATED = 500
#: With this share of its rows pending, a batch of one class may just lack the slower outcome.
_WAITING_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class RawBatch:
    """All rows of a batch. The names of its columns are in its `Entry`, so renaming is free.

    Attributes
    ----------
    kinds : tuple of str
        How each column of `table` is stored.
    classes, y, amounts, weights
        As in `Target`, but a row whose label is pending has a `y` of -1.
    ids : Table or None
        One column of categories.
    """

    table: Table
    kinds: tuple[Kind, ...]
    classes: np.ndarray
    y: np.ndarray
    amounts: np.ndarray | None = None
    weights: np.ndarray | None = None
    ids: Table | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_pending(self) -> int:
        return int(np.sum(self.y < 0))

    @property
    def is_one_sided(self) -> bool:
        """Whether some labels are pending, and the others are all of one class."""
        return self.amounts is None and len(self.classes) == 1 and self.n_pending > 0

    def content(self) -> str:
        """Name all that it holds."""
        content = blake2b()
        for table in filter(None, (self.table, self.ids)):
            content.update(fingerprints(table).astype("<u8").tobytes())
        for array in self.y, self.amounts, self.weights:
            content.update(b"-" if array is None else array.astype("<f8").tobytes())
        return digest(content.hexdigest(), self.kinds, self.classes.tolist())

    def take(self, rows: np.ndarray) -> "RawBatch":
        """Copy some rows. Nothing of the others leaves a trace."""
        amounts, weights = (None if a is None else a[rows] for a in (self.amounts, self.weights))
        labels = _compacted(self.classes, self.y[rows])
        ids = self.ids and self.ids.take(rows)
        return RawBatch(self.table.take(rows), self.kinds, *labels, amounts, weights, ids)

    def without(self, rows: np.ndarray) -> "RawBatch":
        return self.take(np.delete(np.arange(len(self)), rows))

    def with_columns(self, columns: Sequence[int]) -> "RawBatch":
        values = np.ascontiguousarray(self.table.values[:, columns])
        table = Table(values, tuple(self.table.levels[column] for column in columns))
        return replace(self, table=table, kinds=tuple(self.kinds[column] for column in columns))

    def with_labels(self, rows: np.ndarray, target: Target, chosen: np.ndarray) -> "RawBatch":
        """Give `rows` the outcomes at the positions `chosen` of `target`."""
        classes = merge_classes(each for each in (self.classes, target.classes) if len(each))
        y = np.append(class_positions(self.classes, classes), -1)[self.y]
        y[rows] = class_positions(target.classes, classes)[target.y[chosen]]
        amounts = None
        if target.amounts is not None:
            amounts = np.zeros(len(self)) if self.amounts is None else self.amounts.copy()
            amounts[rows] = target.amounts[chosen]
        classes, y = _compacted(classes, y)
        return replace(self, classes=classes, y=y, amounts=amounts)

    def aligned(self, names: Sequence[str], schema: Schema) -> Table:
        """Return its columns, which have these `names`, as `schema` has them. Others are blank."""
        if (tuple(names), self.kinds) == (schema.names, schema.kinds):
            return self.table
        places = {name: place for place, name in enumerate(names)}
        values = np.full((len(self), len(schema.names)), np.nan)
        levels: list[tuple[str, ...]] = [()] * len(schema.names)
        for column, (name, kind) in enumerate(zip(schema.names, schema.kinds, strict=True)):
            if (place := places.get(name)) is not None:
                stored = self.table.values[:, place], self.table.levels[place], self.kinds[place]
                try:
                    values[:, column], levels[column] = converted(*stored, kind)
                except InputError as error:
                    raise InputError(f"column {name!r} cannot be a {kind}: {error}") from None
        return Table(values, tuple(levels))

    def projected(
        self, names: Sequence[str], schema: Schema, seed: int, orderless: bool
    ) -> tuple[str, Rows] | None:
        """Return the rows that are learned, after their digest. None if there are none yet."""
        table = self.aligned(names, schema)
        counts = (self.y >= 0) & (True if self.weights is None else self.weights > 0)
        waits = self.is_one_sided and self.n_pending >= _WAITING_SHARE * len(self)
        if waits or not counts.any():
            return None
        learned = replace(self, table=table, ids=None)
        if not counts.all():
            learned = learned.take(np.flatnonzero(counts))
        if (weights := learned.weights) is not None:
            # Forests and networks take no weights, and a small table has no rows to spare.
            is_few = np.array_equal(weights, weights.round()) and weights.sum() <= _MOST_REPEATED
            if is_few or np.all(weights == 1):
                repeated = np.repeat(np.arange(len(learned)), weights.astype(int))
                learned = replace(learned, weights=None).take(repeated)
        target = Target(learned.classes, learned.y, learned.amounts, learned.weights)
        return new_batch(learned.table, target, seed, orderless)

    def check(self) -> None:
        """Validate a stored batch."""
        n_rows = len(self.table)
        require(self.y.shape == (n_rows,) and self.y.dtype == np.int32, "a batch is incomplete")
        require(np.all((self.y >= -1) & (self.y < len(self.classes))), "a row has no class")
        fits = len(self.kinds) == len(self.table.levels) and set(self.kinds) <= set(get_args(Kind))
        require(fits, "a batch's columns are malformed")
        for extra in self.amounts, self.weights:
            fits = extra is None or (extra.shape == self.y.shape and extra.dtype == np.float64)
            require(fits, "a batch is incomplete")
        require(self.ids is None or self.ids.values.shape == (n_rows, 1), "a batch has lost ids")


def _compacted(classes: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Leave out the classes that no row has."""
    used = np.unique(y[y >= 0])
    codes = np.where(y < 0, -1, np.searchsorted(used, y)).astype(np.int32)
    return merge_classes([classes[used]]) if len(used) else np.empty(0), codes
