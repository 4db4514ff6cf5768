import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from samples import accounts

import ringwise
from ringwise import AdaptiveClassifier, InputError, load, merge, save


def month(number):
    X, y = accounts(120, number)
    return X.with_columns(key=pl.Series([f"person-{number}-{row}" for row in range(120)])), y


def started(*numbers, **settings):
    model = AdaptiveClassifier("linear", id_column="key", random_state=0, n_jobs=1, **settings)
    for number in numbers:
        model.partial_fit(*month(number), batch=f"m{number}")
    return model


def actions(model):
    return model.changes_["action", "batches", "rows"].rows()


def test_every_change_is_chained_to_the_last_by_its_fingerprint(tmp_path):
    model, (X, y) = started(0, 1, 2), month(1)
    edits = [
        lambda: model.forget_rows(["person-0-1", "person-1-1", "person-1-2"]),
        lambda: model.update_labels(X["key"][5:7], np.where(y[5:7] == "no", "yes", "no")),
        lambda: model.partial_fit(*month(3), batch="m2", replace=True),
        lambda: model.change_columns(drop=["town"], rename={"age": "years"}),
        lambda: model.set_positive("no"),
        lambda: model.forget("m0"),
        lambda: model.set_params(random_state=1).rebuild(),
    ]
    for edit in edits:
        save(model, tmp_path)
        model = load(tmp_path)
        assert edit().changes_["after"][-1] == model.fingerprint_
    assert actions(model)[2:] == [
        ("learn", ["m2"], 120),
        ("erase", ["m0", "m1"], 3),
        ("label", ["m1"], 2),
        ("replace", ["m2"], 120),
        ("change columns", [], 0),
        ("set class of interest", [], 0),
        ("forget", ["m0"], 119),
        ("rebuild", ["m1", "m2"], 238),
    ]
    changes = model.changes_
    assert changes["before"].to_list() == [None, *changes["after"][:-1]]
    assert set(changes["version"]) == {ringwise.__version__}
    assert abs(datetime.now(UTC) - changes["time"][0]) < timedelta(minutes=10)
    assert "person" not in changes.write_json()


def test_what_changes_nothing_leaves_no_line():
    model = started(0, 1).partial_fit(*month(1), batch="m1")
    with pytest.raises(InputError), model.deferred():
        model.forget("m0").forget("never")
    assert len(model.changes_) == 2


def test_deferred_changes_share_their_fingerprints():
    model = started(0, 1, max_batches=2)
    before = model.fingerprint_
    with model.deferred():
        model.partial_fit(*month(2), batch="m2").forget_rows(["person-1-0"])
    assert actions(model)[2:] == [
        ("learn", ["m2"], 120),
        ("erase", ["m1"], 1),
        ("expire", ["m0"], 120),
    ]
    assert set(model.changes_["before", "after"][2:].rows()) == {(before, model.fingerprint_)}


def test_a_merged_model_starts_its_own_journal():
    assert actions(merge([started(0), started(1)])) == [("merge", ["m0", "m1"], 240)]


def test_the_journal_is_in_neither_the_fingerprint_nor_the_parts(tmp_path):
    plain, rebuilt = started(0, 1), started(0, 1).rebuild()
    assert plain.fingerprint_ == rebuilt.fingerprint_
    parts = []
    for name, model in {"plain": plain, "rebuilt": rebuilt}.items():
        save(model, tmp_path / name)
        (manifest,) = (tmp_path / name).glob("*.json")
        parts.append(json.loads(manifest.read_text())["parts"])
    assert parts[0] == parts[1]


def test_a_predict_only_copy_does_not_name_forgotten_batches(tmp_path):
    save(started(0, 1).forget("m0"), tmp_path, predict_only=True)
    assert load(tmp_path).changes_["batches"].to_list() == [[], ["m1"], []]
