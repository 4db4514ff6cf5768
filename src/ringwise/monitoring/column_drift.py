"""Finding the columns of a table that are unlike those of recent batches.

Real tables drift, so a change counts only if it goes well beyond any between those batches. A large
change always counts. A smaller one counts if it moves the model's predictions.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import asin, isnan, log, sqrt
from typing import NamedTuple

import numpy as np

from ringwise.monitoring.effects import Response
from ringwise.monitoring.profiles import (
    LEAST_FOR_SIZE,
    N_QUANTILES,
    ColumnProfile,
    Past,
    Profile,
    number_as_text,
    pooled_quantiles,
    pooled_shares,
)
from ringwise.monitoring.text_drift import text_change
from ringwise.tables.cells import Kind
from ringwise.tables.schema import Schema

#: A table with fewer rows than this is not compared.
LEAST_ROWS = 30
#: With fewer recent batches than this, little is known about the usual drift.
_ENOUGH_BATCHES = 3
#: A large change moves this share of the rows more than usual. The second is for few batches.
_MARGIN, _EARLY_MARGIN = 0.3, 0.6
#: The least `Effect` at which each kind of small change counts.
_LEAST_EFFECTS = {
    **dict.fromkeys(["blank", "constant", "unknown"], 0.05),
    **dict.fromkeys(["range", "shares"], 0.15),
    "unit": 0.1,
}
#: A column's typical size has changed much, or a little, beyond these factors.
_LARGE_FACTOR, _SMALL_FACTOR = 4.0, 1.4
#: Two shares differ if they are this many standard errors apart.
_STANDARD_ERRORS = 4.0
_DECADE = 3_653
#: Swaps are looked for among this many columns, those that have moved most.
_MOST_SWAPPED = 12
#: Swapping two columns back must shrink their distances from the past to this fraction.
_SWAP_GAIN = 0.6
_MOST_SPELLED_OUT = 3

CHANGES = {
    "blank": "has gone blank",
    "constant": "has become constant",
    "unit": "seems to be in another unit",
    "range": "has moved to another range",
    "unknown": "has filled with unknown categories",
    "shares": "has different shares of its categories",
    "swapped": "seems to be swapped with another",
    "truncated": "seems to be truncated",
    "language": "seems to be in another language, or about another subject",
    "predictions": "have another distribution",
}

#: The last three fields of a `Finding`.
Change = tuple[str, str, str]


class Finding(NamedTuple):
    """A column, its `kind` of change, which is a key of `CHANGES`, and what was seen."""

    column: str
    kind: str
    before: str
    now: str

    def sentence(self) -> str:
        subject = "The predictions" if self.kind == "predictions" else f"Column {self.column!r}"
        return f"{subject} {CHANGES[self.kind]}: {self.now} (before: {self.before})."


def in_words(findings: Sequence[Finding]) -> str:
    """Describe the first few findings, and name the columns of the rest."""
    rest = [repr(finding.column) for finding in findings[_MOST_SPELLED_OUT:]]
    listed = ", ".join(rest[:10]) + ", ..." * (len(rest) > 10)
    told = " ".join(finding.sentence() for finding in findings[:_MOST_SPELLED_OUT])
    return told + f" Also changed: {listed}." * bool(rest)


def find_changes(
    profile: Profile, recent: Sequence[Profile], schema: Schema, response: Response
) -> list[Finding]:
    """Return at most one finding for each column, in the order of the columns.

    If the recent batches have sample weights, the new table may be sampled as they were, or it may
    be the population that they stand for. A column is reported only if it fits neither.
    """
    findings = _changes(profile, recent, schema, response)
    if findings and any(each.unweighted for each in recent):
        plain, *past = (each.unweighted or each for each in (profile, *recent))
        confirmed = {finding.column for finding in _changes(plain, past, schema, response)}
        return [finding for finding in findings if finding.column in confirmed]
    return findings


def _changes(
    profile: Profile, recent: Sequence[Profile], schema: Schema, response: Response
) -> list[Finding]:
    if min(profile.n_rows, sum(each.n_rows for each in recent)) < LEAST_ROWS:
        return []
    changes: dict[int, Change | None] = {}
    compared: dict[int, _Comparison] = {}
    for at, (now, kind) in enumerate(zip(profile.columns, schema.kinds, strict=True)):
        past = [each.columns[at] for each in recent]
        filled = [column for column in past if column.n_filled]
        changes[at] = _blanks(now, past) if _has_gone_blank(now, past, profile.n_rows) else None
        n_filled = min(now.n_filled, sum(column.n_filled for column in filled))
        if n_filled >= LEAST_ROWS and kind == "text":
            changes[at] = changes[at] or text_change(now, filled)
        elif n_filled >= LEAST_ROWS and kind in ("number", "category", "date"):
            compared[at] = each = _Comparison(now, filled, kind)
            changes[at] = changes[at] or each.large_change()
            if not changes[at] and (small := each.small_change()):
                changes[at] = small if _matters(small[0], response, at, now, filled) else None
    for pair in _swaps(compared):
        for one, other in (pair, pair[::-1]):
            now_seen = f"{compared[one].seen_now()}, like {schema.names[other]!r}"
            changes[one] = "swapped", compared[one].seen_before(), now_seen
    return [Finding(schema.names[at], *change) for at, change in changes.items() if change]


def _matters(kind: str, response: Response, column: int, now: ColumnProfile, past: Past) -> bool:
    """Tell whether a small change moves the predictions enough to be reported.

    Ranges and shares drift in sound data, so their effect must also exceed the usual one.
    """
    is_shift = kind in ("range", "unit")
    if is_shift and response.largest_effect(column, now, past) < _LEAST_EFFECTS[kind]:
        return False
    effect = response.effect(column, now, past)
    if kind not in ("range", "shares"):
        return effect.size > _LEAST_EFFECTS[kind] + 2 * effect.noise
    margin = _LEAST_EFFECTS[kind] * (1 if len(past) >= _ENOUGH_BATCHES else 2)
    return effect.size > margin + 2 * max(effect.usual, effect.noise)


def _has_gone_blank(now: ColumnProfile, past: Past, n_rows: int) -> bool:
    most = max(column.blank for column in past)
    is_emptied = now.blank == 1 and most < 0.9 and most**n_rows < 1e-6
    return is_emptied or now.blank > most + _MARGIN + 1 / sqrt(n_rows)


def _blanks(now: ColumnProfile, past: Past) -> Change:
    usual = np.median([column.blank for column in past])
    return "blank", f"{usual:.0%} blank", f"{now.blank:.0%} blank"


class _Comparison:
    """A column of the new table against the same column in the recent batches that filled it."""

    def __init__(self, now: ColumnProfile, past: Past, kind: Kind) -> None:
        self.now, self.past, self.kind = now, past, kind
        self.distance = _distance(now, past)
        self._error = sqrt(1 / now.n_filled + 1 / sum(column.n_filled for column in past))
        n_levels = max(len(column.shares) for column in past)
        #: The distance that two samples of one distribution rarely exceed.
        self.noise = self._error * sqrt(max(2, n_levels / 4))

    def large_change(self) -> Change | None:
        """Describe a change that counts whatever its effect on the predictions."""
        if self.kind == "date":
            return self._described("range") if self._is_long_ago() else None
        if self._is_constant(0.9):
            return self._described("constant")
        margin = _MARGIN if len(self.past) >= _ENOUGH_BATCHES else _EARLY_MARGIN
        if self.kind == "category":
            if self._has_unknown_categories():
                return self._unknown_categories()
            return self._described("shares") if self._has_moved(margin) else None
        if self._is_rescaled():
            return self._described("unit")
        return self._described("range") if self._has_moved(margin) else None

    def small_change(self) -> Change | None:
        """Describe a change that is beyond chance and beyond the recent batches, however small."""
        now, past = self.now, self.past
        if self._gap(now.blank, [column.blank for column in past]) > 0:
            return _blanks(now, past)
        if self.kind == "date":
            return None
        if self._is_constant(1.0):
            return self._described("constant")
        if self.kind == "category":
            return self._moved_category()
        if self._is_slightly_rescaled():
            return self._described("unit")
        return self._described("range") if self._has_moved(1 / N_QUANTILES) else None

    def seen_before(self) -> str:
        return _seen(self.past, self.kind)

    def seen_now(self) -> str:
        return _seen([self.now], self.kind)

    def _described(self, kind: str) -> Change:
        return kind, self.seen_before(), self.seen_now()

    def _between_batches(self, measure: Callable[[ColumnProfile, Past], float]) -> Iterator[float]:
        """Yield how much each recent batch differed from those before it."""
        return (measure(self.past[at], self.past[:at]) for at in range(1, len(self.past)))

    def _gap(self, share: float, shares: Sequence[float]) -> float:
        """Return how far a share is above (or below) all `shares`, or 0 if chance explains it."""
        nearest = min(max(share, min(shares)), max(shares))
        # On the arcsine scale, the standard error of a share does not depend on the share.
        angle = 2 * (asin(sqrt(min(share, 1))) - asin(sqrt(min(nearest, 1))))
        return share - nearest if abs(angle) > _STANDARD_ERRORS * self._error else 0

    def _is_constant(self, most_sameness: float) -> bool:
        if self.now.sameness < 1:
            return False
        sameness = max(column.sameness for column in self.past)
        return sameness < most_sameness and sameness ** (self.now.n_filled / 2) < 1e-6

    def _is_long_ago(self) -> bool:
        """Dates advance, and users score old files, so only a long jump back is a fault."""
        days = pooled_quantiles(self.past)
        return self.now.quantiles[-1] < days[0] - max(_DECADE, 3 * (days[-1] - days[0]))

    def _is_rescaled(self) -> bool:
        sizes = [log(column.size) for column in self.past if not isnan(column.size)]
        if isnan(self.now.size) or not sizes:
            return False
        beyond = max(log(self.now.size) - max(sizes), min(sizes) - log(self.now.size))
        least = log(_LARGE_FACTOR) + min(max(sizes) - min(sizes), 1) / 2
        return beyond > least and beyond > least + self._size_noise()

    def _is_slightly_rescaled(self) -> bool:
        """Drift can move the typical size this far, so the largest values must have moved too."""
        sized = [column for column in (*self.past, self.now) if not isnan(column.size)]
        if isnan(self.now.size) or len(sized) < 2:
            return False
        logs = np.log([(c.size, max(-c.quantiles[0], c.quantiles[-1], c.size)) for c in sized])
        beyond = max(min(logs[-1] - logs[:-1].max(axis=0)), min(logs[:-1].min(axis=0) - logs[-1]))
        return beyond > (least := log(_SMALL_FACTOR)) and beyond > least + self._size_noise()

    def _size_noise(self) -> float:
        """Return how far chance can move the logarithm of a typical size."""
        return 2 * sqrt(2 / _n_sized(self.now) + 2 / sum(map(_n_sized, self.past)))

    def _has_moved(self, margin: float) -> bool:
        least = self.noise + margin
        if self.distance <= least or self.past[-1].rises or self.past[-1].sameness == 1:
            return False
        return not any(least + usual >= self.distance for usual in self._between_batches(_distance))

    def _moved_category(self) -> Change | None:
        """Describe the category whose share lies furthest outside its recent range."""
        if self.past[-1].sameness == 1:  # the column names its batch
            return None
        before = pooled_shares(self.past)
        gaps = {
            name: self._gap(
                self.now.shares.get(name, 0), [c.shares.get(name, 0) for c in self.past]
            )
            for name in dict.fromkeys([*self.now.shares][:40] + [*before][:40])
        }
        if not gaps[name := max(gaps, key=lambda name: abs(gaps[name]))]:
            return None
        if self._gap(_unknown_share(self.now, self.past), [0, self._usual_unknown_share()]):
            return self._unknown_categories()
        seen = (f"{shares.get(name, 0):.0%} {name!r}" for shares in (before, self.now.shares))
        return "shares", next(seen), next(seen)

    def _usual_unknown_share(self) -> float:
        if len(self.past) > 1:
            return max(self._between_batches(_unknown_share))
        # The Good-Turing estimate: new categories are as frequent as those that were seen once.
        (only,) = self.past
        return max(1 - sum(each for each in only.shares.values() if each * only.n_filled > 1.5), 0)

    def _has_unknown_categories(self) -> bool:
        if (share := _unknown_share(self.now, self.past)) <= _MARGIN:
            return False
        usual = self._usual_unknown_share()
        return share > usual + _MARGIN * (1 - usual) + 1 / sqrt(self.now.n_filled)

    def _unknown_categories(self) -> Change:
        known, share = pooled_shares(self.past), _unknown_share(self.now, self.past)
        example = next((name for name in self.now.shares if name not in known), None)
        now = f"{share:.0%} new" + f", such as {example!r}" * (example is not None)
        before = f"at most {self._usual_unknown_share():.0%} new, {self.seen_before()}"
        return "unknown", before, now


def _n_sized(column: ColumnProfile) -> float:
    """Estimate how many of the column's numbers are not 0."""
    return max(column.n_filled * float(np.mean(column.quantiles != 0)), LEAST_FOR_SIZE)


