"""Profiles: the distribution of each column of a table, in a few numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ringwise.exceptions import require
from ringwise.metrics.base import effective_rows
from ringwise.tables.cells import Kind, as_text
from ringwise.tables.table import Table
from ringwise.tables.text import word_shares

#: A larger table is profiled on a sample of this many rows.
PROFILED_ROWS = 4_096
N_QUANTILES = 32
#: A column's typical size is unknown if it has fewer numbers other than 0 than this.
LEAST_FOR_SIZE = 10
_MOST_LEVELS = 1_000
#: Words are counted in this many texts.
_MOST_TEXTS = 1_000


class ColumnProfile(NamedTuple):
    """The distribution of one column of one table.

    Attributes
    ----------
    n_filled : float
        The effective number of rows that have a value.
    blank : float
        The share of rows without a value.
    sameness : float
        The probability that two filled rows hold the same value.
    size : float
        The median magnitude of the numbers other than 0, or NaN if there are too few. For a text
        column, the length of the longest text.
    rises : float
        1 if the column increases from row to row, like a counter or a time stamp, and else 0.
    quantiles : ndarray
        Evenly spaced quantiles. For a text column they are those of the lengths, and for a
        categorical column they are NaN.
    shares : dict
        The commonest categories' shares of the filled rows, the largest first. For a text column,
        the commonest words' shares of all words.
    """

    n_filled: float
    blank: float
    sameness: float
    size: float
    rises: float
    quantiles: np.ndarray
    shares: dict[str, float]


#: One column in each of some recent batches, the oldest first.
Past = Sequence[ColumnProfile]
_N_FIGURES = ColumnProfile._fields.index("quantiles")


@dataclass(frozen=True, eq=False)
class Profile:
    """The profiles of all columns of a table, packed into arrays for storing.

    Attributes
    ----------
    n_rows : int
        The effective number of rows.
    figures : ndarray
        A line for each column: the single numbers of its `ColumnProfile`, then its quantiles.
    shares : ndarray
        The shares of the `levels` of all columns, one column after another.
    unweighted : Profile or None
        If the rows have sample weights, the profile that they would have without them.
    """

    n_rows: int
    figures: np.ndarray
    levels: tuple[tuple[str, ...], ...]
    shares: np.ndarray
    unweighted: "Profile | None" = None

    @classmethod
    def of(
        cls, table: Table, kinds: Sequence[Kind] = (), weights: np.ndarray | None = None
    ) -> "Profile":
        """Profile a table. Its `kinds` are needed only if it has text or vector columns."""
        if weights is not None and np.ptp(weights) > 0:
            return cls._weighted(table, kinds, weights)
        table = table.first_columns(len(kinds)) if kinds else table  # lag features are left out
        values = table.values[spread_rows(len(table), PROFILED_ROWS)].T.copy()
        steps, filled = np.diff(values), (~np.isnan(values)).sum(axis=1)
        rises = ~(steps < 0).any(axis=1) & ((steps > 0).sum(axis=1) >= LEAST_FOR_SIZE)
        values.sort()
        magnitudes = np.sort(np.where(values == 0, np.nan, np.abs(values)))
        n_sized = (~np.isnan(magnitudes)).sum(axis=1)
        sizes = np.where(n_sized >= LEAST_FOR_SIZE, _quantiles(magnitudes, n_sized, 1).T, np.nan)
        quantiles = _quantiles(values, filled, N_QUANTILES)
        quantiles[[bool(names) for names in table.levels]] = np.nan
        blank = 1 - filled / values.shape[1]
        figures = np.column_stack([filled, blank, _sameness(values, filled), *sizes, rises])
        counted = []
        for column, names in enumerate(table.levels):
            kind = kinds[column] if kinds else None
            if kind == "text" and filled[column]:
                texts = [names[int(code)] for code in values[column, : filled[column]]]
                lengths = np.sort([list(map(len, texts))])
                quantiles[column] = _quantiles(lengths, filled[[column]], N_QUANTILES)
                figures[column, ColumnProfile._fields.index("size")] = lengths.max()
                counted.append(_commonest_words(texts))
            else:
                counted.append(((), np.empty(0)) if kind == "vector" else _commonest(table, column))
        levels, shares = zip(*counted, strict=True)
        return cls(len(table), np.hstack([figures, quantiles]), levels, np.concatenate(shares))

    @classmethod
    def _weighted(cls, table: Table, kinds: Sequence[Kind], weights: np.ndarray) -> "Profile":
        """Profile a sample in which each row occurs in proportion to its weight."""
        n_rows = max(round(effective_rows(weights)), 1)
        profile = cls.of(table.take(weighted_rows(weights, PROFILED_ROWS)), kinds)
        profile.figures[:, 0] *= min(n_rows / PROFILED_ROWS, 1)
        return replace(profile, n_rows=n_rows, unweighted=cls.of(table, kinds))

    @cached_property
    def columns(self) -> list[ColumnProfile]:
        shares, singles = iter(self.shares.tolist()), self.figures[:, :_N_FIGURES].tolist()
        quantiles = _in_single_precision(self.figures[:, _N_FIGURES:])
        return [
            ColumnProfile._make([*own, points, dict(zip(names, shares, strict=False))])
            for own, points, names in zip(singles, quantiles, self.levels, strict=True)
        ]

    def check(self) -> None:
        """Validate a stored profile."""
        require(self.figures.shape == (len(self.levels), _N_FIGURES + N_QUANTILES), "a bad profile")
        require(self.shares.shape == (sum(map(len, self.levels)),), "a bad profile")
        require(isinstance(self.unweighted, Profile | None), "a bad profile")


def pooled_quantiles(past: Past) -> np.ndarray:
    """Return the quantiles of all batches, sorted. Each batch counts equally."""
    return np.sort(np.concatenate([column.quantiles for column in past]))


def pooled_shares(past: Past) -> dict[str, float]:
    """Return each category's mean share over the batches, the largest first."""
    pool: dict[str, float] = {}
    for column in past:
        for name, share in column.shares.items():
            pool[name] = pool.get(name, 0) + share / len(past)
    return dict(sorted(pool.items(), key=lambda pair: -pair[1]))


