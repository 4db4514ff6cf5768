"""Attributing the predictions of trees and networks to their inputs.

A row is compared with `LANES` reference rows. `gains` has shape (n_rows, n_outputs, LANES), and
says how much each output matters in each comparison. Every kernel adds to `effects`, so that
the additions for row i sum to

    sum over o and k of gains[i, o, k] * (output o for row i - output o for reference k)

An input on which the row equals all references gets exactly 0.
"""

from typing import NamedTuple

import numpy as np

from ringwise.kernels.jit import helper, kernel
from ringwise.kernels.simd import (
    LANES,
    fill,
    fma,
    if_less,
    load,
    load_one,
    maximum,
    minimum,
    store,
    tanh,
    total,
)
from ringwise.kernels.trees import UNUSED

#: The slope of an activation is measured over an interval at least this long.
_SHORTEST_INTERVAL = 1e-3


class _Paths(NamedTuple):
    """Buffers for one boosted tree. Split k has the branches 2k (stay) and 2k + 1 (move).

    A row *fits* a branch if it meets every condition on that split's feature, from the root down to
    and including the branch. The last branch number stands for "no condition yet".
    """

    leaves: np.ndarray  # per split: the leaf that it divides
    previous: np.ndarray  # per split: the nearest branch above it on the same feature
    reference_fits: np.ndarray  # (branches, LANES): 1 or 0
    row_fits: np.ndarray  # per branch
    row_moves: np.ndarray  # per split
    # (leaves, LANES). A path needs a features from the row and b from the reference. Its weight is
    # a! b! / (a + b)!, or 0 if no mixture of the two rows follows it.
    weights: np.ndarray
    from_row: np.ndarray
    from_reference: np.ndarray


@helper
def _moves(split: np.ndarray, value: np.uint8) -> int:
    return np.intp(np.uint8(value - np.uint8(split[2])) > np.uint8(split[3]))


@helper
def _place_references(
    splits: np.ndarray, features: np.ndarray, references: np.ndarray, paths: _Paths
) -> int:
    """Fill the buffers that do not depend on the row. Return the tree's number of splits."""
    none = len(paths.row_fits) - 1
    for k in range(len(splits)):
        if splits[k, 3] == UNUSED:
            return k
        leaf = paths.leaves[k] = min(np.intp(np.uint8(splits[k, 0])), k)
        previous = none
        for above in range(k - 1, -1, -1):
            if leaf == above + 1 or leaf == paths.leaves[above]:
                if features[splits[above, 1]] == features[splits[k, 1]]:
                    previous = 2 * above + (leaf == above + 1)
                    break
                leaf = paths.leaves[above]
        paths.previous[k] = previous
        for lane in range(LANES):
            moves = _moves(splits[k], references[splits[k, 1], lane])
            paths.reference_fits[2 * k + moves, lane] = paths.reference_fits[previous, lane]
            paths.reference_fits[2 * k + 1 - moves, lane] = 0
    return len(splits)


@helper
def _descend(splits: np.ndarray, bins: np.ndarray, row: int, paths: _Paths) -> None:
    """Compute each leaf's weight, and how many features it needs from either row."""
    weights, from_row, from_reference = paths.weights, paths.from_row, paths.from_reference
    store(weights, 0, fill(1.0))
    store(from_row, 0, fill(0.0))
    store(from_reference, 0, fill(0.0))
    for k in range(len(splits)):
        moves = paths.row_moves[k] = _moves(splits[k], bins[splits[k, 1], row])
        fits = paths.row_fits[2 * k + moves] = paths.row_fits[paths.previous[k]]
        paths.row_fits[2 * k + 1 - moves] = False
        old, new = paths.leaves[k] * LANES, (k + 1) * LANES
        taken, other = (new, old) if moves else (old, new)
        weight, a, b = load(weights, old), load(from_row, old), load(from_reference, old)
        parts = load(paths.reference_fits, (2 * k + 1 - moves) * LANES)
        if fits:
            share = weight * parts / (a + b + 1.0)
            store(weights, taken, weight - share * b)
            store(weights, other, share * (b + 1.0))
        else:  # this feature already comes from the reference, which alone decides
            store(weights, taken, weight - weight * parts)
            store(weights, other, weight * parts)
        store(from_row, taken, a + parts * fits)
        store(from_row, other, a)
        store(from_reference, taken, b)
        store(from_reference, other, b + fits)


