"""Amounts: accuracy on awkward targets, intervals, warnings, and all that classes have."""

import numpy as np
import polars as pl
import pytest
from samples import learned
from sklearn import metrics

import ringwise
from ringwise import AdaptiveRegressor, InputError, RingwiseWarning


def sales(seed, n_rows=600, level=1.0):
    """Skewed amounts, whose noise grows with them, and their true means."""
    rng = np.random.default_rng(seed)
    size, shop, idle = (
        rng.normal(size=n_rows),
        rng.integers(4, size=n_rows),
        rng.normal(size=n_rows),
    )
    X = pl.DataFrame({"size": size, "shop": np.array(list("NESW"))[shop], "idle": idle})
    means = level * 100 * np.exp(0.6 * size + 0.3 * shop)
    return X, means * rng.gamma(25, 1 / 25, n_rows), means


@pytest.fixture(scope="module")
def model():
    return learned(AdaptiveRegressor(random_state=0), {n: sales(n)[:2] for n in range(5)})


def test_it_finds_the_means_of_skewed_amounts(model):
    X, _, means = sales(9, 3_000)
    assert np.median(np.abs(model.predict(X) / means - 1)) < 0.05
    assert model.predict(X).mean() == pytest.approx(means.mean(), rel=0.03)


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_what_was_asked_and_widen_with_the_noise(model, coverage):
    X, y, means = sales(9, 3_000)
    lower, upper = model.predict_interval(X, coverage).T
    inside = (lower <= y) & (y <= upper)
    assert inside.mean() == pytest.approx(coverage, abs=0.04)
    assert inside[means > np.median(means)].mean() == pytest.approx(coverage, abs=0.07)
    assert np.corrcoef(upper - lower, means)[0, 1] > 0.8


def test_a_first_batch_has_intervals_unless_it_is_tiny():
    X, y, _ = sales(9, 2_000)
    models = (AdaptiveRegressor(random_state=seed).fit(*sales(0)[:2]) for seed in range(3))
    lower, upper = np.stack([model.predict_interval(X).T for model in models], axis=1)
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.9, abs=0.06)
    with pytest.raises(InputError, match="too few rows"):
        AdaptiveRegressor().fit(X[:20], y[:20]).predict_interval(X)


def test_scores_are_scikit_learns_and_the_history_has_them(model):
    X, y, weights = sales(9)
    said, scores = model.predict(X), model.evaluate(X, y, sample_weight=weights)
    assert scores["rmse"] == pytest.approx(
        metrics.root_mean_squared_error(y, said, sample_weight=weights)
    )
    assert scores["mae"] == pytest.approx(
        metrics.mean_absolute_error(y, said, sample_weight=weights)
    )
    assert scores["r2"] == pytest.approx(model.score(X, y, weights))
    assert scores["bias"] == pytest.approx(np.average(said - y, weights=weights))
    assert model.history_.columns == ["batch", "rows", *scores, "warning"]
    assert model.history_["coverage"][1:].is_between(0.8, 0.98).all()


def test_a_stored_copy_explains_checks_and_gives_reasons(model, tmp_path):
    ringwise.save(model, tmp_path, predict_only=True)
    copy, (X, y, _) = ringwise.load(tmp_path), sales(9)
    np.testing.assert_array_equal(copy.predict_interval(X), model.predict_interval(X))
    sums = copy.reasons(X[:5]).group_by("row").agg(pl.col("effect").sum() + pl.col("base").first())
    np.testing.assert_allclose(sums.sort("row")["effect"], copy.predict(X[:5]))
    assert copy.feature_importances_.argsort().tolist() == [2, 1, 0]
    lines = copy.explain(X[:1])
    assert (lines["weight"] * lines["answer"]).sum() == pytest.approx(copy.predict(X[:1])[0])
    assert copy.check(X).expected["mae"] == pytest.approx(copy.evaluate(X, y)["mae"], rel=0.25)


def test_it_follows_a_level_that_grows_past_all_it_has_seen():
    batches = {n: sales(n, 400, 1.12**n)[:2] for n in range(13)}
    X, _, means = sales(13, 2_000, 1.12**13)
    said = learned(AdaptiveRegressor(random_state=0), batches).predict(X)
    assert said.mean() == pytest.approx(means.mean(), rel=0.06)


@pytest.mark.parametrize("awkward", ["zeros", "outliers", "negative", "huge"])
def test_awkward_targets(awkward):
    (X, y, _), (later, _, means), lots = (
        sales(0, 2_400),
        sales(1),
        np.random.default_rng(2).random(2_400),
    )
    y, means = {
        "zeros": (y * (lots < 0.2), means / 5),
        "outliers": (np.where(lots < 0.002, 30 * y, y), means),
        "negative": (-y, -means),
        "huge": (y + 1e12, means + 1e12),
    }[awkward]
    assert metrics.r2_score(means, AdaptiveRegressor(random_state=0).fit(X, y).predict(later)) > 0.7


def test_a_target_in_another_unit_is_named_and_the_next_batch_is_not_blamed():
    model = learned(AdaptiveRegressor(random_state=0), {n: sales(n, 150)[:2] for n in range(2)})
    with pytest.raises(InputError, match="unit may have changed"):
        model.partial_fit(*sales(2, 150, 100)[:2], strict=True)
    with pytest.warns(RingwiseWarning, match="batch 'cents' the target is typically"):
        model.partial_fit(*sales(2, 150, 100)[:2], batch="cents")
    assert model.partial_fit(*sales(3, 150)[:2], strict=True).history_["warning"][-1] is None


@pytest.mark.parametrize(
    ("cell", "message"),
    [("ten", "row 3.*'ten'"), (None, "blank.*row 3"), (np.inf, "infinity.*row 3")],
)
def test_what_is_no_amount_is_refused_by_row(cell, message):
    X, y, _ = sales(0, 10)
    with pytest.raises(InputError, match=message):
        AdaptiveRegressor().fit(X, [*y[:3], cell, *y[4:]])


@pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")
def test_a_month_number_gets_no_linear_term_for_the_growth_of_one_year():
    model = AdaptiveRegressor(random_state=0)
    with model.deferred():
        for month in range(1, 13):
            rng = np.random.default_rng(month)
            X = np.column_stack([np.full(100, month), rng.normal(size=100)])
            model.partial_fit(X, 100 * 1.15**month * rng.gamma(25, 1 / 25, 100))
    parts = model._model.ensemble.members[-1].expert.get().learner.parts
    assert "LinearTerm" not in [type(part).__name__ for part in parts]


def test_rare_counts_are_predicted_without_bias():
    rng = np.random.default_rng(0)
    X, years = rng.normal(size=(12_000, 6)), rng.uniform(0.05, 1, 12_000)
    counts = rng.poisson(0.14 * years * np.exp(0.3 * X[:, 0]))
    model = AdaptiveRegressor(random_state=0)
    model.fit(X, counts / years, np.arange(12_000) % 3, sample_weight=years)
    assert np.sum(model.predict(X) * years) == pytest.approx(counts.sum(), rel=0.025)
