"""Evidence from recent batches: whether the concept drifts, and whether the target has a trend.

There are two out-of-sample tests of a batch, and a `Trial` holds the errors from either.

- A *probe* is the cheap test for drift that every batch gets. It compares the long-run expert with
  small experts of a single batch.
- A *trial* is made only while there are experts of spans. It scores the rules that weigh them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.boosting.recipes import updated_outputs
from ringwise.experts.boosting.update import BatchScores
from ringwise.experts.expert import Expert, HeldOut
from ringwise.experts.rows import Rows

#: Drift is judged on this many batches. Spans are always trained until there are `LEAST_PROBES`.
PROBED_BATCHES = 6
LEAST_PROBES = 2
#: A loss ratio is extreme if it is this many times the smallest recent one. See `DriftThresholds`.
_EXTREME_RATIO = 3.0
#: A probe counts this much of the one after it.
_PROBE_DECAY = 0.8
_LEAST_GROWTH_PROBES = 4
#: Added to each summed loss, so that a few wrong rows are not taken for evidence.
_SLACK = 5.0
_PRIOR_LONG_RUN_SHARE = 1.0
#: The prior for the share of the update, and its least weight in units of loss.
_PRIOR_UPDATE_SHARE, _PRIOR_UPDATE_WEIGHT = 0.7, 3.0

#: The four predictors of a probe: the long-run expert from before the batch, without and with its
#: update; an expert of the batch before; and the batch's own expert, out of fold.
PLAIN, UPDATED, BEFORE, OWN = range(4)


@dataclass(frozen=True, eq=False)
class Trial:
    """The errors of some predictors on one batch.

    Attributes
    ----------
    products : ndarray of shape (n_predictors, n_predictors)
        The summed products of their errors. A mix with the shares `s` has the squared error
        `s @ products @ s`.
    means : ndarray
        In a probe of a regression: the mean target, then the mean predictions of `UPDATED` and of
        `BEFORE`. Otherwise it is empty.
    """

    products: np.ndarray
    means: np.ndarray = field(default_factory=lambda: np.empty(0))

    def check(self) -> None:
        """Validate a stored trial."""
        is_square = self.products.ndim == 2 and len(set(self.products.shape)) == 1
        require(is_square and self.means.size in (0, 2, 3), "a trial is malformed")


class DriftThresholds(NamedTuple):
    """How much evidence `is_drifting` asks for. Meeting any one threshold is enough.

    A batch's loss ratio is the long-run expert's loss on it, divided by its own expert's loss.

    Attributes
    ----------
    gain : float
        The share of the long-run expert's loss that mixing in an expert of one batch would save.
    surprise : float
        The newest batch's loss ratio, as a multiple of the median ratio.
    n_extreme : int
        The number of recent batches with an extreme loss ratio.
    few_rows : int
        With fewer rows than this in all, the spans are always trained. They cost little then.
    """

    gain: float
    surprise: float
    n_extreme: int
    few_rows: int


class Predictor(NamedTuple):
    """An expert as it is tested: with its `update`, or out of fold on the rows that it learned."""

    expert: Expert
    update: Expert | None = None
    held_out: HeldOut | None = None

    @property
    def classes(self) -> np.ndarray:
        return self.expert.classes

    def outputs(self, rows: Rows, chosen: np.ndarray | None = None) -> np.ndarray:
        """Predict `rows`, or only those at the positions `chosen`."""
        chosen = np.arange(len(rows)) if chosen is None else chosen
        if self.held_out:
            return self.expert.out_of_fold_outputs(rows.table, rows.row_keys, chosen, self.held_out)
        if self.update:
            return updated_outputs(self.expert, self.update, rows.table.part(chosen))
        return self.expert.outputs(rows.table.part(chosen))


class StoredPredictor(NamedTuple):
    """The long-run expert with a `share` of its update, as its scores on one batch show it."""

    scores: BatchScores
    share: float

    @property
    def classes(self) -> np.ndarray:
        return self.scores.classes

    def outputs(self, rows: Rows) -> np.ndarray:
        """Predict `rows`, which must be the rows of the batch that have the lowest keys."""
        return self.scores.outputs(self.share)[: len(rows)]


AnyPredictor = Predictor | StoredPredictor


def growth(probes: Sequence[Trial], has_spans: bool) -> np.ndarray:
    """Return a factor and an addend that correct a steady bias in the recent predictions.

    The factor is used if all means are positive, and the addend otherwise. With `has_spans`, the
    bias of the previous batch's expert is measured too. Such an expert follows a trend more
    closely, so the smaller of its bias and the long-run expert's is corrected.
    """
    means = np.array([probe.means[[0, 1, -1]] for probe in probes])
    if len(means) < _LEAST_GROWTH_PROBES:
        return np.array([1.0, 0.0])
    multiplies = means.min() > 0
    truth, *predicted = (np.log(means) if multiplies else means).T
    biases = [_steady_bias(truth - own) for own in predicted[: 1 + has_spans]]
    bias = min(biases, key=abs) if len(set(np.sign(biases))) == 1 else 0.0
    return np.array([np.exp(bias), 0.0] if multiplies else [1.0, bias])


def _steady_bias(residuals: np.ndarray) -> float:
    """Return the median of some batches' mean residuals, shrunk by its uncertainty.

    It is 0 unless all the residuals have the same sign, since a season may rise for a few batches.
    """
    median = np.median(residuals)
    if not np.all(residuals * np.sign(median) > 0):
        return 0.0
    variance = np.square(1.5 * np.median(np.abs(residuals - median))) / (len(residuals) - 2)
    return float(median * max(1 - 4 * variance / median**2, 0))


def is_drifting(probes: Sequence[Trial], thresholds: DriftThresholds) -> bool:
    """Tell whether the probes show concept drift. The newest probe comes last.

    The expert of the batch before reveals continuing drift. The batch's own expert reveals a sudden
    change at once. Its out-of-fold loss is optimistic, so its loss ratio is compared with earlier
    ones.
    """
    if len(probes) < LEAST_PROBES:
        return False
    losses = np.array([probe.products.diagonal() for probe in probes]) + _SLACK
    ratios = losses[:, UPDATED] / losses[:, OWN]
    products = _decayed(probes)
    slope, curve = _towards(products, UPDATED, BEFORE)
    share = np.clip(slope / (curve + 1e-9), 0, 1)
    gain = share * (2 * slope - share * curve) / (products[UPDATED, UPDATED] + _SLACK)
    usual, most = max(np.median(ratios[:-1]), 1), ratios[:-1].max()
    sudden = ratios[-1] > max(thresholds.surprise * usual, most)
    erratic = np.sum(ratios > _EXTREME_RATIO * max(ratios.min(), 1)) >= thresholds.n_extreme
    return bool(gain > thresholds.gain or sudden or erratic)


def long_run_share(probes: Sequence[Trial]) -> float:
    """Return the weight that the long-run expert earns beside an expert of one batch."""
    slope, curve = _towards(_decayed(probes), BEFORE, UPDATED) if probes else (0.0, 0.0)
    return float(np.clip((slope + _SLACK * _PRIOR_LONG_RUN_SHARE) / (curve + _SLACK), 0, 1))


def update_share(probes: Sequence[Trial], prior_weight: float) -> float:
    """Return the share of the update that would have helped most on the recent batches.

    It is pulled towards a prior, whose weight is `prior_weight` times that of the evidence.
    """
    products = _decayed(probes)
    slope, curve = _towards(products, PLAIN, UPDATED)
    weight = _PRIOR_UPDATE_WEIGHT + prior_weight * curve
    return float(np.clip((slope + weight * _PRIOR_UPDATE_SHARE) / (curve + weight), 0, 1))


def _decayed(probes: Sequence[Trial]) -> np.ndarray:
    decays = _PROBE_DECAY ** np.arange(len(probes))[::-1]
    return np.sum(decays[:, None, None] * [probe.products for probe in probes], axis=0)


def _towards(products: np.ndarray, start: int, end: int) -> tuple[float, float]:
    """Return the `slope` and the `curve` of the gain from mixing one predictor into another.

    Giving `end` the share s lowers the squared error of `start` by `2 * slope * s - curve * s**2`.
    """
    slope = products[start, start] - products[start, end]
    return slope, slope + products[end, end] - products[start, end]
