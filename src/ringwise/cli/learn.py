"""ringwise learn"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from ringwise.cli.cluster import cluster
from ringwise.cli.columns import (
    columns_as_json,
    parse_renames,
    tell_columns,
    tell_left_out,
    tell_settled,
)
from ringwise.cli.model_flags import SHAPING, Shaping
from ringwise.cli.options import (
    READING,
    By,
    Columns,
    Files,
    Flag,
    Json,
    ModelPath,
    Reading,
    Renames,
    RowsPerBatch,
    Scheduler,
    Target,
    Task,
    Trust,
    Weight,
)
from ringwise.cli.printing import counted, note, print_json, print_table, progress, say
from ringwise.cli.settings import check_unchanged, new_model
from ringwise.exceptions import InputError, warn
from ringwise.experts.catalogue import ExpertName

if TYPE_CHECKING:
    from ringwise.log.batch import IncomingBatch
    from ringwise.model.draft import Draft, Outcome
    from ringwise.model.model import Model
    from ringwise.tables.schema import Schema


def learn(
    model: ModelPath,
    /,
    *files: Files,
    target: Target = None,
    task: Task = None,
    weight: Weight = None,
    batch: Annotated[str | None, Parameter(metavar="NAME")] = None,
    by: By = None,
    rows_per_batch: RowsPerBatch = None,
    replace: Flag = False,
    before: Annotated[str | None, Parameter(metavar="BATCH")] = None,
    add: Columns = (),
    rename: Renames = (),
    allow_missing: Flag = False,
    strict: Flag = False,
    positive: Annotated[str | None, Parameter(metavar="CLASS")] = None,
    method: Literal["adaptive", "dcs", "bod", "bks", "vote"] | None = None,
    expert: ExpertName | None = None,
    seed: int | None = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    trust: Trust = False,
    flags: Shaping = SHAPING,
    reading: Reading = READING,
) -> None:
    """Learn files as batches, starting a model or adding to one.

    Each file is one batch, named after it. The target and the settings are needed only the first
    time. If any batch cannot be learned, the model stays as it was.

    Parameters
    ----------
    batch
        Give the one file's batch this name.
    replace
        Correct a batch of the same name, which keeps its place in time.
    before
        Put a late batch before this one, as if it had arrived in order.
    add
        Learn from a new column, which older batches have blank. May be repeated.
    allow_missing
        Take the columns that a file lacks as blank.
    strict
        Refuse, instead of warning, a doubtful label, a batch whose columns or class shares are
        unlike recent ones, or one on which accuracy collapses.
    positive
        The class of interest from now on, for scores, decisions and reasons. By default the rarer
        of two.
    method
        How experts are combined. The default, adaptive, follows drift.
    expert
        What is trained on each batch. By default, the method chooses.
    seed
        Makes the model repeatable. By default one is drawn, and kept with the model.
    """
    changes, renamed = flags.parameters(seed), parse_renames(rename)
    _check_naming(files, batch, by, rows_per_batch)

    from ringwise.log.placing import LearnOptions
    from ringwise.reading.batches import BatchReader
    from ringwise.reading.roles import FileUse
    from ringwise.store.models import editing

    with cluster(scheduler), editing(model, trust=trust) as edit:
        if (estimator := edit.estimator) is None:
            edit.estimator = estimator = new_model(method, expert, changes, task)
        else:
            check_unchanged(estimator, method, expert, changes, task)
        with edit.change() as draft:
            if draft.task.name == "regression" and positive is not None:
                raise InputError("--positive names a class, and the model predicts amounts.")
            old_schema = _prepared_schema(draft, reading.drop, renamed)
            use = FileUse(
                purpose="store",
                task=draft.task.name,
                target=target,
                weight=weight,
                id=flags.id_column,
                by=by,
                add=add,
                renamed=renamed,
                allow_missing=allow_missing,
            )
            classes = draft.model.classes.tolist()
            reader = BatchReader(
                reading,
                use,
                old_schema,
                rows_per_batch=rows_per_batch,
                classes=classes,
                strict=strict,
            )
            total = None if by or rows_per_batch else len(files)
            batches = _announced(
                reader.read(files), draft, batch, old_schema is None and not as_json
            )
            if total != 1 and not (replace or before):
                batches = _without(draft.log.forgotten, batches)
            outcomes = []
            with progress("Learning batches", total) as advance:
                for outcome in draft.learn(batches, LearnOptions(replace, strict, before)):
                    outcomes.append(outcome)
                    advance()
            assert reader.schema is not None
            _check_added(add, reader.schema)
            unused = (column for column in reader.schema.columns if column.role == "unused")
            draft.set_schema(draft.schema.with_columns(unused))
            estimator.set_params(id_column=draft.schema.id_column)
            if positive is not None:
                draft.set_positive(positive)
    if old_schema is not None:
        tell_settled(old_schema, reader.schema)
    else:
        tell_left_out(reader.schema)
    if rows_per_batch:
        _warn_of_leftovers([outcome.name for outcome in outcomes], estimator.batches_)
    _report(outcomes, draft.model, as_json)


def _prepared_schema(
    draft: "Draft", drop: Sequence[str], renamed: Sequence[tuple[str, str]]
) -> "Schema | None":
    """Rename and drop a model's columns. Return its schema, or None if the files decide that."""
    if not (draft.log.held or draft.schema.from_file):
        return None
    for old, new in renamed:
        draft.rename_column(old, new)
    known = filter(None, map(draft.schema.column, drop))
    draft.change_columns([column.name for column in known if column.is_feature])
    return draft.schema


