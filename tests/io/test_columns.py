"""What a column is taken to hold, and what happens to a cell that does not fit."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

from ringwise.exceptions import InputError, RingwiseWarning
from ringwise.io.options import ReadOptions
from ringwise.reading.batches import BatchReader
from ringwise.reading.inference import infer_column
from ringwise.reading.roles import FileUse


def table(*cells, separator=","):
    return f"x{separator}y\n" + "".join(f'"{cell}"{separator}a\n' for cell in cells)


def labelled(*labels):
    return "x,y\n" + "".join(f'{row / 2},"{label}"\n' for row, label in enumerate(labels))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2.5", "three"], "row 4, column 'x': 'three' is not a number"),
        ([*map(str, range(0, 40, 2)), "unknown"], "row 22, column 'x': 'unknown' is not a number"),
        (["1.5", "2.5", "3 kg"], "row 4, column 'x': '3 kg' is a number with a unit"),
        (["$10", "$25", "€31"], r"row 4, column 'x': '€31' is in another unit than .* '\$'"),
        (["1.5", "-inf"], "row 3, column 'x': '-inf' is infinite"),
        (["1.5", "1e999"], "row 3, column 'x': '1e999' is infinite"),
        (["12", "1,234"], "row 3, column 'x': '1,234' may hold a decimal mark or a thousands"),
        (["1.5", "2.5", "3,5"], "row 4, column 'x': '3,5' is not a number with a decimal point"),
        (["01/02/2026", "03/04/2026"], "row 2, column 'x': '01/02/2026' may start with the day"),
        (["2026-01-01"] * 9 + ["2026-02-30"], "row 11, column 'x': '2026-02-30' is not a date"),
    ],
)
def test_a_doubtful_cell_is_named(read, cells, message):
    with pytest.raises(InputError, match=f"1.csv, {message}"):
        read(table(*cells))


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["12", "1,234"], {"decimal": "point"}, [12, 1234]),
        (["12", "1,234"], {"decimal": "comma"}, [12, 1.234]),
        (["1,5", "1,234"], {}, [1.5, 1.234]),
        (["1,234", "1,234,567"], {}, [1234, 1234567]),
        (["1.234", "2"], {}, [1.234, 2]),
        (["$1,200.50", "($12.50)", "-$3", "$ -", "7.25-"], {}, [1200.5, -12.5, -3, 0, -7.25]),
        (["1.200,50 €", "(12,50 €)", "EUR 3"], {}, [1200.5, -12.5, 3]),
        (["12.5%", "(3%)", "100 %"], {}, [0.125, -0.03, 1]),
        (["12.5%", "3%"], {"number": ("x",)}, [12.5, 3]),
        (["038.1", "038.10", "250.0", "250"], {}, None),
        (["012.50", "003.25", "140.00"], {}, [12.5, 3.25, 140]),
        (["TRUE", "false", ""], {}, [1, 0, None]),
        (["3 kg", "4.5kg", "6"], {"number": ("x",)}, [3, 4.5, 6]),
        (["1.5", "unknown", "-999.0"], {"blank": ("unknown", "-999")}, [1.5, None, None]),
        (["1", "2.0", "three"], {"category": ("x",)}, ["1", "2", "three"]),
        (["2", "3", "4", "more", "more"], {}, ["2", "3", "4", "more", "more"]),
        (["red", "?", "NA"], {}, ["red", None, "NA"]),
        (["12345678901234567890", "12345678901234567891"], {}, None),
    ],
)
def test_cells_are_read_as_meant(read, cells, options, expected):
    assert read(table(*cells), **options)["x"] == (expected or cells)


def test_a_point_among_semicolons_needs_a_witness(read):
    with pytest.raises(InputError, match="--decimal"):
        read("x;y\n1.234;a\n")
    assert read("x;z;y\n1.234;0,5;a\n")["x"] == [1234]
    assert read("x;z;y\n1.234;0.5;a\n")["x"] == [1.234]
    assert read("x;y\n0,5;a\n", "x;y\n1.234;a\n")["x"] == [1234]
    assert read("x;y\n0,5;a\n", "x,y\n1.234,a\n")["x"] == [1.234]


def test_a_later_word_never_turns_numbers_into_categories(read):
    with pytest.raises(InputError, match=r"2\.csv, row 2, column 'x': 'low' is not a number"):
        read(table("1", "5"), table("low", "high"))


def test_a_column_waits_for_its_first_value(read, small_blocks):
    assert read(table("", "NA"), table("red"))["x"] == ["red"]
    assert read(table(*[""] * 40, "red"))["x"] == [None] * 40 + ["red"]


def test_a_settled_kind_cannot_be_changed_later(save):
    first = BatchReader(ReadOptions(), FileUse(target="y"))
    list(first.read([save(table("1", "5"))]))
    later = BatchReader(ReadOptions(category=("x",)), FileUse(), first.schema)
    with pytest.raises(InputError, match="already reads column 'x' as a number"):
        list(later.read(["table.csv"]))


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-25",
        "2026/3/25",
        "25/03/2026",
        "3/25/26",
        "25.03.2026",
        "25-Mar-26",
        "25 March 2026",
        "March 25th, 2026",
        "Wed, 25 Mar 2026",
        "2026-03-25 00:00:00",
        "2026-03-25T01:30:00+01:30",
        "3/25/2026 12:00 AM",
    ],
)
def test_dates_in_the_usual_spellings(read, spelling):
    assert read(table(spelling, "NA"))["x"] == [datetime(2026, 3, 25), None]


@pytest.mark.parametrize("count", ["46106.5", "1774440000", "1774440000000"])
def test_numbers_in_a_column_of_dates_are_read_and_named(read, count):
    with pytest.warns(RingwiseWarning, match="column 'x' holds numbers, read as"):
        assert read(table("2026-01-01"), table(count))["x"] == [datetime(2026, 3, 25, 12)]


@pytest.mark.parametrize(("first", "later"), [("12.5%", "12.5"), ("12.5", "12.5%")])
def test_a_percent_sign_that_comes_or_goes_is_named(read, first, later):
    with pytest.warns(RingwiseWarning, match="column 'x' .*in percent"):
        read(table(first), table(later))


def test_a_code_that_a_spreadsheet_has_rounded_is_named(read):
    with pytest.warns(RingwiseWarning, match="row 2, column 'x': .* has rounded"):
        read(table("123456789012345678"), table("1.23457E+17"))


def test_a_new_column_is_named(read):
    with pytest.warns(RingwiseWarning, match="2.csv: ignored 'w'"):
        assert list(read(table("1"), "x,w,y\n1,2,a\n")) == ["x", "y"]


def test_the_order_of_day_and_month(read):
    assert read(table("01/02/2026"), date_order="mdy")["x"] == [datetime(2026, 1, 2)]
    assert read(table("01/02/2026", "13/02/2026"))["x"][0] == datetime(2026, 2, 1)
    assert read(table("02/13/2026"), table("01/02/2026 3:15 pm"))["x"] == [
        datetime(2026, 1, 2, 15, 15)
    ]
    assert read(table("20260325"), date=("x",))["x"] == [datetime(2026, 3, 25)]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("n", [str(row) for row in range(50)], "unused"),
        ("CustomerID", [str(row * 37 % 1009) for row in range(50)], "unused"),
        ("paid", [str(row * 37 % 1009) for row in range(50)], "number"),
        ("ref", [f"K-{row}" for row in range(50)], "unused"),
        ("note", [f"called about order {row}" for row in range(50)], "unused"),
        ("shop_id", [f"K-{row % 7}" for row in range(50)], "category"),
        ("term", ["36 months", "60 months"] * 25, "category"),
        ("version", ["1.2.3", "1.10.0"] * 25, "category"),
    ],
)
def test_ids_and_free_text_are_left_out_and_nothing_else_is(name, cells, kind):
    column = infer_column(name, pl.Series(cells))
    assert (column.kind if column.is_feature else column.role) == kind


def test_a_whole_number_is_one_label_however_it_is_written(read):
    assert read(labelled("1", "2"), labelled("1.0", "+2", "2,0"))["y"] == [1, 2, 2]
    assert read(labelled("01", "02"))["y"] == ["01", "02"]


def test_rows_without_a_label_are_skipped_and_counted(read):
    with pytest.warns(RingwiseWarning, match="1.csv: skipped 2 rows with a blank label"):
        assert read(labelled("NA", "", "EU", "?")) == {"x": [0, 1], "y": ["NA", "EU"]}
    with pytest.warns(RingwiseWarning, match="skipped 1 row "):
        assert read(labelled("0", "NA", "1"))["y"] == [0, 1]


@pytest.mark.parametrize("twin", ["Yes", "yes."])
def test_a_label_that_is_nearly_a_known_one(read, twin):
    files = labelled("yes", "no"), labelled("no", twin)
    with pytest.raises(InputError, match=f"2.csv, row 3, column 'y': '{twin}' is nearly .* 'yes'"):
        read(*files)
    assert read(*files, similar_labels="merge")["y"] == ["no", "yes"]
    assert read(*files, similar_labels="keep")["y"] == ["no", twin]


def test_words_for_a_missing_label_are_skipped_by_name(read):
    with pytest.warns(RingwiseWarning, match="3 rows with a blank label or '#N/A' or 'NULL'"):
        assert read(labelled("a", "NULL", "b", "#N/A", ""))["y"] == ["a", "b"]


def test_a_respelled_label_is_questioned_or_merged(read):
    files = labelled("yes", "no"), labelled("N", "Y")
    with pytest.warns(RingwiseWarning, match="row 2, column 'y': 'N' may be .* spelling of 'no'"):
        assert read(*files)["y"] == ["N", "Y"]
    with pytest.warns(RingwiseWarning, match="is read as"):
        assert read(*files, similar_labels="merge")["y"] == ["no", "yes"]
    with pytest.raises(InputError, match="--similar-labels keep"):
        list(
            BatchReader(ReadOptions(), FileUse(target="y"), classes=["no"], strict=True).read(
                ["2.csv"]
            )
        )


def test_labels_take_the_type_of_the_models_classes(save):
    file = save(labelled("True", "False"))
    for classes, kind in ([], bool), ([False], bool), (["False", "True"], np.str_):
        (read,) = BatchReader(ReadOptions(), FileUse(target="y"), classes=classes).read([file])
        assert np.issubdtype(read.batch.target.classes.dtype, kind)


def test_a_continuous_target_is_refused_unless_declared(read):
    prices = np.random.default_rng(0).normal(100, 10, 30).round(2).astype(str).tolist()
    with pytest.raises(InputError, match=f"row 2, column 'y': '{prices[0]}' .* looks continuous"):
        read(labelled(*prices))
    assert read(labelled(*prices), category=("y",))["y"] == prices
    assert read(labelled(*["0.5", "1.5", "2.5"] * 5))["y"][:3] == ["0.5", "1.5", "2.5"]


def test_a_blank_marker_may_not_swallow_a_class():
    with pytest.raises(InputError, match="would blank the labels of the class '0'"):
        BatchReader(ReadOptions(blank=("0.0",)), FileUse(purpose="store"), classes=[0, 1])
