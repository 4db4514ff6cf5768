"""Six real streams

Each is cut into 30 equal batches in file order. Each batch is predicted and then learned, and
accuracy is the mean over batches 2 to 30, with one seed. "Hindsight" is, per stream, the best of 50
extra trees retrained on the last batch, the last three, or all. River's adaptive random forest has
its default 10 trees and MOA's has 30. Those two run on one core, their default; Ringwise and
LightGBM use both. The defaults were chosen with these six streams in view.

River's trees are compiled from Rust, and it is the faster. Twenty times its speed would leave under
20 ms for a batch. "Format 1" is commit c5d5e1d, which had no long-run expert. That expert gains on
rialto and electricity, and accounts for the extra time.
"""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from benchmarks.common import HERE, faster, line, numbers, replay, run_peer
from benchmarks.processes import FIRST, RELEASE, installed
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


def replays():
    replay(AdaptiveClassifier(), *numbers("streams/outdoor"), 3)  # loads the kernels
    data = (numbers(f"streams/{name}") for name in STREAMS.values())
    runs = (replay(AdaptiveClassifier(random_state=0), X, y, BATCHES) for X, y in data)
    return {
        title: (scores.mean(), time) for title, (scores, time) in zip(STREAMS, runs, strict=True)
    }


def against_first_release(ours):
    script = "import json, benchmarks.streams as s; print(json.dumps(s.replays()))"
    with TemporaryDirectory() as folder:
        command = [*installed(Path(folder, "old"), RELEASE), "-W", "ignore", "-c", script]
        theirs = json.loads(subprocess.check_output(command, cwd=HERE.parent))
    worst = min(STREAMS, key=lambda title: ours[title][0] - theirs[title][0])
    own, other = ours[worst][0], theirs[worst][0]
    yield line(
        f"Accuracy, {worst} (the largest fall)",
        FIRST,
        own,
        other,
        "%",
        "within 1",
        own >= other - 1,
    )
    (own, time), (other, older) = (np.sum(list(each.values()), axis=0) for each in (ours, theirs))
    yield line("Mean accuracy", FIRST, own / 6, other / 6, "%", "as accurate", own >= other)
    yield faster("Time for all six", FIRST, time, older, 1)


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
    yield from against_first_release(ours)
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
