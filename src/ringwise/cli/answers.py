"""Predicting files a part at a time, locally or on a cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ringwise._parallel import map_jobs, on_cluster
from ringwise.exceptions import InputError, warn
from ringwise.inspection.output import OutputOptions, answer_columns
from ringwise.inspection.sample import Sample
from ringwise.io.options import FileOptions
from ringwise.monitoring.profiles import PROFILED_ROWS
from ringwise.reading.files import FileReader
from ringwise.reading.remote import FileReference, locate
from ringwise.reading.roles import FileUse
from ringwise.tables.table import Table

if TYPE_CHECKING:
    from ringwise.model.model import Model

#: The features of some rows, and the columns that are copied to the output.
Slice = tuple[Table, pl.DataFrame]

#: Reasons and explanations need much memory for each row, so their slices are shorter.
_EXPLAINED_ROWS = 10_000
#: The most probabilities (rows times classes) that are held at once.
_PROBABILITIES = 2_000_000


@dataclass(frozen=True)
class Answerer:
    """A model, with the options for reading files and the columns to write."""

    model: "Model"
    options: FileOptions
    use: FileUse
    outputs: OutputOptions
    ahead: int | None = None

    def reader(self, path: str) -> FileReader:
        return FileReader(path, self.options, self.model.schema, self.use)

    def slices(self, reader: FileReader) -> Iterator[Slice]:
        """Yield a file's rows in slices that are small enough to predict at once."""
        waiting = deque[pl.DataFrame]()

        def tables() -> Iterator[Table]:
            for table, kept in self._raw_slices(reader):
                waiting.append(kept)
                yield table

        # To find out whether the file is a pending batch, the model may read several slices before
        # it yields the first. Their copied columns wait in the queue meanwhile.
        return ((table, waiting.popleft()) for table in self.model.with_lags(tables(), self.ahead))

    def _raw_slices(self, reader: FileReader) -> Iterator[Slice]:
        explains = self.outputs.explain or self.outputs.reasons
        size = _EXPLAINED_ROWS if explains else _PROBABILITIES // self.model.n_outputs
        for part in reader:
            for start in range(0, len(part), size):
                rows = np.arange(start, min(start + size, len(part)))
                table = part.table if len(part) <= size else part.table.take(rows)
                yield table, part.kept.cells.slice(start, size)

    def answer(self, rows: Slice) -> tuple[pl.DataFrame, Sample]:
        (table, kept), model = rows, self.model
        columns = answer_columns(model, table, self.outputs)
        if clash := [column.name for column in columns if column.name in kept.columns]:
            raise InputError(f"--keep {clash[0]!r}: the output already has a column of that name.")
        return pl.DataFrame([*kept, *columns]), Sample.of(model, table, PROFILED_ROWS)


def answer_files(
    answerer: Answerer, files: Sequence[str], inspect: Callable[[str, Table], None]
) -> Iterator[pl.DataFrame]:
    """Yield the predictions for all rows of the files, in order and with the same columns.

    After each file, `inspect` is called with its name and a sample of its rows.
    """
    work = partial(_work, answerer)
    spread = on_cluster() and len(files) > 1
    places = (locate(path) if spread else None for path in files)
    for path, done in zip(files, map_jobs(work, places, None), strict=True):
        if done is None:
            reader = answerer.reader(path)
            done = map_jobs(work, answerer.slices(reader), None), reader.remarks
        (parts, remarks), seen = done, list[Sample]()
        for frame, sample in parts:
            seen = [Sample.join([*seen, sample], PROFILED_ROWS)]
            yield frame
        for remark in remarks:
            warn(remark)
        for sample in seen:
            inspect(path, sample.table)


def _work(answerer: Answerer, task: Slice | FileReference | None) -> Any:
    """Predict a slice of rows, or a whole file.

    One function does both, so that the model is sent to a cluster only once. It returns None for a
    file that this worker cannot read, and the caller then reads that file.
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
