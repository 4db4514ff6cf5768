"""A table as one number per column, for estimators whose settings point to columns."""

from dataclasses import replace

import numpy as np

from ringwise.tables.cells import STRING_KINDS, Kind
from ringwise.tables.encodings.encoder import CategoryCode, Encoder
from ringwise.tables.table import Table


def column_for_column(table: Table, kinds: tuple[Kind, ...]) -> tuple[Encoder, list[int]]:
    """Return an encoder that neither adds, drops nor scales, and where it puts each column.

    A blank number is the column's mean, and a column that is all blank here is always 0. Categories
    count from 1, and a blank or new one is 0.
    """
    usual = Encoder.fit(table, kinds, "none")
    means = dict(zip(usual.columns.tolist(), usual.fills.tolist(), strict=True))
    numbers = [column for column, kind in enumerate(kinds) if kind not in STRING_KINDS]
    texts = [column for column, kind in enumerate(kinds) if kind in STRING_KINDS]
    nothing = np.empty(0, np.int64)
    encoder = replace(
        usual,
        dates=nothing,
        columns=np.array(numbers, np.int64),
        centres=np.zeros(len(numbers)),
        factors=np.array([column in means for column in numbers], np.float64),
        fills=np.array([means.get(column, 0.0) for column in numbers], np.float64),
        flagged=nothing,
        curves=np.empty((2, 0, len(numbers)), np.float32),
        categories=tuple(_numbered(column, table.levels[column]) for column in texts),
    )
    return encoder, np.argsort(numbers + texts).tolist()


def _numbered(column: int, levels: tuple[str, ...]) -> CategoryCode:
    codes = np.arange(1.0, len(levels) + 1)[:, None]
    return CategoryCode(column, tuple(sorted(levels)), 0, False, codes)
