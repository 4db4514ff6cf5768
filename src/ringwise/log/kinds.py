"""Inferring the kinds of a batch's columns again, after some of its rows are taken away."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ringwise.exceptions import InputError
from ringwise.tables.cells import Coded, Kind, infer_kind
from ringwise.tables.columns import Column
from ringwise.tables.conversion import CATEGORICAL_DTYPE, NUMBERS_AND_WORDS
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table
from ringwise.tables.values import converted

#: Text that could be a number or a date, or is a usual word for a missing one.
_NOT_A_WORD = re.compile(
    r"[-+($€£ ]*\.?\d[-+\d.,:/ TZe]*[%)€]?|(?i:[-?.]+|#?n/?a|nan|null|none)", re.ASCII
)


def remaining_kinds(
    kinds: Sequence[Kind], names: Sequence[str], before: Table, after: Table, schema: Schema
) -> tuple[Kind, ...]:
    """Return the inferred kinds of `after`, which has some of the rows of `before`.

    One word among numbers makes a column categorical. Without that row, it is numeric again.
    """
    found = list(kinds)
    for position, (name, old, new) in enumerate(
        zip(names, before.levels, after.levels, strict=True)
    ):
        has_lost_its_words = (
            0 < len(new) < len(old)
            and all(map(_NOT_A_WORD.fullmatch, new))
            and not all(map(_NOT_A_WORD.fullmatch, old))
        )
        if has_lost_its_words and kinds[position] == "category" and (column := schema.column(name)):
            kind = _kind_of_levels(new, column, schema.from_file)
            with suppress(InputError):
                converted(after.values[:, position], new, "category", kind)
                found[position] = kind
    return tuple(found)


def _kind_of_levels(levels: Sequence[str], column: Column, from_file: bool) -> Kind:
    """Infer a kind from stored categories, as their original cells would have given it."""
    import polars as pl

    from ringwise.tables.kinds import judge

    if column.remark == CATEGORICAL_DTYPE:
        return "category"
    if from_file or column.remark == NUMBERS_AND_WORDS:
        return judge(pl.Series(levels, dtype=pl.String)).kind
    # The cells of this frame were text, and whole numbers in text are codes.
    return infer_kind(Coded(list(levels), np.arange(len(levels))), None)
