"""A user's own estimator behaves as in scikit-learn, or is refused by name."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, RandomizedSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ringwise import (
    DBNNEClassifier,
    InputError,
    ModularClassifier,
    RingwiseWarning,
    load,
    save,
)
from ringwise.experts import conversion
from ringwise.experts.estimators import recipe_for
from ringwise.experts.learners import Foreign, Linear
from ringwise.experts.rows import keyed_rows
from ringwise.experts.svm import Svm
from ringwise.store import foreign
from ringwise.tables.schema import Schema
from ringwise.tables.targets import ClassTarget

RNG = np.random.default_rng(0)
CODES = np.arange(150) % 3
X = np.abs(RNG.normal(size=(150, 3)) + 1.5 * np.eye(3)[CODES])
Y = np.array(["ash", "elm", "oak"])[CODES]
Boosted = partial(HistGradientBoostingClassifier, max_iter=5, random_state=0)


def expert_proba(estimator, X, y=Y, scale=False):
    schema = Schema.infer(X)
    table = schema.read(X)
    rows = keyed_rows(table, ClassTarget.read(y, len(y)), 0)[1]
    return recipe_for(estimator, scale).train(rows, schema.kinds, 0, False)[0].outputs(table)


def through(function):
    return make_pipeline(FunctionTransformer(function), LogisticRegression())


def picking(*transformers):
    return make_pipeline(make_column_transformer(*transformers), LogisticRegression())


def times(factor):
    return lambda X: X * factor


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        SVC(probability=True, random_state=0),
        SGDClassifier("log_loss", random_state=0),
        SGDClassifier("modified_huber", random_state=0),
        LogisticRegression(class_weight={"elm": 9}),
        make_pipeline(LogisticRegression(class_weight={"elm": 9})),
        GridSearchCV(LogisticRegression(), {"class_weight": [{"elm": 9}, {"oak": 2}]}, cv=2),
        GridSearchCV(through(None), [{"logisticregression__class_weight": [{"elm": 9}]}], cv=2),
        OneVsRestClassifier(LogisticRegression(class_weight={0: 1, 1: 9})),
        VotingClassifier([("a", LogisticRegression(class_weight={2: 9}))], voting="soft"),
        DummyClassifier(strategy="constant", constant="oak"),
        GaussianNB(priors=[0.7, 0.2, 0.1]),
    ],
)
def test_an_expert_gives_the_estimators_own_probabilities(estimator):
    expected = clone(estimator).fit(X, Y).predict_proba(X)
    np.testing.assert_allclose(expert_proba(estimator, X), expected, atol=1e-6)


def test_counts_are_not_standardised():
    expected = MultinomialNB().fit(X, Y).predict_proba(X)
    np.testing.assert_allclose(expert_proba(MultinomialNB(), X, scale=True), expected)


@pytest.mark.parametrize("estimator", [LogisticRegression(), SGDClassifier(random_state=0)])
def test_a_conversion_that_answers_otherwise_is_not_used(estimator, monkeypatch):
    wrong = Linear(np.eye(3)[::-1].copy(), np.zeros(3))
    monkeypatch.setattr(conversion, "linear_from_sklearn", lambda _: wrong)
    assert type(conversion.to_learner(estimator.fit(X, CODES), X)) is Foreign


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("rows", [np.zeros((12, 2)), 1e3 * X[:12], np.repeat(X[:2], 6, axis=0)])
def test_ties_do_not_make_the_built_in_svm_foreign(rows, n_classes):
    assert (
        type(conversion.to_learner(SVC(gamma=1).fit(rows, np.arange(12) % n_classes), rows)) is Svm
    )


@pytest.mark.parametrize(
    "estimator",
    [
        Boosted(monotonic_cst=[0, 0, -1, 0]),
        Boosted(interaction_cst=[{0, 2}, {3}]),
        Boosted(categorical_features=[0]),
        DecisionTreeClassifier(monotonic_cst=[0, 0, -1, 0], random_state=0),
        picking((OneHotEncoder(), [0]), (FunctionTransformer(np.log), [-2])),
        GridSearchCV(Boosted(), {"monotonic_cst": [[0, 0, -1, 0]]}, cv=2),
    ],
)
def test_positions_point_to_the_columns_of_x(estimator):
    site, y = RNG.permutation(CODES), Y == "ash"
    frame = pl.DataFrame({"site": Y[site], "same": 1.0, "a": X[:, 0], "b": X[:, 1]})
    plain = np.column_stack([site, np.ones(150), X[:, :2]])
    expected = clone(estimator).fit(plain, y).predict_proba(plain)
    np.testing.assert_allclose(expert_proba(estimator, frame, y, scale=True), expected, atol=1e-6)


@pytest.mark.parametrize("model", [ModularClassifier, DBNNEClassifier])
@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (FrozenEstimator(GaussianNB().fit(X, Y)), "FrozenEstimator"),
        (make_pipeline(FrozenEstimator(OneHotEncoder().fit(X)), GaussianNB()), "FrozenEstimator"),
        (Boosted(monotonic_cst={"a": 1}), "monotonic_cst"),
        (Boosted(categorical_features=["a"]), "categorical_features"),
        (picking(("passthrough", "a")), "ColumnTransformer"),
        (picking(("passthrough", make_column_selector("a"))), "ColumnTransformer"),
        (GridSearchCV(GaussianNB(), {}, cv=[([0], [1])]), "cv lists rows"),
        (GaussianNB(priors=[0.5, 0.5]), "priors has 2"),
    ],
)
def test_what_cannot_work_is_refused_by_name(model, estimator, cause):
    with pytest.raises(InputError, match=cause):
        model(estimator).fit(X, Y)


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (LogisticRegression(warm_start=True), "warm_start"),
        (LogisticRegression(class_weight={"ASH": 3}), "'ASH'"),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.1), "threshold"),
    ],
)
def test_a_setting_without_effect_is_named(estimator, cause):
    with pytest.warns(RingwiseWarning, match=cause):
        expert_proba(estimator, X, np.where(Y == "ash", Y, "other"))


def test_a_member_weighs_classes_by_label_and_refuses_moved_columns():
    model = DBNNEClassifier(LogisticRegression(class_weight={"elm": 1e3}), n_estimators=1)
    assert np.mean(model.fit(X, Y).predict(X) == "elm") > 0.8
    with pytest.raises(InputError, match="ColumnTransformer"):
        DBNNEClassifier(picking(("passthrough", [1]))).fit(np.c_[np.ones(150), X], Y)


@pytest.mark.parametrize(
    ("make", "one", "other"),
    [
        (through, lambda X: np.cos(X), lambda X: np.sin(X)),
        (lambda k: through(times(k)), 2, 3),
        (lambda k: through(partial(np.multiply, np.arange(2000) == k)), 999, 1000),
        (lambda k: SVC(random_state=np.random.RandomState(k)), 0, 1),
        (lambda k: RandomizedSearchCV(SVC(), {"C": loguniform(1, k)}), 10, 100),
        (lambda k: GridSearchCV(SVC(), {}, scoring=make_scorer(times(k))), 2, 3),
    ],
)
def test_identity_tells_settings_apart(make, one, other):
    first, again, second = (recipe_for(make(k), True).identity for k in (one, one, other))
    assert first == again != second


def test_what_cannot_be_loaded_is_not_saved(tmp_path):
    def shadowed(X):
        return X

    shadowed.__name__ = "times"  # which would load as the module's function of that name
    for function in (times(2), partial(times(2)), shadowed):
        with pytest.raises(InputError, match=r"cannot be stored.*lambda"):
            save(ModularClassifier(through(function)).fit(X, Y), tmp_path / "m")
    save(ModularClassifier("linear").fit(X, Y), tmp_path / "m")
    assert load(tmp_path / "m").score(X, Y) > 0.6


@pytest.mark.parametrize(
    "estimator",
    [
        through(partial(np.multiply, 2)),
        Boosted(interaction_cst=[{0, 2}], max_iter=2),
        GridSearchCV(GaussianNB(), {}, scoring=make_scorer(accuracy_score), cv=2),
    ],
)
def test_what_is_saved_loads(estimator, tmp_path):
    frame = pl.DataFrame({"site": Y, "a": X[:, 0], "b": X[:, 1]})
    save(model := ModularClassifier(estimator).fit(frame, Y), tmp_path)
    loaded = load(tmp_path, trust=True)
    np.testing.assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))


def test_settings_that_a_class_gained_or_lost_do_no_harm():
    from skops import io

    old = make_pipeline(GaussianNB()).fit(X, Y)
    del old[0].var_smoothing
    old[0].dropped = 1
    new = foreign.loads(io.dumps(old), trust=True)
    assert clone(new)[0].get_params() == GaussianNB().get_params()


@pytest.mark.parametrize("format_number", [1, 2])
def test_models_that_a_release_stored_inside_a_pipeline_open(format_number):
    """Each file was written by the release with that format. Never write it again."""
    data = Path(__file__).with_name(f"nested_format_{format_number}.skops").read_bytes()
    for pipeline, expected in foreign.loads(data, trust=True, is_older=True):
        proba = pipeline.predict_proba(np.arange(60.0).reshape(30, 2) % 7)
        np.testing.assert_allclose(proba, expected, atol=1e-6)
