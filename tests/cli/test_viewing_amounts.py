"""Predicting, scoring, checking, reporting and backtesting amounts on the command line."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import accounts

import ringwise
from ringwise.cli.app import main


def month(seed):
    X, random = accounts(300, seed)[0], np.random.default_rng([seed, 1])
    spend = X["debt"] / 5 + 40 * (X["plan"] == "plus").to_numpy() + random.normal(0, 5, 300)
    return X.with_columns(spend=spend.round(2), w=random.choice([1, 2.5], 300))


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("amounts")
    files = [str(folder / f"{name}.csv") for name in ("jan", "feb", "mar")]
    for seed, file in enumerate(files):
        month(seed).write_csv(file)
    options = "--target spend --task regression --weight w --seed 0"
    assert main(["learn", str(folder / "m"), *files, *options.split()]) == 0
    return folder


@pytest.fixture
def new(shell, learned):
    for path in learned.iterdir():
        Path(path.name).symlink_to(path)
    month(3).write_csv("new.csv")
    return month(3)


def test_predictions_and_intervals_equal_pythons(shell, new):
    model, answers = ringwise.load("m"), shell("predict m new.csv --interval 0.8").frame
    assert answers.columns == ["prediction", "lower", "upper"]
    expected = np.column_stack([model.predict(new), model.predict_interval(new, 0.8)])
    np.testing.assert_allclose(answers, expected)
    assert shell("predict m new.csv").frame.columns == ["prediction"]


def test_reasons_add_up_to_the_amount(shell, new):
    new.head(5).write_csv("few.csv")
    answers = shell("predict m few.csv --reasons 5 --explain").frame
    total = answers.select(pl.sum_horizontal("base", "^effect_.$")).to_series()
    np.testing.assert_allclose(total, answers["prediction"], rtol=1e-5)
    assert "local_error" in answers.columns


def test_scores_are_weighted(shell, new):
    found = shell("score m new.csv --by plan --json").json
    expected = ringwise.load("m").evaluate(new, new["spend"], sample_weight=new["w"])
    assert found["files"] == [pytest.approx({"file": "new.csv", "rows": 300, **expected})]
    assert len(found["groups"]) == 3
    assert shell("score m new.csv").out.split()[:4] == ["file", "rows", "RMSE", "MAE"]


def test_a_check_expects_about_the_true_error(shell, new):
    true = shell("score m new.csv --json").json["mae"]
    assert 0.6 * true < shell("check m new.csv --json").json["expected"]["mae"] < 2 * true
    assert "RMSE" in shell("check m new.csv -o check.html").out


def test_the_report(shell, new):
    shell("report m -o m.html")
    html = Path("m.html").read_text(encoding="utf-8")
    for text in (
        "RMSE, last 2 batches",
        "Predictions against outcomes",
        "Coverage of the prediction",
    ):
        assert text in html
    assert "ccuracy" not in html


def test_a_backtest_equals_the_history(shell, new):
    line = "backtest jan.csv feb.csv mar.csv --target spend --task regression --weight w"
    found = shell(f"{line} --method adaptive --json -o b.html --predictions p.csv").json
    history = ringwise.load("m").history_
    for name in ("rmse", "coverage"):
        assert found["summary"][0][name] == pytest.approx(history[name].mean())
    assert pl.read_csv("p.csv")["label"][-300:].to_list() == month(2)["spend"].to_list()
    assert "mean RMSE" in Path("b.html").read_text(encoding="utf-8")
    assert "adaptive" in shell.refused(f"{line} --method dcs")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--proba", "--proba is for classes"),
        ("--threshold 0", "--threshold is for classes"),
        ("--top 5", "--top is for classes"),
        ("--positive yes", "no class 'yes'"),
        ("--interval 90", "as in 0.9"),
    ],
)
def test_mistakes(shell, new, flags, message):
    assert message in shell.refused(f"predict m new.csv {flags}")
