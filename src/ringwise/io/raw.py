"""A file's cells before they are given a meaning, and the limits on what a file may hold."""

import os
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn, TextIO

import numpy as np
import polars as pl

from ringwise.exceptions import InputError, near_match
from ringwise.tables.cells import quoted
from ringwise.tables.numbers import only
from ringwise.tables.schema import MAX_COLUMNS

MAX_CELL = 100_000
MAX_NAME = 1_000
MAX_LINE = 16_000_000
#: The most cells held at once for learning: 4 GB as 64-bit numbers.
MAX_HELD_CELLS = 500_000_000
#: Formats that cannot be read piece by piece are refused above this many bytes, unpacked.
MAX_WHOLE_BYTES = 1_000_000_000
#: The most cells of a sheet, over the rows and columns that hold something.
MAX_SHEET_CELLS = 25_000_000
#: Past `FREE_BYTES`, a file may unpack to this many times its size. Real tables stay under 100.
MAX_PACKING = 400
FREE_BYTES = 50_000_000
#: A piece holds about this many cells.
PIECE_CELLS = 1_000_000

_STDERR = threading.Lock()


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of a file.

    Attributes
    ----------
    rows : ndarray
        Their numbers, as an editor or a spreadsheet would show them.
    exact : ndarray of the shape of `cells`, or None
        For a workbook, the value of each cell that is a true number, and NaN for the others.
    weights : ndarray or None
        The weight of each row, where the format has them.
    """

    file: str
    cells: pl.DataFrame
    rows: np.ndarray
    exact: np.ndarray | None = None
    weights: np.ndarray | None = None

    def column(self, name: str) -> pl.Series:
        """Return a column without its name, since polars takes one like "^x$" for a pattern."""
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
        At least one. Text is trimmed and in composed form, and an empty cell is null.
    named : bool
        False if the names were made up, because the file has no header.
    separator : str
        Between the cells of a text file; a hint at how it writes numbers.
    target : str or None
        The column that holds the labels by the format's own convention.
    sparse : bool
        Whether the file leaves out columns that are all zero.
    height : int
        The number of rows, where the format tells it before they are read; else 0.
    remarks : list of str
        What the user should be warned of, complete once all pieces are read.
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
    """Turn whatever a damaged file does to another library's reader into one error.

    A panic in Rust is no `Exception`, and prints its trace before Python can catch it.
    """
    with _STDERR, open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        saved = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:
            raise InputError(failure) from error
        finally:
            os.dup2(saved, 2)
            os.close(saved)


def check_text_size(file: str, n_bytes: int, n_cells: int, file_bytes: int) -> None:
    """Refuse a file that stores a long text once and puts it in very many cells."""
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
    """Read a line, up to the limit. At the end of the file it is empty."""
    line = text.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise InputError(f"{file} has a line longer than the limit of {MAX_LINE:,} characters.")
    return line


def piece_rows(n_columns: int) -> int:
    """Choose the rows in a piece."""
    return max(200, PIECE_CELLS // max(n_columns, 1))


def tidy(cells: pl.Series, source: str | None = None) -> pl.Series:
    """Trim text, compose its accents, and make empty cells null.

    Pass the `source` that the cells were cut from to skip the steps that it does not need.
    """
    if source is None or not source.isascii():
        cells = cells.str.replace_all("[\u200b\ufeff]", "").str.strip_chars().str.normalize("NFC")
    elif any(space in source for space in ' \t"'):
        cells = cells.str.strip_chars()
    return only(cells, cells != "")


def folded(name: str) -> str:
    """Reduce a name to what stays the same from one file to the next."""
    return "".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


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
    """Check a header, and call a column without a name after its position."""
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
