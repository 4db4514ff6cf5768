"""Where an incoming batch goes in the ledger, and what to say about that."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from ringwise.model.draft import Draft
from ringwise.reading.frames import IncomingBatch
from ringwise.log.log import Entry, Ledger
from ringwise.log.batch import RawBatch
from ringwise.exceptions import InputError, ModelError, option
from ringwise.experts.rows import fingerprints
from ringwise.tables.dates import is_earlier
from ringwise.tables.labels import class_positions

Status = Literal["learned", "replaced", "moved", "repaired", "unchanged"]


class LearnOptions(NamedTuple):
    """On what terms batches are learned: as the arguments of `partial_fit` of these names."""

    replace: bool = False
    strict: bool = False
    before: str | None = None


def place(
    draft: Draft, name: str, incoming: IncomingBatch, terms: LearnOptions, remarks: list[str]
) -> Status:
    """Put a batch into `draft`. What the user should be warned of is added to `remarks`."""
    if incoming.raw.weights is not None and not incoming.raw.weights.any():
        raise InputError(f"In batch {name!r} every row has a weight of zero.")
    if not (found := draft.ledger.get(name)):
        remarks += [] if terms.before or incoming.name is None else _on_order(draft.ledger, name)
        _insert(draft, draft.store(name, incoming.schema, incoming.raw, None), terms.before)
        return "learned"
    position, entry = found
    status = _compared(draft, entry, incoming, terms)
    if status == "repaired":
        draft.cache[entry.key] = incoming.raw
    elif status == "replaced":
        remarks += _on_losses(entry, incoming.raw)
        entry = draft.store(name, incoming.schema, incoming.raw, None)
        draft.ledger = draft.ledger.put(position, entry)
    if terms.before is None or position < draft.ledger.find(terms.before)[0]:
        return status
    if terms.before == name:
        raise InputError(f"Batch {name!r} cannot go before itself.")
    draft.ledger = draft.ledger.spliced(position, position + 1)
    _insert(draft, entry, terms.before)
    return "replaced" if status == "replaced" else "moved"


def _insert(draft: Draft, entry: Entry, before: str | None) -> None:
    """Append, or go before another batch: into the place that a forgotten one left, if any."""
    ledger = draft.ledger
    start = stop = len(ledger.entries)
    if before is not None:
        start = stop = ledger.find_held(before, "nothing can go before it")[0]
        while start and ledger.entries[start - 1] is None:
            start -= 1
    draft.ledger = ledger.spliced(start, min(start + 1, stop), entry)


def _compared(draft: Draft, old: Entry, incoming: IncomingBatch, terms: LearnOptions) -> Status:
    """Tell what a batch does to the one that has its name, or refuse it."""
    if not old.held:
        rows = incoming.raw.projected(incoming.schema.names, draft.ledger.schema(), 0, False)
        # Without labels, nothing is left to compare a table with but its length.
        is_same = (
            (old.info and rows[0] == old.info.digest) if rows else len(incoming.raw) == old.n_rows
        )
        if is_same:
            return "unchanged"
        raise InputError(f"Batch {old.name!r} is older than max_batches, so cannot be replaced.")
    try:
        stored = draft.raw(old)
    except ModelError:
        if not terms.replace:
            raise
        is_original = Entry.of(old.name, incoming.schema, incoming.raw, None).key == old.key
        return "repaired" if is_original else "replaced"
    if _same_rows(stored, old, incoming) and _same_labels(stored, incoming.raw, terms.replace):
        return "unchanged"
    if not terms.replace:
        raise InputError(
            f"The model already has a batch {old.name!r}, with other rows. Give this one another "
            f"name, or correct that one with {option('replace=True')}."
        )
    return "replaced"


def _same_rows(stored: RawBatch, old: Entry, incoming: IncomingBatch) -> bool:
    new = incoming.raw
    if len(stored) != len(new) or (stored.ids is None) != (new.ids is None):
        return False
    pairs = [
        (stored.aligned(old.schema.names, replace(incoming.schema, kinds=new.kinds)), new.table)
    ]
    pairs += [(stored.ids, new.ids)] if stored.ids and new.ids else []
    ours, theirs = (np.ones(len(new)) if r.weights is None else r.weights for r in (stored, new))
    same = (np.array_equal(fingerprints(one), fingerprints(other)) for one, other in pairs)
    return np.array_equal(ours, theirs) and all(same)


def _same_labels(stored: RawBatch, new: RawBatch, exactly: bool) -> bool:
    """Unless `exactly`, a file is still the same once its pending labels have been filled in."""
    rows = np.flatnonzero(new.y >= 0)
    if (exactly and new.n_pending != stored.n_pending) or np.any(stored.y[rows] < 0):
        return False
    if stored.amounts is not None and new.amounts is not None:
        return np.array_equal(stored.amounts[rows], new.amounts[rows])
    return np.array_equal(class_positions(new.classes, stored.classes)[new.y[rows]], stored.y[rows])


def _on_losses(old: Entry, new: RawBatch) -> list[str]:
    """Doubt a replacement that has far less than the batch had."""
    counts = {
        "rows": (old.n_rows, len(new)),
        "labels": (old.n_rows - old.n_pending, len(new) - new.n_pending),
    }
    return [
        f"Batch {old.name!r} had {had:,} {what}, and now has far fewer: {has:,}. If that is a "
        "mistake, replace it again."
        for what, (had, has) in counts.items()
        if 2 * has < had
    ][:1]


def _on_order(ledger: Ledger, name: str) -> list[str]:
    """Doubt that a new batch is the newest."""
    later = None
    for entry in reversed(ledger.held):
        if not is_earlier(name, entry.name):
            break
        later = entry.name
    if later is not None:
        return [
            f"Batch {name!r} is learned as the newest, but by its name it is older than {later!r}. "
            f"To move it, learn it again with {option('before={!r}', later)}."
        ]
    if name in ledger.forgotten and None in ledger.entries:
        return [
            f"Batch {name!r} was forgotten, and is now back as the newest. To move it, learn it "
            f"again with {option('before=BATCH')}."
        ]
    return []
