"""ringwise forget"""

from typing import Annotated

from cyclopts import Parameter

from ringwise.cli.cluster import cluster
from ringwise.cli.options import OPENING, Flag, Json, ModelPath, Opening, Scheduler, Trust
from ringwise.cli.printing import counted, print_json, progress, say
from ringwise.cli.stored import changing
from ringwise.cli.tallies import tally_as_json, tell_erased
from ringwise.exceptions import InputError


def forget(
    model: ModelPath,
    /,
    *batches: Annotated[str, Parameter(help="Batch names, as ringwise show lists them.")],
    ids: Annotated[str | None, Parameter(metavar="FILE")] = None,
    strict: Flag = False,
    as_json: Json = False,
    scheduler: Scheduler = None,
    trust: Trust = False,
    opening: Opening = OPENING,
) -> None:
    """Remove batches, or the rows of some ids, as if they had never been learned.

    Every part of the model that was trained on them is trained again. Their values are deleted
    from the model's folder.

    Parameters
    ----------
    ids
        Erase the rows that have these ids: a table with the model's id column, or one id a line.
    strict
        Erase nothing, and exit with an error, if any id is unknown.
    """
    if batches and ids is not None:
        raise InputError("Name batches or pass --ids, not both.")
    if not batches and ids is None:
        raise InputError(
            f"Name the batches to forget, or pass --ids. ringwise show {model} lists them."
        )
    names = list(dict.fromkeys(batches))

    from ringwise.reading.ids import read_ids

    missing = f"There is no batch {names[0]!r}. " if names else ""
    with cluster(scheduler), progress("Forgetting"), changing(model, trust, missing) as draft:
        if ids is None:
            draft.forget(*names)
        else:
            tally = draft.erase(read_ids(ids, opening, draft.schema), strict)
    left = [info.name for info in draft.log.held]
    facts = {"fingerprint": draft.model.fingerprint if left else None}
    if ids is not None:
        print_json(tally_as_json(tally) | facts) if as_json else tell_erased(tally)
    elif as_json:
        print_json({"forgotten": names, "batches": left} | facts)
    else:
        say(f"Forgot {', '.join(names)}. The model has {counted(len(left), 'batch')}.")
