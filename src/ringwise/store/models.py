"""Saving, loading and editing estimators."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ringwise.ensembles.builder import batch_key
from ringwise.model.draft import Draft
from ringwise.model.model import NOTHING_LEARNED
from ringwise.estimators.adaptive_classifier import AdaptiveClassifier
from ringwise.estimators.adaptive_regressor import AdaptiveRegressor
from ringwise.estimators.base import (
    IncrementalEstimator,
    cut_after,
    model_of,
    notes_of,
    restore,
    state_of,
    summarised_state,
    updater_of,
)
from ringwise.estimators.modular_classifier import ModularClassifier
from ringwise.exceptions import InputError, ModelError, require
from ringwise.neural.dbnne import DBNNEClassifier
from ringwise.neural.network import NetworkClassifier
from ringwise.store import settings, single
from ringwise.store.folder import Folder, NewerFormat
from ringwise.store.reading import (
    Version,
    batch_on_disk,
    check_incremental,
    is_predict_only,
    read_whole,
)
from ringwise.store.writing import Writer

Place = str | os.PathLike[str]

#: The manifest's `kind` is the estimator's public name, which never changes.
_KINDS = {
    "AdaptiveClassifier": AdaptiveClassifier,
    "AdaptiveRegressor": AdaptiveRegressor,
    "ModularClassifier": ModularClassifier,
    "DBNNEClassifier": DBNNEClassifier,
    "NetworkClassifier": NetworkClassifier,
}


def save(model: Any, path: Place, *, predict_only: bool = False) -> None:
    """Store a model in a folder, without pickle.

    The folder holds the rows that the model learned. Only what is new is written, and an
    interruption leaves the model that was there.

    Parameters
    ----------
    model : estimator
        Any of those in `ringwise` itself.
    path : str or path
        A new or empty folder, or one that holds a model, which is replaced.
    predict_only : bool, default=False
        Leave out the batches. Such a copy cannot learn or forget, and still holds the rows of its
        neighbour memory and a sample of recent ones.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> with TemporaryDirectory() as folder:
    ...     save(AdaptiveClassifier().partial_fit(X, y, batch="spring"), folder)
    ...     load(folder).batches_
    ['spring']
    """
    if type(model) not in _KINDS.values():
        raise InputError(f"save takes one of {', '.join(_KINDS)}, not a {type(model).__name__}.")
    state = state_of(model)
    predict_only = state is not None and (predict_only or state.predicts_only)
    if state is not None and predict_only and not state.predicts_only:
        summarised_state(model)  # the copy could not derive one
    folder = Folder(path)
    with folder.locked():
        _check_replaceable(folder, predict_only)
        Writer(folder).commit(model, notes_of(model), predict_only)


def _check_replaceable(folder: Folder, predict_only: bool) -> None:
    try:
        has_batches = not folder.manifest().get("predict_only")
        folder.sweep()
    except NewerFormat:
        raise
    except ModelError:  # no model, or a damaged one, which saving mends
        if folder.has_model() and not folder.has_parts():
            raise ModelError(f"{folder.name} exists and is not a Ringwise model.") from None
        has_batches = folder.has_model() or folder.has_lost_manifest()
    if predict_only and has_batches:
        raise ModelError(
            f"{folder.name} holds a whole model, whose batches a predict-only copy would delete. "
            "Choose another folder."
        )


def load(path: Place, *, trust: bool = False) -> Any:
    """Open a stored model. It never retrains, and without `trust` runs no code from the folder.

    All that was derived is read now. The batches stay on disk until learning or forgetting needs
    them, so keep the folder while the model may still change.

    Parameters
    ----------
    path : str or path
    trust : bool, default=False
        Allow an estimator of your own inside the model. Loading one can run code.
    """

    def read(version: Version) -> Any:
        model = _estimator(version)
        if state := state_of(model):
            # No lock is held, so parts that the next writer will drop must be read now.
            for key in version.root["cache"].keys() - {entry.key for entry in state.ledger.held}:
                version.held(version.root["cache"][key])
        return model

    return read_whole(path, trust, read)


def _unfitted(version: Version) -> Any:
    require(version.manifest["kind"] in _KINDS, "it is of an unknown kind")
    kind = _KINDS[version.manifest["kind"]]
    return settings.build(kind, version.manifest["settings"], version.read)


def _estimator(version: Version) -> Any:
    model = _unfitted(version)
    if isinstance(model, IncrementalEstimator):
        restore(model, version.state(with_cache=True), version.manifest["notes"])
    elif version.root:
        single.restore(model, version.root)
    return model


class Edit:
    """A folder whose lock is held. `model` is None if it has none yet."""

    def __init__(self, folder: Folder, model: Any) -> None:
        self.model: IncrementalEstimator | None = model
        self.notes: dict[str, Any] = notes_of(model)
        self._writer = Writer(folder)

    def stage(self, model: IncrementalEstimator) -> None:
        """Move new batches to disk, and out of memory. They count only once committed."""
        state = model_of(model)
        in_use = state.ensemble.artifacts()
        for entry in state.ledger.held:
            artifact = state.cache.artifacts[entry.key]
            if artifact.value is not None and artifact not in in_use:
                checksum = self._writer.artifact(artifact)
                stored = batch_on_disk(self._writer.folder, entry.name, checksum)
                artifact.read, artifact.value = stored.read, None
        for info in state.log.held:
            if (rows := state.cache.artifacts[batch_key(info)]) not in in_use:
                rows.value = None

    def commit(self, model: IncrementalEstimator, notes: dict[str, Any]) -> None:
        """Make `model` the stored one. `notes` are kept beside it, and must suit JSON."""
        self._writer.commit(model, notes, predict_only=False)


@contextmanager
def editing(path: Place, trust: bool = False) -> Iterator[Edit]:
    """Load and change a model while other writers wait. Without a commit, nothing changes."""
    folder = Folder(path)
    with folder.locked():
        exists = folder.has_model() or folder.has_lost_manifest()
        yield Edit(folder, _estimator(_editable(folder, trust)) if exists else None)


def _editable(folder: Folder, trust: bool) -> Version:
    version = Version(folder, trust)
    check_incremental(version)
    if is_predict_only(version):
        raise ModelError(f"{folder.name} can only predict: it was saved without its batches.")
    folder.sweep()
    return version


def rebuild(
    path: Place,
    trust: bool = False,
    adjust: Callable[[Any, Draft | None, dict[str, Any]], object] | None = None,
) -> IncrementalEstimator:
    """Derive a stored model again from its batches. No other part is read, so any may be damaged.

    `adjust` is called with the unfitted estimator, its batches and its notes, and may change them.
    """
    folder = Folder(path)
    folder.manifest()
    with folder.locked():
        version = _editable(folder, trust)
        model, root = _unfitted(version), version.root
        draft = Draft(root["ledger"], version.cache()) if root else None
        notes = dict(version.manifest["notes"])
        if adjust:
            adjust(model, draft, notes)
        if draft:
            state = updater_of(model, root["seed"], root.get("declared")).derive(draft, None)
            restore(model, state and replace(state, positive=root.get("positive")), notes)
        Writer(folder).commit(model, notes, predict_only=False)
    return model


def export(
    source: Place, destination: Place, trust: bool = False, until: str | None = None
) -> None:
    """Write a copy of a stored model that can only predict, as it stood after the batch `until`."""

    def read(version: Version) -> Any:
        check_incremental(version)
        if not version.root:
            raise ModelError(
                f"{version.folder.name} has no batches, so there is nothing to export."
            )
        model = _estimator(version) if until is None else cut_after(_estimator(version), until)
        if not model_of(model).log.held:
            raise InputError(NOTHING_LEARNED)
        return model

    save(read_whole(source, trust, read), destination, predict_only=True)
