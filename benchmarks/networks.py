"""The network and DBNNE beside scikit-learn's MLPClassifier, and `compare` on two workers."""

import os
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ringwise import DBNNEClassifier, NetworkClassifier, compare
from ringwise.experiments.diversity.printed import TABLE_1, TABLE_1_METHODS
from ringwise.experiments.sources import gather

DATA = Path(os.environ.get("RINGWISE_DATA", Path(__file__).parents[2] / "shared" / "data"))
PEER = "scikit-learn's MLPClassifier"


def _seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _line(
    work: str, peer: str | None, ours: float, theirs: float, unit: str, target: str, met: bool
) -> dict[str, Any]:
    figures = {"ours": float(ours), "theirs": float(theirs), "unit": unit}
    return {"work": work, "peer": peer, **figures, "target": target, "met": bool(met)}


def _against_mlp() -> list[dict[str, Any]]:
    X, y = load_breast_cancer(return_X_y=True)
    sizes = {"max_iter": 200, "batch_size": 32, "random_state": 0}
    # Without `n_iter_no_change` the peer would stop short of its 200 epochs.
    mlp = make_pipeline(StandardScaler(), MLPClassifier((10,), n_iter_no_change=200, **sizes))
    network = NetworkClassifier(hidden_units=10, **sizes)
    models = (mlp, network, DBNNEClassifier(random_state=0))
    rounds = [[_seconds(lambda m=model: m.fit(X, y)) for model in models] for _ in range(10)]
    theirs, one, full = np.median(rounds[1:], axis=0)  # the first round loads the kernels
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    their_loss, our_loss = (
        log_loss(y, cross_val_predict(model, X, y, cv=folds, method="predict_proba"))
        for model in (mlp, network)
    )
    fit = "Fit a network on wdbc: 10 hidden units, 200 epochs, batches of 32"
    held_out = "The same networks' 10-fold log loss"
    ensemble = f"Fit DBNNE on wdbc, {len(models[2].estimators_)} members, against one network"
    return [
        _line(fit, PEER, one, theirs, "s", "50x faster", theirs >= 50 * one),
        _line(held_out, PEER, our_loss, their_loss, "nats", "as low", our_loss <= their_loss),
        _line(ensemble, PEER, full, theirs, "s", "faster", full < theirs),
    ]


def _against_the_paper(tables: dict[str, Any]) -> dict[str, Any]:
    result = compare(tables, methods=["dbnne"], repeats=1, random_state=0)
    ours = 100 * result.scores["error"].to_numpy().mean()
    theirs = np.mean([TABLE_1[name][TABLE_1_METHODS.index("dbnne")] for name in tables])
    work = "DBNNE's mean 10-fold error on its paper's data sets, less wpbc"
    return _line(
        work, "the paper's Table 1", ours, theirs, "%", "1 point lower", ours <= theirs - 1
    )


def _two_workers(tables: dict[str, Any]) -> dict[str, Any]:
    def timed(n_jobs: int, **plan: int) -> float:
        return _seconds(lambda: compare(tables, n_jobs=n_jobs, random_state=0, **plan))

    for n_jobs in (1, 2):  # start the workers and load the kernels
        timed(n_jobs, folds=2, repeats=1)
    one, two = timed(1, repeats=1), timed(2, repeats=1)
    work = f"`compare`, all methods on {', '.join(tables)}, two running workers"
    return _line(work, "one worker", two, one, "s", "1.7x faster", one >= 1.7 * two)


def run() -> list[dict[str, Any]]:
    """Measure everything, and return a line per target."""
    tables, skipped = gather([name for name in TABLE_1 if name != "wpbc"], DATA)
    if skipped:
        raise FileNotFoundError(next(iter(skipped.values())))
    with warnings.catch_warnings(action="ignore"):
        return [
            *_against_mlp(),
            _against_the_paper(tables),
            _two_workers({name: tables[name] for name in ("glass", "ionosphere", "wdbc")}),
        ]


if __name__ == "__main__":
    print(*run(), sep="\n")
