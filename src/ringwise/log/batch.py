"""A batch: the rows that arrived together, as they were given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import NamedTuple, get_args

import numpy as np

from ringwise.exceptions import InputError, require
from ringwise.experts.rows import digest, row_hashes
from ringwise.tables.cells import Kind
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table
from ringwise.tables.targets import Target
from ringwise.tables.values import converted


@dataclass(frozen=True, eq=False)
class Batch:
    """All rows of a batch, pending ones included.

    The names of the batch and of its columns are in its `BatchInfo`. Renaming a column therefore
    rewrites no rows.

    Attributes
    ----------
    kinds : tuple of str
        How each column of `table` is stored.
    ids : Table or None
        The user's ids, as one column of categories.
    """

    table: Table
    kinds: tuple[Kind, ...]
    target: Target
    ids: Table | None = None

    def __len__(self) -> int:
        return len(self.target)

    @property
    def n_pending(self) -> int:
        return int(np.sum(~self.target.is_known))

    @property
    def has_one_class_so_far(self) -> bool:
        """Whether some labels are pending, and all the others are of one class."""
        return len(self.target.classes) == 1 and self.n_pending > 0

    def digest(self) -> str:
        """Return a digest of everything in the batch, including the order of its rows."""
        content = blake2b()
        for table in filter(None, (self.table, self.ids)):
            content.update(row_hashes(table).astype("<u8").tobytes())
        content.update(self.target.portable_bits().astype("<u8").tobytes())
        content.update(self.target.each_weight.astype("<f8").tobytes())
        return digest(content.hexdigest(), self.kinds, self.target.classes.tolist())

    def take(self, rows: np.ndarray) -> "Batch":
        """Copy some rows. No category, class or id of the other rows is left in the copy."""
        ids = self.ids and self.ids.take(rows)
        return Batch(self.table.take(rows), self.kinds, self.target.take(rows), ids)

    def without(self, rows: np.ndarray) -> "Batch":
        return self.take(np.delete(np.arange(len(self)), rows))

    def with_columns(self, columns: Sequence[int]) -> "Batch":
        """Keep only the columns at these positions."""
        values = np.ascontiguousarray(self.table.values[:, columns])
        table = Table(values, tuple(self.table.levels[column] for column in columns))
        return replace(self, table=table, kinds=tuple(self.kinds[column] for column in columns))

    def with_outcomes(self, rows: np.ndarray, outcomes: Target) -> "Batch":
        """Fill in or correct the target of `rows`."""
        return replace(self, target=self.target.filled(rows, outcomes))

    def aligned(self, names: Sequence[str], schema: Schema) -> Table:
        """Return the table with the columns and kinds of `schema`.

        `names` are the names of this batch's columns. A column that it lacks is blank.
        """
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
            elif self.ids and name == schema.id_column:  # it has since become an entity
                values[:, column], levels[column] = self.ids.values[:, 0], self.ids.levels[0]
        return Table(values, tuple(levels))

    def check(self) -> None:
        """Validate a stored batch."""
        n_rows = len(self.table)
        require(isinstance(self.target, Target) and len(self) == n_rows, "a batch is incomplete")
        fits = len(self.kinds) == len(self.table.levels) and set(self.kinds) <= set(get_args(Kind))
        require(fits, "a batch's columns are malformed")
        require(self.ids is None or self.ids.values.shape == (n_rows, 1), "a batch has lost ids")


class IncomingBatch(NamedTuple):
    """A batch that has been read, and is not yet in a log.

    Attributes
    ----------
    name : str or None
        None lets the log number the batch.
    schema : Schema
        The model's columns after reading this batch. `batch` has the features of this schema.
    inferred_kinds : tuple of str
        The kind that each column would have in a model of this batch alone. It differs from the
        stored kind where, for example, another batch has made a column of numbers categorical.
    """

    name: str | None
    schema: Schema
    batch: Batch
    inferred_kinds: tuple[Kind, ...]
