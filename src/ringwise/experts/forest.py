"""A forest of classification trees, grown by our kernel or converted from scikit-learn."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ringwise.exceptions import require
from ringwise.kernels.growing import grow_tree, held_back_last
from ringwise.kernels.rng import generator
from ringwise.kernels.trees import forest_proba

#: One tree's root, splits and impure leaves. Its nodes are numbered from 0.
_Tree = tuple[int, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose class probabilities are averaged. `kernels.trees` describes the arrays."""

    input_dtype: ClassVar[type] = np.float32

    roots: np.ndarray
    splits: np.ndarray
    leaves: np.ndarray

    def outputs(self, X: np.ndarray) -> np.ndarray:
        return forest_proba(X, self.roots, self.splits, self.leaves)

    def by_fold(self, n_folds: int) -> list["Forest"]:
        """Group the trees by the fold that `grow_forest` held out from them."""
        folds = range(min(n_folds, len(self.roots)))
        return [replace(self, roots=self.roots[fold::n_folds].copy()) for fold in folds]

    def check_fits(self, n_inputs: int, n_classes: int) -> None:
        require(self.roots.dtype == self.splits.dtype == np.int32, "a forest is malformed")
        require(self.roots.ndim == 1 and self.splits.shape[1:] == (4,), "a forest is malformed")
        require(self.leaves.dtype == np.float32, "a forest's leaves are not float32")
        require(self.leaves.shape[1:] == (n_classes,), "a forest has the wrong classes")
        columns, children = self.splits[:, 0], self.splits[:, 2:]
        require(np.all((columns >= 0) & (columns < n_inputs)), "a tree splits on no column")
        for links in (self.roots, children):
            inside = (links >= -len(self.leaves)) & (links < len(self.splits))
            require(inside.all(), "a tree points outside its forest")
        later = children > np.arange(len(children))[:, None]
        require(len(self.roots) and np.all(later | (children < 0)), "a tree has a loop")


def _join(trees: Iterable[_Tree], n_classes: int) -> Forest:
    roots, all_splits, leaves = [], [], [np.eye(n_classes, dtype=np.float32)]
    n_splits = n_mixed = 0
    for root, splits, mixed in trees:
        links = np.append(splits[:, 2:], root)
        links += np.where(links >= 0, n_splits, np.where(~links < n_classes, 0, -n_mixed))
        splits[:, 2:] = links[:-1].reshape(-1, 2)
        roots.append(links[-1])
        all_splits.append(splits)
        leaves.append(mixed)
        n_splits, n_mixed = n_splits + len(splits), n_mixed + len(mixed)
    return Forest(np.array(roots, np.int32), np.concatenate(all_splits), np.concatenate(leaves))


def grow_forest(
    X: np.ndarray,
    y: np.ndarray,
    n_classes: int,
    folds: np.ndarray,
    n_trees: int,
    n_trials: int,
    seed: int,
) -> tuple[Forest, np.ndarray]:
    """Grow a forest, and return it with its out-of-fold probabilities.

    Tree number i holds out the fold `i % n_folds`. A split is the best of `n_trials` random ones.
    """
    state, labels, n_folds = generator(seed), y.astype(np.uint32), int(folds.max()) + 1
    held_out = np.zeros((len(X), n_classes), dtype=np.float32)
    trees = []
    for tree in range(n_trees):
        order, n_held = held_back_last(folds, tree % n_folds, state)
        trees.append(grow_tree(X, labels, order, n_held, n_trials, state, held_out))
    return _join(trees, n_classes), held_out / held_out.sum(axis=1, keepdims=True)


def forest_from_sklearn(estimator: Any) -> Forest:
    """Convert a fitted decision tree, random forest or extra-trees classifier."""
    trees = getattr(estimator, "estimators_", [estimator])
    return _join((_convert(tree.tree_) for tree in trees), len(estimator.classes_))


def _convert(tree: Any) -> _Tree:
    inner = tree.children_left >= 0
    shares = tree.value[:, 0, :] / tree.value[:, 0, :].sum(axis=1, keepdims=True)
    mixed = ~inner & (shares.max(axis=1) < 1)
    leaf = np.where(mixed, shares.shape[1] + np.cumsum(mixed) - 1, shares.argmax(axis=1))
    links = np.where(inner, np.cumsum(inner) - 1, ~leaf)
    # Rounded down, a float32 threshold splits float32 values exactly as the float64 one does.
    exact = tree.threshold[inner]
    near = exact.astype(np.float32)
    thresholds = np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near)
    children = links[tree.children_left[inner]], links[tree.children_right[inner]]
    splits = np.column_stack([tree.feature[inner], thresholds.view(np.int32), *children])
    return links[0], splits.astype(np.int32), shares[mixed].astype(np.float32)
