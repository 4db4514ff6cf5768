"""What to tell the user about a batch before it is learned."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ringwise.batches.log import BatchInfo, Log
from ringwise.exceptions import option
from ringwise.experts.rows import Rows, fingerprints
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table

_SKETCH_ROWS = 128
_LEAST_ROWS_TO_JUDGE = 20
_RECENT_BATCHES = 8
_COLLAPSED = "accuracy collapsed"


class Concern(NamedTuple):
    """A warning. `brief` goes into the history, so it must say nothing of other batches."""

    brief: str
    message: str


def collapse(info: BatchInfo, chance: float, before: Log) -> Concern | None:
    """Notice accuracy that falls further than it usually varies, and most of the way to chance."""
    scores = [other.scores.accuracy for other in before.filled]
    recent = np.array([value for value in scores if value is not None][-_RECENT_BATCHES:])
    accuracy = info.scores.accuracy
    if accuracy is None or not len(recent):
        return None
    usual = float(np.median(recent))
    spread = 1.48 * float(np.median(np.abs(recent - usual)))
    # The rate is kept off 1, or one wrong row in a tiny batch would be many standard errors.
    error = np.sqrt(max(usual * (1 - usual), 1 / (info.n_rows + 2)) / info.n_rows)
    least_fall = max(0.15 if len(recent) >= 3 else 0.3, 3 * error, 3 * spread)
    if usual - accuracy <= least_fall or accuracy - chance >= 0.25 * (usual - chance):
        return None
    message = (
        f"Accuracy on batch {info.name!r} collapsed to {accuracy:.0%}, from a usual {usual:.0%}. "
        "Either its labels are wrong, or the concept has changed (drift)."
    )
    if _COLLAPSED in ((last := before.filled[-1]).scores.warning or ""):
        message += (
            f" It collapsed on {last.name!r} too: if that batch's labels are wrong, it misled the "
            "model, and this one may be sound."
        )
    return Concern(_COLLAPSED, message)


def row_hashes(rows: Rows) -> np.ndarray:
    """Return the sorted, distinct 32-bit hashes of the rows' values."""
    return np.unique((fingerprints(rows.table) >> np.uint64(32)).astype(np.uint32))


def sketch(hashes: np.ndarray) -> np.ndarray:
    """Keep the lowest hashes: a random sample of the rows that any other batch can check."""
    return hashes[:_SKETCH_ROWS].copy()


def repeated_rows(info: BatchInfo, hashes: np.ndarray, others: list[BatchInfo]) -> Concern | None:
    """Notice a batch that shares many rows with those in the model."""
    twins = [other.name for other in others if other.digest == info.digest]
    names = twins or _overlapping(info, hashes, others)
    if not names:
        return None
    listed = ", ".join(map(repr, names[:3])) + ", ..." * (len(names) > 3)
    return Concern(
        "rows already in the model",
        f"{'The' if twins else 'Many'} rows of batch {info.name!r} are already in the model, in "
        f"batch {listed}. They now count twice, and the score of this batch is too high.",
    )


def _overlapping(info: BatchInfo, hashes: np.ndarray, others: list[BatchInfo]) -> list[str]:
    if not others or info.n_rows < _LEAST_ROWS_TO_JUDGE:
        return []
    known = np.concatenate([other.sketch for other in others])
    found = hashes[np.minimum(np.searchsorted(hashes, known), len(hashes) - 1)] == known
    sizes = np.array([len(other.sketch) for other in others])
    hits = np.bincount(np.repeat(np.arange(len(others)), sizes), found)
    n_rows = np.array([other.n_rows for other in others])
    # A table of few distinct rows repeats them by nature, about twice as often between batches as
    # within one, and more so against a larger batch.
    natural = 4 * (1 - len(hashes) / info.n_rows) * np.maximum(n_rows / info.n_rows, 1)
    shared = hits / sizes * n_rows / np.minimum(n_rows, info.n_rows)
    suspects = np.flatnonzero((hits >= 5) & (shared > 0.25 + natural))
    return [others[position].name for position in suspects]


def row_ids(table: Table, schema: Schema, others: list[BatchInfo]) -> Iterator[Concern]:
    """Notice columns that number or date the rows, in the first batch that is large enough."""
    judged = any(other.n_rows >= _LEAST_ROWS_TO_JUDGE for other in others)
    if judged or len(table) < _LEAST_ROWS_TO_JUDGE:
        return
    for column, (name, kind) in enumerate(zip(schema.names, schema.kinds, strict=True)):
        values = table.values[:, column]
        if len(table.levels[column]) == len(table):
            effect = "It teaches nothing"
        elif kind != "category" and _counts_rows(values):
            effect = "Such a column often lowers accuracy on later batches"
        else:
            continue
        yield Concern(
            f"{name!r} looks like an id or a time stamp",
            f"Column {name!r} looks like a row id or a time stamp. {effect}: consider leaving it "
            f"out, with {option('X.drop({!r})', name)}.",
        )


def _counts_rows(values: np.ndarray) -> bool:
    steps = np.diff(values)
    if np.all(steps >= 0) or np.all(steps <= 0):
        return bool(np.count_nonzero(steps) >= len(steps) / 2)
    # Measured whole numbers this dense would repeat, with odds above 20,000 to 1.
    dense = np.all(values == np.round(values)) and len(values) ** 2 > 20 * np.ptp(values)
    return bool(dense) and len(np.unique(values)) == len(values)
