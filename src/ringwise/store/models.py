"""Saving, loading and editing estimators."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ringwise.ensembles.base import NOTHING_LEARNED
from ringwise.estimators.adaptive_classifier import AdaptiveClassifier
from ringwise.estimators.adaptive_regressor import AdaptiveRegressor
from ringwise.estimators.base import IncrementalEstimator, drafting, model_of
from ringwise.estimators.modular_classifier import ModularClassifier
from ringwise.exceptions import InputError, ModelError, require
from ringwise.model.draft import Draft
from ringwise.model.model import Model
from ringwise.neural.dbnne import DBNNEClassifier
from ringwise.neural.network import NetworkClassifier
from ringwise.store import legacy, networks, settings
from ringwise.store.conflicts import checked_origin, remember_folder
from ringwise.store.folder import Folder, NewerFormat
from ringwise.store.reading import (
    INCREMENTAL_KINDS,
    Version,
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

    The folder holds the rows that the model learned. Only new parts are written. If saving is
    interrupted, the folder keeps the model that it had.

    Parameters
    ----------
    model : estimator
        Any estimator that the `ringwise` package exports.
    path : str or path
        A new or empty folder, or one that holds a model, which is replaced.
    predict_only : bool, default=False
        Leave out the batches. Such a copy cannot learn or forget. It still holds some training
        rows: those of the nearest-neighbour search, and a sample of recent ones.

    Raises
    ------
    ModelError
        If a batch was edited or forgotten in the folder after `model` was loaded from it or saved
        to it. Saving could then bring back erased rows, so load the model again.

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
    folder = Folder(path)
    if not isinstance(model, IncrementalEstimator) or model._model is None:
        fitted, predict_only = None, False
    else:
        predict_only = bool(model._model.log.held) and (predict_only or model._model.predicts_only)
        # A copy has no batches to compute a missing summary from, so that is done now.
        fitted = model_of(model, summarised=True) if predict_only else model._model
    with folder.locked():
        _check_replaceable(folder, predict_only)
        writer = Writer(folder, checked_origin(model, fitted.log, folder) if fitted else None)
        stored = fitted and writer.offloaded(fitted, only_edited=True)
        writer.commit(model, stored, predict_only)
    if fitted and writer.origin:
        remember_folder(model, folder, writer.origin, fitted.log)
    if stored is not fitted and model._model is fitted:
        model._model = stored


def _check_replaceable(folder: Folder, predict_only: bool) -> None:
    try:
        has_batches = not folder.manifest().get("predict_only")
        folder.sweep()
    except NewerFormat:
        raise
    except ModelError:  # there is no model, or a damaged one that saving repairs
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

    Everything that predictions need is read now. The stored batches are read only when the model
    learns or forgets, so keep the folder for as long as the model may change.

    Parameters
    ----------
    path : str or path
        A folder that `save` or a command wrote.
    trust : bool, default=False
        Allow an estimator of your own inside the model. Loading one can run code.

    Returns
    -------
    estimator
        An estimator of the class that was saved.
    """

    def read(version: Version) -> Any:
        if version.manifest["kind"] in INCREMENTAL_KINDS and version.root:
            # No lock is held, so the parts that the next writer may drop must be read now.
            batches = {info.batch_key for info in version.root["log"].held}
            for key in version.root["cache"].keys() - batches:
                version.held(version.root["cache"][key])
        estimator = _estimator(version)
        if "log" in version.root:
            remember_folder(estimator, version.folder, version.origin, version.root["log"])
        return estimator

    return read_whole(path, trust, read)


def _unfitted(version: Version) -> Any:
    require(version.manifest["kind"] in _KINDS, "it is of an unknown kind")
    kind = _KINDS[version.manifest["kind"]]
    return settings.build(kind, version.manifest["settings"], version.read)


def _estimator(version: Version, batches_only: bool = False) -> Any:
    estimator = _unfitted(version)
    if not isinstance(estimator, IncrementalEstimator):
        if version.root:
            networks.restore(estimator, version.root)
    elif batches_only:
        estimator._model = version.batches_only()
    elif (model := version.model()) and version.is_older:
        estimator._model = legacy.with_evidence_kept(model, version.root, estimator._trainer())
    else:
        estimator._model = model
    return estimator


class Edit:
    """A model folder whose lock is held. `estimator` is None if the folder has no model yet."""

    def __init__(
        self, folder: Folder, estimator: IncrementalEstimator | None, origin: str | None = None
    ) -> None:
        self.estimator, self._writer = estimator, Writer(folder, origin)

    @property
    def model(self) -> Model | None:
        """The current model. Its log is empty if every batch was forgotten."""
        return self.estimator._model if self.estimator else None

    @contextmanager
    def change(self) -> Iterator[Draft]:
        """Yield a draft of the estimator's model, then derive and store the result.

        New batches are moved to disk as they are learned, so they need not fit in memory together.
        Nothing is written if nothing changed.
        """
        assert self.estimator is not None
        before = self.model
        with drafting(self.estimator) as draft:
            draft.offload = self._writer.offloaded
            yield draft
        if self.model is not before:
            self.commit()

    def commit(self) -> None:
        """Save `estimator` as the folder's current version."""
        model = self.model and self._writer.offloaded(self.model)
        self._writer.commit(self.estimator, model)
        if self.estimator is not None:
            self.estimator._model = model


@contextmanager
def editing(path: Place, trust: bool = False, batches_only: bool = False) -> Iterator[Edit]:
    """Load and change a model while other writers wait. Without a commit, nothing changes.

    With `batches_only`, no derived part is read, so any of those may be damaged. The change must
    then call `Draft.rebuild`.
    """
    folder = Folder(path)
    with folder.locked():
        if folder.has_model() or folder.has_lost_manifest():
            version = _editable(folder, trust)
            yield Edit(folder, _estimator(version, batches_only), version.origin)
        else:
            yield Edit(folder, None)


def _editable(folder: Folder, trust: bool) -> Version:
    version = Version(folder, trust)
    check_incremental(version)
    if is_predict_only(version):
        raise ModelError(f"{folder.name} can only predict: it was saved without its batches.")
    folder.sweep()
    return version


def export(
    source: Place, destination: Place, trust: bool = False, until: str | None = None
) -> None:
    """Write a copy of a stored model that can only predict, as it stood after the batch `until`."""

    def read(version: Version) -> Any:
        check_incremental(version)
        if not (version.root and version.root["log"].held):
            raise ModelError(
                f"{version.folder.name} has no batches, so there is nothing to export."
            )
        estimator = _estimator(version)
        if until is not None:
            with drafting(estimator) as draft:
                draft.cut_after(until)
        if not model_of(estimator).is_trained:
            raise InputError(NOTHING_LEARNED)
        return estimator

    save(read_whole(source, trust, read), destination, predict_only=True)
