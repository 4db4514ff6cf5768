"""Scores, decisions, reasons and checks, as a Python user meets them."""

from datetime import date
from functools import cache

import numpy as np
import polars as pl
import pytest
from samples import accounts, blobs, both_estimators, learned
from sklearn.metrics import log_loss, precision_score, recall_score, roc_auc_score

from ringwise import AdaptiveClassifier, InputError, ModularClassifier, RingwiseWarning, load, save
from ringwise.inspection import checking
from ringwise.metrics.classification import ClassPredictions

pytestmark = pytest.mark.filterwarnings("error::ringwise.RingwiseWarning")

X, Y = accounts(2_000, 4)


@cache
def fitted(kind=AdaptiveClassifier):
    return learned(kind("linear", random_state=0), {n: accounts(800, n) for n in range(4)})


def settled(kind):
    """Leave out the date for a modular model, whose probabilities shift with it at first."""
    if kind is AdaptiveClassifier:
        return fitted(kind)
    months = {n: accounts(800, n) for n in range(4)}
    undated = {n: (rows.drop("opened"), y) for n, (rows, y) in months.items()}
    return learned(kind("linear", random_state=0), undated)


@both_estimators
def test_scores_are_for_the_rarer_class_unless_another_is_named(kind):
    model = fitted(kind)
    found, proba = model.evaluate(X, Y), model.predict_proba(X)
    assert found["roc_auc"] == pytest.approx(roc_auc_score(Y, proba[:, 1]))
    assert found["roc_auc"] > 0.78
    assert found["lift"] > 3 > model.evaluate(X, Y, positive="no")["lift"]
    with pytest.warns(RingwiseWarning, match="already learned rows of X, in batch '2'"):
        model.evaluate(*(part[100:] for part in accounts(800, 2)))


def test_a_named_class_is_remembered(tmp_path):
    model = learned(AdaptiveClassifier("linear"), {n: accounts(200, n) for n in range(2)})
    before = model.history_["lift"][1]
    save(model.set_positive("no").partial_fit(*accounts(200, 2)).rebuild(), tmp_path)
    assert load(tmp_path).history_["lift"][1] < 1.5 < before


@pytest.mark.parametrize("combiner", ["dcs", "bod", "bks", "vote"])
def test_modular_probabilities_beat_the_class_shares_and_keep_the_classes(combiner):
    model = ModularClassifier(combiner=combiner, random_state=0)
    proba = learned(model, {n: accounts(300, n) for n in range(3)}).predict_proba(X)
    assert log_loss(Y, proba) < 0.95 * log_loss(Y, np.full(len(Y), np.mean(Y == "yes")))
    assert model.classes_[proba.argmax(axis=1)].tolist() == model.predict(X).tolist()


@both_estimators
def test_decisions_meet_their_goal_on_the_next_batch(kind):
    model = settled(kind)
    assert recall_score(Y, model.decide(X, recall=0.8), pos_label="yes") == pytest.approx(0.8, 0.1)
    precise = model.decide(X, precision=0.5)
    assert precision_score(Y, precise, pos_label="yes") == pytest.approx(0.5, abs=0.08)

    def cost(said):
        return np.sum((said == "yes") & (Y == "no")) + 10 * np.sum((said == "no") & (Y == "yes"))

    assert cost(model.decide(X, costs=(1, 10))) < 0.7 * cost(model.predict(X))
    scores, top = model.predict_proba(X)[:, 1], model.decide(X, top=40) == "yes"
    assert top.sum() == 40
    assert scores[top].min() >= scores[~top].max()
    assert ((model.decide(X, threshold=0.3) == "yes") == (scores >= 0.3)).all()


def test_a_threshold_rests_on_answers_from_before_learning():
    model, scores, truth = AdaptiveClassifier("forest", random_state=0), [], []
    for month in range(3):
        rows, y = accounts(300, month)
        if month:
            scores, truth = [*scores, *model.predict_proba(rows)[:, 1]], [*truth, *(y == "yes")]
        model.partial_fit(rows, y)
    chosen, positives = model.choose_threshold(recall=0.8), np.sort(np.array(scores)[truth])
    assert chosen.threshold == positives[-int(np.ceil(0.8 * len(positives)))]
    assert chosen.precision == precision_score(truth, np.array(scores) >= chosen.threshold)


@both_estimators
def test_a_first_batch_decides_by_held_out_answers(kind):
    models = (kind("forest", random_state=seed).fit(*accounts(1_500, 3)) for seed in range(4))
    recalls = [recall_score(Y, model.decide(X, recall=0.8), pos_label="yes") for model in models]
    assert np.mean(recalls) == pytest.approx(0.8, 0.15)  # one seed holds out too few rows


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({}, "exactly one"),
        ({"top": 3, "recall": 0.5}, "exactly one"),
        ({"recall": 80}, "recall must be a number"),
        ({"top": 0.1}, "top must be a whole number"),
        ({"costs": (1, -1)}, "two numbers above 0"),
        ({"precision": 0.99, "positive": "maybe"}, "no class 'maybe'"),
    ],
)
def test_a_bad_goal(goal, message):
    with pytest.raises(InputError, match=message):
        fitted().decide(X, **goal)


def test_goals_that_cannot_be_had():
    rng = np.random.default_rng(0)
    noise = AdaptiveClassifier("linear", random_state=0)
    noise.fit(rng.random((900, 2)), rng.random(900) < 0.2, batches=np.arange(900) % 3)
    with pytest.raises(InputError, match=r"cannot be had\. The best"):
        noise.choose_threshold(precision=0.9)
    with pytest.raises(InputError, match="at least 10 recent rows"):
        AdaptiveClassifier("linear").fit(*blobs([1, 2], 30)).choose_threshold(recall=0.5)
    with pytest.raises(InputError, match=r"3 classes\. Name the one"):
        AdaptiveClassifier("linear").fit(*blobs([1, 2, 3])).decide([[0, 0]], top=1)


