"""The network that updates an additive learner, and scores with and without it on later batches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.boosting.embedding import Schedule, train_embedding
from ringwise.experts.boosting.stack import Additive
from ringwise.experts.boosting.training_set import Link, TrainingSet
from ringwise.kernels.links import LOGIT
from ringwise.tables.targets import n_outputs

UPDATE = Schedule(
    n_groups=1, epochs=2, rate=0.05, decay=0.004, initial_accumulator=30.0, initial_scale=0.03
)
#: In a regression the update's network is shrunk, since it also fits events that do not recur.
_REGRESSION_UPDATE_SHRINKAGE = 0.7


@dataclass(frozen=True, eq=False)
class BatchScores:
    """The raw scores of a learner, and of its update, on a batch that neither has learned.

    Attributes
    ----------
    plain, update : ndarray of shape (n_outputs, n_rows), float32
        The rows are those with the lowest row keys, in that order.
    """

    classes: np.ndarray
    link: Link
    plain: np.ndarray
    update: np.ndarray

    def __len__(self) -> int:
        return self.plain.shape[1]

    def outputs(self, share: float) -> np.ndarray:
        """Return the predictions with this share of the update."""
        return self.link.outputs(self.plain + np.float32(share) * self.update)

    def check(self) -> None:
        """Validate stored scores."""
        fits = self.plain.ndim == 2 and self.plain.shape == self.update.shape
        require(
            fits and self.plain.dtype == self.update.dtype == np.float32,
            "a batch's predictions are malformed",
        )
        require(
            self.outputs(0).shape[1] == n_outputs(self.classes),
            "a batch's predictions are malformed",
        )


class TimeSplit(NamedTuple):
    """Positions in a training set: the `tested` rows of a batch, and the `recent` rows before it.

    An update learns the recent rows, with their training weights multiplied by `recency`.
    """

    recent: np.ndarray
    recency: np.ndarray
    tested: np.ndarray


def fit_update(training: TrainingSet, shift: np.ndarray, seed: int) -> Additive:
    """Fit an intercept and a small network to the residuals of a learner.

    `training.offset` holds that learner's raw scores plus `shift`, which is the intercept that
    makes their mean prediction unbiased. The update's intercept has two terms. One is `shift`,
    shrunk by its sampling variance. The other cancels the mean effect of the network.
    """
    network = train_embedding(training, UPDATE, seed)
    if training.link.kind != LOGIT:
        network = network.times(_REGRESSION_UPDATE_SHRINKAGE)
    network.add_scores(training.X, scores := training.offset.copy())
    variance = training.shift_variance(training.offset)
    kept = shift * np.square(shift) / (np.square(shift) + variance)
    return Additive(training.link, (kept + training.shift(scores)).astype(np.float32), (network,))


def score_splits(
    learner: Additive,
    training: TrainingSet,
    classes: np.ndarray,
    splits: Sequence[TimeSplit],
    seed: int,
) -> tuple[BatchScores, ...]:
    """Train an update for each split, and score its tested rows. `learner` must not know those."""
    needed = np.unique(np.concatenate([np.append(each.recent, each.tested) for each in splits]))
    scores = np.empty_like(training.offset)
    scores[:, needed] = learner.scores(training.X.take(needed, axis=1))

    def scored(split: TimeSplit) -> BatchScores:
        recent = training.take(split.recent)
        weights = recent.weights * split.recency
        recent = replace(recent, weights=(weights / weights.mean()).astype(np.float32))
        offset = scores.take(split.recent, axis=1) + training.class_weight_offset
        shift = recent.shift(offset)
        update = fit_update(replace(recent, offset=offset + shift), shift, seed)
        added = update.scores(training.X.take(split.tested, axis=1))
        return BatchScores(classes, training.link, scores.take(split.tested, axis=1), added)

    return tuple(map(scored, splits))
