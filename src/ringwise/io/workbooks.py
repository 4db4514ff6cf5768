"""Excel and OpenDocument workbooks, read as a person sees them.

openpyxl reads .xlsx, because it tells of number formats, merged cells and errors, and passes over
empty cells. fastexcel reads the other kinds, and gives their values alone.
"""

import re
import warnings
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from io import BytesIO
from typing import Any, BinaryIO
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

import numpy as np
import polars as pl

from ringwise.exceptions import InputError, near_match
from ringwise.io.grid import Grid, table_of
from ringwise.io.options import FileOptions
from ringwise.io.raw import (
    FREE_BYTES,
    MAX_PACKING,
    MAX_SHEET_CELLS,
    MAX_WHOLE_BYTES,
    RawTable,
    check_text_size,
    check_width,
    library_call,
    piece_rows,
    read_whole,
    tidy,
)


@dataclass
class _Sheet:
    """The cells that hold something. `merges` are (first row, column, last row, column)."""

    file: str
    rows: Any = field(default_factory=lambda: array("q"))
    columns: Any = field(default_factory=lambda: array("q"))
    text: list[str] = field(default_factory=list)
    exact: Any = field(default_factory=lambda: array("d"))
    merges: list[tuple[int, int, int, int]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def add(self, row: int, column: int, text: str, exact: float) -> None:
        self.rows.append(row)
        self.columns.append(column)
        self.text.append(text)
        self.exact.append(exact)

    def remark(self, what: str, places: list[Any]) -> None:
        if places:
            more = f" and {len(places) - 5:,} more" * (len(places) > 5)
            self.remarks.append(f"{self.file}: {what} {', '.join(map(str, places[:5]))}{more}.")


def read_workbook(file: str, stream: BinaryIO, options: FileOptions) -> RawTable:
    """Open one sheet of a workbook."""
    content = read_whole(file, stream)
    with library_call(f"{file} cannot be read as a workbook."), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of what it could not write back
        is_xlsx = any(name.endswith("workbook.xml") for name in _members(file, content))
        sheet = (_read_xlsx if is_xlsx else _read_other)(file, content, options.sheet)
    check_text_size(sheet.file, sum(map(len, sheet.text)), len(sheet.text), len(content))
    table = table_of(sheet.file, _grids(sheet, options.skip_lines), options)
    table.remarks += sheet.remarks
    return table


def _members(file: str, content: bytes) -> list[str]:
    """List the zip file that all but the oldest workbooks are, unless it unpacks to too much."""
    if not content.startswith(b"PK"):
        return []
    archive = ZipFile(BytesIO(content))
    size = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_WHOLE_BYTES, max(FREE_BYTES, MAX_PACKING * len(content)))
    if size > limit:
        raise InputError(f"{file} unpacks to {size:,} bytes; the limit is {limit:,}.")
    if "content.xml" in archive.namelist():
        _check_repeats(file, archive)
    return archive.namelist()


def _check_repeats(file: str, archive: ZipFile) -> None:
    """In OpenDocument a row or a cell may say that it is repeated, and its reader obeys."""
    height = column = width = 0
    filled = False
    for _, element in iterparse(archive.open("content.xml")):
        tag = element.tag.rpartition("}")[2]
        repeats = next((int(n) for key, n in element.items() if key.endswith("-repeated")), 1)
        if tag.endswith("table-cell"):
            column += repeats
            if len(element) or any(key.endswith("value-type") for key in element.attrib):
                filled, width = True, max(width, column)
        elif tag == "table-row":
            height += repeats
            _check_size(file, height * width * filled)
            column, filled = 0, False
            element.clear()
        elif tag == "table":
            height = width = 0


def _check_size(file: str, n_cells: int) -> None:
    if n_cells > MAX_SHEET_CELLS:
        raise InputError(
            f"{file} has more than the limit of {MAX_SHEET_CELLS:,} cells in a sheet. Delete what "
            "lies beyond the table, or save it as CSV."
        )


def _choose(
    file: str, names: list[str], shown: list[str], wanted: str | None
) -> tuple[str, _Sheet]:
    """Pick a sheet: by default the first that is `shown`. Positions count those, as tabs do."""
    shown = shown or names
    alike = [name for name in names if name.casefold() == (wanted or "").casefold()]
    if wanted is None:
        name = shown[0]
    elif alike:
        name = wanted if wanted in alike else alike[0]
    elif wanted.isdecimal() and 1 <= int(wanted) <= len(shown):
        name = shown[int(wanted) - 1]
    else:
        hint = near_match(wanted, names) or f" Its sheets are {', '.join(map(repr, names))}."
        raise InputError(f"{file} has no sheet {wanted!r}.{hint}")
    if len(names) > 1:
        file += f" (sheet {name!r}{'' if wanted else '; --sheet picks another'})"
    unread = len(shown) > 1 and wanted is None
    return name, _Sheet(file, remarks=[f"Only one sheet was read: {file}."] * unread)


def _read_other(file: str, content: bytes, wanted: str | None) -> _Sheet:
    import fastexcel

    book = fastexcel.read_excel(content)
    names = book.sheet_names
    heads = {name: book.load_sheet(name, header_row=None, n_rows=1) for name in names}
    shown = [name for name, head in heads.items() if head.visible == "visible" and head.width]
    name, sheet = _choose(file, names, shown, wanted)
    text, numbers = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("string", "float")
    )
    for column, pair in enumerate(zip(text, numbers, strict=True), 1):
        for row, (shown_text, number) in enumerate(zip(*pair, strict=True), 1):
            if number is not None and re.fullmatch(r"-?(0|[1-9]\d{0,15})(\.\d*[1-9])?", shown_text):
                sheet.add(row, column, *_spelled(number, ""))  # with the digits that text lost
            elif shown_text:
                sheet.add(row, column, shown_text, np.nan)
    return sheet


