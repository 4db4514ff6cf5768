"""How far a change in one column's distribution moves the model's predictions.

A few recent rows are predicted with the column set to each value of a grid. A profile gives each
grid value a share, and so gives a distribution of predictions. The effect of a change is the
Wasserstein distance between two such distributions. It needs only the profiles, so it can also be
measured between the recent batches themselves.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ringwise.monitoring.profiles import (
    ColumnProfile,
    Past,
    pooled_quantiles,
    pooled_shares,
    spread_rows,
)
from ringwise.tables.table import Table

_VARIED_ROWS = 16
#: A grid has this many values from the recent batches, and this many from the new table.
_GRID_SIZE = 40


class Effect(NamedTuple):
    """Distances between distributions of predictions, as multiples of `Response.spread`.

    Attributes
    ----------
    size : float
        The distance between the new table and the recent batches.
    usual : float
        The largest distance between a recent batch and those before it.
    noise : float
        The distance to expect between two samples of one distribution.
    """

    size: float
    usual: float
    noise: float


@dataclass(frozen=True, eq=False)
class Response:
    """A model's `predict` function, and a sample of recent rows on which to try it."""

    predict: Callable[[Table], np.ndarray]
    background: Table

    @cached_property
    def outputs(self) -> np.ndarray:
        return self.predict(self.background)

    @cached_property
    def spread(self) -> float:
        """The mean absolute deviation of the predictions, added up over the outputs."""
        return float(np.abs(self.outputs - self.outputs.mean(axis=0)).mean(axis=0).sum())

    def curves(self, column: int, grid: Sequence[float] | Sequence[str], n_rows: int) -> np.ndarray:
        """Predict some rows with `column` set to each value of `grid`, and then left blank.

        The result has the shape (len(grid) + 1, n_rows, n_outputs).
        """
        rows = self.background.values[spread_rows(len(self.background), n_rows)]
        levels, values = list(self.background.levels), np.array(grid)
        if values.dtype.kind == "U":
            names, values = np.unique(np.array(grid, object), return_inverse=True)
            levels[column] = tuple(names)
        varied = np.tile(rows, (len(grid) + 1, 1))
        varied[:, column] = np.repeat([*values, np.nan], len(rows))
        return self.predict(Table(varied, tuple(levels))).reshape(len(grid) + 1, len(rows), -1)

    def largest_effect(self, column: int, now: ColumnProfile, past: Past) -> float:
        """Estimate an upper bound on the effect of a change in a column of numbers, cheaply.

        Each of a few rows is predicted with the column at one quantile of the `past`, and at the
        same quantile `now`. The mean change of those predictions bounds the Wasserstein distance.
        """
        count, pool = len(now.quantiles), pooled_quantiles(past)
        chosen = np.resize(spread_rows(len(self.background), count), count)
        rows = np.tile(self.background.values[chosen], (2, 1))
        before = pool[(2 * np.arange(count) + 1) * len(pool) // (2 * count)]
        rows[:, column] = np.concatenate([before, now.quantiles])
        old, new = np.split(self.predict(Table(rows, self.background.levels)), 2)
        return float(np.abs(new - old).mean(axis=0).sum()) / (self.spread or np.inf)

    def effect(self, column: int, now: ColumnProfile, past: Past) -> Effect:
        """Measure the effect of the difference between a column `now` and in the `past`."""
        if not self.spread:
            return Effect(0.0, 0.0, 0.0)
        on_grid = _categories_on_grid if now.shares else _numbers_on_grid
        grid, filled = on_grid(now, past)
        blank = np.array([[each.blank] for each in (*past, now)])
        shares = np.hstack([filled * (1 - blank), blank])
        curves = self.curves(column, grid, _VARIED_ROWS) / self.spread
        order = curves.argsort(axis=0)[:-1]
        gaps = np.diff(np.sort(curves, axis=0), axis=0) / curves.shape[1]
        below = shares[:, order].cumsum(axis=1).clip(0, 1)  # each table's cumulative distribution

        def distance(at: int) -> float:
            return float(np.sum(np.abs(below[at] - below[:at].mean(axis=0)) * gaps))

        pooled, n_past = below[:-1].mean(axis=0), sum(each.n_filled for each in past)
        variance = pooled * (1 - pooled) * (1 / now.n_filled + 1 / n_past)
        usual = max(map(distance, range(1, len(past))), default=0.0)
        return Effect(distance(len(past)), usual, float(np.sum(np.sqrt(variance) * gaps)))


def _numbers_on_grid(now: ColumnProfile, past: Past) -> tuple[list[float], np.ndarray]:
    """Return a grid, and for each batch and then the new table the share nearest each value."""
    pool = pooled_quantiles(past)
    grid = np.union1d(now.quantiles, pool[np.linspace(0, len(pool) - 1, _GRID_SIZE).astype(int)])
    edges = grid[:-1] / 2 + grid[1:] / 2
    nearest = (edges.searchsorted(each.quantiles) for each in (*past, now))
    return grid.tolist(), np.array(
        [np.bincount(at, minlength=len(grid)) / len(at) for at in nearest]
    )


def _categories_on_grid(now: ColumnProfile, past: Past) -> tuple[list[str], np.ndarray]:
    """Like `_numbers_on_grid`. The rarest category of the grid also stands for all rarer ones."""
    common = [*pooled_shares(past)][:_GRID_SIZE] + [*now.shares][:_GRID_SIZE]
    grid = list(dict.fromkeys(common))
    shares = np.array([[each.shares.get(name, 0) for name in grid] for each in (*past, now)], float)
    shares[:, -1] += 1 - shares.sum(axis=1)
    return grid, shares
