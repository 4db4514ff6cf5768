"""Excel, Parquet, ARFF and LIBSVM."""

import gzip
from datetime import date, datetime
from io import BytesIO

import pandas as pd
import polars as pl
import pytest
from xlsxwriter import Workbook

from ringwise.exceptions import InputError, RingwiseWarning
from ringwise.io.options import ReadOptions
from ringwise.reading.batches import BatchReader
from ringwise.reading.frames import as_frame
from ringwise.reading.roles import FileUse

TYPED = {
    "size": [0.1 + 0.023456789012345, None, 1234567.0],
    "code": ["007", "NA", "007"],
    "day": [date(2026, 1, 2), date(2026, 3, 4), None],
    "paid": [True, False, True],
    "y": [1.0, 2.0, 1.0],
}
EXPECTED = TYPED | {"day": [datetime(2026, 1, 2), datetime(2026, 3, 4), None]}
AS_CSV = pl.DataFrame(TYPED).write_csv()


def workbook(**sheets):
    content = BytesIO()
    with Workbook(content, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return content.getvalue()


def parquet(frame):
    frame.write_parquet(content := BytesIO())
    return content.getvalue()


ROWS = [list(TYPED), *zip(*TYPED.values(), strict=True)]


@pytest.mark.parametrize(
    "content",
    [
        AS_CSV,
        workbook(data=ROWS),
        workbook(data=[["A title"], [], *ROWS]),
        parquet(pl.DataFrame(TYPED)),
        gzip.compress(parquet(pl.DataFrame(TYPED).cast({"code": pl.Categorical}))),
    ],
    ids=["csv", "excel", "excel with a title", "parquet", "packed parquet"],
)
def test_each_format_gives_the_same_table_alone_and_after_another(read, content):
    assert read(content, name="{}") == EXPECTED
    assert read(AS_CSV, content, name="{}") == EXPECTED
    assert read(content, AS_CSV, name="{}") == EXPECTED


def test_choosing_a_sheet(read):
    book = workbook(Notes=[["Read me"], ["first"]], Sales=ROWS)
    assert read(book, sheet="sales") == read(book, sheet="2") == EXPECTED
    with pytest.raises(InputError, match=r"sheet 'Notes'; --sheet picks another.* no column 'y'"):
        read(book)
    with pytest.raises(InputError, match=r"no sheet 'Sale'. Did you mean 'Sales'"):
        read(book, sheet="Sale")
    with pytest.warns(RingwiseWarning, match="Only one sheet was read"):
        assert read(workbook(Sales=ROWS, Notes=[])) == EXPECTED


def test_a_sheets_rows_are_numbered_as_the_spreadsheet_does(read):
    book = workbook(data=[[], ["Title"], ["x", "w", "y"], [1.5, 1, "a"], ["few", 1, "b"]])
    with pytest.raises(InputError, match="row 5, column 'x': 'few' is not a number"):
        read(book)


def test_a_true_number_in_a_sheet_is_never_taken_for_thousands(read):
    assert read(workbook(data=[["x", "w", "y"], [1.234, "0,5", "a"]]))["x"] == [1.234]


def test_a_formulas_error_is_reported(read):
    content = BytesIO()
    with Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["y", "a", "b"])
        sheet.write_column("B1", ["x", 1.5])
        sheet.write_formula("B3", "=1/0", None, "#DIV/0!")
    with pytest.warns(RingwiseWarning, match="error is read as a blank in cell B3"):
        assert read(content.getvalue())["x"] == [1.5, None]


def test_a_sheet_is_read_as_it_is_shown(read):
    with Workbook(content := BytesIO()) as book:
        book.add_worksheet("Draft").hide()
        book.add_chartsheet().set_chart(chart := book.add_chart({"type": "line"}))
        chart.add_series({"values": "=Data!$C$4:$C$5"})
        (sheet := book.add_worksheet("Data")).activate()
        sheet.merge_range("A1:E1", "A title", None)
        sheet.merge_range("A2:A3", "town", None)
        sheet.merge_range("B2:C2", "Figures", None)
        sheet.write_row("B3", ["rate", "width", "zip", "y"])
        sheet.merge_range("A4:A5", "York", None)
        sheet.write_column("B4", [0.125, 0.07], book.add_format({"num_format": "0%"}))
        sheet.write_column("C4", [1.125, "2,5"])
        sheet.write_column("D4", [1001, 20000], book.add_format({"num_format": "00000"}))
        sheet.write_column("E4", ["a", "b"])
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert read(content.getvalue()) == {
        "town": ["York", "York"],
        "rate": [0.125, 0.07],
        "width": [1.125, 2.5],
        "zip": ["01001", "20000"],
        "y": ["a", "b"],
    }


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "D", "h"])
def test_parquet_from_pandas(read, frequency):
    periods = pd.period_range("2024-03-06", periods=2, freq=frequency)
    moments = pd.to_datetime(["2024-03-04 09:00Z"] * 2).tz_convert("+05:30")
    columns = {"p": periods, "z": moments, "age": pd.interval_range(0, 80, 2), "y": "a"}
    columns["shop"] = pd.Categorical([10, 20])
    assert read(pd.DataFrame(columns, index=[7, 7]).to_parquet()) == {
        "p": periods.to_timestamp().tolist(),
        "z": [datetime(2024, 3, 4, 9)] * 2,
        "shop": ["10", "20"],
        "age": ["(0, 40]", "(40, 80]"],
        "y": ["a", "a"],
    }


