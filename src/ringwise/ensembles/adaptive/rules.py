"""The rules that weigh members alike at every row, and the best mix of those and the local ones.

Members stand as `AdaptiveTrainer` lists them: each family on the whole past, on the other spans, on
the newest batch, and last the long-run expert if there is one.
"""

import numpy as np

from ringwise.ensembles.adaptive.competence import RULES, CompetenceSet
from ringwise.kernels.competence import best_shares

#: The pull towards the prior shares, in units of Brier loss, which is about 1 for a wrong row.
_RIDGE = 100.0
_PRIOR_ON_PAST = 0.3
_PRIOR_ON_LONG_RUN = 0.3


def fixed_rules(competence: CompetenceSet, n_families: int, has_long_run: bool) -> np.ndarray:
    """Return a line of weights for each rule.

    The first go by the loss on a whole window. The others each trust one member: of the newest
    batch, of the whole past, and the long-run expert, for which the past stands in until it exists.
    """
    alone = np.eye(len(competence.keys))
    on_spans, past = alone[: len(alone) - has_long_run], alone[:n_families]
    last = alone[-1] if has_long_run else past.mean(axis=0)
    return np.vstack([competence.overall_weights(), on_spans[-n_families:], past, last])


def with_long_run_rule(products: np.ndarray, n_families: int) -> np.ndarray:
    """Extend a trial from before there was a last rule, by the one that stands in for it."""
    for axis in (0, 1):
        past = products.take(range(-n_families, 0), axis).mean(axis, keepdims=True)
        products = np.concatenate([products, past], axis)
    return products


def best_mix(
    products: np.ndarray, competence: CompetenceSet, n_families: int, earned: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the shares of the local rules, and the members' weights from the fixed ones.

    `earned` is the long-run expert's share beside one other expert, or None if there is none.
    Against the best of many it must expect far less.
    """
    n_weighing, on_long_run = (
        len(products) - 2 * n_families - 1,
        _PRIOR_ON_LONG_RUN * (earned or 0) ** 4,
    )
    prior = np.zeros(len(products))
    prior[:n_weighing] = (1 - _PRIOR_ON_PAST) / n_weighing
    prior[-1 - n_families : -1] = _PRIOR_ON_PAST / n_families
    prior *= 1 - on_long_run
    prior[-1] = on_long_run
    shares = best_shares(products, prior, _RIDGE)
    fixed = shares[len(RULES) :, None] * fixed_rules(competence, n_families, earned is not None)
    return shares[: len(RULES)], fixed.sum(axis=0)
