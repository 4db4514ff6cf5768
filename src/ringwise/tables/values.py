"""Converting one column of a frame or an array, by that column's reading rules."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from numbers import Number
from typing import Any

import numpy as np

from ringwise.exceptions import InputError
from ringwise.tables.cells import (
    Coded,
    Kind,
    Values,
    as_categories,
    as_category,
    as_number,
    coded,
    quoted,
)
from ringwise.tables.columns import Column

_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64(0, "s")


class BlankMarkers:
    """The values that the user has declared to mean "missing".

    A marker that is a number or a date matches that value in any type, so "-999" matches -999.0.
    """

    def __init__(self, words: Sequence[str]) -> None:
        self._words = frozenset(words)
        numbers, self._dates = list[float](), set[datetime]()
        for word in words:
            with suppress(ValueError):
                numbers.append(float(word))
                continue
            with suppress(ValueError):
                self._dates.add(datetime.fromisoformat(word).replace(tzinfo=None))
        with np.errstate(over="ignore"):  # a frame may have held the marker as float32
            self._numbers = {*numbers, *np.array(numbers, np.float32).tolist()}

    def __bool__(self) -> bool:
        return bool(self._words)

    def __contains__(self, cell: Any) -> bool:
        if (text := as_category(cell)) is None:
            return False
        if text in self._words or (isinstance(cell, datetime) and cell in self._dates):
            return True
        try:
            return float(text) in self._numbers
        except ValueError:
            return False

    def among(self, numbers: np.ndarray) -> np.ndarray:
        """Mark the markers in an array of numbers."""
        return np.isin(numbers, list(self._numbers))

    def blanked(self, values: Values) -> Values:
        """Replace the markers in a column with blanks."""
        if not self:
            return values
        if isinstance(values, np.ndarray) and values.dtype.kind == "f":
            return np.where(self.among(values), np.nan, values)
        if isinstance(values, np.ndarray) and values.dtype.kind == "M":
            markers = np.array(list(self._dates), "datetime64[us]")
            return np.where(np.isin(values, markers), np.datetime64("NaT", "us"), values)
        cells, rows = coded(values)
        return Coded([None if cell in self else cell for cell in cells], rows)


def file_category(cell: Any, column: Column) -> str | None:
    """Name a cell's category by the conventions of files, in which "?" is a missing value."""
    name = as_category(cell)
    return None if name is None or name == "?" else column.spell(name)


def plain_number(cell: Any, column: Column, decimal: str | None) -> float:
    """Convert a cell that needs no reading rules. Raise ValueError or TypeError for any other."""
    if decimal == "comma" and column.kind == "number" and isinstance(cell, str) and "." in cell:
        raise ValueError("the point may separate thousands")
    return as_number(cell, column.kind)


def as_numbers(values: Values, column: Column, decimal: str | None, first_row: int) -> np.ndarray:
    """Convert a column of numbers or dates. Dates become days since 1970."""
    kind = column.kind
    if isinstance(values, np.ndarray):
        if values.dtype.kind == "M" and kind == "date":
            return (values.astype("datetime64[us]") - _EPOCH) / _DAY
        if values.dtype.kind == "m" and kind == "number":
            return values / _DAY
        if values.dtype.kind in "biuf" and kind == "number":
            return values
    cells, rows = coded(values)
    numbers, faulty = _distinct_numbers(cells, column, decimal)
    if faulty.any():
        row = int(np.argmax(faulty[rows]))
        cell = cells[rows[row]]
        is_serial = kind == "date" and isinstance(cell, Number)
        unit = f" in {column.sign or column.unit}" if column.sign or column.unit else ""
        raise InputError(
            f"Column {column.name!r} holds {kind}s{unit}, but row {first_row + row} (counting from "
            f"0) is {quoted(cell)}."
            + " Convert a spreadsheet's day numbers to dates first."
            * is_serial
        )
    return numbers[rows]


def converted(
    values: np.ndarray, levels: tuple[str, ...], kind: Kind, wanted: Kind
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Give a column of a `Table` another kind, or raise an `InputError` that says why not.

    >>> converted(np.array([1.0, 0.0]), ("1,5", "20"), "category", "number")
    (array([20. ,  1.5]), ())
    """
    if kind == wanted or np.isnan(values).all():
        return values, levels
    if kind == "date":
        raise InputError("it is stored as dates, without the text that they were read from.")
    if "vector" in (kind, wanted):
        raise InputError("vectors and other kinds of values cannot be converted to each other.")
    if kind == "number":
        values, levels = as_categories(values)
    if wanted in ("category", "text"):
        return values, levels
    truths = {"True": "1", "False": "0"} if wanted == "number" else {}
    cells = [truths.get(level, level) for level in levels]
    numbers, faulty = _distinct_numbers(cells, Column("", kind=wanted), None)
    if (faulty := faulty | np.isinf(numbers)).any():
        raise InputError(f"it holds {quoted(cells[faulty.argmax()])}.")
    return np.append(numbers, np.nan)[np.fmax(values, -1).astype(np.intp)], ()


def _distinct_numbers(
    cells: list[Any], column: Column, decimal: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Convert distinct cells. Also return a mask of those that cannot be converted."""
    with suppress(TypeError, ValueError, OverflowError):
        numbers = np.array([plain_number(cell, column, decimal) for cell in cells])
        return numbers, np.zeros(len(cells), bool)

    import polars as pl

    from ringwise.tables.kinds import convert

    typed = np.array([column.kind == "number" and isinstance(cell, float) for cell in cells])
    words = [None if own else as_category(cell) for own, cell in zip(typed, cells, strict=True)]
    text = [word and word.encode(errors="replace").decode() for word in words]
    values, faulty = convert(pl.Series(text, dtype=pl.String), column, decimal)
    numbers = values.to_numpy().copy()
    numbers[typed] = [cells[position] for position in np.flatnonzero(typed)]
    return numbers, faulty.to_numpy()
