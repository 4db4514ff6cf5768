"""The default model's twin for amounts."""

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
    """Predicts amounts batch after batch with bounded work, with intervals, and needs no tuning.

    It works as `AdaptiveClassifier` does, with boosted trees and networks for every expert. Amounts
    that are never negative and vary widely are modelled as products, which suits skew and zeros.
    If they have kept outrunning its predictions, it carries that growth on.

    Parameters
    ----------
    max_rows : int, optional
        An expert of several batches learns a sample of this many rows, and a single batch is
        learned whole up to ten times as many. By default that is 20,000, and the long-run expert
        learns all rows, up to about twelve million cells.
    max_batches : int, optional
        Keep only the newest batches, and drop the rows and experts of older ones.
    categorical_features : list of str or int, optional
        Columns of numbers that are codes for categories. Text columns need not be listed.
    text_features : list of str or int, optional
        The columns that hold free text, which is learned from its words. By default they are
        detected. An empty list makes every column of strings a column of categories.
    monotonic_cst : dict or array of shape (n_columns,), optional
        1 for a column of numbers or dates whose rise never lowers the prediction, and -1 for one
        whose rise never raises it, as in `{"area": 1, "age": -1}`. This holds for every row.
    exposure_column : str or int, optional
        A column to which counts or totals are proportional, such as the years that a policy was in
        force. Twice the exposure gives twice the prediction. Scores then include
        `poisson_deviance` and `actual_over_expected`.
    id_column : str or int, optional
        A column by which rows are labelled or erased. It is no feature, unless it is an entity.
    entity_columns : list of str or int, optional
        Columns that say whom a row is about, such as a customer or a store. The model then also
        learns from each entity's earlier batches. The `id_column` may be one.
    outcome_delay : int, default=0
        How many later batches arrive before a batch's outcomes do. Lag features and scores use
        only the outcomes that would have been known.
    horizon : int, default=1
        Train for rows that lie up to this many batches ahead.
    n_jobs : int or None, default=-1
        Threads. The result does not depend on their number.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    batches_ : list of str
    fingerprint_ : str
        Changes exactly when predictions can.
    history_ : polars.DataFrame
        A line per batch: `batch`, `rows`, then `rmse`, `mae`, `r2`, `bias` and the `coverage` of
        90% intervals from before it was learned, and `warning`.
    n_experts_ : int
    seed_ : int
        Pass it as `random_state` to get the same model again.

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
        """Score one more batch, then learn it.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
        y : array of shape (n_rows,)
            With an `id_column`, None or NaN is an amount that `update_labels` will bring.
        batch : str, optional
            Its name; by default its number. The same name with the same rows changes nothing.
        replace : bool, default=False
            Correct the batch of that name, keeping its place in time.
        strict : bool, default=False
            Raise `InputError`, instead of warning, if the batch's columns are unlike recent ones,
            or its amounts seem to be in another unit.
        sample_weight : array of shape (n_rows,), optional
            How many rows each row stands for, in training, mixing and scores.
        before : str, optional
            Put a late batch before the one of this name, as if it had arrived in order.
        add : list of str, optional
            New columns of `X` to learn from. Older batches have them blank.
        allow_missing : bool, default=False
            Take the columns that `X` lacks as blank, instead of raising `InputError`.
        """
        how = {"weights": sample_weight, "add": add, "allow_missing": allow_missing}
        return self._learn_one(X, y, batch, LearnOptions(replace, strict, before), **how)

    def predict(
        self, X: Any, *, ahead: Any = None, check: bool = False, strict: bool = False
    ) -> np.ndarray:
        """Return the expected value of the target for each row.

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
        """Return bounds, of shape (n_rows, 2), that hold about `coverage` of the true amounts.

        They come from the errors on recent batches before those were learned, or on held-out rows
        of a first batch, and are wider for rows like those that the model got further wrong. They
        widen with the distance `ahead`. The other parameters are those of `predict`.
        """
        check_number("coverage", coverage, 0.001, 0.999)
        X = self._screened(X, ahead, check, strict)
        return model_of(self).intervals(X, coverage, *self._caller)[:, 1:]

    def _constraints(self) -> ConstraintOptions:
        return ConstraintOptions(self.monotonic_cst, exposure_column=self.exposure_column)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, ahead: Any = None) -> float:
        """Return the coefficient of determination, R². `ahead` is as for `predict`."""
        return float(r2_score(y, self.predict(X, ahead=ahead), sample_weight=sample_weight))

    def _trainer(self) -> AdaptiveTrainer:
        if self.max_rows is not None:
            check_number("max_rows", self.max_rows, 10, whole=True)
        recipe = BoostedRecipe(networks=True)
        return AdaptiveTrainer(
            (recipe,), recipe, self.max_rows and int(self.max_rows), SquaredError()
        )
