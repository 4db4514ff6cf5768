"""Comparing an incoming batch with the stored batch of the same name.

A scheduled job passes the same files again and again. A file counts as unchanged if it matches the
stored batch, or the batch as it was before rows were erased or labels were corrected.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ringwise.exceptions import option
from ringwise.experts.rows import row_hashes
from ringwise.log.batch import Batch, IncomingBatch
from ringwise.log.ids import id_keys
from ringwise.log.log import DISCARDED, BatchInfo
from ringwise.tables.cells import listed


def is_original(old: BatchInfo, incoming: IncomingBatch) -> bool:
    """Tell whether `incoming` is the table that a batch was learned from, before any edits."""
    places = {name: place for place, name in enumerate(incoming.schema.names)}
    if not old.original_digest or not places.keys() >= set(old.columns):
        return False
    own, batch = [places[name] for name in old.columns], incoming.batch
    added = np.delete(batch.table.values, own, axis=1)
    return bool(np.isnan(added).all()) and batch.with_columns(own).digest() == old.original_digest


@dataclass(frozen=True, eq=False)
class Repeat:
    """A batch that arrives under the name of `old`. `stored` is None if its rows are damaged."""

    old: BatchInfo
    stored: Batch | None
    incoming: IncomingBatch

    def is_same(self, exactly: bool) -> bool:
        """Tell whether the incoming rows equal the stored ones.

        Unless `exactly`, a missing label in the incoming rows matches any stored label. A file then
        still matches after its pending labels have been filled in.
        """
        stored, new = self.stored, self.incoming.batch
        if stored is None or len(stored) != len(new) or (stored.ids is None) != (new.ids is None):
            return False
        table = stored.aligned(self.old.columns, self.incoming.schema)
        return (
            np.array_equal(row_hashes(table), row_hashes(new.table))
            and np.array_equal(stored.target.each_weight, new.target.each_weight)
            and not (exactly and new.n_pending != stored.n_pending)
            and bool(stored.target.agrees_with(new.target)[new.target.is_known].all())
            and (not (stored.ids and new.ids) or np.array_equal(*self._ids))
        )

    @cached_property
    def _ids(self) -> tuple[np.ndarray, np.ndarray]:
        """The keys of the stored and the incoming ids. Both are empty if one side has none."""
        stored, new = self.stored and self.stored.ids, self.incoming.batch.ids
        return (id_keys(stored), id_keys(new)) if stored and new else (np.empty(0), np.empty(0))

    @cached_property
    def _extra_rows(self) -> np.ndarray:
        """The incoming rows whose ids the stored batch lacks. They are either new or erased."""
        held = set(self._ids[0].tolist())
        return np.flatnonzero([key not in held for key in self._ids[1].tolist()])

    def _extra_ids(self) -> str:
        return listed(list(dict.fromkeys(self._ids[1][self._extra_rows].tolist())), 3)

    def erased_rows_remark(self) -> str | None:
        """Return a warning if the table differs only by rows that were probably erased.

        This covers the cases in which the original digest cannot decide: a column has been dropped
        or has changed its kind, or only some of the erased rows were removed from the table.
        """
        old, new, n_extra = self.old, self.incoming.batch, len(self._extra_rows)
        if self.stored is None or not 0 < n_extra <= old.n_erased or n_extra == len(new):
            return None
        kinds = dict(zip(self.incoming.schema.names, new.kinds, strict=True))
        has_same_kinds = tuple(map(kinds.get, old.columns)) == self.stored.kinds
        if n_extra == old.n_erased and has_same_kinds and old.original_digest != DISCARDED:
            return None
        rest = self.incoming._replace(batch=new.without(self._extra_rows))
        if not replace(self, incoming=rest).is_same(exactly=False):
            return None
        return (
            f"Batch {old.name!r} counts as unchanged. The rows with the ids {self._extra_ids()} "
            "were not learned, since they seem to be rows that were erased from it."
        )

    def refusal(self) -> str:
        """Explain what to do with a table that has a stored batch's name, but other rows."""
        message = (
            f"The model already has a batch {self.old.name!r}, with other rows. If this is a new "
            f"batch, give it another name with {option('batch=NAME')}."
        )
        if losses := self._undone_edits():
            return (
                f"{message} If it is a correction, first bring the table up to date, because "
                f"replacing the batch now would undo edits. {' '.join(losses)}"
            )
        return f"{message} If it corrects that batch, pass {option('replace=True')}."

    def warnings_on_replacing(self) -> list[str]:
        """Warn if the replacement undoes edits, or has far fewer rows than the batch had."""
        old, n_rows = self.old, len(self.incoming.batch)
        warnings = [f"Batch {old.name!r} is replaced. {loss}" for loss in self._undone_edits()]
        if old.n_erased and self.stored is not None and not len(self._extra_rows):
            warnings.append(
                f"Batch {old.name!r} is replaced. Rows were erased from it earlier, and the new "
                "table has none of their ids."
            )
        if 2 * n_rows < old.n_rows:
            warnings.append(
                f"Batch {old.name!r} had {old.n_rows:,} rows, and now has far fewer: {n_rows:,}. "
                "If that is a mistake, replace it again."
            )
        return warnings

    def _undone_edits(self) -> list[str]:
        """Describe the erasures and the labels that replacing the batch would lose."""
        old, new, losses = self.old, self.incoming.batch, []
        if old.n_erased and (self.stored is None or len(self._extra_rows)):
            suspects = f", such as {self._extra_ids()}" if len(self._extra_rows) else ""
            losses.append(
                f"{old.n_erased:,} of its rows were erased, and the table may still hold their "
                f"ids{suspects}. Such rows come back unless they are removed or erased again."
            )
        had, has = old.n_rows - old.n_pending, len(new) - new.n_pending
        if new.n_pending > old.n_pending and has < had:
            fewer = "far fewer" if 2 * has < had else "fewer"
            losses.append(f"It had {had:,} labels, and the table has {fewer}: {has:,}.")
        elif old.n_corrected and not self._has_stored_labels():
            losses.append(
                f"{old.n_corrected:,} of its labels were corrected, and the table's labels differ "
                "from the corrected ones."
            )
        return losses

    def _has_stored_labels(self) -> bool:
        new = self.incoming.batch.without(self._extra_rows).target
        if self.stored is None or len(self.stored) != len(new):
            return False
        return bool(self.stored.target.agrees_with(new)[new.is_known].all())
