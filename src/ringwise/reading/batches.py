"""Reading files as batches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ringwise._parallel import map_jobs, on_cluster
from ringwise.exceptions import InputError, warn
from ringwise.io.opening import batch_name, check_files
from ringwise.io.options import FileOptions
from ringwise.io.raw import Piece, check_held
from ringwise.log.batch import Batch, IncomingBatch
from ringwise.log.ids import id_table
from ringwise.reading.cells import category_text, read_dates
from ringwise.reading.files import FilePart, FileReader
from ringwise.reading.frames import inferred_kinds, read_target
from ringwise.reading.labels import Labels
from ringwise.reading.remote import FileReference, locate
from ringwise.reading.roles import FileUse
from ringwise.tables.cells import Kind
from ringwise.tables.dates import in_time_order, share_of_dates
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table
from ringwise.tables.targets import ClassTarget, RegressionTarget, Target, read_weights
from ringwise.tables.values import BlankMarkers


class BatchReader:
    """Turns files into batches: one per file, per value of a column, or per so many rows.

    Parameters
    ----------
    options : FileOptions
        Pass `ReadOptions` unless the rows are only to be scored.
    schema : Schema, optional
        A model's columns. By default they are inferred from the first file.
    classes : iterable
        A model's classes. A new label that nearly matches one of them is questioned.
    strict : bool
        Whether a doubtful label is an error instead of a warning.

    Attributes
    ----------
    schema : Schema or None
        The columns after the rows that have been read so far.
    """

    def __init__(
        self,
        options: FileOptions,
        use: FileUse,
        schema: Schema | None = None,
        *,
        rows_per_batch: int | None = None,
        classes: Iterable[Any] = (),
        strict: bool = False,
    ) -> None:
        if use.by is not None and rows_per_batch is not None:
            raise InputError("Pass either --by or --rows-per-batch, not both.")
        if rows_per_batch is not None and rows_per_batch < 1:
            raise InputError(f"--rows-per-batch must be at least 1, not {rows_per_batch}.")
        self.schema = schema
        self._options, self._use, self._size = options, use, rows_per_batch
        self._labels = Labels(classes, strict)
        markers = BlankMarkers([w for w in options.blank if not (schema and w in schema.blank)])
        if lost := [name for name in self._labels.classes if use.stores and name in markers]:
            raise InputError(
                f"--blank applies to every column, so it would blank the labels of the class "
                f"{lost[0]!r}. Empty the cells that mean a missing value in the file instead."
            )

    def read(self, files: Sequence[str | Path]) -> Iterator[IncomingBatch]:
        """Yield the batches. Only one is held at a time, unless a column names them."""
        check_files(files)
        if self._use.by is not None:
            yield from self._grouped(part for _, parts in self._files(files) for part in parts)
            return
        _check_names_differ(files)
        for path, parts in self._files(files):
            name = batch_name(path)
            if self._size is None:
                yield self._batch(name, list(_limited(parts)))
            else:
                for number, run in enumerate(_runs(parts, self._size), 1):
                    yield self._batch(f"{name}-{number}", run)

    def outcomes(self, path: str | Path) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids and the outcomes of the labelled rows of one file."""
        check_files([path])
        parts = [part for _, parts in self._files([path]) for part in parts]
        ids = np.concatenate([part.ids for part in parts if part.ids is not None])
        rows = np.flatnonzero((target := self._target(parts)).is_known)
        return ids[rows], target.take(rows).outcomes()

    def labelled(self, path: str | Path) -> Iterator[tuple[FileReader, FilePart, Target]]:
        """Yield the parts of one file with their targets, and the reader that they came from."""
        reader = FileReader(
            path, self._options, self.schema, self._use, classes=self._labels.classes
        )
        for part in self._with_checked_labels(reader, reader):
            yield reader, part, self._target([part])

    def _reader(self, path: str | Path) -> FileReader:
        classes, whole = self._labels.classes, not self._size
        return FileReader(path, self._options, self.schema, self._use, classes=classes, whole=whole)

    def _files(
        self, files: Sequence[str | Path]
    ) -> Iterator[tuple[str | Path, Iterator[FilePart]]]:
        """Yield each file's parts. On a cluster, workers read the files after the first."""
        ahead: Iterator[tuple[FileReader, list[FilePart]] | None] = iter(())
        sent_schema = None
        for position, path in enumerate(files):
            if position and on_cluster() and sent_schema != self.schema:
                sent_schema = self.schema
                jobs = [(self._reader(each), locate(each)) for each in files[position:]]
                ahead = map_jobs(_read_whole, jobs, None)
            if (result := next(ahead, None)) is None:
                reader = self._reader(path)
                yield path, self._with_checked_labels(reader, reader)
            else:
                yield path, self._with_checked_labels(*result)

    def _with_checked_labels(
        self, reader: FileReader, parts: Iterable[FilePart]
    ) -> Iterator[FilePart]:
        doubts: list[str] = []
        for part in parts:
            assert part.target is not None
            self.schema = part.schema
            if not self._use.is_regression:
                similar = reader.options.similar_labels
                labels = self._labels.admit(part.target, similar, reader.declared, doubts)
                part = replace(part, target=replace(part.target, cells=labels.to_frame()))
            yield part
        for remark in (*reader.remarks, *doubts):
            warn(remark)

    def _grouped(self, parts: Iterable[FilePart]) -> Iterator[IncomingBatch]:
        groups: dict[str, list[FilePart]] = {}
        orders: dict[str, str | None] = {}
        for part in _limited(parts):
            names = self._group_names(part.kept, orders).to_frame("name").with_row_index()
            for name, positions in names.group_by("name").agg("index").iter_rows():
                groups.setdefault(name, []).append(part.take(np.array(positions)))
        for name in in_time_order(groups):
            yield self._batch(name, groups.pop(name))

    def _group_names(self, kept: Piece, orders: dict[str, str | None]) -> pl.Series:
        """Return the batch name of each row, from the --by column. Dates become ISO dates."""
        column = kept.cells.columns[0]
        names = category_text(kept.column(column))
        if names.null_count():
            kept.refuse(column, names.is_null(), "is blank, so the row is in no batch.")
        if names.str.contains(r"^\d{4}-\d\d(-\d\d)?$").all() or share_of_dates(names) < 1:
            return names
        given = self._options.date_order or orders.get(kept.file)
        usual = next(filter(None, orders.values()), None)
        moments, orders[kept.file] = read_dates(kept, column, given, usual, [])
        return moments.dt.to_string("%F %T").str.strip_suffix(" 00:00:00")

    def _batch(self, name: str, parts: list[FilePart]) -> IncomingBatch:
        schema = self.schema
        assert schema is not None
        # Since a part was read, features can only have been appended, or have ceased to be blank.
        tables = [part.table.widened(len(schema.names)) for part in parts]
        table = tables[0] if len(tables) == 1 else Table.concat(tables)
        ids = None
        if given := [part.ids for part in parts if part.ids is not None]:
            ids = id_table(np.concatenate(given), str(schema.id_column))
        batch = Batch(table, schema.kinds, self._target(parts), ids)
        return IncomingBatch(name, schema, batch, inferred_kinds(table, schema, _agreed(parts)))

    def _target(self, parts: list[FilePart]) -> Target:
        cells = pl.concat(
            [part.target.cells.to_series().alias("") for part in parts if part.target]
        )
        target_type = RegressionTarget if self._use.is_regression else ClassTarget
        y = cells.to_numpy() if self._use.is_regression else self._labels.values(cells)
        target = read_target(target_type, y, len(y), True, bool(cells.null_count()))
        if all(part.kept.weights is None for part in parts):
            return target
        each = [np.ones(len(p)) if p.kept.weights is None else p.kept.weights for p in parts]
        weights = np.concatenate(each, dtype=np.float64)
        return target.weighted(read_weights(weights, len(y)) if self._use.stores else weights)


