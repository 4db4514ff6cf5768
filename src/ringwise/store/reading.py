"""Reading one version of a model folder. Nothing here imports scikit-learn."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

from ringwise.log.cache import Artifact, ArtifactCache
from ringwise.log.log import Ledger, link_rows
from ringwise.model.model import Model, Summary, Untrained
from ringwise.model.tasks import CLASSIFICATION, REGRESSION
from ringwise.ensembles.adaptive.ensemble import AdaptiveEnsemble
from ringwise.ensembles.modular.ensemble import ModularEnsemble
from ringwise.exceptions import ModelError, option, require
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
_IF_DERIVED = "If its batches are whole, ringwise rebuild mends it."
_IF_NEEDED = "Nothing else holds what this part did: restore it from a backup."


class Version:
    """The model as one manifest has it. Parts are read when they are asked for."""

    def __init__(self, folder: Folder, trust: bool) -> None:
        self.folder, self.trust, self.manifest = folder, trust, folder.manifest()
        for name, kind in _MANIFEST_TYPES.items():
            require(isinstance(self.manifest.get(name), kind), f"its manifest lacks its {name}")
        self._artifacts: dict[str, Artifact] = {}

    def read(self, checksum: str, advice: str = _IF_NEEDED) -> Any:
        """Read a part. `advice` says what to do if it is damaged."""
        return _read(self.folder, self.trust, checksum, self.held, advice)

    def artifact(self, checksum: str, advice: str = _IF_DERIVED) -> Artifact:
        """Return a part that stays on disk."""
        if checksum not in self._artifacts:
            self._artifacts[checksum] = _on_disk(self.folder, self.trust, checksum, advice)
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
            kinds = {
                "schema": Schema,
                "seed": int,
                "ledger": Ledger,
                "cache": dict,
                "ensemble": str,
            }
            for name, kind in kinds.items():
                require(isinstance(root.get(name), kind), f"it lacks its {name}")
            require(isinstance(root.get("summary"), str | None), "its summary is malformed")
            require(isinstance(root.get("positive"), str | int | float | None), "a bad class")
        return root

    def cache(self) -> ArtifactCache:
        advice = {entry.key: _if_batch(entry.name) for entry in self.root["ledger"].held}
        parts = self.root["cache"].items()
        return ArtifactCache({k: self.artifact(at, advice.get(k, _IF_DERIVED)) for k, at in parts})

    def faults(self) -> list[str]:
        """Read every part, and describe those that are damaged."""
        has_cache, faults = self.manifest["kind"] in INCREMENTAL_KINDS and self.root, []
        stored = self.cache().artifacts.values() if has_cache else ()
        reads = {each.checksum: each.get for each in stored}
        for checksum in self.manifest["parts"]:
            try:
                reads.get(checksum, partial(self.read, checksum, _IF_DERIVED))()
            except ModelError as error:
                if self.folder.manifest() != self.manifest:
                    raise
                faults.append(str(error))
        return list(dict.fromkeys(faults))

    def state(self, with_cache: bool) -> Model | None:
        """Read all that predicting needs."""
        if not (root := self.root):
            return None
        cache = self.cache() if with_cache else ArtifactCache()
        ensemble, ledger = self.read(root["ensemble"], _IF_DERIVED), root["ledger"]
        kinds = AdaptiveEnsemble | ModularEnsemble if ledger.log.held else Untrained
        require(isinstance(ensemble, kinds), "its ensemble is malformed")
        require(ledger.held, "it has no batches")
        if cache.artifacts:
            require(all(entry.key in cache for entry in ledger.held), "it has lost a batch")
            orderless = isinstance(ensemble, AdaptiveEnsemble)
            link_rows(cache, ledger, root["schema"], root["seed"], orderless)
        summary = self.read(root["summary"], _IF_DERIVED) if root.get("summary") else None
        require(isinstance(summary, Summary | None), "its summary is malformed")
        width = len(root["schema"].names)
        require(not summary or len(summary.background.levels) == width, "its summary is malformed")
        learned = root["schema"], root["seed"], root.get("declared"), ledger
        return Model(
            *learned,
            ensemble,
            cache,
            summary,
            root.get("positive"),
            INCREMENTAL_KINDS[self.manifest["kind"]],
        )


def _if_batch(name: str) -> str:
    return (
        f"That part holds batch {name!r}. Learn the same rows again under that name with "
        f"{option('replace=True')}, or forget the batch."
    )


def batch_on_disk(folder: Folder, name: str, checksum: str) -> Artifact:
    return _on_disk(folder, False, checksum, _if_batch(name))


def _on_disk(folder: Folder, trust: bool, checksum: str, advice: str) -> Artifact:
    return Artifact(None, partial(_read, folder, trust, checksum, _no_artifact, advice), checksum)


def _no_artifact(checksum: str) -> Artifact:
    raise ModelError("The model is damaged: a part refers to another.")


def _read(
    folder: Folder, trust: bool, checksum: str, artifact: Callable[[str], Artifact], advice: str
) -> Any:
    try:
        data = folder.read(checksum)
    except ModelError as error:
        raise type(error)(f"{error} {advice}") from None
    return codec.loads(data, artifact, trust)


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
    model: Model | None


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


def verify(path: str | os.PathLike[str], trust: bool = False) -> int:
    """Read and check every part, and return their number. The error names all that is damaged."""

    def read(version: Version) -> int:
        if faults := version.faults():
            more = f" {len(faults) - 10:,} more parts are damaged." * (len(faults) > 10)
            faults.sort(key=lambda fault: fault.endswith(_IF_DERIVED))
            raise ModelError(" ".join(faults[:10]) + more)
        return len(version.manifest["parts"])

    return read_whole(path, trust, read)


def is_predict_only(version: Version) -> bool:
    return bool(version.manifest.get("predict_only"))


def check_incremental(version: Version) -> None:
    if (kind := version.manifest["kind"]) not in INCREMENTAL_KINDS:
        raise ModelError(
            f"{version.folder.name} holds a {kind}, which has no batches. Open it in Python, with "
            "ringwise.load."
        )
