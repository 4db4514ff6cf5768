"""A file's cells before their types are inferred, and the limits on what a file may hold."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn, TextIO

import numpy as np
import polars as pl

from ringwise.exceptions import InputError, near_match
from ringwise.tables.cells import quoted
from ringwise.tables.columns import folded
from ringwise.tables.numbers import only
from ringwise.tables.schema import MAX_COLUMNS

MAX_CELL = 100_000
MAX_NAME = 1_000
MAX_LINE = 16_000_000
#: The most cells held at once for learning: 4 GB as 64-bit numbers.
MAX_HELD_CELLS = 500_000_000
#: Formats that cannot be read piece by piece are refused above this many bytes, unpacked.
MAX_WHOLE_BYTES = 1_000_000_000
#: The most cells of a sheet, counting every cell of the rectangle that its values span.
MAX_SHEET_CELLS = 25_000_000
#: A compressed file may unpack to this many times its size, or to `FREE_BYTES` if that is more.
#: Real tables have ratios under 100.
MAX_PACKING = 400
FREE_BYTES = 50_000_000
#: A piece holds about this many cells.
PIECE_CELLS = 1_000_000


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of a file.

    Attributes
    ----------
    rows : ndarray
        The row numbers, as an editor or a spreadsheet shows them.
    exact : ndarray of the shape of `cells`, or None
        For a workbook, the value of each cell that is stored as a number, and NaN for the others.
    weights : ndarray or None
        The weight of each row, where the format has them.
    """

    file: str
    cells: pl.DataFrame
    rows: np.ndarray
    exact: np.ndarray | None = None
    weights: np.ndarray | None = None

    def column(self, name: str) -> pl.Series:
        """Return a column, unnamed, because polars treats a name like "^x$" as a pattern."""
        return self.cells.get_column(name).alias("")

    def filter(self, wanted: np.ndarray) -> "Piece":
        exact, weights = (None if a is None else a[wanted] for a in (self.exact, self.weights))
        return Piece(self.file, self.cells.filter(wanted), self.rows[wanted], exact, weights)

    def describe(self, column: str, faulty: pl.Series, fault: str) -> str:
        """Name the first faulty cell of a column. `fault` completes a sentence about it."""
        position = faulty.arg_true()[0]
        value = quoted(self.column(column)[position])
        return f"{self.file}, row {self.rows[position]}, column {column!r}: {value} {fault}"

    def refuse(self, column: str, faulty: pl.Series, fault: str) -> NoReturn:
        raise InputError(self.describe(column, faulty, fault))


@dataclass
class RawTable:
    """An open file.

    Attributes
    ----------
    pieces : iterator of Piece
        The rows, in order. Text is trimmed and NFC-normalised, and an empty cell is null.
    named : bool
        False if the names were generated, because the file has no header.
    separator : str
        The separator of a text file. A semicolon suggests that numbers have a decimal comma.
    target : str or None
        The column that holds the labels by the format's own convention.
    sparse : bool
        Whether the file leaves out columns that are all zero.
    height : int
        The number of rows if the format states it, and otherwise 0.
    remarks : list of str
        Warnings for the user. The list is complete once all pieces are read.
    date_orders : dict
        "dmy" or "mdy", for the columns whose format the file declares.
    """

    file: str
    names: list[str]
    pieces: Iterator[Piece]
    named: bool = True
    separator: str = ""
    target: str | None = None
    sparse: bool = False
    height: int = 0
    remarks: list[str] = field(default_factory=list)
    date_orders: dict[str, str] = field(default_factory=dict)


@contextmanager
def library_call(failure: str) -> Iterator[None]:
    """Raise `InputError(failure)` if another library's reader fails on a damaged file."""
    try:
        yield
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in Rust is not an Exception
        raise InputError(failure) from error


def some_of(items: Sequence[object], most: int = 3) -> str:
    """List the first few items for a message.

    >>> some_of([4, 8, 15, 16, 23])
    '4, 8, 15 and 2 more'
    """
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def check_text_size(file: str, n_bytes: int, n_cells: int, file_bytes: int) -> None:
    """Refuse a small file that would fill memory by repeating a long text in many cells."""
    if n_bytes > (limit := FREE_BYTES + MAX_PACKING * file_bytes + 200 * n_cells):
        raise InputError(
            f"{file} unpacks to more than {limit:,} bytes of text, the limit for a file of its "
            "size. Remove the column of long, repeated text."
        )


def read_whole(file: str, stream: Any) -> Any:
    """Read all of a binary or text stream, up to the limit."""
    blocks = [stream.read(0)]
    while block := stream.read(FREE_BYTES):
        blocks.append(block)
        if sum(map(len, blocks)) > MAX_WHOLE_BYTES:
            raise InputError(
                f"{file} is larger than the limit of {MAX_WHOLE_BYTES:,} bytes for its format. "
                "Save it as a CSV or Parquet file."
            )
    return blocks[0].join(blocks)


def next_line(file: str, text: TextIO) -> str:
    """Read a line, unless it is too long. At the end of the file, return an empty string."""
    line = text.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise InputError(f"{file} has a line longer than the limit of {MAX_LINE:,} characters.")
    return line


def piece_rows(n_columns: int) -> int:
    """Return how many rows to read at a time."""
    return max(200, PIECE_CELLS // max(n_columns, 1))


def tidy(cells: pl.Series, source: str | None = None) -> pl.Series:
    """Trim text, normalise it to NFC, and make empty cells null.

    `source` is the text that the cells were split from. It shows which steps can be skipped.
    """
    if source is None or not source.isascii():
        cells = cells.str.replace_all("[\u200b\ufeff]", "").str.strip_chars().str.normalize("NFC")
    elif any(space in source for space in ' \t"'):
        cells = cells.str.strip_chars()
    return only(cells, cells != "")


def check_width(file: str, n_columns: int) -> None:
    """Refuse a file with too many columns."""
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{file} has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def check_held(cells: int) -> int:
    """Refuse to hold too many cells at once."""
    if cells > MAX_HELD_CELLS:
        raise InputError(
            f"More than the limit of {MAX_HELD_CELLS:,} cells would be held at once. "
            "Pass a smaller --rows-per-batch, or split the file."
        )
    return cells


def column_names(file: str, header: Sequence[str | None]) -> list[str]:
    """Check a header and return its names. An unnamed third column is called "column_3"."""
    check_width(file, len(header))
    positions: dict[str, int] = {}
    for position, cell in enumerate(header, 1):
        name = unicodedata.normalize("NFC", cell or "").strip() or f"column_{position}"
        if len(name) > MAX_NAME:
            raise InputError(
                f"{file}: the name of column {position}, {quoted(name)}, is longer than the limit "
                f"of {MAX_NAME:,} characters."
            )
        if positions.setdefault(name, position) != position:
            raise InputError(
                f"{file}: columns {positions[name]} and {position} are both named {quoted(name)}. "
                "Rename one, or pass --no-header if the first row is data."
            )
    return list(positions)


def find_column(wanted: str, names: Sequence[str], file: str) -> str:
    """Find a column by its name in any letter case, or by its position from 1 or from -1."""
    if wanted in names:
        return wanted
    alike = [name for name in names if folded(name) == folded(wanted)]
    if len(alike) == 1:
        return alike[0]
    if wanted.removeprefix("-").isdecimal() and 1 <= abs(position := int(wanted)) <= len(names):
        return names[position - (position > 0)]
    listed = ", ".join(map(quoted, names[:12])) + ", ..." * (len(names) > 12)
    hint = near_match(wanted, names) or f" Its columns are {listed}."
    raise InputError(f"{file} has no column {wanted!r}.{hint}")
