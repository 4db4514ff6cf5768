"""Advice about entities: when to use lag features, and when labels are later than expected."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from ringwise.exceptions import option
from ringwise.experts.rows import row_hashes
from ringwise.log.cache import ArtifactCache
from ringwise.log.lags.prediction import too_many_pending
from ringwise.log.log import BatchInfo, Log
from ringwise.log.projection import Projection
from ringwise.monitoring.screening import Alert
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table

_TOLD = "entities recur"
_LEAST_ENTITIES = 20
#: Columns name entities if they identify this share of a batch's rows, and the second share of
#: those rows have an entity of the batch before.
_DISTINCT_SHARE, _RECURRING_SHARE = 0.98, 0.5
_MOST_PAIRED = 6


def review(log: Log, projection: Projection, cache: ArtifactCache) -> tuple[Log, list[Alert]]:
    """Look at the newest batch. Return the log, which remembers what was said, and any advice."""
    if projection.lags and projection.lags.entities:
        return log, _late_labels(log, projection.lags.delay)
    n_batches = len(log.held)
    is_due = n_batches > 1 and n_batches.bit_count() == 1  # so that this costs next to nothing
    if not is_due or any(_TOLD in info.flags for info in log.filled):
        return log, []
    if not (names := _recurring_columns(log.held[-2:], projection.schema, cache)):
        return log, []
    newest = log.held[-1]
    message = (
        f"The same values of {' and '.join(map(repr, names))} recur from batch to batch. To learn "
        f"from the history of each, retrain with {option('entity_columns={!r}', names)}."
    )
    told = replace(newest, flags=(*newest.flags, _TOLD))
    return log.put(log.held_positions[-1], told), [Alert("", message)]


def _late_labels(log: Log, delay: int) -> list[Alert]:
    """The newest batch may always be pending. The `delay` says how many before it may be too."""
    first = 1 + max((at for at, info in enumerate(log.held) if info.n_learned), default=-1)
    if (n_before := len(log.held) - first - 1) <= delay:
        return []
    return [Alert("", too_many_pending(log.held[first].name, delay, n_before))]


def _recurring_columns(pair: list[BatchInfo], schema: Schema, cache: ArtifactCache) -> list[str]:
    """Find ids, a category or two categories that identify rows and recur in two batches."""
    categories = [at for at, kind in enumerate(schema.kinds) if kind == "category"]
    if not (categories or schema.id_column):
        return []
    before, now = (info.read(cache) for info in pair)
    if (
        schema.id_column
        and before.ids
        and now.ids
        and _recur(*map(row_hashes, (before.ids, now.ids)))
    ):
        return [schema.id_column]
    tables = before.aligned(pair[0].columns, schema), now.aligned(pair[1].columns, schema)
    dates = [at for at, kind in enumerate(schema.kinds) if kind == "date"]
    varied = sorted(categories, key=lambda at: -len(tables[1].levels[at]))[:_MOST_PAIRED]
    for columns in [*combinations(varied, 1), *combinations(varied, 2)]:
        earlier, later = (_hashes(table, list(columns)) for table in tables)
        is_panel = len(columns) == 1 and any(_is_grid(tables[1], columns[0], at) for at in dates)
        if (is_panel or _identify_rows(later)) and _recur(earlier, later):
            return [schema.names[at] for at in sorted(columns)]
    return []


def _hashes(table: Table, columns: list[int]) -> np.ndarray:
    return row_hashes(Table(table.values[:, columns], tuple(table.levels[at] for at in columns)))


def _identify_rows(hashes: np.ndarray) -> bool:
    return len(np.unique(hashes)) >= _DISTINCT_SHARE * len(hashes)


def _is_grid(table: Table, category: int, date: int) -> bool:
    """Tell whether most categories have one row on most dates."""
    n_cells = len(table.levels[category]) * len(np.unique(table.values[:, date]))
    return 2 * len(table) >= n_cells and _identify_rows(_hashes(table, [category, date]))


def _recur(earlier: np.ndarray, later: np.ndarray) -> bool:
    is_known = np.isin(later, earlier)
    return bool(is_known.mean() >= _RECURRING_SHARE and len(np.unique(later)) >= _LEAST_ENTITIES)
