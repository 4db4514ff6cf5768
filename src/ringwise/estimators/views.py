"""The methods that only look at a fitted model: scores, decisions, reasons, checks."""

from typing import Any

import numpy as np
import polars as pl

from ringwise.batches.measures import scores
from ringwise.batches.state import State
from ringwise.estimators.inspection import checking, decisions, reasons
from ringwise.estimators.inspection.scoring import Scorer
from ringwise.tables.estimator import check_number
from ringwise.tables.labels import read_labels
from ringwise.tables.schema import Source


class ViewsMixin:
    """Wherever `positive` is None, it is that of `set_positive`, or else the rarer of two."""

    n_jobs: int | None

    def _viewed(self, summarised: bool = True) -> State:
        raise NotImplementedError

    def evaluate(self, X: Any, y: Any, *, positive: Any = None) -> dict[str, float | None]:
        """Measure the model on labelled rows, and warn if it has learned them.

        Returns
        -------
        dict
            `accuracy`, `balanced_accuracy`, `log_loss`, `roc_auc`, `average_precision`,
            `brier_score`, `calibration_error`, and `lift` in the top tenth. Those that rank are for
            the class `positive`, or among more than two classes the mean over them.
        """
        state = self._viewed(summarised=False)
        label, scorer = state.class_of_interest(positive), Scorer(state, *self._caller)
        scorer.add(X, *read_labels(y, Source(X).n_rows, declared=True))
        return scores(scorer.answers("X"), label)

    def choose_threshold(
        self,
        *,
        precision: float | None = None,
        recall: float | None = None,
        costs: tuple[float, float] | None = None,
        positive: Any = None,
    ) -> decisions.Threshold:
        """Choose a threshold from the answers for recent batches, given before they were learned.

        Parameters
        ----------
        precision, recall : float, optional
            The least to reach. `InputError` says so if it cannot be had.
        costs : (float, float), optional
            The costs of a false alarm and of a miss, whose total is made least.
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
        """
        goal = decisions.Goal(threshold, top, precision, recall, costs)
        state = self._viewed(summarised=goal.needs_answers)
        return decisions.decide(state, state.proba(X, *self._caller), goal, positive)

    def reasons(self, X: Any, n: int | None = None, of: Any = None) -> pl.DataFrame:
        """Say which columns moved each row's probability, by estimates of Shapley values.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
        n : int, optional
            How many columns to give for a row. By default, all.
        of : label, optional
            The class to explain. By default the class of interest, or else the predicted one.

        Returns
        -------
        polars.DataFrame
            A line per `row` and `column`, the largest effect first: the row's `value` as text, its
            `effect`, and the `base`, which is the probability for typical recent rows. The effects
            of all columns add up to the row's probability less the base.
        """
        if n is not None:
            check_number("n", n, 1, whole=True)
        return reasons.reasons(self._viewed(), X, n, of, *self._caller)

    def check(self, X: Any, *, positive: Any = None) -> checking.Check:
        """Compare rows with the recent batches, and estimate their scores. No labels are needed.

        Returns
        -------
        Check
            Its `findings` name the columns that have changed, and `expected` holds the scores.
        """
        state, (n_jobs, owner) = self._viewed(), self._caller
        return checking.check(state, next(state.blocks(X, None, owner)), positive, n_jobs)

    @property
    def feature_importances_(self) -> np.ndarray:
        return reasons.importances(self._viewed(), self.n_jobs)

    @property
    def _caller(self) -> tuple[int | None, str]:
        return self.n_jobs, type(self).__name__
