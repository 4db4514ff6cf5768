"""ringwise score"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from ringwise.cli.deciding import NO_DECISION, Deciding
from ringwise.cli.figures import Positive, print_measures
from ringwise.cli.options import OPENING, Files, Json, ModelPath, Opening, Target, Trust
from ringwise.cli.outputs import check_table
from ringwise.cli.printing import counted, note, print_json, print_table, say
from ringwise.cli.stored import open_fitted
from ringwise.cli.validating import NO_VALIDATION, Validating
from ringwise.exceptions import InputError, warn

if TYPE_CHECKING:
    import polars as pl

    from ringwise.inspection.validation.result import Line, Validation
    from ringwise.inspection.validation.segments import Segment
    from ringwise.inspection.validation.tables import TextTable
    from ringwise.metrics.classification import ClassPredictions
    from ringwise.model.model import Model

#: A confusion table with more classes than this is too wide to read.
_MOST_CLASSES = 20
_MOST_MISTAKES = 15


def score(
    model: ModelPath,
    /,
    *files: Files,
    target: Target = None,
    positive: Positive = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    as_json: Json = False,
    trust: Trust = False,
    validating: Validating = NO_VALIDATION,
    deciding: Deciding = NO_DECISION,
    opening: Opening = OPENING,
) -> None:
    """Score a model on labelled rows, without learning them.

    Prints the scores for each file and for all, and for classes the confusion table. Rows are
    weighted if the files have the column of weights that the model learned with. Accuracy, flag
    rates, error rates and the confusion table follow the decision that you ask for.

    Parameters
    ----------
    output
        Write the rows on which the model and the champion decide differently to this file.
    """
    from ringwise.cli.scored_files import score_files

    goal = deciding.goal()
    check_table(output, files)
    fitted = open_fitted(model, trust, summarised=bool(goal and goal.needs_answers))
    if output and (fitted.task.has_intervals or not validating.has_champion):
        raise InputError(
            "--output writes the rows on which two classifiers decide differently. It needs a "
            "model of classes, and --against or --against-column."
        )
    scored = score_files(fitted, files, validating, deciding, positive, target, opening, trust)
    result, differing = scored.result, scored.disagreements()
    facts = _facts(result, scored.files)
    if output and differing is not None:
        _write(differing, output, fitted)
    if not as_json:
        _print(facts, result)
        return
    facts |= {"overall": result.overall.record(), "segments": result.records(), "champion": None}
    if result.champion and differing is not None:
        facts["champion"] = {
            "description": result.champion.description,
            "differences": [each.record() for each in result.differences],
            "disagreements": differing.to_dicts(),
        }
    print_json(facts)


def _facts(result: "Validation", files: list["Segment"]) -> dict[str, Any]:
    """Collect the plain scores. `groups` is about the first column that was given to --by."""
    model, goal, predictions = result.model, result.goal, result.scored.predictions
    by_file = result.lines_of(files)
    first = next(iter(result.by_column), None)
    facts = _scores(result, result.overall) | {
        "positive": result.scored.positive,
        "fingerprint": model.fingerprint,
        "decision": result.threshold._asdict() if result.threshold else goal and {"top": goal.top},
        "files": [{"file": line.segment.value, **_scores(result, line)} for line in by_file],
        "groups": [] if first is None else _groups(result, first),
    }
    return facts | (_of_classes(predictions, model) if result.scored.has_classes else {})


def _scores(result: "Validation", line: "Line") -> dict[str, Any]:
    figures = {name: line.figures[name] for name in result.model.task.metrics}
    values = {name: figure and figure.value for name, figure in figures.items()}
    return {"rows": len(line.segment.rows), **values}


def _groups(result: "Validation", column: str) -> list[dict[str, Any]]:
    lines = result.by_column[column]
    return [{"value": line.segment.value, **_scores(result, line)} for line in lines]


def _write(rows: "pl.DataFrame", output: Path, model: "Model") -> None:
    from ringwise.io.writing import write_table

    write_table([rows], output, metadata={"ringwise.fingerprint": model.fingerprint})
    note(f"Wrote the {counted(len(rows), 'row')} on which the decisions differ to {output}.")


def _of_classes(predictions: "ClassPredictions", model: "Model") -> dict[str, Any]:
    from ringwise.tables.cells import as_text, listed

    classes, confusion = list(map(as_text, model.classes.tolist())), _confusion(predictions, model)
    if unknown := [name for name in confusion if name not in classes]:
        warn(f"The model has never learned {listed(unknown)}, so those rows count as wrong.")
    return {"classes": classes, "confusion": confusion}


def _confusion(predictions: "ClassPredictions", model: "Model") -> dict[str, dict[str, int]]:
    """Count, for each true class, the rows given each of the model's classes."""
    import numpy as np

    from ringwise.tables.cells import as_text
    from ringwise.tables.labels import class_positions

    names, width = (
        [as_text(label) for label in predictions.classes.tolist()],
        len(predictions.classes),
    )
    cells = predictions.truth * width + predictions.predicted
    counts = np.bincount(cells, minlength=width**2).reshape(width, width).tolist()
    known = class_positions(model.classes, predictions.classes).tolist()
    return {
        names[true]: {names[said]: counts[true][said] for said in known}
        for true in dict.fromkeys([*known, *range(width)])
        if any(counts[true])
    }


