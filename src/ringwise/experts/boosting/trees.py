"""Gradient-boosted trees on binned columns, with blanks, categories and several outputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.boosting.bins import Bins, fit_bins
from ringwise.experts.boosting.training_set import TrainingSet, in_lanes
from ringwise.kernels.boosting import Workspace, draw_rows, grow_small_tree
from ringwise.kernels.histograms import Columns
from ringwise.kernels.links import LOGIT, expect
from ringwise.kernels.rng import generator, random_bits
from ringwise.kernels.trees import UNUSED, add_trees

#: One tree may use about this many features, within these shares of all. Regression gains from a
#: larger share.
_TREE_FEATURES, _COLUMN_SHARES, _REGRESSION_COLUMN_SHARE = 16, (0.35, 0.55), 0.65
_ROW_SHARE = 0.4
#: Trees have 32 leaves until the learning rates add up to 12, and 64 leaves after that.
_LEAVES = ((12.0, 32), (np.inf, 64))
#: The settings of the preliminary fit, which is stopped early.
_STOPPING_RATE, _MOST_STOPPING_TREES, _TREES_PER_CHECK = 0.12, 300, 5
_LEAST_TREES, _MOST_TREES = 40, 400
_RIDGE = 80.0
#: In classification, the regularisation shrinks with the mean Hessian raised to this power.
_EASING = 1.5


@dataclass(frozen=True, eq=False)
class Trees:
    """Trees whose leaf values add up. `kernels.trees` gives the layout."""

    bins: Bins
    splits: np.ndarray
    values: np.ndarray

    def add_scores(self, X: np.ndarray, scores: np.ndarray) -> None:
        add_trees(self.bins.of(X), self.splits, self.values, scores)

    def times(self, factor: float) -> "Trees":
        return replace(self, values=self.values * np.float32(factor))

    def check_fits(self, n_inputs: int, n_outputs: int) -> None:
        self.bins.check_fits(n_inputs)
        n_trees, n_splits, width = self.splits.shape
        require(self.splits.dtype == np.int32 and width == 4 and n_splits < 256, "malformed trees")
        shape = n_trees, n_outputs, n_splits + 1
        require(self.values.dtype == np.float32 and self.values.shape == shape, "malformed leaves")
        columns = self.splits[self.splits[:, :, 3] != UNUSED][:, 1]
        require(np.all((columns >= 0) & (columns < len(self.bins.sources))), "a tree has no column")


class _Tree(NamedTuple):
    splits: np.ndarray
    values: np.ndarray


def early_stopping(
    training: TrainingSet, validation: TrainingSet, seed: int
) -> tuple[float, np.ndarray, Trees]:
    """Boost until the validation loss stops falling.

    Returns the total shrinkage (the number of trees times the learning rate) at the lowest loss,
    what the trees up to there add to the scores of the validation rows, and those trees.
    """
    bins, binned, unordered = fit_bins(training)
    rate = _STOPPING_RATE * _rate_factor(training)
    most = int(_MOST_STOPPING_TREES / _rate_factor(training))
    trees = _grow(training, bins, binned, unordered, rate, seed)
    binned_validation = bins.of(validation.X)
    added = best = np.zeros_like(validation.offset)
    least, n_best, grown = np.inf, 0, []
    for n_trees in range(_TREES_PER_CHECK, most + 1, _TREES_PER_CHECK):
        added = added.copy()
        for tree in islice(trees, _TREES_PER_CHECK):
            add_trees(binned_validation, *tree, added)
            grown.append(tree)
        if (loss := validation.loss(validation.offset + added)) < least:
            least, n_best, best = loss, n_trees, added
        elif n_trees - n_best >= max(20, n_best // 4):
            break
    return n_best * rate, best, _joined(grown[:n_best], bins, len(training.targets))


def train_trees(
    training: TrainingSet, total_shrinkage: float, seed: int, n_trees: int | None = None
) -> Trees:
    """Train trees until the learning rates add up to a little over `total_shrinkage`.

    The margin is there because early stopping saw fewer rows. By default the number of trees
    grows with the square root of the total shrinkage.
    """
    total_shrinkage = max(1.15 * total_shrinkage, 1.0)
    if n_trees is None:
        wanted = np.sqrt(total_shrinkage) * 55 / _rate_factor(training)
        n_trees = int(np.clip(wanted, _LEAST_TREES, _MOST_TREES))
    rate = total_shrinkage / n_trees
    bins, binned, unordered = fit_bins(training)
    trees = list(islice(_grow(training, bins, binned, unordered, rate, seed), n_trees))
    return _joined(trees, bins, len(training.targets))


def _joined(trees: list[_Tree], bins: Bins, n_outputs: int) -> Trees:
    """Put trees into common arrays, and keep only the bins of the features that they split on."""
    trees = trees or [_new_tree(2, n_outputs)]
    splits, values = _new_tree(trees[-1].values.shape[2], n_outputs, len(trees))
    for number, tree in enumerate(trees):
        size = tree.values.shape[2]
        splits[number, : size - 1], values[number, :, :size] = tree.splits[0], tree.values[0]
    real = splits[:, :, 3] != UNUSED
    used, splits[:, :, 1][real] = np.unique(splits[:, :, 1][real], return_inverse=True)
    return Trees(bins.only(used), splits, values)


def _rate_factor(training: TrainingSet) -> float:
    """Raise the learning rate where many outputs make each tree expensive."""
    return float(np.clip(len(training.targets) / 3, 1, 2))


def _new_tree(n_leaves: int, n_outputs: int, n_trees: int = 1) -> _Tree:
    splits = np.zeros((n_trees, n_leaves - 1, 4), np.int32)
    splits[:, :, 3] = UNUSED
    return _Tree(splits, np.zeros((n_trees, n_outputs, n_leaves), np.float32))


def _grow(
    training: TrainingSet,
    binning: Bins,
    binned: np.ndarray,
    unordered: np.ndarray,
    rate: float,
    seed: int,
) -> Iterator[_Tree]:
    """Yield trees without end. If there is no feature, yield none."""
    if not len(binned):
        return
    sizes, state = binned.max(axis=1).astype(np.int64) + 1, generator(seed)
    arrays = binned, training.targets, training.offset, training.weights
    bins, targets, scores, weights = map(in_lanes, arrays)
    share = _REGRESSION_COLUMN_SHARE
    if training.link.kind == LOGIT:
        share = float(np.clip(_TREE_FEATURES / len(bins), *_COLUMN_SHARES))
    width = 4 * int(np.ceil(len(bins) * share / 4))
    work, (ridge, least) = _workspace(scores, width * sizes.max()), _regularisation(training)
    n_wanted = max(_ROW_SHARE * len(training), min(0.8 * len(training), 1_000.0))
    directions = training.directions(binning.sources)
    total_shrinkage = first_hessian = 0.0
    while True:
        chosen = np.resize(np.argsort(random_bits(state, len(bins)))[:width], width)
        starts = np.concatenate([[0], np.cumsum(sizes[chosen])])
        columns = Columns(chosen, starts, min(width, len(bins)), unordered, directions)
        expect(scores, training.link.kind, work.gradients, work.hessians)
        n_rows = draw_rows(targets, weights, _mixtures(len(scores), state), n_wanted, state, work)
        n_leaves = next(leaves for until, leaves in _LEAVES if total_shrinkage < until)
        tree, easing = _new_tree(n_leaves, len(scores)), 1.0
        if training.link.kind == LOGIT:
            # Hessians vanish as the classes are separated, and a fixed ridge would stop learning.
            hessian = float(work.planes[0, : len(training)].mean()) + 1e-4
            first_hessian = first_hessian or hessian
            easing = (hessian / first_hessian) ** _EASING
        settings = rate, ridge * easing, least * easing
        grow_small_tree(bins, columns, n_rows, settings, state, work, *(part[0] for part in tree))
        add_trees(bins, *tree, scores)
        total_shrinkage += rate
        yield tree


def _regularisation(training: TrainingSet) -> tuple[float, float]:
    """Return a leaf's L2 penalty and its minimum Hessian. Both are lower for few rows."""
    scale = min(np.sqrt(len(training) / 10_000), 1.0)
    return (_RIDGE * scale, 3 * scale) if training.link.kind == LOGIT else (5 * scale, 8 * scale)


def _mixtures(n_outputs: int, state: np.ndarray) -> np.ndarray:
    """Return a projection of the gradients to three dimensions, in which splits are chosen."""
    if n_outputs <= 3:
        return np.eye(n_outputs, 3, dtype=np.float32)
    fractions = random_bits(state, 3 * n_outputs).reshape(-1, 3) * 2.0**-64
    return (2 * fractions - 1).astype(np.float32)


def _workspace(scores: np.ndarray, n_bins: int) -> Workspace:
    n_rows = scores.shape[1]
    return Workspace(
        np.empty_like(scores),
        np.empty_like(scores),
        planes=np.empty((4, n_rows), np.float32),
        stats=np.empty(4 * n_rows, np.float32),
        factors=np.empty(n_rows, np.float32),
        rows=np.empty(n_rows + 1, np.uint32),
        spare=np.empty(n_rows + 1, np.uint32),
        histograms=np.empty((_LEAVES[-1][1], 4 * n_bins), np.float32),
    )
