import warnings

import numpy as np
import polars as pl
import pytest
from samples import accounts, blobs, both_estimators, halves, learned

from ringwise import AdaptiveClassifier, InputError, ModularClassifier, RingwiseWarning

# The two classes of these tables are equally common, so each is the rarer one now and then.
pytestmark = pytest.mark.filterwarnings(
    "error::ringwise.RingwiseWarning", "ignore:The class of interest has changed"
)


def steady(kind):
    return learned(kind("linear", random_state=0), {n: halves(150, n, noise=0.1) for n in range(5)})


@both_estimators
def test_a_collapse_names_both_causes_and_the_cure(kind):
    pattern = r"labels are wrong, or the concept has changed.*model.forget\('bad month'\)"
    with pytest.warns(RingwiseWarning, match=pattern):
        model = steady(kind).partial_fit(*halves(150, 9, flipped=True), batch="bad month")
    assert model.history_["warning"].to_list() == [None] * 5 + ["accuracy collapsed"]


def test_a_sound_batch_after_a_bad_one_is_not_blamed():
    with pytest.warns(RingwiseWarning, match="collapsed"):
        model = steady(AdaptiveClassifier).partial_fit(*halves(150, 9, flipped=True), batch="bad")
    model.partial_fit(*halves(150, 10, noise=0.1), strict=True)
    assert model.history_["accuracy"][-1] < 0.6
    assert model.history_["warning"][-1] is None


def unready(seed, share):
    """Make a month in which only a `share` of the positives have come in."""
    X, y = accounts(600, seed)
    return X, np.where(np.random.default_rng(seed).random(len(y)) < share, y, "no")


@both_estimators
@pytest.mark.parametrize("share", [0, 0.4])
def test_labels_that_are_not_ready(kind, share):
    model = learned(kind("linear", random_state=0), {n: accounts(600, n) for n in range(4)})
    with pytest.raises(InputError, match=r"labels are 'yes'.*may not be ready.*refused"):
        model.partial_fit(*unready(7, share), strict=True)
    for seed in (7, 8):  # the second is no news to the model, which the first has misled
        with pytest.warns(RingwiseWarning, match="may not be ready"):
            model.partial_fit(*unready(seed, share))
    model.partial_fit(*accounts(600, 9), strict=True)
    assert model.history_["warning"].to_list()[3:] == [None, *["unusual class shares"] * 2, None]
    assert model.choose_threshold(recall=0.8).rows == 4 * 600


def test_shares_that_the_columns_explain_are_no_concern():
    model = learned(AdaptiveClassifier("linear"), {n: halves(300, n) for n in range(4)})
    X, y = halves(600, 9)
    rows = (y == 0) | (np.arange(600) % 3 == 0)
    assert model.partial_fit(X[rows], y[rows], strict=True).history_["warning"][-1] is None


def test_learning_names_a_changed_column():
    model = learned(AdaptiveClassifier("linear"), {n: accounts(300, n) for n in range(3)})
    X, y = accounts(300, 5)
    X = X.with_columns(pl.col("age") * 100)
    with pytest.raises(InputError, match=r"'age' seems to be in another unit.*refused"):
        model.partial_fit(X, y, strict=True)
    with pytest.warns(RingwiseWarning, match="'age' seems to be in another unit"):
        model.partial_fit(X, y)
    model.partial_fit(*accounts(300, 6), strict=True)


@both_estimators
def test_strict_refuses_a_collapse_and_changes_nothing(kind):
    model = steady(kind)
    state = model._model
    with pytest.raises(InputError, match="refused"):
        model.partial_fit(*halves(150, 9, flipped=True), strict=True)
    assert model._model is state


def test_a_mild_fall_or_a_few_wrong_rows_are_no_collapse():
    model = steady(AdaptiveClassifier).partial_fit(*halves(150, 8, noise=0.27), strict=True)
    model.partial_fit(*halves(1, 9, flipped=True), strict=True)
    assert model.history_["warning"].null_count() == 7


@pytest.mark.parametrize(
    "column",
    [
        np.arange(200),
        np.random.default_rng(0).permutation(200) + 5000,
        1.7e9 + np.random.default_rng(0).exponential(size=200).cumsum(),
        np.arange(200).astype("datetime64[D]"),
        [f"c{n}" for n in range(200)],
    ],
    ids=["counter", "shuffled", "seconds", "dates", "text"],
)
def test_an_id_or_time_stamp_is_named_once(column):
    X, y = halves(200, 0)
    frame = pl.DataFrame(X).with_columns(pl.Series("key", column))
    with pytest.warns(RingwiseWarning, match="Column 'key' looks like a row id") as caught:
        model = AdaptiveClassifier("linear").fit(frame, y, batches=np.arange(200) // 200)
    assert len(caught) == 1
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The same values of 'key' recur")
        model.partial_fit(frame.with_columns(pl.col("column_3") + 1), y)
    assert model.history_["warning"].null_count() == 1


def test_measurements_are_not_taken_for_ids():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(10**6, size=200), np.arange(200) // 100, np.ones(200)])
    assert ModularClassifier("linear").fit(X, np.arange(200) % 2).history_["warning"][0] is None


@both_estimators
@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), slice(60, 120)])
def test_rows_that_are_already_in_the_model(kind, rows):
    X, y = halves(150, 2, noise=0.1)
    with pytest.warns(RingwiseWarning, match="already in the model, in batch '2'"):
        steady(kind).partial_fit(X[rows], y[rows])


def test_rows_that_repeat_by_nature_are_not_reported():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(900, 5))
    model = ModularClassifier("linear").fit(X, X[:, 0], batches=np.arange(900) // 300)
    assert model.history_["warning"].null_count() == 3


def test_a_tiny_batch_for_a_module():
    with pytest.warns(RingwiseWarning, match="only 5 rows"):
        ModularClassifier().fit(*blobs([1, 2], 5))


def test_a_batch_far_above_the_row_cap():
    with pytest.warns(RingwiseWarning, match="a sample of 100"):
        AdaptiveClassifier("linear", max_rows=10).fit(*halves(101, 0))


def test_labels_that_turn_from_numbers_to_text():
    model, (X, y) = AdaptiveClassifier("linear").fit(*blobs([1, 2])), blobs([1, 2], seed=1)
    with pytest.warns(RingwiseWarning, match="All are now text"):
        model.partial_fit(X, y.astype(str))
    assert model.classes_.tolist() == ["1", "2"]
    assert model.history_["accuracy"][1] == 1
