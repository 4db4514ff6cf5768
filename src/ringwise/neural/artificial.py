"""DBNNE's artificial training rows, labelled so that they contradict the current ensemble."""

from dataclasses import dataclass

import numpy as np

from ringwise.kernels.scaling import column_moments
from ringwise.tables.table import Table


@dataclass(frozen=True, eq=False)
class Marginals:
    """The marginal distribution of each column. Missing values are ignored.

    Attributes
    ----------
    means, deviations : ndarray of shape (n_columns,)
        The normal distribution of each numeric or date column. An empty column has the mean NaN.
    thresholds : dict of int to ndarray
        For each categorical column, its cumulative Laplace-smoothed frequencies, without the last.
    """

    means: np.ndarray
    deviations: np.ndarray
    thresholds: dict[int, np.ndarray]
    levels: tuple[tuple[str, ...], ...]

    @classmethod
    def fit(cls, table: Table) -> "Marginals":
        counts, means, deviations = column_moments(table.values)
        thresholds = {}
        for column, names in enumerate(table.levels):
            if names:
                seen = np.bincount(table.positions(column, names), minlength=len(names) + 1)[:-1]
                thresholds[column] = np.cumsum(seen + 1)[:-1] / (seen + 1).sum()
        return cls(np.where(counts > 0, means, np.nan), deviations, thresholds, table.levels)

    def draw(self, n_rows: int, rng: np.random.Generator) -> Table:
        """Sample rows, with the columns independent. Each categorical cell is a known category."""
        values = np.empty((n_rows, len(self.levels)))
        numbers = [column for column, names in enumerate(self.levels) if not names]
        noise = rng.standard_normal((n_rows, len(numbers)))
        with np.errstate(over="ignore"):  # the encoder clips values that overflow
            values[:, numbers] = self.means[numbers] + self.deviations[numbers] * noise
        for column, thresholds in self.thresholds.items():
            values[:, column] = thresholds.searchsorted(rng.random(n_rows), side="right")
        return Table(values, self.levels)


def contrary_labels(proba: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sample a class code for each row, with probability proportional to 1 / `proba`.

    If a row has classes of probability zero, one of those is chosen uniformly.
    """
    proba = proba.astype(np.float64)
    # Unlike 1 / proba, smallest / proba cannot overflow, and it has the same ratios.
    smallest = proba.min(axis=1, keepdims=True)
    chances = np.divide(smallest, proba, out=np.ones_like(proba), where=proba > 0)
    cumulative = chances.cumsum(axis=1)
    draws = rng.random((len(proba), 1)) * cumulative[:, -1:]
    return (cumulative[:, :-1] <= draws).sum(axis=1, dtype=np.int32)
