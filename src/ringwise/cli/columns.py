"""Telling the user how each column is read, and taking their changes to that."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

from ringwise.cli.printing import note, print_table, say
from ringwise.exceptions import InputError, warn

if TYPE_CHECKING:
    from ringwise.reading.layout import Column, Layout

_ORDERS = {"dmy": "day first; ", "mdy": "month first; ", None: ""}
_CHOSEN = ("as asked", "names the batches")
#: A table with more columns than this shows each run of like columns on one line.
_MOST_LINES = 30


def tell_columns(layout: "Layout", write: Callable[[str], None] = say) -> None:
    """Print a line per column."""
    lines = []
    for description, run in groupby(layout.columns, _describe):
        names = [column.name for column in run]
        if len(layout.columns) > _MOST_LINES and len(names) > 3:
            names = [f"{names[0]} ... {names[-1]} ({len(names):,} columns)"]
        lines += [(name, *description) for name in names]
    print_table(["column", "read as", ""], lines, write=write)


def tell_left_out(layout: "Layout | None") -> None:
    """Name the columns that are left out although the user did not ask for it."""
    unused = [c for c in layout.columns if c.kind == "unused"] if layout else []
    if found := [f"{c.name!r} ({c.remark})" for c in unused if c.remark not in _CHOSEN]:
        listed = ", ".join(found[:10]) + ", ..." * (len(found) > 10)
        warn(f"Left out {listed}. --number or --category keeps a column.")


def tell_settled(before: "Layout", after: "Layout") -> None:
    """Name the columns that a later file has filled for the first time."""
    known = {column.name: column for column in before.inputs}
    for new in after.inputs:
        if (old := known.get(new.name)) is None:
            note(f"Column {new.name!r} is new, and is read as a {new.kind}.")
        elif old.kind != new.kind:
            note(f"Column {new.name!r} was blank until now, and is read as a {new.kind}.")


def parse_renames(assignments: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """Read each OLD=NEW."""
    pairs = []
    for assignment in assignments:
        old, equals, new = (part.strip() for part in assignment.partition("="))
        if not (old and equals and new):
            raise InputError(f"--rename takes OLD=NEW, not {assignment!r}.")
        pairs.append((old, new))
    return tuple(pairs)


def rename_columns(
    estimator: Any, layout: "Layout", renamed: Sequence[tuple[str, str]]
) -> "Layout":
    """Rename columns in a model, and return its layout with the same change."""
    for old, new in renamed:
        column, layout = layout.column(old) or layout.column(new), layout.renamed(old, new)
        if column and column.is_input and hasattr(estimator, "schema_"):
            estimator.change_columns(rename={old if column.name == new else column.name: new})
    return layout


def drop_columns(layout: "Layout", names: Sequence[str]) -> tuple["Layout", list[str]]:
    """Leave out those of `names` that are inputs. Also return what the model calls them."""
    inputs = [column for column in map(layout.column, names) if column and column.is_input]
    left_out = [replace(column, kind="unused", remark=_CHOSEN[0]) for column in inputs]
    return layout.with_columns(left_out), [column.name for column in inputs]


def _describe(column: "Column") -> tuple[str, str]:
    if column.kind == "date":
        return "date", f"{_ORDERS[column.date_order]}used as a time, weekday, month and hour"
    if column.kind == "blank":
        return "blank", "the first file that fills it decides"
    if column.kind in ("weight", "id"):
        return column.kind, "never learned from"
    if column.sign:
        return column.kind, "12.5% is 0.125" if column.sign == "%" else f"in {column.sign}"
    if column.unit:
        return column.kind, f"ignoring {column.unit!r}"
    return "left out" if column.kind == "unused" else column.kind, column.remark
