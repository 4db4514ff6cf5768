from pathlib import Path

import numpy as np
import pytest

import ringwise
from ringwise.io.options import FileOptions, ReadOptions
from ringwise.reading.batches import BatchReader
from ringwise.reading.roles import FileUse


def sales(name, weights=None):
    sizes = np.random.default_rng(0).uniform(1, 9, 40).round(1)
    weights = weights or [1.5, 2] * 20
    rows = [
        f"{size},{weight},{100 * size + 0.25}" for size, weight in zip(sizes, weights, strict=True)
    ]
    Path(name).write_text("\n".join(["size,w,price", *rows]))


def test_amounts_and_weights_are_read_like_any_numbers(shell):
    Path("a.csv").write_text("x;w;y\n1;0,5;1.234,50 €\n2;2;(7,25 €)\n5;1;NA\n3;1;1.000 €\n")
    reader = BatchReader(ReadOptions(), FileUse(target="y", task="regression", weight="w"))
    with pytest.warns(ringwise.RingwiseWarning, match="skipped 1 row"):
        (first,) = reader.read(["a.csv"])
    with pytest.warns(ringwise.RingwiseWarning, match="skipped 1 row"):
        (again,) = BatchReader(FileOptions(), FileUse(task="regression"), reader.schema).read(
            ["a.csv"]
        )
    for _, schema, batch, _ in first, again:
        assert schema.names == ("x",)
        assert (batch.target.y.tolist(), batch.target.weights.tolist()) == (
            [1234.5, -7.25, 1000],
            [0.5, 2, 1],
        )


def test_the_task_and_the_weights_are_remembered(shell):
    sales("a.csv")
    assert "--task regression" in shell.refused("learn m a.csv --target price")
    assert "--expert" in shell.refused(
        "learn m a.csv --target price --task regression --expert svm"
    )
    shell("learn m a.csv --target price --task regression --weight w")
    sales("b.csv", [1] * 39 + [-2])
    assert "row 41, column 'w'" in shell.refused("learn m b.csv")
    assert "--task" in shell.refused("learn m a.csv --task classification")
    model = ringwise.load("m")
    assert isinstance(model, ringwise.AdaptiveRegressor)
    assert model.feature_names_in_.tolist() == ["size"]
