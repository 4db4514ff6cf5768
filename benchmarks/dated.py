"""Eight business tables, against tuned boosting retrained on everything

This follows [the protocol](#the-protocol), with two seeds. Each table's line names the better of
the two peers. The last line is one fit on 2,000 generated rows.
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


def dearest(ours, theirs):
    """Make the line for the table on which an update costs most, beside LightGBM's retraining."""
    at, work = np.argmax(np.divide(ours, theirs)), "Cost of an update, on the worst table"
    return line(work, PEERS["lightgbm"], ours[at], theirs[at], "s", "lower", ours[at] <= theirs[at])


def wide_tables():
    """Time one fit of 2,000 rows and 200 columns of ten values each: as strings, and as numbers."""
    random = np.random.default_rng(0)
    X = pl.DataFrame(random.integers(10, size=(2_000, 200)))
    y, times = (X[:, 0] + X[:, 1] + random.integers(6, size=2_000) > 11).to_numpy(), []
    for frame in X.select(pl.all().cast(pl.String) + "th"), X.cast(pl.Float64):
        start = time.process_time()
        AdaptiveClassifier(random_state=0, n_jobs=1).fit(frame, y)
        times.append(time.process_time() - start)
    work, met = "Learn 200 columns of categories", times[0] <= 3 * times[1]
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
        peer = max(PEERS, key=lambda peer: theirs[peer][-1][1])
        best, met = theirs[peer][-1], own[1] >= theirs[peer][-1][1] - 1.5
        yield line(f"AUC, {name}", PEERS[peer], own[1], best[1], "points", "within 1.5", met)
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
        yield line("AUC, all", name, *pair, "points", "0.4 higher", pair[0] >= pair[1] + 0.4)
        pair = geometric_mean(seconds), geometric_mean(their_seconds)
        verdict = ("half", 2 * pair[0] <= pair[1]) if peer == "lightgbm" else ("", None)
        yield line("Cost of an update", name, *pair, "s", *verdict)
    yield dearest(seconds, np.transpose(theirs["lightgbm"])[2])
    yield wide_tables()
