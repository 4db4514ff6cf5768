"""One column of Python or NumPy values, as numbers, dates or categories."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from numbers import Number
from typing import Any, Literal, NamedTuple

import numpy as np

from ringwise.exceptions import InputError, warn

#: A "blank" column has held no value yet. The first batch that fills it settles its kind.
Kind = Literal["number", "category", "date", "blank"]

_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64(0, "s")
_MIDNIGHT, _UTC_MIDNIGHT = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_ONE_DAY = timedelta(days=1)
#: Every spelling of a date, and of a number that is not whole, has one of these.
_MEASURED = re.compile(r"\d[-/., ]|[-/.,(\u0024\u00a2-\u00a5\u20a0-\u20bf ]\d|\d[%€]")
_DAY_OR_MONTH_FIRST = re.compile(r"\d\d?([-/])\d\d?\1\d\d")


class Coded(NamedTuple):
    """A column as its distinct cells, and each row's position among them."""

    cells: list[Any]
    rows: np.ndarray


Values = np.ndarray | Coded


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


def quoted(cell: object) -> str:
    """Show a cell in a message, cut short if it is long."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(cells: Sequence[object], most: int = 10) -> str:
    """Show the first few of some cells or names in a message."""
    return ", ".join(map(quoted, cells[:most])) + ", ..." * (len(cells) > most)


def as_category(cell: Any) -> str | None:
    """Name a cell's category, or None for a blank. Spaces around it make no difference."""
    if not isinstance(cell, str):
        if is_blank(cell):
            return None
        cell = as_text(cell)
    return unicodedata.normalize("NFC", cell.strip()) or None


def as_number(cell: Any, kind: Kind) -> float:
    """Convert a cell in a plain spelling, or raise ValueError or TypeError."""
    if is_blank(cell):
        return np.nan
    if kind != "date":
        return cell / _ONE_DAY if isinstance(cell, timedelta) else float(cell)
    if not isinstance(cell, datetime):
        cell = datetime.fromisoformat(as_text(cell).strip())
    elif type(cell) is not datetime:  # pandas' own subtracts slowly, and keeps nanoseconds
        cell = datetime.combine(cell.date(), cell.timetz())
    return (cell - (_UTC_MIDNIGHT if cell.tzinfo else _MIDNIGHT)) / _ONE_DAY


def _coded(column: Values) -> Coded:
    if isinstance(column, Coded):
        return column
    if column.dtype.kind == "M" and np.datetime_data(column.dtype)[0] == "ns":
        column = column.astype("datetime64[us]")  # or it would list as integers
    if column.dtype.kind in "biuf":
        distinct, rows = np.unique(column, return_inverse=True)
        return Coded(distinct.tolist(), rows)
    cells = column.tolist()
    try:
        index = dict.fromkeys(cells, 0)
    except TypeError:  # a list or a dictionary in a cell
        return _coded(np.array([None if c is None else as_text(c) for c in cells], object))
    index = {cell: position for position, cell in enumerate(index)}
    return Coded(list(index), np.fromiter(map(index.__getitem__, cells), np.intp, len(cells)))


