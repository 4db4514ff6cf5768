"""Prediction intervals, fitted to the out-of-sample errors of recent batches."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.boosting.linear import with_linear_term
from ringwise.experts.boosting.recipes import History, training_set_of
from ringwise.experts.boosting.stack import cross_fit_trees
from ringwise.experts.boosting.training_set import Link
from ringwise.experts.expert import Expert
from ringwise.kernels.links import LOG
from ringwise.tables.cells import Kind
from ringwise.tables.table import Table

_LEVELS = np.linspace(0, 1, 1_001)
#: The settings of the model of absolute errors.
_FOLDS, _TOTAL_SHRINKAGE, _N_TREES = 3, 1.5, 15
#: This share of the mean absolute error is added to each predicted one, so that none is 0.
_LEAST_SIZE = 0.005
#: Rows are grouped by their prediction, and each group gets its own quantiles.
_MOST_GROUPS, _GROUP_ROWS = 5, 400
#: A batch's mean error also enters with the opposite sign, and with this share of the weight.
_MIRRORED_SHARE = 0.15
#: Errors are assumed to grow by at most this factor from one batch to the next.
_MOST_WIDENING = 1.25
#: The prior for how much the logarithm of a metric varies between batches, and its weight.
_PRIOR_DEVIATION, _PRIOR_BATCHES = 0.12, 2
#: Bounds on the power of the distance by which errors grow. A random walk has 0.5.
_LEAST_POWER, _MOST_POWER = 0.02, 1.0


class Estimate(NamedTuple):
    """An expected value, with a range that should hold about nine times in ten."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class ConformalIntervals:
    """Normalised conformal intervals (Papadopoulos and others, 2002), with asymmetric bounds.

    A row's "size" is the absolute error that is predicted for it. Its bounds are its prediction
    plus its size times two quantiles of the scaled errors, which are errors divided by sizes.

    Attributes
    ----------
    expert : Expert
        Predicts the absolute error, from a row's columns and its prediction.
    least_size : float
        Added to the expert's prediction.
    quantiles : ndarray of shape (n_groups * 1001,)
        For one group after another, the quantiles of the scaled errors at evenly spaced levels.
    n_rows : int
        The effective number of errors in one group.
    lowest, highest : float
        The bounds are clipped to these limits.
    knots : ndarray of shape (n_groups,)
        The median prediction of each group. Quantiles are interpolated between the groups.
    tail_scales : ndarray of shape (n_groups, 2)
        The scales of exponential tails, which extend the quantiles beyond the largest errors.
    error_ratios : ndarray of shape (n_batches, 2)
        Each batch's RMSE and MAE, divided by those that the sizes of its rows predicted.
    distance_power : float
        If it is above 0, a table's last column says how many periods ahead each row lies, and the
        row's size is multiplied by that distance to this power.
    """

    expert: Expert
    least_size: float
    quantiles: np.ndarray
    n_rows: int
    lowest: float
    highest: float = np.inf
    knots: np.ndarray = field(default_factory=lambda: np.zeros(1))
    tail_scales: np.ndarray = field(default_factory=lambda: np.zeros((1, 2)))
    error_ratios: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    distance_power: float = 0.0

    @property
    def n_errors(self) -> int:
        """The effective number of errors that the intervals were fitted to."""
        return self.n_rows * len(self.knots)

    def sizes(self, table: Table, predicted: np.ndarray) -> np.ndarray:
        """Return the absolute error to expect of each row."""
        sizes = self.expert.outputs(_with_column(table, predicted))[:, 0] + self.least_size
        power = self.distance_power
        return sizes * table.values[:, -1] ** power if power else sizes

    def bounds(self, table: Table, predicted: np.ndarray, coverage: float) -> np.ndarray:
        """Return intervals of shape (n_rows, 2). Each contains its prediction."""
        factors = [np.interp(predicted, self.knots, side) for side in self._factors(coverage).T]
        bounds = predicted + self.sizes(table, predicted) * np.array(factors)
        limits = np.minimum(self.lowest, predicted), np.maximum(self.highest, predicted)
        return bounds.clip(*limits).T

    def expected_errors(self, table: Table, predicted: np.ndarray) -> dict[str, Estimate]:
        """Estimate the "rmse" and the "mae" of predictions whose outcomes are not known yet."""
        sizes, ratios = self.sizes(table, predicted), self.error_ratios
        if not len(ratios):
            ratios = _rmse_and_mae(self.quantiles[1:-1])[None]
        expected = _rmse_and_mae(sizes) * ratios.mean(axis=0)
        squares = len(ratios) * np.log(ratios + 1e-300).var(axis=0)
        freedom = len(ratios) - 1 + _PRIOR_BATCHES
        between = (squares + _PRIOR_BATCHES * _PRIOR_DEVIATION**2) / freedom
        student = 1.645 + 2.2 / freedom  # close to the 95% quantile of Student's t
        margins = np.exp(student * np.sqrt(between * (1 + 1 / len(ratios)) + 1 / len(sizes)))
        estimates = np.array([expected, expected / margins, expected * margins]).T.tolist()
        return {"rmse": Estimate(*estimates[0]), "mae": Estimate(*estimates[1])}

    def check(self) -> None:
        """Validate stored intervals."""
        n_groups = self.knots.size
        fits = self.quantiles.shape == (n_groups * len(_LEVELS),) and self.knots.ndim == 1
        fits &= self.tail_scales.shape == (n_groups, 2) and self.error_ratios.shape[1:] == (2,)
        require(fits and n_groups and self.n_rows > 0, "malformed intervals")

    def _factors(self, coverage: float) -> np.ndarray:
        """Return each group's lower and upper quantile, of shape (n_groups, 2)."""
        half = min(coverage * (1 + 2 / self.n_rows), 1) / 2  # the finite-sample correction
        groups = self.quantiles.reshape(-1, len(_LEVELS))
        factors = np.array([np.interp([0.5 - half, 0.5 + half], _LEVELS, own) for own in groups])
        beyond_the_rows = max(np.log(errors_needed(coverage) / self.n_rows), 0)
        factors += beyond_the_rows * self.tail_scales * [-1, 1]
        return factors.clip([-np.inf, 0], [0, np.inf])


