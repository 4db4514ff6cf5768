"""Calendar features: the weekday, month and time of day, and differences between dates."""

from itertools import combinations

import numpy as np

#: Differences are taken between this many date columns at most.
_MOST_PAIRED = 6


def date_pairs(dates: np.ndarray) -> np.ndarray:
    """List the pairs of date columns to subtract, as an array of shape (n_pairs, 2).

    Trees cannot compute a difference between two columns themselves.
    """
    return np.array(list(combinations(dates[:_MOST_PAIRED], 2)), dtype=np.int64).reshape(-1, 2)


def with_calendar(values: np.ndarray, dates: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Append the weekday, month and time of day of `dates`, and the differences of `pairs`.

    >>> with_calendar(np.array([[31.5, 0.0]]), np.array([0]), np.array([[0, 1]]))[0, 2:]
    array([ 6. ,  1. ,  0.5, 31.5])
    """
    if not len(dates):
        return values
    moments = values[:, dates]
    days = np.floor(moments)
    blank = np.isnan(days)
    whole = np.where(blank, 0, days).astype(np.int64)
    months = whole.view("datetime64[D]").astype("datetime64[M]").view(np.int64) % 12
    derived = [np.where(blank, np.nan, part) for part in ((whole + 3) % 7, months)]
    between = values[:, pairs[:, 0]] - values[:, pairs[:, 1]]
    return np.ascontiguousarray(np.hstack([values, *derived, moments - days, between]))
