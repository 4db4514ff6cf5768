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
    aligned,
    fill,
    fma,
    if_less,
    load,
    load_one,
    maximum,
    minimum,
    padded,
    store,
    tanh,
    total,
)
from ringwise.kernels.trees import UNUSED

#: The slope of an activation is measured over an interval at least this long.
_SHORTEST_INTERVAL = 1e-3
#: The offsets of a and b within a leaf of `_Paths.leaves`, and the size of a leaf.
_A, _B, _LEAF = LANES, 2 * LANES, 3 * LANES


class _Paths(NamedTuple):
    """Buffers for one boosted tree. Split k has the branches 2k (stay) and 2k + 1 (move).

    A row *fits* a branch if it meets every condition on that split's feature, from the root down to
    and including the branch. The last branch number stands for "no condition yet".

    Attributes
    ----------
    links : ndarray of shape (n_splits, 2)
        The leaf that a split divides, and the nearest branch above it on the same feature.
    steps : ndarray of shape (LANES, n_splits, 5)
        For each reference, positions in `leaves` of the divided leaf, of the child that the
        reference takes and of the other child. Then the branch to that other child, and whether
        the reference fits the branch that it takes.
    fits : ndarray of shape (n_branches, LANES)
        1 for each of `LANES` rows that fits a branch, and 0 for the others.
    leaves : ndarray of shape (n_leaves, 3, LANES)
        To reach a leaf, a features must come from the reference and b from the row. This holds
        the weight (a - 1)! (b - 1)! / (a + b)!, taking (-1)! as 1, then a, then b. The weight is 0
        if no mixture of the two reaches the leaf.
    """

    links: np.ndarray
    steps: np.ndarray
    fits: np.ndarray
    leaves: np.ndarray


@helper
def _link_splits(splits: np.ndarray, features: np.ndarray, paths: _Paths) -> int:
    """Fill `paths.links`, and return the tree's number of splits."""
    links = paths.links
    for k in range(len(splits)):
        if splits[k, 3] == UNUSED:
            return k
        leaf = links[k, 0] = min(np.intp(np.uint8(splits[k, 0])), k)
        links[k, 1] = len(paths.fits) - 1
        for above in range(k - 1, -1, -1):
            if leaf == above + 1 or leaf == links[above, 0]:
                if features[splits[above, 1]] == features[splits[k, 1]]:
                    links[k, 1] = 2 * above + (leaf == above + 1)
                    break
                leaf = links[above, 0]
    return len(splits)


@helper
def _moves(split: np.ndarray, value: np.uint8) -> bool:
    return np.uint8(value - np.uint8(split[2])) > np.uint8(split[3])


@helper
def _find_fits(splits: np.ndarray, bins: np.ndarray, start: int, paths: _Paths) -> None:
    """Fill `paths.fits` for the `LANES` rows from `start` on."""
    fits = paths.fits
    for k in range(len(splits)):
        values, moved = bins[splits[k, 1], start:], fits[2 * k + 1]
        for lane in range(LANES):
            moved[lane] = _moves(splits[k], values[lane])
        before, moves = load(fits, paths.links[k, 1] * LANES), load(moved, 0)
        store(fits, 2 * k * LANES, before - before * moves)
        store(moved, 0, before * moves)


@helper
def _find_steps(splits: np.ndarray, references: np.ndarray, paths: _Paths) -> None:
    _find_fits(splits, references, 0, paths)
    for lane in range(LANES):
        for k in range(len(splits)):
            step, moves = paths.steps[lane, k], _moves(splits[k], references[splits[k, 1], lane])
            old, new = paths.links[k, 0] * _LEAF, (k + 1) * _LEAF
            step[0], step[1], step[2] = old, new if moves else old, old if moves else new
            step[3], step[4] = 2 * k + 1 - moves, paths.fits[2 * k + moves, lane]


@helper
def _descend(steps: np.ndarray, fits: np.ndarray, leaves: np.ndarray) -> None:
    """Fill `leaves` for one reference."""
    store(leaves, 0, fill(1.0))
    store(leaves, _A, fill(0.0))
    store(leaves, _B, fill(0.0))
    for k in range(len(steps)):
        old, taken, other = steps[k, 0], steps[k, 1], steps[k, 2]
        weight, a, b = load(leaves, old), load(leaves, old + _A), load(leaves, old + _B)
        parts = load(fits, steps[k, 3] * LANES)  # the rows that part from the reference here
        store(leaves, other + _A, a)
        store(leaves, taken + _B, b)
        if steps[k, 4]:
            share = parts / (a + b + 1.0)
            store(leaves, taken, weight * fma(share, maximum(a, 1.0), 1.0 - parts))
            store(leaves, other, weight * (share * maximum(b, 1.0)))
            a, b = a + parts, b + 1.0
        else:  # this feature already comes from the row, which alone decides
            store(leaves, taken, weight - weight * parts)
            store(leaves, other, weight * parts)
        store(leaves, taken + _A, a)
        store(leaves, other + _B, b)


