"""ringwise label"""

from typing import Annotated

from cyclopts import Parameter

from ringwise.cli.cluster import cluster
from ringwise.cli.options import OPENING, Json, ModelPath, Opening, Scheduler, Target, Trust
from ringwise.cli.printing import counted, note, progress, say
from ringwise.cli.stored import editing_fitted, tell_tally


def label(
    model: ModelPath,
    file: Annotated[str, Parameter(help="A table with the model's id and target columns.")],
    /,
    *,
    batch: Annotated[str | None, Parameter(metavar="NAME")] = None,
    target: Target = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    trust: Trust = False,
    opening: Opening = OPENING,
) -> None:
    """Fill in or correct the labels of rows, found by their ids.

    The model becomes the one that would have had those labels from the start. A blank label leaves
    its rows as they are.

    Parameters
    ----------
    batch
        Look only in this batch, for ids that are in several.
    """
    from ringwise.estimators.base import model_of, label_rows
    from ringwise.reading.ids import read_outcomes
    from ringwise.tables.cells import as_text, listed

    with cluster(scheduler), editing_fitted(model, trust) as (estimator, layout):
        known = list(getattr(estimator, "classes_", ()))
        ids, y = read_outcomes(file, opening, layout, target, known)
        with progress("Labelling"):
            tally = label_rows(estimator, ids, y, batch)
    classes = set(map(as_text, getattr(estimator, "classes_", ())))
    if known and (new := sorted(classes - set(map(as_text, known)))):
        note(f"The model has a new class: {listed(new, 20)}.")
    pending = sum(entry.n_pending for entry in model_of(estimator).ledger.held)
    tell_tally("Labelled", tally, as_json, pending=pending)
    if pending and not as_json:
        say(f"Still pending: {counted(pending, 'row')}.")
