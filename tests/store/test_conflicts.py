"""A save never undoes what another program has erased from the folder."""

import pickle
import shutil

import polars as pl
import pytest
from samples import customers

from ringwise import AdaptiveClassifier, ModelError, load, save
from ringwise.store import models


def month(seed):
    X, y = customers(30, seed)
    return X.with_columns(id=pl.format(f"{seed}-{{}}", pl.int_range(30))), y


def trained(*seeds):
    model = AdaptiveClassifier("linear", id_column="id", random_state=0, n_jobs=1)
    for name, seed in zip("ab", seeds, strict=False):
        model.partial_fit(*month(seed), batch=name)
    return model


def elsewhere(folder, change):
    with models.editing(folder) as edit, edit.change() as draft:
        change(draft)


def n_rows(folder):
    return load(folder).history_["rows"].sum()


@pytest.fixture
def model(tmp_path):
    save(model := trained(0, 1), tmp_path / "m")
    return model


@pytest.mark.parametrize(
    "change",
    [
        lambda draft: draft.erase(["1-0"]),
        lambda draft: draft.forget("b"),
        lambda draft: draft.forget("a", "b"),
        lambda draft: draft.change_columns(["age"]),
    ],
    ids=["an id", "a batch", "every batch", "a column"],
)
def test_a_stale_estimator_is_not_saved(model, tmp_path, change):
    folder = tmp_path / "m"
    stale = [model, load(folder), pickle.loads(pickle.dumps(load(folder)))]
    elsewhere(folder, change)
    manifest = (folder / "ringwise.json").read_text()
    for each in (*stale, pickle.loads(pickle.dumps(model)).forget_rows(["1-5"])):
        with pytest.raises(ModelError, match="Load the model again"):
            save(each, tmp_path / "other" / ".." / "m")
    assert (folder / "ringwise.json").read_text() == manifest


def test_loading_again_is_the_remedy(model, tmp_path):
    stale = load(folder := tmp_path / "m")
    elsewhere(folder, lambda draft: draft.erase(["0-0"]))
    with pytest.raises(ModelError, match=r"Load the model again with ringwise\.load\.$"):
        stale.forget_rows(["0-1"])
    save(fresh := load(folder).forget_rows(["0-1"]), folder)
    save(fresh.forget_rows(["0-2"]), folder)
    assert n_rows(folder) == 57


def test_making_the_same_erasure_is_no_conflict(model, tmp_path):
    elsewhere(tmp_path / "m", lambda draft: draft.erase(["0-0"]))
    save(model.forget_rows(["0-0"]), tmp_path / "m")
    assert n_rows(tmp_path / "m") == 59


def test_unrelated_models_may_replace_each_other(model, tmp_path):
    save(trained(2), tmp_path / "m")
    save(model, tmp_path / "m")
    assert n_rows(tmp_path / "m") == 60


def test_an_edited_model_does_not_depend_on_its_backup(model, tmp_path):
    edited = load(tmp_path / "m").forget_rows(["0-0"])
    save(edited, tmp_path / "backup")
    save(edited, tmp_path / "m")
    shutil.rmtree(tmp_path / "backup")
    assert edited.forget_rows(["0-1"]).history_["rows"].sum() == 58
