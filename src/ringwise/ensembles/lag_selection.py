"""Choosing the lag features that help, by training on earlier batches and scoring later ones."""

from dataclasses import replace

import numpy as np

from ringwise.experts.boosting.recipes import History, validation_losses
from ringwise.experts.rows import Rows
from ringwise.log.lags.layout import LagLayout
from ringwise.log.log import BatchInfo, Log
from ringwise.tables.cells import Kind
from ringwise.tables.table import Table

SELECTION_ROWS = 20_000
_LEAST_ROWS = 300
_VALIDATION_SHARE = 0.25
#: The z-scores that a gain in validation loss must reach. An entity's past outcomes and its
#: category usually help, so they are dropped only on evidence. Other columns must earn a place.
_TO_DROP_CATEGORY, _TO_DROP_OUTCOMES, _TO_ADD_COLUMNS = 2.5, 0.5, 1.0
#: So many columns are always tried. Further ones must be clearly related to the residuals.
_LEAST_COLUMNS, _MOST_COLUMNS = 6, 24
_BINS, _CLEAR_CHI_SQUARE = 8, 32.0


def selection_batches(log: Log, layout: LagLayout) -> list[BatchInfo]:
    """Return the batches on which the features are chosen for experts of `log`.

    The first batches have no history and are left out. The choice is made again when the others
    number 2, 3, 4, 6, 8, 12 and so on, so its cost per batch falls as the log grows.
    """
    batches = log.held[1 + layout.delay :]
    step = 1 << max(len(batches).bit_length() - 2, 0)
    return batches[: len(batches) // step * step]


def select_features(
    parts: list[Rows], layout: LagLayout, kinds: tuple[Kind, ...], seed: int
) -> np.ndarray:
    """Return a mask of the columns to train on. `parts` has a sample of each batch, in order."""
    of_entities, of_columns = layout.mask("outcome", "presence"), layout.mask("past", "change")
    sources = np.where(of_columns, layout.owners, -1)
    if len(parts) < 2 or sum(map(len, parts)) < _LEAST_ROWS:
        return ~of_columns | (len(np.unique(sources[of_columns])) <= _LEAST_COLUMNS)
    is_entity = np.isin(np.arange(len(sources)), layout.entities)
    search = _Search(parts, kinds, seed, ~of_columns)
    search.consider(search.chosen & ~is_entity, _TO_DROP_CATEGORY)
    search.consider(search.chosen & ~of_entities, _TO_DROP_OUTCOMES)
    promising = _promising_columns(search.validation_values, search.residuals, sources)
    search.consider(search.chosen | np.isin(sources, promising), _TO_ADD_COLUMNS)
    return search.chosen


def only_columns(rows: Rows, chosen: np.ndarray) -> Rows:
    """Blank the other columns. Every encoder leaves out a column that is blank throughout."""
    levels = (
        names if is_chosen else ()
        for names, is_chosen in zip(rows.table.levels, chosen, strict=True)
    )
    return replace(rows, table=Table(np.where(chosen, rows.table.values, np.nan), tuple(levels)))


class _Search:
    """Trains on the earlier batches with several sets of columns, and keeps the best set."""

    def __init__(
        self, parts: list[Rows], kinds: tuple[Kind, ...], seed: int, chosen: np.ndarray
    ) -> None:
        rows, batches = Rows.concat(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))
        self._history, self._kinds, self._seed = (
            History(rows, batches, rows.each_weight),
            kinds,
            seed,
        )
        first_batch = max(batches[int(len(rows) * (1 - _VALIDATION_SHARE))], 1)
        self._first = int(np.searchsorted(batches, first_batch))
        self.validation_values = rows.table.values[self._first :]
        self.chosen = chosen
        self._losses, self.residuals = self._validated(chosen)

    def consider(self, columns: np.ndarray, least_z: float) -> None:
        """Switch to other columns if the z-score of their gain is above `least_z`."""
        if np.array_equal(columns, self.chosen):
            return
        losses, residuals = self._validated(columns)
        gains = self._losses.astype(np.float64) - losses
        if gains.sum() > least_z * gains.std() * np.sqrt(len(gains)):
            self.chosen, self._losses, self.residuals = columns, losses, residuals

    def _validated(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        history = self._history._replace(rows=only_columns(self._history.rows, columns))
        return validation_losses(history, self._kinds, self._first, self._seed)


def _promising_columns(values: np.ndarray, residuals: np.ndarray, sources: np.ndarray) -> list[int]:
    """Return the table's columns whose lag features explain most of the residuals."""
    scores: dict[int, float] = {}
    for feature in np.flatnonzero(sources >= 0):
        own = values[:, feature]
        if len(filled := np.sort(own[~np.isnan(own)])) and filled[0] < filled[-1]:
            column = int(sources[feature])
            scores[column] = max(scores.get(column, 0), _chi_square(own, filled, residuals))
    ranked = sorted(scores, key=lambda column: -scores[column])[:_MOST_COLUMNS]
    clear = [column for column in ranked if scores[column] > _CLEAR_CHI_SQUARE]
    return ranked[: max(len(clear), _LEAST_COLUMNS)]


def _chi_square(values: np.ndarray, ordered: np.ndarray, residuals: np.ndarray) -> float:
    """Measure how much the mean residual differs between quantile bins of a feature."""
    edges = ordered[np.arange(1, _BINS) * len(ordered) // _BINS]
    bins = np.where(
        np.isnan(values),
        2 * _BINS,
        edges.searchsorted(values, "right") + edges.searchsorted(values),
    )
    statistics = []
    for own in residuals - residuals.mean(axis=1, keepdims=True):
        statistics.append(np.sum(np.bincount(bins, own) ** 2 / (np.bincount(bins, own**2) + 1e-30)))
    return float(max(statistics))
