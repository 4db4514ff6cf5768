"""Erasing and labelling by ids, and commands that are run again afterwards."""

from decimal import Decimal
from pathlib import Path
from uuid import UUID

import polars as pl
import pytest

import ringwise

FIRST = "--target churn --id customer --seed 0 --method vote --expert linear"


@pytest.fixture
def panel(month):
    """Write NAME.csv with the same customers in every month, and its labels to NAME-labels.csv."""

    def write(name, pending=False):
        rows = month(name, 40).with_columns(customer=pl.format("c{}", pl.int_range(40)))
        rows.drop(["churn"] * pending).write_csv(f"{name}.csv")
        rows.select("customer", "churn").write_csv(f"{name}-labels.csv")
        return rows

    return write


def erase(shell, *ids):
    Path("ids.txt").write_text("\n".join(ids))
    return shell("forget m --ids ids.txt --json")


def rows_held(shell):
    return [batch["rows"] for batch in shell("show m --json").json["batches"]]


def fingerprint(shell, folder="m"):
    return shell(f"show {folder} --json").json["fingerprint"]


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        (lambda n: Decimal(n).quantize(Decimal("0.000")), "5"),
        (lambda n: float(n + 1000), '"1,005"'),
        (lambda n: UUID(int=n + 0xAB << 100).bytes, str(UUID(int=5 + 0xAB << 100)).upper()),
    ],
    ids=["decimal", "float", "bytes"],
)
def test_typed_ids_are_found_by_their_text(shell, month, stored, asked):
    ids = pl.Series("customer", [stored(n) for n in range(40)])
    month("jan", 40).with_columns(ids).write_parquet("jan.parquet")
    shell(f"learn m jan.parquet {FIRST}")
    assert shell("predict m jan.parquet").frame["customer"].n_unique() == 40
    assert erase(shell, asked).json["rows"] == 1


def test_ids_are_found_in_the_output_of_predict(shell, month):
    month("jan", 40).with_columns(customer="=" + pl.col("customer")).write_csv("jan.csv")
    shell(f"learn m jan.csv {FIRST}")
    header, first, *_ = shell("predict m jan.csv").out.splitlines()
    assert first.startswith("'=")
    assert erase(shell, header, first).json["rows"] == 1


def test_strict_refuses_an_unknown_id(shell, panel):
    panel("jan")
    shell(f"learn m jan.csv {FIRST}")
    Path("list.csv").write_text("customer,churn\nc1,stays\nC2,stays\n")
    for command in "forget m --ids list.csv --strict", "label m list.csv --strict":
        message = shell.refused(command)
        assert "'C2'" in message
        assert "letter case" in message


def test_labels_go_to_the_batch_that_waits_and_only_once(shell, panel):
    panel("jan"), panel("feb", pending=True)
    shell(f"learn m jan.csv feb.csv {FIRST}")
    done = shell("label m feb-labels.csv --json").json
    assert (done["batches"], done["filled"], done["changed"]) == (
        [{"batch": "feb", "rows": 40}],
        40,
        0,
    )
    before = shell.files("m")
    assert "'feb' has these labels already" in shell("label m feb-labels.csv").err
    assert shell.files("m") == before


def test_a_correction_must_name_its_batch_and_is_counted(shell, panel):
    jan, feb, mar = panel("jan"), panel("feb"), panel("mar")
    jan.with_columns(pl.col("churn").shift(-1)).write_csv("jan.csv")  # one label never comes
    shell(f"learn m jan.csv feb.csv {FIRST}")
    assert "none of them is waiting" in shell.refused("label m mar-labels.csv")
    n_changed = (feb["churn"] != mar["churn"]).sum()
    assert f"changed {n_changed} labels" in shell("label m mar-labels.csv --batch feb").out
    corrected = fingerprint(shell)
    assert shell("learn m jan.csv feb.csv").out.count("unchanged") == 2
    assert fingerprint(shell) == corrected
    assert "were corrected" in shell("learn m feb.csv --replace").err


def test_two_waiting_batches_are_not_guessed_between(shell, panel):
    panel("jan"), panel("feb", pending=True), panel("mar", pending=True)
    shell(f"learn m jan.csv feb.csv mar.csv {FIRST}")
    assert "'feb', 'mar' are all waiting" in shell.refused("label m feb-labels.csv")


