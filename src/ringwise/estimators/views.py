"""The methods that only look at a fitted model: scores, decisions, reasons, checks."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.inspection import checking, experts, reasons
from ringwise.inspection.decisions import Goal
from ringwise.inspection.reason_codes import ReasonCodes
from ringwise.inspection.scoring import Scorer
from ringwise.inspection.validation.frames import Request, validate
from ringwise.inspection.validation.result import HeadToHead, Validation
from ringwise.inspection.validation.segments import Bins
from ringwise.log.lags.prediction import RowsAhead
from ringwise.model.model import Model
from ringwise.tables.estimator import check_number
from ringwise.tables.targets import read_weights


class ViewsMixin:
    """Wherever `positive` is None, it is that of `set_positive`, or else the rarer of two.

    `ahead` is always as for `predict`.
    """

    n_jobs: int | None

    def _viewed(self, summarised: bool = True) -> Model:
        raise NotImplementedError

    def evaluate(
        self, X: Any, y: Any, *, positive: Any = None, sample_weight: Any = None, ahead: Any = None
    ) -> dict[str, float | None]:
        """Measure the model on labelled rows, and warn if it has learned them.

        Returns
        -------
        dict
            `accuracy`, `balanced_accuracy`, `log_loss`, `roc_auc`, `average_precision`,
            `brier_score`, `calibration_error`, and `lift` in the top tenth. Those that rank are for
            the class `positive`, or among more than two classes the mean over them. For amounts:
            `rmse`, `mae`, `r2`, `bias`, and the `coverage` that 90% intervals reached.
        """
        model = self._viewed(summarised=False)
        label, scorer = model.class_of_interest(positive), Scorer(model, self.n_jobs, ahead=ahead)
        table = model.schema.read(X, type(self).__name__)
        target = model.task.target_type.read(y, len(table), declared=True)
        scorer.add(table, target.weighted(read_weights(sample_weight, len(table))))
        return model.task.scores(scorer.predictions("X"), label)

    def evaluate_by(
        self,
        X: Any,
        y: Any,
        by: Any,
        *,
        bins: int | None = None,
        positive: Any = None,
        sample_weight: Any = None,
        threshold: float | None = None,
        top: int | None = None,
        precision: float | None = None,
        recall: float | None = None,
        costs: tuple[float, float] | None = None,
        ahead: Any = None,
    ) -> pl.DataFrame:
        """Measure the model on each segment of some labelled rows, with confidence intervals.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
        y : array of shape (n_rows,)
        by : str, list of str, array of shape (n_rows,), dict of arrays, data frame or None
            The columns of `X` to divide the rows by, each in turn, or the values themselves. The
            model need not use those columns. None gives one line for all rows.
        bins : int, optional
            Cut numbers and dates into this many ranges with about equally many rows. By default
            each value is a segment.
        positive : label, optional
            The class of interest.
        sample_weight : array of shape (n_rows,), optional
        threshold, top, precision, recall, costs : optional
            A rule for flagging rows, as for `decide`. By default a row is flagged if the class of
            interest is its most probable class.
        ahead : int or array of shape (n_rows,), optional
            As for `predict`.

        Returns
        -------
        polars.DataFrame
            A line for each `column` and `value`, which is null for blank cells. It has the `rows`,
            the `predicted` and the `observed` mean, and the scores of `evaluate`. With a class of
            interest it also has `flag_rate`, its `flag_ratio` to the column's highest,
            `false_positive_rate`, `false_negative_rate`, `precision` and `bias`. Each figure has a
            95% confidence interval, as in `flag_rate_low` and `flag_rate_high`. `too_small` marks
            a segment of under 30 effective rows, or of under 5 outside its commonest outcome.

        Examples
        --------
        >>> from sklearn.datasets import load_breast_cancer
        >>> from ringwise import AdaptiveClassifier
        >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
        >>> model = AdaptiveClassifier("linear").fit(X[:400], y[:400])
        >>> lines = model.evaluate_by(X[400:], y[400:], by="mean radius", bins=2, threshold=0.3)
        >>> lines["value"].to_list()
        ['7.691 to 12.94', '12.96 to 27.42']
        """
        goal = Goal.if_given(threshold, top, precision, recall, costs)
        request = Request(by, Bins.of(bins), goal, positive, ahead=ahead)
        return validation_of(self, X, y, sample_weight, request).frame()

    def evaluate_against(
        self,
        X: Any,
        y: Any,
        against: Any,
        *,
        by: Any = None,
        bins: int | None = None,
        positive: Any = None,
        sample_weight: Any = None,
        threshold: float | None = None,
        top: int | None = None,
        precision: float | None = None,
        recall: float | None = None,
        costs: tuple[float, float] | None = None,
        ahead: Any = None,
    ) -> HeadToHead:
        """Compare the model with a champion on the same labelled rows.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
        y : array of shape (n_rows,)
        against : fitted estimator, str, or array of shape (n_rows,)
            The champion: a Ringwise or scikit-learn estimator, or another system's output, which
            may be a column of `X`. That output may be predicted amounts, probabilities of the class
            of interest, scores on any other scale, or classes.
        by, bins, positive, sample_weight, threshold, top, precision, recall, costs : optional
            As for `evaluate_by`.
        ahead : int or array of shape (n_rows,), optional
            As for `predict`. It applies to a Ringwise champion too.

        Returns
        -------
        HeadToHead
            A named tuple. `differences` has each figure of both, with the paired confidence
            interval of their difference. `disagreements` has the rows on which decisions differ.
        """
        if against is None:
            raise InputError("against must be a fitted estimator, a column's name or an array.")
        goal = Goal.if_given(threshold, top, precision, recall, costs)
        request = Request(by, Bins.of(bins), goal, positive, against, ahead)
        return validation_of(self, X, y, sample_weight, request).head_to_head()

    def explain(self, X: Any, *, ahead: Any = None) -> pl.DataFrame:
        """Say which batches decide each row.

        Returns
        -------
        polars.DataFrame
            A line for each row and each expert that had a part in its prediction. `row` is the
            row's position, and `batches` names what the expert learned. `weight` is the expert's
            weight; a row's weights sum to 1. `answer` is the expert's own prediction, and
            `local_accuracy` is its accuracy on the row's neighbours. For regression, `local_error`
            is its mean absolute error there. `reason` is "unanimous" if the experts agree,
            "selected" if one of them decided, "tied" if several had an equal claim, and otherwise
            "mixed".
        """
        return experts.explain(self._viewed(summarised=False), RowsAhead(X, ahead), *self._caller)

    def reasons(
        self,
        X: Any,
        n: int | None = None,
        of: Any = None,
        *,
        adverse: bool = False,
        reason_codes: Any = None,
        ahead: Any = None,
    ) -> pl.DataFrame:
        """Say which columns moved each row's prediction, by estimates of their Shapley values.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
        n : int, optional
            How many reasons to give for each row. By default, all.
        of : label, optional
            The class to explain. By default the class of interest, or else the predicted class.
        adverse : bool, default=False
            Give only the reasons that raise the probability of that class, or the predicted amount.
            A row may then have fewer than `n` reasons, or none.
        reason_codes : dict or path, optional
            Your own codes, as in `{"debt": "R01", "income": ("R02", "Income is too low")}`, or a
            file with the columns `column`, `code` and `text`. Columns that share a code are one
            reason, and their effects are added up. A lag feature has the code of the column or
            the entity that it describes.
        ahead : int or array of shape (n_rows,), optional
            As for `predict`.

        Returns
        -------
        polars.DataFrame
            A line for each `row` and reason, the largest effect first. It holds the `column`, the
            row's `value` as text, the `effect`, and the `base`, which is the mean prediction for
            typical recent rows. The base plus all of a row's effects is its prediction. With
            `reason_codes` there are also `code` and `text`, and `column` is the one that
            contributed most to the code's effect.
        """
        if n is not None:
            check_number("n", n, 1, whole=True)
        model = self._viewed()
        codes = None if reason_codes is None else ReasonCodes.of(reason_codes, model)
        options = reasons.ReasonOptions(n, of, bool(adverse), codes)
        return reasons.reasons(model, RowsAhead(X, ahead), options, *self._caller)

    def check(
        self, X: Any, *, positive: Any = None, sample_weight: Any = None, ahead: Any = None
    ) -> checking.Check:
        """Compare rows with the recent batches, and estimate their scores. No labels are needed.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
        positive : label, optional
            The class that the ranking scores and the PSI are about.
        sample_weight : array of shape (n_rows,), optional
            How many rows each row stands for.
        ahead : int or array of shape (n_rows,), optional
            As for `predict`.

        Returns
        -------
        Check
            Its `findings` name the columns that have changed, `psi` compares the predictions with
            recent ones, and `expected` holds the estimated scores.
        """
        model, (n_jobs, owner) = self._viewed(), self._caller
        table = next(model.blocks(RowsAhead(X, ahead), None, owner))
        weights = read_weights(sample_weight, len(table))
        return checking.check(model, table, positive, n_jobs, weights)

    def _screened(self, X: Any, ahead: Any, check: bool, strict: bool) -> Any:
        """Act on `check` and `strict`, and return the rows as the model's methods take them."""
        X = X if ahead is None else RowsAhead(X, ahead)
        if check or strict:
            model, (n_jobs, owner) = self._viewed(), self._caller
            checking.screen(model, next(model.blocks(X, None, owner)), "X", strict, n_jobs)
        return X

    @property
    def feature_importances_(self) -> np.ndarray:
        """One share for each of `feature_names_in_`. That of an id column is 0."""
        shares = reasons.ranked_columns(model := self._viewed(), self.n_jobs)
        return np.array([shares.get(name, 0.0) for name in model.schema.converter.input_names])

    @property
    def _caller(self) -> tuple[int | None, str]:
        return self.n_jobs, type(self).__name__


def validation_of(
    estimator: ViewsMixin, X: Any, y: Any, sample_weight: Any, request: Request
) -> Validation:
    """Score an estimator on labelled rows, by segment and against a champion as requested."""
    summarised = bool(request.goal and request.goal.needs_answers)
    if isinstance(request.against, ViewsMixin):
        request = replace(request, against=request.against._viewed(summarised))
    return validate(estimator._viewed(summarised), X, y, sample_weight, request, *estimator._caller)
