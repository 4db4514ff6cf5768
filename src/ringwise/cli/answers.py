"""The table that `ringwise predict` writes, made a part at a time, here or on a cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from ringwise._parallel import map_jobs, on_cluster
from ringwise.exceptions import InputError, warn
from ringwise.io.layout import Layout
from ringwise.io.options import FileOptions
from ringwise.io.reading import FileReader
from ringwise.io.remote import Whereabouts, locate
from ringwise.tables.cells import as_text

if TYPE_CHECKING:
    from ringwise.batches.state import State

#: The model's columns and the kept ones.
Rows = tuple[pl.DataFrame, pl.DataFrame]

#: An explanation takes many lines a row, so fewer rows are explained at once.
_EXPLAINED_ROWS = 10_000
#: The most probabilities held at once. A narrow file's parts are long, and classes may be many.
_PROBABILITIES = 2_000_000


@dataclass(frozen=True)
class Answerer:
    """A model, how it reads files, and which columns to write."""

    state: "State"
    layout: Layout
    options: FileOptions
    target: str | None
    keep: Sequence[str]
    proba: bool
    explain: bool

    def reader(self, path: str) -> FileReader:
        return FileReader(
            path, self.options, self.layout, labelled=False, target=self.target, keep=self.keep
        )

    def slices(self, reader: FileReader) -> Iterator[Rows]:
        """Yield as many rows at a time as are answered at once."""
        size = _EXPLAINED_ROWS if self.explain else _PROBABILITIES // len(self.state.classes)
        for part in reader:
            for start in range(0, part.X.height, size):
                yield part.X.slice(start, size), part.kept.cells.slice(start, size)

    def answer(self, rows: Rows) -> pl.DataFrame:
        X, kept = rows
        classes, proba = self.state.classes, self.state.proba(X)
        columns = [pl.Series("prediction", classes.tolist()).gather(proba.argmax(axis=1))]
        if self.proba:
            names = (f"p_{as_text(label)}" for label in classes.tolist())
            columns += map(pl.Series, names, proba.T)
        if self.explain:
            columns += _line_per_row(self.state.explain(X))
        if clash := [column.name for column in columns if column.name in kept.columns]:
            raise InputError(f"--keep {clash[0]!r}: the answers have a column of that name.")
        return pl.DataFrame([*kept, *columns])


def answer_files(answerer: Answerer, files: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Yield the answers for all rows of the files, in order and with the same columns."""
    work = partial(_work, answerer)
    spread = on_cluster() and len(files) > 1
    places = (locate(path) if spread else None for path in files)
    for path, done in zip(files, map_jobs(work, places, None), strict=True):
        if done is None:
            reader = answerer.reader(path)
            done = map_jobs(work, answerer.slices(reader), None), reader.remarks
        frames, remarks = done
        yield from frames
        for remark in remarks:
            warn(remark)


def _work(answerer: Answerer, task: Rows | Whereabouts | None) -> Any:
    """Answer some rows, or a whole file. One function does both, so the model is sent once.

    A file that this worker cannot see, or refuses, gives None and is left to the caller.
    """
    if isinstance(task, tuple):
        return answerer.answer(task)
    if task is None or not task.is_here():
        return None
    reader = answerer.reader(task.path)
    try:
        return list(map(answerer.answer, answerer.slices(reader))), reader.remarks
    except InputError:
        return None


def _line_per_row(explanation: pl.DataFrame) -> list[pl.Series]:
    """List each row's deciding experts in its cells, heaviest first."""
    names = pl.col("batches").list
    span = pl.format("{} to {}", names.first(), names.last())
    cells = {
        "batches": pl.when(names.len() > 1).then(span).otherwise(names.first()),
        "weight": pl.col("weight").round(3),
        "answer": pl.col("answer"),
        "local_accuracy": pl.col("local_accuracy").round(3),
    }
    lines = (
        explanation.with_columns(
            **{name: cell.cast(pl.String).fill_null("-") for name, cell in cells.items()}
        )
        .group_by("row", maintain_order=True)
        .agg(pl.col("reason").first().cast(pl.String), pl.col(*cells).str.join("; "))
    )
    return lines.drop("row").get_columns()
