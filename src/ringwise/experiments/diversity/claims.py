"""The DBNNE paper's claims, tested as in the paper by a paired t-test over all folds."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ringwise.experiments.claims import Claim, Interval, Verdict, all_of, decide, listed
from ringwise.experiments.diversity.printed import TABLE_1
from ringwise.experiments.diversity.protocol import SHARE_SETS, SHARES, SIZE_SETS, SIZES
from ringwise.experiments.diversity.results import RIVALS, Results

NAMES = {
    "dbnne": "DBNNE",
    "bagging": "Bagging",
    "adaboost": "AdaBoost",
    "best-network": "Best network",
    "seeds": "Seeds only",
}
_MOST = len(TABLE_1) // 2 + 1
_PEAK = (10, 25)
_BETTER_AND_WORSE = {
    "error": ("has a lower error", "a higher one"),
    "diversity": ("is more diverse", "less"),
}
_NO_DATA = "The data sets that this claim needs were skipped."


def judge(results: Results) -> list[Claim]:
    """Judge the paper's claims, followed by a control experiment that the paper lacks."""
    control = "Control: on most data sets DBNNE beats an ensemble that differs only by seed."
    return [
        _wins("DBNNE beats Bagging on 7 of the 10 data sets.", results, "bagging", 7),
        _wins("DBNNE beats AdaBoost on 5 of the 10 data sets.", results, "adaboost", 5),
        _gains_on_few_rows(results),
        _gains_on_blanks(results),
        _wins("DBNNE is more diverse than Bagging.", results, "bagging", _MOST, "diversity"),
        _wins("DBNNE is more diverse than AdaBoost.", results, "adaboost", _MOST, "diversity"),
        _peaks(results),
        _wins(control, results, "seeds", _MOST),
    ]


def _wins(
    statement: str, results: Results, rival: str, needed: int, measure: str = "error"
) -> Claim:
    """Judge a claim of at least `needed` wins. Draws and skipped data sets cannot refute it."""
    wins, draws, losses = results.tally(rival, measure)
    strict_wins, _, strict_losses = results.tally(rival, measure, corrected=True)
    better, worse = _BETTER_AND_WORSE[measure]
    evidence = (
        f"DBNNE {better} on {wins} of the data sets and {worse} on {losses}, with no clear "
        f"difference on {draws}; the claim needs {needed}. By the stricter corrected resampled "
        f"t-test, it {better} on {strict_wins} and {worse} on {strict_losses}."
    )
    return Claim(statement, decide(wins >= needed, len(TABLE_1) - losses < needed), evidence)


def _gain(results: Results, names: Sequence[str], rival: str, share: float = 1.0) -> np.ndarray:
    """Return the rival's error minus DBNNE's on each fold, averaged over some data sets."""
    gains = [
        results.scores(data, rival, share=share) - results.scores(data, share=share)
        for data in names
    ]
    return np.mean(gains, axis=0)


def _gains_most(rival: str, there: np.ndarray, elsewhere: np.ndarray) -> tuple[Verdict, str]:
    """Test that DBNNE's gain `there` is positive, and larger than its gain `elsewhere`."""
    verdict = all_of(Interval.of(each).above() for each in (there, there - elsewhere))
    return verdict, f"it leads {NAMES[rival]} by {_points(there)}, against {_points(elsewhere)}"


def _gains_on_few_rows(results: Results) -> Claim:
    statement, names = "DBNNE gains most when there are few rows.", results.present(SHARE_SETS)
    if not names:
        return Claim(statement, "unclear", _NO_DATA)
    parts = [
        _gains_most(rival, _gain(results, names, rival, SHARES[0]), _gain(results, names, rival))
        for rival in RIVALS
    ]
    lead = f"In points of accuracy on {listed(names)}, with {SHARES[0]:.0%} of the rows against all"
    return _combined(statement, lead, parts, len(names) == len(SHARE_SETS))


def _gains_on_blanks(results: Results) -> Claim:
    statement = "DBNNE gains most on incomplete data."
    incomplete = results.data_sets.filter(pl.col("blank_cells") > 0)["data"].to_list()
    others = [name for name in results.present() if name not in incomplete]
    if not incomplete or not others:
        return Claim(statement, "unclear", _NO_DATA)
    parts = [
        _gains_most(rival, _gain(results, incomplete, rival), _gain(results, others, rival))
        for rival in RIVALS
    ]
    lead = (
        f"In points of accuracy on the {len(incomplete)} data sets with missing values against "
        f"the other {len(others)}"
    )
    return _combined(statement, lead, parts, len(results.present()) == len(TABLE_1))


def _peaks(results: Results) -> Claim:
    low, high = _PEAK
    statement, parts = f"Accuracy peaks at {low} to {high} members.", []
    for data in results.present(SIZE_SETS):
        errors, sizes = np.array([results.scores(data, size=n) for n in SIZES]), np.array(SIZES)
        inside = errors[(low <= sizes) & (sizes <= high)]
        # Subtracting before averaging keeps the difference of equal ensembles at exactly zero.
        excess = [
            (errors[side, None] - inside).mean(axis=(0, 1)) for side in (sizes < low, sizes > high)
        ]
        verdict = all_of(Interval.of(each).above() for each in excess)
        fewer, more = map(_points, excess)
        parts.append((verdict, f"on {data}, fewer members add {fewer} and more add {more}"))
    if not parts:
        return Claim(statement, "unclear", _NO_DATA)
    lead = "In points of error"
    return _combined(statement, lead, parts, len(parts) == len(SIZE_SETS))


def _combined(statement: str, lead: str, parts: list[tuple[Verdict, str]], complete: bool) -> Claim:
    """Combine the verdicts on several data sets. A claim cannot hold if any was skipped."""
    verdict = all_of(verdict for verdict, _ in parts)
    evidence = f"{lead}: {'; '.join(text for _, text in parts)}."
    if not complete and verdict == "holds":
        return Claim(statement, "unclear", f"{evidence} Other data sets were skipped.")
    return Claim(statement, verdict, evidence)


def _points(values: np.ndarray) -> str:
    mean, _, high = Interval.of(100 * values)
    return f"{mean:.2f} (give or take {high - mean:.2f})"
