from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import tickets

import ringwise


def write(name, seed, n_rows=150, **words):
    X, y = tickets(n_rows, seed, **words)
    (frame := X.with_columns(angry=y)).write_csv(f"{name}.csv")
    return frame


def kinds(result):
    return {column["name"]: column["kind"] for column in result.json["columns"]}


@pytest.fixture
def new(shell):
    """The folder "m" has learned two files with a text column. Returns the rows of new.csv."""
    write("jan", 0, bad=("refund", "<b>old"))
    write("feb", 1)
    assert kinds(shell("learn m jan.csv feb.csv --target angry --seed 0 --json"))["note"] == "text"
    return write("new", 2)


def test_files_give_the_model_that_python_does(shell, new):
    model = ringwise.AdaptiveClassifier(random_state=0)
    for name in ("jan", "feb"):
        frame = pl.read_csv(f"{name}.csv")
        model.partial_fit(frame[:, :2], frame["angry"], batch=name)
    found = shell("predict m new.csv --proba --reasons 1")
    assert (found.frame["p_no", "p_yes"].to_numpy() == model.predict_proba(new)).all()
    assert found.frame["words_1"].str.contains("refund|broken|thanks|great").mean() > 0.95
    assert not found.err


def test_flags_overrule_the_detection(shell, new):
    for flag, kind in ("category", "category"), ("drop", "unused"):
        result = shell(f"learn {flag} jan.csv --target angry --{flag} note --json")
        assert kinds(result)["note"] == kind
    assert kinds(shell("learn category feb.csv --text note --json"))["note"] == "text"
    shell("rebuild m --category note")
    assert ringwise.load("m").score(new, new["angry"]) < 0.8
    shell("rebuild m --text note")
    assert ringwise.load("m").score(new, new["angry"]) > 0.95


def test_a_file_may_lack_text_unless_it_was_declared(shell, new):
    new.drop("note").write_csv("bare.csv")
    for command in ("predict", "score", "learn"):
        assert "bare.csv lacks the column 'note'" in shell(f"{command} m bare.csv").err
    with pytest.warns(ringwise.RingwiseWarning, match="lacks the column 'note'"):
        without = ringwise.load("m").predict_proba(new.drop("note"))
    assert (without == ringwise.load("m").predict_proba(new.with_columns(note=None))).all()
    shell("learn declared jan.csv --target angry --text note")
    assert "lacks the column 'note'" in shell.refused("predict declared bare.csv")


def test_check_notices_blank_truncated_and_translated_text(new):
    model, note = ringwise.load("m"), pl.col("note")
    german = write("de", 3, filler="der kunde rief wegen seiner bestellung an und wir sagten es")
    frames = {
        "blank": new.with_columns(note=None),
        "truncated": new.with_columns(note.str.head(40)),
        "language": german,
    }
    for kind, frame in frames.items():
        assert model.check(frame).findings["column", "kind"].rows() == [("note", kind)]
    assert model.check(new).findings.is_empty()


def test_the_report_lists_the_strongest_words_and_escapes_the_column(shell, new):
    shell("learn m new.csv --rename note=<i>note")
    shell("report m -o report.html")
    page = Path("report.html").read_text().partition("The strongest words in &lt;i&gt;note")[2]
    of_no, _, of_yes = page.partition("</table>")[0].partition(">yes<")
    assert "thanks" in of_no
    assert "refund" in of_yes
    assert "<i>note" not in Path("report.html").read_text()


def test_backtest_learns_a_declared_column_as_text(shell):
    frame = write("all", 0, 300).with_columns(pl.int_range(300).cast(pl.String).alias("n"))
    short = pl.format("{}-{}", pl.col("note").str.extract("(refund|broken|thanks|great)"), "n")
    frame.select("angry", "amount", note=short).write_csv("all.csv")
    result = shell(
        "backtest all.csv --target angry --batches 2 --method adaptive --text note --json"
    )
    assert result.json["summary"][0]["accuracy"] > 0.9


def test_a_parquet_list_is_a_vector(shell):
    matrix = np.random.default_rng(0).normal(size=(300, 8))
    frame = pl.DataFrame({"v": matrix.tolist(), "up": matrix.sum(axis=1) > 0})
    frame[:200].write_parquet("a.parquet")
    frame[200:].cast({"v": pl.Array(pl.Float32, 8)}).write_parquet("b.parquet")
    frame.with_columns(pl.col("v").list.head(7)).write_parquet("short.parquet")
    assert "8 numbers in each cell" in shell("learn m a.parquet --target up").out
    assert (shell("predict m b.parquet").frame["prediction"] == frame["up"][200:]).mean() > 0.9
    assert "row 1, column 'v': the cell has 7" in shell.refused("learn m short.parquet")
