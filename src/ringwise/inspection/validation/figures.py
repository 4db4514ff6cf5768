"""The figures that are given for a set of scored rows, each with its confidence interval."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ringwise.metrics.base import Metric, effective_rows, in_order, weights_of
from ringwise.metrics.classification import CLASSIFICATION_METRICS, ClassPredictions
from ringwise.metrics.influence import Estimates, class_estimates, regression_estimates
from ringwise.metrics.intervals import Estimate
from ringwise.metrics.regression import EXPOSURE_METRICS, REGRESSION_METRICS
from ringwise.tables.labels import class_positions

#: A segment is too small to judge with fewer effective rows than this...
LEAST_ROWS = 30
#: ...or with fewer than this outside its commonest outcome.
LEAST_EVENTS = 5


class Outcomes(NamedTuple):
    """For each row: the predicted and the observed number, its weight, and whether it is flagged.

    For a class, `predicted` is its probability and `observed` is whether it is the true class.
    """

    predicted: np.ndarray
    observed: np.ndarray
    weights: np.ndarray
    flagged: np.ndarray
    exposure: np.ndarray

    def mean(self, values: np.ndarray) -> Estimate:
        return Estimate.mean(values, self.weights)

    def share(self, events: np.ndarray, among: Any = True) -> Estimate | None:
        return Estimate.share(events, self.weights * among)

    def per_unit(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the predicted and the observed rates, and weights that include the exposure."""
        divisors = np.where(self.exposure > 0, self.exposure, 1)
        return self.predicted / divisors, self.observed / divisors, self.weights * self.exposure

    def rate(self, values: np.ndarray) -> Estimate | None:
        """Estimate the total of `values` per unit of exposure."""
        exposure = self.mean(self.exposure)
        return replace(self.mean(values).over(exposure), scale="log") if exposure.value else None


def _share(title: str, function: Any, sign: int = 0) -> Metric:
    return Metric(title, title, function, sign, is_share=True)


def _amount(title: str, function: Any) -> Metric:
    return Metric(title, title, function, 0, is_bounded=False)


#: The figures beside the task's metrics. Each function takes `Outcomes`.
_OF_A_CLASS = {
    "predicted": _share("predicted", lambda o: Estimate.mean(o.predicted, o.weights, "logit")),
    "observed": _share("observed", lambda o: o.share(o.observed)),
    "flag_rate": _share("flag rate", lambda o: o.share(o.flagged)),
    "false_positive_rate": _share(
        "false positive rate", lambda o: o.share(o.flagged, ~o.observed), -1
    ),
    "false_negative_rate": _share(
        "false negative rate", lambda o: o.share(~o.flagged, o.observed), -1
    ),
    "precision": _share("precision", lambda o: o.share(o.observed, o.flagged), 1),
    "bias": _share("bias", lambda o: o.mean(o.predicted - o.observed)),
}
_OF_AMOUNTS = {
    "predicted": _amount("predicted", lambda o: o.mean(o.predicted)),
    "observed": _amount("observed", lambda o: o.mean(o.observed)),
}
_OF_RATES = {
    "predicted_rate": _amount("predicted rate", lambda o: o.rate(o.predicted)),
    "observed_rate": _amount("observed rate", lambda o: o.rate(o.observed)),
}


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """One system's predictions for some labelled rows.

    Attributes
    ----------
    predictions : ClassPredictions or RegressionPredictions
    positive : label or None
        The class of interest. It is None for regression, and if none is named among more than
        two classes.
    exposure : ndarray or None
        Each row's exposure, if the model has such a column.
    """

    predictions: Any
    positive: Any = None
    exposure: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.predictions)

    def take(self, rows: np.ndarray) -> "ScoredRows":
        exposure = None if self.exposure is None else self.exposure[rows]
        return ScoredRows(self.predictions.take(rows), self.positive, exposure)

    @property
    def has_classes(self) -> bool:
        return isinstance(self.predictions, ClassPredictions)

    @property
    def has_outcomes(self) -> bool:
        """Whether a row has one predicted number, which among classes needs a class of interest."""
        return not self.has_classes or self.positive is not None

    @property
    def compared_figures(self) -> tuple[str, str]:
        """The names of the predicted and the observed figure to show side by side."""
        if self.exposure is None:
            return "predicted", "observed"
        return "predicted_rate", "observed_rate"

    @property
    def outcomes(self) -> Outcomes:
        own, ones = self.predictions, np.ones(len(self))
        if not self.has_classes:
            exposure = ones if self.exposure is None else self.exposure
            return Outcomes(own.predicted, own.truth, weights_of(own), ones == 0, exposure)
        flagged = own.predicted == class_positions(np.array([self.positive]), own.classes)[0]
        scores, hits = own.of_class(self.positive)
        return Outcomes(scores, hits, weights_of(own), flagged, ones)

    @property
    def _of_outcomes(self) -> Mapping[str, Metric]:
        if self.has_classes:
            return _OF_A_CLASS if self.has_outcomes else {}
        return _OF_AMOUNTS if self.exposure is None else _OF_AMOUNTS | _OF_RATES

    @property
    def _metrics(self) -> Mapping[str, Metric]:
        if self.has_classes:
            return CLASSIFICATION_METRICS
        return REGRESSION_METRICS if self.exposure is None else EXPOSURE_METRICS

    @property
    def figures(self) -> dict[str, Metric]:
        """What `estimates` gives, with each figure's title and format."""
        return {**self._of_outcomes, **in_order(self._metrics)}

    def estimates(self) -> Estimates:
        """Estimate every figure. One that the rows cannot give is None."""
        found: Estimates = dict.fromkeys(self.figures)
        if not weights_of(self.predictions).any():
            return found
        if self.has_outcomes:
            outcomes = self.outcomes
            found |= {name: each.function(outcomes) for name, each in self._of_outcomes.items()}
        if self.has_classes:
            return found | class_estimates(self.predictions, self.positive)
        return found | regression_estimates(self.predictions, self._metrics)

    @property
    def has_enough_rows(self) -> bool:
        return round(effective_rows(weights_of(self.predictions))) >= LEAST_ROWS

    @property
    def is_too_small(self) -> bool:
        """Whether the rows are too few for their figures, and those intervals, to be trusted."""
        if not self.has_enough_rows:
            return True
        observed = self.outcomes.observed if self.has_outcomes else self.predictions.truth
        values, counts = np.unique(observed, return_counts=True)
        rarer = weights_of(self.predictions)[observed != values[counts.argmax()]]
        return round(effective_rows(rarer)) < LEAST_EVENTS
