"""From the rows of a text file or a sheet to columns: titles, the header, ragged rows."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.io.asides import NOTE, without_asides
from ringwise.io.options import FileOptions
from ringwise.io.raw import MAX_CELL, Piece, RawTable, column_names
from ringwise.tables.cells import quoted

_HEAD_ROWS = 200
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+")


@dataclass(frozen=True)
class Grid:
    """Rows of any length, laid end to end in `cells`. An empty cell is null.

    `exact` runs beside `cells`, and means what it does in a `Piece`.
    """

    cells: pl.Series
    lengths: np.ndarray
    rows: np.ndarray
    exact: np.ndarray | None = None

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def extents(self) -> np.ndarray:
        """The length of each row without the empty cells at its end."""
        filled = self.cells.is_not_null().to_numpy()
        ends = np.where(filled, np.arange(1, len(filled) + 1, dtype=np.int32), 0)
        return np.maximum(np.maximum.reduceat(ends, self.starts) - self.starts, 0)

    def row(self, position: int) -> list[str | None]:
        return self.cells.slice(self.starts[position], self.extents[position]).to_list()


def table_of(file: str, grids: Iterator[Grid], options: FileOptions) -> RawTable:
    """Find where the table starts, and read on from there."""
    grid = next((grid for grid in grids if grid.extents.any()), None)
    if grid is None:
        raise InputError(f"{file} is empty.")
    filled = np.flatnonzero(grid.extents)[:_HEAD_ROWS].tolist()
    named = options.header is not False
    n_titles = _count_titles(grid, filled, named)
    first, *body = filled[n_titles:]
    remarks = []
    if named:
        names = column_names(file, grid.row(first))
        if options.header is None and body:
            _check_is_header(file, grid, first, body[0])
    else:
        names = column_names(file, [None] * _headerless_width(grid, first))
        if n_titles:  # above a header a title is plain to see, but here it may be a broken row
            title = quoted(next(filter(None, grid.row(filled[0]))))
            remarks.append(f"{file}: skipped {title} above row {grid.rows[first]}, as a title.")
    start = grid.rows[first] + named
    pieces = (_piece(file, each, names, start) for each in chain([grid], grids))
    header = grid.row(first) if named else []
    return RawTable(file, names, without_asides(pieces, header, remarks), named, remarks=remarks)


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
    """Tell whether a blank row lies between the first of these rows and the next full one."""
    n_narrow = int(np.argmax(grid.extents[filled] >= width)) or 1
    return bool(grid.rows[filled[n_narrow]] - grid.rows[filled[0]] > n_narrow)


def _headerless_width(grid: Grid, first: int) -> int:
    """Take the first row's length, less a separator that ends every row."""
    length = int(grid.lengths[first])
    return length - int(grid.extents[first:].max() < length)


def _check_is_header(file: str, grid: Grid, first: int, second: int) -> None:
    """Refuse a first row that has numbers wherever the second has, unless they count upwards."""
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


def _piece(file: str, grid: Grid, names: list[str], start: int) -> tuple[Piece, np.ndarray]:
    """Lay rows out in columns. Also return which of them are only text, by their shape."""
    width = len(names)
    wanted = (grid.extents > 0) & (grid.rows >= start)
    ragged = wanted & ((grid.lengths < width) | (grid.extents > width))
    appendix = _appendix(grid, wanted, width)
    for position in np.flatnonzero(ragged & ~appendix).tolist():
        if not _is_note(grid, position, width):
            row = grid.row(position)
            found = grid.lengths[position] if grid.lengths[position] < width else len(row)
            raise InputError(
                f"{file}, row {grid.rows[position]}: expected {width} cells but found {found}, "
                f"ending in {quoted(row[-1])}."
            )
    starts = grid.starts[wanted].astype(np.uint32)
    places = np.arange(width, dtype=np.uint32)[:, None] + starts
    notes, short = (ragged | appendix)[wanted], ragged[wanted]
    places[:, short] = starts[short]
    cells = grid.cells.gather(places.ravel())
    columns = {name: cells.slice(j * len(starts), len(starts)) for j, name in enumerate(names)}
    exact = None if grid.exact is None else grid.exact[places.T]
    piece = Piece(file, pl.DataFrame(columns), grid.rows[wanted], exact)
    if (cells.str.len_bytes() > MAX_CELL).any():
        check_cell_lengths(piece)
    return piece, notes


def _appendix(grid: Grid, wanted: np.ndarray, width: int) -> np.ndarray:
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


def _is_note(grid: Grid, position: int, width: int) -> bool:
    """Tell a line of text from a broken row, which starts as its neighbours do."""
    first, *others = (cell or "" for cell in grid.row(position))
    if re.search(NOTE, first):
        return True
    if not any(map(str.isalpha, first)):
        return False
    whole = grid.starts[(grid.lengths >= width) & (grid.extents > 1)][-_HEAD_ROWS:]
    usual = grid.cells.gather(whole).drop_nulls()[1:]
    if not others and grid.lengths[position] == 1:
        is_last = not (grid.extents[position:] > 1).any()
        return first not in usual and (is_last or " " in first)
    is_prose = " " in first and not any(map(_NUMBER.fullmatch, others))
    return is_prose and not usual.str.contains(" ").any()


def check_cell_lengths(piece: Piece) -> None:
    """Refuse a cell that is longer than the limit."""
    for name in piece.cells.columns:
        cells = piece.column(name)
        if cells.dtype == pl.String and (long := cells.str.len_chars() > MAX_CELL).any():
            piece.refuse(name, long, f"is longer than the limit of {MAX_CELL:,} characters.")
