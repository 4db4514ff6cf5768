"""Parsing dates, times and periods in their common formats."""

import re
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from typing import Any

import polars as pl

MOMENT = pl.Datetime("us")
MICROSECONDS_A_DAY = 86_400e6

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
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
#: Groups "a" and "b" are the day and the month, in an order that the format leaves open.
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
#: A numbered part of a year: a quarter, half, month, period or week.
_PART = r"(?<![a-z])(?P<unit>q|qtr|quarter|h|m|p|w|wk|cw|kw|week) ?(?P<n>\d\d?)(?!\d)"
_MONTH_NUMBER = r"(?<!\d)(0?[1-9]|1[0-2])(?=[-/._]\d{4}$)|^(0[1-9]|1[0-2])(?=/\d\d$)"


@lru_cache(maxsize=100_000)
def _days(text: str) -> tuple[date | None, date | None]:
    """Parse a day twice: day first, and month first. For most formats the two agree."""
    text = _WEEKDAY.sub("", text.lower())
    match = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if match is None:
        return None, None
    parts = match.groupdict()
    year = _year(parts["y"])
    if "a" in parts:
        return _day(year, parts["b"], parts["a"]), _day(year, parts["a"], parts["b"])
    day = _day(year, parts["m"], parts.get("d", "1"))
    return day, day


def _year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) > 2 else year + (1900 if year >= 69 else 2000)  # as POSIX has it


def _day(year: int, month: str, day: str) -> date | None:
    try:
        return date(year, _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None


def day_readings(text: pl.Series) -> pl.DataFrame:
    """Parse each cell's day in both orders: the columns "dmy" and "mdy", null where it fails."""
    days = text.str.replace(_CLOCK, "")
    distinct = days.drop_nulls().unique()
    schema = {"dmy": pl.Date, "mdy": pl.Date}
    known = pl.DataFrame([_days(day) for day in distinct], schema=schema, orient="row")
    lookup = known.with_columns(day=distinct)
    return days.to_frame("day").join(lookup, on="day", how="left", maintain_order="left")


def share_of_dates(text: pl.Series) -> float:
    """Estimate the share of the cells that are dates. Digits alone do not count as a date."""
    text = text.gather_every(1 + len(text) // 500)
    if not text.str.contains(r"\d\d").any():
        return 0.0
    both = day_readings(text.filter(text.str.contains(r"\D")))
    return both["dmy"].fill_null(both["mdy"]).count() / len(text)


def shown_order(both: pl.DataFrame) -> str | None:
    """Return the order of day and month that parses more cells, or None if they tie."""
    lead = both["dmy"].count() - both["mdy"].count()
    return "dmy" if lead > 0 else "mdy" if lead < 0 else None


def moments(text: pl.Series, days: pl.Series) -> pl.Series:
    """Add the time of day in `text` to the `days` parsed from it. The result is in UTC."""
    return days.cast(MOMENT) + _time_of_day(text)


def as_days(times: pl.Series) -> pl.Series:
    """Convert times to days since 1970, as a `Table` holds them."""
    # NumPy divides exactly. polars would multiply by the reciprocal.
    return pl.Series(times.to_physical().to_numpy() / MICROSECONDS_A_DAY, nan_to_null=True)


def _time_of_day(text: pl.Series) -> pl.Series:
    """Return each cell's time since midnight, minus the offset of its time zone."""

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    by_halves = part("hour") % 12 + 12 * (half == "pm")
    hour = pl.when(half.is_null()).then(part("hour")).otherwise(by_halves)
    zone = (60 * part("hours") + part("minutes")) * pl.when(sign="-").then(-1).otherwise(1)
    seconds = 60 * (60 * hour + part("minute") - zone) + part("second")
    clock = text.str.extract_groups(_CLOCK).struct.unnest()
    return clock.select((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))).to_series()


def in_time_order(names: Iterable[str]) -> list[str]:
    """Sort batch names: dates and periods by the calendar, and numbers by size.

    >>> in_time_order(["Jan-16", "Nov-15"]), in_time_order(["Q1 2025", "2024-Q3"])
    (['Nov-15', 'Jan-16'], ['2024-Q3', 'Q1 2025'])
    >>> in_time_order(["week 10", "week 9"])
    ['week 9', 'week 10']
    """
    names = list(names)
    keys = time_keys(names) or list(map(_natural_key, names))
    return [name for _, name in sorted(zip(keys, names, strict=True))]


def is_earlier(name: str, other: str) -> bool:
    """Tell whether both names are dates or periods, and the first is certainly earlier.

    >>> is_earlier("2026-03", "2026-04"), is_earlier("mar", "apr"), is_earlier("jan", "dec")
    (True, True, False)
    """
    if (name.isdecimal() and len(name) < 6) or not (keys := time_keys([name, other])):
        return False
    if isinstance(keys[0], tuple) and not (keys[0][0] and keys[1][0]):  # the year is unknown
        return bool(keys[0][0] == keys[1][0] and 0 < keys[1][1] - keys[0][1] <= 2)
    return bool(keys[0] < keys[1])


def time_keys(names: list[str]) -> list[Any] | None:
    """Return keys that sort names by time, or None unless all are dates or periods.

    The result is also None if the order depends on whether the day or the month comes first.
    """
    if not names:
        return None
    text = pl.Series(names, dtype=pl.String)
    both = day_readings(text).select("dmy", "mdy")
    if fits := [moments(text, days) for days in both if not days.null_count()]:
        return fits[0].to_list() if fits[0].arg_sort().equals(fits[-1].arg_sort()) else None
    periods = [period for name in names if (period := _period(name.lower()))]
    return periods if len(periods) == len(names) else None


def _period(name: str) -> tuple[int, int] | None:
    """Find the year (0 if absent) and the number of the month, quarter or week in a name."""
    name = re.sub(r"(?<!\d)([1-4])q(?![a-z])", r"q\1 ", name)
    words = [word for word in re.finditer("[a-z]+", name) if word[0] in _MONTHS]
    if len(words) == 1:
        found, number = words[0], _MONTHS[words[0][0]]
    elif part := re.search(_PART, name):
        found, number = part, int(part["n"])
    elif part := re.search(_MONTH_NUMBER, name):
        found, number = part, int(part[0])
    else:
        return None
    numbers = re.findall(r"\d+", f"{name[: found.start()]} {name[found.end() :]}")
    if len(numbers) == 1 and len(words) == 1 and len(numbers[0]) == 1:
        return None  # a day, as in "Jan 5"
    if len(numbers) > 1 or (numbers and len(numbers[0]) not in (2, 4)):
        return None
    return _year(numbers[0]) if numbers else 0, number


def _natural_key(name: str) -> tuple[Any, ...]:
    if re.fullmatch(r"-?\d+(\.\d+)?", name):
        return 0, float(name)
    name = re.sub("[A-Za-z]+", lambda word: f"{_MONTHS.get(word[0].lower(), word[0])} ", name)
    return 1, [
        float(part) if odd % 2 else part for odd, part in enumerate(re.split(r"(\d+)", name))
    ]