def errors_needed(coverage: float) -> float:
    """Return the fewest errors from which the quantiles for `coverage` can be read off.

    >>> round(errors_needed(0.99))
    198
    """
    return 2 * coverage / (1 - coverage)


def fit_intervals(
    history: History,
    predicted: np.ndarray,
    limits: tuple[float, float],
    kinds: tuple[Kind, ...],
    seed: int,
    distances: np.ndarray | None = None,
) -> ConformalIntervals:
    """Fit intervals to recent rows, and to what was `predicted` before the rows were learned.

    For forecasts, `distances` says from how many periods before each row was predicted.
    """
    errors, weights = history.rows.y - predicted, history.weights / history.weights.mean()
    expert, least_size, sizes = _fit_sizes(history, predicted, kinds, seed)
    power = 0.0
    if distances is not None:
        power = _distance_power(np.abs(errors) / sizes, distances, weights)
        sizes = sizes * distances**power
    scaled, biases = errors / sizes, _biases(errors, sizes, history)
    widening = _widening(np.abs(scaled - biases), history)
    # The model corrects a bias that lasts. If recent predictions were too low, the next ones may
    # therefore be too high.
    scaled, mirrored = ((scaled - biases) * widening + sign * biases for sign in (1, -1))
    groups, quantiles = _groups(predicted), []
    for rows in groups:
        both = np.concatenate([scaled[rows], mirrored[rows]])
        shares = np.outer([1 - _MIRRORED_SHARE, _MIRRORED_SHARE], weights[rows]).ravel()
        quantiles.append(np.quantile(both, _LEVELS, weights=shares, method="inverted_cdf"))
    tails = [np.diff(np.interp([0.025, 0.1, 0.9, 0.975], _LEVELS, own))[::2] for own in quantiles]
    batches = (history.batches == batch for batch in np.unique(history.batches))
    ratios = [
        _rmse_and_mae(errors[rows], weights[rows]) / _rmse_and_mae(sizes[rows], weights[rows])
        for rows in batches
    ]
    effective_rows = weights.sum() ** 2 / np.square(weights).sum()
    return ConformalIntervals(
        expert,
        least_size,
        np.concatenate(quantiles),
        max(round(effective_rows / len(groups)), 1),
        *limits,
        knots=np.array([np.median(predicted[rows]) for rows in groups]),
        tail_scales=np.array(tails) / np.log(0.1 / 0.025),
        error_ratios=np.array(ratios),
        distance_power=power,
    )


