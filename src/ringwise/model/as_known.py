"""Scoring a stored batch with only the data that was available before it."""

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
    """Return the labelled batches that were available 1, 2, ... periods before a batch.

    Any outcome delay is allowed for. The list ends at the horizon, or where nothing had been
    learned yet. It may be empty.
    """
    delay, horizon = (lags.delay, lags.horizon) if lags else (0, 1)
    logs = (known_before(learned, position, delay + ahead) for ahead in range(1, horizon + 1))
    return [log for log in logs if log.held]


@dataclass(frozen=True)
class Forecasts:
    """Predicts each row with the ensemble that existed when the row was forecast.

    The last column of a table says how many periods ahead a row lay. `ensembles` has one ensemble
    for each of those distances, starting at 1.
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
    """Combine the ensembles of `logs_before` into one predictor for the batch."""
    return ensembles[0] if len(ensembles) == 1 else Forecasts(tuple(ensembles))
