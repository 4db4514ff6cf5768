"""What the columns of a table look like, in a few numbers each."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ringwise.exceptions import require
from ringwise.tables.cells import Kind, as_text
from ringwise.tables.table import Table

#: A larger table is described by a random sample of this many rows.
PROFILED_ROWS = 4_096
_QUANTILES = 32
_MOST_LEVELS = 1_000
LEAST_FOR_SIZE = 10


class Column(NamedTuple):
    """One column of one table.

    Attributes
    ----------
    n_filled : float
    blank : float
        The share of rows without a value.
    sameness : float
        The chance that two filled rows hold the same value.
    size : float
        The median magnitude of the numbers other than 0. NaN if they are few.
    rises : float
        1 if it grows from row to row, like a counter or a clock.
    quantiles : ndarray
        Evenly spaced numbers in sorted order. NaN for categories.
    shares : dict
        The commonest categories' shares of the filled rows, in falling order.
    """

    n_filled: float
    blank: float
    sameness: float
    size: float
    rises: float
    quantiles: np.ndarray
    shares: dict[str, float]


_N_FIGURES = Column._fields.index("quantiles")


@dataclass(frozen=True, eq=False)
class Profile:
    """A table's columns, packed for storing.

    `figures` has a line per column, with its single numbers and then its quantiles. `shares` runs
    through the `levels` of all columns.
    """

    n_rows: int
    figures: np.ndarray
    levels: tuple[tuple[str, ...], ...]
    shares: np.ndarray

    @classmethod
    def of(cls, table: Table) -> "Profile":
        values = table.values[spread_rows(len(table), PROFILED_ROWS)].T.copy()
        steps, filled = np.diff(values), (~np.isnan(values)).sum(axis=1)
        rises = ~(steps < 0).any(axis=1) & ((steps > 0).sum(axis=1) >= LEAST_FOR_SIZE)
        values.sort()
        magnitudes = np.sort(np.where(values == 0, np.nan, np.abs(values)))
        n_sized = (~np.isnan(magnitudes)).sum(axis=1)
        sizes = np.where(n_sized >= LEAST_FOR_SIZE, _quantiles(magnitudes, n_sized, 1).T, np.nan)
        quantiles = _quantiles(values, filled, _QUANTILES)
        quantiles[[bool(names) for names in table.levels]] = np.nan
        blank = 1 - filled / values.shape[1]
        figures = np.column_stack([filled, blank, _sameness(values, filled), *sizes, rises])
        counted = [_commonest(table, column) for column in range(len(values))]
        levels, shares = zip(*counted, strict=True)
        return cls(len(table), np.hstack([figures, quantiles]), levels, np.concatenate(shares))

    @cached_property
    def columns(self) -> list[Column]:
        shares = iter(self.shares.tolist())
        singles, quantiles = self.figures[:, :_N_FIGURES].tolist(), self.figures[:, _N_FIGURES:]
        return [
            Column._make([*own, points, dict(zip(names, shares, strict=False))])
            for own, points, names in zip(singles, quantiles, self.levels, strict=True)
        ]

    def check(self) -> None:
        """Validate a stored profile."""
        require(self.figures.shape == (len(self.levels), _N_FIGURES + _QUANTILES), "a bad profile")
        require(self.shares.shape == (sum(map(len, self.levels)),), "a bad profile")


def spread_rows(n_rows: int, size: int) -> np.ndarray:
    """Pick up to `size` positions, in order. An even stride could keep step with the rows."""
    if n_rows <= size:
        return np.arange(n_rows)
    offsets = np.arange(size) * (np.sqrt(5) - 1) / 2 % 1
    edges = np.arange(size + 1) * n_rows // size
    return edges[:-1] + (offsets * np.diff(edges)).astype(np.intp)


def number_as_text(value: float, kind: Kind) -> str:
    """Spell a table's number, or its days since 1970.

    >>> number_as_text(3.0, "number"), number_as_text(1.0, "date"), number_as_text(1.5, "date")
    ('3', '1970-01-02', '1970-01-02 12:00:00')
    """
    if kind != "date":
        return as_text(value)
    moment = np.datetime64(round(value * 86_400), "s")
    return str(moment).replace("T", " ").removesuffix(" 00:00:00")


def _quantiles(ordered: np.ndarray, filled: np.ndarray, count: int) -> np.ndarray:
    places = filled[:, None] * (2 * np.arange(count) + 1) // (2 * count)
    return np.take_along_axis(ordered, places, axis=1)


def _sameness(ordered: np.ndarray, filled: np.ndarray) -> np.ndarray:
    places = np.arange(1, ordered.shape[1])
    starts = np.maximum.accumulate(np.where(ordered[:, 1:] == ordered[:, :-1], 0, places), axis=1)
    pairs = (places - starts).sum(axis=1)
    return np.where(filled > 1, 2 * pairs / np.maximum(filled * (filled - 1), 1), 1)


def _commonest(table: Table, column: int) -> tuple[tuple[str, ...], np.ndarray]:
    if not (names := table.levels[column]):
        return (), np.empty(0)
    codes = table.values[:, column]
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    order = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_LEVELS)]
    return tuple(names[code] for code in order.tolist()), counts[order] / max(counts.sum(), 1)
