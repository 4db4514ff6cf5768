"""Reading one version of a model folder. Nothing here imports scikit-learn."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

from ringwise.batches.cache import Artifact, ArtifactCache
from ringwise.batches.log import Log
from ringwise.batches.state import State, Summary
from ringwise.batches.tasks import CLASSIFICATION, REGRESSION
from ringwise.estimators.adaptive.ensemble import AdaptiveEnsemble
from ringwise.estimators.modular.ensemble import ModularEnsemble
from ringwise.exceptions import ModelError, require
from ringwise.store import codec, format
from ringwise.store.folder import Folder, PartGone
from ringwise.tables.schema import Schema

R = TypeVar("R")

INCREMENTAL_KINDS = {
    "AdaptiveClassifier": CLASSIFICATION,
    "AdaptiveRegressor": REGRESSION,
    "ModularClassifier": CLASSIFICATION,
}

_MANIFEST_TYPES = {"kind": str, "settings": dict, "notes": dict, "parts": list, "root": str}


class Version:
    """The model as one manifest has it. Parts are read when they are asked for."""

    def __init__(self, folder: Folder, trust: bool) -> None:
        self.folder, self.trust, self.manifest = folder, trust, folder.manifest()
        for name, kind in _MANIFEST_TYPES.items():
            require(isinstance(self.manifest.get(name), kind), f"its manifest lacks its {name}")
        self._artifacts: dict[str, Artifact] = {}

    def read(self, checksum: str) -> Any:
        return _read(self.folder, self.trust, checksum, self.held)

    def artifact(self, checksum: str) -> Artifact:
        """Return a part that stays on disk."""
        if checksum not in self._artifacts:
            self._artifacts[checksum] = on_disk(self.folder, self.trust, checksum)
        return self._artifacts[checksum]

    def held(self, checksum: str) -> Artifact:
        """Return a part in memory."""
        artifact = self.artifact(checksum)
        artifact.value = artifact.get()
        return artifact

    @cached_property
    def root(self) -> dict[str, Any]:
        """What the model has learned. Empty if it is unfitted."""
        root = self.read(self.manifest["root"])
        require(isinstance(root, dict), "its root is malformed")
        if root and self.manifest["kind"] in INCREMENTAL_KINDS:
            root = format.root_from_format_1(root) if self.manifest["format"] == 1 else root
            kinds = {"schema": Schema, "seed": int, "log": Log, "cache": dict, "ensemble": str}
            for name, kind in kinds.items():
                require(isinstance(root.get(name), kind), f"it lacks its {name}")
            require(isinstance(root.get("summary"), str | None), "its summary is malformed")
            require(isinstance(root.get("positive"), str | int | float | None), "a bad class")
        return root

    def cache(self) -> ArtifactCache:
        return ArtifactCache(
            {key: self.artifact(checksum) for key, checksum in self.root["cache"].items()}
        )

    def state(self, with_cache: bool) -> State | None:
        """Read all that predicting needs."""
        if not (root := self.root):
            return None
        ensemble = self.read(root["ensemble"])
        require(
            isinstance(ensemble, AdaptiveEnsemble | ModularEnsemble), "its ensemble is malformed"
        )
        require(root["log"].held, "it has no batches")
        cache = self.cache() if with_cache else ArtifactCache()
        summary = self.read(root["summary"]) if root.get("summary") else None
        require(isinstance(summary, Summary | None), "its summary is malformed")
        width = len(root["schema"].names)
        require(not summary or len(summary.background.levels) == width, "its summary is malformed")
        learned = root["schema"], root["seed"], root.get("declared"), root["log"]
        return State(
            *learned,
            ensemble,
            cache,
            summary,
            root.get("positive"),
            INCREMENTAL_KINDS[self.manifest["kind"]],
        )


def on_disk(folder: Folder, trust: bool, checksum: str) -> Artifact:
    return Artifact(None, partial(_read, folder, trust, checksum, _no_artifact), checksum)


def _no_artifact(checksum: str) -> Artifact:
    raise ModelError("The model is damaged: a part refers to another.")


def _read(folder: Folder, trust: bool, checksum: str, artifact: Callable[[str], Artifact]) -> Any:
    return codec.loads(folder.read(checksum), artifact, trust)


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
