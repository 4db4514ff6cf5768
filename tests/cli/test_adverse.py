"""Adverse reasons, reason codes and ranks on the command line."""

from functools import cache
from pathlib import Path

import polars as pl
import pytest
from samples import accounts

from ringwise import AdaptiveClassifier, save

X, _ = accounts(60, 1)
CODES = {"debt": ("01", "Too much debt"), "plan": "01", "town": "02", "age": "02", "opened": "03"}
CODE_FILE = "Code,Column,Text\n01,Debt,Too much debt\n01,plan,\n02,town\n02,age,\n03,opened,\n"


@cache
def fitted():
    return AdaptiveClassifier("linear", random_state=0).fit(*accounts(800, 1))


@pytest.fixture
def files(shell):
    save(fitted(), "m")
    X.write_csv("new.csv")
    Path("codes.csv").write_text(CODE_FILE)


def test_the_command_gives_pythons_reasons_and_ranks(shell, files):
    flags = "--top 5 --adverse --reason-codes codes.csv --json"
    rows = shell(f"predict m new.csv {flags}").json["predictions"]
    found = [
        (at, row[f"code_{n}"], row[f"text_{n}"], row[f"effect_{n}"])
        for at, row in enumerate(rows)
        for n in (1, 2, 3)
        if row[f"reason_{n}"]
    ]
    lines = fitted().reasons(X, 4, adverse=True, reason_codes=CODES)
    assert found == lines.select("row", "code", "text", "effect").rows()
    assert {row["base"] for row in rows} == {lines["base"][0]}
    ranked = sorted(rows, key=lambda row: -row["p_yes"])
    assert [row["rank"] for row in ranked] == list(range(1, len(X) + 1))
    assert [row["prediction"] for row in ranked[4:6]] == ["yes", "no"]


def test_a_kept_column_named_rank_is_not_overwritten(shell, files):
    X.with_columns(rank=pl.lit("captain")).write_csv("new.csv")
    frame = shell("predict m new.csv --top 5 --keep rank").frame
    assert (frame["rank"][0], frame["top_rank"].max()) == ("captain", len(X))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("debt,01\nplan,02\n", "must have the columns 'column', 'code'"),
        ("column,code\ndept,01\n", "Did you mean 'debt'"),
        ("column,code\ndebt,01\nDebt,02\n", "two codes: '01' and '02'"),
        ("column,code,wording\ndebt,01,a\nplan,01,b\n", "two texts: 'a' and 'b'"),
        ("column,code\ndebt,01\n,02\n", "no column for the code '02'"),
    ],
)
def test_a_faulty_file_of_codes_is_refused(shell, files, content, message):
    Path("codes.csv").write_text(content)
    assert message in shell.refused("predict m new.csv --reason-codes codes.csv")
