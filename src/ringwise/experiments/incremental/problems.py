"""The paper's five data sets, with its settings for each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ringwise.experiments.sources import Data, gather

STEPS = 10
#: The paper gives no scale. This is the least whole multiple of the classic spirals, of radius 6.5,
#: at which one SVM with the paper's settings fits all the rows (over 99%).
SPIRAL_SCALE = 2


class Labelled(NamedTuple):
    X: np.ndarray
    y: np.ndarray

    def part(self, rows: np.ndarray | slice) -> "Labelled":
        return Labelled(self.X[rows], self.y[rows])


@dataclass(frozen=True)
class Problem:
    """One data set's sizes and settings. If it `drifts`, each step has its own test rows."""

    title: str
    n_train: int
    n_test: int
    C: float
    sigma: float
    q: int
    drifts: bool = False

    @property
    def gamma(self) -> float:
        return 1 / (2 * self.sigma**2)


PROBLEMS = {
    "spirals": Problem("Two spirals", 3_000, 20_000, 128, 2, 5),
    "checkerboard": Problem("Checkerboard", 16_000, 80_000, 1000, 31.62, 50),
    "adult": Problem("Adult", 30_162, 15_060, 16, 1, 4_000),
    "forest": Problem("Forest cover", 28_132, 28_132, 128, 0.25, 90),
    "gaussians": Problem("Drifting Gaussians", 20_000, 200_000, 0.1, 2, 100, drifts=True),
}


def spirals(n_rows: int, generator: np.random.Generator) -> Labelled:
    """Draw from Lang and Witbrock's two spirals of three turns, evenly in angle."""
    y, along = generator.integers(2, size=n_rows), generator.uniform(0, 96, n_rows)
    angle, radius = along * np.pi / 16, SPIRAL_SCALE * 6.5 * (104 - along) / 104 * (2 * y - 1)
    return Labelled(np.column_stack([radius * np.sin(angle), radius * np.cos(angle)]), y)


def checkerboard(n_rows: int, generator: np.random.Generator) -> Labelled:
    """Draw from a board of 4 x 4 cells, 200 units wide."""
    X = generator.uniform(0, 200, (n_rows, 2))
    return Labelled(X, (X // 50).sum(axis=1).astype(np.int64) % 2)


def gaussians(n_rows: int, generator: np.random.Generator) -> Labelled:
    """Draw equally many rows for each step, in order. Both classes move 8 to the right a step."""
    y, step = generator.integers(2, size=n_rows), np.arange(n_rows) * STEPS // n_rows
    X = generator.normal(size=(n_rows, 2)) * np.where(y, 1, 2)[:, None]
    X[:, 0] += 8 * step + np.where(y, 0, 2)
    return Labelled(X, y)


_GENERATED = {"spirals": spirals, "checkerboard": checkerboard, "gaussians": gaussians}


def _in_unit_range(X: pl.DataFrame) -> np.ndarray:
    """Give each category one code, in alphabetical order, and scale every column to [0, 1]."""
    values = X.with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float64).to_numpy()
    spread = np.ptp(values, axis=0)
    return np.ascontiguousarray((values - values.min(axis=0)) / np.where(spread > 0, spread, 1))


def _adult(train: Data, test: Data) -> tuple[Labelled, ...]:
    X, labels = pl.concat([train.X, test.X]), np.concatenate([train.y, test.y])
    complete = X.select(pl.all_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    y = np.unique(labels[complete], return_inverse=True)[1]
    rows, n_train = Labelled(_in_unit_range(X.filter(complete)), y), complete[: len(train.y)].sum()
    return rows.part(slice(n_train)), rows.part(slice(n_train, None))


def _forest(cover: Data) -> tuple[Labelled, ...]:
    """Select the two classes of forest cover that the paper uses.

    Its "classes 2 and 6" must count from 0, because no other pair has its 56,264 rows.
    """
    kept = np.isin(cover.y, (3, 7))
    return (Labelled(_in_unit_range(cover.X.filter(kept)), (cover.y[kept] == 7).astype(np.int64)),)


_PUBLIC: dict[str, tuple[tuple[str, ...], Callable[..., tuple[Labelled, ...]]]] = {
    "adult": (("adult-train", "adult-test"), _adult),
    "forest": (("covtype",), _forest),
}

#: For each problem, its rows: none if it is generated, one pool to halve, or training and test.
Pools = dict[str, tuple[Labelled, ...]]


def load(folder: Path | None) -> tuple[Pools, dict[str, str]]:
    """Return the problems that can be run, and why any public data set had to be skipped."""
    pools, skipped = Pools(), dict[str, str]()
    for name in PROBLEMS:
        if name in _GENERATED:
            pools[name] = ()
            continue
        files, prepare = _PUBLIC[name]
        found, missing = gather(files, folder)
        skipped |= missing
        if not missing:
            pools[name] = prepare(*found.values())
    return pools, skipped


@dataclass(frozen=True, eq=False)
class Stream:
    """One repetition's rows, with the training rows in order of arrival."""

    problem: Problem
    train: Labelled
    test: Labelled

    @classmethod
    def draw(cls, name: str, problem: Problem, pool: tuple[Labelled, ...], seed: int) -> "Stream":
        generator = np.random.default_rng(seed)
        if name in _GENERATED:
            sizes = problem.n_train, problem.n_test
            return cls(problem, *(_GENERATED[name](size, generator) for size in sizes))
        parts = [rows.part(generator.permutation(len(rows.y))) for rows in pool]
        if len(parts) == 1:
            parts = [parts[0].part(slice(first, None, 2)) for first in (0, 1)]
        train, test = parts
        return cls(problem, train.part(slice(problem.n_train)), test.part(slice(problem.n_test)))

    def batches(self, n_batches: int = STEPS) -> Iterator[Labelled]:
        for rows in np.array_split(np.arange(len(self.train.y)), n_batches):
            yield self.train.part(rows)

    def test_at(self, step: int) -> Labelled:
        """Return the rows on which the model of the first `step` batches is tested."""
        steps = step if self.problem.drifts else STEPS
        return self.test.part(slice(len(self.test.y) * steps // STEPS))

    def test_sample(self, most: int) -> Labelled:
        """Return at most `most` evenly spaced test rows of the last step."""
        return self.test.part(slice(None, None, -(-len(self.test.y) // most)))
