"""Deciding which batch some labels are meant for, when their ids occur in several batches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ringwise.exceptions import InputError, option, warn
from ringwise.log.batch import Batch
from ringwise.log.log import BatchInfo
from ringwise.tables.cells import listed, quoted
from ringwise.tables.targets import Target


@dataclass(frozen=True, eq=False)
class Match:
    """The rows of one batch for which labels were given.

    Attributes
    ----------
    position : int
        The batch's position in the log.
    rows, given : ndarray
        The positions of the rows in the batch, and of their labels among the given ones.
    n_filled, n_changed : int
        How many of the rows are pending, and how many have another label now.
    """

    position: int
    info: BatchInfo
    rows: np.ndarray
    given: np.ndarray
    n_filled: int
    n_changed: int

    @classmethod
    def of(
        cls, position: int, info: BatchInfo, batch: Batch, found: np.ndarray, outcomes: Target
    ) -> "Match":
        """`found` has each row's position in `outcomes`, or -1."""
        rows = np.flatnonzero(found >= 0)
        stored = batch.target.take(rows)
        differs = stored.is_known & ~stored.agrees_with(outcomes.take(found[rows]))
        counts = int(np.sum(~stored.is_known)), int(np.sum(differs))
        return cls(position, info, rows, found[rows], *counts)

    @property
    def is_waiting(self) -> bool:
        """Whether this batch seems to be waiting for these labels.

        It is if the labels fill some pending rows and overwrite nothing, or if over half of the
        matched rows are pending. A finished batch with a few unlabelled rows therefore does not
        attract the labels of a later month.
        """
        return bool(self.n_filled) and (not self.n_changed or 2 * self.n_filled > len(self.rows))

    @property
    def changes_nothing(self) -> bool:
        return not (self.n_filled or self.n_changed)


def intended(matches: Sequence[Match], names: Sequence[str]) -> Sequence[Match]:
    """Choose the batches to label. `names` are the ids that the labels were given for.

    If no id is in two batches, all are labelled. Otherwise only one batch is: the one that waits
    for these labels, or else the one that has them already.
    """
    n_batches = np.zeros(len(names), int)
    for match in matches:
        n_batches[np.unique(match.given)] += 1
    if n_batches.max(initial=0) < 2:
        return matches
    most = max(len(match.rows) for match in matches)
    done = [match for match in matches if match.changes_nothing and len(match.rows) == most]
    waiting = [match for match in matches if match.is_waiting]
    if len(waiting) == 1:
        if done:
            warn(
                f"The labels were given to batch {waiting[0].info.name!r}, which was waiting. "
                f"Batch {done[-1].info.name!r} has the same labels, so they may be its old ones."
            )
        return waiting
    by_name = option("update_labels(..., batch=NAME)")
    if done and not waiting:
        warn(
            f"Batch {done[-1].info.name!r} has these labels already, so nothing was changed. To "
            f"correct another batch, name it with {by_name}."
        )
        return done[-1:]
    shared = int(n_batches.argmax())
    batches = [each.info.name for each in waiting or matches if waiting or shared in each.given]
    if waiting:
        cause = f"The batches {listed(batches)} are all waiting for labels for these ids."
    else:
        cause = (
            f"The id {quoted(names[shared])} is in the batches {listed(batches)}, and none of them "
            "is waiting for these labels."
        )
    raise InputError(f"{cause} Say which batch the labels are for, with {by_name}.")