def _agreed(parts: list[FilePart]) -> dict[str, Kind]:
    """Combine the column kinds that the parts of one batch suggest.

    Where the parts disagree, the column is text or a category.
    """
    kinds: dict[str, Kind] = {}
    for part in parts:
        for name, kind in part.apparent_kinds.items():
            if kind != "blank" and kinds.setdefault(name, kind) != kind:
                kinds[name] = "text" if "text" in (kind, kinds[name]) else "category"
    return kinds


def _check_names_differ(files: Sequence[str | Path]) -> None:
    first: dict[str, int] = {}
    for position, name in enumerate(map(batch_name, files)):
        if (other := first.setdefault(name, position)) != position:
            raise InputError(
                f"{files[other]} and {files[position]} would both be the batch {name!r}. "
                "Rename one, or learn each on its own with --batch."
            )


def _read_whole(
    job: tuple[FileReader, FileReference | None],
) -> tuple[FileReader, list[FilePart]] | None:
    """Read a file on a worker. Return None if that fails, so that the caller reads it."""
    reader, place = job
    if place is None or not place.is_here():
        return None
    reader.path = place.path
    try:
        return reader, list(reader)
    except InputError:
        return None


def _limited(parts: Iterable[FilePart]) -> Iterator[FilePart]:
    """Yield the parts, and raise an error once their cells together exceed the limit."""
    held = 0
    for part in parts:
        held = check_held(held + part.table.values.size)
        yield part


def _runs(parts: Iterable[FilePart], size: int) -> Iterator[list[FilePart]]:
    """Regroup rows into runs of `size`. The last run may be shorter."""
    run: list[FilePart] = []
    held = 0
    for part in parts:
        start = 0
        while start < len(part):
            stop = min(start + size - held, len(part))
            run.append(part if stop - start == len(part) else part.take(np.arange(start, stop)))
            held, start = held + stop - start, stop
            check_held(held * len(part.table.levels))
            if held == size:
                yield run
                run, held = [], 0
    if run:
        yield run
