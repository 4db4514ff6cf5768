"""Settings spelled so that two which train differently read differently, in any process."""

from functools import partial
from inspect import getclosurevars, signature
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ringwise.tables.cells import as_text


def changed_settings(estimator: Any) -> dict[str, Any]:
    """Return the settings that are not the defaults, which stay the same as a class gains more."""
    defaults = {name: p.default for name, p in signature(type(estimator)).parameters.items()}
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in defaults or describe(value) != describe(defaults[name])
    }


def describe(value: Any, within: tuple[int, ...] = ()) -> Any:
    """Spell a setting in full, without memory addresses. `within` holds the ids of its owners."""
    if id(value) in within:
        return "..."
    inner = partial(describe, within=(*within, id(value)))
    if (parts := _parts(value)) is not None:
        return type(value).__qualname__, inner(parts)
    if callable(value) and hasattr(value, "__qualname__"):
        return value.__qualname__
    if isinstance(value, dict):
        return sorted(((as_text(name), inner(item)) for name, item in value.items()), key=_first)
    if hasattr(value, "__array__"):
        return inner(np.asarray(value).tolist())
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=repr)
    text = repr(value)
    if (" at 0x" in text or "<lambda>" in text) and hasattr(value, "__dict__"):
        return type(value).__qualname__, inner(vars(value))
    return text.split(" at 0x")[0]


def _first(pair: tuple[str, Any]) -> str:
    return pair[0]


def _parts(value: Any) -> Any:
    """Return what tells an object from others of its type, or None if it is of no such type."""
    match value:
        case type() | ModuleType():
            return None
        case FunctionType():
            return _function_parts(value)
        case CodeType():
            return value.co_code, value.co_consts, value.co_names
        case MethodType():
            return value.__func__, value.__self__
        case partial():
            return value.func, value.args, value.keywords
        case np.random.RandomState():
            return value.get_state()
    if hasattr(value, "get_params"):
        return changed_settings(value)
    if hasattr(value, "rvs") and hasattr(value, "dist"):  # it also holds NumPy's global generator
        return value.dist.name, value.args, value.kwds
    return None


def _function_parts(function: FunctionType) -> Any:
    """A module's function is its name. Lambdas, closures and a notebook's share or reuse names."""
    if "<" not in function.__qualname__ and function.__module__ != "__main__":
        return function.__module__, function.__qualname__
    used = getclosurevars(function)
    defaults = function.__defaults__, function.__kwdefaults__
    return function.__code__, defaults, dict(used.nonlocals), dict(used.globals)
