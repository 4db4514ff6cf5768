"""What a combiner is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from ringwise.ensembles.modular.validation import ValidationSet
from ringwise.experts.rows import row_hashes
from ringwise.tables.encodings.encoder import Encoder
from ringwise.tables.table import Table


class _Once:
    """`functools.cached_property` without its lock, which in Python 3.11 all instances share."""

    def __init__(self, measure: Callable[[Any], np.ndarray]) -> None:
        self.measure = measure

    def __get__(self, instance: Any, owner: type) -> np.ndarray:
        if instance is None:
            return cast(np.ndarray, self)
        return vars(instance).setdefault(self.measure.__name__, self.measure(instance))


@dataclass(frozen=True, eq=False)
class Dispute:
    """Some rows, and the experts' `answers` for them: class codes of shape (n_rows, n_experts).

    Experts run from oldest to newest. Each measure is worked out when a combiner first asks for it.
    """

    table: Table
    answers: np.ndarray
    validation: ValidationSet
    encoder: Encoder
    n_neighbors: int
    epsilon: float
    seed: int

    @_Once
    def local_precision(self) -> np.ndarray:
        """Each expert's record near each row. NaN where it gives no neighbour the same answer."""
        X = self.encoder.transform(self.table)
        return self.validation.local_precision(X, self.answers, [self.n_neighbors])[0]

    @_Once
    def confidence(self) -> np.ndarray:
        """The paper's T: local precision, with 0/0 counted as 0."""
        return np.nan_to_num(self.local_precision)

    @_Once
    def selected(self) -> np.ndarray:
        """The paper's S: a mask of the experts within `epsilon` of the most confident."""
        return self.confidence.max(axis=1, keepdims=True) - self.confidence <= self.epsilon

    @_Once
    def lots(self) -> np.ndarray:
        """A random uint64 for each row, fixed by the seed and the row's values."""
        return row_hashes(self.table, self.seed)

    def votes(self, voters: np.ndarray | None = None) -> np.ndarray:
        """Count the answers of all experts, or a mask of them. The shape is (n_rows, n_classes)."""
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
    support : ndarray of shape (n_rows, n_classes)
        In proportion to the probabilities.
    deciders : ndarray of shape (n_rows, n_experts), bool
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
    """Normalise `support`, with each row's winner raised to just above any class not below it."""
    support, won = support.astype(np.float64), (np.arange(len(winners)), winners)
    own, support[won] = support[won], 0
    support[won] = np.maximum(own, support.max(axis=1) * (1 + 1e-6) + 1e-12)
    return support / support.sum(axis=1, keepdims=True)
