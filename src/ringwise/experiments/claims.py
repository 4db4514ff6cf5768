"""A paper's claims, and verdicts that are computed from repeated measurements."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

Verdict = Literal["holds", "does not hold", "unclear"]


class Claim(NamedTuple):
    """A statement from a paper, the verdict on it, and the figures that support the verdict."""

    statement: str
    verdict: Verdict
    evidence: str


class Interval(NamedTuple):
    """A mean with its 95% confidence interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Any) -> "Interval":
        """Compute Student's t interval from one value per repetition. One value gives no bounds."""
        values = np.asarray(values, dtype=np.float64)
        n, mean = len(values), float(values.mean())
        half = float(stdtrit(n - 1, 0.975) * values.std(ddof=1) / np.sqrt(n)) if n > 1 else np.inf
        return cls(mean, mean - half, mean + half)

    def above(self, threshold: float = 0.0) -> Verdict:
        """Judge "the mean is above `threshold`".

        >>> Interval.of([2, 3, 4]).above(0), Interval.of([2, 3, 4]).above(2)
        ('holds', 'unclear')
        """
        return decide(self.low > threshold, self.high <= threshold)

    def within(self, margin: float) -> Verdict:
        """Judge "the mean is within `margin` of zero"."""
        inside = -margin <= self.low and self.high <= margin
        return decide(inside, self.low > margin or self.high < -margin)


def listed(names: Sequence[str]) -> str:
    """Join names as a sentence does.

    >>> listed(["a"]), listed(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def decide(shown: bool, refuted: bool) -> Verdict:
    """Return the verdict. It is "unclear" if the claim is neither shown nor refuted."""
    return "holds" if shown else "does not hold" if refuted else "unclear"


def all_of(verdicts: Iterable[Verdict]) -> Verdict:
    """Judge a claim of several parts. It holds if all parts do, and fails if any part does."""
    found = set(verdicts)
    return decide(found == {"holds"}, "does not hold" in found)
