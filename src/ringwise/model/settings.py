"""An estimator's settings, checked and in the form that deriving a model needs."""

from collections.abc import Collection
from dataclasses import dataclass, fields, is_dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ringwise.ensembles.base import Trainer
from ringwise.exceptions import InputError
from ringwise.experts.rows import digest
from ringwise.log.lags.layout import LagLayout
from ringwise.model.tasks import Task
from ringwise.tables.cells import Kind
from ringwise.tables.constraints import NO_CONSTRAINTS, ConstraintOptions, Constraints
from ringwise.tables.estimator import check_number
from ringwise.tables.schema import Schema

#: The largest `outcome_delay` and `horizon`.
_MOST_BATCHES = 1_000


class LagOptions(NamedTuple):
    """The parameters `entity_columns`, `outcome_delay` and `horizon`."""

    entities: Any = None
    delay: int = 0
    horizon: int = 1

    @classmethod
    def checked(cls, entities: Any, delay: Any, horizon: Any) -> "LagOptions":
        """Check the parameters. The entities become a list, or None if there are none."""
        check_number("outcome_delay", delay, 0, _MOST_BATCHES, whole=True)
        check_number("horizon", horizon, 1, _MOST_BATCHES, whole=True)
        entities = [entities] if isinstance(entities, str | Integral) else entities
        if not isinstance(entities, Collection | None):
            raise InputError(f"entity_columns must be a list of columns, not {entities!r}.")
        return cls(None if entities is None else [*entities] or None, int(delay), int(horizon))

    def layout(
        self, schema: Schema, constraints: Constraints, has_classes: bool
    ) -> LagLayout | None:
        """Return the lag features that these options call for, if any.

        The exposure column gets no lag features. A date with a monotone constraint is not used to
        place a row in time. Its lag features would change with it, and could break the constraint.
        """
        if not schema.entities and (self.delay, self.horizon) == (0, 1):
            return None
        kinds: list[Kind] = [*schema.kinds]
        for column in constraints.columns:
            if column == constraints.exposure or kinds[column] == "date":
                kinds[column] = "blank"
        classes, times = () if has_classes else None, (self.delay, self.horizon)
        return LagLayout(tuple(kinds), schema.entities, classes, *times, constraints.exposure)


@dataclass(frozen=True)
class Settings:
    """The checked parameters of an estimator.

    `categorical`, `id_column` and `text` are as the user gave them. `Schema.under` applies them.
    """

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

    def digest(self, declared: np.ndarray | None) -> str:
        """Return a digest of the trainer, and of the classes that the user has `declared`."""
        return digest(identity(self.trainer), identity(declared))


def identity(setting: Any) -> Any:
    """Reduce a trainer, or any part of one, to plain values that can be digested."""
    if hasattr(setting, "identity"):
        return setting.identity
    if is_dataclass(setting):
        return [identity(getattr(setting, field.name)) for field in fields(setting)]
    if isinstance(setting, tuple | list):
        return [identity(item) for item in setting]
    return setting.tolist() if isinstance(setting, np.ndarray | np.generic) else setting
