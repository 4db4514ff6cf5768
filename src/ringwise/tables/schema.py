"""All columns of a model's tables, and the edits that a user can make to them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ringwise.exceptions import InputError, near_match, require
from ringwise.tables.cells import Kind, listed
from ringwise.tables.columns import ENTITY, USER, Column, Role, by_folded_name, folded
from ringwise.tables.conversion import Converter
from ringwise.tables.source import Source
from ringwise.tables.table import Table

MAX_COLUMNS = 20_000
#: The kind that each of these estimator settings gives to the columns it names.
_KIND_OF_SETTING: dict[str, Kind] = {"categorical_features": "category", "text_features": "text"}


@dataclass(frozen=True)
class Schema:
    """A model's columns, and the rules by which files, frames and requests are read.

    Attributes
    ----------
    columns : tuple of Column
        In table order, including the target, weight, id and unused columns.
    named : bool
        Whether columns are matched by name. If not, they are matched by position.
    settings : tuple of (str, str)
        The estimator's settings that name columns, as text. A setting is looked up only when it
        changes, so it stays valid after its column is renamed or dropped.
    from_file : bool
        Whether the first table was a file. Categories then follow the conventions of files in
        frames too: "?" is a missing value, and "1.0" is the same as "1".
    blank : tuple of str
        Further values that mean "missing", such as "-999".
    decimal : {"point", "comma"} or None
        The decimal mark of the first file, if it showed one.
    separator : str
        The first file's separator. A file with another one does not inherit `decimal`.
    header, sheet, similar_labels
        The options of these names that were given for the first file.
    finds_text : bool
        Whether a column may be text without being declared so.
    """

    columns: tuple[Column, ...]
    named: bool = True
    settings: tuple[tuple[str, str], ...] = ()
    from_file: bool = False
    blank: tuple[str, ...] = ()
    decimal: str | None = None
    separator: str = ""
    header: bool | None = None
    sheet: str | None = None
    similar_labels: str | None = None
    finds_text: bool = False

    @classmethod
    def of(cls, names: Sequence[str], kinds: Sequence[Kind] = (), named: bool = True) -> "Schema":
        """Make a schema of features only. Without `kinds`, all are still blank."""
        each: Sequence[Kind] = kinds or ["blank"] * len(names)
        return cls(tuple(Column(n, kind=k) for n, k in zip(names, each, strict=True)), named)

    @classmethod
    def infer(
        cls,
        X: Any,
        categorical: Any = None,
        id_column: str | int | None = None,
        *,
        entities: Any = None,
        text: Any = (),
    ) -> "Schema":
        """Take names and kinds from a first table.

        `categorical` and `text` are names, positions or masks. If `text` is None, text is detected.
        """
        source = Source.of(X)
        if source.n_columns > MAX_COLUMNS:
            raise InputError(f"X has {source.n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")
        names = source.names or [f"x{position}" for position in range(source.n_columns)]
        schema = replace(cls.of(names, named=source.named), finds_text=True)
        schema = schema.under(categorical, id_column, text).with_entities(entities)
        if not schema.features:
            raise InputError("X has nothing to learn from but its ids.")
        return schema.settle(source)

    @cached_property
    def features(self) -> tuple[Column, ...]:
        """The columns that the model learns from, in the order of a `Table`'s columns."""
        return tuple(sorted((c for c in self.columns if c.is_feature), key=lambda c: c.rank))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the features."""
        return tuple(column.name for column in self.features)

    @cached_property
    def kinds(self) -> tuple[Kind, ...]:
        """The kinds of the features."""
        return tuple(column.kind for column in self.features)

    @cached_property
    def entities(self) -> tuple[int, ...]:
        """The positions of the entity columns among the features."""
        return tuple(at for at, column in enumerate(self.features) if column.is_entity)

    @property
    def entity_names(self) -> tuple[str, ...]:
        return tuple(self.names[position] for position in self.entities)

    @cached_property
    def array_names(self) -> tuple[str, ...]:
        """The columns of an array `X` that still has its ids and its unused columns."""
        return tuple(c.name for c in self.columns if c.role not in ("target", "weight"))

    @property
    def id_column(self) -> str | None:
        return self.name_of("id")

    @property
    def target(self) -> str | None:
        return self.name_of("target")

    def with_role(self, role: Role) -> Column | None:
        """Return the column with a role that only one column can have."""
        return next((column for column in self.columns if column.role == role), None)

    def name_of(self, role: Role) -> str | None:
        column = self.with_role(role)
        return column.name if column else None

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        aliases = {alias: column for column in self.columns for alias in column.aliases}
        return aliases | {column.name: column for column in self.columns}

    def column(self, name: str) -> Column | None:
        """Find a column by its name or an alias. Letter case matters only if several match."""
        if name in self._by_name:
            return self._by_name[name]
        wanted = folded(str(name))
        found = {column for known, column in self._by_name.items() if folded(known) == wanted}
        return found.pop() if len(found) == 1 else None

    def feature(self, name: str) -> str:
        """Return the current name of the feature that has this name or alias."""
        if (column := self.column(name)) is None or not column.is_feature:
            raise InputError(f"The model has no column {name!r}.{near_match(name, self.names)}")
        return column.name

    def places(self, names: Sequence[str], columns: Iterable[Column]) -> dict[str, int]:
        """Return the position among a table's `names` of each of `columns` that it has.

        A column is found by its name, or else by an alias, or else by either with letter case,
        spaces and underscores ignored.
        """
        index = {name: position for position, name in enumerate(names)}
        found, alike = {}, None
        for column in columns:
            if column.name in index:
                found[column.name] = index[column.name]
                continue
            if alike is None:
                alike = by_folded_name(names)
            spellings = sorted({folded(name) for name in (column.name, *column.aliases)})
            others = [name for spelling in spellings for name in alike.get(spelling, ())]
            others = [name for name in others if self._by_name.get(name, column) is column]
            if len(others) > 1 and column.role != "unused":
                both = f"{others[0]!r} and {others[1]!r}"
                raise InputError(f"Both {both} could be the column {column.name!r}.")
            if others:
                found[column.name] = index[others[0]]
        return found

    # Reading frames and arrays

    @cached_property
    def converter(self) -> Converter:
        return Converter(self)

    def settle(self, X: Any) -> "Schema":
        """Infer a kind for each feature that has been blank so far and that `X` fills."""
        if "blank" not in self.kinds:
            return self
        return self.with_columns(self.converter.settled_features(Source.of(X)))

    def read(self, X: Any, owner: str = "the model") -> Table:
        """Convert all of `X` to a table. `owner` names the estimator in error messages."""
        return next(self.blocks(X, None, owner))

    def blocks(self, X: Any, size: int | None, owner: str = "the model") -> Iterator[Table]:
        """Yield `X` as tables of at most `size` rows. A `Table` is not converted again."""
        if not isinstance(X, Table):
            return self.converter.blocks(Source.of(X), size, owner)
        if size is None or len(X) <= size:
            return iter([X])
        return (X.view(start, start + size) for start in range(0, len(X), size))

    # Edits. Each returns a new schema.

    def with_columns(self, changed: Iterable[Column]) -> "Schema":
        """Replace the columns that have these names, and append the others."""
        columns = {column.name: column for column in (*self.columns, *changed)}
        return self._holding(columns.values())

    def _holding(self, columns: Iterable[Column]) -> "Schema":
        new = tuple(columns)
        return self if new == self.columns else replace(self, columns=new)

    def with_features(self, added: Iterable[Column]) -> "Schema":
        """Add features after the present ones. An unused column keeps its place and aliases."""
        first, columns = 1 + max((column.rank for column in self.features), default=-1), []
        for rank, column in enumerate(added, first):
            old = self._by_name.get(column.name, column)
            columns.append(replace(column, name=old.name, aliases=old.aliases, rank=rank))
        return self.with_columns(columns)

    def without(self, names: Iterable[str]) -> "Schema":
        """Mark features as unused. Later tables may still have them."""
        known = ((name, self.column(name)) for name in names)
        dropped = [self.feature(name) for name, c in known if c is None or c.role != "unused"]
        if entities := [name for name in dropped if self._by_name[name].is_entity]:
            raise InputError(f"The model cannot do without {listed(entities)}, which is an entity.")
        return self.with_columns(self._by_name[name].with_role("unused", USER) for name in dropped)

    def with_kinds(self, kinds: Mapping[str, Any]) -> "Schema":
        """Declare the kinds of some features."""
        for kind in kinds.values():
            if kind not in ("number", "category", "date", "text"):
                raise InputError(f"A kind is 'number', 'category', 'date' or 'text', not {kind!r}.")
        return self.with_columns(
            self._by_name[self.feature(name)].with_kind(kind, USER) for name, kind in kinds.items()
        )

    def renamed(self, old: str, new: str) -> "Schema":
        """Let tables use either name for a column. The order of the features stays the same.

        A feature takes the name `new`. A column with another role keeps its name, which a setting
        may refer to. If only `new` is known, `old` becomes an alias for older tables.
        """
        if (column := self.column(old) or self.column(new)) is None:
            hint = near_match(old, [column.name for column in self.columns])
            raise InputError(f"The model has no column {old!r} to rename.{hint}")
        others = [other for other in self.columns if other is not column]
        if any(other.name == new for other in others):
            raise InputError(
                f"Column {old!r} cannot be renamed: there is a column {new!r} already."
            )
        name = new if column.is_feature else column.name
        aliases = tuple(sorted({*column.aliases, column.name, old, new} - {name}))
        changed = {column.name: replace(column, name=name, aliases=aliases)}
        for other in others:
            if new in other.aliases:
                kept = tuple(alias for alias in other.aliases if alias != new)
                changed[other.name] = replace(other, aliases=kept)
        return self._holding(changed.get(each.name, each) for each in self.columns)

    def under(
        self, categorical_features: Any, id_column: str | int | None, text_features: Any
    ) -> "Schema":
        """Apply the parameters that name columns, if they have changed since the last call."""
        schema, before = self, dict(self.settings)
        given = {"id_column": id_column, "categorical_features": categorical_features}
        given["text_features"] = text_features
        for setting, value in given.items():
            if (text := str(np.asarray(value, object).tolist())) == before.get(setting, "None"):
                continue
            if setting in _KIND_OF_SETTING:
                schema = schema._with_kind_setting(setting, value)
            else:
                schema = schema._with_id_column(value)
            settings = dict(schema.settings) | {setting: text}
            schema = replace(schema, settings=tuple(sorted(settings.items())))
        return schema

    def with_entities(self, entity_columns: Any) -> "Schema":
        """Make exactly these columns the entities. They are given as names, positions or a mask."""
        names = set() if entity_columns is None else self._named_by(ENTITY, entity_columns)
        changed = [c for c in self.columns if c.is_entity != (c.name in names)]
        for column in changed:
            if column.role not in ("feature", "id"):
                use = "left out" if column.role == "unused" else f"the model's {column.role}"
                raise InputError(f"Column {column.name!r} cannot be an entity: it is {use}.")
        return self.with_columns(column.as_entity(column.name in names) for column in changed)

    def _with_kind_setting(self, setting: str, value: Any) -> "Schema":
        names = () if value is None else self._named_by(setting, value)
        changed = []
        for column in self.features:
            if column.name in names and column.declared_by != USER:
                changed.append(column.with_kind(_KIND_OF_SETTING[setting], setting))
            elif column.declared_by == setting:
                changed.append(column.with_kind(column.kind))
        finds_text = value is None if setting == "text_features" else self.finds_text
        return replace(self, finds_text=finds_text).with_columns(changed)

    def _with_id_column(self, wanted: str | int | None) -> "Schema":
        if isinstance(wanted, int | np.integer):
            (wanted,) = self._named_by("id_column", [wanted])
        old, new = self.with_role("id"), None
        if wanted is not None:
            new = self._by_name.get(wanted) or Column(wanted)
        if new is old:
            return self
        if old:
            old = replace(old, role="feature") if old.is_entity else old.with_role("unused", USER)
        if new:
            new = replace(new, role="id") if new.is_entity else new.with_role("id")
        return self.with_columns(filter(None, (old, new)))

    def _named_by(self, setting: str, value: Any) -> set[str]:
        """Return the columns that a setting means by names, positions or a mask."""
        names = self.array_names
        wanted: list[Any] = [value] if isinstance(value, str) else list(value)
        if wanted and all(isinstance(each, bool | np.bool_) for each in wanted):
            if len(wanted) != len(names):
                raise InputError(
                    f"{setting} is a mask of {len(wanted)} columns, but X has {len(names)}."
                )
            wanted = np.flatnonzero(wanted).tolist()
        found = set()
        for each in wanted:
            if each in range(-len(names), len(names)) and not isinstance(each, bool | np.bool_):
                found.add(names[int(each)])
            elif str(each) in self._by_name:
                found.add(self._by_name[str(each)].name)
            else:
                hint = near_match(str(each), names)
                raise InputError(f"{setting} names no column: {each!r}.{hint}")
        return found

    def for_batches(self, batches: Iterable[tuple[Sequence[str], Sequence[Kind]]]) -> "Schema":
        """Keep the features that some batch has, and infer the kinds that were not declared.

        Each batch is given as its column names and its inferred kinds. A column on whose kind the
        batches disagree holds categories, or text if any of them has text. With no batches,
        nothing changes.
        """
        found: dict[str, set[Kind]] = {}
        for names, kinds in batches:
            for name, kind in zip(names, kinds, strict=True):
                found.setdefault(name, set()).update({kind} - {"blank"})
        if found.pop(self.id_column or "", None) and self.id_column not in self.entity_names:
            raise InputError(
                f"Column {self.id_column!r} cannot hold the ids, since the model learns from it. "
                "Drop it first."
            )
        if not found:
            return self
        columns = {c.name: c for c in self.columns if c.name in found or c.role != "feature"}
        if not self.named:  # later tables must keep their positions
            columns = {c.name: columns.get(c.name) or c.with_role("unused") for c in self.columns}
        is_in_order = list(found) == [name for name in self.names if name != self.id_column]
        for rank, (name, seen) in enumerate(found.items()):
            if not (column := columns.get(name) or Column(name)).is_feature:
                continue
            if not column.declared_by:
                column = column.with_kind(self._common_kind(column, seen))
            columns[name] = column if is_in_order else replace(column, rank=rank)
        return self._holding(columns.values())

    def _common_kind(self, column: Column, seen: set[Kind]) -> Kind:
        if "text" in seen:
            return "text" if self.finds_text and not column.is_entity else "category"
        return "category" if len(seen) > 1 else min(seen or {"blank"})

    @staticmethod
    def merged(schemas: Sequence["Schema"]) -> "Schema":
        """Join the schemas of models that are merged. Where they differ, the first decides."""
        targets = {folded(each.target): each.target for each in schemas if each.target}
        if len(targets) > 1:
            names = listed(list(targets.values()))
            raise InputError(f"The models predict different columns: {names}.")
        merged = schemas[0]
        for other in schemas[1:]:
            _check_same_features(merged, other)
            merged = merged.with_columns(filter(None, map(merged._joined, other.columns)))
            merged = replace(merged, blank=tuple(dict.fromkeys((*merged.blank, *other.blank))))
        return merged

    def _joined(self, theirs: Column) -> Column | None:
        """Combine another model's column with ours. Return None if it has no place here."""
        if (ours := self._by_name.get(theirs.name)) is None:
            is_free = theirs.role == "unused" or self.with_role(theirs.role) is None
            return theirs if is_free and self.named else None
        if ours.is_feature and not ours.declared_by:
            if ours.kind == "blank":
                ours = replace(theirs, rank=ours.rank, aliases=ours.aliases)
            elif theirs.declared_by == USER:
                ours = ours.with_kind(theirs.kind, USER)
        free = (alias for alias in theirs.aliases if alias not in self._by_name)
        return replace(ours, aliases=tuple(sorted({*ours.aliases, *free})))

    def check(self) -> None:
        """Validate a stored schema."""
        require(all(isinstance(column, Column) for column in self.columns), "a column is malformed")
        require(len({c.name for c in self.columns}) == len(self.columns), "a column is repeated")
        require(self.decimal in (None, "point", "comma"), "it has an unknown decimal mark")


def _check_same_features(one: Schema, other: Schema) -> None:
    if odd := sorted(set(one.names) ^ set(other.names)):
        raise InputError(
            f"Only some of the models have the column {listed(odd)}. Rename or drop it."
        )
    kinds = dict(zip(one.names, one.kinds, strict=True))
    for name, kind in zip(other.names, other.kinds, strict=True):
        both = {kind, kinds[name]} - {"blank"}
        if len(both) > 1 and both != {"category", "text"}:
            raise InputError(
                f"Column {name!r} is a {kinds[name]} in one model, and a {kind} in another."
            )
    lengths = {column.name: column.length for column in one.features}
    for column in other.features:
        if len({column.length, lengths[column.name]} - {0}) > 1:
            raise InputError(f"The models' vectors in column {column.name!r} differ in length.")
