"""Refusing a save that would undo another program's erasure.

An estimator remembers, for each folder that it was loaded from or saved to, which batches the
folder then held. If one of those has since been changed or forgotten in the folder, the estimator's
copy of it is out of date, and may hold rows that were erased.
"""

from typing import Any, NamedTuple

from ringwise.exceptions import ModelError
from ringwise.log.log import Log
from ringwise.store.folder import Folder
from ringwise.store.reading import Version
from ringwise.tables.cells import listed


class _Seen(NamedTuple):
    """A folder's `origin`, and the key of each of its batches by name."""

    origin: str
    batch_keys: dict[str, str]


def remember_folder(estimator: Any, folder: Folder, origin: str, log: Log) -> None:
    """Record that an estimator has just been loaded from a folder, or saved to it."""
    estimator._folders = {**_folders(estimator), str(folder.path): _Seen(origin, _batch_keys(log))}


def checked_origin(estimator: Any, log: Log, folder: Folder) -> str | None:
    """Return the folder's origin if it holds a version of this estimator's model, and else None.

    Raise `ModelError` if saving the batches in `log` would undo a change that was made there.
    """
    if (seen := _folders(estimator).get(str(folder.path))) is None:
        return None
    try:
        version = Version(folder, trust=False)
        if version.origin != seen.origin:  # another model was saved in its place
            return None
        stored = _batch_keys(version.root.get("log", Log()))
    except ModelError:  # there is no model, or a damaged one that saving repairs
        return None
    outdated = [
        name
        for name, key in _batch_keys(log).items()
        if name in seen.batch_keys and stored.get(name) not in (seen.batch_keys[name], key)
    ]
    if outdated:
        raise ModelError(
            f"The model in {folder.name} has changed since this estimator was loaded or saved: "
            f"batch {listed(outdated)} was edited or forgotten there. Saving would undo that, and "
            "could bring back erased rows. Load the model again with ringwise.load, and repeat "
            "your changes on it."
        )
    return seen.origin


def _folders(estimator: Any) -> dict[str, _Seen]:
    return getattr(estimator, "_folders", {})


def _batch_keys(log: Log) -> dict[str, str]:
    return {info.name: info.batch_key for info in log.held}
