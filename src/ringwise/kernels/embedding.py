"""A network whose first layer is an embedding table, so many categories cost no more than few.

`inner` is the table, with one column per hidden unit, and `outer` is the output layer. A sample has
two kinds of input. `dense[j]` multiplies row j of the table. Each value in `places` selects a row
by its integer part, and interpolates towards the next row by its fractional part.

Hidden units come in groups of `UNITS`. The first `LINEAR` units of a group are linear and form an
additive model. The others are ReLUs. Groups are trained separately and predict as one wide network.
"""

import numpy as np

from ringwise.kernels.jit import helper, kernel
from ringwise.kernels.links import IDENTITY, LOGIT
from ringwise.kernels.simd import (
    LANES,
    fill,
    fma,
    if_less,
    load,
    load_one,
    maximum,
    prefetch,
    store,
    total,
)

UNITS = 2 * LANES
LINEAR = 4
#: The lower bound of each unit's activation: none for a linear unit, and 0 for a ReLU.
FLOORS = np.where(np.arange(UNITS) < LINEAR, -1e30, 0).astype(np.float32)
#: Gradients are clipped to this, which limits the influence of outliers. A row with a weight below
#: 1 may have a larger error, as the rate of a short exposure does.
_LARGEST_ERROR = 8.0
#: Samples come in random order, so each is fetched from memory this many steps in advance.
_PREFETCHED = 4


@helper
def _entries(dense: np.ndarray, places: np.ndarray, lines: np.ndarray, sizes: np.ndarray) -> int:
    """List the table rows that a sample uses in `lines`, with weights in `sizes`. Count them."""
    count = np.uintp(len(dense))
    for j in range(len(dense)):
        lines[j], sizes[j] = j, dense[j]
    for j in range(len(places)):
        line = np.int32(places[j])
        fraction, following = places[j] - np.float32(line), count + np.uintp(1)
        lines[count], sizes[count] = line, np.float32(1) - fraction
        lines[following], sizes[following] = line + 1, fraction
        count = following + np.uintp(fraction > 0)
    return np.intp(count)


@helper
def _forward(
    lines: np.ndarray,
    sizes: np.ndarray,
    inner: np.ndarray,
    outer: np.ndarray,
    floors: np.ndarray,
    hidden: np.ndarray,
    scores: np.ndarray,
) -> None:
    width = inner.shape[1]
    for at in range(0, width, UNITS):
        low, high = fill(0.0), fill(0.0)
        for e in range(len(lines)):
            start, size = np.intp(lines[e]) * width + at, load_one(sizes, e)
            low, high = (
                fma(load(inner, start), size, low),
                fma(load(inner, start + LANES), size, high),
            )
        store(hidden, at, maximum(low, load(floors, 0)))
        store(hidden, at + LANES, maximum(high, load(floors, LANES)))
    for output in range(len(scores)):
        sums = fill(0.0)
        for at in range(0, width, LANES):
            sums = fma(load(hidden, at), load(outer, output * width + at), sums)
        scores[output] += total(sums)


