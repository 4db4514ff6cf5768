"""Reading a frame or an array as a batch, and turning a batch's table back into a frame."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from ringwise.exceptions import InputError, near_match, option, warn
from ringwise.log.batch import Batch, IncomingBatch
from ringwise.log.ids import id_table
from ringwise.tables.cells import Kind, infer_kind, listed
from ringwise.tables.columns import Column
from ringwise.tables.conversion import lacks_optional
from ringwise.tables.labels import known_labels, one_column
from ringwise.tables.schema import Schema
from ringwise.tables.source import Source
from ringwise.tables.table import Table
from ringwise.tables.targets import Target, read_weights
from ringwise.tables.text import is_free_text
from ringwise.tables.values import converted
from ringwise.tables.vectors import decode_vectors

if TYPE_CHECKING:
    import polars as pl

#: Categories that could be numbers, dates or booleans all match this.
_MAY_HAVE_ANOTHER_KIND = re.compile(r"\d|^True$|^False$")


def read_batch(
    X: Any,
    y: Any,
    *,
    schema: Schema | None,
    target_type: type[Target],
    name: str | None = None,
    weights: Any = None,
    add: Sequence[str] = (),
    allow_missing: bool = False,
    declared: bool = False,
    categorical: Any = None,
    id_column: str | int | None = None,
    entities: Any = None,
    text: Any = None,
    owner: str = "the model",
) -> IncomingBatch:
    """Check and convert a user's table.

    Parameters
    ----------
    schema : Schema or None
        The model's columns, or None if this is its first table.
    add : sequence of str
        New columns of `X` to learn from.
    allow_missing : bool
        Whether the features that `X` lacks are taken as blank.
    declared : bool
        Whether `y` is known to hold classes, even if it looks continuous.
    categorical, id_column, entities, text
        The estimator's settings `categorical_features`, `id_column`, `entity_columns` and
        `text_features`.
    owner : str
        The estimator's name, for error messages.
    """
    source = Source.of(X)
    if schema is None:
        schema = present = Schema.infer(
            source, categorical, id_column, entities=entities, text=text
        )
    else:
        schema = _with_added(schema, source, add).under(categorical, id_column, text)
        present = schema.without(_missing_features(schema, source, allow_missing)).settle(source)
        schema = schema.with_columns(present.features)
    table = present.read(source, owner)
    weights, ids = read_weights(weights, len(table)), _ids(source, schema)
    may_be_pending = ids is not None or (y is None and bool(schema.entities))
    target = read_target(target_type, _blanked(y, schema), len(table), declared, may_be_pending)
    apparent = _apparent_kinds(source, present, table, owner)
    batch = Batch(table, present.kinds, target.weighted(weights), ids)
    batch = Batch(batch.aligned(present.names, schema), schema.kinds, batch.target, ids)
    return IncomingBatch(name, schema, batch, inferred_kinds(batch.table, schema, apparent))


def _with_added(schema: Schema, source: Source, add: Sequence[str]) -> Schema:
    known = ((name, schema.column(name)) for name in dict.fromkeys(add))
    new = [name for name, column in known if column is None or not column.is_feature]
    for name in new:
        if name not in (source.names or ()):
            hint = near_match(name, source.names or ())
            raise InputError(f"X has no column {name!r} to add.{hint}")
        if (column := schema.column(name)) and column.role != "unused":
            raise InputError(f"{name!r} cannot be learned from: it is the model's {column.role}.")
    return schema.with_features(map(Column, new))


def _missing_features(schema: Schema, source: Source, allow_missing: bool) -> list[str]:
    """List the features that a frame lacks, and warn of columns that the model does not know."""
    if not (source.named and schema.named and source.names):
        return []
    places = schema.places(source.names, schema.columns)
    used = set(places.values())
    unknown = [name for position, name in enumerate(source.names) if position not in used]
    missing = [name for name in schema.names if name not in places]
    if not allow_missing and missing and missing == schema.converter.optional_absent(source):
        warn(lacks_optional("X", missing))
    elif missing and not (allow_missing and len(missing) < len(schema.names)):
        raise InputError(
            f"X lacks the column {listed(missing)}.{near_match(missing[0], unknown)} To learn "
            f"without it, pass {option('allow_missing=True')}."
        )
    if unknown:
        warn(
            f"Ignored {listed(unknown)}, which the model does not have. To learn from a new "
            f"column, pass {option('add=[{!r}]', unknown[0])}."
        )
    return missing


def _apparent_kinds(source: Source, schema: Schema, table: Table, owner: str) -> dict[str, Kind]:
    """Infer each category or text column's kind again, from this table's cells alone."""
    order, markers = schema.converter.order(source, owner), schema.converter.markers
    n_filled, kinds = np.sum(~np.isnan(table.values), axis=0), dict[str, Kind]()
    for position, (column, place) in enumerate(zip(schema.features, order, strict=True)):
        levels = table.levels[position]
        if not levels or column.kind == "vector" or source.is_categorical(place):
            continue
        if is_free_text(levels, n_filled[position], column.name):
            kinds[column.name] = "text"
        elif _MAY_HAVE_ANOTHER_KIND.search(levels[-1]):
            kinds[column.name] = infer_kind(markers.blanked(source.whole_column(place)), None)
    return kinds


def inferred_kinds(table: Table, schema: Schema, apparent: Mapping[str, Kind]) -> tuple[Kind, ...]:
    """Return the kind that each feature would have in a model of this table alone.

    `apparent` gives the kinds that the cells of category and text features suggest. Such a kind
    counts only if the stored categories can be converted to it.
    """
    kinds: list[Kind] = ["category" if kind == "text" else kind for kind in schema.kinds]
    is_empty = np.isnan(table.values).all(axis=0)
    for position, (name, levels) in enumerate(zip(schema.names, table.levels, strict=True)):
        if is_empty[position] or name == schema.id_column:
            kinds[position] = "blank"
        elif levels and name in apparent:
            with suppress(InputError):
                converted(table.values[:, position], levels, "category", apparent[name])
                kinds[position] = apparent[name]
    return tuple(kinds)


def _blanked(y: Any, schema: Schema) -> Any:
    """Replace the schema's blank markers in `y` with None."""
    if y is None or not (markers := schema.converter.markers):
        return y
    cells = one_column(np.asarray(y, dtype=object)).tolist()
    is_marker = [cell in markers for cell in cells]
    return np.where(is_marker, np.array(None), np.array(cells, object)) if any(is_marker) else y


