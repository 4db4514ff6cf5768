import numpy as np
import pytest
from sklearn.datasets import load_wine, make_circles
from sklearn.tree import DecisionTreeClassifier

from ringwise import NetworkClassifier
from ringwise.evaluation import BaselineEnsemble
from ringwise.evaluation.ensembles import BUILDERS, reweigh

WEAK = NetworkClassifier(max_iter=3)


def test_boosting_gives_the_mistakes_half_the_weight():
    vote, weights = reweigh(np.full(4, 0.25), np.array([True, False, False, False]), 2)
    assert vote == pytest.approx(np.log(3))
    assert weights == pytest.approx([1 / 2, 1 / 6, 1 / 6, 1 / 6])


def test_with_many_classes_half_right_is_still_worth_a_vote():
    vote, weights = reweigh(np.full(2, 0.5), np.array([True, False]), 4)
    assert vote == pytest.approx(np.log(3))
    assert weights == pytest.approx([3 / 4, 1 / 4])


@pytest.mark.parametrize(("wrong", "expected"), [([False, False], np.log(4)), ([True, False], 0)])
def test_a_perfect_or_useless_member_restarts_the_weights(wrong, expected):
    vote, weights = reweigh(np.array([0.9, 0.1]), np.array(wrong), 2)
    assert vote == pytest.approx(expected, abs=0.01)
    assert weights.tolist() == [0.5, 0.5]


def test_boosted_stumps_learn_a_circle():
    X, y = make_circles(600, noise=0.05, factor=0.5, random_state=0)
    stump = DecisionTreeClassifier(max_depth=1)
    model = BaselineEnsemble(stump, method="adaboost", n_estimators=40, random_state=0)
    model.fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.95 > 0.7 > stump.fit(X, y).score(X, y)
    votes = np.array([member.predict(X) for member in model.estimators_])
    shares = np.average(votes, axis=0, weights=model.estimator_weights_)
    assert np.allclose(model.predict_proba(X)[:, 1], shares)


def test_each_bag_holds_about_two_thirds_of_the_rows():
    X, y = np.arange(400.0)[:, None], np.arange(400) % 2
    model = BaselineEnsemble(DecisionTreeClassifier(), n_estimators=4, random_state=0).fit(X, y)
    recalled = [np.mean(member.predict(X) == y) for member in model.estimators_]
    assert len(set(recalled)) > 1
    assert 0.63 < np.mean(recalled) < 0.8


def test_best_is_the_seed_with_the_lowest_training_error():
    X, y = load_wine(return_X_y=True)
    seeds, best = (
        BaselineEnsemble(WEAK, method=method, random_state=0).fit(X, y)
        for method in ("seeds", "best")
    )
    scores = [np.mean(member.predict(X) == y) for member in seeds.estimators_]
    assert len(best.estimators_) == 1
    assert best.score(X, y) == max(scores) > min(scores)


@pytest.mark.parametrize("method", BUILDERS)
def test_threads_change_nothing(method):
    X, y = load_wine(return_X_y=True)
    one, three = (
        BaselineEnsemble(WEAK, method=method, n_jobs=n, random_state=0).fit(X, y) for n in (1, 3)
    )
    assert np.array_equal(one.predict_proba(X), three.predict_proba(X))