@helper
def _weigh_leaves(values: np.ndarray, n_leaves: int, gains: np.ndarray, leaves: np.ndarray) -> None:
    """Replace a by a leaf's credit to each of the row's features, and b by its debit to others."""
    for leaf in range(n_leaves):
        at, value = leaf * _LEAF, load(gains, 0) * values[0, leaf]
        for output in range(1, len(values)):
            value = fma(load(gains, output * LANES), values[output, leaf], value)
        value *= load(leaves, at)
        store(leaves, at + _A, value * maximum(load(leaves, at + _A), 1.0))
        store(leaves, at + _B, value * maximum(load(leaves, at + _B), 1.0))


@helper
def _ascend(steps: np.ndarray, fits: np.ndarray, leaves: np.ndarray, by_split: np.ndarray) -> None:
    """Add up the leaves' terms, and give them to the splits at which row and reference part."""
    for k in range(np.intp(len(steps)) - 1, -1, -1):
        step = steps[np.uintp(k)]
        credit, debit = load(leaves, step[2] + _A), load(leaves, step[1] + _B)
        change = credit - debit * load(fits, step[3] * LANES)
        store(by_split, k * LANES, fma(change, step[4], load(by_split, k * LANES)))
        credit, debit = credit + load(leaves, step[1] + _A), debit + load(leaves, step[2] + _B)
        store(leaves, step[0] + _A, credit)
        store(leaves, step[0] + _B, debit)


@kernel
def _add_tree_effects(
    bins: np.ndarray,
    features: np.ndarray,
    splits: np.ndarray,
    values: np.ndarray,
    gains: np.ndarray,
    paths: _Paths,
    by_split: np.ndarray,
    effects: np.ndarray,
) -> None:
    """`gains` and `effects` run over blocks of `LANES` rows first, and over a block's rows last."""
    for tree in range(len(splits)):
        used = splits[tree, : _link_splits(splits[tree], features, paths)]
        _find_steps(used, bins, paths)
        for block in range(len(effects)):
            _find_fits(used, bins, (block + 1) * LANES, paths)
            for lane in range(LANES):
                steps = paths.steps[lane, : len(used)]
                _descend(steps, paths.fits, paths.leaves)
                _weigh_leaves(values[tree], len(used) + 1, gains[block, lane], paths.leaves)
                _ascend(steps, paths.fits, paths.leaves, by_split)
            for k in range(len(used)):
                own = effects[block, features[used[k, 1]]]
                store(own, 0, load(own, 0) + load(by_split, k * LANES))
                store(by_split, k * LANES, fill(0.0))


def add_tree_effects(
    bins: np.ndarray,
    features: np.ndarray,
    splits: np.ndarray,
    values: np.ndarray,
    gains: np.ndarray,
    effects: np.ndarray,
) -> None:
    """Add the exact Shapley values of boosted trees (interventional TreeSHAP, Lundberg 2020).

    `bins` is as for `add_trees`, with the references before the other samples. Its row j was made
    from the feature `features[j]`, which is a column of `effects`.
    """
    (n_rows, n_features), most = effects.shape, splits.shape[1] + 1
    spare = (0, padded(n_rows) - n_rows)
    by_block = np.pad(gains, (spare, (0, 0), (0, 0))).reshape(-1, LANES, *gains.shape[1:])
    blocked_gains = aligned((len(by_block), LANES, gains.shape[1], LANES))
    blocked_gains[:] = by_block.transpose(0, 3, 2, 1)
    links, steps = np.empty((most, 2), np.intp), np.empty((LANES, most, 5), np.intp)
    paths = _Paths(links, steps, aligned((2 * most, LANES), 1), aligned((most, 3, LANES)))
    sums, by_split = aligned((len(by_block), n_features, LANES)), aligned((most, LANES))
    bins = np.pad(bins, ((0, 0), spare))
    _add_tree_effects(bins, features, splits, values, blocked_gains, paths, by_split, sums)
    effects += sums.transpose(0, 2, 1).reshape(len(sums) * LANES, n_features)[:n_rows]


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
