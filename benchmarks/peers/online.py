"""Replay a stream with an online learner: DATA.npz river|moa-arf|moa-samknn N_BATCHES.

Rows are converted to the peer's own form before its clock starts.
"""

import json
import sys
import time

import numpy as np


def river(X, y):
    from river.forest import ARFClassifier

    model, rows = ARFClassifier(seed=0), [dict(enumerate(x)) for x in X.tolist()]
    labels = y.tolist()
    return (lambda i: model.predict_one(rows[i])), (lambda i: model.learn_one(rows[i], labels[i]))


def moa(X, y, name):
    from capymoa.classifier import AdaptiveRandomForestClassifier, SAMkNN
    from capymoa.stream import NumpyStream

    if name == "moa-samknn":  # it needs scaled input, and is given the whole stream's scale
        X = (X - X.min(axis=0)) / np.maximum(np.ptp(X, axis=0), 1e-12)
    stream = NumpyStream(X, y, target_type="categorical")
    rows, schema = [stream.next_instance() for _ in y], stream.get_schema()
    for row in rows:
        _ = row.java_instance
    if name == "moa-arf":
        model = AdaptiveRandomForestClassifier(schema, ensemble_size=30, random_seed=1)
    else:
        model = SAMkNN(schema, random_seed=1)
    return (lambda i: model.predict(rows[i])), (lambda i: model.train(rows[i]))


def main(path, name, n_batches):
    with np.load(path) as data:
        X, y = data["X"], data["y"]
    predict, learn = river(X, y) if name == "river" else moa(X, y, name)
    scores, start = [], time.perf_counter()
    for number, rows in enumerate(np.array_split(np.arange(len(y)), int(n_batches))):
        if number:
            scores.append(100 * np.mean([predict(i) == y[i] for i in rows.tolist()]))
        for i in rows.tolist():
            learn(i)
    print(json.dumps({"accuracy": np.mean(scores), "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main(*sys.argv[1:])
