"""Awkward tables get the same answers from the command line, from Python and from MLflow."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ringwise
from ringwise.serving import _load_pyfunc

pytestmark = pytest.mark.filterwarnings("ignore")
N_ROWS = 60


def day(n):
    return date(2026, 1, 1) + timedelta(days=3 * n)


#: How a column spells the numbers 0 to 59, the flags of `learn`, and some later cells. Each later
#: cell comes with a plainly spelled cell that must get the same answer.
COLUMNS = {
    "blank number": (
        lambda n: f"{2 * n}.5" if n < 50 else "-999",
        "--blank=-999",
        {"-999.0": "", "3": "3"},
    ),
    "blank word": (
        lambda n: "abc"[n // 20] if n < 50 else "tbd",
        "--blank tbd",
        {"tbd": "", "a": "a"},
    ),
    "blank date": (
        lambda n: str(day(n)) if n < 50 else "1900-01-01",
        "--blank 1900-01-01",
        {"1900-01-01": "", "2026-01-04": "2026-01-04"},
    ),
    "unit": (lambda n: f"{n} kg", "--number x", {"55 kg": "55", "3kg": "3"}),
    "percent as a unit": (lambda n: f"{n}%", "--number x", {"55%": "55", "3%": "3"}),
    "percent": (lambda n: f"{n}.5%", "", {"55%": "0.55", "3%": "0.03"}),
    "currency": (lambda n: f"${n * 100:,}.50", "", {"$5,500": "5500", "($300)": "-300"}),
    "decimal comma": (lambda n: f"{n * 100},5", "", {"5.500": "5500", "1,250": "1,25"}),
    "day first": (
        lambda n: day(n).strftime("%d/%m/%Y"),
        "",
        {"01/06/2026": "2026-06-01", "06/01/2026": "2026-01-06"},
    ),
    "padded codes": (lambda n: f"{n // 10 * 7:03}", "", {"35": "035", "7.0": "007"}),
    "question mark": (lambda n: "ab"[n // 30] if n < 50 else "?", "", {"?": "", " a ": "a"}),
    "booleans": (lambda n: "TRUE" if n > 30 else "FALSE", "", {"true": "1", "False": "0"}),
}


def write(name, cells, header="x"):
    """Write a file in which the row's number decides the label."""
    labels = ["high" if row >= 35 else "low" for row in range(len(cells))]
    table = {header: cells, "other": ["same"] * len(cells), "y": labels}
    pl.DataFrame(table).write_csv(name, separator=";")
    return name


def answers(shell, file):
    """Predict a file in every way. Return the probabilities of "high", by way."""
    shell("export m copy")
    model, served = ringwise.load("m"), _load_pyfunc("copy")
    text = pd.read_csv(file, sep=";", dtype=str, keep_default_na=False).drop(columns="y")
    records = text.to_dict("records")
    return {
        "command line": shell(f"predict m {file} --proba").frame["p_high"].to_numpy(),
        "pandas": model.predict_proba(text)[:, 0],
        "polars": model.predict_proba(pl.DataFrame(records))[:, 0],
        "array": model.predict_proba(text.to_numpy(object))[:, 0],
        "row by row": np.array([model.predict_proba(record)[0, 0] for record in records]),
        "mlflow": served.predict(text)["p_high"].to_numpy(),
    }


def assert_agree(found, expected):
    assert np.ptp(expected) > 0.1, "the cells must matter"
    for way, proba in found.items():
        np.testing.assert_allclose(proba, expected, rtol=1e-6, err_msg=way)


@pytest.fixture(autouse=True)
def mlflow_is_quiet(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    pytest.importorskip("mlflow")


@pytest.mark.parametrize("case", COLUMNS)
def test_every_way_reads_a_cell_by_the_rules_of_the_first_file(shell, case):
    spell, flags, later = COLUMNS[case]
    first = write("first.csv", [spell(n) for n in range(N_ROWS)])
    shell(f"learn m {first} --target y --seed 0 --expert forest {flags}")
    plain = write("plain.csv", [cell or None for cell in later.values()])
    expected = shell(f"predict m {plain} --proba").frame["p_high"].to_numpy()
    assert_agree(answers(shell, write("later.csv", list(later), header="X ")), expected)


def test_typed_blank_markers_and_a_renamed_column(shell):
    first = write("first.csv", [2 * n + 0.5 if n < 35 else -999.0 for n in range(N_ROWS)])
    shell(f"learn m {first} --target y --seed 0 --expert forest --blank=-999 --rename x=size")
    expected = shell("predict m", write("plain.csv", [None, 3.0]), "--proba").frame["p_high"]
    model, cells = ringwise.load("m"), np.array([-999, 3])
    found = {
        f"{name} as {dtype.__name__}": model.predict_proba(
            pd.DataFrame({name: cells.astype(dtype), "other": "same"})
        )[:, 0]
        for name in ("x", "size")
        for dtype in (np.int16, np.float32, object)
    }
    assert_agree(found, expected.to_numpy())


def test_a_model_from_python_reads_a_file_as_it_read_the_frame(shell):
    first = write("first.csv", ["a" if n < 35 else "?" for n in range(N_ROWS)])
    frame = pd.read_csv(first, sep=";")
    model = ringwise.AdaptiveClassifier("forest", random_state=0).fit(
        frame[["x", "other"]], frame["y"]
    )
    ringwise.save(model, "m")
    later = write("later.csv", ["?", "a", None])
    expected = model.predict_proba({"x": ["?", "a", None], "other": ["same"] * 3})[:, 0]
    assert expected[0] != expected[2]
    assert_agree(answers(shell, later), expected)


def test_a_later_batch_is_the_same_from_python_and_from_a_file(shell):
    first = write("first.csv", [f"{n} kg" for n in range(N_ROWS)])
    later = write("later.csv", [f"{n}kg" if n % 7 else "-999" for n in range(N_ROWS)], "mass")
    rows = pd.read_csv(later, sep=";").assign(x2=np.arange(N_ROWS) % 4)
    rows.to_csv(later, sep=";", index=False)
    shell(f"learn m {first} --target y --seed 0 --expert forest --number x --blank=-999")
    model = ringwise.load("m").change_columns(rename={"x": "mass"})
    model.partial_fit(rows.drop(columns="y"), rows["y"], batch="later", add=["x2"])
    shell(f"learn m {later} --rename x=mass --add x2")
    assert model.schema_.names == ("mass", "other", "x2")
    assert ringwise.load("m").fingerprint_ == model.fingerprint_
