"""How far off an amount may be: learned from errors on rows that were predicted in advance."""

from dataclasses import dataclass, replace

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.boosting.recipes import History, training_set_of
from ringwise.experts.boosting.stack import Additive
from ringwise.experts.boosting.training_set import Link
from ringwise.experts.boosting.trees import train_trees
from ringwise.experts.expert import Expert
from ringwise.kernels.links import LOG
from ringwise.tables.cells import Kind
from ringwise.tables.table import Table

_TOTAL_SHRINKAGE = 2.0
_FOLDS = 3
_LEVELS = np.linspace(0, 1, 1_001)
#: No row is trusted more than this share of the mean error.
_LEAST_SIZE = 0.02


@dataclass(frozen=True, eq=False)
class ConformalIntervals:
    """Normalised conformal intervals (Papadopoulos and others, 2002), with each side its own.

    Attributes
    ----------
    expert : Expert
        Predicts the size of the error, from a row with its prediction as one more column.
    least_size : float
    quantiles : ndarray
        Of the errors over their predicted sizes, at evenly spaced levels.
    n_rows : int
        How many errors those rest on.
    lowest : float
        No bound is lower: 0 if no amount was negative.
    """

    expert: Expert
    least_size: float
    quantiles: np.ndarray
    n_rows: int
    lowest: float

    def sizes(self, table: Table, predicted: np.ndarray) -> np.ndarray:
        """Return the absolute error to expect of each row."""
        return self.expert.outputs(_beside(table, predicted))[:, 0] + self.least_size

    def bounds(self, table: Table, predicted: np.ndarray, coverage: float) -> np.ndarray:
        """Return intervals of shape (n_rows, 2). Each holds its prediction."""
        half = min(coverage * (1 + 2 / self.n_rows), 1) / 2  # few errors understate their tails
        low, high = np.interp([0.5 - half, 0.5 + half], _LEVELS, self.quantiles)
        offsets = self.sizes(table, predicted)[:, None] * [min(low, 0), max(high, 0)]
        return np.maximum(predicted[:, None] + offsets, np.minimum(self.lowest, predicted)[:, None])

    def check(self) -> None:
        """Validate a stored spread."""
        require(self.quantiles.shape == _LEVELS.shape and self.n_rows > 0, "malformed intervals")


def fit_intervals(
    history: History, predicted: np.ndarray, kinds: tuple[Kind, ...], seed: int
) -> ConformalIntervals:
    """Learn from rows, and what was `predicted` for them before they were learned."""
    rows = history.rows
    errors = rows.y - predicted
    mean = float(np.average(np.abs(errors), weights=history.weights)) or 1e-300
    sized = replace(
        rows, table=_beside(rows.table, predicted), target=replace(rows.target, y=np.abs(errors))
    )
    link = Link(LOG, 0.0, mean)
    training = training_set_of(history._replace(rows=sized), (*kinds, "number"), rows.classes, link)
    training = replace(training, offset=np.zeros_like(training.offset))

    def trained(chosen: np.ndarray) -> Additive:
        trees = train_trees(training.take(np.flatnonzero(chosen)), _TOTAL_SHRINKAGE, seed)
        return Additive(link, np.zeros((1, 1), np.float32), (trees,))

    # Errors are sized by trees that have not seen their batch, as later ones will be.
    sizes, folds = np.empty(len(rows)), _folds(history)
    for fold in np.unique(folds):
        held = folds == fold
        sizes[held] = trained(~held).outputs(training.take(np.flatnonzero(held)).X)[:, 0]
    scaled = errors / (sizes + _LEAST_SIZE * mean)
    quantiles = np.quantile(scaled, _LEVELS, weights=history.weights, method="inverted_cdf")
    expert = Expert(rows.classes, training.features, trained(folds >= 0))
    lowest = 0.0 if rows.y.min() >= 0 else -np.inf
    return ConformalIntervals(expert, _LEAST_SIZE * mean, quantiles, len(rows), lowest)


def _folds(history: History) -> np.ndarray:
    folds = history.batches % _FOLDS
    is_even = np.bincount(folds).max() <= 0.6 * len(folds)
    return folds if is_even else history.rows.folds(_FOLDS)


def _beside(table: Table, predicted: np.ndarray) -> Table:
    return Table(np.column_stack([table.values, predicted]), (*table.levels, ()))
