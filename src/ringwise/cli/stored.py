"""Opening a model in order to predict with it."""

from pathlib import Path
from typing import TYPE_CHECKING

from ringwise.exceptions import InputError

if TYPE_CHECKING:
    from ringwise.batches.state import State
    from ringwise.io.layout import Layout


def open_fitted(path: Path, trust: bool) -> tuple["State", "Layout"]:
    """Return a model that can predict, and how it reads files. Loads no scikit-learn."""
    from ringwise.io.layout import Layout
    from ringwise.store.reading import open_model

    stored = open_model(path, trust=trust)
    if stored.model is None:
        raise InputError(f"The model {path} has forgotten all its batches. Learn one first.")
    layout = Layout.of_model(stored.model.schema, stored.notes)
    assert layout is not None
    return stored.model, layout
