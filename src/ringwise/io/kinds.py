"""Deciding from its cells what a column holds."""

import re

import polars as pl

from ringwise.io.dates import share_of_dates
from ringwise.io.layout import Column
from ringwise.io.numbers import plain_numbers, readings, units, without_blank_words

#: Fewer filled rows than this say nothing about whether values repeat.
_ENOUGH_ROWS = 20
#: Leading zeros, or more digits than a float keeps.
_CODE = r"^(0\d+|\d{17,})$"
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key)$|^id[\W_])|[a-z](Id|ID)$")


def infer_column(cells: pl.Series) -> Column:
    """Choose a column's kind.

    A column of numbers with a stray word or a unit is still a column of numbers, so that
    converting it names the cell at fault.
    """
    name, filled = cells.name, cells.drop_nulls()
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return Column(name, "unused", "holds lists or bytes")
    if cells.dtype == pl.Categorical:
        return Column(name, "category")
    if cells.dtype == pl.String and plain_numbers(filled) is None:
        filled = without_blank_words(filled).drop_nulls()
        return _infer_text(filled) if len(filled) else Column(name, "blank")
    if not len(filled):
        return Column(name, "blank")
    if cells.dtype.is_temporal():
        return Column(name, "date")
    if cells.dtype == pl.String and filled.str.contains(_CODE).any():
        return _categories(filled, "codes")
    return _numbers(filled.cast(pl.Float64))


def _infer_text(filled: pl.Series) -> Column:
    if share_of_dates(filled) > 0.8:
        return Column(filled.name, "date")
    both = readings(filled)
    numbers = both["point"].fill_null(both["comma"]).alias(filled.name)
    words = filled.filter(numbers.is_null())
    if filled.str.contains(_CODE).any():
        return _categories(filled, "codes")
    if not len(words):
        return _numbers(numbers)
    if _are_strays(words, numbers.drop_nulls()) or _are_measures(filled):
        return Column(filled.name, "number")
    return _categories(filled, "numbers and words" if len(words) < len(filled) else "")


def _are_strays(words: pl.Series, numbers: pl.Series) -> bool:
    """Tell words that slipped in among numbers from a scale like 1, 2, 3, "more"."""
    share = len(words) / (len(words) + len(numbers))
    if share <= 0.1:
        return True
    if words.n_unique() > 3 or not len(numbers):
        return False
    is_scale = numbers.n_unique() <= 5 and (numbers == numbers.round()).all()
    return not is_scale or len(words) == 1


def _are_measures(filled: pl.Series) -> bool:
    """Tell amounts like "12 kg" from a few categories like "36 months"."""
    if filled.n_unique() <= min(10, len(filled) / 2) or len(filled) < 3:
        return False
    found = units(filled)
    return len(found) >= len(filled) / 2 and found.n_unique() <= 3


def commonest_unit(cells: pl.Series) -> str:
    """Return the unit or currency sign that most of a column's numbers carry, if any does."""
    return min(units(cells).mode(), default="") if cells.dtype == pl.String else ""


def _numbers(numbers: pl.Series) -> Column:
    may_count = len(numbers) >= _ENOUGH_ROWS and numbers[1] - numbers[0] == 1
    if may_count and (numbers.diff() == 1).all():
        return Column(numbers.name, "unused", "counts the rows")
    if _is_named_id(numbers) and (numbers == numbers.round()).all():
        return Column(numbers.name, "unused", "looks like an id")
    return Column(numbers.name, "number")


def _is_named_id(filled: pl.Series) -> bool:
    return bool(_ID_NAME.search(filled.name)) and filled.n_unique() >= max(5, 0.9 * len(filled))


def _categories(filled: pl.Series, remark: str) -> Column:
    distinct, n_rows = filled.n_unique(), len(filled)
    seldom_repeat = distinct >= (0.7 if distinct > 100 else 0.95) * n_rows
    if _is_named_id(filled) or (n_rows >= _ENOUGH_ROWS and seldom_repeat):
        wordy = filled.str.contains(r"\p{L}\W* \W*\p{L}").sum() > n_rows / 2
        reason = "looks like names or free text" if wordy else "looks like an id"
        return Column(filled.name, "unused", reason)
    return Column(filled.name, "category", remark)
