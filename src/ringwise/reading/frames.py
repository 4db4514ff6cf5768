"""From a user's table to a batch: its columns, its ids, and labels that may be pending."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ringwise.tables.columns import ColumnRules
from ringwise.log.batch import RawBatch
from ringwise.model.tasks import Task
from ringwise.exceptions import InputError, near_match, option, warn
from ringwise.tables.cells import Kind, Values, as_categories, converted, infer_kind, listed
from ringwise.tables.labels import known_labels
from ringwise.tables.schema import Schema, column_names
from ringwise.tables.source import Source
from ringwise.tables.table import Table
from ringwise.tables.targets import Target, read_weights

_MAY_BE_TYPED = re.compile(r"\d|^True$|^False$")


class Arrival(NamedTuple):
    """A table as it is handed in.

    A reader of files has taken out the `ids`, and knows which columns of categories `seem` to be
    numbers or dates. Otherwise both are found in `X`.
    """

    name: str | None
    X: Any
    y: Any
    weights: Any = None
    add: Sequence[str] = ()
    allow_missing: bool = False
    ids: Values | None = None
    seem: Mapping[str, Kind] | None = None


class IncomingBatch(NamedTuple):
    """A batch that has been read and checked, with its own columns as in `Entry`."""

    name: str | None
    schema: Schema
    raw: RawBatch
    rules: ColumnRules


@dataclass
class Intake:
    """Reads tables one after another, each by the columns that those before it have settled."""

    task: Task
    owner: str
    categorical: Any
    id_column: str | int | None
    rules: ColumnRules | None = None
    schema: Schema | None = None

    def read(self, arrival: Arrival, declared: bool) -> IncomingBatch:
        """If `declared`, numbers are not questioned as classes."""
        source = Source(arrival.X)
        rules, schema = self._expected(source, arrival)
        present = self._present(source, schema, rules, arrival.allow_missing).settle(source)
        n_rows, settled = source.n_rows, dict(zip(present.names, present.kinds, strict=True))
        schema = replace(schema, kinds=tuple(map(settled.get, schema.names, schema.kinds)))
        table = present.read(source, self.owner)
        raw = RawBatch(table, present.kinds, np.empty(0), np.full(n_rows, -1, np.int32))
        own = dict(
            zip(present.names, self._own_kinds(source, present, table, arrival), strict=True)
        )
        raw = replace(
            raw,
            table=raw.aligned(present.names, schema),
            kinds=schema.kinds,
            weights=read_weights(arrival.weights, n_rows),
            ids=_ids(source, arrival, rules),
        )
        raw = self._labelled(raw, arrival.y, declared)
        self.rules, self.schema = rules, schema
        kinds = tuple(own.get(name, "blank") for name in schema.names)
        return IncomingBatch(arrival.name, replace(schema, kinds=kinds), raw, rules)

    def _expected(self, source: Source, arrival: Arrival) -> tuple[ColumnRules, Schema]:
        """Return the columns that a table should have, with those that it brings still blank."""
        if self.rules is None or self.schema is None:
            names = column_names(source)
            rules = ColumnRules(names).under(self.categorical, self.id_column)
            if not (names := tuple(name for name in names if name != rules.id_column)):
                raise InputError("X has nothing to learn from but its ids.")
            return rules, rules.schema([Schema.blank(names, source.named)])
        known = {*self.schema.names, *dict(self.rules.aliases)}
        if not (new := tuple(name for name in dict.fromkeys(arrival.add) if name not in known)):
            return self.rules, self.schema
        if absent := [name for name in new if name not in (source.names or ())]:
            hint = near_match(absent[0], source.names or ())
            raise InputError(f"X has no column {absent[0]!r} to add.{hint}")
        rules = self.rules.adding(new)
        return rules, rules.schema([self.schema, Schema.blank(new, True)])

    def _present(
        self, source: Source, schema: Schema, rules: ColumnRules, allow_missing: bool
    ) -> Schema:
        """Return the part of `schema` that a table has, and name its other columns."""
        if not (source.named and schema.named and source.names):
            return schema
        places = schema.places(source.names)
        known = {*schema.names, *dict(rules.aliases), *rules.dropped, rules.id_column}
        new = [name for name in source.names if name not in known]
        missing = [name for name in schema.names if name not in places]
        if missing and not (allow_missing and places):
            raise InputError(
                f"X lacks the column {listed(missing)}.{near_match(missing[0], new)} To learn "
                f"without it, pass {option('allow_missing=True')}."
            )
        if new:
            warn(
                f"Ignored {listed(new)}, which the model does not have. To learn from a new "
                f"column, pass {option('add=[{!r}]', new[0])}."
            )
        kinds = dict(zip(schema.names, schema.kinds, strict=True))
        return replace(schema, names=tuple(places), kinds=tuple(map(kinds.__getitem__, places)))

    def _own_kinds(
        self, source: Source, schema: Schema, table: Table, arrival: Arrival
    ) -> list[Kind]:
        """Find the columns that are categories only on account of other batches, or a setting."""
        kinds, order = list(schema.kinds), schema.order(source, self.owner)
        for column, (name, levels) in enumerate(zip(schema.names, table.levels, strict=True)):
            if not levels:
                continue
            if arrival.seem is not None:
                kind = arrival.seem.get(name, "category")
            elif source.is_categorical(order[column]) or not _MAY_BE_TYPED.search(levels[-1]):
                continue
            else:
                kind = infer_kind(source.whole_column(order[column]), None)
            try:
                converted(table.values[:, column], levels, "category", kind)
            except InputError:
                continue
            kinds[column] = kind
        return kinds

    def _labelled(self, raw: RawBatch, y: Any, declared: bool) -> RawBatch:
        if raw.ids is None:
            whole = self.task.read(y, len(raw), declared)
            return replace(raw, classes=whole.classes, y=whole.y, amounts=whole.amounts)
        rows, target = read_outcomes(self.task, y, len(raw), declared)
        if target is None:
            return raw
        return raw.with_labels(rows, target, np.arange(len(rows)))


def read_outcomes(
    task: Task, y: Any, n_rows: int, declared: bool
) -> tuple[np.ndarray, Target | None]:
    """Return the rows whose label is not pending, and their outcomes if there are any."""
    rows, labels = known_labels(y, n_rows)
    return rows, task.read(labels, len(rows), declared) if len(rows) else None


def _ids(source: Source, arrival: Arrival, rules: ColumnRules) -> Table | None:
    if (name := rules.id_column) is None:
        return None
    if (cells := arrival.ids) is None:
        names = source.names if source.named else None
        names = names or (rules.given if len(rules.given) == source.n_columns else ())
        if name not in names:
            raise InputError(f"X lacks the column of ids, {name!r}.{near_match(name, names)}")
        cells = source.whole_column(names.index(name))
    codes, levels = as_categories(cells)
    if blank := int(np.isnan(codes).sum()):
        warn(f"Column {name!r} is blank in {blank:,} of the rows. No id can label or erase those.")
    return Table(codes[:, None], (levels,))
