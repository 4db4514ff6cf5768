"""Fitting a linear model to each text and vector column, before an expert learns the same rows.

The expert trains on out-of-fold scores, so it learns how far they can be trusted on new rows.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ringwise.experts.expert import Expert
from ringwise.experts.rows import Rows
from ringwise.experts.text.encoder import ColumnScorer, TextEncoder, distinct_cells, with_scores
from ringwise.experts.text.features import NgramFeatures, VectorFeatures, blocks_of
from ringwise.experts.text.ridge import CACHED_BLOCKS, fit_ridge, n_folds_for
from ringwise.kernels.rng import hash_rows
from ringwise.tables.cells import Kind

_MAX_CLASSES = 128
_MAX_FEATURES, _MAX_COEFFICIENTS = 250_000, 2_000_000
#: Scores are left out unless their covariance with the target is this many standard errors above 0.
_MIN_Z_SCORE = 2.5
#: A text column also counts as a category if this share of its cells occur more than once.
_MIN_RECURRING_SHARE = 0.2


class ScoredRows(NamedTuple):
    """Rows with the out-of-fold scores of their text and vector columns appended.

    `kinds` describes the columns of `rows`. None of them is "text" or "vector".
    """

    rows: Rows
    kinds: tuple[Kind, ...]
    scorers: tuple[ColumnScorer, ...]
    hidden: np.ndarray

    def for_raw_rows(self, expert: Expert) -> Expert:
        """Make an expert that was trained on `rows` accept the original columns."""
        if not (self.scorers or len(self.hidden)):
            return expert
        assert not isinstance(expert.encoder, TextEncoder)
        return replace(expert, encoder=TextEncoder(self.scorers, self.hidden, expert.encoder))


class _Problem(NamedTuple):
    targets: np.ndarray
    weights: np.ndarray
    batches: np.ndarray


def with_text_scores(
    rows: Rows,
    kinds: tuple[Kind, ...],
    weights: np.ndarray | None = None,
    batches: np.ndarray | None = None,
    targets: np.ndarray | None = None,
) -> ScoredRows:
    """Fit the linear models.

    Parameters
    ----------
    weights : ndarray of shape (n_rows,), optional
        By default those of `rows`. They may be 0.
    batches : ndarray of shape (n_rows,), optional
        The number of each row's batch. By default all rows are one batch.
    targets : ndarray of shape (n_rows, n_outputs), optional
        What the models predict. By default the target of `rows`.
    """
    columns = [column for column, kind in enumerate(kinds) if kind in ("text", "vector")]
    if not columns:
        return ScoredRows(rows, kinds, (), np.empty(0, np.int64))
    problem = _Problem(
        _targets_of(rows) if targets is None else targets,
        rows.each_weight if weights is None else weights,
        np.zeros(len(rows), np.intp) if batches is None else batches,
    )
    fitted = [fit for column in columns if (fit := _fit_scorer(rows, column, kinds, problem))]
    hidden = [j for j in columns if kinds[j] == "vector" or not _recurs(rows.table.values[:, j])]
    table = with_scores(rows.table, np.array(hidden, np.int64), [scores for _, scores in fitted])
    new_kinds: list[Kind] = [*kinds]
    new_kinds += ["number"] * (len(table.levels) - len(kinds))
    for column in columns:
        new_kinds[column] = "blank" if column in hidden else "category"
    scorers = tuple(scorer for scorer, _ in fitted)
    scored = replace(rows, table=table)
    return ScoredRows(scored, tuple(new_kinds), scorers, np.array(hidden, np.int64))


def added_cells(kinds: tuple[Kind, ...], n_outputs: int) -> int:
    """Estimate the memory that a row's texts and vectors take in training, in units of a number."""
    return (n_outputs + 3) * kinds.count("text") + (n_outputs + 50) * kinds.count("vector")


def _targets_of(rows: Rows) -> np.ndarray:
    """Return a 0/1 column for each class. For regression, return the target and its rank."""
    if len(rows.classes):
        counts = np.bincount(rows.y)
        classes = np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else _MAX_CLASSES]
        return rows.y[:, None] == np.sort(classes)
    _, codes, counts = np.unique(rows.y, return_inverse=True, return_counts=True)
    both = np.column_stack([rows.y, (np.cumsum(counts) - counts / 2)[codes]])
    return (both - both.mean(axis=0)) / np.where(np.ptp(both, axis=0) > 0, both.std(axis=0), 1)


def _fit_scorer(
    rows: Rows, column: int, kinds: tuple[Kind, ...], problem: _Problem
) -> tuple[ColumnScorer, np.ndarray] | None:
    """Return a scorer and its columns for the training rows, or None if it would not help."""
    if not problem.weights.any():
        return None
    order = np.argsort(rows.row_keys, kind="stable")
    distinct, codes = distinct_cells(rows.table, column)
    cells = list(map(distinct.__getitem__, codes[order].tolist()))
    weights = problem.weights[order] / problem.weights[problem.weights > 0].mean()
    targets = problem.targets[order].astype(np.float32)
    targets -= np.average(targets, axis=0, weights=weights).astype(np.float32)

    filled = list(filter(None, cells))
    if not filled:
        return None
    sample = filled[: blocks_of(filled)[:CACHED_BLOCKS][-1].stop]
    max_features = min(_MAX_FEATURES, _MAX_COEFFICIENTS // targets.shape[1])
    is_text = kinds[column] == "text"
    features = NgramFeatures.fit(sample, max_features) if is_text else VectorFeatures.fit(sample)
    folds = _folds(rows, codes, problem.batches, n_folds_for(targets.shape[1]))[order]
    coefficients, scores = fit_ridge(features, cells, targets, weights, folds)
    if not _is_informative(scores, targets, weights):
        if is_text:
            return None
        coefficients, scores = coefficients[:, :0], scores[:, :0]
    scorer = ColumnScorer(column, features, coefficients, scores.min(axis=0))
    return scorer, scorer.with_summaries(scores, cells)[np.argsort(order)]


def _folds(rows: Rows, codes: np.ndarray, batches: np.ndarray, n_folds: int) -> np.ndarray:
    """Draw random folds. Copies of a text within one batch often share their outcome by accident,
    so they get the same fold, unless there are too few other batches to learn that text from.
    """
    keys = rows.row_keys
    if np.bincount(batches).max() <= len(rows) / 3:
        keys = hash_rows(np.column_stack([codes, batches]).astype(np.uint64), keys.min())
    return (keys % np.uint64(n_folds)).astype(np.int64)


def _is_informative(scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> bool:
    products = (scores * targets).sum(axis=1) * weights
    return bool(products.sum() > _MIN_Z_SCORE * np.sqrt(np.square(products).sum()))


def _recurs(codes: np.ndarray) -> bool:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    return bool(counts[counts > 1].sum() > _MIN_RECURRING_SHARE * counts.sum())
