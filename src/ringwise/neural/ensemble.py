"""The base class of DBNNE and its baselines, which encode a table once for all members."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ringwise._parallel import map_threads
from ringwise.exceptions import InputError
from ringwise.neural.members import Committee, ForeignMember, Learner, Member, learner_for
from ringwise.neural.network import NetworkClassifier
from ringwise.neural.own import check_positions, check_usable, column_setting, for_class_codes
from ringwise.tables.cells import Kind
from ringwise.tables.encodings.encoder import Encoder
from ringwise.tables.estimator import TableClassifier, check_n_jobs, check_number, draw_seed
from ringwise.tables.labels import read_labels
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table

_BLOCK_ROWS = 8_192


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """A training set. `table` has the raw rows, `X` the encoded rows, and `y` the class codes."""

    table: Table
    encoder: Encoder
    X: np.ndarray
    y: np.ndarray
    n_classes: int

    @classmethod
    def encode(cls, table: Table, kinds: tuple[Kind, ...], y: np.ndarray, n_classes: int) -> Self:
        encoder = Encoder.fit(table, kinds, "robust", y)
        return cls(table, encoder, encoder.transform(table, y=y), y, n_classes)


@dataclass(frozen=True, eq=False, repr=False)
class FittedMember:
    """One member of a fitted ensemble. It takes the same `X` as the ensemble."""

    _member: Member
    _schema: Schema
    _encoder: Encoder
    classes_: np.ndarray

    @property
    def estimator_(self) -> Any:
        """The underlying model. It takes encoded rows, and predicts positions in `classes_`."""
        return self._member.estimator if isinstance(self._member, ForeignMember) else self._member

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict class probabilities.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to predict, with the columns that were passed to `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns are in the order of `classes_`.
        """
        alone, blocks = Committee([self._member]), self._schema.blocks(X, _BLOCK_ROWS)
        return np.concatenate([alone.proba(self._encoder.transform(block)) for block in blocks])

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class of each row.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to predict, with the columns that were passed to `fit`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def __repr__(self) -> str:
        return f"FittedMember({type(self.estimator_).__name__})"


class EnsembleClassifier(TableClassifier):
    """Reads and encodes the training set. A subclass trains the members in `_train`."""

    estimator: Any
    n_estimators: int
    categorical_features: Any
    n_jobs: int | None
    random_state: Any

    def _train(self, data: EncodedRows, learner: Learner, seed: int) -> Committee:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """Train the members.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The training set. It may hold text, dates and missing values.
        y : array of shape (n_rows,)
            The class labels.

        Returns
        -------
        self
        """
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        check_n_jobs(self.n_jobs)
        seed = draw_seed(self.random_state)
        schema = Schema.infer(X, self.categorical_features)
        table = schema.read(X)
        classes, codes = read_labels(y, len(table))
        data = EncodedRows.encode(table, schema.kinds, codes, len(classes))
        learner = learner_for(_member_for(self.estimator, data, classes))
        self._committee = self._train(data, learner, seed)
        self._schema, self._encoder, self.classes_, self.seed_ = schema, data.encoder, classes, seed
        self.estimators_ = [
            FittedMember(member, schema, data.encoder, classes)
            for member in self._committee.members
        ]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict class probabilities.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to predict, with the columns that were passed to `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns are in the order of `classes_`.
        """
        check_is_fitted(self)

        def predict_block(block: Table) -> np.ndarray:
            return self._committee.proba(self._encoder.transform(block))

        blocks = self._schema.blocks(X, _BLOCK_ROWS, type(self).__name__)
        return np.concatenate(list(map_threads(predict_block, blocks, self.n_jobs)))

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class of each row.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to predict, with the columns that were passed to `fit`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def _member_for(estimator: Any, data: EncodedRows, classes: np.ndarray) -> Any:
    """Adapt a user's estimator to the encoded rows, or raise an error if it cannot be."""
    if isinstance(estimator, type | NetworkClassifier) or not hasattr(estimator, "get_params"):
        return estimator  # `learner_for` validates these
    check_usable(estimator)
    check_positions(estimator)
    same = list(range(data.encoder.n_columns))
    in_place = data.encoder.columns.tolist() == same and data.encoder.width == len(same)
    if not in_place and (setting := column_setting(estimator)):
        raise InputError(
            f"The member's {setting} refers to columns by position, but encoding X changes the "
            "positions. It needs a numeric X with no missing values and no constant column."
        )
    return for_class_codes(estimator, classes)
