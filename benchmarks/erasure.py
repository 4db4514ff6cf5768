"""Erasing

For the cost, a model holds all periods of a business table before its last checkpoint. It then
erases 100 random ids, or has one label of its first batch corrected. The peer is one retraining of
tuned LightGBM on the same rows. The 3 million rows are generated, in ten batches. On those,
LightGBM is stopped at 50 rounds, long before its early stopping would, so its time is a lower
bound.

An erasure retrains the model, which also moves the predictions for other rows. To measure that,
each table is thinned to 14,000 random rows from the first two thirds of its periods, in 14 batches.
A model learns them, and flags the tenth of 5,000 later rows with the highest probability of the
rarest class. One random row is then erased, and the same threshold is applied again. LightGBM is
retrained without that row, with the same seed. Each figure is the share of the 5,000 decisions that
changed, as a mean over two erasures.
"""

import tempfile
from copy import copy
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import cpu_seconds, line
from benchmarks.peers.tuned import LIGHTGBM, lightgbm, prepared
from benchmarks.processes import generate
from benchmarks.protocol import geometric_mean, tables
from ringwise import AdaptiveClassifier

PEER = "tuned LightGBM"
LEAST_ROUNDS = 50
ROWS, BATCHES, TEST_ROWS, ERASURES, FLAGGED = 14_000, 14, 5_000, 2, 0.1


def holding(X, y, batches):
    """Return a model of these batches. Scoring each in turn is not timed, so it is done cheaply."""
    model = AdaptiveClassifier("linear", max_rows=50, id_column="row", random_state=0, n_jobs=1)
    model.fit(X.with_row_index("row"), y, batches)
    return model.set_params(estimator=None, max_rows=None).rebuild()


def edit_seconds(model, y):
    """Return the time to erase 100 ids, and the time to correct the first row's label."""
    ids, other = np.random.default_rng(0).choice(len(y), 100), y[y != y[0]][:1]
    edits = (lambda: copy(model).forget_rows(ids), lambda: copy(model).update_labels([0], other))
    return list(map(cpu_seconds, edits))


def at_most_half_more(work, peer, ours, theirs):
    return line(work, peer, ours, theirs, "s", "at most 1.5x", ours <= 1.5 * theirs)


def costs():
    times = []
    for dated in tables("dated"):
        past = dated.periods < dated.checkpoints[-1]
        model = holding(dated.X.filter(past), dated.y[past], dated.periods[past])
        times.append([*edit_seconds(model, dated.y[past]), dated.peer_seconds("lightgbm")[-1]])
        work = f"Erase 100 ids, {dated.name.replace('_', ' ')}"
        yield at_most_half_more(work, PEER, times[-1][0], times[-1][2])
    erasing, correcting, theirs = map(geometric_mean, np.transpose(times))
    yield at_most_half_more("Erase 100 ids, all", PEER, erasing, theirs)
    yield at_most_half_more("Correct an old label, all", PEER, correcting, theirs)


def three_million_rows():
    from lightgbm import LGBMClassifier

    with tempfile.TemporaryDirectory() as folder:
        rows = pl.read_csv(generate(Path(folder) / "rows.csv", 3_000_000))
    X, batches = rows.drop("label"), np.arange(len(rows)) // 300_000
    y = np.unique(rows["label"].to_numpy(), return_inverse=True)[1]
    model, ids = holding(X, y, batches), np.arange(0, len(y), len(y) // 100)
    ours, frame = cpu_seconds(lambda: model.forget_rows(ids)), prepared(X.to_pandas())
    peer, earlier = LGBMClassifier(n_estimators=LEAST_ROUNDS, **LIGHTGBM), batches < batches[-1]
    newest = {"eval_X": frame[~earlier], "eval_y": y[~earlier]}
    theirs = cpu_seconds(lambda: peer.fit(frame[earlier], y[earlier], **newest))
    losses = peer.evals_result_["valid_0"]["multi_logloss"]
    assert np.argmin(losses) == LEAST_ROUNDS - 1, "LightGBM would have stopped earlier"
    theirs += cpu_seconds(lambda: peer.fit(frame, y))
    work, name = "Erase 100 ids, 3 million rows", f"LightGBM, only {LEAST_ROUNDS} rounds"
    yield at_most_half_more(work, name, ours, theirs)


def changed(before, after):
    threshold = np.quantile(before, 1 - FLAGGED)
    return 100 * np.mean([(each >= threshold) != (before >= threshold) for each in after])


def changed_decisions(dated):
    """Return the percentage of changed decisions for Ringwise and for LightGBM."""
    rng, is_past = np.random.default_rng(0), dated.periods < dated.periods[-1] * 2 / 3
    train, test = (
        np.sort(rng.permutation(np.flatnonzero(rows))[:size])
        for rows, size in ((is_past, ROWS), (~is_past, TEST_ROWS))
    )
    X, y, batches = dated.X[train], dated.y[train], np.arange(len(train)) * BATCHES // len(train)
    erased, rare = rng.choice(len(y), ERASURES, replace=False), np.bincount(y).argmin()

    model = holding(X, y, batches)
    models = [model, *(copy(model).forget_rows([row]) for row in erased)]
    ours = [each.predict_proba(dated.X[test])[:, rare] for each in models]

    frame, theirs = prepared(dated.X[np.r_[train, test]].to_pandas()), []
    for row in (None, *erased):
        kept = np.flatnonzero(np.arange(len(y)) != row)
        predict = lightgbm(frame.iloc[kept], y[kept], batches[kept] >= BATCHES - 2)
        theirs.append(predict(frame.iloc[len(y) :])[:, rare])
    return changed(ours[0], ours[1:]), changed(theirs[0], theirs[1:])


def stability():
    shares = np.array(list(map(changed_decisions, tables("dated"))))
    ours, theirs = shares.mean(axis=0)
    yield line("Decisions changed, mean", PEER, ours, theirs, "%", "lower", ours < theirs)
    yield line("Decisions changed, highest", PEER, *shares.max(axis=0), "%", "", None)


def run():
    for part in costs, three_million_rows, stability:
        yield from part()