def _check_added(names: Sequence[str], schema: "Schema") -> None:
    for name in names:
        if schema.named and not name.lstrip("-").isdecimal() and not schema.column(name):
            raise InputError(f"No file has a column {name!r} to add.")


def _check_naming(
    files: Sequence[str], batch: str | None, by: str | None, rows_per_batch: int | None
) -> None:
    from ringwise.io.opening import check_files

    if batch is not None and (by is not None or rows_per_batch is not None):
        raise InputError("Pass only one of --batch, --by and --rows-per-batch.")
    if batch is not None and len(files) > 1:
        raise InputError(f"--batch names one file's batch, but there are {len(files)} files.")
    if batch is not None and not batch.strip():
        raise InputError("--batch needs a name.")
    check_files(files)


def _announced(
    batches: Iterator["IncomingBatch"], draft: "Draft", name: str | None, is_first: bool
) -> Iterator["IncomingBatch"]:
    """Pass batches on, and tell the user of new classes and of how a first file is read."""
    from ringwise.tables.cells import as_text, listed

    known = set(map(as_text, draft.model.classes.tolist()))
    for position, incoming in enumerate(batches):
        schema = incoming.schema.under(draft.settings.categorical, incoming.schema.id_column)
        incoming = incoming._replace(name=name or incoming.name, schema=schema)
        if is_first and not position:
            tell_columns(schema)  # before the long wait, while a misreading costs little
            say("To overrule this, rebuild the model with --number, --category, --date or --drop.")
            say()
        new = sorted(set(incoming.batch.target.class_names) - known)
        if known and new:
            note(f"Batch {incoming.name!r} has a new class: {listed(new, 20)}.")
        known.update(new)
        yield incoming


def _without(
    forgotten: Sequence[str], batches: Iterator["IncomingBatch"]
) -> Iterator["IncomingBatch"]:
    """Keep a pattern such as months/*.csv from bringing back what was forgotten."""
    for incoming in batches:
        if incoming.name not in forgotten:
            yield incoming
            continue
        warn(
            f"Skipped batch {incoming.name!r}, which was forgotten. To bring it back, learn it "
            "with --before BATCH, or as the newest with --replace."
        )


def _warn_of_leftovers(learned: list[str], held: list[str]) -> None:
    """A file that has become shorter, or is cut more coarsely, no longer covers its old batches."""
    stems, now = {name.rpartition("-")[0] for name in learned}, set(learned)
    parts = ((name, *name.rpartition("-")[::2]) for name in held if name not in now)
    if left := [name for name, stem, number in parts if stem in stems and number.isdecimal()]:
        warn(f"The model still holds {', '.join(map(repr, left))}. ringwise forget takes it out.")


def _report(outcomes: list["Outcome"], model: "Model", as_json: bool) -> None:
    positive, classes = model.class_of_interest(), model.classes
    infos = [model.log.find(outcome.name)[1] for outcome in outcomes]
    batches = [
        model.batch_line(info, positive) | {"status": outcome.status}
        for info, outcome in zip(infos, outcomes, strict=True)
    ]
    if as_json:
        print_json(
            {"batches": batches, "columns": columns_as_json(model.schema), "classes": classes}
        )
        return
    for batch, info in zip(batches, infos, strict=True):
        if batch["status"] == "learned" and not info.n_learned:
            batch["status"] = "stored, and waiting for labels"
    counts = ["rows", *["pending"] * any(batch["pending"] for batch in batches)]
    shown = model.task.leading
    print_table(
        ["batch", *counts, *(f"{model.task.metrics[name].brief} before" for name in shown), ""],
        [[batch[name] for name in ("batch", *counts, *shown, "status")] for batch in batches],
    )
    of_classes = f" and {counted(len(classes), 'class')}" if len(classes) else ""
    say(f"The model has {counted(len(model.log.held), 'batch')}{of_classes}.")
