"""Models of a table with a text column, stored by releases that could not learn from text.

The releases with formats 1 and 2 each learned `without-text/tickets.csv` twice. Their command line
left the column "note" out, and their Python interface took it for categories.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import tickets

import ringwise
from ringwise.cli.app import main
from ringwise.estimators.base import model_of

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")
FOLDER = Path(__file__).parent / "without-text"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.fixture(params=ANSWERS)
def name(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "stored"))
    X, y = tickets(150, 1)
    X.with_columns(angry=y).write_csv("more.csv")
    return request.param


def kind_of_note(name):
    column = model_of(ringwise.load(name)).schema.column("note")
    return column.kind if column.is_feature else "left-out"


def test_it_predicts_as_it_did(name):
    proba = ringwise.load(name).predict_proba(pl.read_csv("tickets.csv")[:5])
    np.testing.assert_allclose(proba[:, 1], ANSWERS[name], atol=1e-4)


def test_learning_and_rebuilding_do_not_make_the_column_text(name):
    assert main(["learn", name, "more.csv", "--target", "angry"]) == main(["rebuild", name]) == 0
    assert name.endswith(kind_of_note(name))
    ringwise.save(ringwise.load(name).partial_fit(*tickets(150, 2)), name)
    assert name.endswith(kind_of_note(name))


def test_declaring_the_column_makes_it_text(name):
    assert main(["learn", name, "more.csv", "--target", "angry", "--text", "note"]) == 0
    assert main(["learn", name, "tickets.csv", "--batch", "tickets", "--replace"]) == 0
    assert kind_of_note(name) == "text"
    assert ringwise.load(name).score(*tickets(100, 3)) > 0.95


@pytest.mark.parametrize("name", ["release-1-category", "release-2-category"], indirect=True)
def test_the_setting_makes_stored_categories_text(name):
    model = ringwise.load(name).set_params(text_features=["note"]).rebuild()
    assert model.score(*tickets(100, 3)) > 0.9
