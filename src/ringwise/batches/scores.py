"""Accuracy, balanced accuracy and log loss, as every part of Ringwise reports them."""

import numpy as np

from ringwise.batches.log import BatchScores

_LEAST_PROBABILITY = 1e-15


def score(truth: np.ndarray, proba: np.ndarray, groups: np.ndarray | None = None) -> BatchScores:
    """Measure probabilities against `truth`, which holds their column, or -1 for another class.

    Balanced accuracy is the mean over the true classes. Pass the rows' own class codes as `groups`
    to tell apart classes that the model lacks.

    >>> score(np.array([0, 0, 0, 1]), np.array([[1.0, 0.0]] * 4)).balanced_accuracy
    0.5
    """
    right = proba.argmax(axis=1) == truth
    given = np.where(truth >= 0, proba[np.arange(len(truth)), truth], 0)
    groups = truth + 1 if groups is None else groups
    sizes = np.bincount(groups)
    recalls = np.bincount(groups, right)[sizes > 0] / sizes[sizes > 0]
    loss = -np.log(np.maximum(given, _LEAST_PROBABILITY)).mean() + 0.0
    return BatchScores(float(right.mean()), float(recalls.mean()), float(loss))


def chance_agreement(truth: np.ndarray, proba: np.ndarray) -> float:
    """Return the accuracy that the same answers would have on average if they were shuffled."""
    answered = np.bincount(proba.argmax(axis=1), minlength=proba.shape[1]) / len(truth)
    return float(np.where(truth >= 0, answered[truth], 0).mean())
