"""`AdaptiveRegressor`, the model for regression."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from ringwise.ensembles.adaptive.objectives import SquaredError
from ringwise.ensembles.adaptive.trainer import AdaptiveTrainer
from ringwise.estimators.base import IncrementalEstimator, LagsMixin, model_of
from ringwise.experts.boosting.recipes import BoostedRecipe
from ringwise.log.placing import LearnOptions
from ringwise.model.tasks import REGRESSION
from ringwise.tables.constraints import ConstraintOptions
from ringwise.tables.estimator import check_number


class AdaptiveRegressor(RegressorMixin, LagsMixin, IncrementalEstimator):
    """A regressor that learns from batches, adapts to drift, and gives prediction intervals.

    It works like `AdaptiveClassifier`, but every expert is gradient-boosted trees plus small neural
    networks. The model predicts the mean. Its loss is the Poisson deviance with a log link if the
    target is never negative and varies widely, and the squared error otherwise. If the predictions
    miss in the same direction on several batches in a row, later predictions are corrected for that
    trend.

    Parameters
    ----------
    max_rows : int, default=None
        The largest training set of an expert that learns several batches. More rows than that are
        sampled. An expert of a single batch learns up to ten times as many. If None, the limit is
        20,000 rows for the experts of recent batches, and about twelve million cells (rows times
        columns) for the long-run expert.
    max_batches : int, default=None
        Keep only this many of the newest learned batches. The rows of older batches are deleted,
        and are no longer trained on. If None, all batches are kept.
    categorical_features : list of str, list of int or Boolean mask, default=None
        Columns to treat as categorical, such as numeric codes. Columns of strings are detected, and
        need not be listed.
    text_features : list of str, list of int or Boolean mask, default=None
        The columns of free text, which are learned from their words. If None, they are detected. An
        empty list turns the detection off.
    monotonic_cst : dict or array of shape (n_columns,), default=None
        Monotone constraints on numeric or date columns. With 1, raising the column never lowers the
        prediction. With -1, it never raises the prediction. An example is `{"area": 1, "age": -1}`.
    exposure_column : str or int, default=None
        A column to which the target is proportional, such as the years that a policy was in force.
        Twice the exposure gives twice the prediction. The scores then include `poisson_deviance`
        and `actual_over_expected`.
    id_column : str or int, default=None
        The name or position of the column that identifies rows, for `forget_rows` and
        `update_labels`. It is stored, but is not used as a feature unless it is also one of
        `entity_columns`.
    entity_columns : list of str or int, default=None
        Columns that identify an entity, such as a customer or a store, that recurs from batch to
        batch. The model derives lag features from each entity's earlier batches. If None, rows are
        treated as unrelated.
    outcome_delay : int, default=0
        The number of later batches that arrive before a batch's outcomes do. Lag features and the
        scores in `history_` use only the outcomes that would have been known.
    horizon : int, default=1
        The forecast horizon. The model is trained to predict rows up to this many batches after the
        newest one.
    n_jobs : int or None, default=-1
        The number of threads. -1 uses all cores, and None means 1. It has no effect on the result.
    random_state : int, RandomState instance or None, default=None
        Seeds the sampling and the training. If None, a seed is drawn and kept in `seed_`.

    Attributes
    ----------
    batches_ : list of str
        The names of the stored batches, oldest first. Batches that wait for labels are included.
    history_ : polars.DataFrame
        One row for each learned batch: its name `batch`, its number of labelled `rows`, the scores
        of `evaluate`, and any `warning`. The scores are out of sample.
    changes_ : polars.DataFrame
        The journal, with one row for each change that was made to the model.
    fingerprint_ : str
        A hash of everything that predictions depend on.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Permutation importances, normalised to sum to 1.
    n_features_in_ : int
        The number of columns that the model takes.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It is defined only if `X` had column names.
    schema_ : object
        Its `names` and `kinds` list the features, and how each one is read.
    n_experts_ : int
        The number of experts in the ensemble.
    seed_ : int
        The seed that was used. Pass it as `random_state` to get the same model again.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1500, noise=1, random_state=0)
    >>> model = AdaptiveRegressor(random_state=0).fit(X[:1200], y[:1200], np.arange(1200) // 400)
    >>> model.score(X[1200:], y[1200:]) > 0.85
    True
    >>> model.predict_interval(X[1200:], coverage=0.8).shape
    (300, 2)
    """

    _task = REGRESSION

    def __init__(
        self,
        *,
        max_rows: int | None = None,
        max_batches: int | None = None,
        categorical_features: Sequence[str | int] | None = None,
        text_features: Sequence[str | int] | None = None,
        monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None,
        exposure_column: str | int | None = None,
        id_column: str | int | None = None,
        entity_columns: Sequence[str | int] | None = None,
        outcome_delay: int = 0,
        horizon: int = 1,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.max_rows = max_rows
        self.max_batches = max_batches
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.monotonic_cst = monotonic_cst
        self.exposure_column = exposure_column
        self.id_column = id_column
        self.entity_columns = entity_columns
        self.outcome_delay = outcome_delay
        self.horizon = horizon
        self.n_jobs = n_jobs
        self.random_state = random_state

    def partial_fit(
        self,
        X: Any,
        y: Any,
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
            The target values. With an `id_column`, None or NaN marks a value that `update_labels`
            will supply later, and `y` itself may be None.
        batch : str, default=None
            The name of the batch. If None, batches are numbered from 1. Passing a known name with
            the same rows changes nothing. With other rows it is an error, unless `replace` is True.
        replace : bool, default=False
            Whether to replace the stored batch of that name. It keeps its position in time.
        strict : bool, default=False
            Whether to raise `InputError` instead of warning if the columns have drifted from those
            of recent batches, or the target seems to be in another unit.
        sample_weight : array of shape (n_rows,), default=None
            The weight of each row, in training and in the scores.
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
        how = {"weights": sample_weight, "add": add, "allow_missing": allow_missing}
        return self._learn_one(X, y, batch, LearnOptions(replace, strict, before), **how)

    def predict(
        self, X: Any, *, ahead: Any = None, check: bool = False, strict: bool = False
    ) -> np.ndarray:
        """Predict the mean of the target for each row.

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
            The predicted values.
        """
        X = self._screened(X, ahead, check, strict)
        return model_of(self).outputs(X, *self._caller)[:, 0]

    def predict_interval(
        self,
        X: Any,
        coverage: float = 0.9,
        *,
        ahead: Any = None,
        check: bool = False,
        strict: bool = False,
    ) -> np.ndarray:
        """Predict an interval for each row.

        These are conformal intervals, calibrated on the out-of-sample errors of recent batches. A
        model of one batch uses held-out rows instead. An interval is wider for the kinds of rows
        that had larger errors, and for rows further `ahead`.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to predict. The columns of a data frame are matched by name.
        coverage : float, default=0.9
            The share of the true values that should lie inside their intervals.
        ahead : int or array of shape (n_rows,), default=None
            How many batches after the newest one the rows lie. See `predict`.
        check : bool, default=False
            Whether to warn if the columns of `X` have drifted from those of recent batches.
        strict : bool, default=False
            Whether to make that check, and raise `InputError` instead of warning.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and the upper bound of each interval.
        """
        check_number("coverage", coverage, 0.001, 0.999)
        X = self._screened(X, ahead, check, strict)
        return model_of(self).intervals(X, coverage, *self._caller)[:, 1:]

    def _constraints(self) -> ConstraintOptions:
        return ConstraintOptions(self.monotonic_cst, exposure_column=self.exposure_column)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, ahead: Any = None) -> float:
        """Return the coefficient of determination, R², of the predictions.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to score, which the model should not have learned.
        y : array of shape (n_rows,)
            The true target values.
        sample_weight : array of shape (n_rows,), default=None
            The weight of each row. If None, all rows have the same weight.
        ahead : int or array of shape (n_rows,), default=None
            How many batches after the newest one the rows lie. See `predict`.

        Returns
        -------
        float
            1 for perfect predictions, and 0 for doing as well as the mean of `y`.
        """
        return float(r2_score(y, self.predict(X, ahead=ahead), sample_weight=sample_weight))

    def _trainer(self) -> AdaptiveTrainer:
        if self.max_rows is not None:
            check_number("max_rows", self.max_rows, 10, whole=True)
        recipe = BoostedRecipe(networks=True)
        return AdaptiveTrainer(
            (recipe,), recipe, self.max_rows and int(self.max_rows), SquaredError()
        )
