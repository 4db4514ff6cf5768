"""ringwise predict"""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from ringwise import __version__
from ringwise.cli.cluster import cluster
from ringwise.cli.deciding import NO_DECISION, Deciding
from ringwise.cli.figures import Positive
from ringwise.cli.options import (
    OPENING,
    Ahead,
    Files,
    Flag,
    Json,
    ModelPath,
    Opening,
    Scheduler,
    Target,
    Trust,
)
from ringwise.cli.outputs import check_table
from ringwise.cli.printing import counted, note, print_json, progress, safe_cells
from ringwise.cli.stored import open_fitted
from ringwise.exceptions import InputError

if TYPE_CHECKING:
    import polars as pl

    from ringwise.inspection.decisions import Goal
    from ringwise.model.model import Model
    from ringwise.tables.table import Table


#: An adverse action notice usually gives up to four reasons.
_USUAL_REASONS = 4


def predict(
    model: ModelPath,
    /,
    *files: Files,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    proba: Flag = False,
    interval: Annotated[float | None, Parameter(metavar="P")] = None,
    ahead: Ahead = None,
    explain: Flag = False,
    reasons: Annotated[int | None, Parameter(metavar="N")] = None,
    adverse: Flag = False,
    reason_codes: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    positive: Positive = None,
    keep: Annotated[tuple[str, ...], Parameter(metavar="COLUMN", show_default=False)] = (),
    fingerprint: Flag = False,
    strict: Flag = False,
    exact: Flag = False,
    target: Target = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    trust: Trust = False,
    deciding: Deciding = NO_DECISION,
    opening: Opening = OPENING,
) -> None:
    """Write a prediction for each row of the files, in order.

    Parameters
    ----------
    output
        Write to this .csv, .tsv, .csv.gz, .parquet or .xlsx file, not to standard output.
    proba
        Add a column p_CLASS with the probability of each class. Decisions and reasons do too.
    interval
        Add lower and upper, between which about this share of the true amounts will lie.
    explain
        Add the batches that decided each row, with their weights and local records.
    reasons
        Add the N columns that moved each row's prediction most, with their effects.
    adverse
        Give only the reasons that raise the probability of the class of interest, or the
        predicted amount. Without --reasons, this and --reason-codes give four reasons.
    reason_codes
        Add your own code and text to each reason, from a file with the columns 'column', 'code'
        and 'text'. The effects of columns that share a code are added up.
    keep
        Copy this column of the input, such as an id. May be repeated.
    fingerprint
        Add a column with the model's fingerprint. Parquet metadata and --json always have it.
    strict
        Refuse a file whose columns are unlike those of recent batches, instead of warning.
    exact
        Write CSV for a program: do not guard text that a spreadsheet would run as a formula.
    target
        A column of labels to pass over, where columns are matched by position.
    """
    from ringwise.cli.answers import Answerer, answer_files
    from ringwise.inspection.output import OutputOptions
    from ringwise.inspection.reason_codes import ReasonCodes
    from ringwise.io.opening import check_files
    from ringwise.reading.roles import FileUse

    goal, output = deciding.goal(), None if str(output) == "-" else output
    check_files(files)
    check_table(output, [*files, str(reason_codes)] if reason_codes else files)
    if reasons is None and (adverse or reason_codes):
        reasons = _USUAL_REASONS
    if reasons is not None and reasons < 1:
        raise InputError(f"--reasons must be at least 1, not {reasons}.")
    if interval is not None and not 0.001 <= interval <= 0.999:
        raise InputError(f"--interval must be from 0.001 to 0.999, as in 0.9, not {interval:g}.")
    summarised = bool(strict or reasons or (goal and goal.needs_answers))
    fitted = open_fitted(model, trust, summarised)
    _check_flags(fitted.task.name, {"proba": proba or None, "interval": interval, **vars(deciding)})
    label, proba = fitted.class_of_interest(positive), bool(proba or goal or reasons)
    codes = ReasonCodes.of(reason_codes, fitted, opening.encoding) if reason_codes else None
    outputs = OutputOptions(proba, interval, explain, reasons, label, adverse, codes)
    use = FileUse(purpose="predict", target=target, keep=keep)
    answerer = Answerer(fitted, opening, use, outputs, ahead)
    watch, facts = _Watch(fitted, strict), dict[str, Any]()
    with cluster(scheduler):
        frames: Iterable[pl.DataFrame] = answer_files(answerer, files, watch)
        if output or as_json or not sys.stdout.isatty():
            frames = _counting(frames)
        if goal:
            frames, facts["decision"] = _decided(frames, fitted, goal, label)
        if fingerprint:
            frames = (_with_fingerprint(frame, fitted) for frame in frames)
        if strict and output is None:
            frames = list(frames)  # what is printed cannot be taken back
        facts |= _deliver(frames, output, exact, as_json, fitted.fingerprint)
    if as_json:
        facts["fingerprint"] = fitted.fingerprint
        print_json({"positive": label, "decision": None, "findings": watch.findings} | facts)


