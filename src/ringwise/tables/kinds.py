"""Inferring the kind of a column of text, for files and frames alike."""

from typing import NamedTuple

import polars as pl

from ringwise.tables.cells import Kind
from ringwise.tables.columns import Column
from ringwise.tables.dates import as_days, day_readings, moments, share_of_dates, shown_order
from ringwise.tables.numbers import (
    in_doubt,
    plain_numbers,
    readings,
    shown_mark,
    signs,
    units,
    without_blank_words,
)

#: Digits that are a code: with leading zeros, too long for a float, or like 12E4.
_CODE = r"^(0\d+|\d{17,}|\d\d+E\d+)$"
CODE_WITH_POINT = r"^0\d+\.\d+$"
#: A column of several words and at most this many distinct numbers, which repeat, is categorical.
_MOST_SIZES = 30


class Verdict(NamedTuple):
    """A column's inferred kind, with the reason if that is not obvious."""

    kind: Kind
    remark: str = ""


def judge(text: pl.Series) -> Verdict:
    """Infer the kind of a column of trimmed text.

    A numeric column with a stray word or a unit still counts as numeric. Converting it then gives
    an error that names the faulty cell.

    >>> [judge(pl.Series(c)).kind for c in (["1,5", "NA"], ["007", "12"], ["3 Jan 2026"], ["-"])]
    ['number', 'category', 'date', 'blank']
    """
    filled = text.drop_nulls()
    if not (plain := plain_numbers(filled) is not None):
        filled = without_blank_words(filled).drop_nulls()
    if not len(filled):
        return Verdict("blank")
    if not plain and share_of_dates(filled) > 0.8:
        return Verdict("date")
    if _are_codes(filled):
        return Verdict("category", "codes")
    if plain:
        return Verdict("number")
    both = readings(filled)
    numbers = both["point"].fill_null(both["comma"])
    words = filled.filter(numbers.is_null())
    if _are_strays(words, numbers.drop_nulls(), filled) or _are_measures(filled):
        return Verdict("number")
    return Verdict("category", "numbers and words" if len(words) < len(filled) else "")


def _are_codes(filled: pl.Series) -> bool:
    if not filled.str.contains(f"{_CODE}|{CODE_WITH_POINT}").any():
        return False
    # Numbers padded to a fixed width, such as 038.10, look like codes but seldom repeat.
    decimals = filled.str.extract(r"(\.\d+)$").str.len_bytes()
    padded = decimals.n_unique() == 1 and filled.n_unique() > len(filled) / 2
    return bool(filled.str.contains(_CODE).any()) or not padded


def _are_strays(words: pl.Series, numbers: pl.Series, filled: pl.Series) -> bool:
    """Return whether the words are stray entries in a column of numbers.

    They are not if the column is a scale like 1, 2, 3, "more", or holds sizes like 8, 10, M, L.
    """
    if len(words) <= 0.1 * len(filled):
        return True
    is_mostly_words = words.n_unique() > 1 and len(words) > len(numbers)
    if words.n_unique() > 3 or is_mostly_words or not len(numbers):
        return False
    if words.n_unique() > 1 and numbers.n_unique() <= min(_MOST_SIZES, len(numbers) / 2):
        return False
    is_round = (numbers == numbers.round()).all() or signs(filled).count()
    return not (numbers.n_unique() <= 5 and is_round) or len(words) == 1


def _are_measures(filled: pl.Series) -> bool:
    """Tell measurements such as "12 kg" from a few categories such as "36 months"."""
    if filled.n_unique() <= min(10, len(filled) / 2) or len(filled) < 3:
        return False
    found = units(filled)
    return len(found) >= len(filled) / 2 and found.n_unique() <= 3


def convert(
    text: pl.Series, column: Column, decimal: str | None = None
) -> tuple[pl.Series, pl.Series]:
    """Read text as numbers, or as days since 1970. Also mark the cells that cannot be read.

    The decimal mark and the order of day and month are those that the cells show. If they show
    none, `decimal` and the column's `date_order` decide. Without those, a cell that can be read in
    two ways is marked.
    """
    text = without_blank_words(text)
    if column.kind == "date":
        both = day_readings(text)
        chosen = shown_order(both) or column.date_order
        unclear = (both["dmy"] != both["mdy"]) & (chosen is None)
        values = as_days(moments(text, both[chosen or "dmy"]))
    else:
        both = readings(text, column.unit)
        chosen = shown_mark(both) or decimal
        unclear = in_doubt(both) & (chosen is None)
        if column.sign:
            unclear |= signs(text) != column.sign
        values = both[chosen or "point"]
    return values, (text.is_not_null() & values.is_null()) | unclear.fill_null(False)
