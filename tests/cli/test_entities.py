"""--entity, --outcome-delay, --horizon and --ahead."""

from pathlib import Path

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
    # Batch m2 is predicted only from 1 ahead, so it does not count in the scores by distance.
    last_value = next(each for each in result["by_distance"] if each["method"] == "last-value")
    each_batch = np.sqrt(np.mean((sales[3:] - sales[1:4]) ** 2, axis=1))
    assert last_value["1 ahead"] == pytest.approx(each_batch.mean(), rel=1e-5)
    page = Path("backtest.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("2 ahead", "outcomes 1 batch late", "last known outcome"))
    errors = dict(
        rows.group_by("method").agg((pl.col("prediction") - pl.col("label")).std()).rows()
    )
    assert max(errors["adaptive"], errors["boosting"]) < 0.7 * errors["mean"]
    assert "--entity" in shell.refused(f"backtest {files} {FLAGS} --method last-value")
    assert "--entity shop" in shell(f"backtest {files} {FLAGS} --id shop --method mean").err


def test_an_entity_can_become_the_id_so_that_it_can_be_erased(shell, months):
    months[0].select("shop").head(2).write_csv("erase.csv")
    shell(f"learn m m0.csv m1.csv {FLAGS} --entity shop")
    assert "with --id and --replace" in shell.refused("forget m --ids erase.csv")
    shell("learn m m0.csv m1.csv --id shop --replace")
    shell(f"learn direct m0.csv m1.csv {FLAGS} --entity shop --id shop")
    for name in "m", "direct":
        assert "Erased 4 rows" in shell(f"forget {name} --ids erase.csv").out
    assert ringwise.load("m").fingerprint_ == ringwise.load("direct").fingerprint_


def test_a_renamed_entity_keeps_its_history_and_its_setting_follows(shell, months):
    shell(f"learn m m0.csv m1.csv {FLAGS} --entity shop")
    months[2].rename({"shop": "store"}).write_csv("renamed.csv")
    shell("learn m renamed.csv --rename shop=store")
    model = ringwise.load("m")
    assert model.entity_columns == ["store"]
    assert model.lag_features(months[3])["store, recent number of rows"].min() > 2


def test_the_advice_on_labels_for_one_of_several_pending_batches_can_be_followed(shell, months):
    shell(f"learn m m0.csv m1.csv {FLAGS} --id shop --entity shop --outcome-delay 2")
    for number in (2, 3):
        months[number].drop("sales").write_csv(f"p{number}.csv")
    months[2].select("shop", "sales").write_csv("sales.csv")
    shell("learn m p2.csv p3.csv")
    assert "ringwise label" in shell.refused("learn m --labels sales.csv --batch p2")
    said = shell.refused("learn m next.csv --labels sales.csv")
    command = said.partition("with ringwise ")[2].rstrip(".")
    assert "Labelled 40" in shell(command.replace("FILE", "sales.csv").replace("NAME", "p2")).out


def test_a_backtest_warns_if_it_cuts_one_file_without_regard_to_its_periods(shell, months):
    pl.concat(each.with_columns(month=at) for at, each in enumerate(months)).write_csv("all.csv")
    line = f"backtest all.csv {FLAGS} --entity shop --method last-value --method year-before"
    assert "Pass --by COLUMN" in shell(line).err
    result = shell(f"{line} --by month")
    assert not result.err
    assert "year-before" in result.out  # it was asked for, although there is no year of batches
    assert "needs the adaptive method" in shell.refused(f"{line} --by month --exposure price")


def test_dates_that_name_the_batches_also_say_how_far_ahead_rows_lie(shell, months):
    dated = [each.with_columns(month=pl.lit(f"2025-0{at + 1}")) for at, each in enumerate(months)]
    pl.concat(dated[:3]).write_csv("past.csv")
    dated[3].write_csv("april.csv")
    shell(f"learn m past.csv --by month {FLAGS} --entity shop --horizon 2")
    shell("learn m april.csv --by month")
    features = ringwise.load("m").lag_features(pl.concat(dated[4:]))
    assert features["months ahead"].to_list() == [1] * 40 + [2] * 40


def test_the_sample_of_a_large_batch_is_stored_and_erased(shell, months, monkeypatch):
    monkeypatch.setattr("ringwise.log.projection._MOST_LAGGED_ROWS", 15)
    files, flags = "m0.csv m1.csv m2.csv m3.csv", f"{FLAGS} --id shop --entity shop"
    shell(f"learn m {files} {flags}")
    assert sum(key.startswith("rows-") for key in ringwise.load("m")._model.cache.artifacts) == 4
    pl.DataFrame({"shop": range(100, 105)}).write_csv("ids.csv")
    shell("forget m --ids ids.csv")
    for number, frame in enumerate(months):
        frame[5:].write_csv(f"m{number}.csv")
    shell(f"learn fresh {files} {flags}")
    erased, fresh = (ringwise.load(name) for name in ("m", "fresh"))
    assert erased.fingerprint_ == fresh.fingerprint_
    assert sum(key.startswith("rows-") for key in erased._model.cache.artifacts) == 4
