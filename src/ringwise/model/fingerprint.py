"""A digest of everything that a model's predictions depend on, and of nothing else."""

from dataclasses import fields, is_dataclass
from hashlib import blake2b
from typing import Any

import numpy as np

from ringwise.ensembles.base import Ensemble
from ringwise.experts.rows import digest
from ringwise.log.cache import Artifact
from ringwise.log.log import Log


def fingerprint(task: str, log: Log, ensemble: Ensemble) -> str:
    """Return 32 hexadecimal digits. Names and the history play no part.

    Ids and pending rows play a part only through lag features, whose digest covers every batch.
    """
    spans = ensemble.spans.tolist()
    learned = [[info.digest for info in log.learned.between(*span)] for span in spans]
    lags = [info.lags.chain for info in log.held[-1:] if info.lags]
    return digest(task, learned, plain_values(ensemble), *lags)


def plain_values(item: Any) -> Any:
    """Reduce an ensemble to values that can be digested.

    Experts are left out, because the ensemble holds their keys. Spans are left out, because the
    positions of batches change when an earlier batch is forgotten.
    """
    if isinstance(item, Artifact):
        return None
    if is_dataclass(item):
        return [plain_values(getattr(item, f.name)) for f in fields(item) if f.name != "spans"]
    if isinstance(item, tuple | list):
        return [plain_values(element) for element in item]
    if isinstance(item, np.ndarray) and item.dtype.kind == "f":
        numbers = np.nan_to_num(item, nan=np.inf).astype("<f8")  # storing loses a NaN's sign
        return blake2b(numbers.tobytes()).hexdigest()
    return item.tolist() if isinstance(item, np.ndarray | np.generic) else item
