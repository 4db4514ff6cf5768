"""From the members' weighted sum to the model's answer, for classes and for amounts."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ringwise.exceptions import require

_FLOOR = 0.001


@dataclass(frozen=True, eq=False)
class ClassOutput:
    """Applies the class weights, and leaves no class impossible. Arrays have a value per class."""

    precision: ClassVar[type] = np.float32

    frequencies: np.ndarray
    class_weights: np.ndarray

    def outputs(self, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
        proba = (sums + _FLOOR * self.frequencies) * self.class_weights + 1e-300
        floor = min(_FLOOR, 0.01 / sums.shape[1])
        return proba * ((1 - floor * sums.shape[1]) / proba.sum(axis=1, keepdims=True)) + floor

    def answers(self, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the position of each row's likeliest class."""
        return (sums * self.class_weights).argmax(axis=1)

    def is_tied(self, sums: np.ndarray) -> np.ndarray:
        support = sums * self.class_weights
        return np.sum(support >= support.max(axis=1, keepdims=True) * (1 - 1e-6), axis=1) > 1

    def check_fits(self, n_classes: int) -> None:
        shapes = {self.frequencies.shape, self.class_weights.shape, (n_classes,)}
        require(len(shapes) == 1, "its class weights are incomplete")


@dataclass(frozen=True, eq=False)
class RegressionOutput:
    """Takes the weighted mean, and carries `growth` on: a factor and an addend."""

    precision: ClassVar[type] = np.float64

    growth: np.ndarray

    def outputs(self, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
        totals = weights.sum(axis=1, keepdims=True, dtype=np.float64)
        return sums / np.maximum(totals, 1e-300) * self.growth[0] + self.growth[1]

    def answers(self, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.outputs(sums, weights)[:, 0]

    def is_tied(self, sums: np.ndarray) -> np.ndarray:
        return np.zeros(len(sums), bool)

    def check_fits(self, n_classes: int) -> None:
        require(self.growth.shape == (2,) and not n_classes, "its growth is malformed")
