"""Ridge regression on a sparse matrix, which is given as the starts, columns and values of CSR.

One pass trains the models of all cross-validation folds. A feature's coefficients for every fold
and output lie side by side, so that one vector operation serves sixteen of them.
"""

import numpy as np

from ringwise.kernels.jit import kernel
from ringwise.kernels.simd import LANES, fill, fma, load, store


@kernel
def ridge_epoch(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    duals: np.ndarray,
    coefficients: np.ndarray,
) -> None:
    """Take a step of stochastic dual coordinate ascent on each row of `order`.

    The penalty is 1; divide `weights` to make it stronger. `duals` has the shape (n_rows, n_folds,
    n_outputs), and the model of a fold leaves that fold's rows out. `coefficients` has a row for
    each feature, which holds n_folds * n_outputs numbers and is padded to a multiple of `LANES`.
    """
    (_, n_folds, n_outputs), width = duals.shape, coefficients.shape[1]
    scores, steps = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for row in order:
        entries, weight, squares = range(starts[row], starts[row + 1]), weights[row], np.float32(0)
        for at in entries:
            squares += values[at] * values[at]
        for lane in range(0, width, LANES):
            score = fill(0.0)
            for at in entries:
                score = fma(load(coefficients, columns[at] * width + lane), values[at], score)
            store(scores, lane, score)
        for fold in range(n_folds):
            rate = np.float32(fold != folds[row]) / (np.float32(1) + weight * squares)
            for output in range(n_outputs):
                lane = fold * n_outputs + output
                residual = targets[row, output] - scores[lane]
                steps[lane] = rate * (weight * residual - duals[row, fold, output])
                duals[row, fold, output] += steps[lane]
        for lane in range(0, width, LANES):
            step = load(steps, lane)
            for at in entries:
                place = columns[at] * width + lane
                store(coefficients, place, fma(step, values[at], load(coefficients, place)))


@kernel
def sparse_product(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    coefficients: np.ndarray,
    firsts: np.ndarray,
    n_outputs: int,
) -> np.ndarray:
    """Multiply row i by the `n_outputs` columns of `coefficients` that start at `firsts[i]`."""
    scores = np.zeros((len(firsts), n_outputs), np.float32)
    for row, first in enumerate(firsts):
        for output in range(n_outputs):
            score, column = np.float32(0), np.uintp(first + output)
            for at in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
                score += values[at] * coefficients[columns[at], column]
            scores[row, output] = score
    return scores
