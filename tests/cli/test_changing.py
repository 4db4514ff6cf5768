"""The commands that follow a table as it changes."""

from pathlib import Path

import polars as pl
import pytest

from ringwise.cli import app
from ringwise.store.folder import Folder
from ringwise.store.reading import Version

FIRST = "--target churn --id customer --expert linear --seed 0"


def fingerprint(shell, folder="m"):
    return shell(f"show {folder} --json").json["fingerprint"]


def as_new(shell, files, folder="m"):
    """Tell whether the model equals one that learns `files` from the start."""
    shell(f"learn fresh {files} {FIRST}")
    return fingerprint(shell, folder) == fingerprint(shell, "fresh")


@pytest.mark.parametrize(
    "listing", ["jan003\nfeb010\nnobody\n", "why,Customer\na,jan003\nb,feb010\nc,nobody\n"]
)
def test_erasing_ids(shell, month, listing):
    rows = {name: month(name) for name in ("jan", "feb")}
    shell(f"learn m jan.csv feb.csv {FIRST}")
    assert shell("predict m jan.csv").frame.columns[0] == "customer"
    assert "no column 'customer'" in shell.refused(
        "forget m --ids", _written(rows["jan"].drop("customer"))
    )
    Path("ids.txt").write_text(listing)
    assert "2 rows in 2 batches; 1 id was unknown" in shell("forget m --ids ids.txt").out
    for name, frame in rows.items():
        frame.filter(~pl.col("customer").is_in(["jan003", "feb010"])).write_csv(f"{name}.csv")
    assert as_new(shell, "jan.csv feb.csv")


def _written(frame, name="other.csv"):
    frame.write_csv(name)
    return name


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_labels_that_come_late(shell, month, task):
    labels = ("stays", "leaves") if task == "classification" else (1.5, 7.25)
    jan, feb = month("jan", labels=labels), month("feb", labels=labels)
    first = f"--target churn --id customer --seed 0 --task {task}"
    shell(f"learn timely jan.csv feb.csv {first}")
    jan.drop("churn").write_csv("jan.csv")
    feb.with_columns(churn=pl.when(pl.int_range(80) > 9).then("churn")).write_csv("feb.csv")
    shell(f"learn m jan.csv {first}")
    assert "waiting" in shell.refused("predict m feb.csv")
    assert "pending" in shell("show m").out
    shell("learn m feb.csv")
    assert shell("show m --json").json["pending"] == 90
    assert "--target" in shell.refused("label m jan.csv")
    outcomes = _written(pl.concat([feb, jan]).select("churn", "customer"))
    assert shell("label m --json", outcomes).json["pending"] == 0
    assert fingerprint(shell) == fingerprint(shell, "timely")
    assert shell("learn m jan.csv feb.csv").out.count("unchanged") == 2


def test_an_old_model_gets_ids(shell, model):
    assert "--id and --replace" in shell.refused("forget m --ids jan.csv")
    shell("learn m jan.csv feb.csv --id customer --replace")
    assert "80 rows in 1 batch" in shell("forget m --ids jan.csv").out


def test_columns_are_added_renamed_and_dropped(shell, month):
    jan, feb = month("jan"), month("feb")
    shell(f"learn m jan.csv {FIRST}")
    feb = feb.with_columns(channel=pl.col("churn").replace({"stays": "shop", "leaves": "web"}))
    feb.rename({"bill": "amount"}).write_csv("feb.csv")
    assert "--allow-missing" in shell.refused("learn m feb.csv")
    assert "--add 'channel'" in shell("learn m feb.csv --rename bill=amount").err
    assert "'chanel'" in shell.refused("learn m feb.csv --add chanel")
    shell("learn m feb.csv --add channel --replace --rename bill=amount")
    assert shell("predict m --proba", _written(feb)).out == shell("predict m feb.csv --proba").out
    assert "unchanged" in shell("learn m jan.csv --allow-missing").out
    shell("learn m feb.csv --drop channel")
    shell("rebuild m --drop plan")
    assert not any(
        b"basic" in part or b"shop" in part for part in shell.files("m").values() if part
    )
    assert shell("learn m jan.csv feb.csv").err == ""
    jan.drop("plan").write_csv("jan.csv")
    feb.drop("plan", "channel").write_csv("feb.csv")
    assert as_new(shell, "jan.csv feb.csv")


def test_kinds_follow_the_batches_and_the_user(shell, month):
    month("jan").with_columns(bill=pl.lit("high")).write_csv("jan.csv")
    month("feb")
    shell(f"learn m jan.csv feb.csv {FIRST} --method dcs")
    assert "it holds 'high'" in shell.refused("rebuild m --number bill")
    shell("forget m jan")
    assert as_new(shell, "feb.csv --method dcs")
    shell("rebuild m --category bill")
    assert shell("show m --json").json["columns"][1]["kind"] == "category"
    shell("rebuild m --number bill")
    assert fingerprint(shell) == fingerprint(shell, "fresh")


def test_order_and_what_was_forgotten(shell, month):
    for name in "jan", "feb", "mar":
        month(name)
    shell(f"learn m jan.csv feb.csv mar.csv {FIRST}")
    shell("forget m feb")
    assert "Skipped batch 'feb'" in shell("learn m jan.csv feb.csv mar.csv").err
    shell("learn m feb.csv --before mar")
    shell("export m then --until feb")
    assert as_new(shell, "jan.csv feb.csv", "then")
    assert as_new(shell, "mar.csv")
    month("mar", 20)
    assert "far fewer" in shell("learn m mar.csv --replace").err
    assert "onnx format" in shell.refused("export m m.onnx")


def test_merging_folders(shell, month):
    for name in "north", "south":
        month(name)
        shell(f"learn {name} {name}.csv {FIRST}")
    assert "batch 'north'" in shell.refused("merge m north north")
    shell("merge m north south")
    assert "holds a model" in shell.refused("merge m north south")
    shell("show m --verify")
    assert as_new(shell, "north.csv south.csv")


@pytest.mark.parametrize("method", ["adaptive", "dcs"])
def test_damage_is_named_and_repaired(shell, month, method):
    month("jan"), month("feb")
    shell(f"learn m jan.csv feb.csv {FIRST} --method {method}")
    before, root = fingerprint(shell), Version(Folder("m"), False).root
    for info in root["log"].held:
        Folder("m").part_path(root["cache"][info.batch_key]).write_bytes(b"lost")
    message = shell.refused("show m --verify")
    assert all(words in message for words in ("batch 'jan'", "batch 'feb'", "--replace"))
    assert "repaired" in shell("learn m jan.csv --replace").out
    shell("learn m feb.csv --replace")
    Folder("m").part_path(root["ensemble"]).unlink()
    assert "ringwise rebuild" in shell.refused("predict m jan.csv")
    shell("rebuild m")
    assert shell("show m --verify --json").json["fingerprint"] == before


def test_ctrl_c_inside_a_kernel(monkeypatch):
    def interrupted(arguments):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr(app, "_run", interrupted)
    assert app.main(["show", "m"]) == 130
