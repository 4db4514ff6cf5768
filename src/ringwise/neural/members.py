"""The members of an ensemble. They are trained on one shared encoding of the rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from sklearn.base import clone

from ringwise._parallel import single_threaded
from ringwise.exceptions import InputError
from ringwise.neural.network import NetworkClassifier, split_validation, training_of
from ringwise.neural.training import Network, Training, train_network


class Member(Protocol):
    """A fitted classifier of encoded rows."""

    def proba(self, X: np.ndarray) -> np.ndarray:
        """Return probabilities with a column for every class code."""


#: Trains a member, given a float32 matrix, class codes, the number of classes and a seed.
Learner = Callable[[np.ndarray, np.ndarray, int, int], Member]


@dataclass(frozen=True, eq=False)
class ForeignMember:
    """Another library's classifier. Its training set may have lacked some of the classes."""

    estimator: Any
    n_classes: int

    def proba(self, X: np.ndarray) -> np.ndarray:
        proba = np.zeros((len(X), self.n_classes))
        with single_threaded():
            proba[:, self.estimator.classes_] = self.estimator.predict_proba(X)
        return proba


def learner_for(estimator: Any) -> Learner:
    """Return a function that trains a copy of `estimator`. None means the default network."""
    if estimator is None:
        # Members are regularised less than a single network, because averaging limits overfitting.
        # A strongly regularised member cannot fit the artificial rows too, and DBNNE rejects it.
        estimator = NetworkClassifier(learning_rate=0.01, weight_decay=0.1)
    if isinstance(estimator, NetworkClassifier) and estimator.categorical_features is not None:
        raise InputError("Set categorical_features on the ensemble, which encodes the columns.")
    if type(estimator) is NetworkClassifier:
        return partial(_train_network, training_of(estimator), estimator.early_stopping)
    if isinstance(estimator, type) or not hasattr(estimator, "predict_proba"):
        raise InputError(f"estimator must be a classifier with predict_proba, not {estimator!r}.")
    return partial(_train_foreign, estimator)


def _train_network(
    training: Training, stop_early: bool, X: np.ndarray, y: np.ndarray, n_classes: int, seed: int
) -> Network:
    rows, validation = split_validation(y, seed) if stop_early else (None, None)
    return train_network(X, y, n_classes, training, seed, rows=rows, validation=validation)[0]


def _train_foreign(
    estimator: Any, X: np.ndarray, y: np.ndarray, n_classes: int, seed: int
) -> ForeignMember:
    if np.all(y == y[0]):  # a resample may have one class, which many classifiers refuse
        from sklearn.dummy import DummyClassifier

        estimator = DummyClassifier()
    with single_threaded():
        return ForeignMember(seeded(estimator, seed).fit(X, y), n_classes)


def seeded(estimator: Any, seed: int) -> Any:
    """Clone `estimator`, set every nested `random_state` to `seed`, and use one thread."""
    settings = {"random_state": seed, "n_jobs": None}
    copy = clone(estimator)
    endings = {name: name.rpartition("__")[2] for name in copy.get_params()}
    changes = {name: settings[end] for name, end in endings.items() if end in settings}
    return copy.set_params(**changes)


def member_stream(seed: int, position: int) -> tuple[int, np.random.Generator]:
    """Return a candidate member's training seed, and a generator for sampling its rows."""
    rng = np.random.default_rng([seed, position])
    return int(rng.integers(2**32)), rng


@dataclass(frozen=True, eq=False)
class Committee:
    """Members that predict together: by mean probability, or by a vote if it has `weights`."""

    members: Sequence[Member]
    weights: np.ndarray | None = None

    def proba(self, X: np.ndarray) -> np.ndarray:
        """Return float64 probabilities. They are summed in the order of the members."""
        total = np.asarray(sum(self._shares(X)))
        return total / total.sum(axis=1, keepdims=True)

    def answers(self, X: np.ndarray) -> np.ndarray:
        """Return each member's predicted class codes, with shape (n_members, n_rows)."""
        return np.array([member.proba(X).argmax(axis=1) for member in self.members])

    def first(self, size: int) -> "Committee":
        """Return the committee of the first `size` members."""
        return Committee(self.members[:size], None if self.weights is None else self.weights[:size])

    def _shares(self, X: np.ndarray) -> Iterator[np.ndarray]:
        for position, member in enumerate(self.members):
            proba = member.proba(X).astype(np.float64)
            if self.weights is not None:
                votes = proba.argmax(axis=1)[:, None] == np.arange(proba.shape[1])
                proba = votes * self.weights[position]
            yield proba
