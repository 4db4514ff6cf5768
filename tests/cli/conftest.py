import json
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from ringwise.cli.app import main


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def frame(self):
        return pl.read_csv(StringIO(self.out))


class Shell:
    """Runs commands in this process, in an empty folder."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, line, *more):
        result = self._run(line, more)
        assert result.code == 0, result.err
        return result

    def refused(self, line, *more):
        """Return the one line of an input error, having checked that no file changed."""
        before = self.files()
        result = self._run(line, more)
        errors = [line for line in result.err.splitlines() if not line.startswith("Warning: ")]
        assert (result.code, len(errors)) == (2, 1), result.err
        assert self.files() == before
        return errors[0]

    def _run(self, line, more):
        self._capsys.readouterr()
        return Result(main([*line.split(), *map(str, more)]), *self._capsys.readouterr())

    @staticmethod
    def files(folder="."):
        return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RINGWISE_TRACEBACK", raising=False)
    return Shell(capsys)


@pytest.fixture
def month(shell):
    """Write NAME.csv, in which a customer leaves if the bill is high. Return its rows."""

    def write(name, n_rows=80, labels=("stays", "leaves"), plans=("basic", "plus")):
        random = np.random.default_rng(list(name.encode()))
        high = random.random(n_rows) < 0.5
        frame = pl.DataFrame(
            {
                "customer": [f"{name}{row:03}" for row in range(n_rows)],
                "bill": (20 + 60 * high + random.normal(0, 5, n_rows)).round(2),
                "plan": random.choice(plans, n_rows),
                "churn": np.array(labels)[high.astype(int)],
            }
        )
        frame.write_csv(f"{name}.csv")
        return frame

    return write


@pytest.fixture
def model(shell, month):
    """The folder "m", which has learned jan.csv and feb.csv. Returns the rows of new.csv."""
    month("jan")
    month("feb")
    shell("learn m jan.csv feb.csv --target churn --seed 0")
    return month("new", 30)
