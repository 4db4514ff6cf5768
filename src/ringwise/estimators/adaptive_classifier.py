"""`AdaptiveClassifier`, the default model for classification."""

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
    """A classifier that learns from batches and adapts to drift.

    The model is an ensemble, whose members are called experts. The long-run expert is
    gradient-boosted trees plus small neural networks, trained on all batches. While the data drifts
    or is small, forests and networks are also trained on the newest 1, 2, 4, ... batches. Each
    expert is then weighted by its out-of-sample loss on similar rows.

    The model stores its training rows, so a batch or a single row can be removed exactly. `X` needs
    no preprocessing: it may hold strings, free text, dates and missing values.

    Parameters
    ----------
    estimator : classifier or str, default=None
        The base estimator of every expert: "boosted", "forest", "network", "svm", "dbnne", "linear"
        or a scikit-learn classifier. If None, the mixture described above is used. Only None and
        "boosted" have a long-run expert. A scikit-learn classifier receives scaled numbers, imputed
        missing values and encoded categories.
    class_weight : dict or "balanced", default=None
        Factors by which the predicted probabilities are multiplied, before they are normalised
        again. Training is not reweighted. "balanced" divides by the class frequencies, so that all
        classes get about the same recall.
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
        Monotone constraints on numeric or date columns, for two classes only. With 1, raising the
        column never lowers the probability of `monotonic_class`. With -1, it never raises that
        probability. An example is `{"debt": 1, "income": -1}`. With constraints, the default
        experts are all boosted. An `estimator` that does not support constraints does not see the
        constrained columns.
    monotonic_class : label, default=None
        The class that `monotonic_cst` refers to. If None, it is `classes_[1]`, as in scikit-learn.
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
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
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
            # If every class has a weight, an unknown key may name a class of a later batch.
            if (unknown := named - labels) and (unweighted := labels - named):
                warn(
                    f"class_weight names {min(unknown)!r}, which is not a class of the model. It "
                    f"does not name {min(unweighted)!r}, which therefore gets the weight 1."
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
