import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from ringwise import InputError
from ringwise.baselines import (
    LearnPPClassifier,
    LearnPPNSEClassifier,
    MinMaxModularClassifier,
    RetrainClassifier,
    SupportVectorRetrainClassifier,
)

ALL = [
    LearnPPClassifier(n_estimators=2, random_state=0),
    LearnPPNSEClassifier(random_state=0),
    MinMaxModularClassifier(random_state=0),
    RetrainClassifier(DecisionTreeClassifier(), random_state=0),
    SupportVectorRetrainClassifier(),
]
every_baseline = pytest.mark.parametrize("model", ALL, ids=lambda model: type(model).__name__)


def moons(seed, n=120):
    return make_moons(n, noise=0.3, random_state=seed)


def learned(model, batches):
    model = clone(model)
    for X, y in batches:
        model.partial_fit(X, y)
    return model


@every_baseline
def test_passes_scikit_learns_checks(model):
    results = check_estimator(model, on_fail=None, on_skip=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@every_baseline
def test_takes_raw_frames_with_late_classes_and_a_first_batch_of_one_row(model):
    def batch(colours):
        sizes = [None if at == 0 else float(at % 2) for at in range(len(colours))]
        return pl.DataFrame({"colour": colours, "size": sizes}, {"colour": str, "size": float})

    batches = [["red"], ["red", "green"] * 20, ["red", "green", "blue"] * 20]
    batches += batches[-1:] * 2
    model = learned(model, [(batch(colours), colours) for colours in batches])
    query = batch(["red", "green", "blue"])
    assert model.classes_.tolist() == ["blue", "green", "red"]
    assert model.predict(query).tolist() == ["red", "green", "blue"]
    np.testing.assert_allclose(model.predict_proba(query).sum(axis=1), 1)


@every_baseline
def test_a_refused_batch_changes_nothing(model):
    X, y = moons(0)
    model = learned(model, [(X, y)])
    before = model.predict_proba(X)
    with pytest.raises(InputError, match="labels"):
        model.partial_fit(X, y[:5])
    np.testing.assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize("window", [1, 2, None])
def test_retraining_equals_a_fit_on_the_window(window):
    batches, query = [moons(seed) for seed in range(3)], moons(9)[0]
    model = learned(RetrainClassifier(LogisticRegression(), window=window, scale=False), batches)
    X, y = map(np.concatenate, zip(*batches[-(window or 3) :], strict=True))
    expected = LogisticRegression().fit(X, y).predict_proba(query)
    np.testing.assert_allclose(model.predict_proba(query), expected, atol=1e-6)


def test_support_vector_retraining_equals_a_plain_loop():
    batches, query = [moons(seed) for seed in range(4)], moons(9, 500)[0]
    X, y = np.empty((0, 2)), np.empty(0, int)
    for new_X, new_y in batches:
        X, y = np.vstack([X, new_X]), np.append(y, new_y)
        svm = SVC(C=3, gamma=1).fit(X, y)
        X, y = X[np.sort(svm.support_)], y[np.sort(svm.support_)]
    model = learned(SupportVectorRetrainClassifier(C=3, gamma=1, scale=False), batches)
    np.testing.assert_array_equal(model.predict(query), svm.predict(query))
    assert len(model.kept_[0]) == len(y) < 240


def test_min_max_equals_the_formula():
    batches, query = [moons(seed) for seed in range(3)], moons(9, 500)[0]

    def margin(ones, others):
        labels = [0] * len(ones) + [1] * len(others)
        return (
            -SVC(gamma=1, tol=1e-8).fit(np.vstack([ones, others]), labels).decision_function(query)
        )

    margins = [[margin(A[a == 0], B[b == 1]) for B, b in batches] for A, a in batches]
    expected = np.min(margins, axis=1).max(axis=0) <= 0
    model = learned(MinMaxModularClassifier(SVC(gamma=1, tol=1e-8), scale=False), batches)
    assert model.n_experts_ == 9
    np.testing.assert_array_equal(model.predict(query), expected)


def test_nse_weights_equal_the_formula():
    batches = [moons(seed) for seed in range(4)]
    batches[2] = batches[2][0], 1 - batches[2][1]
    members, betas, weights = [], [], []
    for X, y in batches:
        penalty = np.ones(len(y))
        if members:
            votes = sum(w * (2 * h.predict(X) - 1) for h, w in zip(members, weights, strict=True))
            right = (votes > 0) == y
            penalty[right] = 1 - right.mean()
        members.append(LogisticRegression().fit(X, y))
        betas.append([])
        for member, past in zip(members, betas, strict=True):
            error = min(0.5, penalty[member.predict(X) != y].sum() / penalty.sum())
            past.append(error / (1 - error))
        sigmoids = [1 / (1 + np.exp(-0.5 * (np.arange(len(past)) - 10))) for past in betas]
        weights = [np.log(s.sum() / (s @ past)) for s, past in zip(sigmoids, betas, strict=True)]
    model = learned(LearnPPNSEClassifier(LogisticRegression(), scale=False), batches)
    np.testing.assert_allclose(model.weights_, weights, atol=1e-5)


def test_learnpp_boosts_stumps_past_what_one_can_do():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(3000, 4))
    y = X.sum(axis=1) > 0
    stump = DecisionTreeClassifier(max_depth=1)
    model = LearnPPClassifier(stump, n_estimators=20, random_state=0).fit(X[:1000], y[:1000])
    assert 5 < model.n_experts_ <= 20
    assert stump.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) < 0.7
    assert model.score(X[1000:], y[1000:]) > 0.8
