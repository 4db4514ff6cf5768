"""Columns that hold both words and numbers."""

import polars as pl
import pytest

from ringwise.tables.kinds import judge
from ringwise.tables.numbers import readings

SIZES, AMOUNTS = ["6", "7", "7.5", "8", "9", "10", "12"], [f"{n}.25" for n in range(40)]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (SIZES + ["M", "L", "XL"] * 7, "category"),
        (SIZES * 4 + ["M", "L"] * 3, "category"),
        (SIZES * 4 + ["unknown"] * 6, "number"),
        (AMOUNTS + ["refused", "not asked"] * 5, "number"),
    ],
)
def test_sizes_are_categories_and_amounts_with_stray_words_are_numbers(cells, kind):
    assert judge(pl.Series(cells)).kind == kind


def test_full_width_digits_are_numbers():
    wide = "".join(chr(ord(character) + 0xFEE0) for character in "-1,320.05")
    assert readings(pl.Series([wide, "2.5"]))["point"].to_list() == [-1320.05, 2.5]
