"""Boosted trees and embedding networks, tried on later rows and then added up in their scores."""

from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar, NamedTuple

import numpy as np

from ringwise._parallel import map_threads
from ringwise.exceptions import require
from ringwise.experts.boosting.embedding import Embedding, Schedule, train_embedding
from ringwise.experts.boosting.training_set import Link, TrainingSet
from ringwise.experts.boosting.trees import Trees, train_trees, try_trees
from ringwise.kernels.links import LOGIT

SCHEDULE = Schedule(n_groups=4, epochs=4, rate=0.35, decay=0.004, caution=5.0)
#: The weights that trees and networks may get. A step from the even mix must save this much loss.
_WEIGHTS = (0.0, 0.15, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0)
_PULL = 100.0
_LEAST_STEPS = 20_000
_MOST_INPUTS = 300


@dataclass(frozen=True, eq=False)
class Additive:
    """A learner whose score is a constant plus those of its parts."""

    input_dtype: ClassVar[type] = np.float64

    link: Link
    intercepts: np.ndarray
    parts: tuple[Trees | Embedding, ...]

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return a line per output, for `X` with a line per column."""
        scores = np.repeat(self.intercepts, X.shape[1], axis=1)
        for part in self.parts:
            part.add_scores(X, scores)
        return scores

    def outputs(self, X: np.ndarray) -> np.ndarray:
        return self.link.outputs(self.scores(X))

    def check_fits(self, n_inputs: int, n_classes: int) -> None:
        n_outputs = n_classes if self.link.kind == LOGIT and n_classes > 2 else 1
        fits = self.intercepts.shape == (n_outputs, 1) and self.intercepts.dtype == np.float32
        require(fits, "an expert has the wrong classes")
        for part in self.parts:
            part.check_fits(n_inputs, n_outputs)


class _Tried(NamedTuple):
    total_shrinkage: float
    by_trees: np.ndarray
    by_networks: np.ndarray


def train_stack(
    training: TrainingSet, splits: list[np.ndarray], networks: bool, seed: int, n_jobs: int | None
) -> tuple[Additive, np.ndarray]:
    """Learn a lesson. Its starting scores help training, and are no part of the result.

    Each of `splits` lists rows that a trial holds out. The trials say how far to boost and how to
    weigh the parts. Also returns their scores for those rows, in that order.
    """
    intercepts = training.shift(training.offset)
    training = replace(training, offset=training.offset + intercepts)
    trials = [_tried(training, held, networks, seed, n_jobs) for held in splits]
    shrinkages, *added = zip(*trials, strict=True)
    later, by_parts = training.take(np.concatenate(splits)), [np.hstack(each) for each in added]
    weights = _best_weights(later, *by_parts) if networks else (1.0, 0.0)

    def train(part: int) -> Trees | Embedding:
        if part:
            return train_embedding(training, _schedule(training), seed).times(weights[1])
        return train_trees(training, float(np.mean(shrinkages)), seed).times(weights[0])

    parts = tuple(map_threads(train, np.flatnonzero(weights).tolist(), n_jobs))
    learner = Additive(training.link, intercepts, parts)
    # Two fits that are each right on average need not be so once they are weighted.
    sample = training.take(np.arange(0, len(training), 1 + len(training) // 20_000))
    learner = replace(
        learner,
        intercepts=intercepts
        + sample.shift(learner.scores(sample.X) + training.class_weight_offset),
    )
    return learner, _mixed(later, weights, *by_parts) - later.offset + learner.intercepts


def _schedule(training: TrainingSet) -> Schedule:
    """Go through few rows more often, and train fewer networks on a wide table."""
    epochs = int(np.clip(_LEAST_STEPS // len(training), SCHEDULE.epochs, 8))
    n_inputs = (
        training.features.width + 2 * training.features.n_numbers + 10 * len(training.targets)
    )
    n_groups = int(np.clip(_MOST_INPUTS // max(n_inputs, 1), 1, SCHEDULE.n_groups))
    return replace(SCHEDULE, n_groups=n_groups, epochs=epochs)


def _tried(
    training: TrainingSet, held: np.ndarray, networks: bool, seed: int, n_jobs: int | None
) -> _Tried:
    earlier, later = training.take(np.delete(np.arange(len(training)), held)), training.take(held)

    def attempt(part: int) -> tuple[float, np.ndarray]:
        if not part:
            return try_trees(earlier, later, seed)
        added = np.zeros_like(later.offset)
        if networks:
            schedule = _schedule(earlier)
            schedule = replace(schedule, n_groups=(schedule.n_groups + 1) // 2)
            train_embedding(earlier, schedule, seed).add_scores(later.X, added)
        return 0.0, added

    (total_shrinkage, by_trees), (_, by_networks) = map_threads(attempt, range(2), n_jobs)
    return _Tried(total_shrinkage, by_trees, by_networks)


def _mixed(later: TrainingSet, weights: tuple[float, ...], *parts: np.ndarray) -> np.ndarray:
    return later.offset + np.float32(weights[0]) * parts[0] + np.float32(weights[1]) * parts[1]


def _best_weights(later: TrainingSet, *parts: np.ndarray) -> tuple[float, ...]:
    pull = _PULL * later.dispersion(_mixed(later, (0.5, 0.5), *parts))

    def cost(weights: tuple[float, ...]) -> float:
        away = sum((weight - 0.5) ** 2 for weight in weights)
        return later.loss(_mixed(later, weights, *parts)) + pull * away

    return min((pair for pair in product(_WEIGHTS, repeat=2) if 0.89 < sum(pair) < 1.11), key=cost)
