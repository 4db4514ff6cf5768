import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from matplotlib.figure import Figure
from polars.testing import assert_frame_equal
from samples import accounts
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import Perceptron, SGDRegressor
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.svm import SVC

from ringwise import AdaptiveClassifier, InputError, backtest
from ringwise.cli.app import main
from ringwise.evaluation.backtesting import findings
from ringwise.evaluation.contenders import MEANINGS
from ringwise.metrics.classification import CLASSIFICATION_METRICS
from ringwise.report import plot_backtest
from ringwise.report.plots import draw_ranking

X, y = make_classification(240, 5, n_informative=3, n_classes=3, random_state=0)


def run(*data, **settings):
    return backtest(*data, **{"n_jobs": 1, "random_state": 0} | settings)


def test_scores_equal_a_plain_loop():
    model, expected = BernoulliNB().partial_fit(X[:60], y[:60], [0, 1, 2]), []
    for rows in np.split(np.arange(60, 240), 3):
        said, proba = model.predict(X[rows]), model.predict_proba(X[rows])
        plain = metrics.accuracy_score(y[rows], said)
        balanced = metrics.balanced_accuracy_score(y[rows], said)
        auc = metrics.roc_auc_score(y[rows], proba, multi_class="ovr")
        expected.append([plain, balanced, metrics.log_loss(y[rows], proba), auc])
        model.partial_fit(X[rows], y[rows])
    given = BernoulliNB()
    result = run(X, y, 4, methods=given)
    names = ["accuracy", "balanced_accuracy", "log_loss", "roc_auc"]
    assert set(result.scores.select(*CLASSIFICATION_METRICS).row(0)) == {None}
    np.testing.assert_allclose(result.scores.select(names)[1:], expected)
    np.testing.assert_allclose(result.summary().select(names).row(0), np.mean(expected, axis=0))
    assert not hasattr(given, "classes_")


def test_scores_equal_the_history_of_a_fit_on_the_same_batches():
    months = np.array(["2026-03", "2026-01", "2026-02"] * 80)
    frame = pd.DataFrame(X, columns=list("abcde"), index=np.arange(240)[::-1])
    scores = run(frame, y, months, methods="adaptive").scores
    history = AdaptiveClassifier(random_state=0).fit(frame, y, months).history_
    assert_frame_equal(
        scores.select("batch", "rows", *CLASSIFICATION_METRICS), history.drop("warning")
    )


def test_a_method_without_probabilities_has_no_log_loss():
    (summary,) = run(X, y, 3, methods=[Perceptron()]).summary().to_dicts()
    assert summary["log_loss"] is None
    assert summary["accuracy"] > 0.4


def test_the_plain_baselines_on_a_concept_that_reverses():
    rows, before, after = [[0], [1], [2], [7], [8], [9], [10]], list("aaabbbb"), list("bbbaaaa")
    stream = {str(at): (rows, before if at < 3 else after) for at in range(6)}
    methods = ["retrain-last", "retrain-window", "retrain-all", "commonest"]
    result = run(stream, methods=methods)
    accuracy = {m: result.scores.filter(method=m)["accuracy"].to_list()[3:] for m in methods}
    assert accuracy == {
        "retrain-last": [0, 1, 1],
        "retrain-window": [0, 0, 1],
        "retrain-all": [0, 0, 0],
        "commonest": [3 / 7] * 3,
    }
    assert findings(result) == [
        "retrain-last has a mean ROC AUC of 0.800.",
        "That is 20.0 points above the best of the others, retrain-window: better on 1 of 5 "
        "batches, and worse on 0.",
        "The difference is within the noise between batches.",
    ]
    ax = plot_backtest(result, methods=["retrain-window"], ax=Figure().subplots())
    assert ax.lines[0].get_ydata().tolist() == [1, 1, 0, 0, 1]


def test_the_commonest_class_cannot_win_and_boosting_is_a_fair_rival():
    result = run(
        {month: accounts(500, month) for month in range(5)}, methods=["boosting", "commonest"]
    )
    summary = result.summary()
    assert summary["method"].to_list() == ["boosting", "commonest"]
    assert summary["roc_auc"][0] > 0.82
    assert (result.positive, summary["roc_auc"][1]) == ("yes", 0.5)
    assert "beyond the noise" in findings(result)[-1]
    draw_ranking(result, ax := Figure().subplots())
    assert [bar.get_width() for bar in ax.patches] == summary["roc_auc"].to_list()
    lines = result.predictions().filter(method="boosting", batch="4")
    assert lines["label"].to_list() == accounts(500, 4)[1].tolist()
    assert metrics.roc_auc_score(lines["label"], lines["p_yes"]) == pytest.approx(
        result.scores["roc_auc"][4]
    )


def test_boosting_is_given_categories_and_the_parts_of_a_date():
    def month(seed):
        rng = np.random.default_rng(seed)
        days, shop = 28 * seed + rng.integers(28, size=600), rng.integers(12, size=600)
        X = pl.DataFrame({"day": days.astype("datetime64[D]"), "shop": shop.astype(str)})
        return X, (days % 7 == 2) | (shop % 3 == 0)

    assert run({n: month(n) for n in range(3)}, methods="boosting").scores["accuracy"][2] == 1


