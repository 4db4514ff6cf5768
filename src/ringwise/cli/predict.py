"""ringwise predict"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from ringwise.cli.cluster import cluster
from ringwise.cli.options import OPENING, Files, Flag, Model, Opening, Scheduler, Target, Trust
from ringwise.cli.printing import counted, note, progress, safe_cells
from ringwise.cli.stored import open_fitted
from ringwise.exceptions import InputError

if TYPE_CHECKING:
    import polars as pl


def predict(
    model: Model,
    /,
    *files: Files,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    proba: Flag = False,
    explain: Flag = False,
    keep: Annotated[tuple[str, ...], Parameter(metavar="COLUMN", show_default=False)] = (),
    exact: Flag = False,
    target: Target = None,
    scheduler: Scheduler = None,
    trust: Trust = False,
    opening: Opening = OPENING,
) -> None:
    """Write a prediction for each row of the files, in order.

    Parameters
    ----------
    output
        Write to this .csv, .tsv, .csv.gz, .parquet or .xlsx file, not to standard output.
    proba
        Add a column p_CLASS with the probability of each class.
    explain
        Add the batches that decided each row, with their weights and local accuracy.
    keep
        Copy this column of the input, such as an id. May be repeated.
    exact
        Write CSV for a program: do not guard text that a spreadsheet would run as a formula.
    target
        A column of labels to pass over, where columns are matched by position.
    """
    from ringwise.cli.answers import Answerer, answer_files
    from ringwise.io.opening import check_files
    from ringwise.io.writing import check_output, write_table

    check_files(files)
    output = None if str(output) == "-" else output
    if output is not None:
        check_output(output)
        _check_not_input(output, files)
    state, layout = open_fitted(model, trust)
    answerer = Answerer(state, layout, opening, target, keep, proba, explain)
    with cluster(scheduler):
        frames = answer_files(answerer, files)
        if output is None:
            _print(frames if sys.stdout.isatty() else _counting(frames), exact)
        else:
            n_rows = write_table(_counting(frames), output, exact=exact)
            note(f"Wrote {counted(n_rows, 'row')} to {output}.")


def _check_not_input(output: Path, files: Sequence[str]) -> None:
    if output.is_file() and any(file != "-" and output.samefile(file) for file in files):
        raise InputError(f"{output} is the input too, which would be lost. Name another output.")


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
