"""Telling the user how each column is read."""

from collections.abc import Callable
from itertools import groupby
from typing import TYPE_CHECKING

from ringwise.cli.printing import note, print_table, say
from ringwise.exceptions import warn

if TYPE_CHECKING:
    from ringwise.io.layout import Column, Layout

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
    for old, new in zip(before.columns, after.columns, strict=False):
        if old.kind != new.kind:
            note(f"Column {new.name!r} was blank until now, and is read as a {new.kind}.")


def _describe(column: "Column") -> tuple[str, str]:
    if column.kind == "date":
        return "date", f"{_ORDERS[column.date_order]}used as a time, weekday, month and hour"
    if column.kind == "blank":
        return "blank", "the first file that fills it decides"
    if column.kind == "weight":
        return "weight", "never learned from"
    if column.sign:
        return column.kind, "12.5% is 0.125" if column.sign == "%" else f"in {column.sign}"
    if column.unit:
        return column.kind, f"ignoring {column.unit!r}"
    return "left out" if column.kind == "unused" else column.kind, column.remark
