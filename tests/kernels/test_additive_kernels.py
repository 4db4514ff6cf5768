"""The kernels of boosting and of embedding networks, each against a plain NumPy twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from ringwise.experts.boosting.training_set import Link, in_lanes
from ringwise.experts.boosting.trees import _new_tree, _workspace
from ringwise.kernels.binning import gather_columns, to_bins, to_places
from ringwise.kernels.boosting import draw_rows, grow_small_tree
from ringwise.kernels.embedding import FLOORS, UNITS, add_scores, train_group
from ringwise.kernels.histograms import Columns
from ringwise.kernels.links import IDENTITY, LOG, LOGIT
from ringwise.kernels.rng import generator, permutation
from ringwise.kernels.trees import UNUSED, add_trees

seeds = st.integers(0, 2**32 - 1)
links = st.sampled_from([(LOGIT, 1), (LOGIT, 3), (IDENTITY, 1), (LOG, 1)])


def floats(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def plain_means(scores, link):
    if link != LOGIT:
        return scores if link == IDENTITY else np.exp(scores)
    return expit(scores) if len(scores) == 1 else softmax(scores, axis=0)


def plain_leaves(bins, splits):
    leaves = np.zeros(bins.shape[1], int)
    for k, (leaf, column, shift, limit) in enumerate(splits):
        leaves[(leaves == leaf) & ((bins[column].astype(int) - shift) % 256 > limit)] = k + 1
    return leaves


@given(seeds, links, st.integers(1, 40))
def test_links(seed, link, n_rows):
    kind, n_outputs = link
    scores = 3 * floats(np.random.default_rng(seed), n_outputs, n_rows)
    np.testing.assert_allclose(Link(kind).means(scores), plain_means(scores, kind), rtol=1e-4)


@given(seeds, st.integers(1, 1100))
def test_small_trees(seed, n_rows):
    rng = np.random.default_rng(seed)
    bins = rng.integers(0, 6, (3, n_rows), dtype=np.uint8)
    splits = rng.integers(0, [3, 3, 4, 4], (4, 7, 4), dtype=np.int32)
    splits[2, 5:, 3] = UNUSED
    values, scores = floats(rng, 4, 2, 8), np.zeros((2, n_rows), np.float32)
    add_trees(bins, splits, values, scores)
    expected = sum(v[:, plain_leaves(bins, s)] for s, v in zip(splits, values, strict=True))
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def drawn(rng, n_rows, n_outputs, n_wanted):
    weights = in_lanes(rng.uniform(0.5, 2, n_rows).astype(np.float32))
    targets = in_lanes(floats(rng, n_outputs, n_rows))
    work, mixtures = _workspace(targets, 64), floats(rng, n_outputs, 3)
    work.gradients[:], work.hessians[:] = 0, rng.uniform(0.1, 0.3, targets.shape)
    count = draw_rows(targets, weights, mixtures, n_wanted, generator(5), work)
    stats = np.column_stack([work.hessians.sum(axis=0), -targets.T @ mixtures])
    return work, work.rows[:count].copy(), stats, weights


def test_a_sample_of_rows_keeps_the_sums():
    work, rows, stats, weights = drawn(np.random.default_rng(0), 50_001, 5, 15_000.0)
    sizes = weights * np.sqrt(np.square(stats) @ [0.1, 1, 1, 1])
    chances = np.minimum(15_000 * sizes / sizes.sum(), 1)
    sampled = work.stats.reshape(-1, 4)[rows]
    np.testing.assert_allclose(
        sampled, (stats * weights[:, None])[rows] / chances[rows, None], atol=0.01
    )
    assert len(rows) == pytest.approx(chances.sum(), rel=0.03)
    assert sampled[:, 0].sum() == pytest.approx(stats[:, 0] @ weights, rel=0.03)


def plain_gains(bins, stats, rows, unordered, ridge, least):
    """Yield the gain of every split of some rows."""

    def worth(part):
        sums = stats[part].sum(axis=0, dtype=float)
        return np.square(sums[1:]).sum() / (sums[0] + ridge) if sums[0] >= least else -np.inf

    for column, own in enumerate(bins[:, rows]):
        for k in range(1, 6):
            for stays in [own <= k, (own <= k) & (own > 0), *[own == k] * int(unordered[column])]:
                yield worth(rows[stays]) + worth(rows[~stays]) - worth(rows)


@given(seeds, st.integers(30, 200), st.sampled_from([1, 5]))
def test_each_split_of_a_small_tree_is_the_best_there_is(seed, n_rows, n_outputs):
    rng, (rate, ridge, least) = np.random.default_rng(seed), (0.5, 2.0, 1.5)
    work, rows, _, _ = drawn(rng, n_rows, n_outputs, 0.7 * n_rows)
    bins, unordered = in_lanes(rng.integers(0, 6, (3, n_rows), np.uint8)), np.arange(3) == 1
    columns = Columns(np.array([0, 1, 2, 0]), np.arange(5) * 6, 3, unordered, np.zeros(3, np.int64))
    splits, values = (part[0] for part in _new_tree(6, n_outputs))
    settings, stats = (rate, ridge, least), work.stats.reshape(-1, 4)
    grow_small_tree(bins, columns, len(rows), settings, generator(0), work, splits, values)

    def worth(leaves):
        sums = np.array([stats[rows[leaves == leaf]].sum(axis=0) for leaf in np.unique(leaves)])
        return (np.square(sums[:, 1:]).sum(axis=1) / (sums[:, 0] + ridge)).sum()

    for k in range(len(splits)):
        before, after = (plain_leaves(bins[:, rows], splits[:n]) for n in (k, k + 1))
        parts = (rows[before == leaf] for leaf in np.unique(before))
        gains = [
            g for part in parts for g in plain_gains(bins, stats, part, unordered, ridge, least)
        ]
        assert worth(after) - worth(before) == pytest.approx(
            max([0, *filter(np.isfinite, gains)]), abs=0.01, rel=1e-3
        )
    for leaf in np.unique(after):
        own = rows[after == leaf]
        gradients, hessians = (each[:, own] @ work.factors[own] for each in work[:2])
        expected = rate * np.clip(-gradients / (hessians + ridge / n_outputs), -4, 4)
        np.testing.assert_allclose(values[:, leaf], expected, atol=1e-4)


@given(seeds, st.integers(30, 300), st.sampled_from([(1, 0, 0), (-1, 0, 1), (1, 0, 1)]))
def test_a_constrained_tree_is_monotone_in_every_cell(seed, n_rows, directions):
    rng = np.random.default_rng(seed)
    work, rows, _, _ = drawn(rng, n_rows, 1, 0.9 * n_rows)
    bins, unordered = in_lanes(rng.integers(0, 6, (3, n_rows), np.uint8)), np.arange(3) == 1
    work.stats.reshape(-1, 4)[rows, 1] = (work.gradients[0] * work.factors)[rows]
    work.stats.reshape(-1, 4)[:, 2:] = 0
    columns = Columns(np.array([0, 1, 2, 0]), np.arange(5) * 6, 3, unordered, np.array(directions))
    splits, values = (part[0] for part in _new_tree(24, 1))
    grow_small_tree(bins, columns, len(rows), (0.5, 2.0, 0.3), generator(0), work, splits, values)
    cube = values[0, plain_leaves(np.indices((6, 6, 6)).reshape(3, -1), splits)].reshape(6, 6, 6)
    assert np.ptp(cube) > 0
    for column, direction in enumerate(directions):
        steps = np.diff(cube.take(range(1, 6), column), axis=column)  # bin 0 is for missing values
        assert np.all(direction * steps >= 0)


@given(seeds, st.integers(1, 300), st.integers(0, 250))
def test_columns_become_bins(seed, n_rows, n_edges):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((n_rows, 3)) < 0.2, np.nan, rng.integers(0, 4, (n_rows, 3)))
    X, codes = np.empty((2, n_rows)), np.array([1.0, 3, 0, 2, 2])
    gather_columns(values, np.array([2, 0]), np.array([0, 0, 5]), codes, X)
    recoded = codes[np.nan_to_num(values[:, 0], nan=-1).astype(int) + 1]
    np.testing.assert_array_equal(X, [values[:, 2], recoded])
    edges, by_code = np.sort(rng.uniform(0, 3, n_edges).round(1)), np.array([9.0, 0, 7, 5])
    lists = np.array([0, n_edges, n_edges + 4]), np.concatenate([edges, by_code])
    bins = to_bins(X, np.array([0, 1]), np.array([False, True]), *lists)
    np.testing.assert_array_equal(
        bins[0], np.where(np.isnan(X[0]), 0, 1 + edges.searchsorted(X[0]))
    )
    np.testing.assert_array_equal(bins[1], by_code[X[1].astype(int)])


@given(seeds, st.integers(1, 300))
def test_columns_become_places(seed, n_rows):
    rng, knots = np.random.default_rng(seed), np.array([-1.0, 0.0, 0.5, 2.0])
    x = np.where(rng.random(n_rows) < 0.2, np.nan, 2 * rng.normal(size=n_rows))
    X, lines = np.array([x, rng.integers(0, 3, n_rows)]), np.array([1, 6, 9])
    dense, places = to_places(
        X, np.arange(2), lines, np.array([0, 4, 4]), knots, np.array([[1, 0.5]])
    )
    scaled = np.nan_to_num((x - 1) / 2)
    np.testing.assert_allclose(dense[:, 0], scaled / np.sqrt(1 + scaled**2 / 16), atol=1e-6)
    along = np.nan_to_num(np.interp(x, knots, np.arange(4)), nan=4)
    np.testing.assert_allclose(
        places, np.column_stack([1 + along, 6 + X[1], 0 * X[1] + 9]), atol=1e-5
    )


def network_rows(rng, n_rows):
    """Return the two kinds of input, and the same as one matrix with a column per line."""
    dense = floats(rng, n_rows, 2)
    places = np.column_stack([rng.uniform(2, 5, n_rows), rng.integers(6, 9, n_rows)]).astype(
        np.float32
    )
    matrix = np.maximum(1 - np.abs(places[:, :, None] - np.arange(9)), 0).sum(axis=1)
    matrix[:, :2] = dense
    return dense, places, matrix


@given(seeds, st.integers(1, 3), st.integers(1, 3))
def test_scores_of_a_network(seed, n_groups, n_outputs):
    rng = np.random.default_rng(seed)
    dense, places, matrix = network_rows(rng, 7)
    inner, outer = floats(rng, 9, n_groups * UNITS), floats(rng, n_outputs, n_groups * UNITS)
    add_scores(dense, places, inner, outer, FLOORS, scores := np.ones((n_outputs, 7), np.float32))
    hidden = np.maximum(matrix @ inner, np.tile(FLOORS, n_groups))
    np.testing.assert_allclose(scores, 1 + outer @ hidden.T, atol=1e-3)


@given(seeds, links)
def test_training_a_network(seed, link):
    rng, (kind, n_outputs), (rate, decay, caution) = (
        np.random.default_rng(seed),
        link,
        (0.3, 0.1, 2.0),
    )
    dense, places, matrix = network_rows(rng, 12)
    inner, outer = 0.3 * floats(rng, 9, UNITS), 0.2 * floats(rng, n_outputs, UNITS)
    targets, weights = rng.random((n_outputs, 12), np.float32), rng.random(12, np.float32)
    starts, order = 0.1 * floats(rng, n_outputs, 12), permutation(generator(seed), 12)
    assert sorted(order) == list(range(12))
    below, above, squares, outer_squares = (
        inner.astype(float),
        outer.astype(float),
        caution,
        caution,
    )
    for done, row in enumerate(order):
        x, now = matrix[row], rate * (1 - done / 12)
        hidden = np.maximum(x @ below, FLOORS)
        errors = plain_means(starts[:, row] + above @ hidden, kind) - targets[:, row]
        errors = (weights[row] * errors).clip(-8, 8)
        gradient = errors @ above * (hidden > FLOORS)
        outer_squares, squares = (
            outer_squares + errors @ errors,
            squares + gradient @ gradient * x**2,
        )
        above -= now / 2 / np.sqrt(outer_squares) * np.outer(errors, hidden)
        steps = (now * x / np.sqrt(squares))[:, None]
        below = below * (1 - decay * np.abs(steps)) - steps * gradient
    settings = rate, decay, caution
    train_group(
        dense, places, targets, weights, starts, kind, order, settings, inner, outer, FLOORS
    )
    np.testing.assert_allclose(inner, below, atol=1e-4)
    np.testing.assert_allclose(outer, above, atol=1e-4)
