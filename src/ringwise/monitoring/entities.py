"""Advice about entities: when to use lag features, and when labels are later than expected."""

from itertools import combinations

import numpy as np

from ringwise.exceptions import option
from ringwise.experts.rows import row_hashes
from ringwise.log.cache import ArtifactCache
from ringwise.log.lags.prediction import too_many_pending
from ringwise.log.log import Log
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table

_LEAST_ENTITIES = 20
#: Columns look like an entity if at least this share of a batch's rows have distinct values in
#: them.
_DISTINCT_SHARE = 0.98
#: This share of the rows must also have a value that was in the batch before.
_RECURRING_SHARE = 0.5
_MOST_PAIRED = 6


def late_labels(log: Log, delay: int) -> str | None:
    """Warn if more than `delay` batches before the newest are pending. The newest always may be."""
    first = 1 + max((at for at, info in enumerate(log.held) if info.n_learned), default=-1)
    if (n_before := len(log.held) - first - 1) <= delay:
        return None
    return too_many_pending(log.held[first].name, delay, n_before)


def advice(names: list[str]) -> str:
    """Say that columns recur, and name the setting that would make use of that."""
    return (
        f"The same values of {' and '.join(map(repr, names))} recur from batch to batch. With "
        f"{option('entity_columns={!r}', names)}, the model would learn from each one's earlier "
        "rows."
    )


def recurring_in_log(log: Log, schema: Schema, cache: ArtifactCache) -> list[str]:
    """Find ids or categories that look like entities in the newest two batches."""
    if "category" not in schema.kinds and not schema.id_column:
        return []
    first, second = log.held[-2:]
    before, now = first.read(cache), second.read(cache)
    if schema.id_column and before.ids and now.ids and recur(before.ids, now.ids):
        return [schema.id_column]
    tables = before.aligned(first.columns, schema), now.aligned(second.columns, schema)
    return recurring_categories(*tables, schema)


def recurring_categories(before: Table, now: Table, schema: Schema) -> list[str]:
    """Find one or two categories that identify the rows of a batch, and were in the one before."""
    categories = [at for at, kind in enumerate(schema.kinds) if kind == "category"]
    dates = [at for at, kind in enumerate(schema.kinds) if kind == "date"]
    varied = sorted(categories, key=lambda at: -len(now.levels[at]))[:_MOST_PAIRED]
    for columns in [*combinations(varied, 1), *combinations(varied, 2)]:
        earlier, later = _only(before, columns), _only(now, columns)
        is_panel = len(columns) == 1 and any(_is_grid(now, columns[0], at) for at in dates)
        if (is_panel or _identifies_rows(later)) and recur(earlier, later):
            return [schema.names[at] for at in sorted(columns)]
    return []


def recur(earlier: Table, later: Table) -> bool:
    """Tell whether `later` has many distinct rows, and most of its rows are in `earlier` too."""
    hashes = row_hashes(later)
    is_known = np.isin(hashes, row_hashes(earlier))
    return bool(is_known.mean() >= _RECURRING_SHARE and len(np.unique(hashes)) >= _LEAST_ENTITIES)


def _only(table: Table, columns: tuple[int, ...]) -> Table:
    return Table(table.values.take(columns, 1), tuple(table.levels[at] for at in columns))


def _identifies_rows(table: Table) -> bool:
    return len(np.unique(row_hashes(table))) >= _DISTINCT_SHARE * len(table)


def _is_grid(table: Table, category: int, date: int) -> bool:
    """Tell whether most categories have one row on most dates."""
    n_cells = len(table.levels[category]) * len(np.unique(table.values[:, date]))
    return 2 * len(table) >= n_cells and _identifies_rows(_only(table, (category, date)))
