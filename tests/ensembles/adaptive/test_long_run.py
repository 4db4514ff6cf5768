"""The long-run expert, and the choice of what else is worth training."""

import copy

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import halves, learned
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import ringwise
from ringwise import AdaptiveClassifier, AdaptiveRegressor, ModularClassifier
from ringwise.ensembles.adaptive.long_run import retraining_steps
from ringwise.ensembles.adaptive.objectives import BrierScore
from ringwise.estimators.base import model_of
from ringwise.experts.boosting.stack import Stack
from ringwise.log.log import BatchInfo, Log

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")


def orders(month, n_rows=800, level=-1.5, sign=1):
    """Rare late orders, by a shop among many, a number with blanks, and the days between dates."""
    rng = np.random.default_rng(month)
    shop, price, wait = (
        rng.integers(150, size=n_rows),
        rng.normal(size=n_rows),
        rng.integers(14, size=n_rows),
    )
    placed = np.datetime64("2024-01-01") + 30 * month + rng.integers(30, size=n_rows)
    X = pl.DataFrame(
        {
            "shop": [f"shop {number}" for number in shop],
            "price": np.where(rng.random(n_rows) < 0.1, np.nan, price),
            "placed": placed,
            "due": placed + wait,
        }
    )
    proba = expit(level + sign * (np.sin(shop) + 0.7 * price + 1.5 * (wait < 4)))
    return X, (rng.random(n_rows) < proba).astype(int), proba


def months(numbers, **how):
    return {number: orders(number, **how)[:2] for number in numbers}


@pytest.fixture(scope="module")
def steady():
    return learned(AdaptiveClassifier(random_state=0), months(range(10)))


def going_on(model, batches):
    return learned(copy.copy(model), batches)


def test_a_steady_table_gets_one_expert_that_is_nearly_as_good_as_the_truth(steady):
    X, y, truth = orders(10, 6_000)
    assert steady.n_experts_ == 1
    assert log_loss(y, steady.predict_proba(X)) < 1.035 * log_loss(y, truth)
    batches, weight, accuracy = (
        steady.explain(X[:1]).select("batches", "weight", "local_accuracy").row(0)
    )
    assert (batches, weight) == (steady.batches_, 1)
    assert 0 <= accuracy <= 1


def test_a_sudden_change_calls_up_the_short_spans_at_once(steady):
    model = going_on(steady, months([10], sign=-1, level=0))
    X, y, _ = orders(11, 2_000, sign=-1, level=0)
    assert model.n_experts_ > 3
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.6


def test_it_follows_the_class_shares(steady):
    model, (X, _, truth) = going_on(steady, months([10, 11], level=-0.7)), orders(12, level=-0.7)
    assert steady.predict_proba(X)[:, 1].mean() < truth.mean() - 0.12
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(truth.mean(), abs=0.05)


def test_it_is_the_same_on_any_threads_alone_in_a_file_and_after_loading(steady, tmp_path):
    X, batches = orders(10)[0], months(range(10))
    rows, y = (
        pl.concat(b[0] for b in batches.values()),
        np.hstack([b[1] for b in batches.values()]),
    )
    again = AdaptiveClassifier(random_state=0, n_jobs=1).fit(rows, y, np.arange(8_000) // 800)
    ringwise.save(steady, tmp_path, predict_only=True)
    for other in again, ringwise.load(tmp_path):
        np.testing.assert_array_equal(other.predict_proba(X), steady.predict_proba(X))
    np.testing.assert_array_equal(steady.predict_proba(X[5:6]), steady.predict_proba(X)[5:6])


def test_the_rows_learned_for_each_batch_do_not_grow():
    info = BatchInfo("", "key", (), (), 1_000, n_learned=1_000, classes=np.arange(2))
    steps = retraining_steps(Log((info,) * 400))
    learned_rows = np.cumsum([n * (n in steps) for n in range(1, 401)])
    assert learned_rows[399] / 400 < 1.25 * learned_rows[39] / 40


@pytest.mark.parametrize("kind", [AdaptiveClassifier, ModularClassifier])
def test_boosting_alone_takes_blanks_categories_and_several_classes(kind):
    def graded(seed):
        X, _, proba = orders(seed, 1_200)
        return X, np.array(list("abcde"))[np.digitize(proba, [0.1, 0.2, 0.35, 0.55])]

    model = kind("boosted", random_state=0).partial_fit(*graded(0)).partial_fit(*graded(1))
    assert model.score(*graded(2)) > 0.45  # the commonest class has a quarter of the rows


@pytest.mark.parametrize("kind", [AdaptiveClassifier, AdaptiveRegressor])
@settings(max_examples=3)
@given(st.integers(1, 6), st.sampled_from([None, 4]), st.booleans())
def test_no_choice_depends_on_a_forgotten_batch(kind, place, max_batches, flipped):
    """The odd batch may move the steps in size, and call up the short spans."""

    def answers(model):
        state = model_of(model)
        return state.with_intervals()(state.schema.read(halves(50, 99)[0]))

    batches = {n: halves(60, n, noise=0.1) for n in range(8)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ringwise.ensembles.adaptive.long_run.LEAST_ROWS", 50)
        thresholds = BrierScore.drift_thresholds._replace(few_rows=100)
        patch.setattr(BrierScore, "drift_thresholds", thresholds)
        one, other = (
            learned(kind(max_batches=max_batches, random_state=0), each).forget(place)
            for each in (batches, batches | {place: halves(150, 50, flipped)})
        )
        np.testing.assert_array_equal(answers(one), answers(other))
        for model in one, other:
            model.partial_fit(*halves(60, 20, flipped=True), batch="next")
        np.testing.assert_array_equal(answers(one), answers(other))
        if max_batches is None:
            np.testing.assert_array_equal(answers(one), answers(other.rebuild()))


def test_an_erasure_trains_the_long_run_expert_once(monkeypatch):
    model, refits = AdaptiveClassifier(id_column="id", random_state=0), []
    for number, (X, y) in months(range(8)).items():
        model.partial_fit(X.with_row_index("id", 1_000 * number), y)
    refit = Stack.refit
    monkeypatch.setattr(Stack, "refit", lambda *given: refits.append(1) or refit(*given))
    model.forget_rows([3, 2_003, 7_003]).choose_threshold(recall=0.8)
    assert len(refits) == 1


def test_a_small_steady_table_needs_no_neighbours_and_is_not_overconfident():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5_400, 12))
    y = X[:, 0] * 0.3 + rng.logistic(size=len(X)) > 1.5
    model = AdaptiveClassifier(random_state=0).fit(X[:400], y[:400], np.arange(400) // 100)
    lines = model.explain(X[400:500])
    assert lines["batches"].list.len().to_list() == [4] * 100
    assert set(lines["reason"]) == {"unanimous"}
    constant = log_loss(y[400:], np.full(5_000, y[:400].mean()))
    assert log_loss(y[400:], model.predict_proba(X[400:])) < 1.02 * constant
