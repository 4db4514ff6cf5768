"""Scores by file and group, decisions, reasons and checks, on the command line."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import accounts

import ringwise
from ringwise.cli import answers


def write(name, seed, n_rows=400, **changes):
    X, y = accounts(n_rows, seed)
    frame = X.with_columns(late=pl.Series(y), **changes)
    frame.write_csv(f"{name}.csv")
    return frame


@pytest.fixture
def new(shell):
    """The folder "m" has learned three months. Returns the rows of new.csv."""
    for seed, name in enumerate(["jan", "feb", "mar"]):
        write(name, seed)
    shell("learn m jan.csv feb.csv mar.csv --target late --expert linear --seed 0")
    return write("new", 3)


def test_score_gives_a_line_per_file_and_per_value(shell, new):
    result, model = shell("score m feb.csv new.csv --by plan --json"), ringwise.load("m")
    assert "already learned rows of feb.csv, in batch 'feb'" in result.err
    assert "new.csv" not in result.err
    expected = model.evaluate(new, new["late"])
    assert result.json["files"][1] == pytest.approx({"file": "new.csv", "rows": 400, **expected})
    groups = shell("score m new.csv --by plan --positive no --json").json["groups"]
    trial = new.filter(plan="trial")
    expected = model.evaluate(trial, trial["late"], positive="no")
    assert groups[2] == pytest.approx({"value": "trial", "rows": len(trial), **expected})
    assert "are for 'yes'" in shell("score m new.csv --by plan").out


def test_the_class_of_interest_is_asked_for_or_remembered(shell, new):
    usual, other = (shell(f"show m --json {flag}").json for flag in ("", "--positive no"))
    assert usual["batches"][2]["lift"] > 3 > other["batches"][2]["lift"]
    assert next(iter(usual["importances"])) == "debt"
    shell("learn m mar.csv --positive no")
    shell("rebuild m")
    assert shell("show m --json").json["batches"] == other["batches"]
    assert "no class 'maybe'" in shell.refused("learn m new.csv --positive maybe")


@pytest.mark.parametrize(
    ("flag", "goal"),
    [
        ("--threshold 0.2", {"threshold": 0.2}),
        ("--top 25", {"top": 25}),
        ("--precision 0.5", {"precision": 0.5}),
        ("--recall 0.8", {"recall": 0.8}),
        ("--costs 1,8", {"costs": (1, 8)}),
    ],
)
def test_decisions_equal_pythons_however_the_file_is_cut(shell, new, monkeypatch, flag, goal):
    monkeypatch.setattr(answers, "_PROBABILITIES", 150)
    result = shell(f"predict m new.csv {flag}")
    assert result.frame["prediction"].to_list() == ringwise.load("m").decide(new, **goal).tolist()
    assert ("with precision" in result.err) == ("top" not in goal)


def test_reasons_stand_beside_each_row(shell, new):
    found = shell("predict m new.csv --reasons 9 --recall 0.8 --json").json
    assert found["decision"]["recall"] == pytest.approx(0.8, abs=0.01)
    row = max(range(400), key=lambda row: found["predictions"][row]["p_yes"])
    line = found["predictions"][row]
    assert line["reason_1"] == f"debt={new['debt'][row]}"
    total = line["base"] + sum(line[f"effect_{n}"] for n in range(1, 6))
    assert total == pytest.approx(line["p_yes"])


def test_a_changed_file_is_named_by_check_predict_and_learn(shell, new, monkeypatch):
    monkeypatch.setattr(answers, "_PROBABILITIES", 150)
    write("odd", 3, debt=pl.col("debt") * 100, age=None)
    found = shell("check m odd.csv --json").json
    assert [(f["column"], f["kind"]) for f in found["findings"]] == [
        ("debt", "unit"),
        ("age", "blank"),
    ]
    assert "'debt' seems to be in another unit" in shell("predict m odd.csv").err
    for command in ("check m", "predict m", "predict m -o out.csv", "learn m"):
        assert "odd" in shell.refused(f"{command} odd.csv --strict")
        assert "Warning" not in shell(f"{command} new.csv --strict").err
    assert "concept drift" in shell("check m new.csv").out


def test_a_check_is_drawn_and_text_stays_text(shell, new):
    write("odd", 3, debt=pl.col("debt") * 100, age=None, plan=pl.format("<b>{}$", "plan"))
    shell("check m odd.csv -o odd.html")
    html = Path("odd.html").read_text(encoding="utf-8")
    assert html.count('<figure class="plot">') == 5
    assert "&lt;b&gt;trial$" in html
    assert "<b>" not in html


def test_a_sample_draws_on_each_part_as_much_as_it_is_long(shell, new):
    model = ringwise.load("m")._model
    parts = [new.with_columns(age=age)[:n_rows] for age, n_rows in ((1, 400), (2, 100), (3, 300))]
    tables = map(model.schema.read, parts)
    whole = answers.Sample.join((answers.Sample.of(model, table, 80) for table in tables), 80)
    assert (whole.n_rows, *np.bincount(whole.table.values[:, 0].astype(int))[1:]) == (
        800,
        40,
        10,
        30,
    )


def test_a_format_1_folder_gives_reasons_unless_it_can_only_predict(shell):
    shutil.copytree(Path(__file__).parents[1] / "store" / "format-1", ".", dirs_exist_ok=True)
    assert "effect_1" in shell("predict adaptive rows.csv --reasons 1").out
    assert "Export it again" in shell.refused("check predict-only rows.csv")
    shell("predict predict-only rows.csv --threshold 0.3")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--top 3 --recall 0.5", "exactly one of --threshold"),
        ("--recall 80", "--recall must be"),
        ("--costs 5", "--costs must be two numbers"),
        ("--costs low,high", "as in 1,20"),
        ("--reasons 0", "at least 1"),
        ("--interval 0.9", "--interval is for amounts"),
        ("--positive Stays", "Did you mean 'stays'"),
    ],
)
def test_mistakes(shell, model, flags, message):
    assert message in shell.refused(f"predict m new.csv {flags}")
