"""The range of a regression target in one batch, with and without its isolated outliers."""

import re
from dataclasses import dataclass

import numpy as np

from ringwise.exceptions import require

#: More outliers than this in one batch are taken for a real part of the distribution.
_MOST_OUTLIERS = 5
#: An outlier is at least this many times as far from the median as every ordinary value.
_LEAST_GAP = 10.0
#: The logarithm of that ratio must also be this many times the tail index. A Pareto tail has such a
#: gap in about one batch of a thousand.
_TAIL_INDICES = 7.0
_LEAST_TAIL_ROWS, _TAIL_SHARE = 4, 0.05
#: Values such as 999999 and -999 stand for "unknown" in many systems.
_MISSING_VALUE_CODE = re.compile(r"(-9{3,}|9{5,})\.(0|9+)")


@dataclass(frozen=True, eq=False)
class TargetRange:
    """Each array holds a number for the lower end and one for the upper end.

    Attributes
    ----------
    extremes : ndarray
        The smallest and the largest value.
    ordinary : ndarray
        The same without the outliers.
    counts : ndarray
        The number of rows that have exactly those ordinary values.
    n_distinct : int
        The number of distinct values.
    has_codes : bool
        Whether the farthest outlier looks like a code for a missing value.
    """

    median: float
    extremes: np.ndarray
    ordinary: np.ndarray
    counts: np.ndarray
    n_distinct: int
    has_codes: bool

    @classmethod
    def of(cls, y: np.ndarray, weights: np.ndarray | None = None) -> "TargetRange":
        """Find the range. A row with a small weight may lie farther out before it is an outlier.

        For example, the rate of a policy with a short exposure varies more.
        """
        distances = np.abs(y - (median := float(np.median(y))))
        if weights is not None:
            distances *= np.minimum(weights / np.median(weights), 1)
        order = np.lexsort((y, -distances))
        ordered = y[order]
        is_code = bool(_MISSING_VALUE_CODE.fullmatch(repr(float(ordered[0]))))
        n_codes = is_code * int(np.sum(y == ordered[0]))
        n_outliers = _count_outliers(distances[order], _MOST_OUTLIERS + n_codes)
        extremes, ordinary = (np.array([v.min(), v.max()]) for v in (y, ordered[n_outliers:]))
        counts = np.array([np.sum(y == end) for end in ordinary], np.int64)
        has_codes = is_code and n_outliers > 0
        return cls(median, extremes + 0.0, ordinary + 0.0, counts, len(np.unique(y)), has_codes)

    @property
    def has_outliers(self) -> bool:
        return not np.array_equal(self.extremes, self.ordinary)

    def distance(self, ends: np.ndarray) -> float:
        """Return how far the farther of two values is from the median."""
        return float(np.abs(ends - self.median).max())

    def check(self) -> None:
        """Validate a stored range."""
        shapes = {self.extremes.shape, self.ordinary.shape, self.counts.shape}
        require(shapes == {(2,)}, "the range of a batch's target is malformed")


def _count_outliers(distances: np.ndarray, most: int) -> int:
    """Count the outliers among `distances` from the median, which are in descending order.

    They are the values above a gap that is too wide for the tail of the others to explain.
    """
    logs = np.log(distances[distances > 0])
    n_tail = max(int(_TAIL_SHARE * len(logs)), _LEAST_TAIL_ROWS)
    gaps = -np.diff(logs[: min(most + 1, max(len(logs) - n_tail, 0), len(distances) // 2)])
    for count in np.flatnonzero(gaps >= np.log(_LEAST_GAP))[::-1] + 1:
        tail_index = logs[count : count + n_tail].mean() - logs[count + n_tail]  # Hill's estimator
        if gaps[count - 1] > _TAIL_INDICES * tail_index:
            return int(count)
    return 0
