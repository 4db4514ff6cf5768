"""An estimator's settings as JSON."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ringwise.exceptions import ModelError, warn
from ringwise.experts.estimators import KNOWN_CLASSES
from ringwise.experts.identity import changed_settings
from ringwise.experts.learners import Foreign


def encode(value: Any, store: Callable[[Any], str]) -> Any:
    """Convert a setting to JSON. Any other value is passed to `store`, which returns a checksum.

    A known scikit-learn estimator is stored as its name and its non-default parameters. It can then
    be loaded by versions of scikit-learn that have added or removed parameters.
    """
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple | range):
        return [encode(item, store) for item in value]
    if isinstance(value, dict):
        return {"pairs": encode(list(value.items()), store)}
    name = type(value).__name__
    if KNOWN_CLASSES.get(name) is type(value):
        changed = changed_settings(value).items()
        return {"class": name, "settings": {key: encode(item, store) for key, item in changed}}
    return {"class": name, "part": store(Foreign(value))}


def decode(value: Any, read: Callable[[str], Any]) -> Any:
    """Undo `encode`. `read` returns the part with a checksum."""
    if isinstance(value, list):
        return [decode(item, read) for item in value]
    if not isinstance(value, dict):
        return value
    try:
        if "pairs" in value:
            return dict(decode(value["pairs"], read))
        if "part" in value:
            return read(value["part"]).estimator
        return build(KNOWN_CLASSES[value["class"]], value["settings"], read)
    except (AttributeError, KeyError, TypeError) as error:
        raise ModelError(f"The model is damaged: a setting is malformed ({error}).") from error


def build(kind: Any, settings: dict[str, Any], read: Callable[[str], Any]) -> Any:
    """Make an estimator, leaving out any setting that its class no longer has."""
    known = kind().get_params(deep=False)
    if gone := sorted(set(settings) - set(known)):
        warn(f"{kind.__name__} no longer has the stored setting {', '.join(gone)}; it is left out.")
    return kind(**{key: decode(item, read) for key, item in settings.items() if key in known})
