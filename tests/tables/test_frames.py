"""Arrays and data frames, read against a schema and encoded."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from ringwise import InputError, RingwiseWarning
from ringwise.tables.encodings.encoder import MAX_INDICATORS, Encoder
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
    [
        pl.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pl.DataFrame(COLUMNS).to_arrow(),
        COLUMNS,
        pl.DataFrame(COLUMNS).to_dicts(),
        COLUMNS | {"size": ["$1.50", "n/a", "$3"], "day": ["1970-01-02", "11 Jan 1970", ""]},
    ],
    ids=["polars", "pandas", "nullable", "arrow", "columns", "records", "text"],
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
    with pytest.raises(InputError, match=r"lacks the column 'town'\. Did you mean 'towns'"):
        schema.read(frame.rename({"town": "towns"}))
    recased = schema.read(frame.rename({"town": "Town"}))
    np.testing.assert_array_equal(recased.values, schema.read(frame).values)


@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_a_row_reads_alike_alone_and_among_many(library):
    rows = np.arange(1_200)
    frame = pl.DataFrame(
        {
            "text": [None if row % 7 == 0 else f" t{row % 5}" for row in rows],
            "kind": pl.Series(
                [f"k{row % 3}" for row in rows], dtype=pl.Enum(["k2", "k1", "k0", "z"])
            ),
            "code": [None if row % 4 == 0 else 10**17 + int(row) % 4 for row in rows],
            "when": (rows * 123_456_789_123).astype("datetime64[us]"),
            "size": (rows / 7).astype(np.float32),
        }
    ).with_columns(pl.col("when").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"))
    if library == "pandas":
        frame = frame.to_pandas().assign(code=pd.array(frame["code"].to_list(), "Int64"))
    schema = Schema.infer(frame, ["code"])
    whole = schema.read(frame)
    assert whole.levels[1:3] == (("k0", "k1", "k2"), tuple(str(10**17 + n) for n in (1, 2, 3)))
    assert whole.values[1, 3] == 123_456_789_123 / 86_400e6
    for start, stop in (0, 1), (5, 6), (1_199, 1_200), (3, 9):
        part, expected = schema.read(frame[start:stop]), whole.take(rows[start:stop])
        assert part.levels == expected.levels
        np.testing.assert_array_equal(part.values, expected.values)


def test_a_dictionary_is_one_row():
    row = {"member": True, "day": "1970-01-03T12:00", "town": "York", "size": None}
    table = Schema.infer(COLUMNS).read(row)
    np.testing.assert_array_equal(table.values, [[np.nan, 0, 2.5, 1]])
    with pytest.raises(InputError, match="'size' of X is not a list of 2 values"):
        Schema.infer({"town": ["a", "b"], "size": [1]})


def test_numbers_as_names_a_mask_and_repeated_names():
    frame = pd.DataFrame({2023: [1.5, 2.5], 2024: [3, 4]})
    schema = Schema.infer(frame, np.array([False, True]))
    assert schema.kinds == ("number", "category")
    assert schema.read(frame.iloc[:, ::-1]).values.tolist() == [[1.5, 0], [2.5, 1]]
    with pytest.raises(InputError, match="2 columns named 'depth'"):
        Schema.infer(frame.set_axis(["depth", "depth"], axis=1))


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
    with pytest.warns(RingwiseWarning, match="'oops' among numbers"):
        Schema.infer(pd.DataFrame({"x": [*(f"{n}.5" for n in range(50)), "oops"]}))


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
