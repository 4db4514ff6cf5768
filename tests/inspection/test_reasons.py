"""Adverse reasons, reason codes, and the base under sample weights."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from samples import accounts

from ringwise import AdaptiveClassifier, InputError, RingwiseWarning

X, _ = accounts(60, 1)
CODES = {"debt": ("01", "Too much debt"), "plan": "01", "town": "02", "age": "02", "opened": "03"}


@cache
def fitted():
    return AdaptiveClassifier("linear", random_state=0).fit(*accounts(800, 1))


def test_adverse_reasons_are_the_largest_positive_effects():
    every = fitted().reasons(X).filter(pl.col("effect") > 0)
    expected = every.group_by("row", maintain_order=True).head(2)
    assert fitted().reasons(X, 2, adverse=True).equals(expected)
    assert len(X) < len(expected) < 2 * len(X)


def test_columns_that_share_a_code_are_added_up():
    plain, coded = fitted().reasons(X), fitted().reasons(X, reason_codes=CODES)
    assert len(coded) == 3 * len(X)
    first = coded.filter(code="01")
    shared = plain.filter(pl.col("column").is_in(["debt", "plan"]))
    expected = shared.group_by("row", maintain_order=True).agg(pl.sum("effect"), pl.first("column"))
    np.testing.assert_allclose(first["effect"], expected["effect"])
    assert first["column"].equals(expected["column"])
    assert first["text"].unique().to_list() == ["Too much debt"]


def test_columns_without_a_code_are_named_and_still_count():
    with pytest.warns(RingwiseWarning, match="no code for 'age', 'plan', 'town' and 1 more"):
        lines = fitted().reasons(X[:1], reason_codes={"debt": 7})
    assert dict(lines.select("column", "code").drop_nulls().rows()) == {"debt": "7"}
    total = lines["effect"].sum() + lines["base"][0]
    assert total == pytest.approx(fitted().predict_proba(X[:1])[0, 1])


@pytest.mark.parametrize("codes", [["debt"], {"debt": (1, 2, 3)}, {"dept": 1}])
def test_malformed_codes_are_refused(codes):
    with pytest.raises(InputError, match="reason_codes"):
        fitted().reasons(X, reason_codes=codes)


def thinned(scale):
    """Keep a tenth of the "no" rows, and weight them up to stand for the others."""
    rows, y = accounts(6_000, 1)
    kept = np.flatnonzero((y == "yes") | (np.arange(len(y)) % 10 == 0))
    weights = np.where(y[kept] == "yes", 1, 10) * scale
    model = AdaptiveClassifier("linear", random_state=0)
    return model.fit(rows[kept], y[kept], sample_weight=weights)


@pytest.mark.parametrize("scale", [1, 0.001])
def test_the_base_follows_the_weights(scale):
    model = thinned(scale)
    usual = model.predict_proba(accounts(2_000, 1)[0])[:, 1].mean()
    assert model.reasons(X[:1])["base"][0] == pytest.approx(usual, abs=0.03)


@pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")
def test_importances_follow_the_weights_of_whole_batches():
    random = np.random.default_rng(0)
    rows, batches = random.normal(size=(600, 2)), np.arange(600) // 300
    rows[np.arange(600), batches] = 0  # each batch varies in one column only
    model = AdaptiveClassifier("boosted", random_state=0)
    model.fit(rows, rows.sum(axis=1) > 0, batches, sample_weight=np.where(batches, 1, 9))
    assert model.feature_importances_[1] > 0.7