def read_target(
    target_type: type[Target], y: Any, n_rows: int, declared: bool, may_be_pending: bool
) -> Target:
    """Read the outcome of every row. If `may_be_pending`, a blank one is still to come."""
    if not may_be_pending:
        return target_type.read(y, n_rows, declared)
    rows, known = read_outcomes(target_type, y, n_rows, declared)
    pending = target_type.pending(n_rows)
    return pending if known is None else pending.filled(rows, known)


def read_outcomes(
    target_type: type[Target], y: Any, n_rows: int, declared: bool
) -> tuple[np.ndarray, Target | None]:
    """Return the rows in which `y` is not blank, and their outcomes if there are any."""
    rows, labels = known_labels(y, n_rows)
    return rows, target_type.read(labels, len(rows), declared) if len(rows) else None


def _ids(source: Source, schema: Schema) -> Table | None:
    if (column := schema.with_role("id")) is None:
        return None
    names = source.names if source.named else None
    names = names or (schema.array_names if len(schema.array_names) == source.n_columns else ())
    if not (places := schema.places(names, [column])):
        hint = near_match(column.name, names)
        raise InputError(f"X lacks the column of ids, {column.name!r}.{hint}")
    return id_table(source.whole_column(places[column.name]), column.name)


def as_frame(table: Table, schema: Schema) -> "pl.DataFrame":
    """Turn a table into a frame whose dtypes show the kinds, for estimators that take frames."""
    import polars as pl

    from ringwise.tables.dates import MICROSECONDS_A_DAY, MOMENT

    columns = {}
    for column, values, levels in zip(schema.features, table.values.T, table.levels, strict=True):
        series = pl.Series(np.ascontiguousarray(values), nan_to_null=True)
        if column.kind == "category":
            categories = pl.Series(levels, dtype=pl.String).cast(pl.Categorical)
            series = categories.gather(series.cast(pl.UInt32))
        elif column.kind == "text":
            series = pl.Series(levels, dtype=pl.String).gather(series.cast(pl.UInt32))
        elif column.kind == "vector":
            vectors = decode_vectors(levels).reshape(len(levels), column.length)
            series = pl.Series(vectors).cast(pl.List(pl.Float32)).gather(series.cast(pl.UInt32))
        elif column.kind == "date":
            series = (series * MICROSECONDS_A_DAY).round().cast(pl.Int64).cast(MOMENT)
        columns[column.name] = series
    return pl.DataFrame(columns)
