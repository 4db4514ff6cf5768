"""The methods that `backtest` knows by name."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier

from ringwise import baselines
from ringwise.baselines.boosting import RetrainedBoosting
from ringwise.baselines.regression import MeanRegressor, RetrainedBoostingRegressor
from ringwise.ensembles.modular.combiners import COMBINERS
from ringwise.estimators.adaptive_classifier import AdaptiveClassifier
from ringwise.estimators.adaptive_regressor import AdaptiveRegressor
from ringwise.estimators.base import LagsMixin
from ringwise.estimators.modular_classifier import ModularClassifier
from ringwise.evaluation.panel import NAIVE_MEANINGS, NaiveForecast
from ringwise.exceptions import InputError
from ringwise.model.settings import LagOptions
from ringwise.model.tasks import CLASSIFICATION, REGRESSION, REGRESSION_WITH_EXPOSURE, Task
from ringwise.tables.estimator import check_choice

MEANINGS = {
    "adaptive": "Ringwise's default: boosted trees of all batches, and experts of recent ones",
    "dcs": "An expert per batch; the one that is most precise near the row predicts",
    "bod": "An expert per batch; behaviour-knowledge space over the locally most precise ones",
    "bks": "An expert per batch; behaviour-knowledge space over all of them",
    "vote": "An expert per batch; a majority vote",
    "retrain-last": "One model, retrained on the last batch",
    "retrain-window": "One model, retrained on the last few batches",
    "retrain-all": "One model, retrained on all batches",
    "boosting": "Tuned gradient boosting, retrained on all batches",
    "neighbours": "The five nearest rows of all batches",
    "commonest": "Always the commonest class so far",
    "learnpp": "Learn++: several boosted experts per batch",
    "learnpp-nse": "Learn++.NSE: an expert per batch, weighted by its recent errors",
    "min-max": "Min-max modular: an expert for every two parts of different classes",
    "support-vectors": "An SVM, retrained on its support vectors and the new batch",
}
_REGRESSORS = {
    "adaptive": AdaptiveRegressor,
    "boosting": RetrainedBoostingRegressor,
    "mean": MeanRegressor,
}
REGRESSION_MEANINGS = {"mean": "Always the mean of the target so far"}
#: The default methods of each task. The published baselines are left out, because some are slow.
USUAL = {"classification": tuple(MEANINGS)[:11], "regression": tuple(_REGRESSORS)}
TASKS = {task.name: task for task in (CLASSIFICATION, REGRESSION)}


class _Neighbours(KNeighborsClassifier):
    """k-nearest neighbours that can also be fitted on fewer than k rows."""

    def fit(self, X: Any, y: Any) -> Self:
        self.n_neighbors: int = min(self.n_neighbors, len(y))
        return super().fit(X, y)


def contender(
    name: str, expert: str | None = None, window: int = 3, task: str = "classification"
) -> Any:
    """Return the estimator called `name`. `expert` is its base estimator, if it takes one."""
    if name in NAIVE_MEANINGS:
        return NaiveForecast(name)
    return {"classification": _classifier, "regression": _regressor}[task](name, expert, window)


def _regressor(name: str, expert: str | None, window: int) -> Any:
    check_choice("method for regression", name, _REGRESSORS | NAIVE_MEANINGS)
    if expert is not None:
        raise InputError("The methods for regression have no choice of expert.")
    return _REGRESSORS[name]()


def _classifier(name: str, expert: str | None, window: int) -> Any:
    check_choice("method", name, MEANINGS | NAIVE_MEANINGS)
    learner = {} if expert is None else {"estimator": expert}
    retrain: Any = baselines.RetrainClassifier
    kinds: dict[str, tuple[Any, dict[str, Any]]] = {
        "adaptive": (AdaptiveClassifier, learner),
        **{rule: (ModularClassifier, {**learner, "combiner": rule}) for rule in COMBINERS},
        "retrain-last": (retrain, {**learner, "window": 1}),
        "retrain-window": (retrain, {**learner, "window": window}),
        "retrain-all": (retrain, learner),
        "boosting": (RetrainedBoosting, {}),
        "neighbours": (retrain, {"estimator": _Neighbours(5)}),
        "commonest": (retrain, {"estimator": DummyClassifier(), "scale": False}),
        "learnpp": (baselines.LearnPPClassifier, learner),
        "learnpp-nse": (baselines.LearnPPNSEClassifier, learner),
        "min-max": (baselines.MinMaxModularClassifier, learner),
        "support-vectors": (baselines.SupportVectorRetrainClassifier, {}),
    }
    kind, settings = kinds[name]
    return kind(**settings)


def usual_methods(task: str, has_entities: bool) -> list[str]:
    """Name the methods that run by default."""
    return [*USUAL[task], *(NAIVE_MEANINGS if has_entities else ())]


def with_lag_options(
    models: Mapping[str, Any], entities: Any, delay: int | None, horizon: int | None
) -> LagOptions:
    """Set the lag options on the adaptive estimators among `models`, and return the options.

    An option that is None is taken from the first adaptive estimator.
    """
    adaptive = [model for model in models.values() if isinstance(model, LagsMixin)]
    own = ((each.entity_columns, each.outcome_delay, each.horizon) for each in adaptive)
    pairs = zip((entities, delay, horizon), next(own, LagOptions()), strict=True)
    options = LagOptions.checked(*(usual if given is None else given for given, usual in pairs))
    for model in adaptive:
        given = model.entity_columns if entities is None else entities
        # Without entities, a model need not know that the replay delays its outcomes.
        own_options = options._replace(entities=LagOptions.checked(given, 0, 1).entities)
        settings = own_options if own_options.entities else LagOptions()
        model.entity_columns, model.outcome_delay, model.horizon = settings
    return options


def resolve_contenders(
    methods: Any, task: str | None, seed: int, n_jobs: int | None, has_entities: bool
) -> tuple[Task, dict[str, Any]]:
    """Return the task, and an unfitted estimator for each name. Unseeded ones get `seed`."""
    if task is not None:
        check_choice("task", task, TASKS)
    if methods is None:
        methods = usual_methods(task or "classification", has_entities)
    if not isinstance(methods, Mapping):
        several = isinstance(methods, Iterable) and not isinstance(methods, str)
        listed = list(methods) if several else [methods]
        methods = {m if isinstance(m, str) else type(m).__name__: m for m in listed}
        if len(methods) < len(set(listed)):
            raise InputError("Two methods are of one class. Pass a dict from names to methods.")
    if not methods:
        raise InputError("methods is empty.")
    own = {name: _task_of(method) for name, method in methods.items()}
    task = task or next(filter(None, own.values()), "classification")
    if odd := [name for name, kind in own.items() if kind not in (None, task)]:
        raise InputError(f"{odd[0]} is for {own[odd[0]]}, but the backtest is of {task}.")
    has_exposure = any(getattr(m, "exposure_column", None) is not None for m in methods.values())
    kind = REGRESSION_WITH_EXPOSURE if has_exposure else TASKS[task]
    return kind, {str(n): _prepared(m, task, seed, n_jobs) for n, m in methods.items()}


def _task_of(method: Any) -> str | None:
    if not isinstance(method, BaseEstimator):
        return None
    return (
        "regression" if is_regressor(method) else "classification" * is_classifier(method) or None
    )


def _prepared(method: Any, task: str, seed: int, n_jobs: int | None) -> Any:
    model = contender(method, task=task) if isinstance(method, str) else method
    if isinstance(model, NaiveForecast):
        return model
    if isinstance(model, type) or not hasattr(model, "partial_fit"):
        raise InputError(
            f"Cannot backtest {method!r}: it must be an object with partial_fit. Wrap any other "
            "classifier in ringwise.baselines.RetrainClassifier."
        )
    model = clone(model, safe=False)
    settings = model.get_params() if hasattr(model, "get_params") else {}
    changes: dict[str, Any] = {}
    if "random_state" in settings and settings["random_state"] is None:
        changes["random_state"] = seed
    if "n_jobs" in settings and isinstance(method, str):
        changes["n_jobs"] = n_jobs
    return model.set_params(**changes) if changes else model
