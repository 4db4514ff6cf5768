"""Parsing numbers as people and accounting programs write them."""

import math

import polars as pl

#: Words for a missing number or date, in lower case. In a categorical column they are values.
BLANK_WORDS = (
    *("?", "-", "--", "\u2013", "\u2014", ".", r"\n"),
    *("na", "n/a", "#n/a", "n.a.", "<na>", "nan", "nat", "null", "none"),
)
#: Digits with any separators, and an optional currency sign before or unit after them.
_MEASURE = (
    r"^[+-]?(?<before>\p{Sc}?)\s*[+-]?\d[\d.,]*\s*"
    r"(?<after>[\p{L}\p{Sc}%°][\p{L}/²³.]{0,9})?$"
)
_CURRENCY = (
    r"(?:US|AU|CA|NZ|HK|[ACRS])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL"
)
_CODES_OF_SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_GROUPED_BY_GAPS = r"^[+-]?\d{1,3}([\s'\u2019]\d{3})+([.,]\d*)?(e-2)?$"
_MARKS = {"point": (".", ","), "comma": (",", ".")}
_TRUTHS = {"true": "1", "false": "0"}
#: The wide digits and signs that East Asian keyboards type.
_FULL_WIDTH = {chr(ord(character) + 0xFEE0): character for character in "0123456789.,+-%()"}
#: In order, these turn $(12.50), 12.50- €, $ - and 12% into plain numbers.
_ACCOUNTING = (
    (rf"^(?:{_CURRENCY})\s*-+$|^-+\s*(?:{_CURRENCY})$", "0"),
    (rf"^([(+-]?)\s*(?:{_CURRENCY})\s*", "$1"),
    (rf"\s*(?:{_CURRENCY})\s*([)-]?)$", "$1"),
    (r"^\(\s*([\d.,][^()]*?)\s*\)(%?)$", "-$1$2"),
    (r"^(\d.*\d)\s?-$", "-$1"),
    (r"^([+-])\s+", "$1"),
    (r"(\d)\s*%$", "${1}e-2"),
)


def only(cells: pl.Series, wanted: pl.Series) -> pl.Series:
    """Replace the cells that are not `wanted` with null."""
    if wanted.all():
        return cells
    return cells.zip_with(wanted.fill_null(False), pl.Series([None], dtype=cells.dtype))


def without_blank_words(cells: pl.Series) -> pl.Series:
    """Replace words for a missing number or date, such as "N/A", with null."""
    return only(cells, ~cells.str.to_lowercase().is_in(BLANK_WORDS))


def units(text: pl.Series) -> pl.Series:
    """Return the unit or currency sign of each cell that is a number with one."""
    parts = text.str.extract_groups(_MEASURE).struct.unnest()
    found = parts["after"].fill_null(parts["before"])
    return found.filter(found != "")


def signs(text: pl.Series) -> pl.Series:
    """Return each cell's currency or percent sign, or null."""
    return text.str.extract(f"({_CURRENCY}|%)").replace(_CODES_OF_SIGNS)


def plain_numbers(cells: pl.Series) -> pl.Series | None:
    """Convert a column if all its cells are plain numbers. Otherwise return None."""
    numbers = cells.cast(pl.Float64, strict=False)
    clean = numbers.null_count() == cells.null_count() and math.isfinite(numbers.sum())
    return numbers if clean else None


def readings(cells: pl.Series, unit: str = "") -> pl.DataFrame:
    """Parse text with each decimal mark: the columns "point" and "comma", null where it fails.

    The column "text" is null where the cell is blank. The text `unit` is ignored.

    >>> readings(pl.Series(["($1,200.50)", "12.5%", "3.25-"]))["point"].to_list()
    [-1200.5, 0.125, -3.25]
    """
    text = without_blank_words(cells).str.replace("[\u2212\u2013]", "-")
    if unit:
        text = text.str.replace(unit, "", literal=True).str.strip_chars()
    if text.str.to_lowercase().is_in(list(_TRUTHS)).all():
        text = text.str.to_lowercase().replace(_TRUTHS)
    if text.str.contains(r"[^0-9.,-]|-$").any():
        text = text.str.replace_many(_FULL_WIDTH)
        for spelling, plain in _ACCOUNTING:
            text = text.str.replace(spelling, plain)
    if (gapped := text.str.contains(_GROUPED_BY_GAPS)).any():
        text = text.str.replace_all(r"[\s'\u2019]", "").zip_with(gapped.fill_null(False), text)
    both = {mark: _reading(*pair) for mark, pair in _MARKS.items()}
    return text.to_frame("text").with_columns(**both)


def _reading(mark: str, gap: str) -> pl.Expr:
    whole = rf"(\d*|[1-9]\d{{0,2}}([{gap}]\d{{2,3}})*[{gap}]\d{{3}})"
    fits = pl.col("text").str.contains(rf"^[+-]?{whole}([{mark}]\d*)?([eE][+-]?\d+)?$")
    text = pl.col("text").str.replace_all(gap, "", literal=True).str.replace(",", ".", literal=True)
    return pl.when(fits).then(text.cast(pl.Float64, strict=False))


def shown_mark(both: pl.DataFrame) -> str | None:
    """Return the decimal mark that parses more of the `readings`, or None if they tie."""
    lead = both["point"].count() - both["comma"].count()
    return "point" if lead > 0 else "comma" if lead < 0 else None


def in_doubt(both: pl.DataFrame) -> pl.Series:
    """Mark the `readings` such as 1,234, whose comma may be a decimal or a thousands mark."""
    differ = both["point"] != both["comma"]
    return (differ & both["text"].str.contains(",", literal=True)).fill_null(False)
