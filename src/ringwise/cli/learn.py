"""ringwise learn"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from ringwise.cli.cluster import cluster
from ringwise.cli.columns import (
    drop_columns,
    parse_renames,
    rename_columns,
    tell_columns,
    tell_left_out,
    tell_settled,
)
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
    Settings,
    Target,
    Task,
    Trust,
    Weight,
)
from ringwise.cli.printing import counted, note, print_json, print_table, progress, say
from ringwise.cli.settings import check_unchanged, new_model, parse_settings
from ringwise.exceptions import InputError, warn
from ringwise.experts.catalogue import ExpertName

if TYPE_CHECKING:
    from ringwise.reading.frames import Arrival
    from ringwise.log.placing import LearnOptions
    from ringwise.model.updater import Outcome
    from ringwise.reading.batches import BatchReader
    from ringwise.reading.layout import Layout


def learn(
    model: ModelPath,
    /,
    *files: Files,
    target: Target = None,
    task: Task = None,
    id_column: Annotated[str | None, Parameter(name="--id", metavar="COLUMN")] = None,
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
    settings: Settings = (),
    seed: int | None = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    trust: Trust = False,
    reading: Reading = READING,
) -> None:
    """Learn files as batches, starting a model or adding to one.

    Each file is one batch, named after it. The target and the settings are needed only the first
    time. If any batch cannot be learned, the model stays as it was.

    Parameters
    ----------
    id_column
        A column that is stored and never learned from. With it, rows can be erased, and may come
        before their labels.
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
    changes, renamed = parse_settings(settings, seed), parse_renames(rename)
    _check_naming(files, batch, by, rows_per_batch)

    from ringwise.log.placing import LearnOptions
    from ringwise.estimators.base import state_of, task_of
    from ringwise.reading.batches import BatchReader
    from ringwise.reading.roles import Storing
    from ringwise.store.models import editing

    with cluster(scheduler), editing(model, trust=trust) as edit:
        if (estimator := edit.model) is None:
            estimator = new_model(method, expert, changes, task)
        else:
            check_unchanged(estimator, method, expert, changes, task)
        if task_of(estimator).name == "regression" and positive is not None:
            raise InputError("--positive names a class, and the model predicts amounts.")
        old_state = state_of(estimator)
        old_layout = _prepared(estimator, edit.notes, reading.drop, renamed)
        reader = BatchReader(
            reading,
            target=target,
            task=task_of(estimator).name,
            weight=weight,
            by=by,
            rows_per_batch=rows_per_batch,
            layout=old_layout,
            storing=Storing(id_column, add, renamed, allow_missing),
            classes=getattr(estimator, "classes_", ()),
            strict=strict,
        )
        total = None if by or rows_per_batch else len(files)
        arrivals = _arrivals(reader, files, batch, estimator, old_layout is None and not as_json)
        if old_state and total != 1 and not (replace or before):
            arrivals = _without(old_state.ledger.forgotten, arrivals)
        outcomes = _learn(edit, estimator, arrivals, total, LearnOptions(replace, strict, before))
        assert reader.layout is not None
        _check_added(add, reader.layout)
        layout = rename_columns(estimator, reader.layout, renamed)
        if positive is not None:
            estimator.set_positive(positive)
        if renamed or reading.drop or state_of(estimator) is not old_state:
            edit.commit(estimator, edit.notes | layout.to_notes())
    if old_layout is not None:
        tell_settled(old_layout, reader.layout)
    else:
        tell_left_out(layout)
    if rows_per_batch:
        _warn_of_leftovers([outcome.entry.name for outcome in outcomes], estimator.batches_)
    _report(outcomes, estimator, layout, as_json)


def _prepared(
    estimator: Any, notes: dict[str, Any], drop: Sequence[str], renamed: Sequence[tuple[str, str]]
) -> "Layout | None":
    """Drop and rename a model's columns, and return how it then reads files."""
    from ringwise.estimators.base import task_of
    from ringwise.reading.layout import Layout

    layout = Layout.of_model(getattr(estimator, "schema_", None), notes, task_of(estimator).name)
    if layout is None:
        return None
    layout, dropped = drop_columns(rename_columns(estimator, layout, renamed), drop)
    if dropped and hasattr(estimator, "schema_"):
        estimator.change_columns(drop=dropped)
    return layout