def _print(facts: dict[str, Any], result: "Validation") -> None:
    from ringwise.inspection.validation import tables
    from ringwise.inspection.validation.segments import BLANK

    total = [facts | {"file": "all"}] * (len(facts["files"]) > 1)
    print_measures([*facts["files"], *total], ["file", "rows"], facts["positive"])
    if result.goal or (result.has_flags and (result.segments or result.champion)):
        _print_table(tables.decisions_table(result), result.rule)
    for column in result.by_column:
        say()
        lines = [line | {"value": line["value"] or BLANK} for line in _groups(result, column)]
        print_measures(lines, ["value", "rows"], titles={"value": column})
        _print_table(tables.predictions_table(result, column))
        if result.has_flags:
            _print_table(tables.decisions_table(result, column))
    if "confusion" in facts:
        say()
        _print_confusion(facts["confusion"], facts["classes"])
    if result.champion:
        _print_comparison(result, result.champion.description)
    if result.goal or result.segments or result.champion:
        say()
        say(tables.INTERVALS)
    if tables.has_small_segments(result):
        say(tables.TOO_SMALL)


def _print_comparison(result: "Validation", description: str) -> None:
    from ringwise.inspection.validation import tables

    _print_table(tables.champion_table(result), description)
    for table in tables.champion_tables_by_segment(result):
        _print_table(table, f"The model minus the champion, by {table.header[0]}:")
    if result.has_flags:
        _print_table(tables.swap_table(result), tables.disagreement_sentence(result))
    elif result.scored.has_classes:
        say()
        say(tables.disagreement_sentence(result))


def _print_table(table: "TextTable", introduction: str = "") -> None:
    say()
    if introduction:
        say(introduction)
    print_table(table.header, table.rows)


def _print_confusion(confusion: dict[str, dict[str, int]], classes: list[str]) -> None:
    if len(classes) <= _MOST_CLASSES:
        lines = [(label, *counts.values()) for label, counts in confusion.items()]
        print_table(["true \\ predicted", *classes], lines)
        return
    mistakes = [
        (label, answer, count)
        for label, counts in confusion.items()
        for answer, count in counts.items()
        if count and answer != label
    ]
    say("The commonest mistakes (--json gives the whole confusion table):")
    mistakes.sort(key=lambda mistake: -mistake[2])
    print_table(["true", "predicted", "rows"], mistakes[:_MOST_MISTAKES])
