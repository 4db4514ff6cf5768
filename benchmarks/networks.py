"""Networks, DBNNE and `compare`

The peer is scikit-learn's `MLPClassifier` on standardised columns, made to run all its epochs.
Both networks have 10 hidden units and take 200 epochs in batches of 32. Our times include reading
and scaling the table. `compare` runs all nine methods for one 10-fold pass over glass, ionosphere
and wdbc, on workers that have already started.
"""

import warnings
from functools import partial

import numpy as np
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import faster, line, numbers, seconds, table
from ringwise import DBNNEClassifier, NetworkClassifier, compare
from ringwise.experiments.diversity.printed import TABLE_1, TABLE_1_METHODS

PEER = "MLPClassifier"


def quality(model, X, y):
    """Return the training log loss, and the 10-fold error and log loss."""
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    proba = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
    error = 100 * np.mean(proba.argmax(axis=1) != y)
    return log_loss(y, model.predict_proba(X)), error, log_loss(y, proba)


def against_mlp():
    X, y = numbers("uci/wdbc")
    sizes = {"max_iter": 200, "batch_size": 32, "random_state": 0}
    mlp = make_pipeline(StandardScaler(), MLPClassifier((10,), n_iter_no_change=200, **sizes))
    network, dbnne = NetworkClassifier(hidden_units=10, **sizes), DBNNEClassifier(random_state=0)
    theirs, one, full = (seconds(partial(each.fit, X, y), 9) for each in (mlp, network, dbnne))
    yield faster("Fit one network on wdbc", PEER, one, theirs, 50)
    fit, error, loss = zip(quality(network, X, y), quality(mlp, X, y), strict=True)
    yield line("Its training log loss", PEER, *fit, "nats", "as low", fit[0] <= fit[1])
    yield line("Its 10-fold error", PEER, *error, "%", "as low", error[0] <= error[1])
    yield line("Its 10-fold log loss", PEER, *loss, "nats", "", None)
    work = f"Fit DBNNE on wdbc ({len(dbnne.estimators_)} members)"
    yield faster(work, f"one {PEER}", full, theirs, 1)


def against_the_paper():
    tables = {name: table(f"uci/{name}") for name in TABLE_1 if name != "wpbc"}
    result = compare(tables, methods=["dbnne"], repeats=1, random_state=0)
    ours = 100 * result.scores["error"].mean()
    theirs = np.mean([TABLE_1[name][TABLE_1_METHODS.index("dbnne")] for name in tables])
    work = "DBNNE's mean 10-fold error on its paper's data sets, less wpbc"
    return line(work, "the paper's Table 1", ours, theirs, "%", "1 point lower", ours <= theirs - 1)


def two_workers():
    tables = {name: table(f"uci/{name}") for name in ("glass", "ionosphere", "wdbc")}
    work = partial(compare, tables, repeats=1, random_state=0)
    for n_jobs in (1, 2):
        work(n_jobs=n_jobs, folds=2)
    one, two = (seconds(partial(work, n_jobs=n_jobs)) for n_jobs in (1, 2))
    return faster("`compare` on two workers", "one worker", two, one, 1.7)


def run():
    with warnings.catch_warnings(action="ignore"):
        return [*against_mlp(), against_the_paper(), two_workers()]
