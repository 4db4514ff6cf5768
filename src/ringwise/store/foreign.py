"""Estimators that have no plain-array form. They go through skops, and need the user's trust."""

import json
from inspect import Parameter, signature
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import numpy as np

from ringwise.log.cache import Artifact, ArtifactCache
from ringwise.model.model import Model
from ringwise.exceptions import ModelError, option
from ringwise.store import format

_OLD_PACKAGE = "ringwise.incremental"
#: Where format 1's estimators are now. Their other objects there are upgraded by `_Former`.
_MOVED = {
    f"{_OLD_PACKAGE}.adaptive": "ringwise.estimators.adaptive_classifier",
    f"{_OLD_PACKAGE}.modular": "ringwise.estimators.modular_classifier",
    f"{_OLD_PACKAGE}.baselines.learnpp": "ringwise.baselines.learnpp",
    f"{_OLD_PACKAGE}.baselines.minmax": "ringwise.baselines.minmax",
    f"{_OLD_PACKAGE}.baselines.retraining": "ringwise.baselines.retraining",
}


def dumps(estimator: Any) -> bytes:
    """Encode an estimator, having made sure that it comes back with the same settings."""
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
        raise ModelError(f"{refusal}: it would come back with other settings. {advice}")
    return data


def loads(data: bytes, trust: bool) -> Any:
    if not trust:
        raise ModelError(
            "The model holds an estimator that is not built in, and loading it can run code. If "
            f"you trust the folder, pass {option('trust=True')}."
        )
    try:
        estimator = _load(_with_new_addresses(data))
    except (ImportError, AttributeError) as error:
        raise ModelError(f"The model's own estimator cannot be imported: {error}.") from error
    _bring_up_to_date(estimator, set())
    return estimator


def _load(data: bytes) -> Any:
    from skops import io

    return io.loads(data, trusted=io.get_untrusted_types(data=data))


def _bring_up_to_date(value: Any, seen: set[int]) -> None:
    """Give each estimator in `value`, and each thing of ours, what its class has gained since."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if hasattr(value, "get_params") and not isinstance(value, type):
        for name, parameter in signature(type(value)).parameters.items():
            if parameter.default is not Parameter.empty and not hasattr(value, name):
                setattr(value, name, parameter.default)
        value = getattr(value, "__dict__", {})
    elif type(value).__module__.startswith("ringwise.") and hasattr(value, "__dict__"):
        thing, value = format.BY_TYPE.get(type(value)), vars(value)
        if thing and not value.keys() >= set(thing.fields.split()):
            value.update(thing.upgrade(value))
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        for item in value.flat if isinstance(value, np.ndarray) else value:
            _bring_up_to_date(item, seen)


def _with_new_addresses(data: bytes) -> bytes:
    """Readdress the classes of a Ringwise model that format 1 stored inside another."""

    def readdress(node: dict[str, Any]) -> dict[str, Any]:
        module = node.get("__module__")
        if isinstance(module, str) and module.startswith(f"{_OLD_PACKAGE}."):
            node["__module__"] = _MOVED.get(module, __name__)
            if module not in _MOVED:
                node["__class__"] = f"Former{node['__class__']}"
        return node

    with ZipFile(BytesIO(data)) as old:
        if _OLD_PACKAGE.encode() not in (schema := old.read("schema.json")):
            return data
        schema = json.dumps(json.loads(schema, object_hook=readdress)).encode()
        with ZipFile(buffer := BytesIO(), "w") as new:
            for name in old.namelist():
                new.writestr(name, schema if name == "schema.json" else old.read(name))
    return buffer.getvalue()


class _Former:
    """Stands in for a class of format 1, and turns into today's when it is given its fields."""

    def __setstate__(self, values: dict[str, Any]) -> None:
        today = _upgraded(type(self).__name__.removeprefix("Former"), values)
        self.__dict__, self.__class__ = vars(today), type(today)


def _upgraded(name: str, values: dict[str, Any]) -> Any:
    match name:
        case "Entry":
            return Artifact(values["value"])
        case "Shelf":
            return ArtifactCache(values["entries"])
        case "Model":
            root = format.root_from_format_1(values)
            fields = ("schema", "seed", "declared", "ledger", "ensemble", "cache")
            return Model(**{field: root[field] for field in fields}, summary=None)
    return format.BY_FORMAT_1_NAME[name].from_format_1(values)


def __getattr__(name: str) -> type:
    """Let skops import the stand-ins that `_with_new_addresses` names."""
    if not name.startswith("Former"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return type(name, (_Former,), {})
