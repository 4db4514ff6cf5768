from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

from ringwise import DBNNEClassifier, NetworkClassifier, RingwiseWarning
from ringwise.evaluation import BaselineEnsemble, measure_diversity
from ringwise.neural.dbnne import Growth, grow_ensemble
from ringwise.neural.ensemble import EncodedRows
from ringwise.tables.table import Table

QUICK = NetworkClassifier(max_iter=25, learning_rate=0.05, weight_decay=0.05)


@dataclass
class Constant:
    """A member that gives class 1 the same probability everywhere."""

    p: float

    def proba(self, X):
        return np.tile([1 - self.p, self.p], (len(X), 1))


def grow(script, **growth):
    """Grow on three rows of class 1 and one of class 0, with members that follow a script."""
    table, y = Table.of_numbers(np.arange(4.0)[:, None]), np.array([1, 1, 1, 0])
    data, script, lessons = EncodedRows.encode(table, ("number",), y, 2), iter(script), []

    def learner(X, y, n_classes, seed):
        lessons.append(y.tolist())
        return Constant(next(script))

    committee, trials = grow_ensemble(data, learner, Growth(**growth), seed=0)
    return [member.p for member in committee.members], trials, lessons


def test_a_candidate_is_kept_unless_the_error_rises():
    members, trials, _ = grow([0.4, 0.3, 0.9, 0.1, 0.6], n_estimators=4)
    assert members == [0.4, 0.3, 0.9, 0.6]
    assert trials == [
        (True, 0.75, 1),
        (True, 0.75, 2),
        (True, 0.25, 3),
        (False, 0.75, 3),
        (True, 0.25, 4),
    ]


def test_only_rejections_count_and_sixty_allows_fifty_nine():
    members, trials, _ = grow([0.55] * 5 + [0.0] * 100, max_rejections=60)
    assert len(members) == 5
    assert sum(not trial.accepted for trial in trials) == 59


@pytest.mark.parametrize(("artificial_size", "n_artificial"), [(0, 1), (0.5, 2), (2, 8)])
def test_candidates_learn_the_real_rows_and_fresh_contrary_ones(artificial_size, n_artificial):
    _, _, lessons = grow([1.0] * 3, n_estimators=3, artificial_size=artificial_size)
    assert lessons == [[1, 1, 1, 0]] + [[1, 1, 1, 0] + [0] * n_artificial] * 2


def test_prediction_and_attributes_follow_from_the_members():
    X, y = load_wine(return_X_y=True)
    y = np.array(["c", "a", "b"])[y]
    model = DBNNEClassifier(QUICK, random_state=0).fit(X, y)
    each = np.array([member.predict_proba(X) for member in model.estimators_])
    assert np.allclose(model.predict_proba(X), each.mean(axis=0), atol=1e-6)
    answers = np.array([member.predict(X) for member in model.estimators_])
    assert model.diversity_ == np.mean(answers != model.predict(X)) > 0
    kept = [trial.error for trial in model.trials_ if trial.accepted]
    assert kept == sorted(kept, reverse=True)
    assert model.training_error_ == kept[-1] == np.mean(model.predict(X) != y)


@pytest.mark.parametrize("member", [None, DecisionTreeClassifier(max_depth=4)])
@pytest.mark.filterwarnings("ignore:DBNNE kept only")
def test_threads_change_nothing(member):
    X, y = load_iris(return_X_y=True)
    one, three = (DBNNEClassifier(member, n_jobs=n, random_state=3).fit(X, y) for n in (1, 3))
    assert {trial.accepted for trial in one.trials_[1:]} == {True, False}
    assert one.trials_ == three.trials_
    assert np.array_equal(one.predict_proba(X), three.predict_proba(X))


def test_a_smaller_ensemble_is_a_prefix_of_a_larger():
    X, y = load_wine(return_X_y=True)
    small, large = (
        DBNNEClassifier(QUICK, n_estimators=n, random_state=0).fit(X, y) for n in (4, 9)
    )
    assert small.trials_ == large.trials_[: len(small.trials_)]
    assert np.array_equal(*(model.estimators_[3].predict_proba(X) for model in (small, large)))


def test_artificial_rows_give_more_diversity_than_seeds():
    X, y = load_breast_cancer(return_X_y=True)
    models = DBNNEClassifier(QUICK), BaselineEnsemble(QUICK, method="seeds")
    fitted = [model.set_params(random_state=0).fit(X[::2], y[::2]) for model in models]
    ours, control = (measure_diversity(model, X[1::2])["dissent"] for model in fitted)
    assert ours > 2 * control


def test_with_trees_it_is_decorate_and_beats_one_tree():
    X, y = load_wine(return_X_y=True)
    tree = DecisionTreeClassifier(random_state=0)
    decorate = DBNNEClassifier(tree, random_state=0)
    assert cross_val_score(decorate, X, y).mean() > cross_val_score(tree, X, y).mean() + 0.03
    assert isinstance(decorate.fit(X, y).estimators_[1].estimator_, DecisionTreeClassifier)
    assert not hasattr(tree, "tree_")


def test_artificial_rows_have_one_category_per_column():
    seen = []

    class Spy(DecisionTreeClassifier):
        def fit(self, X, y):
            seen.append(X)
            return super().fit(X, y)

    X = pl.DataFrame({"shape": ["round", "flat", "long", None] * 5})
    DBNNEClassifier(Spy(), n_estimators=2, n_jobs=1, random_state=0).fit(X, [0, 1] * 10)
    artificial = seen[1][20:]
    assert artificial.shape == (10, 4)
    assert (artificial[:, :3].max(axis=1) == artificial.sum(axis=1)).all()
    assert (artificial.sum(axis=1) == 1).all()


def test_stopping_far_short_warns():
    X, y = load_wine(return_X_y=True)
    with pytest.warns(RingwiseWarning, match="kept only 1 of 15 members"):
        DBNNEClassifier(QUICK, max_rejections=1).fit(X, y)