def _swaps(compared: dict[int, _Comparison]) -> Iterator[tuple[int, int]]:
    """Yield pairs of columns of which each is much more like the other's past than its own."""
    moved = [at for at, each in compared.items() if each.distance > 0.05 + each.noise]
    moved = sorted(moved, key=lambda at: -compared[at].distance)[:_MOST_SWAPPED]
    for one, other in combinations(moved, 2):
        if _are_swapped(compared[one], compared[other]):
            yield one, other


def _are_swapped(one: _Comparison, other: _Comparison) -> bool:
    """Judge the two columns together, because one of them may also have drifted."""
    if one.kind != other.kind or one.kind == "date":
        return False
    there, back = _distance(one.now, other.past), _distance(other.now, one.past)
    is_nearer = there <= one.distance and back <= other.distance and min(there, back) < _MARGIN
    moved = one.distance + other.distance - one.noise
    return is_nearer and there + back < _SWAP_GAIN * moved


def _distance(now: ColumnProfile, past: Past) -> float:
    """Return the total variation distance for categories, and Kolmogorov's for numbers."""
    if now.shares:
        shares = pooled_shares(past)
        covered = min(sum(now.shares.values()), sum(shares.values()))
        return covered - sum(min(share, shares.get(name, 0)) for name, share in now.shares.items())
    own, pool = now.quantiles, pooled_quantiles(past)
    below = own.searchsorted(own) / len(own) - pool.searchsorted(own) / len(pool)
    up_to = own.searchsorted(own, "right") / len(own) - pool.searchsorted(own, "right") / len(pool)
    return max(-below.min(), up_to.max())


def _unknown_share(now: ColumnProfile, past: Past) -> float:
    known = set().union(*(column.shares for column in past))
    return max(1 - sum(share for name, share in now.shares.items() if name in known), 0)


def _seen(columns: Past, kind: Kind) -> str:
    """Describe a distribution in a few words."""
    if kind == "category":
        commonest = list(pooled_shares(columns).items())[:2]
        return ", ".join(f"{share:.0%} {name!r}" for name, share in commonest)
    values = pooled_quantiles(columns)[[0, -1]].tolist()
    values = [float(round(value) if kind == "date" else f"{value:.4g}") for value in values]
    low, high = (number_as_text(value, kind) for value in values)
    if low != high:
        return f"mostly {low} to {high}"
    if all(column.sameness == 1 for column in columns):
        return f"always {low}"
    size = columns[-1].size
    return f"mostly {low}" + f", else about {size:.4g}" * (low == "0" and not isnan(size))
