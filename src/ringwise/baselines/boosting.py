"""Gradient boosting as a careful analyst would run it: tuned once, and retrained on everything."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from ringwise.baselines.base import Baseline
from ringwise.experts.rows import Rows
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
#: Rounds where there are too few rows to hold any out.
_USUAL_ROUNDS, _LEAST_TO_STOP = 100, 20
#: If the newest batch is no larger, the one before it is held out too.
_SMALL_BATCH_ROWS = 1_500
#: Rarer categories count as blank. scikit-learn does not smooth them, and takes at most 255.
_LEAST_CATEGORY_ROWS, _MOST_CATEGORIES = 30, 254


@dataclass(frozen=True)
class _Columns:
    """Turns a table into the booster's matrix: categories as codes, and dates as four numbers."""

    categories: dict[int, tuple[str, ...]]
    dates: list[int]
    used: np.ndarray

    @classmethod
    def fit(cls, table: Table, schema: Schema) -> "_Columns":
        least, categories = min(_LEAST_CATEGORY_ROWS, len(table) // 20), {}
        for column in (at for at, kind in enumerate(schema.kinds) if kind == "category"):
            names = table.levels[column]
            counts = np.bincount(table.positions(column, names), minlength=len(names) + 1)[:-1]
            common = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
            categories[column] = tuple(names[code] for code in common if counts[code] >= least)
        dates = [at for at, kind in enumerate(schema.kinds) if kind == "date"]
        every = cls(categories, dates, np.arange(len(schema.kinds) + 3 * len(dates)))
        return cls(categories, dates, np.flatnonzero(~np.isnan(every.matrix(table)).all(axis=0)))

    def matrix(self, table: Table) -> np.ndarray:
        values, days = table.values.copy(), table.values[:, self.dates]
        for column, names in self.categories.items():
            codes = table.positions(column, names)
            values[:, column] = np.where((codes >= 0) & (codes < len(names)), codes, np.nan)
        whole = np.nan_to_num(np.floor(days)).astype(np.int64)
        months = whole.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
        parts = np.where(np.isnan(days), np.nan, [months, (whole + 3) % 7, days % 1 * 24])
        return np.hstack([values, *parts])[:, self.used]


class RetrainedBoosting(Baseline):
    """scikit-learn's histogram boosting, trained again on all batches whenever one arrives.

    The number of rounds is the one that best predicts the newest batch from those before it.
    """

    def __init__(self, *, random_state: Any = None) -> None:
        self.random_state = random_state

    def _learn(self, rows: Rows, schema: Schema, seed: int) -> dict[str, Any]:
        kept = [*self._so_far("kept_"), rows]
        everything = Rows.concat(kept)
        n_newest = 2 if len(rows) <= _SMALL_BATCH_ROWS and len(kept) > 2 else 1
        n_held = sum(map(len, kept[-n_newest:])) if len(kept) > 1 else len(rows) // 5
        rounds = _best_rounds(everything, len(everything) - n_held, schema, seed)
        columns = _Columns.fit(everything.table, schema)
        booster = None
        if len(everything.classes) > 1 and len(columns.used):
            booster = _booster(
                columns, len(everything), seed, max_iter=rounds, early_stopping=False
            )
            booster.fit(columns.matrix(everything.table), everything.y)
        shares = np.bincount(everything.y) / len(everything)
        return {"kept_": kept, "experts_": [(everything.classes, shares, columns, booster)]}

    def _support(self, table: Table) -> np.ndarray:
        ((classes, shares, columns, booster),) = self.experts_
        support = np.zeros((len(table), len(self.classes_)))
        proba = shares if booster is None else booster.predict_proba(columns.matrix(table))
        support[:, class_positions(classes, self.classes_)] = proba
        return support


def _booster(columns: _Columns, n_rows: int, seed: int, **more: Any) -> Any:
    return HistGradientBoostingClassifier(
        categorical_features=np.isin(columns.used, list(columns.categories)),
        min_samples_leaf=int(np.clip(n_rows // 20, 1, 40)),
        random_state=seed,
        **_SETTINGS,
        **more,
    )


def _best_rounds(rows: Rows, split: int, schema: Schema, seed: int) -> int:
    """Train on the rows before `split` until those after it gain no more."""
    early = rows.take(np.arange(split))
    y, columns = rows.codes_in(early.classes), _Columns.fit(early.table, schema)
    late = split + np.flatnonzero(y[split:] >= 0)
    if min(split, len(late)) < _LEAST_TO_STOP or len(early.classes) < 2 or not len(columns.used):
        return _USUAL_ROUNDS
    stopping = {"max_iter": _MOST_ROUNDS, "early_stopping": True, "n_iter_no_change": _PATIENCE}
    X = columns.matrix(rows.table)
    booster = _booster(columns, split, seed, **stopping)
    booster.fit(X[:split], y[:split], X_val=X[late], y_val=y[late])
    return max(int(booster.validation_score_.argmax()), _LEAST_ROUNDS)
