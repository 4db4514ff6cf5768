"""Scaling and one-hot encoding, for the learners that need a dense numeric matrix."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from statistics import NormalDist
from typing import Literal

import numpy as np

from ringwise.exceptions import require
from ringwise.kernels.scaling import column_moments, even_out, scale_columns, set_indicators
from ringwise.tables.cells import STRING_KINDS, Kind
from ringwise.tables.encodings.calendar import date_pairs, with_calendar
from ringwise.tables.table import Table

#: "robust" standardises by winsorised moments, and then squashes outliers. "ranked" also moves each
#: value halfway to the normal score of its rank, which reduces skew.
Scaling = Literal["none", "standard", "robust", "ranked"]

#: At most this many of a column's commonest categories are one-hot encoded.
MAX_INDICATORS = 48
#: The limit on one-hot columns for the whole table. Rarer categories are only target encoded.
_ALL_INDICATORS = 320
_MAX_SHARES = 8
_SHARE_FOLDS = 5
_SHARE_PRIOR_ROWS = 5.0
_ROBUST_ROWS = 2_048
_ROBUST_BEND = 4.0
_KNOT_RANKS = np.array([0.005, *np.arange(0.5, 13) / 13, 0.995])
_KNOT_SCORES = np.array([NormalDist().inv_cdf(rank) for rank in _KNOT_RANKS])


@dataclass(frozen=True, eq=False)
class CategoryCode:
    """The encoding of one categorical column.

    `levels` are sorted from commonest to rarest. The first `n_indicators` are one-hot encoded, and
    so is a blank if `flags_blank`. A column with more categories also gets a target encoding,
    `shares`: for each level, its smoothed class shares minus the overall ones. An unknown category
    is encoded as zeros.
    """

    column: int
    levels: tuple[str, ...]
    n_indicators: int
    flags_blank: bool
    shares: np.ndarray

    @classmethod
    def fit(
        cls, table: Table, column: int, targets: np.ndarray | None, most: int
    ) -> "CategoryCode":
        """Fit a column. At most `most` of its categories are one-hot encoded."""
        names = table.levels[column]
        counts = np.bincount(table.positions(column, names), minlength=len(names) + 1)
        # Among many categories, one that occurs once is probably a name or an id. Drop it.
        least = 1 if len(names) <= min(MAX_INDICATORS, max(4, len(table) // 2)) else 2
        order = np.argsort(-counts[:-1], kind="stable")
        levels = tuple(names[code] for code in order[counts[order] >= least].tolist())
        shares = np.zeros((len(levels), 0))
        if targets is None or len(levels) <= most:
            levels, shares = levels[:most], shares[:most]
        else:
            shares = _class_shares(table.positions(column, levels), targets, len(levels))
        return cls(column, levels, min(len(levels), most), bool(counts[-1]), shares)

    @property
    def width(self) -> int:
        return self.n_indicators + self.flags_blank + self.shares.shape[1]

    @cached_property
    def _index(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.levels)}

    def lookup(self, table: Table) -> list[int]:
        """Find each of the table's categories among `levels`, or -1."""
        return list(map(self._index.get, table.levels[self.column], repeat(-1)))

    def write_shares(
        self, positions: np.ndarray, shares: np.ndarray, targets: np.ndarray | None
    ) -> None:
        """Write the target encoding into `shares`. With `targets`, it is out-of-fold."""
        known = positions >= 0
        if targets is None:
            shares[known] = self.shares[positions[known]]
            return
        n_rows, size = len(targets), len(self.levels)
        cells = (np.arange(n_rows) % _SHARE_FOLDS * size + positions)[known]
        counts, *sums = (
            np.bincount(cells, own[known], _SHARE_FOLDS * size).reshape(_SHARE_FOLDS, size)
            for own in (np.ones(n_rows), *targets.T)
        )
        others = counts.sum(axis=0) - counts + _SHARE_PRIOR_ROWS
        for output, own in enumerate(sums):
            shares[known, output] = ((own.sum(axis=0) - own) / others).ravel()[cells]


def _most_indicators(table: Table) -> int:
    sizes, limits = np.array(list(map(len, table.levels))), np.arange(1, MAX_INDICATORS + 1)
    return max(int(np.sum(np.minimum(sizes, limits[:, None]).sum(axis=1) <= _ALL_INDICATORS)), 1)


