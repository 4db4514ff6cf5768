import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_iris, load_wine
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier

from ringwise import InputError, RingwiseWarning, compare
from ringwise.evaluation.folds import stratified_folds
from ringwise.evaluation.methods import METHODS

QUICK = {"repeats": 1, "folds": 3, "n_jobs": 1, "random_state": 0}


@given(st.lists(st.integers(0, 3), min_size=5, max_size=60), st.integers(2, 5), st.floats(0.01, 1))
def test_folds_partition_the_rows_and_balance_each_class(labels, n_folds, share):
    y = np.array(labels)
    whole, part = (stratified_folds(y, n_folds, 0, 0, each) for each in (1.0, share))
    assert sorted(np.concatenate([fold.test for fold in whole])) == list(range(len(y)))
    counts = np.array([np.bincount(y[fold.test], minlength=4) for fold in whole])
    assert np.ptp(counts, axis=0).max() <= 1
    for full, cut in zip(whole, part, strict=True):
        assert sorted([*full.train, *full.test]) == list(range(len(y)))
        assert np.array_equal(full.test, cut.test)
        assert set(cut.train) <= set(full.train)
        assert set(y[cut.train]) == set(y[full.train])
        assert abs(len(cut.train) - share * len(full.train)) <= 4


@pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")
def test_every_named_method_learns_a_raw_frame():
    X = pl.DataFrame({"colour": ["red", "blue", None] * 20, "size": [1.0, None, 2.0, 3.0] * 15})
    summary = compare(X, ["stop", "go", "wait"] * 20, **QUICK).summary()
    assert summary["method"].to_list() == list(METHODS)
    assert summary["error"].max() < 0.05
    assert summary["seconds"].min() > 0
    single = summary.filter(pl.col("diversity").is_null())["method"].to_list()
    assert single == ["adaptive", "network", "logistic"]


def test_test_rows_are_never_learned():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 2)), rng.integers(2, size=300)
    result = compare(X, y, methods={"recall": KNeighborsClassifier(1)}, **QUICK)
    assert result.scores["error"].mean() == pytest.approx(0.5, abs=0.1)


def test_wins_draws_and_losses_over_tables():
    tables = {"iris": load_iris(return_X_y=True), "wine": load_wine(return_X_y=True)}
    methods = {"one": "logistic", "same": "logistic", "guess": DummyClassifier()}
    steps = []
    result = compare(tables, methods=methods, progress=lambda *step: steps.append(step), **QUICK)
    assert result.tally().rows() == [("same", 0, 2, 0), ("guess", 0, 0, 2)]
    assert result.tally("guess", corrected=False).rows() == [("one", 2, 0, 0), ("same", 2, 0, 0)]
    assert steps == [(done, 18) for done in range(1, 19)]
    assert "guess" in repr(result)
    with pytest.raises(InputError, match="Did you mean 'guess'"):
        result.tests("gues")


def test_a_share_of_the_training_rows():
    sizes = []

    class Spy(DummyClassifier):
        def fit(self, X, y):
            sizes.append(np.bincount(y).tolist())
            return super().fit(X, y)

    compare(np.zeros((90, 1)), [0] * 60 + [1] * 30, methods={"s": Spy()}, train_share=0.1, **QUICK)
    assert sizes == [[4, 2]] * 3


def test_neither_workers_nor_containers_change_the_scores():
    X, y = load_wine(return_X_y=True)

    def scores(X, **settings):
        result = compare(X, y, methods=["network", "logistic"], **QUICK | settings)
        return result.scores.drop("seconds").rows()

    expected = scores(X)
    assert scores(X, n_jobs=2) == expected
    assert scores(X, random_state=1) != expected
    shuffled_index = pd.DataFrame(X, index=np.arange(len(X))[::-1])
    for rows in (shuffled_index, pl.DataFrame(X), X.tolist(), sparse.coo_array(X)):
        assert scores(rows) == expected


def test_a_warning_is_given_once_for_all_folds():
    class Grumbler(DummyClassifier):
        def fit(self, X, y):
            warnings.warn("too few rows", stacklevel=1)
            return super().fit(X, y)

    with pytest.warns(RingwiseWarning) as caught:
        compare({"iris": load_iris(return_X_y=True)}, methods={"g": Grumbler()}, **QUICK)
    assert [str(each.message) for each in caught] == ["g on iris, in 3 of 3 folds: too few rows"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"methods": ["dbne"]}, "Did you mean 'dbnne'"),
        ({"methods": []}, "empty"),
        ({"methods": [DummyClassifier()]}, "a dict from names"),
        ({"methods": {"knn": KNeighborsClassifier(50)}}, "knn failed on table"),
        ({"folds": 7}, "6 rows, too few for 7 folds"),
        ({"train_share": 10}, "train_share"),
        ({"y": [1] * 5 + [2]}, "two classes of at least two rows"),
        ({"methods": {"line": Ridge()}}, "Cannot compare Ridge"),
        ({"y": [1, 2]}, "6 rows but y has 2"),
        ({"X": {"a": [1, 2]}, "y": None}, "one dict from names"),
    ],
)
def test_bad_requests_are_named(change, message):
    with pytest.raises(InputError, match=message):
        compare(**{"X": np.eye(6), "y": [0, 1] * 3} | QUICK | change)
