"""From files to labelled batches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ringwise._parallel import map_jobs, on_cluster
from ringwise.exceptions import InputError, warn
from ringwise.reading.layout import Layout
from ringwise.io.opening import batch_name, check_files
from ringwise.io.options import FileOptions
from ringwise.io.raw import Piece, check_held
from ringwise.reading.files import Chunk, FileReader
from ringwise.reading.remote import FileReference, locate
from ringwise.reading.roles import Storing
from ringwise.reading.values import Labels, category_text, read_dates
from ringwise.tables.cells import Kind
from ringwise.tables.dates import in_time_order, share_of_dates


@dataclass(frozen=True)
class Batch:
    """Rows with their labels (whole numbers, truths, text or float amounts), and any weights.

    Rows that are to be stored may have `ids`, and then None or NaN for a label that is pending.
    `seem` is as in `Chunk`.
    """

    name: str
    X: pl.DataFrame
    y: np.ndarray
    weights: np.ndarray | None = None
    ids: np.ndarray | None = None
    seem: dict[str, Kind] = field(default_factory=dict)


@dataclass(frozen=True)
class _Rows:
    X: pl.DataFrame
    labels: pl.Series
    weights: np.ndarray | None
    ids: pl.Series | None
    seem: dict[str, Kind]

    def take(self, rows: Any) -> "_Rows":
        weights = None if self.weights is None else self.weights[rows]
        ids = None if self.ids is None else self.ids[rows]
        return _Rows(self.X[rows], self.labels[rows], weights, ids, self.seem)


class BatchReader:
    """Turns files into batches: one per file, per value of a column, or per so many rows.

    Parameters
    ----------
    options : FileOptions
        Pass `ReadOptions` unless the rows are only to be scored.
    task, weight : str, optional
        "classification" or "regression", and the column of weights. By default as in the layout.
    layout : Layout, optional
        How a model's first file was read. By default the first file here decides.
    storing : Storing, optional
        Given if a model is to store the rows.
    classes : iterable
        A model's classes, which new labels must not nearly match.
    strict : bool
        Whether to refuse a label that may be no class, and not only warn of it.

    Attributes
    ----------
    layout : Layout or None
        How files are read, as far as those read so far have settled it.
    """

    def __init__(
        self,
        options: FileOptions,
        *,
        target: str | None = None,
        task: str | None = None,
        weight: str | None = None,
        by: str | None = None,
        rows_per_batch: int | None = None,
        layout: Layout | None = None,
        storing: Storing | None = None,
        classes: Iterable[Any] = (),
        strict: bool = False,
    ) -> None:
        if by is not None and rows_per_batch is not None:
            raise InputError("Pass either --by or --rows-per-batch, not both.")
        if rows_per_batch is not None and rows_per_batch < 1:
            raise InputError(f"--rows-per-batch must be at least 1, not {rows_per_batch}.")
        self.layout = layout
        self._options, self._target, self._by, self._size = options, target, by, rows_per_batch
        self._task, self._weight, self._storing = task, weight, storing
        self._labels = Labels(classes, strict)

    def read(self, files: Sequence[str | Path]) -> Iterator[Batch]:
        """Yield batches, holding one at a time unless a column names them."""
        check_files(files)
        if self._by is not None:
            yield from self._grouped(part for _, parts in self._files(files) for part in parts)
            return
        _check_names_differ(files)
        for path, parts in self._files(files):
            name, rows = batch_name(path), (rows for rows, _ in parts)
            if self._size is None:
                yield self._batch(name, list(_limited(rows)))
            else:
                for number, run in enumerate(_runs(rows, self._size), 1):
                    yield self._batch(f"{name}-{number}", run)

    def _reader(self, path: str | Path) -> FileReader:
        return FileReader(
            path,
            self._options,
            self.layout,
            target=self._target,
            task=self._task,
            weight=self._weight,
            by=self._by,
            storing=self._storing,
            classes=self._labels.classes,
            whole=not self._size,
        )

    def _files(
        self, files: Sequence[str | Path]
    ) -> Iterator[tuple[str | Path, Iterator[tuple[_Rows, Piece]]]]:
        """Yield each file's rows. On a cluster, workers read the files after the first."""
        ahead: Iterator[tuple[FileReader, list[Chunk]] | None] = iter(())
        basis = None
        for position, path in enumerate(files):
            if position and on_cluster() and basis != self.layout:  # a file has settled something
                basis = self.layout
                jobs = [(self._reader(each), locate(each)) for each in files[position:]]
                ahead = map_jobs(_read_whole, jobs, None)
            if (result := next(ahead, None)) is None:
                reader = self._reader(path)
                yield path, self._admitted(reader, reader)
            else:
                yield path, self._admitted(*result)

    def _admitted(
        self, reader: FileReader, parts: Iterable[Chunk]
    ) -> Iterator[tuple[_Rows, Piece]]:
        doubts: list[str] = []
        for part in parts:
            assert part.labels is not None
            self.layout = reader.layout
            labels, similar = part.labels.cells.to_series().alias(""), reader.options.similar_labels
            if reader.task == "classification":
                labels = self._labels.admit(part.labels, similar, reader.declared, doubts)
            yield _Rows(part.X, labels, part.kept.weights, part.ids, part.seem), part.kept
        for remark in (*reader.remarks, *doubts):
            warn(remark)

    def _grouped(self, parts: Iterable[tuple[_Rows, Piece]]) -> Iterator[Batch]:
        groups: dict[str, list[_Rows]] = {}
        held = 0
        orders: dict[str, str | None] = {}
        for rows, kept in parts:
            held = check_held(held + rows.X.height * rows.X.width)
            names = self._group_names(kept, orders).to_frame("name").with_row_index()
            for name, positions in names.group_by("name").agg("index").iter_rows():
                groups.setdefault(name, []).append(rows.take(positions))
        for name in in_time_order(groups):
            yield self._batch(name, groups.pop(name))

    def _group_names(self, kept: Piece, orders: dict[str, str | None]) -> pl.Series:
        """Spell the values of the column given to --by. Days are spelled so that they sort."""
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

    def _batch(self, name: str, parts: list[_Rows]) -> Batch:
        # A column that the first parts lack, or have blank, has its true type only in later ones.
        schema = parts[-1].X.schema
        for part in parts[:-1]:
            schema.update({n: dtype for n, dtype in part.X.schema.items() if dtype != pl.Float64})
        frames = [part.X if part.X.schema == schema else _retyped(part.X, schema) for part in parts]
        labels = pl.concat([part.labels for part in parts])
        weights = None
        if any(part.weights is not None for part in parts):
            each = (np.ones(len(p.labels)) if p.weights is None else p.weights for p in parts)
            weights = np.concatenate(list(each))
        y = labels.to_numpy() if labels.dtype.is_float() else self._labels.values(labels)
        ids = [part.ids for part in parts if part.ids is not None]
        joined = pl.concat(ids).to_numpy() if ids else None
        return Batch(name, pl.concat(frames), y, weights, joined, _agreed(parts))


