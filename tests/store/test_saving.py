import gc
import json
import pickle
import shutil
import subprocess
import sys
import weakref
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from samples import both_estimators, customers, in_memory, learned
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ringwise import (
    AdaptiveClassifier,
    DBNNEClassifier,
    InputError,
    ModelError,
    ModularClassifier,
    NetworkClassifier,
    load,
    save,
)
from ringwise.experts.recipes import Recipe
from ringwise.log.placing import LearnOptions
from ringwise.store import codec, models

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")

QUERIES = customers(100, 99)[0]


def months(count, start=0):
    return {f"m{n}": customers(150, n) for n in range(start, start + count)}


def assert_same(one, other):
    np.testing.assert_array_equal(one.predict_proba(QUERIES), other.predict_proba(QUERIES))


def files(folder):
    return {file: file.stat() for file in folder.rglob("*.npz")}


@both_estimators
@pytest.mark.parametrize(
    "estimator",
    [
        None,
        "dbnne",
        "linear",
        NetworkClassifier(hidden_units=3),
        SVC(C=3, class_weight={"stay": 2}),
        RandomForestClassifier(5),
    ],
    ids=str,
)
def test_built_in_experts_load_without_trust_or_training(kind, estimator, tmp_path, monkeypatch):
    model = learned(kind(estimator), months(2))
    save(model, tmp_path)
    monkeypatch.setattr(Recipe, "train", None)
    loaded = load(tmp_path)
    assert_same(loaded.forget("m1"), model.forget("m1"))
    assert repr(loaded) == repr(model)
    assert loaded.history_.equals(model.history_)
    assert loaded.feature_names_in_.tolist() == ["spend", "age", "town"]


@pytest.mark.parametrize(
    "model",
    [NetworkClassifier(), DBNNEClassifier(), DBNNEClassifier(DecisionTreeClassifier(max_depth=2))],
    ids=str,
)
def test_the_estimators_of_one_table(model, tmp_path):
    save(model.fit(*customers(80, 0)), tmp_path)
    loaded = load(tmp_path, trust=True)
    assert_same(loaded, model)
    assert vars(loaded).keys() == vars(model).keys()
    assert getattr(loaded, "trials_", None) == getattr(model, "trials_", None)


def test_learning_on_in_a_new_process_equals_never_having_stopped(tmp_path):
    stopped = [learned(kind(), months(3)) for kind in (AdaptiveClassifier, ModularClassifier)]
    folders = [tmp_path / "adaptive", tmp_path / "modular"]
    for model, folder in zip(stopped, folders, strict=True):
        save(model, folder)
    script = """
import sys, ringwise, samples
for folder in sys.argv[1:]:
    batches = {f"m{n}": samples.customers(150, n) for n in (3, 4)}
    ringwise.save(samples.learned(ringwise.load(folder), batches), folder)
"""
    subprocess.run(
        [sys.executable, "-c", script, *folders], cwd=Path(__file__).parents[1], check=True
    )
    for model, folder in zip(stopped, folders, strict=True):
        assert_same(load(folder), learned(model, months(2, 3)))