@kernel
def add_scores(
    dense: np.ndarray,
    places: np.ndarray,
    inner: np.ndarray,
    outer: np.ndarray,
    floors: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add the network's raw scores to `scores`, of shape (n_outputs, n_samples)."""
    most = dense.shape[1] + 2 * places.shape[1]
    lines, sizes = np.empty(most, np.int32), np.empty(most, np.float32)
    hidden = np.empty(inner.shape[1], np.float32)
    for row in range(len(places)):
        count = _entries(dense[row], places[row], lines, sizes)
        _forward(lines[:count], sizes, inner, outer, floors, hidden, scores[:, row])


@helper
def _to_errors(scores: np.ndarray, targets: np.ndarray, weight: float, link: int) -> np.float32:
    """Replace one sample's scores by the gradient of its loss. Return the squared norm."""
    top = np.float32(0) if len(scores) == 1 else scores[0]
    for c in range(len(scores) if link == LOGIT else 0):
        top = max(top, scores[c])
    whole, square = np.exp(-top) if len(scores) == 1 else np.float32(0), np.float32(0)
    for c in range(len(scores) if link != IDENTITY else 0):
        scores[c] = np.exp(min(scores[c] - top, np.float32(20)))
        whole += scores[c]
    largest = _LARGEST_ERROR * (weight if weight > 1 else 1.0)
    for c in range(len(scores)):
        error = (scores[c] / whole if link == LOGIT else scores[c]) - targets[c]
        scores[c] = min(max(np.float64(weight) * error, -largest), largest)
        square += scores[c] * scores[c]
    return square


@helper
def _backward(
    errors: np.ndarray, step: float, outer: np.ndarray, floors: np.ndarray, hidden: np.ndarray
) -> np.float32:
    """Update `outer`, and replace `hidden` by its gradient. Return that gradient's squared norm."""
    squares = fill(0.0)
    for at in range(0, UNITS, LANES):
        gradient, value = fill(0.0), load(hidden, at)
        for c in range(len(errors)):
            weights = load(outer, c * UNITS + at)
            gradient = fma(weights, errors[c], gradient)
            store(outer, c * UNITS + at, fma(value, -step * errors[c], weights))
        gradient = if_less(load(floors, at), value, gradient)
        store(hidden, at, gradient)
        squares = fma(gradient, gradient, squares)
    return total(squares)


@helper
def _prefetch_row(matrix: np.ndarray, row: int) -> None:
    width = matrix.shape[1]
    for column in range(0, width + LANES - 1 if width else 0, LANES):
        prefetch(matrix, row * width + min(column, width - 1))


@kernel
def train_group(
    dense: np.ndarray,
    places: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    link: int,
    order: np.ndarray,
    settings: tuple[float, float, float],
    inner: np.ndarray,
    outer: np.ndarray,
    floors: np.ndarray,
) -> None:
    """Train one group of units on the samples in `order`, one at a time, with row-wise AdaGrad.

    `starts` holds the offsets to which the network's scores are added. `settings` holds the
    learning rate, which decays linearly to zero, the weight decay, and AdaGrad's initial
    accumulator. With a larger accumulator, a category needs more samples before it has an effect.
    """
    most, (rate, decay, initial) = dense.shape[1] + 2 * places.shape[1], settings
    lines, sizes, steps = (
        np.empty(most, np.int32),
        np.empty(most, np.float32),
        np.empty(most, np.float32),
    )
    hidden, errors = np.empty(UNITS, np.float32), np.empty(len(outer), np.float32)
    squares, outer_squares = np.empty(len(inner), np.float32), initial
    for line in range(len(inner)):
        squares[line] = initial
    for done in range(len(order)):
        row, now = order[done], np.float32(rate * (1 - done / len(order)))
        later = np.intp(order[min(done + _PREFETCHED, len(order) - 1)])
        _prefetch_row(dense, later)
        _prefetch_row(places, later)
        prefetch(weights, later)
        prefetch(targets, later)
        prefetch(starts, later)
        count = _entries(dense[row], places[row], lines, sizes)
        for c in range(len(errors)):
            errors[c] = starts[c, row]
        _forward(lines[:count], sizes, inner, outer, floors, hidden, errors)
        outer_squares += _to_errors(errors, targets[:, row], weights[row], link)
        square = _backward(errors, 0.5 * now / np.sqrt(outer_squares), outer, floors, hidden)
        for e in range(count):
            squares[np.uintp(lines[e])] += square * sizes[e] * sizes[e]
            steps[e] = squares[np.uintp(lines[e])]
        for e in range(count):
            steps[e] = now * sizes[e] / np.sqrt(steps[e])
        low, high = load(hidden, 0), load(hidden, LANES)
        for e in range(count):
            at, kept = np.intp(lines[e]) * UNITS, np.float32(1) - np.float32(decay) * abs(steps[e])
            store(inner, at, fma(low, -steps[e], load(inner, at) * kept))
            store(inner, at + LANES, fma(high, -steps[e], load(inner, at + LANES) * kept))