@both_estimators
def test_reasons_add_up_and_are_the_same_alone(kind):
    model, rows = fitted(kind), X[:20].with_columns(town=pl.Series(["Atlantis", None] * 10))
    lines = model.reasons(rows)
    assert lines.columns == ["row", "column", "value", "effect", "base"]
    sums = lines.group_by("row").agg(total=pl.sum("effect") + pl.first("base")).sort("row")
    np.testing.assert_allclose(sums["total"], model.predict_proba(rows)[:, 1], atol=1e-12)
    assert model.reasons(rows[7], 2).drop("row").equals(lines.filter(row=7)[:2].drop("row"))
    values = dict(lines.filter(row=1).select("column", "value").rows())
    assert values == {k: v and str(v) for k, v in rows.row(1, named=True).items()}
    np.testing.assert_allclose(model.reasons(rows, of="no")["effect"], -lines["effect"], atol=1e-9)


def test_among_many_classes_the_predicted_one_is_explained():
    rows, y = blobs([1, 2, 3], 90)
    model = AdaptiveClassifier("linear", random_state=0).fit(rows, y)
    lines = model.reasons(rows[:3])
    totals = lines["effect"].to_numpy().reshape(3, 2).sum(axis=1) + lines["base"].to_numpy()[::2]
    np.testing.assert_allclose(totals, model.predict_proba(rows[:3]).max(axis=1))


@both_estimators
def test_importances_rank_the_columns(kind):
    model = fitted(kind)
    assert model.feature_importances_.sum() == pytest.approx(1)
    ranked = model.feature_names_in_[np.argsort(-model.feature_importances_)]
    assert ranked[:2].tolist() == ["debt", "plan"]


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({}, []),
        ({"opened": pl.col("opened").dt.offset_by("9y")}, []),
        ({"opened": pl.lit(date(1970, 1, 1))}, [("opened", "range")]),
        ({"debt": None}, [("debt", "blank")]),
        ({"plan": pl.when(pl.col("age") < 50).then("plan")}, [("plan", "blank")]),
        ({"plan": pl.lit("plus")}, [("plan", "constant")]),
        ({"debt": pl.col("debt") / 100}, [("debt", "unit")]),
        ({"debt": pl.col("debt") + 300}, [("debt", "range")]),
        ({"plan": "tariff " + pl.col("plan")}, [("plan", "unknown")]),
        (
            {"plan": pl.when(pl.col("age") < 20).then("plan").otherwise(pl.lit("plus"))},
            [("plan", "shares")],
        ),
        ({"age": "debt", "debt": "age"}, [("debt", "swapped"), ("age", "swapped")]),
        ({"age": None, "debt": 0}, [("debt", "constant"), ("age", "blank")]),
    ],
)
def test_check_names_what_changed_the_weightiest_first(change, found):
    assert fitted().check(X.with_columns(**change)).findings["column", "kind"].rows() == found


def test_the_unit_of_a_column_of_mostly_zeros_rests_on_few_numbers():
    def rows(rare):
        return np.column_stack([np.arange(500) % 7, np.where(np.arange(500) % 40, 0, rare)])

    model = AdaptiveClassifier("linear").fit(rows(1), np.arange(500) % 2)
    assert model.check(rows(7)).findings.is_empty()
    assert model.check(rows(100)).findings["kind"].to_list() == ["unit"]


def test_a_few_rows_are_no_distribution():
    assert fitted().check(X[:1].with_columns(debt=None)).findings.is_empty()
    assert all(fitted().check(X[at : at + 40]).findings.is_empty() for at in range(0, 800, 40))


@both_estimators
def test_expected_scores_follow_harder_rows(kind):
    model, hard = settled(kind), (X["debt"] > 540).to_numpy()
    for rows, y in ((X, Y), (X.filter(hard), Y[hard])):
        expected, true = model.check(rows).expected, model.evaluate(rows, y)
        for name in ("accuracy", "roc_auc"):
            assert expected[name] == pytest.approx(true[name], abs=0.06)


def test_calibration_corrects_probabilities_that_are_tilted():
    model = AdaptiveClassifier("linear", class_weight="balanced", random_state=0)
    learned(model, {n: accounts(800, n) for n in range(4)})
    assert model.check(X).expected["lift"] == pytest.approx(model.evaluate(X, Y)["lift"], rel=0.15)


@both_estimators
def test_a_predict_only_copy_checks_decides_and_gives_reasons(kind, tmp_path):
    model = fitted(kind)
    save(model, tmp_path, predict_only=True)
    copy, rows = load(tmp_path), X.with_columns(age=None)
    assert copy.choose_threshold(recall=0.7) == model.choose_threshold(recall=0.7)
    assert copy.reasons(X[:3]).equals(model.reasons(X[:3]))
    assert copy.check(rows).expected == model.check(rows).expected
    assert copy.check(rows).findings.equals(model.check(rows).findings)


def test_a_check_calibrates_by_the_weights_of_recent_rows():
    said, luck = np.random.default_rng(0).random((2, 20_000))
    truth = (luck < said).astype(np.int32)
    every = ClassPredictions(
        np.arange(2), truth, np.column_stack([1 - said, said]), 10.0 - 9 * truth
    )
    thinned = every.take((truth == 1) | (np.arange(len(truth)) % 10 == 0))
    chances = np.array([0.1, 0.5, 0.9])
    np.testing.assert_allclose(checking._calibrated(chances, thinned, 1), chances, atol=0.03)
