"""What all Ringwise estimators share: raw tables as input, checked parameters and a seed."""

import secrets
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ringwise.exceptions import InputError, near_match
from ringwise.tables.labels import class_positions, read_labels
from ringwise.tables.schema import Schema


class TableEstimator(BaseEstimator):
    """An estimator that accepts text columns and missing values."""

    _schema: Schema

    def _columns(self) -> Schema:
        check_is_fitted(self)
        return self._schema

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the model takes."""
        return len(self._columns().converter.input_names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns that the model takes. It is defined only if `X` had names."""
        if not (schema := self._columns()).named:
            raise AttributeError("The model has learned columns without names.")
        return np.array(schema.converter.input_names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags


class TableClassifier(ClassifierMixin, TableEstimator):
    """A classifier that accepts text columns and missing values."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of the predictions.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to score.
        y : array of shape (n_rows,)
            The true labels. The label 1 matches the class "1".
        sample_weight : array of shape (n_rows,), default=None
            The weight of each row. If None, all rows have the same weight.

        Returns
        -------
        float
            The share of the rows whose class is predicted correctly.
        """
        said = self.predict(X)
        labels, codes = read_labels(y, len(said), declared=True)
        right = class_positions(labels, self.classes_)[codes] == class_positions(
            said, self.classes_
        )
        return float(np.average(right, weights=sample_weight))


def draw_seed(random_state: Any) -> int:
    """Turn `random_state` into the one integer that seeds everything in a model."""
    if random_state is None:
        return secrets.randbits(32)
    if isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**32, dtype=np.int64))
    check_number("random_state", random_state, 0, 2**32 - 1, whole=True)
    return int(random_state)


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, *, whole: bool = False
) -> None:
    """Refuse a setting that is not a number from `low` to `high`."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):
        bounds = f"of at least {low}" if high == np.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be a {'whole ' * whole}number {bounds}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a setting that is not one of `choices`."""
    if value not in list(choices):
        hint = near_match(str(value), map(str, choices))
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {listed}, not {value!r}.{hint}")


def check_n_jobs(n_jobs: Any) -> None:
    """Refuse an `n_jobs` that is neither None nor a whole number other than 0."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a whole number other than 0, or None, not {n_jobs!r}.")
