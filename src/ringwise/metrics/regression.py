"""The measures of a regressor, and doubts about a batch's amounts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ringwise.log.log import BatchInfo, Log
from ringwise.metrics.classification import Metric, joined_weights, weights_of
from ringwise.monitoring.screening import Alert
from ringwise.exceptions import require

#: The history has the share of amounts that fell within intervals of this coverage.
COVERAGE = 0.9
_RECENT_BATCHES = 8
_LEAST_ROWS = 10
#: A unit has changed if amounts are off by more than usual, and by at least this factor.
_LEAST_FACTOR, _LEAST_FIRST_FACTOR = 1.5, 2.0
_OTHER_UNIT = "amounts in another unit"


@dataclass(frozen=True, eq=False)
class RegressionPredictions:
    """Amounts, with what was `predicted` for them. `covered` marks those within their intervals."""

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
        """Name the truth and the answers, for a table with a line per row."""
        return {"label": self.truth, "prediction": self.predicted}

    def check(self) -> None:
        """Validate stored estimates."""
        shapes = {self.truth.shape, self.predicted.shape, weights_of(self).shape, (len(self),)}
        require(len(shapes) == 1, "recent answers are malformed")


def _r2(each: RegressionPredictions) -> float | None:
    variance = each.mean((each.truth - each.mean(each.truth)) ** 2)
    return 1 - each.mean(each.errors**2) / variance if np.ptp(each.truth) else None


def _coverage(each: RegressionPredictions) -> float | None:
    return None if each.covered is None else each.mean(each.covered)


def _in_unit(title: str, function: Callable[[RegressionPredictions], float], sign: int) -> Metric:
    return Metric(title, title, function, sign, is_bounded=False)


#: Each takes `RegressionPredictions`. Bias is the prediction less the truth. For it and coverage, neither more
#: nor less is better.
REGRESSION_METRICS = {
    "rmse": _in_unit("RMSE", lambda each: each.mean(each.errors**2) ** 0.5, -1),
    "mae": _in_unit("MAE", lambda each: each.mean(np.abs(each.errors)), -1),
    "r2": Metric("R²", "R²", _r2, 1),
    "bias": _in_unit("bias", lambda each: each.mean(each.errors), 0),
    "coverage": Metric("coverage of 90% intervals", "coverage", _coverage, 0, is_share=True),
}


def regression_scores(estimates: RegressionPredictions) -> dict[str, float | None]:
    """Return one number for each measure, or None where the rows cannot give one.

    >>> amount_scores(Estimates(np.array([1.0, 5.0]), np.array([2.0, 4.0])))
    {'rmse': 1.0, 'mae': 1.0, 'r2': 0.75, 'bias': 0.0, 'coverage': None}
    """
    return {name: each.function(estimates) for name, each in REGRESSION_METRICS.items()}


def typical_size(amounts: np.ndarray) -> float:
    """Return the mean magnitude, with the largest hundredth cut down to the rest."""
    sizes = np.abs(amounts)
    return float(np.minimum(sizes, np.quantile(sizes, 0.99) or np.inf).mean())


def is_far_off(estimates: RegressionPredictions) -> bool:
    """Tell whether amounts are off by a factor that no season explains."""
    return abs(_doublings(typical_size(estimates.truth), typical_size(estimates.predicted))) > 1.5


def doubt_unit(
    info: BatchInfo, estimates: RegressionPredictions, before: Log, ask: Callable[[Log], RegressionPredictions]
) -> Alert | None:
    """Notice amounts far from both their predictions and the last batches that were not doubted."""
    recent = before.filled[-_RECENT_BATCHES:]
    sound = [each for each in recent if _OTHER_UNIT not in (each.scores.warning or "")]
    if len(estimates) < _LEAST_ROWS or not set(sound) & set(recent[-3:]):  # else the new normal
        return None
    sizes = np.array([each.size for each in sound])
    steps = np.abs([_doublings(*pair) for pair in pairwise(sizes)])
    least = np.log2(_LEAST_FACTOR if len(steps) >= 3 else _LEAST_FIRST_FACTOR)
    noise = np.abs(estimates.truth).std() / (info.size + 1e-300) / np.sqrt(len(estimates))
    least = max(least, 3 * np.median(steps) if len(steps) else 0, 6 * noise)
    expected = typical_size(estimates.predicted)
    gaps = np.array([_doublings(info.size, size) for size in (expected, *sizes[-3:])])
    if not (np.all(gaps > least) or np.all(gaps < -least)):
        return None
    return Alert(
        _OTHER_UNIT,
        f"In batch {info.name!r} the target is typically {info.size:,.4g}, where the model "
        f"expected {expected:,.4g} and batch {sound[-1].name!r} had {sizes[-1]:,.4g}. Its unit "
        "may have changed.",
        "doubtful-outcomes",
    )


def _doublings(size: float, other: float) -> float:
    return float(np.log2(size + 1e-300) - np.log2(other + 1e-300))
