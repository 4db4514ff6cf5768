"""What both incremental estimators promise."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import blobs, both_estimators, customers, halves, learned
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from ringwise import AdaptiveClassifier, AdaptiveRegressor, InputError, ModularClassifier

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")


def expected_failures(estimator):
    reason = "repeated rows would fall on both sides of a hold-out, so weights are not repeats"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [AdaptiveClassifier(), AdaptiveRegressor(), ModularClassifier()],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@both_estimators
def test_one_row_of_a_new_class(kind):
    model = learned(kind(random_state=0), {"a": blobs([5, 6]), "b": blobs([8], 1)})
    X, y = blobs([5, 6], seed=1)
    assert model.classes_.tolist() == [5, 6, 8]
    assert model.predict_proba(X).shape == (60, 3)
    assert model.score(X, y) == 1


@both_estimators
@pytest.mark.parametrize(
    "batches",
    [([1, 2], [3, 4, 5]), (["a", "b"], ["a"]), (["a", "b"], ["b", "c"]), (["c"], ["b"], ["a"])],
)
def test_classes_that_come_and_go_are_all_kept(kind, batches):
    model = kind(random_state=0)
    for seed, labels in enumerate(batches):
        model.partial_fit(*blobs(labels, seed=seed))
    everything = sorted({label for labels in batches for label in labels})
    X, y = blobs(everything, seed=9)
    assert model.classes_.tolist() == everything
    assert model.predict(X).tolist() == y.tolist()


@both_estimators
def test_a_new_category_and_scale_leave_the_first_expert_alone(kind):
    def first_answers(model):
        state = model._model
        span = state.expert_batches().index(["a"])
        expert = next(each for at, each in state.ensemble.learners() if at == span)
        return expert.get().outputs(state.schema.read(customers(50, 9)[0]))

    model = learned(kind(random_state=0), {"a": customers(80, 0)})
    before = first_answers(model)
    model.partial_fit(*customers(80, 1, scale=100, towns=("Bath", "York")))
    np.testing.assert_array_equal(first_answers(model), before)


@both_estimators
def test_a_query_with_no_like_neighbour_has_probabilities(kind):
    settings = {"n_neighbors": 1} if kind is ModularClassifier else {}
    model = learned(kind(random_state=0, **settings), {"a": blobs([1, 2]), "b": blobs([3, 4])})
    proba = model.predict_proba([[25, 25], [1e300, -1e300], [np.nan, np.nan]])
    np.testing.assert_allclose(proba.sum(axis=1), 1)


@both_estimators
@pytest.mark.parametrize("order", [1, -1])
def test_a_good_expert_beats_one_that_always_says_the_same(kind, order):
    X, y = halves(400, 1)
    batches = [("good", halves(300, 0)), ("constant", (X[y == 1], y[y == 1]))]
    model = learned(kind(random_state=0), dict(batches[::order]))
    assert model.score(*halves(500, 2)) > 0.92


@both_estimators
def test_memorised_rows_do_not_inflate_local_accuracy(kind):
    def local_accuracy(**settings):
        model = kind(DecisionTreeClassifier(), random_state=0, **settings)
        model.fit(*halves(600, 0, noise=0.2))
        return model.explain(halves(200, 1)[0])["local_accuracy"].mean()

    assert 0.55 < local_accuracy() < 0.8
    if kind is ModularClassifier:
        assert local_accuracy(held_out=False) == 1


class NearestMean(ClassifierMixin, BaseEstimator):
    """It has no probabilities."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        return self

    def predict(self, X):
        return self.classes_[np.square(X[:, None] - self.means_).sum(axis=2).argmin(axis=1)]


@both_estimators
@pytest.mark.parametrize(
    "estimator",
    ["forest", "svm", "network", "dbnne", "linear", NearestMean(), KNeighborsClassifier(3)],
    ids=str,
)
def test_any_classifier_can_be_the_expert(kind, estimator):
    batches = {"a": blobs(["a", "b"]), "b": blobs(["b", "c"], 4), "c": blobs(["c", "d"], seed=2)}
    model = learned(kind(estimator, random_state=0), batches)
    assert model.score(*blobs(["a", "b", "d"], seed=3)) > 0.95


@both_estimators
def test_results_do_not_depend_on_threads_blocks_or_the_way_in(kind):
    X, y = customers(1200, 0)
    months, queries = np.arange(1200) // 300, customers(1500, 1)[0]
    whole = kind(random_state=0, n_jobs=3).fit(X[::-1], y[::-1], batches=months[::-1])
    batches = {m: (X.filter(months == m)[::-1].to_pandas(), y[months == m][::-1]) for m in range(4)}
    stepwise = learned(kind(random_state=0, n_jobs=1), batches)
    proba = whole.predict_proba(queries)
    np.testing.assert_array_equal(stepwise.predict_proba(queries), proba)
    alone = [whole.predict_proba(queries[row])[0] for row in range(0, 1500, 50)]
    np.testing.assert_array_equal(alone, proba[::50])
    np.testing.assert_array_equal(whole.predict(queries), whole.classes_[proba.argmax(axis=1)])
    assert whole.history_.equals(stepwise.history_)


@both_estimators
def test_a_drawn_seed_is_kept(kind):
    X, y = customers(200, 0)
    model = kind("forest").fit(X, y, batches=np.arange(200) // 70)
    again = kind("forest", random_state=model.seed_).fit(X, y, batches=np.arange(200) // 70)
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))


