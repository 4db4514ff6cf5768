"""Opening a model in order to predict with it."""

from pathlib import Path
from typing import TYPE_CHECKING

from ringwise.exceptions import InputError

if TYPE_CHECKING:
    from ringwise.batches.state import State
    from ringwise.io.layout import Layout


def open_fitted(path: Path, trust: bool, summarised: bool = False) -> tuple["State", "Layout"]:
    """Return a model that can predict, and how it reads files. Loads no scikit-learn.

    With `summarised`, a model of format 1 has its summary derived, which does need scikit-learn.
    """
    from ringwise.io.layout import Layout
    from ringwise.store.reading import open_model

    stored = open_model(path, trust=trust)
    if stored.model is None:
        raise InputError(f"The model {path} has forgotten all its batches. Learn one first.")
    layout = Layout.of_model(stored.model.schema, stored.notes, stored.model.task.name)
    assert layout is not None
    if summarised and stored.model.summary is None and not stored.predict_only:
        from ringwise.estimators.base import summarised_state
        from ringwise.store.models import load

        return summarised_state(load(path, trust=trust)), layout
    return stored.model, layout
