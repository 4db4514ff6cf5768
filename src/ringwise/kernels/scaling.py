"""Column statistics and scaling, for matrices in which NaN marks a missing value."""

import numpy as np

from ringwise.kernels.jit import kernel

# Keeps squared distances finite in float32.
_LARGEST = 1e15


@kernel
def column_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each column's count, mean and standard deviation, ignoring missing values.

    The standard deviation of a constant column is exactly 0.
    """
    n_rows, n_columns = values.shape
    counts, means, deviations = np.zeros(n_columns), np.zeros(n_columns), np.zeros(n_columns)
    first, largest = np.zeros(n_columns), np.zeros(n_columns)
    for i in range(n_rows):
        for j in range(n_columns):
            if not np.isnan(values[i, j]):
                if counts[j] == 0:
                    first[j] = values[i, j]
                counts[j] += 1
                offset = values[i, j] - first[j]
                means[j] += offset
                largest[j] = max(largest[j], abs(offset))
    for j in range(n_columns):
        means[j] = first[j] + means[j] / max(counts[j], 1)
    for i in range(n_rows):
        for j in range(n_columns):
            # Dividing by the largest offset first keeps the square of a huge number finite.
            ratio = (values[i, j] - means[j]) / largest[j]
            deviations[j] += 0.0 if np.isnan(ratio) else ratio * ratio
    for j in range(n_columns):
        deviations[j] = largest[j] * np.sqrt(deviations[j] / max(counts[j], 1))
    return counts, means, deviations


@kernel
def scale_columns(
    values: np.ndarray,
    columns: np.ndarray,
    centres: np.ndarray,
    factors: np.ndarray,
    fills: np.ndarray,
    bend: float,
    flagged: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the scaled `columns` to `out`, then a missing indicator for each of `flagged`.

    Missing values become `fills`. If `bend` is positive, values are squashed smoothly into the
    range from -bend to bend.
    """
    n_scaled = len(columns)
    for i in range(len(values)):
        for j in range(n_scaled):
            value = (values[i, np.uintp(columns[j])] - centres[j]) * factors[j]
            out[i, j] = fills[j] if np.isnan(value) else min(max(value, -_LARGEST), _LARGEST)
        if bend > 0:
            curve = np.float32(1 / bend**2)
            for j in range(n_scaled):
                out[i, j] /= np.sqrt(np.float32(1) + out[i, j] * out[i, j] * curve)
        for j in range(len(flagged)):
            out[i, n_scaled + j] = np.isnan(values[i, flagged[j]])


@kernel
def set_indicators(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    out: np.ndarray,
) -> None:
    """One-hot encode the categorical `columns` into `out`, which must start as zeros.

    For the j-th column, `targets[starts[j] : starts[j + 1]]` lists the output column of a missing
    value and then that of each category. A negative entry means that there is no output column.
    """
    for i in range(len(values)):
        for j in range(len(columns)):
            value = values[i, columns[j]]
            at = starts[j] + (0 if np.isnan(value) else 1 + int(value))
            if starts[j] <= at < starts[j + 1] and targets[at] >= 0:
                out[i, targets[at]] = 1


@kernel
def even_out(knots: np.ndarray, heights: np.ndarray, out: np.ndarray) -> None:
    """Replace each value in the first columns of `out` by its mean with a piecewise linear map.

    The map of column j passes through the points (knots[k, j], heights[k, j]) and is constant
    beyond them. Summing over all segments, instead of searching for one, vectorises across columns.
    """
    n_columns = knots.shape[1]
    slopes, sums = np.zeros_like(knots), np.empty(n_columns, dtype=np.float32)
    for k in range(1, len(knots)):
        for j in range(n_columns):
            if knots[k, j] - knots[k - 1, j] > 1e-30:
                slopes[k, j] = (heights[k, j] - heights[k - 1, j]) / (knots[k, j] - knots[k - 1, j])
    for i in range(len(out)):
        for j in range(n_columns):
            sums[j] = heights[0, j]
        for k in range(1, len(knots)):
            for j in range(n_columns):
                low = knots[k - 1, j]
                sums[j] += slopes[k, j] * (min(max(out[i, j], low), knots[k, j]) - low)
        for j in range(n_columns):
            out[i, j] = (out[i, j] + sums[j]) / np.float32(2)
