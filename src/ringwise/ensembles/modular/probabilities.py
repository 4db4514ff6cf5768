"""Class probabilities for the modular ensemble, whose combiners only predict a class."""

from dataclasses import dataclass

import numpy as np

from ringwise.ensembles.modular.validation import ValidationSet
from ringwise.monitoring.profiles import spread_rows

#: Probabilities need a neighbour search for every row, so only a sample of this size is searched.
_MOST_ROWS = 4_096
_MOST_NEIGHBORS = 64
#: Local precision is shrunk towards overall precision, which counts as this many neighbours.
_PRIOR_ROWS = 2.0
_FLOOR = 0.002


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """The experts' precision on the validation set.

    `sample` is searched for neighbours. `precision` is each expert's overall precision for each
    class, and `frequencies` has the smoothed class counts.
    """

    sample: ValidationSet
    precision: np.ndarray
    frequencies: np.ndarray

    @classmethod
    def of(cls, validation: ValidationSet) -> "TrackRecord":
        truth, n_classes = validation.truth, validation.n_classes
        precision = [
            (np.bincount(predicted, predicted == truth, n_classes) + 0.5)
            / (np.bincount(predicted, minlength=n_classes) + 1)
            for predicted in validation.answers.T
        ]
        rows = spread_rows(len(truth), _MOST_ROWS)
        sample = ValidationSet(validation.X[rows], validation.answers[rows], truth[rows], n_classes)
        return cls(sample, np.array(precision), np.bincount(truth, minlength=n_classes) + 0.5)

    def chances(self, X: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Estimate class probabilities.

        A class that some experts predict gets their pooled local precision. The other classes share
        the remaining probability in proportion to their frequencies.
        """
        n_neighbors = int(np.clip(np.sqrt(len(self.sample.X)), 5, _MOST_NEIGHBORS))
        # More distant neighbours get a sixth of the weight. Without them, the probability of a
        # rare class would take only a few distinct values.
        tallies = self.sample.local_tallies(X, answers, [4 * n_neighbors, n_neighbors])
        alike, right = (near + (wide - near) / 6 for wide, near in tallies)
        n_correct, n_predicted = np.zeros((2, len(X), self.sample.n_classes))
        rows = np.arange(len(X))
        for expert, predicted in enumerate(answers.T):
            n_correct[rows, predicted] += (
                right[:, expert] + _PRIOR_ROWS * self.precision[expert, predicted]
            )
            n_predicted[rows, predicted] += alike[:, expert] + _PRIOR_ROWS
        chances = n_correct / np.maximum(n_predicted, 1)
        unpredicted = (n_predicted == 0) * self.frequencies
        rest = np.maximum(1 - chances.sum(axis=1, keepdims=True), _FLOOR)
        return chances + rest * unpredicted / np.maximum(
            unpredicted.sum(axis=1, keepdims=True), 0.5
        )
