"""Changes take turns, and readers never wait."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
from samples import both_estimators, halves

from ringwise.experts.recipes import Recipe


@both_estimators
def test_no_batch_is_lost_or_brought_back(kind):
    model = kind("forest", random_state=0).partial_fit(*halves(60, 0), batch="kept")
    model.partial_fit(*halves(60, 1), batch="bad")
    with ThreadPoolExecutor(4) as pool:
        changes = [pool.submit(model.partial_fit, *halves(60, n), batch=n) for n in range(2, 8)]
        changes.insert(0, pool.submit(model.forget, "bad"))
        assert all(change.result() is model for change in changes)
    assert sorted(model.batches_) == [*"234567", "kept"]


@both_estimators
def test_a_reader_gets_the_old_model_during_a_change(kind, monkeypatch):
    X, y = halves(60, 0)
    model = kind("forest", random_state=0).partial_fit(X, y, batch="first")
    before, started, read, train = model.predict_proba(X), Event(), Event(), Recipe.train

    def slow(*arguments):
        started.set()
        assert read.wait(60)
        return train(*arguments)

    monkeypatch.setattr(Recipe, "train", slow)
    with ThreadPoolExecutor(1) as pool:
        change = pool.submit(model.partial_fit, *halves(60, 1), batch="second")
        assert started.wait(60)
        np.testing.assert_array_equal(model.predict_proba(X), before)
        assert (model.batches_, model.n_features_in_) == (["first"], 4)
        read.set()
        assert change.result().batches_ == ["first", "second"]