def infer_kind(column: Values, name: str | None) -> Kind:
    """Choose a column's kind by the type of its values, or else their text. No name, no warning."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "biufmM":
        if column.dtype.kind in "fmM" and np.isnan(column).all():
            return "blank"
        return "date" if column.dtype.kind == "M" else "number"
    cells = [cell for cell in _coded(column).cells if not is_blank(cell)]
    if not cells:
        return "blank"
    if all(isinstance(cell, date | np.datetime64) for cell in cells):
        return "date"
    if all(isinstance(cell, Number | np.bool_ | timedelta) for cell in cells):
        return "number"
    words = [as_text(cell).strip() for cell in cells]
    # Whole numbers held as text are codes, unless NumPy made the whole matrix text.
    is_matrix = isinstance(column, np.ndarray) and column.dtype.kind == "U"
    if any(map(_MEASURED.search, words)) or (is_matrix and any(map(str.isdigit, words))):
        return _kind_of_text(words, name)
    return "category"


def _kind_of_text(words: list[str], name: str | None) -> Kind:
    """Judge text as a file's is. What a file would need an option for stays categories."""
    import polars as pl

    from ringwise.tables.kinds import convert, judge

    text = pl.Series([word.encode(errors="replace").decode() for word in words])
    kind = judge(text).kind
    few_with_commas = len(words) <= 20 and all(re.fullmatch(r"[\d,]+", word) for word in words)
    if kind in ("category", "blank") or (few_with_commas and any("," in word for word in words)):
        return "category"
    _, faulty = convert(text, kind)
    if kind == "date" and any(map(_DAY_OR_MONTH_FIRST.match, words)):
        why = f"its dates, like {quoted(words[0])}, may start with the day or the month"
    elif faulty.any():
        why = f"it holds {quoted(words[faulty.arg_true()[0]])} among {kind}s"
    else:
        return kind
    if len(words) > 20 and name is not None:
        warn(f"Column {name!r} is read as categories because {why}.")
    return "category"


def as_categories(column: Values) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return codes (NaN for a blank) and the sorted categories they point to."""
    cells, rows = _coded(column)
    names = list(map(as_category, cells))
    levels = tuple(sorted(filter(None, set(names))))
    index: dict[str | None, int] = {name: position for position, name in enumerate(levels)}
    return np.array([index.get(name, np.nan) for name in names], dtype=np.float64)[rows], levels


def as_numbers(column: Values, kind: Kind, name: str, first_row: int) -> np.ndarray:
    """Return a number or date column as numbers; dates count days since 1970."""
    if isinstance(column, np.ndarray):
        if column.dtype.kind == "M" and kind == "date":
            return (column.astype("datetime64[us]") - _EPOCH) / _DAY
        if column.dtype.kind == "m" and kind == "number":
            return column / _DAY
        if column.dtype.kind in "biuf" and kind == "number":
            return column
    cells, rows = _coded(column)
    numbers, faulty = _distinct_numbers(cells, kind)
    if faulty.any():
        row = int(np.argmax(faulty[rows]))
        cell = cells[rows[row]]
        serial = kind == "date" and isinstance(cell, Number)
        raise InputError(
            f"Column {name!r} holds {kind}s, but row {first_row + row} (counting from 0) is "
            f"{quoted(cell)}." + " Convert a spreadsheet's day numbers to dates first." * serial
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
    if kind == "number":
        values, levels = as_categories(values)
    if wanted == "category":
        return values, levels
    truths = {"True": "1", "False": "0"} if wanted == "number" else {}
    cells = [truths.get(level, level) for level in levels]
    numbers, faulty = _distinct_numbers(cells, wanted)
    if (faulty := faulty | np.isinf(numbers)).any():
        raise InputError(f"it holds {quoted(cells[faulty.argmax()])}.")
    return np.append(numbers, np.nan)[np.fmax(values, -1).astype(np.intp)], ()


def _distinct_numbers(cells: list[Any], kind: Kind) -> tuple[np.ndarray, np.ndarray]:
    try:
        return np.array([as_number(cell, kind) for cell in cells]), np.zeros(len(cells), bool)
    except (TypeError, ValueError, OverflowError):
        return _spelled_numbers(cells, kind)


def _spelled_numbers(cells: list[Any], kind: Kind) -> tuple[np.ndarray, np.ndarray]:
    """Read cells as a file's are read. Also return which of them cannot be."""
    import polars as pl

    from ringwise.tables.kinds import convert

    typed = np.array([kind == "number" and isinstance(cell, float) for cell in cells])
    words = [None if own else as_category(cell) for own, cell in zip(typed, cells, strict=True)]
    text = [word and word.encode(errors="replace").decode() for word in words]
    values, faulty = convert(pl.Series(text, dtype=pl.String), kind)
    numbers = values.to_numpy().copy()
    numbers[typed] = [cells[position] for position in np.flatnonzero(typed)]
    return numbers, faulty.to_numpy()
