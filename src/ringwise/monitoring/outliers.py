"""Noticing outliers in a regression: single rows, and whole batches with unusual errors."""

from collections.abc import Iterator, Sequence

import numpy as np

from ringwise.log.batch import Batch
from ringwise.log.cache import ArtifactCache
from ringwise.log.extremes import CappedBatch, with_outliers_capped
from ringwise.log.log import BatchInfo, Log
from ringwise.log.projection import Projection
from ringwise.metrics.regression import RegressionPredictions
from ringwise.monitoring.screening import Alert

_NAMED_ROWS = 5
#: A batch is unusual if its typical error is this many times that of the better recent batches.
_UNUSUAL_FACTOR = 4.0
#: After two batches in a row with larger errors, errors up to this many times theirs are usual.
_LASTING_FACTOR = 1.5


def extreme_targets(
    info: BatchInfo, learned: Log, cache: ArtifactCache, projection: Projection
) -> Iterator[Alert]:
    """Name the rows of a batch whose targets are capped in training."""
    if not (own := info.target_range) or not own.has_outliers:
        return
    if not isinstance(with_outliers_capped(learned).find(info.name)[1], CappedBatch):
        return
    batch, (low, high) = info.read(cache), own.ordinary
    y, constraints = batch.target.y, projection.constraints
    exposures = constraints.exposures(batch.aligned(info.columns, projection.schema))
    rates = y / np.where(exposures * batch.target.each_weight > 0, exposures, np.nan)
    rows = np.flatnonzero((rates < low) | (rates > high))
    unit = "" if constraints.exposure is None else " per unit of exposure"
    named = [f"{y[row]:,.10g} {_place(batch, row)}" for row in rows[:_NAMED_ROWS]]
    named += [f"and {len(rows) - _NAMED_ROWS:,} more"] * (len(rows) > _NAMED_ROWS)
    outlook = "" if own.has_codes else " If such values recur, they will be learned as they are."
    what = "an extreme target value" if len(rows) == 1 else "extreme target values"
    yield Alert(
        "extreme target values",
        f"Batch {info.name!r} has {what}: {', '.join(named)}. Its other values lie between "
        f"{low:,.6g} and {high:,.6g}{unit}. Training caps outliers at that range, so that they do "
        f"not distort the other predictions.{outlook}",
    )


def have_usual_errors(batches: Sequence[RegressionPredictions]) -> np.ndarray:
    """Mark the recent batches whose errors are a guide to the next one. The newest comes last.

    One unusual batch causes two batches of large errors: its own, and the next, whose predictions
    overshoot in the other direction. Both are left out. Large errors that last are kept.
    """
    errors = [each.errors for each in batches]
    sizes = np.array([np.minimum(own, np.quantile(own, 0.9)).mean() for own in map(abs, errors)])
    if len(sizes) < 2 or not sizes.all():
        return np.ones(len(sizes), bool)
    noise = np.exp(2 / np.sqrt(min(map(len, errors))))
    limit = _UNUSUAL_FACTOR * noise * np.quantile(sizes, 0.2, method="lower")
    biases = np.array([np.median(own) for own in errors[-2:]]) / sizes[-2:]
    is_rebound = biases.min() < -0.5 and biases.max() > 0.5
    return sizes <= (limit if is_rebound else max(limit, _LASTING_FACTOR * sizes[-2:].min()))


def _place(batch: Batch, row: int) -> str:
    if batch.ids is None or np.isnan(code := batch.ids.values[row, 0]):
        return f"in row {row + 1:,} (counting from 1)"
    return f"for id {batch.ids.levels[0][int(code)]!r}"
