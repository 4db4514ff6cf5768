"""What classification and regression metrics share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np


class Metric(NamedTuple):
    """One metric.

    If it `ranks`, its function takes one class's `Ranking`. Otherwise it takes the predictions,
    and for classification also the weights. `sign` is 1 if higher is better, -1 if lower is better,
    and 0 if neither is. `brief` is the short title for a table's header.
    """

    title: str
    brief: str
    function: Callable[..., Any]
    sign: int
    ranks: bool = False
    is_share: bool = False
    needs_proba: bool = False
    #: False for a metric in the target's own unit, which may be of any size.
    is_bounded: bool = True

    def spell(self, value: float | None) -> str:
        """Format a value with up to three decimals. Larger values get fewer, and from 1,000 none.

        >>> list(map(Metric("bias", "bias", abs, 0).spell, [1392.4, 736.325, 45.678, -0.0001]))
        ['1,392', '736.3', '45.68', '0.000']
        """
        if value is None:
            return "-"
        if self.is_share:
            return f"{value:z.1%}"
        if not self.is_bounded and abs(value) < 0.1:
            return f"{value:z.3g}"
        decimals = sum(abs(value) < limit for limit in (10, 100, 1_000))
        return f"{value:z,.{decimals}f}"


#: Headlines use the first of these that has a value. Unlike accuracy, none of them rewards a model
#: that always predicts the commonest class.
HEADLINES = ("roc_auc", "balanced_accuracy", "poisson_deviance", "rmse")


def in_order(metrics: Mapping[str, Metric]) -> dict[str, Metric]:
    """Sort metrics for display, the ranking metrics first."""
    return dict(sorted(metrics.items(), key=lambda pair: not pair[1].ranks))


def headline(lines: Sequence[Mapping[str, Any]]) -> str:
    """Name the metric to lead with, given some lines of scores."""
    names = [name for name in HEADLINES if name in lines[0]]
    return next((n for n in names if any(line[n] is not None for line in lines)), names[0])


def weights_of(predictions: Any) -> np.ndarray:
    """Return the sample weight of each predicted row."""
    return np.ones(len(predictions)) if predictions.weights is None else predictions.weights


def effective_rows(weights: np.ndarray) -> float:
    """Return Kish's effective sample size: the number of unweighted rows that is as precise.

    >>> effective_rows(np.full(4, 0.25)), effective_rows(np.array([2.0, 2.0, 0.0]))
    (4.0, 2.0)
    """
    if not weights.any():
        return 0.0
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / np.square(relative).sum())


def weighted_quantiles(values: np.ndarray, weights: np.ndarray, shares: Any) -> np.ndarray:
    """Return the weighted quantiles at `shares`. Each is one of the `values`."""
    return np.quantile(values, shares, weights=weights, method="inverted_cdf")
