"""Telling the user how each column is read, and parsing the flags that change columns."""

import shlex
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from ringwise.cli.printing import note, print_table, say
from ringwise.exceptions import InputError, warn

if TYPE_CHECKING:
    from ringwise.model.model import Model
    from ringwise.tables.columns import Column
    from ringwise.tables.schema import Schema

_ORDERS = {"dmy": "day first; ", "mdy": "month first; ", None: ""}
#: A table with more columns than this shows consecutive similar columns on one line.
_MOST_LINES = 30


def tell_columns(schema: "Schema", write: Callable[[str], None] = say) -> None:
    """Print a line per column."""
    lines = []
    for description, run in groupby(schema.columns, _describe):
        names = [column.name for column in run]
        if len(schema.columns) > _MOST_LINES and len(names) > 3:
            names = [f"{names[0]} ... {names[-1]} ({len(names):,} columns)"]
        lines += [(name, *description) for name in names]
    print_table(["column", "read as", ""], lines, write=write)


def tell_left_out(schema: "Schema | None") -> None:
    """Name the columns that are left out although the user did not ask for it."""
    from ringwise.reading.roles import NAMES_BATCHES

    unused = [c for c in schema.columns if c.role == "unused"] if schema else []
    if found := [f"{c.name!r} ({c.remark})" for c in unused if c.remark not in ("", NAMES_BATCHES)]:
        listed = ", ".join(found[:10]) + ", ..." * (len(found) > 10)
        warn(f"Left out {listed}. To use such a column, pass it to --number, --category or --text.")


def tell_settled(before: "Schema", after: "Schema") -> None:
    """Name the columns that a later file has filled for the first time."""
    known = {column.name: column for column in before.features}
    for new in after.features:
        kind = "text" if new.kind == "text" else f"a {new.kind}"
        if (old := known.get(new.name)) is None:
            note(f"Column {new.name!r} is new, and is read as {kind}.")
        elif old.kind != new.kind:
            why = "was blank until now, and is" if old.kind == "blank" else "is now"
            note(f"Column {new.name!r} {why} read as {kind}.")


def tell_constraints(model: "Model", folder: object, quiet: bool = False) -> None:
    """State the constraints, and warn if they may be about another class than the user meant."""
    from ringwise.tables.cells import as_text

    constraints = model.constraints
    for sentence in () if quiet else constraints.sentences(model.schema, model.classes):
        say(sentence)
    if constraints.of_class or (label := constraints.monotone_class(model.classes)) is None:
        return
    if label != (of_interest := as_text(model.class_of_interest())):
        warn(
            f"--increasing and --decreasing refer to the probability of {label!r}, the class that "
            f"sorts last. If you meant {of_interest!r}, the class of interest, run "
            + shlex.join(
                ["ringwise", "rebuild", str(folder), "--set", f"monotonic_class={of_interest}"]
            )
        )


def parse_renames(assignments: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """Parse each OLD=NEW."""
    pairs = []
    for assignment in assignments:
        old, equals, new = (part.strip() for part in assignment.partition("="))
        if not (old and equals and new):
            raise InputError(f"--rename takes OLD=NEW, not {assignment!r}.")
        pairs.append((old, new))
    return tuple(pairs)


def columns_as_json(schema: "Schema") -> list[dict[str, Any]]:
    """Describe the columns for --json."""
    rules = "unit", "date_order", "sign", "digits", "verbatim", "aliases"
    return [
        {"name": column.name, "kind": _read_as(column), "remark": column.explanation}
        | {rule: getattr(column, rule) for rule in rules}
        for column in schema.columns
    ]


def _read_as(column: "Column") -> str:
    """Name a feature's kind, or the role of any other column."""
    return {"feature": column.kind, "target": "label"}.get(column.role, column.role)


def _describe(column: "Column") -> tuple[str, str]:
    kind = _read_as(column)
    if kind == "date":
        return kind, f"{_ORDERS[column.date_order]}used as a time, weekday, month and hour"
    if kind == "blank":
        return kind, "the first file with a value decides its kind"
    if kind == "text":
        return kind, column.explanation or "learned from its words, and stored in the folder"
    if kind == "vector":
        return kind, f"{column.length:,} numbers in each cell"
    if kind in ("weight", "id") and not column.is_entity:
        return kind, "not used as a feature"
    if column.sign:
        return kind, "12.5% is 0.125" if column.sign == "%" else f"in {column.sign}"
    if column.unit:
        return kind, f"ignoring {column.unit!r}"
    return "left out" if kind == "unused" else kind, column.explanation
