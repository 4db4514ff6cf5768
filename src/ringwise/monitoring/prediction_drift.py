"""Comparing the predictions for a new table with those for recent batches."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ringwise.metrics.base import effective_rows, weighted_quantiles
from ringwise.monitoring.column_drift import LEAST_ROWS, Finding

#: The name under which a `Finding` about the predictions is listed among the columns.
PREDICTIONS = "(predictions)"
#: By convention, a population stability index below the first is stable, and one above the second
#: is a large change.
SMALL_PSI, LARGE_PSI = 0.1, 0.25
#: The predictions must also move by this many times their mean absolute deviation.
_LEAST_SHIFT = 0.5
_N_BINS = 10


class Scores(NamedTuple):
    """One predicted number for each row, with the rows' sample weights."""

    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def unweighted(cls, values: np.ndarray) -> "Scores":
        return cls(values, np.ones(len(values)))

    @classmethod
    def concat(cls, parts: Sequence["Scores"]) -> "Scores":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def quantiles(self, count: int) -> np.ndarray:
        return weighted_quantiles(self.values, self.weights, (np.arange(count) + 0.5) / count)

    def shares(self, edges: np.ndarray) -> np.ndarray:
        """Return the share of the rows in each bin. Half a row is added, so that none is 0."""
        totals = np.bincount(edges.searchsorted(self.values), self.weights, len(edges) + 1)
        rows = totals / totals.sum() * effective_rows(self.weights) + 0.5
        return rows / rows.sum()

    def in_words(self) -> str:
        low, high = weighted_quantiles(self.values, self.weights, [0.05, 0.95])
        mean = np.average(self.values, weights=self.weights)
        low, high, mean = (f"{float(f'{value:.3g}'):,g}" for value in (low, high, mean))
        return f"mostly {low} to {high}, with a mean of {mean}"


def psi(now: Scores, before: Scores) -> float:
    """Return the population stability index, in bins that each hold a tenth of `before`.

    >>> before = Scores.unweighted(np.linspace(0, 1, 1000))
    >>> psi(before, before), round(psi(Scores.unweighted(before.values**2), before), 2)
    (0.0, 0.38)
    """
    edges = weighted_quantiles(before.values, before.weights, np.arange(1, _N_BINS) / _N_BINS)
    edges = np.unique(edges[edges < before.values.max()])
    return psi_of_shares(now.shares(edges), before.shares(edges))


def psi_of_shares(now: np.ndarray, before: np.ndarray) -> float:
    """Return the population stability index, given the share of each bin. No share may be 0."""
    return float(np.sum((now - before) * np.log(now / before)))


def usual(measure: Callable[[Scores, Scores], float], recent: Sequence[Scores]) -> float | None:
    """Return the most that one recent batch differs from the others, if there are several."""
    if len(recent) < 2:
        return None
    others = (Scores.concat([*recent[:at], *recent[at + 1 :]]) for at in range(len(recent)))
    return max(map(measure, recent, others))


def shift(now: Scores, before: Scores) -> float:
    """Return the Wasserstein distance, as a multiple of the mean absolute deviation `before`."""
    one, other = now.quantiles(200), before.quantiles(200)
    spread = np.abs(other - other.mean()).mean()
    return float(np.abs(one - other).mean() / spread) if spread else 0.0


def find_change(now: Scores, recent: Sequence[Scores], background: Scores) -> Finding | None:
    """Report predictions that differ from the `recent` batches' far more than is usual.

    Those batches were predicted by earlier versions of the model. The `background` holds today's
    predictions for some of their rows. If the new predictions are like those, then the model has
    changed and the table has not.
    """
    n_rows, before = effective_rows(now.weights), Scores.concat(recent)
    usual_psi, usual_shift = usual(psi, recent), usual(shift, recent)
    if n_rows < LEAST_ROWS or usual_psi is None or usual_shift is None:
        return None
    index, noise = psi(now, before), 3 / np.sqrt(min(n_rows, effective_rows(before.weights)))
    if index <= LARGE_PSI + 3 * noise**2 + 2 * usual_psi:
        return None
    if min(shift(now, before), shift(now, background)) <= _LEAST_SHIFT + noise + 2 * usual_shift:
        return None
    seen = f"{now.in_words()} and a PSI of {index:.2f}"
    return Finding(PREDICTIONS, "predictions", before.in_words(), seen)
