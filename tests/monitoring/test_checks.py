"""Changes that are judged by their effect on the predictions, and checks under sample weights."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import accounts, learned
from scipy.stats import wasserstein_distance

from ringwise import AdaptiveClassifier, AdaptiveRegressor, InputError, RingwiseWarning, load, save
from ringwise.monitoring.effects import Response
from ringwise.monitoring.prediction_drift import Scores, psi
from ringwise.monitoring.profiles import Profile, weighted_rows
from ringwise.tables.table import Table

pytestmark = pytest.mark.filterwarnings("error::ringwise.RingwiseWarning")


def loans(seed, n_rows=1_500):
    """Default follows `balance`, and a rare `state`. `height` and `shop` are their idle twins."""
    rng = np.random.default_rng(seed)
    balance, height = rng.normal(size=(2, n_rows))
    state, shop = rng.choice(["frozen", "open", "new"], (2, n_rows), p=[0.05, 0.6, 0.35])
    X = pl.DataFrame({"balance": balance, "height": height, "state": state, "shop": shop})
    return X, balance + 5 * (state == "frozen") + rng.logistic(size=n_rows) > 3


def thinned(seed, scale=1.0):
    """Keep a tenth of the good loans, and give them ten times the weight."""
    X, y = loans(seed, 6_000)
    kept = y | (np.arange(len(y)) % 10 == 0)
    return X.filter(kept), y[kept], scale * np.where(y[kept], 1, 10)


def classifier():
    return AdaptiveClassifier("linear", random_state=0, n_jobs=1)


@cache
def fitted():
    return learned(classifier(), {n: loans(n) for n in range(4)})


@cache
def weighted(scale=1.0):
    model = classifier()
    for seed in range(4):
        X, y, weights = thinned(seed, scale)
        model.partial_fit(X, y, sample_weight=weights)
    return model


def found(model, X, **how):
    return model.check(X, **how).findings["column", "kind"].rows()


@pytest.mark.parametrize(
    ("used", "idle", "change", "kind"),
    [
        ("balance", "height", lambda column: column * 3, "unit"),
        ("balance", "height", lambda column: column + 0.7, "range"),
        ("state", "shop", lambda column: pl.when(column != "frozen").then(column), "blank"),
        ("state", "shop", lambda column: column.replace("frozen", "held"), "unknown"),
        ("state", "shop", lambda column: column.replace("frozen", "open"), "shares"),
    ],
)
def test_a_small_change_counts_only_where_it_moves_the_predictions(used, idle, change, kind):
    X, _ = loans(9)
    assert found(fitted(), X.with_columns(change(pl.col(used)))) == [(used, kind)]
    assert found(fitted(), X.with_columns(change(pl.col(idle)))) == []


def test_learning_warns_of_a_small_change_too():
    X, y = loans(9)
    with pytest.raises(InputError, match="'balance' seems to be in another unit"):
        fitted().partial_fit(X.with_columns(pl.col("balance") * 3), y, strict=True)


def test_the_effect_is_the_wasserstein_distance_of_the_predictions():
    before = np.random.default_rng(0).normal(size=(2_000, 1))
    response = Response(lambda table: np.nan_to_num(table.values) ** 2, Table.of_numbers(before))
    past, now = (Profile.of(Table.of_numbers(each)).columns[0] for each in (before, 2 * before))
    expected = wasserstein_distance(before[:, 0] ** 2, 4 * before[:, 0] ** 2) / response.spread
    assert response.effect(0, now, [past]).size == pytest.approx(expected, rel=0.1)


def test_predictions_that_change_while_every_column_stays():
    def month(seed, sign=1):
        a, noise = np.random.default_rng(seed).normal(size=(2, 800))
        b = sign * 0.95 * a + 0.3 * noise
        return np.column_stack([a, b]), a - b + 0.1 * np.roll(noise, 1) > 0.4

    model = learned(classifier(), {n: month(n) for n in range(4)})
    usual, odd = model.check(month(9)[0]), model.check(month(9, sign=-1)[0])
    assert usual.findings.is_empty()
    assert odd.findings["kind"].to_list() == ["predictions"]
    assert usual.psi < 0.1 < 0.5 < odd.psi
    assert "The predictions have another distribution" in repr(odd)


def test_psi_follows_the_textbook_formula():
    rng = np.random.default_rng(0)
    before, now = rng.normal(size=20_000), rng.normal(0.5, size=20_000)
    edges = [-np.inf, *np.quantile(before, np.arange(1, 10) / 10), np.inf]
    shares = np.histogram(now, edges)[0] / len(now)
    expected = np.sum((shares - 0.1) * np.log(shares / 0.1))
    assert psi(*map(Scores.unweighted, (now, before))) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("types", [(pl.Float32, pl.Float64), (pl.Float64, pl.Float32)])
def test_rounding_to_float32_is_no_change(types):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"rate": rng.choice([0.1, 0.7], 300), "fee": rng.choice([1.1e9, 3.3], 300)})
    model = AdaptiveRegressor(random_state=0, n_jobs=1).fit(X.cast(types[0]), X["rate"])
    assert found(model, X.cast(types[1])) == []


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_predict_checks_on_request(method):
    predict, X = getattr(fitted(), method), loans(9)[0]
    odd = X.with_columns(balance=None)
    np.testing.assert_array_equal(predict(X, strict=True), predict(X))
    with pytest.warns(RingwiseWarning, match="'balance' has gone blank") as caught:
        checked = predict(odd, check=True)
    np.testing.assert_array_equal(checked, predict(odd))
    assert caught[0].message.code == "changed-columns"
    with pytest.raises(InputError, match="without strict=True"):
        predict(odd, strict=True)


def test_a_weighted_model_accepts_the_population_and_a_like_sample(tmp_path):
    save(weighted(), tmp_path, predict_only=True)
    (X, y), (sample, _, weights), model = loans(9), thinned(9), load(tmp_path)
    assert found(model, X) == found(model, sample) == []
    assert found(model, sample, sample_weight=weights) == []
    assert found(model, X.with_columns(pl.col("balance") * 3)) == [("balance", "unit")]
    accuracy = model.check(sample, sample_weight=weights).expected["accuracy"]
    assert accuracy == pytest.approx(model.evaluate(X, y)["accuracy"], abs=0.02)


def test_label_warnings_follow_the_weights():
    model = learned(classifier(), {n: loans(n) for n in range(3)})
    X, y, weights = thinned(5)
    model.partial_fit(X, y, sample_weight=weights, strict=True)
    with pytest.raises(InputError, match="may not be ready"):
        weighted().partial_fit(X, y, sample_weight=np.where(y, 0.3, 10), strict=True)


@pytest.mark.parametrize("scale", [1e-5, 1e4])
def test_thresholds_do_not_depend_on_the_scale_of_the_weights(scale):
    for goal in ({"recall": 0.8}, {"precision": 0.9}):
        ours, theirs = (weighted(each).choose_threshold(**goal) for each in (scale, 1.0))
        assert ours[2:] == pytest.approx(theirs[2:], abs=0.02)


def test_one_heavy_row_is_too_little_for_a_threshold():
    model = classifier()
    for seed in range(2):
        X, y = loans(seed, 400)
        model.partial_fit(X, y, sample_weight=np.where(np.arange(400) == y.argmax(), 60, 1))
    with pytest.raises(InputError, match="at least 10 recent rows"):
        model.choose_threshold(recall=0.5)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 50), min_size=1, max_size=30).filter(any), st.integers(1, 200))
def test_rows_are_drawn_as_often_as_their_weight(weights, size):
    weights = np.array(weights, float)
    counts = np.bincount(weighted_rows(weights, size), minlength=len(weights))
    assert np.all(np.abs(counts - size * weights / weights.sum()) < 2)
    assert not counts[weights == 0].any()


def test_a_rare_spelling_is_warned_of_once():
    def month(seed, town):
        X, y = accounts(300, seed)
        return X.with_columns(X["town"].clone().scatter(0, town)), y

    model = classifier().partial_fit(*month(0, "York"))
    with pytest.warns(RingwiseWarning, match="'york'") as caught, model.deferred():
        learned(model, {f"month {n}": month(n, "york") for n in (1, 2)})
    assert len(caught) == 1
    model.partial_fit(*month(3, "York")).partial_fit(*month(4, "york"))
    with pytest.warns(RingwiseWarning, match="'HULL'"):
        model.partial_fit(*month(5, "HULL"))
