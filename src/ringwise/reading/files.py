"""Reading one file into frames whose types say what each column holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import polars as pl

from ringwise.exceptions import InputError
from ringwise.reading.layout import AS_ASKED, Column, Layout, infer_column
from ringwise.io.opening import open_table
from ringwise.io.options import FileOptions, ReadOptions
from ringwise.io.raw import Piece, RawTable, check_held
from ringwise.reading.roles import Request, Roles, Storing
from ringwise.reading.values import (
    NumberReader,
    category_text,
    checked_weights,
    id_text,
    label_text,
    missing_labels,
    read_dates,
)
from ringwise.tables.cells import Kind, quoted
from ringwise.tables.numbers import only, without_blank_words


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a file, converted.

    Attributes
    ----------
    X : DataFrame
        The model's columns: Float64 for numbers, Categorical for categories, Datetime for dates.
        A column that has been blank so far is Float64 and all null.
    labels : Piece or None
        One column: text for classes, Float64 for amounts. Null where a label is pending.
    kept : Piece
        The columns that were asked for, as they stand in the file, and any weights of the rows.
        Without labels, the model's column of ids comes first if the file has it.
    ids : Series or None
        As text, for rows that are to be stored.
    seem : dict
        For such rows, the kind that each column of categories would have had in a first file.
    """

    X: pl.DataFrame
    labels: Piece | None
    kept: Piece
    ids: pl.Series | None
    seem: dict[str, Kind]


