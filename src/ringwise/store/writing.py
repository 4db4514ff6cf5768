"""Writing a new version of a model folder. The caller holds the folder's lock."""

from dataclasses import replace
from typing import Any

import numpy as np

from ringwise import __version__
from ringwise.ensembles.builder import batch_key
from ringwise.log.cache import Artifact
from ringwise.log.log import Ledger
from ringwise.model.model import Model
from ringwise.estimators.base import IncrementalEstimator, state_of
from ringwise.store import codec, settings, single
from ringwise.store.folder import Folder
from ringwise.store.reading import batch_on_disk


class Writer:
    """Adds the artifacts that a folder lacks, then commits."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._whole: set[str] = set()
        self._listed: set[str] = set()

    def value(self, value: Any) -> str:
        """Store a part, and return its checksum."""
        self._whole.add(checksum := self.folder.write(codec.dumps(value, self.artifact)))
        self._listed.add(checksum)
        return checksum

    def artifact(self, artifact: Artifact) -> str:
        """Store a part unless it is there already. One that is only on disk is not read."""
        checksum = artifact.checksum
        if checksum is None or not self._has(checksum, verify=artifact.value is not None):
            checksum = artifact.checksum = self.value(artifact.get())
        self._listed.add(checksum)
        return checksum

    def root_of(self, state: Model, predict_only: bool) -> dict[str, Any]:
        """Store a state's parts, and return what ties them together."""
        artifacts = {} if predict_only else stored_artifacts(state)
        return {
            "schema": state.schema,
            "seed": state.seed,
            "declared": state.declared,
            "ledger": _for_a_copy(state.ledger) if predict_only else state.ledger,
            "ensemble": self.value(state.ensemble),
            "summary": state.summary and self.value(state.summary),
            "positive": state.positive,
            "cache": {key: self.artifact(artifact) for key, artifact in artifacts.items()},
        }

    def commit(self, model: Any, notes: dict[str, Any], predict_only: bool) -> None:
        """Make `model` the folder's current version."""
        self._listed, state = set(), state_of(model)
        batches = _batches(state) if state and not predict_only else []
        edited = [
            (name, each) for name, each in batches if each.value is None and not each.checksum
        ]
        values = model.get_params(deep=False)
        if isinstance(values["random_state"], np.random.RandomState):
            values["random_state"] = getattr(model, "seed_", None)
        if not isinstance(model, IncrementalEstimator):
            root = single.root_of(model)
        else:
            root = self.root_of(state, predict_only) if state else {}
        manifest = {
            "written_by": f"ringwise {__version__}",
            "kind": type(model).__name__,
            "settings": {name: settings.encode(item, self.value) for name, item in values.items()},
            "notes": notes,
            "predict_only": predict_only,
            "root": self.value(root),
        }
        self.folder.commit({**manifest, "parts": sorted(self._listed)})
        self._whole &= self._listed
        for name, artifact in edited:  # they were read from parts that may now be gone
            artifact.read = batch_on_disk(self.folder, name, str(artifact.checksum)).read

    def _has(self, checksum: str, verify: bool) -> bool:
        if checksum in self._whole:
            return True
        return self.folder.holds(checksum) if verify else self.folder.part_path(checksum).is_file()


def _batches(state: Model) -> list[tuple[str, Artifact]]:
    return [(entry.name, state.cache.artifacts[entry.key]) for entry in state.ledger.held]


def stored_artifacts(state: Model) -> dict[str, Artifact]:
    """Leave out the rows that follow from a batch at once, unless predicting needs them."""
    implied = set(map(batch_key, state.log.held)) - {entry.key for entry in state.ledger.held}
    in_use = state.ensemble.artifacts()
    artifacts = state.cache.artifacts.items()
    return {key: each for key, each in artifacts if key not in implied or each in in_use}


def _for_a_copy(ledger: Ledger) -> Ledger:
    """Leave out the hashes of rows, and the names of forgotten batches."""
    entries = (
        replace(e, info=replace(e.info, sketch=e.info.sketch[:0])) if e and e.info else e
        for e in ledger.entries
    )
    return Ledger(tuple(entries), ledger.rules)
