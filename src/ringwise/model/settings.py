"""An estimator's settings, checked and in the form that deriving a model needs."""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from ringwise.ensembles.base import Trainer
from ringwise.model.tasks import Task
from ringwise.tables.constraints import NO_CONSTRAINTS, ConstraintOptions


class LagOptions(NamedTuple):
    """The parameters `entity_columns`, `outcome_delay` and `horizon`."""

    entities: Any = None
    delay: int = 0
    horizon: int = 1


@dataclass(frozen=True)
class Settings:
    """`categorical`, `id_column` and `text` are as the user gave them. See `Schema.under`."""

    task: Task
    trainer: Trainer
    seed: int
    max_batches: int | None = None
    n_jobs: int | None = None
    categorical: Any = None
    id_column: str | int | None = None
    lags: LagOptions | None = None
    text: Any = None
    constraints: ConstraintOptions = NO_CONSTRAINTS


def identity(setting: Any) -> Any:
    """Reduce a trainer, or any part of one, to plain values that can be digested."""
    if hasattr(setting, "identity"):
        return setting.identity
    if is_dataclass(setting):
        return [identity(getattr(setting, field.name)) for field in fields(setting)]
    if isinstance(setting, tuple | list):
        return [identity(item) for item in setting]
    return setting.tolist() if isinstance(setting, np.ndarray | np.generic) else setting
