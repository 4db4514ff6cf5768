"""Putting an incoming batch into the log: as a new batch, a replacement, or a repeat."""

from typing import Literal, NamedTuple

from ringwise.exceptions import InputError, ModelError, option
from ringwise.log.batch import IncomingBatch
from ringwise.log.edits import LogEditor
from ringwise.log.log import BatchInfo, Log
from ringwise.log.repeats import Repeat, is_original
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
    status, warnings = _compared(editor, info, incoming, options)
    if status == "repaired":
        editor.cache[info.batch_key] = batch
    elif status == "replaced":
        info = _stored(editor, name, incoming)
        editor.set_log(editor.log.put(position, info))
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
        start = stop = log.find_held(before, "no batch can be inserted before it")[0]
        while start and log.batches[start - 1] is None:
            start -= 1
    editor.set_log(log.spliced(start, min(start + 1, stop), info))


def _compared(
    editor: LogEditor, old: BatchInfo, incoming: IncomingBatch, options: LearnOptions
) -> tuple[Status, list[str]]:
    """Decide what an incoming batch does to the batch of the same name, or refuse it."""
    if not options.replace and is_original(old, incoming):
        return "unchanged", []
    if not old.held:
        if _matches_expired(editor, old, incoming):
            return "unchanged", []
        raise InputError(
            f"The rows of batch {old.name!r} were deleted to stay within max_batches, so the batch "
            "cannot be replaced."
        )
    try:
        stored = old.read(editor.cache)
    except ModelError:
        if not options.replace:
            raise
        if old.batch_key.endswith(incoming.batch.digest()):
            return "repaired", []
        stored = None
    comparison = Repeat(old, stored, incoming)
    if comparison.is_same(exactly=options.replace):
        return "unchanged", []
    if options.replace:
        return "replaced", comparison.warnings_on_replacing()
    if remark := comparison.erased_rows_remark():
        return "unchanged", [remark]
    raise InputError(comparison.refusal())


def _matches_expired(editor: LogEditor, old: BatchInfo, incoming: IncomingBatch) -> bool:
    """Compare with a batch whose rows are gone: by digest if both have one, else by length."""
    projected = editor.projection().project(incoming.batch, incoming.schema.names)
    if projected and old.digest:
        return projected[0] == old.own_digest
    return len(incoming.batch) == old.n_rows and bool(old.n_learned or not projected)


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
