"""The default model: experts at several time scales, weighed by their record near each row."""

from collections.abc import Mapping, Sequence
from typing import Any

from ringwise.ensembles.adaptive.objectives import BrierScore
from ringwise.ensembles.adaptive.trainer import AdaptiveTrainer
from ringwise.estimators.base import LagsMixin
from ringwise.estimators.base_classifier import IncrementalClassifier
from ringwise.exceptions import InputError, warn
from ringwise.experts.boosting.recipes import BoostedRecipe
from ringwise.experts.estimators import recipe_for
from ringwise.experts.recipes import ForestRecipe, NetworksRecipe, Recipe
from ringwise.model.model import Model
from ringwise.neural.own import monotone_constraints, monotone_setting
from ringwise.tables.cells import as_text, listed
from ringwise.tables.constraints import ConstraintOptions
from ringwise.tables.estimator import check_choice, check_number


class AdaptiveClassifier(LagsMixin, IncrementalClassifier):
    """Learns batch after batch with bounded work, follows drift, and needs no tuning.

    A long-run expert of boosted trees and networks learns all of the past. While the concept moves,
    forests and networks on the newest 1, 2, 4, ... batches join it, and each row is answered by
    those that were right on similar rows. Every batch is predicted before it is learned, which
    shows what is worth training and whom to trust.

    Parameters
    ----------
    estimator : classifier or {"boosted", "forest", "network", "svm", "dbnne", "linear"}, optional
        One kind of expert in place of the default mixture. Only "boosted" has a long-run expert. A
        classifier is given scaled numbers, with blanks filled and categories one-hot coded.
    class_weight : "balanced" or dict, optional
        Multiplies the probabilities. "balanced" divides by each class's frequency, so that a rare
        class is found as often as a common one.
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
        For two classes: 1 for a column of numbers or dates whose rise never lowers the probability
        of `monotonic_class`, and -1 for one whose rise never raises it, as in
        `{"debt": 1, "income": -1}`. This holds for every row. The default experts are then all
        boosted. An `estimator` is given the constraints if it takes them, and otherwise does not
        see those columns.
    monotonic_class : label, optional
        The class that `monotonic_cst` refers to. By default it is `classes_[1]`, as in
        scikit-learn.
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
    classes_ : ndarray of shape (n_classes,)
    batches_ : list of str
    fingerprint_ : str
        Changes exactly when predictions can.
    history_ : polars.DataFrame
        A line per batch: `batch`, `rows`, then the scores of `evaluate` from before it was
        learned, and `warning`.
    n_experts_ : int
    seed_ : int
        Pass it as `random_state` to get the same model again.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = AdaptiveClassifier(random_state=0)
    >>> for month, start in [("jan", 0), ("feb", 500), ("mar", 1000)]:
    ...     model = model.partial_fit(X[start : start + 500], y[start : start + 500], batch=month)
    >>> model.score(X[1500:], y[1500:]) > 0.9
    True
    >>> model.forget("feb").batches_
    ['jan', 'mar']
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        class_weight: str | dict[Any, float] | None = None,
        max_rows: int | None = None,
        max_batches: int | None = None,
        categorical_features: Sequence[str | int] | None = None,
        text_features: Sequence[str | int] | None = None,
        monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None,
        monotonic_class: Any = None,
        id_column: str | int | None = None,
        entity_columns: Sequence[str | int] | None = None,
        outcome_delay: int = 0,
        horizon: int = 1,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.class_weight = class_weight
        self.max_rows = max_rows
        self.max_batches = max_batches
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.monotonic_cst = monotonic_cst
        self.monotonic_class = monotonic_class
        self.id_column = id_column
        self.entity_columns = entity_columns
        self.outcome_delay = outcome_delay
        self.horizon = horizon
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _constraints(self) -> ConstraintOptions:
        if (own := monotone_constraints(self.estimator)) is None:
            nested = monotone_setting(self.estimator)
            return ConstraintOptions(self.monotonic_cst, self.monotonic_class, refused=nested)
        if self.monotonic_cst is not None:
            raise InputError(
                f"Both monotonic_cst and the estimator's {monotone_setting(self.estimator)} are "
                "set. Keep only monotonic_cst, which is passed on to the estimator."
            )
        return ConstraintOptions(own, self.monotonic_class)

    def _review_settings(self, model: Model) -> None:
        if model.constraints and not self._trainer().families[0].takes_constraints:
            warn(
                "This kind of expert cannot honour monotone constraints, so the model ignores "
                f"{listed(list(model.constraints.by_name(model.schema)))}. The default experts can."
            )
        if isinstance(self.class_weight, dict):
            named, labels = (set(map(as_text, each)) for each in (self.class_weight, model.classes))
            # If every class has a weight, the others may be for classes that are still to come.
            if (unknown := named - labels) and (unweighted := labels - named):
                warn(
                    f"class_weight names {min(unknown)!r}, which is no class of the model, and not "
                    f"{min(unweighted)!r}, which so weighs 1."
                )

    def _trainer(self) -> AdaptiveTrainer:
        if self.max_rows is not None:
            check_number("max_rows", self.max_rows, 10, whole=True)
        if isinstance(self.class_weight, dict):
            for weight in self.class_weight.values():
                check_number("A class's weight", weight, 0, 1e100)
        else:
            check_choice("class_weight, unless a dict,", self.class_weight, (None, "balanced"))
        families: tuple[Recipe, ...] = (ForestRecipe(), NetworksRecipe())
        long_run: BoostedRecipe | None = BoostedRecipe(networks=True)
        if self._constraints().is_monotone:  # forests and networks would not see those columns
            families = (BoostedRecipe(networks=True),)
        if self.estimator is not None:
            families = (recipe := recipe_for(self.estimator, scale=True),)
            long_run = recipe if isinstance(recipe, BoostedRecipe) else None
        max_rows = self.max_rows and int(self.max_rows)
        return AdaptiveTrainer(families, long_run, max_rows, BrierScore(self.class_weight))
