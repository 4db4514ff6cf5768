import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import both_estimators, tickets
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.naive_bayes import MultinomialNB

import ringwise
from ringwise import AdaptiveClassifier, AdaptiveRegressor, InputError, ModularClassifier
from ringwise.estimators.base import model_of
from ringwise.experts.text import features, ridge
from ringwise.experts.text.encoder import TextEncoder

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")


def kinds(model):
    return model_of(model).schema.kinds


def fitted(n_rows=200, kind=AdaptiveClassifier, **settings):
    X, y = tickets(2 * n_rows, 0)
    return kind(random_state=0, **settings).fit(X, y, batches=np.arange(2 * n_rows) // n_rows)


@pytest.fixture(scope="module")
def model():
    return fitted()


@both_estimators
@pytest.mark.parametrize("expert", [None, "boosted", "forest", "network", "linear", "dbnne"])
def test_every_expert_learns_from_text(kind, expert):
    settings = {"estimator": expert} if expert else {}
    assert fitted(100, kind, **settings).score(*tickets(200, 1)) > 0.95


def test_an_estimator_that_refuses_negative_numbers_gets_none():
    X, y = tickets(300, 0)
    model = AdaptiveClassifier(MultinomialNB(), random_state=0).fit(X[:200, 1:], y[:200])
    assert log_loss(y[200:], model.predict_proba(X[200:, 1:])) < 0.6


def test_an_estimator_whose_settings_count_the_columns_gets_no_more():
    own = HistGradientBoostingClassifier(max_iter=2, monotonic_cst=[1, 0])
    assert fitted(50, estimator=own).predict_proba(tickets(5, 1)[0]).shape == (5, 2)


def test_text_interacts_with_a_number_in_a_regression():
    X, y = tickets(1_600, 0)
    amounts = 10 + np.where(y == "yes", 3, 0) * (1 + X["amount"].to_numpy())
    model = AdaptiveRegressor(random_state=0).fit(X[:1_200], amounts[:1_200])
    assert model.score(X[1_200:], amounts[1_200:]) > 0.9


def test_chinese_is_learned_without_spaces():
    words = {
        "bad": ("退款", "损坏"),
        "good": ("谢谢", "满意"),
        "filler": "客户 来电 订单 今天 下周 发货 我们",
    }
    X, y = tickets(400, 0, **words)
    X = X.with_columns(pl.col("note").str.replace_all(" ", ""))
    model = AdaptiveClassifier(random_state=0).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.95
    flagged = model.reasons(X[300:].filter(y[300:] == "yes")[:10], n=1)
    assert flagged["words"].str.contains("退款|损坏").all()


def test_typos_capitals_blanks_and_long_cells_are_predicted(model):
    notes = ["we said REFUND", "the order refundd", "a thankss today", None, "", "x\ud800 " * 9]
    notes.append("the order will be sent " * 2_000 + "broken")
    proba = model.predict_proba({"amount": [0.0] * len(notes), "note": notes})[:, 1]
    assert min(proba[:2]) > 0.5 > proba[2]
    assert proba[3] == proba[4]
    assert np.isfinite(proba).all()


def test_a_row_is_predicted_alike_alone_and_among_others(model):
    X = tickets(20, 1)[0]
    alone = [model.predict_proba(row)[0] for row in X.to_dicts()]
    np.testing.assert_array_equal(alone, model.predict_proba(X))


def test_words_of_a_late_batch_count_before_the_long_run_expert_is_retrained():
    model = AdaptiveClassifier(random_state=0)
    with model.deferred():
        for seed in range(7):
            model.partial_fit(*tickets(1_300 if seed == 0 else 700, seed))
    long_run = model_of(model).ensemble.members[-1].expert
    late = {"bad": ("refund",) * 5 + ("lawyer",), "good": ("thanks",) * 5 + ("superb",)}
    model.partial_fit(*tickets(250, 10, **late))
    member = model_of(model).ensemble.members[-1]
    assert member.expert is long_run
    X, y = tickets(200, 11, bad=("lawyer",), good=("superb",))
    assert np.mean(member.outputs(model_of(model).schema.read(X)).argmax(1) == (y == "yes")) > 0.9


def test_text_that_does_not_help_is_left_out():
    X = tickets(1_500, 0)[0]
    y = X["amount"].to_numpy() + np.random.default_rng(0).normal(size=len(X)) > 0
    experts = model_of(AdaptiveClassifier(random_state=0).fit(X, y)).ensemble.members
    encoders = [member.expert.get().encoder for member in experts]
    assert all(isinstance(each, TextEncoder) and not each.scorers for each in encoders)


def test_threads_change_nothing():
    one, four = (fitted(600, n_jobs=n_jobs) for n_jobs in (1, 4))
    assert one.fingerprint_ == four.fingerprint_


def test_features_that_are_computed_again_give_the_same_model(monkeypatch):
    monkeypatch.setattr(features, "_BLOCK_CHARACTERS", 500)
    expected = fitted(100).fingerprint_
    monkeypatch.setattr(ridge, "CACHED_BLOCKS", 2)
    assert fitted(100).fingerprint_ == expected


def test_an_erased_row_leaves_no_word_in_the_folder(tmp_path):
    X, y = tickets(200, 0)
    secret = pl.when(pl.col("id") < 5).then(pl.col("note") + " zanzibar").otherwise("note")
    X = X.with_row_index("id").with_columns(note=secret)

    def is_stored():
        files = (path for path in (tmp_path / "m").rglob("*") if path.is_file())
        return any(b"zanzibar" in path.read_bytes() for path in files)

    model = AdaptiveClassifier(id_column="id", random_state=0).fit(X, y)
    ringwise.save(model, tmp_path / "m")
    assert is_stored()
    ringwise.save(model.forget_rows(range(5)), tmp_path / "m")
    assert not is_stored()
    fresh = AdaptiveClassifier(id_column="id", random_state=0).fit(X[5:], y[5:])
    assert ringwise.load(tmp_path / "m").fingerprint_ == fresh.fingerprint_


def test_the_setting_names_text_columns_or_turns_text_off():
    X, y = tickets(60, 0)
    X = X.with_columns(tag=pl.col("note").str.slice(0, 3))
    model = AdaptiveClassifier("linear", random_state=0)
    expected = {None: ("text", "category"), (): ("category",) * 2, ("tag",): ("category", "text")}
    for setting, both in expected.items():
        assert kinds(model.set_params(text_features=setting).fit(X, y))[1:] == both
    assert kinds(model.set_params(text_features=None).partial_fit(X, y))[1:] == expected[None]
    assert kinds(model.change_columns(kinds={"note": "category"}))[1] == "category"
    model = AdaptiveClassifier("linear", categorical_features=["note"]).fit(X, y)
    assert kinds(model)[1] == "category"
    with pytest.raises(InputError, match="text_features names no column: 'notes'"):
        AdaptiveClassifier(text_features=["notes"]).fit(X, y)


def test_a_column_is_text_while_any_batch_shows_that():
    X, y = tickets(100, 0)
    model = AdaptiveClassifier("linear", random_state=0).partial_fit(
        X[:2], ["no", "yes"], batch="a"
    )
    first = model.fingerprint_
    assert kinds(model.partial_fit(X, y, batch="b"))[1] == "text"
    assert model.forget("b").fingerprint_ == first


def test_reasons_add_up_and_name_the_word_that_decided(model):
    X, y = tickets(30, 1)
    reasons = model.reasons(X)
    totals = reasons.group_by("row", maintain_order=True).agg(pl.sum("effect") + pl.first("base"))
    np.testing.assert_allclose(totals["effect"], model.predict_proba(X)[:, 1], atol=1e-4)
    first = reasons.filter(column="note")["words"].str.extract(r"^(\w+)")
    assert (first.is_in(["refund", "broken"]).to_numpy() == (y == "yes")).all()
    assert reasons.filter(column="amount")["words"].is_null().all()


def test_the_word_that_decided_is_found_among_hundreds(model):
    note = " ".join(f"q{number}z" for number in range(700)).replace("q333z", "refund")
    reason = model.reasons({"amount": 0.0, "note": note}, n=1).row(0, named=True)
    assert reason["words"].startswith("refund")
    assert len(reason["value"]) == 60


def vectors(n_rows, seed, length=24):
    matrix = np.random.default_rng(seed).normal(size=(n_rows, length))
    return matrix, matrix[:, :6].sum(axis=1) > 0


@pytest.mark.parametrize("kind", [AdaptiveClassifier, ModularClassifier])
def test_vectors_are_learned_and_read_alike_from_every_frame(kind, tmp_path):
    matrix, y = vectors(500, 0)
    model = kind(random_state=0).fit(pd.DataFrame({"v": list(matrix[:400])}), y[:400])
    ringwise.save(model, tmp_path / "m")
    model, rest = ringwise.load(tmp_path / "m"), matrix[400:]
    assert model.score({"v": rest}, y[400:]) > 0.9
    lists = {"v": rest.tolist()}
    expected = model.predict_proba(lists)
    for frame in pl.DataFrame({"v": rest}), pl.DataFrame(lists), pa.table(lists):
        np.testing.assert_array_equal(model.predict_proba(frame), expected)
    np.testing.assert_array_equal(model.predict_proba([{"v": lists["v"][0]}]), expected[:1])
    assert model.reasons({"v": [None, rest[0]]})["value"].to_list() == [None, "(vector)"]


@pytest.mark.parametrize(
    ("cell", "fault"),
    [([1.0], "has 1 numbers"), ([1.0, np.nan, 2], "missing"), ("abc", "not a list of 3 numbers")],
)
def test_a_malformed_vector_is_refused_by_its_row(cell, fault):
    matrix, y = vectors(30, 0, 3)
    model = AdaptiveClassifier("linear").fit({"v": matrix.tolist()}, y)
    with pytest.raises(InputError, match=f"'v', row 1 .*{fault}"):
        model.predict({"v": [[1.0, 2, 3], cell]})
