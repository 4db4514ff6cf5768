"""Inverse link functions, which turn raw scores into predicted means.

Each link is the canonical one for its loss, so the gradient is always the prediction minus the
target. Scores have shape (n_outputs, n_samples), with n_samples padded to a multiple of `LANES`.
"""

import numpy as np

from ringwise.kernels.jit import kernel
from ringwise.kernels.simd import LANES, exp, fill, load, maximum, minimum, store

#: The links of log loss, squared error and Poisson deviance. With two classes, LOGIT has a single
#: output: the log-odds of the second class.
LOGIT, IDENTITY, LOG = range(3)
#: Scores are capped at this before the exponential, to avoid overflow.
MOST_LOG = 30.0


@kernel
def expect(scores: np.ndarray, link: int, means: np.ndarray, slopes: np.ndarray) -> None:
    """Write the predicted means to `means`, and their derivatives by the scores to `slopes`."""
    n_outputs, n_rows = scores.shape
    for row in range(0, n_rows, LANES):
        score = load(scores, row)
        if link != LOGIT:
            mean = score if link == IDENTITY else exp(minimum(score, MOST_LOG))
            store(means, row, mean)
            store(slopes, row, fill(1.0) if link == IDENTITY else mean)
            continue
        top = fill(0.0) if n_outputs == 1 else score
        for at in range(row, scores.size, n_rows):
            top = maximum(top, load(scores, at))
        total = exp(0.0 - top) if n_outputs == 1 else fill(0.0)
        for at in range(row, scores.size, n_rows):
            store(means, at, exp(load(scores, at) - top))
            total += load(means, at)
        for at in range(row, scores.size, n_rows):
            share = load(means, at) / total
            store(means, at, share)
            store(slopes, at, share * (1.0 - share))
