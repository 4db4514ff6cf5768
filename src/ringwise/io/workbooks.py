"""Excel and OpenDocument workbooks.

fastexcel reads the values of every kind of workbook. For .xlsx files, number formats and merged
ranges are applied too, so that the table is the one that a person sees in the spreadsheet.
"""

import re
from decimal import Decimal
from io import BytesIO
from typing import TYPE_CHECKING, BinaryIO, Literal
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.io.grid import Grids
from ringwise.io.options import FileOptions
from ringwise.io.raw import (
    FREE_BYTES,
    MAX_PACKING,
    MAX_WHOLE_BYTES,
    check_text_size,
    library_call,
    read_whole,
)
from ringwise.io.sheets import Sheet, check_sheet_size, choose_sheet, grids_of
from ringwise.io.xlsx import Xlsx, column_letters
from ringwise.tables.cells import quoted

if TYPE_CHECKING:
    from fastexcel import ExcelReader

#: The parts of a number format that are printed as they are.
_LITERALS = re.compile(r'"[^"]*"|[\\_*].')
#: How fastexcel writes a cell that is formatted as a date or a time.
_DATETIME = r"^\d{4}-\d\d-\d\d[ T]\d\d:"
#: fastexcel cannot read a sheet that holds any other error, such as #SPILL!.
_READABLE_ERRORS = ["", "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"]


def read_workbook(file: str, stream: BinaryIO, options: FileOptions) -> Grids:
    """Open one sheet of a workbook."""
    content = read_whole(file, stream)
    with library_call(f"{file} cannot be read as a workbook."):
        archive = _checked_archive(file, content) if content.startswith(b"PK") else None
        members = archive.namelist() if archive else []
        workbook_path = next((name for name in members if name.endswith("workbook.xml")), None)
        if archive and workbook_path:
            sheet = _read_xlsx(file, content, Xlsx(archive, workbook_path), options.sheet)
        else:
            sheet = _read_values(file, content, options.sheet)
    sheet.cells = sheet.cells.filter(pl.col("text").is_not_null())
    n_bytes = int(sheet.cells["text"].str.len_bytes().cast(pl.Int64).sum())
    check_text_size(sheet.file, n_bytes, sheet.cells.height, len(content))
    return Grids(sheet.file, grids_of(sheet, options.skip_lines), remarks=sheet.remarks)


def _checked_archive(file: str, content: bytes) -> ZipFile:
    """Open a workbook as the zip file that it is, unless it unpacks to too much."""
    archive = ZipFile(BytesIO(content))
    size = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_WHOLE_BYTES, max(FREE_BYTES, MAX_PACKING * len(content)))
    if size > limit:
        raise InputError(f"{file} unpacks to {size:,} bytes; the limit is {limit:,}.")
    if "content.xml" in archive.namelist():
        _check_repeats(file, archive)
    return archive


def _check_repeats(file: str, archive: ZipFile) -> None:
    """Refuse an OpenDocument sheet whose repeated rows and cells would expand to too many."""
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
            check_sheet_size(file, height * width * filled)
            column, filled = 0, False
            element.clear()
        elif tag == "table":
            height = width = 0


def _open(content: bytes) -> "ExcelReader":
    import fastexcel

    return fastexcel.read_excel(content)


def _load(
    book: "ExcelReader", name: str, dtype: Literal["string", "float", "boolean"]
) -> pl.DataFrame:
    """Return the `row`, `column` and value of every cell. The value's column is named `dtype`."""
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
    columns = np.array([each.absolute_index + 1 for each in sheet.selected_columns], np.int32)
    values = sheet.to_polars().get_columns() or [pl.Series(dtype=pl.String)]
    rows = np.arange(1, len(values[0]) + 1, dtype=np.int32)
    return pl.DataFrame(
        {
            "row": np.tile(rows, len(columns)),
            "column": np.repeat(columns, len(rows)),
            dtype: pl.concat(values, rechunk=True),
        }
    )


def _read_values(file: str, content: bytes, wanted: str | None) -> Sheet:
    """Read an .xls, .xlsb or .ods sheet, whose formats and merged ranges are not available."""
    book = _open(content)
    heads = {name: book.load_sheet(name, header_row=None, n_rows=1) for name in book.sheet_names}
    visible = [name for name, head in heads.items() if head.visible == "visible" and head.width]
    sheet = choose_sheet(file, list(heads), visible, wanted)
    # As text, fastexcel rounds numbers. As floats, it also converts text such as "007". Only
    # numbers and Booleans can be read as Booleans, so the third pass tells them from text.
    cells = _load(book, sheet.name, "string").with_columns(
        _load(book, sheet.name, "float")["float"], _load(book, sheet.name, "boolean")["boolean"]
    )
    is_stored_value = pl.col("boolean").is_not_null()
    is_boolean = is_stored_value & pl.col("string").is_in(["true", "false"])
    number = pl.when(is_stored_value & ~is_boolean).then(pl.col("float").cast(pl.Float64))
    text = pl.coalesce(_number_text(number), _other_text(is_boolean))
    sheet.cells = cells.select("row", "column", text=text, number=number)
    return sheet


