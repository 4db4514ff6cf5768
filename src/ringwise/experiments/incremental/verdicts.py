"""The paper's claims, each expressed as comparisons between methods."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from ringwise.experiments.claims import Claim, Interval, Verdict, all_of, listed
from ringwise.experiments.incremental.problems import PROBLEMS, STEPS

#: Methods this many points of accuracy apart, or fewer, count as alike.
MARGIN = 1.0
NAMES = {
    "dcs": "DCS",
    "bod": "BoD",
    "bks": "BKS",
    "vote": "MV",
    "ec": "EC",
    "hc": "HC",
    "lc": "LC",
}
_IN_WORDS = NAMES | {
    "vote": "the majority vote",
    "ec": "one model of all the rows",
    "hc": "the best single expert",
}
_OUTCOMES = {
    "holds": "holds",
    "unclear": "is unclear",
    "does not hold": "fails",
    "not run": "was not run",
}
_LOCAL, _GLOBAL = ("dcs", "bod"), ("bks", "vote")
_STATIONARY = tuple(name for name, problem in PROBLEMS.items() if not problem.drifts)

#: What is compared, with its value in points for each repetition.
Differences = Iterator[tuple[str, np.ndarray]]


class Results(NamedTuple):
    """The tables of results, restricted to one data set."""

    tables: dict[str, pl.DataFrame]
    data: str

    def of(self, table: str, method: str) -> np.ndarray:
        """Return accuracies in points: a row per repetition, a column per step or setting."""
        lines = self.tables[table].filter(data=self.data, method=method)
        by_repeat = lines.group_by("repeat").agg("accuracy").sort("repeat")
        return 100 * np.array(by_repeat["accuracy"].to_list())


def _gaps(ours: tuple[str, ...], theirs: tuple[str, ...], results: Results) -> Differences:
    """Yield mean differences in accuracy. The first step is left out: all methods are one SVM."""
    for a, b in product(ours, theirs):
        gap = results.of("curves", a) - results.of("curves", b)
        yield f"the lead of {_IN_WORDS[a]} over {_IN_WORDS[b]}", gap[:, 1:].mean(axis=1)


def _gains(results: Results) -> Differences:
    for method, (start, stop) in product(_LOCAL, ((1, STEPS // 2), (STEPS // 2, STEPS))):
        curve = results.of("curves", method)
        yield (
            f"{NAMES[method]}'s gain from batch {start} to {stop}",
            curve[:, stop - 1] - curve[:, start - 1],
        )


def _extra_falls(results: Results) -> Differences:
    def falls(method: str) -> np.ndarray:
        return np.maximum(-np.diff(results.of("curves", method)), 0).sum(axis=1)

    for a, b in product(_GLOBAL, _LOCAL):
        yield f"the excess of {_IN_WORDS[a]}'s falls over {_IN_WORDS[b]}'s", falls(a) - falls(b)


def _under_failure(failure: str, results: Results) -> Differences:
    lines = results.tables["failures"].filter(pl.col("failed") > 0, failure=failure)
    failed = Results({"failures": lines}, results.data)
    leads = failed.of("failures", "bod") - failed.of("failures", "dcs")
    yield "the lead of BoD over DCS", leads.mean(axis=1)


def _kept(results: Results) -> Differences:
    for method in _LOCAL:
        curve = results.of("retention", method)
        yield f"{NAMES[method]}'s gain on the oldest rows", curve[:, -1] - curve[:, 0]


def _late_recall(results: Results) -> Differences:
    for method in _LOCAL:
        late = results.of("late_classes", method)[:, 2:]
        yield f"{NAMES[method]}'s worst recall of a late class", late.min(axis=1)


class _Test(NamedTuple):
    statement: str
    data: tuple[str, ...]
    differences: Callable[[Results], Differences]
    above: float | None = 0.0  # None asks for a difference within the margin


_DRIFTING, _ALL = ("gaussians",), tuple(PROBLEMS)
_TESTS = (
    _Test(
        "1a. Choosing experts near the row (DCS, BoD) keeps improving as batches arrive.",
        _STATIONARY,
        _gains,
    ),
    _Test(
        "1b. Choosing experts near the row keeps up with one model of all the rows.",
        _STATIONARY,
        partial(_gaps, _LOCAL, ("ec",)),
        -MARGIN,
    ),
    _Test(
        "2. Choosing experts near the row beats the best single expert.",
        _STATIONARY,
        partial(_gaps, _LOCAL, ("hc",)),
    ),
    _Test(
        "3a. Consulting all experts (BKS, the majority vote) is less accurate than choosing.",
        _STATIONARY,
        partial(_gaps, _LOCAL, _GLOBAL),
    ),
    _Test(
        "3b. Consulting all experts is less steady from batch to batch than choosing.",
        _STATIONARY,
        _extra_falls,
    ),
    _Test(
        "4a. Consulting the locally best experts (BoD) beats consulting them all (BKS).",
        _ALL,
        partial(_gaps, ("bod",), ("bks",)),
    ),
    _Test(
        "4b. Consulting the locally best experts (BoD) equals asking the best one (DCS).",
        _ALL,
        partial(_gaps, ("bod",), ("dcs",)),
        None,
    ),
    _Test(
        "5a. Under drift, choosing experts near the row equals one model of all the rows.",
        _DRIFTING,
        partial(_gaps, _LOCAL, ("ec",)),
        None,
    ),
    _Test(
        "5b. Under drift, consulting all experts (BKS) trails one model of all the rows.",
        _DRIFTING,
        partial(_gaps, ("ec",), ("bks",)),
        MARGIN,
    ),
    _Test(
        "6a. If experts fail and their records show it, several (BoD) beat one (DCS).",
        _ALL,
        partial(_under_failure, "recorded"),
    ),
    _Test(
        "6b. If experts fail and their records hide it, several (BoD) beat one (DCS).",
        _ALL,
        partial(_under_failure, "silent"),
    ),
    _Test("7a. Old knowledge is kept.", _DRIFTING, _kept, -MARGIN),
    _Test("7b. New classes can be learned.", ("digits",), _late_recall, 50.0),
)


class _Comparison(NamedTuple):
    claim: str
    data: str
    comparison: str
    mean: float
    low: float
    high: float
    needed: str
    verdict: Verdict


def _compare(test: _Test, results: Results) -> Iterator[_Comparison]:
    needed = f"within {MARGIN:g}" if test.above is None else f"above {test.above:g}"
    for name, values in test.differences(results):
        found = Interval.of(values)
        verdict = found.within(MARGIN) if test.above is None else found.above(test.above)
        yield _Comparison(test.statement, results.data, name, *found, needed, verdict)


def _evidence(test: _Test, comparisons: list[_Comparison]) -> str:
    """Describe the result on each data set, and the comparison least favourable to the claim."""
    sets: dict[str, list[str]] = {outcome: [] for outcome in _OUTCOMES}
    for data in test.data:
        own = [each.verdict for each in comparisons if each.data == data]
        sets[all_of(own) if own else "not run"].append(data.capitalize())
    told = [f"It {_OUTCOMES[how]} on {listed(names)}." for how, names in sets.items() if names]
    verdict = all_of(each.verdict for each in comparisons)
    deciding = [each for each in comparisons if each.verdict == verdict]
    worst = min(deciding, key=lambda each: -abs(each.mean) if test.above is None else each.mean)
    return (
        f"{' '.join(told)} The weakest case is {worst.data.capitalize()}, where {worst.comparison} "
        f"is {worst.mean:.2f} points (95% interval {worst.low:.2f} to {worst.high:.2f}); the claim "
        f"needs that to be {worst.needed}."
    )


def judge(tables: dict[str, pl.DataFrame]) -> tuple[list[Claim], pl.DataFrame]:
    """Return the claims, and a table of the comparisons behind them.

    A claim holds only if it holds on all of its data sets, so a skipped one leaves it unclear.
    """
    present, claims, lines = {*tables["curves"]["data"], "digits"}, [], []
    for test in _TESTS:
        run = [data for data in test.data if data in present]
        own = [each for data in run for each in _compare(test, Results(tables, data))]
        verdicts = [each.verdict for each in own]
        if len(run) < len(test.data):
            verdicts.append("unclear")
        claims.append(Claim(test.statement, all_of(verdicts), _evidence(test, own)))
        lines += own
    return claims, pl.DataFrame(lines)
