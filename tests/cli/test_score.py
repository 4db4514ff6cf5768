import polars as pl
import pytest
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, log_loss

import ringwise
from ringwise.cli import score


def test_figures_equal_scikit_learns(shell, model):
    noisy = model.with_columns(churn=pl.Series(["leaves"] * 9 + model["churn"][9:].to_list()))
    noisy.write_csv("new.csv")
    found = shell("score m new.csv --json").json
    loaded, y = ringwise.load("m"), noisy["churn"].to_list()
    answers = loaded.predict(noisy)
    assert found["rows"] == 30
    assert found["accuracy"] == pytest.approx((answers == y).mean()) != 1
    assert found["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(y, answers))
    assert found["log_loss"] == pytest.approx(log_loss(y, loaded.predict_proba(noisy)))
    table = [list(counts.values()) for counts in found["confusion"].values()]
    assert table == confusion_matrix(y, answers).tolist()
    assert shell("score m new.csv").out.splitlines()[-1].split() == ["stays", *map(str, table[1])]


def test_an_unknown_class_counts_as_wrong(shell, model, month):
    n_paused = (month("mar", labels=("stays", "pauses"))["churn"] == "pauses").sum()
    result = shell("score m mar.csv --json")
    assert "never learned 'pauses'" in result.err
    assert result.json["confusion"]["pauses"] == {"leaves": n_paused, "stays": 0}
    assert result.json["balanced_accuracy"] == 0.5


def test_labels_with_a_final_period_are_not_silently_wrong(shell, model, month):
    month("mar", labels=("stays.", "leaves."))
    assert "--similar-labels" in shell.refused("score m mar.csv")
    assert shell("score m mar.csv --similar-labels merge --json").json["accuracy"] == 1


def test_many_classes_list_the_commonest_mistakes(shell, model, month, monkeypatch):
    n_low = (month("mar", labels=("leaves", "leaves"))["bill"] < 50).sum()
    monkeypatch.setattr(score, "_MOST_CLASSES", 1)
    assert shell("score m mar.csv").out.splitlines()[-1].split() == ["leaves", "stays", str(n_low)]