def _fit_sizes(
    history: History, predicted: np.ndarray, kinds: tuple[Kind, ...], seed: int
) -> tuple[Expert, float, np.ndarray]:
    """Return a model of the absolute error, the constant added to it, and out-of-fold sizes."""
    rows = history.rows
    target = replace(rows.target, y=np.abs(rows.y - predicted))
    link = Link(LOG, 0.0, float(np.average(target.y, weights=history.weights)) or 1e-150)
    extended = replace(rows, table=_with_column(rows.table, predicted), target=target)
    training = training_set_of(
        history._replace(rows=extended), (*kinds, "number"), rows.classes, link
    )
    training, baseline = with_linear_term(training, n_columns=1, least_explained=0.01)
    learner, scores = cross_fit_trees(
        training, _folds(history), _TOTAL_SHRINKAGE, _N_TREES, seed, baseline
    )
    least_size = _LEAST_SIZE * link.scale
    sizes = link.outputs(scores)[:, 0] + least_size
    return Expert(rows.classes, training.features, learner), least_size, sizes


def _distance_power(scaled: np.ndarray, distances: np.ndarray, weights: np.ndarray) -> float:
    """Regress the logarithm of the mean scaled error at each distance on that of the distance."""
    distinct, groups = np.unique(distances, return_inverse=True)
    if len(distinct) < 2:
        return 0.5
    totals = np.bincount(groups, weights)
    means = np.bincount(groups, weights * scaled) / totals
    slope = np.polyfit(np.log(distinct), np.log(means + 1e-12), 1, w=np.sqrt(totals))[0]
    return float(np.clip(slope, _LEAST_POWER, _MOST_POWER))


def _folds(history: History) -> np.ndarray:
    """Keep each batch in one fold if the sizes allow it, as later batches will be unseen too."""
    folds = history.batches % _FOLDS
    is_even = np.bincount(folds).max() <= 0.6 * len(folds)
    return folds if is_even else history.rows.folds(_FOLDS)


def _biases(errors: np.ndarray, sizes: np.ndarray, history: History) -> np.ndarray:
    """Return for each row the mean error of its batch, in units of the sizes."""
    _, batches, weights = history
    return (np.bincount(batches, errors * weights) / np.bincount(batches, sizes * weights))[batches]


def _widening(deviations: np.ndarray, history: History) -> np.ndarray:
    """Return for each row the factor by which errors will have grown from its batch to the next.

    The factors are 1 unless the `deviations` have risen steadily, as they do in a growing business.
    """
    _, batches, weights = history
    means = np.bincount(batches, deviations * weights) / np.bincount(batches, weights)
    if len(means) < 3 or not means.all():
        return np.ones(len(batches))
    times, logs = np.arange(len(means)) - (len(means) - 1) / 2, np.log(means) - np.log(means).mean()
    slope, freedom = np.sum(times * logs) / np.sum(times**2), len(means) - 2
    variance = np.sum(np.square(logs - slope * times)) / freedom / np.sum(times**2)
    shrunk = slope - (4 + 8 / freedom) * variance / slope if slope > 0 else 0.0
    return np.exp(np.clip(shrunk, 0, np.log(_MOST_WIDENING)) * (len(means) - batches))


def _groups(predicted: np.ndarray) -> list[np.ndarray]:
    """Split the rows into ranges of the prediction. Equal predictions stay together."""
    for n_groups in range(min(len(predicted) // _GROUP_ROWS, _MOST_GROUPS), 1, -1):
        edges = np.quantile(predicted, np.arange(1, n_groups) / n_groups)
        groups = np.searchsorted(edges, predicted)
        if np.bincount(groups, minlength=n_groups).min() >= _GROUP_ROWS / 2:
            return [np.flatnonzero(groups == group) for group in range(n_groups)]
    return [np.arange(len(predicted))]


def _rmse_and_mae(errors: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    squares, sizes = np.average([np.square(errors), np.abs(errors)], axis=1, weights=weights)
    return np.array([np.sqrt(squares), sizes])


def _with_column(table: Table, values: np.ndarray) -> Table:
    return Table(np.column_stack([table.values, values]), (*table.levels, ()))
