"""Deferred edits, the fingerprint, and what a merge keeps."""

import numpy as np
import polars as pl
import pytest
from samples import customers, learned

from ringwise import AdaptiveClassifier, AdaptiveRegressor, InputError, ModularClassifier, merge
from ringwise.estimators.base import model_of
from ringwise.model.deriving import Derivation

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")
QUERIES = customers(40, 99)[0]


def month(number, n_rows=60):
    X, y = customers(n_rows, number)
    return X.with_columns(id=pl.format(f"{number}-{{}}", pl.int_range(n_rows))), y


def with_a_pending_month():
    model = AdaptiveClassifier("forest", id_column="id", random_state=0, n_jobs=1)
    return model.partial_fit(*month(1), batch="jan").partial_fit(month(2)[0], None, batch="feb")


def monthly_job(model):
    model.update_labels(month(2)[0]["id"], month(2)[1])
    return model.partial_fit(*month(3), batch="mar").forget_rows(["1-0", "2-5"])


def test_deferred_edits_are_derived_once_and_give_the_same_model(monkeypatch):
    expected, model, calls = monthly_job(with_a_pending_month()), with_a_pending_month(), []
    derive = Derivation.model
    monkeypatch.setattr(Derivation, "model", lambda *args: calls.append(1) or derive(*args))
    before = model.fingerprint_
    with model.deferred():
        assert monthly_job(model).fingerprint_ == before
    assert (len(calls), model.fingerprint_) == (1, expected.fingerprint_)
    assert model.history_["accuracy"].null_count() == 1


def test_a_deferred_block_that_raises_changes_nothing():
    model = with_a_pending_month()
    before = model_of(model)
    with pytest.raises(InputError, match="no batch 'may'"), model.deferred():
        monthly_job(model).forget("may")
    assert model_of(model) is before


def test_an_edit_that_fails_inside_a_deferred_block_is_undone_alone():
    model = with_a_pending_month()
    with model.deferred():
        with pytest.raises(InputError, match="no column to learn from"):
            model.change_columns(rename={"age": "years"}, drop=["spend", "years", "town"])
        monthly_job(model)
    assert model.fingerprint_ == monthly_job(with_a_pending_month()).fingerprint_
    assert "age" in model.schema_.names


@pytest.mark.parametrize("kind", [AdaptiveClassifier, AdaptiveRegressor])
def test_shuffling_rows_changes_neither_the_fingerprint_nor_a_prediction(kind):
    def fitted(order):
        batches = {n: customers(600, n) for n in range(2)}
        if kind is AdaptiveRegressor:
            batches = {n: (X, X["spend"].to_numpy() * 3) for n, (X, _) in batches.items()}
        return learned(
            kind(random_state=0), {n: (X[order], y[order]) for n, (X, y) in batches.items()}
        )

    one, other = fitted(np.arange(600)), fitted(np.random.default_rng(0).permutation(600))
    assert any(member.update for member in model_of(one).ensemble.members)
    assert one.fingerprint_ == other.fingerprint_
    np.testing.assert_array_equal(model_of(one).outputs(QUERIES), model_of(other).outputs(QUERIES))


def test_the_modular_model_depends_on_the_order_of_rows_and_so_does_its_fingerprint():
    X, y = customers(80, 0)
    one, other = (
        ModularClassifier("forest", random_state=0).fit(X[::step], y[::step]) for step in (1, -1)
    )
    assert one.fingerprint_ != other.fingerprint_
    assert not np.array_equal(one.predict_proba(QUERIES), other.predict_proba(QUERIES))


def test_whole_weights_do_not_become_repeated_rows():
    X, y = customers(100, 0)
    model = model_of(AdaptiveClassifier("forest").fit(X, y, sample_weight=np.full(100, 2)))
    assert len(model.rows(model.log.held[0])) == 100


def test_a_merged_model_remembers_the_names_of_forgotten_batches():
    north, south = (
        learned(
            AdaptiveClassifier("forest", random_state=0), {n: customers(40, ord(n)) for n in names}
        )
        for names in ("abc", "dbe")
    )
    merged = merge([north.forget("a", "b"), south.forget("e")])
    assert (merged.batches_, model_of(merged).log.forgotten) == (["c", "d", "b"], ("a", "e"))
