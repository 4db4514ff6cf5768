"""Segments and champions in Python."""

from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fairlearn import metrics as fair
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import accounts, customers
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, log_loss, precision_score, roc_auc_score

from ringwise import AdaptiveClassifier, AdaptiveRegressor, InputError, RingwiseWarning
from ringwise.inspection.validation.segments import Bins, segments_of

X, Y = accounts(1_500, 5)
X = X.with_columns(sex=pl.Series(np.random.default_rng(1).choice(["f", "m", ""], len(X))))


def trained(*dropped):
    model = AdaptiveClassifier("linear", random_state=0)
    for month in range(3):
        rows, labels = accounts(500, month)
        model.partial_fit(rows.drop("opened", *dropped), labels)
    return model


@pytest.fixture(scope="module")
def model():
    return trained()


def overall(result):
    lines = result.differences.to_dicts()
    return {line["metric"]: line for line in lines if line["column"] is None}


@pytest.mark.parametrize("weights", [None, np.random.default_rng(0).uniform(0.2, 3, len(X))])
@pytest.mark.parametrize("rule", [{}, {"threshold": 0.2}, {"top": 200}, {"recall": 0.8}])
def test_the_figures_equal_fairlearns(model, rule, weights):
    lines = model.evaluate_by(X, Y, ["plan", "town"], sample_weight=weights, **rule)
    flagged = (model.decide(X, **rule) if rule else model.predict(X)) == "yes"
    functions = {
        "flag_rate": fair.selection_rate,
        "false_positive_rate": fair.false_positive_rate,
        "false_negative_rate": fair.false_negative_rate,
        "precision": precision_score,
        "accuracy": accuracy_score,
    }
    scores = {"predicted": fair.mean_prediction, "roc_auc": roc_auc_score, "log_loss": log_loss}
    for column in ("plan", "town"):
        own, given = lines.filter(column=column), {"sensitive_features": X[column].to_numpy()}
        for metrics, said in (functions, flagged), (scores, model.predict_proba(X)[:, 1]):
            weighted = {name: {"sample_weight": weights} for name in metrics}
            frame = fair.MetricFrame(
                metrics=metrics, y_true=Y == "yes", y_pred=said, sample_params=weighted, **given
            ).by_group
            assert own["value"].to_list() == frame.index.to_list()
            np.testing.assert_allclose(own.select(*metrics), frame)
        ratio = fair.demographic_parity_ratio(Y == "yes", flagged, sample_weight=weights, **given)
        assert (own["flag_ratio"].min(), own["flag_ratio"].max()) == pytest.approx((ratio, 1))
    for name in [name.removesuffix("_low") for name in lines.columns if name.endswith("_low")]:
        assert lines[name].is_between(lines[f"{name}_low"], lines[f"{name}_high"]).all()


def test_blanks_are_a_segment_of_a_column_that_the_model_does_not_use(model):
    lines = model.evaluate_by(X, Y, "sex")
    assert lines["value"].to_list() == ["f", "m", None]
    assert lines["rows"].to_list() == [(X["sex"] == value).sum() for value in ("f", "m", "")]
    assert lines["observed"][2] == pytest.approx(np.mean(Y[X["sex"] == ""] == "yes"))
    frame, ways = X.to_pandas(), [X["sex"], {"sex": X["sex"].to_list()}, X.select("sex")]
    for by in (*ways, frame["sex"], frame["sex"].astype("category"), frame[["sex"]]):
        assert model.evaluate_by(frame, Y, by).equals(lines)
    assert model.evaluate_by(X, Y, X["sex"].to_list()).drop("column").equals(lines.drop("column"))


def test_a_small_segment_is_marked_and_does_not_set_the_highest_rate(model):
    ranks = model.predict_proba(X)[:, 1].argsort().argsort()
    by = np.select([ranks >= len(X) - 3, ranks < 100], ["few", "safe"], "usual")
    lines = model.evaluate_by(X, Y, by, sample_weight=np.full(len(X), 1e3))
    assert lines["too_small"].to_list() == [True, True, False]
    assert lines["flag_ratio"].to_list() == pytest.approx([1 / lines["flag_rate"][2], 0, 1])


def test_a_segment_without_weight_has_no_figures(model):
    lines = model.evaluate_by(X, Y, "plan", sample_weight=1.0 * (X["plan"] != "plus").to_numpy())
    assert lines.filter(value="plus").select("observed", "too_small").row(0) == (None, True)


def test_bins_cut_only_numbers_and_dates(model):
    lines = model.evaluate_by(X, Y, ["age", "opened", "plan"], bins=2)
    assert lines["value"].str.contains(" to ").to_list() == [True] * 4 + [False] * 3
    assert lines["value"][2].startswith(str(X["opened"].min()))
    assert len(model.evaluate_by(X, Y, "age")) == X["age"].n_unique()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.none() | st.sampled_from([0.0, 1.0]) | st.floats(-1e9, 1e9)), st.integers(2, 6))
