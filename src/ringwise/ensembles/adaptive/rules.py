"""The rules that weigh the members, and the best mix of those rules.

A local rule weighs the members by their loss on a row's neighbours. A fixed rule gives the members
the same weights at every row. The competence set holds the labelled rows on which those losses were
measured. A window is the part of it that comes from the newest one, three or all batches.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ringwise.ensembles.adaptive.competence import RULES, CompetenceSet
from ringwise.ensembles.adaptive.long_run import LongRunSpec
from ringwise.ensembles.builder import ExpertSpec
from ringwise.kernels.competence import best_shares
from ringwise.log.log import Log

#: The ridge penalty towards the prior shares, in units of Brier loss. A wrong row costs about 1.
_RIDGE = 100.0
_PRIOR_ON_PAST = 0.3
_PRIOR_ON_LONG_RUN, _FIXED_PRIOR_ON_LONG_RUN = 0.3, 0.7
#: The neighbour search and the experts of short spans make predicting many times slower. They are
#: used only if they lower the loss by this share, and by a few wrong rows more.
_LEAST_GAIN, _SLACK = 0.05, 5.0


@dataclass(frozen=True)
class FixedRules:
    """The fixed rules of one set of members.

    Attributes
    ----------
    by_loss : ndarray of shape (n_rules, n_members)
        Rules that weigh the members by their loss on a whole window of the competence set.
    newest, past : ndarray of shape (n_families, n_members)
        Rules that each put all weight on one member: of the newest batch, or of all batches. A
        family is a kind of member, such as the forest.
    long_run : ndarray of shape (1, n_members)
        The rule that trusts the long-run expert. Until there is one, it is the mean of `past`.
    """

    by_loss: np.ndarray
    newest: np.ndarray
    past: np.ndarray
    long_run: np.ndarray

    @classmethod
    def of(cls, log: Log, specs: Sequence[ExpertSpec], competence: CompetenceSet) -> "FixedRules":
        alone = np.eye(len(specs))
        is_long_run = np.array([isinstance(spec, LongRunSpec) for spec in specs])
        newest, past = (
            alone[np.array([spec.span.batches == batches for spec in specs]) & ~is_long_run]
            for batches in (log.held[-1:], log.held)
        )
        long_run = alone[is_long_run] if is_long_run.any() else past.mean(axis=0, keepdims=True)
        return cls(competence.overall_weights(), newest, past, long_run)

    def weights(self) -> np.ndarray:
        """Return the members' weights, of shape (n_rules, n_members)."""
        return np.vstack([self.by_loss, self.newest, self.past, self.long_run])

    def best_mix(
        self, products: np.ndarray, long_run_share: float, has_drift: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the shares of the local rules, and the members' weights from the fixed rules.

        `products` are as in `Trial`, for the local rules followed by the fixed ones.
        `long_run_share` is the long-run expert's best weight in a blend with one other expert.
        Among many experts it deserves less, so its prior share is proportional to the fourth power
        of that weight. The power was chosen by experiment.
        Unless the probes have shown drift, the experts of all batches are preferred.
        """
        n_by_loss = len(RULES) + len(self.by_loss)
        on_long_run = _PRIOR_ON_LONG_RUN * long_run_share**4
        others = np.concatenate(
            [
                np.full(n_by_loss, (1 - _PRIOR_ON_PAST) / n_by_loss),
                np.zeros(len(self.newest)),
                np.full(len(self.past), _PRIOR_ON_PAST / len(self.past)),
            ]
        )
        shares = best_shares(products, np.append(others * (1 - on_long_run), on_long_run), _RIDGE)
        fixed = self._fixed_mix(products, long_run_share)
        loss, fixed_loss = (np.sum(products * np.outer(each, each)) for each in (shares, fixed))
        if not has_drift and fixed_loss - loss < _LEAST_GAIN * fixed_loss + _SLACK:
            shares = fixed
        return shares[: len(RULES)], (shares[len(RULES) :, None] * self.weights()).sum(axis=0)

    def _fixed_mix(self, products: np.ndarray, long_run_share: float) -> np.ndarray:
        """Return the best shares among the members that have learned all batches."""
        count, shares = len(self.past) + 1, np.zeros(len(products))
        on_long_run = _FIXED_PRIOR_ON_LONG_RUN * long_run_share
        prior = np.append(np.full(count - 1, (1 - on_long_run) / (count - 1)), on_long_run)
        shares[-count:] = best_shares(products[-count:, -count:].copy(), prior, _RIDGE)
        return shares
