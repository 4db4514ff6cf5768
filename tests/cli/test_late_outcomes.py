"""Labels that come late give the model that timely ones would have given."""

from pathlib import Path

import polars as pl
import pytest
from samples import customers

import ringwise


@pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")
def test_cancellations_first_and_then_everybody(shell):
    for name, seed in ("jan", 1), ("feb", 2):
        X, y = customers(200, seed)
        rows = X.with_columns(id=pl.format("c{}", pl.int_range(200)), outcome=y)
        rows.write_csv(f"{name}.csv")
    Path("late").mkdir()
    rows.drop("outcome").write_csv("late/feb.csv")
    rows.filter(outcome=y[0]).select("id", "outcome").write_csv("some.csv")
    rows.select("id", "outcome").write_csv("all.csv")
    first = "--target outcome --id id --seed 0 --expert forest"

    shell(f"learn timely jan.csv feb.csv {first}")
    shell(f"learn tardy jan.csv late/feb.csv {first}")
    assert "not learned until" in shell("label tardy some.csv --batch feb").err
    assert ringwise.load("tardy").history_["batch"].to_list() == ["jan"]
    shell("label tardy all.csv --batch feb")
    assert ringwise.load("tardy").fingerprint_ == ringwise.load("timely").fingerprint_
