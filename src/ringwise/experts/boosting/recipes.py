"""Training additive experts: on one set of rows, on many batches, or as an update of another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from ringwise.experts.boosting.linear import LinearTerm, with_linear_term
from ringwise.experts.boosting.stack import Additive, Stack, cross_fit_trees
from ringwise.experts.boosting.training_set import Link, TrainingSet
from ringwise.experts.boosting.update import (
    BatchScores,
    TimeSplit,
    fit_update,
    score_splits,
)
from ringwise.experts.expert import Expert, HeldOut
from ringwise.experts.recipes import Fitted, Recipe
from ringwise.experts.rows import Rows
from ringwise.experts.text.training import with_text_scores
from ringwise.experts.text.update import fit_corrections
from ringwise.kernels.links import LOGIT
from ringwise.tables.cells import Kind
from ringwise.tables.encodings.features import Features
from ringwise.tables.table import Table

#: The validation set is the newest batches, with about this share of the rows and at most half.
_VALIDATION_SHARE = 0.15
#: Without enough batches, random folds are validated on until they hold this many newest rows.
_VALIDATION_ROWS = 800
_RANDOM_FOLDS = 5
_BATCH_FOLDS = 12
_CROSS_VALIDATION_FOLDS, _TIME_BLOCKS = 3, 6
_MOST_HELD_OUT_ROWS = 30_000
#: The share of a batch's level that is given as an offset, and the prior's weight in rows.
_LEVEL_SHARE, _LEVEL_PRIOR_ROWS = 0.6, 30


class History(NamedTuple):
    """Rows in the order of their batches, with each row's batch number and training weight."""

    rows: Rows
    batches: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_one_batch(cls, rows: Rows) -> "History":
        return cls(rows, np.zeros(len(rows), np.intp), rows.each_weight)


