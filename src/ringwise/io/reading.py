"""Reading one file into frames whose types say what each column holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ringwise.exceptions import InputError, near_match
from ringwise.io.layout import Column, Layout, Role, infer_column, spelled_as
from ringwise.io.opening import open_table
from ringwise.io.options import FileOptions, ReadOptions
from ringwise.io.raw import Piece, RawTable, check_held, find_column
from ringwise.io.values import (
    NumberReader,
    category_text,
    checked_weights,
    label_text,
    missing_labels,
    read_dates,
)
from ringwise.tables.cells import quoted
from ringwise.tables.numbers import only, without_blank_words

_FLAGS: dict[str, Role] = {
    "drop": "unused",
    "number": "number",
    "category": "category",
    "date": "date",
}


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a file, converted.

    Attributes
    ----------
    X : DataFrame
        The model's columns: Float64 for numbers, Categorical for categories, Datetime for dates.
        A column that has been blank so far is Float64 and all null.
    labels : Piece or None
        One column: text for classes, Float64 for amounts.
    kept : Piece
        The columns that were asked for, as they stand in the file, and any weights of the rows.
    """

    X: pl.DataFrame
    labels: Piece | None
    kept: Piece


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
        classes: Sequence[str] = (),
        whole: bool = False,
    ) -> None:
        self.path, self.layout, self.labelled = path, layout, labelled
        self.options = options if layout is None else _carried_over(options, layout)
        self.remarks: list[str] = []
        self.declared = False
        self._target, self._by, self._keep = target, by, [by] if by else keep
        self._classes, self._whole = classes, whole
        self.task, self._weight = task or (layout.task if layout else "classification"), weight
        self._missing: set[str] = set()
        self._date_orders: dict[str, str | None] = {}

    def __iter__(self) -> Iterator[Chunk]:
        with open_table(self.path, self.options) as table:
            check_held(table.height * len(table.names) if self._whole else 0)
            self._date_orders |= table.date_orders
            self._find_columns(table)
            n_rows = n_read = 0
            for as_read in table.pieces:
                piece, labels = self._labelled_rows(self._blanked(as_read))
                n_read += len(as_read.rows)
                n_rows += len(piece.rows)
                if len(piece.rows):
                    self.layout = self.layout or self._first_layout(table, piece)
                    rows = piece if self.labelled else as_read
                    kept = pl.DataFrame({name: _plain(rows, name) for name in self._kept})
                    yield self._chunk(piece, labels, kept)
        if not n_rows:
            raise InputError(f"{table.file} has no rows{' with a label' if n_read else ''}.")
        if skipped := n_read - n_rows:
            noun = "row" if skipped == 1 else "rows"
            words = "".join(f" or {quoted(word)}" for word in sorted(self._missing))
            self.remarks.append(
                f"{table.file}: skipped {skipped:,} {noun} with a blank label{words}."
            )
        self.remarks[:] = dict.fromkeys([*table.remarks, *self.remarks])

    def _chunk(self, piece: Piece, labels: Piece | None, kept: pl.DataFrame) -> Chunk:
        layout = self._settled(piece)
        numbers = self._read_numbers(piece, layout)
        if labels is not None and (name := str(self._label_column)) in numbers:
            labels = replace(labels, cells=pl.DataFrame({name: numbers[name]}))
        weights = piece.weights
        if self._weight_column:
            weights = checked_weights(piece, self._weight_column, numbers[self._weight_column])
        X = self._convert(piece, layout, numbers)
        return Chunk(X, labels, replace(piece, cells=kept, exact=None, weights=weights))

    def _find_columns(self, table: RawTable) -> None:
        """Find everything that is asked for by name, before any row is converted."""
        layout = self.layout
        names = table.names
        if layout is not None and layout.named and not table.named:
            names = _borrowed_names(layout, table)

        def find(wanted: str) -> str:
            return table.names[names.index(find_column(wanted, names, table.file))]

        target = None if self._target is None else find(self._target)
        self._kept = list(dict.fromkeys(map(find, self._keep)))
        self._sources = {name: name for name in table.names}
        if layout is not None:
            self._sources = layout.match(table, target)
            target = target or self._sources.get(layout.target or "")
        self._label_column = target or table.target
        self._weight_column = None if self._weight is None else find(self._weight)
        self._overruled: dict[str, Role] = {}
        for flag, kind in _FLAGS.items():
            for name in map(find, getattr(self.options, flag, ())):
                if self._overruled.setdefault(name, kind) != kind:
                    raise InputError(f"Column {name!r} is given two kinds; --{flag} is one.")
        if self.labelled:
            self._check_target(table)
            self._check_weight(table)
        same = layout is not None and layout.separator == table.separator
        remembered = layout.decimal if layout is not None and same else None
        self._numbers = NumberReader(
            self.options.decimal, remembered, table.separator, self.remarks
        )
        if layout is not None:
            self.layout = self._overrule(layout)
            self._remark_on_new_columns(table)

    def _remark_on_new_columns(self, table: RawTable) -> None:
        """Name the columns that a file to be learned has and the model has not."""
        used = {*self._sources.values(), *self._kept, self._label_column, self._weight_column}
        new = [n for n in table.names if n not in used and self._overruled.get(n) != "unused"]
        if new and isinstance(self.options, ReadOptions):
            listed = ", ".join(map(quoted, new[:10])) + ", ..." * (len(new) > 10)
            self.remarks.append(
                f"{table.file}: ignored {listed}, which the model's first file did not have. "
                "To learn from a new column, start a new model."
            )

    def _check_target(self, table: RawTable) -> None:
        target, layout = self._label_column, self.layout
        if target is None and layout is not None and layout.target is not None:
            hint = near_match(layout.target, table.names)
            raise InputError(f"{table.file} lacks the column of labels, {layout.target!r}.{hint}")
        if target is None:
            last = table.names[-1] if table.named else -1
            raise InputError(f"Name the column of labels with --target, as in --target {last!r}.")
        inputs = () if layout is None else [self._sources.get(c.name) for c in layout.inputs]
        if target in inputs or (self._by and target in self._kept):
            used = "one of the model's inputs" if target in inputs else "the column given to --by"
            raise InputError(f"{target!r} cannot hold the labels: it is {used}.")
        overruled = self._overruled.pop(target, None)
        self._label_kind = overruled
        if self.task == "regression":
            if overruled not in (None, "number"):
                raise InputError(
                    f"{target!r} holds the amounts, so it can only be read as numbers."
                )
            return
        if overruled not in (None, "category"):
            raise InputError(
                f"{target!r} holds the labels, so it can only be read as categories. "
                "To predict amounts, start a model with --task regression."
            )
        earlier = layout is not None and any(c.remark for c in layout.columns if c.kind == "label")
        self.declared = overruled is not None or earlier

    def _check_weight(self, table: RawTable) -> None:
        known = self.layout and self.layout.name_of("weight")
        remembered = self._sources.get(known or "")
        name = self._weight_column = self._weight_column or remembered
        if known and name is None and isinstance(self.options, ReadOptions):
            hint = near_match(known, table.names)
            raise InputError(f"{table.file} lacks the column of weights, {known!r}.{hint}")
        if remembered and name != remembered:
            raise InputError(f"The model's weights are in the column {known!r}, not {name!r}.")
        inputs = [self._sources.get(c.name) for c in self.layout.inputs] if self.layout else []
        if name is not None and name in (*inputs, *self._overruled, self._label_column):
            raise InputError(f"{name!r} cannot hold the weights: it has another use.")

    def _overrule(self, layout: Layout) -> Layout:
        """Let options settle blank columns. They may repeat, but not change, what is settled."""
        changed = []
        for column in layout.columns:
            kind = self._overruled.get(self._sources.get(column.name, ""), column.kind)
            if kind != column.kind and (column.kind != "blank" or kind == "unused"):
                now = "leaves it out" if column.kind == "unused" else f"reads it as a {column.kind}"
                raise InputError(
                    f"The first learn settled column {column.name!r}: the model {now}. "
                    "To change that, start a new model."
                )
            weighs = self._sources.get(column.name, "") == self._weight_column
            changed.append(replace(column, kind="weight" if weighs else kind))
        if self._weight_column and not any(column.kind == "weight" for column in changed):
            changed.append(Column(self._weight_column, "weight"))
        if self.labelled and layout.target is None and layout.named:
            changed.append(Column(str(self._label_column), "label"))
        options = self.options
        return replace(
            layout,
            columns=tuple(changed),
            blank=options.blank,
            similar_labels=options.similar_labels,
        )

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

    def _labelled_rows(self, piece: Piece) -> tuple[Piece, Piece | None]:
        if not self.labelled:
            return piece, None
        text = label_text(_scalars(piece, str(self._label_column)))
        if self.task == "regression":
            text = without_blank_words(text)
        if not self.declared and (missing := missing_labels(text, self._classes)):
            self._missing.update(missing)
            text = only(text, ~text.is_in(missing))
        labels = Piece(piece.file, pl.DataFrame({str(self._label_column): text}), piece.rows)
        if not text.null_count():
            return piece, labels
        filled = text.is_not_null().to_numpy()
        return piece.filter(filled), labels.filter(filled)

    def _first_layout(self, table: RawTable, piece: Piece) -> Layout:
        columns = tuple(self._first_column(name, piece.column(name)) for name in table.names)
        if not any(column.is_input for column in columns):
            left_out = [f"{c.name!r} {c.remark}" for c in columns if c.kind == "unused"]
            why = "; ".join(left_out[:3]) + ". --number or --category keeps a column"
            why = why if left_out else "it has one column. Pass --separator if it should have more"
            raise InputError(f"{table.file} has nothing to learn from: {why}.")
        options = self.options
        return Layout(
            columns,
            named=table.named,
            header=options.header,
            sheet=options.sheet,
            separator=table.separator,
            blank=options.blank,
            similar_labels=options.similar_labels,
            task=self.task,
        )

    def _first_column(self, name: str, cells: pl.Series) -> Column:
        kind = self._overruled.get(name)
        if name == self._weight_column:
            return replace(spelled_as(Column(name, "number"), cells), kind="weight")
        if name == self._label_column and self.task == "regression":
            amounts = spelled_as(Column(name, "number"), cells, ignore_unit=bool(self._label_kind))
            return replace(amounts, kind="label")
        if name == self._label_column:
            return Column(name, "label", "as asked" if self.declared else "")
        if kind is not None:
            return spelled_as(Column(name, kind, "as asked"), cells, ignore_unit=True)
        if self._by and name in self._kept:
            return Column(name, "unused", "names the batches")
        return infer_column(name, cells)

    def _read_numbers(self, piece: Piece, layout: Layout) -> dict[str, pl.Series]:
        """Convert all numbers at once, since any of them may show the decimal mark."""
        present = [column for column in layout.inputs if column.name in self._sources]
        numeric = {self._sources[c.name]: c for c in present if c.kind == "number"}
        amounts = self._label_column if self.labelled and self.task == "regression" else None
        roles: dict[str, Column] = {column.kind: column for column in layout.columns}
        for name, role in (amounts, "label"), (self._weight_column, "weight"):
            if name is not None:
                numeric[name] = roles.get(role) or Column(name, "number")
        for name in numeric:
            _scalars(piece, name)
        return self._numbers.read(piece, numeric)

    def _convert(self, piece: Piece, layout: Layout, numbers: dict[str, pl.Series]) -> pl.DataFrame:
        columns, dated = {}, []
        for column in layout.inputs:
            source = self._sources.get(column.name)
            if source is None or column.kind == "blank":  # a sparse file leaves out zeros
                value = None if source else 0.0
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
                found = infer_column(column.name, piece.column(self._sources[column.name]))
                # It is one of the model's columns by now, even if it turns out to hold ids.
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


def _borrowed_names(layout: Layout, table: RawTable) -> list[str]:
    """Call the columns of a file without a header as the first file did, if they are as many."""
    every = [column.name for column in layout.columns]
    unlabelled = [name for name in every if name != layout.target]
    return next((n for n in (every, unlabelled) if len(n) == len(table.names)), table.names)


def _scalars(piece: Piece, name: str) -> pl.Series:
    cells = piece.column(name)
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        raise InputError(f"{piece.file}, column {name!r}: lists and bytes cannot be read.")
    return cells


def _plain(piece: Piece, name: str) -> pl.Series:
    """Return a column in which all text has the one type that writers guard."""
    cells = _scalars(piece, name)
    return cells.cast(pl.String) if cells.dtype == pl.Categorical else cells
