"""Step-by-step running means against a plain recomputation, and the timeline."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringwise.log.lags.running import RunningMeans
from ringwise.log.lags.timeline import Timeline, date_ranges

HALF_LIVES = (2.0, 8.0)
ROW = st.tuples(
    st.integers(0, 4), st.just(np.nan) | st.integers(-99, 99), st.sampled_from([0, 1, 2.5])
)
BATCHES = st.lists(st.tuples(st.integers(1, 3), st.lists(ROW, max_size=8)), min_size=1, max_size=6)


def stepwise(batches):
    means, time = RunningMeans.empty(HALF_LIVES, 1), 0
    for gap, rows in batches:
        keys, values, weights = np.array(rows, float).reshape(-1, 3).T
        means = means.updated(time := time + gap, keys.astype(np.uint64), values[:, None], weights)
    return means


def recomputed(batches, key):
    """Return the time last seen, the count, the last value and the means of one entity."""
    times = np.cumsum([gap for gap, _ in batches])
    own = [
        (t, v, w)
        for t, (_, rows) in zip(times, batches, strict=True)
        for k, v, w in rows
        if k == key != 0 and w
    ]
    if not own:
        return [np.nan] * 5
    time, value, weight = np.array(own).T
    seen, count = time.max(), np.sum(0.5 ** ((time.max() - time) / 8))
    time, value, weight = (each[~np.isnan(value)] for each in (time, value, weight))
    if not len(time):
        return [seen, count, np.nan, np.nan, np.nan]
    decays = [time == time.max(), *(0.5 ** (-time / half_life) for half_life in HALF_LIVES)]
    return [seen, count, *(np.average(value, weights=weight * decay) for decay in decays)]


@given(BATCHES)
def test_updates_equal_a_plain_recomputation(batches):
    found = stepwise(batches).lookup(np.arange(6, dtype=np.uint64))
    side_by_side = np.hstack([found.seen, found.n_rows, found.last, found.means[:, :, 0]])
    expected = [recomputed(batches, key) for key in range(6)]
    np.testing.assert_allclose(side_by_side, expected, rtol=1e-5, atol=1e-4)


def test_the_order_of_rows_does_not_change_a_bit():
    rows = [(1, value, 1) for value in (1e16, 1.0, -1e16, 3.0, 1e-3)]
    one, other = (stepwise([(1, each)]).values for each in (rows, rows[::-1]))
    np.testing.assert_array_equal(one, other)


def days(*dates):
    moments = np.array(dates, "datetime64[D]")
    return np.where(np.isnat(moments), np.nan, moments.astype(float))[:, None]


def timeline(*batches):
    result = Timeline()
    for dates in batches:
        result = result.extended(date_ranges(dates))
    return result


def every_day(first, stop):
    return days(*np.arange(first, stop, dtype="datetime64[D]"))


@pytest.mark.parametrize(
    ("batches", "period", "asked", "ahead"),
    [
        (
            [days("2025-11-01"), days("2025-12-01"), days("2026-01-01")],
            "month",
            ["2025-12-01", "2026-01-01", "2026-02-01", "2026-07-01", "NaT"],
            [-1, 0, 1, 6, 1],
        ),
        (
            [every_day("2026-01-01", "2026-02-01"), every_day("2026-02-01", "2026-03-01")],
            "month",
            ["2026-02-28", "2026-03-01", "2026-03-31", "2026-04-01"],
            [0, 1, 1, 2],
        ),
        (
            [every_day("2026-01-05", "2026-01-12"), every_day("2026-01-12", "2026-01-19")],
            "week",
            ["2026-01-11", "2026-01-18", "2026-01-19", "2026-01-25", "2026-01-26"],
            [-1, 0, 1, 1, 2],
        ),
        ([days("2025-03-31"), days("2025-06-30")], "quarter", ["2025-09-30", "2025-12-31"], [1, 2]),
        (
            [every_day("2020-01-01", "2021-01-01")] * 3,
            "batch",
            ["2020-05-05", "2030-01-01"],
            [1, 1],
        ),
    ],
    ids=["first days", "daily rows", "weeks", "quarter ends", "dates that do not advance"],
)
def test_dates_say_how_far_ahead_rows_lie(batches, period, asked, ahead):
    line = timeline(*batches)
    assert line.period_name == period
    assert (line.times_of(days(*asked)) - line.newest).tolist() == ahead


def test_a_month_without_a_batch_counts_as_a_period():
    line = timeline(*(days(f"2026-{month:02}-01") for month in (1, 2, 5, 6)))
    assert (line.times.tolist(), line.season) == ([0, 1, 4, 5], 12)
