"""ringwise rebuild"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ringwise.cli.cluster import cluster
from ringwise.cli.columns import drop_columns
from ringwise.cli.options import Columns, ModelPath, Scheduler, Settings, Trust
from ringwise.cli.printing import counted, progress, say
from ringwise.cli.settings import configured, parse_settings
from ringwise.exceptions import InputError, near_match

if TYPE_CHECKING:
    from ringwise.model.draft import Draft


def rebuild(
    model: ModelPath,
    /,
    *,
    settings: Settings = (),
    drop: Columns = (),
    number: Columns = (),
    category: Columns = (),
    date: Columns = (),
    scheduler: Scheduler = None,
    trust: Trust = False,
) -> None:
    """Derive a model again from its stored batches.

    Use it after an upgrade, to mend a damaged folder, or to change a setting or a column.

    Parameters
    ----------
    drop
        Take a column out of the model, and its values out of the folder. May be repeated, like the
        next three.
    number
        Read a column as numbers, if its stored values allow that.
    category
        Read a column as categories.
    date
        Read a column as dates.
    """
    changes = parse_settings(settings)
    if "random_state" in changes:
        raise InputError("A model keeps its seed. For another, start a new model with --seed.")

    flags = {"unused": drop, "number": number, "category": category, "date": date}
    asked = [(name, kind) for kind, names in flags.items() for name in names]

    from ringwise.store import models

    with cluster(scheduler), progress("Rebuilding"):
        estimator = models.rebuild(model, trust, partial(_adjust, changes, asked))
    experts, batches = getattr(estimator, "n_experts_", 0), getattr(estimator, "batches_", ())
    say(f"Rebuilt {counted(experts, 'expert')} from {counted(len(batches), 'batch')}.")


def _adjust(
    settings: dict[str, Any],
    asked: list[tuple[str, Any]],
    estimator: Any,
    draft: "Draft | None",
    notes: dict[str, Any],
) -> None:
    from ringwise.log.edits import change_columns
    from ringwise.estimators.base import task_of
    from ringwise.reading.layout import AS_ASKED, Column, Layout

    configured(estimator, settings)
    if not asked:
        return
    layout = Layout.of_model(
        draft.ledger.schema() if draft else None, notes, task_of(estimator).name
    )
    if draft is None or layout is None:
        raise InputError("The model has no batches, and so no columns to change.")
    kinds: dict[str, Any] = {}
    for name, kind in asked:
        if (column := layout.column(name)) is None:
            hint = near_match(name, [column.name for column in layout.columns])
            raise InputError(f"The model has no column {name!r}.{hint}")
        if kinds.setdefault(column.name, kind) != kind:
            raise InputError(f"Column {name!r} is given two kinds.")
        if not column.is_input and column.kind != kind:
            raise InputError(
                f"Column {name!r} is not among those that the model learns from. To add one whose "
                "values were not stored, learn its files again with --add and --replace."
            )
    layout, dropped = drop_columns(layout, [name for name in kinds if kinds[name] == "unused"])
    kinds = {name: kind for name, kind in kinds.items() if kind != "unused"}
    change_columns(draft, dropped, kinds)
    changed = [
        replace(c, remark=AS_ASKED)
        if c.kind == kinds[c.name]
        else Column(c.name, kinds[c.name], AS_ASKED)
        for c in layout.inputs
        if c.name in kinds
    ]
    notes |= layout.with_columns(changed).to_notes()
