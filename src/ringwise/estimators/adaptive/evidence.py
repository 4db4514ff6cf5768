"""What recent batches show: how each rule would have done, and whether the concept is moving."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ringwise._parallel import map_threads
from ringwise.exceptions import require
from ringwise.experts.additive.recipes import updated_proba
from ringwise.experts.expert import Expert, HeldOut
from ringwise.experts.rows import Rows
from ringwise.tables.labels import class_positions, merge_classes

#: Drift is judged on this many batches, and presumed until there are `_LEAST_PROBES`.
PROBED_BATCHES = 6
_LEAST_PROBES = 2
#: The share of the long-run expert's loss that an expert of one batch must be able to save.
_LEAST_GAIN = 0.02
_LEAST_SURPRISE = 1.3
_PROBE_DECAY = 0.8
#: Added to a loss, so that a few wrong rows among right ones are no evidence.
_SLACK = 5.0
_USUAL_LONG_RUN = 0.85
_USUAL_UPDATE, _UPDATE_PULL = 0.7, 3.0

#: A probe is a trial of four: the long-run expert from before a batch, without and with its update;
#: an expert of the batch before; and held-out answers of the batch's own expert.
PLAIN, UPDATED, BEFORE, OWN = range(4)


@dataclass(frozen=True, eq=False)
class Trial:
    """How some rules did on one batch: `s @ products @ s` is their squared error if mixed by `s`."""

    products: np.ndarray

    def check(self) -> None:
        """Validate a stored trial."""
        shape = self.products.shape
        require(len(shape) == 2 and shape[0] == shape[1], "a trial is malformed")


class Member(NamedTuple):
    """An expert as a trial asks it: with its `update`, or by `held_out` on rows that it learned."""

    expert: Expert
    update: Expert | None = None
    held_out: HeldOut | None = None

    def proba(self, rows: Rows) -> np.ndarray:
        if self.held_out:
            every = np.arange(len(rows))
            return self.expert.out_of_fold_proba(rows.table, rows.ids, every, self.held_out)
        if self.update:
            return updated_proba(self.expert, self.update, rows.table)
        return self.expert.proba(rows.table)


def errors_of(members: Sequence[Member], rows: Rows, n_jobs: int | None) -> np.ndarray:
    """Return probabilities less the truth, with shape (n_members, n_rows, n_classes)."""
    classes = merge_classes([rows.classes, *(member.expert.classes for member in members)])
    errors = np.zeros((len(members), len(rows), len(classes)), dtype=np.float32)
    answers = map_threads(lambda member: member.proba(rows), members, n_jobs if len(rows) > 200 else None)
    for own, member, proba in zip(errors, members, answers, strict=True):
        own[:, class_positions(member.expert.classes, classes)] = proba
    errors[:, np.arange(len(rows)), rows.codes_in(classes)] -= 1
    return errors


def is_drifting(probes: Sequence[Trial]) -> bool:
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
    import os
    if os.environ.get("GATE"): print(f"[{gain:.3f} {leads[-1] / max(np.median(leads[:-1]), 1):.2f} {update_share(probes):.1f}]", end="")
    return bool(gain > _LEAST_GAIN or leads[-1] > _LEAST_SURPRISE * max(np.median(leads[:-1]), 1))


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
    return sum(decay * probe.products for decay, probe in zip(decays, probes, strict=True))


def _towards(products: np.ndarray, start: int, end: int) -> tuple[float, float]:
    """A share s of `end` saves `2 * slope * s - curve * s**2` of the squared error of `start`."""
    slope = products[start, start] - products[start, end]
    return slope, slope + products[end, end] - products[start, end]
