"""The scores of text and vector columns, appended to a table before an expert encodes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.text.features import CellFeatures, blocks_of
from ringwise.tables.encodings.encoder import Encoder
from ringwise.tables.encodings.features import Features
from ringwise.tables.table import Table


@dataclass(frozen=True, eq=False)
class ColumnScorer:
    """Turns the cells of one column into a linear model's scores, followed by their summaries.

    Attributes
    ----------
    column : int
        The column's position in the table.
    coefficients : ndarray of shape (n_features, n_scores), float32
    lowest : ndarray of shape (n_scores,), float32
        The lowest scores of the training rows. Scores are measured from there and cut off at 0,
        because some estimators refuse negative numbers.
    """

    column: int
    features: CellFeatures
    coefficients: np.ndarray
    lowest: np.ndarray

    @property
    def width(self) -> int:
        return len(self.lowest) + self.features.n_summaries

    def transform(self, table: Table) -> np.ndarray:
        """Return a matrix of shape (n_rows, width). Each distinct cell is scored once."""
        cells, rows = distinct_cells(table, self.column)
        blocks = (cells[block] for block in blocks_of(cells))
        scores = [self.features.transform(block).times(self.coefficients) for block in blocks]
        return self.with_summaries(np.concatenate(scores), cells)[rows]

    def with_summaries(self, scores: np.ndarray, cells: Sequence[str]) -> np.ndarray:
        """Return the result of `transform` for cells whose raw `scores` are known."""
        return np.hstack([np.maximum(scores - self.lowest, 0), self.features.summaries(cells)])

    def check(self) -> None:
        """Validate a stored scorer."""
        fits = isinstance(self.features, CellFeatures) and self.coefficients.dtype == np.float32
        shape = len(self.features), *self.lowest.shape
        require(fits and len(shape) == 2 and self.coefficients.shape == shape, "a bad text model")


@dataclass(frozen=True, eq=False)
class TextEncoder:
    """An expert's encoder for a table that has text or vector columns.

    Attributes
    ----------
    hidden : ndarray of int64
        The columns that are blank for `encoder`. It takes the other text columns as categories.
    encoder : Encoder or Features
        Takes the table's columns, followed by those of each scorer.
    """

    scorers: tuple[ColumnScorer, ...]
    hidden: np.ndarray
    encoder: Encoder | Features

    @property
    def width(self) -> int:
        return self.encoder.width

    @cached_property
    def source_columns(self) -> np.ndarray:
        """For each column that `encoder` takes, the table's column that it comes from."""
        appended = [scorer.column for scorer in self.scorers for _ in range(scorer.width)]
        return np.array([*range(self.encoder.n_columns - len(appended)), *appended])

    def vocabulary(self) -> dict[int, tuple[str, ...]]:
        """Return the categories that are known, by column."""
        return self.encoder.vocabulary()

    def extended(self, table: Table) -> Table:
        """Return the table that `encoder` takes."""
        return scored_table(table, self.scorers, self.hidden)

    def transform(self, table: Table, dtype: type) -> np.ndarray:
        return self.encoder.transform(self.extended(table), dtype)

    def check(self) -> None:
        """Validate a stored encoder."""
        require(isinstance(self.encoder, Encoder | Features), "an encoder is malformed")
        n_own = self.encoder.n_columns - sum(scorer.width for scorer in self.scorers)
        columns = [*self.hidden.tolist(), *(scorer.column for scorer in self.scorers)]
        require(set(columns) <= set(range(n_own)), "an encoder names no column")


def distinct_cells(table: Table, column: int) -> tuple[list[str], np.ndarray]:
    """Return the strings that a column holds, with "" for a blank, and each row's position."""
    codes = np.fmax(table.values[:, column], -1).astype(np.intp)
    used, rows = np.unique(codes, return_inverse=True)
    return [table.levels[column][code] if code >= 0 else "" for code in used.tolist()], rows


def scored_table(table: Table, scorers: Sequence[ColumnScorer], hidden: np.ndarray) -> Table:
    """Give new rows the columns that `with_text_scores` gave to the training rows."""
    return with_scores(table, hidden, [scorer.transform(table) for scorer in scorers])


def with_scores(table: Table, hidden: np.ndarray, scores: Sequence[np.ndarray]) -> Table:
    """Make the `hidden` columns of a table blank, and append columns of numbers."""
    values = np.ascontiguousarray(np.hstack([table.values, *scores]))
    values[:, hidden] = np.nan
    levels = [*table.levels, *[()] * (values.shape[1] - len(table.levels))]
    for column in hidden.tolist():
        levels[column] = ()
    return Table(values, tuple(levels))
