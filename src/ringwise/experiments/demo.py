"""The demo's data: invented customers of a phone company, of whom a few cancel each month."""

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
    months = {name: _customers(number) for number, name in enumerate(MONTHS)}
    months[BAD_MONTH] = months[BAD_MONTH].with_columns(pl.lit("no").alias(TARGET))
    return months, _customers(len(MONTHS))


def spoilt(table: pl.DataFrame) -> pl.DataFrame:
    """Simulate a faulty export: bills are in cents, and the payment method is missing."""
    return table.drop(TARGET).with_columns((pl.col("bill") * 100).round(), payment=None)


def _customers(month: int) -> pl.DataFrame:
    random = np.random.default_rng(month)
    plan, payment, region = (
        random.integers(len(n), size=_ROWS) for n in (_PLANS, _PAYMENTS, _REGIONS)
    )
    tenure, calls = random.geometric(1 / 24, _ROWS), random.negative_binomial(1, 0.5, _ROWS)
    gigabytes, price = random.gamma(2, 4, _ROWS), np.array([*_PLANS.values()])[plan]
    bill = (price + gigabytes * np.where(plan == 3, 0.1, 1.1)) * random.lognormal(0, 0.12, _ROWS)
    odds = -5.4 + 0.7 * np.minimum(calls, 6) + 1.6 * (tenure < 7) + 1.8 * np.log(bill / price)
    odds += np.array([*_PAYMENTS.values()])[payment] + 0.12 * month * (region == 1)
    return pl.DataFrame(
        {
            ID: [f"C{month * _ROWS + row:05}" for row in range(_ROWS)],
            "plan": np.array([*_PLANS])[plan],
            "payment": np.array([*_PAYMENTS])[payment],
            "region": np.array(_REGIONS)[region],
            "months_with_us": tenure,
            "support_calls": calls,
            "gigabytes": np.where(random.random(_ROWS) < 0.05, np.nan, gigabytes.round(1)),
            "bill": bill.round(2),
            TARGET: np.where(odds + random.logistic(size=_ROWS) > 0, POSITIVE, "no"),
        },
        nan_to_null=True,
    )
