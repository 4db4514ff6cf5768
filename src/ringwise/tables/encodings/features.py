"""The input of boosted trees and embedding networks: unscaled numbers and category codes."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat

import numpy as np

from ringwise.exceptions import require
from ringwise.kernels.binning import gather_columns
from ringwise.kernels.scaling import column_moments
from ringwise.tables.cells import STRING_KINDS, Kind
from ringwise.tables.encodings.calendar import date_pairs, with_calendar
from ringwise.tables.table import Table

UNKNOWN, BLANK, FIRST_LEVEL = range(3)
#: A date column is a time index if this share of its variance lies between the batches.
_TIME_INDEX_SHARE = 0.8
#: If a time index spans fewer days than this, its month cannot show seasonality, and is dropped.
_SEASONAL_DAYS = 440
#: Whole numbers are also treated as categories if this many values recur and cover half the rows.
_LEAST_NUMERIC_CODES = 500


@dataclass(frozen=True, eq=False)
class Features:
    """Selects the columns that vary, adds calendar features, and numbers the categories.

    Attributes
    ----------
    dates, pairs : ndarray of int64
        The arguments of `with_calendar`.
    columns : ndarray of int64
        The columns of its result that are used: the numbers, then one for each of `levels` and
        of `numeric_codes`.
    levels : tuple of tuple of str
        The categories that occurred twice or more. Their codes start at `FIRST_LEVEL`.
    numeric_codes : tuple of ndarray
        The same for columns of numbers that may be codes as well, such as a customer's number.
    is_time_index : ndarray of bool
        For each number, whether it is a date that advances from batch to batch. Future rows lie
        outside its training range, so a learner must not fit it closely.
    """

    n_columns: int
    dates: np.ndarray
    pairs: np.ndarray
    columns: np.ndarray
    levels: tuple[tuple[str, ...], ...]
    numeric_codes: tuple[np.ndarray, ...]
    is_time_index: np.ndarray

    @classmethod
    def fit(cls, table: Table, kinds: tuple[Kind, ...], batches: np.ndarray) -> "Features":
        """Fit to a table. `batches` has the batch number of each row."""
        dates = np.flatnonzero([kind == "date" for kind in kinds])
        values = with_calendar(table.values, dates, pairs := date_pairs(dates))
        counts, _, deviations = column_moments(values)
        varies = (deviations > 0) | ((counts > 0) & (counts < len(values)))
        is_text, is_time_index = np.zeros((2, len(varies)), bool)
        is_text[: len(kinds)] = [kind in STRING_KINDS for kind in kinds]
        for position, column in enumerate(dates.tolist()):
            moments = values[:, column]
            if deviations[column] > 0 and _is_time_index(moments, batches):
                is_time_index[column], days = True, np.nanmax(moments) - np.nanmin(moments)
                varies[len(kinds) + len(dates) + position] &= days > _SEASONAL_DAYS
        for column in range(len(varies) - len(pairs), len(varies)) if batches[-1] else ():
            is_time_index[column] = deviations[column] > 0 and _is_time_index(
                values[:, column], batches
            )
        numbers = np.flatnonzero(varies & ~is_text)
        known = {
            j: names
            for j in np.flatnonzero(varies & is_text).tolist()
            if (names := _common(table, j))
        }
        plain = (j for j in numbers if j < len(kinds) and kinds[j] == "number")
        numeric_codes = {j: found for j in plain if len(found := _numeric_codes(values[:, j]))}
        columns = np.array([*numbers, *known, *numeric_codes], dtype=np.int64)
        codes = tuple(known.values()), tuple(numeric_codes.values())
        return cls(len(kinds), dates, pairs, columns, *codes, is_time_index[numbers])

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def n_numbers(self) -> int:
        return len(self.is_time_index)

    @property
    def texts(self) -> range:
        """The positions of the categorical features."""
        return range(self.n_numbers, self.n_numbers + len(self.levels))

    def n_codes(self, line: int) -> int:
        """Count the possible codes of the categorical feature at this position."""
        return FIRST_LEVEL + len((*self.levels, *self.numeric_codes)[line - self.n_numbers])

    def vocabulary(self) -> dict[int, tuple[str, ...]]:
        """Return the categories that are known, by column."""
        return dict(zip(self.columns[self.texts].tolist(), self.levels, strict=True))

    def transform(self, table: Table, dtype: type = np.float64) -> np.ndarray:
        """Return a matrix of shape (width, n_rows), with one row for each feature."""
        require(table.values.shape[1] == self.n_columns, "an encoder has the wrong width")
        starts, codes = [0] * (self.n_numbers + 1), list[int]()
        for column, index in self._indexes:
            codes += chain([BLANK], map(index.get, table.levels[column], repeat(UNKNOWN)))
            starts.append(len(codes))
        starts += starts[-1:] * len(self.numeric_codes)
        X: np.ndarray = np.empty((self.width, len(table)), dtype)
        values = with_calendar(table.values, self.dates, self.pairs)
        gather_columns(values, self.columns, np.array(starts), np.array(codes, np.float64), X)
        for own, known in zip(X[self.texts.stop :], self.numeric_codes, strict=True):
            places = np.searchsorted(known[:-1], own)
            own[:] = np.where(known[places] == own, FIRST_LEVEL + places, np.isnan(own) * BLANK)
        return X

    @cached_property
    def _indexes(self) -> list[tuple[int, dict[str, int]]]:
        known = self.vocabulary().items()
        return [(j, {name: i for i, name in enumerate(names, FIRST_LEVEL)}) for j, names in known]

    def check(self) -> None:
        """Validate stored features."""
        n_values = self.n_columns + 3 * len(self.dates) + len(self.pairs)
        texts, own = self.columns[self.n_numbers :], self.n_columns
        for columns, limit in (
            (self.dates, own),
            (self.pairs, own),
            (self.columns, n_values),
            (texts, own),
        ):
            require(columns.dtype == np.int64, "an encoder is malformed")
            require(np.all((columns >= 0) & (columns < limit)), "an encoder names no column")
        require(
            self.columns.shape == (self.texts.stop + len(self.numeric_codes),), "an encoder is cut"
        )
        require(self.dates.ndim == 1 and self.pairs.shape[1:] == (2,), "an encoder is malformed")
        require(len(self.dates) or not len(self.pairs), "an encoder is malformed")


def _is_time_index(moments: np.ndarray, batches: np.ndarray) -> bool:
    """Tell whether a date mostly varies between batches. With one batch, assume that it does."""
    filled = ~np.isnan(moments)
    centred, batches = moments[filled] - moments[filled].mean(), batches[filled]
    sizes = np.bincount(batches)
    between = (np.bincount(batches, centred) ** 2 / np.maximum(sizes, 1)).sum()
    n_batches = np.count_nonzero(sizes)
    return (
        n_batches == 1 or between > _TIME_INDEX_SHARE * (1 - n_batches**-2.0) * (centred**2).sum()
    )


def _common(table: Table, column: int) -> tuple[str, ...]:
    names, codes = table.levels[column], table.values[:, column]
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    return tuple(map(names.__getitem__, np.flatnonzero(counts > 1).tolist()))


def _numeric_codes(values: np.ndarray) -> np.ndarray:
    filled = values[~np.isnan(values)]
    if not np.array_equal(filled, filled.round()) or np.ptp(filled) < _LEAST_NUMERIC_CODES:
        return filled[:0]
    distinct, counts = np.unique(filled, return_counts=True)
    recurring = counts > 1
    many = recurring.sum() >= _LEAST_NUMERIC_CODES and counts[recurring].sum() > len(values) / 2
    return distinct[recurring & many]
