"""Trees, SVMs, scaling and random numbers against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.svm import SVC

from ringwise.experts.forest import grow_forest
from ringwise.experts.svm import svm_from_sklearn
from ringwise.kernels.dense import linear_proba
from ringwise.kernels.growing import grow_tree, held_back_last
from ringwise.kernels.rng import generator, hash_rows, random_bits
from ringwise.kernels.scaling import column_moments, even_out, scale_columns, set_indicators

seeds = st.integers(0, 2**32 - 1)


def plain_leaf(x, node, splits):
    while node >= 0:
        column, threshold, left, right = splits[node]
        node = left if x[column] <= threshold.view(np.float32) else right
    return ~node


def plain_forest(X, forest):
    leaves = [[plain_leaf(x, root, forest.splits) for root in forest.roots] for x in X]
    return forest.leaves[np.array(leaves)].mean(axis=1)


def table(seed, n_rows, levels):
    rng = np.random.default_rng(seed)
    return rng.integers(levels, size=(n_rows, 3)).astype(np.float32), rng.integers(3, size=n_rows)


@given(seeds, st.integers(2, 90), st.sampled_from([1, 2, 1000]))
def test_a_grown_forest_is_valid_and_predicts_like_a_plain_walk(seed, n_rows, levels):
    X, y = table(seed, n_rows, levels)
    forest, held_out = grow_forest(X, y, 3, np.arange(n_rows) % 2, 4, 3, seed)
    forest.check_fits(3, 3)
    queries, _ = table(seed + 1, 30, levels)
    np.testing.assert_allclose(forest.outputs(queries), plain_forest(queries, forest), atol=1e-6)
    np.testing.assert_allclose(held_out.sum(axis=1), 1, rtol=1e-6)


@given(seeds, st.integers(2, 90), st.sampled_from([2, 1000]))
def test_each_leaf_holds_the_class_shares_of_the_rows_that_reach_it(seed, n_rows, levels):
    X, y = table(seed, n_rows, levels)
    forest, _ = grow_forest(X, y, 3, np.arange(n_rows) % 2, 2, 3, seed)
    same = (X[:, None] == X).all(axis=2)
    if levels > 2 and same.sum() == n_rows:
        np.testing.assert_array_equal(forest.outputs(X), np.eye(3)[y])
    leaves = np.array([plain_leaf(x, forest.roots[0], forest.splits) for x in X])
    for leaf in np.unique(leaves):
        np.testing.assert_allclose(forest.leaves[leaf], np.eye(3)[y[leaves == leaf]].mean(axis=0))


def test_held_back_rows_get_no_hint_of_their_own_labels():
    X, y = table(0, 3000, 1000)
    state, held_out = generator(0), np.zeros((3000, 3), np.float32)
    order, n_held = held_back_last(np.arange(3000) % 2, 1, state)
    assert sorted(order[-n_held:]) == list(range(1, 3000, 2))
    assert sorted(order) == list(range(3000))
    grow_tree(X, y.astype(np.uint32), order, n_held, 4, state, held_out)
    assert not held_out[::2].any()
    assert held_out[np.arange(3000), y][1::2].mean() == pytest.approx(1 / 3, abs=0.04)


def test_a_row_has_the_same_forest_answer_in_any_block():
    X, y = table(0, 2500, 50)
    forest, _ = grow_forest(X[:300], y[:300], 3, np.arange(300) % 2, 6, 3, 0)
    np.testing.assert_array_equal(forest.outputs(X)[-1:], forest.outputs(X[-1:]))


def test_two_class_svm_is_the_sigmoid_of_a_plain_kernel_sum():
    rng = np.random.default_rng(0)
    X, queries = rng.normal(size=(2, 150, 5))
    svc = SVC(gamma=0.3).fit(X, X[:, 0] * X[:, 1] > 0)
    squares = np.square(queries[:, None] - svc.support_vectors_).sum(axis=2)
    margins = np.exp(-0.3 * squares) @ svc.dual_coef_[0] + svc.intercept_
    expected = softmax(np.column_stack([-margins, margins]), axis=1)
    np.testing.assert_allclose(svm_from_sklearn(svc, X).outputs(queries), expected, atol=1e-4)


def test_svm_agrees_with_libsvm_a_hair_from_the_boundary():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2)) + 100
    svc = SVC(C=1000, gamma=0.5).fit(X, X[:, 0] > X[:, 1])
    low, high = X[~svc.predict(X)][:50], X[svc.predict(X)][:50]
    for _ in range(26):
        middle = (low + high) / 2
        above = svc.predict(middle)[:, None]
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    answers = svm_from_sklearn(svc, X).outputs(np.vstack([low, high])).argmax(axis=1)
    assert answers.tolist() == [0] * 50 + [1] * 50


def test_linear_proba():
    rng = np.random.default_rng(0)
    X, weights, intercepts = 300 * rng.normal(size=(9, 4)), rng.normal(size=(4, 3)), np.ones(3)
    expected = softmax(X @ weights + intercepts, axis=1)
    np.testing.assert_allclose(linear_proba(X, weights, intercepts), expected, atol=1e-12)


@given(seeds, st.sampled_from([0.0, 4.0]))
def test_moments_and_scaling(seed, bend):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(30, 3)) * [1, 1e9, 0] + [0, 0, 0.1]
    values[2:][rng.random((28, 3)) < 0.3] = np.nan
    counts, means, deviations = column_moments(values)
    np.testing.assert_array_equal(counts, (~np.isnan(values)).sum(axis=0))
    np.testing.assert_allclose(means, np.nanmean(values, axis=0))
    np.testing.assert_allclose(deviations, [*np.nanstd(values[:, :2], axis=0), 0])
    out, columns = np.zeros((30, 3), np.float32), np.arange(2)
    scale_columns(values, columns, means, 1 / deviations[:2], np.zeros(2), bend, columns[:1], out)
    scaled = np.nan_to_num((values[:, :2] - means[:2]) / deviations[:2])
    scaled /= np.sqrt(1 + np.square(scaled / bend)) if bend else 1
    np.testing.assert_allclose(out, np.column_stack([scaled, np.isnan(values[:, 0])]), atol=1e-6)


@given(seeds)
def test_indicators_mark_known_categories_and_blanks_only(seed):
    rng = np.random.default_rng(seed)
    values = rng.choice([np.nan, 0, 1, 2, 1e300], size=(30, 3))
    out, targets = np.zeros((30, 4), np.float32), np.array([-1, 1, -1, 0, 3, 2])
    set_indicators(values, np.array([2, 0]), np.array([0, 4, 6]), targets, out)
    first, _, last = values.T
    np.testing.assert_array_equal(out.T, [last == 2, last == 0, first == 0, np.isnan(first)])


@given(seeds)
def test_even_out_goes_halfway_to_a_broken_line(seed):
    rng = np.random.default_rng(seed)
    knots, heights = np.sort(rng.normal(size=(2, 6, 3)), axis=1).astype(np.float32)
    X = 2 * rng.normal(size=(20, 4)).astype(np.float32)
    lines = [np.interp(X[:, j], knots[:, j], heights[:, j]) for j in range(3)]
    expected = (X + np.column_stack([*lines, X[:, 3]])) / 2
    even_out(knots, heights, X)
    np.testing.assert_allclose(X, expected, atol=1e-5)


def plain_scramble(bits):
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
    return bits ^ bits >> 31


def test_random_bits_and_hashes_are_splitmix64():
    golden = np.uint64(0x9E3779B97F4A7C15)
    bits = random_bits(generator(7), 6)
    np.testing.assert_array_equal(bits, plain_scramble(7 + golden * np.arange(1, 7, dtype="u8")))
    hashes = np.full(3, 5, dtype=np.uint64)
    for column in bits.reshape(3, 2).T:
        hashes = plain_scramble((hashes + golden) ^ column)
    np.testing.assert_array_equal(hash_rows(bits.reshape(3, 2), np.uint64(5)), hashes)
