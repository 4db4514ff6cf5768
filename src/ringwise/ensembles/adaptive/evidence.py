"""What recent batches show: how each rule would have done, and whether the concept is moving."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.boosting.recipes import updated_outputs
from ringwise.experts.expert import Expert, HeldOut
from ringwise.experts.rows import Rows

#: Drift is judged on this many batches, and presumed until there are `_LEAST_PROBES`.
PROBED_BATCHES = 6
_LEAST_PROBES = 2
#: A lead that is this many times the least shows a concept that jumps about.
_WILD_LEAD = 3.0
_PROBE_DECAY = 0.8
_LEAST_GROWTH_PROBES = 4
#: Added to a loss, so that a few wrong rows among right ones are no evidence.
_SLACK = 5.0
_USUAL_LONG_RUN = 1.0
_USUAL_UPDATE, _UPDATE_PULL = 0.7, 3.0

#: A probe is a trial of four: the long-run expert from before a batch, without and with its update;
#: an expert of the batch before; and held-out answers of the batch's own expert.
PLAIN, UPDATED, BEFORE, OWN = range(4)


@dataclass(frozen=True, eq=False)
class Trial:
    """How some rules did on one batch: `s @ products @ s` is their squared error if mixed by `s`.

    A probe of amounts also has the `means` of the truth and of the long-run expert's predictions.
    """

    products: np.ndarray
    means: np.ndarray = field(default_factory=lambda: np.empty(0))

    def check(self) -> None:
        """Validate a stored trial."""
        shape = self.products.shape
        require(
            len(shape) == 2 and shape[0] == shape[1] and self.means.size in (0, 2),
            "a trial is malformed",
        )


class DriftThresholds(NamedTuple):
    """How much evidence `is_drifting` asks for. Meeting any one of the three is enough.

    A batch's "lead" is the long-run expert's loss on it, divided by its own expert's loss.

    Attributes
    ----------
    gain : float
        The share of the long-run expert's loss that mixing in an expert of one batch would save.
    surprise : float
        The newest batch's lead, as a multiple of the usual lead.
    n_wild : int
        The number of recent batches with an extreme lead.
    """

    gain: float
    surprise: float
    n_wild: int


class Predictor(NamedTuple):
    """An expert as it is tested: with its `update`, or out of fold on the rows that it learned."""

    expert: Expert
    update: Expert | None = None
    held_out: HeldOut | None = None

    def outputs(self, rows: Rows, chosen: np.ndarray | None = None) -> np.ndarray:
        """Predict `rows`, or only those at the positions `chosen`."""
        chosen = np.arange(len(rows)) if chosen is None else chosen
        if self.held_out:
            return self.expert.out_of_fold_outputs(rows.table, rows.row_keys, chosen, self.held_out)
        if self.update:
            return updated_outputs(self.expert, self.update, rows.table.part(chosen))
        return self.expert.outputs(rows.table.part(chosen))


def growth(probes: Sequence[Trial]) -> np.ndarray:
    """Return the factor and the addend by which amounts have kept outrunning their predictions.

    One of them is neutral. A miss counts as far as it stands out from how the misses vary.
    """
    truth, predicted = np.array([p.means for p in probes if len(p.means)]).reshape(-1, 2).T
    if len(truth) < _LEAST_GROWTH_PROBES:
        return np.array([1.0, 0.0])
    multiplies = min(truth.min(), predicted.min()) > 0
    misses = np.log(truth / predicted) if multiplies else truth - predicted
    usual = np.median(misses)
    variance = np.square(1.5 * np.median(np.abs(misses - usual))) / (len(misses) - 2)
    miss = usual * max(1 - 4 * variance / usual**2, 0) if usual else 0.0
    return np.array([np.exp(miss), 0.0] if multiplies else [1.0, miss])


def is_drifting(probes: Sequence[Trial], thresholds: DriftThresholds) -> bool:
    """Tell whether experts of short spans are worth their cost. `probes` run up to the newest.

    An expert of the batch before shows drift that goes on. The batch's own shows a sudden change
    at once, but flatters where rows of one batch share a fate, so it is set against its usual lead.
    """
    if len(probes) < _LEAST_PROBES:
        return True
    losses = np.array([probe.products.diagonal() for probe in probes]) + _SLACK
    leads = losses[:, UPDATED] / losses[:, OWN]
    products = _decayed(probes)
    slope, curve = _towards(products, UPDATED, BEFORE)
    share = np.clip(slope / (curve + 1e-9), 0, 1)
    gain = share * (2 * slope - share * curve) / (products[UPDATED, UPDATED] + _SLACK)
    usual, most = max(np.median(leads[:-1]), 1), leads[:-1].max()
    sudden = leads[-1] > max(thresholds.surprise * usual, most)
    jumpy = np.sum(leads > _WILD_LEAD * max(leads.min(), 1)) >= thresholds.n_wild
    return bool(gain > thresholds.gain or sudden or jumpy)


def long_run_share(probes: Sequence[Trial]) -> float:
    """Return the weight that the long-run expert earns beside an expert of one batch."""
    slope, curve = _towards(_decayed(probes), BEFORE, UPDATED) if probes else (0.0, 0.0)
    return float(np.clip((slope + _SLACK * _USUAL_LONG_RUN) / (curve + _SLACK), 0, 1))


def update_share(probes: Sequence[Trial]) -> float:
    """Return how much of the update to apply: little, where what it learns does not last."""
    slope, curve = _towards(_decayed(probes), PLAIN, UPDATED)
    return float(np.clip((slope + _UPDATE_PULL * _USUAL_UPDATE) / (curve + _UPDATE_PULL), 0, 1))


def _decayed(probes: Sequence[Trial]) -> np.ndarray:
    decays = _PROBE_DECAY ** np.arange(len(probes))[::-1]
    return np.sum(decays[:, None, None] * [probe.products for probe in probes], axis=0)


def _towards(products: np.ndarray, start: int, end: int) -> tuple[float, float]:
    """A share s of `end` saves `2 * slope * s - curve * s**2` of the squared error of `start`."""
    slope = products[start, start] - products[start, end]
    return slope, slope + products[end, end] - products[start, end]
