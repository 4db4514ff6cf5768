"""ringwise score"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ringwise.cli.options import OPENING, Files, Json, Model, Opening, Target, Trust
from ringwise.cli.printing import print_json, print_table, progress, say
from ringwise.cli.stored import open_fitted
from ringwise.exceptions import warn

if TYPE_CHECKING:
    from ringwise.batches.state import State
    from ringwise.io.batches import Batch

#: About this many cells, and as many probabilities, are held at once.
_CELLS = 2_000_000
#: A confusion table with more classes than this is too wide to read.
_MOST_CLASSES = 20
_MOST_MISTAKES = 15


def score(
    model: Model,
    /,
    *files: Files,
    target: Target = None,
    as_json: Json = False,
    trust: Trust = False,
    opening: Opening = OPENING,
) -> None:
    """Measure a model on labelled rows, without learning them.

    Prints accuracy, balanced accuracy, log loss and the confusion table, over all the files.
    """
    from ringwise.io.batches import BatchReader
    from ringwise.io.opening import check_files

    check_files(files)
    state, layout = open_fitted(model, trust)
    size = _CELLS // max(len(layout.inputs), len(state.classes))
    reader = BatchReader(
        opening, target=target, rows_per_batch=size, layout=layout, classes=state.classes
    )
    result = _measure(state, (batch for file in files for batch in reader.read([file])))
    if unknown := [label for label in result["confusion"] if label not in result["classes"]]:
        listed = ", ".join(map(repr, unknown[:10])) + ", ..." * (len(unknown) > 10)
        warn(f"The model has never learned {listed}, so those rows count as wrong.")
    if as_json:
        print_json(result)
        return
    figures = ("rows", "accuracy", "balanced_accuracy", "log_loss")
    header = [name.replace("_", " ") for name in figures]
    print_table(header, [[result[name] for name in figures]], digits=4)
    say()
    _print_confusion(result["confusion"], result["classes"])


def _measure(state: "State", batches: Iterable["Batch"]) -> dict[str, Any]:
    import numpy as np

    from ringwise.batches import scores
    from ringwise.tables.cells import as_text
    from ringwise.tables.labels import class_positions

    classes = [as_text(label) for label in state.classes.tolist()]
    tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)
    loss = 0.0
    with progress("Scoring rows") as advance:
        for batch in batches:
            labels, rows = np.unique(batch.y, return_inverse=True)
            names = np.array([as_text(label) for label in labels.tolist()])
            proba = state.proba(batch.X)
            truth = class_positions(names, np.array(classes))[rows]
            loss += len(rows) * (scores.score(truth, proba).log_loss or 0.0)
            pairs, counts = np.unique(rows * len(classes) + proba.argmax(1), return_counts=True)
            for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
                tallies[str(names[pair // len(classes)])][classes[pair % len(classes)]] += count
            advance(len(rows))
    n_rows = sum(tally.total() for tally in tallies.values())
    order = [*filter(tallies.__contains__, classes), *sorted(tallies.keys() - classes)]
    return {
        "rows": n_rows,
        "accuracy": sum(tallies[label][label] for label in order) / n_rows,
        "balanced_accuracy": np.mean([tallies[c][c] / tallies[c].total() for c in order]),
        "log_loss": loss / n_rows,
        "classes": classes,
        "confusion": {label: {c: tallies[label][c] for c in classes} for label in order},
    }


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
