"""Deciding where in time new rows lie, and appending their lag features."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ringwise.exceptions import InputError, option, warn
from ringwise.log.lags.entry import checksum
from ringwise.log.lags.history import EntityHistory
from ringwise.log.lags.layout import Sources
from ringwise.log.lags.timeline import Timeline
from ringwise.log.log import BatchInfo
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table

_FURTHEST = 1_000_000
#: A few stray dates beyond the horizon get no warning.
_STRAY_SHARE = 0.1
_REMEMBERED_SOURCES = 64
_ENDS_IN_MONTH = re.compile(r"(?<!\d)\d{4}-(0[1-9]|1[0-2])$")


class RowsAhead(NamedTuple):
    """A user's table, and the argument `ahead` that says where its rows lie."""

    X: Any
    ahead: Any


class Moments(NamedTuple):
    """The time of each of some rows, and the batches that they may see."""

    times: np.ndarray
    timeline: Timeline


def read_ahead(ahead: Any, n_rows: int) -> np.ndarray:
    """Check the argument `ahead`, and return a whole number for each row."""
    values = np.asarray(ahead)
    is_numeric = values.dtype.kind in "iuf" and bool(np.all(np.abs(values) <= _FURTHEST))
    if not is_numeric or np.any(values != np.round(values)):
        raise InputError(f"{option('ahead')} takes whole numbers of batches, not {ahead!r}.")
    if values.shape not in ((), (n_rows,)):
        raise InputError(f"X has {n_rows} rows, but ahead has the shape {values.shape}.")
    return np.broadcast_to(values.astype(np.int64), n_rows)


@dataclass(frozen=True, eq=False)
class Lagger:
    """Appends lag features to the rows that a model is asked about. `batches` are the held ones."""

    history: EntityHistory
    batches: list[BatchInfo]
    _sources: dict[tuple[int, int], Sources] = field(default_factory=dict, init=False)

    def names(self, schema: Schema) -> list[str]:
        """Name the lag features in plain words."""
        period = self.history.timeline.period_name
        if period == "batch" and all(_ENDS_IN_MONTH.search(info.name) for info in self.batches):
            period = "month"
        target = schema.target or "outcome"
        target += " per unit" * (self.history.layout.exposure is not None)
        names = dict.fromkeys(schema.names)
        for name, *_ in self.history.layout.named(schema.names, target, period):
            while name in names:
                name += " (lag)"
            names[name] = None
        return list(names)[len(schema.names) :]

    def located(self, tables: Iterable[Table], ahead: Any) -> Iterator[tuple[Table, Moments]]:
        """Yield the parts of one table, each with where its rows lie in time.

        `ahead` is None, a number, or an array with a number for each row of all the parts.
        """
        timeline, start = self.history.timeline, 0
        if ahead is None and self._pending:
            tables, timeline = self._matched(iter(tables))
        for table in tables:
            if ahead is None:
                times = timeline.times_of(table.values.take(self.history.layout.dates, 1))
                if len(timeline) < len(self.batches):
                    times = np.maximum(times, timeline.newest + 1)
            else:
                own = ahead[start : start + len(table)] if np.ndim(ahead) else ahead
                times = np.full(len(table), timeline.newest) + own
            start += len(table)
            yield table, Moments(times, timeline)

    def extended(self, table: Table, moments: Moments) -> Table:
        """Return a table with its lag features as further columns."""
        times, timeline = moments
        origins, latest = timeline.times.searchsorted(times) - 1, times.argmax()
        self._check_distance(times, int(times[latest]), timeline)
        self._check_outcomes(int(origins[latest]))
        history = self.history.copy()  # threads must not share the states of a replay
        sources = partial(self._remembered, history)
        return table.with_numbers(history.features(table, times, origins, sources))

    def _remembered(self, history: EntityHistory, time: int, origin: int) -> Sources:
        if (sources := self._sources.get((time, origin))) is None:
            if len(self._sources) >= _REMEMBERED_SOURCES:
                self._sources.clear()
            sources = self._sources[time, origin] = history.sources(time, origin)
        return sources

    @cached_property
    def _pending(self) -> list[tuple[int, BatchInfo]]:
        return [(at, info) for at, info in enumerate(self.batches) if info.n_pending]

    def _matched(self, tables: Iterator[Table]) -> tuple[Iterable[Table], Timeline]:
        """If the rows are exactly those of a pending batch, return the timeline from before it.

        The rows then get the features that they got before the batch was learned.
        """
        timeline, seen, n_rows = self.history.timeline, [], 0
        most = max(info.n_rows for _, info in self._pending)
        for table in tables:
            seen.append(table)
            if (n_rows := n_rows + len(table)) > most:
                return chain(seen, tables), timeline
        for position, info in reversed(self._pending):
            if info.n_rows == n_rows and self.history.entries[position].checksum == checksum(seen):
                return seen, timeline.first(position)
        return seen, timeline

    def _check_distance(self, times: np.ndarray, latest: int, timeline: Timeline) -> None:
        horizon, furthest = self.history.layout.horizon, latest - timeline.newest
        if furthest > horizon and np.mean(times > timeline.newest + horizon) > _STRAY_SHARE:
            remedy = "check how far ahead the rows are meant to lie."
            # Training for a distance needs two batches that lie so far apart.
            if furthest <= timeline.newest:
                remedy = f"retrain: {option('model.set_params(horizon={}).rebuild()', furthest)}"
            warn(
                f"Some rows lie {furthest} batches ahead, but the model is trained for up to "
                f"{horizon}, so their predictions are less reliable. Learn the batches in between, "
                f"or {remedy}"
            )

    @cached_property
    def _first_waiting(self) -> int:
        """The position after the newest batch that has labels."""
        return 1 + max((at for at, info in enumerate(self.batches) if info.n_learned), default=-1)

    def _check_outcomes(self, origin: int) -> None:
        if origin >= self._first_waiting and self.history.layout.entities:
            entries, delay = self.history.entries, self.history.layout.delay
            if (needed := 1 + entries[origin].time - entries[self._first_waiting].time) > delay:
                warn(too_many_pending(self.batches[self._first_waiting].name, delay, needed))


def too_many_pending(name: str, delay: int, needed: int) -> str:
    """Say that the labels of batch `name` are later than the outcome delay allows."""
    return (
        f"Batch {name!r} still has no labels, but with an outcome delay of {delay} the model "
        "expects them by now. Predictions for later rows are less reliable without them. Label "
        f"that batch. If labels are always this late, retrain: "
        f"{option('model.set_params(outcome_delay={}).rebuild()', needed)}"
    )
