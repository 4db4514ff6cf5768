"""The population stability index of each column, also called the characteristic stability index."""

import numpy as np

from ringwise.model.model import Model
from ringwise.monitoring.prediction_drift import psi_of_shares
from ringwise.tables.table import Table

_RECENT_BATCHES, _ROWS_OF_EACH = 3, 7_000
_N_BINS = 10


def column_stability(model: Model, table: Table) -> dict[str, float]:
    """Compare the numbers and categories of `table` with those of the last batches.

    Sample weights are ignored. A copy that can only predict has no batches, and gives nothing.
    """
    if model.predicts_only:
        return {}
    recent = model.log.learned.held[-_RECENT_BATCHES:]
    rows = (model.projection.own_rows(info, model.cache).lowest(_ROWS_OF_EACH) for info in recent)
    both = Table.concat(
        [table.first_columns(len(model.schema.names)), *(each.table for each in rows)]
    )
    return {
        column.name: _psi(both.values[:, at], len(table), column.kind == "category")
        for at, column in enumerate(model.schema.features)
        if column.kind in ("number", "category") and not column.is_entity
    }


def _psi(cells: np.ndarray, n_new: int, is_category: bool) -> float:
    """The bins are the old cells' deciles or commonest categories, and one bin for blanks."""
    old = cells[n_new:][~np.isnan(cells[n_new:])]
    if is_category:
        codes, counts = np.unique(old, return_counts=True)
        bins = np.full(len(cells), _N_BINS)
        for position, code in enumerate(codes[np.argsort(-counts, kind="stable")[:_N_BINS]]):
            bins[cells == code] = position
    else:
        shares = np.arange(1, _N_BINS) / _N_BINS
        edges = np.unique(np.quantile(old, shares, method="inverted_cdf")) if len(old) else old
        bins = edges.searchsorted(cells)
    bins[np.isnan(cells)] = _N_BINS + 1
    _, bins = np.unique(bins, return_inverse=True)
    now, before = (
        np.bincount(own, minlength=bins.max() + 1) + 0.5 for own in np.split(bins, [n_new])
    )
    return psi_of_shares(now / now.sum(), before / before.sum())
