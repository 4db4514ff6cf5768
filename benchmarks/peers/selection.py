"""Predict with DESlib's OLA and LCA over ten SVMs: DATA.npz C GAMMA Q..."""

import json
import sys
import time
import tracemalloc
import warnings

import numpy as np
from deslib.dcs import LCA, OLA
from sklearn.svm import SVC


def main(path, C, gamma, *sizes):
    with np.load(path) as data:
        X, y, X_test, y_test = (data[name] for name in ("X", "y", "X_test", "y_test"))
    batches = np.array_split(np.arange(len(y)), 10)
    pool = [SVC(C=float(C), gamma=float(gamma)).fit(X[rows], y[rows]) for rows in batches]
    results = {}
    for q in sizes:
        for rule in (OLA, LCA):
            model = rule(pool, k=int(q), n_jobs=-1).fit(X, y)
            start = time.perf_counter()
            accuracy = 100 * np.mean(model.predict(X_test) == y_test)
            figures = {"accuracy": accuracy, "seconds": time.perf_counter() - start}
            if q == sizes[-1]:
                tracemalloc.start()
                model.predict(X_test)
                figures["megabytes"] = tracemalloc.get_traced_memory()[1] / 1e6
                tracemalloc.stop()
            results[f"{rule.__name__} {q}"] = figures
    print(json.dumps(results))


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)  # DESlib calls deprecated scikit-learn API
    main(*sys.argv[1:])
