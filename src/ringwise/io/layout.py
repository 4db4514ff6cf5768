"""How a model's first file was read. It is kept with the model and applied to later files."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, get_args

import polars as pl

from ringwise.exceptions import InputError, ModelError, near_match, require
from ringwise.io.raw import MAX_CELL, RawTable, folded
from ringwise.tables.cells import Kind
from ringwise.tables.ids import suspect_id
from ringwise.tables.kinds import CODE_WITH_POINT, judge
from ringwise.tables.numbers import signs, units
from ringwise.tables.schema import Schema

Role = Literal["number", "category", "date", "blank", "label", "weight", "unused"]


@dataclass(frozen=True)
class Column:
    """One column of the first file.

    Attributes
    ----------
    remark : str
        Why it has this kind, where that is not plain.
    unit : str
        Text that its numbers may carry, such as "kg".
    date_order : {"dmy", "mdy"} or None
        How its dates were read, if their spelling left a choice.
    sign : str
        The currency or percent sign of its numbers.
    digits : int
        The length of its codes, if all have one length and some start with a zero.
    verbatim : bool
        Whether its codes have a point, so that 250.0 is not 250.
    """

    name: str
    kind: Role
    remark: str = ""
    unit: str = ""
    date_order: str | None = None
    sign: str = ""
    digits: int = 0
    verbatim: bool = False

    @property
    def is_input(self) -> bool:
        return self.kind in get_args(Kind)


def infer_column(name: str, cells: pl.Series) -> Column:
    """Choose a column's kind from its first cells, and leave it out if it identifies the rows."""
    filled = cells.drop_nulls()
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return Column(name, "unused", "holds lists or bytes")
    if cells.dtype == pl.Categorical:
        return spelled_as(Column(name, "category"), cells)
    if not len(filled) or cells.dtype.is_temporal():
        return Column(name, "date" if len(filled) else "blank")
    column = Column(name, *judge(filled)) if cells.dtype == pl.String else Column(name, "number")
    suspicion = None
    if column.kind == "number":
        suspicion = suspect_id(name, filled.cast(pl.Float64, strict=False).to_numpy())
    elif column.kind == "category":
        levels = filled.unique(maintain_order=True)
        codes = filled.cast(pl.Enum(levels)).to_physical().cast(pl.Float64)
        suspicion = suspect_id(name, codes.to_numpy(), levels.to_list())
    if suspicion and suspicion.certain:
        return Column(name, "unused", suspicion.reason)
    return spelled_as(column, cells)


def spelled_as(column: Column, cells: pl.Series, ignore_unit: bool = False) -> Column:
    """Note how a column's first cells are written. No value is kept, so none needs forgetting."""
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


@dataclass(frozen=True)
class Layout:
    """The columns of the first file in their order, and the options that carry over.

    Attributes
    ----------
    named : bool
        Whether columns are matched by name. If not, they are matched by position.
    header : bool or None
        What the user said about the first row.
    separator, decimal
        The first file's decimal mark, which a file with the same separator is taken to share.
    task : {"classification", "regression"}
        Whether the labels are classes or amounts.
    """

    columns: tuple[Column, ...]
    named: bool = True
    header: bool | None = None
    sheet: str | None = None
    separator: str = ""
    decimal: str | None = None
    blank: tuple[str, ...] = ()
    similar_labels: str | None = None
    task: str = "classification"

    @property
    def inputs(self) -> list[Column]:
        return [column for column in self.columns if column.is_input]

    @property
    def target(self) -> str | None:
        return self.name_of("label")

    def name_of(self, role: Role) -> str | None:
        """Name the column that has a role which only one can have."""
        return next((column.name for column in self.columns if column.kind == role), None)

    def with_columns(self, changed: list[Column]) -> "Layout":
        """Replace some columns, found by name."""
        by_name = {column.name: column for column in changed}
        return replace(self, columns=tuple(by_name.get(old.name, old) for old in self.columns))

    def to_notes(self) -> dict[str, Any]:
        """Return what to keep among a model's notes."""
        return {"layout": asdict(self)}

    @classmethod
    def of_model(cls, schema: Schema | None, notes: dict[str, Any], task: str) -> "Layout | None":
        """Restore a model's layout, or make one for a model that has only seen frames or arrays.

        The schema has the last word on kinds, since a model may have gone on learning in Python.
        """
        layout = cls._from_json(notes["layout"]) if "layout" in notes else None
        if schema is None:
            return layout
        columns = list(map(Column, schema.names, schema.kinds))
        if layout is None or tuple(column.name for column in layout.inputs) != schema.names:
            return cls(tuple(columns), named=schema.named, task=task)
        pairs = zip(layout.inputs, schema.kinds, strict=True)
        return layout.with_columns([replace(c, kind=kind) for c, kind in pairs if kind != "blank"])

    @classmethod
    def _from_json(cls, stored: dict[str, Any]) -> "Layout":
        try:
            columns = tuple(Column(**column) for column in stored["columns"])
            layout = replace(cls(**stored), columns=columns, blank=tuple(stored["blank"]))
        except (KeyError, TypeError):
            raise ModelError("The model is damaged: its notes on reading files.") from None
        require(all(column.kind in get_args(Role) for column in columns), "an unknown kind")
        require(all(c.digits in range(MAX_CELL) for c in columns), "a code of impossible length")
        return layout

    def match(self, table: RawTable, target: str | None) -> dict[str, str]:
        """Map our names to a file's. `target` is the file's column of labels, if it was named."""
        if not (self.named and table.named):
            return self._match_by_position(table, target)
        exact, ours = set(table.names), {column.name for column in self.columns}
        spare = [name for name in table.names if name not in ours]
        alike: dict[str, list[str]] = {}
        for name in spare:
            alike.setdefault(folded(name), []).append(name)
        found: dict[str, str] = {}
        for column in self.columns:
            names = [column.name] if column.name in exact else alike.get(folded(column.name), [])
            if len(names) > 1 and column.kind != "unused":
                both = f"{names[0]!r} and {names[1]!r}"
                raise InputError(f"{table.file}: both {both} could be the column {column.name!r}.")
            found |= {column.name: names[0]} if names else {}
        missing = [column.name for column in self.inputs if column.name not in found]
        if missing and not (table.sparse and all(map(_is_sparse_name, missing))):
            listed = ", ".join(map(repr, missing[:10])) + ", ..." * (len(missing) > 10)
            hint = near_match(missing[0], set(spare) - set(found.values()))
            hint = hint or (" Pass --no-header if it has no header." if not found else "")
            plural = "s" * (len(missing) > 1)
            raise InputError(f"{table.file} lacks the column{plural} {listed}.{hint}")
        return found

    def _match_by_position(self, table: RawTable, target: str | None) -> dict[str, str]:
        ours = [column.name for column in self.columns if column.kind != "label"]
        theirs = [name for name in table.names if name != (target or table.target)]
        if target is None and self.target and len(table.names) == len(self.columns):
            ours, theirs = [column.name for column in self.columns], table.names
        if len(ours) != len(theirs):
            advice = "" if self.target or target else " Name its labels with --target."
            raise InputError(
                f"{table.file} has {len(table.names)} columns, but the model takes {len(ours)} by "
                f"position, and the labels.{advice}"
            )
        return dict(zip(ours, theirs, strict=True))


def _is_sparse_name(name: str) -> bool:
    return name.startswith("x") and name[1:].isdecimal()
