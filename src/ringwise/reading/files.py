"""Reading one file, a part at a time, into the tables that a model takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NoReturn

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.io.opening import open_table
from ringwise.io.options import FileOptions, ReadOptions
from ringwise.io.raw import Piece, RawTable, check_held
from ringwise.log.ids import id_name
from ringwise.log.kinds import remaining_kinds
from ringwise.reading.cells import (
    NumberReader,
    category_text,
    checked_weights,
    distinct_text,
    id_values,
    read_dates,
)
from ringwise.reading.inference import cells_are_text, infer_column
from ringwise.reading.labels import label_text, missing_labels
from ringwise.reading.roles import FileUse, Roles
from ringwise.tables.cells import Kind, as_categories, quoted
from ringwise.tables.columns import USER, Column
from ringwise.tables.dates import as_days
from ringwise.tables.numbers import only, without_blank_words
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table
from ringwise.tables.values import file_category
from ringwise.tables.vectors import as_vectors

_ROUNDED_CODE = r"^\d([.,]\d+)?[eE]\+\d\d$"


@dataclass(frozen=True)
class FilePart:
    """Some converted rows of a file.

    Attributes
    ----------
    schema : Schema
        The schema after reading these rows. `table` holds its features.
    kept : Piece
        The columns in `FileUse.keep` or `FileUse.by` as they stand in the file, the row numbers,
        and any weights. The model's id column comes first, unless the rows are to be stored.
    target : Piece or None
        One column: text for classes, Float64 for regression. It is null in a pending row.
    ids : ndarray or None
        The ids, if the rows are to be stored.
    apparent_kinds : dict
        If the rows are to be stored, the kind that each categorical feature's cells suggest.
    """

    schema: Schema
    table: Table
    kept: Piece
    target: Piece | None
    ids: np.ndarray | None
    apparent_kinds: dict[str, Kind]

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: np.ndarray) -> "FilePart":
        """Copy the rows at some positions."""
        table, names = self.table.take(rows), self.schema.names
        kinds = [self.apparent_kinds.get(name, "blank") for name in names]
        remaining = remaining_kinds(kinds, names, self.table, table, self.schema)
        return replace(
            self,
            table=table,
            apparent_kinds=dict(zip(names, remaining, strict=True)),
            kept=_taken(self.kept, rows),
            target=self.target and _taken(self.target, rows),
            ids=None if self.ids is None else self.ids[rows],
        )


def _taken(piece: Piece, rows: np.ndarray) -> Piece:
    cells = piece.cells[rows] if piece.cells.width else piece.cells
    weights = None if piece.weights is None else piece.weights[rows]
    return replace(piece, cells=cells, rows=piece.rows[rows], weights=weights)


class FileReader:
    """Yields the parts of a file. Without a schema, it infers one from the first rows.

    Parameters
    ----------
    options : FileOptions
        `ReadOptions` mean that the file is to be learned, so it may give blank columns a kind.
    classes : sequence of str
        Labels that are known to be classes, even if they look like words for a missing value.
    whole : bool
        Whether the caller will hold all parts at once. Too large a file is then refused early.

    Attributes
    ----------
    remarks : list of str
        The warnings about this file. The list is complete once all parts are read.
    declared : bool
        Whether the user said that the labels are classes, however they look.
    """

    def __init__(
        self,
        path: str | Path,
        options: FileOptions,
        schema: Schema | None,
        use: FileUse,
        *,
        classes: Sequence[str] = (),
        whole: bool = False,
    ) -> None:
        self.path, self._first_schema, self._use = path, schema, use
        self.options = options if schema is None else _with_remembered(options, schema)
        self.remarks: list[str] = []
        self.declared = False
        self._classes, self._whole = classes, whole
        self._missing_labels: set[str] = set()
        self._date_orders: dict[str, str | None] = {}

    def __iter__(self) -> Iterator[FilePart]:
        is_list = self._first_schema is not None and not self._first_schema.features
        with open_table(self.path, self.options, every_line=is_list) as table:
            check_held(table.height * len(table.names) if self._whole else 0)
            self._start(table)
            n_rows = n_read = 0
            for as_read in table.pieces:
                piece, target = self._rows_with_target(self._blanked(as_read))
                n_read += len(as_read.rows)
                if len(piece.rows):
                    if not n_rows:
                        self._schema = self._roles.schema(piece)
                    n_rows += len(piece.rows)
                    is_whole = len(piece.rows) == len(as_read.rows)
                    yield self._part(piece, as_read if is_whole else piece, target)
        if not n_rows:
            raise InputError(f"{table.file} has no rows{' with a label' if n_read else ''}.")
        if skipped := n_read - n_rows:
            noun = "row" if skipped == 1 else "rows"
            words = "".join(f" or {quoted(word)}" for word in sorted(self._missing_labels))
            self.remarks.append(
                f"{table.file}: skipped {skipped:,} {noun} with a blank label{words}."
            )
        self.remarks[:] = dict.fromkeys([*table.remarks, *self._roles.remarks, *self.remarks])

    def ids_of(self, part: FilePart) -> pl.Series | None:
        """Return the ids of a part as they stand in the file, if there are any."""
        name = self._roles.sources.get(self._schema.id_column or "")
        return None if name is None else part.kept.column(name)

    def kept_column(self, part: FilePart, wanted: str, with_numbers: bool) -> pl.Series:
        """Return a column in `FileUse.keep` as categories, as times, or if asked as numbers."""
        name = self._roles.find(wanted)
        cells, sources = part.kept.column(name), self._roles.sources
        known = (c for c in self._schema.features if sources.get(c.name) == name)
        column = next(known, None) or infer_column(name, cells, keep=True)
        if column.kind == "text" and column.name in self._schema.names:
            raise InputError(f"Column {wanted!r} holds free text, which cannot be grouped by.")
        if cells.null_count() == len(cells):
            return cells.cast(pl.Null)
        if column.kind == "number" and with_numbers and cells.dtype != pl.Boolean:
            return self._numbers.read(part.kept, {name: column})[name].fill_nan(None)
        text = category_text(cells)
        if column.kind == "date" and not text.str.contains(r"^\d{4}-\d\d$").all():
            given = self.options.date_order or self._date_orders.get(name)
            times, order = read_dates(part.kept, name, given, column.date_order, self.remarks)
            self._date_orders[name] = order
            return times
        return text

    def _start(self, table: RawTable) -> None:
        schema = self._first_schema
        # The open file is left out, so that a cluster's worker can send this reader back.
        self._roles = Roles(replace(table, pieces=iter(())), schema, self.options, self._use)
        remembered = schema.decimal if schema and schema.separator == table.separator else None
        self._numbers = NumberReader(
            self.options.decimal, remembered, table.separator, self.remarks
        )
        self._date_orders |= table.date_orders
        self.declared, self._sparse = self._roles.declared, table.sparse

    def _part(self, piece: Piece, as_read: Piece, target: Piece | None) -> FilePart:
        roles = self._roles
        if isinstance(self.options, ReadOptions):
            self._settle_blank_columns(piece)
        numbers = self._read_numbers(piece)
        if target is not None and self._use.is_regression:
            pending = target.cells.to_series().cast(pl.Float64, strict=False)
            values = numbers.get(roles.target or "", pending)
            target = replace(target, cells=pl.DataFrame({target.cells.columns[0]: values}))
        weights = piece.weights
        if roles.weight:
            weights = checked_weights(piece, roles.weight, numbers[roles.weight])
        table = self._table(piece, numbers)
        rows = piece if self._use.reads_target else as_read
        cells = pl.DataFrame({name: _plain(rows, name, name == roles.id) for name in roles.kept})
        kept = replace(piece, cells=cells, exact=None, weights=weights)
        ids = id_values(as_read.column(roles.id)) if roles.id and self._use.stores else None
        apparent = dict(self._apparent_kinds(piece)) if self._use.stores else {}
        return FilePart(self._schema, table, kept, target, ids, apparent)

    def _present(self, kind: Kind) -> Iterator[tuple[Column, str]]:
        """Yield the features of one kind that the file has, with their names in the file."""
        for column in self._schema.features:
            if column.kind == kind and column.name in self._roles.sources:
                yield column, self._roles.sources[column.name]

    def _apparent_kinds(self, piece: Piece) -> Iterator[tuple[str, Kind]]:
        for column, source in (*self._present("category"), *self._present("text")):
            cells = piece.column(source).drop_nulls()
            are_words = cells.dtype == pl.String and not cells[:100].str.contains(r"\d").any()
            if column.declared_by == USER:
                yield column.name, column.kind
            elif are_words and len(cells):
                yield column.name, "text" if cells_are_text(column.name, cells) else "category"
            else:
                found = infer_column(column.name, cells)
                yield column.name, found.kind if found.is_feature else "category"

    def _settle_blank_columns(self, piece: Piece) -> None:
        """Infer a kind for the features that were blank until now."""
        settled = []
        for column, source in self._present("blank"):
            found = infer_column(column.name, piece.column(source), keep=True)
            found = found if found.is_feature else Column(column.name, kind="category")
            settled.append(replace(found, rank=column.rank, aliases=column.aliases))
        self._schema = self._schema.with_columns(settled)

    def _blanked(self, piece: Piece) -> Piece:
        """Replace the declared blank markers with null."""
        if not (words := self.options.blank):
            return piece
        numbers = pl.Series(words).cast(pl.Float64, strict=False).drop_nulls().to_list()

        def blanked(cells: pl.Series) -> pl.Series:
            if cells.dtype.is_nested() or cells.dtype == pl.Binary:
                return cells
            text = cells.cast(pl.String)
            equal = text.cast(pl.Float64, strict=False).is_in(numbers).fill_null(False)
            return only(cells, ~(text.is_in(words) | equal))

        return replace(
            piece, cells=pl.DataFrame({n: blanked(piece.column(n)) for n in piece.cells.columns})
        )

    def _rows_with_target(self, piece: Piece) -> tuple[Piece, Piece | None]:
        """Return the rows to use, and their target as text."""
        if not self._use.reads_target:
            return piece, None
        name = self._roles.target or ""
        text = self._target_text(piece, name)
        target = Piece(piece.file, pl.DataFrame({name: text}), piece.rows)
        if not (name and text.null_count()):
            return piece, target
        if self._roles.keeps_pending:
            blanked = only(piece.column(name), text.is_not_null())
            cells = {n: blanked if n == name else piece.column(n) for n in piece.cells.columns}
            return replace(piece, cells=pl.DataFrame(cells)), target
        filled = text.is_not_null().to_numpy()
        return piece.filter(filled), target.filter(filled)

    def _target_text(self, piece: Piece, name: str) -> pl.Series:
        if not name:
            return pl.repeat(None, len(piece.rows), dtype=pl.String, eager=True)
        if self._use.is_regression:
            text = without_blank_words(_scalars(piece, name).cast(pl.String))
        else:
            text = label_text(_scalars(piece, name))
        if not self.declared and (missing := missing_labels(text, self._classes)):
            self._missing_labels.update(missing)
            text = only(text, ~text.is_in(missing))
        return text

    def _read_numbers(self, piece: Piece) -> dict[str, pl.Series]:
        """Convert all numeric columns together, since any of them may show the decimal mark."""
        numeric = {source: column for column, source in self._present("number")}
        use, roles, schema = self._use, self._roles, self._schema
        if roles.target and use.reads_target and use.is_regression:
            numeric[roles.target] = schema.with_role("target") or Column(roles.target)
        if roles.weight:
            numeric[roles.weight] = schema.with_role("weight") or Column(roles.weight)
        for name in numeric:
            _scalars(piece, name)
        numbers = self._numbers.read(piece, numeric)
        if (
            self._numbers.mark
            and not schema.decimal
            and schema.separator == self._numbers.separator
        ):
            self._schema = replace(schema, decimal=self._numbers.mark)
        return numbers

    def _table(self, piece: Piece, numbers: dict[str, pl.Series]) -> Table:
        features = self._schema.features
        values = np.empty((len(piece.rows), len(features)), order="F")
        levels: list[tuple[str, ...]] = [()] * len(features)
        for position, column in enumerate(features):
            source = self._roles.sources.get(column.name)
            if source is None or column.kind == "blank":
                is_zero = source is None and self._sparse and column.kind == "number"
                values[:, position] = 0.0 if is_zero else np.nan  # a sparse file omits zeros
            elif column.kind == "number":
                values[:, position] = numbers[source].to_numpy()
            elif column.kind in ("category", "text"):
                values[:, position], levels[position] = self._categories(piece, source, column)
            elif column.kind == "vector":
                values[:, position], levels[position] = _vectors(piece, source, column)
            else:
                values[:, position] = self._days(piece, source, column)
        return Table(np.ascontiguousarray(values), tuple(levels))

    def _categories(
        self, piece: Piece, name: str, column: Column
    ) -> tuple[np.ndarray, tuple[str, ...]]:
        cells = _scalars(piece, name)
        if (
            column.explanation
            and (rounded := cells.cast(pl.String).str.contains(_ROUNDED_CODE)).any()
        ):
            fault = "looks like a long code that a spreadsheet has rounded."
            self.remarks.append(piece.describe(name, rounded, fault))
        if column.verbatim and not self._schema.from_file:
            return as_categories(distinct_text(cells))
        return as_categories(distinct_text(cells), partial(file_category, column=column))

    def _days(self, piece: Piece, name: str, column: Column) -> np.ndarray:
        _scalars(piece, name)
        given = self.options.date_order or self._date_orders.get(name)
        times, order = read_dates(piece, name, given, column.date_order, self.remarks)
        self._date_orders[name] = order
        if order and not column.date_order:
            self._schema = self._schema.with_columns([replace(column, date_order=order)])
        return as_days(times).to_numpy()


def _with_remembered(options: FileOptions, schema: Schema) -> FileOptions:
    """Add the options that were given for the first file. An encoding does not carry over."""
    return replace(
        options,
        sheet=options.sheet or schema.sheet,
        header=schema.header if options.header is None else options.header,
        blank=tuple(dict.fromkeys((*schema.blank, *options.blank))),
        similar_labels=options.similar_labels or schema.similar_labels,  # type: ignore[arg-type]
    )


def _scalars(piece: Piece, name: str) -> pl.Series:
    cells = piece.column(name)
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        raise InputError(f"{piece.file}, column {name!r}: lists and bytes cannot be read.")
    return cells


def _vectors(piece: Piece, name: str, column: Column) -> tuple[np.ndarray, tuple[str, ...]]:
    def refuse(row: int, fault: str) -> NoReturn:
        raise InputError(f"{piece.file}, row {piece.rows[row]}, column {name!r}: the cell {fault}")

    return as_vectors(piece.column(name).to_numpy(), column.length, refuse)


def _plain(piece: Piece, name: str, is_id: bool) -> pl.Series:
    """Return a column with categories as strings, which is the type that the writers escape."""
    if is_id and piece.column(name).dtype == pl.Binary:
        return pl.Series(list(map(id_name, piece.column(name))), dtype=pl.String)
    cells = _scalars(piece, name)
    return cells.cast(pl.String) if cells.dtype == pl.Categorical else cells
