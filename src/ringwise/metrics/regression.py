"""The metrics of a regressor."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ringwise.exceptions import require
from ringwise.metrics.base import Metric, weights_of
from ringwise.tables.targets import joined_weights

#: The nominal coverage of the prediction intervals that the metric "coverage" tests.
COVERAGE = 0.9
#: Poisson deviance clips predictions here, as log loss clips probabilities.
_LEAST_PREDICTION = 1e-15


@dataclass(frozen=True, eq=False)
class RegressionPredictions:
    """True and predicted values. `covered` marks the true values inside their intervals."""

    truth: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray | None = None
    covered: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.truth)

    @classmethod
    def concat(cls, parts: Sequence["RegressionPredictions"]) -> "RegressionPredictions":
        truth, predicted = np.hstack([(part.truth, part.predicted) for part in parts])
        covered = [part.covered for part in parts if part.covered is not None]
        joined = np.concatenate(covered) if len(covered) == len(parts) else None
        return cls(truth, predicted, joined_weights(parts), joined)

    def take(self, rows: np.ndarray) -> "RegressionPredictions":
        extras = (None if each is None else each[rows] for each in (self.weights, self.covered))
        return RegressionPredictions(self.truth[rows], self.predicted[rows], *extras)

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))

    @property
    def errors(self) -> np.ndarray:
        return self.predicted - self.truth

    def columns(self) -> dict[str, np.ndarray]:
        """Return the true and the predicted values as named columns."""
        return {"label": self.truth, "prediction": self.predicted}

    def check(self) -> None:
        """Validate stored predictions."""
        shapes = {self.truth.shape, self.predicted.shape, weights_of(self).shape, (len(self),)}
        require(len(shapes) == 1, "recent predictions are malformed")


def _r2(each: RegressionPredictions) -> float | None:
    variance = each.mean((each.truth - each.mean(each.truth)) ** 2)
    return 1 - each.mean(each.errors**2) / variance if np.ptp(each.truth) else None


def _coverage(each: RegressionPredictions) -> float | None:
    return None if each.covered is None else each.mean(each.covered)


def poisson_deviances(each: RegressionPredictions) -> np.ndarray:
    """Return each row's Poisson deviance. It is NaN for a negative target."""
    truth, predicted = each.truth, np.maximum(each.predicted, _LEAST_PREDICTION)
    logs = np.log(np.where(truth > 0, truth, predicted) / predicted)
    return np.where(truth < 0, np.nan, 2 * (truth * logs - truth + predicted))


def _poisson_deviance(each: RegressionPredictions) -> float | None:
    return None if each.truth.min() < 0 else each.mean(poisson_deviances(each))


def _actual_over_expected(each: RegressionPredictions) -> float | None:
    expected = each.mean(each.predicted)
    return each.mean(each.truth) / expected if expected else None


def _in_unit(title: str, function: Callable[[RegressionPredictions], float], sign: int) -> Metric:
    return Metric(title, title, function, sign, is_bounded=False)


#: Each takes `RegressionPredictions`. Bias is the prediction minus the truth. For bias and
#: coverage, neither more nor less is better.
REGRESSION_METRICS = {
    "rmse": _in_unit("RMSE", lambda each: each.mean(each.errors**2) ** 0.5, -1),
    "mae": _in_unit("MAE", lambda each: each.mean(np.abs(each.errors)), -1),
    "r2": Metric("R²", "R²", _r2, 1),
    "bias": _in_unit("bias", lambda each: each.mean(each.errors), 0),
    "coverage": Metric("coverage of 90% intervals", "coverage", _coverage, 0, is_share=True),
}
#: The metrics of a model that has an exposure column.
EXPOSURE_METRICS = {
    "poisson_deviance": Metric(
        "Poisson deviance", "deviance", _poisson_deviance, -1, is_bounded=False
    ),
    "actual_over_expected": Metric("actual over expected", "A/E", _actual_over_expected, 0),
    **REGRESSION_METRICS,
}


def regression_scores(
    predictions: RegressionPredictions, metrics: Mapping[str, Metric] = REGRESSION_METRICS
) -> dict[str, float | None]:
    """Return one number for each metric, or None where the rows cannot give one.

    >>> regression_scores(RegressionPredictions(np.array([1.0, 5.0]), np.array([2.0, 4.0])))
    {'rmse': 1.0, 'mae': 1.0, 'r2': 0.75, 'bias': 0.0, 'coverage': None}
    """
    return {name: each.function(predictions) for name, each in metrics.items()}
