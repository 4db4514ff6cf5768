"""Warnings about a batch, which are given before it is learned."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ringwise.exceptions import Code, option
from ringwise.log.batch import Batch
from ringwise.log.log import BatchInfo
from ringwise.monitoring.column_drift import CHANGES, Finding, in_words
from ringwise.tables.cells import as_text
from ringwise.tables.ids import suspect_id
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table

_LEAST_ROWS_TO_JUDGE = 20


class Alert(NamedTuple):
    """A warning about a batch.

    Attributes
    ----------
    brief : str
        A few words for the history. They must say nothing about other batches.
    flags : tuple of str
        Kept with the batch, so that later checks can tell what was found.
    """

    brief: str
    message: str
    code: Code = "warning"
    flags: tuple[str, ...] = ()


def changed_columns(name: str, findings: list[Finding]) -> Alert | None:
    """Put the findings on a batch's columns into one warning."""
    if not findings:
        return None
    first, more = findings[0], len(findings) - 1
    brief = (
        f"{more + 1} columns have changed" if more else f"{first.column!r} {CHANGES[first.kind]}"
    )
    message = f"Batch {name!r} is unlike recent ones. {in_words(findings)}"
    return Alert(brief, message, "changed-columns")


def one_sided(info: BatchInfo, batch: Batch) -> Iterator[Alert]:
    """Notice a batch whose labels so far are all of one class, while others are pending."""
    if batch.has_one_class_so_far:
        label = as_text(batch.target.classes[0].item())
        then = (
            "It is learned without those rows"
            if info.n_learned
            else "It is not learned until they come"
        )
        yield Alert(
            "labels of one class so far",
            f"All labels of batch {info.name!r} are {label!r} so far, "
            f"and {batch.n_pending:,} more are pending. {then}. If a missing label means the other "
            "class, label those rows too.",
            "doubtful-outcomes",
        )


def repeated_rows(info: BatchInfo, hashes: np.ndarray, others: list[BatchInfo]) -> Alert | None:
    """Notice a batch that shares many rows with those in the model."""
    twins = [other.name for other in others if other.own_digest == info.own_digest]
    names = twins or overlapping(hashes, info.n_learned, others)
    if not names:
        return None
    listed = ", ".join(map(repr, names[:3])) + ", ..." * (len(names) > 3)
    return Alert(
        "rows already in the model",
        f"{'The' if twins else 'Many'} rows of batch {info.name!r} are already in the model, in "
        f"batch {listed}. They now count twice, and the score of this batch is too high.",
        "repeated-rows",
    )


def overlapping(hashes: np.ndarray, size: int, batches: list[BatchInfo]) -> list[str]:
    """Name the batches that share many rows with a table of `size` rows and these `hashes`."""
    others = [info for info in batches if len(info.sketch)]
    if not others or size < _LEAST_ROWS_TO_JUDGE:
        return []
    known = np.concatenate([other.sketch for other in others])
    found = hashes[np.minimum(np.searchsorted(hashes, known), len(hashes) - 1)] == known
    sizes = np.array([len(other.sketch) for other in others])
    hits = np.bincount(np.repeat(np.arange(len(others)), sizes), found)
    n_rows = np.array([other.n_learned for other in others])
    # If few distinct rows are possible, some recur by chance. That happens about twice as often
    # between two batches as within one, and more often if the other batch is larger.
    natural = 4 * (1 - len(hashes) / size) * np.maximum(n_rows / size, 1)
    shared = hits / sizes * n_rows / np.minimum(n_rows, size)
    suspects = np.flatnonzero((hits >= 5) & (shared > 0.25 + natural))
    return [others[position].name for position in suspects]


def row_ids(table: Table, schema: Schema, others: list[BatchInfo]) -> Iterator[Alert]:
    """Notice columns that look like row ids or time stamps. Only one batch is checked."""
    judged = any(other.n_learned >= _LEAST_ROWS_TO_JUDGE for other in others)
    if judged or len(table) < _LEAST_ROWS_TO_JUDGE:
        return
    for column, values, levels in zip(schema.features, table.values.T, table.levels, strict=True):
        may_be_id = not column.is_entity and column.kind not in ("text", "vector")
        if may_be_id and suspect_id(name := column.name, values, levels):
            effect = "A model learns little from it" if levels else "It may lower accuracy later"
            yield Alert(
                f"{name!r} looks like an id or a time stamp",
                f"Column {name!r} looks like a row id or a time stamp. {effect}. Consider leaving "
                f"it out, with {option('X.drop({!r})', name)}.",
            )
