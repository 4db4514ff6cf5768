"""Choosing a few reference rows that represent a larger sample."""

import numpy as np

from ringwise.tables.table import Table


def herd(points: np.ndarray, count: int) -> np.ndarray:
    """Pick `count` points one by one, keeping their mean near that of all (Welling, 2009).

    A point is picked more than once only if there are too few.
    """
    centred = points - points.mean(axis=0)
    total, uses, chosen = np.zeros(points.shape[1]), np.zeros(len(points), int), []
    for _ in range(count):
        distances = np.where(uses > uses.min(), np.inf, np.square(centred + total).sum(axis=1))
        chosen.append(row := int(distances.argmin()))
        total += centred[row]
        uses[row] += 1
    return np.array(chosen)


def rough_effects(table: Table, outputs: np.ndarray) -> np.ndarray:
    """Guess how far each cell moves `outputs`, from each column's correlation with them."""
    centred = outputs - outputs.mean()
    columns = np.array([_as_numbers(table, j, centred) for j in range(len(table.levels))])
    slopes = np.abs(np.mean(columns * centred, axis=1)) + 0.1 * centred.std()
    return columns.T * slopes


def _as_numbers(table: Table, column: int, outputs: np.ndarray) -> np.ndarray:
    """Standardise a number's rank, or a category's mean output."""
    _, codes, counts = np.unique(table.values[:, column], return_inverse=True, return_counts=True)
    if table.levels[column]:
        numbers = (np.bincount(codes, outputs) / (counts + 2))[codes]
    else:
        numbers = (np.cumsum(counts) - counts / 2)[codes]
    return (numbers - numbers.mean()) / (numbers.std() or 1.0)
