"""How a model's first file was read. It is kept with the model and applied to later files."""

from collections.abc import Sequence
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

Role = Literal["number", "category", "date", "blank", "label", "weight", "id", "unused"]
AS_ASKED = "as asked"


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
    aliases : tuple of str
        Other names that a file may give it.
    """

    name: str
    kind: Role
    remark: str = ""
    unit: str = ""
    date_order: str | None = None
    sign: str = ""
    digits: int = 0
    verbatim: bool = False
    aliases: tuple[str, ...] = ()

    @property
    def is_input(self) -> bool:
        return self.kind in get_args(Kind)


def infer_column(name: str, cells: pl.Series, keep: bool = False) -> Column:
    """Choose a column's kind from its first cells. Unless `keep`, one of ids is left out."""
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
    if suspicion and suspicion.certain and not keep:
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

    def column(self, name: str) -> Column | None:
        """Find a column by any of its names, in any letter case."""
        exact = [column for column in self.columns if column.name == name]
        found = exact or [
            c for c in self.columns if folded(name) in map(folded, (c.name, *c.aliases))
        ]
        return found[0] if len(found) == 1 else None

    def with_columns(self, changed: list[Column]) -> "Layout":
        """Replace the columns that have these names, and append the others."""
        columns = {column.name: column for column in self.columns}
        for new in changed:
            aliases = new.aliases or columns.get(new.name, new).aliases
            columns[new.name] = replace(new, aliases=aliases)
        return replace(self, columns=tuple(columns.values()))

    def renamed(self, old: str, new: str) -> "Layout":
        """Let files use either name for a column. An input goes by the new one."""
        one, other = self.column(old), self.column(new)
        if (column := one or other) is None:
            hint = near_match(old, [column.name for column in self.columns])
            raise InputError(f"The model has no column {old!r} to rename.{hint}")
        if other not in (None, column):
            raise InputError(
                f"Column {old!r} cannot be renamed: there is a column {new!r} already."
            )
        name = new if column.is_input else column.name
        aliases = {*column.aliases, column.name, old, new} - {name}
        renamed = replace(column, name=name, aliases=tuple(sorted(aliases)))
        return replace(self, columns=tuple(renamed if c is column else c for c in self.columns))

    def to_notes(self) -> dict[str, Any]:
        """Return what to keep among a model's notes."""
        return {"layout": asdict(self)}

    @classmethod
    def of_model(cls, schema: Schema | None, notes: dict[str, Any], task: str) -> "Layout | None":
        """Restore a model's layout, or make one for a model that has only seen frames or arrays.

        The schema has the last word, since it follows the batches held, and changes in Python.
        """
        layout = cls._from_json(notes["layout"]) if "layout" in notes else None
        if schema is None:
            return layout
        if layout is None or not any(map(layout.column, [*schema.names, *dict(schema.aliases)])):
            columns = (Column(name, "unused", AS_ASKED) for name in schema.given or schema.names)
            layout = cls(tuple(columns), named=schema.named, task=task)
        return layout._fitted_to(schema)

    def _fitted_to(self, schema: Schema) -> "Layout":
        now, known = dict(schema.aliases), {column.name for column in self.columns}
        kinds, columns = dict(zip(schema.names, schema.kinds, strict=True)), []
        for column in self.columns:
            if column.is_input and column.name not in kinds:
                if (name := now.get(column.name)) in kinds and name not in known:
                    column = replace(column, name=name)
                elif self.named:
                    continue
                else:
                    column = Column(column.name, "unused", AS_ASKED)
            columns.append(column)
        held = {column.name: column for column in columns}
        changed = [Column(schema.id_column, "id")] if schema.id_column else []
        for name, kind in kinds.items():
            column = held.get(name) or Column(name, kind)
            if not column.is_input or kind not in ("blank", column.kind):
                column = Column(name, kind, aliases=column.aliases)
            aliases = {*column.aliases, *(other for other, to in schema.aliases if to == name)}
            changed.append(replace(column, aliases=tuple(sorted(aliases - {name}))))
        return replace(self, columns=tuple(columns)).with_columns(changed)

    @classmethod
    def _from_json(cls, stored: dict[str, Any]) -> "Layout":
        try:
            listed = [Column(**column) for column in stored["columns"]]
            columns = tuple(replace(column, aliases=tuple(column.aliases)) for column in listed)
            layout = replace(cls(**stored), columns=columns, blank=tuple(stored["blank"]))
        except (KeyError, TypeError):
            raise ModelError("The model is damaged: its notes on reading files.") from None
        require(all(column.kind in get_args(Role) for column in columns), "an unknown kind")
        require(all(c.digits in range(MAX_CELL) for c in columns), "a code of impossible length")
        return layout

    def match(
        self, table: RawTable, target: str | None, renamed: Sequence[tuple[str, str]] = ()
    ) -> dict[str, str]:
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
            own = {folded(name) for name in (column.name, *column.aliases)}
            pairs = [set(map(folded, pair)) for pair in renamed]
            own.update(*[pair for pair in pairs if pair & own])
            others = [name for spelling in sorted(own) for name in alike.get(spelling, [])]
            names = [column.name] if column.name in exact else others
            if len(names) > 1 and column.kind != "unused":
                both = f"{names[0]!r} and {names[1]!r}"
                raise InputError(f"{table.file}: both {both} could be the column {column.name!r}.")
            found |= {column.name: names[0]} if names else {}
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
