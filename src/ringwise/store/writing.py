"""Writing a new version of a model folder. The caller holds the folder's lock."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ringwise import __version__
from ringwise.log.cache import Artifact
from ringwise.log.log import Log
from ringwise.model.journal import as_records, with_known_batches
from ringwise.model.model import Model
from ringwise.store import codec, networks, settings
from ringwise.store.folder import Folder
from ringwise.store.reading import batch_on_disk, derived_on_disk

#: The checksums of artifacts that were written before, so that the next save need not encode them.
_WRITTEN: "WeakKeyDictionary[Artifact, str]" = WeakKeyDictionary()


class Writer:
    """Adds the parts that a folder lacks, and then commits them.

    `origin` is that of the folder's model, if the new version continues it. See `Version.origin`.
    """

    def __init__(self, folder: Folder, origin: str | None = None) -> None:
        self.folder, self.origin = folder, origin
        self._verified: set[str] = set()
        self._listed: set[str] = set()

    def value(self, value: Any) -> str:
        """Store a part, and return its checksum."""
        self._verified.add(checksum := self.folder.write(codec.dumps(value, self.artifact)))
        self._listed.add(checksum)
        return checksum

    def artifact(self, artifact: Artifact) -> str:
        """Store a part unless the folder has it already. A part that is on disk is not read."""
        checksum = _WRITTEN.get(artifact) or artifact.checksum
        if checksum is None or not self._has(checksum, verify=artifact.is_in_memory):
            checksum = _WRITTEN[artifact] = self.value(artifact.get())
        self._listed.add(checksum)
        return checksum

    def offloaded(self, model: Model, only_edited: bool = False) -> Model:
        """Write a model's new batches, and return the model with those on disk, not in memory.

        The lag features and the older states of the entities go to disk too.
        With `only_edited`, only edited batches are written. Such a batch is computed from an older
        part of this folder each time it is read, and the commit will delete that part.
        """
        cache, in_use = model.cache.copy(), model.ensemble.artifacts()
        for info in model.log.held if cache.artifacts else ():
            batch = cache.artifacts[info.batch_key]
            is_edited = batch.folder == self.folder.path and batch.checksum is None
            if is_edited or (batch.is_in_memory and not only_edited):
                stored = batch_on_disk(self.folder, info.name, self.artifact(batch))
                cache.artifacts[info.batch_key] = stored
                if cache.artifacts.get(info.rows_key) not in in_use and not info.is_sampled:
                    cache.artifacts.pop(info.rows_key, None)
        for key in () if only_edited else _keys_for_training_lags(model):
            if key in cache and (artifact := cache.artifacts[key]).is_in_memory:
                cache.artifacts[key] = derived_on_disk(self.folder, self.artifact(artifact))
        return model if cache.artifacts == model.cache.artifacts else replace(model, cache=cache)

    def commit(self, estimator: Any, model: Model | None, predict_only: bool = False) -> None:
        """Make an estimator the folder's current version. An incremental one comes with `model`."""
        self._listed = set()
        values = estimator.get_params(deep=False)
        if isinstance(values["random_state"], np.random.RandomState):
            values["random_state"] = getattr(estimator, "seed_", None)
        root = self._root(model, predict_only) if model else networks.root_of(estimator)
        manifest: dict[str, Any] = {
            "written_by": f"ringwise {__version__}",
            "kind": type(estimator).__name__,
            "settings": {name: settings.encode(item, self.value) for name, item in values.items()},
            "predict_only": predict_only,
            "root": self.value(root),
        }
        if model:  # the journal has times, so it stays out of the parts, which equal models share
            kept = with_known_batches(model.journal, model.log) if predict_only else model.journal
            manifest["journal"] = as_records(kept)
        self.origin = self.origin or manifest["root"]
        self.folder.commit({**manifest, "origin": self.origin, "parts": sorted(self._listed)})
        self._verified &= self._listed

    def _root(self, model: Model, predict_only: bool) -> dict[str, Any]:
        """Store a model's parts, and return the root record, which refers to them all."""
        needed = model.cache.only(model.lag_keys).artifacts
        artifacts = needed if predict_only else stored_artifacts(model)
        return {
            "schema": model.schema,
            "seed": model.seed,
            "lags": model.projection.lags,
            "has_advised_entities": model.has_advised_entities,
            "constraints": model.constraints,
            "declared": model.declared,
            "log": _for_a_copy(model.log) if predict_only else model.log,
            "ensemble": self.value(model.ensemble),
            "summary": model.summary and self.value(model.summary),
            "positive": model.positive,
            "fingerprint": model.fingerprint,
            "notice": model.notice,
            "cache": {key: self.artifact(artifact) for key, artifact in artifacts.items()},
        }

    def _has(self, checksum: str, verify: bool) -> bool:
        if checksum in self._verified:
            return True
        return self.folder.holds(checksum) if verify else self.folder.part_path(checksum).is_file()


def stored_artifacts(model: Model) -> dict[str, Artifact]:
    """Return the artifacts to store. Most training rows are left out, as the batches give them."""
    rows = {info.rows_key for info in model.log.held if not info.is_sampled}
    artifacts, in_use = model.cache.artifacts.items(), model.ensemble.artifacts()
    return {key: each for key, each in artifacts if key not in rows or each in in_use}


def _keys_for_training_lags(model: Model) -> set[str]:
    """Return the keys of what a model with lag features needs for training, but not to predict."""
    keys = {info.rows_key for info in model.log.held if info.is_sampled}
    for entry in (info.lags for info in model.log.held if info.lags):
        keys |= {entry.features_key, entry.columns_key, entry.outcomes_key}
    return keys - model.lag_keys


def _for_a_copy(log: Log) -> Log:
    """Prepare a log for a predict-only copy: drop the row hashes and the forgotten names."""
    return Log(tuple(info and replace(info, sketch=info.sketch[:0]) for info in log.batches))
