"""Reading one version of a model folder. Nothing here imports scikit-learn."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from ringwise.ensembles.adaptive.ensemble import AdaptiveEnsemble
from ringwise.ensembles.base import Untrained
from ringwise.ensembles.modular.ensemble import ModularEnsemble
from ringwise.exceptions import ModelError, option, require
from ringwise.log.cache import Artifact, ArtifactCache
from ringwise.log.lags.layout import LagLayout
from ringwise.log.log import Log
from ringwise.log.projection import Projection
from ringwise.model.journal import from_records
from ringwise.model.model import Model
from ringwise.model.summary import Summary
from ringwise.model.tasks import CLASSIFICATION, REGRESSION, REGRESSION_WITH_EXPOSURE
from ringwise.store import codec, legacy
from ringwise.store.folder import FORMAT, Folder, PartGone
from ringwise.tables.constraints import UNCONSTRAINED, Constraints
from ringwise.tables.schema import Schema

R = TypeVar("R")

INCREMENTAL_KINDS = {
    "AdaptiveClassifier": CLASSIFICATION,
    "AdaptiveRegressor": REGRESSION,
    "ModularClassifier": CLASSIFICATION,
}

_MANIFEST_TYPES = {"kind": str, "settings": dict, "parts": list, "root": str}
_ROOT_TYPES: dict[str, Any] = {
    "schema": Schema,
    "seed": int,
    "lags": LagLayout | None,
    "constraints": Constraints | None,
    "log": Log,
    "cache": dict,
    "ensemble": str | None,
    "summary": str | None,
    "positive": str | int | float | None,
    "fingerprint": str | None,
    "notice": str,
}
_IF_DERIVED = "If the stored batches are intact, 'ringwise rebuild' repairs the model."
_IF_NEEDED = "This part cannot be computed again. Restore it from a backup."
_STALE = (
    "The model in {} was changed, moved or deleted after this estimator was loaded, and a part "
    "that the estimator needs is gone. Load the model again with ringwise.load."
)


class Version:
    """One version of a stored model, as its manifest describes it. Parts are read on demand."""

    def __init__(self, folder: Folder, trust: bool) -> None:
        self.folder, self.trust, self.manifest = folder, trust, folder.manifest()
        for name, kind in _MANIFEST_TYPES.items():
            require(isinstance(self.manifest.get(name), kind), f"its manifest lacks its {name}")
        self._artifacts: dict[str, Artifact] = {}

    def read(self, checksum: str, advice: str = _IF_NEEDED) -> Any:
        """Read a part. `advice` says what to do if it is damaged."""
        return _read(self.folder, self.trust, checksum, self.held, advice)

    def artifact(self, checksum: str, advice: str = _IF_DERIVED) -> Artifact:
        """Return an `Artifact` that reads a part from disk when it is needed."""
        if checksum not in self._artifacts:
            self._artifacts[checksum] = _on_disk(self.folder, self.trust, checksum, advice)
        return self._artifacts[checksum]

    def held(self, checksum: str) -> Artifact:
        """Read a part, and keep it in memory."""
        artifact = self._artifacts[checksum] = self.artifact(checksum).in_memory()
        return artifact

    @property
    def is_older(self) -> bool:
        return self.manifest["format"] < FORMAT

    @property
    def origin(self) -> str:
        """Identifies the model across its versions: the checksum of its first version's root."""
        return self.manifest.get("origin", self.manifest["root"])

    @cached_property
    def root(self) -> dict[str, Any]:
        """The root part, with the schema, the log and the keys. An unfitted model's is empty."""
        root = self.read(self.manifest["root"])
        require(isinstance(root, dict), "its root is malformed")
        if (task := INCREMENTAL_KINDS.get(self.manifest["kind"])) is None:
            return legacy.single_table_root(root) if self.is_older else root
        if self.is_older:
            root = legacy.upgraded_root(root, self.manifest, task is REGRESSION)
        for name, kind in _ROOT_TYPES.items() if root else ():
            require(isinstance(root.get(name), kind), f"it lacks its {name}")
        return root

    def cache(self, keys: Collection[str] | None = None) -> ArtifactCache:
        """Return the stored artifacts, or those of `keys`, without reading any."""
        log, parts = self.root["log"], self.root["cache"]
        advice = {info.batch_key: _if_batch(info.name) for info in log.held}
        wanted = {key: parts[key] for key in parts if keys is None or key in keys}
        cache = ArtifactCache(
            {key: self.artifact(part, advice.get(key, _IF_DERIVED)) for key, part in wanted.items()}
        )
        is_regression = INCREMENTAL_KINDS[self.manifest["kind"]] is REGRESSION
        return legacy.upgraded_cache(cache, log, is_regression) if self.is_older else cache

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

    def batches_only(self) -> Model | None:
        """Return an untrained model of the stored batches. No derived part is read."""
        if not (root := self.root):
            return None
        kind, keys = self.manifest["kind"], {info.batch_key for info in root["log"].held}
        constraints, orderless = (
            root.get("constraints") or UNCONSTRAINED,
            kind != "ModularClassifier",
        )
        require(
            max(constraints.columns, default=-1) < len(root["schema"].names), "a bad constraint"
        )
        return Model(
            INCREMENTAL_KINDS[kind] if constraints.exposure is None else REGRESSION_WITH_EXPOSURE,
            Projection(root["schema"], root["seed"], orderless, root.get("lags"), constraints),
            root["log"],
            self.cache(keys),
            declared=root.get("declared"),
            positive=root.get("positive"),
            predicts_only=is_predict_only(self),
            journal=from_records(self.manifest.get("journal", [])),
            has_advised_entities=bool(root.get("has_advised_entities")),
        )

    def model(self) -> Model | None:
        """Read everything that predicting needs. The other parts stay on disk."""
        if (model := self.batches_only()) is None or not model.log.held:
            return model
        root = self.root
        ensemble = self.read(root["ensemble"], _IF_DERIVED)
        kinds = AdaptiveEnsemble | ModularEnsemble if model.is_trained else Untrained
        require(isinstance(ensemble, kinds), "its ensemble is malformed")
        summary = self.read(root["summary"], _IF_DERIVED) if root.get("summary") else None
        require(isinstance(summary, Summary | None), "its summary is malformed")
        width, lags = len(model.projection.kinds), model.projection.lags
        are_linked = all((info.lags is None) == (lags is None) for info in model.log.held)
        fits = are_linked and (lags is None or len(lags.kinds) == len(model.schema.names))
        require(fits, "its lag features are malformed")
        require(not summary or len(summary.background.levels) == width, "its summary is malformed")
        is_whole = all(info.batch_key in model.cache for info in model.log.held)
        require(is_whole or model.predicts_only, "it has lost a batch")
        stored = {"stored_fingerprint": root.get("fingerprint", ""), "notice": root["notice"]}
        for key in model.lag_keys:
            require(key in root["cache"], "it has lost the history of its entities")
            self.held(root["cache"][key])
        model = replace(model, cache=self.cache(), ensemble=ensemble, summary=summary, **stored)
        if self.is_older:
            data = self.folder.read(root["ensemble"])
            digested = codec.loads(data, self.held, self.trust, legacy.digested_fields)
            return replace(model, stored_fingerprint=legacy.fingerprint(model, digested))
        return model


