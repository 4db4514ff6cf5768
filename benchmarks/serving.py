"""Answering business tables, against tuned LightGBM

Both have learned a table up to its middle checkpoint, and use one thread. They go from a raw pandas
frame to probabilities: up to 20,000 later rows, or one. LightGBM's categories are made beforehand,
and its time includes only deriving the parts of dates. Ratios are geometric means over the eight
tables. For categories, the model has learned 300,000 generated rows.
"""

import numpy as np
import polars as pl

from benchmarks.common import faster, in_turn, line
from benchmarks.peers.tuned import prepared, stopped_lightgbm
from benchmarks.protocol import geometric_mean, tables
from ringwise import AdaptiveClassifier

PEER = "tuned LightGBM"


def times(table):
    """Return our time and the peer's for many rows, and then for one."""
    step = table.checkpoints[2]
    n_rows, X = np.searchsorted(table.periods, step), table.X.to_pandas()
    y, periods = table.y[:n_rows], table.periods[:n_rows]
    model = AdaptiveClassifier(random_state=0, n_jobs=1).fit(X[:n_rows], y, periods)
    coded = prepared(X)
    peer = stopped_lightgbm(coded[:n_rows], y, periods == step - 1)[1].fit(coded[:n_rows], y)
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
    many, few = in_turn([one_row_among(100_000), one_row_among(100)], 101)
    work = "One row, 100,000 categories"
    yield line(work, "itself with 100", many, few, "s", "within a quarter", many <= 1.25 * few)