def _targets(y: np.ndarray) -> np.ndarray:
    """Return a standardised indicator column for each of the commonest classes."""
    common = np.argsort(-np.bincount(y), kind="stable")[:_MAX_SHARES]
    targets = y[:, None] == common[: 1 if len(common) == 2 else None]
    return (targets - targets.mean(axis=0)) / np.maximum(targets.std(axis=0), 0.1)


def _class_shares(positions: np.ndarray, targets: np.ndarray, n_levels: int) -> np.ndarray:
    known = (positions >= 0) & (positions < n_levels)
    sums = np.column_stack(
        [np.bincount(positions[known], own[known], n_levels) for own in targets.T]
    )
    return sums / (np.bincount(positions[known], minlength=n_levels) + _SHARE_PRIOR_ROWS)[:, None]


@dataclass(frozen=True, eq=False)
class Encoder:
    """Scales numbers, imputes and flags missing values, and encodes categories.

    A date gives four numbers: its day number, weekday, month and time of day. Each pair of dates
    also gives its difference. Columns that were blank or constant in the training data are left
    out, unless `scaling` is "none".

    Attributes
    ----------
    dates, pairs : ndarray of int64
        The arguments of `with_calendar`. The other attributes refer to columns of its result.
    columns, centres, factors, fills : ndarray of shape (n_numbers,)
        Output j is `(x[columns[j]] - centres[j]) * factors[j]`, or `fills[j]` for a blank.
    flagged : ndarray of int64
        The number columns that had blanks. Each gets a 0/1 column.
    bend : float
        If positive, scaled numbers are squashed smoothly into (-bend, bend).
    curves : ndarray of shape (2, n_knots, n_numbers), float32
        The knots and heights that `even_out` applies after that. It may have no knots.
    """

    n_columns: int
    dates: np.ndarray
    pairs: np.ndarray
    columns: np.ndarray
    centres: np.ndarray
    factors: np.ndarray
    fills: np.ndarray
    flagged: np.ndarray
    bend: float
    curves: np.ndarray
    categories: tuple[CategoryCode, ...]

    @classmethod
    def fit(
        cls,
        table: Table,
        kinds: tuple[Kind, ...],
        scaling: Scaling = "standard",
        y: np.ndarray | None = None,
    ) -> "Encoder":
        """Fit to `table`. With class codes `y`, columns of many categories are target encoded."""
        dates = np.flatnonzero([kind == "date" for kind in kinds])
        values = with_calendar(table.values, dates, pairs := date_pairs(dates))
        counts, means, deviations = column_moments(values)
        usable = counts > 0
        usable[: len(kinds)] &= [kind not in STRING_KINDS for kind in kinds]
        flagged = np.flatnonzero((usable & (counts < len(values)))[: len(kinds)])
        columns = np.flatnonzero(usable & ((deviations > 0) | (scaling == "none")))
        centres, spreads = means[columns], deviations[columns]
        fills = np.zeros(len(columns))
        if scaling == "none":
            centres, spreads, fills = fills, np.ones(len(columns)), centres
        elif scaling != "standard":
            centres, spreads = _trimmed_moments(values, columns, centres, spreads)
        most, targets = _most_indicators(table), None if y is None else _targets(y)
        categories = tuple(
            CategoryCode.fit(table, column, targets, most)
            for column, names in enumerate(table.levels)
            if names
        )
        bend = _ROBUST_BEND if scaling in ("robust", "ranked") else 0.0
        numbers = columns, centres, 1 / np.maximum(spreads, 1e-300), fills, flagged, bend
        plain = cls(
            len(kinds), dates, pairs, *numbers, np.empty((2, 0, len(columns)), np.float32), ()
        )
        if scaling != "ranked":
            return replace(plain, categories=categories)
        sample = Table(table.values[:: 1 + len(table) // _ROBUST_ROWS].copy(), table.levels)
        curves = _normal_scores(plain.transform(sample)[:, : len(columns)])
        return replace(plain, curves=curves, categories=categories)

    @cached_property
    def width(self) -> int:
        """The number of output columns. At least one, so that learners always have an input."""
        n_numbers = len(self.columns) + len(self.flagged)
        return max(1, n_numbers + sum(code.width for code in self.categories))

    def vocabulary(self) -> dict[int, tuple[str, ...]]:
        """Return the categories that are known, by column."""
        return {code.column: code.levels for code in self.categories}

    def transform(
        self, table: Table, dtype: type = np.float32, y: np.ndarray | None = None
    ) -> np.ndarray:
        """Return a C-ordered matrix without NaN. For the training rows, pass their `y`."""
        require(table.values.shape[1] == self.n_columns, "an encoder has the wrong width")
        out: np.ndarray = np.zeros((len(table), self.width), dtype=dtype)
        values = with_calendar(table.values, self.dates, self.pairs)
        scale_columns(
            values,
            self.columns,
            self.centres,
            self.factors,
            self.fills,
            self.bend,
            self.flagged,
            out,
        )
        if self.curves.size:
            even_out(self.curves[0], self.curves[1], out)
        if self.categories:
            self._write_categories(table, out, y)
        return out

    def _write_categories(self, table: Table, out: np.ndarray, y: np.ndarray | None) -> None:
        starts, places, first = [0], list[int](), len(self.columns) + len(self.flagged)
        targets = None if y is None else _targets(y)
        for code in self.categories:
            found, n_own, stop = code.lookup(table), code.n_indicators, first + code.width
            places.append(first + n_own if code.flags_blank else -1)
            places += [first + position if 0 <= position < n_own else -1 for position in found]
            starts.append(len(places))
            if n_shares := code.shares.shape[1]:
                cells = np.fmax(table.values[:, code.column], -1).astype(np.intp)
                positions = np.array([*found, -1])[cells]
                code.write_shares(positions, out[:, stop - n_shares : stop], targets)
            first = stop
        columns = [code.column for code in self.categories]
        set_indicators(table.values, np.array(columns), np.array(starts), np.array(places), out)

    def check(self) -> None:
        """Validate a stored encoder."""
        n_values = self.n_columns + 3 * len(self.dates) + len(self.pairs)
        require(self.pairs.shape[1:] == (2,) and np.isin(self.pairs, self.dates).all(), "bad dates")
        limits = (self.dates, self.n_columns), (self.columns, n_values), (self.flagged, n_values)
        for indices, limit in limits:
            require(indices.dtype == np.int64 and indices.ndim == 1, "an encoder is malformed")
            require(np.all((indices >= 0) & (indices < limit)), "an encoder names no column")
        for numbers in (self.centres, self.factors, self.fills):
            require(numbers.shape == self.columns.shape, "an encoder's scales are incomplete")
            require(numbers.dtype == np.float64, "an encoder's scales are not numbers")
        curves = self.curves
        require(curves.ndim == 3 and curves.shape[::2] == (2, len(self.columns)), "bad curves")
        for code in self.categories:
            require(0 <= code.column < self.n_columns, "an encoder names no column")
            require(0 <= code.n_indicators <= len(code.levels) == len(code.shares), "a bad code")


def _trimmed_moments(
    values: np.ndarray, columns: np.ndarray, means: np.ndarray, deviations: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return means and deviations winsorised at 2%, unless that leaves a column constant."""
    ordered = np.sort(values[:: 1 + len(values) // _ROBUST_ROWS, columns], axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0) - 1, 0)
    each = np.arange(len(columns))
    clipped = np.clip(ordered, ordered[last // 50, each], ordered[last - last // 50, each])
    _, centres, spreads = column_moments(np.ascontiguousarray(clipped))
    return np.where(spreads > 0, centres, means), np.where(spreads > 0, spreads, deviations)


def _normal_scores(scaled: np.ndarray) -> np.ndarray:
    """Pair quantiles of each column with their normal scores. Tied quantiles get the mean."""
    knots = np.sort(scaled, axis=0)[(_KNOT_RANKS * len(scaled)).astype(np.intp)]
    equal = knots[:, None] == knots
    heights = (equal * _KNOT_SCORES[:, None]).sum(axis=1) / equal.sum(axis=1)
    return np.array([knots, heights], dtype=np.float32)