@dataclass(frozen=True)
class BoostedRecipe(Recipe):
    """Gradient-boosted trees, with embedding networks added to them if `networks`."""

    networks: bool = False
    takes_weights = takes_constraints = True

    @property
    def identity(self) -> str:
        return "stacked-2" if self.networks else "boosted-2"

    def fit(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        training, baseline = _prepared(History.of_one_batch(rows), kinds)
        folds = _cross_validation_folds(rows, kinds)
        splits = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        stack = Stack.validate(training, splits, self.networks, seed, None, baseline)
        learner, scores = stack.refit(seed, None)
        held_out = training.link.outputs(scores)[np.argsort(np.concatenate(splits))]
        return Fitted(Expert(rows.classes, training.features, learner), held_out)

    def train_on_history(
        self,
        history: History,
        time_splits: Sequence[TimeSplit],
        kinds: tuple[Kind, ...],
        seed: int,
        n_jobs: int | None,
        refit: bool = True,
    ) -> tuple[tuple[BatchScores, ...]] | tuple[tuple[BatchScores, ...], Expert, HeldOut]:
        """Learn many batches.

        Returns the preliminary fit's scores for `time_splits`, which must test batches of its
        validation set. If `refit`, the expert and its out-of-fold predictions for rows of the
        newest batch follow.
        """
        rows, splits = history.rows, _validation_splits(history)
        scored = with_text_scores(rows, kinds, history.weights, history.batches)
        training, baseline = _prepared(history._replace(rows=scored.rows), scored.kinds)
        stack = Stack.validate(training, splits, self.networks, seed, n_jobs, baseline)
        tested: tuple[BatchScores, ...] = ()
        if time_splits:
            tested = score_splits(stack.preliminary(), training, rows.classes, time_splits, seed)
        if not refit:
            return (tested,)
        learner, scores = stack.refit(seed, n_jobs)
        held = np.concatenate(splits)
        newest = np.flatnonzero(history.batches[held] == history.batches[-1])
        newest = newest[np.argsort(rows.row_keys[held[newest]], stable=True)][:_MOST_HELD_OUT_ROWS]
        held_out = HeldOut(rows.row_keys[held[newest]], training.link.outputs(scores)[newest])
        expert = scored.for_raw_rows(Expert(rows.classes, training.features, learner))
        return tested, expert, held_out


@dataclass(frozen=True)
class QuickBoostedRecipe(Recipe):
    """A few trees with a high learning rate. They are accurate enough to test for drift."""

    total_shrinkage: float = 5.0
    n_trees: int = 20
    takes_weights = takes_constraints = True

    @property
    def identity(self) -> str:
        return f"quick-boosted-1-{self.total_shrinkage}-{self.n_trees}"

    def fit(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        training, baseline = _prepared(History.of_one_batch(rows), kinds)
        folds = _cross_validation_folds(rows, kinds)
        learner, scores = cross_fit_trees(
            training, folds, self.total_shrinkage, self.n_trees, seed, baseline
        )
        expert = Expert(rows.classes, training.features, learner)
        return Fitted(expert, training.link.outputs(scores))


def scores_of(expert: Expert, table: Table) -> np.ndarray:
    """Return the raw scores of an additive expert, of shape (n_outputs, n_rows)."""
    return cast(Additive, expert.learner).scores(expert.encoder.transform(table, np.float64))


def validation_losses(
    history: History, kinds: tuple[Kind, ...], first: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Train on the rows before `first`. Return each later row's weighted loss and residuals."""
    training, _ = _prepared(history, kinds)
    stack = Stack.validate(training, [np.arange(first, len(training))], True, seed, None)
    later, scores = stack.validation_scores()
    scores += later.shift(scores)
    residuals = later.targets - later.link.means(scores)
    return later.link.losses(scores, later.targets) * later.weights, residuals * later.weights


def updated_outputs(base: Expert, update: Expert, table: Table, share: float = 1.0) -> np.ndarray:
    """Predict from the scores of `base` plus `share` times the scores of its update."""
    link = cast(Additive, base.learner).link
    return link.outputs(scores_of(base, table) + np.float32(share) * scores_of(update, table))


def train_update(
    base: Expert, history: History, kinds: tuple[Kind, ...], seed: int, n_seen: int = 0
) -> Expert:
    """Fit an intercept, a small network and text models to the residuals of `base` on recent rows.

    `base` has learned the first `n_seen` of the batches. It fits their texts too closely for those
    residuals to be of use, so the text models learn only from the later batches.
    """
    link, (rows, batches, weights) = cast(Additive, base.learner).link, history
    scores, is_new = scores_of(base, rows.table), batches >= n_seen
    residuals = link.targets(rows.target.perfect_outputs(base.classes)) - link.means(scores)
    scored = with_text_scores(rows, kinds, weights * is_new, batches, residuals.T)
    training = training_set_of(history._replace(rows=scored.rows), scored.kinds, base.classes, link)
    scores += training.class_weight_offset
    shift = training.shift(scores)
    texts, training = fit_corrections(scored, replace(training, offset=scores + shift), is_new)
    learner = fit_update(training, shift, seed)
    learner = replace(learner, parts=(*learner.parts, *texts))
    return scored.for_raw_rows(Expert(base.classes, training.features, learner))


def training_set_of(
    history: History, kinds: tuple[Kind, ...], classes: np.ndarray, link: Link
) -> TrainingSet:
    """Encode a history for the learners, with an output for each of `classes`."""
    rows, batches, weights = history
    features = Features.fit(rows.table, kinds, batches)
    targets = link.targets(rows.target.perfect_outputs(classes))
    is_even = np.bincount(batches).max() <= len(rows) / 3
    folds = batches % _BATCH_FOLDS if is_even else (rows.row_keys % _RANDOM_FOLDS).astype(np.intp)
    weights, class_weight_offset = _with_class_weights_as_offset(rows, targets, weights)
    offset = np.repeat(class_weight_offset, len(rows), axis=1)
    X, weights = features.transform(rows.table), (weights / weights.mean()).astype(np.float32)
    signs, columns = rows.constraints.signs(classes), features.columns.tolist()
    monotone = {feature: signs[column] for feature, column in enumerate(columns) if column in signs}
    arrays = X, targets, offset, weights, folds, class_weight_offset
    return TrainingSet(features, link, *arrays, monotone)


def _prepared(
    history: History, kinds: tuple[Kind, ...]
) -> tuple[TrainingSet, tuple[LinearTerm, ...]]:
    """Return the training set with all its offsets, and the linear term if it has one."""
    link = Link.for_rows(history.rows)
    training = training_set_of(history, kinds, history.rows.classes, link)
    baseline: tuple[LinearTerm, ...] = ()
    if link.kind != LOGIT:
        # Differences between batches are left out, or a month number would explain a year's growth.
        levels = _batch_levels(training.targets, history, link).take(history.batches, axis=1)
        training, baseline = with_linear_term(training, levels=levels.astype(np.float32))
    return replace(training, offset=training.offset + _batch_offsets(training, history)), baseline


def _with_class_weights_as_offset(
    rows: Rows, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Divide the weights by their mean in each class, and return the offset that makes up for it.

    Rows with large weights are easily overfitted. An offset corrects the odds without that risk.
    """
    if rows.weights is None or not len(rows.classes):
        return weights, np.zeros((len(targets), 1), np.float32)
    members = np.vstack([1 - targets, targets]) if len(targets) == 1 else targets
    means = ((members * rows.weights).sum(axis=1) + 1e-9) / (members.sum(axis=1) + 1e-9)
    offset = np.log(means[:1] / means[1:] if len(targets) == 1 else 1 / means)
    return weights / means[members.argmax(axis=0)], offset.astype(np.float32)[:, None]


def _batch_offsets(training: TrainingSet, history: History) -> np.ndarray:
    """Return for each row a share of how far its batch's level is from what the offset predicts.

    The trees then do not waste splits on changes in the base rate, or in the mean of the target.
    """
    link, offset = training.link, training.offset
    levels = _batch_levels(training.targets, history, link)
    if np.ptp(offset, axis=1).any():
        levels -= _batch_levels(link.means(offset + training.shift(offset)), history, link)
    return (_LEVEL_SHARE * levels).astype(np.float32).take(history.batches, axis=1)


def _batch_levels(values: np.ndarray, history: History, link: Link) -> np.ndarray:
    """Return the score of each batch's smoothed mean, minus the score of the overall mean."""
    _, batches, weights = history
    overall = (values * weights).sum(axis=1, keepdims=True) / weights.sum()
    prior = _LEVEL_PRIOR_ROWS * np.bincount(batches, weights) / np.bincount(batches)
    sums = np.array([np.bincount(batches, own * weights) for own in values])
    means = (sums + prior * overall) / (np.bincount(batches, weights) + prior)
    return link.scores(means) - link.scores(overall)


def _cross_validation_folds(rows: Rows, kinds: tuple[Kind, ...]) -> np.ndarray:
    """Assign the rows to folds: at random, or by blocks of time in a regression with dates.

    Rows of the same day often share an error, such as the effect of a holiday. Random folds would
    reward an expert for memorising that day.
    """
    dates = [column for column, kind in enumerate(kinds) if kind == "date"]
    for column in () if len(rows.classes) else dates:
        moments = rows.table.values[:, column]
        blocks = np.searchsorted(np.sort(moments), moments) * _TIME_BLOCKS // len(rows)
        folds = np.unique(blocks, return_inverse=True)[1] % _CROSS_VALIDATION_FOLDS
        if np.bincount(folds).max() <= len(rows) / 2:
            return folds
    return rows.folds(_CROSS_VALIDATION_FOLDS)


def first_validation_batch(sizes: np.ndarray) -> int | None:
    """Return the batch at which the validation set starts, or None if random folds are used."""
    ends = np.cumsum(sizes)
    first = int(ends.searchsorted(int(ends[-1] * (1 - _VALIDATION_SHARE)), side="right"))
    return first if first >= 2 and ends[first - 1] >= ends[-1] / 2 else None


def _validation_splits(history: History) -> list[np.ndarray]:
    """List validation sets: the newest batches or, if there are too few batches, random folds.

    Random folds give optimistic scores, because the rows of a batch resemble each other.
    """
    rows, batches, _ = history
    ranks, sizes = np.empty(len(rows), np.intp), np.bincount(batches)
    if first := first_validation_batch(sizes):
        return [np.flatnonzero(batches >= first)]
    by_batch_and_key = np.lexsort((rows.row_keys, batches))
    ranks[by_batch_and_key] = np.arange(len(rows)) - np.searchsorted(batches, batches)
    folds = ranks * _RANDOM_FOLDS // sizes[batches]
    wanted = min(_VALIDATION_ROWS * _RANDOM_FOLDS // sizes[-1] + 1, _RANDOM_FOLDS)
    return [np.flatnonzero(folds == fold) for fold in np.unique(folds)[:wanted]]
