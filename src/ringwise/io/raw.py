"""A file's cells before they are given a meaning, and the limits on what a file may hold."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import polars as pl

from ringwise.exceptions import InputError, near_match
from ringwise.tables.schema import MAX_COLUMNS

MAX_CELL = 100_000
MAX_LINE = 16_000_000
#: The most cells held at once for learning: 4 GB as 64-bit numbers.
MAX_HELD_CELLS = 500_000_000
#: Formats that cannot be read piece by piece are refused above this many bytes, unpacked.
MAX_WHOLE_BYTES = 1_000_000_000
#: The most cells of a sheet, from A1 to the last that is used.
MAX_SHEET_CELLS = 100_000_000
#: Past `FREE_BYTES`, a file may unpack to this many times its size. Real tables stay under 100.
MAX_PACKING = 400
FREE_BYTES = 50_000_000
#: A piece holds about this many cells.
PIECE_CELLS = 1_000_000


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of a file. `rows` numbers them as an editor or a spreadsheet would."""

    file: str
    cells: pl.DataFrame
    rows: np.ndarray

    def filter(self, wanted: pl.Series) -> "Piece":
        return Piece(self.file, self.cells.filter(wanted), self.rows[wanted.to_numpy()])

    def refuse(self, column: str, faulty: pl.Series, fault: str) -> NoReturn:
        """Name the first faulty cell of a column. `fault` completes a sentence about it."""
        position = faulty.arg_true()[0]
        value = quoted(self.cells[column][position])
        raise InputError(
            f"{self.file}, row {self.rows[position]}, column {column!r}: {value} {fault}"
        )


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
        What the user should be warned of.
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


def quoted(value: object) -> str:
    """Show a cell in a message, cut short if it is long."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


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


def piece_rows(n_columns: int) -> int:
    """Choose the rows in a piece."""
    return max(200, PIECE_CELLS // max(n_columns, 1))


def tidy(cells: pl.Series, source: str | None = None) -> pl.Series:
    """Trim text, compose its accents, and make empty cells null.

    Pass the `source` that the cells were cut from to skip the steps that it does not need.
    """
    simple = source is not None and source.isascii()
    if source is None or not simple or any(space in source for space in ' \t"'):
        cells = cells.str.strip_chars()
    if not simple:
        cells = cells.str.normalize("NFC")
    return only(cells, cells != "")


def only(cells: pl.Series, wanted: pl.Series) -> pl.Series:
    """Make null the cells that are not wanted."""
    if wanted.all():
        return cells
    return cells.zip_with(wanted.fill_null(False), pl.Series([None], dtype=cells.dtype))


def folded(name: str) -> str:
    """Reduce a name to what stays the same from one file to the next."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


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
