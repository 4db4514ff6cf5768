"""Column statistics and scaling, for matrices in which NaN is a blank."""

import numpy as np

from ringwise.kernels.jit import kernel

# Keeps squared distances finite in float32.
_LARGEST = 1e15


@kernel
def column_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each column's count, mean and standard deviation. A constant's deviation is 0."""
    n_rows, n_columns = values.shape
    counts, means, deviations = np.zeros(n_columns), np.zeros(n_columns), np.zeros(n_columns)
    first, reach = np.zeros(n_columns), np.zeros(n_columns)
    for i in range(n_rows):
        for j in range(n_columns):
            if not np.isnan(values[i, j]):
                if counts[j] == 0:
                    first[j] = values[i, j]
                counts[j] += 1
                offset = values[i, j] - first[j]
                means[j] += offset
                reach[j] = max(reach[j], abs(offset))
    for j in range(n_columns):
        means[j] = first[j] + means[j] / max(counts[j], 1)
    for i in range(n_rows):
        for j in range(n_columns):
            # Dividing by the reach first keeps the square of a huge number finite.
            ratio = (values[i, j] - means[j]) / reach[j]
            deviations[j] += 0.0 if np.isnan(ratio) else ratio * ratio
    for j in range(n_columns):
        deviations[j] = reach[j] * np.sqrt(deviations[j] / max(counts[j], 1))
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
    """Write the scaled `columns` into `out`, then a blank flag for each column in `flagged`."""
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
    """Put a 1 in `out` for each row's category in each of `columns`.

    `targets[starts[j] : starts[j + 1]]` are the output columns of the j-th: that of a blank, then
    one for each category. A negative one stands for none.
    """
    for i in range(len(values)):
        for j in range(len(columns)):
            value = values[i, columns[j]]
            at = starts[j] + (0 if np.isnan(value) else 1 + int(value))
            if starts[j] <= at < starts[j + 1] and targets[at] >= 0:
                out[i, targets[at]] = 1


@kernel
def even_out(knots: np.ndarray, heights: np.ndarray, out: np.ndarray) -> None:
    """Average each of the first columns of `out` with its value on a broken line.

    The line of column j runs through the points (knots[k, j], heights[k, j]), and is level beyond
    its ends. Adding up all segments, with no search, lets the columns go side by side.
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
