"""ringwise forget"""

from typing import Annotated

from cyclopts import Parameter

from ringwise.cli.cluster import cluster
from ringwise.cli.options import Model, Scheduler, Trust
from ringwise.cli.printing import counted, progress, say
from ringwise.exceptions import InputError


def forget(
    model: Model,
    /,
    *batches: Annotated[str, Parameter(help="Names, as ringwise show lists them.")],
    scheduler: Scheduler = None,
    trust: Trust = False,
) -> None:
    """Take batches out of a model, exactly.

    Whatever saw them is derived again, and their rows are deleted from the model's folder.
    """
    if not batches:
        raise InputError(f"Name the batches to forget. ringwise show {model} lists them.")
    names = list(dict.fromkeys(batches))

    from ringwise.store.folder import Folder
    from ringwise.store.models import editing

    Folder(model).manifest()  # editing would take a missing model for a new one
    with cluster(scheduler), editing(model, trust) as edit, progress("Forgetting"):
        if edit.model is None or not hasattr(edit.model, "batches_"):
            raise InputError(f"There is no batch {names[0]!r}. The model has no batches.")
        edit.model.forget(*names)
        edit.commit(edit.model, edit.notes)
        left = len(getattr(edit.model, "batches_", ()))
    say(f"Forgot {', '.join(names)}. The model has {counted(left, 'batch')}.")
