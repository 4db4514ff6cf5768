"""Storing a user's own estimator with skops. Loading one can run code, so it needs `trust`."""

from inspect import Parameter, signature
from typing import Any

import numpy as np

from ringwise.exceptions import ModelError, option
from ringwise.store import legacy


def dumps(estimator: Any) -> bytes:
    """Encode an estimator, after checking that it can be loaded again with the same settings."""
    from skops import io

    from ringwise.experts.identity import describe

    refusal = f"{type(estimator).__name__} cannot be stored"
    advice = (
        "Define its functions and classes at the top level of a module: a lambda, an inner "
        "function or an inner class cannot be loaded again."
    )
    try:
        data = io.dumps(estimator)
        same = describe(_load(data)) == describe(estimator)
    except Exception as error:  # skops passes on whatever the user's classes raise
        raise ModelError(f"{refusal}: {error}. {advice}") from error
    if not same:
        raise ModelError(f"{refusal}: its settings would differ after loading. {advice}")
    return data


def loads(data: bytes, trust: bool, is_older: bool = False) -> Any:
    """Decode an estimator. `is_older` says that an earlier release stored it."""
    if not trust:
        raise ModelError(
            "The model holds an estimator that is not built in, and loading it can run code. If "
            f"you trust the folder, pass {option('trust=True')}."
        )
    try:
        estimator = legacy.load_estimator(data, _load) if is_older else _load(data)
    except (ImportError, AttributeError) as error:
        raise ModelError(f"The model's own estimator cannot be imported: {error}.") from error
    _add_new_parameters(estimator, set())
    return estimator


def _load(data: bytes) -> Any:
    from skops import io

    return io.loads(data, trusted=io.get_untrusted_types(data=data))


def _add_new_parameters(value: Any, seen: set[int]) -> None:
    """Set the parameters that an estimator's class has gained since it was stored, recursively."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if hasattr(value, "get_params") and not isinstance(value, type):
        for name, parameter in signature(type(value)).parameters.items():
            if parameter.default is not Parameter.empty and not hasattr(value, name):
                setattr(value, name, parameter.default)
        value = getattr(value, "__dict__", {})
    elif type(value).__module__.startswith("ringwise.") and hasattr(value, "__dict__"):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        for item in value.flat if isinstance(value, np.ndarray) else value:
            _add_new_parameters(item, seen)
