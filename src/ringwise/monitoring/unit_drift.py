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
#: The target must change by more than is usual between batches, and by at least this factor. The
#: second factor applies while there are too few batches to tell what is usual.
_LEAST_FACTOR, _LEAST_FIRST_FACTOR = 1.5, 2.0
#: The flag of a batch that got this warning.
OTHER_UNIT = "other-unit"


def is_far_off(predictions: RegressionPredictions) -> bool:
    """Tell whether the target is over 2.8 times as large or as small as its predictions."""
    sizes = typical_size(predictions.truth), typical_size(predictions.predicted)
    return abs(_doublings(*sizes)) > 1.5


def doubt_unit(
    info: BatchInfo,
    predictions: RegressionPredictions,
    before: Log,
    predict: Callable[[Log], RegressionPredictions],
) -> Alert | None:
    """Warn if the target is far from its predictions, and from recent batches with no warning."""
    recent = before.filled[-_RECENT_BATCHES:]
    trusted = [each for each in recent if OTHER_UNIT not in each.flags]
    if len(predictions) < _LEAST_ROWS or not set(trusted) & set(recent[-3:]):
        return None  # after three warnings in a row, the new unit is accepted
    sizes = np.array([each.typical_size for each in trusted])
    steps = np.abs([_doublings(*pair) for pair in pairwise(sizes)])
    least = np.log2(_LEAST_FACTOR if len(steps) >= 3 else _LEAST_FIRST_FACTOR)
    variation = np.abs(predictions.truth).std() / (info.typical_size + 1e-300)
    noise = variation / np.sqrt(len(predictions))
    least = max(least, 3 * np.median(steps) if len(steps) else 0, 6 * noise)
    expected = typical_size(predictions.predicted)
    gaps = np.array([_doublings(info.typical_size, size) for size in (expected, *sizes[-3:])])
    if not (np.all(gaps > least) or np.all(gaps < -least)):
        return None
    return Alert(
        "amounts in another unit",
        f"In batch {info.name!r} the target is typically {info.typical_size:,.4g}, where the model "
        f"expected {expected:,.4g} and batch {trusted[-1].name!r} had {sizes[-1]:,.4g}. Its unit "
        "may have changed.",
        "doubtful-outcomes",
        (OTHER_UNIT,),
    )


def _doublings(size: float, other: float) -> float:
    return float(np.log2(size + 1e-300) - np.log2(other + 1e-300))
