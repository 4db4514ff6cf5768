"""The names and kinds of a model's columns, and reading arrays and frames against them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import narwhals.stable.v2 as nw
import numpy as np

from ringwise.exceptions import InputError, near_match, require
from ringwise.tables.cells import Kind, as_categories, as_numbers, infer_kind
from ringwise.tables.table import Table

MAX_COLUMNS = 20_000


class Source:
    """A user's array, sparse matrix or data frame, seen as rows and columns."""

    def __init__(self, X: Any) -> None:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        self._is_frame = isinstance(frame, nw.DataFrame)
        self._data = frame if self._is_frame else _as_matrix(X)
        self.n_rows, self.n_columns = shape = self._data.shape
        named = self._is_frame and all(isinstance(name, str) for name in frame.columns)
        self.names: tuple[str, ...] | None = tuple(frame.columns) if named else None
        for size, unit in zip(shape, ("sample", "feature"), strict=True):
            if size == 0:
                raise InputError(
                    f"Found 0 {unit}(s) (shape={shape}) while a minimum of 1 is required."
                )

    def is_categorical(self, column: int) -> bool:
        """Tell whether the frame itself declares a column to be categories."""
        return self._is_frame and self._data[:, column].dtype in (nw.Categorical, nw.Enum)

    def columns(self, order: Sequence[int], start: int, stop: int) -> np.ndarray | list[np.ndarray]:
        """Return some rows column by column; as one transposed matrix where that is possible."""
        whole = start == 0 and stop >= self.n_rows
        part = self._data if whole else self._data[start:stop]
        if not self._is_frame:
            matrix = (part.toarray() if hasattr(part, "toarray") else part).T
            return matrix if list(order) == list(range(self.n_columns)) else matrix[list(order)]
        if all(dtype.is_float() or dtype.is_integer() for dtype in part.schema.values()):
            matrix = part.to_numpy().T
            if matrix.dtype.kind in "iuf" and not (np.abs(matrix) >= 2**53).any():
                return matrix[list(order)]
        series = list(part.iter_columns())
        return [_series_values(series[column]) for column in order]


def _as_matrix(X: Any) -> Any:
    if hasattr(X, "tocsr") and X.ndim == 2:
        return X.tocsr()
    matrix = np.asarray(X)
    if matrix.dtype.kind == "U" and not isinstance(X, np.ndarray):
        matrix = np.asarray(X, dtype=object)
    if matrix.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    if matrix.ndim != 2:
        raise InputError(
            f"Expected a 2D table, got {matrix.ndim}D. Reshape your data with X.reshape(-1, 1) if "
            "it is one column, or X.reshape(1, -1) if it is one row."
        )
    return matrix


def _series_values(series: Any) -> np.ndarray:
    if series.dtype == nw.Datetime and series.dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return series.to_numpy()


@dataclass(frozen=True)
class Schema:
    """A model's columns. Frames are matched to them by name, and arrays by position."""

    names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    named: bool

    @classmethod
    def infer(cls, X: Any, categorical: Sequence[str | int] | None = None) -> "Schema":
        """Take names and kinds from a first table. `categorical` lists names or positions."""
        source = Source(X)
        if source.n_columns > MAX_COLUMNS:
            raise InputError(f"X has {source.n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")
        names = source.names or tuple(f"x{column}" for column in range(source.n_columns))
        kinds: list[Kind] = ["blank"] * len(names)
        for wanted in () if categorical is None else categorical:
            if wanted in names:
                kinds[names.index(wanted)] = "category"
            elif type(wanted) is not bool and wanted in range(len(names)):
                kinds[int(wanted)] = "category"
            else:
                hint = near_match(str(wanted), names)
                raise InputError(f"categorical_features names no column: {wanted!r}.{hint}")
        return cls(names, tuple(kinds), source.names is not None).settle(X)

    def settle(self, X: Any) -> "Schema":
        """Give a kind to the columns that have been blank so far and that `X` fills."""
        waiting = [column for column, kind in enumerate(self.kinds) if kind == "blank"]
        if not waiting:
            return self
        source, kinds = Source(X), list(self.kinds)
        order = self._order(source, "the model")
        cells = source.columns([order[column] for column in waiting], 0, source.n_rows)
        for column, values in zip(waiting, cells, strict=True):
            declared = source.is_categorical(order[column])
            kinds[column] = "category" if declared else infer_kind(values, self.names[column])
        return replace(self, kinds=tuple(kinds))

    def read(self, X: Any, owner: str = "the model") -> Table:
        """Copy all of `X` into a table. `owner` names the estimator in errors."""
        return next(self.blocks(X, None, owner))

    def blocks(self, X: Any, size: int | None, owner: str = "the model") -> Iterator[Table]:
        """Yield `X` as tables of `size` rows, converting one at a time."""
        source = Source(X)
        order = self._order(source, owner)
        size = size or source.n_rows
        for start in range(0, source.n_rows, size):
            yield self._table(source.columns(order, start, start + size), start)

    def _order(self, source: Source, owner: str) -> Sequence[int]:
        if self.named and source.names is not None:
            index = {name: column for column, name in enumerate(source.names)}
            if missing := [name for name in self.names if name not in index]:
                hint = near_match(missing[0], set(source.names) - set(self.names))
                raise InputError(f"X lacks the column {', '.join(map(repr, missing[:10]))}.{hint}")
            return [index[name] for name in self.names]
        if source.n_columns != len(self.names):
            raise InputError(
                f"X has {source.n_columns} features, but {owner} is expecting "
                f"{len(self.names)} features as input."
            )
        return range(len(self.names))

    def _table(self, columns: np.ndarray | list[np.ndarray], first_row: int) -> Table:
        plain = isinstance(columns, np.ndarray) and columns.dtype.kind in "biuf"
        if plain:
            values = np.array(np.transpose(columns), dtype=np.float64, order="C")
        else:
            values = np.empty((len(columns[0]), len(columns)))
        levels: list[tuple[str, ...]] = [()] * len(columns)
        for column, (name, kind) in enumerate(zip(self.names, self.kinds, strict=True)):
            if kind == "category":
                values[:, column], levels[column] = as_categories(columns[column])
            elif kind == "blank":
                values[:, column] = np.nan
            elif not plain or kind == "date":
                values[:, column] = as_numbers(columns[column], kind, name, first_row)
        if np.isinf(values).any():
            row, column = np.argwhere(np.isinf(values))[0]
            raise InputError(
                f"Column {self.names[column]!r} holds infinity in row {first_row + row} "
                "(counting from 0)."
            )
        return Table(values, tuple(levels))

    def check(self) -> None:
        """Validate a stored schema."""
        require(len(self.names) == len(self.kinds), "its columns and their kinds differ in number")
        require(set(self.kinds) <= set(get_args(Kind)), "a column has an unknown kind")
