"""Counts and totals that are proportional to an exposure."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_poisson_deviance

from ringwise import AdaptiveRegressor, InputError, RingwiseWarning, load, save


def policies(n_rows, seed):
    """Make policies, their numbers of claims, and the true expected numbers."""
    rng = np.random.default_rng(seed)
    years = np.where(rng.random(n_rows) < 0.5, 1, rng.integers(1, 365, n_rows) / 365)
    risk, urban = rng.normal(size=n_rows), rng.random(n_rows) < 0.4
    expected = years * 0.5 * np.exp(0.6 * risk + 0.5 * urban)
    X = pl.DataFrame({"risk": risk, "years": years, "area": np.where(urban, "town", "country")})
    return X, rng.poisson(expected), expected


@pytest.fixture(scope="module")
def model():
    X, y, _ = policies(4_000, 0)
    model = AdaptiveRegressor(exposure_column="years", monotonic_cst={"risk": 1}, random_state=0)
    return model.fit(X, y, batches=np.arange(4_000) // 1_000)


def test_twice_the_exposure_gives_exactly_twice_the_prediction(model, tmp_path):
    X = policies(300, 1)[0]
    save(model, tmp_path, predict_only=True)
    for factor in (0, 2, 1024):
        scaled = X.with_columns(pl.col("years") * factor)
        np.testing.assert_array_equal(load(tmp_path).predict(scaled), factor * model.predict(X))


def test_the_predictions_are_near_the_true_expected_counts(model):
    X, y, expected = policies(5_000, 1)
    predicted = model.predict(X)
    assert predicted.sum() == pytest.approx(expected.sum(), rel=0.05)
    assert mean_poisson_deviance(y, predicted) < 1.03 * mean_poisson_deviance(y, expected)
    low, high = model.predict_interval(X).T
    assert np.all((low <= predicted) & (predicted <= high))
    assert np.mean((low <= y) & (y <= high)) > 0.85


def test_scores_and_history_are_of_the_counts(tmp_path):
    (X, y, _), (later, later_y, _) = policies(400, 0), policies(400, 1)
    save(AdaptiveRegressor(exposure_column=1).fit(X, y), tmp_path)
    model = load(tmp_path)
    predicted, scores = model.predict(later), model.evaluate(later, later_y)
    assert scores["poisson_deviance"] == pytest.approx(mean_poisson_deviance(later_y, predicted))
    assert scores["actual_over_expected"] == pytest.approx(later_y.sum() / predicted.sum())
    line = model.partial_fit(later, later_y).history_.row(1, named=True)
    assert {name: line[name] for name in scores} == pytest.approx(scores)


def test_reasons_and_experts_account_for_the_exposure(model):
    X = pl.DataFrame({"risk": 0.0, "years": [0.01, 5.0], "area": "town"})
    reasons, predicted = model.reasons(X), model.predict(X)
    sums = reasons.group_by("row", maintain_order=True).agg(
        pl.col("effect").sum() + pl.col("base").first()
    )
    np.testing.assert_allclose(sums["effect"], predicted, rtol=1e-5)
    first = reasons.unique("row", keep="first", maintain_order=True)
    assert first["column"].to_list() == ["years"] * 2
    assert first["effect"].sign().to_list() == [-1, 1]
    lines = model.explain(X)
    mixed = np.bincount(lines["row"], lines["weight"] * lines["answer"])
    np.testing.assert_allclose(mixed, predicted, rtol=1e-5)


def test_the_unit_of_the_exposure_does_not_matter():
    (X, y, _), later = policies(1_500, 0), policies(500, 1)[0]
    in_years, in_days = (
        AdaptiveRegressor(exposure_column="years", random_state=0)
        .fit(X.with_columns(pl.col("years") * unit), y)
        .predict(later.with_columns(pl.col("years") * unit))
        for unit in (1, 365)
    )
    assert np.abs(in_days / in_years - 1).mean() < 0.1


def test_a_claim_on_a_policy_of_one_hour_is_no_outlier_but_a_wild_count_is():
    X, y, _ = policies(500, 0)
    X[0, "years"], y[0] = 1e-4, 1
    model = AdaptiveRegressor(exposure_column="years").fit(X, y)
    X, y, _ = policies(500, 1)
    X[7, "years"], y[7] = 1, 999_999
    with pytest.warns(RingwiseWarning, match="999,999 in row 8"):
        model.partial_fit(X, y)
    assert model.predict(X).mean() < 1


def test_rows_without_exposure_are_not_learned():
    X, y, _ = policies(300, 0)
    idle = pl.concat([X, X[:50].with_columns(years=0.0)]), np.append(y, np.zeros(50))
    one, other = (
        AdaptiveRegressor(exposure_column="years", random_state=0).fit(*rows)
        for rows in ((X, y), idle)
    )
    assert one.fingerprint_ == other.fingerprint_


@pytest.mark.parametrize(("value", "word"), [(None, "blank"), (-1.0, "-1"), (0.0, "0")])
def test_an_impossible_exposure_is_refused(model, value, word):
    X, y, _ = policies(30, 0)
    X[4, "years"], y[4] = value, 1
    with pytest.raises(InputError, match=f"batch '1', the exposure 'years' is {word} in row 5"):
        AdaptiveRegressor(exposure_column="years").fit(X, y)
    if value != 0:
        with pytest.raises(InputError, match=f"exposure 'years' is {word} in row 5"):
            model.predict(X)
