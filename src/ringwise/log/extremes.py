"""The extremes of a regression target across batches: outliers, floors and ceilings."""

from dataclasses import fields, replace

import numpy as np

from ringwise.experts.rows import Rows, digest
from ringwise.log.log import BatchInfo, Log
from ringwise.log.target_range import TargetRange

#: Outliers are not capped if this many batches, up to `_NEARBY` positions apart, have such values.
_RECURRING_BATCHES = 3
_NEARBY = 6
#: An extreme is a floor or a ceiling if this many rows, and this share, of a recent batch have it.
_PILE_ROWS, _PILE_SHARE, _RECENT_BATCHES = 5, 0.01, 3
#: In a single batch, that end must also be this many times as frequent as the average value.
_PILE_EXCESS = 5


class CappedBatch(BatchInfo):
    """A batch whose targets are clipped to their ordinary range in training. It is never stored.

    It has a digest of its own, so everything that is derived from it has other cache keys.
    """

    @classmethod
    def of(cls, info: BatchInfo) -> "CappedBatch":
        copy = cls(*(getattr(info, field.name) for field in fields(info)))
        return replace(copy, digest=digest(info.digest, "capped"))

    def capped(self, rows: Rows) -> Rows:
        exposures = rows.constraints.exposures(rows.table)  # the range is that of the rates
        y = rows.y.clip(*np.outer(_learned_range(self), exposures))
        return replace(rows, target=replace(rows.target, y=y))


def with_outliers_capped(log: Log) -> Log:
    """Return the log as it is trained on. A batch with isolated outliers is a `CappedBatch` in it.

    Outliers that recur are left alone. They may be a heavy tail, or one very large customer.
    """
    capped = log
    for position, info in log.places():
        if (own := info.target_range) and own.has_outliers:
            nearby = log.between(max(position - _NEARBY, 0), position + _NEARBY + 1)
            if not isinstance(info, CappedBatch) and (own.has_codes or not _recur(own, nearby)):
                capped = capped.put(position, CappedBatch.of(info))
    return capped


def floor_and_ceiling(log: Log) -> np.ndarray:
    """Return the values at which the target piles up, such as 0 and 100 for a percentage.

    A limit is infinite unless recent batches pile up there, and no held batch goes beyond it.
    """
    limits, recent = np.array([-np.inf, np.inf]), log.held[-_RECENT_BATCHES:]
    for side, end in enumerate(_overall_range(log)):
        excesses = [
            own.counts[side] * own.n_distinct / info.n_learned
            for info in recent
            if (own := info.target_range)
            and own.ordinary[side] == end
            and own.counts[side] >= max(_PILE_ROWS, _PILE_SHARE * info.n_learned)
        ]
        if len(excesses) > 1 or max(excesses, default=0) >= _PILE_EXCESS:
            limits[side] = end
    return limits


def interval_limits(log: Log) -> tuple[float, float]:
    """Return the floor and the ceiling, with 0 as one of them if all targets have the same sign."""
    (floor, ceiling), (lowest, highest) = floor_and_ceiling(log), _overall_range(log)
    floor = max(floor, 0 if lowest >= 0 and highest > 0 else -np.inf)
    ceiling = min(ceiling, 0 if highest <= 0 and lowest < 0 else np.inf)
    return float(floor), float(ceiling)


def _recur(own: TargetRange, nearby: list[BatchInfo]) -> bool:
    """Tell whether enough nearby batches also have values far outside the ordinary range.

    A value counts if it lies at least halfway from that range to these outliers, on a log scale.
    """
    halfway = np.sqrt(own.distance(own.ordinary) * own.distance(own.extremes))
    ranges = [info.target_range for info in nearby if info.target_range]
    reached = [each.distance(each.ordinary if each.has_codes else each.extremes) for each in ranges]
    needed = np.clip(len(ranges), 2, _RECURRING_BATCHES)
    return bool(np.sum(np.array(reached) >= halfway) >= needed)


def _learned_range(info: BatchInfo) -> np.ndarray:
    if info.target_range is None:
        return np.array([-np.inf, np.inf])
    own = info.target_range
    return own.ordinary if isinstance(info, CappedBatch) else own.extremes


def _overall_range(log: Log) -> tuple[float, float]:
    lows, highs = np.array([_learned_range(info) for info in log.held]).T
    return lows.min(), highs.max()
