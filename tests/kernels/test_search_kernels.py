"""Neighbours, votes and competence against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import softmax

from ringwise.ensembles.modular.validation import ValidationSet
from ringwise.kernels.competence import (
    NO_EXPERT,
    add_weighted,
    best_shares,
    error_products,
    local_weights,
    mix_rules,
)
from ringwise.kernels.neighbours import as_tiles, nearest, new_search
from ringwise.kernels.simd import padded

seeds = st.integers(0, 2**32 - 1)


def grid_points(rng, n_rows, n_columns, levels=4):
    """Whole numbers have exact distances, and many equal ones."""
    return rng.integers(levels, size=(n_rows, n_columns)).astype(np.float32)


def plain_nearest(X, memory, q):
    distances = np.square(X[:, None] - memory).sum(axis=2)
    return np.sort(np.argsort(distances, axis=1, kind="stable")[:, :q], axis=1)


@given(
    seeds, st.integers(1, 700), st.integers(1, 40), st.integers(1, 700), st.sampled_from([1, 3, 99])
)
def test_nearest_gives_equal_distances_to_the_older_row(seed, n_rows, n_columns, q, levels):
    rng, q = np.random.default_rng(seed), min(q, n_rows)
    X, memory = grid_points(rng, 19, n_columns, levels), grid_points(rng, n_rows, n_columns, levels)
    tiles, found = as_tiles(memory), np.zeros((len(X), q), dtype=np.int64)
    nearest(X, tiles, new_search(tiles), found)
    np.testing.assert_array_equal(found, plain_nearest(X, memory, q))


@given(seeds, st.integers(1, 200), st.integers(1, 35))
def test_local_precision(seed, n_rows, n_experts):
    rng = np.random.default_rng(seed)
    X, rows = grid_points(rng, 9, 3), grid_points(rng, n_rows, 3)
    answers = rng.integers(3, size=(9, n_experts), dtype=np.int16)
    remembered = rng.integers(3, size=(n_rows, n_experts), dtype=np.int16)
    truth = rng.integers(3, size=n_rows, dtype=np.int16)
    planes = ValidationSet(rows, remembered, truth, 3).local_precision(X, answers, [500, 20, 1])
    for plane, q in zip(planes, [500, 20, 1], strict=True):
        near = plain_nearest(X, rows, q)
        alike = remembered[near] == answers[:, None]
        right = alike & (truth[near][:, :, None] == answers[:, None])
        with np.errstate(invalid="ignore"):
            np.testing.assert_array_equal(plane, right.sum(axis=1) / alike.sum(axis=1))


@given(seeds, st.integers(1, 300), st.integers(1, 20))
def test_class_counts(seed, n_rows, n_experts):
    rng = np.random.default_rng(seed)
    answers = rng.integers(2, size=(9, n_experts), dtype=np.int16)
    remembered = rng.integers(2, size=(n_rows, n_experts), dtype=np.int16)
    truth, members = rng.integers(4, size=n_rows, dtype=np.int16), rng.random(answers.shape) < 0.3
    alike = ((remembered == answers[:, None]) | ~members[:, None]).all(axis=2)
    counts = ValidationSet(grid_points(rng, n_rows, 1), remembered, truth, 4).class_counts(
        answers, members
    )
    np.testing.assert_array_equal(counts, alike @ np.eye(4)[truth])


@given(seeds, st.integers(33, 200), st.integers(1, 35))
def test_local_weights(seed, n_rows, n_experts):
    rng = np.random.default_rng(seed)
    X, rows = grid_points(rng, 6, 3), grid_points(rng, n_rows, 3)
    losses = np.full((padded(n_rows), padded(n_experts)), NO_EXPERT, dtype=np.float32)
    losses[:n_rows, :n_experts] = 2 * rng.random((n_rows, n_experts))
    tiles, bounds = as_tiles(rows), np.array([0, 32, len(losses)])
    rules = np.array([0, 0, 0, 1, 1]), np.array([50, 3, 10, 10, 10]), np.float32([5, 30, 5, 1, 30])
    weights = local_weights(X, tiles, bounds, losses, *rules, False, new_search(tiles))
    own = local_weights(rows[:6], tiles, bounds, losses, *rules, True, new_search(tiles))
    for rule, (window, q, beta) in enumerate(zip(*rules, strict=True)):
        held = rows[: bounds[window + 1]]
        means = losses[plain_nearest(X, held, q)].mean(axis=1)
        np.testing.assert_allclose(weights[:, rule], softmax(-beta * means, axis=1), atol=1e-4)
        others = np.delete(np.arange(len(held)), 5)
        means = losses[others[plain_nearest(rows[5:6], held[others], q)[0]]].mean(axis=0)
        np.testing.assert_allclose(own[5, rule], softmax(-beta * means), atol=1e-4)


def test_mixing_and_adding():
    rng = np.random.default_rng(0)
    weights, shares, start = (rng.random(shape, np.float32) for shape in [(5, 3, 16), 3, 7])
    expected = start + np.einsum("nre,r->ne", weights[:, :, :7], shares)
    np.testing.assert_allclose(mix_rules(weights, shares, start), expected, rtol=1e-6)
    proba, rows, columns = rng.random((3, 2), np.float32), np.array([0, 2, 3]), np.int32([3, 1])
    out, expected = np.ones((4, 4)), np.ones((4, 4))
    add_weighted(proba, shares, rows, columns, out)
    expected[np.ix_(rows, columns)] += shares[:, None] * proba
    np.testing.assert_allclose(out, expected)


def test_error_products_give_the_brier_loss_of_any_mix():
    rng = np.random.default_rng(0)
    weights, errors = rng.random((20, 4, 6), np.float32), rng.normal(size=(4, 20, 3))
    shares, products = rng.random(6), error_products(weights, errors.astype(np.float32))
    loss = np.square(np.einsum("ner,r,enc->nc", weights, shares, errors)).sum()
    assert shares @ products @ shares == pytest.approx(loss, rel=1e-5)


@given(seeds, st.integers(1, 12), st.sampled_from([0.1, 3.0]))
def test_best_shares_do_as_well_as_a_general_solver(seed, size, ridge):
    errors, prior = (
        np.random.default_rng(seed).normal(0.3, size=(30, size)),
        np.full(size, 1 / size),
    )
    products = errors.T @ errors

    def loss(shares):
        return shares @ products @ shares + ridge * np.square(shares - prior).sum()

    summing = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
    best = minimize(loss, prior, bounds=[(0, 1)] * size, constraints=summing)
    shares = best_shares(products, prior, ridge)
    assert shares.min() >= 0
    assert shares.sum() == pytest.approx(1)
    assert loss(shares) <= best.fun + 1e-4