def spread_rows(n_rows: int, size: int) -> np.ndarray:
    """Pick up to `size` ascending positions, one from each of `size` equal runs of rows.

    The position within a run varies, because a fixed stride could match a cycle in the rows.
    """
    if n_rows <= size:
        return np.arange(n_rows)
    edges = np.arange(size + 1) * n_rows // size
    return edges[:-1] + (_offsets(size) * np.diff(edges)).astype(np.intp)


def weighted_rows(weights: np.ndarray, size: int) -> np.ndarray:
    """Pick `size` ascending positions, each row about as often as its share of the weight."""
    ends = np.cumsum(weights)
    return ends.searchsorted((np.arange(size) + _offsets(size)) / size * ends[-1], "right")


def number_as_text(value: float, kind: Kind) -> str:
    """Format a table's number. A date is given as days since 1970.

    >>> number_as_text(3.0, "number"), number_as_text(1.0, "date"), number_as_text(1.5, "date")
    ('3', '1970-01-02', '1970-01-02 12:00:00')
    """
    if kind != "date":
        return as_text(value)
    moment = np.datetime64(round(value * 86_400), "s")
    return str(moment).replace("T", " ").removesuffix(" 00:00:00")


def _offsets(size: int) -> np.ndarray:
    """Return the golden-ratio sequence, which covers 0 to 1 evenly and has no period."""
    return np.arange(size) * (np.sqrt(5) - 1) / 2 % 1


def _in_single_precision(values: np.ndarray) -> np.ndarray:
    """Round to the digits of float32, so that a number equals its float32 copy."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(fractions.astype(np.float32).astype(np.float64), exponents)


def _quantiles(ordered: np.ndarray, filled: np.ndarray, count: int) -> np.ndarray:
    places = filled[:, None] * (2 * np.arange(count) + 1) // (2 * count)
    return np.take_along_axis(ordered, places, axis=1)


def _sameness(ordered: np.ndarray, filled: np.ndarray) -> np.ndarray:
    places = np.arange(1, ordered.shape[1])
    starts = np.maximum.accumulate(np.where(ordered[:, 1:] == ordered[:, :-1], 0, places), axis=1)
    pairs = (places - starts).sum(axis=1)
    return np.where(filled > 1, 2 * pairs / np.maximum(filled * (filled - 1), 1), 1)


def _commonest_words(texts: Sequence[str]) -> tuple[tuple[str, ...], np.ndarray]:
    shares = word_shares((texts[at] for at in spread_rows(len(texts), _MOST_TEXTS)), _MOST_LEVELS)
    return tuple(shares), np.array(list(shares.values()), float)


def _commonest(table: Table, column: int) -> tuple[tuple[str, ...], np.ndarray]:
    if not (names := table.levels[column]):
        return (), np.empty(0)
    codes = table.values[:, column]
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    order = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_LEVELS)]
    return tuple(names[code] for code in order.tolist()), counts[order] / max(counts.sum(), 1)
