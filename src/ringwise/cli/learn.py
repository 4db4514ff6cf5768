"""ringwise learn"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from ringwise.cli.cluster import cluster
from ringwise.cli.columns import (
    columns_as_json,
    parse_renames,
    tell_columns,
    tell_constraints,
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
from ringwise.cli.settings import check_unchanged, new_model, with_monotonic_class
from ringwise.cli.tallies import labels_as_json, tally_as_json, tell_erased, tell_labelled
from ringwise.exceptions import InputError, warn
from ringwise.experts.catalogue import ExpertName
from ringwise.io.options import FileOptions

if TYPE_CHECKING:
    from ringwise.log.batch import IncomingBatch
    from ringwise.log.edits import Tally
    from ringwise.log.log import BatchInfo
    from ringwise.model.draft import Draft, Outcome
    from ringwise.model.model import Model
    from ringwise.tables.schema import Schema

_AS_JSON = {"labels": labels_as_json, "erased": tally_as_json}
_TELL = {"labels": tell_labelled, "erased": tell_erased}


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
    labels: Annotated[str | None, Parameter(metavar="FILE")] = None,
    erase: Annotated[str | None, Parameter(metavar="FILE")] = None,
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

    Each file is one batch, named after the file. The target and the settings are needed only the
    first time. A file that is already learned changes nothing, so the same command can run every
    month. If any part of the command fails, the model stays as it was.

    Parameters
    ----------
    batch
        Name the batch. Only one file may be given.
    replace
        Replace the rows of an existing batch of the same name. It keeps its place in time.
    before
        Insert a late batch before this one, as if it had arrived in order.
    add
        Learn from a new column. It counts as blank in older batches. May be repeated.
    allow_missing
        Treat the columns that a file lacks as blank.
    labels
        Also fill in the labels in this file, as ringwise label does. They apply to the batches
        that the model held before this command. The model is trained only once.
    erase
        Also erase the ids in this file from all batches, as ringwise forget --ids does.
    strict
        Refuse a batch instead of warning if it has a suspicious label, if its columns or class
        shares differ from recent batches, or if the model scores far worse on it than usual.
    positive
        Set the class of interest, which scores, decisions and reasons refer to. By default it is
        the rarer of two classes.
    method
        How the experts are combined. The default, adaptive, follows drift.
    expert
        The kind of model that is trained on each batch. By default the method chooses.
    seed
        The random seed. By default one is drawn, and stored with the model.
    """
    changes, renamed = flags.parameters(seed), parse_renames(rename)
    _check_naming(files, batch, by, rows_per_batch)
    _check_files(files, [path for path in (labels, erase) if path is not None], positive)

    from ringwise.log.placing import LearnOptions
    from ringwise.reading.batches import BatchReader
    from ringwise.reading.roles import FileUse
    from ringwise.store.models import editing

    with cluster(scheduler), editing(model, trust=trust) as edit:
        if (estimator := edit.estimator) is None:
            if not files:
                raise InputError(f"There is no model {model} yet. Name the files to learn.")
            changes = with_monotonic_class(changes, None if task == "regression" else positive)
            edit.estimator = estimator = new_model(method, expert, changes, task)
        else:
            check_unchanged(estimator, method, expert, changes, task)
        with edit.change() as draft:
            if draft.task.name == "regression" and positive is not None:
                raise InputError("--positive names a class, and the model predicts amounts.")
            draft.is_deferred = labels is not None or erase is not None
            old_schema = _prepared_schema(draft, reading.drop, renamed)
            use = FileUse(
                purpose="store",
                task=draft.task.name,
                target=target,
                weight=weight,
                id=flags.id_column,
                entities=flags.entity_columns,
                needs_dates=bool(flags.entity_columns),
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
            batches = reader.read(files) if files else iter(())
            batches = _announced(batches, draft, batch, old_schema is None and not as_json)
            if total != 1 and not (replace or before):
                batches = _without(draft.log.forgotten, batches)
            outcomes = []
            with progress("Learning batches", total) as advance:
                for outcome in draft.learn(batches, LearnOptions(replace, strict, before)):
                    outcomes.append(outcome)
                    advance()
            if reader.schema is None:
                raise InputError("The model has no batches. Name the files to learn.")
            _check_added(add, reader.schema)
            unused = (column for column in reader.schema.columns if column.role == "unused")
            draft.set_schema(draft.schema.with_columns(unused))
            estimator.set_params(id_column=draft.schema.id_column)
            # --entity may give a position, and --rename may have renamed an entity.
            if (old_schema is None or renamed) and draft.schema.entities:
                estimator.set_params(entity_columns=list(draft.schema.entity_names))
            tallies = _edit_by_ids(draft, outcomes, labels, erase, reading)
            with progress("Training"):
                draft.derive()
            if positive is not None:
                draft.set_positive(positive)
    if old_schema is not None:
        tell_settled(old_schema, reader.schema)
    else:
        tell_left_out(reader.schema)
    if rows_per_batch:
        _warn_of_leftovers([outcome.name for outcome in outcomes], draft.model)
    _report(outcomes, tallies, draft.model, as_json)
    if len(classes) < 2 if draft.task.name == "classification" else old_schema is None:
        tell_constraints(draft.model, model, quiet=as_json)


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


def _edit_by_ids(
    draft: "Draft",
    outcomes: Sequence["Outcome"],
    labels: str | None,
    erase: str | None,
    reading: FileOptions,
) -> dict[str, "Tally"]:
    """Apply --labels and --erase. Return their tallies under their names in the JSON output."""
    from ringwise.cli.label import label_from_file
    from ringwise.log.edits import LabelOptions
    from ringwise.reading.ids import read_ids

    # A sheet or a number of title lines describes the batch files only.
    options = FileOptions(
        encoding=reading.encoding, decimal=reading.decimal, similar_labels=reading.similar_labels
    )
    tallies = {}
    if labels is not None:
        new = [outcome.name for outcome in outcomes if outcome.status == "learned"]
        tallies["labels"] = label_from_file(draft, labels, options, LabelOptions(new_batches=new))
    if erase is not None:
        tallies["erased"] = draft.erase(read_ids(erase, options, draft.schema))
    return tallies


def _check_added(names: Sequence[str], schema: "Schema") -> None:
    for name in names:
        if schema.named and not name.lstrip("-").isdecimal() and not schema.column(name):
            raise InputError(f"No file has a column {name!r} to add.")


def _check_naming(
    files: Sequence[str], batch: str | None, by: str | None, rows_per_batch: int | None
) -> None:
    if batch is not None and (by is not None or rows_per_batch is not None):
        raise InputError("Pass only one of --batch, --by and --rows-per-batch.")
    if batch is not None and not files:
        raise InputError(
            "--batch names the batch of a file to learn, but there is no such file. To label one "
            "batch, run ringwise label with --batch."
        )
    if batch is not None and len(files) > 1:
        raise InputError(f"--batch names one file's batch, but there are {len(files)} files.")
    if batch is not None and not batch.strip():
        raise InputError("--batch needs a name.")


def _check_files(files: Sequence[str], lists: Sequence[str], positive: str | None) -> None:
    """Check all files before any work is done. With another edit, there need be no batch."""
    from ringwise.io.opening import check_files

    if files or not (lists or positive):
        check_files(files)
    if lists:
        check_files(lists)


def _announced(
    batches: Iterator["IncomingBatch"], draft: "Draft", name: str | None, is_first: bool
) -> Iterator["IncomingBatch"]:
    """Pass batches on, and tell the user of new classes and of how a first file is read."""
    from ringwise.tables.cells import as_text, listed

    known = set(map(as_text, draft.model.classes.tolist()))
    for position, incoming in enumerate(batches):
        settings, id_column = draft.settings, incoming.schema.id_column
        schema = incoming.schema.under(settings.categorical, id_column, settings.text)
        incoming = incoming._replace(name=name or incoming.name, schema=schema)
        if is_first and not position:
            tell_columns(schema)  # before training, so that the user can stop a misreading early
            say("To change this, rebuild with --number, --category, --date, --text or --drop.")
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
            f"Skipped batch {incoming.name!r}, which was forgotten. To bring it back, learn only "
            "its own file again, with --before BATCH, or as the newest batch with --replace."
        )


