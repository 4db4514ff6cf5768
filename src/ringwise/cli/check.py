"""ringwise check"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from ringwise.cli.figures import Positive
from ringwise.cli.options import (
    OPENING,
    Ahead,
    Files,
    Flag,
    Json,
    ModelPath,
    Opening,
    Target,
    Trust,
)
from ringwise.cli.outputs import check_report
from ringwise.cli.printing import Figure, counted, note, print_json, print_table, progress, say
from ringwise.cli.stored import open_fitted
from ringwise.exceptions import InputError, warn

if TYPE_CHECKING:
    from ringwise.inspection.checking import Check
    from ringwise.model.model import Model


def check(
    model: ModelPath,
    file: Files,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    ahead: Ahead = None,
    strict: Flag = False,
    positive: Positive = None,
    target: Target = None,
    as_json: Json = False,
    trust: Trust = False,
    opening: Opening = OPENING,
) -> None:
    """Compare a file with the recent batches, and estimate its scores. No labels are needed.

    Lists the columns that have gone blank or constant, changed unit or range, or filled with
    unknown categories. A small change is listed if it moves the predictions. Also gives the
    population stability index (PSI) of the predictions.

    Parameters
    ----------
    output
        Also draw the result in this HTML file.
    strict
        Exit with an error if a column or the distribution of the predictions has changed.
    target
        The column of labels to ignore, if columns are matched by position.
    """
    check_report(output)

    from dataclasses import replace

    from ringwise.inspection import checking
    from ringwise.inspection.sample import Sample
    from ringwise.io.opening import check_files
    from ringwise.reading.files import FileReader
    from ringwise.reading.roles import FileUse

    check_files([file])
    fitted = open_fitted(model, trust, summarised=True)
    label = fitted.class_of_interest(positive)
    reader = FileReader(file, opening, fitted.schema, FileUse(purpose="predict", target=target))
    with progress("Checking"):
        tables = fitted.with_lags((part.table for part in reader), ahead)
        parts = (Sample.of(fitted, table, checking.CHECKED_ROWS) for table in tables)
        sample = Sample.join(parts, checking.CHECKED_ROWS)
        result = replace(checking.check(fitted, sample.table, label), rows=sample.n_rows)
    for remark in reader.remarks:
        warn(remark)
    _print_as_json(result, fitted, label) if as_json else _print(result, fitted, file)
    if output is not None:
        from ringwise.report.check import page

        page(result, fitted, sample.table, file, label).write(output)
        note(f"Wrote {output}.")
    if strict and len(result.findings):
        is_of_predictions = result.findings["kind"][0] == "predictions"
        changed = (
            "The predictions" if is_of_predictions else counted(len(result.findings), "column")
        )
        raise InputError(f"{changed} of {file} changed.", code="changed-columns")


def _print_as_json(result: "Check", model: "Model", positive: Any) -> None:
    from ringwise.inspection.checking import caveat

    facts = {**vars(result), "findings": result.findings.to_dicts(), "caveat": caveat(result)}
    print_json(facts | {"positive": positive, "fingerprint": model.fingerprint})


def _print(result: "Check", model: "Model", file: str) -> None:
    from ringwise.inspection import checking

    say(f"{file} has {counted(result.rows, 'row')}.")
    for sentence in (*checking.verdict(result), *checking.stability(result), ""):
        say(sentence)
    metrics = {name: model.task.metrics[name] for name in result.expected}
    lines = [
        (m.title, Figure(checking.expectation(result, n, m.spell))) for n, m in metrics.items()
    ]
    print_table(["score", "expected"], lines)
    say(checking.caveat(result))
