"""Building an estimator from --task, --method, --expert, --set and --seed."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ringwise.exceptions import InputError, near_match
from ringwise.experts.catalogue import EXPERTS, name_of, named_estimator

_WORDS = {"true": True, "false": False, "none": None}
#: The `rebuild` flag for each of these settings, for use in messages.
_FLAGS = {
    "entity_columns": "--entity",
    "outcome_delay": "--outcome-delay",
    "horizon": "--horizon",
    "monotonic_cst": "--increasing or --decreasing",
    "exposure_column": "--exposure",
}
#: The error to give if a flag sets a parameter that the estimator does not have.
_NEEDS = {
    "entity_columns": "--entity needs the adaptive method.",
    "outcome_delay": "--outcome-delay needs the adaptive method.",
    "horizon": "--horizon needs the adaptive method.",
    "monotonic_cst": "--increasing and --decreasing need the adaptive method.",
    "exposure_column": "--exposure is for counts and totals, so it needs --task regression.",
}


def parse_settings(assignments: Sequence[str], seed: int | None = None) -> dict[str, Any]:
    """Read each NAME=VALUE. A value is a Python literal, or else text.

    >>> parse_settings(["n_neighbors=7", "scale=false", "class_weight=balanced"], seed=1)
    {'n_neighbors': 7, 'scale': False, 'class_weight': 'balanced', 'random_state': 1}
    """
    settings = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not (name and equals and text):
            raise InputError(f"--set takes NAME=VALUE, as in max_batches=24, not {assignment!r}.")
        if name == "categorical_features":
            raise InputError("Name such columns with --category.")
        if name == "text_features":
            raise InputError("Name such columns with --text, and others with --category or --drop.")
        if name == "entity_columns" and text.lower() != "none":
            raise InputError("Name such columns with --entity.")
        if name == "id_column":
            raise InputError("Name the column of ids with ringwise learn --id.")
        settings[name] = _WORDS.get(text.lower(), text)
        with suppress(ValueError, TypeError, SyntaxError):
            settings[name] = ast.literal_eval(text)
    return settings if seed is None else settings | {"random_state": seed}


def with_monotonic_class(settings: dict[str, Any], positive: Any) -> dict[str, Any]:
    """Make new monotone constraints refer to the class of interest, if the user has named one."""
    is_wanted = settings.get("monotonic_cst") and positive is not None
    return (
        settings | {"monotonic_class": settings.get("monotonic_class", positive)}
        if is_wanted
        else settings
    )


def new_model(
    method: str | None, expert: str | None, settings: dict[str, Any], task: str | None = None
) -> Any:
    """Return an unfitted estimator."""
    from ringwise.estimators.adaptive_classifier import AdaptiveClassifier
    from ringwise.estimators.adaptive_regressor import AdaptiveRegressor
    from ringwise.estimators.modular_classifier import ModularClassifier

    if task == "regression":
        _check_suits_amounts(method, expert)
        return configured(AdaptiveRegressor(), settings)
    if method in (None, "adaptive"):
        return configured(AdaptiveClassifier(expert), settings)
    return configured(ModularClassifier(expert, combiner=method), settings)


def _check_suits_amounts(method: str | None, expert: str | None) -> None:
    if method or expert:
        flag = "--method" if method else "--expert"
        raise InputError(f"{flag} is for classes. --task regression chooses its own experts.")


def configured(model: Any, settings: dict[str, Any]) -> Any:
    """Change a model's settings, and those of its expert, which are named estimator__NAME."""
    inner = [name for name in settings if name.startswith("estimator__")]
    if inner and hasattr(model, "estimator") and not hasattr(model.estimator, "get_params"):
        if (expert := _expert_name(model)) not in EXPERTS:
            raise InputError(f"--set {inner[0]} needs --expert, to say whose setting it is.")
        if (estimator := named_estimator(expert)) is None:
            raise InputError(f"The {expert} expert has no settings.")
        model.set_params(estimator=estimator)
    known = list(model.get_params())
    for name in settings:
        if name not in known and name in _NEEDS:
            raise InputError(_NEEDS[name])
        if name not in known:
            hint = near_match(name, known) or f" The settings are {', '.join(known)}."
            raise InputError(f"There is no setting {name!r}.{hint}")
    return model.set_params(**settings)


def check_unchanged(
    model: Any, method: str | None, expert: str | None, settings: dict[str, Any], task: str | None
) -> None:
    """Refuse settings that differ from the model's. Repeating the same settings is fine."""
    from sklearn.base import clone, is_regressor

    held: dict[str, Any] = {"--task": "regression" if is_regressor(model) else "classification"}
    if held["--task"] == "regression":
        _check_suits_amounts(method, expert)
    else:
        held |= {
            "--method": getattr(model, "combiner", "adaptive"),
            "--expert": _expert_name(model),
        }
    asked = {
        name: value for name, value in zip(held, (task, method, expert), strict=False) if value
    }
    configured(clone(model), settings)
    held |= _all_settings(model)
    if "entity_columns" in settings and hasattr(model, "schema_"):
        schema, wanted = model.schema_, settings["entity_columns"] or ()
        names = {column.name if (column := schema.column(str(each))) else each for each in wanted}
        held["entity_columns"] = sorted(schema.entity_names) or None
        settings = settings | {"entity_columns": sorted(names) or None}
    for name, value in (asked | settings).items():
        if held.get(name) != value:
            now = "the default" if held.get(name) is None else repr(held[name])
            remedy = (
                "start a new model"
                if name in (*asked, "random_state")
                else "use ringwise rebuild --set"
            )
            if name in _FLAGS:
                remedy = f"use ringwise rebuild with {_FLAGS[name]}"
            if name == "max_batches":
                remedy += ". A lower limit deletes the rows of older batches for good"
            raise InputError(
                f"The model was started with another {name}: it is {now}, not {value!r}. "
                f"To change it, {remedy}."
            )


def _all_settings(model: Any) -> dict[str, Any]:
    settings = model.get_params()
    if settings["random_state"] is None:
        settings["random_state"] = getattr(model, "seed_", None)
    return settings


def _expert_name(model: Any) -> str | None:
    """Return the --expert name of a model's expert, or None for the adaptive default."""
    if model.estimator is None:
        return "svm" if hasattr(model, "combiner") else None
    if isinstance(model.estimator, str):
        return model.estimator
    return name_of(model.estimator)
