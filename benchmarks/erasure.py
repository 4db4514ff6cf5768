"""How much an erasure moves the other predictions

Each dated table is thinned to 14,000 random rows from the first two thirds of its periods, in 14
batches. A model learns them, and flags the tenth of 5,000 later rows with the highest probability
of the rarest class. One random row is then erased, and the same threshold is applied again. Tuned
LightGBM is retrained without that row, with the same seed. Each figure is the share of the 5,000
decisions that changed, as a mean over two erasures.
"""

from copy import copy

import numpy as np

from benchmarks.common import line
from benchmarks.peers.tuned import lightgbm, prepared
from benchmarks.protocol import tables
from ringwise import AdaptiveClassifier

ROWS, BATCHES, TEST_ROWS, ERASURES, FLAGGED = 14_000, 14, 5_000, 2, 0.1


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

    model = AdaptiveClassifier(id_column="row", random_state=0, n_jobs=1)
    model.fit(X.with_row_index("row"), y, batches)
    models = [model, *(copy(model).forget_rows([row]) for row in erased)]
    ours = [each.predict_proba(dated.X[test])[:, rare] for each in models]

    frame, theirs = prepared(dated.X[np.r_[train, test]].to_pandas()), []
    for row in (None, *erased):
        kept = np.flatnonzero(np.arange(len(y)) != row)
        predict = lightgbm(frame.iloc[kept], y[kept], batches[kept] >= BATCHES - 2)
        theirs.append(predict(frame.iloc[len(y) :])[:, rare])
    return changed(ours[0], ours[1:]), changed(theirs[0], theirs[1:])


def run():
    shares = {dated.name: changed_decisions(dated) for dated in tables("dated")}
    for name, (ours, theirs) in shares.items():
        yield line(f"Decisions changed, {name}", "LightGBM", ours, theirs, "%", "", None)
    ours, theirs = np.mean(list(shares.values()), axis=0)
    yield line("Decisions changed, mean", "LightGBM", ours, theirs, "%", "lower", ours < theirs)
