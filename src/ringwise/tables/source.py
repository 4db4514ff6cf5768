"""Whatever a user passes as X, seen as rows and columns.

pandas and polars are asked directly, since each finds a column's distinct values far faster than
Python can. Any other frame goes through narwhals.
"""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ringwise.exceptions import InputError
from ringwise.tables.cells import Coded, Values, quoted

#: Below this many rows, Python finds the distinct cells sooner than a library can start to.
_FEW_ROWS = 1_000


class Source:
    """An array, a sparse matrix, a data frame, a dictionary or a list of dictionaries.

    Attributes
    ----------
    names : tuple of str or None
        The columns' labels as text, if they have any.
    named : bool
        Whether all those labels are text already, as scikit-learn asks of feature names.
    """

    def __init__(self, X: Any) -> None:
        self._data = data = _wrapped(X)
        self.n_rows, self.n_columns = data.shape
        if 0 in data.shape:
            unit = "feature" if self.n_rows else "sample"
            raise InputError(
                f"Found 0 {unit}(s) (shape={data.shape}) while a minimum of 1 is required."
            )
        self.names = None if data.labels is None else tuple(map(str, data.labels))
        self.named = data.labels is not None and self.names == tuple(data.labels)
        if self.names and len(set(self.names)) < self.n_columns:
            name, count = Counter(self.names).most_common(1)[0]
            raise InputError(f"X has {count} columns named {quoted(name)}. Rename or drop some.")

    @classmethod
    def of(cls, X: Any) -> "Source":
        """Wrap `X`, unless it is a `Source` already."""
        return X if isinstance(X, cls) else cls(X)

    def only_row(self) -> Sequence[Any] | None:
        """Return the cells of a one-row table if there is a quick way to them, or else None."""
        return self._data.first_row() if self.n_rows == 1 else None

    def matrix(self, rows: slice) -> np.ndarray | None:
        """Return some rows as one matrix, or None if that would lose information."""
        return self._data.matrix(rows)

    def column(self, position: int, rows: slice, exact: bool = False) -> Values:
        """Return some rows of a column. If `exact`, whole numbers beside blanks stay whole."""
        return self._data.column(position, rows, exact)

    def whole_column(self, position: int) -> Values:
        """Return all rows of a column, without rounding whole numbers."""
        rows = slice(0, self.n_rows)
        if isinstance(self._data, _Matrix):
            return self._data.matrix(rows)[:, position]
        return self.column(position, rows, exact=True)

    def is_categorical(self, position: int) -> bool:
        """Tell whether the frame itself declares a column to be categories."""
        return self._data.is_categorical(position)


class _Data:
    """One way of holding a table. The methods are those of `Source`."""

    shape: tuple[int, int]
    labels: Sequence[Any] | None = None

    def first_row(self) -> Sequence[Any] | None:
        return None

    def matrix(self, rows: slice) -> np.ndarray | None:
        return None

    def column(self, position: int, rows: slice, exact: bool) -> Values:
        raise NotImplementedError

    def is_categorical(self, position: int) -> bool:
        return False


def _wrapped(X: Any) -> _Data:
    if isinstance(X, np.ndarray) or hasattr(X, "tocsr"):
        return _Matrix(X)
    for library, wrapper in ("polars", _Polars), ("pandas", _Pandas):
        if isinstance(X, getattr(sys.modules.get(library), "DataFrame", ())):
            return wrapper(X)
    if isinstance(X, Mapping):
        return _Lists(X) if any(map(_is_column, X.values())) else _Lists.of_records([X])
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        return _Lists.of_records(X)
    import narwhals.stable.v2 as nw

    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return _Narwhals(frame) if isinstance(frame, nw.DataFrame) else _Matrix(X)


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _objects(cells: Any) -> np.ndarray:
    return np.fromiter(cells, object, len(cells))


def _unmasked(array: Any) -> Any:
    """Replace the masked cells of a NumPy masked array by missing values."""
    if not isinstance(array, np.ma.MaskedArray):
        return array
    if array.dtype.kind == "f":
        return array.filled(np.nan)
    if array.dtype.kind in "mM":
        return array.filled(array.dtype.type("NaT"))
    return np.array(array.tolist(), object) if array.mask.any() else array.data


def _plain_column(cells: Any) -> Any:
    """Convert a column that NumPy would misread: a masked, an Arrow or a 128-bit one."""
    if hasattr(cells, "to_pylist"):
        return cells.to_pylist()
    return cells.to_list() if _is_128_bit(getattr(cells, "dtype", None)) else _unmasked(cells)


def _is_128_bit(dtype: Any) -> bool:
    return type(dtype).__name__ in ("Int128", "UInt128")


class _Matrix(_Data):
    def __init__(self, X: Any) -> None:
        X = _unmasked(X)
        self._matrix = X.tocsr() if hasattr(X, "tocsr") and X.ndim == 2 else np.asarray(X)
        if self._matrix.dtype.kind == "U" and not isinstance(X, np.ndarray):
            self._matrix = np.asarray(X, dtype=object)
        if self._matrix.dtype.kind == "c":
            raise InputError("Complex data not supported.")
        if self._matrix.ndim != 2:
            raise InputError(
                f"Expected a 2D table, got {self._matrix.ndim}D. Reshape your data with "
                "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
            )
        self.shape = self._matrix.shape

    def matrix(self, rows: slice) -> np.ndarray:
        part = self._matrix[rows]
        return part.toarray() if hasattr(part, "toarray") else part


