import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC, NuSVC
from sklearn.tree import DecisionTreeClassifier

from ringwise import InputError
from ringwise.experts.conversion import to_learner
from ringwise.experts.estimators import recipe_for
from ringwise.experts.forest import Forest
from ringwise.experts.learners import Foreign, Linear
from ringwise.experts.rows import Rows, keyed_rows, merge_samples
from ringwise.experts.svm import Svm
from ringwise.tables.table import Table
from ringwise.tables.targets import ClassTarget


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(
    ("estimator", "kind", "same_proba"),
    [
        (RandomForestClassifier(9, min_samples_leaf=3, random_state=0), Forest, True),
        (
            ExtraTreesClassifier(9, max_depth=4, class_weight="balanced", random_state=0),
            Forest,
            True,
        ),
        (DecisionTreeClassifier(random_state=0), Forest, True),
        (SVC(), Svm, False),
        (SVC(C=100, gamma="auto"), Svm, False),
        (NuSVC(gamma=0.5), Svm, False),
        (LogisticRegression(), Linear, True),
        (LinearDiscriminantAnalysis(), Linear, True),
        (LinearSVC(), Linear, False),
        (RidgeClassifier(fit_intercept=False), Linear, False),
        (SVC(kernel="poly"), Foreign, False),
        (GaussianNB(), Foreign, True),
    ],
)
def test_a_converted_estimator_answers_as_the_original(estimator, kind, same_proba, n_classes):
    X, y = make_classification(900, 8, n_informative=5, n_classes=n_classes, random_state=0)
    learner = to_learner(estimator.fit(X[:300], y[:300]), X[:300])
    learner.check_fits(8, n_classes)
    proba = learner.outputs(X.astype(learner.input_dtype))
    assert type(learner) is kind
    np.testing.assert_array_equal(proba.argmax(axis=1), estimator.predict(X))
    np.testing.assert_allclose(proba.sum(axis=1), 1, rtol=1e-6)
    if same_proba:
        np.testing.assert_allclose(proba, estimator.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [("forrest", "Did you mean 'forest'"), (SVC, "object"), (LinearRegression(), "a classifier")],
)
def test_a_wrong_estimator_is_named(estimator, message):
    with pytest.raises(InputError, match=message):
        recipe_for(estimator, True)


def batch(seed, n_rows):
    rng = np.random.default_rng(seed)
    classes, y = np.unique(rng.geometric(0.6, n_rows), return_inverse=True)
    return keyed_rows(
        Table.of_numbers(rng.random((n_rows, 2))), ClassTarget(y.astype(np.int32), None, classes), 0
    )[1]


@given(st.lists(st.integers(1, 200), min_size=2, max_size=6), st.integers(1, 80))
def test_a_sample_of_samples_is_the_sample_of_all_rows(sizes, size):
    batches = [batch(seed, n_rows) for seed, n_rows in enumerate(sizes)]
    direct = Rows.concat(batches).sample(size)
    merged = merge_samples([batches[0], merge_samples(batches[1:], size)], size)
    np.testing.assert_array_equal(merged.table.values, direct.table.values)
    np.testing.assert_array_equal(merged.classes[merged.y], direct.classes[direct.y])
    assert set(direct.classes) == {label for each in batches for label in each.classes}


@pytest.mark.parametrize("name", ["forest", "network", "svm", "linear", "dbnne"])
def test_held_out_answers_do_not_know_their_labels(name):
    rng = np.random.default_rng(0)
    table, y = Table.of_numbers(rng.normal(size=(240, 60))), np.arange(240, dtype=np.int32) % 2
    _, rows = keyed_rows(table, ClassTarget(y, None, np.arange(2)), 0)
    expert, held_out = recipe_for(name, True).train(rows, ("number",) * 60, 0, True)
    honest = expert.out_of_fold_outputs(table, rows.row_keys, np.arange(240), held_out)
    assert np.mean(expert.outputs(table).argmax(axis=1) == y) > 0.68
    assert np.mean(honest.argmax(axis=1) == y) < 0.6
