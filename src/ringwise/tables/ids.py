"""Detecting a column that identifies rows, such as an id or a row number."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

#: With fewer non-blank rows than this, distinct values are no sign of an id.
ENOUGH_ROWS = 20
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key)$|^id[\W_])|[a-z](Id|ID)$")
_TWO_WORDS = re.compile(r"[^\W\d_][^\w ]* \W*[^\W\d_]")


class Suspicion(NamedTuple):
    """Why a column seems to identify rows. If `certain`, it is left out without asking."""

    reason: str
    certain: bool


def suspect_id(name: str, values: np.ndarray, levels: Sequence[str] = ()) -> Suspicion | None:
    """Check one column of a `Table`, given its values and any categories.

    >>> suspect_id("n", np.arange(50.0)), suspect_id("n", np.arange(50.0) % 7)
    (Suspicion(reason='counts the rows', certain=True), None)
    """
    values = values[~np.isnan(values)]
    n_rows, enough = len(values), len(values) >= ENOUGH_ROWS
    named = bool(_ID_NAME.search(name))
    if levels:
        seldom_repeat = len(levels) >= (0.7 if len(levels) > 100 else 0.95) * n_rows
        if not ((enough and seldom_repeat) or (named and len(levels) >= max(5, 0.9 * n_rows))):
            return None
        sample = values[:: 1 + n_rows // 1_000].astype(int)
        wordy = np.mean([bool(_TWO_WORDS.search(levels[code][:200])) for code in sample]) > 0.5
        return Suspicion("looks like names or free text" if wordy else "looks like an id", True)
    with np.errstate(over="ignore", invalid="ignore"):
        steps, whole = np.diff(values), bool(np.all(values == np.round(values)))
    if enough and np.all(steps == 1):
        return Suspicion("counts the rows", True)
    if named and whole and len(np.unique(values)) >= max(5, 0.9 * n_rows):
        return Suspicion("looks like an id", True)
    if not enough:
        return None
    if np.all(steps >= 0) or np.all(steps <= 0):
        likely = int(np.count_nonzero(steps)) >= len(steps) / 2
    else:  # Measurements in so narrow a range would repeat, with odds above 20,000 to 1.
        dense = whole and n_rows**2 / 20 > float(values.max()) - float(values.min())
        likely = dense and len(np.unique(values)) == n_rows
    return Suspicion("looks like a row id or a time stamp", False) if likely else None
