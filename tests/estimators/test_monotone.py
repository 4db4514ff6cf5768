"""Monotone constraints hold for the whole model and for every row."""

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from ringwise import (
    AdaptiveClassifier,
    AdaptiveRegressor,
    InputError,
    ModularClassifier,
    RingwiseWarning,
    load,
    save,
)

SIGNS = {"debt": 1, "income": -1, "opened": 1}
WORDS = [f"word{letter}" for letter in "abcdefghijklmnopqrst"]
quiet = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")


def loans(n_rows, seed, flipped=False):
    """Make rows and scores whose true effects rise and fall, so that they tempt every learner."""
    rng = np.random.default_rng(seed)
    debt, income, age = rng.normal(size=(3, n_rows))
    days, plan = 20_000 + rng.integers(400, size=n_rows), rng.integers(3, size=n_rows)
    X = pl.DataFrame(
        {
            "plan": np.array(["basic", "plus", "trial"])[plan],
            "debt": np.where(rng.random(n_rows) < 0.1, np.nan, debt),
            "age": age,
            "income": (1_000 + 150 * income).round(),
            "opened": days.astype("datetime64[D]"),
            "paid": (days + rng.integers(60, size=n_rows)).astype("datetime64[D]"),
            "note": [" ".join([*rng.choice(WORDS, 6), "late" if a > 0 else "early"]) for a in age],
        }
    )
    score = debt + 1.5 * np.sin(3 * debt) + income * (plan - 1.2) + (days % 7 == 0) + age * debt
    return X, (score + age) * (-1 if flipped else 1) + rng.normal(size=n_rows)


def predictions(model, X):
    return model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)


def steps(model, X, column):
    """Return the changes in each row's prediction as a column rises from far below to far above."""
    known = X[column].to_physical().cast(pl.Float64).fill_nan(None)
    grid = known.mean() + known.std() * np.linspace(-5, 5, 31)
    values = pl.Series(column, np.repeat(grid, len(X))).cast(X[column].to_physical().dtype)
    varied = pl.concat([X] * len(grid)).with_columns(values.cast(X[column].dtype))
    curves = predictions(model, varied).reshape(len(grid), -1)
    return np.diff(curves, axis=0) / np.abs(curves).max()


def assert_monotone(model, X, signs):
    for column, sign in signs.items():
        assert (sign * steps(model, X, column)).min() >= -2e-7, column


TARGETS = {
    "classes": lambda score: score > 0.5,
    "any sign": lambda score: score,
    "counts": lambda score: np.floor(np.exp(score / 3)),
}


@quiet
@settings(max_examples=5, deadline=None)
@given(
    st.sampled_from(list(TARGETS)),
    st.lists(st.tuples(st.sampled_from([40, 300, 700]), st.booleans()), min_size=1, max_size=4),
    st.integers(0, 99),
)
@example("classes", [(600, False), (600, False), (600, True), (100, True)], 0)
@example("counts", [(600, False), (600, False), (600, True)], 1)
def test_raising_a_column_never_moves_a_prediction_the_other_way(target, batches, seed):
    is_classes = target == "classes"
    model = (AdaptiveClassifier if is_classes else AdaptiveRegressor)(
        monotonic_cst=SIGNS, random_state=seed
    )
    for number, (n_rows, flipped) in enumerate(batches):
        X, score = loans(n_rows, seed + number, flipped)
        weights = np.random.default_rng(seed).uniform(0.2, 2, n_rows) if seed % 2 else None
        model.partial_fit(X, TARGETS[target](score), sample_weight=weights)
    assert_monotone(model, loans(60, 1_000)[0], SIGNS)


@quiet
@pytest.mark.parametrize("constrained", [False, True])
def test_the_guarantee_holds_while_neighbours_weigh_short_spans(constrained):
    model = AdaptiveClassifier(monotonic_cst=SIGNS if constrained else None, random_state=0)
    for number in range(4):
        X, score = loans(500, number, flipped=number == 2)
        model.partial_fit(X, score > 0.5)
    X = loans(60, 9)[0]
    assert model.schema_.column("note").kind == "text"
    assert model.explain(X)["weight"].n_unique() > len(X)
    assert (steps(model, X, "debt").min() >= -2e-7) == constrained


@pytest.mark.parametrize("n_rows", [300, 3_000])
def test_a_constrained_column_keeps_its_whole_effect(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    y = 2 * X[:, 0] + X[:, 1] + rng.logistic(size=n_rows) > 0
    model = AdaptiveClassifier(monotonic_cst=[1, 0, 0], random_state=0).fit(X, y)
    low, high = model.predict_proba([[-1, 0, 0], [1, 0, 0]])[:, 1]
    assert high - low == pytest.approx(0.76, abs=0.15)


def test_a_line_that_slopes_the_wrong_way_is_not_used():
    X = np.random.default_rng(0).normal(size=(400, 2))
    model = AdaptiveRegressor(monotonic_cst={0: -1}).fit(X, 5 * X[:, 0] + 5 * X[:, 1])
    low, high, higher = model.predict([[-1, 0], [1, 0], [1, 1]])
    assert low >= high
    assert higher > high + 2


def test_whole_numbers_that_recur_are_not_also_learned_as_codes():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"score": rng.integers(600, size=3_000), "other": rng.normal(size=3_000)})
    y = 10 * (X["score"] % 2).to_numpy() + X["other"].to_numpy()
    model = AdaptiveRegressor(monotonic_cst={"score": 1}, random_state=0).fit(X, y)
    assert np.diff(model.predict(pl.DataFrame({"score": range(600), "other": 0.0}))).min() >= 0


