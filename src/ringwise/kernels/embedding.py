"""A network whose first layer looks its inputs up, so its cost does not grow with the categories.

A row has two kinds of input. Number j of `dense` scales line j of the weights `inner`. Each of
`places` picks a line, and its fraction mixes in the next one. Hidden units come in groups of
`UNITS`. The first `LINEAR` of a group are not rectified, which makes an additive model beside the
network. Groups are trained apart, and predict together as one wider network.
"""

import numpy as np

from ringwise.kernels.jit import helper, kernel
from ringwise.kernels.links import IDENTITY, LOGIT
from ringwise.kernels.simd import LANES, fill, fma, if_less, load, load_one, maximum, store, total

UNITS = 2 * LANES
LINEAR = 4
#: What each unit of a group is at least.
FLOORS = np.where(np.arange(UNITS) < LINEAR, -1e30, 0).astype(np.float32)
#: A gradient beyond this is cut, so that one outlier cannot wreck the weights.
_LARGEST_ERROR = 8.0


@helper
def _entries(dense: np.ndarray, places: np.ndarray, lines: np.ndarray, sizes: np.ndarray) -> int:
    """List the lines that a row uses, each with its factor, and count them."""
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
    """Add the network's scores to `scores`, which has a line per output."""
    most = dense.shape[1] + 2 * places.shape[1]
    lines, sizes = np.empty(most, np.int32), np.empty(most, np.float32)
    hidden = np.empty(inner.shape[1], np.float32)
    for row in range(len(places)):
        count = _entries(dense[row], places[row], lines, sizes)
        _forward(lines[:count], sizes, inner, outer, floors, hidden, scores[:, row])


@helper
def _to_errors(scores: np.ndarray, targets: np.ndarray, weight: float, link: int) -> np.float32:
    """Turn one row's scores into the loss's gradient, and return its squared length."""
    top = np.float32(0) if len(scores) == 1 else scores[0]
    for c in range(len(scores) if link == LOGIT else 0):
        top = max(top, scores[c])
    whole, square = np.exp(-top) if len(scores) == 1 else np.float32(0), np.float32(0)
    for c in range(len(scores) if link != IDENTITY else 0):
        scores[c] = np.exp(min(scores[c] - top, np.float32(20)))
        whole += scores[c]
    for c in range(len(scores)):
        error = (scores[c] / whole if link == LOGIT else scores[c]) - targets[c]
        scores[c] = weight * min(max(error, -_LARGEST_ERROR), _LARGEST_ERROR)
        square += scores[c] * scores[c]
    return square


@helper
def _backward(
    errors: np.ndarray, step: float, outer: np.ndarray, floors: np.ndarray, hidden: np.ndarray
) -> np.float32:
    """Move the outer weights, turn `hidden` into its gradient, and return its squared length."""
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
    """Train one group of units on the rows in `order`, one at a time, with AdaGrad by line.

    `starts` are the scores that the network adds to. `settings` are the rate, which falls to zero,
    the weight decay, and the sum of squares with which a line starts. The larger that is, the more
    rows a category needs before it has an effect.
    """
    most, (rate, decay, caution) = dense.shape[1] + 2 * places.shape[1], settings
    lines, sizes, steps = (
        np.empty(most, np.int32),
        np.empty(most, np.float32),
        np.empty(most, np.float32),
    )
    hidden, errors = np.empty(UNITS, np.float32), np.empty(len(outer), np.float32)
    squares, outer_squares = np.empty(len(inner), np.float32), caution
    for line in range(len(inner)):
        squares[line] = caution
    for done in range(len(order)):
        row, now = order[done], np.float32(rate * (1 - done / len(order)))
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
