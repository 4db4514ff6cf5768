"""Naming a model by all that its predictions depend on, and by nothing else."""

from dataclasses import fields, is_dataclass
from hashlib import blake2b
from typing import Any

import numpy as np

from ringwise.log.cache import Artifact
from ringwise.model.model import Model
from ringwise.experts.rows import digest


def fingerprint(state: Model) -> str:
    """Return 32 hexadecimal digits. Names, ids, pending rows and the history play no part."""
    log, ensemble = state.log, state.ensemble
    learned = [[info.digest for info in log.between(*span)] for span in ensemble.spans.tolist()]
    return digest(state.task.name, state.seed, state.schema.kinds, learned, _reduced(ensemble))


def _reduced(item: Any) -> Any:
    """Spell out how experts are mixed. Their keys, which are in there, stand for the experts."""
    if isinstance(item, Artifact):
        return None
    if is_dataclass(item):
        return [_reduced(getattr(item, f.name)) for f in fields(item) if f.name != "spans"]
    if isinstance(item, tuple | list):
        return [_reduced(element) for element in item]
    if isinstance(item, np.ndarray) and item.dtype.kind == "f":
        numbers = np.nan_to_num(item, nan=np.inf).astype("<f8")  # storing loses a NaN's sign
        return blake2b(numbers.tobytes()).hexdigest()
    return item.tolist() if isinstance(item, np.ndarray | np.generic) else item
