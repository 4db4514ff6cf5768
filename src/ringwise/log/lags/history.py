"""Replaying a log's batches in order, to find each entity's history at any point in time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ringwise.exceptions import require, warn
from ringwise.log.cache import ArtifactCache
from ringwise.log.lags.entry import LagEntry
from ringwise.log.lags.layout import EntityState, LagLayout, Sources
from ringwise.log.lags.timeline import Timeline
from ringwise.tables.table import Table
from ringwise.tables.targets import Target

#: Returns the batch at a position: all its rows, and its target unless it waits for labels.
Reader = Callable[[int], tuple[Table, Target | None]]


class _Positions(NamedTuple):
    """For each state in `Sources`, the position of the last batch that it includes, or -1."""

    columns: int
    outcomes: int
    year_before: int = -1
    year_before_outcomes: int = -1


@dataclass(eq=False)
class EntityHistory:
    """Computes lag features from the states that a cache has, and replays batches for the others.

    A *state* is a snapshot of every entity's running statistics after some batch. A row's *origin*
    is the position of the newest batch that it may see. The row sees the columns up to that batch.
    It sees the outcomes of the batches that lie at least `layout.delay` periods before that one.

    Attributes
    ----------
    entries : sequence of LagEntry
        One for each held batch. Positions refer to this sequence.
    read : callable or None
        None if the batches are not available, as in an exported model.
    """

    layout: LagLayout
    entries: Sequence[LagEntry]
    cache: ArtifactCache
    read: Reader | None
    _replayed: dict[str, EntityState] = field(default_factory=dict, init=False)

    @cached_property
    def timeline(self) -> Timeline:
        return timeline_of(self.entries)

    def copy(self) -> "EntityHistory":
        """Return the same history, without the states that were replayed."""
        return EntityHistory(self.layout, self.entries, self.cache, self.read)

    def features(
        self,
        table: Table,
        times: np.ndarray,
        origins: np.ndarray,
        sources: Callable[[int, int], Sources] | None = None,
    ) -> np.ndarray:
        """Return the lag features of rows that lie at `times`, with shape (n_rows, n_features).

        `sources` may replace the method of that name, for example to remember its results.
        """
        observed, sources = self.layout.observe(table), sources or self.sources
        if len(table) == 1 or not (np.ptp(times) or np.ptp(origins)):
            return self.layout.compute(observed, sources(int(times[0]), int(origins[0])))
        features = np.empty((len(table), len(self.layout.features)), np.float32)
        order = np.lexsort((times, origins))
        starts = 1 + np.flatnonzero(np.diff(times[order]) | np.diff(origins[order]))
        for rows in np.split(order, starts):
            own = sources(int(times[rows[0]]), int(origins[rows[0]]))
            features[rows] = self.layout.compute(observed.take(rows), own)
        return features

    def sources(self, time: int, origin: int) -> Sources:
        """Gather the states for rows at one time and origin."""
        positions = self._positions(time, origin)
        year_before_outcomes, year_before, outcomes = map(self._outcomes, positions[:0:-1])
        entry = self.entries[origin] if origin >= 0 else None
        return Sources(
            time,
            entry.season if entry else 0,
            time - entry.time if entry else 1,
            self._columns(origin),
            outcomes,
            year_before,
            year_before_outcomes,
        )

    def keys_to_predict(self, first_origin: int) -> set[str]:
        """Return the keys of the states for any rows whose origin is `first_origin` or later."""
        keys = set()
        for origin in range(max(first_origin, 0), len(self.entries)):
            entry = self.entries[origin]
            keys.add(entry.columns_key)
            for distance in range(1, self.layout.horizon + 1):
                positions = self._positions(entry.time + distance, origin)[1:]
                keys.update(self.entries[at].outcomes_key for at in positions if at >= 0)
        return keys

    def keys_to_update(self, newest: int) -> set[str]:
        """Return the keys of the states that spare a replay when a recent batch changes."""
        delay = self.layout.delay
        n_columns = self.layout.horizon + delay + 2
        n_outcomes = n_columns + delay + self.entries[newest].season
        recent = self.entries[max(newest + 1 - n_outcomes, 0) : newest + 1]
        return {e.outcomes_key for e in recent} | {e.columns_key for e in recent[-n_columns:]}

    def states(self, keys: Iterable[str]) -> Iterator[tuple[str, EntityState]]:
        """Yield those of the states with these keys that the cache lacks."""
        missing = {key for key in keys if key not in self.cache}
        for position, entry in enumerate(self.entries):
            if entry.outcomes_key in missing:
                yield entry.outcomes_key, self._outcomes(position)
            if entry.columns_key in missing:
                yield entry.columns_key, self._columns(position)

    def _positions(self, time: int, origin: int) -> _Positions:
        if origin < 0:
            return _Positions(-1, -1)
        entry, last_until = self.entries[origin], self.timeline.last_until
        known_until, season = entry.time - self.layout.delay, entry.season
        if not season or time - season > known_until or time - entry.time > self.layout.horizon:
            return _Positions(origin, last_until(known_until))
        moments = known_until, time - season, known_until - season
        return _Positions(origin, *map(last_until, moments))

    def _columns(self, position: int) -> EntityState:
        return self._state(position, "columns_key", self.layout.no_columns)

    def _outcomes(self, position: int) -> EntityState:
        return self._state(position, "outcomes_key", self.layout.no_outcomes)

    def _has(self, key: str) -> bool:
        return key in self._replayed or key in self.cache

    def _state(self, position: int, key_name: str, empty: EntityState) -> EntityState:
        if position < 0:
            return empty
        if not self._has(key := getattr(self.entries[position], key_name)):
            if self.read is None:
                warn(
                    "Some rows lie further in the past than this exported copy has history for, so "
                    "their entities are treated as new. Predict them with the model that the copy "
                    "was exported from."
                )
                return empty
            self._replay(position, self.read)
        state = self._replayed.get(key) or self.cache[key]
        require(
            isinstance(state, EntityState) and state.is_like(empty),
            "its entities' history is malformed",
        )
        return state

    def _replay(self, last: int, read: Reader) -> None:
        """Compute the states up to the batch at `last`, from the latest states before it."""
        start = last
        while start and not (
            self._has(self.entries[start - 1].columns_key)
            and self._has(self.entries[start - 1].outcomes_key)
        ):
            start -= 1
        layout = self.layout
        columns, outcomes = self._columns(start - 1), self._outcomes(start - 1)
        for position in range(start, last + 1):
            entry, (table, target) = self.entries[position], read(position)
            observed = layout.observe(table)
            columns = layout.with_columns(columns, entry.time, observed)
            if target is not None:
                outcomes = layout.with_outcomes(outcomes, entry.time, observed, table, target)
            self._replayed |= {entry.columns_key: columns, entry.outcomes_key: outcomes}
            older = {e.columns_key for e in self.entries[:position]}
            older |= {e.outcomes_key for e in self.entries[:position]}
            for key in (older - self.keys_to_update(position)) & self._replayed.keys():
                del self._replayed[key]


def timeline_of(entries: Sequence[LagEntry]) -> Timeline:
    """Return the timeline of batches whose times are known."""
    if not entries:
        return Timeline()
    times = np.array([entry.time for entry in entries], np.int64)
    return Timeline(times, np.array([entry.dates for entry in entries]))
