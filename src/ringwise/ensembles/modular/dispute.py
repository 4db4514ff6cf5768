"""The input and the output of a combiner."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from ringwise.ensembles.modular.validation import ValidationSet
from ringwise.experts.rows import row_hashes
from ringwise.tables.encodings.encoder import Encoder
from ringwise.tables.table import Table


class _CachedProperty:
    """A `functools.cached_property` without the lock that all instances share in Python 3.11."""

    def __init__(self, function: Callable[[Any], np.ndarray]) -> None:
        self.function = function

    def __get__(self, instance: Any, owner: type) -> np.ndarray:
        if instance is None:
            return cast(np.ndarray, self)
        return vars(instance).setdefault(self.function.__name__, self.function(instance))


@dataclass(frozen=True, eq=False)
class Dispute:
    """Rows on which the experts disagree.

    `answers` has the experts' predicted class codes, with shape (n_rows, n_experts) and the oldest
    expert first. The other quantities are computed when a combiner first needs them.
    """

    table: Table
    answers: np.ndarray
    validation: ValidationSet
    encoder: Encoder
    n_neighbors: int
    epsilon: float
    seed: int

    @_CachedProperty
    def local_precision(self) -> np.ndarray:
        """Each expert's precision for its predicted class, among the row's neighbours.

        It is NaN if the expert predicts that class for none of the neighbours.
        """
        X = self.encoder.transform(self.table)
        return self.validation.local_precision(X, self.answers, [self.n_neighbors])[0]

    @_CachedProperty
    def confidence(self) -> np.ndarray:
        """The paper's T: local precision, with 0/0 counted as 0."""
        return np.nan_to_num(self.local_precision)

    @_CachedProperty
    def selected(self) -> np.ndarray:
        """The paper's S: a mask of the experts within `epsilon` of the most confident."""
        return self.confidence.max(axis=1, keepdims=True) - self.confidence <= self.epsilon

    @_CachedProperty
    def tie_breakers(self) -> np.ndarray:
        """A random uint64 for breaking ties. It depends only on the seed and the row's values."""
        return row_hashes(self.table, self.seed)

    def votes(self, voters: np.ndarray | None = None) -> np.ndarray:
        """Count the votes for each class, of all experts or of those in the mask `voters`."""
        return count_votes(self.answers, self.validation.n_classes, voters)


def count_votes(answers: np.ndarray, n_classes: int, voters: np.ndarray | None) -> np.ndarray:
    cells = np.arange(len(answers))[:, None] * n_classes + answers
    cells = cells.ravel() if voters is None else cells[voters]
    return np.bincount(cells, minlength=len(answers) * n_classes).reshape(-1, n_classes)


class Verdict(NamedTuple):
    """A combiner's decision.

    Attributes
    ----------
    winners : ndarray of shape (n_rows,)
        The predicted class codes.
    support : ndarray of shape (n_rows, n_classes)
        Scores that are proportional to the class probabilities.
    deciders : ndarray of shape (n_rows, n_experts), bool
        The experts that took part in the decision.
    reasons : ndarray of shape (n_rows,)
        Positions in `ensembles.base.REASONS`.
    """

    winners: np.ndarray
    support: np.ndarray
    deciders: np.ndarray
    reasons: np.ndarray

    def proba(self) -> np.ndarray:
        return with_winners(self.support, self.winners)


def with_winners(support: np.ndarray, winners: np.ndarray) -> np.ndarray:
    """Normalise `support` to probabilities in which each row's winner is the largest.

    A winner that has no more support than another class is raised to just above that class.
    """
    support, won = support.astype(np.float64), (np.arange(len(winners)), winners)
    own, support[won] = support[won], 0
    support[won] = np.maximum(own, support.max(axis=1) * (1 + 1e-6) + 1e-12)
    return support / support.sum(axis=1, keepdims=True)
