"""Numbers as people write them: decimal commas, thousands separators, words for a blank."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from ringwise.io.raw import Piece, only

#: What stands for a missing number or date, in lower case. Among categories these are words.
BLANK_WORDS = (
    "?",
    "na",
    "n/a",
    "#n/a",
    "n.a.",
    "<na>",
    "nan",
    "nat",
    "null",
    "none",
    r"\n",
    "-",
    ".",
)
#: Digits with any separators, and an optional currency sign before or unit after them.
_MEASURE = (
    r"^[+-]?(?<before>\p{Sc}?)\s*[+-]?\d[\d.,]*\s*"
    r"(?<after>[\p{L}\p{Sc}%°][\p{L}/²³.]{0,9})?$"
)

_GROUPED_BY_GAPS = r"^[+-]?\d{1,3}([\s'\u2019]\d{3})+([.,]\d*)?$"
_MARKS = {"point": (".", ","), "comma": (",", ".")}
_TRUTHS = {"true": "1", "false": "0"}


def without_blank_words(cells: pl.Series) -> pl.Series:
    """Make null the text that stands for a missing number or date."""
    return only(cells, ~cells.str.to_lowercase().is_in(BLANK_WORDS))


def units(text: pl.Series) -> pl.Series:
    """Return the unit or currency sign of each cell that is a number with one."""
    parts = text.str.extract_groups(_MEASURE).struct.unnest()
    found = parts["after"].fill_null(parts["before"])
    return found.filter(found != "")


def plain_numbers(cells: pl.Series) -> pl.Series | None:
    """Convert a column that needs no interpretation, as nearly all do; else return None."""
    numbers = cells.cast(pl.Float64, strict=False)
    clean = numbers.null_count() == cells.null_count() and math.isfinite(numbers.sum())
    return numbers if clean else None


def readings(cells: pl.Series, unit: str = "") -> pl.DataFrame:
    """Read text with each decimal mark: the columns "point" and "comma", null where it fails.

    The column "text" is null where the cell is blank.
    """
    text = without_blank_words(cells).str.replace("\u2212", "-", literal=True)
    if unit:
        text = text.str.replace(unit, "", literal=True).str.strip_chars()
    if text.str.to_lowercase().is_in(list(_TRUTHS)).all():
        text = text.str.to_lowercase().replace(_TRUTHS)
    if (gapped := text.str.contains(_GROUPED_BY_GAPS)).any():
        text = text.str.replace_all(r"[\s'\u2019]", "").zip_with(gapped.fill_null(False), text)
    both = {mark: _reading(*signs) for mark, signs in _MARKS.items()}
    return text.to_frame("text").with_columns(**both)


def _reading(mark: str, gap: str) -> pl.Expr:
    whole = rf"(\d*|[1-9]\d{{0,2}}([{gap}]\d{{2,3}})*[{gap}]\d{{3}})"
    fits = pl.col("text").str.contains(rf"^[+-]?{whole}([{mark}]\d*)?([eE][+-]?\d+)?$")
    text = pl.col("text").str.replace_all(gap, "", literal=True).str.replace(",", ".", literal=True)
    return pl.when(fits).then(text.cast(pl.Float64, strict=False))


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
    _shown: dict[str, str] = field(default_factory=dict)

    @property
    def mark(self) -> str | None:
        """The decimal mark of the whole file, if it is known."""
        marks = set(self._shown.values())
        if self.given or len(marks) > 1:
            return self.given
        return marks.pop() if marks else self.remembered

    def read(self, piece: Piece, unit_of: Mapping[str, str]) -> dict[str, pl.Series]:
        """Convert the columns named in `unit_of`, each of which may carry its unit."""
        cells = {name: _text_or_floats(piece, name) for name in unit_of}
        numbers = {name: plain_numbers(column) for name, column in cells.items()}
        text = [name for name, column in cells.items() if column.dtype == pl.String]
        hard = {
            name: readings(cells[name], unit_of[name]) for name in text if numbers[name] is None
        }
        self._observe(hard)
        doubted = any((both["comma"] != both["point"]).any() for both in hard.values())
        doubted |= self.separator == ";" or "comma" in (self.mark, *self._shown.values())
        if doubted and self.separator:  # in a workbook, a point is how we spelled a true number
            pointed = [name for name in text if name not in hard and _has(cells[name], ".")]
            hard |= {name: readings(cells[name]) for name in pointed}
            self._observe(hard)
        cells |= {name: column for name, column in numbers.items() if column is not None}
        return cells | {name: self._choose(piece, name, both) for name, both in hard.items()}

    def _observe(self, hard: Mapping[str, pl.DataFrame]) -> None:
        for name, both in hard.items():
            if lead := both["point"].count() - both["comma"].count():
                self._shown.setdefault(name, "point" if lead > 0 else "comma")

    def _choose(self, piece: Piece, name: str, both: pl.DataFrame) -> pl.Series:
        mark = self.given or self._shown.get(name) or self.mark
        if mark is None:
            doubtful = both["point"] != both["comma"]
            if self.separator != ";":
                doubtful &= both["text"].str.contains(",", literal=True)
            if doubtful.any():
                fault = "may hold a decimal mark or a thousands separator."
                piece.refuse(name, doubtful, f"{fault} Pass --decimal point or --decimal comma.")
        numbers = both[mark or "point"]
        faulty = both["text"].is_not_null() & ~numbers.is_finite().fill_null(False)
        if faulty.any():
            piece.refuse(name, faulty, _fault(both.row(faulty.arg_true()[0], named=True), mark))
        return numbers


def _has(cells: pl.Series, sign: str) -> bool:
    return bool(cells.str.contains(sign, literal=True).any())


def _text_or_floats(piece: Piece, name: str) -> pl.Series:
    cells = piece.cells[name]
    if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        return cells.cast(pl.String)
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
