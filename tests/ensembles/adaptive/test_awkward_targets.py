"""Regression targets with outliers, trends, limits and unusual batches, and their intervals."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import learned

import ringwise
from ringwise import AdaptiveRegressor, RingwiseWarning
from ringwise.estimators.base import model_of
from ringwise.experts.boosting.recipes import BoostedRecipe, QuickBoostedRecipe
from ringwise.experts.rows import Rows
from ringwise.log.target_range import TargetRange
from ringwise.tables.table import Table
from ringwise.tables.targets import RegressionTarget

quiet = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")


def bills(seed, n_rows=500, factor=1.0):
    """A target from 100 to 200, with noise of 5."""
    rng = np.random.default_rng(seed)
    X = pl.DataFrame({"usage": rng.random(n_rows), "idle": rng.normal(size=n_rows)})
    return X, factor * (100 + 100 * X["usage"].to_numpy() + 5 * rng.normal(size=n_rows))


def with_value(batch, value, row=7):
    X, y = batch
    return X, np.where(np.arange(len(y)) == row, value, y)


def regressor(batches, **settings):
    return learned(
        AdaptiveRegressor(random_state=0, n_jobs=1, **settings), dict(enumerate(batches))
    )


def coverage(model, X, y, wanted=0.9):
    lower, upper = model.predict_interval(X, wanted).T
    return np.mean((lower <= y) & (y <= upper))


def width(model):
    return np.median(np.diff(model.predict_interval(bills(99)[0])))


@pytest.mark.parametrize(("value", "named"), [(999_999, "999,999"), (-2_500, "-2,500")])
def test_an_outlier_is_named_and_harms_no_other_row(value, named):
    model = regressor([bills(0, 300)])
    with pytest.warns(RingwiseWarning, match=f"extreme target value: {named} in row 8"):
        model.partial_fit(*with_value(bills(1, 300), value))
    X, y = bills(9)
    assert np.median(np.abs(model.predict(X) - y)) < 4.5
    assert 0.85 < coverage(model, X, y) < 0.97
    assert width(model) < 22
    assert model.history_["rmse"][-1] > 100, "the history must show the error as it was"


def test_an_outlier_is_named_by_its_id_and_erasing_it_leaves_no_trace(tmp_path):
    X, y = with_value(bills(0, 100), 5e6)
    X = X.with_columns(account=pl.Series([f"k{row}" for row in range(100)]))
    with pytest.warns(RingwiseWarning, match="5,000,000 for id 'k7'"):
        model = regressor([(X, y)], id_column="account")
    ringwise.save(model, tmp_path)
    erased = ringwise.load(tmp_path).forget_rows(["k7"])
    never = regressor([(X.filter(y < 1e6), y[y < 1e6])], id_column="account")
    np.testing.assert_array_equal(erased.predict_interval(X), never.predict_interval(X))


@quiet
def test_outliers_that_recur_are_learned_unless_they_are_codes():
    def mean_prediction(value):
        model = regressor([with_value(bills(seed, 100), value) for seed in range(3)])
        return model.predict(bills(9)[0]).mean()

    assert mean_prediction(5_000) > 175
    assert mean_prediction(99_999) == pytest.approx(150, abs=4)


@pytest.mark.parametrize("tail", ["lognormal", "pareto", "mostly zero"])
def test_heavy_tails_are_hardly_ever_capped(tail):
    rng = np.random.default_rng(0)
    batches = {
        "lognormal": rng.lognormal(0, 2.5, (300, 500)),
        "pareto": rng.pareto(1.3, (300, 500)),
        "mostly zero": rng.lognormal(7, 1.5, (300, 500)) * (rng.random((300, 500)) < 0.1),
    }[tail]
    assert np.mean([TargetRange.of(y).has_outliers for y in batches]) < 0.015


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.floats(-1e18, 1e18) | st.integers(-3, 3).map(float), min_size=1, max_size=40))
def test_the_ordinary_range_ignores_the_order_and_holds_most_values(values):
    y = np.array(values)
    low, high = TargetRange.of(y).ordinary
    assert np.mean((low <= y) & (y <= high)) >= 0.5
    assert TargetRange.of(y[::-1]).ordinary.tolist() == [low, high]


def test_intervals_hold_on_every_batch_of_a_steady_growth():
    model = regressor([bills(seed, factor=1.1**seed) for seed in range(7)])
    assert model.history_["coverage"][2:].min() > 0.8
    X, y = bills(7, factor=1.1**7)
    assert coverage(model, X, y) > 0.8
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.02)


@pytest.mark.parametrize("sign", [1, -1])
def test_nothing_is_predicted_beyond_a_value_where_the_target_piles_up(sign):
    def month(number):
        X, y = bills(number, 200)
        return X, sign * np.minimum(y + 20 * number, 220)

    model, (X, _) = regressor([month(number) for number in range(4)]), month(4)
    assert (sign * model.predict_interval(X)).max() == 220
    assert (sign * model.predict(X)).max() <= 220


def test_bounds_stop_at_zero_until_any_held_target_is_negative():
    batches = [(X, np.abs(y - 100)) for X, y in (bills(seed, 100) for seed in range(2))]
    X = bills(9)[0]
    assert regressor(batches).predict_interval(X, 0.95).min() == 0
    batches[0] = with_value(batches[0], -1)  # the first batch has no errors that intervals use
    assert regressor(batches).predict_interval(X, 0.95).min() < 0


def test_a_coverage_beyond_the_rows_is_extrapolated_with_a_warning():
    model = regressor([bills(0, 120)])
    with pytest.warns(RingwiseWarning, match=r"too few rows for 99\.9% .* 1,998 .* has 40"):
        assert coverage(model, *bills(9, 2_000), wanted=0.999) > 0.99


@quiet
def test_one_unusual_batch_does_not_widen_the_intervals_but_lasting_noise_does():
    model = regressor([bills(seed, 200) for seed in range(3)])
    usual = width(model)
    for seed, factor in (3, 1.6), (4, 1.0):
        assert width(model.partial_fit(*bills(seed, 200, factor))) < 2 * usual
    model.forget("4", "5")
    for seed in 3, 4:
        X, y = bills(seed, 200)
        model.partial_fit(X, y + np.random.default_rng(seed + 50).normal(0, 40, len(y)))
    assert width(model) > 4 * usual


def stores(seed, sizes):
    """Sales of stores whose sizes span a factor of a thousand."""
    rng = np.random.default_rng(seed)
    sizes = rng.permutation(sizes) * rng.uniform(0.99, 1.01, len(sizes))
    return pl.DataFrame({"last_year": sizes}), rng.poisson(sizes) * rng.gamma(100, 0.01, len(sizes))


@pytest.fixture(scope="module")
def chain():
    sizes = np.geomspace(5, 5_000, 700)
    return regressor([stores(seed, sizes) for seed in range(5)]), sizes


def test_intervals_hold_for_small_and_large_predictions(chain):
    model, sizes = chain
    for part in np.array_split(sizes, 4):
        assert coverage(model, *stores(9, np.tile(part, 8))) == pytest.approx(0.9, abs=0.045)


def test_a_proportion_is_followed_beyond_the_largest_value_seen(chain):
    model, _ = chain
    larger = pl.DataFrame({"last_year": [4_000.0, 10_000.0]})
    np.testing.assert_allclose(model.predict(larger), larger["last_year"], rtol=0.1)


def test_the_expected_errors_of_later_batches_hold(chain):
    model, sizes = chain
    state, hits = model_of(model), []
    for seed in range(10, 20):
        X, y = stores(seed, sizes[: 400 + 30 * (seed - 10)])  # the mix of stores changes
        expected = state.conformal.expected_errors(state.schema.read(X), model.predict(X))
        scores = model.evaluate(X, y)
        hits += [each.low < scores[name] < each.high for name, each in expected.items()]
        assert expected["rmse"].high < 2.2 * expected["rmse"].low
    assert np.mean(hits) >= 0.9


@pytest.mark.parametrize("recipe", [BoostedRecipe(), QuickBoostedRecipe()])
def test_an_expert_gets_no_credit_for_memorising_a_holiday(recipe):
    rng, days = np.random.default_rng(0), np.repeat(np.arange(20_000.0, 20_028), 30)
    is_holiday = days == 20_021
    y = np.where(is_holiday, 20.0, 100.0) + rng.normal(size=len(days))
    keys = rng.permutation(len(days)).astype(np.uint64)
    rows = Rows(Table.of_numbers(days[:, None]), RegressionTarget(y, None), keys)
    as_date, as_number = (recipe.fit(rows, (kind,), 0).held_out for kind in ("date", "number"))
    assert as_number[is_holiday].mean() < 40, "random folds leak the day's other rows"
    assert as_date[is_holiday].mean() > 90
