"""Linking each batch of a log to those before it, and caching its lag features."""

from collections import Counter
from dataclasses import astuple, replace
from functools import partial
from typing import cast

import numpy as np

from ringwise.experts.rows import digest, row_hashes
from ringwise.log.cache import ArtifactCache
from ringwise.log.lags.entry import LagEntry
from ringwise.log.lags.history import EntityHistory, timeline_of
from ringwise.log.lags.layout import LagLayout
from ringwise.log.log import BatchInfo, Log
from ringwise.log.projection import Projection
from ringwise.tables.cells import as_text
from ringwise.tables.table import Table
from ringwise.tables.targets import Target

MOST_CLASSES = 8


def tracked_classes(log: Log) -> tuple[str, ...]:
    """Choose the classes whose shares become lag features: of two classes, only the second.

    Among many classes, those that are commonest in the earliest batches are chosen. A later batch
    then does not change the choice, which would retrain every expert.
    """
    chosen: dict[str, None] = {}
    for info in log.learned.held:
        counts = Counter(dict(zip(map(as_text, info.classes.tolist()), info.counts, strict=True)))
        chosen |= dict.fromkeys(name for name, _ in counts.most_common())
    names = sorted(list(chosen)[:MOST_CLASSES])
    return tuple(names[-1:] if len(names) <= 2 else names)


def linked(log: Log, layout: LagLayout) -> Log:
    """Give each held batch its time, and a digest that covers the held batches before it too."""
    chain = digest("lags-1", astuple(layout))
    batches, entries = list(log.batches), list[LagEntry]()
    for position, info in log.places():
        entry = cast(LagEntry, info.lags)
        chain = digest(chain, entry.own_digest, entry.checksum)
        if entry.chain != chain:
            timeline = timeline_of(entries).extended(entry.dates)
            entry = replace(entry, chain=chain, time=timeline.newest, season=timeline.season)
            batches[position] = replace(info, lags=entry, digest=entry.own_digest and chain)
        entries.append(entry)
    return replace(log, batches=tuple(batches))


def history_of(
    log: Log, projection: Projection, cache: ArtifactCache, has_batches: bool = True
) -> EntityHistory:
    """Return the history of the entities in a `linked` log."""
    entries = [cast(LagEntry, info.lags) for info in log.held]
    read = partial(_read, log.held, projection, cache) if has_batches else None
    return EntityHistory(cast(LagLayout, projection.lags), entries, cache, read)


def cache_lags(log: Log, projection: Projection, cache: ArtifactCache) -> set[str]:
    """Add the missing lag features and states of a `linked` log to `cache`. Return their keys."""
    history, keys = history_of(log, projection, cache), set()
    for position, (info, entry) in enumerate(zip(log.held, history.entries, strict=True)):
        if info.n_learned:
            keys.add(entry.features_key)
            if entry.features_key not in cache:
                table = projection.own_rows(info, cache).table
                cache[entry.features_key] = training_features(history, position, table)
    states = history.keys_to_update(len(log.held) - 1) | keys_to_predict(log, history)
    for key, state in history.states(states):
        cache[key] = state
    return keys | states


def keys_to_predict(log: Log, history: EntityHistory) -> set[str]:
    """Return the keys of the states for future rows, the newest batch and recent pending ones."""
    recent = range(len(log.held))[-history.layout.delay - 2 :]
    first = next((at for at in recent if log.held[at].n_pending), recent[-1])
    return history.keys_to_predict(first - 1)


def known_before(log: Log, position: int, periods: int) -> Log:
    """Return the batches that lie at least so many `periods` before the batch at `position`."""
    info = log.batches[position]
    if periods == 1 or not (info and info.lags):
        return log.first(position)
    latest = info.lags.time - periods
    known = (at for at, each in log.places() if each.lags and each.lags.time <= latest)
    return log.first(1 + max(known, default=-1))


def training_features(history: EntityHistory, position: int, table: Table) -> np.ndarray:
    """Compute each row's features as they would have been from a random distance."""
    layout, time = history.layout, history.entries[position].time
    cutoffs = np.full(len(table), time - 1)
    if (furthest := min(layout.horizon, time - layout.delay)) > 1:
        cutoffs -= (row_hashes(table, seed=time) % np.uint64(furthest)).astype(np.int64)
    origins = history.timeline.times.searchsorted(cutoffs, side="right") - 1
    return history.features(table, np.full(len(table), time), origins)


def _read(
    batches: list[BatchInfo], projection: Projection, cache: ArtifactCache, position: int
) -> tuple[Table, Target | None]:
    batch = (info := batches[position]).read(cache)
    return batch.aligned(info.columns, projection.schema), batch.target if info.n_learned else None