def _check_flags(task: str, flags: dict[str, Any]) -> None:
    """Refuse the options that belong to another task."""
    foreign, reason = {
        "classification": ({"interval"}, "amounts, but the model predicts classes. Try --proba."),
        "regression": (
            set(flags) - {"interval"},
            "classes, but the model predicts amounts. Try --interval 0.9.",
        ),
    }[task]
    for name, value in flags.items():
        if value is not None and name in foreign:
            raise InputError(f"--{name} is for {reason}")


@dataclass
class _Watch:
    """Warns of each file's changed columns, or refuses the file."""

    model: "Model"
    strict: bool
    findings: list[dict[str, str]] = field(default_factory=list)

    def __call__(self, file: str, sample: "Table") -> None:
        from ringwise.inspection.checking import screen

        if self.model.summary or self.strict:
            findings = screen(self.model, sample, file, self.strict)
            self.findings += [{"file": file, **finding._asdict()} for finding in findings]


def _decided(
    frames: Iterable["pl.DataFrame"], model: "Model", goal: "Goal", positive: Any
) -> tuple[Iterable["pl.DataFrame"], dict[str, Any]]:
    """Return the frames with decisions for predictions, and the facts of the rule."""
    import polars as pl

    from ringwise.inspection import decisions
    from ringwise.inspection.output import with_decisions, with_ranks

    label = decisions.flagged_class(model, positive)
    if goal.top is not None:
        flag = partial(decisions.top_rows, count=goal.top)
        frame = with_decisions(pl.concat(frames), model, label, flag)
        return [with_ranks(frame, label)], {"top": goal.top}
    chosen = decisions.choose_threshold(model, goal, label)
    note(chosen.sentence())
    return (with_decisions(frame, model, label, chosen.flags) for frame in frames), chosen._asdict()


def _with_fingerprint(frame: "pl.DataFrame", model: "Model") -> "pl.DataFrame":
    import polars as pl

    if "fingerprint" in frame.columns:
        raise InputError("--fingerprint would overwrite the input's column of that name.")
    return frame.with_columns(fingerprint=pl.lit(model.fingerprint))


def _deliver(
    frames: Iterable["pl.DataFrame"],
    output: Path | None,
    exact: bool,
    as_json: bool,
    fingerprint: str,
) -> dict[str, Any]:
    """Write or print the answers. Return what --json has to say of them."""
    from ringwise.io.writing import write_table

    if output is not None:
        metadata = {"ringwise.fingerprint": fingerprint, "ringwise.version": __version__}
        n_rows = write_table(frames, output, exact=exact, metadata=metadata)
        note(f"Wrote {counted(n_rows, 'row')} to {output}.")
        return {"rows": n_rows}
    if as_json:
        lines = [line for frame in frames for line in frame.to_dicts()]
        return {"rows": len(lines), "predictions": lines}
    _print(frames, exact)
    return {}


def _counting(frames: Iterable["pl.DataFrame"]) -> Iterator["pl.DataFrame"]:
    with progress("Predicting rows") as advance:
        for frame in frames:
            yield frame
            advance(frame.height)


def _print(frames: Iterable["pl.DataFrame"], exact: bool) -> None:
    from ringwise.io.writing import csv_blocks

    # A pipe often ends in a terminal, so only a program that asks for it gets control codes.
    raw = exact and not sys.stdout.isatty()
    for block in csv_blocks(frames, exact=exact, shown=None if raw else safe_cells):
        sys.stdout.buffer.write(block)
        sys.stdout.buffer.flush()
