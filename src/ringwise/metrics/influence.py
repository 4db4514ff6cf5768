"""Each row's influence on each metric, from which `intervals` makes confidence intervals."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ringwise.metrics import classification
from ringwise.metrics.base import Metric, weights_of
from ringwise.metrics.classification import LIFT_SHARE, ClassPredictions, Ranking
from ringwise.metrics.intervals import Estimate, Scale
from ringwise.metrics.regression import (
    REGRESSION_METRICS,
    RegressionPredictions,
    poisson_deviances,
    regression_scores,
)

Estimates = dict[str, Estimate | None]


def class_estimates(predictions: ClassPredictions, positive: Any) -> Estimates:
    """Return what `classification.scores` does, with the influences."""
    weights = weights_of(predictions)
    labels = [positive]
    if positive is None:
        labels = predictions.classes[np.unique(predictions.truth)].tolist()
    ranked = [_RankedRows(*predictions.of_class(label), weights) for label in labels]
    ranked = [rows for rows in ranked if rows.ranking.is_mixed]

    def estimate(name: str, value: float) -> Estimate:
        function, scale = _CLASSIFICATION[name]
        if classification.CLASSIFICATION_METRICS[name].ranks:
            return Estimate(value, np.mean(list(map(function, ranked)), axis=0), weights, scale)
        return Estimate(value, function(predictions, weights), weights, scale)

    scores = classification.scores(predictions, positive).items()
    return {name: None if value is None else estimate(name, value) for name, value in scores}


def regression_estimates(
    predictions: RegressionPredictions, metrics: Mapping[str, Metric] = REGRESSION_METRICS
) -> Estimates:
    """Return what `regression_scores` does, with the influences."""
    weights = weights_of(predictions)

    def estimate(name: str, value: float) -> Estimate:
        function, scale = _REGRESSION[name]
        return Estimate(value, function(predictions, weights), weights, scale)

    scores = regression_scores(predictions, metrics).items()
    return {name: None if value is None else estimate(name, value) for name, value in scores}


def _mean_of(values: Callable[[Any], Any]) -> Callable[[Any, np.ndarray], np.ndarray]:
    """Make the influence function of a metric that is the mean of some `values` of the rows."""
    return lambda predictions, weights: Estimate.mean(values(predictions), weights).influence


def _balanced_accuracy(predictions: ClassPredictions, weights: np.ndarray) -> np.ndarray:
    truth, right = predictions.truth, predictions.predicted == predictions.truth
    sizes = np.bincount(truth, weights)
    divisors = np.where(sizes > 0, sizes, 1)
    recalls = np.bincount(truth, weights * right) / divisors
    return weights * (right - recalls[truth]) / divisors[truth] / np.count_nonzero(sizes)


def _calibration_error(predictions: ClassPredictions, weights: np.ndarray) -> np.ndarray:
    bins, gaps = classification.calibration_gaps(predictions)
    signs = np.where(np.bincount(bins, weights * gaps) < 0, -1, 1)
    return Estimate.mean(signs[bins] * gaps, weights).influence


class _RankedRows:
    """The rows behind one class's `Ranking`. Each method gives their influence on one metric."""

    def __init__(self, scores: np.ndarray, hits: np.ndarray, weights: np.ndarray) -> None:
        self.ranking, self._hits, self._weights = Ranking.of(scores, hits, weights), hits, weights
        #: Each row's position among the thresholds. Rows of weight 0 may lie below the last one.
        self._steps = np.searchsorted(-self.ranking.thresholds[:-1], -scores)

    def roc_auc(self) -> np.ndarray:
        """These are DeLong's placements: the share of the other class that a row ranks rightly."""
        found, alarms = self.ranking.found, self.ranking.flagged - self.ranking.found
        positives_above, negatives_above = (
            (counts - np.diff(counts, prepend=0) / 2)[self._steps] / counts[-1]
            for counts in (found, alarms)
        )
        of_positives = Estimate.mean(1 - negatives_above, self._weights * self._hits)
        of_negatives = Estimate.mean(positives_above, self._weights * ~self._hits)
        return of_positives.influence + of_negatives.influence

    def average_precision(self) -> np.ndarray:
        """A row counts in the precision at its own threshold and at every lower one."""
        ranking, steps = self.ranking, self._steps
        shares = np.diff(ranking.recall, prepend=0) / ranking.flagged
        gain, loss = (np.cumsum(each[::-1])[::-1] for each in (shares, shares * ranking.precision))
        own = Estimate.mean(ranking.precision[steps], self._weights * self._hits).influence
        return own + self._weights * (self._hits * gain[steps] - loss[steps])

    def lift(self) -> np.ndarray:
        """A row that enters the top pushes out one at the cut-off, which may be a positive."""
        ranking, total = self.ranking, self.ranking.flagged[-1]
        sizes = np.diff(ranking.flagged, prepend=0)
        in_top = np.clip(1 - (ranking.flagged - LIFT_SHARE * total) / sizes, 0, 1)[self._steps]
        before, after = ranking.gains(LIFT_SHARE * np.array([0.5, 1.5]))
        slope = (after - before) / LIFT_SHARE  # of the gains curve, at the cut-off
        recall = Estimate.mean(in_top, self._weights * self._hits).influence
        return (recall - slope * Estimate.mean(in_top, self._weights).influence) / LIFT_SHARE


def _rmse(predictions: RegressionPredictions, weights: np.ndarray) -> np.ndarray:
    squares = Estimate.mean(predictions.errors**2, weights)
    return squares.influence / (2 * squares.value**0.5 or 1)


def _r2(predictions: RegressionPredictions, weights: np.ndarray) -> np.ndarray:
    deviations = predictions.truth - predictions.mean(predictions.truth)
    squares, variance = (Estimate.mean(v**2, weights) for v in (predictions.errors, deviations))
    return -squares.over(variance).influence


def _actual_over_expected(predictions: RegressionPredictions, weights: np.ndarray) -> np.ndarray:
    actual, expected = (
        Estimate.mean(v, weights) for v in (predictions.truth, predictions.predicted)
    )
    return actual.over(expected).influence


_CLASSIFICATION: dict[str, tuple[Callable[..., np.ndarray], Scale]] = {
    "accuracy": (_mean_of(lambda each: each.predicted == each.truth), "share"),
    "balanced_accuracy": (_balanced_accuracy, "logit"),
    "log_loss": (_mean_of(classification.log_losses), "log"),
    "roc_auc": (_RankedRows.roc_auc, "logit"),
    "average_precision": (_RankedRows.average_precision, "logit"),
    "brier_score": (_mean_of(classification.brier_losses), "log"),
    "calibration_error": (_calibration_error, "clipped"),
    "lift": (_RankedRows.lift, "clipped"),
}
_REGRESSION: dict[str, tuple[Callable[..., np.ndarray], Scale]] = {
    "rmse": (_rmse, "log"),
    "mae": (_mean_of(lambda each: np.abs(each.errors)), "log"),
    "r2": (_r2, "linear"),
    "bias": (_mean_of(lambda each: each.errors), "linear"),
    "coverage": (_mean_of(lambda each: each.covered), "share"),
    "poisson_deviance": (_mean_of(poisson_deviances), "log"),
    "actual_over_expected": (_actual_over_expected, "log"),
}
