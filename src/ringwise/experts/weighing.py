"""Row weights for learners that take none. Rows are thinned, and then the odds are corrected."""

from dataclasses import dataclass, replace

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.expert import Expert, HeldOut
from ringwise.experts.learners import Learner
from ringwise.experts.rows import Rows

#: Rows at or above this quantile of their class's weights are all kept.
_KEPT_QUANTILE = 0.9
#: Of a learner that is sure of everything, no factor can mend the mean. This bounds the attempt.
_MOST_CORRECTION = 3.0


@dataclass(frozen=True, eq=False)
class Reweighted:
    """A learner whose probabilities are multiplied by a factor for each class."""

    learner: Learner
    factors: np.ndarray

    @property
    def input_dtype(self) -> type:
        return self.learner.input_dtype

    def proba(self, X: np.ndarray) -> np.ndarray:
        return _scaled(self.learner.proba(X), self.factors)

    def check_fits(self, n_inputs: int, n_classes: int) -> None:
        require(self.factors.shape == (n_classes,), "an expert has the wrong classes")
        self.learner.check_fits(n_inputs, n_classes)


def thinned(rows: Rows) -> Rows:
    """Keep each row as often as it counts within its class, so that a rare class loses nothing."""
    weights = rows.each_weight
    tops = [
        np.quantile(weights[rows.y == code], _KEPT_QUANTILE, method="higher")
        for code in range(len(rows.classes))
    ]
    lots = (rows.ids % np.uint64(2**20)) / 2**20  # the high bits have chosen the sample
    return replace(rows.take(np.flatnonzero(lots < weights / np.take(tops, rows.y))), weights=None)


def reweighted(expert: Expert, held_out: HeldOut, rows: Rows) -> tuple[Expert, HeldOut]:
    """Correct an expert of `thinned(rows)`, until its mean answer is the weighted class shares."""
    weights = rows.each_weight / rows.each_weight.sum()
    shares = np.bincount(rows.y, weights)
    factors = first = shares / np.bincount(rows.y, np.isin(rows.ids, held_out.ids))
    proba = expert.out_of_fold_proba(rows.table, rows.ids, np.arange(len(rows)), held_out)
    for _ in range(10):
        means = (_scaled(proba, factors) * weights[:, None]).sum(axis=0)
        factors = factors * shares / np.maximum(means, 1e-12)
        factors = factors.clip(first / _MOST_CORRECTION, first * _MOST_CORRECTION)
    corrected = replace(expert, learner=Reweighted(expert.learner, factors))
    return corrected, HeldOut(held_out.ids, _scaled(held_out.proba, factors).astype(np.float32))


def _scaled(proba: np.ndarray, factors: np.ndarray) -> np.ndarray:
    scaled = proba * factors
    return scaled / scaled.sum(axis=1, keepdims=True)
