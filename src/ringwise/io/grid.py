"""Finding the table among the rows of a text file or a sheet, and splitting it into columns."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.io.asides import NOTE, without_asides
from ringwise.io.options import FileOptions
from ringwise.io.raw import MAX_CELL, Piece, RawTable, column_names, some_of
from ringwise.tables.cells import quoted
from ringwise.tables.numbers import without_blank_words

_HEAD_ROWS = 200
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+")


@dataclass(frozen=True)
class Grid:
    """A block of rows, which may differ in length.

    Attributes
    ----------
    cells : Series
        The text of all cells, row after row. An empty cell is null.
    lengths, rows : ndarray
        The number of cells in each row, and the row's number in the file.
    exact : ndarray or None
        For a workbook, the value of each cell that is stored as a number, and NaN for the others.
    may_be_cut : bool
        Whether the file ends after this block without a line end, as a truncated file does.
    """

    cells: pl.Series
    lengths: np.ndarray
    rows: np.ndarray
    exact: np.ndarray | None = None
    may_be_cut: bool = False

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def extents(self) -> np.ndarray:
        """The length of each row without the empty cells at its end."""
        filled = self.cells.is_not_null().to_numpy()
        ends = np.where(filled, np.arange(1, len(filled) + 1, dtype=np.int32), 0)
        return np.maximum(np.maximum.reduceat(ends, self.starts) - self.starts, 0)

    @cached_property
    def last_wide_row(self) -> int:
        """The position of the last row that has more than one cell, or -1."""
        return int(np.flatnonzero(self.extents > 1).max(initial=-1))

    def row(self, position: int) -> list[str | None]:
        return self.cells.slice(self.starts[position], self.extents[position]).to_list()


@dataclass(frozen=True)
class Grids:
    """An open text file or sheet, as a stream of `Grid` blocks. Its header is not yet found.

    Attributes
    ----------
    file : str
        The file's name, for messages.
    separator : str
        The separator of a text file. It is empty for a sheet.
    remarks : list of str
        Collects the warnings for the user.
    """

    file: str
    blocks: Iterator[Grid]
    separator: str = ""
    remarks: list[str] = field(default_factory=list)


def table_of(grids: Grids, options: FileOptions, every_line: bool) -> RawTable:
    """Find the header, and read the rows below it.

    Lines that look like notes, totals or a repeated header are normally skipped. With `every_line`,
    they are kept as rows. That is for lists of ids, where no line may be lost.
    """
    file, remarks = grids.file, grids.remarks
    grid = next((grid for grid in grids.blocks if grid.extents.any()), None)
    if grid is None:
        raise InputError(f"{file} is empty.")
    filled = np.flatnonzero(grid.extents)[:_HEAD_ROWS].tolist()
    named = options.header is not False
    n_titles = _count_titles(grid, filled, named)
    first, *body = filled[n_titles:]
    if named:
        names = column_names(file, grid.row(first))
        if options.header is None and body:
            _check_is_header(file, grid, first, body[0])
    else:
        names = column_names(file, [None] * _headerless_width(grid, first))
        if n_titles:  # without a header, what looks like a title may be a broken row
            titles = [quoted(next(filter(None, grid.row(at)))) for at in filled[:n_titles]]
            remarks.append(
                f"{file}: skipped {some_of(titles)} above row {grid.rows[first]}, as a title."
            )
    start, blocks = grid.rows[first] + named, chain([grid], grids.blocks)
    pieces: Iterator[Piece]
    if every_line:
        pieces = (_every_row(file, block, names, start) for block in blocks)
    else:
        with_notes = _rows_and_notes(file, blocks, names, start, remarks)
        pieces = without_asides(with_notes, grid.row(first) if named else [], remarks)
    return RawTable(file, names, pieces, named, grids.separator, remarks=remarks)


def _count_titles(grid: Grid, filled: list[int], named: bool) -> int:
    """Count the rows at the top that are much narrower than the table."""
    counts = Counter(grid.extents[filled].tolist())
    usual = max(counts, key=lambda extent: (counts[extent], extent))
    for n_titles, position in enumerate(filled[:-1]):
        cells = list(filter(None, grid.row(position)))
        narrow = grid.extents[position] < usual
        if not named:
            is_title = len(cells) == 1 and grid.lengths[position] < usual
        else:
            set_apart = _has_gap_before_table(grid, filled[n_titles:], usual)
            comment = cells[0].startswith("# ") and grid.extents[position] != usual
            comment |= bool(grid.lengths[position] < usual and re.search(NOTE, cells[0]))
            few = len(cells) <= usual / 2 and (narrow or len(cells) == 1)
            is_title = few or comment or (narrow and set_apart)
        if not is_title:
            return n_titles
    return len(filled) - 1


def _has_gap_before_table(grid: Grid, filled: list[int], width: int) -> bool:
    """Return whether a blank row lies between the first of these rows and the next full one."""
    n_narrow = int(np.argmax(grid.extents[filled] >= width)) or 1
    return bool(grid.rows[filled[n_narrow]] - grid.rows[filled[0]] > n_narrow)


def _headerless_width(grid: Grid, first: int) -> int:
    """Return the first row's length, ignoring a separator that ends every row."""
    length = int(grid.lengths[first])
    return length - int(grid.extents[first:].max() < length)


