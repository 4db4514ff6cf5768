"""Lag features: their values, that they never leak, and that every edit stays exact."""

import pickle
import warnings
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ringwise
from ringwise import AdaptiveClassifier, AdaptiveRegressor, InputError, RingwiseWarning

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")


def month(number, n_shops=30, seed=0, dated=True, rows_each=1):
    """Shops have a level of sales that no column shows. About a fifth of them skip each month."""
    random = np.random.default_rng([seed, number])
    shops = np.repeat(np.flatnonzero(random.random(n_shops) < 0.8), rows_each)
    level, usual_price = np.random.default_rng(0).uniform(20, 200, (2, n_shops))[:, shops]
    change = random.normal(0, 0.1, len(shops))
    X = pl.DataFrame(
        {
            "shop": [f"shop-{shop:04}" for shop in shops],
            "price": usual_price * (1 + change),
            "display": random.choice(["aisle", "door"], len(shops)),
        }
    )
    if dated:
        X = X.with_columns(day=date(2020 + number // 12, 1 + number % 12, 1))
    return X, level * np.exp(-2 * change + random.normal(0, 0.05, len(shops)))


def fitted(batches, **parameters):
    """`batches` maps names to (X, y), or is a list of such pairs."""
    usual = {"entity_columns": ["shop"], "id_column": "shop", "random_state": 0, "n_jobs": 1}
    model = AdaptiveRegressor(**usual | parameters)
    with model.deferred():
        for name, (X, y) in batches.items() if isinstance(batches, dict) else enumerate(batches):
            model.partial_fit(X, y, batch=name)
    return model


def recomputed(batches, row, time, origin, delay):
    """Compute one row's features from all the rows, without running means."""
    past = pl.concat(X.with_columns(y=y, t=t) for t, (X, y) in enumerate(batches[: origin + 1]))
    past = past.filter(shop=row["shop"])

    def mean(column, until, half_life=1e-2):  # so short a half-life gives the last batch's mean
        own = past.filter(pl.col("t") <= until)
        weights = 0.5 ** ((own["t"].max() - own["t"].to_numpy()) / half_life) if len(own) else ()
        return np.average(own[column], weights=weights) if len(own) else np.nan

    known = origin - delay
    last, recent, then = mean("y", known), mean("y", known, 2), mean("y", known - 12, 2)
    year_before = mean("y", time - 12) if time - 12 in past["t"] else np.nan
    seen = past["t"].max() if len(past) else np.nan
    price, usual_price = mean("price", origin), mean("price", origin, 4)
    return {
        "outcome, last known value": last,
        "outcome, recent mean": recent,
        "outcome, long-term mean": mean("y", known, 8),
        "outcome, last value less recent mean": last - recent,
        "outcome, a year before": year_before,
        "outcome, seasonal forecast": year_before * (recent / then if then > 0 else 1),
        "shop, months since last seen": time - seen,
        "shop, recent number of rows": np.sum(0.5 ** ((seen - past["t"].to_numpy()) / 8)) or np.nan,
        "price, last month": price,
        "price, recent mean": usual_price,
        "price, change from last month": row["price"] - price,
        "price, change from recent mean": row["price"] - usual_price,
    }


@pytest.mark.parametrize(("delay", "ahead", "rows_each"), [(0, 1, 1), (2, 3, 2)])
def test_features_equal_a_plain_recomputation(delay, ahead, rows_each):
    batches = [month(number, 8, rows_each=rows_each) for number in range(16)]
    model = fitted(batches, outcome_delay=delay, horizon=ahead)
    for time, origin in (15 + ahead, 15), (15, 14), (3, 2):
        X = month(time, 10, seed=1)[0]  # two of these shops are new
        expected = pl.DataFrame([recomputed(batches, r, time, origin, delay) for r in X.to_dicts()])
        found = model.lag_features(X).select(expected.columns)
        np.testing.assert_allclose(found.to_numpy(), expected.to_numpy(), rtol=1e-4, atol=1e-3)


def test_a_changed_category_is_marked_and_entities_are_tracked_together_and_alone():
    X = pl.DataFrame({"shop": [*"aabb"], "item": [*"xyxy"], "display": ["door"] * 4})
    model = fitted([(X, [1, 2, 3, 6])], entity_columns=["shop", "item"], id_column=None)
    rows = {"shop": [*"abc"], "item": [*"yyx"], "display": ["door", "aisle", "door"]}
    found = model.lag_features(pl.DataFrame(rows)).to_dict(as_series=False)
    assert found["display, changed since last batch"] == [0, 1, None]
    assert found["outcome by shop and item, last known value"] == [2, 6, None]
    assert found["outcome by shop, last known value"] == [1.5, 4.5, None]
    assert found["outcome by item, last known value"] == [4, 4, 2]


@settings(max_examples=8)
@given(st.integers(1, 3), st.integers(0, 2), st.integers(1, 99), st.booleans())
def test_no_later_batch_or_unknown_label_changes_a_rows_features(position, delay, seed, dated):
    batches = [month(number, 8, dated=dated) for number in range(5)]
    changed = [month(number, 9, seed, dated) for number in range(5)]
    late = [(X, y + seed) for X, y in batches]
    known = max(position - delay, 0)
    other = [*batches[:known], *late[known:position], *changed[position:]]
    X, ahead = batches[position][0], position - 4
    features = [
        fitted(each, outcome_delay=delay).lag_features(X, ahead=ahead) for each in (batches, other)
    ]
    assert features[0].equals(features[1])
    assert features[0]["price, recent mean"].null_count() < len(X)


def test_training_rows_get_the_features_that_they_were_predicted_with():
    batches = [month(number) for number in range(4)]
    before, after = fitted(batches[:3], outcome_delay=1), fitted(batches, outcome_delay=1)
    table = after._model.rows(after._model.log.held[-1]).table
    trained = table.values[np.argsort(table.values[:, 0]), 4:]
    np.testing.assert_array_equal(trained, before.lag_features(batches[3][0]).to_numpy())


@pytest.mark.parametrize("dated", [True, False])
def test_a_pending_batch_gets_the_same_answers_after_it_is_learned(dated):
    model, (X, _) = fitted([month(n, dated=dated) for n in range(4)]), month(4, dated=dated)
    before, fingerprint = model.predict_interval(X), model.fingerprint_
    model.partial_fit(X, None)
    np.testing.assert_array_equal(model.predict_interval(X), before)
    np.testing.assert_array_equal(model.predict_interval(X.reverse()), before[::-1])
    np.testing.assert_array_equal(model.predict_interval(X[:5], ahead=0), before[:5])
    assert not np.array_equal(model.predict_interval(X, ahead=1), before)
    assert model.fingerprint_ != fingerprint


def test_scores_use_only_the_outcomes_that_were_known():
    batches = [month(number) for number in range(5)]
    known = fitted([*batches[:3], (batches[3][0], None)], outcome_delay=1)
    history = fitted(batches, outcome_delay=1).history_["rmse"]
    assert history[:2].null_count() == 2
    assert history[4] == pytest.approx(known.evaluate(*batches[4])["rmse"], rel=1e-9)


def test_too_many_pending_batches_are_warned_of():
    batches = [month(0), month(1), *((month(number)[0], None) for number in (2, 3, 4))]
    model = fitted(batches[:2], outcome_delay=1)
    with warnings.catch_warnings(action="error"):
        model.partial_fit(*batches[2]).predict(batches[3][0])
        model.partial_fit(*batches[3]).predict(batches[3][0])
    for work in (lambda: model.predict(batches[4][0]), lambda: model.partial_fit(*batches[4])):
        with pytest.warns(RingwiseWarning, match="outcome_delay=2"):
            work()


def without_shop(batches, shop):
    kept = [X["shop"] != shop for X, _ in batches]
    return [(X.filter(rows), y[rows]) for (X, y), rows in zip(batches, kept, strict=True)]


@pytest.mark.parametrize("parameters", [{}, {"outcome_delay": 1, "horizon": 2}], ids=str)
def test_every_edit_gives_the_model_of_the_edited_batches(parameters):
    batches, X = [month(number) for number in range(5)], month(5)[0]
    named = dict(enumerate(batches))

    def check(model, expected, **more):
        expected = fitted(expected, **parameters | more)
        assert model.fingerprint_ == expected.fingerprint_
        np.testing.assert_array_equal(model.predict_interval(X), expected.predict_interval(X))

    model = fitted(batches[:1], **parameters)
    for name in (1, 2, 4):
        model.partial_fit(batches[name][0], None if name == 2 else batches[name][1], batch=name)
    model.update_labels(batches[2][0]["shop"], batches[2][1], batch=2)
    check(model.partial_fit(*batches[3], batch=3, before=4), batches)
    check(model.forget_rows(["shop-0003"]), erased := without_shop(batches, "shop-0003"))
    check(model.forget(4), erased[:4])
    halves = [fitted({name: named[name] for name in part}, **parameters) for part in ([0, 1], [2])]
    check(ringwise.merge(halves), batches[:3])
    plain = fitted(batches[:3], entity_columns=None)
    check(plain.set_params(entity_columns=["shop"], **parameters).rebuild(), batches[:3])


def test_a_forgotten_or_expired_batch_leaves_no_trace_in_the_features():
    batches, X = [month(number, dated=False) for number in range(4)], month(4, dated=False)[0]
    rest = fitted([batches[0], *batches[2:]])
    assert fitted(batches).forget(1).lag_features(X).equals(rest.lag_features(X))
    model = fitted(batches[:1], max_batches=2)
    for batch in batches[1:]:
        model.partial_fit(*batch)
    assert model.lag_features(X).equals(fitted(batches[2:]).lag_features(X))


def test_an_erased_entity_leaves_none_of_its_values_in_the_folder(tmp_path):
    batches = []
    for X, y in map(month, range(4)):
        is_marked = (X["shop"] == "shop-0003").to_numpy()
        price = np.where(is_marked, 77.015625, X["price"])
        batches.append((X.with_columns(price=price), np.where(is_marked, 123.015625, y)))
    model = fitted(batches)
    key = model._model.projection.lags.observe(model.schema_.read([["shop-0003", 0, "", None]]))
    numbers = [key.keys[0, 0], *np.float32(values := [77.015625, 123.015625]), *np.float64(values)]
    # A large array is stored in binary, and a small one as JSON.
    traces = [[b"shop-0003"], *([n.tobytes(), str(n.item()).encode()] for n in numbers)]

    def found():
        ringwise.save(model, tmp_path)
        stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*.*"))
        return [any(form in stored for form in forms) for forms in traces]

    assert found() == [True] * len(traces)
    model.forget_rows(["shop-0003"])
    assert not any(found())


def test_copies_need_only_the_raw_row(tmp_path):
    model = fitted([month(number) for number in range(14)], horizon=2)
    X = pl.concat([month(number)[0] for number in (13, 14, 15)])
    ringwise.save(model, tmp_path / "whole")
    ringwise.save(model, tmp_path / "copy", predict_only=True)
    whole, copy = (ringwise.load(tmp_path / name) for name in ("whole", "copy"))
    for other in whole, copy, pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(other.predict(X), model.predict(X))
        assert other.predict(X[-1:].to_dicts())[0] == model.predict(X)[-1]
    with pytest.warns(RingwiseWarning, match="further in the past"):
        copy.predict(month(5)[0])
    assert whole.partial_fit(*month(14)).fingerprint_ == model.partial_fit(*month(14)).fingerprint_


@pytest.fixture(scope="module")
def shops():
    return fitted([month(number, 400) for number in range(6)])


def test_history_helps_and_reasons_name_it_and_add_up(shops):
    X, y = month(6, 400)
    plain = fitted([month(n, 400) for n in range(6)], entity_columns=None, id_column=None)
    assert shops.evaluate(X, y)["rmse"] < 0.7 * plain.evaluate(X, y)["rmse"]
    reasons = shops.reasons(X[:20])
    totals = reasons.group_by("row", maintain_order=True).agg(pl.sum("effect") + pl.first("base"))
    np.testing.assert_allclose(totals["effect"], shops.predict(X[:20]), rtol=1e-5)
    assert "price, change from recent mean" in reasons["column"]
    coded = shops.reasons(
        X[:20], reason_codes={"shop": "S", "price": "P", "display": "D", "day": "D"}
    )
    assert set(coded.filter(pl.col("column").str.starts_with("price"))["code"]) == {"P"}
    assert shops.feature_importances_[:2].sum() > 0.9


def test_every_method_takes_ahead(shops):
    X, y = month(6, 400)
    undated = X.with_columns(day=None)
    for ahead in (1, np.ones(len(X), int)):
        assert shops.lag_features(undated, ahead=ahead).equals(shops.lag_features(X))
    for name, arguments in [
        *((name, [X[:3]]) for name in ("predict", "predict_interval", "explain", "reasons")),
        *((name, [X, y]) for name in ("score", "evaluate")),
        ("evaluate_by", [X, y, "display"]),
        ("check", [X]),
    ]:
        with pytest.warns(RingwiseWarning, match="lie 4 batches ahead.*horizon=4"):
            getattr(shops, name)(*arguments, ahead=4)
    for ahead in (1.5, "next", [1, 2], None.__class__):
        with pytest.raises(InputError, match="ahead"):
            shops.predict(X, ahead=ahead)


def test_intervals_widen_with_the_distance():
    steps = np.random.default_rng(0).normal(size=(14, 150))
    X = pl.DataFrame({"shop": [f"shop-{shop}" for shop in range(150)]})
    model = fitted([(X, y) for y in steps.cumsum(axis=0)], horizon=4)
    widths = [np.diff(model.predict_interval(X, ahead=ahead)).mean() for ahead in (1, 2, 3, 4)]
    assert widths == sorted(widths)
    assert widths[3] > 1.3 * widths[0]


def test_monotone_constraints_hold_although_lags_use_the_column():
    batches = [month(number, 300) for number in range(5)]
    # Sales fall as the price rises, so only the constraint can make the prediction rise.
    model, X = fitted(batches, monotonic_cst={"price": 1, "day": -1}), month(5, 300)[0]
    for changed, sign in (pl.col("price") * 1.1, 1), (pl.col("day").dt.offset_by("-2mo"), 1):
        assert np.all(sign * (model.predict(X.with_columns(changed)) - model.predict(X)) >= 0)


def test_with_an_exposure_the_lags_are_rates_and_predictions_stay_proportional():
    batches = [(X, y * X["price"].to_numpy()) for X, y in map(month, range(4))]
    model, (X, y) = fitted(batches, exposure_column="price"), month(3)
    rates = model.lag_features(X, ahead=1)["outcome per unit, last known value"]
    np.testing.assert_allclose(rates, y, rtol=1e-6)
    doubled = model.predict(X.with_columns(pl.col("price") * 2))
    np.testing.assert_allclose(doubled, 2 * model.predict(X))


def test_a_classifier_tracks_the_share_of_each_class():
    model = AdaptiveClassifier(entity_columns="shop", random_state=0)
    X = pl.DataFrame({"shop": [*"aabb"] * 10})
    model.partial_fit(X, [*"xxxy"] * 10)
    assert model.lag_features(X[1:3])["share of y, last known value"].to_list() == [0, 0.5]
    model.partial_fit(X, [*"xzyy"] * 10)
    assert model.lag_features(X[1:3])["share of z, last known value"].to_list() == [0.5, 0]
    assert model.predict(X[3:4], ahead=1).tolist() == ["y"]


def test_recurring_ids_are_pointed_out_once():
    model, (X, y) = AdaptiveRegressor(id_column="shop"), zip(*map(month, range(5)), strict=True)
    with pytest.warns(RingwiseWarning) as caught:
        model.fit(pl.concat(X), np.concatenate(y), batches=pl.concat(X)["day"])
    (said,) = [each.message for each in caught if each.message.code == "recurring-entities"]
    assert "set_params(entity_columns=['shop']).rebuild()" in str(said)
    with pytest.raises(InputError, match="entity_columns"):
        model.lag_features(month(5)[0])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"entity_columns": ["shops"]}, "Did you mean 'shop'"),
        ({"entity_columns": 1.5}, "must be a list"),
        ({"horizon": 0}, "horizon must be"),
        ({"outcome_delay": 0.5}, "outcome_delay must be"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        AdaptiveRegressor(**parameters).fit(*month(0))


def test_an_id_keeps_its_history_however_it_is_spelled():
    ids = np.arange(1005, 1035)
    spellings = [ids, ids * 1.0, ids.astype(str), (ids * 1.0).astype(str)]
    tables = [{"shop": shops, "price": ids * at} for at, shops in enumerate(spellings)]
    model = fitted([(X, ids) for X in tables], id_column=None)
    for X in tables:
        counts = model.lag_features(X)["shop, recent number of rows"]
        np.testing.assert_allclose(counts, np.sum(0.5 ** (np.arange(4) / 8)), rtol=1e-6)


def test_a_horizon_that_cannot_be_trained_is_not_advised(shops):
    with pytest.warns(RingwiseWarning, match="or check how far ahead"):
        shops.predict(month(1_500)[0])


def test_a_backtest_with_an_empty_list_of_entities_has_no_naive_forecasts():
    batches = {number: month(number) for number in range(2)}
    result = ringwise.backtest(batches, task="regression", entity_columns=[], n_jobs=1)
    assert result.methods == ["adaptive", "boosting", "mean"]


def test_rebuilding_with_a_delay_scores_every_batch_again():
    batches = [month(number) for number in range(4)]
    model = fitted(batches).set_params(outcome_delay=1).rebuild()
    assert model.history_["rmse"].equals(fitted(batches, outcome_delay=1).history_["rmse"])
