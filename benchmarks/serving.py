"""Predicting business tables, against tuned LightGBM

Both have learned a table up to its middle checkpoint, and use one thread. They go from a raw pandas
frame to probabilities: up to 20,000 later rows, or one. LightGBM's categories are made beforehand,
and its time includes only deriving the parts of dates. Ratios are geometric means over the eight
tables. The small models have learned a random sample of those rows, in four batches. For
categories, the model has learned 300,000 generated rows.
"""

import numpy as np
import polars as pl

from benchmarks.common import faster, in_turn, line
from benchmarks.peers.tuned import prepared, stopped_lightgbm
from benchmarks.protocol import geometric_mean, tables
from ringwise import AdaptiveClassifier

PEER = "tuned LightGBM"


def times(table, n_learned=None):
    """Return our time and the peer's for many rows, and then for one."""
    step = table.checkpoints[2]
    n_rows, X = np.searchsorted(table.periods, step), table.X.to_pandas()
    rows = np.sort(np.random.default_rng(0).permutation(n_rows)[:n_learned])
    y, coded = table.y[rows], prepared(X)
    periods = np.arange(len(y)) * 4 // len(y) if n_learned else table.periods[rows]
    model = AdaptiveClassifier(random_state=0, n_jobs=1).fit(X.iloc[rows], y, periods)
    peer = stopped_lightgbm(coded.iloc[rows], y, periods == periods[-1])[1].fit(coded.iloc[rows], y)
    dates = X.select_dtypes("datetime")

    def pair(size, rounds):
        raw, ready, own = (each[n_rows : n_rows + size] for each in (X, coded, dates))
        works = [
            lambda: model.predict_proba(raw),
            lambda: (prepared(own), peer.predict_proba(ready)),
        ]
        return in_turn(works, rounds)

    return *pair(20_000, 7), *pair(1, 51)


def one_row_among(n_categories):
    random = np.random.default_rng(0)
    codes, x = random.integers(n_categories, size=300_000), random.normal(size=300_000)
    X = pl.DataFrame({"x": x, "shop": "s" + pl.Series(codes).cast(pl.String)})
    y = x + np.sin(codes) + random.normal(size=300_000) > 0
    model = AdaptiveClassifier(random_state=0, n_jobs=1).fit(X, y, np.arange(300_000) // 60_000)
    return lambda: model.predict_proba(X[:1])


def run():
    figures = list(map(geometric_mean, np.transpose(list(map(times, tables("dated"))))))
    yield faster("Many rows", PEER, *figures[:2], 1)
    yield faster("One row", PEER, *figures[2:], 2)
    for n_rows in (500, 3_000):
        small = np.array([times(table, n_rows)[:2] for table in tables("dated")])
        (ours, theirs), work = map(geometric_mean, small.T), f"Many rows, {n_rows:,} rows learned"
        yield line(work, PEER, ours, theirs, "s", "at most 3x", ours <= 3 * theirs)
    many, few = in_turn([one_row_among(100_000), one_row_among(100)], 101)
    work = "One row, 100,000 categories"
    yield line(work, "itself with 100", many, few, "s", "within a quarter", many <= 1.25 * few)
