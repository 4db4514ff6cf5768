"""Monotone main effects, which stand in for the constrained columns that networks may not see.

Without them, averaging the networks with the trees would dilute the effect of those columns.
"""

from dataclasses import replace

import numpy as np

from ringwise.experts.boosting.bins import Bins, edges_of, joined, sorted_sample
from ringwise.experts.boosting.embedding import Embedding, Schedule, train_embedding
from ringwise.experts.boosting.training_set import TrainingSet
from ringwise.experts.boosting.trees import Trees
from ringwise.kernels.trees import UNUSED

_BINS = 40
_AVERAGED_ROWS = 100


def train_networks(training: TrainingSet, schedule: Schedule, seed: int) -> list[Trees | Embedding]:
    """Train networks, after a main effect for each monotone feature. Their scores add up."""
    if not training.monotone:
        return [train_embedding(training, schedule, seed)]
    effects = _main_effects(training, schedule, seed)
    effects.add_scores(training.X, offset := training.offset.copy())
    return [effects, train_embedding(replace(training, offset=offset), schedule, seed)]


def _main_effects(training: TrainingSet, schedule: Schedule, seed: int) -> Trees:
    """Return a step function of each constrained column, as one tree each.

    An unconstrained network is trained and then discarded. Each step function is the isotonic
    regression of that network's partial dependence on the column.
    """
    sources = np.array([j for j in sorted(training.monotone) if j < training.features.n_numbers])
    as_codes = {j: sign for j, sign in training.monotone.items() if j not in sources}
    unconstrained, sample = replace(training, monotone=as_codes), training.thinned(_AVERAGED_ROWS).X
    network = train_embedding(unconstrained, replace(schedule, n_groups=1), seed)
    edges = [edges_of(training.X[source], _BINS) for source in sources]
    n_splits = max(map(len, edges)) + 1
    splits = np.full((len(sources), n_splits, 4), [0, 0, 0, UNUSED], np.int32)
    values = np.zeros((len(sources), 1, n_splits + 1), np.float32)
    for tree, (source, own) in enumerate(zip(sources, edges, strict=True)):
        grid, counts = _bin_medians(training.X[source], own)
        curve = _partial_dependence(network, sample, source, np.append(np.nan, grid))
        curve[1:] = _isotonic(curve[1:], counts, training.monotone[source])
        values[tree, 0, : len(curve)] = curve - np.average(curve[1:], weights=counts)
        # Split k moves the bins above k on to the next leaf, so leaf k holds bin k.
        splits[tree, : len(grid)] = [(k, tree, 0, k) for k in range(len(grid))]
    return Trees(Bins(sources, np.zeros(len(sources), bool), *joined(edges)), splits, values)


def _isotonic(values: np.ndarray, weights: np.ndarray, direction: int) -> np.ndarray:
    """Return the nearest monotone sequence by weighted least squares.

    >>> _isotonic(np.array([1.0, 3.0, 2.0]), np.ones(3), 1)
    array([1. , 2.5, 2.5])
    """
    from scipy.optimize import isotonic_regression  # slow to import, and predicting needs none

    return isotonic_regression(values, weights=weights, increasing=direction > 0).x


def _bin_medians(values: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the median of each bin, and its number of rows."""
    ordered = sorted_sample(values)
    if not len(ordered):
        return np.zeros(1), np.ones(1)
    ends = np.concatenate([[0], np.searchsorted(ordered, edges, side="right"), [len(ordered)]])
    return ordered[(ends[:-1] + ends[1:] - 1) // 2], np.maximum(np.diff(ends), 1)


def _partial_dependence(
    network: Embedding, X: np.ndarray, source: int, grid: np.ndarray
) -> np.ndarray:
    """Return the mean score of the rows `X`, with one feature set to each value of `grid`."""
    repeated = np.tile(X, len(grid))
    repeated[source] = np.repeat(grid, X.shape[1])
    network.add_scores(repeated, scores := np.zeros((1, repeated.shape[1]), np.float32))
    return scores.reshape(len(grid), -1).mean(axis=1, dtype=np.float64)
