"""Estimating Shapley values for any model, from its predictions alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ringwise.tables.table import Table

#: The most predictions on one path. This keeps the cost linear in the number of columns.
_MOST_STEPS = 36
#: With at most this many columns, each reference gets two paths.
_FEW_COLUMNS = 16


@dataclass(frozen=True, eq=False)
class PermutationShapley:
    """Turns reference rows into the explained row one column at a time, in random `orders`.

    Each column is credited with the change in the prediction when it is replaced, so the effects
    add up for any model. A long path is not predicted at every step. Instead, the stretch with the
    largest change is halved repeatedly, and the columns of a remaining stretch share its change.

    All rows use the same paths, so a row's effects do not depend on the other rows.

    Attributes
    ----------
    starts : Table
        The reference row of each path.
    orders : ndarray of shape (n_paths, n_columns)
    """

    predict: Callable[[Table], np.ndarray]
    starts: Table
    orders: np.ndarray

    @classmethod
    def of(
        cls, predict: Callable[[Table], np.ndarray], references: Table, seed: int
    ) -> "PermutationShapley":
        n_columns, random = len(references.levels), np.random.RandomState(seed)
        starts = np.repeat(np.arange(len(references)), 2 if n_columns <= _FEW_COLUMNS else 1)
        forwards = [random.permutation(n_columns) for _ in starts[::2]]
        # An order and its reverse put every column once before and once after every other.
        orders = np.array([way for order in forwards for way in (order, order[::-1])])
        return cls(predict, references.take(starts), orders[: len(starts)])

    def effects(self, table: Table, explained: np.ndarray) -> np.ndarray:
        """Return effects with the shape of `table`, on the output `explained[i]` for row i."""
        (n_paths, n_columns), both = self.orders.shape, Table.concat([self.starts, table])
        rows, paths = np.divmod(np.arange(len(table) * n_paths), n_paths)
        start, end, outputs = both.values[paths], both.values[n_paths + rows], explained[rows]
        # Columns that already have the row's value go last, where they need no prediction.
        same = (start == end) | (np.isnan(start) & np.isnan(end))
        ranks = np.argsort(self.orders, axis=1)[paths] + n_columns * same
        steps = np.argsort(np.argsort(ranks, axis=1), axis=1)
        # levels[i, s] is the prediction after s steps of path i, or NaN while that is unknown.
        is_done = np.arange(n_columns + 1) >= np.sum(~same, axis=1, keepdims=True)
        levels = np.where(is_done, self.predict(table)[rows, outputs, None], np.nan)
        levels[:, 0] = self.predict(self.starts)[paths, outputs]
        for _ in range(_MOST_STEPS):
            unfinished, middles = _next_steps(levels)
            if not len(unfinished):
                break
            mixed = np.where(
                steps[unfinished] < middles[:, None], end[unfinished], start[unfinished]
            )
            predicted = self.predict(Table(mixed, both.levels))
            levels[unfinished, middles] = predicted[np.arange(len(mixed)), outputs[unfinished]]
        first, last, changes = _stretches(levels)
        shares = np.take_along_axis(changes / (last - first), steps, axis=1)
        return shares.reshape(len(table), n_paths, n_columns).cumsum(axis=1)[:, -1] / n_paths


def _stretches(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each step, find the known predictions before and after it, and their difference."""
    known, positions = ~np.isnan(levels), np.arange(levels.shape[1])
    first = np.maximum.accumulate(np.where(known, positions, 0), axis=1)[:, :-1]
    backwards = np.where(known, positions, positions[-1])[:, :0:-1]
    last = np.minimum.accumulate(backwards, axis=1)[:, ::-1]
    return first, last, np.take_along_axis(levels, last, 1) - np.take_along_axis(levels, first, 1)


def _next_steps(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the unfinished paths, and for each the middle step of its largest change."""
    unfinished = np.flatnonzero(np.isnan(levels).any(axis=1))
    first, last, changes = _stretches(levels[unfinished])
    largest = np.where(last - first > 1, np.abs(changes), -1).argmax(axis=1)
    return unfinished, (first + last)[np.arange(len(unfinished)), largest] // 2