@helper
def _ascend(
    splits: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    gains: np.ndarray,
    paths: _Paths,
    effects: np.ndarray,
) -> None:
    """Credit each leaf's value to the features that it needs from the row, and debit the others."""
    credits, debits = paths.from_row, paths.from_reference  # these buffers are reused
    for leaf in range(len(splits) + 1):
        at, value = leaf * LANES, fill(0.0)
        for output in range(len(values)):
            value = fma(load(gains, output * LANES), values[output, leaf], value)
        a, b = maximum(load(credits, at), 1.0), maximum(load(debits, at), 1.0)
        value = value * load(paths.weights, at) / (a * b)
        store(credits, at, value * b)
        store(debits, at, value * a)
    for k in range(len(splits) - 1, -1, -1):
        moves, old, new = paths.row_moves[k], paths.leaves[k] * LANES, (k + 1) * LANES
        taken, other = (new, old) if moves else (old, new)
        parts = load(paths.reference_fits, (2 * k + 1 - moves) * LANES)
        change = total(parts * load(credits, taken) - load(debits, other))
        effects[features[splits[k, 1]]] += change * paths.row_fits[2 * k + moves]
        store(credits, old, load(credits, old) + load(credits, new))
        store(debits, old, load(debits, old) + load(debits, new))


@kernel
def add_tree_effects(
    bins: np.ndarray,
    references: np.ndarray,
    features: np.ndarray,
    splits: np.ndarray,
    values: np.ndarray,
    gains: np.ndarray,
    effects: np.ndarray,
) -> None:
    """Add the exact Shapley values of boosted trees (interventional TreeSHAP, Lundberg 2020).

    `bins` and `references` are binned as for `add_trees`. Row j of them was made from the feature
    `features[j]`, which is a column of `effects`.
    """
    most = splits.shape[1] + 1
    integers, lanes = np.zeros((3, most), np.uint8), np.empty((3, most, LANES), np.float32)
    previous, row_fits = np.empty(most, np.intp), np.ones(2 * most, np.bool_)
    fits = np.ones((2 * most, LANES), np.float32)
    paths = _Paths(integers[0], previous, fits, row_fits, integers[1], lanes[0], lanes[1], lanes[2])
    for tree in range(len(splits)):
        used = splits[tree, : _place_references(splits[tree], features, references, paths)]
        for row in range(len(effects)):
            _descend(used, bins, row, paths)
            _ascend(used, features, values[tree], gains[row], paths, effects[row])


@helper
def _reached_value(
    node: int, reached: np.ndarray, leaves: np.ndarray, gains: np.ndarray
) -> np.float32:
    """Sum `gains` times the class probabilities that each reference gets from `node` on."""
    value = np.float32(0)
    for lane in range(LANES):
        leaf = ~(node if node < 0 else reached[node, lane])
        if leaf < len(gains):  # a pure leaf
            value += gains[leaf, lane]
        else:
            for c in range(len(gains)):
                value += gains[c, lane] * leaves[leaf, c]
    return value


