"""A user's own codes and texts for reasons, such as those of an adverse action notice."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ringwise.exceptions import InputError, near_match, warn
from ringwise.io.opening import check_files, open_table
from ringwise.io.options import FileOptions
from ringwise.io.raw import some_of
from ringwise.model.model import Model
from ringwise.tables.cells import as_text
from ringwise.tables.columns import folded
from ringwise.tables.schema import Schema


class _Entry(NamedTuple):
    column: str | None
    code: str | None
    text: str | None = None


@dataclass(frozen=True, eq=False)
class ReasonCodes:
    """Groups a model's columns by code. A column that has no code is a group of its own.

    A lag feature is in the group of the column or the entity that it describes.

    Attributes
    ----------
    groups : ndarray of shape (n_columns,)
        Each column's position in `codes` and `texts`.
    """

    groups: np.ndarray
    codes: list[str | None]
    texts: list[str | None]

    @classmethod
    def of(cls, given: Any, model: Model, encoding: str | None = None) -> "ReasonCodes":
        """Read the path of a file, or a mapping from columns to codes or to (code, text)."""
        if isinstance(given, str | PathLike):
            source, entries = str(given), _read_file(str(given), encoding)
        else:
            source, entries = "reason_codes", _read_mapping(given)
        schema = model.schema
        code_of, text_of = _checked(entries, schema, source)
        if uncoded := [repr(name) for name in schema.names if name not in code_of]:
            warn(f"{source} has no code for {some_of(uncoded)}. Their reasons get a blank code.")
        keys = [(code_of[name], "") if name in code_of else (None, name) for name in schema.names]
        keys = [keys[owner] if owner >= 0 else (None, "") for owner in model.owners.tolist()]
        positions = {key: position for position, key in enumerate(dict.fromkeys(keys))}
        codes = [code for code, _ in positions]
        texts = [text_of.get(code) if code else None for code in codes]
        return cls(np.array([positions[key] for key in keys]), codes, texts)


def _read_mapping(given: Any) -> list[_Entry]:
    example = '{"debt": "R01", "income": ("R02", "Income is too low")}'
    if not isinstance(given, Mapping):
        raise InputError(f"reason_codes must be the path of a file, or a dict such as {example}.")
    entries = []
    for column, value in given.items():
        parts = value if isinstance(value, tuple | list) else [value]
        if len(parts) not in (1, 2):
            raise InputError(f"reason_codes[{column!r}] must be a code, or a code and its text.")
        entries.append(_Entry(str(column), *(None if p is None else as_text(p) for p in parts)))
    return entries


def _read_file(path: str, encoding: str | None) -> list[_Entry]:
    check_files([path])
    with open_table(path, FileOptions(encoding=encoding, header=True), every_line=True) as table:
        pieces = [piece.cells.cast(pl.String) for piece in table.pieces]
    for remark in table.remarks:
        warn(remark)
    others = {folded(name): name for name in table.names}
    wanted = [others.pop(name, None) for name in ("column", "code")]
    text = ["text"] if "text" in others else list(others)  # a lone third column has the texts
    if None in wanted or len(text) > 1:
        raise InputError(
            f"{table.file} must have the columns 'column', 'code' and optionally 'text', but its "
            f"header is {some_of(list(map(repr, table.names)), 5)}."
        )
    names = [*map(str, wanted), *(others[name] for name in text)]
    return [
        _Entry(*row) for cells in pieces for row in zip(*(cells[n] for n in names), strict=True)
    ]


def _checked(
    entries: Iterable[_Entry], schema: Schema, source: str
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the code of each column and the text of each code, or raise if they conflict."""
    code_of, text_of = dict[str, str](), dict[str, str]()
    for name, code, text in entries:
        if not name and code:
            raise InputError(f"{source} names no column for the code {code!r}.")
        if not name or not code:
            continue
        if (column := schema.column(name)) is None:
            hint = near_match(name, schema.names)
            raise InputError(f"{source} has a code for {name!r}, which the model lacks.{hint}")
        if (first := code_of.setdefault(column.name, code)) != code:
            raise InputError(f"{source} gives {name!r} two codes: {first!r} and {code!r}.")
        if text and (first := text_of.setdefault(code, text)) != text:
            raise InputError(f"{source} gives code {code!r} two texts: {first!r} and {text!r}.")
    return code_of, text_of