def _check_is_header(file: str, grid: Grid, first: int, second: int) -> None:
    """Refuse a header that looks like data: it has numbers wherever the next row has.

    Evenly spaced numbers, such as 2023, 2024, 2025, are accepted as names.
    """
    pairs = zip(grid.row(first), grid.row(second), strict=False)
    above = [upper for upper, lower in pairs if upper and lower and _NUMBER.fullmatch(lower)]
    if not above or not all(map(_NUMBER.fullmatch, above)):
        return
    values = [float(cell.replace(",", ".")) for cell in above]
    if len(values) < 3 or np.ptp(steps := np.diff(values)) > 0 or not steps[0]:
        raise InputError(
            f"{file}, row {grid.rows[first]}: {quoted(above[0])} looks like data, not the name of "
            "a column. Pass --no-header if it is data, or --header if it is a name."
        )


def _every_row(file: str, grid: Grid, names: list[str], start: int) -> Piece:
    """Return all rows from row number `start`. Only a row with too many cells is refused."""
    wanted = (grid.extents > 0) & (grid.rows >= start)
    if (too_long := wanted & (grid.extents > len(names))).any():
        raise _wrong_length(file, grid, int(too_long.argmax()), len(names))
    return _as_piece(file, grid, names, wanted)


def _rows_and_notes(
    file: str, blocks: Iterator[Grid], names: list[str], start: int, remarks: list[str]
) -> Iterator[tuple[Piece, np.ndarray]]:
    """Yield the rows from row number `start`, with a mask of those that look like notes."""
    width, padded = len(names), []
    for grid in blocks:
        wanted = (grid.extents > 0) & (grid.rows >= start)
        notes = _find_appendix(grid, wanted, width)
        ragged = wanted & ~notes & ((grid.lengths < width) | (grid.extents > width))
        full = wanted & ~notes & ~ragged
        usual = grid.cells.gather(grid.starts[full & (grid.extents > 1)][-_HEAD_ROWS:])
        short = _lacks_only_last_cells(grid, ragged, full, width)
        for position in np.flatnonzero(ragged).tolist():
            notes[position] = _is_note(grid, position, usual.drop_nulls())
            if not notes[position] and not short[position]:
                raise _wrong_length(file, grid, position, width)
        padded += grid.rows[short & ~notes].tolist()
        if grid.may_be_cut and padded == [grid.rows[-1]]:
            raise _wrong_length(file, grid, len(grid.rows) - 1, width)
        yield _as_piece(file, grid, names, wanted), notes[wanted]
    if padded:
        remarks.append(
            f"{file}: the last cells are missing in row {some_of(padded)}, and are read as blanks."
        )


