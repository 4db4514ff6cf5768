"""Matrix products and softmax, with reproducible rounding.

BLAS rounds differently depending on its thread count and on a row's position in a block. Here every
entry is summed in the same order, wherever its row is.
"""

import numpy as np

from ringwise.kernels.jit import helper, kernel
from ringwise.kernels.simd import (
    LANES,
    exp,
    fill,
    fma,
    if_less,
    largest,
    load,
    load_one,
    maximum,
    store,
    total,
)

#: The bias of a padding column, which makes its softmax probability 0.
ABSENT = -1e30


@helper
def product(
    a: np.ndarray,
    strides: tuple[int, int],
    n_rows: int,
    depth: int,
    b: np.ndarray,
    biased: bool,
    out: np.ndarray,
) -> None:
    """Set `out[:n_rows]` to `A @ b[:depth]`, plus the row `b[depth]` if `biased`.

    `A[i, p]` is at flat position `i * strides[0] + p * strides[1]` of `a`, so swapping the strides
    transposes it without a copy. `b` and `out` have the same width, a multiple of `LANES`.
    """
    width, (down, across) = b.shape[1], strides
    for column in range(0, width, LANES):
        start = load(b, depth * width + column) if biased else fill(0.0)
        # Eight rows at once share each load from b and hide the latency of the multiply-add. The
        # last eight may overlap the ones before, which only writes the same sums again.
        for tile in range(0, n_rows if n_rows >= 8 else 0, 8):
            row = min(tile, n_rows - 8)
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = start
            for p in range(depth):
                at, lanes = row * down + p * across, load(b, p * width + column)
                s0 = fma(load_one(a, at), lanes, s0)
                s1 = fma(load_one(a, at + down), lanes, s1)
                s2 = fma(load_one(a, at + 2 * down), lanes, s2)
                s3 = fma(load_one(a, at + 3 * down), lanes, s3)
                s4 = fma(load_one(a, at + 4 * down), lanes, s4)
                s5 = fma(load_one(a, at + 5 * down), lanes, s5)
                s6 = fma(load_one(a, at + 6 * down), lanes, s6)
                s7 = fma(load_one(a, at + 7 * down), lanes, s7)
            for i, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                store(out, (row + i) * width + column, sums)
        for row in range(n_rows if n_rows < 8 else 0):
            s0 = start
            for p in range(depth):
                s0 = fma(load_one(a, row * down + p * across), load(b, p * width + column), s0)
            store(out, row * width + column, s0)


@helper
def softmax(scores: np.ndarray, n_rows: int) -> None:
    """Apply softmax to the first `n_rows` rows in place. Values below about 1e-9 become 0."""
    width = scores.shape[1]
    # Separate passes, because short loops let the processor overlap successive rows.
    for row in range(0, n_rows * width, width):
        top = load(scores, row)
        for at in range(row + LANES, row + width, LANES):
            top = maximum(top, load(scores, at))
        peak = largest(top)
        for at in range(row, row + width, LANES):
            store(scores, at, load(scores, at) - peak)
    for at in range(0, n_rows * width, LANES):
        shifted = load(scores, at)
        store(scores, at, if_less(-20.0, shifted, exp(shifted)))
    for row in range(0, n_rows * width, width):
        sums = load(scores, row)
        for at in range(row + LANES, row + width, LANES):
            sums += load(scores, at)
        factor = np.float32(1) / total(sums)
        for at in range(row, row + width, LANES):
            store(scores, at, load(scores, at) * factor)


@kernel
def linear_proba(X: np.ndarray, weights: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    """Return softmax(X @ weights + intercepts), in float64."""
    proba = np.empty((len(X), len(intercepts)))
    for i in range(len(X)):
        scores, peak, sums = proba[i], -np.inf, 0.0
        for c in range(len(scores)):
            scores[c] = intercepts[c]
        for j in range(X.shape[1]):
            for c in range(len(scores)):
                scores[c] += X[i, j] * weights[j, c]
        for score in scores:
            peak = max(peak, score)
        for c in range(len(scores)):
            scores[c] = np.exp(scores[c] - peak)
            sums += scores[c]
        for c in range(len(scores)):
            scores[c] /= sums
    return proba