def _read_xlsx(file: str, content: bytes, wanted: str | None) -> _Sheet:
    from openpyxl import load_workbook
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.utils import get_column_letter, range_boundaries

    book = load_workbook(BytesIO(content), read_only=True, data_only=True, keep_links=False)
    shown = [each.title for each in book.worksheets if each.sheet_state == "visible"]
    name, sheet = _choose(file, [each.title for each in book.worksheets], shown, wanted)
    parser = _parser(book, name)
    formats: dict[int, str] = {}
    errors = []
    for row, cells in parser.parse():
        for cell in cells:
            if cell["data_type"] == "e":
                errors.append(f"{get_column_letter(cell['column'])}{row}")
            elif cell["value"] is not None:
                if (style := cell["style_id"]) not in formats:
                    formats[style] = ReadOnlyCell(book[name], **cell).number_format if style else ""
                sheet.add(row, cell["column"], *_spelled(cell["value"], formats[style]))
        _check_size(sheet.file, len(sheet.text))
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        left, top, right, bottom = range_boundaries(merged.ref)
        sheet.merges.append((int(top), int(left), int(bottom), int(right)))
    sheet.remark("a formula's error is read as a blank in cell", errors)
    sheet.remark("a formula that was never calculated is read as a blank in cell", parser.unsolved)
    sheet.remark(
        "hidden or filtered rows are read like the others: row", _hidden(parser.row_dimensions)
    )
    sheet.remark(
        "hidden columns are read like the others: column", _hidden(parser.column_dimensions)
    )
    return sheet


def _hidden(dimensions: dict[str, dict[str, str]]) -> list[str]:
    return [place for place, how in dimensions.items() if how.get("hidden") in ("1", "true")]


def _parser(book: Any, name: str) -> Any:
    """Reach the parser behind openpyxl's rows, which pads none of them and reports merges."""
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> dict[str, Any]:
            cell = super().parse_cell(element)
            is_empty = cell["value"] is None and cell["data_type"] == "n"
            if is_empty and element.find(FORMULA_TAG) is not None:
                self.unsolved.append(element.get("r"))
            return cell

    source, strings = book[name]._get_source(), book[name]._shared_strings
    parser = Parser(source, strings, True, book.epoch, book._date_formats, book._timedelta_formats)
    parser.unsolved = []
    return parser


def _spelled(value: Any, number_format: str) -> tuple[str, float]:
    """Return a cell's text, with all its digits, and its value if it is a true number."""
    if isinstance(value, str):
        if "_x" in value:  # how a workbook stores control codes, such as a carriage return
            value = re.sub("_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), value)
        return value, np.nan
    if isinstance(value, timedelta):
        value = value / timedelta(days=1)
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00"), np.nan
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value), np.nan
    text = repr(value).removesuffix(".0")
    if "%" in number_format and "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format):
        text = f"{Decimal(text).scaleb(2):f}%"
    elif number_format.startswith("00") and not number_format.strip("0") and text.isdecimal():
        text = text.zfill(len(number_format))
    return text, float(value)


def _grids(sheet: _Sheet, skip_lines: int) -> Iterator[Grid]:
    """Lay out the rows and columns that hold something."""
    rows, row_of = np.unique(sheet.rows, return_inverse=True)
    columns, column_of = np.unique(sheet.columns, return_inverse=True)
    check_width(sheet.file, len(columns))
    _check_size(sheet.file, len(rows) * len(columns))
    places = np.full((len(rows), len(columns)), len(sheet.text), np.uint32)
    places[row_of, column_of] = np.arange(len(sheet.text))
    _fill_merges(sheet, places, rows, columns)
    text = tidy(pl.Series([*sheet.text, None], dtype=pl.String))
    exact, step = np.append(sheet.exact, np.nan), piece_rows(len(columns))
    for start in range(int(np.searchsorted(rows, skip_lines, "right")), len(rows), step):
        part = places[start : start + step]
        lengths, cells = np.full(len(part), len(columns)), part.ravel()
        yield Grid(text.gather(cells), lengths, rows[start : start + step], exact[cells])


def _fill_merges(sheet: _Sheet, places: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """Give a merged cell's value to all that it covers, but keep titles and notes one cell."""
    empty, n_covered, headings = len(sheet.text), 0, []
    n_filled = (places != empty).sum(axis=1)
    for top, left, bottom, right in sheet.merges:
        first, last = np.searchsorted(rows, [top, bottom + 1])
        start, stop = np.searchsorted(columns, [left, right + 1])
        if first == last or start == stop:
            continue
        _check_size(sheet.file, n_covered := n_covered + (last - first) * (stop - start))
        if stop - start > 1 and (n_filled[:first] <= 1).all() and n_filled[first] > 1:
            headings.append(first)  # a row of headings, each over several columns of the header
        stop = stop if n_filled[first] > 1 and first not in headings else start + 1
        places[first:last, start:stop] = places[first, start]
    for row in set(headings) - {len(places) - 1}:
        places[row + 1] = np.where(places[row + 1] == empty, places[row], places[row + 1])
        places[row] = empty