def test_the_constraints_can_refer_to_the_first_class():
    X, score = loans(400, 0)
    model = AdaptiveClassifier(monotonic_cst={"debt": 1}, monotonic_class="bad")
    model.fit(X, np.where(score > 0.5, "bad", "good"))
    assert_monotone(model, X[:40], {"debt": -1})
    assert steps(model, X[:40], "debt").sum(axis=0).mean() < -0.2


@quiet
def test_constraints_outlast_storing_renaming_and_dropping(tmp_path):
    (X, score), (later, later_score) = loans(300, 0), loans(300, 1)
    model = AdaptiveRegressor(monotonic_cst=SIGNS, random_state=0).fit(X, score)
    save(model, tmp_path)
    model = load(tmp_path).change_columns(drop=["plan", "opened"], rename={"debt": "owed"})
    model.partial_fit(later, later_score)
    assert_monotone(model, X[:40].rename({"debt": "owed"}), {"owed": 1, "income": -1})


@quiet
def test_setting_a_constraint_later_gives_the_model_that_always_had_it():
    X, score = loans(300, 0)
    free = AdaptiveRegressor(random_state=0).fit(X, score)
    before, zeros = free.fingerprint_, dict.fromkeys(SIGNS, 0)
    assert free.set_params(monotonic_cst=zeros).rebuild().fingerprint_ == before
    free.set_params(monotonic_cst=SIGNS).partial_fit(X[:99], score[:99] + 0.1)
    always = AdaptiveRegressor(monotonic_cst=SIGNS, random_state=0).fit(X, score)
    assert free.fingerprint_ == always.partial_fit(X[:99], score[:99] + 0.1).fingerprint_


def lightgbm(**parameters):
    return pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=15, verbose=-1, **parameters)


def drifting(model):
    for number in range(3):
        X, score = loans(300, number, flipped=number == 1)
        model.partial_fit(X := X.drop("paid", "note"), score > 0.5)
    return model, X[:40]


@quiet
@pytest.mark.parametrize(
    ("make", "ours"),
    [
        (lambda: HistGradientBoostingClassifier(max_iter=15, monotonic_cst=[0, 1, 0, -1, 1]), None),
        (lambda: HistGradientBoostingClassifier(max_iter=15, monotonic_cst=SIGNS), None),
        (lambda: lightgbm(monotone_constraints=[0, 1, 0, -1, 1]), None),
        (lambda: lightgbm(mc="0,1,0,-1,1"), None),
        (lightgbm, SIGNS),
        (lambda: RandomForestClassifier(10), SIGNS),
    ],
)
def test_an_own_monotone_estimator_is_honoured(make, ours):
    model, X = drifting(AdaptiveClassifier(make(), monotonic_cst=ours, random_state=0))
    assert_monotone(model, X, SIGNS)
    assert steps(model, X, "debt").sum(axis=0).mean() > 0.1


@pytest.mark.parametrize(
    "estimator",
    [
        "forest",
        "network",
        make_pipeline(make_column_transformer(("passthrough", [1, 2])), KNeighborsClassifier()),
    ],
)
def test_an_expert_that_cannot_be_constrained_does_not_see_the_column(estimator):
    with pytest.warns(RingwiseWarning) as caught:
        model, X = drifting(AdaptiveClassifier(estimator, monotonic_cst={"debt": 1}))
    assert any("ignores 'debt'" in str(each.message) for each in caught)
    assert not steps(model, X, "debt").any()


OWN = HistGradientBoostingClassifier(monotonic_cst=[0, 1, 0, 0, 0, 0, 0])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (AdaptiveClassifier(monotonic_cst={"dept": 1}), "Did you mean 'debt'"),
        (AdaptiveClassifier(monotonic_cst={"plan": 1}), "'plan' cannot be monotone"),
        (AdaptiveClassifier(monotonic_cst={"debt": 2}), "1, 0 or -1"),
        (AdaptiveClassifier(monotonic_cst=[1, 0]), "each of the 7 columns"),
        (AdaptiveClassifier(monotonic_cst=SIGNS, monotonic_class="bad"), "the class 'bad'"),
        (AdaptiveClassifier(OWN, monotonic_cst=SIGNS), "Keep only monotonic_cst"),
        (AdaptiveClassifier(make_pipeline(OWN)), r"AdaptiveClassifier\(estimator, monotonic_cst"),
        (ModularClassifier(OWN), r"AdaptiveClassifier\(estimator, monotonic_cst"),
    ],
)
def test_what_cannot_be_guaranteed_is_refused(model, message):
    X, score = loans(50, 0)
    with pytest.raises(InputError, match=message):
        model.fit(X, score > 0)


@quiet
def test_a_third_class_is_refused_and_nothing_is_lost():
    X, score = loans(60, 0)
    model = AdaptiveClassifier(monotonic_cst=SIGNS).fit(X, np.where(score > 0, "a", "b"))
    with pytest.raises(InputError, match="there are 3 classes"):
        model.partial_fit(X, np.where(score > 0, "a", "c"))
    assert model.batches_ == ["1"]
