"""Six real streams

Each is cut into 30 equal batches in file order. Each batch is predicted and then learned, and
accuracy is the mean over batches 2 to 30, with one seed. "Hindsight" is, per stream, the best of 50
extra trees retrained on the last batch, the last three, or all. River's adaptive random forest has
its default 10 trees and MOA's has 30. They are given the labels a batch at a time, as Ringwise is.
Times are wall time. LightGBM uses two cores, and the others run on one thread.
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
TIMES_FASTER = {"river": 1, "moa-arf": 1}
BATCHES = 30


def retrained(X, y, window):
    batches, scores = np.array_split(np.arange(len(y)), BATCHES), []
    for step, rows in enumerate(batches[1:], 1):
        past = slice(batches[max(step - window, 0)][0], rows[0])
        trees = ExtraTreesClassifier(50, n_jobs=-1, random_state=0).fit(X[past], y[past])
        scores.append(trees.score(X[rows], y[rows]))
    return 100 * np.mean(scores)


def replays():
    replay(AdaptiveClassifier(), *numbers("streams/outdoor"), 3)  # loads the kernels
    data = (numbers(f"streams/{name}") for name in STREAMS.values())
    runs = (replay(AdaptiveClassifier(random_state=0, n_jobs=1), X, y, BATCHES) for X, y in data)
    return {
        title: (scores.mean(), time) for title, (scores, time) in zip(STREAMS, runs, strict=True)
    }


def run():
    data = {title: numbers(f"streams/{name}") for title, name in STREAMS.items()}
    ours = replays()
    mean = np.mean([accuracy for accuracy, _ in ours.values()])
    hindsight = {title: max(retrained(*data[title], w) for w in (1, 3, BATCHES)) for title in data}
    for title, best in hindsight.items():
        own = ours[title][0]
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
    (X, y), (own, time) = data["rialto"], ours["rialto"]
    boosted, peer = (
        run_peer("streams", "boosting.py", BATCHES, 1, X=X, y=y),
        "LightGBM on everything",
    )
    yield faster("Time for rialto", peer, time, boosted["seconds"], 2)
    theirs = boosted["accuracy"]
    yield line("Accuracy, rialto", peer, own, theirs, "%", "within 2", own >= theirs - 2)
