import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import ensemble
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from ringwise import InputError
from ringwise.evaluation import BaselineEnsemble, measure_diversity
from ringwise.evaluation.diversity import oracle_measures


def test_ten_measures_on_a_case_worked_out_on_paper():
    # Pairs as (both right, first only, second only, neither): (2, 1, 0, 1), (1, 2, 1, 0) and
    # (1, 1, 1, 1). Members right per row: 3, 2, 1, 1. Mean accuracy: 7/12.
    right = np.array([[1, 1, 1, 0], [1, 1, 0, 0], [1, 0, 0, 1]], dtype=bool)
    assert oracle_measures(right) == pytest.approx(
        {
            "q_statistic": (1 - 1 + 0) / 3,
            "correlation": (2 / 12**0.5 - 2 / 12**0.5 + 0) / 3,
            "disagreement": (1 + 3 + 2) / 4 / 3,
            "double_fault": (1 + 0 + 1) / 4 / 3,
            "entropy": 3 / 4,
            "kohavi_wolpert": (0 + 2 + 2 + 2) / (4 * 9),
            "kappa": 1 - (6 / 3) / (4 * 2 * 7 / 12 * 5 / 12),
            "difficulty": (9 + 4 + 1 + 1) / 9 / 4 - (7 / 12) ** 2,
            "generalized_diversity": 1 - (2 / 4 * 2 / 6) / (5 / 12),
            "coincident_failure": (1 / 4 * 2 / 2 + 2 / 4 * 1 / 2) / (3 / 4),
        }
    )


def test_q_and_correlation_of_one_pair():
    right = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [4, 1, 2, 3], axis=1).astype(bool)
    measures = oracle_measures(right)
    assert measures["q_statistic"] == pytest.approx((12 - 2) / (12 + 2))
    assert measures["correlation"] == pytest.approx(np.corrcoef(right)[0, 1])


def test_measures_that_divide_by_zero_are_nan():
    perfect = oracle_measures(np.ones((3, 5), dtype=bool))
    undefined = {name for name, value in perfect.items() if np.isnan(value)}
    assert undefined == {"q_statistic", "correlation", "kappa", "generalized_diversity"}
    assert np.isnan(oracle_measures(np.array([[True, False]]))["disagreement"])


@given(arrays(bool, st.tuples(st.integers(2, 6), st.integers(1, 12))))
def test_kohavi_wolpert_is_a_multiple_of_disagreement(right):
    measures, size = oracle_measures(right), len(right)
    expected = (size - 1) / (2 * size) * measures["disagreement"]
    assert measures["kohavi_wolpert"] == pytest.approx(expected)


def test_dissent_of_a_list_with_and_without_weights():
    X, y = np.zeros((4, 1)), ["a", "a", "a", "b"]
    members = [DummyClassifier(strategy="constant", constant=c).fit(X, y) for c in "aba"]
    assert measure_diversity(members, X) == {"dissent": pytest.approx(1 / 3)}
    assert measure_diversity(members, X, weights=[1, 0.3, 1])["dissent"] == pytest.approx(0.1)
    assert measure_diversity(members, X, y)["double_fault"] == pytest.approx(1 / 4 / 3)
    with pytest.raises(InputError, match="each of the 3 members"):
        measure_diversity(members, X, weights=[1])


PAIR = [("bayes", GaussianNB()), ("tree", DecisionTreeClassifier(random_state=0))]


@pytest.mark.parametrize("labels", [["x", "y", "z"], [1, 2, 3]])
@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(5, random_state=0),
        ensemble.BaggingClassifier(max_features=3, random_state=0),
        ensemble.AdaBoostClassifier(GaussianNB(), n_estimators=2),
        ensemble.VotingClassifier(PAIR),
        ensemble.StackingClassifier(PAIR),
        make_pipeline(StandardScaler(), ensemble.ExtraTreesClassifier(5, random_state=0)),
        BaselineEnsemble(n_estimators=3, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("error")
def test_members_of_any_ensemble_are_lined_up_with_its_labels(model, labels):
    X, y = load_iris(return_X_y=True)
    X, y = pd.DataFrame(X, columns=list("abcd")), np.array(labels)[y]
    measures = measure_diversity(model.fit(X[::2], y[::2]), X[1::2], y[1::2])
    assert measures["dissent"] < 0.15
    assert measures["double_fault"] < 0.1


@pytest.mark.parametrize(
    "model",
    [
        GaussianNB(),
        ensemble.GradientBoostingClassifier(n_estimators=2),
        OneVsRestClassifier(GaussianNB()),
    ],
)
def test_other_models_are_refused(model):
    X, y = load_iris(return_X_y=True)
    with pytest.raises(InputError, match="not a fitted ensemble"):
        measure_diversity(model.fit(X, y), X)
