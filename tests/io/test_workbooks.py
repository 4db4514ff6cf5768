"""Workbooks as different programs write them."""

import re
import warnings
from datetime import datetime, time, timedelta
from io import BytesIO
from zipfile import ZipFile

import openpyxl
import pytest
from xlsxwriter import Workbook

from ringwise.exceptions import InputError
from ringwise.io.opening import open_table
from ringwise.io.options import FileOptions


@pytest.fixture
def cells(save):
    """Return the text of a workbook's first column, and the remarks on the workbook."""

    def read(content):
        with open_table(save(content, "book"), FileOptions(header=True)) as table:
            (piece,) = table.pieces
        return piece.cells.to_series().to_list(), " ".join(table.remarks)

    return read


def column_of(values, number_format=None, **settings):
    """Write values from C3 down, beside a column of text."""
    with Workbook(content := BytesIO(), settings) as book:
        sheet, style = book.add_worksheet(), book.add_format({"num_format": number_format or 0})
        sheet.write_row("C2", ["x", "y"])
        for row, value in enumerate(values, 2):
            sheet.write(row, 2, value, style)
            sheet.write(row, 3, "a")
    return content.getvalue()


def edited(content, *substitutions):
    with ZipFile(BytesIO(content)) as old, ZipFile(result := BytesIO(), "w") as new:
        for name in old.namelist():
            text = old.read(name).decode()
            for pattern, replacement, *only in substitutions:
                if not only or only[0] in name:
                    text = re.sub(pattern, replacement, text)
            new.writestr(name, text)
    return result.getvalue()


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (1e-12, None, "1e-12"),
        (0.123456789012345, "0.00", "0.123456789012345"),
        (True, None, "True"),
        ("true", None, "true"),
        ("1.50", "0%", "1.50"),
        (0.07, 9, "7%"),
        (0.07, '0.0"%"', "0.07"),
        (42, "00000", "00042"),
        (1.5, "[h]:mm", "1.5"),
        (0.5, "hh:mm", "12:00:00"),
        (45300.25, 22, "2024-01-09 06:00:00"),
        (45300, 'yyyy"年"m"月"d"日"', "2024-01-09"),
        *[(45300, built_in, "2024-01-09") for built_in in (14, 27, 30, 31, 36, 50, 55, 57, 58)],
    ],
)
def test_a_cell_is_read_by_its_format(cells, value, number_format, text):
    assert cells(column_of([value], number_format)) == ([text], "")


def test_dates_that_count_from_1904(cells):
    assert cells(column_of([datetime(2026, 1, 2)], 14, date_1904=True))[0] == ["2026-01-02"]


OPEN_XML = "http://schemas.openxmlformats.org/"
DIALECTS = {
    "strict": [
        (f"{OPEN_XML}spreadsheetml/2006", "http://purl.oclc.org/ooxml/spreadsheetml"),
        (f"{OPEN_XML}officeDocument/2006", "http://purl.oclc.org/ooxml/officeDocument"),
    ],
    "prefixes": [(r"<(/?)(?=\w)", r"<\1x:", "sheet1"), ("xmlns=", "xmlns:x=", "sheet1")],
    "no references": [(r' r="[A-Z]*\d+"', "", "sheet1")],
    "indented": [("><", ">\n  <", "sheet1")],
    "attributes in another order": [(r'<c (r="\w+") (s="\d+")', r"<c \2 \1")],
    "an empty fill": [("<fill>.*?</fill>", "<fill/>")],
    "absolute paths": [('Target="worksheets', 'Target="/xl/worksheets')],
}


@pytest.mark.parametrize("changes", DIALECTS.values(), ids=DIALECTS)
def test_other_programs_xml_gives_the_same_cells(cells, changes):
    content = edited(column_of([0.125, "n/a", 2], "0.0%"), *changes)
    assert cells(content) == (["12.5%", "n/a", "200%"], "")


def test_text_that_is_stored_in_the_cell(cells):
    assert cells(column_of(["a <b>", 1.5], constant_memory=True))[0] == ["a <b>", "1.5"]


def test_formulas_that_were_never_calculated_are_blank_and_named(cells):
    text, remarks = cells(column_of([5, "=1+1", "=2+2"]))
    assert text == ["5", None, None]
    assert "never calculated is read as a blank in cell C4, C5. " in remarks


def test_a_calculated_formula_may_be_zero(cells):
    saved_by_excel = edited(column_of(["=1-1"]), (' fullCalcOnLoad="1"', ""))
    assert cells(saved_by_excel) == (["0"], "")
    with_results = edited(column_of(["=1-1", "=1+1"]), (r"1\+1</f><v>0", "1+1</f><v>2"))
    assert cells(with_results) == (["0", "2"], "")


def test_an_error_is_blank_and_named(cells):
    content = edited(column_of([1, 7]), ("><v>7</v>", ' t="e"><v>#N/A</v>'))
    assert cells(content) == (["1", None], "book: a formula's error is read as a blank in cell C4.")
    with pytest.raises(InputError, match="cell C4 holds the error '#SPILL!'"):
        cells(edited(content, ("#N/A", "#SPILL!")))


@pytest.mark.parametrize("iso_dates", [False, True])
def test_a_workbook_from_openpyxl(cells, iso_dates):
    book = openpyxl.Workbook(iso_dates=iso_dates)
    values = [datetime(2026, 1, 2), time(9, 30), timedelta(hours=36), "=1+1"]
    for value in ["x", *values]:
        book.active.append([value, "y"])
    book.active.row_dimensions[3].hidden = book.active.column_dimensions["B"].hidden = True
    book.save(content := BytesIO())
    with warnings.catch_warnings(action="error"):
        text, remarks = cells(content.getvalue())
    assert text == ["2026-01-02", "09:30:00", "1.5", None]
    assert re.search("never calculated .* A5.*hidden .* row 3.*hidden .* column B", remarks)


def test_opendocument_keeps_numbers_and_text_apart(save):
    def cell(kind, attribute, value):
        start = f'<table:table-cell office:value-type="{kind}" office:{attribute}="{value}">'
        return f"<table:table-row>{start}</table:table-cell></table:table-row>"

    rows = [
        cell("string", "string-value", "x"),
        cell("float", "value", 1.234567890123),
        cell("string", "string-value", "1.234"),
        cell("boolean", "boolean-value", "true"),
        cell("date", "date-value", "2026-01-02"),
    ]
    with ZipFile(content := BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        table = f'<table:table xmlns:table="t" xmlns:office="o" table:name="s">{"".join(rows)}'
        archive.writestr("content.xml", f"{table}</table:table>")
    with open_table(save(content.getvalue(), "book.ods"), FileOptions()) as table:
        (piece,) = table.pieces
    assert piece.column("x").to_list() == ["1.234567890123", "1.234", "True", "2026-01-02"]
    assert (piece.exact[:, 0] > 0).tolist() == [True, False, False, False]
