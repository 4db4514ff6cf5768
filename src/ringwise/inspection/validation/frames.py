"""Making a `Validation` from the arguments of a Python call."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from ringwise.exceptions import InputError, near_match
from ringwise.inspection.decisions import Goal
from ringwise.inspection.scoring import Scorer
from ringwise.inspection.validation import champion
from ringwise.inspection.validation.result import Validation
from ringwise.inspection.validation.segments import Bins, segments_of
from ringwise.model.model import Model
from ringwise.tables.cells import as_categories, as_number, coded, infer_kind
from ringwise.tables.columns import Column
from ringwise.tables.dates import MICROSECONDS_A_DAY, MOMENT
from ringwise.tables.source import Source
from ringwise.tables.targets import read_weights


@dataclass(frozen=True)
class Request:
    """What to find out. `against` is a `Model`, another estimator, a column's name, or scores."""

    by: Any = None
    bins: Bins | None = None
    goal: Goal | None = None
    positive: Any = None
    against: Any = None
    ahead: Any = None


def validate(
    model: Model, X: Any, y: Any, weights: Any, request: Request, n_jobs: int | None, owner: str
) -> Validation:
    """Predict labelled rows, divide them into segments, and have any champion predict them too."""
    goal, against, source = request.goal, request.against, Source.of(X)
    if goal and model.task.has_intervals:
        raise InputError("A regressor makes no decisions, so it takes no threshold or other rule.")
    segments = segments_of(_segment_columns(model, source, request.by), request.bins)
    target = model.task.target_type.read(y, source.n_rows, declared=True)
    target = target.weighted(read_weights(weights, source.n_rows))
    scorer = Scorer(model, n_jobs, ahead=request.ahead)
    scorer.add(model.schema.read(X, owner), target)
    result = Validation.of(model, [("X", scorer)], segments, goal, request.positive)
    if against is None:
        return result
    if isinstance(against, Model):
        champion.check_comparable(model, against)
        scorer = Scorer(against, n_jobs, "The champion", request.ahead)
        scorer.add(against.schema.read(X, "the champion"), target)
        theirs = scorer.predictions("X")
        return result.against(champion.of_model(result.scored, against, theirs, goal, "a model"))
    if hasattr(against, "predict"):
        return result.against(champion.of_estimator(result.scored, against, X, goal))
    if isinstance(against, str):
        name, cells = f"the column {against!r}", _named(model, source, against)[1]
    else:
        name, cells = "the array against", _given(against, "against", source.n_rows)
    return result.against(champion.of_column(result.scored, cells, goal, name))


def _segment_columns(model: Model, X: Source, by: Any) -> dict[str, pl.Series]:
    """Read `by`: one or several columns of `X`, a value for each row, or a table of such values."""
    if by is None:
        return {}
    if isinstance(by, Mapping):
        return {str(name): _given(values, "by", X.n_rows) for name, values in by.items()}
    if len(getattr(by, "shape", ())) == 2:
        table = Source(by)
        _check_length("by", table.n_rows, X.n_rows)
        names = table.names or [f"by{at}" for at in range(table.n_columns)]
        return {name: _series(table, at) for at, name in enumerate(names)}
    by = [by] if isinstance(by, str | Integral) else by
    if len(by) == X.n_rows and not set(map(str, by)) <= set(X.names or ()):
        return {str(getattr(by, "name", None) or "segment"): _given(by, "by", X.n_rows)}
    if len(by) > X.n_columns:
        _check_length("by", len(by), X.n_rows)
    return dict(_named(model, X, name) for name in by)


def _named(model: Model, X: Source, wanted: Any) -> tuple[str, pl.Series]:
    """Find a column of `X` by its name or position."""
    names = list(X.names or model.schema.array_names[: X.n_columns])
    if isinstance(wanted, Integral) and -len(names) <= int(wanted) < len(names):
        wanted = names[int(wanted)]
    known = model.schema.column(name := str(wanted))
    places = model.schema.places(names, [known or Column(name)])
    if name not in names and not places:
        raise InputError(f"X has no column {wanted!r}.{near_match(name, names)}")
    if known and known.kind in ("text", "vector"):
        raise InputError(f"Column {name!r} holds free text or vectors, which cannot be grouped by.")
    position = names.index(name) if name in names else next(iter(places.values()))
    return name, _series(X, position, is_code=known is not None and known.kind == "category")


def _given(values: Any, argument: str, n_rows: int) -> pl.Series:
    if np.ndim(values) != 1:
        raise InputError(f"{argument} must have one value for each row of X.")
    _check_length(argument, len(values), n_rows)
    return _series(Source(values.to_frame() if hasattr(values, "to_frame") else {"": values}), 0)


def _check_length(argument: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise InputError(f"{argument} has {length:,} values, but X has {n_rows:,} rows.")


def _series(table: Source, position: int, is_code: bool = False) -> pl.Series:
    """Convert a column to floats, times or text. Truth values and long codes become text."""
    cells, rows = column = coded(table.whole_column(position))
    kind = "category" if is_code or table.is_categorical(position) else infer_kind(column, None)
    if kind in ("number", "date") and not any(isinstance(c, str | bool | np.bool_) for c in cells):
        numbers = pl.Series([as_number(cell, kind) for cell in cells]).fill_nan(None).gather(rows)
        if kind == "date":
            return (numbers * MICROSECONDS_A_DAY).round().cast(pl.Int64).cast(MOMENT)
        if not numbers.abs().is_between(2**53, 2**64).any():
            return numbers
    codes, levels = as_categories(column)
    return pl.Series(levels, dtype=pl.String).gather(pl.Series(codes, nan_to_null=True).cast(int))
