from copy import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import both_estimators, customers, halves, learned
from sklearn.exceptions import NotFittedError
from sklearn.neural_network import MLPClassifier

from ringwise import AdaptiveClassifier, InputError, ModularClassifier, save
from ringwise.estimators.base import model_of
from ringwise.experts.expert import Expert
from ringwise.experts.recipes import Recipe
from ringwise.store import codec

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")

QUERIES = customers(200, 99, towns=("Leeds", "York", "Atlantis"))[0]


def months(count, start=0, n_rows=40):
    return {f"m{n}": customers(n_rows, n) for n in range(start, start + count)}


def odd_batch(n_rows=55):
    return customers(n_rows, 50, 1e4, towns=("Atlantis", "York"), labels=("stay", "vanish", "odd"))


def assert_same(one, other):
    assert one.classes_.tolist() == other.classes_.tolist()
    np.testing.assert_array_equal(one.predict_proba(QUERIES), other.predict_proba(QUERIES))
    assert kept(one) == kept(other)


def kept(model):
    """Return the bytes of all that thresholds, reasons and checks rest on."""

    def inner(artifact):
        return codec.dumps(artifact.get(), inner).hex()

    return codec.dumps(model_of(model).summary, inner)


def with_and_without(model, batches, name, n_rows=55):
    """Learn twice, once with an odd batch under `name`, and forget it from both."""
    variants = [batches, batches | {name: odd_batch(n_rows)}]
    return [learned(type(model)(**model.get_params(False)), each).forget(name) for each in variants]


@both_estimators
@settings(max_examples=12)
@given(st.integers(2, 11), st.integers(0, 10), st.sampled_from([None, 3]), st.integers(1, 300))
def test_nothing_depends_on_a_forgotten_batch(kind, count, place, max_batches, n_rows):
    caps = {"max_rows": 30} if kind is AdaptiveClassifier else {"memory_fraction": 0.9}
    model = kind("forest", max_batches=max_batches, random_state=0, **caps)
    one, other = with_and_without(model, months(count), f"m{place % count}", n_rows)
    assert_same(one, other)
    assert_same(learned(one, months(2, 20)), learned(other, months(2, 20)))


@both_estimators
@pytest.mark.parametrize("name", ["m0", "m2", "m4"])
def test_default_models_forget_and_leave_nothing_in_the_folder(kind, name, tmp_path):
    def traces():
        data = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
        numbers = odd_batch()[0]["spend"].to_list()
        marks = [b"Atlantis", b"vanish", "vanish".encode("utf-32-le")]
        marks += [np.float64(x).tobytes() for x in numbers] + [repr(x).encode() for x in numbers]
        return sum(mark in data for mark in marks)

    odd = learned(kind(random_state=0), months(5) | {name: odd_batch()})
    save(odd, tmp_path)
    assert traces() > 55
    save(odd.forget(name), tmp_path)
    assert traces() == 0
    assert name not in odd.history_["batch"]
    assert_same(odd, learned(kind(random_state=0), months(5)).forget(name))


@both_estimators
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_forgetting_is_exact_with_an_expert_that_uses_blas(kind):
    model = kind(MLPClassifier((30,), max_iter=5), random_state=0)
    assert_same(*with_and_without(model, months(4), "m1"))


@pytest.mark.parametrize("combiner", ["dcs", "bod", "bks", "vote"])
def test_a_modular_model_equals_one_that_never_saw_the_batch(combiner):
    batches = months(6)
    seen = learned(ModularClassifier(combiner=combiner, random_state=0), batches).forget("m1", "m3")
    del batches["m1"], batches["m3"]
    assert_same(seen, learned(ModularClassifier(combiner=combiner, random_state=0), batches))


@both_estimators
def test_forgetting_the_last_batch_is_an_undo(kind):
    model = learned(kind(random_state=0), months(4)).forget("m3")
    assert_same(model, learned(kind(random_state=0), months(3)))