def test_ranges_divide_the_rows_and_have_distinct_names(cells, bins):
    segments = segments_of({"x": pl.Series(cells, dtype=pl.Float64)}, Bins.of(bins))
    assert sorted(row for each in segments for row in each.rows) == list(range(len(cells)))
    values = [[cells[row] for row in each.rows] for each in segments if each.value is not None]
    assert len(values) <= bins
    assert all(max(one) < min(other) for one, other in pairwise(values))
    assert len({each.value for each in segments}) == len(segments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "towns"}, "Did you mean 'town'"),
        ({"by": np.arange(99)}, "99 values, but X has 1,500 rows"),
        ({"by": "age", "bins": 1}, "bins must be a whole number"),
        ({"by": "age", "top": 3, "threshold": 0.5}, "exactly one"),
    ],
)
def test_bad_arguments_are_named(model, arguments, message):
    with pytest.raises(InputError, match=message):
        model.evaluate_by(X, Y, **arguments)


def test_among_three_classes_flags_need_a_class():
    (rows, y), (new, labels) = (customers(300, n, labels=("a", "b", "c")) for n in (0, 1))
    model = AdaptiveClassifier("linear", random_state=0).fit(rows, y)
    assert "flag_rate" not in model.evaluate_by(new, labels, "town").columns
    (line,) = model.evaluate_by(new, labels, None, positive="c").to_dicts()
    assert line["flag_rate"] == pytest.approx(np.mean(model.predict(new) == "c"))
    result = model.evaluate_against(new, labels, labels)
    assert (
        result.disagreements["row"].to_list()
        == np.flatnonzero(model.predict(new) != labels).tolist()
    )
    with pytest.raises(InputError, match="Name the class"):
        model.evaluate_against(new, labels, new["spend"])


def test_a_weaker_champion_is_found_out(model):
    weaker = trained("debt")
    result = model.evaluate_against(X, Y, weaker, by="plan", recall=0.8)
    auc = overall(result)["roc_auc"]
    assert (auc["model"], auc["champion"]) == tuple(
        m.evaluate(X, Y)["roc_auc"] for m in (model, weaker)
    )
    assert 0 < auc["low"] < auc["difference"] < auc["high"]
    assert result.differences.filter(metric="log_loss")["better"].to_list() == ["model"] * 4
    ours, theirs = model.decide(X, recall=0.8), weaker.decide(X, recall=0.8)
    assert result.disagreements["row"].to_list() == np.flatnonzero(ours != theirs).tolist()
    assert result.disagreements["champion_prediction"].to_list() == theirs[ours != theirs].tolist()


def test_a_model_does_not_differ_from_its_own_scores_on_any_scale(model):
    proba = model.predict_proba(X)[:, 1]
    points = X.with_columns(points=600 - 50 * np.log(proba / (1 - proba)))
    decisions = model.decide(X, threshold=0.2)
    expected = {"log_loss": [1, 1, 0, 0, 0], "roc_auc": [1, 1, 1, 0, 0], "flag_rate": [1] * 5}
    champions = model, proba, "points", decisions, decisions == "yes"
    for at, against in enumerate(champions):
        result = model.evaluate_against(points, Y, against, threshold=0.2)
        assert result.disagreements.is_empty()
        assert result.differences["difference"].abs().max() < 1e-7
        assert all((name in overall(result)) == has[at] for name, has in expected.items())


def test_rows_that_the_champion_did_not_score_are_left_out_for_both(model):
    scores = np.where(X["plan"] == "trial", np.nan, 0.2)
    with pytest.warns(RingwiseWarning, match="is blank in"):
        result = model.evaluate_against(X, Y, scores, by="plan")
    kept = ~np.isnan(scores)
    assert (
        overall(result)["log_loss"]["model"] == model.evaluate(X.filter(kept), Y[kept])["log_loss"]
    )
    assert set(result.differences["value"]) == {None, "basic", "plus"}
    assert kept[result.disagreements["row"]].all()


def test_probabilities_of_the_other_class_are_questioned(model):
    with pytest.warns(RingwiseWarning, match="ranks those rows lowest"):
        model.evaluate_against(X, Y, model.predict_proba(X)[:, 0])
    with pytest.raises(InputError, match=r"must hold numbers or the classes, but it holds '[HLY]"):
        model.evaluate_against(X, Y, "town")


def test_a_scikit_learn_champion_and_a_regressor():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(900, 2)), columns=["a", "b"])
    y = (3 * rows["a"] + rng.normal(size=900)).to_numpy()
    old, new = rows[:600], rows[600:]
    other = LogisticRegression().fit(old, y[:600] > 1)
    model = AdaptiveClassifier("linear").fit(old, y[:600] > 1)
    found = overall(model.evaluate_against(new, y[600:] > 1, other))["log_loss"]
    assert found["champion"] == pytest.approx(log_loss(y[600:] > 1, other.predict_proba(new)))
    regressor = AdaptiveRegressor(random_state=0).fit(old, y[:600])
    result = regressor.evaluate_against(new, y[600:], np.zeros(300), by="b", bins=2)
    assert overall(result)["rmse"]["champion"] == pytest.approx(np.sqrt(np.mean(y[600:] ** 2)))
    assert overall(result)["rmse"]["better"] == "model"
    assert result.disagreements.is_empty()
    lines = regressor.evaluate_by(new, y[600:], new["a"] > 0)
    assert lines["value"].to_list() == ["False", "True"]
    assert lines["observed"][1] == pytest.approx(y[600:][new["a"] > 0].mean())
    with pytest.raises(InputError, match="cannot be compared"):
        regressor.evaluate_against(new, y[600:], model)
    with pytest.raises(InputError, match="makes no decisions"):
        regressor.evaluate_by(new, y[600:], "a", threshold=0.5)
