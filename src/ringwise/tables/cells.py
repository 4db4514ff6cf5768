"""One column of Python or NumPy values, as numbers, dates or categories."""

import re
import unicodedata
from datetime import UTC, date, datetime
from numbers import Number
from typing import Any, Literal

import numpy as np

from ringwise.exceptions import InputError, warn

#: A "blank" column has held no value yet. The first batch that fills it settles its kind.
Kind = Literal["number", "category", "date", "blank"]

_NUMBER = re.compile(r"[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64(0, "s")


def is_blank(cell: Any) -> bool:
    """Tell whether a cell is None, NaN, pandas' NA or NaT, or only white space."""
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def as_text(cell: Any) -> str:
    """Spell a category, so that 1, 1.0 and "1" are the same one."""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return cell.decode() if isinstance(cell, bytes) else str(cell)


def _as_category(cell: Any) -> str:
    """Spaces around a category, and the way its accents are stored, make no difference."""
    return unicodedata.normalize("NFC", as_text(cell).strip())


def _distinct(column: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """Return the distinct cells in order of appearance, and each row's position among them."""
    cells = column.tolist()
    try:
        index = dict.fromkeys(cells, 0)
    except TypeError:  # a list or a dictionary in a cell
        return _distinct(np.array([None if c is None else as_text(c) for c in cells], object))
    index = {cell: position for position, cell in enumerate(index)}
    return list(index), np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))


def infer_kind(column: np.ndarray, name: str) -> Kind:
    """Choose the kind of a column from its first values."""
    if column.dtype.kind in "biufmM":
        if column.dtype.kind in "fmM" and np.isnan(column).all():
            return "blank"
        return "date" if column.dtype.kind == "M" else "number"
    cells = [cell for cell in _distinct(column)[0] if not is_blank(cell)]
    if not cells:
        return "blank"
    if all(isinstance(cell, date | np.datetime64) for cell in cells):
        return "date"
    words = [cell.strip() for cell in cells if isinstance(cell, str)]
    if not words and all(isinstance(cell, Number | np.bool_) for cell in cells):
        return "number"
    others = [word for word in words if not _NUMBER.fullmatch(word)]
    # Whole numbers held as text are codes, unless NumPy made the whole matrix text.
    measured = column.dtype.kind == "U" or any("." in word for word in words)
    if words and not others and measured:
        return "number"
    if others and len(cells) > 20 * len(others) and not others[0].isdigit():
        warn(f"Column {name!r} is read as categories because it holds {others[0]!r} among numbers.")
    return "category"


def as_categories(column: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return codes (NaN for a blank) and the sorted categories they point to."""
    cells, rows = _distinct(column)
    names = [None if is_blank(cell) else _as_category(cell) for cell in cells]
    levels = tuple(sorted({name for name in names if name is not None}))
    index: dict[str | None, int] = {name: position for position, name in enumerate(levels)}
    return np.array([index.get(name, np.nan) for name in names], dtype=np.float64)[rows], levels


def as_numbers(column: np.ndarray, kind: Kind, name: str, first_row: int) -> np.ndarray:
    """Return a number or date column as float64; dates count days since 1970."""
    if column.dtype.kind == "M" and kind == "date":
        return (column - _EPOCH) / _DAY
    if column.dtype.kind == "m" and kind == "number":
        return column / _DAY
    if column.dtype.kind in "biuf" and kind == "number":
        return column.astype(np.float64)
    if column.dtype.kind == "M":
        column = column.astype("datetime64[us]")  # finer units would list as integers
    cells, rows = _distinct(column)
    numbers = np.full(len(cells), np.nan)
    for position, cell in enumerate(cells):
        try:
            if not is_blank(cell):
                numbers[position] = _days(cell) if kind == "date" else float(cell)
        except (TypeError, ValueError):
            row = first_row + int(np.argmax(rows == position))
            raise InputError(
                f"Column {name!r} holds {kind}s, but row {row} (counting from 0) is {cell!r}."
            ) from None
    return numbers[rows]


def _days(cell: Any) -> float:
    moment = datetime.fromisoformat(str(cell).strip())
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86_400
