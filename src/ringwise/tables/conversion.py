"""Converting frames, arrays and requests to a `Table`, by the rules of a `Schema`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ringwise.exceptions import InputError, near_match, warn
from ringwise.tables.cells import (
    STRING_KINDS,
    Values,
    as_categories,
    as_category,
    coded,
    infer_kind,
    listed,
)
from ringwise.tables.columns import Column
from ringwise.tables.source import Source
from ringwise.tables.table import Table
from ringwise.tables.text import holds_free_text
from ringwise.tables.values import BlankMarkers, as_numbers, file_category, plain_number
from ringwise.tables.vectors import as_vectors, vector_length

if TYPE_CHECKING:
    from ringwise.tables.schema import Schema

#: Values of `Column.remark` that say why a frame's column is categorical.
CATEGORICAL_DTYPE, NUMBERS_AND_WORDS = "categorical in the frame", "numbers and words"


class Converter:
    """Finds a schema's features in a `Source`, and converts their cells."""

    def __init__(self, schema: "Schema") -> None:
        self._schema, self._features, self._names = schema, schema.features, schema.names
        self.markers = BlankMarkers(schema.blank)
        self._optional = [column for column in schema.features if column.is_optional]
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
        """Yield each feature that has had no value so far, with its kind inferred from `source`."""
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
            yield self._settled(column, values)

    def _settled(self, column: Column, values: Values) -> Column:
        if length := vector_length(values):
            return replace(column.with_kind("vector"), length=length)
        values = self.markers.blanked(values)
        may_be_text = self._schema.finds_text and not column.is_entity
        is_text = may_be_text and holds_free_text(values, column.name)
        column = column.with_kind("text" if is_text else infer_kind(values, column.name))
        return self._with_rules(column, values) if column.kind in STRING_KINDS else column

    def _with_rules(self, column: Column, values: Values) -> Column:
        """Record what a categorical column's first cells show about how to read later ones."""
        cells = coded(values).cells
        if not column.remark and any(isinstance(cell, Real) and cell == cell for cell in cells):
            column = replace(column, remark=NUMBERS_AND_WORDS)
        # If this frame has a category "?" or "1.0", a later file must not read it as another.
        words = (cell for cell in cells if isinstance(cell, str) and cell.endswith(("?", "0")))
        differs = any(file_category(word, column) != as_category(word) for word in words)
        return replace(column, verbatim=differs and not self._schema.from_file)

    def optional_absent(self, source: Source) -> list[str]:
        """Name the undeclared text or vector columns that a frame lacks, and that may be blank.

        Only a model that was started from files allows that.
        """
        schema, optional = self._schema, self._optional
        if not (optional and schema.from_file and schema.named and source.named and source.names):
            return []
        places = schema.places(source.names, optional)
        absent = [column.name for column in optional if column.name not in places]
        return absent if len(absent) < len(self._names) else []

    def blocks(self, source: Source, size: int | None, owner: str) -> Iterator[Table]:
        """Yield tables of `size` rows, one at a time."""
        if absent := self.optional_absent(source):
            warn(lacks_optional("X", absent))
            kept = [position for position, name in enumerate(self._names) if name not in absent]
            for part in self._schema.without(absent).converter.blocks(source, size, owner):
                yield _spread(part, kept, len(self._names))
            return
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
                elif column.kind == "vector":
                    return None
                elif column.kind not in STRING_KINDS:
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
                    cells = source.column(order[position], rows, exact=column.kind in STRING_KINDS)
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
        if (column := self._features[position]).kind == "vector":
            return as_vectors(cells, column.length, partial(_refuse_vector, column, first_row))
        cells = self.markers.blanked(cells)
        if column.kind in STRING_KINDS:
            return as_categories(cells, self._namers[position])
        return as_numbers(cells, column, self._schema.decimal, first_row), ()


def lacks_optional(table: str, names: Sequence[str]) -> str:
    """Return the warning for a table that lacks some undeclared text or vector columns."""
    return (
        f"{table} lacks the column{'s' * (len(names) > 1)} {listed(names)}, which the model reads "
        "as text or vectors. Blanks are used instead, so predictions may be less accurate."
    )


def _spread(table: Table, positions: list[int], n_columns: int) -> Table:
    """Put a table's columns at some positions of a wider table, whose other columns are blank."""
    values = np.full((len(table), n_columns), np.nan)
    levels = dict(zip(positions, table.levels, strict=True))
    values[:, positions] = table.values
    return Table(values, tuple(levels.get(position, ()) for position in range(n_columns)))


def _refuse_vector(column: Column, first_row: int, row: int, fault: str) -> NoReturn:
    raise InputError(f"Column {column.name!r}, row {first_row + row} (counting from 0), {fault}")
