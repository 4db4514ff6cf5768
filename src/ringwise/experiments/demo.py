"""The demo's data: invented customers of a phone company, of whom a few cancel each month.

Customers stay from month to month until they cancel, and new ones take their places. Some signs of
cancelling show only in a customer's history: their usage falls, or their bill jumps.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np
import polars as pl

ID, TARGET, POSITIVE = "customer", "cancelled", "yes"
MONTHS = tuple(f"2025-{month:02}" for month in range(1, 11))
#: This month was exported before its cancellations were entered.
BAD_MONTH = MONTHS[6]

_ROWS = 1_000
_PLANS = {"basic": 12, "family": 34, "student": 9, "unlimited": 45}
_PAYMENTS = {"card": 0.0, "direct debit": -0.8, "invoice": 1.2}
_REGIONS = ("east", "north", "south", "west")


def monthly_customers() -> tuple[dict[str, pl.DataFrame], pl.DataFrame]:
    """Return a labelled table for each month, and one for the month after them."""
    tables = _monthly_tables()
    months = {name: next(tables) for name in MONTHS}
    months[BAD_MONTH] = months[BAD_MONTH].with_columns(pl.lit("no").alias(TARGET))
    return months, next(tables)


def spoilt(table: pl.DataFrame) -> pl.DataFrame:
    """Simulate a faulty export: bills are in cents, and the payment method is missing."""
    return table.drop(TARGET).with_columns((pl.col("bill") * 100).round(), payment=None)


def _monthly_tables() -> Iterator[pl.DataFrame]:
    random = np.random.default_rng(0)
    customers = _new_customers(random, 0, _ROWS, random.geometric(1 / 24, _ROWS))
    n_ever = _ROWS
    for month in count():
        customers = _with_month(random, customers, month)
        is_unmetered = pl.Series(random.random(_ROWS) < 0.05)
        yield customers.select(
            ID,
            "plan",
            "payment",
            "region",
            "months_with_us",
            "support_calls",
            pl.when(~is_unmetered).then(pl.col("gigabytes").round(1)).alias("gigabytes"),
            pl.col("bill").round(2),
            TARGET,
        )
        staying = customers.filter(pl.col(TARGET) != POSITIVE)
        n_new = _ROWS - len(staying)
        new = _new_customers(random, n_ever, n_new, np.ones(n_new, int))
        older = staying.select(new.columns).with_columns(pl.col("months_with_us") + 1)
        customers, n_ever = pl.concat([older, new]), n_ever + n_new


def _new_customers(
    random: np.random.Generator, first: int, n_rows: int, tenure: np.ndarray
) -> pl.DataFrame:
    """Draw customers, with the traits that no file shows: their usual usage and their extras."""
    return pl.DataFrame(
        {
            ID: [f"C{number:05}" for number in range(first, first + n_rows)],
            "plan": random.choice([*_PLANS], n_rows),
            "payment": random.choice([*_PAYMENTS], n_rows),
            "region": random.choice(_REGIONS, n_rows),
            "months_with_us": tenure,
            "support_calls": np.zeros(n_rows, int),
            "usual_gigabytes": random.gamma(4, 3, n_rows),
            "extras": random.gamma(2, 4, n_rows),
        }
    )


def _with_month(random: np.random.Generator, customers: pl.DataFrame, month: int) -> pl.DataFrame:
    """Add one month's calls, usage, bill and outcome."""
    column = {name: cells.to_numpy() for name, cells in customers.to_dict().items()}
    is_restless, is_overcharged = random.random((2, _ROWS)) < [[0.06], [0.06]]
    calls = random.negative_binomial(1, 0.5, _ROWS)
    gigabytes = column["usual_gigabytes"] * random.lognormal(0, 0.08, _ROWS)
    gigabytes *= np.where(is_restless, 0.5, 1)
    bill = np.array([_PLANS[plan] for plan in column["plan"]]) + column["extras"]
    bill += gigabytes * np.where(column["plan"] == "unlimited", 0.1, 0.6)
    bill += is_overcharged * random.uniform(6, 12, _ROWS)
    odds = -5.9 + 0.6 * np.minimum(calls, 6) + 0.3 * np.minimum(column["support_calls"], 6)
    odds += 0.8 * (column["months_with_us"] < 7) + 0.1 * month * (column["region"] == "north")
    odds += 3.4 * is_restless + 3.4 * is_overcharged
    odds += [_PAYMENTS[payment] for payment in column["payment"]]
    outcomes = np.where(odds + random.logistic(size=_ROWS) > 0, POSITIVE, "no")
    return customers.with_columns(
        pl.Series(TARGET, outcomes), support_calls=calls, gigabytes=gigabytes, bill=bill
    )
