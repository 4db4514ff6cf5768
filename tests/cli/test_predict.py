import io
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl
import pytest

import ringwise
from ringwise.cli import answers


def test_a_line_per_row_in_order(shell, model):
    found = shell("predict m new.csv --proba --keep Customer").frame
    assert found.columns == ["customer", "prediction", "p_leaves", "p_stays"]
    assert found["customer", "prediction"].rows() == model["customer", "churn"].rows()
    assert np.allclose(found["p_leaves"] + found["p_stays"], 1)


def test_parts_and_files_join_into_one_table(shell, model, monkeypatch):
    whole = shell("predict m new.csv --proba").frame
    model[:12].write_parquet("a.parquet")
    model[12:].select("plan", "bill").write_excel("b.xlsx")
    monkeypatch.setattr(answers, "_PROBABILITIES", 10)
    assert shell("predict m a.parquet b.xlsx --proba").frame.equals(whole)


def test_standard_input_without_a_header(shell, model, monkeypatch):
    rows = io.BufferedReader(io.BytesIO(b"c1,80,basic\nc2,20,a new plan\n"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(rows))
    found = shell("predict m - --no-header --keep 1 --blank - -o -").frame
    assert found.rows() == [("c1", "leaves"), ("c2", "stays")]


def test_explain_lists_what_the_estimator_does(shell, model):
    found = shell("predict m new.csv --explain").frame.cast(pl.String)
    expected = ringwise.load("m").explain(model).filter(row=7)
    cells = {name: text.split("; ") for name, text in found.row(7, named=True).items()}
    assert found.height == model.height
    assert cells["reason"] == ["unanimous"]
    assert cells["batches"] == [" to ".join(names) for names in expected["batches"]]
    assert cells["answer"] == expected["answer"].to_list()
    for name in ("weight", "local_accuracy"):
        assert np.allclose(np.array(cells[name], float), expected[name], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("out.csv", pl.read_csv),
        ("out.parquet", pl.read_parquet),
        ("out.xlsx", lambda path: fastexcel.read_excel(path).load_sheet(0).to_polars()),
    ],
)
def test_the_ending_chooses_the_format(shell, model, name, load):
    result = shell(f"predict m new.csv -o {name}")
    assert (result.out, result.err) == ("", f"Wrote 30 rows to {name}.\n")
    assert load(name)["prediction"].to_list() == model["churn"].to_list()


def test_users_text_stays_text(shell, month):
    labels = ("=1+1", "[red]\x1b[31m")
    frame = month("jan", labels=labels)
    frame.with_columns(customer=pl.lit("@x", pl.Categorical)).write_parquet("jan.parquet")
    shown = [shell("learn m jan.csv --target churn"), shell("show m"), shell("score m jan.csv")]
    shown.append(guarded := shell("predict m jan.parquet --proba --keep customer"))
    assert not any("\x1b" in result.out + result.err for result in shown)
    assert all(r"[red]\x1b[31m" in result.out for result in shown[1:])
    assert set(guarded.frame["prediction"]) == {"'=1+1", r"[red]\x1b[31m"}
    assert set(guarded.frame["customer"]) == {"'@x"}
    assert set(shell("predict m jan.csv --exact").frame["prediction"]) == set(labels)


def test_a_model_from_python_reads_files(shell, month):
    frame = month("jan", labels=(False, True))
    by_name = ringwise.AdaptiveClassifier().fit(frame["plan", "bill"], frame["churn"])
    by_place = ringwise.AdaptiveClassifier().fit(frame[["bill"]].to_numpy(), frame["churn"])
    ringwise.save(by_name, "named")
    ringwise.save(by_place, "placed")
    month("feb", labels=(False, True))["bill", "churn"].write_csv("bare.csv")
    assert shell("predict named jan.csv").frame["prediction"].equals(frame["churn"])
    assert shell("score placed bare.csv --target churn --json").json["accuracy"] == 1
    assert "--target" in shell.refused("predict placed bare.csv")
    shell("learn named feb.csv --target churn")
    assert ringwise.load("named").classes_.tolist() == [False, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nothing new.csv", "no Ringwise model at nothing"),
        ("m new.csv -o out.txt", "must end in one of"),
        ("m new.csv -o nowhere/out.csv", "There is no folder nowhere"),
        ("m new.csv -o new.csv", "is the input too"),
        ("m new.csv --keep costumer", "Did you mean 'customer'?"),
        ("m odd.csv --keep prediction", "a column of that name"),
        ("m short.csv -o out.csv", "short.csv lacks the column 'plan'"),
    ],
)
def test_mistakes(shell, model, arguments, message):
    Path("short.csv").write_text("bill,town\n1,x\n")
    Path("odd.csv").write_text("bill,plan,prediction\n1,x,y\n")
    assert message in shell.refused(f"predict {arguments}")
