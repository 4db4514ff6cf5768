"""The recipes for extending Ringwise on the architecture page, each followed to the letter."""

import json
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest
from samples import blobs, both_estimators, learned

import ringwise
from ringwise.cli.app import main
from ringwise.ensembles.modular.combiners import COMBINERS, vote
from ringwise.exceptions import require
from ringwise.experts.catalogue import EXPERTS, Entry
from ringwise.experts.expert import Expert
from ringwise.experts.recipes import Fitted, Recipe, encode
from ringwise.io import opening
from ringwise.io.raw import Piece, RawTable
from ringwise.store import format

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")
BATCHES = {"one": blobs([1, 2]), "two": blobs([2, 3], seed=1)}


def stored(model, folder):
    ringwise.save(model, folder)
    return ringwise.load(folder)


def test_a_combiner(monkeypatch, tmp_path):
    def newest(dispute):
        return vote(dispute)._replace(winners=dispute.answers[:, -1])

    monkeypatch.setitem(COMBINERS, "newest", newest)
    model = learned(ringwise.ModularClassifier("linear", combiner="newest"), BATCHES)
    assert stored(model, tmp_path).predict(blobs([1, 3], 2)[0]).tolist() == [2, 3]


@dataclass(frozen=True, eq=False)
class Centres:
    input_dtype = np.float32

    means: np.ndarray

    def outputs(self, X):
        return np.eye(len(self.means))[
            np.square(X[:, None] - self.means).sum(axis=2).argmin(axis=1)
        ]

    def check_fits(self, n_inputs, n_classes):
        require(self.means.shape == (n_classes, n_inputs), "centres are malformed")


class CentresRecipe(Recipe):
    identity = "centres-1"

    def fit(self, rows, kinds, seed):
        encoder, X = encode(rows, kinds, "standard")
        means = np.array([X[rows.y == code].mean(axis=0) for code in range(len(rows.classes))])
        return Fitted(Expert(rows.classes, encoder, Centres(means)))


@pytest.fixture
def list_thing(monkeypatch):
    def add(thing):
        monkeypatch.setitem(format.BY_TAG, thing.tag, thing)
        monkeypatch.setitem(format.BY_TYPE, thing.kind, thing)

    return add


@both_estimators
def test_an_expert(kind, monkeypatch, list_thing, tmp_path):
    monkeypatch.setitem(EXPERTS, "centres", Entry(recipe=f"{__name__}:CentresRecipe"))
    list_thing(format.StoredType("centres", Centres, "means"))
    model = stored(learned(kind("centres"), BATCHES), tmp_path)
    assert model.partial_fit(*blobs([3, 4])).score(*blobs([1, 2, 3, 4], seed=2)) == 1


def test_a_reader(monkeypatch, tmp_path):
    def read_lines(file, text, options):
        cells = pl.DataFrame(list(map(json.loads, text))).cast(pl.String)
        return RawTable(file, cells.columns, iter([Piece(file, cells, np.arange(len(cells)) + 1)]))

    monkeypatch.setattr(opening, "_FORMATS", [(read_lines, (".jsonl",), rb"\{"), *opening._FORMATS])
    monkeypatch.chdir(tmp_path)
    X, y = blobs(["a", "b"])
    pl.DataFrame({"x": X[:, 0], "label": y}).write_ndjson("rows.jsonl")
    assert main(["learn", "m", "rows.jsonl", "--target", "label", "--expert", "linear"]) == 0
    assert ringwise.load("m").score(pl.DataFrame({"x": X[:, 0]}), y) == 1


def test_a_stored_class_is_renamed(list_thing, tmp_path):
    @dataclass(frozen=True, eq=False)
    class Shares:
        input_dtype = np.float32
        shares: np.ndarray

        def outputs(self, X):
            return np.tile(self.shares, (len(X), 1))

        def check_fits(self, n_inputs, n_classes):
            checked.append(n_classes)

    checked, X = [], np.eye(2)
    ringwise.save(ringwise.ModularClassifier().fit(X, ["only", "only"]), tmp_path)
    list_thing(replace(format.BY_TAG["constant"], kind=Shares))
    assert ringwise.load(tmp_path).predict(X).tolist() == ["only", "only"]
    assert set(checked) == {1}
