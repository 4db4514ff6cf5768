"""Converting a file's columns to numbers, dates, categories and labels, alike in every file."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.reading.layout import Column
from ringwise.io.raw import Piece, tidy
from ringwise.tables.cells import as_text, quoted
from ringwise.tables.dates import MOMENT, day_readings, moments, shown_order
from ringwise.tables.labels import (
    FEW_NUMBERS,
    MAX_CLASSES,
    MISSING_LABEL,
    check_not_amounts,
    doubt_labels,
)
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

_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII)
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?", re.ASCII)
#: Three zeros are left alone, since they may be thousands.
_WHOLE_WITH_ZEROS = r"^\+?(-?(?:0|[1-9]\d*))[.,](?:00?|0{4,})$"
#: Other ways to count time: the least and greatest count taken for one, the count at the start of
#: 1970, and microseconds a count.
_COUNTS = {
    "a spreadsheet's day numbers, counted from 1900": (3_000, 80_000, 25_569, 86_400e6),
    "seconds since 1970": (1e8, 5e9, 0, 1e6),
    "milliseconds since 1970": (1e11, 5e12, 0, 1e3),
}


@dataclass
class NumberReader:
    """Converts the number columns of one file, learning its decimal mark on the way.

    A value such as 1,234 fits both marks. It is read as the user says, else as the rest of its
    column shows, else as the other columns show, else as the first file was. Failing all that,
    a point is a decimal point unless cells are separated by semicolons, and the rest is refused.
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
        """Convert some columns, each under its name in this file."""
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
        """Refuse another currency, and say where 12.5 and 12.5% may have been confused."""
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
    """Return a sheet's true numbers, which no decimal mark concerns."""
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
            "is a number with a unit. Remove the unit, or on the first learn pass --number to "
            "ignore it or --category to keep it."
        )
    return (
        "is not a number. Correct it, pass it to --blank if it means a missing value, or on the "
        "first learn pass the column to --category."
    )


def checked_weights(piece: Piece, name: str, numbers: pl.Series) -> np.ndarray:
    """Refuse, by its row, a weight that is blank or negative."""
    if numbers.null_count() or numbers.is_nan().any():
        row = piece.rows[numbers.fill_nan(None).is_null().arg_true()[0]]
        raise InputError(f"{piece.file}, row {row}, column {name!r}: the weight is blank.")
    if (negative := numbers < 0).any():
        piece.refuse(name, negative, "is a negative weight.")
    return numbers.to_numpy()


def read_dates(
    piece: Piece, name: str, given: str | None, remembered: str | None, remarks: list[str]
) -> tuple[pl.Series, str | None]:
    """Convert a column to UTC moments. Also return the order of day and month, if it mattered.

    The order is the one `given`, else the one that the cells show, else the one `remembered`.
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
        fault = f"is not a date{like}. Correct it, or pass it to --blank if it means none."
        piece.refuse(name, faulty, fault)
    return found, order


def category_text(cells: pl.Series, verbatim: bool = False, digits: int = 0) -> pl.Series:
    """Spell categories so that 1 and 1.0 are the same one. A question mark is a blank.

    >>> category_text(pl.Series(["1.0", "007", "NA", "?"])).to_list()
    ['1', '007', 'NA', None]
    """
    text = cells.cast(pl.String)
    if cells.dtype == pl.Boolean:
        return text.str.to_titlecase()
    if not verbatim:
        text = text.str.replace(_WHOLE_WITH_ZEROS, "$1")
    if digits:
        text = text.str.zfill(digits).zip_with(text.str.contains(r"^\d+$").fill_null(False), text)
    return only(text, text != "?")


def label_text(cells: pl.Series) -> pl.Series:
    """Spell labels like categories, and +1 like 1."""
    return category_text(cells).str.replace(r"^\+([1-9]\d*)$", "$1")


def id_text(cells: pl.Series) -> pl.Series:
    """Spell ids exactly. Only where a file's own type made floats of them is 1.0 the same as 1."""
    return category_text(cells) if cells.dtype.is_float() else cells.cast(pl.String)


def _likeness(label: str) -> str | float:
    """Reduce a label to what a slip of the hand, or a spreadsheet, would leave unchanged."""
    bare = label.removesuffix(".") or label
    is_short_number = len(bare) < 16 and _NUMBER.fullmatch(bare)
    return float(bare.replace(",", ".")) if is_short_number else bare.casefold()


def missing_labels(text: pl.Series, classes: Iterable[str]) -> list[str]:
    """List the labels that are words for a missing one. Among numbers, so is "NA"."""
    labels = set(text.drop_nulls().unique()) - set(classes)
    missing = {label for label in labels if re.fullmatch(MISSING_LABEL, label)}
    others = {*labels, *classes} - missing - {"NA"}
    if "NA" in labels and len(others) > 1 and all(map(_NUMBER.fullmatch, others)):
        missing.add("NA")
    return sorted(missing)


