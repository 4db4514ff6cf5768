"""Baselines for regression."""

from abc import ABCMeta, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ringwise.baselines.boosting import Booster
from ringwise.experts.rows import Rows
from ringwise.tables.estimator import TableEstimator, draw_seed
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table
from ringwise.tables.targets import RegressionTarget, read_weights


class _Retrained(RegressorMixin, TableEstimator, metaclass=ABCMeta):
    """Keeps all batches, and is retrained on them whenever a new one arrives."""

    kept_: list[Rows]

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn one more batch."""
        kept = getattr(self, "kept_", [])
        schema = self._schema.settle(X) if kept else Schema.infer(X)
        table = schema.read(X, type(self).__name__)
        target = RegressionTarget.read(y, len(table)).weighted(
            read_weights(sample_weight, len(table))
        )
        rows = Rows(table, target, np.zeros(len(table), np.uint64))  # these rows are never sampled
        self._learn([*kept, rows], schema)
        self.kept_, self._schema = [*kept, rows], schema
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Discard what was learned, and learn `X` as the first batch."""
        self.kept_ = []
        return self.partial_fit(X, y, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """Return the prediction for each row."""
        check_is_fitted(self)
        return self._predict(self._schema.read(X, type(self).__name__))

    @abstractmethod
    def _learn(self, kept: list[Rows], schema: Schema) -> None: ...

    @abstractmethod
    def _predict(self, table: Table) -> np.ndarray: ...


class MeanRegressor(_Retrained):
    """Always predicts the mean of all target values so far."""

    def _learn(self, kept: list[Rows], schema: Schema) -> None:
        rows = Rows.concat(kept)
        self.mean_ = np.average(rows.y, weights=rows.weights)

    def _predict(self, table: Table) -> np.ndarray:
        return np.full(len(table), self.mean_)


class RetrainedBoostingRegressor(_Retrained):
    """`RetrainedBoosting` for regression, with the squared error as its loss."""

    def __init__(self, *, random_state: Any = None) -> None:
        self.random_state = random_state

    def _learn(self, kept: list[Rows], schema: Schema) -> None:
        self.booster_ = Booster.train(kept, schema, draw_seed(self.random_state))

    def _predict(self, table: Table) -> np.ndarray:
        return self.booster_.outputs(table)[:, 0]
