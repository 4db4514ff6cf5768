"""Predicting a learned batch with only what would have been known when it was predicted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ringwise.ensembles.base import Ensemble
from ringwise.log.lags.layout import LagLayout
from ringwise.log.lags.linking import known_before
from ringwise.log.log import Log
from ringwise.tables.labels import merge_classes
from ringwise.tables.table import Table
from ringwise.tables.targets import n_outputs, output_columns


def logs_before(learned: Log, position: int, lags: LagLayout | None) -> list[Log]:
    """Return what had been learned when rows of a batch were 1, 2, ... periods ahead.

    The list ends at the horizon, or where nothing had been learned yet. It may be empty.
    """
    delay, horizon = (lags.delay, lags.horizon) if lags else (0, 1)
    logs = (known_before(learned, position, delay + ahead) for ahead in range(1, horizon + 1))
    return [log for log in logs if log.held]


@dataclass(frozen=True)
class Forecasts:
    """Predicts each row by the ensemble from as many periods before as the row lay ahead.

    `ensembles` has one for each distance from 1. The last column of a table holds the distance.
    """

    ensembles: tuple[Ensemble, ...]

    @cached_property
    def classes(self) -> np.ndarray:
        first = self.ensembles[0].classes
        return merge_classes(each.classes for each in self.ensembles) if len(first) else first

    def outputs(self, table: Table) -> np.ndarray:
        outputs = np.zeros((len(table), n_outputs(self.classes)))
        distances = table.values[:, -1].clip(1, len(self.ensembles))
        for distance, ensemble in enumerate(self.ensembles, 1):
            if len(rows := np.flatnonzero(distances == distance)):
                columns = output_columns(ensemble.classes, self.classes)
                outputs[np.ix_(rows, columns)] = ensemble.outputs(table.part(rows))
        return outputs


def as_known(ensembles: Sequence[Ensemble]) -> Ensemble | Forecasts:
    """Return what predicts a batch, given the ensemble of each of its `logs_before`."""
    return ensembles[0] if len(ensembles) == 1 else Forecasts(tuple(ensembles))
