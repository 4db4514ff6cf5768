from copy import copy

import numpy as np
import polars as pl
import pytest
from samples import both_estimators, customers, halves, in_memory, learned

from ringwise import (
    AdaptiveClassifier,
    InputError,
    ModularClassifier,
    RingwiseWarning,
    load,
    merge,
    save,
)
from ringwise.experts.recipes import Recipe

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")

QUERIES = customers(50, 99)[0]


def month(number, n_rows=30):
    X, y = customers(n_rows, number)
    return X.with_columns(id=pl.Series([f"c{number}-{row}" for row in range(n_rows)])), y


def months(*numbers):
    return {f"2026-{number:02}": month(number) for number in numbers}


def new(kind=AdaptiveClassifier, **settings):
    return kind("forest", **{"id_column": "id", "random_state": 0, "n_jobs": 1, **settings})


def assert_same(one, other, queries=QUERIES):
    np.testing.assert_array_equal(one.predict_proba(queries), other.predict_proba(queries))
    assert one.fingerprint_ == other.fingerprint_


def spy_on_training(monkeypatch):
    sizes, train = [], Recipe.train
    monkeypatch.setattr(
        Recipe, "train", lambda r, rows, *a: sizes.append(len(rows)) or train(r, rows, *a)
    )
    return sizes


@both_estimators
@pytest.mark.parametrize("what", ["row", "column"])
def test_erased_values_leave_the_folder(kind, what, tmp_path):
    def traces():
        data = b"".join(file.read_bytes() for file in tmp_path.rglob("*.npz"))
        marks = [b"Atlantis", b"4321.125", np.float64(4321.125).tobytes()]
        return [mark in data for mark in marks + [b"c2-0"] * (what == "row")]

    X, y = month(2)
    X[0, "town"], X[0, "age"] = "Atlantis", 4321.125
    save(learned(new(kind), months(1, 2, 3) | {"2026-02": (X, y)}), tmp_path)
    assert sum(traces()) >= 2 + (what == "row")
    model = load(tmp_path)
    model.forget_rows(["c2-0"]) if what == "row" else model.change_columns(drop=["town", "age"])
    save(model, tmp_path)
    assert not any(traces())


def test_erasing_retrains_only_the_experts_that_saw_the_row(monkeypatch):
    model, sizes = learned(new(ModularClassifier), months(1, 2, 3)), spy_on_training(monkeypatch)
    with pytest.warns(RingwiseWarning, match="1 of the ids"):
        model.forget_rows(["c1-4", "nobody"])
    assert sizes == [29]


def test_ids_are_exact_text_and_may_be_a_column_of_an_array():
    X, y = halves(30, 0)
    model = new(id_column=0).fit(np.column_stack([np.arange(30), X]), y)
    assert model.forget_rows(["007"]).history_["rows"].to_list() == [30]
    model.forget_rows(["7"])
    assert_same(model, new(id_column=None).fit(np.delete(X, 7, 0), np.delete(y, 7)), X)
    assert model.predict(np.column_stack([np.arange(30), X])).tolist() == model.predict(X).tolist()


@both_estimators
def test_late_labels_give_the_model_and_the_history_of_timely_ones(kind):
    batches = months(1, 2, 3)
    model = learned(new(kind), {name: (X, None) for name, (X, _) in batches.items()})
    with pytest.raises(InputError, match="waiting for their labels"):
        model.predict(QUERIES)
    ids, y = zip(*((X["id"], y) for X, y in batches.values()), strict=True)
    model.update_labels(pl.concat(ids), np.concatenate(y))
    assert_same(model, timely := learned(new(kind), batches))
    assert model.history_.equals(timely.history_)


def test_a_batch_waits_while_only_one_outcome_has_come():
    X, y = month(2)
    model = learned(new(), months(1)).partial_fit(X, None, batch="2026-02")
    with pytest.warns(RingwiseWarning, match="All labels of batch '2026-02' are 'leave'"):
        model.update_labels(X["id"].filter(y == "leave"), y[y == "leave"])
    assert_same(model, learned(new(), months(1)))
    assert_same(model.update_labels(X["id"], y), learned(new(), months(1, 2)))


def test_doubtful_labels_change_nothing():
    model = learned(new(), {"a": month(1), "b": (month(2)[0], None)})
    before = model.fingerprint_
    for ids, message in [
        (["c1-0"] * 2, "two different"),
        (["x", "y"], "2 of the ids are unknown"),
    ]:
        with pytest.raises(InputError, match=message):
            model.update_labels(ids, ["stay", "leave"])
    assert model.fingerprint_ == before


def test_a_model_gets_ids_by_replacing_its_batches():
    X, y = month(1)
    model = new(id_column=None).partial_fit(X.drop("id"), y, batch="a")
    with pytest.raises(InputError, match="id_column and replace=True"):
        model.forget_rows(["c1-0"])
    model.set_params(id_column="id").partial_fit(X, y, batch="a", replace=True)
    assert_same(model.forget_rows("c1-0"), new().fit(X[1:], y[1:]))


