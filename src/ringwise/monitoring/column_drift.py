"""Finding the columns of a table that are unlike those of recent batches.

Tables drift, so a change counts only if it goes well beyond any that those batches showed.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import isnan, log, sqrt
from typing import NamedTuple

import numpy as np

from ringwise.monitoring.profiles import LEAST_FOR_SIZE, Column, Profile, number_as_text
from ringwise.tables.cells import Kind
from ringwise.tables.schema import Schema

#: Fewer rows than this are no distribution.
LEAST_ROWS = 30
#: A share of the rows must move by this much more than usual; by more while little is known.
_MARGIN, _EARLY_MARGIN = 0.3, 0.6
_LEAST_FACTOR = 4.0
_DECADE = 3_653
_MOST_SWAPS = 12
#: Swapping two columns back must shrink their distances from the past to this part.
_SWAP_GAIN = 0.6
_MOST_TOLD = 3

CHANGES = {
    "blank": "has gone blank",
    "constant": "has become constant",
    "unit": "seems to be in another unit",
    "range": "has moved to another range",
    "unknown": "has filled with unknown categories",
    "shares": "has its categories in other shares",
    "swapped": "seems to be swapped with another",
}

Past = Sequence[Column]
Change = tuple[str, str, str]


class Finding(NamedTuple):
    """A column, its `kind` of change, which is a key of `CHANGES`, and what was seen."""

    column: str
    kind: str
    before: str
    now: str

    def sentence(self) -> str:
        return f"Column {self.column!r} {CHANGES[self.kind]}: {self.now} (before: {self.before})."


def in_words(findings: Sequence[Finding]) -> str:
    """Spell out the first few findings, and count the rest."""
    rest = [repr(finding.column) for finding in findings[_MOST_TOLD:]]
    listed = ", ".join(rest[:10]) + ", ..." * (len(rest) > 10)
    told = " ".join(finding.sentence() for finding in findings[:_MOST_TOLD])
    return told + f" Also changed: {listed}." * bool(rest)


def find_changes(profile: Profile, recent: Sequence[Profile], schema: Schema) -> list[Finding]:
    """Return at most one finding for each column, in the order of the columns."""
    if min(profile.n_rows, sum(each.n_rows for each in recent)) < LEAST_ROWS:
        return []
    changes: dict[int, Change | None] = {}
    compared: dict[int, _Comparison] = {}
    for at, (now, kind) in enumerate(zip(profile.columns, schema.kinds, strict=True)):
        past = [each.columns[at] for each in recent]
        filled = [column for column in past if column.n_filled]
        changes[at] = _blank(now, past, profile.n_rows)
        if min(now.n_filled, sum(column.n_filled for column in filled)) >= LEAST_ROWS:
            compared[at] = _Comparison(now, filled, kind)
            changes[at] = changes[at] or compared[at].change()
    for pair in _swaps(compared):
        for one, other in (pair, pair[::-1]):
            now_seen = f"{compared[one].seen_now()}, like {schema.names[other]!r}"
            changes[one] = "swapped", compared[one].seen_before(), now_seen
    return [Finding(schema.names[at], *change) for at, change in changes.items() if change]


def _blank(now: Column, past: Past, n_rows: int) -> Change | None:
    most = max(column.blank for column in past)
    emptied = now.blank == 1 and most < 0.9 and most**n_rows < 1e-6
    if not emptied and now.blank <= most + _MARGIN + 1 / sqrt(n_rows):
        return None
    usual = np.median([column.blank for column in past])
    return "blank", f"{usual:.0%} blank", f"{now.blank:.0%} blank"


class _Comparison:
    """A column's filled rows against the same column in the past."""

    def __init__(self, now: Column, past: Past, kind: Kind) -> None:
        self.now, self.past, self.kind = now, past, kind
        self.distance = _distance(now, past)
        n_past = sum(column.n_filled for column in past)
        n_levels = max(len(column.shares) for column in past)
        #: How far apart two samples of one distribution may well be.
        self.noise = sqrt((1 / now.n_filled + 1 / n_past) * max(2, n_levels / 4))

    def change(self) -> Change | None:
        if self.kind == "date":
            kind = "range" if self._is_long_ago() else None
        elif self._is_constant():
            kind = "constant"
        elif self.kind == "category":
            return self._unknown() or self._described("shares" if self._has_moved() else None)
        else:
            kind = "unit" if self._is_rescaled() else "range" if self._has_moved() else None
        return self._described(kind)

    def seen_before(self) -> str:
        return _seen(self.past, self.kind)

    def seen_now(self) -> str:
        return _seen([self.now], self.kind)

    def _described(self, kind: str | None) -> Change | None:
        return (kind, self.seen_before(), self.seen_now()) if kind else None

    def _usual(self, measure: Callable[[Column, Past], float]) -> float:
        """Return the most that a past batch differed from those before it."""
        past = self.past
        return max((measure(past[at], past[:at]) for at in range(1, len(past))), default=0)

    def _is_constant(self) -> bool:
        if self.now.sameness < 1:
            return False
        sameness = max(column.sameness for column in self.past)
        return sameness < 0.9 and sameness ** (self.now.n_filled / 2) < 1e-6

    def _is_long_ago(self) -> bool:
        """Dates move on, and old files are scored, so only a leap far back is a fault."""
        days = _pooled(self.past)
        return self.now.quantiles[-1] < days[0] - max(_DECADE, 3 * (days[-1] - days[0]))

    def _is_rescaled(self) -> bool:
        sizes = [log(column.size) for column in self.past if not isnan(column.size)]
        if isnan(self.now.size) or not sizes:
            return False
        beyond = max(log(self.now.size) - max(sizes), min(sizes) - log(self.now.size))
        n_now, n_past = _n_sized(self.now), sum(map(_n_sized, self.past))
        noise = 2 * sqrt(2 / n_now + 2 / n_past)
        return beyond > log(_LEAST_FACTOR) + min(max(sizes) - min(sizes), 1) / 2 + noise

    def _has_moved(self) -> bool:
        least = self.noise + (_MARGIN if len(self.past) >= 3 else _EARLY_MARGIN)
        if self.distance <= least or self.past[-1].rises or self.past[-1].sameness == 1:
            return False
        return self.distance > least + self._usual(_distance)

    def _unknown(self) -> Change | None:
        if (share := _unknown_share(self.now, self.past)) <= _MARGIN:
            return None
        # Categories seen once tell how often new ones come, even where there is one batch to go by.
        last = self.past[-1]
        once = 1 - sum(each for each in last.shares.values() if each * last.n_filled > 1.5)
        usual = self._usual(_unknown_share) if len(self.past) > 1 else max(once, 0)
        if share <= usual + _MARGIN * (1 - usual) + 1 / sqrt(self.now.n_filled):
            return None
        known = _pooled_shares(self.past)
        example = next((name for name in self.now.shares if name not in known), None)
        now = f"{share:.0%} new" + f", such as {example!r}" * (example is not None)
        return "unknown", f"at most {usual:.0%} new, {self.seen_before()}", now


