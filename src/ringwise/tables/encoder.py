"""From raw rows to a matrix of numbers, with statistics fixed when the encoder is fitted."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from statistics import NormalDist
from typing import Literal

import numpy as np

from ringwise.exceptions import require
from ringwise.kernels.scaling import column_moments, even_out, scale_columns, set_indicators
from ringwise.tables.cells import Kind
from ringwise.tables.table import Table

#: "robust" standardises with tails trimmed, then bends outliers in. "ranked" goes on halfway to
#: the normal score of each value's rank, which opens up skewed columns.
Scaling = Literal["none", "standard", "robust", "ranked"]

#: The commonest categories of a column get a 0/1 column each. This bounds the width.
MAX_INDICATORS = 48
_MAX_SHARES = 8
_SHARE_FOLDS = 5
_SHARE_PRIOR_ROWS = 5.0
_ROBUST_ROWS = 2_048
_ROBUST_BEND = 4.0
_KNOT_RANKS = np.array([0.005, *np.arange(0.5, 13) / 13, 0.995])
_KNOT_SCORES = np.array([NormalDist().inv_cdf(rank) for rank in _KNOT_RANKS])


@dataclass(frozen=True, eq=False)
class CategoryCode:
    """The numbers that stand for one column's categories.

    `levels` run from commonest to rarest. The first `n_indicators` have a 0/1 column each, as has
    a blank if `flags_blank`. A column with more categories than that also gets `shares`: for each
    level, how far its class shares lie from the overall ones. Anything unseen is all zeros.
    """

    column: int
    levels: tuple[str, ...]
    n_indicators: int
    flags_blank: bool
    shares: np.ndarray

    @classmethod
    def fit(cls, table: Table, column: int, y: np.ndarray | None) -> "CategoryCode":
        names = table.levels[column]
        counts = np.bincount(table.positions(column, names), minlength=len(names) + 1)
        # Among many categories, one that occurs once is a name or an id, and teaches nothing.
        least = 1 if len(names) <= min(MAX_INDICATORS, max(4, len(table) // 2)) else 2
        order = np.argsort(-counts[:-1], kind="stable")
        levels = tuple(names[code] for code in order[counts[order] >= least].tolist())
        shares = np.zeros((len(levels), 0))
        if y is None or len(levels) <= MAX_INDICATORS:
            levels, shares = levels[:MAX_INDICATORS], shares[:MAX_INDICATORS]
        else:
            shares = _class_shares(table.positions(column, levels), _targets(y), len(levels))
        return cls(column, levels, min(len(levels), MAX_INDICATORS), bool(counts[-1]), shares)

    @property
    def width(self) -> int:
        return self.n_indicators + self.flags_blank + self.shares.shape[1]

    def indicators(self, start: int) -> dict[str | None, int]:
        """Number the 0/1 columns from `start`. None stands for a blank."""
        names = [*self.levels[: self.n_indicators], *[None] * self.flags_blank]
        return {name: column for column, name in enumerate(names, start)}

    def write_shares(self, table: Table, shares: np.ndarray, y: np.ndarray | None) -> None:
        """Fill `shares`, which holds zeros. With `y`, no row's come from its own label."""
        positions = table.positions(self.column, self.levels)
        known = (positions >= 0) & (positions < len(self.levels))
        if y is None:
            shares[known] = self.shares[positions[known]]
            return
        targets, folds = _targets(y), np.arange(len(y)) % _SHARE_FOLDS
        for fold in range(_SHARE_FOLDS):
            rest, held = folds != fold, known & (folds == fold)
            fitted = _class_shares(positions[rest], targets[rest], len(self.levels))
            shares[held] = fitted[positions[held]]


def _targets(y: np.ndarray) -> np.ndarray:
    """Return a centred 0/1 column for each of the commonest classes."""
    common = np.argsort(-np.bincount(y), kind="stable")[:_MAX_SHARES]
    targets = y[:, None] == common[: 1 if len(common) == 2 else None]
    return (targets - targets.mean(axis=0)) / np.maximum(targets.std(axis=0), 0.1)


def _class_shares(positions: np.ndarray, targets: np.ndarray, n_levels: int) -> np.ndarray:
    known = (positions >= 0) & (positions < n_levels)
    sums = np.zeros((n_levels, targets.shape[1]))
    np.add.at(sums, positions[known], targets[known])
    return sums / (np.bincount(positions[known], minlength=n_levels) + _SHARE_PRIOR_ROWS)[:, None]


