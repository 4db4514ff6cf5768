"""ringwise label"""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from ringwise.cli.cluster import cluster
from ringwise.cli.options import OPENING, Flag, Json, ModelPath, Opening, Scheduler, Target, Trust
from ringwise.cli.printing import counted, note, print_json, progress, say
from ringwise.cli.stored import changing
from ringwise.cli.tallies import labels_as_json, tell_labelled
from ringwise.io.options import FileOptions

if TYPE_CHECKING:
    from ringwise.log.edits import LabelOptions, Tally
    from ringwise.model.draft import Draft


def label(
    model: ModelPath,
    file: Annotated[str, Parameter(help="A table with the model's id and target columns.")],
    /,
    *,
    batch: Annotated[str | None, Parameter(metavar="NAME")] = None,
    strict: Flag = False,
    target: Target = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    trust: Trust = False,
    opening: Opening = OPENING,
) -> None:
    """Fill in or correct the labels of rows, found by their ids.

    The result is the model that would have had those labels from the start. A blank label leaves
    its rows unchanged.

    Parameters
    ----------
    batch
        The batch that the labels are for, if the ids occur in several. By default it is the one
        batch in which they are waiting for labels.
    strict
        Change nothing, and exit with an error, if any id is unknown.
    """
    from ringwise.log.edits import LabelOptions
    from ringwise.tables.cells import as_text, listed

    with cluster(scheduler), progress("Labelling"), changing(model, trust) as draft:
        known = draft.model.classes.tolist()
        tally = label_from_file(draft, file, opening, LabelOptions(batch, strict), target)
    classes = set(map(as_text, draft.model.classes.tolist()))
    if known and (new := sorted(classes - set(map(as_text, known)))):
        note(f"The model has a new class: {listed(new, 20)}.")
    pending = sum(info.n_pending for info in draft.log.held)
    if as_json:
        print_json(
            labels_as_json(tally) | {"pending": pending, "fingerprint": draft.model.fingerprint}
        )
        return
    tell_labelled(tally)
    if pending:
        say(f"Still pending: {counted(pending, 'row')}.")


def label_from_file(
    draft: "Draft",
    file: str,
    reading: FileOptions,
    where: "LabelOptions",
    target: str | None = None,
) -> "Tally":
    """Read a table of ids and labels, and apply the labels to a draft."""
    from ringwise.reading.ids import read_outcome_file
    from ringwise.reading.roles import FileUse

    use = FileUse(purpose="store", task=draft.task.name, target=target)
    ids, y = read_outcome_file(file, reading, draft.schema, use, draft.model.classes.tolist())
    return draft.label(ids, y, where)
