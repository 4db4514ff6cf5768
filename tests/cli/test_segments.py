"""Segments and champions on the command line."""

import numpy as np
import polars as pl
import pytest
from samples import accounts

import ringwise
from ringwise.io import raw


@pytest.fixture
def new(shell):
    """The folders "m" and "old", which lacks a column. Returns the labelled rows of new.csv."""
    for month, name in enumerate(["jan", "feb", "new"]):
        X, y = accounts(500, month)
        ids = pl.Series([f"{name}-{row}" for row in range(500)])
        rows = X.drop("opened").with_columns(account=ids, late=y)
        rows.write_csv(f"{name}.csv")
    for folder in ("m", "old --drop debt"):
        shell(f"learn {folder} jan.csv feb.csv --target late --id account --expert linear --seed 0")
    rng = np.random.default_rng(0)
    rows = rows.with_columns(
        sex=pl.Series(rng.choice(["f", "m", ""], 500)).replace("", None),
        income=rng.lognormal(7, 1, 500).round(2),
        late=pl.when(pl.int_range(500) % 50 > 0).then("late"),
    )
    rows.write_csv("new.csv", separator=";", decimal_comma=True)
    return rows.drop_nulls("late")


def test_the_command_gives_pythons_figures_however_the_file_is_cut(shell, new, monkeypatch):
    monkeypatch.setattr(raw, "PIECE_CELLS", 1)
    line = "score m new.csv --by sex --by income --bins 3 --recall 0.8 --against old"
    found, model = shell(f"{line} --json").json, ringwise.load("m")
    how = {"by": ["sex", "income"], "bins": 3, "recall": 0.8}
    assert found["segments"] == model.evaluate_by(new, new["late"], **how).to_dicts()
    assert [each["value"] for each in found["groups"]] == ["f", "m", None]
    compared = model.evaluate_against(new, new["late"], ringwise.load("old"), **how)
    assert found["champion"]["differences"] == compared.differences.to_dicts()
    flagged = model.decide(new, recall=0.8) == "yes"
    assert sum(counts["yes"] for counts in found["confusion"].values()) == flagged.sum()
    assert found["accuracy"] == pytest.approx(np.mean(flagged == (new["late"] == "yes").to_numpy()))
    assert found["fingerprint"] == model.fingerprint_
    printed = shell(f"{line} -o differ.csv").out
    assert all(words in printed for words in ("(blank)", "only the champion", "confidence"))
    differ = pl.read_csv("differ.csv")
    assert differ["id"].equals(new["account"][compared.disagreements["row"]])
    assert differ["id"].to_list() == [f"new-{row - 2}" for row in differ["row"]]


def test_a_scorecard_in_a_column_flags_as_many_rows_as_the_model(shell, new):
    new.with_columns(points=(2_000 - pl.col("debt")).round(1)).write_csv("card.csv")
    champion = shell("score m card.csv --against-column points --top 40 --json").json["champion"]
    assert "lower for 'yes'" in champion["description"]
    lines = {line["metric"]: line for line in champion["differences"]}
    assert lines["flag_rate"]["champion"] == pytest.approx(40 / len(new))
    assert lines["roc_auc"]["champion"] > 0.8
    assert "log_loss" not in lines


def test_a_champion_that_has_learned_the_rows_is_named(shell, new):
    new.write_csv("mar.csv")
    shell("learn old mar.csv")
    assert "The champion has already learned rows" in shell("score m mar.csv --against old").err


def test_many_numbers_keep_their_lines_and_get_advice(shell, new):
    result = shell("score m new.csv --by age")
    assert "--bins 5" in result.err
    assert "* Too small to judge" in result.out
    assert sum(line.startswith("18 ") for line in result.out.splitlines()) == 3


def test_bad_flags_are_named(shell, new):
    for flags, message in {
        "--by sexx": "Did you mean 'sex'",
        "--bins 3": "--by",
        "--by age --bins 0": "bins must be",
        "--against old --against-column income": "not both",
        "--against nowhere": "nowhere",
        "--against-column town": "must hold numbers",
        "-o out.csv": "--against",
    }.items():
        assert message in shell.refused(f"score m new.csv {flags}")
