import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.calibration import calibration_curve

from ringwise import InputError
from ringwise.metrics.classification import ClassPredictions, class_of_interest, scores


def answers_of(n_classes, seed, n_rows=200):
    """Make answers with many ties."""
    rng = np.random.default_rng(seed)
    proba = rng.dirichlet(np.ones(n_classes), 25)[rng.integers(25, size=n_rows)]
    truth = (proba.cumsum(axis=1) > rng.random((n_rows, 1))).argmax(axis=1)
    return ClassPredictions(np.arange(n_classes), truth, proba)


@given(st.integers(2, 4), st.integers(0, 99), st.booleans(), st.sampled_from([None, 0, 1]))
def test_values_equal_scikit_learns(n_classes, seed, weighted, positive):
    answers = answers_of(n_classes, seed)
    y, proba = answers.truth, answers.proba
    w = {"sample_weight": np.random.default_rng(seed).integers(4, size=200) if weighted else None}
    chosen = range(n_classes) if positive is None else [positive]

    def mean(metric):
        return np.mean([metric(y == c, proba[:, c], **w) for c in chosen])

    expected = {
        "accuracy": metrics.accuracy_score(y, proba.argmax(axis=1), **w),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, proba.argmax(axis=1), **w),
        "log_loss": metrics.log_loss(y, proba, **w),
        "brier_score": metrics.brier_score_loss(y, proba, **w),
        "roc_auc": mean(metrics.roc_auc_score),
        "average_precision": mean(metrics.average_precision_score),
    }
    found = scores(answers, positive, w["sample_weight"])
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_calibration_error_is_the_mean_gap_of_the_calibration_curve():
    answers = answers_of(2, 0)
    true, said = calibration_curve(answers.truth, answers.proba[:, 1], n_bins=10)
    sizes = np.histogram(answers.proba[:, 1], 10, (0, 1))[0]
    expected = np.average(np.abs(true - said), weights=sizes[sizes > 0])
    assert scores(answers)["calibration_error"] == pytest.approx(expected)


def test_lift_counts_the_top_tenth_and_shares_out_ties():
    truth, p = np.isin(np.arange(100), [0, 3, 9, 10, 50]).astype(int), np.linspace(1, 0, 100)
    assert scores(ClassPredictions(np.arange(2), truth, np.c_[1 - p, p]), 1)[
        "lift"
    ] == pytest.approx(6)
    level = scores(ClassPredictions(np.arange(2), truth, np.tile([0.95, 0.05], (100, 1))), 1)
    assert (level["lift"], level["roc_auc"]) == pytest.approx((1, 0.5))


def test_rows_of_one_class_cannot_be_ranked():
    found = scores(ClassPredictions(np.arange(2), np.zeros(3, int), np.tile([0.9, 0.1], (3, 1))), 1)
    assert (found["accuracy"], found["roc_auc"], found["lift"]) == (1, None, None)


def test_the_class_of_interest():
    classes = np.array(["fraud", "sound"])
    assert class_of_interest(classes, np.array([2, 98])) == "fraud"
    assert class_of_interest(np.arange(3), np.array([1, 2, 3])) is None
    assert class_of_interest(np.arange(3), np.array([1, 2, 3]), "2") == 2
    with pytest.raises(InputError, match="Did you mean 'fraud'"):
        class_of_interest(classes, np.array([2, 98]), "Fraud")
