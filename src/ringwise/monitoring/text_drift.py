"""Noticing a text column that became constant, was truncated, or changed its language."""

import numpy as np

from ringwise.monitoring.profiles import ColumnProfile, Past, pooled_quantiles, pooled_shares

#: A truncated text is at least this share of the limit long, even if it was cut between words.
_NEAR_THE_LIMIT = 0.85
_MIN_TRUNCATED_SHARE = 0.03
#: A language is recognised by this many of its commonest words.
_COMMON_WORDS = 50
#: A word must have occurred this often to count as common, and all of them must be expected this
#: often in the new texts.
_MIN_OCCURRENCES, _MIN_EXPECTED = 5, 30
_CHARACTERS_PER_WORD = 7
#: The common words must have kept less than this share of the frequency that they usually keep.
_MAX_KEPT = 0.6


def text_change(now: ColumnProfile, past: Past) -> tuple[str, str, str] | None:
    """Return the kind of change, what was seen before and what is seen now; or None."""
    if now.sameness == 1 and max(column.sameness for column in past) < 0.5:
        return "constant", "many different texts", "the same text in every row"
    if _has_other_words(now, past):
        return "language", _commonest(past), _commonest([now])
    if _is_truncated(now, past):
        longer = np.mean(pooled_quantiles(past) > now.size)
        return "truncated", f"{longer:.0%} were longer", f"none is over {now.size:,.0f} characters"
    return None


def _is_truncated(now: ColumnProfile, past: Past) -> bool:
    """Many texts used to be longer than today's longest, and now they pile up just below it."""
    longer = min(np.mean(column.quantiles > now.size) for column in past)
    piled_up = np.mean(now.quantiles >= _NEAR_THE_LIMIT * now.size)
    is_unlikely = longer >= _MIN_TRUNCATED_SHARE and (1 - longer) ** now.n_filled < 1e-5
    return bool(is_unlikely and (piled_up >= longer / 2 or longer > 0.5))


def _has_other_words(now: ColumnProfile, past: Past) -> bool:
    if (kept := _frequency_kept(now, past)) >= _MAX_KEPT:
        return False
    usual = min((_frequency_kept(past[at], past[:at]) for at in range(1, len(past))), default=0.8)
    return kept < _MAX_KEPT * usual


def _frequency_kept(now: ColumnProfile, past: Past) -> float:
    """Return how frequent the past's common words are now, as a share of how frequent they were."""
    least = _MIN_OCCURRENCES / sum(map(_n_words, past))
    common = [pair for pair in pooled_shares(past).items() if pair[1] >= least][:_COMMON_WORDS]
    before = sum(share for _, share in common)
    if before * _n_words(now) < _MIN_EXPECTED:
        return 1.0
    return sum(now.shares.get(word, 0) for word, _ in common) / before


def _n_words(column: ColumnProfile) -> float:
    """Estimate how many words a profile's shares are based on."""
    return column.n_filled * max(float(np.median(column.quantiles)) / _CHARACTERS_PER_WORD, 1)


def _commonest(columns: Past) -> str:
    words = list(pooled_shares(columns))[:3]
    return f"the commonest words are {', '.join(map(repr, words))}" if words else "no words"
