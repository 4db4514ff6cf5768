"""Opening a model in order to predict with it, or to change its batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ringwise.exceptions import InputError

if TYPE_CHECKING:
    from ringwise.model.draft import Draft
    from ringwise.model.model import Model
    from ringwise.store.models import Edit


def open_fitted(path: Path, trust: bool, summarised: bool = False) -> "Model":
    """Load a model for predicting, without importing scikit-learn.

    A model from an older release may lack its `Summary`. If `summarised` is True, the summary is
    computed, which does import scikit-learn.
    """
    from ringwise.store.reading import open_model

    model = open_model(path, trust=trust).model
    if model is None or not model.log.held:
        raise InputError(f"The model {path} has forgotten all its batches. Learn one first.")
    if not model.is_trained:
        raise InputError(f"The batches of {path} are waiting for their labels: see ringwise label.")
    if summarised and model.summary is None and not model.predicts_only:
        from ringwise.estimators.base import model_of
        from ringwise.store.models import load

        return model_of(load(path, trust=trust), summarised=True)
    return model


@contextmanager
def editing_existing(path: Path, trust: bool, batches_only: bool = False) -> Iterator["Edit"]:
    """Like `store.models.editing`, but a folder without a model is an error."""
    from ringwise.store.folder import Folder
    from ringwise.store.models import editing

    Folder(path).manifest()
    with editing(path, trust, batches_only) as edit:
        yield edit


@contextmanager
def changing(path: Path, trust: bool, if_empty: str = "") -> Iterator["Draft"]:
    """Yield a draft of a model that has batches. The changed model is then derived and stored."""
    with editing_existing(path, trust) as edit, edit.change() as draft:
        if not draft.log.held:
            raise InputError(f"{if_empty}The model has no batches.")
        yield draft
