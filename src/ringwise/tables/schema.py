"""The names and kinds of a model's columns, and reading arrays and frames against them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from ringwise.exceptions import InputError, near_match, require, warn
from ringwise.tables.cells import (
    Kind,
    as_categories,
    as_category,
    as_number,
    as_numbers,
    infer_kind,
)
from ringwise.tables.source import Source
from ringwise.tables.table import Table

MAX_COLUMNS = 20_000


@dataclass(frozen=True)
class Schema:
    """A model's columns. Frames are matched to them by name, and arrays by position.

    Attributes
    ----------
    aliases : tuple of (str, str)
        Another name that a table may use, and the column that it means.
    given : tuple of str
        The columns of an array that still has its ids or dropped columns, if there are any.
    """

    names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    named: bool
    aliases: tuple[tuple[str, str], ...] = ()
    given: tuple[str, ...] = ()
    id_column: str | None = None

    @classmethod
    def blank(cls, names: tuple[str, ...], named: bool) -> "Schema":
        """Return columns whose kinds are still to be settled."""
        kinds: tuple[Kind, ...] = ("blank",)
        return cls(names, kinds * len(names), named)

    @classmethod
    def infer(cls, X: Any, categorical: Any = None) -> "Schema":
        """Take names and kinds from a first table. `categorical` is names, positions or a mask."""
        source = Source(X)
        names = column_names(source)
        kinds: list[Kind] = ["blank"] * len(names)
        for column in () if categorical is None else chosen_columns(categorical, names):
            kinds[column] = "category"
        return cls(names, tuple(kinds), source.named).settle(X)

    def settle(self, X: Any) -> "Schema":
        """Give a kind to the columns that have been blank so far and that `X` fills."""
        waiting = [column for column, kind in enumerate(self.kinds) if kind == "blank"]
        if not waiting:
            return self
        source, kinds = X if isinstance(X, Source) else Source(X), list(self.kinds)
        order, rows = self.order(source, "the model"), slice(0, source.n_rows)
        matrix = source.matrix(rows)
        for column in waiting:
            place = order[column]
            if matrix is not None:
                kinds[column] = infer_kind(matrix[:, place], self.names[column])
            elif source.is_categorical(place):
                kinds[column] = "category"
            else:
                kinds[column] = infer_kind(source.column(place, rows), self.names[column])
        return replace(self, kinds=tuple(kinds))

    def read(self, X: Any, owner: str = "the model") -> Table:
        """Copy all of `X` into a table. `owner` names the estimator in errors."""
        return next(self.blocks(X, None, owner))

    def blocks(self, X: Any, size: int | None, owner: str = "the model") -> Iterator[Table]:
        """Yield `X`, which may be a `Source`, as tables of `size` rows, one at a time."""
        source = X if isinstance(X, Source) else Source(X)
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
        index = {name: index[other] for other, name in self.aliases if other in index} | index
        return {name: index[name] for name in self.names if name in index}

    def order(self, source: Source, owner: str) -> Sequence[int]:
        """Return where each of our columns stands in `source`."""
        if source.names == self.names:
            return range(len(self.names))
        if source.names is not None:
            index = self.places(source.names)
            if not (missing := [name for name in self.names if name not in index]):
                return [index[name] for name in self.names]
            if self.named and source.named:
                hint = near_match(missing[0], set(source.names) - set(self.names))
                raise InputError(f"X lacks the column {', '.join(map(repr, missing[:10]))}.{hint}")
            if len(missing) < len(self.names) == source.n_columns:
                warn(f"X lacks the column {missing[0]!r}, so its columns are taken by position.")
        if source.n_columns == len(self.given) != len(self.names):
            return list(self.places(self.given).values())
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

    def check(self) -> None:
        """Validate a stored schema."""
        require(len(self.names) == len(self.kinds), "its columns and their kinds differ in number")
        require(set(self.kinds) <= set(get_args(Kind)), "a column has an unknown kind")


def column_names(source: Source) -> tuple[str, ...]:
    """Return the names of a first table's columns, or make some up."""
    if source.n_columns > MAX_COLUMNS:
        raise InputError(f"X has {source.n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")
    return source.names or tuple(f"x{column}" for column in range(source.n_columns))


def chosen_columns(
    categorical: Any, names: Sequence[str], setting: str = "categorical_features"
) -> Iterator[int]:
    """Yield the positions of the columns that a setting means."""
    listed: list[Any] = [categorical] if isinstance(categorical, str) else list(categorical)
    if listed and all(isinstance(each, bool | np.bool_) for each in listed):
        if len(listed) != len(names):
            raise InputError(
                f"categorical_features is a mask of {len(listed)} columns, but X has {len(names)}."
            )
        listed = np.flatnonzero(listed).tolist()
    for wanted in listed:
        if wanted in range(-len(names), len(names)) and not isinstance(wanted, bool | np.bool_):
            yield int(wanted)
        elif str(wanted) in names:
            yield names.index(str(wanted))
        else:
            hint = near_match(str(wanted), names)
            raise InputError(f"{setting} names no column: {wanted!r}.{hint}")
