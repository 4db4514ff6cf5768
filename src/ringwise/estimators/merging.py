"""Joining the models of several sites."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sklearn.base import clone

from ringwise.estimators.base import E, IncrementalEstimator, model_of
from ringwise.exceptions import InputError
from ringwise.model.draft import Draft
from ringwise.model.settings import identity


def merge(models: Iterable[E]) -> E:
    """Combine fitted models into the model that learning all their batches would give.

    Experts are reused from the models that have the same seed as the first. The others are
    retrained, so give every model the same `random_state`.

    Parameters
    ----------
    models : iterable of estimators
        Fitted `AdaptiveClassifier`, `AdaptiveRegressor` or `ModularClassifier` objects, in the
        order in which their batches are to be learned. They must have the same class, parameters
        and columns, and their batches must have different names. They are not changed.

    Returns
    -------
    estimator
        A new fitted estimator, with the parameters and the seed of the first model.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from ringwise import ModularClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> north = ModularClassifier(random_state=0).partial_fit(X[::2], y[::2], batch="north")
    >>> south = ModularClassifier(random_state=0).partial_fit(X[1::2], y[1::2], batch="south")
    >>> merge([north, south]).batches_
    ['north', 'south']
    """
    models = list(models)
    if not models or not all(isinstance(model, IncrementalEstimator) for model in models):
        raise InputError("merge takes a list of models that have learned batches.")
    first, fitted = models[0], [model_of(each) for each in models]
    for other in models[1:]:
        _check_same_settings(first, other)
    merged = clone(first)
    settings = replace(merged._settings(fitted[0]), seed=fitted[0].seed)
    merged._model = Draft.merging(fitted, settings).derive()
    return merged


def _check_same_settings(one: Any, other: Any) -> None:
    if type(one) is not type(other):
        raise InputError(f"Cannot merge {type(one).__name__} with {type(other).__name__}.")
    ours, theirs = (model.get_params(deep=False) for model in (one, other))
    alike = {"n_jobs", "random_state"}
    if identity(one._trainer()) == identity(other._trainer()):  # a name, or its estimator
        alike |= {"estimator", "class_weight"}
    for name, value in ours.items():
        if name not in alike and repr(identity(value)) != repr(identity(theirs[name])):
            raise InputError(
                f"The models differ in the setting {name}: {value!r} and {theirs[name]!r}. "
                "Rebuild one with the other's."
            )