def _n_sized(column: Column) -> float:
    """Estimate how many numbers other than 0 its size rests on."""
    return max(column.n_filled * float(np.mean(column.quantiles != 0)), LEAST_FOR_SIZE)


def _swaps(compared: dict[int, _Comparison]) -> Iterator[tuple[int, int]]:
    """Yield pairs of columns of which each is much more like the other's past than its own."""
    moved = [at for at, each in compared.items() if each.distance > 0.05 + each.noise]
    moved = sorted(moved, key=lambda at: -compared[at].distance)[:_MOST_SWAPS]

    for one, other in combinations(moved, 2):
        if _are_swapped(compared[one], compared[other]):
            yield one, other


def _are_swapped(one: _Comparison, other: _Comparison) -> bool:
    """The two are judged together, because one of them may have drifted as well."""
    if one.kind != other.kind or one.kind == "date":
        return False
    there, back = _distance(one.now, other.past), _distance(other.now, one.past)
    is_nearer = there <= one.distance and back <= other.distance and min(there, back) < _MARGIN
    moved = one.distance + other.distance - one.noise
    return is_nearer and there + back < _SWAP_GAIN * moved


def _distance(now: Column, past: Past) -> float:
    """Return the share of rows out of place: total variation, or Kolmogorov's for numbers."""
    if now.shares:
        shares = _pooled_shares(past)
        covered = min(sum(now.shares.values()), sum(shares.values()))
        return covered - sum(min(share, shares.get(name, 0)) for name, share in now.shares.items())
    own, pool = now.quantiles, _pooled(past)
    below = own.searchsorted(own) / len(own) - pool.searchsorted(own) / len(pool)
    up_to = own.searchsorted(own, "right") / len(own) - pool.searchsorted(own, "right") / len(pool)
    return max(-below.min(), up_to.max())


def _unknown_share(now: Column, past: Past) -> float:
    known = set().union(*(column.shares for column in past))
    return max(1 - sum(share for name, share in now.shares.items() if name in known), 0)


def _pooled(past: Past) -> np.ndarray:
    return np.sort(np.concatenate([column.quantiles for column in past]))


def _pooled_shares(past: Past) -> dict[str, float]:
    pool: dict[str, float] = {}
    for column in past:
        for name, share in column.shares.items():
            pool[name] = pool.get(name, 0) + share / len(past)
    return pool


def _seen(columns: Past, kind: Kind) -> str:
    if kind == "category":
        shares = sorted(_pooled_shares(columns).items(), key=lambda pair: -pair[1])
        return ", ".join(f"{share:.0%} {name!r}" for name, share in shares[:2])
    values = _pooled(columns)[[0, -1]].tolist()
    if kind != "date":
        values = [float(f"{value:.4g}") for value in values]
    low, high = (number_as_text(value, kind) for value in values)
    if low != high:
        return f"mostly {low} to {high}"
    if all(column.sameness == 1 for column in columns):
        return f"always {low}"
    size = columns[-1].size
    return f"mostly {low}" + f", else about {size:.4g}" * (low == "0" and not isnan(size))
