"""The base class of the baseline classifiers, and voting among their modules."""

from abc import ABCMeta, abstractmethod
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ringwise.experts.expert import Expert
from ringwise.experts.rows import Rows, keyed_rows, seed_from
from ringwise.tables.estimator import TableClassifier, draw_seed
from ringwise.tables.labels import class_positions, merge_classes, read_labels
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table
from ringwise.tables.targets import ClassTarget, read_weights

_BLOCK_ROWS = 8_192


class Baseline(TableClassifier, metaclass=ABCMeta):
    """A classifier that learns raw tables batch by batch. Any batch may bring a new class.

    To add a baseline, implement `_learn` and `_support`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    experts_ : list
        The fitted modules.
    seed_ : int
    """

    random_state: Any
    experts_: list[Any]

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model from scratch, with `X` as its first batch.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows of the batch.
        y : array of shape (n_rows,)
            The class labels.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        return self.partial_fit(X, y)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn one more batch.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows of the batch.
        y : array of shape (n_rows,)
            The class labels, which may include new classes.
        classes : array of shape (n_classes,), default=None
            Classes that get a column in `predict_proba` even while no batch holds them.

        Returns
        -------
        self : object
            The updated estimator.
        """
        return self._add(X, y, classes, None)

    def _add(self, X: Any, y: Any, classes: Any, weights: Any) -> Self:
        first = not hasattr(self, "classes_")
        schema = Schema.infer(X, text=None) if first else self.schema_.settle(X)
        table = schema.read(X, type(self).__name__)
        seed = draw_seed(self.random_state) if first else self.seed_
        target = ClassTarget.read(y, len(table)).weighted(read_weights(weights, len(table)))
        content, rows = keyed_rows(table, target, seed)
        known = [rows.classes] if first else [rows.classes, self.classes_]
        if classes is not None:
            known.append(read_labels(classes, len(classes))[0])
        merged = merge_classes(known)
        # Attributes are set only after training, so a failure leaves the model as it was.
        for name, value in self._learn(rows, schema, seed_from(seed, content)).items():
            setattr(self, name, value)
        self.schema_: Schema = schema
        self.seed_: int = seed
        self.classes_: np.ndarray = merged
        return self

    def _columns(self) -> Schema:
        return self.schema_

    @abstractmethod
    def _learn(self, rows: Rows, schema: Schema, seed: int) -> dict[str, Any]:
        """Learn one more batch. Return the new fitted attributes by name, including `experts_`."""

    @abstractmethod
    def _support(self, table: Table) -> np.ndarray:
        """Return non-negative scores of shape (n_rows, n_classes), not all zero in any row."""

    def _so_far(self, name: str) -> list[Any]:
        """Return the fitted attribute `name`, or an empty list before the first batch."""
        return getattr(self, name, [])

    def _probabilities_of(self, expert: Expert, table: Table) -> np.ndarray:
        """Return one expert's probabilities, with a column for each of the model's classes."""
        proba = np.zeros((len(table), len(self.classes_)))
        proba[:, class_positions(expert.classes, self.classes_)] = expert.outputs(table)
        return proba

    @property
    def n_experts_(self) -> int:
        """The number of fitted classifiers."""
        return len(self.experts_)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict class probabilities.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to predict. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns are in the order of `classes_`.
        """
        check_is_fitted(self)
        blocks = self.schema_.blocks(X, _BLOCK_ROWS, type(self).__name__)
        support = np.concatenate([self._support(table) for table in blocks])
        return support / support.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class of each row.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to predict. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predicted class labels.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def predicted_codes(expert: Expert, table: Table, classes: np.ndarray) -> np.ndarray:
    """Return the class that an expert predicts for each row, as a position in `classes`."""
    return class_positions(expert.classes, classes)[expert.outputs(table).argmax(axis=1)]


def weighted_votes(
    experts: Iterable[Expert], weights: Iterable[float], table: Table, classes: np.ndarray
) -> np.ndarray:
    """Sum the experts' weighted votes for each of `classes`, which must include all of theirs."""
    votes = np.zeros((len(table), len(classes)))
    for expert, weight in zip(experts, weights, strict=True):
        if weight > 0:
            votes[np.arange(len(table)), predicted_codes(expert, table, classes)] += weight
    return votes
