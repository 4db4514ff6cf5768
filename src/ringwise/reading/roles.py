"""Deciding which of a file's columns are features, and which hold the target, weights and ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast

from ringwise.exceptions import InputError, near_match
from ringwise.io.options import FileOptions, ReadOptions
from ringwise.io.raw import Piece, RawTable, find_column
from ringwise.reading.inference import infer_column, with_reading_rules
from ringwise.tables.cells import Kind, listed
from ringwise.tables.columns import USER, Column, Role
from ringwise.tables.conversion import lacks_optional
from ringwise.tables.schema import Schema

NAMES_BATCHES = "names the batches"
_FLAGS = ("drop", "number", "category", "date", "text")


@dataclass(frozen=True, kw_only=True)
class FileUse:
    """What a command wants from its files. Columns are named as the user typed them.

    Attributes
    ----------
    purpose : {"predict", "evaluate", "store"}
        For "predict", the target is not read. For "evaluate", rows without a target are skipped.
        For "store", the rows go into a model: ids are read, and rows with an id may be pending.
    task : {"classification", "regression"}
    target, weight, id : str or None
        The columns with these roles. By default they are the schema's.
    entities : sequence of str
        The entity columns of a new schema.
    needs_dates : bool
        Whether a new schema keeps the column `by` as a feature if it holds dates. A model with lag
        features reads from that column where a row lies in time.
    by : str or None
        A column whose values name the batches. A new schema leaves it out, but see `needs_dates`.
    keep : sequence of str
        Columns to return as they stand in the file.
    add : sequence of str
        Columns that become features once a file has them.
    renamed : sequence of (str, str)
        Old and new names, which are applied to a new schema.
    allow_missing : bool
        Whether the features that a file lacks are taken as blank.
    """

    purpose: Literal["predict", "evaluate", "store"] = "evaluate"
    task: str = "classification"
    target: str | None = None
    weight: str | None = None
    id: str | None = None
    entities: Sequence[str] = ()
    needs_dates: bool = False
    by: str | None = None
    keep: Sequence[str] = ()
    add: Sequence[str] = ()
    renamed: Sequence[tuple[str, str]] = ()
    allow_missing: bool = False

    @property
    def reads_target(self) -> bool:
        return self.purpose != "predict"

    @property
    def stores(self) -> bool:
        return self.purpose == "store"

    @property
    def is_regression(self) -> bool:
        return self.task == "regression"


class Roles:
    """Finds every column that is asked for, before any row is converted.

    Attributes
    ----------
    sources : dict
        For each of the schema's columns that the file has, its name in the file.
    target, weight, id : str or None
        The file's columns with these roles.
    kept : list of str
        The file's columns to return as they are.
    declared : bool
        Whether the user said that the labels are classes, however they look.
    keeps_pending : bool
        Whether rows without a target are kept.
    """

    def __init__(
        self, table: RawTable, schema: Schema | None, options: FileOptions, use: FileUse
    ) -> None:
        self._table, self._schema, self._options, self._use = table, schema, options, use
        self._names = _borrowed_names(schema, table)
        self.remarks: list[str] = []
        self.keeps_pending = use.stores and bool(use.id or (schema and schema.id_column))
        target = self._find_target()
        self.sources = {name: name for name in table.names}
        if schema is not None:
            self.sources = self._matched(schema, target)
        self.target = target or self._remembered("target") or table.target
        self._flags = self._flagged_columns()
        self.declared, self.weight, self.id = False, None, self._remembered("id")
        shown = [self.id] if self.id and not (use.stores or use.by) else []
        self.kept = list(dict.fromkeys([*shown, *map(self.find, [use.by] if use.by else use.keep)]))
        if use.reads_target:
            self._check_target()
            self.weight = self._find_role("weight", use.weight, isinstance(options, ReadOptions))
            self.id = self._find_role("id", use.id, True) if use.stores else None
        self._added = self._find_added()
        self._entities = self._find_entities() if schema is None else []

    def find(self, wanted: str) -> str:
        """Return the file's name for a column that the user gave by its name or its position."""
        found = find_column(wanted, self._names, self._table.file)
        return self._table.names[self._names.index(found)]

    def _if_there(self, wanted: str) -> str | None:
        try:
            return self.find(wanted)
        except InputError:
            return None

    def _known(self, name: str) -> Column | None:
        return self._schema.column(name) if self._schema and self._schema.named else None

    def _find_target(self) -> str | None:
        """Find the column given to --target. A known target may be there under an alias."""
        if (wanted := self._use.target) is None:
            return None
        known = self._known(wanted)
        may_be_absent = self.keeps_pending or (known and known.role == "target")
        return self._if_there(wanted) if may_be_absent else self.find(wanted)

    def _matched(self, schema: Schema, target: str | None) -> dict[str, str]:
        table, use = self._table, self._use
        if schema.named and table.named:
            sources = _match_by_name(schema, table)
        else:
            sources = _match_by_position(schema, table, target)
        missing = [name for name in schema.names if name not in sources]
        is_allowed = use.allow_missing and len(missing) < len(schema.names)
        optional = [c.name for c in schema.features if c.is_optional and c.name in missing]
        if optional and not is_allowed and len(missing) < len(schema.names):
            self.remarks.append(lacks_optional(table.file, optional))
            missing = [name for name in missing if name not in optional]
        if not missing or is_allowed or (table.sparse and all(map(_is_sparse, missing))):
            return sources
        hint = near_match(missing[0], set(table.names) - set(sources.values()))
        if not sources:
            hint = hint or " Pass --no-header if it has no header."
        elif use.stores:
            hint += " Pass --rename OLD=NEW if it has a new name, or else --allow-missing."
        plural = "s" * (len(missing) > 1)
        raise InputError(f"{table.file} lacks the column{plural} {listed(missing)}.{hint}")

    def _remembered(self, role: Role) -> str | None:
        name = self._schema.name_of(role) if self._schema else None
        return self.sources.get(name or "")

    def _source_of(self, wanted: str) -> str | None:
        """Return the file's name for a column, given the name in the schema or in the file."""
        known = self._known(wanted)
        return self.sources.get(known.name) if known else self.find(wanted)

    def _flagged_columns(self) -> dict[str, str]:
        """Map each column that is given to --drop, or to a flag for a kind, to that flag."""
        flags: dict[str, str] = {}
        for flag in _FLAGS:
            for name in filter(None, map(self._source_of, getattr(self._options, flag, ()))):
                if flags.setdefault(name, flag) != flag:
                    raise InputError(f"Column {name!r} is given two kinds; --{flag} is one.")
        return flags

    def _features(self) -> list[str | None]:
        return list(map(self.sources.get, self._schema.names)) if self._schema else []

    def _entity_read_from(self, source: str | None) -> Column | None:
        """Return the model's entity column that the file has under this name, if any."""
        columns = self._schema.features if self._schema and source else ()
        return next(
            (c for c in columns if c.is_entity and self.sources.get(c.name) == source), None
        )

    def _check_target(self) -> None:
        target, use = self.target, self._use
        known = self._schema and self._schema.with_role("target")
        flag = self._target_flag = self._flags.pop(target or "", None)
        self.declared = not use.is_regression and bool(flag or (known and known.declared_by))
        if target is None:
            self._check_may_lack_target()
        elif use.by and target in self.kept:
            raise InputError(f"{target!r} cannot hold the labels: it is the column given to --by.")
        elif target in self._features():
            raise InputError(f"{target!r} cannot hold the labels: it is one of the model's inputs.")
        elif use.is_regression and flag not in (None, "number"):
            raise InputError(f"{target!r} is a regression target, so it must be read as numbers.")
        elif not use.is_regression and flag not in (None, "category"):
            raise InputError(
                f"{target!r} holds the labels, so it can only be read as categories. "
                "To predict numbers, start a model with --task regression."
            )

    def _check_may_lack_target(self) -> None:
        table, schema = self._table, self._schema
        if (wanted := (schema.target if schema else None) or self._use.target) is None:
            last = table.names[-1] if table.named else -1
            raise InputError(f"Name the column of labels with --target, as in --target {last!r}.")
        hint = near_match(wanted, set(table.names) - set(self.sources.values() if schema else ()))
        lacks = f"{table.file} lacks the column of labels, {wanted!r}"
        # Without ids, the rows of a model with entities are labelled by replacing the batch.
        remedy = "run ringwise label" if self.keeps_pending else "learn it again with --replace"
        self.keeps_pending |= self._use.stores and bool(schema and schema.entities)
        if not self.keeps_pending or (hint and schema):
            raise InputError(f"{lacks}.{hint}")
        if schema and not schema.features:  # the file should hold only ids and labels
            raise InputError(f"{lacks}. Name it with --target.")
        self.remarks.append(f"{lacks}, so its rows are pending until you {remedy}.{hint}")

    def _find_role(self, role: Role, wanted: str | None, needed: bool) -> str | None:
        """Find the column of weights or of ids."""
        known, remembered = self._schema and self._schema.name_of(role), self._remembered(role)
        name = self._source_of(wanted) if wanted else remembered
        if known and not remembered and needed:
            hint = near_match(known, self._table.names)
            raise InputError(f"{self._table.file} lacks the column of {role}s, {known!r}.{hint}")
        if remembered and name != remembered:
            raise InputError(f"The model's {role}s are in the column {known!r}, not {wanted!r}.")
        may_be_feature = role == "id" and self._entity_read_from(name) is not None
        if name not in (None, remembered) and name in self._features() and not may_be_feature:
            raise InputError(
                f"{name!r} cannot hold the {role}s: the model learns from it. To delete it as a "
                "feature from all batches, pass it to --drop as well."
            )
        if name and (self._flags.pop(name, "drop") != "drop" or name in (self.target, self.weight)):
            raise InputError(f"{name!r} cannot hold the {role}s: it has another use.")
        return name

    def _find_entities(self) -> list[str]:
        entities = list(map(self.find, self._use.entities))
        for name in entities:
            if name in (self.target, self.weight) or self._flags.get(name) not in (
                None,
                "category",
            ):
                raise InputError(f"{name!r} cannot be an entity: it has another use.")
        return entities

    def _find_added(self) -> list[str]:
        """List the columns that become features with this file. Declaring a kind also adds one."""
        asked = [*filter(None, map(self._if_there, self._use.add))]
        if taken := [name for name in asked if name in (self.target, self.weight, self.id)]:
            raise InputError(f"{taken[0]!r} cannot be learned from: it has another use.")
        if self._use.stores:
            asked += [name for name, flag in self._flags.items() if flag != "drop"]
        features = self._features()
        return [name for name in self._table.names if name in asked and name not in features]

    def schema(self, piece: Piece) -> Schema:
        """Return the schema by which this file is read, given its first rows."""
        use, options = self._use, self._options
        schema = self._first(piece) if self._schema is None else self._amended(self._schema, piece)
        if use.reads_target and schema.target is None and schema.named:
            kind: Kind = "number" if use.is_regression else "category"
            schema = schema.with_columns([Column(str(self.target or use.target), "target", kind)])
        if self._schema is None:
            schema = self._renamed(schema)
        return replace(schema, blank=options.blank, similar_labels=options.similar_labels)

    def _first(self, piece: Piece) -> Schema:
        table, options = self._table, self._options
        columns = tuple(self._new_column(name, piece) for name in table.names)
        if not any(column.is_feature for column in columns):
            unused = [c for c in columns if c.role == "unused"]
            reasons = [f"{column.name!r} {column.explanation}" for column in unused[:3]]
            why = "; ".join(reasons) + ". --number, --category or --text keeps a column"
            why = why if unused else "it has one column. Pass --separator if it should have more"
            raise InputError(f"{table.file} has nothing to learn from: {why}.")
        return Schema(
            columns,
            table.named,
            from_file=True,
            separator=table.separator,
            header=options.header,
            sheet=options.sheet,
            finds_text=True,
        )

    def _renamed(self, schema: Schema) -> Schema:
        sources = [self.sources.get(column.name) for column in schema.columns]
        for old, new in self._use.renamed:
            schema = schema.renamed(old, new)
        pairs = zip(schema.columns, sources, strict=True)
        self.sources = {column.name: source for column, source in pairs if source}
        return schema

    def _new_column(self, name: str, piece: Piece) -> Column:
        cells, flag = piece.column(name), self._flags.get(name)
        if name in self._entities:
            entity = Column(name, "id" if name == self.id else "feature").as_entity()
            return with_reading_rules(entity, cells)
        if name == self.id:
            return Column(name, "id")
        if name == self.weight:
            return with_reading_rules(Column(name, "weight", "number"), cells)
        if name == self.target and self._use.is_regression:
            target = Column(name, "target", "number")
            return with_reading_rules(target, cells, ignore_unit=bool(self._target_flag))
        if name == self.target:
            return Column(name, "target", "category", USER if self.declared else "")
        if flag == "drop":
            return Column(name, "unused", declared_by=USER)
        if flag:
            feature = Column(name, "feature", cast(Kind, flag), USER)
            return with_reading_rules(feature, cells, ignore_unit=True)
        if self._use.by and name in self.kept and name not in self._added:
            if self._use.needs_dates and (column := infer_column(name, cells)).kind == "date":
                return column
            return Column(name, "unused", remark=NAMES_BATCHES)
        return infer_column(name, cells, keep=name in self._added)

    def _amended(self, schema: Schema, piece: Piece) -> Schema:
        """Add the columns that the options name, and give blank columns their declared kinds."""
        ours = {source: name for name, source in self.sources.items()}
        changed = [self._declared(column) for column in schema.features]
        new = [name for name, flag in self._flags.items() if flag == "drop" and name not in ours]
        if self.weight and schema.with_role("weight") is None:
            new.append(self.weight)
        if self.id and schema.id_column is None:
            if entity := self._entity_read_from(self.id):
                changed.append(replace(entity, role="id"))
            else:
                new.append(self.id)
        added: list[Column] = []
        for source in (*self._added, *new):
            old = schema.column(ours[source]) if source in ours else None
            column = replace(self._new_column(source, piece), name=ours.setdefault(source, source))
            column = replace(column, aliases=old.aliases) if old else column
            (added if column.is_feature else changed).append(column)
        self.sources = {name: source for source, name in ours.items()}
        self._remark_on_new_columns()
        return schema.with_features(added).with_columns(changed)

    def _declared(self, feature: Column) -> Column:
        if (flag := self._flags.get(self.sources.get(feature.name, ""))) is None:
            return feature
        is_read_alike = flag == feature.kind or {flag, feature.kind} == {"category", "text"}
        if not is_read_alike and (feature.kind != "blank" or flag == "drop"):
            raise InputError(
                f"The model already reads column {feature.name!r} as a {feature.kind}. "
                f"To change that, use ringwise rebuild --{flag}."
            )
        return feature.with_kind(cast(Kind, flag), USER)

    def _remark_on_new_columns(self) -> None:
        used = {*self.sources.values(), *self.kept, self.target}
        new = [name for name in self._table.names if name not in used]
        if new and isinstance(self._options, ReadOptions):
            self.remarks.append(
                f"{self._table.file}: ignored {listed(new)}, which the model does not have. To "
                f"learn from a new column, pass --add {new[0]!r}. To silence this, pass --drop."
            )


