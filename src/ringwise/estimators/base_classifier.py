"""The base class of the classifiers that learn in batches."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ringwise.estimators.base import IncrementalEstimator, model_of
from ringwise.inspection import decisions
from ringwise.log.lags.prediction import RowsAhead
from ringwise.log.placing import LearnOptions
from ringwise.model.tasks import CLASSIFICATION
from ringwise.tables.estimator import TableClassifier
from ringwise.tables.labels import known_labels, review_labels


class IncrementalClassifier(TableClassifier, IncrementalEstimator):
    """Adds class probabilities, thresholds and decisions to `IncrementalEstimator`."""

    _task = CLASSIFICATION

    def _review(self, y: Any, classes: Sequence[Any] = (), strict: bool = False) -> None:
        if self.id_column is not None and y is not None:  # a missing label is not a class
            _, y = known_labels(y, np.asarray(y).size)
        if y is not None and np.asarray(y).size:
            review_labels(y, classes, strict)

    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        *,
        batch: Any = None,
        replace: bool = False,
        strict: bool = False,
        sample_weight: Any = None,
        before: Any = None,
        add: Sequence[str] = (),
        allow_missing: bool = False,
    ) -> Self:
        """Add one batch to the model.

        The model first predicts the batch, and records the scores in `history_`. It then stores the
        rows and learns them. If the call fails, the model stays as it was.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows of the batch. They may hold strings, dates and missing values.
        y : array of shape (n_rows,)
            The class labels, which may include new classes. With an `id_column`, None or NaN marks
            a label that `update_labels` will supply later, and `y` itself may be None.
        classes : array of shape (n_classes,), default=None
            Classes that get a column in `predict_proba` even while no batch holds them. Unlike in
            scikit-learn, this is never required.
        batch : str, default=None
            The name of the batch. If None, batches are numbered from 1. Passing a known name with
            the same rows changes nothing. With other rows it is an error, unless `replace` is True.
        replace : bool, default=False
            Whether to replace the stored batch of that name. It keeps its position in time.
        strict : bool, default=False
            Whether to raise `InputError` instead of warning if the columns or the class shares have
            drifted from those of recent batches, accuracy collapses on this batch, or a new label
            looks like a mistake.
        sample_weight : array of shape (n_rows,), default=None
            The weight of each row, in training and in the scores. `ModularClassifier` takes no
            weights.
        before : str, default=None
            The name of a stored batch. This batch is inserted before that one, as if it had arrived
            in order.
        add : list of str, default=()
            New columns of `X` to learn from. They count as missing in the older batches.
        allow_missing : bool, default=False
            Whether to fill the columns that `X` lacks with missing values, instead of raising
            `InputError`.

        Returns
        -------
        self : object
            The updated estimator.
        """
        known = self._model.classes if self._model else ()
        self._review(y, [*known, *(() if classes is None else classes)], strict)
        how = {"weights": sample_weight, "add": add, "allow_missing": allow_missing}
        return self._learn_one(X, y, batch, LearnOptions(replace, strict, before), classes, **how)

    def update_labels(self, ids: Any, y: Any, batch: Any = None, *, strict: bool = False) -> Self:
        """Fill in or correct the labels of stored rows, and retrain.

        The result is the model that would have had these labels from the start.

        Parameters
        ----------
        ids : array of shape (n_rows,)
            Values of `id_column`.
        y : array of shape (n_rows,)
            The class label for each id. None or NaN leaves the row as it is.
        batch : str, default=None
            The name of the batch to label. If None, and an id occurs in several batches, the labels
            go to the one batch in which these ids are waiting for labels. If several batches are
            waiting, `InputError` is raised.
        strict : bool, default=False
            Whether to raise `InputError`, and change nothing, if any id is unknown. Otherwise an
            unknown id gives a warning, and it is an error only if all ids are unknown.

        Returns
        -------
        self : object
            The updated estimator.
        """
        self._review(y, self._model.classes.tolist() if self._model else ())
        return super().update_labels(ids, y, batch, strict=strict)

    def set_positive(self, positive: Any) -> Self:
        """Set the class of interest, which scores, decisions and reasons refer to.

        The choice lasts until the next `fit`. It changes no predicted probability.

        Parameters
        ----------
        positive : label or None
            One of `classes_`. None restores the default, which is the rarer of two classes.

        Returns
        -------
        self : object
            The updated estimator.
        """
        with self._editing() as draft:
            draft.set_positive(positive)
        return self

    def predict_proba(
        self, X: Any, *, ahead: Any = None, check: bool = False, strict: bool = False
    ) -> np.ndarray:
        """Predict class probabilities.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to predict. The columns of a data frame are matched by name.
        ahead : int or array of shape (n_rows,), default=None
            How many batches after the newest one the rows lie. See `predict`.
        check : bool, default=False
            Whether to warn if the columns of `X` have drifted from those of recent batches.
        strict : bool, default=False
            Whether to make that check, and raise `InputError` instead of warning.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns are in the order of `classes_`.
        """
        X = self._screened(X, ahead, check, strict)
        return model_of(self).outputs(X, *self._caller)

    def predict(
        self, X: Any, *, ahead: Any = None, check: bool = False, strict: bool = False
    ) -> np.ndarray:
        """Predict the most probable class of each row.

        To apply another threshold, use `decide`.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to predict. The columns of a data frame are matched by name.
        ahead : int or array of shape (n_rows,), default=None
            For a model with `entity_columns` or a `horizon`, how many batches after the newest one
            the rows lie. 1 is the next batch, and 0 is the newest batch itself. If None, it is read
            from a date column that advances with the batches. Without such a column it is 1, unless
            the rows are exactly those of a batch that waits for labels.
        check : bool, default=False
            Whether to warn if the columns of `X` have drifted from those of recent batches.
        strict : bool, default=False
            Whether to make that check, and raise `InputError` instead of warning.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predicted class labels.
        """
        X = self._screened(X, ahead, check, strict)
        return model_of(self).labels(X, *self._caller)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, ahead: Any = None) -> float:
        """Return the accuracy of the predictions. `evaluate` gives more scores.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to score, which the model should not have learned.
        y : array of shape (n_rows,)
            The true labels.
        sample_weight : array of shape (n_rows,), default=None
            The weight of each row. If None, all rows have the same weight.
        ahead : int or array of shape (n_rows,), default=None
            How many batches after the newest one the rows lie. See `predict`.

        Returns
        -------
        float
            The share of the rows whose class is predicted correctly.
        """
        return super().score(RowsAhead(X, ahead), y, sample_weight)

    def choose_threshold(
        self,
        *,
        precision: float | None = None,
        recall: float | None = None,
        costs: tuple[float, float] | None = None,
        positive: Any = None,
    ) -> decisions.Threshold:
        """Choose a decision threshold from the out-of-sample predictions for recent batches.

        Pass one of `precision`, `recall` and `costs`.

        Parameters
        ----------
        precision : float, default=None
            The precision to reach. If no threshold reaches it, `InputError` is raised.
        recall : float, default=None
            The recall to reach.
        costs : (float, float), default=None
            The cost of a false positive and of a false negative. Their total is minimised.
        positive : label, default=None
            The class of interest. If None, it is the class that was given to `set_positive`, or
            else the rarer of two classes.

        Returns
        -------
        Threshold
            A named tuple. `threshold` applies to the probability of the class `positive`.
            `precision`, `recall` and the share of rows `flagged` are what to expect with it. `rows`
            is the number of predictions that these estimates rest on.
        """
        goal = decisions.Goal(precision=precision, recall=recall, costs=costs)
        return decisions.choose_threshold(self._viewed(), goal, positive)

    def decide(
        self,
        X: Any,
        *,
        threshold: float | None = None,
        top: int | None = None,
        precision: float | None = None,
        recall: float | None = None,
        costs: tuple[float, float] | None = None,
        positive: Any = None,
        ahead: Any = None,
        check: bool = False,
        strict: bool = False,
    ) -> np.ndarray:
        """Flag rows as the class of interest, by a threshold or another decision rule.

        Pass one of `threshold`, `top`, `precision`, `recall` and `costs`.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to predict. The columns of a data frame are matched by name.
        threshold : float, default=None
            Flag the rows whose probability of `positive` is at least this.
        top : int, default=None
            Flag this many rows, those with the highest probability.
        precision, recall : float, default=None
            Flag by the threshold that `choose_threshold` finds for this value.
        costs : (float, float), default=None
            Flag by the threshold that `choose_threshold` finds for these costs.
        positive : label, default=None
            The class of interest. If None, it is the class that was given to `set_positive`, or
            else the rarer of two classes.
        ahead : int or array of shape (n_rows,), default=None
            How many batches after the newest one the rows lie. See `predict`.
        check : bool, default=False
            Whether to warn if the columns of `X` have drifted from those of recent batches.
        strict : bool, default=False
            Whether to make that check, and raise `InputError` instead of warning.

        Returns
        -------
        ndarray of shape (n_rows,)
            The label `positive` for a flagged row, and the most probable other class for the rest.
        """
        X = self._screened(X, ahead, check, strict)
        goal = decisions.Goal(threshold, top, precision, recall, costs)
        model = self._viewed(summarised=goal.needs_answers)
        return decisions.decide(model, model.outputs(X, *self._caller), goal, positive)

    @property
    def classes_(self) -> np.ndarray:
        """The sorted class labels."""
        return model_of(self).classes
