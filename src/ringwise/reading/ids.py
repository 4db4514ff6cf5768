"""Reading a list of ids, or of ids and their labels, for the rows that a model holds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ringwise.exceptions import InputError, warn
from ringwise.io.opening import check_files, open_table
from ringwise.io.options import FileOptions
from ringwise.io.raw import some_of
from ringwise.reading.batches import BatchReader
from ringwise.reading.cells import id_values
from ringwise.reading.roles import FileUse
from ringwise.tables.cells import quoted
from ringwise.tables.schema import Schema

_NO_IDS = "The model has no ids. To give it some, learn its files again with --id and --replace."
#: The header of a table of ids may be this many rows down, under a title.
_HEADER_ROWS = 20


def read_ids(path: str | Path, options: FileOptions, schema: Schema | None) -> np.ndarray:
    """Read a table that has the model's column of ids, or one id a line."""
    if schema is None or (name := schema.id_column) is None:
        raise InputError(_NO_IDS)
    check_files([path])
    with open_table(path, replace(options, header=False), every_line=True) as table:
        pieces = list(table.pieces)
    if not pieces:
        return id_values(pl.Series(dtype=pl.String))
    cells = pl.concat([piece.cells for piece in pieces], how="vertical_relaxed")
    rows = np.concatenate([piece.rows for piece in pieces])
    top = [table.names] if table.named else cells.head(_HEADER_ROWS).rows()
    if (found := _find_ids(top, schema)) is None:
        raise InputError(
            f"{table.file} has no column {name!r}, and is not a list of one id a line: it starts "
            f"with {quoted(', '.join(str(cell or '') for cell in top[0]))}."
        )
    start, column = (0, found[1]) if table.named else found
    ids = cells.to_series(column).slice(start).alias("")
    for remark in table.remarks:
        warn(remark)
    if start > 1:
        warn(f"{table.file}: skipped row {some_of(rows[: start - 1].tolist())}, above the header.")
    if ids.null_count():
        without = rows[start:][ids.is_null().to_numpy()].tolist()
        warn(f"{table.file}: skipped row {some_of(without)}, with no id.")
    return id_values(ids.drop_nulls())


def _find_ids(top: Sequence[Sequence[Any]], schema: Schema) -> tuple[int, int] | None:
    """Return the row and the column at which the ids start, given a table's first rows."""
    if len(top[0]) == 1:  # a list of one id a line needs no header
        header = schema.column(str(top[0][0]))
        return (0, 0) if header is None else (1, 0) if header.role == "id" else None
    for row, cells in enumerate(top):
        for position, cell in enumerate(cells):
            if (column := schema.column(str(cell))) and column.role == "id":
                return row + 1, position
    return None


def read_outcome_file(
    path: str | Path,
    options: FileOptions,
    schema: Schema | None,
    use: FileUse,
    classes: Iterable[Any],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids and labels of a file's labelled rows. Labels are checked as in `learn`."""
    if schema is None or schema.id_column is None:
        raise InputError(_NO_IDS)
    columns = tuple(filter(None, (schema.with_role("id"), schema.with_role("target"))))
    reader = BatchReader(
        options, use, replace(schema, columns=columns, sheet=None), classes=classes
    )
    ids, y = reader.outcomes(path)
    if not len(y):
        raise InputError(f"{path} has no labels in a column {use.target or schema.target!r}.")
    return ids, y
