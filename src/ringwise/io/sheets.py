"""One sheet of a workbook: choosing it, holding its cells, and laying them out as rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ringwise.exceptions import InputError, near_match
from ringwise.io.grid import Grid
from ringwise.io.raw import MAX_SHEET_CELLS, check_width, piece_rows, some_of, tidy


@dataclass
class Sheet:
    """The cells of a sheet that are not empty.

    Attributes
    ----------
    name : str
        The sheet's name in the workbook.
    file : str
        The file, and if need be the sheet, as messages name them.
    cells : DataFrame
        `row` and `column` count from 1. `text` is what the cell shows, with all its digits.
        `number` is null unless the workbook stores the cell as a number.
    merges : list of tuple
        The first row, first column, last row and last column of each merged range.
    remarks : list of str
        Warnings for the user.
    """

    name: str
    file: str
    cells: pl.DataFrame = field(default_factory=pl.DataFrame)
    merges: list[tuple[int, int, int, int]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def remark(self, template: str, places: Sequence[object]) -> None:
        """Add a warning about some rows, columns or cells, unless there are none."""
        if len(places):
            self.remarks.append(f"{self.file}: {template.format(some_of(places, 5))}")


def choose_sheet(file: str, names: list[str], visible: list[str], wanted: str | None) -> Sheet:
    """Choose a sheet by name or by position among the visible ones. The default is the first."""
    visible = visible or names
    alike = [name for name in names if name.casefold() == (wanted or "").casefold()]
    if wanted is None:
        name = visible[0]
    elif alike:
        name = wanted if wanted in alike else alike[0]
    elif wanted.isdecimal() and 1 <= int(wanted) <= len(visible):
        name = visible[int(wanted) - 1]
    else:
        hint = near_match(wanted, names) or f" Its sheets are {', '.join(map(repr, names))}."
        raise InputError(f"{file} has no sheet {wanted!r}.{hint}")
    if len(names) > 1:
        file += f" (sheet {name!r}{'' if wanted else '; --sheet picks another'})"
    sheet = Sheet(name, file)
    if len(visible) > 1 and wanted is None:
        sheet.remarks.append(f"Only one sheet was read: {file}.")
    return sheet


def check_sheet_size(file: str, n_cells: int, detail: str = "") -> None:
    """Refuse a sheet with too many cells."""
    if n_cells > MAX_SHEET_CELLS:
        raise InputError(
            f"{file} has more than the limit of {MAX_SHEET_CELLS:,} cells in a sheet{detail}. "
            "Delete any cells outside the table, or save the sheet as CSV."
        )


def grids_of(sheet: Sheet, skip_lines: int) -> Iterator[Grid]:
    """Lay the cells out as rows, leaving out empty rows and empty columns."""
    n_cells = sheet.cells.height
    rows, row_of = _ranks(sheet.cells["row"].to_numpy())
    columns, column_of = _ranks(sheet.cells["column"].to_numpy())
    check_width(sheet.file, len(columns))
    check_sheet_size(sheet.file, len(rows) * len(columns))
    # Each entry is a position in `sheet.cells`. One past the end stands for an empty cell.
    index = np.full((len(rows), len(columns)), n_cells, np.uint32)
    index[row_of, column_of] = np.arange(n_cells)
    _fill_merges(sheet, index, rows, columns)
    text = tidy(sheet.cells["text"].alias("").extend_constant(None, 1))
    numbers = np.append(sheet.cells["number"].to_numpy(), np.nan)
    step = piece_rows(len(columns))
    for start in range(int(np.searchsorted(rows, skip_lines, "right")), len(rows), step):
        part = index[start : start + step]
        lengths, cells = np.full(len(part), len(columns)), part.ravel()
        yield Grid(text.gather(cells), lengths, rows[start : start + step], numbers[cells])


def _ranks(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct positions in order, and the rank of each position among them."""
    is_used = np.bincount(positions) > 0
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[positions]


def _fill_merges(sheet: Sheet, index: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """Copy a merged cell's value into its whole range.

    A title or a note that spans the table stays one cell. A row of group headings above the header,
    each spanning several columns, is dropped.
    """
    empty, n_covered, headings = sheet.cells.height, 0, set()
    n_filled = (index != empty).sum(axis=1)
    first_wide_row = np.argmax(n_filled > 1)
    for top, left, bottom, right in sheet.merges:
        first, last = np.searchsorted(rows, [top, bottom + 1])
        start, stop = np.searchsorted(columns, [left, right + 1])
        if first == last or start == stop:
            continue
        n_covered += (last - first) * (stop - start)
        check_sheet_size(sheet.file, n_covered)
        if stop - start > 1 and first == first_wide_row and n_filled[first] > 1:
            headings.add(first)
        if n_filled[first] <= 1 or first in headings:
            stop = start + 1
        index[first:last, start:stop] = index[first, start]
    for row in headings - {len(index) - 1}:
        index[row + 1] = np.where(index[row + 1] == empty, index[row], index[row + 1])
        index[row] = empty
