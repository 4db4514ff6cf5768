"""Reading a list of ids, or of ids and their labels, for the rows that a model holds."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ringwise.exceptions import InputError, warn
from ringwise.io.opening import check_files, open_table
from ringwise.io.options import FileOptions
from ringwise.reading.batches import BatchReader
from ringwise.reading.cells import id_values
from ringwise.reading.roles import FileUse
from ringwise.tables.cells import quoted
from ringwise.tables.schema import Schema

_NO_IDS = "The model has no ids. To give it some, learn its files again with --id and --replace."


def read_ids(path: str | Path, options: FileOptions, schema: Schema | None) -> np.ndarray:
    """Read a table that has the model's column of ids, or one id a line."""
    if schema is None or (name := schema.id_column) is None:
        raise InputError(_NO_IDS)
    check_files([path])
    with open_table(path, replace(options, header=False), every_line=True) as table:
        cells = pl.concat([piece.cells for piece in table.pieces], how="vertical_relaxed")
        header = table.names if table.named or cells.is_empty() else cells.row(0)
    for remark in table.remarks:
        warn(remark)
    known = [schema.column(str(title)) for title in header]
    if places := [at for at, column in enumerate(known) if column and column.role == "id"]:
        ids = cells.to_series(places[0]).slice(0 if table.named else 1)
    elif len(header) == 1 and known == [None]:
        ids = cells.to_series(0)
    else:
        raise InputError(
            f"{table.file} has no column {name!r}, and is no list of one id a line: it starts with "
            f"{quoted(', '.join(map(str, header)))}."
        )
    return id_values(ids.alias(""))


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