def _if_batch(name: str) -> str:
    return (
        f"That part holds batch {name!r}. Learn the same rows again under that name with "
        f"{option('replace=True')}, or forget the batch."
    )


def batch_on_disk(folder: Folder, name: str, checksum: str) -> Artifact:
    return _on_disk(folder, False, checksum, _if_batch(name))


def derived_on_disk(folder: Folder, checksum: str) -> Artifact:
    return _on_disk(folder, False, checksum, _IF_DERIVED)


def _on_disk(folder: Folder, trust: bool, checksum: str, advice: str) -> Artifact:
    read = partial(_read, folder, trust, checksum, _no_artifact, advice)
    return Artifact(read=read, checksum=checksum, folder=folder.path)


def _no_artifact(checksum: str) -> Artifact:
    """Refuse a link inside a batch or an expert. Parts that are read on demand have no links."""
    raise ModelError("The model is damaged: a part that must stand alone links to another part.")


def _read(
    folder: Folder, trust: bool, checksum: str, artifact: Callable[[str], Artifact], advice: str
) -> Any:
    try:
        data = folder.read(checksum)
    except ModelError as error:
        is_stale = isinstance(error, PartGone) and not folder.lists(checksum)
        raise type(error)(_STALE.format(folder.name) if is_stale else f"{error} {advice}") from None
    return codec.loads(data, artifact, trust)


def read_whole(path: str | os.PathLike[str], trust: bool, read: Callable[[Version], R]) -> R:
    """Apply `read` to the current version. Start again if a writer replaces it meanwhile."""
    while True:
        version = Version(Folder(path), trust)
        try:
            return read(version)
        except PartGone:
            if version.folder.manifest() == version.manifest:
                raise


@dataclass(frozen=True)
class Stored:
    """A model that is open for predicting. `model` is None if it was stored unfitted."""

    kind: str
    settings: dict[str, Any]
    predict_only: bool
    version: int
    model: Model | None


def open_model(path: str | os.PathLike[str], trust: bool = False) -> Stored:
    """Open an incremental model for predicting. Its batches are not read."""

    def read(version: Version) -> Stored:
        manifest = version.manifest
        check_incremental(version)
        described = manifest["kind"], manifest["settings"]
        return Stored(*described, is_predict_only(version), manifest["format"], version.model())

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