def test_weighted_amounts_are_scored_as_by_scikit_learn_and_the_least_error_leads():
    amounts, weights = 50 + 9 * X[:, 0] + y, 1 + (y == 0) * 4.5
    result = run(X, amounts, 3, methods=["mean", "boosting", SGDRegressor()], sample_weight=weights)
    assert result.summary()["rmse"].is_sorted()
    lines = result.predictions().filter(method="mean", batch="3")
    np.testing.assert_allclose(lines["prediction"], np.average(amounts[:160], None, weights[:160]))
    pair = amounts[160:], lines["prediction"]
    expected = metrics.root_mean_squared_error(*pair, sample_weight=weights[160:])
    assert result.scores["rmse"][2] == pytest.approx(expected)
    assert "boosting: better on 0 of 2 batches, and worse on 2" in findings(result)[1]


def test_weights_reach_the_methods_that_take_them_and_the_rest_are_named():
    rows, weights = np.ones((240, 1)), np.where(y == 0, 8.5, 1)
    with pytest.warns(UserWarning, match=r"learn without them: commonest\.$"):
        result = run(rows, y, 2, methods=["boosting", "commonest"], sample_weight=weights)
    share = result.predictions().filter(method="boosting")["p_0"].mean()
    assert share == pytest.approx(np.average(y[:120] == 0, weights=weights[:120]), abs=0.01)


def test_every_named_method_takes_tiny_raw_batches_and_misses_an_unseen_class():
    def batch(*colours):
        return pl.DataFrame({"colour": colours, "size": [1.0] * len(colours)}), list(colours)

    stream = {"a": batch("red"), "b": batch("red", "blue"), "c": batch("green")}
    scores = run(stream, methods=list(MEANINGS)).scores
    assert scores["accuracy"].to_list() == [None, 0.5, 0.0] * len(MEANINGS)


@pytest.mark.parametrize(
    ("data", "methods", "message"),
    [
        ((X, y), "adaptve", "Did you mean 'adaptive'"),
        ((X, y), [SVC()], "RetrainClassifier"),
        ((X, y), [GaussianNB(), GaussianNB()], "Pass a dict"),
        ((X, y), [], "empty"),
        ((X, y), [GaussianNB(), SGDRegressor()], "SGDRegressor is for regression"),
        ((X, y, 1), None, "at least 2"),
        ((X[:5], y[:5]), None, "5 rows are too few for 10 batches"),
        ((X, y, ["jan"] * 240), None, "at least two batches"),
        (({"a": (X, y), "b": (X, y[:9])},), None, "Batch 'b': X has 240 rows"),
        (({"a": (X, y), "b": (X[:, :2], y)},), "commonest", "commonest failed on batch 'b'"),
    ],
)
def test_refusals(data, methods, message):
    with pytest.raises(InputError, match=message):
        run(*data, methods=methods)


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Two files. The column `note` is blank in the first."""
    monkeypatch.chdir(tmp_path)
    frame = pl.DataFrame(X.round(2)).with_columns(week=np.arange(240) // 80 + 9, label=y)
    frame[:120].with_columns(note=None).write_csv("jan.csv")
    frame[120:].with_columns(note=pl.lit("late")).write_csv("feb.csv")


@pytest.mark.parametrize(
    ("words", "batches"),
    [
        ("jan.csv feb.csv", {"jan": 120, "feb": 120}),
        ("jan.csv", {str(number): 12 for number in range(1, 11)}),
        ("jan.csv feb.csv --batches 3", {"1": 80, "2": 80, "3": 80}),
        ("jan.csv feb.csv --by week", {"9": 80, "10": 80, "11": 80}),
        ("jan.csv --rows-per-batch 100", {"jan-1": 100, "jan-2": 20}),
    ],
)
def test_the_command_cuts_batches(files, capsys, words, batches):
    assert main(f"backtest {words} --target label --method neighbours --json".split()) == 0
    scores = json.loads(capsys.readouterr().out)["scores"]
    assert [(line["batch"], line["rows"]) for line in scores] == list(batches.items())


def test_the_command_prints_and_reports_the_same_figures(files, capsys, tmp_path):
    words = "jan.csv feb.csv --target label --method dcs --method commonest -o out.html"
    words += " --predictions answers.csv"
    with parallel_config(backend="sequential"):  # worker processes take seconds to start
        assert main(["backtest", *words.split()]) == 0
    expected = np.mean(y[120:] == np.bincount(y[:120]).argmax())
    line = next(line for line in capsys.readouterr().out.splitlines() if line[:9] == "commonest")
    assert line.split()[4] == f"{expected:.3f}"
    answers = pl.read_csv("answers.csv").filter(method="commonest")
    assert (answers["label"] == answers["prediction"]).mean() == expected
    assert f"{expected:.1%}" in (tmp_path / "out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("jan.csv --batches 3 --by week", "only one of"),
        ("jan.csv jan.csv", "'jan'"),
        ("jan.csv --method learn++", "Did you mean 'learnpp'"),
        ("jan.csv --window 0", "--window must be"),
        ("jan.csv --predictions jan.csv", "is the input too"),
        ("jan.csv --positive 7", "no class '7'"),
        ("jan.csv -o feb.csv", "ends in .html"),
    ],
)
def test_the_command_refuses(files, capsys, words, message):
    assert main(f"backtest {words} --target label".split()) == 2
    assert message in capsys.readouterr().err
