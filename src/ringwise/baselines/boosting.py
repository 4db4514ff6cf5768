"""A baseline: gradient boosting with fixed settings and early stopping, retrained on all rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from ringwise.baselines.base import Baseline
from ringwise.experts.rows import Rows
from ringwise.tables.cells import STRING_KINDS
from ringwise.tables.labels import class_positions
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table

_SETTINGS = {
    "learning_rate": 0.05,
    "max_leaf_nodes": 31,
    "max_features": 0.6,
    "l2_regularization": 5,
}
_MOST_ROUNDS, _LEAST_ROUNDS, _PATIENCE = 1_000, 20, 30
_LEAST_GAIN = 1e-4
#: Early stopping needs `_LEAST_TO_STOP` training and validation rows. Without them, the booster
#: runs for `_USUAL_ROUNDS`.
_USUAL_ROUNDS, _LEAST_TO_STOP = 100, 20
#: Early stopping validates on the newest batch, or on the newest two if it has at most these rows.
_SMALL_BATCH_ROWS = 1_500
#: A category needs 10 rows in a small table and 30 in a large one, or it is treated as missing.
#: scikit-learn does not smooth rare categories, and takes at most 255.
_LEAST_CATEGORY_ROWS, _MOST_CATEGORIES = (10, 30), 254
#: Target encoding uses at most this many classes, the commonest ones.
_MOST_ENCODED_CLASSES = 8


@dataclass(frozen=True)
class _TargetEncoding:
    """The mean outcome of each category, for a column whose categories include rare ones.

    Attributes
    ----------
    means : ndarray of shape (n_categories + 2, n_outputs)
        The last two rows are for a blank cell and for an unknown category.
    ordered : ndarray of shape (n_rows, n_outputs)
        For each training row, the mean outcome of the earlier rows in its category. A row's own
        outcome therefore does not leak into its encoding.
    """

    column: int
    names: tuple[str, ...]
    means: np.ndarray
    ordered: np.ndarray

    @classmethod
    def fit(cls, rows: Rows, column: int) -> "_TargetEncoding":
        names, outcomes = rows.table.levels[column], rows.target.perfect_outputs(rows.classes)
        commonest = np.argsort(-outcomes.sum(axis=0), kind="stable")
        outcomes = outcomes[:, commonest[: np.clip(len(commonest) - 1, 1, _MOST_ENCODED_CLASSES)]]
        codes = rows.table.positions(column, names)
        order = np.argsort(codes, kind="stable")
        sums = np.cumsum(np.vstack([0 * outcomes[:1], outcomes[order]]), axis=0, dtype=float)
        starts = np.searchsorted(codes[order], np.arange(len(names) + 2))

        def mean(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
            return (sums[stop] - sums[start]) / np.where(stop > start, stop - start, np.nan)[
                :, None
            ]

        means = mean(starts, np.append(starts[1:], starts[-1]))
        return cls(column, names, means, mean(starts[codes], np.argsort(order)))

    def transform(self, table: Table) -> np.ndarray:
        return self.means[table.positions(self.column, self.names)]


@dataclass(frozen=True)
class _Columns:
    """Turns a table into the booster's matrix: categories as codes, and dates as four numbers."""

    categories: dict[int, tuple[str, ...]]
    dates: list[int]
    encodings: list[_TargetEncoding]
    used: Any

    @classmethod
    def fit(cls, rows: Rows, schema: Schema) -> "_Columns":
        table, categories, encodings = rows.table, {}, []
        least = min(np.clip(len(table) // 1_000, *_LEAST_CATEGORY_ROWS), len(table) // 20)
        for column in (at for at, kind in enumerate(schema.kinds) if kind in STRING_KINDS):
            names = table.levels[column]
            counts = np.bincount(table.positions(column, names), minlength=len(names) + 1)[:-1]
            common = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
            categories[column] = tuple(names[code] for code in common if counts[code] >= least)
            if schema.kinds[column] == "category" and len(categories[column]) < len(names):
                encodings.append(_TargetEncoding.fit(rows, column))
        dates = [at for at, kind in enumerate(schema.kinds) if kind == "date"]
        every = cls(categories, dates, encodings, slice(None)).matrix(table, is_training=True)
        return cls(categories, dates, encodings, np.flatnonzero(~np.isnan(every).all(axis=0)))

    def matrix(self, table: Table, is_training: bool = False) -> np.ndarray:
        values, days = table.values.copy(), table.values[:, self.dates]
        for column, names in self.categories.items():
            codes = table.positions(column, names)
            values[:, column] = np.where((codes >= 0) & (codes < len(names)), codes, np.nan)
        whole = np.nan_to_num(np.floor(days)).astype(np.int64)
        months = whole.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
        parts = np.where(np.isnan(days), np.nan, [months, (whole + 3) % 7, days % 1 * 24])
        means = (each.ordered if is_training else each.transform(table) for each in self.encodings)
        return np.hstack([values, *parts, *means])[:, self.used]


@dataclass(frozen=True)
class Booster:
    """Boosted trees. If there are no features or the target is constant, `trees` is None.

    The prediction is then `usual`: the class shares, or the mean of the target.
    """

    classes: np.ndarray
    usual: np.ndarray
    columns: _Columns
    trees: Any

    @classmethod
    def train(cls, kept: list[Rows], schema: Schema, seed: int) -> "Booster":
        """Choose the number of rounds by early stopping on the newest rows, then refit on all."""
        rows, newest = Rows.concat(kept), kept[-1]
        n_newest = 2 if len(newest) <= _SMALL_BATCH_ROWS and len(kept) > 2 else 1
        n_held = sum(map(len, kept[-n_newest:])) if len(kept) > 1 else len(newest) // 5
        columns, trees = _Columns.fit(rows, schema), None
        if _is_trainable(rows, columns):
            rounds = _best_rounds(rows, len(rows) - n_held, schema, seed)
            trees = _trees(rows, columns, seed, max_iter=rounds, early_stopping=False)
            X = columns.matrix(rows.table, is_training=True)
            trees.fit(X, _y(rows, rows.classes), rows.weights)
        usual = np.average(rows.target.perfect_outputs(rows.classes), axis=0, weights=rows.weights)
        return cls(rows.classes, usual, columns, trees)

    def outputs(self, table: Table) -> np.ndarray:
        """Return a column of probabilities for each class, or one of regression predictions."""
        if self.trees is None:
            return np.tile(self.usual, (len(table), 1))
        predict = getattr(self.trees, "predict_proba", self.trees.predict)
        return predict(self.columns.matrix(table)).reshape(len(table), -1)


class RetrainedBoosting(Baseline):
    """scikit-learn's histogram boosting, retrained on all batches whenever one arrives."""

    def __init__(self, *, random_state: Any = None) -> None:
        self.random_state = random_state

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn one more batch."""
        return self._add(X, y, classes, sample_weight)

    def _learn(self, rows: Rows, schema: Schema, seed: int) -> dict[str, Any]:
        kept = [*self._so_far("kept_"), rows]
        return {"kept_": kept, "experts_": [Booster.train(kept, schema, seed)]}

    def _support(self, table: Table) -> np.ndarray:
        (booster,), support = self.experts_, np.zeros((len(table), len(self.classes_)))
        support[:, class_positions(booster.classes, self.classes_)] = booster.outputs(table)
        return support


def _y(rows: Rows, classes: np.ndarray) -> np.ndarray:
    return rows.codes_in(classes) if len(classes) else rows.y


def _is_trainable(rows: Rows, columns: _Columns) -> bool:
    return bool(len(columns.used) and np.ptp(_y(rows, rows.classes)))


def _trees(rows: Rows, columns: _Columns, seed: int, **more: Any) -> Any:
    kind = HistGradientBoostingClassifier if len(rows.classes) else HistGradientBoostingRegressor
    return kind(
        categorical_features=np.isin(columns.used, list(columns.categories)),
        min_samples_leaf=int(np.clip(len(rows) // 100, 2, 40)),
        random_state=seed,
        **_SETTINGS,
        **more,
    )


def _best_rounds(rows: Rows, split: int, schema: Schema, seed: int) -> int:
    """Return the best number of rounds, training before `split` and validating after it."""
    early = rows.take(np.arange(split))
    late = np.arange(split, len(rows))
    if len(early.classes):  # a class that only the later rows have cannot be scored
        late = late[rows.codes_in(early.classes)[late] >= 0]
    columns = _Columns.fit(early, schema)
    if min(split, len(late)) < _LEAST_TO_STOP or not _is_trainable(early, columns):
        return _USUAL_ROUNDS
    X, y = columns.matrix(rows.table), _y(rows, early.classes)
    # The tolerance is relative to the target's variance. Without it, an easy table never stops.
    least_gain = _LEAST_GAIN * early.target.perfect_outputs(early.classes).var(axis=0).sum()
    stopping = {"early_stopping": True, "n_iter_no_change": _PATIENCE, "tol": float(least_gain)}
    trees = _trees(early, columns, seed, max_iter=_MOST_ROUNDS, **stopping)
    weights = None if rows.weights is None else rows.weights[late]
    held = {"X_val": X[late], "y_val": y[late], "sample_weight_val": weights}
    trees.fit(columns.matrix(early.table, is_training=True), y[:split], early.weights, **held)
    return max(int(trees.validation_score_.argmax()), _LEAST_ROUNDS)
