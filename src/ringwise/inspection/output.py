"""The table that `ringwise predict` writes and a server returns: a line for each row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ringwise.inspection import decisions, experts, reasons
from ringwise.inspection.reason_codes import ReasonCodes
from ringwise.model.model import Model
from ringwise.tables.cells import as_text
from ringwise.tables.labels import class_positions


@dataclass(frozen=True)
class OutputOptions:
    """What to give besides the prediction. `reasons.ReasonOptions` explains the last four."""

    proba: bool = False
    interval: float | None = None
    explain: bool = False
    reasons: int | None = None
    positive: Any = None
    adverse: bool = False
    reason_codes: ReasonCodes | None = None


def answer_columns(model: Model, X: Any, options: OutputOptions) -> list[pl.Series]:
    """Return the output columns for some rows."""
    columns = _PREDICTORS[model.task.name](model, X, options)
    if options.explain:
        columns += _line_per_row(experts.explain(model, X))
    if options.reasons:
        wanted = options.reasons, options.positive, options.adverse, options.reason_codes
        lines = reasons.reason_slots(model, X, reasons.ReasonOptions(*wanted))
        columns += _side_by_side(lines, len(lines) // len(columns[0]))
    return columns


def _classes(model: Model, X: Any, options: OutputOptions) -> list[pl.Series]:
    if not options.proba:
        return [_prediction(model, np.searchsorted(model.classes, model.labels(X)))]
    proba = model.outputs(X)
    return [_prediction(model, proba.argmax(axis=1)), *map(pl.Series, _proba_names(model), proba.T)]


def _amounts(model: Model, X: Any, options: OutputOptions) -> list[pl.Series]:
    outputs = model.outputs(X) if options.interval is None else model.intervals(X, options.interval)
    return list(map(pl.Series, ("prediction", "lower", "upper"), outputs.T))


_PREDICTORS = {"classification": _classes, "regression": _amounts}


def _prediction(model: Model, positions: np.ndarray) -> pl.Series:
    return pl.Series("prediction", model.classes.tolist()).gather(positions)


def _proba_names(model: Model) -> list[str]:
    return [f"p_{as_text(label)}" for label in model.classes.tolist()]


def with_decisions(
    frame: pl.DataFrame, model: Model, positive: Any, flag: Callable[[np.ndarray], np.ndarray]
) -> pl.DataFrame:
    """Replace predictions by decisions. `flag` marks rows by their probability of `positive`."""
    proba = np.column_stack([frame.get_column(name) for name in _proba_names(model)])
    (column,) = class_positions(np.array([positive]), model.classes)
    said = decisions.decided(proba, column, flag(proba[:, column]))
    return frame.with_columns(_prediction(model, said))


def with_ranks(frame: pl.DataFrame, positive: Any) -> pl.DataFrame:
    """Number the rows from 1 by falling probability of `positive`. Ties go to the earlier row."""
    ranks = frame[f"p_{as_text(positive)}"].rank("ordinal", descending=True).cast(pl.Int64)
    return frame.with_columns(ranks.alias("top_rank" if "rank" in frame.columns else "rank"))


def _side_by_side(lines: pl.DataFrame, count: int) -> Iterator[pl.Series]:
    """Turn `count` lines of reasons for each row into columns."""
    reason = pl.format("{}={}", "column", pl.col("value").fill_null("(blank)"))
    for place in range(count):
        own = lines.gather_every(count, place)
        yield own.select(reason).to_series().alias(f"reason_{place + 1}")
        for name in own.drop("row", "column", "value", "base").columns:
            yield own[name].alias(f"{name}_{place + 1}")
    yield lines["base"].gather_every(count)


def _rounded(name: str, kind: pl.DataType) -> pl.Expr:
    """Round shares to three decimals, and other floats to five significant digits."""
    if name in ("weight", "local_accuracy"):
        return pl.col(name).round(3)
    return pl.col(name).cast(pl.Float64).round_sig_figs(5) if kind.is_float() else pl.col(name)


def _line_per_row(explanation: pl.DataFrame) -> list[pl.Series]:
    """Join each row's experts into one line, the expert with the most weight first."""
    names = pl.col("batches").list
    span = pl.format("{} to {}", names.first(), names.last())
    cells = {
        "batches": pl.when(names.len() > 1).then(span).otherwise(names.first()),
        **{
            name: _rounded(name, kind)
            for name, kind in explanation.drop("row", "batches", "reason").schema.items()
        },
    }
    lines = (
        explanation.with_columns(
            **{name: cell.cast(pl.String).fill_null("-") for name, cell in cells.items()}
        )
        .group_by("row", maintain_order=True)
        .agg(pl.col("reason").first().cast(pl.String), pl.col(*cells).str.join("; "))
    )
    return lines.drop("row").get_columns()