def test_files_count_as_unchanged_after_erasures_however_far_they_are_cleaned(shell, panel):
    rows = panel("jan")
    shell(f"learn m jan.csv {FIRST}")
    erase(shell, "c0"), erase(shell, "c1")
    for n_removed in range(3):
        rows[n_removed:].write_csv("jan.csv")
        assert "unchanged" in shell("learn m jan.csv").out
    rows.write_csv("jan.csv")
    shell("rebuild m --drop plan")
    assert "seem to be rows that were erased" in shell("learn m jan.csv").err
    assert rows_held(shell) == [38]


def test_replacing_is_not_advised_while_it_would_undo_an_erasure(shell, panel):
    rows = panel("jan")
    shell(f"learn m jan.csv {FIRST}")
    erase(shell, "c0")
    rows.with_columns(pl.col("customer").replace("c0", "new")).write_csv("jan.csv")
    assert "'new'" in shell.refused("learn m jan.csv")
    corrected = rows.with_columns(pl.col("bill") + 1)
    corrected.write_csv("jan.csv")
    message = shell.refused("learn m jan.csv")
    assert "'c0'" in message
    assert "--replace" not in message
    corrected[1:].write_csv("jan.csv")
    assert "--replace" in shell.refused("learn m jan.csv")
    shell("learn m jan.csv --replace")
    assert rows_held(shell) == [39]


def test_replacing_warns_of_the_rows_that_come_back(shell, panel):
    panel("jan")
    shell(f"learn m jan.csv {FIRST}")
    erase(shell, "c7")
    assert "'c7'" in shell("learn m jan.csv --replace").err


@pytest.mark.parametrize("files", ["mar.csv", "jan.csv feb.csv mar.csv"])
def test_the_monthly_job_is_one_repeatable_command(shell, panel, monkeypatch, files):
    from ringwise.model.draft import Draft

    panel("jan"), panel("feb", pending=True), panel("mar", pending=True)
    Path("ids.txt").write_text("c3\n")
    for folder in "m", "steps":
        shell(f"learn {folder} jan.csv feb.csv {FIRST}")
    for step in "label steps feb-labels.csv", "learn steps mar.csv", "forget steps --ids ids.txt":
        shell(step)
    derived, derive = [], Draft._derived
    monkeypatch.setattr(Draft, "_derived", lambda self: derived.append(1) or derive(self))
    line = f"learn m {files} --labels feb-labels.csv --erase ids.txt --json"
    done = shell(line).json
    assert (done["labels"]["filled"], done["erased"]["rows"], len(derived)) == (40, 3, 1)
    assert fingerprint(shell) == fingerprint(shell, "steps")
    before = shell.files("m")
    assert shell(line).json["labels"]["rows"] == 0
    assert shell.files("m") == before
    assert shell("learn m --labels mar-labels.csv --json").json["labels"]["filled"] == 39


def test_the_monthly_job_is_all_or_nothing(shell, panel):
    panel("jan"), panel("feb", pending=True), panel("mar", pending=True)
    shell(f"learn m jan.csv feb.csv {FIRST}")
    Path("ids.txt").write_text("1.23457E+17\n")
    assert "lost digits" in shell.refused("learn m mar.csv --labels feb-labels.csv --erase ids.txt")


def test_a_new_class_of_interest_is_announced_and_can_be_kept(shell, month):
    month("jan").filter((pl.col("churn") == "stays") | (pl.int_range(80) < 60)).write_csv("jan.csv")
    month("feb").filter((pl.col("churn") == "leaves") | (pl.int_range(80) < 20)).write_csv(
        "feb.csv"
    )
    shell(f"learn m jan.csv {FIRST}")
    warning = shell("learn m feb.csv").err
    assert "changed from 'leaves' to 'stays'" in warning
    assert "class of interest" not in shell(warning.split("run ringwise ")[1].split(".")[0]).err
    assert shell("show m --json").json["positive"] == "leaves"


def test_models_with_other_seeds_merge_under_the_first(shell, month):
    for seed, name in enumerate(["north", "south"], 1):
        month(name)
        shell(f"learn {name} {name}.csv --target churn --seed {seed}")
    shell("merge m north south")
    shell("learn north south.csv")
    assert ringwise.load("m").seed_ == 1
    assert fingerprint(shell) == fingerprint(shell, "north")
