"""Opening a model in order to predict with it, or to change its batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ringwise.cli.printing import counted, print_json, print_table, say
from ringwise.exceptions import InputError

if TYPE_CHECKING:
    from ringwise.log.edits import Tally
    from ringwise.model.model import Model
    from ringwise.reading.layout import Layout


def open_fitted(path: Path, trust: bool, summarised: bool = False) -> tuple["Model", "Layout"]:
    """Return a model that can predict, and how it reads files. Loads no scikit-learn.

    With `summarised`, a model of format 1 has its summary derived, which does need scikit-learn.
    """
    from ringwise.reading.layout import Layout
    from ringwise.store.reading import open_model

    stored = open_model(path, trust=trust)
    if stored.model is None:
        raise InputError(f"The model {path} has forgotten all its batches. Learn one first.")
    if not stored.model.log.held:
        raise InputError(f"The batches of {path} are waiting for their labels: see ringwise label.")
    layout = Layout.of_model(stored.model.schema, stored.notes, stored.model.task.name)
    assert layout is not None
    if summarised and stored.model.summary is None and not stored.predict_only:
        from ringwise.estimators.base import summarised_state
        from ringwise.store.models import load

        return summarised_state(load(path, trust=trust)), layout
    return stored.model, layout


@contextmanager
def editing_fitted(
    path: Path, trust: bool, if_empty: str = ""
) -> Iterator[tuple[Any, "Layout | None"]]:
    """Yield a model that has batches, and how it reads files. Any change is then stored."""
    from ringwise.estimators.base import state_of
    from ringwise.reading.layout import Layout
    from ringwise.store.folder import Folder
    from ringwise.store.models import editing

    Folder(path).manifest()  # editing would take a missing model for a new one
    with editing(path, trust) as edit:
        if edit.model is None or (model := state_of(edit.model)) is None:
            raise InputError(f"{if_empty}The model has no batches.")
        yield edit.model, Layout.of_model(model.schema, edit.notes, model.task.name)
        if state_of(edit.model) is not model:
            edit.commit(edit.model, edit.notes)


def tell_tally(done: str, tally: "Tally", as_json: bool, **more: int) -> None:
    """Say how many rows of which batches an edit changed. `more` is for JSON."""
    total = sum(tally.rows.values())
    if as_json:
        batches = [{"batch": name, "rows": count} for name, count in tally.rows.items()]
        print_json({"rows": total, "batches": batches, "unknown_ids": tally.unknown, **more})
        return
    if total:
        print_table(["batch", "rows"], list(tally.rows.items()))
    unknown = f"{counted(tally.unknown, 'id')} {'was' if tally.unknown == 1 else 'were'} unknown"
    say(f"{done} {counted(total, 'row')} in {counted(len(tally.rows), 'batch')}; {unknown}.")