class FileReader:
    """Reads a file a part at a time, by a layout or, without one, working the layout out.

    Parameters
    ----------
    options : FileOptions
        With `ReadOptions` the file is to be learned, so it may settle the kinds of columns.
    labelled : bool
        Whether to read labels, and skip the rows that have none.
    task, weight : str or None
        "classification" or "regression", and the column of weights. By default as in the layout.
    by : str or None
        A column that names batches. It is kept, and is no input of a new layout.
    storing : Storing or None
        Given if a model is to store the rows, and not only to be measured on them.
    classes : sequence of str
        Labels that are known to be classes, even if they look like words for a missing one.
    whole : bool
        Whether the caller will hold all parts at once. Too large a file is then refused early.

    Attributes
    ----------
    layout : Layout or None
        The layout, as far as the parts read so far have settled it.
    remarks : list of str
        What to warn of, complete once all parts are read.
    declared : bool
        Whether the user said that the labels are categories, however they look.
    """

    def __init__(
        self,
        path: str | Path,
        options: FileOptions,
        layout: Layout | None,
        *,
        labelled: bool = True,
        target: str | None = None,
        task: str | None = None,
        weight: str | None = None,
        by: str | None = None,
        keep: Sequence[str] = (),
        storing: Storing | None = None,
        classes: Sequence[str] = (),
        whole: bool = False,
    ) -> None:
        self.path, self.layout, self.labelled = path, layout, labelled
        self.options = options if layout is None else _carried_over(options, layout)
        self.remarks: list[str] = []
        self.declared = False
        self._classes, self._whole = classes, whole
        self.task = task or (layout.task if layout else "classification")
        keep = [by] if by else keep
        self._request = Request(labelled, self.task, target, weight, by, keep, storing)
        self._missing: set[str] = set()
        self._date_orders: dict[str, str | None] = {}

    def __iter__(self) -> Iterator[Chunk]:
        with open_table(self.path, self.options) as table:
            check_held(table.height * len(table.names) if self._whole else 0)
            self._date_orders |= table.date_orders
            roles = self._start(table)
            n_rows = n_read = 0
            for as_read in table.pieces:
                piece, labels = self._labelled_rows(self._blanked(as_read), roles)
                n_read += len(as_read.rows)
                if len(piece.rows):
                    self.layout = self.layout if n_rows else roles.layout(piece)
                    n_rows += len(piece.rows)
                    is_whole = len(piece.rows) == len(as_read.rows)
                    yield self._chunk(piece, as_read if is_whole else piece, labels, roles)
        if not n_rows:
            raise InputError(f"{table.file} has no rows{' with a label' if n_read else ''}.")
        if skipped := n_read - n_rows:
            noun = "row" if skipped == 1 else "rows"
            words = "".join(f" or {quoted(word)}" for word in sorted(self._missing))
            self.remarks.append(
                f"{table.file}: skipped {skipped:,} {noun} with a blank label{words}."
            )
        self.remarks[:] = dict.fromkeys([*table.remarks, *roles.remarks, *self.remarks])

    def _start(self, table: RawTable) -> Roles:
        layout = self.layout
        roles = Roles(table, layout, self.options, self._request)
        same = layout is not None and layout.separator == table.separator
        remembered = layout.decimal if layout is not None and same else None
        self._numbers = NumberReader(
            self.options.decimal, remembered, table.separator, self.remarks
        )
        self.declared, self._sparse = roles.declared, table.sparse
        return roles

    def _chunk(self, piece: Piece, as_read: Piece, labels: Piece | None, roles: Roles) -> Chunk:
        self._sources = roles.sources
        layout = self._settled(piece)
        numbers = self._read_numbers(piece, layout, roles)
        if labels is not None and self.task == "regression":
            amounts = numbers.get(
                roles.label or "", labels.cells.to_series().cast(pl.Float64, strict=False)
            )
            labels = replace(labels, cells=pl.DataFrame({labels.cells.columns[0]: amounts}))
        weights = piece.weights
        if roles.weight:
            weights = checked_weights(piece, roles.weight, numbers[roles.weight])
        X, rows = self._convert(piece, layout, numbers), piece if self.labelled else as_read
        cells = pl.DataFrame({name: _plain(rows, name) for name in roles.kept})
        ids = id_text(_scalars(as_read, roles.id)) if roles.id and self.labelled else None
        seem = self._seeming(piece, layout) if self._request.storing else {}
        return Chunk(X, labels, replace(piece, cells=cells, exact=None, weights=weights), ids, seem)

    def _seeming(self, piece: Piece, layout: Layout) -> dict[str, Kind]:
        seem: dict[str, Kind] = {}
        for column in layout.inputs:
            if column.kind == "category" and column.name in self._sources:
                cells = piece.column(self._sources[column.name]).drop_nulls()
                is_plain = cells.dtype == pl.String and not cells[:100].str.contains(r"\d").any()
                if column.remark == AS_ASKED or (is_plain and len(cells)):
                    seem[column.name] = "category"
                else:
                    found = infer_column(column.name, cells)
                    seem[column.name] = cast(Kind, found.kind) if found.is_input else "category"
        return seem

    def _blanked(self, piece: Piece) -> Piece:
        """Make null the cells that the user says are missing."""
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

    def _labelled_rows(self, piece: Piece, roles: Roles) -> tuple[Piece, Piece | None]:
        if not self.labelled:
            return piece, None
        name = roles.label or ""
        text = pl.repeat(None, len(piece.rows), dtype=pl.String, eager=True)
        text = label_text(_scalars(piece, name) if name else text)
        if self.task == "regression":
            text = without_blank_words(text)
        if not self.declared and (missing := missing_labels(text, self._classes)):
            self._missing.update(missing)
            text = only(text, ~text.is_in(missing))
        labels = Piece(piece.file, pl.DataFrame({name: text}), piece.rows)
        if not (name and text.null_count()):
            return piece, labels
        if roles.keeps_pending:
            blanked = only(piece.column(name), text.is_not_null())
            cells = {n: blanked if n == name else piece.column(n) for n in piece.cells.columns}
            return replace(piece, cells=pl.DataFrame(cells)), labels
        filled = text.is_not_null().to_numpy()
        return piece.filter(filled), labels.filter(filled)

    def _read_numbers(self, piece: Piece, layout: Layout, roles: Roles) -> dict[str, pl.Series]:
        """Convert all numbers at once, since any of them may show the decimal mark."""
        present = [column for column in layout.inputs if column.name in self._sources]
        numeric = {self._sources[c.name]: c for c in present if c.kind == "number"}
        amounts = roles.label if self.labelled and self.task == "regression" else None
        known: dict[str, Column] = {column.kind: column for column in layout.columns}
        for name, role in (amounts, "label"), (roles.weight, "weight"):
            if name is not None:
                numeric[name] = known.get(role) or Column(name, "number")
        for name in numeric:
            _scalars(piece, name)
        return self._numbers.read(piece, numeric)

    def _convert(self, piece: Piece, layout: Layout, numbers: dict[str, pl.Series]) -> pl.DataFrame:
        columns, dated = {}, []
        for column in layout.inputs:
            source = self._sources.get(column.name)
            if source is None or column.kind == "blank":  # a sparse file leaves out zeros
                value = 0.0 if source is None and self._sparse else None
                columns[column.name] = pl.repeat(
                    value, len(piece.rows), dtype=pl.Float64, eager=True
                )
            elif column.kind == "number":
                columns[column.name] = numbers[source]
            elif column.kind == "category":
                columns[column.name] = self._categories(piece, source, column)
            else:
                columns[column.name], order = self._dates(piece, source, column.date_order)
                dated.append(replace(column, date_order=column.date_order or order))
        if layout.decimal is None and layout.separator == self._numbers.separator:
            layout = replace(layout, decimal=self._numbers.mark)
        self.layout = layout.with_columns(dated)
        return pl.DataFrame(columns)

    def _categories(self, piece: Piece, name: str, column: Column) -> pl.Series:
        text = category_text(_scalars(piece, name), column.verbatim, column.digits)
        if column.remark and (rounded := text.str.contains(r"^\d([.,]\d+)?[eE]\+\d\d$")).any():
            fault = "looks like a long code that a spreadsheet has rounded."
            self.remarks.append(piece.describe(name, rounded, fault))
        return text.cast(pl.Categorical)

    def _dates(self, piece: Piece, name: str, usual: str | None) -> tuple[pl.Series, str | None]:
        _scalars(piece, name)
        given = self.options.date_order or self._date_orders.get(name)
        moments, self._date_orders[name] = read_dates(piece, name, given, usual, self.remarks)
        return moments, self._date_orders[name]

    def _settled(self, piece: Piece) -> Layout:
        """Give a kind to the columns that were blank until now, if this file is to be learned."""
        assert self.layout is not None
        if not isinstance(self.options, ReadOptions):
            return self.layout
        changed = []
        for column in self.layout.inputs:
            if column.kind == "blank" and column.name in self._sources:
                # It is one of the model's columns by now, even if it turns out to hold ids.
                cells = piece.column(self._sources[column.name])
                found = infer_column(column.name, cells, keep=True)
                changed.append(found if found.is_input else Column(column.name, "category"))
        return self.layout.with_columns(changed)


def _carried_over(options: FileOptions, layout: Layout) -> FileOptions:
    """Fill in what the user said for the first file. An encoding belongs to one file only."""
    return replace(
        options,
        sheet=options.sheet or layout.sheet,
        header=layout.header if options.header is None else options.header,
        blank=tuple(dict.fromkeys((*layout.blank, *options.blank))),
        similar_labels=options.similar_labels or layout.similar_labels,  # type: ignore[arg-type]
    )


def _scalars(piece: Piece, name: str) -> pl.Series:
    cells = piece.column(name)
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        raise InputError(f"{piece.file}, column {name!r}: lists and bytes cannot be read.")
    return cells


def _plain(piece: Piece, name: str) -> pl.Series:
    """Return a column in which all text has the one type that writers guard."""
    cells = _scalars(piece, name)
    return cells.cast(pl.String) if cells.dtype == pl.Categorical else cells
