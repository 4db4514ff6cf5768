"""Repeated stratified cross-validation, optionally on a share of the training rows."""

from typing import NamedTuple

import numpy as np


class Fold(NamedTuple):
    """The positions of one fold's rows, and a seed for whatever is fitted on them."""

    train: np.ndarray
    test: np.ndarray
    seed: int


def stratified_folds(
    y: np.ndarray, n_folds: int, seed: int, repeat: int, train_share: float = 1.0
) -> list[Fold]:
    """Split rows into stratified folds. A class may have fewer rows than there are folds.

    A `train_share` keeps that share of each class's training rows, and at least one. It does not
    change the test rows or the seeds, and a smaller share is a subset of a larger one.
    """
    rng = np.random.default_rng([seed, repeat])
    shuffled = _shuffled_by_class(np.arange(len(y)), y, rng)
    folds = []
    for fold in range(n_folds):
        held = np.arange(len(y)) % n_folds == fold
        train = _shuffled_by_class(shuffled[~held], y, rng)
        labels = y[train]
        rank_in_class = np.arange(len(train)) - np.searchsorted(labels, labels)
        kept = rank_in_class < np.maximum(1, np.round(np.bincount(labels) * train_share))[labels]
        folds.append(Fold(np.sort(train[kept]), np.sort(shuffled[held]), int(rng.integers(2**32))))
    return folds


def _shuffled_by_class(rows: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows = rng.permutation(rows)
    return rows[np.argsort(y[rows], kind="stable")]
