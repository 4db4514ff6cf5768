"""A linear model of a few columns, from which boosting starts in a regression.

Trees approximate a straight line by steps, and cannot extend it. That costs much accuracy where the
target is nearly proportional to one column, such as a floor area or last month's sales.
"""

from dataclasses import dataclass, replace

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.boosting.bins import central_range, sorted_sample
from ringwise.experts.boosting.training_set import TrainingSet
from ringwise.kernels.links import LOG

_MOST_ROWS = 8_000
_RIDGE = 0.01
_NEWTON_STEPS = 4
#: This share of a column's mean is added before its logarithm is taken, so that 0 has one.
_LOG_SHIFT = 0.02
#: The line is extended by this share of a column's range. A value beyond that is clipped.
_EXTRAPOLATION = 0.25


@dataclass(frozen=True, eq=False)
class LinearTerm:
    """Adds a weighted sum of some columns to the score. Each array has one entry per column.

    Attributes
    ----------
    sources : ndarray of int64
        The positions of the columns in `X`.
    shifts : ndarray
        If above 0, the column `x` enters as `log(x + shift)`. Otherwise it enters as it is.
    lows, highs, centres : ndarray
        The value is then clipped to these limits, and centred. A blank counts as the centre.
    """

    sources: np.ndarray
    shifts: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    centres: np.ndarray
    coefficients: np.ndarray

    def inputs(self, X: np.ndarray) -> np.ndarray:
        """Return the transformed and centred columns, of shape (n_columns, n_rows)."""
        values = _transformed(X[self.sources], self.shifts)
        values = values.clip(self.lows[:, None], self.highs[:, None]) - self.centres[:, None]
        return np.where(np.isnan(values), 0, values)

    def add_scores(self, X: np.ndarray, scores: np.ndarray) -> None:
        scores += (self.coefficients[:, None] * self.inputs(X)).sum(axis=0).astype(np.float32)

    def only(self, columns: np.ndarray) -> "LinearTerm":
        return LinearTerm(*(array[columns] for array in vars(self).values()))

    def check_fits(self, n_inputs: int, n_outputs: int) -> None:
        shapes = {array.shape for array in vars(self).values()}
        fits = shapes == {(self.sources.size,)} and self.sources.dtype == np.int64
        require(fits and n_outputs == 1, "a linear term is malformed")
        require(np.all((self.sources >= 0) & (self.sources < n_inputs)), "a term has no column")


def with_linear_term(
    training: TrainingSet,
    n_columns: int = 3,
    least_explained: float = 0.4,
    levels: np.ndarray | float = 0.0,
) -> tuple[TrainingSet, tuple[LinearTerm, ...]]:
    """Fit a generalised linear model to the `n_columns` that correlate most with the target.

    Under the log link this model is a power law. It is used only if it explains the share
    `least_explained` of the deviance. `levels` are added to the offset during the fit only.

    Returns the training set with the term's scores added to its offset, and a tuple that holds the
    term or is empty.
    """
    sample = replace(training, offset=training.offset + levels).thinned(_MOST_ROWS)
    sample = replace(sample, offset=sample.offset + sample.shift(sample.offset))
    residuals, weights = _working_residuals(sample, _smoothed_scores(sample))
    term = _candidates(sample, weights)
    inputs = term.inputs(sample.X)
    deviations = np.sqrt(np.average(inputs**2, axis=1, weights=weights))
    standardised = inputs / np.where(deviations > 0, deviations, np.inf)[:, None]
    strengths = np.abs((standardised * residuals * weights).sum(axis=1))
    best = np.argsort(-strengths, stable=True)[: min(n_columns, np.count_nonzero(strengths))]
    directions = training.directions(term.sources)
    coefficients, scores = _fit_coefficients(sample, standardised[best])
    while (is_against_constraint := coefficients * directions[best] < 0).any():
        best = best[~is_against_constraint]
        coefficients, scores = _fit_coefficients(sample, standardised[best])
    is_useful = _deviance(sample, scores) < (1 - least_explained) * _deviance(sample, sample.offset)
    if not (len(best) and is_useful):
        return training, ()
    term = replace(term.only(best), coefficients=coefficients / deviations[best])
    term.add_scores(training.X, offset := training.offset.copy())
    return replace(training, offset=offset), (term,)


def _transformed(values: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    values, logged = values.clip(-1e100, 1e100), shifts > 0
    values[logged] = np.log(values[logged].clip(0) + shifts[logged, None])
    return values


def _candidates(training: TrainingSet, weights: np.ndarray) -> LinearTerm:
    """Return a term of all numeric columns, whose coefficients are still 0."""
    numbers = np.flatnonzero(~training.features.is_time_index)
    sources = numbers[~np.isnan(training.X[numbers]).all(axis=1)]
    samples = [sorted_sample(training.X[source]).clip(-1e100, 1e100) for source in sources]
    ranges = np.array(list(map(central_range, samples))).reshape(-1, 2)
    means = np.array([own.clip(*ends).mean() for own, ends in zip(samples, ranges, strict=True)])
    shifts = np.where((ranges[:, 0] >= 0) & (training.link.kind == LOG), _LOG_SHIFT * means, 0)
    lows, highs = _transformed(ranges, shifts).T
    margins = _EXTRAPOLATION * (highs - lows)
    lows, highs = lows - margins, highs + margins
    values = _transformed(training.X[sources], shifts).clip(lows[:, None], highs[:, None])
    known_weights = (~np.isnan(values) * weights).sum(axis=1)
    centres = np.nansum(values * weights, axis=1) / (known_weights + 1e-300)
    centres = centres.clip(lows, highs)  # so that a constant column is exactly 0
    return LinearTerm(sources, shifts, lows, highs, centres, np.zeros(len(sources)))


def _smoothed_scores(training: TrainingSet) -> np.ndarray:
    """Return scores that nearly reproduce the targets. Newton's method starts from them."""
    link = training.link
    return link.scores(0.85 * training.targets + 0.15 * link.means(training.offset))


def _working_residuals(training: TrainingSet, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the targets and the weights of one step of iteratively reweighted least squares."""
    means = training.link.means(scores)[0].astype(np.float64)
    slopes = means + 1e-9 if training.link.kind == LOG else 1.0
    residuals = (scores - training.offset)[0] + (training.targets[0] - means) / slopes
    return residuals, training.weights.astype(np.float64) * slopes


def _fit_coefficients(training: TrainingSet, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ridge coefficients of standardised `inputs`, and the fitted scores."""
    design = np.vstack([np.ones(len(training)), inputs])
    penalty = np.diag([0.0, *[_RIDGE] * len(inputs)])
    scores = _smoothed_scores(training)
    for _ in range(_NEWTON_STEPS if training.link.kind == LOG else 1):
        residuals, weights = _working_residuals(training, scores)
        weighted = design * weights / weights.sum()
        # Plain sums, because the rounding of a matrix product depends on the number of threads.
        gram = (weighted[:, None] * design).sum(axis=2)
        solution = np.linalg.solve(gram + penalty, (weighted * residuals).sum(axis=1))
        scores = training.offset + (solution[:, None] * design).sum(axis=0).astype(np.float32)
    return solution[1:], scores


def _deviance(training: TrainingSet, scores: np.ndarray) -> float:
    link, targets = training.link, training.targets
    excess = link.losses(scores, targets) - link.losses(link.scores(targets), targets)
    return float((excess * training.weights).sum(dtype=np.float64))
