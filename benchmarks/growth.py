"""A long stream: forest cover, 581,012 rows in file order

LightGBM is retrained on all earlier rows at every tenth of the 100 batches. Accuracy is compared
on those, and its time is scaled up to all 99. Growth is measured on batches of 1,500 rows: the mean
time to learn a batch so far, and the time to predict 20,000 rows drawn from the whole table, as
the mean over the last eight models.
"""

import numpy as np

from benchmarks.common import faster, line, numbers, replay, run_peer, seconds
from ringwise import AdaptiveClassifier

BATCH_ROWS = 1_500
FEW, MANY = 32, 320


def backtest(X, y):
    scores, time = replay(AdaptiveClassifier(random_state=0), X, y, 100)
    boosted, peer = run_peer("streams", "boosting.py", 100, 10, X=X, y=y), "LightGBM on everything"
    ours, theirs = scores[np.array(boosted["steps"]) - 1].mean(), boosted["accuracy"]
    yield line("Accuracy in 100 batches", peer, ours, theirs, "%", "as accurate", ours >= theirs)
    yield faster("Time for 100 batches", peer, time, boosted["seconds"], 5)


def growth(X, y):
    model, learning, predicting = AdaptiveClassifier(random_state=0), [], {FEW: [], MANY: []}
    queries = X[np.random.default_rng(0).choice(len(X), 20_000)]
    for count in range(1, MANY + 1):
        rows = slice((count - 1) * BATCH_ROWS, count * BATCH_ROWS)
        learning.append(seconds(lambda rows=rows: model.partial_fit(X[rows], y[rows])))
        for mark, times in predicting.items():
            if mark - 8 < count <= mark:
                times.append(seconds(lambda: model.predict(queries)))
    for work, few, many in [
        ("Learn a batch", np.mean(learning[:FEW]), np.mean(learning)),
        ("Predict", np.mean(predicting[FEW]), np.mean(predicting[MANY])),
    ]:
        peer = f"itself at {FEW} batches"
        yield line(
            f"{work}, at {MANY} batches", peer, many, few, "s", "at most 1.5x", many <= 1.5 * few
        )


def run():
    X, y = numbers("paper/covtype")
    replay(AdaptiveClassifier(), X[:3000], y[:3000], 3)  # loads the kernels
    return [*backtest(X, y), *growth(X, y)]
