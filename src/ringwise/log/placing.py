"""Putting an incoming batch into the log: as a new batch, a replacement, or a repeat."""

from typing import Literal, NamedTuple

import numpy as np

from ringwise.exceptions import InputError, ModelError, option
from ringwise.experts.rows import row_hashes
from ringwise.log.batch import Batch, IncomingBatch
from ringwise.log.edits import LogEditor
from ringwise.log.log import BatchInfo, Log
from ringwise.tables.dates import is_earlier

Status = Literal["learned", "replaced", "moved", "repaired", "unchanged"]


class LearnOptions(NamedTuple):
    """The arguments of `partial_fit` that say what to do with a batch."""

    replace: bool = False
    strict: bool = False
    before: str | None = None


def place(
    editor: LogEditor, name: str, incoming: IncomingBatch, options: LearnOptions
) -> tuple[Status, list[str]]:
    """Put a batch into the log. Return what became of it, and the warnings for the user."""
    batch, warnings = incoming.batch, list[str]()
    if not batch.target.each_weight.any():
        raise InputError(f"In batch {name!r} every row has a weight of zero.")
    if not (found := editor.log.get(name)):
        if options.before is None and incoming.name is not None:
            warnings = _warnings_on_order(editor.log, name)
        _insert(editor, _stored(editor, name, incoming), options.before)
        return "learned", warnings
    position, info = found
    status = _compared(editor, info, incoming, options)
    if status == "repaired":
        editor.cache[info.batch_key] = batch
    elif status == "replaced":
        warnings = _warnings_on_shrinking(info, batch)
        editor.set_log(editor.log.put(position, info := _stored(editor, name, incoming)))
    if options.before is None or position < editor.log.find(options.before)[0]:
        return status, warnings
    if options.before == name:
        raise InputError(f"Batch {name!r} cannot go before itself.")
    editor.set_log(editor.log.spliced(position, position + 1))
    _insert(editor, info, options.before)
    return "replaced" if status == "replaced" else "moved", warnings


def _stored(editor: LogEditor, name: str, incoming: IncomingBatch) -> BatchInfo:
    editor.schema = incoming.schema
    info = BatchInfo(name, "", incoming.schema.names, incoming.inferred_kinds, len(incoming.batch))
    return editor.store(info, incoming.batch)


def _insert(editor: LogEditor, info: BatchInfo, before: str | None) -> None:
    """Append a batch, or put it before another. There it takes an empty position, if any."""
    log = editor.log
    start = stop = len(log.batches)
    if before is not None:
        start = stop = log.find_held(before, "nothing can go before it")[0]
        while start and log.batches[start - 1] is None:
            start -= 1
    editor.set_log(log.spliced(start, min(start + 1, stop), info))


def _compared(
    editor: LogEditor, old: BatchInfo, incoming: IncomingBatch, options: LearnOptions
) -> Status:
    """Decide what an incoming batch does to the batch of the same name, or refuse it."""
    new = incoming.batch
    if not old.held:
        if _matches_expired(editor, old, incoming):
            return "unchanged"
        raise InputError(f"Batch {old.name!r} is older than max_batches, so cannot be replaced.")
    try:
        stored = old.read(editor.cache)
    except ModelError:
        if not options.replace:
            raise
        return "repaired" if old.batch_key.endswith(new.digest()) else "replaced"
    if _same_rows(stored, old, incoming) and _same_labels(stored, new, options.replace):
        return "unchanged"
    if not options.replace:
        raise InputError(
            f"The model already has a batch {old.name!r}, with other rows. Give this one another "
            f"name, or correct that one with {option('replace=True')}."
        )
    return "replaced"


def _matches_expired(editor: LogEditor, old: BatchInfo, incoming: IncomingBatch) -> bool:
    """Compare with a batch whose rows are gone: by digest if both have one, else by length."""
    projected = editor.projection().project(incoming.batch, incoming.schema.names)
    if projected and old.digest:
        return projected[0] == old.digest
    return len(incoming.batch) == old.n_rows and bool(old.n_learned or not projected)


def _same_rows(stored: Batch, old: BatchInfo, incoming: IncomingBatch) -> bool:
    new = incoming.batch
    if len(stored) != len(new) or (stored.ids is None) != (new.ids is None):
        return False
    pairs = [(stored.aligned(old.columns, incoming.schema), new.table)]
    if stored.ids and new.ids:
        pairs.append((stored.ids, new.ids))
    same = (np.array_equal(row_hashes(one), row_hashes(other)) for one, other in pairs)
    return np.array_equal(stored.target.each_weight, new.target.each_weight) and all(same)


def _same_labels(stored: Batch, new: Batch, exactly: bool) -> bool:
    """Unless `exactly`, a file still matches after its pending labels have been filled in."""
    if exactly and new.n_pending != stored.n_pending:
        return False
    return bool(stored.target.agrees_with(new.target)[new.target.is_known].all())


def _warnings_on_shrinking(old: BatchInfo, new: Batch) -> list[str]:
    """Warn of a replacement that has far fewer rows or labels than the batch had."""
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


def _warnings_on_order(log: Log, name: str) -> list[str]:
    """Warn if a new batch's name suggests that it is not the newest."""
    later = None
    for info in reversed(log.held):
        if not is_earlier(name, info.name):
            break
        later = info.name
    if later is not None:
        return [
            f"Batch {name!r} is learned as the newest, but by its name it is older than {later!r}. "
            f"To move it, learn it again with {option('before={!r}', later)}."
        ]
    if name in log.forgotten and None in log.batches:
        return [
            f"Batch {name!r} was forgotten, and is now back as the newest. To move it, learn it "
            f"again with {option('before=BATCH')}."
        ]
    return []