def _check_added(names: Sequence[str], layout: "Layout") -> None:
    for name in names:
        if layout.named and not name.lstrip("-").isdecimal() and not layout.column(name):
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


def _arrivals(
    reader: "BatchReader", files: Sequence[str], name: str | None, estimator: Any, announce: bool
) -> Iterator["Arrival"]:
    from ringwise.reading.frames import Arrival
    from ringwise.tables.cells import as_text, listed

    known = set(map(as_text, getattr(estimator, "classes_", ())))
    for position, batch in enumerate(reader.read(files)):
        assert reader.layout is not None
        if announce and not position:
            tell_columns(reader.layout)  # before the long wait, while a misreading costs little
            say("To overrule this, rebuild the model with --number, --category, --date or --drop.")
            say()
        estimator.set_params(id_column=reader.layout.name_of("id"))
        labels = () if batch.y.dtype.kind == "f" else set(batch.y.tolist()) - {None}
        new = sorted(set(map(as_text, labels)) - known)
        if known and new:
            note(f"Batch {name or batch.name!r} has a new class: {listed(new, 20)}.")
        known.update(new)
        # The reader has settled which columns are new, and which may be missing.
        columns = batch.X.columns, True
        yield Arrival(
            name or batch.name, batch.X, batch.y, batch.weights, *columns, batch.ids, batch.seem
        )


def _without(forgotten: Sequence[str], arrivals: Iterator["Arrival"]) -> Iterator["Arrival"]:
    """Keep a pattern such as months/*.csv from bringing back what was forgotten."""
    for arrival in arrivals:
        if arrival.name not in forgotten:
            yield arrival
            continue
        warn(
            f"Skipped batch {arrival.name!r}, which was forgotten. To bring it back, learn it with "
            "--before BATCH, or as the newest with --replace."
        )


def _learn(
    edit: Any, estimator: Any, arrivals: Iterator["Arrival"], total: int | None, terms: "LearnOptions"
) -> list["Outcome"]:
    from ringwise.estimators.base import learn_batches

    outcomes = []
    with progress("Learning batches", total) as advance:
        arrivals = chain(list(islice(arrivals, 1)), arrivals)  # the first file names the id column
        for outcome in learn_batches(estimator, arrivals, terms):
            if outcome.status != "unchanged":
                edit.stage(estimator)
            outcomes.append(outcome)
            advance()
    return outcomes


def _warn_of_leftovers(learned: list[str], held: list[str]) -> None:
    """A file that has become shorter, or is cut more coarsely, no longer covers its old batches."""
    stems, now = {name.rpartition("-")[0] for name in learned}, set(learned)
    parts = ((name, *name.rpartition("-")[::2]) for name in held if name not in now)
    if left := [name for name, stem, number in parts if stem in stems and number.isdecimal()]:
        warn(f"The model still holds {', '.join(map(repr, left))}. ringwise forget takes it out.")


def _report(outcomes: list["Outcome"], estimator: Any, layout: "Layout", as_json: bool) -> None:
    from ringwise.estimators.base import model_of

    state = model_of(estimator)
    positive = state.class_of_interest()
    batches = [
        state.batch_line(each.entry, positive) | {"status": each.status} for each in outcomes
    ]
    classes = getattr(estimator, "classes_", [])
    if as_json:
        columns = [asdict(column) for column in layout.columns]
        print_json({"batches": batches, "columns": columns, "classes": classes})
        return
    for batch, outcome in zip(batches, outcomes, strict=True):
        if outcome.status == "learned" and outcome.entry.info is None:
            batch["status"] = "stored, and waiting for labels"
    counts = ["rows", *["pending"] * any(batch["pending"] for batch in batches)]
    shown = state.task.leading
    print_table(
        ["batch", *counts, *(f"{state.task.measures[name].brief} before" for name in shown), ""],
        [[batch[name] for name in ("batch", *counts, *shown, "status")] for batch in batches],
    )
    of_classes = f" and {counted(len(classes), 'class')}" if len(classes) else ""
    say(f"The model has {counted(len(estimator.batches_), 'batch')}{of_classes}.")
