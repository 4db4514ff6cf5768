"""Small tables and models that many tests share."""

import numpy as np
import polars as pl
import pytest

from ringwise import AdaptiveClassifier, ModularClassifier

both_estimators = pytest.mark.parametrize("kind", [AdaptiveClassifier, ModularClassifier])


def blobs(labels, n_rows=60, seed=0):
    """Give each label a tight cloud of its own, at the same place in every call."""
    rng = np.random.default_rng(seed)
    y = np.resize(np.array(labels), n_rows)
    places = [ord(label[0]) - 96 if isinstance(label, str) else label for label in y.tolist()]
    return rng.normal(size=(n_rows, 2)) + 10.0 * np.array(places)[:, None], y


def halves(n_rows, seed, flipped=False, noise=0.0):
    """Label points by their side of a plane, some wrongly."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    y = (X[:, 0] + X[:, 1] > 0) ^ flipped ^ (rng.random(n_rows) < noise)
    return X, y.astype(int)


def customers(n_rows, seed, scale=1.0, towns=("Leeds", "York"), labels=("stay", "leave")):
    """Make a frame with a number, a number with blanks and a category, and noisy text labels."""
    rng = np.random.default_rng(seed)
    spend, age = rng.normal(size=(2, n_rows))
    town = rng.integers(len(towns), size=n_rows)
    rank = np.argsort(np.argsort(spend + town + rng.normal(size=n_rows)))
    X = pl.DataFrame(
        {
            "spend": spend * scale,
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, age),
            "town": np.array(towns)[town],
        }
    )
    return X, np.array(labels)[rank * len(labels) // n_rows]


def accounts(n_rows, seed):
    """Make month number `seed`. A seventh are "yes": by `debt` most, then `plan`, and no more."""
    rng = np.random.default_rng(seed)
    debt, plan = rng.normal(size=n_rows), rng.integers(3, size=n_rows)
    X = pl.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "debt": (500 + 100 * debt).round(2),
            "plan": np.array(["basic", "plus", "trial"])[plan],
            "town": rng.choice(["Leeds", "York", "Hull"], n_rows),
            "opened": (20_000 + 30 * seed + rng.integers(30, size=n_rows)).astype("datetime64[D]"),
        }
    )
    odds = 2 * debt + 1.5 * (plan == 2) - 3.4 + rng.logistic(size=n_rows)
    return X, np.where(odds > 0, "yes", "no")


def learned(model, batches):
    """Learn a dictionary of named batches, in order."""
    for name, (X, y) in batches.items():
        model.partial_fit(X, y, batch=name)
    return model


def in_memory(model):
    """List the kinds of the batches and training rows that a model holds in memory."""
    artifacts = model._model.cache.artifacts
    kinds = (key.partition("-")[0] for key, each in artifacts.items() if each.is_in_memory)
    return [kind for kind in kinds if kind in ("batch", "rows")]


FILLER = (
    "the a customer called about their order and we said that it will be sent today or next week"
)


def tickets(n_rows, seed, bad=("refund", "broken"), good=("thanks", "great"), filler=FILLER):
    """Make a frame with a number and a note. One word of the note decides the label."""
    rng = np.random.default_rng(seed)
    is_bad = rng.random(n_rows) < 0.4
    words = rng.choice(filler.split(), (n_rows, 16)).astype(object)
    decisive = np.where(is_bad, rng.choice(bad, n_rows), rng.choice(good, n_rows))
    words[np.arange(n_rows), rng.integers(6, size=n_rows)] = decisive
    notes = [" ".join(own[: rng.integers(6, 17)]) for own in words]
    X = pl.DataFrame({"amount": rng.normal(size=n_rows).round(3), "note": notes})
    return X, np.where(is_bad, "yes", "no")
