"""Effects from a model's structure, and from its predictions alone."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from samples import accounts, blobs
from sklearn.naive_bayes import GaussianNB

from ringwise import AdaptiveClassifier, AdaptiveRegressor
from ringwise.estimators.base import model_of
from ringwise.inspection.effects.explainer import explainer_of
from ringwise.inspection.effects.permutation import PermutationShapley
from ringwise.inspection.effects.structural import structural_effects
from ringwise.tables.table import Table


def test_paths_in_every_order_give_shapley_values():
    def predict(table):
        a, b, c = table.values.T
        return np.c_[a * b + c]

    orders = np.array(list(permutations(range(3))))
    paths = PermutationShapley(predict, Table.of_numbers(np.zeros((6, 3))), orders)
    rows = Table.of_numbers(np.array([[2, 3, 5], [0, 3, 5], [0, 0, 0]]))
    assert paths.effects(rows, np.zeros(3, int)).tolist() == [[3, 3, 5], [0, 0, 5], [0, 0, 0]]


def test_a_wide_row_takes_no_more_predictions_and_its_main_columns_are_found():
    def count_predictions(n_columns):
        counts = []

        def predict(table):
            counts.append(len(table))
            return np.c_[table.values[:, 7] * 3 - table.values[:, 40] * 2]

        paths = PermutationShapley.of(predict, Table.of_numbers(np.zeros((16, n_columns))), 0)
        (effects,) = paths.effects(Table.of_numbers(np.ones((1, n_columns))), np.zeros(1, int))
        np.testing.assert_allclose(effects[[7, 40]], [3, -2])
        assert np.count_nonzero(effects) == 2
        return sum(counts)

    assert count_predictions(1_000) == count_predictions(100)


X, Y = accounts(900, 0)
BATCHES, DEBT = np.arange(900) // 300, X["debt"].to_numpy()
RARE_UP = np.where(Y == "yes", 5.0, 1.0)
MODELS = {
    "default": lambda: (AdaptiveClassifier(), Y, None),
    "boosted": lambda: (AdaptiveClassifier("boosted"), Y, None),
    "linear": lambda: (AdaptiveClassifier("linear"), Y, None),
    "weighted forest": lambda: (AdaptiveClassifier("forest"), Y, RARE_UP),
    "class weights": lambda: (AdaptiveClassifier("boosted", class_weight="balanced"), Y, None),
    "three classes": lambda: (AdaptiveClassifier(), np.digitize(DEBT, [450, 550]), None),
    "identity link": lambda: (AdaptiveRegressor(), DEBT + 20 * (Y == "yes"), None),
    "ceiling": lambda: (AdaptiveRegressor(), np.minimum(DEBT, 550), None),
    "log link": lambda: (AdaptiveRegressor(), np.exp(DEBT / 100 + (Y == "yes")), None),
}


@pytest.mark.parametrize("name", MODELS)
def test_structural_effects_add_up_by_themselves_and_agree_with_permutations(name):
    estimator, y, weights = MODELS[name]()
    estimator.set_params(random_state=0, n_jobs=1).fit(X, y, BATCHES, sample_weight=weights)
    model = model_of(estimator)
    explainer, table = explainer_of(model), model.schema.read(accounts(30, 0)[0])
    explained = np.full(len(table), model.n_outputs - 1)
    # With the same weights for all rows, the structure explains everything.
    fixed = np.full_like(model.ensemble.fixed, 1 / len(model.ensemble.members))
    ensemble = replace(model.ensemble, fixed=fixed, shares=0 * model.ensemble.shares)
    found = structural_effects(ensemble, explainer.references, table, explained)
    expected = replace(explainer.permutation, predict=ensemble.outputs).effects(table, explained)
    size = np.abs(expected).sum()
    assert np.abs(found.sum(axis=1) - expected.sum(axis=1)).sum() < 0.03 * size
    # Both methods are noisy on the deep trees of a forest.
    assert np.abs(found - expected).sum() < (0.45 if "forest" in name else 0.3) * size
    alone = explainer.effects(table.view(7, 8), 0).by_column
    np.testing.assert_array_equal(alone[0], explainer.effects(table, 0, n_jobs=2).by_column[7])


@pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")
@pytest.mark.parametrize("expert", [GaussianNB(), "linear"], ids=["foreign", "one class a batch"])
def test_rows_that_the_structure_cannot_explain_are_permuted(expert):
    rows, y = blobs([1, 2], 200)
    batches = y if expert == "linear" else None
    estimator = AdaptiveClassifier(expert, random_state=0).fit(rows, y, batches)
    model = model_of(estimator)
    explainer, table = explainer_of(model), model.schema.read(rows[:5])
    found = explainer.effects(table, 1)
    expected = explainer.permutation.effects(table, found.explained)
    assert (found.by_column == expected).all(axis=1).sum() >= (3 if expert == "linear" else 5)
    totals = found.base + found.by_column.sum(axis=1)
    np.testing.assert_allclose(totals, estimator.predict_proba(rows[:5])[:, 1], atol=1e-12)
