"""The methods that read a fitted model without changing it: scores, reasons and checks."""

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
    """Adds the methods that score, explain and check a fitted model."""

    n_jobs: int | None

    def _viewed(self, summarised: bool = True) -> Model:
        raise NotImplementedError

    def evaluate(
        self, X: Any, y: Any, *, positive: Any = None, sample_weight: Any = None, ahead: Any = None
    ) -> dict[str, float | None]:
        """Score the model on labelled rows.

        A warning is given if the model has learned these rows.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to score, which the model should not have learned.
        y : array of shape (n_rows,)
            The true labels or target values.
        positive : label, default=None
            The class of interest. If None, it is the class that was given to `set_positive`, or
            else the rarer of two classes.
        sample_weight : array of shape (n_rows,), default=None
            The weight of each row. If None, all rows have the same weight.
        ahead : int or array of shape (n_rows,), default=None
            How many batches after the newest one the rows lie. See `predict`.

        Returns
        -------
        dict
            For classification: `accuracy`, `balanced_accuracy`, `log_loss`, `roc_auc`,
            `average_precision`, `brier_score`, `calibration_error`, and the `lift` in the top
            tenth. The ranking scores refer to the class of interest. If there is none, they are
            means over the classes. For regression: `rmse`, `mae`, `r2`, `bias`, and the `coverage`
            of the 90% intervals. With an `exposure_column`, there are also `poisson_deviance` and
            `actual_over_expected`. A score that cannot be computed is None.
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
        """Score the model on each segment of some labelled rows, with confidence intervals.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to score, which the model should not have learned.
        y : array of shape (n_rows,)
            The true labels or target values.
        by : str, list of str, array of shape (n_rows,), dict of arrays, data frame or None
            The columns of `X` that define the segments, or the values themselves. Each column is
            used on its own, and need not be a feature of the model. None gives one segment of all
            rows.
        bins : int, default=None
            Cut numbers and dates into this many ranges, with about equally many rows. If None, each
            value is a segment.
        positive : label, default=None
            The class of interest. If None, it is the class that was given to `set_positive`, or
            else the rarer of two classes.
        sample_weight : array of shape (n_rows,), default=None
            The weight of each row. If None, all rows have the same weight.
        threshold, top, precision, recall, costs : default=None
            For classifiers, a rule for flagging rows, as in `decide`. Without a rule, a row is
            flagged if the class of interest is its most probable class.
        ahead : int or array of shape (n_rows,), default=None
            How many batches after the newest one the rows lie. See `predict`.

        Returns
        -------
        polars.DataFrame
            One row for each segment, named by `column` and `value`. `value` is null for the segment
            of missing values. The other columns are the number of `rows`, the `predicted` and the
            `observed` mean, and the scores of `evaluate`. With a class of interest, there are also
            `flag_rate`, `flag_ratio` (the flag rate over the column's highest),
            `false_positive_rate`, `false_negative_rate`, `precision` and `bias`. Each figure has a
            95% confidence interval, as in `flag_rate_low` and `flag_rate_high`. `too_small` marks a
            segment with fewer than 30 effective rows, or with fewer than 5 outside its commonest
            outcome.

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
        """Compare the model with another one, the champion, on the same labelled rows.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to score, which the model should not have learned.
        y : array of shape (n_rows,)
            The true labels or target values.
        against : fitted estimator, str, or array of shape (n_rows,)
            The champion: a Ringwise or scikit-learn estimator, the output of another system, or the
            name of the column of `X` that holds that output. The output may be predicted values,
            probabilities of the class of interest, scores on any other scale, or classes.
        by, bins, positive, sample_weight, threshold, top, precision, recall, costs : default=None
            As in `evaluate_by`.
        ahead : int or array of shape (n_rows,), default=None
            How many batches after the newest one the rows lie. See `predict`. It applies to a
            Ringwise champion too.

        Returns
        -------
        HeadToHead
            A named tuple of two frames. `differences` has each score of both models, with a paired
            confidence interval for their difference. `disagreements` has the rows on which their
            decisions differ.
        """
        if against is None:
            raise InputError("against must be a fitted estimator, a column's name or an array.")
        goal = Goal.if_given(threshold, top, precision, recall, costs)
        request = Request(by, Bins.of(bins), goal, positive, against, ahead)
        return validation_of(self, X, y, sample_weight, request).head_to_head()

    def explain(self, X: Any, *, ahead: Any = None) -> pl.DataFrame:
        """List the experts that contributed to each prediction, and the batches they learned.

        To find out which columns contributed, use `reasons`.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to predict. The columns of a data frame are matched by name.
        ahead : int or array of shape (n_rows,), default=None
            How many batches after the newest one the rows lie. See `predict`.

        Returns
        -------
        polars.DataFrame
            One row for each row of `X` and each expert that contributed to it. The columns are:

            - `row`: the position in `X`.
            - `batches`: the names of the batches that the expert learned.
            - `weight`: the expert's weight. The weights for one row of `X` sum to 1.
            - `answer`: the expert's own prediction.
            - `local_accuracy`: the expert's accuracy on the nearest stored rows. For regression,
            `local_error` is its mean absolute error on them.
            - `reason`: how the experts were combined. It is "unanimous" if they agree, "selected"
            if one decided, "tied" if several were equally good, and otherwise "mixed".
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
        """Attribute each prediction to the columns, by estimates of their Shapley values.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to explain.
        n : int, default=None
            The number of reasons for each row. If None, all are given.
        of : label, default=None
            The class whose probability is explained. If None, it is the class of interest, or else
            each row's predicted class.
        adverse : bool, default=False
            Whether to give only the reasons that raise that probability, or the predicted value. A
            row may then have fewer than `n` reasons, or none.
        reason_codes : dict or path, default=None
            Your own codes, as in `{"debt": "R01", "income": ("R02", "Income is too low")}`, or a
            file with the columns `column`, `code` and `text`. Columns that share a code are one
            reason, and their effects are added up. A lag feature has the code of the column or the
            entity that it describes.
        ahead : int or array of shape (n_rows,), default=None
            How many batches after the newest one the rows lie. See `predict`.

        Returns
        -------
        polars.DataFrame
            One row for each reason of each `row` of `X`, the largest effect first. It has the
            `column`, its `value` as text, its `effect`, and the `base`. The base is the mean
            prediction for a sample of recent rows. The base plus all of a row's effects is its
            predicted probability or value. If the model has text columns, `words` names the words
            that weighed most. With `reason_codes`, there are also `code` and `text`, and `column`
            is the column that contributed most to the code's effect.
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
        """Check rows for drift from the recent batches, and estimate their scores without labels.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to check.
        positive : label, default=None
            The class of interest. If None, it is the class that was given to `set_positive`, or
            else the rarer of two classes.
        sample_weight : array of shape (n_rows,), default=None
            The weight of each row. If None, all rows have the same weight.
        ahead : int or array of shape (n_rows,), default=None
            How many batches after the newest one the rows lie. See `predict`.

        Returns
        -------
        Check
            Its frame `findings` has a row for each column that has changed. `psi` is the population
            stability index of the predictions, and `usual_psi` is the largest among recent batches.
            The dictionary `expected` holds the estimated scores. For regression, `expected_range`
            holds a (low, high) pair for each.
        """
        model, (n_jobs, owner) = self._viewed(), self._caller
        table = next(model.blocks(RowsAhead(X, ahead), None, owner))
        weights = read_weights(sample_weight, len(table))
        return checking.check(model, table, positive, n_jobs, weights)

    def _screened(self, X: Any, ahead: Any, check: bool, strict: bool) -> Any:
        """Check `X` for drift if asked to, and return it with `ahead`, as `Model` takes it."""
        X = X if ahead is None else RowsAhead(X, ahead)
        if check or strict:
            model, (n_jobs, owner) = self._viewed(), self._caller
            checking.screen(model, next(model.blocks(X, None, owner)), "X", strict, n_jobs)
        return X

    @property
    def feature_importances_(self) -> np.ndarray:
        """Permutation importances that sum to 1, in the order of `feature_names_in_`.

        An id column that is not a feature has the importance 0.
        """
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
