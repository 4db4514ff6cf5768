"""The demo's data: scikit-learn's handwritten digits, as if a file of them came every month."""

import numpy as np
import polars as pl
from sklearn.datasets import load_digits

TARGET = "digit"
MONTHS = tuple(f"2025-{month:02}" for month in range(1, 13))
#: The last two digits first appear in one month, and every label of another is wrong.
LATE_MONTH, BAD_MONTH = MONTHS[4], MONTHS[8]

_WORDS = np.array(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
_NEW_ROWS = 200


def monthly_digits() -> tuple[dict[str, pl.DataFrame], pl.DataFrame]:
    """Return a labelled table for each month, and one of further rows to predict."""
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    new, rest = order[:_NEW_ROWS], order[_NEW_ROWS:]
    n_early = MONTHS.index(LATE_MONTH)
    early = rest[digits.target[rest] < 8][: len(rest) * n_early // len(MONTHS)]
    late = np.random.default_rng(1).permutation(np.setdiff1d(rest, early))
    cuts = [*np.array_split(early, n_early), *np.array_split(late, len(MONTHS) - n_early)]

    def table(rows: np.ndarray, shift: int = 0) -> pl.DataFrame:
        pixels = pl.DataFrame(digits.data[rows].astype(int), digits.feature_names, orient="row")
        return pixels.with_columns(pl.Series(TARGET, _WORDS[(digits.target[rows] + shift) % 10]))

    months = zip(MONTHS, cuts, strict=True)
    return {month: table(rows, int(month == BAD_MONTH)) for month, rows in months}, table(new)
