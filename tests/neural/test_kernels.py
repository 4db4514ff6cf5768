"""The network's kernels beside plain NumPy twins, and its gradients beside numerical ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from ringwise.kernels import dense, network
from ringwise.kernels.jit import kernel
from ringwise.kernels.simd import padded
from ringwise.neural.training import Network, Training, new_workspace, train_network

seeds = st.integers(0, 2**32 - 1)
#: Rows, inputs, hidden units and classes, on both sides of a tile of 8 rows and of 16 lanes.
SHAPES = [(1, 1, 1, 2), (7, 3, 10, 2), (8, 16, 16, 3), (13, 21, 17, 19)]


# Helpers can only be called from compiled code.
@kernel
def product(a, strides, n_rows, depth, b, biased, out):
    dense.product(a, strides, n_rows, depth, b, biased, out)


@kernel
def softmax(scores, n_rows):
    dense.softmax(scores, n_rows)


def floats(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def problem(n_rows, n_inputs, units, n_classes, seed=0):
    """Return rows, labels, a workspace, and its weights without their padding, in float64."""
    rng = np.random.default_rng(seed)
    X, y = floats(rng, n_rows, n_inputs), rng.integers(n_classes, size=n_rows, dtype=np.int32)
    work = new_workspace(n_inputs, n_classes, n_rows, units, seed)
    return X, y, work, unpadded(work.inner[0], work.outer[0], n_classes)


def unpadded(inner, outer, n_classes):
    return [inner[:, : len(outer) - 1].astype(float), outer[:, :n_classes].astype(float)]


def with_ones(matrix):
    return np.column_stack([matrix, np.ones(len(matrix))])


def forward(X, inner, outer, relu):
    sums = with_ones(X) @ inner
    hidden = np.maximum(sums, 0) if relu else np.tanh(sums)
    return hidden, special.softmax(with_ones(hidden) @ outer, axis=1)


def gradients(X, y, inner, outer, relu):
    hidden, proba = forward(X, inner, outer, relu)
    errors = proba - np.eye(proba.shape[1])[y]
    back = errors @ outer[:-1].T * (hidden > 0 if relu else 1 - hidden**2)
    return [with_ones(X).T @ back, with_ones(hidden).T @ errors]


def compiled_gradients(X, y, relu, work):
    """One step at a learning rate of zero leaves the gradients and moves nothing."""
    state = np.ones(1, np.uint64)
    network.train_steps(X, y, np.arange(len(X)), (0, 1, 1), 0.0, 0.0, relu, state, work)
    return unpadded(work.inner[1], work.outer[1], len(work.transposed))


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 3), st.booleans(), seeds)
def test_product(n_rows, depth, n_lanes, biased, seed):
    rng = np.random.default_rng(seed)
    a, b = floats(rng, n_rows, depth), floats(rng, depth + 1, 16 * n_lanes)
    out, turned = np.full((2, n_rows + 1, b.shape[1]), 7, np.float32)
    product(a, (depth, 1), n_rows, depth, b, biased, out)
    assert out[:-1] == pytest.approx(a @ b[:-1] + biased * b[-1], abs=1e-4)
    assert (out[-1] == 7).all()
    product(a.T.copy(), (1, n_rows), n_rows, depth, b, biased, turned)
    assert np.array_equal(turned, out)


@given(st.integers(1, 5), st.integers(1, 40), st.sampled_from([0.1, 5, 1e4]), seeds)
def test_softmax(n_rows, n_classes, scale, seed):
    scores = np.full((n_rows + 1, padded(n_classes)), dense.ABSENT, np.float32)
    scores[:, :n_classes] = scale * floats(np.random.default_rng(seed), n_rows + 1, n_classes)
    result = scores.copy()
    softmax(result, n_rows)
    expected = special.softmax(scores[:-1].astype(float), axis=1)
    assert result[:-1] == pytest.approx(expected, rel=1e-5, abs=3e-9)
    assert not result[:-1, n_classes:].any()
    assert np.array_equal(result[-1], scores[-1])


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("shape", [*SHAPES, (131, 5, 10, 3)])
def test_probabilities(shape, relu):
    X, _, work, weights = problem(*shape)
    proba = Network(work.inner[0], work.outer[0], relu, shape[3]).proba(4 * X)
    assert proba == pytest.approx(forward(4 * X, *weights, relu)[1], abs=1e-4)


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_gradients_match_central_differences_of_the_loss(shape, relu):
    X, y, work, weights = problem(*shape)

    def loss():
        return -np.log(forward(X, *weights, relu)[1][np.arange(len(y)), y]).sum()

    for layer, gradient in zip(weights, compiled_gradients(X, y, relu, work), strict=True):
        numerical = np.empty_like(layer)
        for at, weight in np.ndenumerate(layer):
            layer[at] = weight + 1e-6
            above = loss()
            layer[at] = weight - 1e-6
            numerical[at] = (above - loss()) / 2e-6
            layer[at] = weight
        assert gradient == pytest.approx(numerical, abs=2e-4)


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("shape", SHAPES[1:])
def test_training_is_adamw_with_a_falling_rate(shape, relu):
    X, y, _, weights = problem(*shape)
    n_steps, first_rate, decay = 30, 0.01, 0.5
    means, squares = [0.0, 0.0], [0.0, 0.0]
    for step in range(1, n_steps + 1):
        rate = first_rate * (1 - (step - 1) / n_steps)
        for at, gradient in enumerate(gradients(X, y, *weights, relu)):
            means[at] = 0.9 * means[at] + 0.1 * gradient
            squares[at] = 0.99 * squares[at] + 0.01 * gradient**2 + 1e-14
            weights[at][:-1] *= 1 - rate * decay
            spread = np.sqrt(squares[at] / (1 - 0.99**step))
            weights[at] -= rate * means[at] / (1 - 0.9**step) / spread
    training = Training(shape[2], n_steps, len(X), first_rate, decay, relu)
    trained, _ = train_network(X, y, shape[3], training, seed=0)
    found = unpadded(trained.inner, trained.outer, shape[3])
    for ours, expected in zip(found, weights, strict=True):
        assert ours == pytest.approx(expected, abs=1e-3)


def test_an_epoch_learns_each_chosen_row_and_no_other():
    # Row i is the only one with input i, so only it can move that input's weights.
    X, y, rows = np.eye(11, dtype=np.float32), np.arange(11) % 2, np.arange(1, 11)
    training = Training(hidden_units=4, max_iter=1, batch_size=4, weight_decay=0)
    trained, _ = train_network(X, y, 2, training, seed=0, rows=rows)
    moved = np.abs(trained.inner - new_workspace(11, 2, 4, 4, seed=0).inner[0]).max(axis=1) > 1e-6
    assert np.flatnonzero(moved[:-1]).tolist() == rows.tolist()
