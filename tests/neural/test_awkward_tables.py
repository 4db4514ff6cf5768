"""What every classifier of one table must take."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from ringwise import DBNNEClassifier, InputError, NetworkClassifier
from ringwise.evaluation import BaselineEnsemble

pytestmark = pytest.mark.filterwarnings("ignore:DBNNE kept only")

NETWORK = NetworkClassifier(max_iter=40, learning_rate=0.05)
MODELS = [
    NetworkClassifier(),
    NetworkClassifier(early_stopping=True, activation="relu"),
    DBNNEClassifier(NETWORK, n_estimators=3, max_rejections=4),
    BaselineEnsemble(NETWORK, n_estimators=3, method="adaboost"),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=["tanh", "relu", "dbnne", "adaboost"])


def fit(model, X, y):
    return clone(model).set_params(random_state=0).fit(X, y)


@parametrize_with_checks(MODELS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_rows", range(2, 9))
@pytest.mark.parametrize("model", [NetworkClassifier(), DBNNEClassifier()])
def test_a_handful_of_rows_is_learned(model, n_rows):
    y = np.arange(n_rows) % 2
    X = np.column_stack([y * 5.0, np.arange(n_rows)])
    assert fit(model, X, y).score(X, y) == 1


@pytest.mark.parametrize("model", MODELS[:3])
def test_a_class_of_one_row_is_learned(model):
    X = np.random.default_rng(0).normal(size=(61, 2))
    X[30:60] += 6
    X[60] = (-8, 14)
    model = fit(model, X, ["a"] * 30 + ["b"] * 30 + ["rare"])
    assert model.predict(X[-1:]).tolist() == ["rare"]


@each_model
def test_constant_and_blank_columns_do_no_harm(model):
    signal = np.linspace(-1, 1, 40)
    X = np.column_stack([np.full(40, 7.0), signal, np.full(40, np.nan)])
    model = fit(model, X, signal > 0)
    assert model.predict([[7, -0.8, np.nan], [1e9, 0.8, 3]]).tolist() == [False, True]


@each_model
def test_with_nothing_to_go_on_the_commoner_class_wins(model):
    model = fit(model, np.full((20, 2), np.nan), [0] * 3 + [1] * 17)
    assert model.predict([[np.nan, 1]]).tolist() == [1]


@each_model
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_text_and_blanks(model, frame):
    X = frame({"colour": ["red", "blue", None] * 20, "size": [1.0, None, 2.0, 3.0] * 15})
    y = ["stop", "go", "wait"] * 20
    model = fit(model, X, y)
    assert model.predict(X).tolist() == y
    assert model.predict_proba(frame({"size": [1.0], "colour": ["new"]})).sum() == pytest.approx(1)


@each_model
def test_the_drawn_seed_gives_the_model_again(model):
    X, y = np.random.default_rng(0).normal(size=(30, 3)), np.arange(30) % 3
    first = pickle.loads(pickle.dumps(clone(model).fit(X, y)))
    again = clone(model).set_params(random_state=first.seed_).fit(X, y)
    assert np.array_equal(first.predict_proba(X), again.predict_proba(X))


cells = st.one_of(st.just(np.nan), st.floats(-1e300, 1e300))
rows = st.lists(st.tuples(cells, cells, st.integers(0, 2)), min_size=1, max_size=8)


@pytest.mark.parametrize(
    "model", [*MODELS, BaselineEnsemble(LogisticRegression(), n_estimators=2)], ids=range(5)
)
@given(rows=rows)
def test_any_small_table_gives_probabilities(model, rows):
    X, y = np.array(rows)[:, :2], np.array(rows)[:, 2]
    proba = fit(model, X, y).predict_proba(X)
    assert proba.shape == (len(y), len(set(y)))
    assert np.all(proba >= 0)
    assert np.allclose(proba.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (NetworkClassifier(hidden_units=0), "hidden_units"),
        (NetworkClassifier(activation="tahn"), "Did you mean 'tanh'"),
        (NetworkClassifier(weight_decay=None), 'weight_decay, unless it is "auto"'),
        (DBNNEClassifier(n_estimators=0), "n_estimators"),
        (DBNNEClassifier(max_rejections=0.5), "max_rejections"),
        (DBNNEClassifier(artificial_size=-1), "artificial_size"),
        (DBNNEClassifier("tree"), "predict_proba"),
        (DBNNEClassifier(LogisticRegression), "predict_proba"),
        (DBNNEClassifier(NetworkClassifier(categorical_features=[0])), "on the ensemble"),
        (DBNNEClassifier(n_jobs=0), "n_jobs"),
        (BaselineEnsemble(method="baging"), "Did you mean 'bagging'"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit([[0], [1]], [0, 1])
