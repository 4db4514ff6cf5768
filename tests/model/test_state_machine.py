"""After any sequence of edits, a model equals one built afresh from the batches that are left."""

import tempfile

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from samples import customers
from sklearn.base import clone

from ringwise import AdaptiveClassifier, AdaptiveRegressor, ModularClassifier, load, save
from ringwise.ensembles.adaptive.objectives import BrierScore

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")

QUERIES = customers(30, 99)[0].with_columns(extra=pl.col("spend") * 2)
N_ROWS = 16
places = st.integers(0, 20)


class Edits(RuleBasedStateMachine):
    """`batches` has the rows as they should now stand, with their `truth` and their label `y`."""

    def __init__(self, unfitted, ensembles):
        super().__init__()
        self.ensembles = ensembles
        self.unfitted, self.model = unfitted, clone(unfitted)
        self.batches, self.columns, self.count = {}, ["spend", "age", "town"], 0
        self.folder = tempfile.TemporaryDirectory()

    def teardown(self):
        self.folder.cleanup()

    def table(self, n_pending):
        self.count += 1
        X, y = customers(N_ROWS, self.count)
        truth = pl.Series(3 * X["spend"] + 9 if isinstance(self.model, AdaptiveRegressor) else y)
        return X.with_columns(
            id=pl.Series([f"{self.count}-{row}" if row else "all" for row in range(N_ROWS)]),
            extra=pl.col("spend") * 2 if "extra" in self.columns else None,
            truth=truth,
            y=pl.when(pl.int_range(N_ROWS) >= n_pending).then(truth),
        )

    def feed(self, model, name, rows, **how):
        model.partial_fit(rows.select("id", *self.columns), rows["y"], batch=name, **how)

    def chosen(self, place):
        return list(self.batches)[place % len(self.batches)]

    @initialize(n_pending=st.sampled_from([0, 3, N_ROWS]))
    def start(self, n_pending):
        self.learn(n_pending)

    @rule(n_pending=st.sampled_from([0, 3, N_ROWS]))
    def learn(self, n_pending, **how):
        rows = self.table(n_pending)
        self.batches[f"b{self.count}"] = rows
        self.feed(self.model, f"b{self.count}", rows, **how)

    @rule(place=places)
    def insert(self, place):
        names, before = list(self.batches), self.chosen(place)
        self.learn(0, before=before)
        names.insert(names.index(before), f"b{self.count}")
        self.batches = {name: self.batches[name] for name in names}

    @rule(place=places, n_pending=st.sampled_from([0, N_ROWS]))
    def replace(self, place, n_pending):
        self.batches[name := self.chosen(place)] = self.table(n_pending)
        self.feed(self.model, name, self.batches[name], replace=True)

    @rule(place=places, count=st.integers(1, N_ROWS), corrects=st.booleans())
    def label(self, place, count, corrects):
        rows = self.batches[name := self.chosen(place)]
        labels = rows["truth"].reverse() if corrects else rows["truth"]
        self.model.update_labels(rows["id"][:count], labels[:count], batch=name)
        self.batches[name] = rows.with_columns(y=pl.concat([labels[:count], rows["y"][count:]]))

    @rule(place=places, row=st.integers(0, 5))
    def erase(self, place, row):
        if len(rows := self.batches[self.chosen(place)]) > 8:
            ids = ["all", rows["id"][row]]
            self.model.forget_rows(ids)
            self.batches = {n: b.filter(~pl.col("id").is_in(ids)) for n, b in self.batches.items()}

    @precondition(lambda self: len(self.batches) > 1)
    @rule()
    def undo(self):
        self.model.forget(self.batches.popitem()[0])

    @precondition(lambda self: len(self.columns) > 2)
    @rule(column=st.sampled_from(["age", "town"]))
    def drop(self, column):
        if column in self.columns:
            self.columns.remove(column)
            self.model.change_columns(drop=[column])

    @precondition(lambda self: "extra" not in self.columns)
    @rule()
    def add(self):
        self.columns.append("extra")
        self.learn(0, add=["extra"])
        self.learn(0)
        self.undo()

    @rule()
    def save_and_load(self):
        save(self.model, self.folder.name)
        self.model = load(self.folder.name)

    @invariant()
    def equals_a_new_model(self):
        if "extra" not in self.model.feature_names_in_ and "extra" in self.columns:
            assert not any(rows["extra"].count() for rows in self.batches.values())
            self.columns.remove("extra")
        self.ensembles.append(self.model._model.ensemble)
        new = clone(self.unfitted)
        for name, rows in self.batches.items():
            self.feed(new, name, rows)
        assert (self.model.batches_, self.model.fingerprint_) == (new.batches_, new.fingerprint_)
        if new.n_experts_:
            method = "predict_proba" if hasattr(new, "predict_proba") else "predict"
            np.testing.assert_array_equal(*(getattr(m, method)(QUERIES) for m in (self.model, new)))


def run(model, examples):
    """Return the ensembles that the edits led to."""
    unfitted, seen = clone(model).set_params(id_column="id", random_state=0, n_jobs=1), []
    quick = settings(
        max_examples=examples, stateful_step_count=8, suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(lambda: Edits(unfitted, seen), settings=quick)
    return seen


@pytest.mark.parametrize(
    ("model", "examples"),
    [(AdaptiveClassifier("forest"), 6), (ModularClassifier("forest"), 10)],
    ids=["adaptive", "modular"],
)
def test_a_model_is_a_function_of_its_batches(model, examples):
    assert run(model, examples)


@pytest.mark.parametrize("kind", [AdaptiveClassifier, AdaptiveRegressor])
def test_so_is_a_model_with_a_long_run_expert(kind, monkeypatch):
    monkeypatch.setattr("ringwise.ensembles.adaptive.long_run.LEAST_ROWS", N_ROWS)
    thresholds = BrierScore.drift_thresholds._replace(few_rows=2 * N_ROWS)
    monkeypatch.setattr(BrierScore, "drift_thresholds", thresholds)
    members = [getattr(ensemble, "members", ()) for ensemble in run(kind(), 4)]
    sizes = {len(each) for each in members if any(member.update for member in each)}
    assert min(sizes) == 1, "the long-run expert never stood alone"
    assert max(sizes) > 1, "the long-run expert never had experts of short spans beside it"
