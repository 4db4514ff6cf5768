"""Converting frames, arrays and requests to a `Table`, by the rules of a `Schema`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ringwise.exceptions import InputError, near_match, warn
from ringwise.tables.cells import Values, as_categories, as_category, coded, infer_kind
from ringwise.tables.columns import Column
from ringwise.tables.source import Source
from ringwise.tables.table import Table
from ringwise.tables.values import BlankMarkers, as_numbers, file_category, plain_number

if TYPE_CHECKING:
    from ringwise.tables.schema import Schema

#: Values of `Column.remark` that say why a frame's column is categorical.
CATEGORICAL_DTYPE, NUMBERS_AND_WORDS = "categorical in the frame", "numbers and words"


class Converter:
    """Finds a schema's features in a `Source`, and converts their cells."""

    def __init__(self, schema: "Schema") -> None:
        self._schema, self._features, self._names = schema, schema.features, schema.names
        self.markers = BlankMarkers(schema.blank)
        self._namers = [
            partial(file_category, column=column) if schema.from_file else as_category
            for column in schema.features
        ]

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        """The columns of the `X` that the model was fitted on: its features, and any ids."""
        if self._schema.from_file or self._schema.id_column is None:
            return self._names
        return tuple(c.name for c in self._schema.columns if c.is_feature or c.role == "id")

    def settled_features(self, source: Source) -> Iterator[Column]:
        """Yield each feature that is still blank, with the kind that `source` gives it."""
        order, rows = self.order(source, "the model"), slice(0, source.n_rows)
        matrix = source.matrix(rows)
        for column, place in zip(self._features, order, strict=True):
            if column.kind != "blank":
                continue
            if matrix is None and source.is_categorical(place):
                column = replace(column.with_kind("category"), remark=CATEGORICAL_DTYPE)
                yield self._with_rules(column, source.column(place, rows))
                continue
            values = source.column(place, rows) if matrix is None else matrix[:, place]
            values = self.markers.blanked(values)
            column = column.with_kind(infer_kind(values, column.name))
            yield self._with_rules(column, values) if column.kind == "category" else column

    def _with_rules(self, column: Column, values: Values) -> Column:
        """Record what a categorical column's first cells show about how to read later ones."""
        cells = coded(values).cells
        if not column.remark and any(isinstance(cell, Real) and cell == cell for cell in cells):
            column = replace(column, remark=NUMBERS_AND_WORDS)
        # If this frame has a category "?" or "1.0", a later file must not read it as another.
        words = (cell for cell in cells if isinstance(cell, str) and cell.endswith(("?", "0")))
        differs = any(file_category(word, column) != as_category(word) for word in words)
        return replace(column, verbatim=differs and not self._schema.from_file)

    def blocks(self, source: Source, size: int | None, owner: str) -> Iterator[Table]:
        """Yield tables of `size` rows, one at a time."""
        order = self.order(source, owner)
        if (cells := source.only_row()) and (table := self._row(cells, order)):
            yield table
            return
        size = size or source.n_rows
        for start in range(0, source.n_rows, size):
            yield self._table(source, order, slice(start, min(start + size, source.n_rows)))

    def order(self, source: Source, owner: str) -> Sequence[int]:
        """Return the position of each feature in `source`."""
        names, schema = self._names, self._schema
        if source.names == names:
            return range(len(names))
        if source.names is not None:
            index = schema.places(source.names, self._features)
            if not (missing := [name for name in names if name not in index]):
                return list(index.values())
            if schema.named and source.named:
                hint = near_match(missing[0], set(source.names) - set(names))
                raise InputError(f"X lacks the column {', '.join(map(repr, missing[:10]))}.{hint}")
            if len(missing) < len(names) == source.n_columns:
                warn(f"X lacks the column {missing[0]!r}, so its columns are taken by position.")
        for wider in schema.array_names, self.input_names:
            if source.n_columns == len(wider) != len(names):
                return list(schema.places(wider, self._features).values())
        if source.n_columns != len(names):
            raise InputError(
                f"X has {source.n_columns} features, but {owner} is expecting "
                f"{len(names)} features as input."
            )
        return range(len(names))

    def _row(self, cells: Sequence[Any], order: Sequence[int]) -> Table | None:
        """Convert one row cell by cell, which is much faster than column by column.

        Return None if a cell is not plain enough for that.
        """
        values: list[float] = []
        levels: list[tuple[str, ...]] = [()] * len(order)
        markers, decimal = self.markers or None, self._schema.decimal
        try:
            for position, column in enumerate(self._features):
                cell = cells[order[position]]
                if column.kind == "blank" or (markers is not None and cell in markers):
                    values.append(math.nan)
                elif column.kind == "number" and type(cell) in (float, int):
                    values.append(float(cell))
                elif column.kind != "category":
                    values.append(plain_number(cell, column, decimal))
                elif cell is None or isinstance(cell, str | int | float | np.integer):
                    name = self._namers[position](cell)
                    values.append(0.0 if name else math.nan)
                    levels[position] = (name,) if name else ()
                else:
                    return None
        except (TypeError, ValueError, OverflowError):
            return None
        return None if any(map(math.isinf, values)) else Table(np.array([values]), tuple(levels))

    def _table(self, source: Source, order: Sequence[int], rows: slice) -> Table:
        matrix = source.matrix(rows)
        is_numeric = matrix is not None and matrix.dtype.kind in "biuf"
        if matrix is not None and order != range(source.n_columns):
            matrix = matrix[:, list(order)]
        if is_numeric:
            values = np.array(matrix, dtype=np.float64, order="C")
            if self.markers:
                values[self.markers.among(values)] = np.nan
        else:
            values = np.empty((rows.stop - rows.start, len(order)), order="F")
        levels: list[tuple[str, ...]] = [()] * len(order)
        for position, column in enumerate(self._features):
            if column.kind == "blank":
                values[:, position] = np.nan
            elif not is_numeric or column.kind != "number":
                if matrix is None:
                    cells = source.column(order[position], rows, exact=column.kind == "category")
                else:
                    cells = matrix[:, position]
                values[:, position], levels[position] = self._column(cells, position, rows.start)
        if np.isinf(values).any():
            row, position = np.argwhere(np.isinf(values))[0]
            raise InputError(
                f"Column {self._names[position]!r} holds infinity in row {rows.start + row} "
                "(counting from 0)."
            )
        return Table(np.ascontiguousarray(values), tuple(levels))

    def _column(
        self, cells: Values, position: int, first_row: int
    ) -> tuple[np.ndarray, tuple[str, ...]]:
        column, cells = self._features[position], self.markers.blanked(cells)
        if column.kind == "category":
            return as_categories(cells, self._namers[position])
        return as_numbers(cells, column, self._schema.decimal, first_row), ()
