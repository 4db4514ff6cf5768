"""ringwise score"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from ringwise.cli.figures import Positive, print_measures
from ringwise.cli.options import OPENING, Files, Json, ModelPath, Opening, Target, Trust
from ringwise.cli.printing import print_json, print_table, progress, say
from ringwise.cli.stored import open_fitted
from ringwise.exceptions import warn

if TYPE_CHECKING:
    from ringwise.metrics.classification import ClassPredictions
    from ringwise.model.model import Model
    from ringwise.reading.batches import BatchReader

#: About this many cells are read at once.
_CELLS = 2_000_000
#: A confusion table with more classes than this is too wide to read.
_MOST_CLASSES = 20
_MOST_MISTAKES = 15


def score(
    model: ModelPath,
    /,
    *files: Files,
    target: Target = None,
    by: Annotated[str | None, Parameter(metavar="COLUMN")] = None,
    positive: Positive = None,
    as_json: Json = False,
    trust: Trust = False,
    opening: Opening = OPENING,
) -> None:
    """Measure a model on labelled rows, without learning them.

    Prints the measures for each file and for all, and for classes the confusion table. Rows are
    weighted if the files have the column of weights that the model learned with.

    Parameters
    ----------
    by
        Also give a line for each value of this column.
    """
    from ringwise.io.opening import check_files
    from ringwise.reading.batches import BatchReader
    from ringwise.reading.roles import FileUse

    check_files(files)
    fitted = open_fitted(model, trust)
    label = fitted.class_of_interest(positive)
    size = None if by else _CELLS // max(len(fitted.schema.names), fitted.n_outputs)
    use = FileUse(task=fitted.task.name, target=target, by=by)
    reader = BatchReader(opening, use, fitted.schema, rows_per_batch=size, classes=fitted.classes)
    answered = list(_answered(fitted, reader, files))

    def line(parts: Sequence[Any]) -> dict[str, Any]:
        return {
            "rows": sum(map(len, parts)),
            **fitted.task.scores(fitted.task.joined(parts), label),
        }

    everything = [whole for _, whole, _ in answered]
    result = line(everything) | {
        "positive": label,
        "files": [{"file": file, **line([whole])} for file, whole, _ in answered],
        "groups": [{"value": k, **line(v)} for k, v in _groups(answered).items()] if by else [],
    }
    if details := _DETAILS.get(fitted.task.name):
        result |= details(fitted.task.joined(everything), fitted)
    print_json(result) if as_json else _print(result, by)


def _of_classes(answers: "ClassPredictions", model: "Model") -> dict[str, Any]:
    from ringwise.tables.cells import as_text

    classes, confusion = list(map(as_text, model.classes.tolist())), _confusion(answers, model)
    if unknown := [name for name in confusion if name not in classes]:
        listed = ", ".join(map(repr, unknown[:10])) + ", ..." * (len(unknown) > 10)
        warn(f"The model has never learned {listed}, so those rows count as wrong.")
    return {"classes": classes, "confusion": confusion}


_DETAILS = {"classification": _of_classes}
Answered = tuple[str, "ClassPredictions", dict[str, "ClassPredictions"]]


def _answered(model: "Model", reader: "BatchReader", files: Sequence[str]) -> Iterator[Answered]:
    """Yield each file's name and its answers: whole, and in the reader's batches."""
    from ringwise.inspection.scoring import Scorer

    with progress("Scoring rows") as advance:
        for file in files:
            scorer, parts = Scorer(model), {}
            for name, _, batch, _ in reader.read([file]):
                parts[str(name)] = scorer.add(batch.table, batch.target)
                advance(len(batch))
            yield file, scorer.predictions(file), parts


def _groups(answered: list[Answered]) -> dict[str, list["ClassPredictions"]]:
    from ringwise.tables.dates import in_time_order

    groups: dict[str, list[ClassPredictions]] = {}
    for *_, parts in answered:
        for name, part in parts.items():
            groups.setdefault(name, []).append(part)
    return {name: groups[name] for name in in_time_order(groups)}


def _confusion(answers: "ClassPredictions", model: "Model") -> dict[str, dict[str, int]]:
    """Count, for each true class, the rows given each of the model's classes."""
    import numpy as np

    from ringwise.tables.cells import as_text
    from ringwise.tables.labels import class_positions

    names, width = [as_text(label) for label in answers.classes.tolist()], len(answers.classes)
    cells = answers.truth * width + answers.proba.argmax(axis=1)
    counts = np.bincount(cells, minlength=width**2).reshape(width, width).tolist()
    known = class_positions(model.classes, answers.classes).tolist()
    return {
        names[true]: {names[said]: counts[true][said] for said in known}
        for true in dict.fromkeys([*known, *range(width)])
        if any(counts[true])
    }


def _print(result: dict[str, Any], by: str | None) -> None:
    total = [result | {"file": "all"}] * (len(result["files"]) > 1)
    print_measures([*result["files"], *total], ["file", "rows"], result["positive"])
    if by:
        say()
        print_measures(result["groups"], ["value", "rows"], titles={"value": by})
    if "confusion" in result:
        say()
        _print_confusion(result["confusion"], result["classes"])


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
