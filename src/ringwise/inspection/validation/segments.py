"""Dividing rows into segments by the values of a column."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.monitoring.profiles import number_as_text
from ringwise.tables.cells import Kind
from ringwise.tables.dates import as_days, in_time_order

BLANK = "(blank)"


class Segment(NamedTuple):
    """The positions of the `rows` whose `column` has one `value`, which is None for blank cells.

    For all rows together, `column` is None too.
    """

    column: str | None
    value: str | None
    rows: np.ndarray

    @property
    def name(self) -> str:
        return "all rows" if self.column is None else BLANK if self.value is None else self.value


class Bins(NamedTuple):
    """Numbers and times with more than `most_values` distinct values are cut into `n_ranges`."""

    n_ranges: int
    most_values: int

    @classmethod
    def of(cls, count: Any, default: "Bins | None" = None) -> "Bins | None":
        """Check the user's number of bins."""
        if count is None:
            return default
        if not isinstance(count, Integral) or int(count) < 2:
            raise InputError(f"The number of bins must be a whole number from 2, not {count!r}.")
        return cls(int(count), int(count))


#: A document has no room for a line for each of many numbers.
DOCUMENT_BINS = Bins(8, 24)


def segments_of(columns: Mapping[str, pl.Series], bins: Bins | None) -> list[Segment]:
    """Divide the rows by each column in turn. Blank cells are a column's last segment.

    A column holds text, floats or times. The ranges of `bins` hold about equally many rows.

    >>> ages = pl.Series([20.0, 25.0, 40.0, 61.0, None])
    >>> [(each.name, len(each.rows)) for each in segments_of({"age": ages}, Bins.of(2))]
    [('20 to 25', 2), ('40 to 61', 2), ('(blank)', 1)]
    """
    found = []
    for column, cells in columns.items():
        parts = _by_text(cells) if cells.dtype in (pl.String, pl.Null) else _by_size(cells, bins)
        found += [Segment(column, value, rows) for value, rows in parts]
        if cells.null_count():
            found.append(Segment(column, None, np.flatnonzero(cells.is_null())))
    return found


def _by_text(cells: pl.Series) -> Iterator[tuple[str, np.ndarray]]:
    groups = cells.to_frame("value").with_row_index().drop_nulls().group_by("value").agg("index")
    rows = dict(groups.iter_rows())
    return ((value, np.array(rows[value])) for value in in_time_order(rows))


def _by_size(cells: pl.Series, bins: Bins | None) -> Iterator[tuple[str, np.ndarray]]:
    kind: Kind = "date" if cells.dtype.is_temporal() else "number"
    values = (as_days(cells) if kind == "date" else cells).to_numpy()
    order = np.argsort(values, kind="stable")[: len(cells) - cells.null_count()]
    ordered = values[order]
    starts = np.flatnonzero(np.diff(ordered)) + 1
    is_cut = bins is not None and len(starts) >= bins.most_values
    if bins is not None and is_cut:
        starts = _even_cuts(starts, len(order), bins.n_ranges)
    parts = np.split(order, starts) if len(order) else []
    ends = np.array([values[part[[0, -1]]] for part in parts])
    ends = _rounded(ends) if is_cut and kind == "number" else ends
    for part, pair in zip(parts, ends.tolist(), strict=True):
        yield " to ".join(dict.fromkeys(number_as_text(end, kind) for end in pair)), np.sort(part)


def _even_cuts(starts: np.ndarray, n_rows: int, bins: int) -> np.ndarray:
    """Choose among the `starts` of runs of equal values, so that the ranges are of similar size.

    Each range takes its share of the rows that are left. One very common value, such as 0,
    therefore uses up only one range.
    """
    cuts = [0]
    for left in range(bins, 1, -1):
        if len(later := starts[starts > cuts[-1]]):
            cuts.append(later[np.abs(later - cuts[-1] - (n_rows - cuts[-1]) / left).argmin()])
    return np.array(cuts[1:], np.intp)


def _rounded(ends: np.ndarray) -> np.ndarray:
    """Round fractions to the fewest digits, from four, that keep the ends of the ranges apart."""
    for digits in range(4, 17):
        short = np.array([float(f"{end:.{digits}g}") for end in ends.flat]).reshape(ends.shape)
        short = np.where(ends % 1 == 0, ends, short)
        if np.array_equal(np.sign(np.diff(short.ravel())), np.sign(np.diff(ends.ravel()))):
            return short
    return ends