class Labels:
    """The labels met so far, against which each new one is checked.

    Parameters
    ----------
    classes : iterable
        A model's classes.
    strict : bool
        Whether a doubtful label is refused, and not only remarked on.
    """

    def __init__(self, classes: Iterable[Any] = (), strict: bool = False) -> None:
        classes = list(classes)
        names = [as_text(label) for label in classes]
        self._strict, self._are_text = strict, any(isinstance(c, str) for c in classes)
        spellings = label_text(tidy(pl.Series(names, dtype=pl.String))).to_list()
        self._known = dict(zip(spellings, names, strict=True)) | {name: name for name in names}
        self._alike = {_likeness(name): name for name in names}

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(self._known.values()))

    def admit(
        self, piece: Piece, similar: str | None, declared: bool, remarks: list[str]
    ) -> pl.Series:
        """Check a piece's one column of labels, and return it in the known spellings."""
        name, classes = piece.cells.columns[0], self.classes
        text = piece.column(name)
        counts = dict(text.drop_nulls().alias("label").value_counts().iter_rows())
        new = [x for x in text.drop_nulls().unique(maintain_order=True) if x not in self._known]
        if not declared and len(new) > len(classes):
            _check_discrete(piece, counts, new[0])
        # The estimators take many numbers for an amount, unless they come as text.
        self._are_text |= declared and not classes and len(new) > FEW_NUMBERS
        if len(new) + len(classes) > MAX_CLASSES:
            raise InputError(
                f"{piece.file}, column {name!r}: the labels exceed the limit of "
                f"{MAX_CLASSES:,} classes. Is this the right --target?"
            )
        for label in new:
            self._known[label] = self._twin(piece, label, similar)
        if new and similar != "keep":
            self._question(piece, counts, classes, similar == "merge", remarks)
        changes = {label: self._known[label] for label in counts if self._known[label] != label}
        return text.replace(changes) if changes else text

    def _twin(self, piece: Piece, label: str, similar: str | None) -> str:
        twin, name = self._alike.setdefault(_likeness(label), label), piece.cells.columns[0]
        is_truth = label.casefold() in ("true", "false")  # each program has its own case
        if twin != label and similar is None and not is_truth:
            piece.refuse(
                name,
                piece.column(name) == label,
                f"is nearly the known label {quoted(twin)}. Pass --similar-labels merge if "
                "they are one class, or --similar-labels keep if they are two.",
            )
        return label if similar == "keep" else self._known.get(twin, twin)

    def _question(
        self, piece: Piece, counts: dict[str, int], old: list[str], merge: bool, remarks: list[str]
    ) -> None:
        name, merged = piece.cells.columns[0], Counter[str]()
        for label in sorted(counts):
            merged[self._known[label]] += counts[label]
        for number, (label, reason, twin) in enumerate(doubt_labels(merged, old)):
            if merge and twin and "spelling" in reason:
                self._known |= {each: twin for each, to in self._known.items() if to == label}
                remarks.append(f"{piece.file}: the label {quoted(label)} is read as {twin!r}.")
            elif self._strict or number < 5:
                fault = f"{reason}. Correct it, or pass --similar-labels keep if it is a class."
                described = piece.describe(name, piece.column(name) == label, fault)
                if self._strict:
                    raise InputError(described)
                remarks.append(described)

    def values(self, text: pl.Series) -> np.ndarray:
        """Return admitted labels with the type that Python would give them, or the model has."""
        if text.null_count():  # pending ones are None
            labels = np.full(len(text), None)
            labels[text.is_not_null().to_numpy()] = self.values(text.drop_nulls()).tolist()
            return labels
        distinct = text.unique().to_list()
        if not self._are_text and set(self.classes) <= {"True", "False"}:
            return (text == "True").to_numpy()
        if not self._are_text and all(map(_WHOLE.fullmatch, self.classes)):
            return text.cast(pl.Int64).to_numpy()
        # Objects, because NumPy's own text would give every row the room of the longest label.
        return np.array(distinct, dtype=object)[text.cast(pl.Enum(distinct)).to_physical()]


def _check_discrete(piece: Piece, counts: dict[str, int], first: str) -> None:
    labels = pl.Series(list(counts))
    both = readings(labels)
    numbers = both["point"].fill_null(both["comma"]).to_numpy()
    is_number = np.isfinite(numbers)
    if is_number.mean() < 0.9 or labels.str.contains(r"^0\d").any():
        return
    distinct, codes = np.unique(numbers[is_number], return_inverse=True)
    sizes = np.bincount(codes, np.array(list(counts.values()))[is_number])
    name = piece.cells.columns[0]
    where = piece.describe(name, piece.column(name) == first, "is in a column that")
    check_not_amounts(
        distinct, sizes, where, "pass --task regression", "pass the column to --category"
    )
