"""ringwise learn"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from ringwise.cli.cluster import cluster
from ringwise.cli.columns import tell_columns, tell_left_out, tell_settled
from ringwise.cli.options import (
    READING,
    By,
    Files,
    Flag,
    Json,
    Model,
    Reading,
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
    from ringwise.batches.updater import Outcome
    from ringwise.io.batches import BatchReader


def learn(
    model: Model,
    /,
    *files: Files,
    target: Target = None,
    task: Task = None,
    weight: Weight = None,
    batch: Annotated[str | None, Parameter(metavar="NAME")] = None,
    by: By = None,
    rows_per_batch: RowsPerBatch = None,
    replace: Flag = False,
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
    batch
        Give the one file's batch this name.
    replace
        Correct a batch of the same name, which keeps its place in time.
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
    changes = parse_settings(settings, seed)
    _check_naming(files, batch, by, rows_per_batch)

    from ringwise.estimators.base import task_of
    from ringwise.io.batches import BatchReader
    from ringwise.io.layout import Layout
    from ringwise.store.models import editing

    with cluster(scheduler), editing(model, trust=trust) as edit:
        if (estimator := edit.model) is None:
            estimator = new_model(method, expert, changes, task)
        else:
            check_unchanged(estimator, method, expert, changes, task)
        of_model = task_of(estimator).name
        if of_model == "regression" and positive is not None:
            raise InputError("--positive names a class, and the model predicts amounts.")
        before = Layout.of_model(getattr(estimator, "schema_", None), edit.notes, of_model)
        reader = BatchReader(
            reading,
            target=target,
            task=of_model,
            weight=weight,
            by=by,
            rows_per_batch=rows_per_batch,
            layout=before,
            classes=(known := getattr(estimator, "classes_", ())),
            strict=strict,
        )
        batches = _batches(reader, files, batch, known, announce=before is None and not as_json)
        total = None if by or rows_per_batch else len(files)
        outcomes = _learn(edit, estimator, batches, total, replace=replace, strict=strict)
        assert reader.layout is not None
        if positive is not None:
            estimator.set_positive(positive)
        if positive is not None or any(outcome.status != "unchanged" for outcome in outcomes):
            edit.commit(estimator, edit.notes | reader.layout.to_notes())
    if before is not None:
        tell_settled(before, reader.layout)
    else:
        tell_left_out(reader.layout)
    if rows_per_batch:
        _warn_of_leftovers([outcome.info.name for outcome in outcomes], estimator.batches_)
    _report(outcomes, estimator, reader, as_json)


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


def _batches(
    reader: "BatchReader", files: Sequence[str], name: str | None, classes: Any, *, announce: bool
) -> Iterator[tuple[str, Any, Any, Any]]:
    from ringwise.tables.cells import as_text, quoted

    known = set(map(as_text, classes))
    for position, batch in enumerate(reader.read(files)):
        if announce and not position and reader.layout is not None:
            tell_columns(reader.layout)  # before the long wait, while a misreading costs little
            say("To overrule this, start a new model with --number, --category, --date or --drop.")
            say()
        labels = () if batch.y.dtype.kind == "f" else set(batch.y.tolist())
        new = sorted(set(map(as_text, labels)) - known)
        if known and new:
            listed = ", ".join(map(quoted, new[:20])) + ", ..." * (len(new) > 20)
            note(f"Batch {name or batch.name!r} has a new class: {listed}.")
        known.update(new)
        yield name or batch.name, batch.X, batch.y, batch.weights


def _learn(
    edit: Any, estimator: Any, batches: Iterator[Any], total: int | None, **how: bool
) -> list["Outcome"]:
    from ringwise.estimators.base import learn_batches

    outcomes = []
    with progress("Learning batches", total) as advance:
        for outcome in learn_batches(estimator, batches, **how):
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


def _report(
    outcomes: list["Outcome"], estimator: Any, reader: "BatchReader", as_json: bool
) -> None:
    from ringwise.estimators.base import fitted_state

    assert reader.layout is not None
    state = fitted_state(estimator)
    positive = state.class_of_interest()
    batches = [
        state.history_line(each.info, positive) | {"status": each.status} for each in outcomes
    ]
    classes = getattr(estimator, "classes_", [])
    if as_json:
        columns = [asdict(column) for column in reader.layout.columns]
        print_json({"batches": batches, "columns": columns, "classes": classes})
        return
    shown = state.task.leading
    print_table(
        ["batch", "rows", *(f"{state.task.measures[name].brief} before" for name in shown), ""],
        [[batch[name] for name in ("batch", "rows", *shown, "status")] for batch in batches],
    )
    of_classes = f" and {counted(len(classes), 'class')}" if len(classes) else ""
    say(f"The model has {counted(len(estimator.batches_), 'batch')}{of_classes}.")
