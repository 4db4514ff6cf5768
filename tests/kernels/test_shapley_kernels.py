"""The kernels that attribute predictions to inputs, each against a plain NumPy twin."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringwise.experts.forest import grow_forest
from ringwise.kernels.shapley import (
    Layers,
    add_forest_effects,
    add_network_effects,
    add_tree_effects,
)
from ringwise.kernels.simd import LANES
from ringwise.kernels.trees import UNUSED, add_trees

seeded = settings(max_examples=10, deadline=None, derandomize=True)
seeds = st.integers(0, 2**32 - 1)


def floats(random, *shape):
    return random.normal(size=shape).astype(np.float32)


@seeded
@given(seeds, st.integers(0, 20), st.integers(1, 3))
def test_boosted_trees_get_their_exact_shapley_values(seed, n_splits, n_outputs):
    random, features = np.random.default_rng(seed), np.array([0, 1, 1, 2, 3])
    splits = random.integers([1, 5, 3, 4], size=(3, 20, 4)).astype(np.int32)
    splits[:, :, 0] = random.integers(np.arange(20) + 1, size=(3, 20))
    splits[:, n_splits:, 3] = UNUSED
    values, gains = floats(random, 3, n_outputs, 21), floats(random, 2, n_outputs, LANES)
    bins, references = (random.integers(6, size=(5, n), dtype=np.uint8) for n in (2, LANES))

    def value(row, known):
        mixed = np.where(np.isin(features, known)[:, None], bins[:, [row]], references)
        add_trees(mixed, splits, values, scores := np.zeros((n_outputs, LANES), np.float32))
        return (scores * gains[row]).sum()

    expected = np.zeros((2, 4))
    for row in range(2):
        for order in permutations(range(4)):
            expected[row, order] += np.diff([value(row, order[:n]) for n in range(5)]) / 24
    both, found = np.hstack([references, bins]), np.zeros((2, 4))
    add_tree_effects(both, features, splits, values, gains, found)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@seeded
@given(seeds)
def test_a_forest_credits_the_splits_on_the_path(seed):
    random = np.random.default_rng(seed)
    X, gains = floats(random, 60, 3).round(), floats(random, 2, 3, LANES)
    forest, _ = grow_forest(X, random.integers(3, size=60), 3, np.arange(60) % 2, 2, 3, seed)
    splits, references = forest.splits, X[-LANES:]

    def child(node, x):
        return splits[node, 2 + (x[splits[node, 0]] > splits.view(np.float32)[node, 1])]

    def proba(node, x):
        return forest.leaves[~node] if node < 0 else proba(child(node, x), x)

    expected = np.zeros((2, 3))
    for row in range(2):
        for node in forest.roots:
            while node >= 0:
                below = child(node, X[row])
                changes = np.array([proba(below, z) - proba(node, z) for z in references])
                expected[row, splits[node, 0]] += (changes.T * gains[row]).sum() / 2
                node = below
    found, arrays = np.zeros((2, 3)), (forest.roots, splits, forest.leaves)
    add_forest_effects(X[:2], references.T.copy(), *arrays, gains, found)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("relu", [True, False])
@seeded
@given(seeds)
def test_a_network_passes_gains_back_by_its_secants(relu, seed):
    random = np.random.default_rng(seed)
    floors = np.where(np.arange(32 * relu) < 4, -1e30, 0).astype(np.float32)
    layers = Layers(floats(random, 9, 32) / 2, floats(random, 2, 32), floors)
    inputs, values = random.integers(9, size=(LANES + 2, 4)), floats(random, LANES + 2, 4)
    inputs[:, -1], values[:, -1], gains = 8, 1, floats(random, 2, 2, LANES)
    terms = layers.inner[inputs] * values[:, :, None].astype(float)
    hidden = terms.sum(axis=1)
    active = np.maximum(hidden, floors) if relu else np.tanh(hidden)
    slopes = (active[LANES:, None] - active[:LANES]) / (hidden[LANES:, None] - hidden[:LANES])
    changes = terms[LANES:, None] - terms[:LANES]
    expected = np.einsum("iok,ou,iku,ikju->ij", gains, layers.outer, slopes, changes)
    add_network_effects(inputs, values, layers, gains, found := np.zeros((2, 4)))
    np.testing.assert_allclose(found, expected, atol=0.05)
    assert not found[:, -1].any()
