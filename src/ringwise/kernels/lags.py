"""Reading lag features from the running means of entities.

A state is a pair of sorted keys and values, as in `RunningMeans`. A row of the values has the time
at which the entity was last seen, its count, the last value of each series, and then the means.
"""

import numpy as np

from ringwise.kernels.jit import helper, kernel

SEEN, COUNT, FIRST_SERIES = range(3)
#: A seasonal forecast assumes that a level has grown by at most this factor in a year.
_MOST_GROWTH = np.float32(10)

State = tuple[np.ndarray, np.ndarray]


@helper
def _find(keys: np.ndarray, key: np.uint64) -> int:
    """Return an entity's row in a state. An unknown entity gets the last row, which is blank."""
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) // 2
        if keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low if low < len(keys) and keys[low] == key else len(keys)


@kernel
def entity_features(
    keys: np.ndarray,
    states: tuple[State, State, State, State],
    time: int,
    season: int,
    out: np.ndarray,
    start: int,
) -> None:
    """Write six features for each outcome, then the time since last seen, and the count.

    `states` are those of the columns, of the known outcomes, of the outcomes up to a year before
    `time`, and of the outcomes that were known a year before. The features begin at `start`.
    """
    n = (states[1][1].shape[1] - FIRST_SERIES) // 3
    for i in range(len(keys)):
        own = states[0][1][_find(states[0][0], keys[i])]
        known = states[1][1][_find(states[1][0], keys[i])]
        then = states[2][1][_find(states[2][0], keys[i])]
        known_then = states[3][1][_find(states[3][0], keys[i])]
        features = out[i, start:]
        for j in range(n):
            at = FIRST_SERIES + j
            last, recent, recent_then = known[at], known[at + n], known_then[at + n]
            year_before = then[at] if then[SEEN] == time - season else np.float32(np.nan)
            growth = np.float32(1)
            if recent > 0 and recent_then > 0:
                growth = min(recent / recent_then, _MOST_GROWTH)
            features[j] = last
            features[n + j] = recent
            features[2 * n + j] = known[at + 2 * n]
            features[3 * n + j] = last - recent
            features[4 * n + j] = year_before
            features[5 * n + j] = year_before * growth
        features[6 * n] = time - own[SEEN]
        features[6 * n + 1] = own[COUNT]


@kernel
def column_features(
    keys: np.ndarray, series: np.ndarray, state: State, n_numbers: int, out: np.ndarray, start: int
) -> None:
    """Write each number's last value, mean and changes from both, then if each category changed."""
    n_series = series.shape[1]
    for i in range(len(keys)):
        own, features = state[1][_find(state[0], keys[i])], out[i, start:]
        for j in range(n_numbers):
            last, mean = own[FIRST_SERIES + j], own[FIRST_SERIES + n_series + j]
            features[j] = last
            features[n_numbers + j] = mean
            features[2 * n_numbers + j] = series[i, j] - last
            features[3 * n_numbers + j] = series[i, j] - mean
        for j in range(n_numbers, n_series):
            change = series[i, j] - own[FIRST_SERIES + j]
            features[3 * n_numbers + j] = change if np.isnan(change) else change != 0
