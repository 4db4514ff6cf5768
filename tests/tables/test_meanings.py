"""What labels, categories and names of batches are taken to mean."""

import numpy as np
import pytest

from ringwise import InputError, RingwiseWarning
from ringwise.tables.dates import in_time_order, time_keys
from ringwise.tables.labels import doubt_labels, read_labels, review_labels
from ringwise.tables.schema import Schema
from ringwise.tables.spellings import Vocabulary, respelled, respellings

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    "names",
    [
        ["Nov-15", "Dec-15", "Jan-16"],
        ["Q4 2023", "2024-Q1", "Q2-24", "3Q24"],
        ["January", "Feb", "March", "April"],
        ["sales_dec_2023", "sales_jan_2024", "sales_feb_2024"],
        ["11/2023", "1/2024", "02.2024"],
        ["W52 2023", "2024-W01", "week 10 2024"],
        ["31/12/2025", "01/02/2026"],
        ["Jan 5", "Jan 12", "Feb 2"],
        ["-1", "2", "10"],
        ["a", "b2", "b10"],
    ],
    ids=lambda names: names[0],
)
def test_names_sort_by_time(names):
    assert in_time_order(reversed(names)) == in_time_order(sorted(names)) == names


@pytest.mark.parametrize("names", [["north", "March"], ["01/02/2026", "02/01/2026"], ["1", "2"]])
def test_names_that_tell_no_time(names):
    assert time_keys(names) is None


@pytest.mark.parametrize(
    "y",
    [
        RANDOM.integers(200, 400, 600),
        RANDOM.normal(45, 8, 5_000).round(),
        RANDOM.lognormal(8, 1, 300).round(),
        RANDOM.geometric(0.1, 3_000) - 1,
    ],
    ids=["amounts", "ages", "prices", "counts"],
)
def test_whole_amounts_are_no_classes(y):
    with pytest.raises(InputError, match="looks continuous"):
        read_labels(y, len(y))
    assert len(read_labels(y, len(y), declared=True)[0]) == len(set(y))


@pytest.mark.parametrize(
    "y",
    [
        RANDOM.integers(0, 100, 300),
        RANDOM.integers(1, 500, 20_000),
        RANDOM.choice(RANDOM.choice(9_000, 80, replace=False), 2_000),
        np.repeat(np.arange(60), 600 // np.arange(1, 61)),
    ],
    ids=["few rows each", "many", "codes", "long tail"],
)
def test_many_classes_are_classes(y):
    assert len(read_labels(y, len(y))[0]) == len(set(y))


@pytest.mark.parametrize(
    ("counts", "known", "doubted"),
    [
        ({"1": 50, "0": 50}, ["no", "yes"], {"1": "yes", "0": "no"}),
        ({"M": 50, "female": 50}, ["female", "male"], {"M": "male"}),
        ({"high_risk": 9, "low": 9}, ["high risk", "low"], {"high_risk": "high risk"}),
        ({"stays": 99, "leaves": 80, "leavse": 2}, [], {"leavse": "leaves"}),
        ({"a": 50, "unknown": 5, "Total": 1}, ["a"], {"unknown": None, "Total": None}),
        ({"0": 90, "1": 60, "11": 1}, [], {"11": None}),
        ({"cat": 40, "dog": 40, "bird": 30}, ["cat", "dog"], {}),
        ({"none": 40, "mild": 40, "type1": 30, "type2": 2}, [], {}),
        ({"-1": 40, "0": 40, "1": 30}, ["0", "1"], {}),
    ],
)
def test_doubtful_labels(counts, known, doubted):
    assert {doubt.label: doubt.twin for doubt in doubt_labels(counts, known)} == doubted


@pytest.mark.parametrize(
    ("known", "cells", "expected"),
    [
        (["São Paulo", "New York"], ["SAO PAULO", "new_york", "Rome"], [0, 1, "Rome"]),
        (["01001", "7.10"], ["1001", "7.1", "-1001"], [0, 1, "-1001"]),
        (["No", "Yes"], ["N", "TRUE", "0"], [0, 1, 0]),
        (["038.1", "038.10", "A+"], ["38.1", "038.10", "A-"], ["38.1", 1, "A-"]),
    ],
)
def test_a_category_takes_its_learned_spelling_if_there_is_one(known, cells, expected):
    X = {"c": [*cells, None]}
    table = respelled(Schema.infer(X, ["c"]).read(X), [Vocabulary(known)])
    names = [table.levels[0][int(code)] for code in table.values[:-1, 0]]
    assert names == [known[each] if isinstance(each, int) else each for each in expected]
    assert np.isnan(table.values[-1, 0])


def test_a_new_class_is_named_and_strict_refuses_only_a_doubtful_one():
    with pytest.warns(RingwiseWarning, match="new class: 'bird'"):
        review_labels(["cat", "bird"] * 5, ["cat", "dog"], strict=True)
    with pytest.raises(InputError, match="'Y' may be another spelling of 'yes'"):
        review_labels(["no", "Y"], ["no", "yes"], strict=True)


def test_both_spellings_are_named():
    table = Schema.infer({"town": "YORK"}).read({"town": "YORK"})
    (message,) = respellings(table, [Vocabulary(["York"])], ["town"])
    assert "'town' holds 'YORK' where the model has learned 'York'" in message
