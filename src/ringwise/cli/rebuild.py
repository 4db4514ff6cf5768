"""ringwise rebuild"""

from typing import TYPE_CHECKING, Any

from ringwise.cli.cluster import cluster
from ringwise.cli.columns import tell_constraints
from ringwise.cli.model_flags import REBUILDING, Rebuilding
from ringwise.cli.options import Columns, ModelPath, Scheduler, Settings, Trust
from ringwise.cli.printing import counted, progress, say
from ringwise.cli.settings import configured, parse_settings, with_monotonic_class
from ringwise.cli.stored import editing_existing
from ringwise.exceptions import InputError, near_match

if TYPE_CHECKING:
    from ringwise.model.draft import Draft
    from ringwise.model.model import Model


def rebuild(
    model: ModelPath,
    /,
    *,
    settings: Settings = (),
    drop: Columns = (),
    number: Columns = (),
    category: Columns = (),
    date: Columns = (),
    text: Columns = (),
    flags: Rebuilding = REBUILDING,
    scheduler: Scheduler = None,
    trust: Trust = False,
) -> None:
    """Train a model again from its stored batches.

    Use it after an upgrade, to repair a damaged folder, or to change a setting or a column.
    Monotone constraints are added to those that the model has. To remove those, pass
    --set monotonic_cst=none. --entity replaces the model's entities, and
    --set entity_columns=none removes them.

    Parameters
    ----------
    drop
        Remove a column from the model, and delete its values from the folder. This option and the
        next four may be repeated.
    number
        Read a column as numbers, if its stored values allow that.
    category
        Read a column as categories.
    date
        Read a column as dates.
    text
        Read a column as free text.
    """
    changes = parse_settings(settings)
    if "random_state" in changes:
        raise InputError("A model keeps its seed. For another, start a new model with --seed.")

    by_flag = {"drop": drop, "number": number, "category": category, "date": date, "text": text}
    asked = [(name, flag) for flag, names in by_flag.items() for name in names]
    with (
        cluster(scheduler),
        progress("Rebuilding"),
        editing_existing(model, trust, batches_only=True) as edit,
    ):
        configured(edit.estimator, changes)
        configured(edit.estimator, _added(flags.changes(), edit.estimator, edit.model))
        with edit.change() as draft:
            _change_columns(draft, asked)
            draft.rebuild()
    experts, batches = counted(draft.model.n_experts, "expert"), len(draft.log.held)
    say(f"Rebuilt {experts} from {counted(batches, 'batch')}.")
    tell_constraints(draft.model, model)


def _added(parameters: dict[str, Any], estimator: Any, model: "Model | None") -> dict[str, Any]:
    """Add the monotone constraints among `parameters` to those that the model is to keep."""
    if model is None or "monotonic_cst" not in parameters:
        return parameters
    if not (kept := getattr(estimator, "monotonic_cst", None)):
        is_named = getattr(estimator, "monotonic_class", None) is not None
        return with_monotonic_class(parameters, None if is_named else model.positive)
    if not isinstance(kept, dict):
        signs = model.constraints.signs(model.classes[:0])
        kept = {model.schema.names[column]: sign for column, sign in signs.items()}
    return parameters | {"monotonic_cst": kept | parameters["monotonic_cst"]}


def _change_columns(draft: "Draft", asked: list[tuple[str, str]]) -> None:
    """Drop or convert columns. `asked` has pairs such as ("age", "number") or ("id", "drop")."""
    if asked and not draft.log.held:
        raise InputError("The model has no batches, and so no columns to change.")
    flags: dict[str, str] = {}
    for name, flag in asked:
        if (column := draft.schema.column(name)) is None:
            hint = near_match(name, [column.name for column in draft.schema.columns])
            raise InputError(f"The model has no column {name!r}.{hint}")
        if flags.setdefault(column.name, flag) != flag:
            raise InputError(f"Column {name!r} is given two kinds.")
        if not column.is_feature and (column.role, flag) != ("unused", "drop"):
            raise InputError(
                f"Column {name!r} is not a feature of the model, so its values were not stored. To "
                "add it, learn the files again with --add and --replace. First remove any erased "
                "rows from those files, and fill in any later labels, or those edits are undone."
            )
    dropped = [name for name, flag in flags.items() if flag == "drop"]
    draft.change_columns(dropped, kinds={n: flag for n, flag in flags.items() if flag != "drop"})
