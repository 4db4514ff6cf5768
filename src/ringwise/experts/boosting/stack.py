"""A sum of boosted trees and embedding networks, with weights chosen on validation rows."""

from dataclasses import dataclass, replace
from itertools import chain, product
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ringwise._parallel import map_threads
from ringwise.exceptions import require
from ringwise.experts.boosting.embedding import Embedding, Schedule
from ringwise.experts.boosting.linear import LinearTerm
from ringwise.experts.boosting.monotone import train_networks
from ringwise.experts.boosting.training_set import Link, TrainingSet
from ringwise.experts.boosting.trees import Trees, early_stopping, train_trees
from ringwise.experts.text.update import TextCorrection
from ringwise.kernels.links import LOGIT

SCHEDULE = Schedule(n_groups=4, epochs=4, rate=0.35, decay=0.004, initial_accumulator=5.0)
#: The weights that are tried for the trees and for the networks.
_WEIGHTS = (0.0, 0.15, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0)
#: The ridge penalty towards equal weights, in units of log likelihood.
_RIDGE = 100.0
#: A small training set gets more epochs, to come near this many gradient steps.
_LEAST_STEPS = 20_000
#: A wide table gets fewer networks, so that they have about this many inputs together.
_MOST_INPUTS = 300
#: In a regression with this many rows, more than two networks add cost but no accuracy.
_MANY_ROWS = 5_000
#: The intercepts of the final fit, and of the preliminary one, are fitted to this many rows.
_INTERCEPT_ROWS, _PRELIMINARY_INTERCEPT_ROWS = 100_000, 20_000

Part = Trees | Embedding | LinearTerm | TextCorrection


