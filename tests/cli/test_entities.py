"""--entity, --outcome-delay, --horizon and --ahead."""

import numpy as np
import polars as pl
import pytest

import ringwise

FLAGS = "--target sales --task regression --seed 0"


@pytest.fixture
def months(shell):
    """Write m0.csv to m5.csv, and next.csv, which is m5.csv without its sales."""
    random, frames = np.random.default_rng(0), []
    level = random.uniform(20, 200, 40)
    for number in range(6):
        level = level * random.lognormal(0, 0.05, 40)
        columns = {"shop": np.arange(100, 140), "price": random.normal(5, 1, 40).round(2)}
        frames.append(pl.DataFrame(columns | {"sales": level.round(1)}))
        frames[-1].write_csv(f"m{number}.csv")
    frames[-1].drop("sales").write_csv("next.csv")
    return frames


def test_flags_give_the_model_that_python_does(shell, months):
    flags = f"{FLAGS} --id shop --entity SHOP --horizon 2 --outcome-delay 1"
    assert "an entity" in shell(f"learn m m0.csv m1.csv m2.csv {flags}").out
    shell(f"learn m m3.csv {flags}")
    model = ringwise.AdaptiveRegressor(
        id_column="shop", entity_columns=["shop"], horizon=2, outcome_delay=1, random_state=0
    )
    for frame in months[:4]:
        model.partial_fit(frame.drop("sales"), frame["sales"])
    assert ringwise.load("m").fingerprint_ == model.fingerprint_
    for ahead in (1, 2):
        found = shell(f"predict m m5.csv --ahead {ahead}").frame["prediction"]
        assert found.to_list() == model.predict(months[5], ahead=ahead).tolist()
        expected = model.evaluate(months[5], months[5]["sales"], ahead=ahead)["rmse"]
        assert shell(f"score m m5.csv --ahead {ahead} --json").json["rmse"] == expected
    assert "rebuild m --horizon 3" in shell("check m m5.csv --ahead 3 -o check.html").err
    assert "sales, " in shell("predict m m5.csv --reasons 1").out
    assert "rebuild with --horizon" in shell.refused("learn m m4.csv --horizon 3")
    assert "rebuild with --entity" in shell.refused("learn m m4.csv --entity price")
    assert "is an entity" in shell.refused("rebuild m --drop shop")
    shell("report m -o report.html --on m5.csv")
    assert "horizon" in shell("show m").out


def test_the_advice_on_entities_can_be_followed(shell, months):
    said = shell(f"learn m m0.csv m1.csv {FLAGS} --id shop").err
    assert not shell("learn m m2.csv m3.csv").err
    shell(said.partition("run: ringwise ")[2])
    shell(f"learn direct m0.csv m1.csv m2.csv m3.csv {FLAGS} --id shop --entity shop")
    assert ringwise.load("m").fingerprint_ == ringwise.load("direct").fingerprint_
    shell("rebuild m --set entity_columns=none")
    assert "--ahead has no effect" in shell("predict m m5.csv --ahead 2").err


@pytest.mark.parametrize("flags", ["--id shop", ""])
def test_a_pending_file_keeps_its_answers(shell, months, flags):
    shell(f"learn m m0.csv m1.csv m2.csv m3.csv m4.csv {FLAGS} {flags} --entity shop")
    lines = "predict m next.csv --interval 0.9", "score m m5.csv"
    before = [shell(line).out for line in lines]
    shell("learn m next.csv")
    assert [shell(line).out for line in lines] == before
    assert "rebuild m --outcome-delay 1" in shell("predict m next.csv --ahead 1").err
    shell("export m then --until m4")
    assert shell("predict then next.csv --interval 0.9").out == before[0]


def test_a_served_model_needs_only_the_raw_row(shell, months, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    pyfunc = pytest.importorskip("mlflow.pyfunc")
    shell(f"learn m m0.csv m1.csv m2.csv m3.csv {FLAGS} --id shop --entity shop --horizon 2")
    shell("export m served --mlflow")
    served, model, rows = pyfunc.load_model("served"), ringwise.load("m"), months[5][:3]
    for params in {}, {"ahead": 2}:
        found = served.predict(rows.drop("sales").to_pandas(), params)["prediction"]
        assert found.tolist() == model.predict(rows, **params).tolist()


def test_a_backtest_has_naive_forecasts_and_holds_back_outcomes(shell, months):
    files = " ".join(f"m{number}.csv" for number in range(6))
    line = f"backtest {files} {FLAGS} --entity shop --outcome-delay 1 --horizon 2"
    result = shell(f"{line} --json --predictions all.csv -o backtest.html").json
    methods = {each["method"] for each in result["summary"]}
    assert methods == {"adaptive", "boosting", "mean", "last-value", "entity-mean"}
    rows = pl.read_csv("all.csv").filter(batch="m5", ahead=2)
    sales = np.array([frame["sales"] for frame in months])
    for method, expected in ("last-value", sales[2]), ("entity-mean", sales[:3].mean(axis=0)):
        np.testing.assert_allclose(rows.filter(method=method)["prediction"], expected, rtol=1e-6)
    assert {each["method"] for each in result["by_distance"] if each["2 ahead"]} == methods
    errors = dict(
        rows.group_by("method").agg((pl.col("prediction") - pl.col("label")).std()).rows()
    )
    assert max(errors["adaptive"], errors["boosting"]) < 0.7 * errors["mean"]
    assert "--entity" in shell.refused(f"backtest {files} {FLAGS} --method last-value")
    assert "--entity shop" in shell(f"backtest {files} {FLAGS} --id shop --method mean").err