@both_estimators
def test_history_holds_the_score_from_before_learning(kind):
    model = learned(kind(random_state=0), {"a": halves(100, 0)})
    X, y = halves(300, 1, noise=0.2)
    accuracy, given = model.score(X, y), model.predict_proba(X)[np.arange(300), y]
    first, second = model.partial_fit(X, y, batch="b").history_.to_dicts()
    assert (first["batch"], first["rows"], first["accuracy"]) == ("a", 100, None)
    assert second["accuracy"] == accuracy
    assert second["log_loss"] == pytest.approx(-np.log(np.maximum(given, 1e-15)).mean())


@both_estimators
def test_the_same_batch_again_changes_nothing_and_another_needs_replace(kind):
    model = learned(kind(random_state=0), {"a": halves(50, 0)})
    state = model._model
    assert model.partial_fit(*halves(50, 0), batch="a")._model is state
    with pytest.raises(InputError, match="replace=True"):
        model.partial_fit(*halves(50, 1), batch="a")
    with pytest.raises(InputError, match="expecting 4 features"):
        model.partial_fit(*blobs([1, 2]))
    assert model._model is state


@both_estimators
def test_declared_classes_have_columns(kind):
    model = kind(random_state=0).partial_fit(*blobs([1, 2]), classes=[0, 1, 2, 7])
    X, y = blobs([1, 2], seed=1)
    assert model.predict_proba(X).shape == (60, 4)
    assert model.score(X, y) == 1


@both_estimators
def test_a_column_that_was_blank_is_used_once_it_is_filled(kind):
    y = np.array(["x", "y"] * 30)
    model = kind(random_state=0).partial_fit(pd.DataFrame({"note": [None] * 60}), y)
    for seed in range(3):
        y = np.random.default_rng(seed).permutation(y)
        model.partial_fit(pd.DataFrame({"note": y}), y)
    assert model.score(pd.DataFrame({"note": y}), y) == 1


@both_estimators
def test_dates_name_batches(kind):
    days = pd.to_datetime(["2026-02-01", "2026-01-01"] * 25)
    assert kind().fit(*halves(50, 0), batches=days).batches_ == ["2026-01-01", "2026-02-01"]


@both_estimators
def test_explain_names_the_batch_that_knows_the_row(kind):
    model = learned(kind(random_state=0), {"low": blobs([1, 2]), "high": blobs([7, 8], seed=1)})
    X, y = blobs([1, 8], 600, seed=2)
    lines = model.explain(X)
    assert lines.columns == ["row", "batches", "weight", "answer", "local_accuracy", "reason"]
    totals = lines.group_by("row", maintain_order=True).agg(pl.col("weight").sum())
    assert totals["row"].to_list() == list(range(600))
    np.testing.assert_allclose(totals["weight"], 1)
    top = lines.unique("row", keep="first", maintain_order=True)
    assert top["answer"].to_list() == y.tolist()
    assert top["local_accuracy"].min() > 0.9
    knows = [{1: "low", 8: "high"}[label] for label in y]
    assert all(name in names for name, names in zip(knows, top["batches"], strict=True))


@both_estimators
def test_explain_reports_unanimity(kind):
    model = learned(kind(random_state=0), {"a": blobs([1, 2]), "b": blobs([1, 2], seed=1)})
    assert set(model.explain([[10, 10]])["reason"]) == {"unanimous"}


@pytest.mark.parametrize("combiner", ["dcs", "bod", "bks", "vote"])
def test_explain_reports_a_tie(combiner):
    X = blobs([1], 30)[0]
    model = ModularClassifier(combiner=combiner, n_neighbors=60, random_state=0)
    lines = learned(model, {"a": (X, ["x"] * 30), "b": (X, ["y"] * 30)}).explain(X[:1])
    assert lines.select("weight", "reason").rows() == [(0.5, "tied")] * 2


@both_estimators
def test_memory_for_predicting_does_not_grow_with_the_rows(kind):
    model = kind(random_state=0, n_jobs=1).fit(*halves(300, 0), batches=np.arange(300) // 100)

    def peak_beyond_answers(n_rows):
        X = halves(n_rows, 1)[0]
        tracemalloc.start()
        answers = model.predict_proba(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - answers.nbytes

    peak_beyond_answers(100)  # compiling would count too
    assert peak_beyond_answers(131_072) - peak_beyond_answers(16_384) < 4 * 131_072  # bytes


@both_estimators
def test_it_works_in_a_pipeline_a_search_and_a_pickle(kind):
    pipeline = make_pipeline(StandardScaler(), kind(SVC(), random_state=0))
    setting = f"{kind.__name__.lower()}__estimator__C"
    search = GridSearchCV(pipeline, {setting: [1e-9, 10]}, cv=2).fit(*halves(203, 0))
    assert search.best_params_ == {setting: 10}
    assert pickle.loads(pickle.dumps(search)).score(*halves(200, 1)) > 0.9


@both_estimators
def test_an_unfitted_model_says_so(kind):
    for use in (lambda m: m.explain([[0]]), lambda m: m.forget("a"), lambda m: m.history_):
        with pytest.raises(NotFittedError):
            use(kind())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ModularClassifier(combiner="bodd"), "Did you mean 'bod'"),
        (ModularClassifier(n_neighbors=0), "n_neighbors"),
        (ModularClassifier(epsilon=2), "epsilon"),
        (ModularClassifier(max_batches=0), "max_batches"),
        (AdaptiveClassifier(class_weight="balance"), "Did you mean 'balanced'"),
        (AdaptiveClassifier(class_weight={1: -1}), "weight"),
        (AdaptiveClassifier(n_jobs=0), "n_jobs"),
    ],
)
def test_a_bad_setting_is_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*blobs([1, 2]))