@kernel
def add_forest_effects(
    X: np.ndarray,
    references: np.ndarray,
    roots: np.ndarray,
    splits: np.ndarray,
    leaves: np.ndarray,
    gains: np.ndarray,
    effects: np.ndarray,
) -> None:
    """Credit each split on a row's path with the change that it makes (Saabas's method).

    A node's value is what the references would get if they started there. Exact Shapley values
    would visit most of a deep tree. `references` has shape (n_inputs, LANES).
    """
    thresholds, reached = splits.view(np.float32), np.empty((len(splits), LANES), np.int32)
    for node in range(len(splits) - 1, -1, -1):  # children come after their parents
        for lane in range(LANES):
            child = splits[node, 2 + (references[splits[node, 0], lane] > thresholds[node, 1])]
            reached[node, lane] = child if child < 0 else reached[child, lane]
    for root in roots:
        for row in range(len(X)):
            node, before = root, _reached_value(root, reached, leaves, gains[row])
            while node >= 0:
                column = splits[node, 0]
                node = splits[node, 2 + (X[row, column] > thresholds[node, 1])]
                after = _reached_value(node, reached, leaves, gains[row])
                effects[row, column] += (after - before) / len(roots)
                before = after


class Layers(NamedTuple):
    """A network with one hidden layer, as float32. Its units are padded to a multiple of `LANES`.

    `inner` has shape (n_inputs, n_units) and `outer` (n_outputs, n_units). Unit u has the
    activation max(x, floors[u]), or tanh if `floors` is empty.
    """

    inner: np.ndarray
    outer: np.ndarray
    floors: np.ndarray


@helper
def _weighted_sum(
    inputs: np.ndarray, values: np.ndarray, inner: np.ndarray, out: np.ndarray
) -> None:
    for at in range(0, len(out), LANES):
        sums = fill(0.0)
        for j in range(len(inputs)):
            sums = fma(load(inner, inputs[j] * len(out) + at), load_one(values, j), sums)
        store(out, at, sums)


@helper
def _unit_gains(hidden: np.ndarray, gains: np.ndarray, layers: Layers, out: np.ndarray) -> None:
    """Pass `gains` back through the activations. `hidden` has the references, then the row."""
    width, floors = hidden.shape[1], layers.floors
    for lane in range(LANES):
        for at in range(0, width, LANES):
            one, other = load(hidden, lane * width + at), load(hidden, LANES * width + at)
            high = maximum(one, other)
            low = minimum(minimum(one, other), high - _SHORTEST_INTERVAL)
            if len(floors):
                rise = maximum(high, load(floors, at)) - maximum(low, load(floors, at))
            else:
                rise = tanh(high) - tanh(low)
            gain = fill(0.0)
            for output in range(len(gains)):
                gain = fma(load(layers.outer, output * width + at), gains[output, lane], gain)
            store(out, lane * width + at, if_less(low, high, gain * rise / (high - low)))


@kernel
def add_network_effects(
    inputs: np.ndarray, values: np.ndarray, layers: Layers, gains: np.ndarray, effects: np.ndarray
) -> None:
    """Add a network's effects on its raw scores, by DeepLIFT's rescale rule (Shrikumar 2017).

    The input is sparse: entry j of row i gives input `inputs[i, j]` the value `values[i, j]`. The
    bias is one of the entries. The first `LANES` rows are the references, and the others match the
    rows of `effects`, which has a column for each entry.
    """
    inner, width = layers.inner, layers.inner.shape[1]
    hidden, by_unit = np.empty((LANES + 1, width), np.float32), np.empty((LANES, width), np.float32)
    for row in range(len(inputs)):
        _weighted_sum(inputs[row], values[row], inner, hidden[min(row, LANES)])
        if row < LANES:
            continue
        _unit_gains(hidden, gains[row - LANES], layers, by_unit)
        for j in range(inputs.shape[1]):
            sums = fill(0.0)
            for at in range(0, width, LANES):
                own = load(inner, inputs[row, j] * width + at) * values[row, j]
                for lane in range(LANES):
                    other = load(inner, inputs[lane, j] * width + at) * values[lane, j]
                    sums = fma(own - other, load(by_unit, lane * width + at), sums)
            effects[row - LANES, j] += total(sums)