def _match_by_name(schema: Schema, table: RawTable) -> dict[str, str]:
    try:
        places = schema.places(table.names, schema.columns)
    except InputError as error:
        raise InputError(f"{table.file}: {str(error)[0].lower()}{str(error)[1:]}") from None
    return {name: table.names[position] for name, position in places.items()}


def _match_by_position(schema: Schema, table: RawTable, target: str | None) -> dict[str, str]:
    """Pair the schema's names with the file's. `target` is the column given to --target."""
    ours = [column.name for column in schema.columns if column.role != "target"]
    theirs = [name for name in table.names if name != (target or table.target)]
    if target is None and schema.target and len(table.names) == len(schema.columns):
        ours, theirs = [column.name for column in schema.columns], table.names
    if len(ours) != len(theirs):
        advice = "" if schema.target or target else " Name its labels with --target."
        raise InputError(
            f"{table.file} has {len(table.names)} columns, but the model takes {len(ours)} by "
            f"position, and the labels.{advice}"
        )
    return dict(zip(ours, theirs, strict=True))


def _borrowed_names(schema: Schema | None, table: RawTable) -> list[str]:
    """Give a file without a header the first file's column names, if it has as many columns."""
    if schema is None or table.named or not schema.named:
        return table.names
    every = [column.name for column in schema.columns]
    unlabelled = [name for name in every if name != schema.target]
    return next((n for n in (every, unlabelled) if len(n) == len(table.names)), table.names)


def _is_sparse(name: str) -> bool:
    return name.startswith("x") and name[1:].isdecimal()
