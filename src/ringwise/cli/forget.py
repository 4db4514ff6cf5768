"""ringwise forget"""

from typing import Annotated

from cyclopts import Parameter

from ringwise.cli.cluster import cluster
from ringwise.cli.options import Model, Scheduler, Trust
from ringwise.cli.printing import counted, progress, say
from ringwise.cli.stored import editing_fitted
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
    with cluster(scheduler), editing_fitted(model, trust) as edit, progress("Forgetting"):
        edit.model.forget(*names)
        edit.commit(edit.model, edit.notes)
        left = len(getattr(edit.model, "batches_", ()))
    say(f"Forgot {', '.join(names)}. The model has {counted(left, 'batch')}.")
