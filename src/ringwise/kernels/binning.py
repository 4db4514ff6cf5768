"""Turning raw features into the inputs of boosted trees and embedding networks.

`X` has shape (n_features, n_samples), and NaN marks a missing value. Lists of unequal length are
concatenated into one array, in which list j is the slice `starts[j] : starts[j + 1]`.
"""

import numpy as np

from ringwise.kernels.jit import helper, kernel

#: Scaled numbers are squashed smoothly into the range from -_BEND to _BEND.
_BEND = 4.0
_RUN = 16
_ROOM = _RUN + _RUN * _RUN


@kernel
def gather_columns(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, codes: np.ndarray, X: np.ndarray
) -> None:
    """Transpose some `columns` of `values`, of shape (n_samples, n_columns), into `X`.

    A categorical column has a list in `codes` and is mapped through it. The first entry is for
    missing and unknown values, and entry k + 1 is for category k.
    """
    for first in range(0, len(values), 256):
        for j in range(len(columns)):
            column, start, size = np.uintp(columns[j]), starts[j], starts[j + 1] - starts[j]
            for i in range(first, min(first + 256, len(values))):
                value = values[np.uintp(i), column]
                if size:
                    value = codes[start + (1 + int(value) if 0 <= value < size - 1 else 0)]
                X[j, np.uintp(i)] = value


@helper
def _count_in_run(edges: np.ndarray, start: int, value: float) -> int:
    count = 0
    for k in range(_RUN):
        count += edges[np.uintp(start + k)] < value
    return count


@helper
def _count_below(
    edges: np.ndarray, values: np.ndarray, counts: np.ndarray, room: np.ndarray
) -> None:
    """Count the sorted `edges` below each value. There may be up to 255 edges.

    A value is compared with the last edge of each run of sixteen, and then with the edges of its
    own run. That takes no branches, and so is several times faster than a binary search.
    """
    for k in range(_RUN * _RUN):
        room[_RUN + k] = edges[k] if k < len(edges) else np.inf
    for k in range(_RUN):
        room[k] = room[_RUN + _RUN * k + _RUN - 1]
    for i in range(len(values)):
        skipped = _RUN * _count_in_run(room, 0, values[i]) if len(edges) >= _RUN else 0
        counts[i] = skipped + _count_in_run(room, _RUN + skipped, values[i])


@kernel
def to_bins(
    X: np.ndarray, sources: np.ndarray, coded: np.ndarray, starts: np.ndarray, lists: np.ndarray
) -> np.ndarray:
    """Bin the features `X[sources]`. Return uint8 of shape (len(sources), n_samples).

    Missing values go to bin 0. A numeric feature's list holds the upper edges of its bins. Where
    `coded` is true the feature is categorical, and its list holds the bin of each category.
    """
    bins, room = np.empty((len(sources), X.shape[1]), np.uint8), np.empty(_ROOM)
    for j in range(len(sources)):
        values, own, out = X[sources[j]], lists[starts[j] : starts[j + 1]], bins[j]
        if coded[j]:
            for i in range(len(values)):
                out[i] = own[int(values[i])] if 0 <= values[i] < len(own) else 0
            continue
        _count_below(own, values, out, room)
        for i in range(len(values)):
            out[i] += values[i] == values[i]
    return bins


@kernel
def to_places(
    X: np.ndarray,
    sources: np.ndarray,
    lines: np.ndarray,
    starts: np.ndarray,
    knots: np.ndarray,
    scales: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the inputs `dense` and `places` of `kernels.embedding`.

    Feature j owns the rows `lines[j] : lines[j + 1]` of the embedding table. The first
    `len(scales)` features are numeric: `scales` holds their centres and scale factors, and they own
    one row per knot and then one for missing values. The other features are categorical and own one
    row per category. The last column of `places` selects the bias.
    """
    n_rows = X.shape[1]
    dense, room = np.empty((n_rows, len(scales)), np.float32), np.empty(_ROOM)
    places, counts = np.empty((n_rows, len(sources) + 1), np.float32), np.empty(256, np.uint8)
    for first in range(0, n_rows, 256):
        for j in range(len(sources)):
            values, last = X[sources[j], first : first + 256], lines[j + 1] - lines[j] - 1
            if j >= len(scales):
                for i in range(len(values)):
                    places[first + i, j] = lines[j] + (values[i] if 0 <= values[i] <= last else 0)
                continue
            own = knots[starts[j] : starts[j + 1]]
            _count_below(own[1:-1], values, counts, room)
            for i in range(len(values)):
                low, high, blank = own[counts[i]], own[counts[i] + 1], values[i] != values[i]
                place = counts[i] + min(max((values[i] - low) / (high - low), 0.0), 1.0)
                scaled = min(max((values[i] - scales[j, 0]) * scales[j, 1], -1e6), 1e6)
                bent = scaled / np.sqrt(1 + scaled * scaled / _BEND**2)
                dense[first + i, j] = 0.0 if blank else bent
                places[first + i, j] = lines[j] + (last if blank else place)
    for i in range(n_rows):
        places[i, -1] = lines[-1]
    return dense, places
