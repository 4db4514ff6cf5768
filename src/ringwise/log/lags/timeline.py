"""When each batch lies, and when a row lies, counted in periods from the first batch.

A period is the usual time between two batches. If a date column advances with the batches, it is
the time index, and a month without a batch counts as a period too. Otherwise each batch is one.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

_FIRST, _MIDDLE, _LAST = range(3)
#: The time index and the period are inferred from this many of the newest batches.
_RECENT_BATCHES = 13
#: This share of them must begin no earlier than the batch before ends.
_ORDERED_SHARE = 0.8
_SHORTEST_MONTH = 28
#: Without a time index, batches are taken to be months.
_USUAL_SEASON = 12
_LONGEST_SEASON = 366
_NAMES_IN_DAYS, _NAMES_IN_MONTHS = {1: "day", 7: "week"}, {1: "month", 3: "quarter", 12: "year"}


def date_ranges(dates: np.ndarray) -> np.ndarray:
    """Return the first, median and last day of each column, ignoring far outliers.

    >>> date_ranges(np.array([[*range(10, 21), 9999.0]]).T)
    array([[10., 15., 20.]])
    """
    ranges = np.full((dates.shape[1], 3), np.nan)
    for own, days in zip(ranges, dates.T, strict=True):
        if len(days := days[~np.isnan(days)]):
            low, middle, high = np.quantile(days, [0.1, 0.5, 0.9], method="lower")
            usual = days[(days >= 2 * low - high) & (days <= 2 * high - low)]
            own[:] = usual.min(), middle, usual.max()
    return ranges


@dataclass(frozen=True, eq=False)
class TimeIndex:
    """A date column that advances with the batches. Lengths are in its unit: months or days.

    Attributes
    ----------
    column : int
        Its position among the date columns.
    ends : ndarray of shape (n_batches,)
        The latest date up to and including each batch.
    boundary : float
        Where the newest batch's period ends and the next begins.
    step : float
        The length of a period.
    """

    column: int
    in_months: bool
    ends: np.ndarray
    boundary: float
    step: float

    @classmethod
    def infer(cls, column: int, ranges: np.ndarray) -> "TimeIndex | None":
        """Return the index if the column advances. `ranges` has `date_ranges` for each batch."""
        days = ranges[-_RECENT_BATCHES:]
        days = days[~np.isnan(days[:, _MIDDLE])]
        if len(days) < 2 or np.isnan(ranges[-1, _MIDDLE]):
            return None
        steps = np.diff(days[:, _MIDDLE])
        if np.mean((_gaps(days) >= 0) & (steps > 0)) < _ORDERED_SHARE:
            return None
        in_months = bool(
            np.median(steps) >= 0.8 * _SHORTEST_MONTH
            and np.mean(_gaps(_months(days)) > 0) >= _ORDERED_SHARE
            and _typical(np.diff(_months(days[:, _LAST]))) > 0
        )
        recent = _months(days) if in_months else days
        step = _typical(np.diff(recent[:, _LAST])) or _typical(steps[steps > 0])
        width = min(_typical(recent[:, _LAST] - recent[:, _FIRST]), step)
        end = max(recent[-1, _LAST], recent[-1, _FIRST] + width)
        ends = np.fmax.accumulate(_months(ranges[:, _LAST]) if in_months else ranges[:, _LAST])
        return cls(
            column, in_months, np.nan_to_num(ends, nan=-np.inf), end + (step - width) / 2, step
        )

    @property
    def period_name(self) -> str:
        names = _NAMES_IN_MONTHS if self.in_months else _NAMES_IN_DAYS
        return names.get(
            round(self.step) if abs(self.step - round(self.step)) < 0.1 else 0, "batch"
        )

    @property
    def season(self) -> int:
        """The periods in a year. A year has 52 weeks, so that days keep their weekday."""
        return round((12 if self.in_months else 364) / self.step)


@dataclass(frozen=True, eq=False)
class Timeline:
    """The time of each batch. A later batch never changes the time of an earlier one.

    Attributes
    ----------
    times : ndarray of shape (n_batches,), int64
        Increasing, from 0.
    ranges : ndarray of shape (n_batches, n_date_columns, 3)
        The `date_ranges` of each batch.
    """

    times: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    ranges: np.ndarray = field(default_factory=lambda: np.zeros((0, 0, 3)))

    def __len__(self) -> int:
        return len(self.times)

    def extended(self, ranges: np.ndarray) -> "Timeline":
        """Return the timeline with one more batch, which has these `date_ranges`."""
        time = max(self.times_of(ranges[None, :, _MIDDLE])[0], self.newest + 1)
        earlier = self.ranges.reshape(len(self), *ranges.shape)
        return Timeline(np.append(self.times, time), np.concatenate([earlier, ranges[None]]))

    def first(self, n_batches: int) -> "Timeline":
        """Return the timeline as it was when it had `n_batches`."""
        return Timeline(self.times[:n_batches], self.ranges[:n_batches])

    @cached_property
    def newest(self) -> int:
        return int(self.times[-1]) if len(self) else -1

    @cached_property
    def index(self) -> TimeIndex | None:
        """The first date column that advances with the batches, if there is one."""
        columns = range(self.ranges.shape[1])
        return next(filter(None, (TimeIndex.infer(j, self.ranges[:, j]) for j in columns)), None)

    @cached_property
    def season(self) -> int:
        """The periods in a year, or 0 if there are too many or too few to look a year back."""
        season = self.index.season if self.index else _USUAL_SEASON
        return season if 1 < season <= _LONGEST_SEASON else 0

    @property
    def period_name(self) -> str:
        return self.index.period_name if self.index else "batch"

    def times_of(self, dates: np.ndarray) -> np.ndarray:
        """Return the time of rows from their date columns. A row without a date comes next."""
        if (index := self.index) is None:
            return np.full(len(dates), self.newest + 1)
        moments = _months(dates[:, index.column]) if index.in_months else dates[:, index.column]
        batches = index.ends.searchsorted(moments)  # NaN sorts after everything
        later = self.newest + np.fmax(np.ceil((moments - index.boundary) / index.step), 1)
        held = self.times.take(batches, mode="clip")
        return np.where(batches < len(self), held, later.astype(np.int64))

    def last_until(self, time: int) -> int:
        """Return the position of the last batch at or before `time`, or -1."""
        return int(self.times.searchsorted(time, side="right")) - 1


def _months(days: np.ndarray) -> np.ndarray:
    """Convert days since 1970 to whole months since 1970. NaN stays NaN."""
    is_blank = np.isnan(days)
    whole = np.floor(np.where(is_blank, 0, days)).astype(np.int64).view("datetime64[D]")
    return np.where(is_blank, np.nan, whole.astype("datetime64[M]").view(np.int64))


def _gaps(ranges: np.ndarray) -> np.ndarray:
    return ranges[1:, _FIRST] - ranges[:-1, _LAST]


def _typical(lengths: np.ndarray) -> float:
    """Return the lower median, so that a skipped period does not lengthen the step."""
    return max(float(np.sort(lengths)[(len(lengths) - 1) // 2]), 0.0)
