"""Which columns move the model's predictions: for each row, and overall."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from ringwise._parallel import block_rows, map_threads
from ringwise.inspection.effects.explainer import Effects, explainer_of
from ringwise.inspection.effects.learners import summed_by
from ringwise.inspection.reason_codes import ReasonCodes
from ringwise.inspection.words import heaviest_words
from ringwise.model.model import Model
from ringwise.monitoring.profiles import number_as_text
from ringwise.tables.labels import class_positions
from ringwise.tables.table import Table

_IMPORTANCE_PREDICTIONS = 20_000
#: The effects of about this many cells are held at once.
_CELLS = 2_000_000
_SHOWN_CHARACTERS = 60


def importances(model: Model, n_jobs: int | None = -1) -> np.ndarray:
    """Return how far predictions move when each column is shuffled among recent rows, as shares.

    A column is shuffled together with its lag features. Past outcomes go with their entity.
    """
    background, n_columns = model.recent().background, len(model.schema.names)
    order = np.random.RandomState(model.seed).permutation(len(background))
    values = background.values[order[: max(_IMPORTANCE_PREDICTIONS // n_columns, 16)]]
    usual, others = model.ensemble.outputs(Table(values, background.levels)), np.roll(values, 1, 0)
    owners, width = model.owners, values.shape[1]

    def moved(columns: np.ndarray) -> np.ndarray:
        shuffled = np.where(owners == columns[:, None, None], others, values)
        proba = model.ensemble.outputs(Table(shuffled.reshape(-1, width), background.levels))
        return np.abs(proba.reshape(len(columns), *usual.shape) - usual).sum(axis=(1, 2))

    step = max(block_rows(len(values) * n_columns, width + usual.shape[1]) // len(values), 1)
    groups = np.split(np.arange(n_columns), range(step, n_columns, step))
    moves = np.concatenate(list(map_threads(moved, groups, n_jobs)))
    return moves / moves.sum() if moves.any() else np.full(n_columns, 1 / n_columns)


def ranked_columns(model: Model, n_jobs: int | None = -1) -> dict[str, float]:
    """Return the `importances` by name, the largest first."""
    pairs = zip(model.schema.names, importances(model, n_jobs).tolist(), strict=True)
    return dict(sorted(pairs, key=lambda pair: -pair[1]))


@dataclass(frozen=True)
class ReasonOptions:
    """Which reasons to give.

    Attributes
    ----------
    n : int or None
        How many reasons each row gets. None gives all.
    of : label or None
        The class to explain. None means the class of interest, or else the predicted class.
    adverse : bool
        Whether to give only the reasons that raise the prediction.
    codes : ReasonCodes or None
        With codes, the columns that share a code are one reason.
    """

    n: int | None = None
    of: Any = None
    adverse: bool = False
    codes: ReasonCodes | None = None


def reasons(
    model: Model, X: Any, options: ReasonOptions, n_jobs: int | None = -1, owner: str = "the model"
) -> pl.DataFrame:
    """Return a line for each reason of each row, the largest effect first."""
    return reason_slots(model, X, options, n_jobs, owner).drop_nulls("effect")


def reason_slots(
    model: Model, X: Any, options: ReasonOptions, n_jobs: int | None = -1, owner: str = "the model"
) -> pl.DataFrame:
    """Return equally many lines for every row. Unused lines have only a `row` and a `base`."""
    explainer, label = explainer_of(model), model.class_of_interest(options.of)
    output = None if label is None else int(class_positions(np.array([label]), model.classes)[0])
    frames, n_rows = [], 0
    for table in model.blocks(X, max(_CELLS // len(model.column_names), 1), owner):
        lines = _lines(model, table, explainer.effects(table, output, n_jobs), options)
        frames.append(lines.with_columns(pl.col("row") + n_rows))
        n_rows += len(table)
    return pl.concat(frames)


def _lines(model: Model, table: Table, found: Effects, options: ReasonOptions) -> pl.DataFrame:
    codes, effects = options.codes, found.by_column
    if codes:
        effects = summed_by(codes.groups, effects, len(codes.codes))
    sizes = effects if options.adverse else np.abs(effects)
    order = np.argsort(-sizes, axis=1, kind="stable")[:, : options.n]
    rows, groups = np.repeat(np.arange(len(table)), order.shape[1]), order.ravel()
    columns = _main_columns(found.by_column, effects, codes)[rows, groups] if codes else groups
    lines = pl.DataFrame(
        {
            "row": rows,
            "column": pl.Series(model.column_names).gather(columns),
            "value": pl.Series(_values(model, table, rows, columns), dtype=pl.String),
            "effect": effects[rows, groups],
            "base": found.base[rows],
        }
    )
    if "text" in model.schema.kinds:
        words = _words(model, table, found.explained, rows, columns, effects[rows, groups])
        lines = lines.with_columns(words=words)
    if codes:
        lines = lines.with_columns(
            code=pl.Series(codes.codes, dtype=pl.String).gather(groups),
            text=pl.Series(codes.texts, dtype=pl.String).gather(groups),
        )
    if options.adverse:
        is_reason = lines["effect"] > 0
    else:  # a lag feature that the model does not use is no reason
        is_reason = (lines["effect"] != 0) | pl.Series(columns < len(model.schema.names))
    if is_reason.all():
        return lines
    return lines.with_columns(pl.when(is_reason).then(pl.exclude("row", "base")))


def _words(
    model: Model,
    table: Table,
    explained: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    effects: np.ndarray,
) -> pl.Series:
    """For the cells that hold text, list the words that push most in the direction of `effects`."""
    words = np.full(len(rows), None)
    for column in np.flatnonzero([kind == "text" for kind in model.schema.kinds]).tolist():
        lines = np.flatnonzero((columns == column) & (effects != 0))
        part, signs = table.part(rows[lines]), np.sign(effects[lines])
        found = heaviest_words(model, part, column, explained[rows[lines]], signs)
        words[lines] = [", ".join(own) or None for own in found]
    return pl.Series(words.tolist(), dtype=pl.String)


def _main_columns(by_column: np.ndarray, by_group: np.ndarray, codes: ReasonCodes) -> np.ndarray:
    """For each row and group, find the column that pushes furthest in the group's direction."""
    main = np.empty(by_group.shape, np.intp)
    for group, totals in enumerate(by_group.T):
        members = np.flatnonzero(codes.groups == group)
        main[:, group] = members[(by_column[:, members] * np.sign(totals)[:, None]).argmax(axis=1)]
    return main


def _values(model: Model, table: Table, rows: np.ndarray, columns: np.ndarray) -> list[str | None]:
    """Spell some cells of a table."""

    @cache
    def spelled(value: float, column: int) -> str | None:
        if value != value:
            return None
        if column >= len(model.schema.names):
            return number_as_text(float(f"{value:.4g}"), "number")
        kind, names = model.schema.kinds[column], table.levels[column]
        if kind == "vector":
            return "(vector)"
        if kind == "text":
            return _beginning(names[int(value)])
        return names[int(value)] if names else number_as_text(value, kind)

    return list(map(spelled, table.values[rows, columns].tolist(), columns.tolist()))


def _beginning(text: str) -> str:
    """Shorten a text to one line."""
    line = " ".join(text[: 4 * _SHOWN_CHARACTERS].split())
    return line if len(line) <= _SHOWN_CHARACTERS else line[: _SHOWN_CHARACTERS - 3] + "..."
