"""Rows of numbers, dates and categories in one matrix, before any scaling or encoding."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import compress
from typing import Self

import numpy as np

from ringwise.exceptions import require


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numbers, dates and categories.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_columns), float64
        A number as it is, a date as days since 1970, a category as its position in `levels`,
        and a blank as NaN.
    levels : tuple of tuple of str
        Per column, the sorted categories that occur in these rows. Empty for other columns.
    """

    values: np.ndarray
    levels: tuple[tuple[str, ...], ...]

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def of_numbers(cls, values: np.ndarray) -> Self:
        """Wrap a matrix that holds no categories."""
        return cls(np.ascontiguousarray(values, dtype=np.float64), ((),) * values.shape[1])

    def take(self, rows: np.ndarray) -> "Table":
        """Copy some rows. Categories that occur only in other rows are dropped from `levels`."""
        values, levels = self.values.take(rows, 0), list(self.levels)
        if texts := [column for column, names in enumerate(levels) if names]:
            starts = np.cumsum([0, *(len(levels[column]) + 1 for column in texts)])
            cells = np.fmax(values[:, texts], -1).astype(np.intp) + starts[:-1] + 1
            used = np.bincount(cells.ravel(), minlength=starts[-1]) > 0
            used[starts[:-1]] = False
            ranks = np.cumsum(used)
            codes = np.where(
                used, ranks - np.repeat(ranks[starts[:-1]], np.diff(starts)) - 1, np.nan
            )
            values[:, texts], flags = codes[cells], used.tolist()
            for column, start, stop in zip(texts, starts, starts[1:], strict=False):
                levels[column] = tuple(compress(levels[column], flags[start + 1 : stop]))
        return Table(values, tuple(levels))

    def view(self, start: int, stop: int) -> "Table":
        """Return consecutive rows without copying them. All of `levels` is kept."""
        return Table(self.values[start:stop], self.levels)

    def part(self, rows: np.ndarray) -> "Table":
        """Return the rows at some ascending positions. It keeps all of `levels`."""
        return self if len(rows) == len(self) else Table(self.values.take(rows, 0), self.levels)

    def widened(self, n_columns: int) -> "Table":
        """Append blank columns until there are `n_columns`."""
        if not (extra := n_columns - len(self.levels)):
            return self
        values = np.pad(self.values, ((0, 0), (0, extra)), constant_values=np.nan)
        return Table(values, self.levels + ((),) * extra)

    def without_numbers(self, columns: Sequence[int]) -> "Table":
        """Make some columns of numbers blank. Every encoder leaves out a column that is blank."""
        if not columns:
            return self
        values = self.values.copy()
        values[:, list(columns)] = np.nan
        return Table(values, self.levels)

    def with_numbers(self, values: np.ndarray) -> "Table":
        """Append columns of numbers."""
        joined = np.concatenate([self.values, values], axis=1)
        return Table(joined, self.levels + ((),) * values.shape[1])

    def first_columns(self, n_columns: int) -> "Table":
        """Return the table without the columns after the first `n_columns`."""
        if n_columns == len(self.levels):
            return self
        return Table(np.ascontiguousarray(self.values[:, :n_columns]), self.levels[:n_columns])

    def positions(self, column: int, known: Sequence[str]) -> np.ndarray:
        """Find each row's category in `known`: -1 if it is not there, `len(known)` if blank."""
        index = {name: position for position, name in enumerate(known)}
        lookup = np.array([*(index.get(name, -1) for name in self.levels[column]), len(known)])
        codes = self.values[:, column]
        return lookup[np.where(np.isnan(codes), -1, codes).astype(np.intp)]

    @staticmethod
    def concat(tables: Sequence["Table"]) -> "Table":
        """Stack tables with the same columns, merging their categories."""
        per_column = zip(*(table.levels for table in tables), strict=True)
        levels = tuple(tuple(sorted(set().union(*names))) for names in per_column)
        indexes = {j: {name: i for i, name in enumerate(n)} for j, n in enumerate(levels) if n}
        values, start = np.concatenate([table.values for table in tables]), 0
        for table in tables:
            own, start = values[start : start + len(table)], start + len(table)
            for column, index in indexes.items():
                if table.levels[column] != levels[column]:
                    codes = np.array([*map(index.__getitem__, table.levels[column]), np.nan])
                    own[:, column] = codes[np.fmax(own[:, column], -1).astype(np.intp)]
        return Table(values, levels)

    def portable_bits(self) -> np.ndarray:
        """Return a uint64 for each cell that depends only on its value, for hashing."""
        bits = np.where(np.isnan(self.values), np.inf, self.values + 0.0).view(np.uint64)
        for column, names in enumerate(self.levels):
            if names:
                digests = b"".join(
                    blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
                    for name in names
                )
                filled = ~np.isnan(self.values[:, column])
                codes = self.values[filled, column].astype(np.intp)
                bits[filled, column] = np.frombuffer(digests, "<u8")[codes]
        return bits

    def check(self) -> None:
        """Validate a stored table."""
        require(self.values.dtype == np.float64, "a table does not hold 64-bit numbers")
        require(self.values.shape[1:] == (len(self.levels),), "a table has the wrong width")
        for column, names in enumerate(self.levels):
            codes = self.values[:, column]
            require(not names or not np.any((codes < 0) | (codes >= len(names))), "a bad category")
