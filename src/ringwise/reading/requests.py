"""Checking the requests that MLflow passes to a served model.

MLflow parses a request with pandas, which hides some mistakes: a misspelled key becomes another
column, and long integers beside a null become floats. These checks find the traces that remain.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ringwise.exceptions import InputError, near_match
from ringwise.tables.columns import Column
from ringwise.tables.schema import Schema

if TYPE_CHECKING:
    import pandas as pd


def input_columns(schema: Schema) -> list[Column]:
    """Return the columns that a request must have."""
    unread = ("feature", "target", "weight", "id", "unused")
    return [*schema.features, *(column for column in schema.columns if column.role not in unread)]


def checked_request(request: Any, schema: Schema) -> Any:
    """Return a request as a table, unless it shows signs of having lost information."""
    import pandas as pd

    if isinstance(request, Mapping):
        return _without_arrays(request)
    if isinstance(request, list) and all(isinstance(record, Mapping) for record in request):
        _check_records(request, schema)
        return list(map(_without_arrays, request))
    if isinstance(request, pd.DataFrame) and len(request) > 1:
        names = list(map(str, request.columns))
        places = schema.places(names, input_columns(schema))
        _check_spelling(request, names, places, schema)
        _check_long_codes(request, places, schema)
    return request


def _without_arrays(record: Mapping[str, Any]) -> dict[str, Any]:
    """Unwrap the values that MLflow has put into arrays, even if they are single values."""
    return {
        name: value.tolist() if isinstance(value, np.ndarray) and not value.ndim else value
        for name, value in record.items()
    }


def _check_records(records: Sequence[Mapping[str, Any]], schema: Schema) -> None:
    """Refuse records that differ in which of the model's columns they have."""
    names = list(dict.fromkeys(name for record in records for name in record))
    for place in schema.places(list(map(str, names)), input_columns(schema)).values():
        for position, record in enumerate(records):
            if names[place] not in record:
                raise InputError(
                    f"Record {position} (counting from 0) lacks the column {names[place]!r}. Send "
                    "null for a missing value."
                )


def _check_spelling(
    frame: "pd.DataFrame", names: list[str], places: dict[str, int], schema: Schema
) -> None:
    """Refuse a frame in which only some records have misspelled a column.

    MLflow makes a column of each spelling. The wrong one is filled only where the right one is not.
    """
    for place, name in enumerate(names):
        known = schema.column(name)
        if place in places.values() or (known and known.name not in places):
            continue
        filled = frame.iloc[:, place].notna().to_numpy()
        if filled.all() or not filled.any():
            continue
        for column, other in places.items():
            is_similar = known.name == column if known else near_match(name, [column])
            if is_similar and frame.iloc[filled, other].isna().all():
                raise InputError(
                    f"Record {filled.argmax()} (counting from 0) has {name!r} in place of the "
                    f"column {names[other]!r}. Spell it the same way in every record."
                )


def _check_long_codes(frame: "pd.DataFrame", places: dict[str, int], schema: Schema) -> None:
    """Refuse long integer codes that pandas has turned into floats because one is missing."""
    for column in input_columns(schema):
        if column.kind == "category" and column.name in places:
            cells = frame.iloc[:, places[column.name]].infer_objects()
            if cells.dtype.kind == "f" and (cells.abs() >= 2**53).any():
                raise InputError(
                    f"The codes in column {column.name!r} arrived as floats, which have lost their "
                    "last digits. MLflow does that to long integers if one is missing. Send them "
                    "as strings, in JSON."
                )
