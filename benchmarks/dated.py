"""Eight business tables, against tuned boosting retrained on everything

Each period of a table is a batch. At five checkpoints, evenly spaced from a third of the way to the
last period, each method has learned all earlier periods and predicts that one. A table's figure is
the mean over its checkpoints, with probabilities clipped at 0.0001; AUC is the mean over classes.
Ringwise gets the raw columns, and its figures are the mean of two seeds. The peers get text as
categories and each date as its day, month, weekday and hour; `benchmarks/peers/tuned.py` has their
settings. They stop boosting on the newest period and are then refitted on everything.

Cost is processor time on one thread: one such retraining at a checkpoint, against the mean of our
updates from the first checkpoint on. Across tables, ratios are geometric means. The defaults were
chosen with these tables in view. The peers' answers are kept in `benchmarks/.peers/answers`; delete
them to time the peers again.
"""

import time

import numpy as np
import polars as pl

from benchmarks.common import line
from benchmarks.protocol import auc, geometric_mean, log_loss, tables
from ringwise import AdaptiveClassifier

PEERS = {"lightgbm": "tuned LightGBM", "catboost": "CatBoost"}
SEEDS = (0, 1)


def figures(table, runs):
    """Return log loss, AUC and seconds, each the mean over `runs`."""
    each = [(table.mean(log_loss, run), table.mean(auc, run), run.seconds) for run in runs]
    return np.mean(each, axis=0)


def replayed(table, seed):
    model = AdaptiveClassifier(random_state=seed, n_jobs=1)
    return table.replay(model, AdaptiveClassifier.predict_proba)


def wide_tables():
    """Time one fit of 2,000 rows and 200 columns of ten values each: as text, and as numbers."""
    random = np.random.default_rng(0)
    X = pl.DataFrame(random.integers(10, size=(2_000, 200)))
    y, times = (X[:, 0] + X[:, 1] + random.integers(6, size=2_000) > 11).to_numpy(), []
    for frame in X.select(pl.all().cast(pl.String) + "th"), X.cast(pl.Float64):
        start = time.process_time()
        AdaptiveClassifier(random_state=0, n_jobs=1).fit(frame, y)
        times.append(time.process_time() - start)
    work, met = "Learn 200 text columns", times[0] <= 3 * times[1]
    return line(work, "itself on 200 of numbers", *times, "s", "at most 3x", met)


def run():
    ours, theirs = [], {peer: [] for peer in PEERS}
    for table in tables("dated"):
        if not ours:
            AdaptiveClassifier().fit(*table.batch(0)).partial_fit(*table.batch(1))  # loads kernels
        ours.append(own := figures(table, [replayed(table, seed) for seed in SEEDS]))
        for peer in PEERS:
            theirs[peer].append(figures(table, [table.peer(peer)]))
        peer = min(PEERS, key=lambda peer: theirs[peer][-1][0])
        best, name = theirs[peer][-1], table.name.replace("_", " ")
        met = own[0] <= 1.01 * best[0]
        yield line(f"Log loss, {name}", PEERS[peer], own[0], best[0], "nats", "within 1%", met)
        yield line(f"AUC, {name}", PEERS[peer], own[1], best[1], "points", "", None)
    loss, area, seconds = np.transpose(ours)
    for peer, name in PEERS.items():
        their_loss, their_area, their_seconds = np.transpose(theirs[peer])
        pair, most = (
            (geometric_mean(loss), geometric_mean(their_loss)),
            1 - 0.005 * (peer == "lightgbm"),
        )
        target = "lower" if most == 1 else "0.5% lower"
        yield line("Log loss, all", name, *pair, "nats", target, pair[0] <= most * pair[1])
        pair = area.mean(), their_area.mean()
        yield line("AUC, all", name, *pair, "points", "0.3 higher", pair[0] >= pair[1] + 0.3)
        pair = geometric_mean(seconds), geometric_mean(their_seconds)
        verdict = ("half", 2 * pair[0] <= pair[1]) if peer == "lightgbm" else ("", None)
        yield line("Cost of an update", name, *pair, "s", *verdict)
    yield wide_tables()
