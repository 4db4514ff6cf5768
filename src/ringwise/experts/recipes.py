"""How an expert is trained, and the built-in ways that need no other library."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ringwise.experts.expert import Expert, HeldOut
from ringwise.experts.forest import grow_forest
from ringwise.experts.learners import Constant, Networks
from ringwise.experts.rows import Rows, digest, seed_from
from ringwise.neural.training import Training, train_network
from ringwise.tables.cells import Kind
from ringwise.tables.encoder import Encoder, Scaling
from ringwise.tables.labels import class_positions

_CROSS_VALIDATION_FOLDS = 3


class Fitted(NamedTuple):
    """An expert, with held-out answers for its rows if training gave them for free."""

    expert: Expert
    held_out: np.ndarray | None = None


class Recipe(ABC):
    """A kind of expert with its settings. To add one, implement `fit`."""

    @cached_property
    def identity(self) -> str:
        """Differs between recipes that train differently."""
        return digest(self)

    @abstractmethod
    def fit(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        """Learn rows of at least two classes."""

    def train(
        self, rows: Rows, kinds: tuple[Kind, ...], seed: int, held_out: bool
    ) -> tuple[Expert, HeldOut]:
        """Learn any rows. Held-out answers are cross-validated if `fit` gives none."""
        expert, proba = self.fit(rows, kinds, seed) if len(rows.classes) > 1 else _prior(rows)
        if not held_out:
            return expert, HeldOut(rows.ids[:0], np.empty((0, len(rows.classes)), np.float32))
        if proba is None:
            proba = self._cross_validate(rows, kinds, seed)
        order = np.argsort(rows.ids, kind="stable")
        return expert, HeldOut(rows.ids[order], proba[order].astype(np.float32))

    def _cross_validate(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> np.ndarray:
        folds, proba = rows.folds(_CROSS_VALIDATION_FOLDS), np.zeros((len(rows), len(rows.classes)))
        for fold in np.unique(folds).tolist():
            held = np.flatnonzero(folds == fold)
            rest, table = rows.take(np.flatnonzero(folds != fold)), rows.table.take(held)
            try:
                answers = self.train(rest, kinds, seed_from(seed, fold), False)[0].proba(table)
            except ValueError:  # the learner took the whole batch, but needs more than this part
                answers = _prior(rest).expert.proba(table)
            proba[np.ix_(held, class_positions(rest.classes, rows.classes))] = answers
        return proba


def _prior(rows: Rows) -> Fitted:
    shares = np.bincount(rows.y) / len(rows)
    nothing = Encoder.fit(rows.table.take(np.arange(0)), ("blank",) * len(rows.table.levels))
    return Fitted(Expert(rows.classes, nothing, Constant(shares)), np.tile(shares, (len(rows), 1)))


def encode(
    rows: Rows, kinds: tuple[Kind, ...], scaling: Scaling, dtype: type = np.float32
) -> tuple[Encoder, np.ndarray]:
    """Fit an expert's own encoder, and return it with the matrix to train on."""
    encoder = Encoder.fit(rows.table, kinds, scaling, rows.y)
    return encoder, encoder.transform(rows.table, dtype, rows.y)


@dataclass(frozen=True)
class ForestRecipe(Recipe):
    """Randomised trees from `kernels.growing`. Few rows get more trees, which cost them little."""

    def fit(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        # Trees ignore scale, but centring keeps a time stamp's digits within float32.
        encoder, X = encode(rows, kinds, "standard")
        n_trees = 48 if len(rows) > 1_000 else 96
        n_trials = int(np.clip(2 * np.sqrt(X.shape[1]), 6, 64))
        forest, held_out = grow_forest(
            X, rows.y, len(rows.classes), rows.folds(4), n_trees, n_trials, seed
        )
        return Fitted(Expert(rows.classes, encoder, forest), held_out)


@dataclass(frozen=True)
class NetworksRecipe(Recipe):
    """A few wide networks. Each leaves out one fold of the rows, and answers for that fold."""

    units: int = 64
    n_folds: int = 3
    steps: int = 3000
    epochs: tuple[int, int] = (4, 60)
    learning_rate: float = 0.02
    decay: float = 0.05
    relu: bool = True
    batch_size: int = 64

    def fit(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        encoder, X = encode(rows, kinds, "robust")
        folds, n_classes = rows.folds(self.n_folds), len(rows.classes)
        epochs = int(np.clip(self.steps * self.batch_size / len(rows), *self.epochs))
        training = Training(self.units, epochs, self.batch_size, self.learning_rate, self.decay, self.relu)
        members, held_out = [], np.empty((len(rows), n_classes), dtype=np.float32)
        for fold in np.unique(folds).tolist():
            held = folds == fold
            network, _ = train_network(
                X, rows.y, n_classes, training, seed_from(seed, fold), rows=np.flatnonzero(~held)
            )
            held_out[held] = network.proba(X[held])
            members.append(network)
        return Fitted(Expert(rows.classes, encoder, Networks(tuple(members))), held_out)
