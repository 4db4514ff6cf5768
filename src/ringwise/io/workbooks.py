"""Excel and OpenDocument workbooks."""

import re
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO
from xml.etree.ElementTree import ParseError, fromstring
from zipfile import BadZipFile, ZipFile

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
    check_width,
    piece_rows,
    read_whole,
    tidy,
)

_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_ERROR_CELL = re.compile(rb'<c r="(\w+)"[^<>]{0,40} t="e"')


def read_workbook(file: str, stream: BinaryIO, options: FileOptions) -> RawTable:
    """Open one sheet of a workbook."""
    import fastexcel

    content = read_whole(file, stream)
    try:
        archive = _archive(file, content)
        book = fastexcel.read_excel(content)
        sheet = _choose_sheet(file, book.sheet_names, options.sheet)
        if len(book.sheet_names) > 1:
            file += f" (sheet {sheet!r}{'' if options.sheet else '; --sheet picks another'})"
        remarks = _inspect(file, _sheet_xml(archive, sheet))
        text, numbers = (
            book.load_sheet(sheet, header_row=None, skip_rows=options.skip_lines, dtypes=dtype)
            for dtype in ("string", "float")
        )
        grids = _sheet_grids(text.to_polars(), numbers.to_polars(), options.skip_lines + 1)
    except (fastexcel.FastExcelError, BadZipFile, ParseError):
        raise InputError(f"{file} cannot be read as a workbook.") from None
    check_width(file, text.width)
    table = table_of(file, grids, options)
    if len(book.sheet_names) > 1 and options.sheet is None:
        remarks.append(f"Only one sheet was read: {file}.")
    table.remarks += remarks
    return table


def _archive(file: str, content: bytes) -> ZipFile | None:
    """Open the zip file that all but the oldest workbooks are, unless it unpacks to too much."""
    if not content.startswith(b"PK"):
        return None
    archive = ZipFile(BytesIO(content))
    size = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_WHOLE_BYTES, max(FREE_BYTES, MAX_PACKING * len(content)))
    if size > limit:
        raise InputError(f"{file} unpacks to {size:,} bytes; the limit is {limit:,}.")
    return archive


def _sheet_xml(archive: ZipFile | None, sheet: str) -> bytes:
    """Return the source of a sheet of an .xlsx file, or nothing for another kind of workbook."""
    if archive is None:
        return b""
    try:
        sheets = fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        entry = next(each.attrib for each in sheets if each.get("name") == sheet)
        link = next(value for name, value in entry.items() if name.endswith("}id"))
        links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    except (KeyError, StopIteration):
        return b""


def _inspect(file: str, xml: bytes) -> list[str]:
    """Look for two things that the library does not report.

    It lays out every cell up to the last one used, so a stray cell far away would exhaust memory.
    And it reads an error, such as #DIV/0!, as a blank.
    """
    if extent := _EXTENT.search(xml, endpos=4_096):
        letters, height = extent[1].decode(), int(extent[2])
        width = sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters[::-1]))
        if width * height > MAX_SHEET_CELLS:
            raise InputError(
                f"{file} reaches to cell {letters}{height}; the limit is {MAX_SHEET_CELLS:,} "
                "cells. Delete the rows and columns beyond the table, or save it as CSV."
            )
    errors = [cell.decode() for cell in _ERROR_CELL.findall(xml)] if b' t="e"' in xml else []
    listed = ", ".join(errors[:5]) + f" and {len(errors) - 5:,} more" * (len(errors) > 5)
    return [f"{file}: a formula's error is read as a blank in cell {listed}."] if errors else []


def _choose_sheet(file: str, names: list[str], wanted: str | None) -> str:
    if wanted is None:
        return names[0]
    for name in (*(name for name in names if name == wanted), *names):
        if name.casefold() == wanted.casefold():
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    hint = near_match(wanted, names) or f" Its sheets are {', '.join(map(repr, names))}."
    raise InputError(f"{file} has no sheet {wanted!r}.{hint}")


def _sheet_grids(text: pl.DataFrame, numbers: pl.DataFrame, first_row: int) -> Iterator[Grid]:
    """Yield a sheet as text, restoring the digits that its library rounds away."""
    step = piece_rows(text.width)
    for start in range(0, text.height, step):
        cells, exact = (pl.concat(frame.slice(start, step)) for frame in (text, numbers))
        rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
        cells = exact.cast(pl.String).zip_with(rounded, cells)
        height = len(cells) // text.width
        by_row = np.arange(len(cells)).reshape(text.width, height).T.ravel()
        rows = first_row + start + np.arange(height)
        yield Grid(tidy(cells.gather(by_row)), np.full(height, text.width), rows)
