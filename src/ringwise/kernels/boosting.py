"""Growing one gradient-boosted tree, in the layout that `kernels.trees` describes.

Each tree is trained on a sample that favours rows with large gradients (minimal variance sampling,
Ibragimov and Gusev, 2019). Its leaves hold one value per output. With more than three outputs,
splits are chosen on three random projections of the gradients (Iosipoi and Vakhrushev, 2022).
"""

from typing import NamedTuple

import numpy as np

from ringwise.kernels.histograms import Columns, best_split, fill_histogram
from ringwise.kernels.jit import helper, kernel
from ringwise.kernels.rng import draw_bits
from ringwise.kernels.simd import LANES, fill, fma, load, sqrt, store, total

#: Leaf values are clipped to this before shrinkage, which limits the influence of outliers.
_LARGEST_STEP = 4.0


class Workspace(NamedTuple):
    """The buffers that boosting writes to. `rows` and `spare` are uint32, the others float32.

    - `gradients` and `hessians` have shape (n_outputs, n_samples).
    - `planes`, of shape (4, n_samples), holds the summed Hessian and the three projected gradients.
    - `stats` holds the same four numbers for the sampled rows, weighted and interleaved.
    - `factors` holds each row's weight divided by its sampling probability, or 0 if not sampled.
    - `rows` lists the sampled rows, and `spare` is scratch space for partitioning them.
    - `histograms` holds one histogram per leaf.
    """

    gradients: np.ndarray
    hessians: np.ndarray
    planes: np.ndarray
    stats: np.ndarray
    factors: np.ndarray
    rows: np.ndarray
    spare: np.ndarray
    histograms: np.ndarray


@helper
def _fraction(number: np.uint32) -> np.float32:
    """Hash an integer to [0, 1). Unlike a stateful generator, a hash can be vectorised."""
    number = np.uint32((number ^ (number >> np.uint32(16))) * np.uint32(0x7FEB352D))
    number = np.uint32((number ^ (number >> np.uint32(15))) * np.uint32(0x846CA68B))
    return np.float32(np.int32(number >> np.uint32(8))) * np.float32(2.0**-24)


@kernel
def draw_rows(
    targets: np.ndarray,
    weights: np.ndarray,
    mixtures: np.ndarray,
    n_wanted: float,
    state: np.ndarray,
    work: Workspace,
) -> int:
    """Sample about `n_wanted` rows into `work.rows`, fill `work.stats`, and return the count.

    On entry `work.gradients` must hold the predictions. Subtracting the targets turns them into
    gradients. `mixtures`, of shape (n_outputs, 3), is the projection of the gradients.
    """
    planes, factors, n_rows = work.planes, work.factors, len(weights)
    for at in range(0, planes.size, LANES):
        store(planes, at, fill(0.0))
    for output in range(len(targets)):
        for row in range(0, n_rows, LANES):
            at = output * n_rows + row
            gradient = load(work.gradients, at) - load(targets, at)
            store(work.gradients, at, gradient)
            store(planes, row, load(planes, row) + load(work.hessians, at))
            for k in range(3):
                at = (k + 1) * n_rows + row
                store(planes, at, fma(gradient, mixtures[output, k], load(planes, at)))
    for row in range(0, n_rows, LANES):
        squares = load(planes, row) * load(planes, row) * 0.1
        for at in range(n_rows + row, planes.size, n_rows):
            squares = fma(load(planes, at), load(planes, at), squares)
        store(factors, row, load(weights, row) * sqrt(squares))
    sums = fill(1e-30)
    for at in range(0, n_rows, LANES):
        sums += load(factors, at)
    scale, salt = np.float32(n_wanted) / total(sums), np.uint32(draw_bits(state) >> np.uint64(32))
    for i in range(n_rows):
        chance = min(factors[i] * scale, np.float32(1))
        drawn = _fraction(np.uint32(np.uint32(i) + salt)) < chance
        factors[i] = weights[i] / chance if drawn else np.float32(0)
    count = 0
    for i in range(n_rows):
        work.rows[np.uintp(count)] = i
        count += factors[i] > 0
    for row in work.rows[:count]:
        for k in range(4):
            work.stats[np.uintp(4) * row + np.uintp(k)] = planes[k, row] * factors[row]
    return count


