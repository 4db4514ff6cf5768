"""Retrain LightGBM on all earlier rows and predict a batch: DATA.npz N_BATCHES EVERY.

With EVERY above 1, only the middle batch of each run of that many is done.
"""

import json
import sys
import time

import numpy as np
from lightgbm import LGBMClassifier


def main(path, n_batches, every):
    with np.load(path) as data:
        X, y = data["X"], data["y"]
    batches = np.array_split(np.arange(len(y)), int(n_batches))
    steps = list(range(max(int(every) // 2, 1), len(batches), int(every)))
    scores, start = [], time.perf_counter()
    for rows in (batches[step] for step in steps):
        model = LGBMClassifier(random_state=0, n_jobs=-1, verbose=-1).fit(
            X[: rows[0]], y[: rows[0]]
        )
        scores.append(100 * np.mean(model.predict(X[rows]) == y[rows]))
    seconds = (time.perf_counter() - start) * (len(batches) - 1) / len(steps)
    print(json.dumps({"steps": steps, "accuracy": np.mean(scores), "seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
