"""Reasons

Ringwise and tuned LightGBM learn each dated table up to its first checkpoint. They then explain all
columns of up to 2,000 rows of that period, with `reasons` and with `pred_contrib`. Times are CPU
time per row on one thread, and include Ringwise's choice of reference rows. For 20 of those rows,
shap's permutation explainer is run on Ringwise's model, with 100 background rows and its default
500 evaluations per row.

The wide tables are generated. They have 3,000 rows in three batches, and five of their numeric
columns decide the class. "Naive Bayes experts" stand for any model that is explained from its
predictions alone.
"""

from itertools import pairwise

import numpy as np
import shap
from sklearn.naive_bayes import GaussianNB

from benchmarks.common import cpu_seconds, faster, line
from benchmarks.peers.tuned import SMALL_PERIOD, prepared, stopped_lightgbm
from benchmarks.protocol import tables
from ringwise import AdaptiveClassifier
from ringwise.estimators.base import model_of
from ringwise.tables.table import Table

TIMED_ROWS, COMPARED_ROWS = 2_000, 20


def seconds_per_row(explain, X):
    return cpu_seconds(lambda: explain(X)) / len(X)


def lightgbm_seconds(table, step, rows):
    X, past = prepared(table.X.to_pandas()), table.periods < step
    first = step - 1 - (np.sum(table.periods == step - 1) <= SMALL_PERIOD)
    _, peer = stopped_lightgbm(X[past], table.y[past], table.periods[past] >= first)
    peer.fit(X[past], table.y[past])
    return seconds_per_row(lambda X: peer.predict(X, pred_contrib=True), X.iloc[rows])


def agrees_with_shap(estimator, X, label):
    """Tell for each row whether the column that shap puts first is among our first three."""
    model = model_of(estimator, summarised=True)
    both = Table.concat([model.recent().background, model.schema.read(X)])

    def proba(values):
        return model.ensemble.outputs(Table(np.ascontiguousarray(values), both.levels))[:, label]

    background = shap.utils.sample(both.values[: -len(X)], 100)
    theirs = shap.PermutationExplainer(proba, background, seed=0)(
        both.values[-len(X) :], silent=True
    )
    tops = np.array(model.schema.names)[np.abs(theirs.values).argmax(axis=1)]
    ours = estimator.reasons(X, 3, of=label)["column"].to_numpy().reshape(-1, 3)
    return (ours == tops[:, None]).any(axis=1)


def dated():
    agreed = []
    for table in tables("dated"):
        step = table.checkpoints[0]
        past, rows = table.periods < step, np.flatnonzero(table.periods == step)[:TIMED_ROWS]
        model = AdaptiveClassifier(random_state=0, n_jobs=1)
        model.fit(table.X.filter(past), table.y[past], table.periods[past])
        ours = seconds_per_row(model.reasons, table.X[rows])
        yield faster(
            f"One row, {table.name.replace('_', ' ')}",
            "LightGBM",
            ours,
            lightgbm_seconds(table, step, rows),
            1,
        )
        sample = table.X[rows].sample(COMPARED_ROWS, seed=0)
        agreed += list(agrees_with_shap(model, sample, np.bincount(table.y).argmin()))
    share = 100 * np.mean(agreed)
    yield line(
        "Rows with shap's top column in our top three", None, share, None, "%", "90%", share >= 90
    )


def wide_seconds(expert, n_columns, n_rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(3_000 + n_rows, n_columns))
    y = X[:, :3].sum(axis=1) + X[:, 3] * X[:, 4] + random.logistic(size=len(X)) > 0
    model = AdaptiveClassifier(expert, random_state=0, n_jobs=1)
    model.fit(X[n_rows:], y[n_rows:], np.arange(3_000) // 1_000)
    return seconds_per_row(lambda X: model.reasons(X, 4), X[:n_rows])


def wide():
    for name, expert, n_rows in (
        ("Default experts", None, 500),
        ("Naive Bayes experts", GaussianNB(), 10),
    ):
        wide_seconds(expert, 5, 1)  # loads the kernels
        widths = (50, 500) if expert else (30, 300, 3_000)
        times = {width: wide_seconds(expert, width, n_rows) for width in widths}
        for few, many in pairwise(widths):
            work, met = f"{name}, {many:,} columns", times[many] <= 12 * times[few]
            yield line(work, f"{few} columns", times[many], times[few], "s", "at most 12x", met)


def run():
    yield from wide()
    yield from dated()
