"""ringwise check"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ringwise.cli.figures import Positive
from ringwise.cli.options import OPENING, Files, Flag, Json, ModelPath, Opening, Target, Trust
from ringwise.cli.outputs import check_report
from ringwise.cli.printing import Figure, counted, note, print_json, print_table, progress, say
from ringwise.cli.stored import open_fitted
from ringwise.exceptions import InputError, warn


def check(
    model: ModelPath,
    file: Files,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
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

    from ringwise.cli.answers import Sample
    from ringwise.inspection import checking
    from ringwise.io.opening import check_files
    from ringwise.reading.files import FileReader
    from ringwise.reading.roles import FileUse

    check_files([file])
    fitted = open_fitted(model, trust, summarised=True)
    label = fitted.class_of_interest(positive)
    reader = FileReader(file, opening, fitted.schema, FileUse(purpose="predict", target=target))
    with progress("Checking"):
        parts = (Sample.of(fitted, part.table, checking.CHECKED_ROWS) for part in reader)
        sample = Sample.join(parts, checking.CHECKED_ROWS)
        result = replace(checking.check(fitted, sample.table, label), rows=sample.n_rows)
    for remark in reader.remarks:
        warn(remark)
    if as_json:
        facts = {"rows": result.rows, "findings": result.findings.to_dicts(), "positive": label}
        facts |= {
            "psi": result.psi,
            "usual_psi": result.usual_psi,
            "fingerprint": fitted.fingerprint,
        }
        print_json(facts | {"expected": result.expected, "caveat": checking.caveat(result)})
    else:
        for sentence in (
            f"{file} has {counted(result.rows, 'row')}.",
            *checking.verdict(result),
            *checking.stability(result),
            "",
        ):
            say(sentence)
        measures = fitted.task.metrics
        lines = [
            (measures[n].title, Figure(measures[n].spell(v))) for n, v in result.expected.items()
        ]
        print_table(["score", "expected"], lines)
        say(checking.caveat(result))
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
