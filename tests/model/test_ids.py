"""Ids in any spelling, and what is left of a batch's kinds and classes after an edit."""

import warnings
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import RFE, SelectFromModel

from ringwise import AdaptiveClassifier, InputError, RingwiseWarning
from ringwise.log.ids import IdSearch, id_cells, id_table

pytestmark = pytest.mark.filterwarnings("ignore:.*class of interest", "ignore:The label")


def search(wanted, *batches):
    """Return the rows that are found in each batch, and the warnings."""
    found = IdSearch(id_cells(wanted))
    tables = [id_table(id_cells(ids), "id") for ids in batches]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rows = [found.rows(table, f"b{at}") for at, table in enumerate(tables)]
        found.report(np.isin(np.arange(len(found.names)), np.concatenate(rows)), "it", False)
    return [np.flatnonzero(each >= 0).tolist() for each in rows], [str(w.message) for w in caught]


def spellings(number):
    texts = [f"{number}", f"{number}.0", f"{number},00", f"{number:,}", f"{number:,}.00"]
    guarded = [f"'{number}", f'="{number}"', f"{number:.15e}", f" {number} "]
    return [number, float(number), Decimal(f"{number}.000"), str(number).encode(), *texts, *guarded]


@given(st.integers(1, 10**15))
def test_every_spelling_of_a_number_finds_every_other_and_no_neighbour(number):
    stored = [*spellings(number), *spellings(number + 1), *spellings(number * 3 + 1)]
    for wanted in spellings(number):
        assert search([wanted], stored) == ([list(range(len(spellings(number))))], [])


@given(st.uuids())
def test_every_spelling_of_a_uuid_finds_every_other(uuid):
    forms = [uuid, str(uuid).upper(), uuid.hex, uuid.bytes, uuid.urn, f"{{{uuid}}}"]
    for wanted in forms:
        assert search([wanted], [*forms, UUID(int=uuid.int ^ 1)]) == ([list(range(6))], [])


@pytest.mark.filterwarnings("ignore:.*lost digits")
@pytest.mark.parametrize(
    ("wanted", "stored", "cause"),
    [
        ("7", "007", "leading zeros"),
        ("K-007", "K-7", "leading zeros"),
        ("ab12", "AB12", "letter case"),
        ("1005", "1.005", "punctuation"),
        ("12", "12.000", "punctuation"),
        ("8000000000000003700", 8000000000000003700.0, "lost digits"),
        ("123456789012", "1.23457E+11", "lost digits"),
    ],
)
def test_a_similar_id_is_named_even_if_the_id_is_found_elsewhere(wanted, stored, cause):
    rows, (warning,) = search([wanted], [wanted], [stored])
    assert rows == [[0], []]
    assert cause in warning
    assert "'b1'" in warning


def test_ids_that_are_clearly_different_raise_no_doubt():
    assert search(["7"], ["7", "007"]) == ([[0]], [])
    assert search(["k1_11"], ["k1_11"], ["k11_1"]) == ([[0], []], [])


@pytest.mark.parametrize(
    "ids",
    [8e18 + 37.0 * np.arange(400), np.arange(10**8, 10**8 + 400).astype(np.float32)],
    ids=["float64", "float32"],
)
def test_ids_that_lost_digits_are_named_and_erase_nobody(ids):
    with pytest.warns(RingwiseWarning, match="lost digits"):
        id_table(ids, "id")
    with pytest.raises(InputError, match="lost digits"):
        IdSearch(id_cells(ids[:1]))


def people(n_rows=60):
    x = np.random.default_rng(0).integers(0, 40, n_rows)
    X = pd.DataFrame({"id": np.arange(n_rows), "z": np.arange(n_rows) % 3, "x": x})
    return X, (x > 20).astype(int) * 8 + 2


def new(**settings):
    return AdaptiveClassifier("linear", **{"id_column": "id", "random_state": 0} | settings)


@pytest.mark.filterwarnings("ignore:.*read as categories")
@pytest.mark.parametrize("batches", [None, np.arange(60) // 30], ids=["one batch", "two"])
@pytest.mark.parametrize(
    ("spell", "dtype", "kind"),
    [
        (int, object, "number"),
        (lambda x: f"{x}.5", object, "number"),
        (lambda x: f"2026-03-{x % 28 + 1:02}", object, "date"),
        (str, object, "category"),
        (lambda x: f"{x}.5", "category", "category"),
    ],
)
def test_an_erased_word_no_longer_decides_a_kind(spell, dtype, kind, batches):
    X, y = people()
    X["x"] = pd.Series(["refused", *map(spell, X["x"][1:])], dtype=dtype)
    model = new().fit(X, y, batches).forget_rows([0])
    fresh = new().fit(X[1:], y[1:], None if batches is None else batches[1:])
    assert model.schema_.kinds[1] == kind
    assert model.fingerprint_ == fresh.fingerprint_


@pytest.mark.parametrize("spell", [int, str])
def test_an_erased_or_corrected_word_no_longer_decides_the_classes(spell):
    X, y = people()
    y = list(map(spell, y))
    erased = new().fit(X, ["oops", *y[1:]]).forget_rows([0])
    corrected = new().fit(X, ["oops", *y[1:]]).update_labels([0], y[:1])
    for model, fresh in (erased, new().fit(X[1:], y[1:])), (corrected, new().fit(X, y)):
        assert model.classes_.tolist() == fresh.classes_.tolist() == sorted(set(y))
        assert model.fingerprint_ == fresh.fingerprint_


def test_fitted_attributes_line_up_with_a_table_that_has_ids():
    X, y = people()
    model = new().fit(X, y)
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (3, ["id", "z", "x"])
    assert (model.feature_importances_[0], model.feature_importances_.argmax()) == (0, 2)
    assert model.predict(X[["z", "x"]].to_numpy()).tolist() == model.predict(X).tolist()
    assert SelectFromModel(new()).fit(X, y).get_feature_names_out().tolist() == ["x"]
    assert RFE(new(id_column=0), n_features_to_select=2).fit(X, y).support_[2]


@pytest.mark.parametrize(
    ("third", "is_doubted"),
    [
        (np.resize([0.5, 2.5], 60), True),
        (np.resize([1.0, 3.0], 60), True),
        (np.where(people()[1] == 2, 1, 10), True),
        (pd.Series(np.resize([1, 2], 60), name="weight"), True),
        (np.resize([1, 2], 60), False),
        (np.repeat([1.0, 2.0], 30), False),
        (np.resize([2026.01, 2026.02], 60), False),
    ],
)
def test_weights_in_the_place_of_batches_are_questioned(third, is_doubted):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        new().fit(*people(), third)
    assert any("sample_weight" in str(each.message) for each in caught) == is_doubted