def test_parquet_columns_that_hold_no_plain_values(read):
    frame = pl.DataFrame({"x": [1.5, float("nan")], "tags": [["a"], []], "y": [True, False]})
    assert read(parquet(frame)) == {"x": [1.5, None], "y": [True, False]}
    with pytest.raises(InputError, match="row 1, column 'x': 'inf' is infinite"):
        read(parquet(frame.with_columns(x=float("inf"))))


ARFF = """% a comment
@relation sales
@attribute 'unit price' numeric
@attribute grade {1, 2, 'très bon'}
@attribute day date "yyyy-MM-dd"
@attribute class {yes, no}
@data
1.5, 1, 2026-01-02, yes
?, 'très bon', ?, no
"""


@pytest.mark.parametrize(
    "text", [ARFF, "\ufeff" + ARFF.replace("\n", "\r\n"), ARFF.replace("@attribute", "@ATTRIBUTE")]
)
@pytest.mark.parametrize("name", ["{}.arff", "{}"])
def test_arff_keeps_its_declared_kinds_and_names_its_target(read, text, name):
    assert read(text, target=None, name=name) == {
        "unit price": [1.5, None],
        "grade": ["1", "très bon"],
        "day": [datetime(2026, 1, 2), None],
        "y": ["yes", "no"],
    }


def test_arff_as_weka_specifies_it(save):
    text = """@relation r
@attribute dose integer % may hold fractions
@attribute kind {a,'b, \\'c\\'', '?'} % a remark
@attribute day date "MM/dd/yyyy"
@attribute class {no,yes}
@data
3.5\t'b, \\'c\\''\t02/11/2024\tyes, {2.5} % tabs and a weight
{2 01/02/2024}
"""
    ((_, schema, batch, _),) = BatchReader(ReadOptions(), FileUse()).read([save(text, "a.arff")])
    assert as_frame(batch.table, schema).rows() == [
        (3.5, "b, 'c'", datetime(2024, 2, 11)),
        (0, "a", datetime(2024, 1, 2)),
    ]
    assert batch.target.outcomes().tolist() == ["yes", "no"]
    assert batch.target.weights.tolist() == [2.5, 1]


def test_libsvm_files_of_different_widths_line_up(read):
    first = "+1 1:0.5 3:2\n-1 2:1.5\n"
    assert read(first, target=None, name="{}") == {
        "x1": [0.5, 0],
        "x2": [0, 1.5],
        "x3": [2, 0],
        "y": [1, -1],
    }
    later = read(first, "-1 2:7\n", target=None, name="{}")
    assert later == {"x1": [0], "x2": [7], "x3": [0], "y": [-1]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("{}.xlsx", b"PK\x03\x04 and no more", "cannot be read as a workbook"),
        ("{}.xlsx", b"", "is empty"),
        ("{}.parquet", parquet(pl.DataFrame(TYPED))[:-20], "cannot be read as Parquet"),
        ("{}.parquet", parquet(pl.DataFrame(TYPED).clear()), "has no rows"),
        ("{}.arff", ARFF + "1, 9, ?, yes\n", "cannot be read as ARFF: .*9.* line 10"),
        ("{}.arff", ARFF + "1, 1\n", "cannot be read as ARFF: .*line 10"),
        ("{}.svm", "1 1:2\n\n1 1:two\n1 1:2\n", "cannot be read as LIBSVM: .*two.* row 3"),
    ],
    ids=range(7),
)
def test_a_damaged_file_is_refused(read, name, content, message):
    with pytest.raises(InputError, match=f"1{name[2:]} {message}"):
        read(content, name=name, target="-1")
