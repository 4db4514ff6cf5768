"""Inferring a column's kind and reading rules from the first cells of a file."""

from dataclasses import replace

import polars as pl

from ringwise.tables.columns import Column
from ringwise.tables.ids import suspect_id
from ringwise.tables.kinds import CODE_WITH_POINT, Verdict, judge
from ringwise.tables.numbers import signs, units
from ringwise.tables.text import is_free_text
from ringwise.tables.vectors import vector_length


def infer_column(name: str, cells: pl.Series, keep: bool = False) -> Column:
    """Infer a column's kind from its first cells. Unless `keep`, a column of ids is left out."""
    filled = cells.drop_nulls()
    if cells.dtype in (pl.List, pl.Array) and (length := vector_length(filled.to_numpy())):
        return Column(name, kind="vector", length=length)
    if cells_are_text(name, filled):
        return Column(name, kind="text")
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return Column(name, "unused", remark="holds lists or bytes")
    if cells.dtype == pl.Categorical:
        return with_reading_rules(Column(name, kind="category"), cells)
    if not len(filled) or cells.dtype.is_temporal():
        return Column(name, kind="date" if len(filled) else "blank")
    kind, remark = judge(filled) if cells.dtype == pl.String else Verdict("number")
    column = Column(name, kind=kind, remark=remark)
    suspicion = None
    if column.kind == "number":
        suspicion = suspect_id(name, filled.cast(pl.Float64, strict=False).to_numpy())
    elif column.kind == "category":
        levels = filled.unique(maintain_order=True)
        codes = filled.cast(pl.Enum(levels)).to_physical().cast(pl.Float64)
        suspicion = suspect_id(name, codes.to_numpy(), levels.to_list())
    if suspicion and suspicion.certain and not keep:
        return Column(name, "unused", remark=suspicion.reason)
    return with_reading_rules(column, cells)


def cells_are_text(name: str, filled: pl.Series) -> bool:
    """Tell whether the cells of a file's column, none of them null, are free text."""
    if filled.dtype != pl.String or filled[:1_000].cast(pl.Float64, strict=False).null_count() == 0:
        return False
    return is_free_text(filled.unique().sort(), len(filled), name)


def with_reading_rules(column: Column, cells: pl.Series, ignore_unit: bool = False) -> Column:
    """Record how a column's first cells are written. No value is kept, so none needs erasing."""
    if cells.dtype not in (pl.String, pl.Categorical):
        return column
    text = cells.cast(pl.String).drop_nulls()
    if column.kind == "number":
        unit = min(units(text).mode(), default="") if ignore_unit else ""
        sign = "" if unit else min(signs(text).drop_nulls().mode(), default="")
        return replace(column, unit=unit, sign=sign)
    if column.kind != "category":
        return column
    codes = text.filter(text.str.contains(r"^\d+$"))
    is_padded = codes.str.contains(r"^0\d").any() and codes.str.len_bytes().n_unique() == 1
    verbatim = bool(text.str.contains(CODE_WITH_POINT).any())
    return replace(column, digits=len(codes[0]) if is_padded else 0, verbatim=verbatim)
