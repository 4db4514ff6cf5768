"""Probabilities for the modular model, whose combiners only pick a class."""

from dataclasses import dataclass

import numpy as np

from ringwise.ensembles.modular.validation import ValidationSet
from ringwise.monitoring.profiles import spread_rows

#: Every row needs a search, not only the disputed ones, so the rows searched are bounded.
_MOST_ROWS = 4_096
_MOST_NEIGHBORS = 64
#: An expert's precision over all rows counts as this many neighbours.
_PRIOR_ROWS = 2.0
_FLOOR = 0.002


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """How often the experts' answers came true: in a `sample`, and by expert and class overall."""

    sample: ValidationSet
    precision: np.ndarray
    frequencies: np.ndarray

    @classmethod
    def of(cls, validation: ValidationSet) -> "TrackRecord":
        truth, n_classes = validation.truth, validation.n_classes
        precision = [
            (np.bincount(said, said == truth, n_classes) + 0.5)
            / (np.bincount(said, minlength=n_classes) + 1)
            for said in validation.answers.T
        ]
        rows = spread_rows(len(truth), _MOST_ROWS)
        sample = ValidationSet(validation.X[rows], validation.answers[rows], truth[rows], n_classes)
        return cls(sample, np.array(precision), np.bincount(truth, minlength=n_classes) + 0.5)

    def chances(self, X: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Give a class the local precision of the experts that answer it, and the rest the rest."""
        n_neighbors = int(np.clip(np.sqrt(len(self.sample.X)), 5, _MOST_NEIGHBORS))
        # A wider ring counts for less. Without it, a rare class would have few distinct values.
        tallies = self.sample.local_tallies(X, answers, [4 * n_neighbors, n_neighbors])
        alike, right = (near + (wide - near) / 6 for wide, near in tallies)
        found, tried = np.zeros((2, len(X), self.sample.n_classes))
        rows = np.arange(len(X))
        for expert, said in enumerate(answers.T):
            found[rows, said] += right[:, expert] + _PRIOR_ROWS * self.precision[expert, said]
            tried[rows, said] += alike[:, expert] + _PRIOR_ROWS
        chances = found / np.maximum(tried, 1)
        unnamed = (tried == 0) * self.frequencies
        rest = np.maximum(1 - chances.sum(axis=1, keepdims=True), _FLOOR)
        return chances + rest * unnamed / np.maximum(unnamed.sum(axis=1, keepdims=True), 0.5)
