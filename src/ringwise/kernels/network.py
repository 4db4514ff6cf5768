"""A network with one hidden layer: prediction, back-propagation and the whole training loop.

`inner` has shape (n_inputs + 1, padded hidden units) and `outer` has shape (hidden units + 1,
padded classes). The last row of each is the bias.
"""

from typing import NamedTuple

import numpy as np

from ringwise.kernels.dense import product, softmax
from ringwise.kernels.jit import helper, kernel
from ringwise.kernels.rng import shuffle
from ringwise.kernels.simd import LANES, fill, fma, if_less, load, maximum, sqrt, store, tanh

_PREDICTION_ROWS = 64
_MEAN_DECAY = 0.9
_SQUARE_DECAY = 0.99


class Workspace(NamedTuple):
    """The float32 buffers that one training run writes to.

    `inner` and `outer` each stack four matrices: the weights, their gradient, and Adam's first and
    second moments. `rows`, `hidden`, `errors` and `output` have one row per sample of a mini-batch.
    `transposed` holds the output weights with shape (classes, padded hidden units).
    """

    inner: np.ndarray
    outer: np.ndarray
    rows: np.ndarray
    hidden: np.ndarray
    errors: np.ndarray
    output: np.ndarray
    transposed: np.ndarray


@helper
def _forward(
    X: np.ndarray,
    n_rows: int,
    inner: np.ndarray,
    outer: np.ndarray,
    relu: bool,
    hidden: np.ndarray,
    output: np.ndarray,
) -> None:
    product(X, (X.shape[1], 1), n_rows, X.shape[1], inner, True, hidden)
    for at in range(0, n_rows * hidden.shape[1], LANES):
        store(hidden, at, maximum(load(hidden, at), 0.0) if relu else tanh(load(hidden, at)))
    product(hidden, (hidden.shape[1], 1), n_rows, len(outer) - 1, outer, True, output)
    softmax(output, n_rows)


@kernel
def add_proba(
    X: np.ndarray, inner: np.ndarray, outer: np.ndarray, relu: bool, proba: np.ndarray
) -> None:
    """Add the network's probabilities for `X` to `proba`, of shape (n_rows, n_classes)."""
    hidden = np.empty((_PREDICTION_ROWS, inner.shape[1]), dtype=np.float32)
    output = np.empty((_PREDICTION_ROWS, outer.shape[1]), dtype=np.float32)
    for start in range(0, len(X), _PREDICTION_ROWS):
        n_rows = min(_PREDICTION_ROWS, len(X) - start)
        _forward(X[start:], n_rows, inner, outer, relu, hidden, output)
        for i in range(n_rows):
            for c in range(proba.shape[1]):
                proba[start + i, c] += output[i, c]


@helper
def _layer_gradient(inputs: np.ndarray, errors: np.ndarray, n_rows: int, out: np.ndarray) -> None:
    """Set `out` to `[inputs, 1].T @ errors`, the gradient of a layer's weights and bias."""
    n_inputs, width = len(out) - 1, out.shape[1]
    product(inputs, (1, inputs.shape[1]), n_inputs, n_rows, errors, False, out)
    for column in range(0, width, LANES):
        sums = fill(0.0)
        for row in range(n_rows):
            sums += load(errors, row * width + column)
        store(out, n_inputs * width + column, sums)


@helper
def backpropagate(
    X: np.ndarray, y: np.ndarray, batch: np.ndarray, relu: bool, work: Workspace
) -> None:
    """Write the gradient of `batch`'s total log loss to `work.inner[1]` and `work.outer[1]`."""
    n_rows, n_classes = len(batch), len(work.transposed)
    rows, hidden, errors, output = work.rows, work.hidden, work.errors, work.output
    for i in range(n_rows):
        source, n_inputs = np.intp(batch[i]), X.shape[1]
        if n_inputs >= LANES:
            for tile in range(0, n_inputs, LANES):
                j = min(tile, n_inputs - LANES)
                store(rows, i * n_inputs + j, load(X, source * n_inputs + j))
        else:
            for j in range(n_inputs):
                rows[i, j] = X[np.uintp(source), j]
    _forward(rows, n_rows, work.inner[0], work.outer[0], relu, hidden, output)
    for i in range(n_rows):
        output[i, np.uintp(y[np.uintp(batch[i])])] -= np.float32(1)
    for c in range(n_classes):
        for unit in range(work.outer.shape[1] - 1):
            work.transposed[c, unit] = work.outer[0, unit, c]
    _layer_gradient(hidden, output, n_rows, work.outer[1])
    product(output, (output.shape[1], 1), n_rows, n_classes, work.transposed, False, errors)
    for at in range(0, n_rows * hidden.shape[1], LANES):
        error, value = load(errors, at), load(hidden, at)
        store(errors, at, if_less(0.0, value, error) if relu else error * (1.0 - value * value))
    _layer_gradient(rows, errors, n_rows, work.inner[1])


@helper
def _adam_step(planes: np.ndarray, step: float, shrink: float) -> None:
    size, width = planes.shape[1] * planes.shape[2], planes.shape[2]
    for at in range(0, size, LANES):
        gradient = load(planes, size + at)
        # The tiny terms keep an unused weight's moments from decaying into slow subnormals.
        mean = fma(load(planes, 2 * size + at), _MEAN_DECAY, fma(gradient, 1 - _MEAN_DECAY, 1e-20))
        square = fma(load(planes, 3 * size + at), _SQUARE_DECAY, 1e-14)
        square = fma(gradient * (1 - _SQUARE_DECAY), gradient, square)
        kept = shrink if at < size - width else 1.0  # biases do not decay
        store(planes, at, fma(mean / sqrt(square), -step, load(planes, at) * kept))
        store(planes, 2 * size + at, mean)
        store(planes, 3 * size + at, square)


@kernel
def train_steps(
    X: np.ndarray,
    y: np.ndarray,
    order: np.ndarray,
    steps: tuple[int, int, int],
    learning_rate: float,
    weight_decay: float,
    relu: bool,
    state: np.ndarray,
    work: Workspace,
) -> None:
    """Run part of an AdamW schedule. `steps` is (first step, stop step, total number of steps).

    Each step trains on the next mini-batch of `order`, which is shuffled before every epoch. The
    learning rate decays linearly to zero over the whole schedule.
    """
    first, stop, n_steps = steps
    batch_size = len(work.rows)
    per_epoch = (len(order) + batch_size - 1) // batch_size
    mean_bias, square_bias = _MEAN_DECAY ** float(first), _SQUARE_DECAY ** float(first)
    for step in range(first, stop):
        start = step % per_epoch * batch_size
        if start == 0:
            shuffle(order, state)
        backpropagate(X, y, order[start : start + batch_size], relu, work)
        mean_bias = max(mean_bias * _MEAN_DECAY, 1e-20)
        square_bias = max(square_bias * _SQUARE_DECAY, 1e-20)
        rate = learning_rate * (1 - step / n_steps)
        size = rate * np.sqrt(1 - square_bias) / (1 - mean_bias)
        for planes in (work.inner, work.outer):
            _adam_step(planes, size, max(1 - rate * weight_decay, 0.0))
