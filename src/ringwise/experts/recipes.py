"""Recipes, which say how an expert is trained, and the built-in forest and network recipes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ringwise.exceptions import warn
from ringwise.experts.expert import Expert, HeldOut
from ringwise.experts.forest import grow_forest
from ringwise.experts.learners import Constant, Networks
from ringwise.experts.rows import Rows, seed_from
from ringwise.experts.text.training import with_text_scores
from ringwise.experts.weighing import reweighted, thinned
from ringwise.neural.training import Training, train_network
from ringwise.tables.cells import Kind
from ringwise.tables.encodings.encoder import Encoder, Scaling
from ringwise.tables.labels import class_positions
from ringwise.tables.targets import n_outputs

_CROSS_VALIDATION_FOLDS = 3
_FOREST_FOLDS = 4
#: If a class has fewer rows, a learner that fits the whole batch may still fail on a fold of it.
_FEW_ROWS = 50


class Fitted(NamedTuple):
    """An expert, with its out-of-fold predictions if training produced them."""

    expert: Expert
    held_out: np.ndarray | None = None


class Recipe(ABC):
    """A kind of expert and its settings. A subclass defines `identity` and `fit`."""

    #: Whether `fit` uses sample weights. If not, `train` resamples the rows and recalibrates.
    takes_weights: ClassVar[bool] = False
    #: If above 1, its learner is a `FoldAverage` over this many folds.
    n_folds: ClassVar[int] = 1

    @property
    @abstractmethod
    def identity(self) -> str:
        """A part of the experts' cache keys. It must change if the recipe trains differently."""

    @abstractmethod
    def fit(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        """Train an expert on rows that have at least two different outcomes."""

    def train(
        self, rows: Rows, kinds: tuple[Kind, ...], seed: int, held_out: bool
    ) -> tuple[Expert, HeldOut]:
        """Train an expert on any rows.

        If `held_out`, also return out-of-fold predictions. They are cross-validated unless `fit`
        provides them.
        """
        rows = (rows if self.takes_constraints else rows.unconstrained()).with_relative_weights()
        if rows.weights is not None and not self.takes_weights:
            return reweighted(*self.train(thinned(rows), kinds, seed, True), rows, self.n_folds)
        varies = np.ptp(rows.y) > 0
        expert, outputs = self._fit_with_text(rows, kinds, seed) if varies else _prior(rows)
        if not held_out:
            nothing = np.empty((0, n_outputs(rows.classes)), np.float32)
            return expert, HeldOut(rows.row_keys[:0], nothing)
        if outputs is None:
            outputs = self._cross_validate(rows, kinds, seed)
        order = np.argsort(rows.row_keys, kind="stable")
        return expert, HeldOut(
            rows.row_keys[order], outputs[order].astype(rows.target.output_dtype)
        )

    @property
    def takes_constraints(self) -> bool:
        """Whether `fit` honours monotone constraints. If not, `train` hides those columns."""
        return False

    @property
    def takes_added_columns(self) -> bool:
        """Whether `fit` accepts columns that the user's table lacks, such as a text's scores."""
        return True

    def _fit_with_text(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        if not self.takes_added_columns:
            return self.fit(rows, kinds, seed)
        scored = with_text_scores(rows, kinds)
        expert, held_out = self.fit(scored.rows, scored.kinds, seed)
        return Fitted(scored.for_raw_rows(expert), held_out)

    def _cross_validate(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> np.ndarray:
        folds, proba = rows.folds(_CROSS_VALIDATION_FOLDS), np.zeros((len(rows), len(rows.classes)))
        for fold in np.unique(folds).tolist():
            held = np.flatnonzero(folds == fold)
            rest, table = rows.take(np.flatnonzero(folds != fold)), rows.table.take(held)
            try:
                predicted = self.train(rest, kinds, seed_from(seed, fold), False)[0].outputs(table)
            except ValueError as error:
                if np.bincount(rest.y).min() >= _FEW_ROWS:
                    raise
                warn(
                    f"The expert failed on {len(rest)} of a batch's {len(rows)} rows, so its "
                    f"out-of-fold predictions for the others are the class frequencies: {error}"
                )
                predicted = _prior(rest).expert.outputs(table)
            proba[np.ix_(held, class_positions(rest.classes, rows.classes))] = predicted
        return proba


def _prior(rows: Rows) -> Fitted:
    """Return an expert that ignores the columns, and predicts a constant."""
    shares = rows.target.constant_outputs()
    blank: Kind = "blank"
    nothing = Encoder.fit(rows.table.take(np.arange(0)), (blank,) * len(rows.table.levels))
    return Fitted(Expert(rows.classes, nothing, Constant(shares)), np.tile(shares, (len(rows), 1)))


def encode(
    rows: Rows, kinds: tuple[Kind, ...], scaling: Scaling, dtype: type = np.float32
) -> tuple[Encoder, np.ndarray]:
    """Fit an encoder to the rows, and return it with the encoded training matrix."""
    encoder = Encoder.fit(rows.table, kinds, scaling, rows.y)
    return encoder, encoder.transform(rows.table, dtype, rows.y)


@dataclass(frozen=True)
class ForestRecipe(Recipe):
    """Extremely randomised trees from `kernels.growing`. Small training sets get more trees."""

    identity = "29ab18dc2772350eeff4019f9452833e"
    n_folds = _FOREST_FOLDS

    def fit(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        # Trees need no scaling, but without centring a timestamp would lose digits in float32.
        encoder, X = encode(rows, kinds, "standard")
        n_trees = _FOREST_FOLDS * int(np.clip(800 / np.sqrt(len(rows)), 8, 48))
        n_trials = int(np.clip(np.sqrt(X.shape[1]), 3, 64))
        forest, held_out = grow_forest(
            X, rows.y, len(rows.classes), rows.folds(_FOREST_FOLDS), n_trees, n_trials, seed
        )
        return Fitted(Expert(rows.classes, encoder, forest), held_out)


@dataclass(frozen=True)
class NetworksRecipe(Recipe):
    """The mean of a few wide networks. Each holds out one fold, and predicts it."""

    identity = "f9f65eaa8600985ad14cea2a0d96be76"
    n_folds = _CROSS_VALIDATION_FOLDS

    def fit(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        encoder, X = encode(rows, kinds, "ranked")
        folds, n_classes = rows.folds(_CROSS_VALIDATION_FOLDS), len(rows.classes)
        # A 0/1 column that is nearly always 1 would act as a second bias, and saturate the units.
        means = X.mean(axis=0)
        centred, training = X - means, _training_for(len(rows))
        members, held_out = [], np.empty((len(rows), n_classes), dtype=np.float32)
        for fold in np.unique(folds).tolist():
            held, learned = folds == fold, np.flatnonzero(folds != fold)
            network, _ = train_network(
                centred, rows.y, n_classes, training, seed_from(seed, fold), rows=learned
            )
            network.inner[-1] -= (means[:, None] * network.inner[:-1]).sum(axis=0)
            held_out[held] = network.proba(X[held])
            members.append(network)
        return Fitted(Expert(rows.classes, encoder, Networks(tuple(members))), held_out)


def _training_for(n_rows: int) -> Training:
    """Choose hyperparameters: several hundred steps, and more weight decay for fewer rows."""
    batch_size = int(np.clip(n_rows // 8, 16, 64))
    steps = np.clip(60 * n_rows / batch_size, 300, 1_500)
    epochs = max(round(steps * batch_size / n_rows), 5)
    decay = float(np.clip(10 / np.sqrt(n_rows), 0.05, 0.5))
    return Training(64, epochs, batch_size, learning_rate=0.03, weight_decay=decay, relu=True)
