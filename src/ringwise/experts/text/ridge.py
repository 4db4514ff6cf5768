"""Cross-validated ridge regression on the features of one text or vector column.

Classes are fitted as 0/1 targets. The scores of a ridge regression are not probabilities, but trees
learn more from them than from those of a logistic regression, and they cost less.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ringwise.experts.text.features import CellFeatures, SparseRows, blocks_of
from ringwise.kernels.ridge import ridge_epoch
from ringwise.kernels.rng import generator, permutation
from ringwise.kernels.simd import aligned, padded

_PENALTY = 1.5
_EPOCHS = 4
_MIN_BLOCKS = 8
#: The features of this many blocks stay in memory. The others are computed again in each epoch.
CACHED_BLOCKS = 10


class RidgeFit(NamedTuple):
    """The mean of the folds' coefficients, and each training row's out-of-fold scores."""

    coefficients: np.ndarray
    out_of_fold: np.ndarray


def n_folds_for(n_outputs: int) -> int:
    """Use more folds where they are free, since the kernel trains sixteen models at once."""
    return 8 if n_outputs <= 4 else 5 if n_outputs <= 16 else 3


def fit_ridge(
    features: CellFeatures,
    cells: Sequence[str],
    targets: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
) -> RidgeFit:
    """Fit centred `targets` of shape (n_rows, n_outputs). The rows must be in random order."""
    n_outputs, blocks = targets.shape[1], blocks_of(cells, _MIN_BLOCKS)
    n_folds, weights = n_folds_for(n_outputs), (weights / _PENALTY).astype(np.float32)
    cached = cache(lambda number: features.transform(cells[blocks[number]]))

    def matrix(number: int) -> SparseRows:
        return cached(number) if number < CACHED_BLOCKS else cached.__wrapped__(number)

    duals, state = np.zeros((len(cells), n_folds, n_outputs), np.float32), generator(len(cells))
    coefficients = aligned((len(features), padded(n_folds * n_outputs)))
    averaged = np.zeros_like(coefficients)
    for epoch in range(1, _EPOCHS + 1):
        for number in permutation(state, len(blocks)).tolist():
            rows = blocks[number]
            order = permutation(state, rows.stop - rows.start)
            per_row = targets[rows], weights[rows], folds[rows], duals[rows]
            ridge_epoch(*matrix(number), order, *per_row, coefficients)
            if epoch == _EPOCHS:  # averaging over the last epoch removes the noise of single steps
                averaged += coefficients
    averaged /= len(blocks)
    out_of_fold = [
        matrix(number).times(averaged, folds[rows] * n_outputs, n_outputs)
        for number, rows in enumerate(blocks)
    ]
    by_fold = averaged[:, : n_folds * n_outputs].reshape(len(features), n_folds, n_outputs)
    return RidgeFit(by_fold.mean(axis=1), np.concatenate(out_of_fold))
