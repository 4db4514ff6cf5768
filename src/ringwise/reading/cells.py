"""Converting a file's cells to numbers, dates and categories, with errors that name the row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.io.raw import Piece
from ringwise.log.ids import id_cells
from ringwise.tables.cells import Coded
from ringwise.tables.columns import Column
from ringwise.tables.dates import MOMENT, day_readings, moments, shown_order
from ringwise.tables.numbers import (
    in_doubt,
    only,
    plain_numbers,
    readings,
    shown_mark,
    signs,
    units,
    without_blank_words,
)
from ringwise.tables.source import coded_text
from ringwise.tables.values import file_category

#: Times that are written as numbers. For each: the smallest and the largest plausible number, the
#: number that means 1970-01-01, and the microseconds in one unit.
_COUNTS = {
    "a spreadsheet's day numbers, counted from 1900": (3_000, 80_000, 25_569, 86_400e6),
    "seconds since 1970": (1e8, 5e9, 0, 1e6),
    "milliseconds since 1970": (1e11, 5e12, 0, 1e3),
}


@dataclass
class NumberReader:
    """Converts the numeric columns of one file, and infers its decimal mark.

    A value such as 1,234 fits both marks. The first of these decides: the user's option, the rest
    of the column, the other columns, and the model's first file. If none decides, a point is taken
    as a decimal point unless the separator is a semicolon. Any other ambiguous value is refused.
    """

    given: str | None
    remembered: str | None
    separator: str
    remarks: list[str]
    _shown: dict[str, str] = field(default_factory=dict)

    @property
    def mark(self) -> str | None:
        """The decimal mark of the whole file, if it is known."""
        marks = set(self._shown.values())
        if self.given or len(marks) > 1:
            return self.given
        return marks.pop() if marks else self.remembered

    def read(self, piece: Piece, columns: Mapping[str, Column]) -> dict[str, pl.Series]:
        """Convert some columns. The keys are their names in this file."""
        exact = {name: _exact(piece, name, column) for name, column in columns.items()}
        cells = {name: _text_or_floats(piece, name, exact[name]) for name in columns}
        numbers = {name: plain_numbers(column) for name, column in cells.items()}
        text = [name for name, column in cells.items() if column.dtype == pl.String]
        hard = {n: readings(cells[n], columns[n].unit) for n in text if numbers[n] is None}
        self._observe(hard)
        doubted = any((both["comma"] != both["point"]).any() for both in hard.values())
        if doubted or self.separator == ";" or "comma" in (self.mark, *self._shown.values()):
            pointed = [n for n in text if n not in hard and cells[n].str.contains(r"\.").any()]
            hard |= {name: readings(cells[name]) for name in pointed}
            self._observe(hard)
        cells |= {name: column for name, column in numbers.items() if column is not None}
        cells |= {name: self._choose(piece, name, both) for name, both in hard.items()}
        cells |= {
            name: own.fill_null(cells[name]) for name, own in exact.items() if own is not None
        }
        for name, column in columns.items():
            if column.sign or column.unit == "%" or name in hard or piece.exact is not None:
                self._check_sign(piece, name, column, cells[name])
        return cells

    def _observe(self, hard: Mapping[str, pl.DataFrame]) -> None:
        for name, both in hard.items():
            if mark := shown_mark(both):
                self._shown.setdefault(name, mark)

    def _choose(self, piece: Piece, name: str, both: pl.DataFrame) -> pl.Series:
        mark = self.given or self._shown.get(name) or self.mark
        if mark is None:
            doubtful = both["point"] != both["comma"] if self.separator == ";" else in_doubt(both)
            if doubtful.any():
                fault = "may hold a decimal mark or a thousands separator."
                piece.refuse(name, doubtful, f"{fault} Pass --decimal point or --decimal comma.")
        numbers = both[mark or "point"]
        faulty = both["text"].is_not_null() & ~numbers.is_finite().fill_null(False)
        if faulty.any():
            piece.refuse(name, faulty, _fault(both.row(faulty.arg_true()[0], named=True), mark))
        return numbers

    def _check_sign(self, piece: Piece, name: str, column: Column, numbers: pl.Series) -> None:
        """Refuse another currency, and warn where 12.5 and 12.5% may have been confused."""
        found = signs(piece.column(name).cast(pl.String))
        learned = column.sign or signs(pl.Series([column.unit]))[0]
        usual = learned or next(iter(found.drop_nulls()), None)
        if usual and (other := found != usual).any():
            piece.refuse(name, other, f"is in another unit than the column's {usual!r}.")
        bare = numbers.filter(found.is_null()).drop_nulls().abs()
        if usual == "%" and not learned:
            remark = "is in percent, unlike the first file. 12.5% is read as 0.125"
        elif column.sign == "%" and (bare > 1.5).any():
            remark = "was learned in percent, with 12.5% as 0.125, but has numbers without the sign"
        elif column.unit == "%" and len(bare) and (bare <= 1).all():
            remark = "was learned in percent, with 12.5% as 12.5, but seems to hold fractions"
        else:
            return
        self.remarks.append(f"{piece.file}: column {name!r} {remark}.")


def _exact(piece: Piece, name: str, column: Column) -> pl.Series | None:
    """Return the cells that a workbook stores as numbers. They need no decimal mark."""
    if piece.exact is None:
        return None
    cells = piece.column(name)
    numbers = pl.Series(piece.exact[:, piece.cells.get_column_index(name)], nan_to_null=True)
    shown = cells.str.strip_suffix("%").cast(pl.Float64, strict=False)
    wanted = cells.is_not_null() & numbers.is_finite()
    return only(shown if column.unit == "%" else numbers, wanted.fill_null(False))


def _text_or_floats(piece: Piece, name: str, exact: pl.Series | None) -> pl.Series:
    cells = piece.column(name)
    if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        return cells.cast(pl.String) if exact is None else only(cells, exact.is_null())
    numbers = cells.cast(pl.Float64)
    if not math.isfinite(numbers.sum()) and (infinite := numbers.is_infinite()).any():
        piece.refuse(name, infinite, "is infinite. Correct it, or leave the cell empty.")
    return numbers


def _fault(cell: Mapping[str, object], mark: str | None) -> str:
    text = str(cell["text"])
    if text.lower().lstrip("+-") in ("inf", "infinity", "∞") or cell[mark or "point"] is not None:
        return "is infinite. Correct it, or leave the cell empty."
    if cell["point"] is not None or cell["comma"] is not None:
        return f"is not a number with a decimal {mark or 'point'}, as the column's others are."
    if len(units(pl.Series([text]))):
        return (
            "is a number with a unit. Remove the unit. Or, when starting a model, pass the column "
            "to --number to ignore the unit, or to --category to keep it."
        )
    return (
        "is not a number. Correct it, or pass it to --blank if it means a missing value in every "
        "column. If the column holds categories, pass it to --category when starting a model, or "
        "to ringwise rebuild --category."
    )


def checked_weights(piece: Piece, name: str, numbers: pl.Series) -> np.ndarray:
    """Return the weights. A blank or negative one is an error that names its row."""
    if numbers.null_count() or numbers.is_nan().any():
        row = piece.rows[numbers.fill_nan(None).is_null().arg_true()[0]]
        raise InputError(f"{piece.file}, row {row}, column {name!r}: the weight is blank.")
    if (negative := numbers < 0).any():
        piece.refuse(name, negative, "is a negative weight.")
    return numbers.to_numpy()


def read_dates(
    piece: Piece, name: str, given: str | None, remembered: str | None, remarks: list[str]
) -> tuple[pl.Series, str | None]:
    """Convert a column to UTC times. Also return the order of day and month, if it is known.

    The order is the one `given`, or else the one that the cells show, or else the one `remembered`.
    """
    cells = piece.column(name)
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.cast(MOMENT), None
    text = without_blank_words(cells.cast(pl.String)).str.replace(r"^(\d{8})\.0$", "$1")
    both = day_readings(text)
    order = given or shown_order(both) or remembered
    if order is None and (doubtful := both["dmy"] != both["mdy"]).any():
        fault = "may start with the day or the month. Pass --date-order dmy or --date-order mdy."
        piece.refuse(name, doubtful, fault)
    found = moments(text, both[order or "dmy"])
    if found.null_count() > text.null_count():
        counts = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        for meaning, (least, most, start, step) in _COUNTS.items():
            if (fits := counts.is_between(least, most)).any():
                counted = ((only(counts, fits) - start) * (step / 1e3)).round().cast(pl.Int64)
                found = found.fill_null((counted * 1_000).cast(MOMENT))
                remarks.append(f"{piece.file}: column {name!r} holds numbers, read as {meaning}.")
    if (faulty := text.is_not_null() & found.is_null()).any():
        like = " in the order of the others" if order else ""
        advice = "Correct it, or pass it to --blank if it means a missing value in every column."
        piece.refuse(name, faulty, f"is not a date{like}. {advice}")
    return found, order


def category_text(cells: pl.Series) -> pl.Series:
    """Spell cells as categories, so that 1 and 1.0 are the same one and "?" is blank.

    >>> category_text(pl.Series(["1.0", "007", "NA", "?"])).to_list()
    ['1', '007', 'NA', None]
    """
    distinct, rows = distinct_text(cells)
    names = [file_category(cell, Column("")) for cell in distinct]
    return pl.Series(names, dtype=pl.String).gather(rows)


def distinct_text(cells: pl.Series) -> Coded:
    """Return a column's distinct cells as text, with None last, and each row's position."""
    text = cells.cast(pl.String)
    if cells.dtype == pl.Boolean:
        text = text.str.to_titlecase()
    return coded_text(text)


def id_values(cells: pl.Series) -> np.ndarray:
    """Return a file's ids as objects. Floats, decimals and bytes keep their type."""
    if cells.dtype.is_nested():
        raise InputError("The ids cannot be lists.")
    is_typed = cells.dtype.is_float() or cells.dtype in (pl.Decimal, pl.Binary)
    return id_cells(cells if is_typed else cells.cast(pl.String))
