"""Single cells and columns of Python or NumPy values, as numbers, dates or categories."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from numbers import Number
from typing import Any, Literal, NamedTuple

import numpy as np

from ringwise.exceptions import warn

#: A "blank" column has had no value yet. The first batch with a value decides its kind.
Kind = Literal["number", "category", "date", "text", "vector", "blank"]
#: A `Table` holds the cells of these kinds as positions among the column's distinct strings.
STRING_KINDS = ("category", "text", "vector")

_MIDNIGHT, _UTC_MIDNIGHT = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_ONE_DAY = timedelta(days=1)
#: Text that holds a date, a fraction or an amount of money matches this.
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
    """Convert a cell to text, so that 1, 1.0 and "1" give the same result."""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return cell.decode() if isinstance(cell, bytes) else str(cell)


def quoted(cell: object) -> str:
    """Quote a cell for a message, and shorten it if it is long."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(cells: Sequence[object], most: int = 10) -> str:
    """Quote the first few cells or names for a message."""
    return ", ".join(map(quoted, cells[:most])) + ", ..." * (len(cells) > most)


def as_category(cell: Any) -> str | None:
    """Return a cell's category, without surrounding spaces, or None for a blank."""
    if not isinstance(cell, str):
        if is_blank(cell):
            return None
        cell = as_text(cell)
    return unicodedata.normalize("NFC", cell.strip()) or None


def as_number(cell: Any, kind: Kind) -> float:
    """Convert a plain number or an ISO date to a float, or raise ValueError or TypeError."""
    if is_blank(cell):
        return np.nan
    if kind != "date":
        return cell / _ONE_DAY if isinstance(cell, timedelta) else float(cell)
    if not isinstance(cell, datetime):
        cell = datetime.fromisoformat(as_text(cell).strip())
    elif type(cell) is not datetime:  # a pandas Timestamp is slow, and has nanoseconds
        cell = datetime.combine(cell.date(), cell.timetz())
    return (cell - (_UTC_MIDNIGHT if cell.tzinfo else _MIDNIGHT)) / _ONE_DAY


def coded(column: Values) -> Coded:
    """Find the distinct cells of a column."""
    if isinstance(column, Coded):
        return column
    if column.dtype.kind == "M" and np.datetime_data(column.dtype)[0] == "ns":
        column = column.astype("datetime64[us]")  # tolist() turns nanoseconds into integers
    if column.dtype.kind in "biuf":
        distinct, rows = np.unique(column, return_inverse=True)
        return Coded(distinct.tolist(), rows)
    cells = column.tolist()
    try:
        index = dict.fromkeys(cells, 0)
    except TypeError:  # a list or a dictionary in a cell
        return coded(np.array([None if c is None else as_text(c) for c in cells], object))
    index = {cell: position for position, cell in enumerate(index)}
    return Coded(list(index), np.fromiter(map(index.__getitem__, cells), np.intp, len(cells)))


def infer_kind(column: Values, name: str | None) -> Kind:
    """Infer a column's kind from the types of its cells, or else from their text.

    `name` is used in a warning about a doubtful column. If it is None, there is no warning.
    """
    if isinstance(column, np.ndarray) and column.dtype.kind in "biufmM":
        if column.dtype.kind in "fmM" and np.isnan(column).all():
            return "blank"
        return "date" if column.dtype.kind == "M" else "number"
    cells = [cell for cell in coded(column).cells if not is_blank(cell)]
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
    """Infer the kind of text cells as for a file. Ambiguous cells stay categories."""
    import polars as pl

    from ringwise.tables.columns import Column
    from ringwise.tables.kinds import convert, judge

    text = pl.Series([word.encode(errors="replace").decode() for word in words])
    kind = judge(text).kind
    few_with_commas = len(words) <= 20 and all(re.fullmatch(r"[\d,]+", word) for word in words)
    if kind in ("category", "blank") or (few_with_commas and any("," in word for word in words)):
        return "category"
    _, faulty = convert(text, Column("", kind=kind))
    if kind == "date" and any(map(_DAY_OR_MONTH_FIRST.match, words)):
        why = f"its dates, like {quoted(words[0])}, may start with the day or the month"
    elif faulty.any():
        why = f"it holds {quoted(words[faulty.arg_true()[0]])} among {kind}s"
    else:
        return kind
    if len(words) > 20 and name is not None:
        warn(f"Column {name!r} is read as categories because {why}.")
    return "category"


def as_categories(
    column: Values, name_of: Callable[[Any], str | None] = as_category
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each row's code (NaN for a blank), and the sorted categories that they refer to."""
    cells, rows = coded(column)
    names = list(map(name_of, cells))
    levels = tuple(sorted(filter(None, set(names))))
    index: dict[str | None, int] = {name: position for position, name in enumerate(levels)}
    return np.array([index.get(name, np.nan) for name in names], dtype=np.float64)[rows], levels
