"""Running statistics with a fixed amount of state per entity."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ringwise.exceptions import require
from ringwise.kernels.lags import COUNT, FIRST_SERIES, SEEN
from ringwise.kernels.rng import hash_rows

#: The key of a row whose entity is blank. Such a row has no history and adds to none.
NO_ENTITY = np.uint64(0)
_COUNT_HALF_LIFE = 8.0


class Statistics(NamedTuple):
    """The history of some rows' entities. Everything is NaN for an entity that is new.

    Attributes
    ----------
    seen : ndarray of shape (n_rows, 1)
        The time of the last batch that the entity was in.
    n_rows : ndarray of shape (n_rows, 1)
        The decayed number of its rows at that time.
    last : ndarray of shape (n_rows, n_series)
        Each series' mean in the last batch in which it was not blank.
    means : ndarray of shape (n_rows, n_half_lives, n_series)
    """

    seen: np.ndarray
    n_rows: np.ndarray
    last: np.ndarray
    means: np.ndarray


@dataclass(frozen=True, eq=False)
class RunningMeans:
    """The last value and exponentially weighted means of some series, for each entity.

    Attributes
    ----------
    half_lives : tuple of float
        In periods, which are the usual time between two batches.
    keys : ndarray of shape (n_entities,), uint64
        Sorted hashes of the entities.
    values : ndarray of shape (n_entities + 1, 2 + (1 + n_half_lives) * n_series), float32
        The fields of `Statistics` side by side. The extra row is blank, for new entities.
    weights : ndarray of shape (n_entities + 1, n_half_lives, n_series), float32
        The total weight behind each mean when the entity was last seen.
    """

    half_lives: tuple[float, ...]
    keys: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def empty(cls, half_lives: tuple[float, ...], n_series: int) -> Self:
        """Return statistics in which nothing has been observed."""
        width = FIRST_SERIES + (1 + len(half_lives)) * n_series
        return cls(
            half_lives,
            np.zeros(0, np.uint64),
            np.full((1, width), np.nan, np.float32),
            np.zeros((1, len(half_lives), n_series), np.float32),
        )

    @property
    def n_series(self) -> int:
        return self.weights.shape[2]

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The keys and the values, as the kernels take them."""
        return self.keys, self.values

    def lookup(self, keys: np.ndarray) -> Statistics:
        """Return the statistics of each key."""
        return self._fields(self.values.take(self._positions(keys), axis=0))

    def updated(
        self, time: int, keys: np.ndarray, series: np.ndarray, weights: np.ndarray
    ) -> "RunningMeans":
        """Return a copy that has also observed one batch.

        `series` has a row for each key, with NaN for a blank. Rows of zero weight are ignored.
        """
        rows = _canonical_order(keys, series, weights)
        if not len(rows):
            return self
        keys, series, weights = keys[rows], series[rows], weights[rows]
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        result = self._including(keys[starts])
        positions = result._positions(keys[starts])
        values, masses = result.values[positions], result.weights[positions]
        old = self._fields(values)  # views, through which `values` is changed
        elapsed = time - np.nan_to_num(old.seen[:, 0].astype(np.float64), nan=time)
        decays = 0.5 ** (elapsed[:, None] / np.array(self.half_lives))
        for column, observed in enumerate(series.T):
            is_filled = ~np.isnan(observed)
            mass = np.add.reduceat(weights * is_filled, starts)[:, None]
            total = np.add.reduceat(weights * np.where(is_filled, observed, 0), starts)[:, None]
            earlier = masses[:, :, column] * decays
            means = old.means[:, :, column]
            weighted_sum = total + earlier * np.nan_to_num(means)
            np.divide(weighted_sum, earlier + mass, out=means, where=mass > 0)
            np.divide(total, mass, out=old.last[:, column : column + 1], where=mass > 0)
            masses[:, :, column] = earlier + mass
        decayed_count = np.nan_to_num(old.n_rows[:, 0]) * 0.5 ** (elapsed / _COUNT_HALF_LIFE)
        old.n_rows[:, 0], old.seen[:, 0] = decayed_count + np.diff(starts, append=len(keys)), time
        result.values[positions], result.weights[positions] = values, masses
        return result

    def _fields(self, values: np.ndarray) -> Statistics:
        n_half_lives, n_series = self.weights.shape[1:]
        series = values[:, FIRST_SERIES:].reshape(len(values), 1 + n_half_lives, n_series)
        seen, count = values[:, SEEN:COUNT], values[:, COUNT:FIRST_SERIES]
        return Statistics(seen, count, series[:, 0], series[:, 1:])

    def _positions(self, keys: np.ndarray) -> np.ndarray:
        """Return each key's row of `values`, which is the last row for an unknown key."""
        if not len(self.keys):
            return np.zeros(len(keys), np.intp)
        positions = self.keys.searchsorted(keys)
        positions[self.keys.take(positions, mode="clip") != keys] = len(self.keys)
        return positions

    def _including(self, keys: np.ndarray) -> "RunningMeans":
        """Return a copy that has a row for each of the sorted, distinct `keys`."""
        new = keys[self._positions(keys) == len(self.keys)]
        places = self.keys.searchsorted(new)
        return RunningMeans(
            self.half_lives,
            np.insert(self.keys, places, new) if len(new) else self.keys,
            np.insert(self.values, places, np.nan, axis=0),
            np.insert(self.weights, places, 0, axis=0),
        )

    def check(self) -> None:
        """Validate stored statistics."""
        are_typed = (self.keys.dtype, self.values.dtype) == (np.uint64, np.float32)
        require(are_typed and self.weights.ndim == 3, "lags are malformed")
        n_rows, n_half_lives, n_series = self.weights.shape
        width = FIRST_SERIES + (1 + n_half_lives) * n_series
        fits = self.keys.shape == (n_rows - 1,) and self.values.shape == (n_rows, width)
        require(fits and n_half_lives == len(self.half_lives), "lags are incomplete")


def _canonical_order(keys: np.ndarray, series: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the rows that count, sorted by key.

    Rows of one entity are sorted by their values, so sums do not depend on the order of a file.
    """
    rows = np.flatnonzero((keys != NO_ENTITY) & (weights > 0))
    rows = rows[np.argsort(keys[rows])]
    if np.any(keys[rows[1:]] == keys[rows[:-1]]):
        cells = np.nan_to_num(np.column_stack([series[rows], weights[rows]]), nan=-np.inf) + 0.0
        hashes = hash_rows(np.ascontiguousarray(cells).view(np.uint64), np.uint64(0))
        rows = rows[np.lexsort((hashes, keys[rows]))]
    return rows
