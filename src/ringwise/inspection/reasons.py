"""Which columns move the model's probabilities: for each row, and overall."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ringwise._parallel import block_rows, map_jobs, map_threads
from ringwise.ensembles.base import Ensemble
from ringwise.model.model import Model
from ringwise.monitoring.profiles import number_as_text
from ringwise.tables.labels import class_positions
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table

#: About this many predictions explain a row, within these bounds on the walks.
_PREDICTIONS, _LEAST_WALKS, _MOST_WALKS = 480, 12, 32
_IMPORTANCE_PREDICTIONS = 20_000
_CELLS = 400_000


def importances(model: Model, n_jobs: int | None = -1) -> np.ndarray:
    """Return how far probabilities move when a column is shuffled among recent rows, as shares."""
    background, n_columns = model.recent().background, len(model.schema.names)
    order = np.random.RandomState(model.seed).permutation(len(background))
    values = background.values[order[: max(_IMPORTANCE_PREDICTIONS // n_columns, 16)]]
    usual, others = model.ensemble.outputs(Table(values, background.levels)), np.roll(values, 1, 0)

    def moved(columns: np.ndarray) -> np.ndarray:
        shuffled = np.tile(values, (len(columns), 1, 1))
        shuffled[np.arange(len(columns)), :, columns] = others.T[columns]
        proba = model.ensemble.outputs(Table(shuffled.reshape(-1, n_columns), background.levels))
        return np.abs(proba.reshape(len(columns), *usual.shape) - usual).sum(axis=(1, 2))

    step = max(block_rows(len(values) * n_columns, n_columns + usual.shape[1]) // len(values), 1)
    groups = np.split(np.arange(n_columns), range(step, n_columns, step))
    moves = np.concatenate(list(map_threads(moved, groups, n_jobs)))
    return moves / moves.sum() if moves.any() else np.full(n_columns, 1 / n_columns)


def ranked_columns(model: Model, n_jobs: int | None = -1) -> dict[str, float]:
    """Return the `importances` by name, the largest first."""
    pairs = zip(model.schema.names, importances(model, n_jobs).tolist(), strict=True)
    return dict(sorted(pairs, key=lambda pair: -pair[1]))


@dataclass(frozen=True, eq=False)
class PermutationShapley:
    """Estimates Shapley values by walking to a row, a column at a time, from a few `starts`.

    Each step's change in probability is credited to its column, so the effects add up whatever the
    model. All rows share the starts and the `orders`, so a row's effects depend on no other row.
    """

    ensemble: Ensemble
    starts: Table
    start_outputs: np.ndarray
    orders: np.ndarray

    @classmethod
    def of(cls, model: Model) -> "PermutationShapley":
        background, n_columns = model.recent().background, len(model.schema.names)
        proba = model.ensemble.outputs(background)
        count = int(np.clip(_PREDICTIONS // n_columns, _LEAST_WALKS, _MOST_WALKS)) // 2 * 2
        chosen = _typical(background, proba, min(count, len(background)))
        random = np.random.RandomState(model.seed)
        forwards = [random.permutation(n_columns) for _ in range(count // 2)]
        # An order and its reverse put every column before and after every other.
        orders = np.array([way for order in forwards for way in (order, order[::-1])])
        return cls(model.ensemble, background.take(chosen), proba[chosen], orders[: len(chosen)])

    def effects(self, table: Table, of: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Return effects of the shape of `table`, and each row's base, for the class at `of`.

        None explains the class that is predicted for each row.
        """
        n_rows, n_walks = len(table), len(self.starts)
        explained = (
            np.full(n_rows, of) if of is not None else self.ensemble.outputs(table).argmax(1)
        )
        both = Table.concat([self.starts, table])
        here, goal = np.tile(both.values[:n_walks], (n_rows, 1, 1)), both.values[n_walks:]
        level, effects = self.start_outputs.T[explained], np.zeros(table.values.shape)
        for columns in self.orders.T:
            old, new = here[:, np.arange(n_walks), columns], goal[:, columns]
            rows, walks = np.nonzero((old != new) & ~(np.isnan(old) & np.isnan(new)))
            if len(rows):
                here[rows, walks, columns[walks]] = new[rows, walks]
                proba = self.ensemble.outputs(Table(here[rows, walks], both.levels))
                reached = proba[np.arange(len(rows)), explained[rows]]
                np.add.at(effects, (rows, columns[walks]), reached - level[rows, walks])
                level[rows, walks] = reached
        return effects / n_walks, self.start_outputs.mean(axis=0)[explained]


def _typical(table: Table, proba: np.ndarray, count: int) -> np.ndarray:
    """Pick rows one by one, so that their mean answer and columns stay near those of all rows."""
    answers = proba - proba.mean(axis=0)
    leading = answers[:, answers.var(axis=0).argmax()]
    traits = [_standard(_trait(table, column, leading)) for column in range(len(table.levels))]
    # A column matters as far as it goes with the answers, and the answers matter most.
    weights = np.abs(np.mean(np.array(traits) * _standard(leading), axis=1)) + 0.1
    scaled = answers / max(np.sqrt(answers.var(axis=0).sum()), 1e-12)
    points = np.hstack([scaled, np.transpose(traits) * weights])
    total, chosen = np.zeros(points.shape[1]), list[int]()
    for _ in range(count):
        misses = np.square(points + total).sum(axis=1)
        misses[chosen] = np.inf
        chosen.append(int(misses.argmin()))
        total += points[chosen[-1]]
    return np.array(chosen)


def _trait(table: Table, column: int, answers: np.ndarray) -> np.ndarray:
    """Turn a column into numbers: a number's rank, or the mean answer in a category."""
    _, codes, counts = np.unique(table.values[:, column], return_inverse=True, return_counts=True)
    if table.levels[column]:
        return (np.bincount(codes, answers) / (counts + 2))[codes]
    return (np.cumsum(counts) - counts / 2)[codes]


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / max(values.std(), 1e-12)


def reasons(
    model: Model, X: Any, n: int | None, of: Any, n_jobs: int | None = -1, owner: str = "the model"
) -> pl.DataFrame:
    """Return a line for each row and each of its `n` columns of largest effect."""
    walks, label = PermutationShapley.of(model), model.class_of_interest(of)
    position = None if label is None else int(class_positions(np.array([label]), model.classes)[0])
    width = len(walks.starts) * (len(model.schema.names) + model.n_outputs)
    blocks = model.blocks(X, int(np.clip(_CELLS // width, 1, 256)), owner)
    frames = map_jobs(partial(_lines, walks, model.schema, n, position), blocks, n_jobs)
    lines = pl.concat(frames)
    per_row = min(n or len(model.schema.names), len(model.schema.names))
    return lines.insert_column(0, pl.Series("row", np.arange(len(lines)) // per_row))


def _lines(
    walks: PermutationShapley, schema: Schema, n: int | None, of: int | None, table: Table
) -> pl.DataFrame:
    effects, base = walks.effects(table, of)
    order = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :n]
    rows, columns = np.repeat(np.arange(len(table)), order.shape[1]), order.ravel()

    def spelled(value: float, column: int) -> str | None:
        if value != value:
            return None
        names = table.levels[column]
        return names[int(value)] if names else number_as_text(value, schema.kinds[column])

    values = list(map(spelled, table.values[rows, columns].tolist(), columns.tolist()))
    return pl.DataFrame(
        {
            "column": pl.Series(schema.names).gather(columns),
            "value": pl.Series(values, dtype=pl.String),
            "effect": effects[rows, columns],
            "base": base[rows],
        }
    )
