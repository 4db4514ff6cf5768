"""From scores to expected values. Each link is the canonical one of its loss.

So the gradient of the loss is always the expected value less the target. Scores have a line per
output, and a whole number of lanes in each.
"""

import numpy as np

from ringwise.kernels.jit import kernel
from ringwise.kernels.simd import LANES, exp, fill, load, maximum, minimum, store

#: Log loss (one output stands for the second of two classes), squared error, and Poisson deviance.
LOGIT, IDENTITY, LOG = range(3)
MOST_LOG = 30.0


@kernel
def expect(scores: np.ndarray, link: int, means: np.ndarray, slopes: np.ndarray) -> None:
    """Write the expected values, and their derivatives by the scores."""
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
