"""Prediction with the deep trees of a forest and with the small trees of gradient boosting.

A forest's `splits` is an int32 matrix with one row per split: the feature, the bits of the float32
threshold, the left child (values up to the threshold) and the right child. A negative child or root
is a leaf, whose class probabilities are `leaves[~child]`. The first n_classes rows of `leaves` are
the pure leaves, which all trees share.

A boosted tree lists its splits in the order in which they were made. Each is (leaf, feature, shift,
limit). All rows start in leaf 0. Split k moves a row from its leaf to leaf k + 1 if `(bin - shift)
% 256 > limit`. Missing values are in bin 0, so shift 0 keeps them and shift 1 moves them. Shift c
with limit 0 moves every category except c. A limit of `UNUSED` ends the tree.
"""

import numpy as np

from ringwise.kernels.jit import helper, kernel

#: The number of simultaneous walks. It is small enough for their rows to stay in the L1 cache.
_WALKERS = 250
_BLOCK_VALUES = 32_768
_BINNED_ROWS = 512
UNUSED = 255


@helper
def _walk(
    values: np.ndarray, splits: np.ndarray, thresholds: np.ndarray, live: int, walkers: np.ndarray
) -> None:
    """Move the first `live` walkers down to their leaves, one level at a time.

    A walker is one row in one tree. A single walk is a chain of cache misses and unpredictable
    branches. Interleaving many walks, without branching on the data, lets the processor overlap
    them.
    """
    nodes, starts, places, ends = walkers[0], walkers[1], walkers[2], walkers[3]
    while live:
        kept = np.uintp(0)
        for i in range(live):
            node, start, place = np.uintp(nodes[i]) * np.uintp(4), starts[i], places[i]
            right = values[np.uintp(start + splits[node])] > thresholds[node + np.uintp(1)]
            child = splits[node + np.uintp(2) + np.uintp(right)]
            nodes[kept], starts[kept], places[kept] = child, start, place
            ends[np.uintp(place)] = child
            kept += np.uintp(child >= 0)
        live = np.intp(kept)


@kernel
def forest_proba(
    X: np.ndarray, roots: np.ndarray, splits: np.ndarray, leaves: np.ndarray
) -> np.ndarray:
    """Return the trees' mean class probabilities for each row of the float32 matrix `X`."""
    n_inputs, n_classes = X.shape[1], leaves.shape[1]
    proba = np.zeros((len(X), n_classes), dtype=np.float32)
    flat = splits.reshape(-1)
    thresholds = flat.view(np.float32)
    walkers = np.empty((4, _WALKERS), dtype=np.int32)
    block = min(max(_BLOCK_VALUES // n_inputs, 64), _WALKERS, max(len(X), 1))
    together = _WALKERS // block  # with few rows, several trees are walked at once
    for first in range(0, len(roots), together):
        n_trees = min(together, len(roots) - first)
        for start in range(0, len(X), block):
            n_rows, live = min(block, len(X) - start), 0
            for tree in range(n_trees):
                root = roots[first + tree]
                for i in range(n_rows):
                    walkers[0, live], walkers[1, live] = root, i * n_inputs
                    walkers[2, live], walkers[3, tree * n_rows + i] = tree * n_rows + i, root
                    live += root >= 0
            _walk(X[start:].reshape(-1), flat, thresholds, live, walkers)
            for tree in range(n_trees):
                for i in range(n_rows):
                    row, leaf = np.uintp(start + i), np.uintp(~walkers[3, tree * n_rows + i])
                    if leaf < n_classes:
                        proba[row, leaf] += np.float32(1)
                    else:
                        for c in range(n_classes):
                            proba[row, c] += leaves[leaf, c]
    for row in range(len(X)):
        for c in range(n_classes):
            proba[row, c] /= np.float32(len(roots))
    return proba


@helper
def _find_leaves(bins: np.ndarray, start: int, splits: np.ndarray, leaves: np.ndarray) -> None:
    """Find the leaf of each row from `start` on, by applying every split to every row.

    This handles 32 rows per instruction, so it is faster than following each row's path.
    """
    for i in range(len(leaves)):
        leaves[i] = 0
    for k in range(len(splits)):
        leaf, shift, limit = np.uint8(splits[k, 0]), np.uint8(splits[k, 2]), np.uint8(splits[k, 3])
        if limit == UNUSED:
            break
        column, new = bins[splits[k, 1], start : start + len(leaves)], np.uint8(k + 1)
        for i in range(len(leaves)):
            here = leaves[i]
            leaves[i] = new if (here == leaf) & (np.uint8(column[i] - shift) > limit) else here


@kernel
def add_trees(bins: np.ndarray, splits: np.ndarray, values: np.ndarray, scores: np.ndarray) -> None:
    """Add the predictions of boosted trees to `scores`, of shape (n_outputs, n_samples).

    `bins` is uint8 of shape (n_features, n_samples). `values` has shape (n_trees, n_outputs,
    n_leaves).
    """
    room = np.empty(_BINNED_ROWS, np.uint8)
    for start in range(0, bins.shape[1], _BINNED_ROWS):
        leaves = room[: bins.shape[1] - start]
        for tree in range(len(splits)):
            _find_leaves(bins, start, splits[tree], leaves)
            for output in range(len(scores)):
                own, added = scores[output, start : start + len(leaves)], values[tree, output]
                for i in range(len(leaves)):
                    own[i] += added[leaves[i]]