def test_predicting_from_a_folder_imports_no_scikit_learn(tmp_path):
    save(learned(AdaptiveClassifier(), months(2)), tmp_path)
    script = """
import sys
from ringwise.store.reading import open_model
open_model(sys.argv[1]).model.outputs([[0.0, 0.0, "York"]])
sys.exit("sklearn" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path], check=False).returncode == 0


@both_estimators
def test_an_estimator_of_your_own_needs_trust(kind, tmp_path):
    model = learned(kind(GaussianNB()), months(2))
    save(model, tmp_path)
    with pytest.raises(ModelError, match="trust=True"):
        load(tmp_path)
    assert_same(learned(load(tmp_path, trust=True), months(1, 2)), learned(model, months(1, 2)))


@both_estimators
def test_learning_writes_only_what_is_new_and_reads_no_old_batch_to_load(kind, tmp_path):
    save(learned(kind(), months(8)), tmp_path)
    before, model = files(tmp_path), load(tmp_path)
    if kind is AdaptiveClassifier:
        assert in_memory(model) == []
    save(learned(model, months(1, 8)), tmp_path)
    after = files(tmp_path)
    assert all(
        after[file].st_mtime_ns == before[file].st_mtime_ns for file in after.keys() & before
    )
    written = sum(after[file].st_size for file in after.keys() - before.keys())
    assert written < 0.4 * sum(stat.st_size for stat in after.values())


def test_new_batches_leave_memory_and_count_only_once_committed(tmp_path):
    model = AdaptiveClassifier(random_state=0)
    with suppress(ZeroDivisionError), models.editing(tmp_path / "model") as edit:
        edit.estimator = model
        with edit.change() as draft:
            for name, batch in months(3).items():
                list(draft.learn([model._read(draft, *batch, name=name)], LearnOptions()))
            model._model = draft.model
            assert in_memory(model) == []
            assert_same(model, learned(AdaptiveClassifier(random_state=0), months(3)))
            raise ZeroDivisionError
    assert list(tmp_path.iterdir()) == []


def test_a_saved_model_does_not_need_its_folder_but_a_loaded_one_says_that_it_does(tmp_path):
    model = learned(AdaptiveClassifier(), months(3))
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    copied = pickle.loads(pickle.dumps(loaded))
    shutil.rmtree(tmp_path / "model")
    assert_same(loaded, model)
    with pytest.raises(ModelError, match="changed, moved or deleted after"):
        loaded.forget("m0")
    assert_same(copied.forget("m0"), model.forget("m0"))


@both_estimators
def test_a_predict_only_copy(kind, tmp_path):
    model = learned(kind(), months(4))
    save(model, tmp_path / "whole")
    models.export(tmp_path / "whole", tmp_path / "copy")
    copy = load(tmp_path / "copy")
    assert_same(copy, model)
    assert copy.explain(QUERIES).equals(model.explain(QUERIES))
    # Reasons need a sample of the newest three batches. Only a modular model needs older rows.
    raw = np.array(months(1)["m0"][0].drop_nans().row(0)[:2]).tobytes()
    assert any(raw in f.read_bytes() for f in files(tmp_path / "copy")) == (
        kind is ModularClassifier
    )
    with pytest.raises(ModelError, match="can only predict"):
        copy.forget("m0")
    with pytest.raises(ModelError, match="would delete"):
        save(copy, tmp_path / "whole")


def test_a_model_that_forgot_everything_keeps_its_settings_only(tmp_path):
    model = learned(AdaptiveClassifier(class_weight={"stay": 2.0}), months(1))
    save(model, tmp_path)
    save(model.forget("m0"), tmp_path)
    assert sum(stat.st_size for stat in files(tmp_path).values()) < 2000
    assert not any(b"town" in file.read_bytes() for file in tmp_path.rglob("*.npz"))
    assert load(tmp_path).class_weight == {"stay": 2.0}
    assert not hasattr(load(tmp_path), "classes_")


@pytest.mark.parametrize("name", ["notes.txt", "parts/bolt.csv", "ringwise.json"])
def test_save_leaves_a_folder_that_is_no_model_alone(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(json.dumps({"mine": 1}))
    with pytest.raises(ModelError, match="not a Ringwise model"):
        save(learned(ModularClassifier(), months(1)), tmp_path)
    assert json.loads((tmp_path / name).read_text()) == {"mine": 1}


def test_save_takes_only_our_estimators(tmp_path):
    with pytest.raises(InputError, match="not a GaussianNB"):
        save(GaussianNB(), tmp_path)


def test_a_batch_name_is_never_a_path(tmp_path):
    names = ["../../escaped", "/etc/x", "a\0b", "CON"]
    save(
        learned(ModularClassifier(), dict(zip(names, months(4).values(), strict=True))),
        tmp_path / "a/m",
    )
    assert load(tmp_path / "a/m").batches_ == names
    assert {file.parent.name for file in tmp_path.rglob("*") if file.is_file()} == {"m", "parts"}


def test_writing_a_part_does_not_leave_its_arrays_to_the_garbage_collector():
    array = np.zeros(1_000)
    alive = weakref.ref(array)
    gc.disable()
    try:
        codec.dumps((array,), None)
        del array
        assert alive() is None
    finally:
        gc.enable()
