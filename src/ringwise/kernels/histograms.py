"""Gradient histograms, and the search for the best split in one.

Each row and each bin has four float32 numbers: the Hessian and three gradients. Adding a row to a
bin is therefore one vector instruction, whatever the number of classes.
"""

from typing import NamedTuple

import numpy as np

from ringwise.kernels.jit import helper
from ringwise.kernels.rng import draw_below
from ringwise.kernels.simd import add_four

#: About this many evenly spaced thresholds are tried for a numeric feature, at a random offset.
_THRESHOLDS = 8

_Sums = tuple[np.float32, np.float32, np.float32, np.float32]
_Bounds = tuple[np.float32, np.float32]


class Columns(NamedTuple):
    """The features that one tree may split on.

    Feature `chosen[j]` owns the histogram bins `starts[j] : starts[j + 1]`. `chosen` is padded to a
    multiple of four, and only its first `n_real` entries are split. `unordered` marks the
    categorical features, which may also be split one category against the rest. `directions` has
    each feature's monotone constraint: 1 for increasing, -1 for decreasing, and 0 for none. Only a
    tree with one output can have constraints.
    """

    chosen: np.ndarray
    starts: np.ndarray
    n_real: int
    unordered: np.ndarray
    directions: np.ndarray


@helper
def fill_histogram(
    bins: np.ndarray, columns: Columns, rows: np.ndarray, stats: np.ndarray, out: np.ndarray
) -> None:
    """Sum the `stats` of `rows` by bin. Doing four features at once hides memory latency."""
    chosen, starts = columns.chosen, columns.starts
    for i in range(4 * starts[-1]):
        out[i] = 0
    for j in range(0, len(chosen), 4):
        a, b, c, d = bins[chosen[j]], bins[chosen[j + 1]], bins[chosen[j + 2]], bins[chosen[j + 3]]
        at_a, at_b, at_c, at_d = starts[j], starts[j + 1], starts[j + 2], starts[j + 3]
        for i in range(len(rows)):
            row = rows[i]
            add_four(out, 4 * (at_a + a[row]), stats, 4 * np.intp(row))
            add_four(out, 4 * (at_b + b[row]), stats, 4 * np.intp(row))
            add_four(out, 4 * (at_c + c[row]), stats, 4 * np.intp(row))
            add_four(out, 4 * (at_d + d[row]), stats, 4 * np.intp(row))


@helper
def _bin(histogram: np.ndarray, number: int) -> _Sums:
    at = 4 * number
    return (
        histogram[np.uintp(at)],
        histogram[np.uintp(at + 1)],
        histogram[np.uintp(at + 2)],
        histogram[np.uintp(at + 3)],
    )


@helper
def _plus(a: _Sums, b: _Sums) -> _Sums:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]


@helper
def _split_score(part: _Sums, whole: _Sums, ridge: np.float32, least: np.float32) -> np.float32:
    """Return the score G^2 / (H + ridge), summed over `part` and the rest of `whole`.

    The score is 0 if the Hessian sum of either side is below `least`.
    """
    if min(part[0], whole[0] - part[0]) < least:
        return np.float32(0)
    left = part[1] * part[1] + part[2] * part[2] + part[3] * part[3]
    x, y, z = whole[1] - part[1], whole[2] - part[2], whole[3] - part[3]
    near, far = part[0] + ridge, whole[0] - part[0] + ridge
    return (left * far + (x * x + y * y + z * z) * near) / (near * far)


@helper
def _bounded_leaf(
    gradient: np.float32, hessian: np.float32, bounds: _Bounds
) -> tuple[np.float32, np.float32]:
    """Return the best value of a leaf within `bounds`, and the score of that value."""
    value = min(max(-gradient / hessian, bounds[0]), bounds[1])
    return value, -value * (gradient + gradient + hessian * value)


@helper
def _constrained(
    score: np.float32, part: _Sums, whole: _Sums, ridge: np.float32, direction: int, bounds: _Bounds
) -> np.float32:
    """Return a split's `score` within `bounds`, or -inf if it goes against `direction`."""
    if not direction and bounds[0] == -np.inf and bounds[1] == np.inf:
        return score
    left, left_score = _bounded_leaf(part[1], part[0] + ridge, bounds)
    right, right_score = _bounded_leaf(whole[1] - part[1], whole[0] - part[0] + ridge, bounds)
    is_allowed = score > 0 and left != right and direction * (right - left) >= 0
    return left_score + right_score if is_allowed else np.float32(-np.inf)


@helper
def best_split(
    histogram: np.ndarray,
    columns: Columns,
    ridge: np.float32,
    least: np.float32,
    bounds: _Bounds,
    state: np.ndarray,
    out: np.ndarray,
) -> np.float32:
    """Return the gain of the best split, and write its column, shift, limit and direction to `out`.

    `bounds` has the lowest and the highest value that monotone constraints allow in this leaf.
    """
    zero = np.float32(0)
    whole = (zero, zero, zero, zero)
    for number in range(columns.starts[1]):
        whole = _plus(whole, _bin(histogram, number))
    unsplit = (whole[1] * whole[1] + whole[2] * whole[2] + whole[3] * whole[3]) / (whole[0] + ridge)
    if bounds[0] > -np.inf or bounds[1] < np.inf:
        unsplit = _bounded_leaf(whole[1], whole[0] + ridge, bounds)[1]
    best = unsplit
    for j in range(columns.n_real if whole[0] >= 2 * least else 0):
        column, first = columns.chosen[j], columns.starts[j]
        size, unordered = columns.starts[j + 1] - first, columns.unordered[column]
        stride = 1 if unordered else (size + _THRESHOLDS - 1) // _THRESHOLDS
        due, blanks = draw_below(state, stride) + 1, _bin(histogram, first)
        below, direction = (zero, zero, zero, zero), columns.directions[column]
        for k in range(1, size):
            own = _bin(histogram, first + k)
            below = _plus(below, own)
            if k != due and k != size - 1:
                continue
            due += stride
            # The last threshold parts missing values from all others, so it has no direction.
            sign, part = direction * (k < size - 1), _plus(below, blanks)
            score = _split_score(part, whole, ridge, least)
            if score > best:
                score = _constrained(score, part, whole, ridge, sign, bounds)
            if score > best:
                best, out[0], out[1], out[2], out[3] = score, column, 0, k, sign
            score = _split_score(below, whole, ridge, least) if blanks[0] > 1e-3 else zero
            if score > best:
                score = _constrained(score, below, whole, ridge, sign, bounds)
            if score > best:
                best, out[0], out[1], out[2], out[3] = score, column, 1, k - 1, sign
            score = _split_score(own, whole, ridge, least) if unordered else zero
            if score > best:
                score = _constrained(score, own, whole, ridge, 0, bounds)
            if score > best:
                best, out[0], out[1], out[2], out[3] = score, column, k, 0, 0
    return best - unsplit
