"""Opening a model that must already have batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ringwise.exceptions import InputError, ModelError

if TYPE_CHECKING:
    from ringwise.incremental.state import State
    from ringwise.tables.files.layout import Layout


def open_fitted(path: Path, trust: bool) -> tuple["State", "Layout"]:
    """Return a model that can predict, and how it reads files. Loads no scikit-learn."""
    from ringwise.store.reading import open_model
    from ringwise.tables.files.layout import Layout

    stored = open_model(path, trust=trust)
    if stored.model is None:
        raise _emptied(path)
    layout = Layout.of_model(stored.model.schema, stored.notes)
    assert layout is not None
    return stored.model, layout


@contextmanager
def editing_fitted(path: Path, trust: bool) -> Iterator[Any]:
    """Hold the writer's lock on a model that has batches."""
    from ringwise.store.models import editing

    with editing(path, trust=trust) as edit:
        if edit.model is None:
            raise ModelError(f"There is no model at {path}.")
        if not hasattr(edit.model, "batches_"):
            raise _emptied(path)
        yield edit


def _emptied(path: Path) -> InputError:
    return InputError(f"The model {path} has forgotten all its batches. Learn one first.")
