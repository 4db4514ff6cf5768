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

#: The share of the columns that a tree may use. Amounts have more signal, and gain from more.
_COLUMN_SHARE, _COLUMN_SHARE_FOR_AMOUNTS = 0.35, 0.65
_ROW_SHARE = 0.4
#: The first trees are small. Only where learning goes on for long is there detail to find.
_LEAVES = ((12.0, 32), (np.inf, 64))
_TRIAL_RATE = 0.12
_MOST_TRIAL_TREES = 300
_TREES_PER_LOOK = 5
_LEAST_TREES, _MOST_TREES = 40, 400
_RIDGE = 80.0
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


def try_trees(training: TrainingSet, later: TrainingSet, seed: int) -> tuple[float, np.ndarray]:
    """Boost until the loss on `later` rows stops falling.

    Returns how far to boost, as trees times rate, and what the trees then add to those rows.
    """
    bins, binned, unordered = fit_bins(training)
    rate = _TRIAL_RATE * _haste(training)
    trees, watched = _grow(training, binned, unordered, rate, seed), bins.of(later.X)
    added = best = np.zeros_like(later.offset)
    least, n_best = np.inf, 0
    for n_trees in range(
        _TREES_PER_LOOK, int(_MOST_TRIAL_TREES / _haste(training)) + 1, _TREES_PER_LOOK
    ):
        added = added.copy()
        for tree in islice(trees, _TREES_PER_LOOK):
            add_trees(watched, *tree, added)
        if (loss := later.loss(later.offset + added)) < least:
            least, n_best, best = loss, n_trees, added
        elif n_trees - n_best >= max(20, n_best // 4):
            break
    return n_best * rate, best


def train_trees(training: TrainingSet, total_shrinkage: float, seed: int) -> Trees:
    """Boost as far as `total_shrinkage`, in steps as small as the budget of trees allows."""
    total_shrinkage = max(1.15 * total_shrinkage, 1.0)
    n_trees = int(
        np.clip(np.sqrt(total_shrinkage) * 55 / _haste(training), _LEAST_TREES, _MOST_TREES)
    )
    bins, binned, unordered = fit_bins(training)
    trees = list(
        islice(_grow(training, binned, unordered, total_shrinkage / n_trees, seed), n_trees)
    )
    if not trees:
        trees = [_new_tree(2, len(training.targets))]
    splits, values = _new_tree(trees[-1].values.shape[2], len(training.targets), len(trees))
    for number, tree in enumerate(trees):
        size = tree.values.shape[2]
        splits[number, : size - 1], values[number, :, :size] = tree.splits[0], tree.values[0]
    real = splits[:, :, 3] != UNUSED
    used, splits[:, :, 1][real] = np.unique(splits[:, :, 1][real], return_inverse=True)
    return Trees(bins.only(used), splits, values)


def _haste(training: TrainingSet) -> float:
    """Take larger steps where many outputs make each tree dear."""
    return float(np.clip(len(training.targets) / 3, 1, 2))


def _new_tree(n_leaves: int, n_outputs: int, n_trees: int = 1) -> _Tree:
    splits = np.zeros((n_trees, n_leaves - 1, 4), np.int32)
    splits[:, :, 3] = UNUSED
    return _Tree(splits, np.zeros((n_trees, n_outputs, n_leaves), np.float32))


def _grow(
    training: TrainingSet, binned: np.ndarray, unordered: np.ndarray, rate: float, seed: int
) -> Iterator[_Tree]:
    """Yield one tree after another, without end; or none, if there is no column."""
    if not len(binned):
        return
    sizes, state = binned.max(axis=1).astype(np.int64) + 1, generator(seed)
    arrays = binned, training.targets, training.offset, training.weights
    bins, targets, scores, weights = map(in_lanes, arrays)
    share = _COLUMN_SHARE if training.link.kind == LOGIT else _COLUMN_SHARE_FOR_AMOUNTS
    width = 4 * int(np.ceil(len(bins) * share / 4))
    work, (ridge, least) = _workspace(scores, width * sizes.max()), _caution(training)
    n_wanted, total_shrinkage = (
        max(_ROW_SHARE * len(training), min(0.8 * len(training), 1_000.0)),
        0.0,
    )
    first = 0.0
    while True:
        chosen = np.resize(np.argsort(random_bits(state, len(bins)))[:width], width)
        starts = np.concatenate([[0], np.cumsum(sizes[chosen])])
        columns = Columns(chosen, starts, min(width, len(bins)), unordered)
        expect(scores, training.link.kind, work.gradients, work.hessians)
        n_rows = draw_rows(targets, weights, _mixtures(len(scores), state), n_wanted, state, work)
        tree = _new_tree(
            next(leaves for until, leaves in _LEAVES if total_shrinkage < until), len(scores)
        )
        # As the classes come apart their Hessians vanish, and a fixed ridge would stall learning.
        hessian = (
            float(work.planes[0, : len(training)].mean()) + 1e-4
            if training.link.kind == LOGIT
            else 1.0
        )
        first = first or hessian
        settings = rate, ridge * (hessian / first) ** _EASING, least * (hessian / first) ** _EASING
        grow_small_tree(bins, columns, n_rows, settings, state, work, *(part[0] for part in tree))
        add_trees(bins, *tree, scores)
        total_shrinkage += rate
        yield tree


def _caution(training: TrainingSet) -> tuple[float, float]:
    """Return the ridge and the least Hessian of a leaf. Few rows cannot afford much of either."""
    scale = min(np.sqrt(len(training) / 10_000), 1.0)
    return (_RIDGE * scale, 3 * scale) if training.link.kind == LOGIT else (5 * scale, 8 * scale)


def _mixtures(n_outputs: int, state: np.ndarray) -> np.ndarray:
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
