"""Arrays and data frames, read against a schema and encoded."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from ringwise import InputError, RingwiseWarning
from ringwise.tables.encoder import MAX_INDICATORS, Encoder
from ringwise.tables.labels import class_positions, merge_classes, read_labels
from ringwise.tables.schema import Schema

COLUMNS = {
    "size": [1.5, None, 3.0],
    "town": ["York", None, "Leeds"],
    "day": [date(1970, 1, 2), date(1970, 1, 11), None],
    "member": [True, False, True],
}


@pytest.mark.parametrize(
    "frame",
    [pl.DataFrame(COLUMNS), pd.DataFrame(COLUMNS), pd.DataFrame(COLUMNS).convert_dtypes()],
    ids=["polars", "pandas", "nullable"],
)
def test_every_kind_of_frame_reads_alike(frame):
    schema = Schema.infer(frame)
    table = schema.read(frame)
    assert schema.kinds == ("number", "category", "date", "number")
    assert table.levels[1] == ("Leeds", "York")
    expected = [[1.5, 1, 1, 1], [np.nan, np.nan, 10, 0], [3, 0, np.nan, 1]]
    np.testing.assert_array_equal(table.values, expected)


def test_columns_are_matched_by_name():
    frame = pl.DataFrame(COLUMNS)
    schema = Schema.infer(frame)
    shuffled = frame.select("member", "day", pl.lit(0).alias("extra"), "town", "size")
    np.testing.assert_array_equal(schema.read(shuffled).values, schema.read(frame).values)
    with pytest.raises(InputError, match=r"lacks the column 'town'\. Did you mean 'Town'"):
        schema.read(frame.rename({"town": "Town"}))


def test_a_sparse_matrix_reads_as_the_dense_one():
    X = np.eye(3)
    np.testing.assert_array_equal(Schema.infer(X).read(sparse.csc_array(X)).values, X)


@pytest.mark.parametrize(
    ("cell", "message"), [("12 kg", "row 1 .* is '12 kg'"), (np.inf, "infinity")]
)
def test_a_bad_number_is_named(cell, message):
    with pytest.raises(InputError, match=message):
        Schema.infer([[1.0], [2.0]]).read([[1.0], [cell]])


def test_a_word_among_numbers_is_pointed_out():
    with pytest.warns(RingwiseWarning, match="'n/a' among numbers"):
        Schema.infer(pd.DataFrame({"x": [*(f"{n}.5" for n in range(50)), "n/a"]}))


def test_spellings_of_one_category_are_one():
    X = np.array([["café"], [" cafe\u0301 "], [1], [1.0], ["1"]], dtype=object)
    assert Schema.infer(X).read(X).levels == (("1", "café"),)


def test_a_blank_column_takes_its_kind_from_the_first_values():
    schema = Schema.infer(pd.DataFrame({"note": [None, None]}))
    assert schema.kinds == ("blank",)
    assert schema.settle(pd.DataFrame({"note": ["late", None]})).kinds == ("category",)


def test_encoding_scales_fills_flags_and_ignores_what_is_new():
    known = pl.DataFrame({"x": [1.0, 3.0, None], "town": ["a", "b", "b"]})
    schema = Schema.infer(known)
    encoder = Encoder.fit(schema.read(known), schema.kinds)
    new = schema.read(pl.DataFrame({"x": [4.0, None], "town": ["a", "z"]}))
    assert encoder.transform(new).tolist() == [[2, 0, 0, 1], [0, 1, 0, 0]]


def test_many_categories_stay_narrow_and_ids_take_no_room():
    rows = np.arange(3000)
    frame = pl.DataFrame({"id": [f"c{n}" for n in rows], "zip": [f"z{n % 500}" for n in rows]})
    schema, y = Schema.infer(frame), rows % 2
    encoder = Encoder.fit(schema.read(frame), schema.kinds, "standard", y)
    assert encoder.width == MAX_INDICATORS + 1
    assert abs(np.corrcoef(encoder.transform(schema.read(frame))[:, -1], y)[0, 1]) > 0.99


@pytest.mark.parametrize(
    ("y", "message"),
    [([0.5, 1.0], "continuous"), (["a", None], "blank in row 1"), ([1], "2 rows but y has 1")],
)
def test_bad_labels(y, message):
    with pytest.raises(InputError, match=message):
        read_labels(y, 2)


def test_numbers_and_their_spellings_are_one_class():
    classes = merge_classes([np.array([1.0, 2.0]), np.array(["2", "x"])])
    assert classes.tolist() == ["1", "2", "x"]
    assert class_positions(np.array([2, 3]), classes).tolist() == [1, -1]
