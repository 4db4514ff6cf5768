"""Converting frames, arrays and requests to a `Table`, by the rules of a `Schema`."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ringwise.exceptions import InputError, near_match, warn
from ringwise.tables.cells import as_categories, as_category, as_number, as_numbers, infer_kind
from ringwise.tables.columns import Column
from ringwise.tables.source import Source
from ringwise.tables.table import Table

if TYPE_CHECKING:
    from ringwise.tables.schema import Schema


class Converter:
    """Finds a schema's features in a `Source`, and converts their cells."""

    def __init__(self, schema: "Schema") -> None:
        self._schema, self.names, self.kinds = schema, schema.names, schema.kinds
        self._aliases = [(alias, c.name) for c in schema.features for alias in c.aliases]

    def settled_features(self, source: Source) -> Iterator[Column]:
        """Yield each feature that is still blank, with the kind that `source` gives it."""
        order, rows = self.order(source, "the model"), slice(0, source.n_rows)
        matrix = source.matrix(rows)
        for column, place in zip(self._schema.features, order, strict=True):
            if column.kind != "blank":
                continue
            if matrix is not None:
                yield column.with_kind(infer_kind(matrix[:, place], column.name))
            elif source.is_categorical(place):
                yield column.with_kind("category")
            else:
                yield column.with_kind(infer_kind(source.column(place, rows), column.name))

    def blocks(self, source: Source, size: int | None, owner: str) -> Iterator[Table]:
        """Yield tables of `size` rows, one at a time."""
        order = self.order(source, owner)
        if (cells := source.only_row()) and (table := self._row(cells, order)):
            yield table
            return
        size = size or source.n_rows
        for start in range(0, source.n_rows, size):
            yield self._table(source, order, slice(start, min(start + size, source.n_rows)))

    def places(self, names: Sequence[str]) -> dict[str, int]:
        """Return the position in `names` of each of our columns that is there, under any name."""
        index = {name: place for place, name in enumerate(names)}
        index = {name: index[other] for other, name in self._aliases if other in index} | index
        return {name: index[name] for name in self.names if name in index}

    def order(self, source: Source, owner: str) -> Sequence[int]:
        """Return where each of our columns stands in `source`."""
        if source.names == self.names:
            return range(len(self.names))
        if source.names is not None:
            index = self.places(source.names)
            if not (missing := [name for name in self.names if name not in index]):
                return [index[name] for name in self.names]
            if self._schema.named and source.named:
                hint = near_match(missing[0], set(source.names) - set(self.names))
                raise InputError(f"X lacks the column {', '.join(map(repr, missing[:10]))}.{hint}")
            if len(missing) < len(self.names) == source.n_columns:
                warn(f"X lacks the column {missing[0]!r}, so its columns are taken by position.")
        if source.n_columns == len(self._schema.array_names) != len(self.names):
            return list(self.places(self._schema.array_names).values())
        if source.n_columns != len(self.names):
            raise InputError(
                f"X has {source.n_columns} features, but {owner} is expecting "
                f"{len(self.names)} features as input."
            )
        return range(len(self.names))

    def _row(self, cells: Sequence[Any], order: Sequence[int]) -> Table | None:
        """Convert one row of plain cells, far faster than as columns. Return None for others."""
        values: list[float] = []
        levels: list[tuple[str, ...]] = [()] * len(order)
        try:
            for column, kind in enumerate(self.kinds):
                cell = cells[order[column]]
                if kind != "category":
                    values.append(math.nan if kind == "blank" else as_number(cell, kind))
                elif cell is None or isinstance(cell, str | int | float | np.integer):
                    name = as_category(cell)
                    values.append(0.0 if name else math.nan)
                    levels[column] = (name,) if name else ()
                else:
                    return None
        except (TypeError, ValueError, OverflowError):
            return None
        return None if any(map(math.isinf, values)) else Table(np.array([values]), tuple(levels))

    def _table(self, source: Source, order: Sequence[int], rows: slice) -> Table:
        matrix = source.matrix(rows)
        plain = matrix is not None and matrix.dtype.kind in "biuf"
        if matrix is not None and order != range(source.n_columns):
            matrix = matrix[:, list(order)]
        if plain:
            values = np.array(matrix, dtype=np.float64, order="C")
        else:
            values = np.empty((rows.stop - rows.start, len(order)), order="F")
        levels: list[tuple[str, ...]] = [()] * len(order)
        for column, (name, kind) in enumerate(zip(self.names, self.kinds, strict=True)):
            if kind == "blank":
                values[:, column] = np.nan
            elif not plain or kind != "number":
                place, exact = order[column], kind == "category"
                cells = source.column(place, rows, exact) if matrix is None else matrix[:, column]
                if kind == "category":
                    values[:, column], levels[column] = as_categories(cells)
                else:
                    values[:, column] = as_numbers(cells, kind, name, rows.start)
        if np.isinf(values).any():
            row, column = np.argwhere(np.isinf(values))[0]
            raise InputError(
                f"Column {self.names[column]!r} holds infinity in row {rows.start + row} "
                "(counting from 0)."
            )
        return Table(np.ascontiguousarray(values), tuple(levels))
