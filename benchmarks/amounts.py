"""Four regression tables, against tuned boosting retrained on everything

This follows [the protocol](#the-protocol), with two seeds. The peers minimise squared error, and
each table's line names the better of them. Intervals are compared with a pair of LightGBM quantile
models. They are also compared with MAPIE's split conformal intervals, around a LightGBM that has
not seen the newest period. The interval score is the width, plus 2 / (1 - coverage) times the
distance by which the true value falls outside. Lower is better.
"""

from functools import partial

import numpy as np

from benchmarks.common import line
from benchmarks.dated import PEERS, SEEDS, dearest
from benchmarks.protocol import Run, geometric_mean, tables
from ringwise import AdaptiveRegressor

COVERAGES = (0.8, 0.9)
INTERVAL_PEERS = {"quantiles": "LightGBM's quantile models", "conformal": "MAPIE"}


def rmse(truth, amounts):
    return np.sqrt(np.mean((amounts - truth) ** 2))


def mae(truth, amounts):
    return np.mean(np.abs(amounts - truth))


def covered(which, truth, bounds):
    lower, upper = bounds[:, :, which].T
    return 100 * np.mean((lower <= truth) & (truth <= upper))


def interval_score(which, truth, bounds):
    lower, upper = bounds[:, :, which].T
    outside = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    return np.mean(upper - lower + 2 / (1 - COVERAGES[which]) * outside)


def replayed(table, seed):
    """Return two runs: of amounts, and of intervals with shape (n_rows, 2, len(COVERAGES))."""

    def ask(model, X):
        return model.predict(X), np.dstack([model.predict_interval(X, c) for c in COVERAGES])

    answers, seconds = table.replay(AdaptiveRegressor(random_state=seed, n_jobs=1), ask)
    return [Run(list(each), seconds) for each in zip(*answers, strict=True)]


def by_table(every, measure, runs):
    """Return a figure for each table. `runs` has a list for each."""
    pairs = zip(every, runs, strict=True)
    return np.array([np.mean([table.mean(measure, run) for run in own]) for table, own in pairs])


def accuracy(every, ours):
    theirs = {peer: [[table.peer(peer)] for table in every] for peer in PEERS}
    own, others = by_table(every, rmse, ours), [by_table(every, rmse, theirs[p]) for p in PEERS]
    for table, figure, *both in zip(every, own, *others, strict=True):
        peer, work = [*PEERS.values()][np.argmin(both)], f"RMSE, {table.name.replace('_', ' ')}"
        yield line(work, peer, figure, min(both), "error", "within 3%", figure <= 1.03 * min(both))
    for peer, name in PEERS.items():
        for work, measure, most in ("RMSE, all", rmse, 0.97), ("MAE, all", mae, 1):
            a, b = (geometric_mean(by_table(every, measure, runs)) for runs in (ours, theirs[peer]))
            yield line(
                work, name, a, b, "error", "as low" if most == 1 else "3% lower", a <= most * b
            )
    costs = [
        [np.mean([run.seconds for run in own]) for own in runs]
        for runs in (ours, theirs["lightgbm"])
    ]
    a, b = map(geometric_mean, costs)
    yield line("Cost of an update", PEERS["lightgbm"], a, b, "s", "half", 2 * a <= b)
    yield dearest(*costs)


def intervals(every, ours):
    for which, coverage in enumerate(COVERAGES):
        share, work = (
            by_table(every, partial(covered, which), ours).mean(),
            f"{coverage:.0%} intervals",
        )
        yield line(
            f"Coverage of {work}",
            None,
            share,
            None,
            "%",
            "within 3",
            abs(share - 100 * coverage) <= 3,
        )
        for peer, name in INTERVAL_PEERS.items():
            theirs = [[table.peer(peer)] for table in every]
            a, b = (
                geometric_mean(by_table(every, partial(interval_score, which), runs))
                for runs in (ours, theirs)
            )
            yield line(f"Score of {work}", name, a, b, "error", "lower", a < b)


def run():
    every = tables("dated-numeric")
    AdaptiveRegressor().fit(*every[0].batch(0)).partial_fit(*every[0].batch(1))  # loads the kernels
    runs = [[replayed(table, seed) for seed in SEEDS] for table in every]
    yield from accuracy(every, [[amounts for amounts, _ in own] for own in runs])
    yield from intervals(every, [[bounds for _, bounds in own] for own in runs])
