"""Reading a list of ids, or of ids and their labels, for the rows that a model holds."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.reading.batches import BatchReader
from ringwise.reading.layout import Layout
from ringwise.io.opening import check_files, open_table
from ringwise.io.options import FileOptions
from ringwise.reading.roles import Storing
from ringwise.reading.values import id_text
from ringwise.tables.cells import quoted

_NO_IDS = "The model has no ids. To give it some, learn its files again with --id and --replace."


def read_ids(path: str | Path, options: FileOptions, layout: Layout | None) -> list[str]:
    """Read a table that has the model's column of ids, or one id a line."""
    if layout is None or (name := layout.name_of("id")) is None:
        raise InputError(_NO_IDS)
    check_files([path])
    with open_table(path, replace(options, header=False)) as table:
        cells = pl.concat([piece.cells for piece in table.pieces], how="vertical_relaxed")
        header = table.names if table.named or cells.is_empty() else cells.row(0)
    known = [layout.column(str(title)) for title in header]
    if places := [at for at, column in enumerate(known) if column and column.kind == "id"]:
        ids = cells.to_series(places[0]).slice(0 if table.named else 1)
    elif len(header) == 1 and known == [None]:
        ids = cells.to_series(0)
    else:
        raise InputError(
            f"{table.file} has no column {name!r}, and is no list of one id a line: it starts with "
            f"{quoted(', '.join(map(str, header)))}."
        )
    return id_text(ids.alias("")).drop_nulls().to_list()


def read_outcomes(
    path: str | Path,
    options: FileOptions,
    layout: Layout | None,
    target: str | None,
    classes: Iterable[Any],
) -> tuple[np.ndarray, np.ndarray]:
    """Return a file's ids and its labels, which are checked as in a file to be learned."""
    if layout is None or layout.name_of("id") is None:
        raise InputError(_NO_IDS)
    columns = tuple(c for role in ("id", "label") for c in layout.columns if c.kind == role)
    reduced = replace(layout, columns=columns, sheet=None)
    reader = BatchReader(options, target=target, layout=reduced, storing=Storing(), classes=classes)
    (batch,) = reader.read([path])
    assert batch.ids is not None
    if all(label is None or label != label for label in batch.y.tolist()):
        raise InputError(f"{path} has no labels in a column {target or layout.target!r}.")
    return batch.ids, batch.y
