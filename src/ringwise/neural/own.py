"""Parameters of a user's own estimator that refer to columns, classes or rows.

Ringwise fits copies of the estimator on encoded columns, class codes and subsets of the rows. Each
such parameter is translated so that it keeps its meaning there, or else it is refused.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from ringwise.exceptions import InputError, warn
from ringwise.tables.cells import as_text
from ringwise.tables.targets import weights_by_class

_GRIDS = ("param_grid", "param_distributions")
#: The names of monotone constraints in scikit-learn, and in LightGBM, XGBoost and CatBoost.
_MONOTONE = ("monotonic_cst", "monotone_constraints", "monotone_constraint", "mc")
_BY_COLUMN = ("categorical_features", "interaction_cst", *_MONOTONE)
_PRIORS = ("class_prior", "priors")
#: These fit their inner estimators on class codes, so nested parameters already refer to codes.
_RECODING = (
    *("BaggingClassifier", "StackingClassifier", "VotingClassifier"),
    *("OneVsOneClassifier", "OneVsRestClassifier", "OutputCodeClassifier"),
)


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _is_a(value: Any, *names: str) -> bool:
    """Like `isinstance`, by class name. Importing all these classes would slow every command."""
    return any(kind.__name__ in names for kind in type(value).__mro__)


def is_lightgbm(estimator: Any) -> bool:
    return _is_a(estimator, "LGBMModel")


def _settings(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield a parameter and all nested ones, including the candidates of a grid search."""
    yield name, value
    if _is_estimator(value):
        for inner, item in value.get_params(deep=False).items():
            yield from _settings(inner, item)
    elif name in _GRIDS and isinstance(value, dict):
        for path, candidates in value.items():
            for item in candidates if isinstance(candidates, list | tuple) else ():
                yield from _settings(path.rpartition("__")[2], item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _settings(name if name in _GRIDS else "", item)


def check_usable(estimator: Any) -> None:
    """Refuse, or warn of, parameters that cannot work in a copy fitted on encoded rows."""
    for name, value in _settings("estimator", estimator):
        word = value if isinstance(value, str | bool) else None
        if _is_a(value, "FrozenEstimator") or (name, word) in (("cv", "prefit"), ("prefit", True)):
            what = "FrozenEstimator" if word is None else f"{name}={value!r}"
            raise InputError(
                f"The estimator cannot use {what}: each copy is fitted from scratch, on Ringwise's "
                "encoding of the columns and classes. Pass an unfitted estimator."
            )
        if name == "cv" and (isinstance(value, list | tuple) or _is_a(value, "PredefinedSplit")):
            raise InputError(
                "The estimator's cv lists rows, but each copy learns other rows. Give a number "
                "of folds or a splitter."
            )
        if name in ("kernel", "metric") and word == "precomputed":
            raise InputError(f"The estimator cannot use {name}='precomputed': it is given rows.")
        if name == "warm_start" and word is True:
            warn("warm_start has no effect: each copy of the estimator is fitted from scratch.")
        if _is_a(value, "FixedThresholdClassifier", "TunedThresholdClassifierCV"):
            warn(
                f"The threshold of {type(value).__name__} has no effect inside a model, which "
                "combines probabilities. Wrap the Ringwise model in it instead."
            )


def column_setting(estimator: Any) -> str | None:
    """Return the name of a parameter that refers to columns of X, if there is one."""
    return next((name for name, _ in _column_choices(estimator)), None)


def monotone_parameter(estimator: Any) -> str | None:
    """Return the parameter by which an estimator takes monotone constraints, if it has one."""
    parameters = estimator.get_params(deep=False) if _is_estimator(estimator) else {}
    default = "monotone_constraints" if is_lightgbm(estimator) else None  # one of **kwargs
    return next((name for name in _MONOTONE if name in parameters), default)


def monotone_setting(estimator: Any) -> str | None:
    """Return the name of a parameter that sets monotone constraints, at any depth."""
    found = (pair for pair in _settings("estimator", estimator) if pair[0] in _MONOTONE)
    return next((name for name, value in found if value is not None), None)


def monotone_constraints(estimator: Any) -> Any:
    """Return an estimator's own constraints, with a string such as "(1,0,-1)" made a list."""
    name = monotone_parameter(estimator)
    value = name and estimator.get_params(deep=False).get(name)
    if isinstance(value, str) and re.fullmatch(r"[-+01,()\[\]\s]+", value):
        return [int(sign) for sign in re.findall(r"-?\d+", value)]
    return value


def check_positions(estimator: Any) -> None:
    """Refuse parameters that refer to columns by name, since an encoded matrix has no names."""
    for name, choice in _column_choices(estimator):
        items = [choice] if isinstance(choice, str) or not np.iterable(choice) else choice
        if any(isinstance(item, str) or _is_a(item, "make_column_selector") for item in items):
            raise InputError(
                f"The estimator's {name} picks columns by name or type, but it is given a matrix "
                "of numbers. Give their positions in X."
            )


def _column_choices(estimator: Any) -> Iterator[tuple[str, Any]]:
    for name, value in _settings("estimator", estimator):
        if _is_a(value, "ColumnTransformer"):
            yield from (("ColumnTransformer", columns) for *_, columns in value.transformers)
        elif name in _BY_COLUMN and value is not None and not isinstance(value, str):
            yield name, value


def for_class_codes(estimator: Any, classes: np.ndarray) -> Any:
    """Clone an estimator, and translate the class labels in its parameters to class codes."""
    labels = [as_text(label) for label in classes.tolist()]

    def translate(name: str, value: Any, recoded: bool) -> Any:
        if _is_estimator(value):
            within = recoded or _is_a(value, *_RECODING)
            for inner, item in value.get_params(deep=False).items():
                if (changed := translate(inner, item, within)) is not item:
                    value.set_params(**{inner: changed})
        elif name in _GRIDS and isinstance(value, dict):
            return {
                path: _each(candidates, translate, path.rpartition("__")[2], recoded)
                for path, candidates in value.items()
            }
        elif name == "class_weight" and isinstance(value, dict):
            if not (recoded and set(value) <= set(range(len(labels)))):
                return _weights_by_code(value, classes, labels)
        elif name in ("constant", "pos_label") and value is not None and not recoded:
            return _code_of(name, value, labels)
        elif name in _PRIORS and np.ndim(value) == 1 and not recoded:
            _check_priors(name, value, labels)
        else:
            return _each(value, translate, name if name in _GRIDS else "", recoded)
        return value

    return translate("estimator", clone(estimator), False)


def _each(items: Any, translate: Callable[..., Any], name: str, recoded: bool) -> Any:
    """Translate the items of a list or tuple. Return the same object if none is replaced."""
    if type(items) not in (list, tuple):
        return items
    new = [translate(name, item, recoded) for item in items]
    return items if all(a is b for a, b in zip(new, items, strict=True)) else type(items)(new)


def _weights_by_code(
    class_weight: dict[Any, float], classes: np.ndarray, labels: list[str]
) -> dict[int, float]:
    named = set(map(as_text, class_weight))
    # scikit-learn refuses this as a likely mistake. Here a batch may simply lack the class.
    if (unknown := named - set(labels)) and (unweighted := set(labels) - named):
        warn(
            f"The estimator's class_weight names {min(unknown)!r}, which is not a class of these "
            f"rows. It does not name {min(unweighted)!r}, which therefore gets the weight 1."
        )
    return dict(enumerate(weights_by_class(class_weight, classes).tolist()))


def _code_of(name: str, label: Any, labels: list[str]) -> int:
    if as_text(label) not in labels:
        raise InputError(f"The estimator's {name} is {label!r}, a class that these rows lack.")
    return labels.index(as_text(label))


def _check_priors(name: str, priors: Any, labels: list[str]) -> None:
    if len(priors) != len(labels):
        raise InputError(
            f"The estimator's {name} has {len(priors)} values, but these rows have {len(labels)} "
            "classes. Leave it out, unless every batch holds every class."
        )
