"""The history of the entities in a backtest: lag features for boosting, and naive forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator

from ringwise.log.cache import ArtifactCache
from ringwise.log.lags.entry import LagEntry
from ringwise.log.lags.history import EntityHistory
from ringwise.log.lags.layout import LagLayout
from ringwise.log.lags.linking import MOST_CLASSES, training_features
from ringwise.log.lags.running import RunningMeans
from ringwise.log.lags.timeline import Timeline, date_ranges
from ringwise.model.settings import LagOptions
from ringwise.reading.frames import as_frame
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table
from ringwise.tables.targets import Target, n_outputs

NAIVE_MEANINGS = {
    "last-value": "Naive: the entity's last known outcome",
    "entity-mean": "Naive: the mean of the entity's known outcomes",
    "year-before": "Naive: the entity's outcome a year before, or else its last known one",
}


class NaiveForecast(BaseEstimator):
    """One of `NAIVE_MEANINGS`. It learns nothing, and `Panel.naive` gives its predictions."""

    def __init__(self, rule: str) -> None:
        self.rule = rule


@dataclass(frozen=True, eq=False)
class Panel:
    """All batches of a backtest. An *origin* is the position of the newest batch that is known."""

    schema: Schema
    tables: Sequence[Table]
    targets: Sequence[Target]
    options: LagOptions

    @classmethod
    def of(cls, frames: Sequence[Any], targets: Sequence[Target], options: LagOptions) -> "Panel":
        """Read the batches. All `targets` must have the same classes."""
        schema = Schema.infer(frames[0], entities=options.entities, text=None)
        for X in frames[1:]:
            schema = schema.settle(X)
        return cls(schema, list(map(schema.read, frames)), targets, options)

    @cached_property
    def history(self) -> EntityHistory:
        names, (_, delay, horizon) = self.targets[0].class_names, self.options
        classes = tuple(names[-1:] if len(names) == 2 else names[:MOST_CLASSES]) or None
        layout = LagLayout(self.schema.kinds, self.schema.entities, classes, delay, horizon)
        timeline, entries = Timeline(), []
        for position, table in enumerate(self.tables):
            timeline = timeline.extended(dates := date_ranges(table.values[:, layout.dates]))
            entries.append(LagEntry("", 0, dates, str(position), timeline.newest, timeline.season))
        return EntityHistory(layout, entries, ArtifactCache(), self._read)

    @property
    def times(self) -> np.ndarray:
        return self.history.timeline.times

    @property
    def spans_a_year(self) -> bool:
        return bool(0 < self.history.timeline.season <= self.times[-1])

    def lagged(self, position: int, origin: int | None = None) -> pl.DataFrame:
        """Return a batch with its lag features: as seen from `origin`, or else as for training."""
        table, history = self.tables[position], self.history
        if origin is None:
            features = training_features(history, position, table)
        else:
            times, origins = (np.full(len(table), each) for each in (self.times[position], origin))
            features = history.features(table, times, origins)
        frame = as_frame(table, self.schema)
        prefix = max(frame.columns, key=len)  # longer names cannot collide with a column
        return frame.hstack([pl.Series(f"{prefix}{j}", own) for j, own in enumerate(features.T)])

    def naive(self, rule: str, position: int, origin: int) -> np.ndarray:
        """Return a naive forecast of a batch. A new entity gets the mean of all outcomes so far."""
        keys, timeline = self._keys[position], self.history.timeline
        known = timeline.last_until(self.times[origin] - self.options.delay)
        own = self._means[known].lookup(keys)
        forecast = own.means[:, 0] if rule == "entity-mean" else own.last
        moment = self.times[position] - self.history.entries[origin].season
        if rule == "year-before" and 0 <= (before := timeline.last_until(moment)) <= known:
            then = self._means[before].lookup(keys)
            forecast = np.where(then.seen == moment, then.last, forecast)
        return np.where(np.isnan(forecast), self._overall_means[known], forecast)

    def _read(self, position: int) -> tuple[Table, Target]:
        return self.tables[position], self.targets[position]

    @cached_property
    def _keys(self) -> list[np.ndarray]:
        return [self.history.layout.observe(table).keys[0] for table in self.tables]

    @cached_property
    def _means(self) -> list[RunningMeans]:
        """The plain means of each entity's outcomes, after each batch."""
        states = [RunningMeans.empty((np.inf,), n_outputs(self.targets[0].classes))]
        for time, keys, target in zip(self.times, self._keys, self.targets, strict=True):
            outcomes = target.perfect_outputs(target.classes)
            states.append(states[-1].updated(time, keys, outcomes, target.each_weight))
        return states[1:]

    @cached_property
    def _overall_means(self) -> np.ndarray:
        """The mean of all outcomes, after each batch."""
        sums = [(y.perfect_outputs(y.classes).T * y.each_weight).sum(axis=1) for y in self.targets]
        weights = [[target.each_weight.sum()] for target in self.targets]
        return np.cumsum(sums, axis=0) / np.cumsum(weights, axis=0)
