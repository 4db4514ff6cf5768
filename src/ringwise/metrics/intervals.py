"""Confidence intervals from influence functions, which is also called the delta method.

A row's *influence* on a statistic is the derivative of the statistic with respect to the logarithm
of the row's weight. If the rows are independent, the sum of the squared influences estimates the
variance of the statistic. The influences on a difference are the differences of the influences, so
two models that are scored on the same rows get a paired interval.
"""

from dataclasses import dataclass
from math import exp, hypot, log, sqrt
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from ringwise.metrics.base import effective_rows

#: All intervals are two-sided, at 95%.
_Z = NormalDist().inv_cdf(0.975)

#: How an interval is formed. "log" keeps it above 0, "logit" keeps it between 0 and 1, "clipped"
#: cuts it off at 0, and "share" gives Wilson's interval for a proportion.
Scale = Literal["linear", "log", "logit", "clipped", "share"]


class Interval(NamedTuple):
    """A value with its 95% confidence interval. The ends are None if they cannot be estimated."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, eq=False)
class Estimate:
    """A statistic's `value`, each row's `influence` on it, and the `weights` of the rows in it."""

    value: float
    influence: np.ndarray
    weights: np.ndarray
    scale: Scale = "linear"

    @classmethod
    def mean(cls, values: np.ndarray, weights: np.ndarray, scale: Scale = "linear") -> "Estimate":
        shares = weights / weights.sum()
        value = float(np.average(values, weights=weights))
        return cls(value, shares * (values - value), weights, scale)

    @classmethod
    def share(cls, events: np.ndarray, weights: np.ndarray) -> "Estimate | None":
        """Estimate a proportion, or return None if no row has any weight."""
        return cls.mean(events, weights, "share") if weights.any() else None

    def over(self, other: "Estimate") -> "Estimate":
        """Divide by a statistic of the same rows."""
        ratio = self.value / other.value
        influence = (self.influence - ratio * other.influence) / other.value
        return Estimate(ratio, influence, self.weights, self.scale)

    def minus(self, other: "Estimate") -> Interval:
        """Return the paired difference from a statistic of the same rows."""
        value, margin = self.value - other.value, _Z * _norm(self.influence - other.influence)
        if min(map(np.count_nonzero, (self.weights, other.weights))) < 2:
            return Interval(value)
        return Interval(value, value - margin, value + margin)

    def interval(self) -> Interval:
        """Return the value with its confidence interval.

        >>> share = Estimate.share(np.arange(100) < 10, np.ones(100))
        >>> [round(end, 3) for end in share.interval()]
        [0.1, 0.055, 0.174]
        """
        value, error = self.value, _norm(self.influence)
        if self.scale == "share":
            is_mixed = 0 < value < 1 and error > 0
            n_rows = value * (1 - value) / error**2 if is_mixed else effective_rows(self.weights)
            return _wilson(value, n_rows)
        if error <= 1e-12 * abs(value):  # the rows show no variation to estimate an error from
            return Interval(value)
        margin = _Z * error
        if self.scale == "log" and value > 0:
            factor = exp(margin / value)
            return Interval(value, value / factor, value * factor)
        if self.scale == "logit" and 0 < value < 1:
            odds, factor = value / (1 - value), exp(min(margin / (value * (1 - value)), 700))
            return Interval(value, odds / (odds + factor), odds / (odds + 1 / factor))
        low = value - margin if self.scale == "linear" else max(value - margin, 0.0)
        return Interval(value, low, value + margin)


def ratio_of_shares(one: Interval, other: Interval) -> Interval | None:
    """Divide the proportions of two independent samples.

    The interval combines their two Wilson intervals on the log scale, by the method of variance
    estimates recovery (MOVER).
    """
    if not (other.value and other.low and other.high and one.high):
        return None
    if not (one.value and one.low):
        return Interval(0.0, 0.0, one.high / other.low)
    ratio = one.value / other.value
    down = hypot(log(one.value / one.low), log(other.high / other.value))
    up = hypot(log(one.high / one.value), log(other.value / other.low))
    return Interval(ratio, ratio / exp(down), ratio * exp(up))


def _norm(influence: np.ndarray) -> float:
    return sqrt(np.square(influence).sum())


def _wilson(share: float, n_rows: float) -> Interval:
    prior = _Z**2 / n_rows
    centre, margin = share + prior / 2, sqrt(prior * share * (1 - share) + prior**2 / 4)
    low, high = (centre - margin) / (1 + prior), (centre + margin) / (1 + prior)
    return Interval(share, min(max(low, 0.0), share), max(min(high, 1.0), share))
