"""Prediction with a one-against-one RBF support vector machine.

Support vectors are grouped by class, and each group is padded to whole tiles. Class c has the
vectors `starts[c] : starts[c + 1]`. As in libsvm, `coefficients` has shape (n_classes - 1,
n_vectors).
"""

import numpy as np

from ringwise.kernels.jit import helper, kernel
from ringwise.kernels.neighbours import measured
from ringwise.kernels.simd import LANES, exp, fill, fma, load, maximum, store, total


@helper
def _fast_sums(
    values: np.ndarray, gamma: float, coefficients: np.ndarray, starts: np.ndarray, sums: np.ndarray
) -> float:
    """Sum each class's kernel terms against each other class, in float32.

    Returns the sum of their absolute values, which bounds the rounding error.
    """
    for at in range(0, len(values), LANES):
        store(values, at, exp(load(values, at) * -gamma))
    size = fill(0.0)
    for group in range(len(sums)):
        for rival in range(len(coefficients)):
            terms = fill(0.0)
            for at in range(starts[group], starts[group + 1], LANES):
                terms = fma(load(coefficients, rival * len(values) + at), load(values, at), terms)
            sums[group, rival] = total(terms)
            size += maximum(terms, terms * -1.0)  # these terms all have the same sign
    return total(size)


@helper
def _exact_sums(
    x: np.ndarray,
    vectors: np.ndarray,
    gamma: float,
    coefficients: np.ndarray,
    starts: np.ndarray,
    sums: np.ndarray,
) -> None:
    for group in range(len(sums)):
        for rival in range(len(coefficients)):
            sums[group, rival] = 0
        for place in range(starts[group], starts[group + 1]):
            distance = 0.0
            for j in range(len(x)):
                distance += (x[j] - vectors[place, j]) ** 2
            value = np.exp(-gamma * distance)
            for rival in range(len(coefficients)):
                sums[group, rival] += coefficients[rival, place] * value


@helper
def _decide(sums: np.ndarray, intercepts: np.ndarray, proba: np.ndarray) -> float:
    """Write probabilities whose argmax is libsvm's prediction. Return the smallest |margin|.

    A class's probability is proportional to exp(its worst pairwise margin). libsvm predicts by
    voting, with ties going to the first class. If the vote picks another class, that class's
    probability is raised to just above the largest.
    """
    n_classes, closest, winner, most_votes, weight = len(proba), np.inf, 0, -1, 0.0
    for c in range(n_classes):
        votes, worst = 0, np.inf
        for rival in range(n_classes):
            if rival != c:
                i, j = min(c, rival), max(c, rival)
                pair = i * (2 * n_classes - i - 1) // 2 + j - i - 1
                margin = sums[i, j - 1] + sums[j, i] + intercepts[pair]
                votes += (margin > 0) == (c == i)
                worst = min(worst, margin if c == i else -margin)
                closest = min(closest, abs(margin))
        proba[c] = np.exp(min(max(worst, -30.0), 30.0))
        if votes > most_votes:
            winner, most_votes = c, votes
    for c in range(n_classes):
        if c != winner:
            proba[winner] = max(proba[winner], proba[c] * 1.0001)
    for c in range(n_classes):
        weight += proba[c]
    for c in range(n_classes):
        proba[c] /= weight
    return closest


@kernel
def svm_proba(
    X: np.ndarray,
    exact: tuple[np.ndarray, np.ndarray],
    fast: tuple[np.ndarray, np.ndarray],
    starts: np.ndarray,
    intercepts: np.ndarray,
    gamma: float,
    distances: np.ndarray,
) -> np.ndarray:
    """Return class probabilities for the float64 matrix `X`.

    `exact` holds the support vectors and coefficients in float64. `fast` holds them in float32,
    with the vectors in tiles. A row is recomputed in float64 if a margin is within rounding error
    of zero.
    """
    n_classes, single = len(starts) - 1, X.astype(np.float32)
    proba, sums = np.empty((len(X), n_classes)), np.empty((n_classes, n_classes - 1))
    for row in range(len(X)):
        squared = distances[measured(single, row, fast[0], distances)]
        size = _fast_sums(squared, gamma, fast[1], starts, sums)
        squares = 0.0
        for j in range(X.shape[1]):
            squares += X[row, j] ** 2
        # Rounding the inputs moves the exponent in proportion to their size in kernel widths.
        tolerance = 2e-7 * (4 + np.sqrt(gamma * squares)) * size
        if _decide(sums, intercepts, proba[row]) <= tolerance:
            _exact_sums(X[row], exact[0], gamma, exact[1], starts, sums)
            _decide(sums, intercepts, proba[row])
    return proba
