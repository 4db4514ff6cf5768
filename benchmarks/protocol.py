"""The protocol for dated tables: each period is a batch, and five of them are checkpoints."""

import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.common import DATA, HERE, python_of

ANSWERS = HERE / ".peers" / "answers"
_LEAST_PROBABILITY = 1e-4


class Run(NamedTuple):
    """A method's answers at each checkpoint, and its processor time for one update."""

    answers: list[np.ndarray]
    seconds: float


@dataclass(frozen=True)
class Dated:
    """A table in time order. `y` holds class codes, or amounts as floats."""

    name: str
    X: pl.DataFrame
    y: np.ndarray
    periods: np.ndarray

    @classmethod
    def read(cls, path):
        frame = pl.read_csv(path, infer_schema_length=None)
        frame = frame.with_columns(map(_dated, frame[:, 1:-1].select(pl.col(pl.String))))
        last = frame[:, -1].to_numpy()
        is_amount = frame.columns[-1] == "target"
        y = last.astype(float) if is_amount else np.unique(last, return_inverse=True)[1]
        periods = frame["period"].rle_id().to_numpy().astype(int)
        return cls(path.name.partition(".")[0], frame[:, 1:-1], y, periods)

    @property
    def checkpoints(self):
        n_periods = self.periods[-1] + 1
        return np.linspace(n_periods // 3, n_periods - 1, 5).round().astype(int).tolist()

    @property
    def truths(self):
        return [self.y[self.periods == step] for step in self.checkpoints]

    def batch(self, step):
        rows = self.periods == step
        return self.X.filter(rows), self.y[rows]

    def replay(self, model, ask):
        """Learn period by period, and call `ask(model, X)` at each checkpoint."""
        answers, times = [], []
        for step in range(self.periods[-1] + 1):
            X, y = self.batch(step)
            if step in self.checkpoints:
                answers.append(ask(model, X))
            start = time.process_time()
            model.partial_fit(X, y)
            times.append(time.process_time() - start)
        return Run(answers, float(np.mean(times[self.checkpoints[0] :])))

    def peer(self, method, script="tuned.py"):
        results = self._peer_results(method, script)
        return Run(results["answers"], float(np.mean(results["seconds"])))

    def peer_seconds(self, method):
        """Return the time of a peer's retraining at each checkpoint."""
        return self._peer_results(method, "tuned.py")["seconds"]

    def _peer_results(self, method, script):
        """Run a method of a script in `peers/`, unless its answers are kept from an earlier run."""
        kept = ANSWERS / f"{self.name}-{method}.npz"
        if not kept.exists():
            ANSWERS.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory() as folder:
                table = Path(folder) / "table.parquet"
                self.X.select(pl.all(), period=self.periods, last=self.y).write_parquet(table)
                command = [python_of("tuned"), HERE / "peers" / script, method, table, kept]
                subprocess.run([*command, *map(str, self.checkpoints)], check=True)
        with np.load(kept) as results:
            return {
                what: [results[f"{what} {step}"] for step in self.checkpoints]
                for what in ("answers", "seconds")
            }

    def mean(self, measure, run):
        """Average `measure(truth, answers)` over the checkpoints."""
        return float(np.mean(list(map(measure, self.truths, run.answers))))


def _dated(cells):
    """Parse dates. A time of day is a date too, of which only the hour and the minutes vary."""
    if cells.str.contains(r"^\d\d:\d\d$").all():
        cells = ("1970-01-01 " + cells).alias(cells.name)
    return cells.str.to_datetime() if cells.str.contains(r"^\d{4}-\d\d-\d\d").all() else cells


def tables(folder):
    return [Dated.read(path) for path in sorted((DATA / folder).glob("*.csv.gz"))]


def log_loss(truth, proba):
    return -np.log(np.clip(proba[np.arange(len(truth)), truth], _LEAST_PROBABILITY, 1)).mean()


def auc(truth, proba):
    """Return the mean over the classes, in points."""
    return 100 * np.mean([roc_auc_score(truth == c, proba[:, c]) for c in np.unique(truth)])


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))
