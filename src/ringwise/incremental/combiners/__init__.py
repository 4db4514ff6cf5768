"""The paper's four ways to settle the rows on which experts disagree.

A combiner is a function from a `Dispute` to a `Verdict`, and an entry in `COMBINERS`.
"""

from collections.abc import Callable

from ringwise.incremental.combiners.dispute import Dispute, Verdict
from ringwise.incremental.combiners.rules import bks, bod, dcs, vote

COMBINERS: dict[str, Callable[[Dispute], Verdict]] = {
    "dcs": dcs,
    "bod": bod,
    "bks": bks,
    "vote": vote,
}

__all__ = ["COMBINERS", "Dispute", "Verdict"]
