"""ringwise merge"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ringwise.cli.cluster import cluster
from ringwise.cli.options import Scheduler, Trust
from ringwise.cli.printing import counted, progress, say
from ringwise.exceptions import InputError


def merge(
    out: Annotated[Path, Parameter(help="The folder of the new model.")],
    /,
    *models: Annotated[Path, Parameter(help="Models with the same settings and columns.")],
    scheduler: Scheduler = None,
    trust: Trust = False,
) -> None:
    """Combine models. The result is as if one model had learned all their batches in this order.

    The models need the same settings and columns, and different batch names. The new model takes
    the seed of the first.
    """
    if len(models) < 2:
        raise InputError("Name the new model's folder, and then at least two models to merge.")

    from ringwise.estimators import merging
    from ringwise.store.models import editing, load

    with cluster(scheduler), editing(out, trust) as edit, progress("Merging"):
        if edit.estimator is not None:
            raise InputError(f"{out} holds a model already. Name a new folder first.")
        loaded = [load(path, trust=trust) for path in models]
        for path, each in zip(models, loaded, strict=True):
            if not hasattr(each, "batches_"):
                raise InputError(f"{path} has no batches to merge.")
        edit.estimator = merged = merging.merge(loaded)
        edit.commit()
    say(f"Wrote {out}. It has {counted(len(merged.batches_), 'batch')}.")