@dataclass(frozen=True, eq=False)
class Encoder:
    """Scales numbers, fills and flags blanks, and codes categories.

    A date counts as four numbers: itself, its weekday, its month and its time of day. Columns
    that were blank or constant when fitting are left out, unless `scaling` is "none".

    Attributes
    ----------
    dates : ndarray of int64
        The date columns. Their three extra numbers are appended to the table's columns.
    columns, centres, factors, fills : ndarray of shape (n_numbers,)
        Output j is `(x[columns[j]] - centres[j]) * factors[j]`, or `fills[j]` for a blank.
    flagged : ndarray of int64
        The number columns that had blanks. Each gets a 0/1 column.
    bend : float
        If positive, scaled numbers are bent smoothly into (-bend, bend).
    curves : ndarray of shape (2, n_knots, n_numbers), float32
        The knots and heights that `even_out` applies after that. It may have no knots.
    """

    n_columns: int
    dates: np.ndarray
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
        """Measure `table`. Class codes `y` let columns of many categories be coded usefully."""
        dates = np.flatnonzero([kind == "date" for kind in kinds])
        values = _with_calendar(table.values, dates)
        counts, means, deviations = column_moments(values)
        usable = counts > 0
        usable[: len(kinds)] &= [kind != "category" for kind in kinds]
        flagged = np.flatnonzero((usable & (counts < len(values)))[: len(kinds)])
        columns = np.flatnonzero(usable & ((deviations > 0) | (scaling == "none")))
        centres, spreads = means[columns], deviations[columns]
        fills = np.zeros(len(columns))
        if scaling == "none":
            centres, spreads, fills = fills, np.ones(len(columns)), centres
        elif scaling != "standard":
            centres, spreads = _trimmed_moments(values, columns, centres, spreads)
        categories = tuple(
            CategoryCode.fit(table, column, y) for column, names in enumerate(table.levels) if names
        )
        bend = _ROBUST_BEND if scaling in ("robust", "ranked") else 0.0
        numbers = columns, centres, 1 / np.maximum(spreads, 1e-300), fills, flagged, bend
        plain = cls(len(kinds), dates, *numbers, np.empty((2, 0, len(columns)), np.float32), ())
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

    def transform(
        self, table: Table, dtype: type = np.float32, y: np.ndarray | None = None
    ) -> np.ndarray:
        """Return a C-ordered matrix without NaN. Pass `y` for the rows it was fitted on."""
        require(table.values.shape[1] == self.n_columns, "an encoder has the wrong width")
        out: np.ndarray = np.zeros((len(table), self.width), dtype=dtype)
        values = _with_calendar(table.values, self.dates)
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
        starts, targets = [0], list[int]()
        for code, indicators, stop in self._layout:
            targets += [indicators.get(name, -1) for name in (None, *table.levels[code.column])]
            starts.append(len(targets))
            if n_shares := code.shares.shape[1]:
                code.write_shares(table, out[:, stop - n_shares : stop], y)
        columns = [code.column for code in self.categories]
        set_indicators(table.values, np.array(columns), np.array(starts), np.array(targets), out)

    @cached_property
    def _layout(self) -> list[tuple[CategoryCode, dict[str | None, int], int]]:
        """For each category column, its 0/1 columns in the output and where its part stops."""
        first = len(self.columns) + len(self.flagged)
        bounds = pairwise(accumulate((code.width for code in self.categories), initial=first))
        return [
            (code, code.indicators(start), stop)
            for code, (start, stop) in zip(self.categories, bounds, strict=True)
        ]

    def check(self) -> None:
        """Validate a stored encoder."""
        n_values = self.n_columns + 3 * len(self.dates)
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


def _with_calendar(values: np.ndarray, dates: np.ndarray) -> np.ndarray:
    if not len(dates):
        return values
    moments = values[:, dates]
    days = np.floor(moments)
    months = np.nan_to_num(days).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    months = np.where(np.isnan(days), np.nan, months % 12)
    return np.ascontiguousarray(np.hstack([values, (days + 3) % 7, months, moments - days]))


def _trimmed_moments(
    values: np.ndarray, columns: np.ndarray, means: np.ndarray, deviations: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Measure again with each tail's last 2% pulled in, where that leaves any spread."""
    ordered = np.sort(values[:: 1 + len(values) // _ROBUST_ROWS, columns], axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0) - 1, 0)
    each = np.arange(len(columns))
    clipped = np.clip(ordered, ordered[last // 50, each], ordered[last - last // 50, each])
    _, centres, spreads = column_moments(np.ascontiguousarray(clipped))
    return np.where(spreads > 0, centres, means), np.where(spreads > 0, spreads, deviations)


def _normal_scores(scaled: np.ndarray) -> np.ndarray:
    """Pair some quantiles of each column with their normal scores. Equal ones share the mean."""
    knots = np.sort(scaled, axis=0)[(_KNOT_RANKS * len(scaled)).astype(np.intp)]
    equal = knots[:, None] == knots
    heights = (equal * _KNOT_SCORES[:, None]).sum(axis=1) / equal.sum(axis=1)
    return np.array([knots, heights], dtype=np.float32)
