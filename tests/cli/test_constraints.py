"""--increasing, --decreasing and --exposure."""

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def files(shell):
    """Write loans whose risk rises with debt and falls with income, with a dip in the debt."""
    for seed, name in enumerate(["jan", "feb"]):
        rng = np.random.default_rng(seed)
        debt, income, years = *rng.normal(size=(2, 300)), rng.uniform(0.1, 1, 300)
        score = debt + np.sin(4 * debt) - income - 1
        frame = pl.DataFrame({"debt": debt, "income": income, "years": years})
        status = np.where(score + rng.logistic(size=300) > 0, "bad", "good")
        frame.with_columns(status=status).write_csv(f"{name}.csv")
        frame.with_columns(claims=rng.poisson(years * np.exp(score / 2))).write_csv(f"{name}-n.csv")
    grid = pl.DataFrame({"debt": np.linspace(-3, 3, 50), "income": 0.0, "years": 0.5})
    grid.write_csv("grid.csv")
    grid.with_columns(years=1.0).write_csv("doubled.csv")


def rises(shell, column):
    steps = shell("predict m grid.csv" + " --proba" * (column != "prediction")).frame[column].diff()
    return steps.min() >= 0 and steps.sum() > 0.2


def test_constraints_refer_to_the_named_class_of_interest(shell, files):
    line = "--target status --positive bad --increasing debt --decreasing income"
    result = shell(f"learn m jan.csv {line}")
    assert "Raising 'debt' never lowers the probability of 'bad'." in result.out
    shell(f"learn m feb.csv {line}")
    assert rises(shell, "p_bad")
    facts = shell("show m --json").json
    assert facts["constraints"] == {"debt": "increasing", "income": "decreasing"}
    assert facts["monotonic_class"] == "bad"
    assert "rebuild with --increasing" in shell.refused("learn m feb.csv --increasing years")


def test_the_advice_on_an_unnamed_class_can_be_followed(shell, files):
    result = shell("learn m jan.csv --target status --increasing debt")
    assert "probability of 'good'" in result.out
    advice = " ".join(result.err.split()).partition("run ringwise ")[2]
    assert "probability of 'bad'" in shell(advice).out
    assert rises(shell, "p_bad")


def test_rebuild_adds_and_removes_constraints(shell, files):
    shell("learn m jan-n.csv --target claims --task regression --seed 0")
    before = shell("show m --json").json["fingerprint"]
    assert not rises(shell, "prediction")
    shell("rebuild m --increasing debt")
    shell("rebuild m --decreasing income --exposure years")
    assert len(shell("show m --json").json["constraints"]) == 3
    assert rises(shell, "prediction")
    shell("rebuild m --set monotonic_cst=none --set exposure_column=none")
    assert shell("show m --json").json["fingerprint"] == before


def test_exposure_from_learning_to_serving(shell, files):
    shell("learn m jan-n.csv --target claims --task regression --exposure years")
    half, whole = (shell(f"predict m {name}.csv").frame for name in ("grid", "doubled"))
    np.testing.assert_allclose(whole["prediction"], 2 * half["prediction"], rtol=1e-4)
    assert 0.7 < shell("score m feb-n.csv --json").json["actual_over_expected"] < 1.4
    assert "A/E" in shell("score m feb-n.csv").out
    shell("check m feb-n.csv")
    shell("export m served --mlflow")
    served = pytest.importorskip("mlflow.pyfunc").load_model("served")
    answers = served.predict(pl.read_csv("grid.csv").to_pandas())
    np.testing.assert_allclose(answers["prediction"], half["prediction"], rtol=1e-4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--exposure years", "needs --task regression"),
        ("--increasing debt --method vote", "need the adaptive method"),
        ("--increasing debt --decreasing debt", "cannot be both"),
        ("--increasing dept", "Did you mean 'debt'"),
        ("--increasing status", "it is the model's target"),
    ],
)
def test_mistakes_are_refused(shell, files, flags, message):
    assert message in shell.refused(f"learn m jan.csv --target status {flags}")


def test_a_backtest_with_an_exposure_ranks_by_deviance(shell, files):
    line = "backtest jan-n.csv feb-n.csv --target claims --task regression --exposure years"
    assert "has a mean Poisson deviance" in shell(f"{line} --method adaptive --method mean").out