def _agreed(parts: list[_Rows]) -> dict[str, Kind]:
    """Return the kinds that columns seem to have in all parts that fill them."""
    seem: dict[str, Kind] = {}
    for part in parts:
        for name, kind in part.seem.items():
            if kind != "blank" and seem.setdefault(name, kind) != kind:
                seem[name] = "category"
    return seem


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
) -> tuple[FileReader, list[Chunk]] | None:
    """Read a file on a worker. One that it cannot see, or refuses, is left to the caller."""
    reader, place = job
    if place is None or not place.is_here():
        return None
    reader.path = place.path
    try:
        return reader, list(reader)
    except InputError:
        return None


def _retyped(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    blank = [name for name, dtype in schema.items() if dtype != frame.schema.get(name)]
    filled = frame.with_columns(pl.lit(None, schema[name]).alias(name) for name in blank)
    return pl.DataFrame([filled.get_column(name) for name in schema])


def _limited(parts: Iterable[_Rows]) -> Iterator[_Rows]:
    held = 0
    for rows in parts:
        held = check_held(held + rows.X.height * rows.X.width)
        yield rows


def _runs(parts: Iterable[_Rows], size: int) -> Iterator[list[_Rows]]:
    """Regroup rows into runs of `size`; the last may be shorter."""
    run: list[_Rows] = []
    held = 0
    for rows in parts:
        while held + rows.X.height >= size:
            yield [*run, rows.take(slice(size - held))]
            rows, run, held = rows.take(slice(size - held, None)), [], 0
        if rows.X.height:
            run.append(rows)
            held += rows.X.height
            check_held(held * rows.X.width)
    if run:
        yield run
