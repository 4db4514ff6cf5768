"""Prediction with a forest held as two arrays.

`splits` is an int32 matrix with a row per split: the column, the bits of the float32 threshold,
the child for values up to the threshold, and the child for greater ones. A child, or a tree's
root, that is negative is a leaf: `~child` is a row of `leaves`, which holds class shares. The
first n_classes rows of `leaves` are the pure ones, shared by all trees.
"""

import numpy as np

from ringwise.kernels.jit import helper, kernel

#: Few enough for their rows to stay in the first-level cache.
_WALKERS = 250
_BLOCK_VALUES = 32_768


@helper
def _walk(
    values: np.ndarray, splits: np.ndarray, thresholds: np.ndarray, live: int, walkers: np.ndarray
) -> None:
    """Move the first `live` walkers down to their leaves, one level at a time.

    One walk is a chain of cache misses and branches that cannot be predicted. Stepping many in
    turn, with no branch on the data, lets the processor overlap them.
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
    """Return the mean of the trees' class shares for each row of the float32 matrix `X`."""
    n_inputs, n_classes = X.shape[1], leaves.shape[1]
    proba = np.zeros((len(X), n_classes), dtype=np.float32)
    flat = splits.reshape(-1)
    thresholds = flat.view(np.float32)
    walkers = np.empty((4, _WALKERS), dtype=np.int32)
    block = min(max(_BLOCK_VALUES // n_inputs, 64), _WALKERS, max(len(X), 1))
    together = _WALKERS // block  # a few rows walk many trees at once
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
