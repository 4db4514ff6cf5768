"""Six real streams

Each is cut into 30 equal batches in file order. Each batch is predicted and then learned, and
accuracy is the mean over batches 2 to 30, with one seed. "Hindsight" is, per stream, the best of 50
extra trees retrained on the last batch, the last three, or all. River's adaptive random forest has
its default 10 trees and MOA's has 30. Those two run on one core, their default; Ringwise and
LightGBM use both. The defaults were chosen with these six streams in view.

River's trees are compiled from Rust, and it is the faster. Twenty times its speed would leave under
20 ms for a batch, in which Ringwise trains at least two experts, one on up to 20,000 rows.
"""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from benchmarks.common import faster, line, numbers, replay, run_peer
from ringwise import AdaptiveClassifier

STREAMS = {
    "electricity": "electricity",
    "weather": "noaa-weather",
    "outdoor": "outdoor",
    "gas drift": "gas-drift-8of10",
    "insects": "insects-gradual-balanced",
    "rialto": "rialto",
}
ONLINE = {"river": "River ARF", "moa-arf": "MOA ARF", "moa-samknn": "MOA SAM-kNN"}
TIMES_FASTER = {"river": 20, "moa-arf": 3}
BATCHES = 30


def retrained(X, y, window):
    batches, scores = np.array_split(np.arange(len(y)), BATCHES), []
    for step, rows in enumerate(batches[1:], 1):
        past = slice(batches[max(step - window, 0)][0], rows[0])
        trees = ExtraTreesClassifier(50, n_jobs=-1, random_state=0).fit(X[past], y[past])
        scores.append(trees.score(X[rows], y[rows]))
    return 100 * np.mean(scores)


def run():
    data = {title: numbers(f"streams/{name}") for title, name in STREAMS.items()}
    replay(AdaptiveClassifier(), *data["outdoor"], 3)  # loads the kernels
    ours = {
        title: replay(AdaptiveClassifier(random_state=0), *data[title], BATCHES) for title in data
    }
    mean = np.mean([scores.mean() for scores, _ in ours.values()])
    hindsight = {title: max(retrained(*data[title], w) for w in (1, 3, BATCHES)) for title in data}
    for title, best in hindsight.items():
        own = ours[title][0].mean()
        yield line(f"Accuracy, {title}", "hindsight", own, best, "%", "within 2", own >= best - 2)
    best = np.mean(list(hindsight.values()))
    yield line("Mean accuracy", "hindsight", mean, best, "%", "as accurate", mean >= best)
    total = sum(time for _, time in ours.values())
    for name, peer in ONLINE.items():
        runs = [run_peer("streams", "online.py", name, BATCHES, X=X, y=y) for X, y in data.values()]
        theirs = np.mean([each["accuracy"] for each in runs])
        yield line("Mean accuracy", peer, mean, theirs, "%", "more accurate", mean > theirs)
        work, time = "Time for all six", sum(each["seconds"] for each in runs)
        if name in TIMES_FASTER:
            yield faster(work, peer, total, time, TIMES_FASTER[name])
        else:
            yield line(work, peer, total, time, "s", "", None)
    (X, y), (scores, time) = data["rialto"], ours["rialto"]
    boosted, peer = (
        run_peer("streams", "boosting.py", BATCHES, 1, X=X, y=y),
        "LightGBM on everything",
    )
    yield faster("Time for rialto", peer, time, boosted["seconds"], 2)
    yield line("Accuracy, rialto", peer, scores.mean(), boosted["accuracy"], "%", "", None)
