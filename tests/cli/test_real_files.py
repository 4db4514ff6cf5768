"""Public files with names, ids and blanks give good models with no preparation."""

import pytest


@pytest.mark.parametrize(
    ("name", "target", "size", "least"),
    [
        # Always answering the commonest class scores 0.62 and 0.73.
        ("titanic.csv", "Survived", 600, 0.79),
        ("Telco-Customer-Churn.csv", "Churn", 3600, 0.775),
    ],
)
def test_accuracy_on_rows_not_yet_learned(shell, data_dir, name, target, size, least):
    command = f"learn m --target {target} --rows-per-batch {size} --seed 0 --json"
    assert shell(command, data_dir / "raw" / name).json["batches"][-1]["accuracy"] > least


def test_the_original_adult_test_file_scores_like_its_clean_copy(shell, data_dir):
    shell("learn m --target class --expert linear", data_dir / "paper" / "adult-train.csv.gz")
    clean = shell("score m --json", data_dir / "paper" / "adult-test.csv.gz").json
    raw = shell("score m --json --no-header --similar-labels merge", data_dir / "raw/adult.test")
    assert raw.json | {"files": None} == clean | {"files": None}  # which holds their names
    assert clean["accuracy"] > 0.84