@both_estimators
@pytest.mark.parametrize("place", [0, 6, 11, 12])
def test_experts_that_never_saw_the_batch_are_not_retrained(kind, place, monkeypatch):
    batches = months(13, n_rows=100)
    model = learned(kind("forest", random_state=0), batches)
    first_rows, train = [], Recipe.train

    def spy(recipe, rows, *rest):
        first_rows.append({n for n in range(13) if batches[f"m{n}"][0][0, 0] in rows.table.values})
        return train(recipe, rows, *rest)

    monkeypatch.setattr(Recipe, "train", spy)
    model.forget(f"m{place}")
    if kind is ModularClassifier or place == 12:
        assert first_rows == []
    else:
        assert first_rows
    # A span is a run of batches, so one that lost a batch surrounds or touches the gap.
    assert all(min(seen) - 1 <= place <= max(seen) + 1 for seen in first_rows)


def test_a_modular_model_answers_no_remembered_row_twice(monkeypatch):
    model = ModularClassifier("forest", n_neighbors=5, random_state=0)
    learned(model, months(3))
    asked, proba = [], Expert.outputs
    monkeypatch.setattr(
        Expert, "outputs", lambda e, table: asked.append(len(table)) or proba(e, table)
    )
    learned(model, months(1, 3))
    # Three old experts score the new batch and then answer it; the new one answers the old rows.
    assert sorted(asked) == [40] * 6 + [120]
    asked.clear()
    model.forget("m1")
    # Only the answers from before m2 and m3 were learned are given anew, by one and two experts.
    assert asked == [40] * 3


@both_estimators
@pytest.mark.parametrize("name", ["m0", "m2", "m4"])
def test_replace_corrects_a_batch_in_its_place(kind, name):
    right = learned(kind(random_state=0), months(5))
    model = learned(kind(random_state=0), months(5) | {name: odd_batch()})
    model.partial_fit(*months(5)[name], batch=name, replace=True)
    assert model.batches_ == right.batches_
    assert model.history_.row(int(name[1]))[:5] == right.history_.row(int(name[1]))[:5]
    assert_same(model, right)


@both_estimators
def test_rebuilding_gives_the_same_model(kind):
    caps = {"max_rows": 30} if kind is AdaptiveClassifier else {}
    model = learned(kind(random_state=0, **caps), months(11)).forget("m7")
    assert_same(copy(model).rebuild(), model)


@both_estimators
def test_a_changed_setting_leaves_no_answers_of_the_old_one(kind):
    changed = learned(kind("linear", random_state=0), months(3)).set_params(estimator="forest")
    learned(changed, months(1, 3))
    assert_same(changed, learned(kind("forest", random_state=0), months(4)))


@both_estimators
def test_an_unknown_name_lists_the_known_ones_and_forgets_none(kind):
    model = learned(kind(), {"january": halves(40, 0), "march": halves(40, 1)})
    with pytest.raises(InputError, match=r"Did you mean 'march'\? .* 'january', 'march'"):
        model.forget("january", "marhc")
    assert model.batches_ == ["january", "march"]


@both_estimators
def test_forgetting_everything_leaves_an_unfitted_model(kind):
    model = learned(kind(random_state=0), months(2)).forget(["m0", "m1"])
    assert not hasattr(model, "classes_")
    with pytest.raises(NotFittedError):
        model.predict(QUERIES)
    assert model.partial_fit(*halves(40, 0)).n_features_in_ == 4


@both_estimators
def test_max_batches_bounds_the_disk(kind, tmp_path):
    def size(model):
        save(model, tmp_path)
        return sum(file.stat().st_size for file in tmp_path.rglob("*.npz"))

    model = learned(kind("forest", max_batches=3, random_state=0), months(16, n_rows=200))
    before = size(model)
    assert size(learned(model, months(16, 16, n_rows=200))) < 1.2 * before
    assert model.batches_ == ["m29", "m30", "m31"]
    assert len(model.history_) == 32
    with pytest.raises(InputError, match="stay within max_batches"):
        model.partial_fit(*odd_batch(), batch="m0", replace=True)
