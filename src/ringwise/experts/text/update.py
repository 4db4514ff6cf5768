"""The part of an update that learns from the texts of batches that its expert has not seen."""

from dataclasses import dataclass, replace

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.boosting.training_set import TrainingSet
from ringwise.experts.text.training import ScoredRows

#: The factors that are tried on a column's scores. Log-odds need larger ones than a regression.
_FACTORS = np.append(0, 2 ** np.arange(-2, 5.1, 0.5)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class TextCorrection:
    """Adds `factor * (X[lines] - centres)` to the scores. There is a line for each output."""

    lines: np.ndarray
    centres: np.ndarray
    factor: float

    def add_scores(self, X: np.ndarray, scores: np.ndarray) -> None:
        scores += (self.factor * (X[self.lines] - self.centres[:, None])).astype(np.float32)

    def check_fits(self, n_inputs: int, n_outputs: int) -> None:
        fits = self.lines.dtype == np.int64 and np.all((self.lines >= 0) & (self.lines < n_inputs))
        require(fits and self.lines.shape == self.centres.shape == (n_outputs,), "a bad update")


def fit_corrections(
    scored: ScoredRows, training: TrainingSet, is_new: np.ndarray
) -> tuple[list[TextCorrection], TrainingSet]:
    """Scale each column's scores so that they minimise the loss on the rows that are new.

    The scorers must have been fitted to the residuals of `training.offset`, with a score for each
    output. Also returns the training set with the corrections added to its offset.
    """
    numbers = training.features.columns[: training.features.n_numbers]
    first = len(scored.kinds) - sum(scorer.width for scorer in scored.scorers)
    corrections, scores = [], training.offset.copy()
    for scorer in scored.scorers:
        lines = np.flatnonzero((numbers >= first) & (numbers < first + len(scorer.lowest)))
        first += scorer.width
        if len(lines) == len(scores):
            new = replace(training, offset=scores).take(np.flatnonzero(is_new))
            centres = new.X[lines].mean(axis=1)
            added = (new.X[lines] - centres[:, None]).astype(np.float32)
            losses = [new.loss(new.offset + factor * added) for factor in _FACTORS]
            corrections.append(TextCorrection(lines, centres, float(_FACTORS[np.argmin(losses)])))
            corrections[-1].add_scores(training.X, scores)
    return corrections, replace(training, offset=scores)
