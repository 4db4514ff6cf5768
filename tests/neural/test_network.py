import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, make_moons

from ringwise import NetworkClassifier
from ringwise.neural.network import split_validation


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_learns_a_curved_boundary(activation):
    X, y = make_moons(1_000, noise=0.1, random_state=0)
    model = NetworkClassifier(activation=activation, random_state=0).fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > 0.97
    assert model.n_iter_ == 200


def test_early_stopping_ends_soon_on_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 20)), rng.integers(2, size=300)
    assert NetworkClassifier(early_stopping=True, random_state=0).fit(X, y).n_iter_ < 40


def test_units_of_measurement_do_not_matter():
    X, y = load_breast_cancer(return_X_y=True)
    model = NetworkClassifier(random_state=0)
    assert np.array_equal(
        model.fit(X, y).predict_proba(X), model.fit(X * 1024, y).predict_proba(X * 1024)
    )


def test_a_row_gets_the_same_answer_alone():
    X, y = load_breast_cancer(return_X_y=True)
    model = NetworkClassifier(max_iter=5, random_state=0).fit(X, y)
    assert np.array_equal(model.predict_proba(X)[70:71], model.predict_proba(X[70:71]))


def test_validation_takes_a_tenth_of_each_class_and_spares_rare_ones():
    y = np.repeat([0, 1, 2], [50, 20, 9])
    learned, watched = split_validation(y, seed=0)
    assert np.bincount(y[watched], minlength=3).tolist() == [5, 2, 0]
    assert sorted([*learned, *watched]) == list(range(79))


@pytest.mark.parametrize(("n_rows", "decay"), [(9, 1), (144, 0.5)])
def test_fewer_rows_get_more_weight_decay(n_rows, decay):
    X, y = make_moons(n_rows, random_state=0)
    auto, given, none = (
        NetworkClassifier(weight_decay=each, random_state=0).fit(X, y).predict_proba(X)
        for each in ("auto", decay, 0)
    )
    assert np.array_equal(auto, given)
    assert not np.array_equal(auto, none)
