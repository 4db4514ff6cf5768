"""What the incremental estimators of classes add: probabilities, and decisions."""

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
    """Wherever `positive` is None, it is that of `set_positive`, or else the rarer of two."""

    _task = CLASSIFICATION

    def _review(self, y: Any, classes: Sequence[Any] = (), strict: bool = False) -> None:
        if self.id_column is not None and y is not None:  # pending labels are no classes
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
        """Score one more batch, then learn it.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
        y : array of shape (n_rows,)
            May hold classes that no earlier batch had. With an `id_column`, None or NaN is a label
            that `update_labels` will bring, and `y` itself may be None.
        classes : array, optional
            Classes that get a probability column even while no batch holds them.
        batch : str, optional
            Its name; by default its number. The same name with the same rows changes nothing.
        replace : bool, default=False
            Correct the batch of that name, keeping its place in time.
        strict : bool, default=False
            Raise `InputError`, instead of warning, if the batch's columns or class shares are
            unlike recent ones, or accuracy collapses on it.
        sample_weight : array of shape (n_rows,), optional
            How many rows each row stands for, in training, mixing and scores.
        before : str, optional
            Put a late batch before the one of this name, as if it had arrived in order.
        add : list of str, optional
            New columns of `X` to learn from. Older batches have them blank.
        allow_missing : bool, default=False
            Take the columns that `X` lacks as blank, instead of raising `InputError`.
        """
        known = self._model.classes if self._model else ()
        self._review(y, [*known, *(() if classes is None else classes)], strict)
        how = {"weights": sample_weight, "add": add, "allow_missing": allow_missing}
        return self._learn_one(X, y, batch, LearnOptions(replace, strict, before), classes, **how)

    def update_labels(self, ids: Any, y: Any, batch: Any = None, *, strict: bool = False) -> Self:
        self._review(y, self._model.classes.tolist() if self._model else ())
        return super().update_labels(ids, y, batch, strict=strict)

    def set_positive(self, positive: Any) -> Self:
        """Name the class of interest for scores, decisions and reasons, until the next `fit`.

        None goes back to the default: the rarer of two classes. No prediction changes.
        """
        with self._editing() as draft:
            draft.set_positive(positive)
        return self

    def predict_proba(
        self, X: Any, *, ahead: Any = None, check: bool = False, strict: bool = False
    ) -> np.ndarray:
        """Return probabilities of shape (n_rows, n_classes), in the order of `classes_`.

        The parameters are those of `predict`.
        """
        X = self._screened(X, ahead, check, strict)
        return model_of(self).outputs(X, *self._caller)

    def predict(
        self, X: Any, *, ahead: Any = None, check: bool = False, strict: bool = False
    ) -> np.ndarray:
        """Return the most probable class of each row.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
        ahead : int or array of shape (n_rows,), optional
            How many batches after the newest one the rows lie: 1 is the next batch, and 0 is the
            newest itself. By default it is read from a date column that advances with the batches.
            Without one it is 1, unless the rows are exactly those of a pending batch.
        check : bool, default=False
            Warn if the rows are unlike recent batches, as `ringwise predict` does.
        strict : bool, default=False
            Check the rows, and raise `InputError` instead of warning.
        """
        X = self._screened(X, ahead, check, strict)
        return model_of(self).labels(X, *self._caller)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, ahead: Any = None) -> float:
        """Return the accuracy. `ahead` is as for `predict`."""
        return super().score(RowsAhead(X, ahead), y, sample_weight)

    def choose_threshold(
        self,
        *,
        precision: float | None = None,
        recall: float | None = None,
        costs: tuple[float, float] | None = None,
        positive: Any = None,
    ) -> decisions.Threshold:
        """Choose a threshold from the out-of-sample predictions for recent batches.

        Parameters
        ----------
        precision, recall : float, optional
            The value to reach. If no threshold reaches it, `InputError` is raised.
        costs : (float, float), optional
            The costs of a false alarm and of a miss, whose total is minimised.
        positive : label, optional

        Returns
        -------
        Threshold
            A named tuple of `positive` and `threshold`, then the `precision`, `recall` and share of
            rows `flagged` to expect, and the number of `rows` that these rest on.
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
        """Return `positive` for the rows that are flagged, and else the likeliest other class.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
        threshold : float, optional
            Flag the rows whose probability of `positive` is at least this.
        top : int, optional
            Flag this many rows, the likeliest.
        precision, recall, costs, positive : optional
            As for `choose_threshold`.
        ahead, check, strict : optional
            As for `predict`.
        """
        X = self._screened(X, ahead, check, strict)
        goal = decisions.Goal(threshold, top, precision, recall, costs)
        model = self._viewed(summarised=goal.needs_answers)
        return decisions.decide(model, model.outputs(X, *self._caller), goal, positive)

    @property
    def classes_(self) -> np.ndarray:
        return model_of(self).classes