@helper
def _partition(column: np.ndarray, split: np.ndarray, rows: np.ndarray, spare: np.ndarray) -> int:
    """Stably partition `rows` so that those the split leaves in place come first. Count them."""
    shift, limit, left, right = np.uint8(split[2]), np.uint8(split[3]), np.uintp(0), np.uintp(0)
    for i in range(len(rows)):
        row = rows[left] = spare[right] = rows[i]
        moves = np.uintp(np.uint8(column[row] - shift) > limit)
        left, right = left + np.uintp(1) - moves, right + moves
    for i in range(np.intp(right)):
        rows[left + np.uintp(i)] = spare[i]
    return np.intp(left)


@helper
def _newton_step(work: Workspace, rows: np.ndarray, output: int, ridge: float) -> float:
    gradient, hessian = 0.0, ridge
    for row in rows:
        gradient += work.gradients[output, row] * work.factors[row]
        hessian += work.hessians[output, row] * work.factors[row]
    return min(max(-gradient / hessian, -_LARGEST_STEP), _LARGEST_STEP)


@helper
def _within(value: float, bounds: np.ndarray) -> float:
    return min(max(value, bounds[0]), bounds[1])


@kernel
def grow_small_tree(
    bins: np.ndarray,
    columns: Columns,
    n_rows: int,
    settings: tuple[float, float, float],
    state: np.ndarray,
    work: Workspace,
    splits: np.ndarray,
    values: np.ndarray,
) -> None:
    """Grow a tree leaf-wise on the first `n_rows` of `work.rows`, into `splits` and `values`.

    `settings` holds the learning rate, the L2 penalty and the minimum Hessian sum of a leaf. On
    entry every limit in `splits` must be `UNUSED`.

    After a split on a monotone feature, the midpoint of the two sides' values bounds all leaves
    below it: one side from above, and the other from below.
    """
    rate, ridge, least = settings[0], np.float32(settings[1]), np.float32(settings[2])
    most, rows, histograms = len(splits) + 1, work.rows, work.histograms
    # Per leaf: its range in `rows`, its histogram's index, and what `best_split` writes.
    leaves, gains = np.zeros((most, 7), np.int64), np.zeros(most, np.float32)
    bounds = np.empty((most, 2), np.float32)
    bounds[0, 0], bounds[0, 1] = -np.inf, np.inf
    leaves[0, 1], leaf, new = n_rows, 0, 0
    while new < most - 1:
        smaller = leaves[new, 1] - leaves[new, 0] <= leaves[leaf, 1] - leaves[leaf, 0]
        small, large = (new, leaf) if smaller else (leaf, new)
        leaves[large, 2], leaves[small, 2] = leaves[leaf, 2], new
        own, rest = histograms[new], histograms[leaves[large, 2]]
        fill_histogram(bins, columns, rows[leaves[small, 0] : leaves[small, 1]], work.stats, own)
        for i in range(4 * columns.starts[-1] if new else 0):
            rest[i] -= own[i]
        for side in range(2 if new else 1):
            which, histogram = (large, rest) if side else (small, own)
            allowed, found = (bounds[which, 0], bounds[which, 1]), leaves[which, 3:]
            gains[which] = best_split(histogram, columns, ridge, least, allowed, state, found)
        for other in range(new + 1):
            leaf = other if gains[other] > gains[leaf] else leaf
        if not gains[leaf] > 1e-6:
            break
        split, start, stop = splits[new], leaves[leaf, 0], leaves[leaf, 1]
        split[0], split[1], split[2], split[3] = (
            leaf,
            leaves[leaf, 3],
            leaves[leaf, 4],
            leaves[leaf, 5],
        )
        middle = start + _partition(bins[split[1]], split, rows[start:stop], work.spare)
        new += 1
        leaves[leaf, 1], leaves[new, 0], leaves[new, 1] = middle, middle, stop
        bounds[new, 0], bounds[new, 1] = bounds[leaf, 0], bounds[leaf, 1]
        if leaves[leaf, 6]:
            left = _within(_newton_step(work, rows[start:middle], 0, ridge), bounds[leaf])
            right = _within(_newton_step(work, rows[middle:stop], 0, ridge), bounds[leaf])
            lower, upper = (leaf, new) if leaves[leaf, 6] > 0 else (new, leaf)
            bounds[lower, 1] = bounds[upper, 0] = (left + right) / 2
    for leaf in range(new + 1):
        for output in range(len(values)):
            inside = rows[leaves[leaf, 0] : leaves[leaf, 1]]
            step = _newton_step(work, inside, output, ridge / len(values))
            values[output, leaf] = rate * _within(step, bounds[leaf])