def _lacks_only_last_cells(
    grid: Grid, ragged: np.ndarray, full: np.ndarray, width: int
) -> np.ndarray:
    """Find the short rows whose cells fit their columns, so that only the last ones are missing.

    Some programs leave out the empty cells at the end of a line. If a cell is missing from the
    middle instead, the later cells shift left. That shows as a number in a column of words, or as a
    word in a column of numbers.
    """
    fits = ragged & (grid.lengths < width) & ((grid.lengths > 1) | (width == 2)) & full.any()
    for column in range(grid.lengths[fits].max(initial=0)):
        checked = np.flatnonzero(fits & (grid.lengths > column))
        known = _shapes(grid.cells.gather(grid.starts[full] + column)).drop_nulls().unique()
        if len(known):
            found = _shapes(grid.cells.gather(grid.starts[checked] + column))
            fits[checked] = found.is_in(known.implode()).fill_null(True).to_numpy()
    return fits


def _shapes(cells: pl.Series) -> pl.Series:
    """Classify cells roughly: 0 for words, 1 for numbers, 2 for dates and codes with digits."""
    cells = without_blank_words(cells)
    has_digit, is_number = cells.str.contains(r"\d"), cells.str.contains(r"^[-+.,\deE]+$")
    is_number &= ~cells.str.contains(r"\d-\d")
    return has_digit.cast(pl.Int8) + (has_digit & ~is_number).cast(pl.Int8)


def _wrong_length(file: str, grid: Grid, position: int, width: int) -> InputError:
    row, length = grid.row(position), grid.lengths[position]
    return InputError(
        f"{file}, row {grid.rows[position]}: expected {width} cells but found "
        f"{length if length < width else len(row)}, ending in {quoted(row[-1])}."
    )


def _as_piece(file: str, grid: Grid, names: list[str], wanted: np.ndarray) -> Piece:
    """Split the wanted rows into columns. A short row is padded with blanks."""
    starts, lengths = grid.starts[wanted].astype(np.uint32), grid.lengths[wanted]
    offsets = np.arange(len(names), dtype=np.uint32)[:, None]
    index, cells = offsets + starts, grid.cells
    if (lengths < len(names)).any():
        index[offsets >= lengths], cells = len(cells), cells.extend_constant(None, 1)
    cells = cells.gather(index.ravel())
    columns = {name: cells.slice(j * len(starts), len(starts)) for j, name in enumerate(names)}
    exact = None if grid.exact is None else grid.exact[index.T]
    piece = Piece(file, pl.DataFrame(columns), grid.rows[wanted], exact)
    if (cells.str.len_bytes() > MAX_CELL).any():
        check_cell_lengths(piece)
    return piece


def _find_appendix(grid: Grid, wanted: np.ndarray, width: int) -> np.ndarray:
    """Find the narrow rows under a heading at the end, set apart from the table by a blank row."""
    found, positions = np.zeros(len(wanted), bool), np.flatnonzero(wanted)
    gaps = np.flatnonzero(np.diff(grid.rows[positions]) > 1)
    if len(gaps) and gaps[0] >= 4:
        table, rest = np.split(positions, [gaps[0] + 1])
        heading = list(filter(None, grid.row(rest[0])))
        is_heading = len(heading) <= max(1, width / 2) and not any(map(_NUMBER.fullmatch, heading))
        is_narrower = grid.extents[rest].max() < np.median(grid.extents[table])
        found[rest] = is_heading and is_narrower and len(rest) <= _HEAD_ROWS
    return found


def _is_note(grid: Grid, position: int, usual: pl.Series) -> bool:
    """Return whether a row of the wrong length is a line of text, and not a broken data row.

    `usual` holds the first cells of some data rows.
    """
    first, *others = (cell or "" for cell in grid.row(position))
    if re.search(NOTE, first):
        return True
    if not any(map(str.isalpha, first)):
        return False
    if not others and grid.lengths[position] == 1:
        return first not in usual and (" " in first or position > grid.last_wide_row)
    is_prose = " " in first and not any(map(_NUMBER.fullmatch, others))
    return is_prose and not usual.str.contains(" ").any()


def check_cell_lengths(piece: Piece) -> None:
    """Refuse a cell that is longer than the limit."""
    for name in piece.cells.columns:
        cells = piece.column(name)
        if cells.dtype == pl.String and (long := cells.str.len_chars() > MAX_CELL).any():
            piece.refuse(name, long, f"is longer than the limit of {MAX_CELL:,} characters.")
