"""The interface of a fitted learner, and the simple learners that implement it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np

from ringwise._parallel import single_threaded
from ringwise.exceptions import require
from ringwise.kernels.dense import linear_proba
from ringwise.neural.training import Network


class Learner(Protocol):
    """A fitted model of encoded rows. A classifier's classes are 0, 1, ..."""

    @property
    def input_dtype(self) -> type:
        """The dtype that `outputs` expects of `X`."""

    def outputs(self, X: np.ndarray) -> np.ndarray:
        """Return class probabilities, or one column of regression predictions."""

    def check_fits(self, n_inputs: int, n_classes: int) -> None:
        """Raise `ModelError` unless `outputs` is safe to call. Stored arrays are not trusted."""


@runtime_checkable
class FoldAverage(Protocol):
    """A learner that averages members, each of which was trained without one fold of the rows."""

    def by_fold(self, n_folds: int) -> Sequence[Learner]:
        """Return a learner for each fold, made of the members that held it out."""


@dataclass(frozen=True, eq=False)
class Constant:
    """The same prediction for every row. It is used when all training rows have one outcome."""

    input_dtype: ClassVar[type] = np.float32

    shares: np.ndarray

    def outputs(self, X: np.ndarray) -> np.ndarray:
        return np.tile(self.shares, (len(X), 1))

    def check_fits(self, n_inputs: int, n_classes: int) -> None:
        require(self.shares.shape == (n_classes,), "an expert has the wrong classes")


@dataclass(frozen=True, eq=False)
class Linear:
    """The softmax of one linear score per class."""

    input_dtype: ClassVar[type] = np.float64

    weights: np.ndarray
    intercepts: np.ndarray

    def outputs(self, X: np.ndarray) -> np.ndarray:
        return linear_proba(X, self.weights, self.intercepts)

    def check_fits(self, n_inputs: int, n_classes: int) -> None:
        shapes = (self.weights.shape, self.intercepts.shape)
        require(shapes == ((n_inputs, n_classes), (n_classes,)), "a linear expert is malformed")
        require(
            self.weights.dtype == self.intercepts.dtype == np.float64, "weights are not numbers"
        )


def linear_from_sklearn(estimator: Any) -> Linear:
    """Convert a fitted classifier whose class scores are `X @ coef_.T + intercept_`."""
    weights = np.atleast_2d(estimator.coef_).T.astype(np.float64)
    intercepts = np.zeros(weights.shape[1]) + estimator.intercept_
    if weights.shape[1] == 1:
        weights, intercepts = np.hstack([0 * weights, weights]), np.append(0.0, intercepts)
    return Linear(np.ascontiguousarray(weights), intercepts)


@dataclass(frozen=True, eq=False)
class Networks:
    """The mean of some networks' probabilities."""

    input_dtype: ClassVar[type] = np.float32

    members: tuple[Network, ...]

    def outputs(self, X: np.ndarray) -> np.ndarray:
        proba = self.members[0].proba(X)
        for member in self.members[1:]:
            proba += member.proba(X)
        return proba / len(self.members)

    def by_fold(self, n_folds: int) -> list["Networks"]:
        folds = range(min(n_folds, len(self.members)))
        return [Networks(self.members[fold::n_folds]) for fold in folds]

    def check_fits(self, n_inputs: int, n_classes: int) -> None:
        require(self.members, "an expert has no networks")
        for member in self.members:
            member.check_fits(n_inputs, n_classes)


@dataclass(frozen=True, eq=False)
class Foreign:
    """Wraps a scikit-learn classifier that is not converted. It need not have `predict_proba`."""

    input_dtype: ClassVar[type] = np.float64

    estimator: Any

    def outputs(self, X: np.ndarray) -> np.ndarray:
        with single_threaded():
            if hasattr(self.estimator, "predict_proba"):
                # Naive Bayes, for one, gives NaN where a class has zero variance.
                proba = np.nan_to_num(self.estimator.predict_proba(X))
                return np.where(proba.any(axis=1, keepdims=True), proba, 1 / proba.shape[1])
            answers = np.asarray(self.estimator.predict(X), dtype=np.intp)
        return np.eye(len(self.estimator.classes_))[answers]

    def check_fits(self, n_inputs: int, n_classes: int) -> None:
        require(len(self.estimator.classes_) == n_classes, "an expert has the wrong classes")
