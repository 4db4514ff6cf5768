"""Noticing a regression target that seems to have changed its unit."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ringwise.log.log import BatchInfo, Log
from ringwise.metrics.regression import RegressionPredictions
from ringwise.monitoring.screening import Alert
from ringwise.tables.targets import typical_size

_RECENT_BATCHES = 8
_LEAST_ROWS = 10
#: A unit has changed if amounts are off by more than usual, and by at least this factor.
_LEAST_FACTOR, _LEAST_FIRST_FACTOR = 1.5, 2.0
#: The flag of a batch that got this warning.
OTHER_UNIT = "other-unit"


def is_far_off(estimates: RegressionPredictions) -> bool:
    """Tell whether amounts are off by a factor that no season explains."""
    return abs(_doublings(typical_size(estimates.truth), typical_size(estimates.predicted))) > 1.5


def doubt_unit(
    info: BatchInfo,
    estimates: RegressionPredictions,
    before: Log,
    ask: Callable[[Log], RegressionPredictions],
) -> Alert | None:
    """Notice amounts far from both their predictions and the last batches that were not doubted."""
    recent = before.filled[-_RECENT_BATCHES:]
    sound = [each for each in recent if OTHER_UNIT not in each.flags]
    if len(estimates) < _LEAST_ROWS or not set(sound) & set(recent[-3:]):  # else the new normal
        return None
    sizes = np.array([each.typical_size for each in sound])
    steps = np.abs([_doublings(*pair) for pair in pairwise(sizes)])
    least = np.log2(_LEAST_FACTOR if len(steps) >= 3 else _LEAST_FIRST_FACTOR)
    noise = np.abs(estimates.truth).std() / (info.typical_size + 1e-300) / np.sqrt(len(estimates))
    least = max(least, 3 * np.median(steps) if len(steps) else 0, 6 * noise)
    expected = typical_size(estimates.predicted)
    gaps = np.array([_doublings(info.typical_size, size) for size in (expected, *sizes[-3:])])
    if not (np.all(gaps > least) or np.all(gaps < -least)):
        return None
    return Alert(
        "amounts in another unit",
        f"In batch {info.name!r} the target is typically {info.typical_size:,.4g}, where the model "
        f"expected {expected:,.4g} and batch {sound[-1].name!r} had {sizes[-1]:,.4g}. Its unit "
        "may have changed.",
        "doubtful-outcomes",
        (OTHER_UNIT,),
    )


def _doublings(size: float, other: float) -> float:
    return float(np.log2(size + 1e-300) - np.log2(other + 1e-300))
