"""Training additive experts: on one set of rows, on a long run of batches, or to update another."""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from ringwise.experts.boosting.embedding import Schedule, train_embedding
from ringwise.experts.boosting.stack import Additive, train_stack
from ringwise.experts.boosting.training_set import Link, TrainingSet
from ringwise.experts.expert import Expert, HeldOut
from ringwise.experts.recipes import Fitted, Recipe
from ringwise.experts.rows import Rows
from ringwise.tables.cells import Kind
from ringwise.tables.encodings.features import Features
from ringwise.tables.table import Table

#: A trial holds out the newest batches with about this share of the rows, and at most half.
_LATER_SHARE = 0.15
_RANDOM_FOLDS = 5
_BATCH_FOLDS = 12
_MOST_TRIED_ROWS = 30_000
#: Without later batches, random folds are held out until they hold this many of the newest rows.
_HELD_OUT_ROWS = 800
_LEVEL_SHARE, _LEVEL_PRIOR_ROWS = 0.6, 30
UPDATE = Schedule(n_groups=1, epochs=2, rate=0.05, decay=0.004, caution=30.0, spread=0.03)


class History(NamedTuple):
    """Rows in the order of their batches, each with the number of its batch and how it counts."""

    rows: Rows
    batches: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_one_batch(cls, rows: Rows) -> "History":
        return cls(rows, np.zeros(len(rows), np.intp), rows.each_weight)


def scores_of(expert: Expert, table: Table) -> np.ndarray:
    """Return the scores of an additive expert, with a line per output."""
    return cast(Additive, expert.learner).scores(expert.encoder.transform(table, np.float64))


@dataclass(frozen=True)
class BoostedRecipe(Recipe):
    """Gradient-boosted trees, with embedding networks stacked on them if `networks`."""

    networks: bool = False
    takes_weights = True

    @property
    def identity(self) -> str:
        return "stacked-1" if self.networks else "boosted-1"

    def fit(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        training = training_set_of(
            History.of_one_batch(rows), kinds, rows.classes, Link.for_rows(rows)
        )
        folds = rows.folds(3)
        splits = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        learner, scores = train_stack(training, splits, self.networks, seed, None)
        held_out = training.link.outputs(scores)[np.argsort(np.concatenate(splits))]
        return Fitted(Expert(rows.classes, training.features, learner), held_out)

    def train_on_history(
        self, history: History, kinds: tuple[Kind, ...], seed: int, n_jobs: int | None
    ) -> tuple[Expert, HeldOut]:
        """Learn a run of batches. Only some rows get held-out answers, the newest among them."""
        rows, splits = history.rows, _splits(history)
        training = training_set_of(history, kinds, rows.classes, Link.for_rows(rows))
        learner, scores = train_stack(training, splits, self.networks, seed, n_jobs)
        held = np.concatenate(splits)
        newest = np.flatnonzero(history.batches[held] == history.batches[-1])
        newest = newest[np.argsort(rows.row_keys[held[newest]], kind="stable")][:_MOST_TRIED_ROWS]
        held_out = HeldOut(rows.row_keys[held[newest]], training.link.outputs(scores)[newest])
        return Expert(rows.classes, training.features, learner), held_out


def updated_outputs(base: Expert, update: Expert, table: Table, share: float = 1.0) -> np.ndarray:
    """Answer with an expert and a share of its update."""
    link = cast(Additive, base.learner).link
    return link.outputs(scores_of(base, table) + np.float32(share) * scores_of(update, table))


def train_update(base: Expert, history: History, kinds: tuple[Kind, ...], seed: int) -> Expert:
    """Learn what `base` gets wrong on recent rows. The result's scores are to be added to its."""
    link = cast(Additive, base.learner).link
    training = training_set_of(history, kinds, base.classes, link)
    shift = training.shift(
        scores := scores_of(base, history.rows.table) + training.class_weight_offset
    )
    network = train_embedding(replace(training, offset=scores + shift), UPDATE, seed)
    return Expert(base.classes, training.features, Additive(link, shift, (network,)))


def training_set_of(
    history: History, kinds: tuple[Kind, ...], classes: np.ndarray, link: Link
) -> TrainingSet:
    """Code a history for learners, with an output for each of `classes`."""
    rows, batches, weights = history
    features = Features.fit(rows.table, kinds, batches)
    targets = link.targets(rows.target.perfect_outputs(classes))
    is_even = np.bincount(batches).max() <= len(rows) / 3
    folds = batches % _BATCH_FOLDS if is_even else (rows.row_keys % _RANDOM_FOLDS).astype(np.intp)
    weights, class_weight_offset = _with_class_weights_as_offset(rows, targets, weights)
    offset = class_weight_offset + _levels(targets, history, link)
    X, weights = features.transform(rows.table), (weights / weights.mean()).astype(np.float32)
    return TrainingSet(features, link, X, targets, offset, weights, folds, class_weight_offset)


def _with_class_weights_as_offset(
    rows: Rows, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Trade each class's mean weight for a shift in scores, since heavy rows are overfitted."""
    if rows.weights is None or not len(rows.classes):
        return weights, np.zeros((len(targets), 1), np.float32)
    members = np.vstack([1 - targets, targets]) if len(targets) == 1 else targets
    means = ((members * rows.weights).sum(axis=1) + 1e-9) / (members.sum(axis=1) + 1e-9)
    class_weight_offset = np.log(means[:1] / means[1:] if len(targets) == 1 else 1 / means)
    return weights / means[members.argmax(axis=0)], class_weight_offset.astype(np.float32)[:, None]


def _levels(targets: np.ndarray, history: History, link: Link) -> np.ndarray:
    """Return starting scores that explain part of each batch's own level.

    Learners would else spend their effort on telling batches apart, by whatever column hints at it.
    """
    _, batches, weights = history
    overall = (targets * weights).sum(axis=1, keepdims=True) / weights.sum()
    prior = _LEVEL_PRIOR_ROWS * np.bincount(batches, weights) / np.bincount(batches)
    sums = np.array([np.bincount(batches, own * weights) for own in targets])
    means = (sums + prior * overall) / (np.bincount(batches, weights) + prior)
    levels = _LEVEL_SHARE * (link.scores(means) - link.scores(overall))
    return levels.astype(np.float32).take(batches, axis=1)


def _splits(history: History) -> list[np.ndarray]:
    """Hold out later batches, since rows of one batch flatter each other; failing that, folds."""
    rows, batches, _ = history
    first = np.searchsorted(batches, batches[int(len(rows) * (1 - _LATER_SHARE))])
    if batches[first] >= 2 and first >= len(rows) / 2:
        return [np.arange(first, len(rows))]
    ranks, sizes = np.empty(len(rows), np.intp), np.bincount(batches)
    ranks[np.lexsort((rows.row_keys, batches))] = np.arange(len(rows)) - np.searchsorted(
        batches, batches
    )
    folds = ranks * _RANDOM_FOLDS // sizes[batches]
    wanted = min(_HELD_OUT_ROWS * _RANDOM_FOLDS // sizes[-1] + 1, _RANDOM_FOLDS)
    return [np.flatnonzero(folds == fold) for fold in np.unique(folds)[:wanted]]