def test_a_kind_goes_with_the_batch_that_settled_it_unless_it_was_declared():
    X, y = month(1)
    batches = {"text": (X.with_columns(age=pl.lit("unknown")), y)} | months(2)
    model = learned(new(ModularClassifier), batches)
    declared = copy(model).change_columns(kinds={"age": "category"}).forget("text")
    assert declared.schema_.kinds[1] == "category"
    with pytest.raises(
        InputError, match=r"batch 'text', column 'age' cannot be a number: .*unknown"
    ):
        model.change_columns(kinds={"age": "number"})
    assert_same(model.forget("text"), learned(new(ModularClassifier), months(2)))


def test_columns_that_are_new_renamed_or_missing():
    model, (X, y) = learned(new(), months(1)), month(2)
    with pytest.warns(RingwiseWarning, match=r"Ignored 'extra'.*add=\['extra'\]"):
        copy(model).partial_fit(X.with_columns(extra=1), y)
    with pytest.raises(InputError, match="allow_missing=True"):
        model.partial_fit(X.drop("age"), y)
    blank = copy(model).partial_fit(X.with_columns(age=None), y)
    assert_same(copy(model).partial_fit(X.drop("age"), y, allow_missing=True), blank)
    renamed = copy(model).change_columns(rename={"age": "years"})
    assert_same(renamed, model)
    assert renamed.predict(X.rename({"age": "years"})).tolist() == model.predict(X).tolist()


def test_a_batch_out_of_order_is_noticed_and_can_be_moved():
    model = learned(new(), months(1, 3))
    with pytest.warns(RingwiseWarning, match="before='2026-03'"):
        learned(model, months(2))
    model.partial_fit(*month(2), batch="2026-02", before="2026-03")
    assert_same(model, learned(new(), months(1, 2, 3)))


@pytest.mark.parametrize("setting", [{"random_state": 1}, {"categorical_features": ["age"]}])
def test_a_changed_setting_takes_effect(setting):
    wanted = learned(new(**setting), months(1, 2))
    assert_same(learned(new(), months(1, 2)).set_params(**setting).rebuild(), wanted)
    assert_same(learned(learned(new(), months(1)).set_params(**setting), months(2)), wanted)


def test_a_weight_for_no_class_is_named():
    with pytest.warns(RingwiseWarning, match="class_weight names 'gone'"):
        new(class_weight={"gone": 5}).fit(*month(1))


def test_the_fingerprint_follows_predictions_alone():
    model = learned(new(), months(1, 2))
    renamed = learned(new(), {"a": month(1), "b": month(2), "waits": (month(3)[0], None)})
    assert renamed.fingerprint_ == model.fingerprint_
    changes = [{"class_weight": {"stay": 2}}, {"random_state": 1}, {"estimator": "linear"}]
    others = [copy(model).set_params(**change).rebuild() for change in changes]
    others.append(copy(model).forget_rows("c1-0"))
    assert len({each.fingerprint_ for each in [model, *others]}) == 5


@both_estimators
@pytest.mark.parametrize("seeds", [(0, 0), (None, None)])
def test_merging_equals_learning_everything(kind, seeds, monkeypatch):
    north = learned(new(kind, random_state=seeds[0]), months(1, 2))
    south = learned(new(kind, random_state=seeds[1]), months(3, 4))
    whole, sizes = (
        learned(new(kind, random_state=north.seed_), months(1, 2, 3, 4)),
        spy_on_training(monkeypatch),
    )
    assert_same(merge([north, south]), whole)
    assert (sizes == []) == (kind is ModularClassifier and seeds[0] == 0)
    assert north.batches_ == ["2026-01", "2026-02"]


def test_merging_names_a_clash():
    X, y = month(2)
    others = {
        "batch '2026-01'": learned(new(), months(1)),
        "setting max_rows": learned(new(max_rows=50), months(2)),
        "column 'age'": new().fit(X.drop("age"), y),
        "'age' is a number in one": new().fit(X.with_columns(age=pl.lit("old")), y),
    }
    for message, other in others.items():
        with pytest.raises(InputError, match=message):
            merge([learned(new(), months(1)), other])


def test_max_batches_counts_only_the_batches_that_are_learned():
    model = learned(new(max_batches=2), months(1, 2) | {"2026-03": (month(3)[0], None)})
    assert len(model.batches_) == 3
    model.update_labels(month(3)[0]["id"], month(3)[1])
    assert_same(model, learned(new(max_batches=2), months(1, 2, 3)))
    with pytest.raises(InputError, match="stay within max_batches"):
        model.update_labels(["c1-0"], ["stay"], batch="2026-01")


def test_edited_batches_stay_on_disk(tmp_path):
    save(learned(new(), months(1, 2)), tmp_path)
    model = load(tmp_path).change_columns(drop=["age"]).forget_rows(["c1-0"])
    assert in_memory(model) == []
    save(model, tmp_path)
    assert_same(model.rebuild(), load(tmp_path))