def _warn_of_leftovers(learned: list[str], model: "Model") -> None:
    """Warn of batches that an earlier, longer version of a file was cut into."""
    held = [info.name for info in model.log.held]
    stems, now = {name.rpartition("-")[0] for name in learned}, set(learned)
    parts = ((name, *name.rpartition("-")[::2]) for name in held if name not in now)
    if left := [name for name, stem, number in parts if stem in stems and number.isdecimal()]:
        warn(
            f"The model still holds {', '.join(map(repr, left))}. If that is left over from an "
            "earlier version of the file, take it out with ringwise forget."
        )


def _report(
    outcomes: list["Outcome"], tallies: dict[str, "Tally"], model: "Model", as_json: bool
) -> None:
    positive = model.class_of_interest()
    # A batch is gone if all its rows were erased.
    found = [(each.status, place[1]) for each in outcomes if (place := model.log.get(each.name))]
    batches = [model.batch_line(info, positive) | {"status": status} for status, info in found]
    if as_json:
        facts = {"batches": batches, "columns": columns_as_json(model.schema)}
        edits = {name: _AS_JSON[name](tally) for name, tally in tallies.items()}
        print_json(facts | {"classes": model.classes, "fingerprint": model.fingerprint} | edits)
        return
    if batches:
        _print_batches(batches, [info for _, info in found], model)
    for name, tally in tallies.items():
        _TELL[name](tally)
    classes = f" and {counted(len(model.classes), 'class')}" if len(model.classes) else ""
    say(f"The model has {counted(len(model.log.held), 'batch')}{classes}.")


def _print_batches(batches: list[dict[str, Any]], infos: list["BatchInfo"], model: "Model") -> None:
    for batch, info in zip(batches, infos, strict=True):
        if batch["status"] == "learned" and not info.n_learned:
            batch["status"] = "stored, and waiting for labels"
    counts = ["rows", *["pending"] * any(batch["pending"] for batch in batches)]
    shown = model.task.leading
    print_table(
        ["batch", *counts, *(f"{model.task.metrics[name].brief} before" for name in shown), ""],
        [[batch[name] for name in ("batch", *counts, *shown, "status")] for batch in batches],
    )