class _Lists(_Data):
    def __init__(self, columns: Mapping[Any, Any]) -> None:
        self.labels, self._columns = list(columns), list(map(_plain_column, columns.values()))
        lengths = [len(cells) if _is_column(cells) else None for cells in self._columns]
        height = max(filter(None, lengths), default=0)
        for name, length in zip(self.labels, lengths, strict=True):
            if length != height:
                raise InputError(f"Column {name!r} of X is not a list of {height} values.")
        self.shape = height, len(columns)

    @classmethod
    def of_records(cls, records: Sequence[Mapping[Any, Any]]) -> "_Lists":
        """A key that only some records have is blank in the others."""
        names = dict.fromkeys(name for record in records for name in record)
        return cls({name: [record.get(name) for record in records] for name in names})

    def first_row(self) -> Sequence[Any]:
        return [next(iter(cells)) for cells in self._columns]

    def column(self, position: int, rows: slice, exact: bool) -> Values:
        cells = self._columns[position]
        if isinstance(cells, list | tuple):
            return _objects(cells[rows])
        return np.asarray(cells)[rows]


class _Pandas(_Data):
    def __init__(self, frame: Any) -> None:
        self._frame, self.shape, self.labels = frame, frame.shape, frame.columns.tolist()

    @cached_property
    def _arrays(self) -> list[Any]:
        return [series.array for _, series in self._frame.items()]

    @cached_property
    def _is_plain(self) -> bool:
        return all(isinstance(d, np.dtype) and d.kind in "iuf" for d in self._frame.dtypes)

    def first_row(self) -> Sequence[Any] | None:
        row = self._frame.iloc[0]
        cells = row.tolist()
        # A row of nothing but numbers comes as floats, which may have rounded a long code.
        rounded = row.dtype.kind == "f" and any(
            isinstance(c, float) and abs(c) >= 2**53 for c in cells
        )
        return None if rounded else cells

    def matrix(self, rows: slice) -> np.ndarray | None:
        return _unless_rounded(self._frame.iloc[rows].to_numpy()) if self._is_plain else None

    def column(self, position: int, rows: slice, exact: bool) -> Values:
        array = self._arrays[position][rows]
        if array.dtype.kind == "M" and hasattr(array, "tz"):
            return (array.tz_convert(None) if array.tz else array).to_numpy()
        if array.dtype.kind in "iuf" and not exact:
            return array.to_numpy(np.float64, na_value=np.nan)
        try:
            codes, distinct = array.factorize()
        except (TypeError, NotImplementedError):  # a list or a dictionary in a cell
            return _objects(array)
        if self.is_categorical(position):
            distinct = distinct.categories.take(distinct.codes)
        return Coded([*distinct.tolist(), None], codes)  # a blank's code is -1

    def is_categorical(self, position: int) -> bool:
        return self._arrays[position].dtype.name == "category"


class _Polars(_Data):
    def __init__(self, frame: Any) -> None:
        self._frame, self.shape, self.labels = frame, frame.shape, frame.columns

    @cached_property
    def _dtypes(self) -> list[Any]:
        return self._frame.dtypes

    def first_row(self) -> Sequence[Any]:
        return self._frame.row(0)

    def matrix(self, rows: slice) -> np.ndarray | None:
        if not all(dtype.is_float() or dtype.is_integer() for dtype in self._dtypes):
            return None
        if any(map(_is_128_bit, self._dtypes)):  # NumPy has no such type
            return None
        return _unless_rounded(self._frame.slice(rows.start, rows.stop - rows.start).to_numpy())

    def column(self, position: int, rows: slice, exact: bool) -> Values:
        import polars as pl

        # polars would take a name such as "^x$" for a pattern.
        series = self._frame.to_series(position).alias("").slice(rows.start, rows.stop - rows.start)
        dtype = self._dtypes[position]
        if dtype == pl.String or self.is_categorical(position):
            if len(series) < _FEW_ROWS:
                return _objects(series.to_list())
            return coded_text(series.cast(pl.String))
        if exact and dtype.is_integer() and (series.null_count() or _is_128_bit(dtype)):
            return _objects(series.to_list())
        if not exact and (dtype.is_numeric() or dtype == pl.Boolean):
            series = series.cast(pl.Float64)
        return series.to_numpy()

    def is_categorical(self, position: int) -> bool:
        import polars as pl

        return isinstance(self._dtypes[position], pl.Categorical | pl.Enum)


def coded_text(text: Any) -> Coded:
    """Find the distinct cells of a polars column of text. None, for a blank, comes last."""
    import polars as pl

    distinct = text.unique().drop_nulls()
    codes = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(len(distinct))
    return Coded([*distinct.to_list(), None], codes.to_numpy())


class _Narwhals(_Data):
    def __init__(self, frame: Any) -> None:
        self._frame, self.shape, self.labels = frame, frame.shape, frame.columns

    def column(self, position: int, rows: slice, exact: bool) -> Values:
        series = self._frame[rows, position]
        if getattr(series.dtype, "time_zone", None):
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        # `to_numpy` rounds integers beside nulls, and fills the nulls of an Arrow dictionary.
        if self.is_categorical(position) or (exact and series.dtype.is_integer()):
            return _objects(series.to_list())
        return series.to_numpy()

    def is_categorical(self, position: int) -> bool:
        import narwhals.stable.v2 as nw

        return self._frame[:, position].dtype in (nw.Categorical, nw.Enum)


def _unless_rounded(matrix: np.ndarray) -> np.ndarray | None:
    """Return None if the matrix is not numeric, or a long whole number may have been rounded."""
    return matrix if matrix.dtype.kind in "iuf" and not (np.abs(matrix) >= 2**53).any() else None