@dataclass(frozen=True, eq=False)
class Additive:
    """A learner whose raw score is an intercept plus the scores of its parts."""

    input_dtype: ClassVar[type] = np.float64

    link: Link
    intercepts: np.ndarray
    parts: tuple[Part, ...]

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return scores of shape (n_outputs, n_rows), for `X` of shape (n_features, n_rows)."""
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


class _Validated(NamedTuple):
    """One preliminary fit: where boosting stopped, and the trees and networks with their scores."""

    total_shrinkage: float
    by_trees: np.ndarray
    by_networks: np.ndarray
    trees: Trees
    networks: list[Trees | Embedding]


@dataclass(frozen=True, eq=False)
class Stack:
    """Preliminary fits, which have decided how long to boost and how to weight the parts.

    Attributes
    ----------
    training : TrainingSet
        Its offset includes `intercepts`.
    splits : list of ndarray
        The validation rows of each of `fits`.
    weights : tuple of float
        The weights of the trees and of the networks.
    baseline : tuple
        Parts that were fitted beforehand, and whose scores are in `training.offset`. They become
        parts of the learner. The rest of the offset is used in training only.
    """

    training: TrainingSet
    intercepts: np.ndarray
    splits: list[np.ndarray]
    fits: list[_Validated]
    weights: tuple[float, ...]
    baseline: tuple[Part, ...]

    @classmethod
    def validate(
        cls,
        training: TrainingSet,
        splits: list[np.ndarray],
        networks: bool,
        seed: int,
        n_jobs: int | None,
        baseline: tuple[Part, ...] = (),
    ) -> "Stack":
        """Train trees, and networks if `networks`, once without the rows of each of `splits`."""
        intercepts = training.shift(training.offset)
        training = replace(training, offset=training.offset + intercepts)
        fits = [_validated(training, held, networks, seed, n_jobs) for held in splits]
        validation = training.take(np.concatenate(splits))
        weights = _best_weights(validation, *_added(fits)) if networks else (1.0, 0.0)
        return cls(training, intercepts, splits, fits, weights, baseline)

    def preliminary(self) -> Additive:
        """Return the first preliminary fit as a learner."""
        fit, (of_trees, of_networks) = self.fits[0], self.weights
        parts: list[Part] = [fit.trees.times(of_trees)]
        parts += [each.times(of_networks) for each in fit.networks]
        rest = np.delete(np.arange(len(self.training)), self.splits[0])
        step = 1 + len(rest) // _PRELIMINARY_INTERCEPT_ROWS
        return self._learner(parts, self.training.take(rest[::step]))

    def validation_scores(self) -> tuple[TrainingSet, np.ndarray]:
        """Return the rows of all `splits`, and their out-of-fold scores, offset included."""
        validation = self.training.take(np.concatenate(self.splits))
        return validation, _mixed(validation, self.weights, *_added(self.fits))

    def refit(self, seed: int, n_jobs: int | None) -> tuple[Additive, np.ndarray]:
        """Train on all rows. Return the learner, and the out-of-fold scores of `splits`."""
        training, weights = self.training, self.weights

        def train(part: int) -> list[Part]:
            if part:
                trained = train_networks(training, _schedule(training), seed)
                return [each.times(weights[1]) for each in trained]
            total_shrinkage = float(np.mean([fit.total_shrinkage for fit in self.fits]))
            return [train_trees(training, total_shrinkage, seed).times(weights[0])]

        parts = list(chain(*map_threads(train, np.flatnonzero(weights).tolist(), n_jobs)))
        learner = self._learner(parts, training.thinned(_INTERCEPT_ROWS))
        validation, out_of_fold = self.validation_scores()
        out_of_fold -= validation.offset
        out_of_fold += replace(learner, parts=self.baseline).scores(validation.X)
        return learner, out_of_fold

    def _learner(self, parts: list[Part], sample: TrainingSet) -> Additive:
        """Fit the intercepts again. Each part is unbiased, but their weighted sum need not be."""
        learner = Additive(sample.link, self.intercepts, (*self.baseline, *parts))
        shift = sample.shift(learner.scores(sample.X) + sample.class_weight_offset)
        return replace(learner, intercepts=self.intercepts + shift)


def cross_fit_trees(
    training: TrainingSet,
    folds: np.ndarray,
    total_shrinkage: float,
    n_trees: int,
    seed: int,
    baseline: tuple[Part, ...] = (),
) -> tuple[Additive, np.ndarray]:
    """Boost once without each fold. Return the mean of those fits, and the out-of-fold scores.

    With no early stopping and no refit, this costs about a tenth as much as a `Stack`.
    `training.offset` must be the scores of `baseline`.
    """
    intercepts = training.shift(training.offset)
    training = replace(training, offset=training.offset + intercepts)
    scores, parts, distinct = training.offset.copy(), list(baseline), np.unique(folds)
    for fold in distinct:
        held, rest = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        if len(rest):
            trees = train_trees(training.take(rest), total_shrinkage, seed, n_trees)
            validation = training.take(held)
            trees.add_scores(validation.X, validation.offset)
            scores[:, held] = validation.offset
            parts.append(trees.times(1 / len(distinct)))
    return Additive(training.link, intercepts, tuple(parts)), scores


def _schedule(training: TrainingSet) -> Schedule:
    """Choose the number of epochs and of networks from the shape of the training set."""
    epochs = int(np.clip(_LEAST_STEPS // len(training), SCHEDULE.epochs, 8))
    features = training.features
    n_inputs = features.width + 2 * features.n_numbers + 10 * len(training.targets)
    most = 2 if training.link.kind != LOGIT and len(training) >= _MANY_ROWS else SCHEDULE.n_groups
    n_groups = int(np.clip(_MOST_INPUTS // max(n_inputs, 1), 1, most))
    return replace(SCHEDULE, n_groups=n_groups, epochs=epochs)


def _validated(
    training: TrainingSet, held: np.ndarray, networks: bool, seed: int, n_jobs: int | None
) -> _Validated:
    """Train on all rows but `held`, and predict those."""
    rest, validation = training.take(np.delete(np.arange(len(training)), held)), training.take(held)

    def train(part: int) -> Any:
        if not part:
            return early_stopping(rest, validation, seed)
        schedule = _schedule(rest)
        schedule = replace(schedule, n_groups=(schedule.n_groups + 1) // 2)
        return train_networks(rest, schedule, seed) if networks else []

    (total_shrinkage, by_trees, trees), trained = map_threads(train, range(2), n_jobs)
    by_networks = np.zeros_like(validation.offset)
    for each in trained:
        each.add_scores(validation.X, by_networks)
    return _Validated(total_shrinkage, by_trees, by_networks, trees, trained)


def _added(fits: list[_Validated]) -> tuple[np.ndarray, np.ndarray]:
    """Return what the trees, and what the networks, add to the scores of all validation rows."""
    return np.hstack([fit.by_trees for fit in fits]), np.hstack([fit.by_networks for fit in fits])


def _mixed(validation: TrainingSet, weights: tuple[float, ...], *parts: np.ndarray) -> np.ndarray:
    return validation.offset + np.float32(weights[0]) * parts[0] + np.float32(weights[1]) * parts[1]


def _best_weights(validation: TrainingSet, *parts: np.ndarray) -> tuple[float, ...]:
    """Return the weights of the trees and of the networks. They add up to about 1."""
    ridge = _RIDGE * validation.dispersion(_mixed(validation, (0.5, 0.5), *parts))

    def cost(weights: tuple[float, ...]) -> float:
        penalty = ridge * sum((weight - 0.5) ** 2 for weight in weights)
        return validation.loss(_mixed(validation, weights, *parts)) + penalty

    return min((pair for pair in product(_WEIGHTS, repeat=2) if 0.89 < sum(pair) < 1.11), key=cost)
