"""The last step of a prediction: from the members' weighted sum to the model's output."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from ringwise.exceptions import require

_FLOOR = 0.001
_SMOOTHINGS = np.array([_FLOOR, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1.0])


@dataclass(frozen=True, eq=False)
class ClassOutput:
    """Smooths the probabilities, applies the class weights, and keeps each probability above 0.

    Attributes
    ----------
    frequencies, class_weights : ndarray of shape (n_classes,)
    smoothing : float
        The weight with which the class frequencies join the members, whose weights sum to 1.
    """

    precision: ClassVar[type] = np.float32

    frequencies: np.ndarray
    class_weights: np.ndarray
    smoothing: float = _FLOOR

    def smoothed(self, sums: np.ndarray) -> np.ndarray:
        return sums + self.smoothing * self.frequencies

    def with_best_smoothing(
        self, proba: np.ndarray, truth: np.ndarray, weights: np.ndarray
    ) -> Self:
        """Choose the smoothing that gives out-of-fold probabilities the lowest log loss."""
        given = proba[np.arange(len(truth)), truth] + np.outer(_SMOOTHINGS, self.frequencies[truth])
        gains = np.sum(np.log(given / (1 + _SMOOTHINGS[:, None]) + _FLOOR) * weights, axis=1)
        return replace(self, smoothing=float(_SMOOTHINGS[gains.argmax()]))

    def outputs(self, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
        proba = self.smoothed(sums) * self.class_weights + 1e-300
        floor = min(_FLOOR, 0.01 / sums.shape[1])
        return proba * ((1 - floor * sums.shape[1]) / proba.sum(axis=1, keepdims=True)) + floor

    def answers(self, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the position of each row's most probable class."""
        return (sums * self.class_weights).argmax(axis=1)

    def is_tied(self, sums: np.ndarray) -> np.ndarray:
        support = sums * self.class_weights
        return np.sum(support >= support.max(axis=1, keepdims=True) * (1 - 1e-6), axis=1) > 1

    def check_fits(self, n_classes: int) -> None:
        shapes = {self.frequencies.shape, self.class_weights.shape, (n_classes,)}
        require(len(shapes) == 1, "its class weights are incomplete")


@dataclass(frozen=True, eq=False)
class RegressionOutput:
    """Takes the weighted mean, extrapolates a trend, and clips the result.

    Attributes
    ----------
    growth : ndarray of shape (2,)
        The mean is multiplied by the first number, and the second is added.
    limits : ndarray of shape (2,)
        The floor and the ceiling of the target. Either may be infinite.
    """

    precision: ClassVar[type] = np.float64

    growth: np.ndarray
    limits: np.ndarray = field(default_factory=lambda: np.array([-np.inf, np.inf]))

    def outputs(self, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
        totals = weights.sum(axis=1, keepdims=True, dtype=np.float64)
        means = sums / np.maximum(totals, 1e-300)
        return (means * self.growth[0] + self.growth[1]).clip(*self.limits)

    def answers(self, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.outputs(sums, weights)[:, 0]

    def is_tied(self, sums: np.ndarray) -> np.ndarray:
        return np.zeros(len(sums), bool)

    def check_fits(self, n_classes: int) -> None:
        fits = self.growth.shape == self.limits.shape == (2,)
        require(fits and not n_classes, "its growth or its limits are malformed")
