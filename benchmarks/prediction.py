"""Prediction

The forest is scikit-learn's default random forest of 100 trees, and both sides use both cores for
the 100,000 rows. For one row the peer uses one thread, which is faster for it, and its input is
already encoded. The default model has learned ten batches and is loaded from its folder.
"""

import tempfile
from functools import partial

import numpy as np
import polars as pl
from sklearn.ensemble import RandomForestClassifier

import ringwise
from benchmarks.common import faster, in_turn, numbers, seconds, table

PEER = "scikit-learn's random forest"


def forest_expert():
    X, y = numbers("paper/covtype")
    rows = np.random.default_rng(0).permutation(len(y))
    learned, queries = rows[:20_000], X[rows[-100_000:]]
    forest = RandomForestClassifier(n_jobs=-1, random_state=0)
    model = ringwise.ModularClassifier(forest, scale=False, held_out=False)
    models = [each.fit(X[learned], y[learned]) for each in (model, forest)]
    ours, theirs = in_turn([partial(each.predict, queries) for each in models], 9)
    return faster("100,000 rows of forest cover, forest expert", PEER, ours, theirs, 3)


def default_model(title, X, y, matrix):
    model = ringwise.AdaptiveClassifier(random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        ringwise.save(model.fit(X, y, batches=np.arange(len(y)) * 10 // len(y)), folder)
        model = ringwise.load(folder)
    forest = (
        RandomForestClassifier(n_jobs=-1, random_state=0).fit(matrix, y).set_params(n_jobs=None)
    )
    rows, again = iter(range(300)), iter(range(300))
    ours = seconds(lambda: model.predict(X[(row := next(rows)) : row + 1]), 300)
    theirs = seconds(lambda: forest.predict(matrix[(row := next(again)) : row + 1]), 300)
    yield faster(f"One row of {title}, default model", PEER, ours, theirs, 1)
    one, two = in_turn([lambda n=n: model.set_params(n_jobs=n).predict(X) for n in (1, 2)], 5)
    yield faster(f"All rows of {title} on two threads", "itself on one", two, one, 1.7)


def run():
    yield forest_expert()
    X, y = numbers("streams/rialto")
    yield from default_model("rialto", X, y, X)
    X, y = table("paper/adult-train")
    yield from default_model("Adult", X, y, X.to_dummies(pl.selectors.string()).to_numpy())
