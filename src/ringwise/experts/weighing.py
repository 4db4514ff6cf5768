"""Sample weights for learners that take none. Rows are subsampled, and the odds are corrected."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.expert import Expert, HeldOut
from ringwise.experts.learners import FoldAverage, Learner
from ringwise.experts.rows import Rows

#: Rows at or above this quantile of their class's weights are all kept.
_KEPT_QUANTILE = 0.9
#: If all of a learner's probabilities are 0 or 1, no factor changes their mean. This limits the
#: search.
_MOST_CORRECTION = 3.0


@dataclass(frozen=True, eq=False)
class Reweighted:
    """A learner whose probabilities are multiplied by a factor for each class.

    The factors are fitted to out-of-fold predictions. In a `FoldAverage`, each of those came from
    the members of one fold, whose predictions vary more than the average of all folds. The factors
    are therefore applied to each of the `n_folds` parts before averaging.
    """

    learner: Learner
    factors: np.ndarray
    n_folds: int

    @property
    def input_dtype(self) -> type:
        return self.learner.input_dtype

    def outputs(self, X: np.ndarray) -> np.ndarray:
        return np.mean([_scaled(part.outputs(X), self.factors) for part in self.parts], axis=0)

    @cached_property
    def parts(self) -> list[Learner]:
        """The learners whose corrected probabilities are averaged."""
        whole = self.learner
        return [*whole.by_fold(self.n_folds)] if isinstance(whole, FoldAverage) else [whole]

    def check_fits(self, n_inputs: int, n_classes: int) -> None:
        require(self.factors.shape == (n_classes,), "an expert has the wrong classes")
        require(self.n_folds >= 1, "an expert has no parts")
        self.learner.check_fits(n_inputs, n_classes)


def thinned(rows: Rows) -> Rows:
    """Keep each row with a probability proportional to its weight, within each class."""
    weights = rows.each_weight
    tops = [
        np.quantile(weights[rows.y == code], _KEPT_QUANTILE, method="higher")
        for code in range(len(rows.classes))
    ]
    lots = (rows.row_keys % np.uint64(2**20)) / 2**20  # the high bits have chosen the sample
    kept = rows.take(np.flatnonzero(lots < weights / np.take(tops, rows.y)))
    return replace(kept, target=kept.target.weighted(None))


def reweighted(
    expert: Expert, held_out: HeldOut, rows: Rows, n_folds: int
) -> tuple[Expert, HeldOut]:
    """Rescale an expert of `thinned(rows)`, so that it predicts the weighted class shares."""
    weights = rows.each_weight / rows.each_weight.sum()
    shares = np.bincount(rows.y, weights)
    factors = first = shares / np.bincount(rows.y, np.isin(rows.row_keys, held_out.row_keys))
    proba = expert.out_of_fold_outputs(rows.table, rows.row_keys, np.arange(len(rows)), held_out)
    for _ in range(10):
        means = (_scaled(proba, factors) * weights[:, None]).sum(axis=0)
        factors = factors * shares / np.maximum(means, 1e-12)
        factors = factors.clip(first / _MOST_CORRECTION, first * _MOST_CORRECTION)
    corrected = replace(expert, learner=Reweighted(expert.learner, factors, n_folds))
    return corrected, HeldOut(
        held_out.row_keys, _scaled(held_out.outputs, factors).astype(np.float32)
    )


def _scaled(proba: np.ndarray, factors: np.ndarray) -> np.ndarray:
    scaled = proba * factors
    return scaled / scaled.sum(axis=1, keepdims=True)