def _number_text(number: pl.Expr) -> pl.Expr:
    return number.cast(pl.String).str.strip_suffix(".0")


def _other_text(is_boolean: pl.Expr) -> pl.Expr:
    """Write Booleans as Python does, dates without midnight, and times without a date."""
    text = pl.col("string")
    return (
        pl.when(is_boolean)
        .then(text.replace({"true": "True", "false": "False"}))
        .when(text.str.contains(_DATETIME))
        .then(text.str.replace(r"^1899-12-3[01] |[ T]00:00:00$", ""))
        .otherwise(text)
    )


def _read_xlsx(file: str, content: bytes, xlsx: Xlsx, wanted: str | None) -> Sheet:
    sheet = choose_sheet(file, list(xlsx.sheets), xlsx.visible, wanted)
    markup = xlsx.markup(sheet.name)
    cells = markup.cells
    # fastexcel holds the whole rectangle in memory, with a copy of its text in every cell.
    _check_extent(sheet.file, cells)
    check_text_size(sheet.file, xlsx.shared_text_size(cells), cells.height, len(content))
    cells = _without_failed_formulas(sheet, cells, xlsx.asks_for_calculation)
    strings = _load(_open(content), sheet.name, "string").drop_nulls()
    cells = cells.join(strings, ["row", "column"], "left")
    sheet.cells, sheet.merges = _formatted(cells, xlsx.number_formats()), markup.merges
    sheet.remark("hidden or filtered rows are read like the others: row {}.", markup.hidden_rows)
    sheet.remark("hidden columns are read like the others: column {}.", markup.hidden_columns)
    return sheet


def _check_extent(file: str, cells: pl.DataFrame) -> None:
    if cells.height:
        last_row, last_column = cells.select("row", "column").max().row(0)
        width = last_column - cells.select("column").min().item() + 1
        detail = f": it reaches to row {last_row:,} and column {column_letters(last_column)}"
        check_sheet_size(file, last_row * width, detail)


def _without_failed_formulas(sheet: Sheet, cells: pl.DataFrame, may_be_stale: bool) -> pl.DataFrame:
    """Drop errors and formulas that were never calculated, and warn of both."""
    value, is_formula = pl.col("value"), pl.col("is_formula")
    is_error = pl.col("type") == "e"
    if (unreadable := cells.filter(is_error & ~value.is_in(_READABLE_ERRORS))).height:
        raise InputError(
            f"{sheet.file}: cell {_references(unreadable, is_error)[0]} holds the error "
            f"{quoted(unreadable['value'][0])}, which cannot be read. Correct or clear the cell."
        )
    has_no_result = (value == "") & (pl.col("type") == "n")
    if may_be_stale and cells["is_formula"].any():  # XlsxWriter stores 0 for every result
        has_no_result |= (value.is_in(["0", ""]) | ~is_formula).all().over("column")
    is_uncalculated = is_formula & has_no_result & ~is_error
    sheet.remark("a formula's error is read as a blank in cell {}.", _references(cells, is_error))
    sheet.remark(
        "a formula that was never calculated is read as a blank in cell {}. To calculate it, open "
        "the workbook in a spreadsheet and save it.",
        _references(cells, is_uncalculated),
    )
    return cells.filter(~is_error & ~is_uncalculated)


def _references(cells: pl.DataFrame, wanted: pl.Expr) -> list[str]:
    places = cells.filter(wanted).select("row", "column").iter_rows()
    return [f"{column_letters(column)}{row}" for row, column in places]


def _formatted(cells: pl.DataFrame, number_formats: list[str]) -> pl.DataFrame:
    """Give cells their text and number, applying the formats that change what a number means."""
    formats = [_LITERALS.sub("", each) for each in number_formats]
    percent = [style for style, each in enumerate(formats) if "%" in each]
    duration = [style for style, each in enumerate(formats) if re.search(r"(?i)\[[hms]+\]", each)]
    widths = {at: len(each) for at, each in enumerate(number_formats) if re.fullmatch("00+", each)}

    style, value = pl.col("style"), pl.col("value")
    is_date = pl.col("string").str.contains(_DATETIME).fill_null(False) & ~style.is_in(duration)
    stored = pl.when((pl.col("type") == "n") & ~is_date).then(value.cast(pl.Float64, strict=False))
    cells = cells.with_columns(number=stored)

    number = pl.col("number")
    width = style.replace_strict(widths, default=0, return_dtype=pl.UInt32)
    text = (
        pl.when(number.is_null())
        .then(_other_text(pl.col("type") == "b"))
        .when(value.str.contains(r"^\d+$"))  # a long code has more digits than a float keeps
        .then(value.str.zfill(width))
        .otherwise(_number_text(number))
    )
    cells = cells.select("row", "column", "style", "number", text=text)
    is_percent = style.is_in(percent) & number.is_not_null()
    percentages = {
        each: f"{Decimal(each).scaleb(2):f}%" for each in cells.filter(is_percent)["text"].unique()
    }
    if percentages:
        as_percentage = pl.col("text").replace(percentages)
        cells = cells.with_columns(text=pl.when(is_percent).then(as_percentage).otherwise("text"))
    return cells.drop("style")
