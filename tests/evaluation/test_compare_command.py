"""`ringwise compare`, its standings and its report."""

import json

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.datasets import load_iris

from ringwise import InputError
from ringwise.cli.app import main
from ringwise.evaluation.comparison import Comparison
from ringwise.evaluation.standings import advice, overall, standings
from ringwise.report import plot_comparison

QUICK = ["--method", "logistic", "--method", "network", "--folds", "3", "--repeats", "1"]
WOBBLE = np.array([0.01, -0.01, 0.02, -0.02])


def comparison(**tables):
    """Make up a comparison of four folds from {method: errors} per table."""
    lines = [
        {"table": table, "method": method, "repeat": 0, "fold": fold, "error": error}
        for table, methods in tables.items()
        for method, errors in methods.items()
        for fold, error in enumerate(errors)
    ]
    return Comparison(pl.DataFrame(lines).with_columns(diversity=0.0, seconds=1.0), 4, 1, 1.0, 0)


RESULT = comparison(
    one={"poor": 0.5 + WOBBLE, "good": 0.1 - WOBBLE, "close": 0.11 + WOBBLE},
    two={"poor": 0.3 + WOBBLE, "good": 0.1 - WOBBLE, "close": 0.5 - WOBBLE},
)


def write_iris(path):
    X, y = load_iris(return_X_y=True)
    path.parent.mkdir(exist_ok=True)
    pl.DataFrame(X).with_columns(kind=y).write_csv(path)
    return str(path)


def run(*arguments):
    return main(["compare", *map(str, arguments), "--target", "kind", "--jobs", "1"])


def test_advice_names_the_best_and_those_level_with_it():
    assert advice(RESULT, "one") == "good has the lowest error. Not significantly worse: close."
    assert "every other method is significantly worse" in advice(RESULT, "two")
    level = comparison(t={"a": 0.1 + WOBBLE, "b": 0.1 - WOBBLE, "c": 0.11 - WOBBLE})
    assert "no other method is significantly worse" in advice(level, "t")
    assert advice(comparison(t={"a": 0.1 + WOBBLE}), "t") == "Only a was measured."


def test_standings_are_ranked_and_tested_against_the_chosen_method():
    methods, outcomes = standings(RESULT, "one", "close").select("method", "corrected")
    assert methods.to_list() == ["good", "close", "poor"]
    assert outcomes.str.head(4).to_list() == ["draw", None, "loss"]
    assert overall(RESULT, "close").select("method", "corrected").rows() == [
        ("good", "1 / 1 / 0"),
        ("close", None),
        ("poor", "1 / 0 / 1"),
    ]


def test_the_plot_shows_ranked_means_and_corrected_intervals():
    ax = plot_comparison(RESULT, "one", ax=Figure().subplots())
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["good", "close", "poor"]
    assert ax.lines[0].get_xdata() == pytest.approx([0.1, 0.11, 0.5])
    margin = stats.t.ppf(0.975, 3) * WOBBLE.std(ddof=1) * np.sqrt(1 / 4 + 1 / 3)
    assert ax.collections[0].get_segments()[2][:, 0] == pytest.approx([0.5 - margin, 0.5 + margin])
    both = plot_comparison(RESULT, ax=Figure().subplots())
    assert both.lines[0].get_xdata() == pytest.approx([0.1, 0.305, 0.4])
    with pytest.raises(InputError, match="Did you mean 'one'"):
        plot_comparison(RESULT, "onee")


def test_json_holds_every_fold_and_follows_the_seed(tmp_path, capsys):
    file, results = write_iris(tmp_path / "iris.csv"), []
    for seed in (1, 1, 2):
        assert run(file, *QUICK, "--seed", seed, "--against", "network", "--json") == 0
        results.append(json.loads(capsys.readouterr().out))
    first, again, other = ([line["error"] for line in each["scores"]] for each in results)
    assert first == again != other
    assert len(first) == 6
    assert results[0]["summary"][0]["error"] == pytest.approx(np.mean(first[::2]))
    assert [line["method"] for line in results[0]["tests"]] == ["logistic"]


def test_files_of_one_name_stay_apart_and_names_stay_text(tmp_path, capsys):
    files = [write_iris(tmp_path / folder / "<b>$x$.csv") for folder in "ab"]
    assert run(*files, *QUICK, "--train-share", 0.5, "-o", tmp_path / "report.html") == 0
    printed, html = capsys.readouterr().out, (tmp_path / "report.html").read_text("utf-8")
    assert "on 50% of the training rows" in printed
    assert "All 2 tables" in printed
    assert all(f"{file}: " in printed for file in files)
    assert html.count("&lt;b&gt;$x$.csv") == 2
    assert "<b>" not in html


def test_one_method_is_measured_without_tests(tmp_path, capsys):
    files = [write_iris(tmp_path / f"{name}.csv") for name in "ab"]
    assert run(*files, *QUICK[2:], "-o", tmp_path / "report.html") == 0
    assert "Only network was measured." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "dbne"], "Did you mean 'dbnne'"),
        (["--method", "network", "--against", "logistic"], "--against must be one of 'network'"),
        (["--folds", "151"], "iris has 150 rows"),
        (["--train-share", "50"], "from 0.001 to 1"),
        (["-o", "iris.csv"], "ends in .html"),
        (["absent.csv"], "absent.csv"),
    ],
)
def test_mistakes_get_one_line(tmp_path, capsys, arguments, message):
    assert run(write_iris(tmp_path / "iris.csv"), *arguments) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err
