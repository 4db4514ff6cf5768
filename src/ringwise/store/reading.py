"""Reading one version of a model folder. Nothing here imports scikit-learn."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

from ringwise.exceptions import ModelError, require
from ringwise.incremental.blend import Blend
from ringwise.incremental.log import Log
from ringwise.incremental.panel import Panel
from ringwise.incremental.shelf import Entry, Shelf
from ringwise.incremental.state import State
from ringwise.store import codec
from ringwise.store.folder import Folder, PartGone
from ringwise.tables.schema import Schema

R = TypeVar("R")

INCREMENTAL_KINDS = ("AdaptiveClassifier", "ModularClassifier")

_MANIFEST_TYPES = {"kind": str, "settings": dict, "notes": dict, "parts": list, "root": str}


class Version:
    """The model as one manifest has it. Parts are read when they are asked for."""

    def __init__(self, folder: Folder, trust: bool) -> None:
        self.folder, self.trust, self.manifest = folder, trust, folder.manifest()
        for name, kind in _MANIFEST_TYPES.items():
            require(isinstance(self.manifest.get(name), kind), f"its manifest lacks its {name}")
        self._entries: dict[str, Entry] = {}

    def read(self, checksum: str) -> Any:
        return _read(self.folder, self.trust, checksum, self.held)

    def entry(self, checksum: str) -> Entry:
        """Return a part that stays on disk."""
        if checksum not in self._entries:
            self._entries[checksum] = on_disk(self.folder, self.trust, checksum)
        return self._entries[checksum]

    def held(self, checksum: str) -> Entry:
        """Return a part in memory."""
        entry = self.entry(checksum)
        entry.value = entry.get()
        return entry

    @cached_property
    def root(self) -> dict[str, Any]:
        """What the model has learned. Empty if it is unfitted."""
        root = self.read(self.manifest["root"])
        require(isinstance(root, dict), "its root is malformed")
        if root and self.manifest["kind"] in INCREMENTAL_KINDS:
            kinds = {"schema": Schema, "seed": int, "log": Log, "shelf": dict, "predictor": str}
            for name, kind in kinds.items():
                require(isinstance(root.get(name), kind), f"it lacks its {name}")
        return root

    def shelf(self) -> Shelf:
        return Shelf({key: self.entry(checksum) for key, checksum in self.root["shelf"].items()})

    def state(self, with_shelf: bool) -> State | None:
        """Read all that predicting needs."""
        if not (root := self.root):
            return None
        predictor = self.read(root["predictor"])
        require(isinstance(predictor, Blend | Panel), "its predictor is malformed")
        require(root["log"].held, "it has no batches")
        shelf = self.shelf() if with_shelf else Shelf()
        return State(
            root["schema"], root["seed"], root.get("declared"), root["log"], predictor, shelf
        )


def on_disk(folder: Folder, trust: bool, checksum: str) -> Entry:
    return Entry(None, partial(_read, folder, trust, checksum, _no_entry), checksum)


def _no_entry(checksum: str) -> Entry:
    raise ModelError("The model is damaged: a part refers to another.")


def _read(folder: Folder, trust: bool, checksum: str, entry: Callable[[str], Entry]) -> Any:
    return codec.loads(folder.read(checksum), entry, trust)


def read_whole(path: str | os.PathLike[str], trust: bool, read: Callable[[Version], R]) -> R:
    """Apply `read` to the current version, and again if a writer replaced that one meanwhile."""
    while True:
        version = Version(Folder(path), trust)
        try:
            return read(version)
        except PartGone:
            if version.folder.manifest() == version.manifest:
                raise


@dataclass(frozen=True)
class Stored:
    """A model that is open for predicting. `model` is None if all its batches were forgotten."""

    kind: str
    settings: dict[str, Any]
    notes: dict[str, Any]
    predict_only: bool
    version: int
    model: State | None


def open_model(path: str | os.PathLike[str], trust: bool = False) -> Stored:
    """Open an incremental model without its batches."""

    def read(version: Version) -> Stored:
        manifest = version.manifest
        check_incremental(version)
        described = manifest["kind"], manifest["settings"], manifest["notes"]
        return Stored(
            *described, is_predict_only(version), manifest["format"], version.state(False)
        )

    return read_whole(path, trust, read)


def is_predict_only(version: Version) -> bool:
    return bool(version.manifest.get("predict_only"))


def check_incremental(version: Version) -> None:
    if (kind := version.manifest["kind"]) not in INCREMENTAL_KINDS:
        raise ModelError(
            f"{version.folder.name} holds a {kind}, which has no batches. Open it in Python, with "
            "ringwise.load."
        )
