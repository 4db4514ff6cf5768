"""An RBF support vector machine as plain arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ringwise.exceptions import require
from ringwise.kernels.neighbours import as_tiles, room_for_distances
from ringwise.kernels.rbf import svm_proba
from ringwise.kernels.simd import LANES, aligned, padded


@dataclass(frozen=True, eq=False)
class Svm:
    """libsvm's model, with the same answers. `kernels.rbf` gives the layout.

    Its probabilities come from the margins and are not calibrated.
    """

    input_dtype: ClassVar[type] = np.float64

    vectors: np.ndarray
    coefficients: np.ndarray
    starts: np.ndarray
    intercepts: np.ndarray
    gamma: float

    @cached_property
    def _in_float32(self) -> tuple[np.ndarray, np.ndarray]:
        coefficients = aligned(self.coefficients.shape)
        coefficients[:] = self.coefficients
        return as_tiles(self.vectors), coefficients

    def outputs(self, X: np.ndarray) -> np.ndarray:
        exact, room = (self.vectors, self.coefficients), room_for_distances(self._in_float32[0])
        return svm_proba(X, exact, self._in_float32, self.starts, self.intercepts, self.gamma, room)

    def check_fits(self, n_inputs: int, n_classes: int) -> None:
        places, starts = len(self.vectors), self.starts
        for array, shape in (
            (self.vectors, (places, n_inputs)),
            (self.coefficients, (n_classes - 1, places)),
            (self.intercepts, (n_classes * (n_classes - 1) // 2,)),
        ):
            require(array.shape == shape and array.dtype == np.float64, "an SVM is malformed")
        require(starts.shape == (n_classes + 1,) and starts.dtype == np.int64, "a malformed SVM")
        in_order = starts[0] == 0 and starts[-1] == places and np.all(starts[1:] >= starts[:-1])
        require(in_order and not np.any(starts % LANES), "an SVM's classes overlap")


def svm_from_sklearn(svc: Any, X: np.ndarray) -> Svm:
    """Convert an RBF `SVC` or `NuSVC` that was fitted on `X`."""
    gamma = svc.gamma
    if isinstance(gamma, str):
        variance = X.var() if gamma == "scale" else 1.0
        gamma = 1 / (X.shape[1] * variance) if variance else 1.0
    sizes = svc.n_support_.tolist()
    starts = np.cumsum([0, *map(padded, sizes)], dtype=np.int64)
    places = np.concatenate([start + np.arange(n) for start, n in zip(starts, sizes, strict=False)])
    vectors, coefficients = (
        np.zeros((starts[-1], X.shape[1])),
        np.zeros((len(sizes) - 1, starts[-1])),
    )
    sign = -1.0 if len(sizes) == 2 else 1.0  # scikit-learn flips libsvm's signs for two classes
    vectors[places], coefficients[:, places] = svc.support_vectors_, sign * svc.dual_coef_
    return Svm(vectors, coefficients, starts, sign * svc.intercept_, float(gamma))
