"""Dates and times in their usual spellings."""

import re
from datetime import date
from functools import lru_cache

import polars as pl

from ringwise.io.numbers import without_blank_words
from ringwise.io.raw import Piece

MOMENT = pl.Datetime("us")

_NAMES = "january february march april may june july august september october november december"
MONTHS = {
    name[:length]: number for number, name in enumerate(_NAMES.split(), 1) for length in (3, 9)
} | {"sept": 9}

_CLOCK = (
    r"(?i)(?:T|,?\s+)(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)(?::(?<second>[0-6]\d(?:\.\d+)?))?"
    r"\s*(?<half>[ap]m)?\s*(?:Z|UTC|GMT)?(?:(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?$"
)
_YEAR = r"(?P<y>\d{4}|\d\d)"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_MONTH = r"(?P<m>[a-z]{3,9})\.?"
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
#: Groups "a" and "b" are the day and the month, in an order that the spelling does not tell.
_SPELLINGS = [
    re.compile(spelling)
    for spelling in (
        r"(?P<y>\d{4})([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)",
        rf"(?P<a>\d\d?)([-/])(?P<b>\d\d?)\2{_YEAR}",
        r"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?(?P<y>\d{4})",
        r"(?P<d>\d\d)\.(?P<m>\d\d)\.(?P<y>\d\d)",
        rf"{_DAY}\.?[-/ ]?{_MONTH}[-/, ]*{_YEAR}",
        rf"{_MONTH}[-/ ]{_DAY}[-/, ]+{_YEAR}",
        rf"(?P<y>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
        r"(?P<y>(19|20)\d\d)[-/](?P<m>\d\d)",
        r"(?P<m>\d\d?)/(?P<y>(19|20)\d\d)",
        rf"{_MONTH}[- ](?P<y>\d{{4}})",
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
    )
]


@lru_cache(maxsize=100_000)
def _days(text: str) -> tuple[date | None, date | None]:
    """Read a day as if day-first and as if month-first. Most spellings give the same."""
    text = _WEEKDAY.sub("", text.lower())
    match = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if match is None:
        return None, None
    parts = match.groupdict()
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX has it
    if "a" in parts:
        return _day(year, parts["b"], parts["a"]), _day(year, parts["a"], parts["b"])
    day = _day(year, parts["m"], parts.get("d", "1"))
    return day, day


def _day(year: int, month: str, day: str) -> date | None:
    try:
        return date(year, MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None


def _readings(text: pl.Series) -> pl.DataFrame:
    """Return the columns "dmy" and "mdy": each cell's day under that order, or null."""
    days = text.str.replace(_CLOCK, "")
    distinct = days.drop_nulls().unique()
    schema = {"dmy": pl.Date, "mdy": pl.Date}
    known = pl.DataFrame([_days(day) for day in distinct], schema=schema, orient="row")
    lookup = known.with_columns(day=distinct)
    return days.to_frame("day").join(lookup, on="day", how="left", maintain_order="left")


def share_of_dates(text: pl.Series) -> float:
    """Measure how much of some filled cells can be read as dates. Bare digits do not count."""
    text = text.gather_every(1 + len(text) // 500)
    if not text.str.contains(r"\d\d").any():
        return 0.0
    both = _readings(text.filter(text.str.contains(r"\D")))
    return both["dmy"].fill_null(both["mdy"]).count() / len(text)


def read_dates(
    piece: Piece, name: str, given: str | None, remembered: str | None
) -> tuple[pl.Series, str | None]:
    """Convert a column to UTC moments. Also return the order of day and month, if it mattered.

    The order is the one `given`, else the one that the cells show, else the one `remembered`.
    """
    cells = piece.cells[name]
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.cast(MOMENT), None
    text = without_blank_words(cells.cast(pl.String))
    both = _readings(text)
    lead = both["dmy"].count() - both["mdy"].count()
    order = given or ("dmy" if lead > 0 else "mdy" if lead < 0 else remembered)
    if order is None and (doubtful := both["dmy"] != both["mdy"]).any():
        fault = "may start with the day or the month. Pass --date-order dmy or --date-order mdy."
        piece.refuse(name, doubtful, fault)
    days = both[order or "dmy"]
    if (faulty := text.is_not_null() & days.is_null()).any():
        like = " in the order of the others" if order else ""
        fault = f"is not a date{like}. Correct it, or pass it to --blank if it means none."
        piece.refuse(name, faulty, fault)
    return days.cast(MOMENT) + _time_of_day(text), order


def _time_of_day(text: pl.Series) -> pl.Series:
    """Return what to add to each cell's day, taking off the offset of its time zone."""

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    by_halves = part("hour") % 12 + 12 * (half == "pm")
    hour = pl.when(half.is_null()).then(part("hour")).otherwise(by_halves)
    zone = (60 * part("hours") + part("minutes")) * pl.when(sign="-").then(-1).otherwise(1)
    seconds = 60 * (60 * hour + part("minute") - zone) + part("second")
    clock = text.str.extract_groups(_CLOCK).struct.unnest()
    return clock.select((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))).to_series()
