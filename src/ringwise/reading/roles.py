"""Which of a file's columns holds what: inputs, labels, weights and ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ringwise.exceptions import InputError, near_match
from ringwise.reading.layout import AS_ASKED, Column, Layout, Role, infer_column, spelled_as
from ringwise.io.options import FileOptions, ReadOptions
from ringwise.io.raw import Piece, RawTable, find_column
from ringwise.tables.cells import listed

_FLAGS: dict[str, Role] = {
    "drop": "unused",
    "number": "number",
    "category": "category",
    "date": "date",
}


@dataclass(frozen=True)
class Storing:
    """What the user says of files whose rows a model is to store.

    Attributes
    ----------
    id : str or None
        The column of ids; by default the layout's. With ids, rows without a label are kept.
    add : tuple of str
        Columns to learn from once a file has them.
    renamed : tuple of (str, str)
        Pairs of names that mean one column.
    """

    id: str | None = None
    add: tuple[str, ...] = ()
    renamed: tuple[tuple[str, str], ...] = ()
    allow_missing: bool = False


@dataclass(frozen=True)
class Request:
    """The columns that a caller asks for, as the user named them. See `FileReader`."""

    labelled: bool
    task: str
    target: str | None
    weight: str | None
    by: str | None
    keep: Sequence[str]
    storing: Storing | None


class Roles:
    """Finds everything that is asked for by name, before any row is converted.

    Attributes
    ----------
    sources : dict
        The file's name for each of the layout's columns that it has.
    label, weight, id : str or None
        The file's columns that hold these.
    declared : bool
        Whether the user said that the labels are categories, however they look.
    keeps_pending : bool
        Whether rows without a label are kept.
    """

    def __init__(
        self, table: RawTable, layout: Layout | None, options: FileOptions, request: Request
    ) -> None:
        self._table, self._layout, self._options, self._request = table, layout, options, request
        self._names, storing = _borrowed_names(layout, table), request.storing
        self.remarks: list[str] = []
        known_id = layout and layout.name_of("id")
        self.keeps_pending = bool(storing and (storing.id or known_id))
        target = self._find_target()
        self.sources = {name: name for name in table.names}
        if layout is not None:
            self.sources = self._matched(layout, target)
        self.label = target or self._remembered("label") or table.target
        self._kinds = self._overruled()
        self.declared, self.weight, self.id = False, None, self._remembered("id")
        shown = [self.id] if self.id and not request.labelled else []
        self.kept = list(dict.fromkeys([*shown, *map(self._find, request.keep)]))
        if request.labelled:
            self._check_target()
            self.weight = self._special("weight", request.weight, isinstance(options, ReadOptions))
            self.id = self._special("id", storing.id, True) if storing else None
        self.added = self._added()

    def _find(self, wanted: str) -> str:
        found = find_column(wanted, self._names, self._table.file)
        return self._table.names[self._names.index(found)]

    def _if_there(self, wanted: str) -> str | None:
        try:
            return self._find(wanted)
        except InputError:
            return None

    def _find_target(self) -> str | None:
        """A target that the layout knows may go by another name, and one may be still to come."""
        if (wanted := self._request.target) is None:
            return None
        known = self._layout and self._layout.named and self._layout.column(wanted)
        may_lack = self.keeps_pending or (known and known.kind == "label")
        return self._if_there(wanted) if may_lack else self._find(wanted)

    def _matched(self, layout: Layout, target: str | None) -> dict[str, str]:
        storing = self._request.storing
        sources = layout.match(self._table, target, storing.renamed if storing else ())
        missing = [column.name for column in layout.inputs if column.name not in sources]
        is_allowed = storing and storing.allow_missing and len(missing) < len(layout.inputs)
        if not missing or is_allowed or (self._table.sparse and all(map(_is_sparse, missing))):
            return sources
        hint = near_match(missing[0], set(self._table.names) - set(sources.values()))
        if not sources:
            hint = hint or " Pass --no-header if it has no header."
        elif storing:
            hint += " Pass --rename OLD=NEW if it has a new name, or else --allow-missing."
        plural = "s" * (len(missing) > 1)
        raise InputError(f"{self._table.file} lacks the column{plural} {listed(missing)}.{hint}")

    def _remembered(self, role: Role) -> str | None:
        name = self._layout.name_of(role) if self._layout else None
        return self.sources.get(name or "")

    def _source_of(self, wanted: str) -> str | None:
        """Find a column by the layout's names, in which case this file may lack it, or its own."""
        if self._layout and self._layout.named and (known := self._layout.column(wanted)):
            return self.sources.get(known.name)
        return self._find(wanted)

    def _overruled(self) -> dict[str, Role]:
        kinds: dict[str, Role] = {}
        for flag, kind in _FLAGS.items():
            for name in filter(None, map(self._source_of, getattr(self._options, flag, ()))):
                if kinds.setdefault(name, kind) != kind:
                    raise InputError(f"Column {name!r} is given two kinds; --{flag} is one.")
        return kinds

    def _inputs(self) -> list[str | None]:
        return [self.sources.get(c.name) for c in self._layout.inputs] if self._layout else []

    def _check_target(self) -> None:
        target, layout = self.label, self._layout
        earlier = layout is not None and any(c.remark for c in layout.columns if c.kind == "label")
        self._label_kind = self._kinds.pop(target or "", None)
        self.declared = self._request.task == "classification" and bool(self._label_kind or earlier)
        if target is None:
            self._check_may_lack_target()
        elif target in self._inputs() or (self._request.by and target in self.kept):
            used = (
                "the column given to --by" if target in self.kept else "one of the model's inputs"
            )
            raise InputError(f"{target!r} cannot hold the labels: it is {used}.")
        elif self._request.task == "regression" and self._label_kind not in (None, "number"):
            raise InputError(f"{target!r} holds the amounts, so it can only be read as numbers.")
        elif self._request.task == "classification" and self._label_kind not in (None, "category"):
            raise InputError(
                f"{target!r} holds the labels, so it can only be read as categories. "
                "To predict amounts, start a model with --task regression."
            )

    def _check_may_lack_target(self) -> None:
        table, layout = self._table, self._layout
        if (wanted := (layout.target if layout else None) or self._request.target) is None:
            last = table.names[-1] if table.named else -1
            raise InputError(f"Name the column of labels with --target, as in --target {last!r}.")
        hint = near_match(wanted, set(table.names) - set(self.sources.values() if layout else ()))
        lacks = f"{table.file} lacks the column of labels, {wanted!r}"
        if not self.keeps_pending or (hint and layout):
            raise InputError(f"{lacks}.{hint}")
        if layout and not layout.inputs:  # a file of nothing but outcomes
            raise InputError(f"{lacks}. Name it with --target.")
        self.remarks.append(f"{lacks}, so its rows wait for ringwise label.{hint}")

    def _special(self, role: Role, wanted: str | None, needed: bool) -> str | None:
        """Find the column of weights or of ids."""
        known, remembered = self._layout and self._layout.name_of(role), self._remembered(role)
        name = self._source_of(wanted) if wanted else remembered
        if known and not remembered and needed:
            hint = near_match(known, self._table.names)
            raise InputError(f"{self._table.file} lacks the column of {role}s, {known!r}.{hint}")
        if remembered and name != remembered:
            raise InputError(f"The model's {role}s are in the column {known!r}, not {wanted!r}.")
        if name is not None and name in self._inputs():
            raise InputError(
                f"{name!r} cannot hold the {role}s: the model learns from it. To end that, pass it "
                "to --drop as well."
            )
        if name and (
            self._kinds.pop(name, "unused") != "unused" or name in (self.label, self.weight)
        ):
            raise InputError(f"{name!r} cannot hold the {role}s: it has another use.")
        return name

    def _added(self) -> list[str]:
        """List the columns that become inputs with this file. Giving one a kind adds it too."""
        storing = self._request.storing
        asked = [*filter(None, map(self._if_there, storing.add if storing else ()))]
        if taken := [name for name in asked if name in (self.label, self.weight, self.id)]:
            raise InputError(f"{taken[0]!r} cannot be learned from: it has another use.")
        asked += [name for name, kind in self._kinds.items() if kind != "unused" and storing]
        inputs = self._inputs()
        return [name for name in self._table.names if name in asked and name not in inputs]

    def layout(self, piece: Piece) -> Layout:
        """Return the layout as this file leaves it, given its first rows."""
        layout = self._first(piece) if self._layout is None else self._amended(self._layout, piece)
        target = self.label or self._request.target
        if self._request.labelled and layout.target is None and layout.named:
            layout = layout.with_columns([Column(str(target), "label")])
        options = self._options
        return replace(layout, blank=options.blank, similar_labels=options.similar_labels)

    def _first(self, piece: Piece) -> Layout:
        table, options = self._table, self._options
        columns = tuple(self._new_column(name, piece) for name in table.names)
        if not any(column.is_input for column in columns):
            left_out = [f"{c.name!r} {c.remark}" for c in columns if c.kind == "unused"]
            why = "; ".join(left_out[:3]) + ". --number or --category keeps a column"
            why = why if left_out else "it has one column. Pass --separator if it should have more"
            raise InputError(f"{table.file} has nothing to learn from: {why}.")
        how = table.named, options.header, options.sheet, table.separator
        return Layout(columns, *how, task=self._request.task)

    def _new_column(self, name: str, piece: Piece) -> Column:
        cells, as_number = piece.column(name), Column(name, "number")
        if name == self.id:
            return Column(name, "id")
        if name == self.weight:
            return replace(spelled_as(as_number, cells), kind="weight")
        if name == self.label and self._request.task == "regression":
            return replace(spelled_as(as_number, cells, bool(self._label_kind)), kind="label")
        if name == self.label:
            return Column(name, "label", AS_ASKED if self.declared else "")
        if kind := self._kinds.get(name):
            return spelled_as(Column(name, kind, AS_ASKED), cells, ignore_unit=True)
        if self._request.by and name in self.kept and name not in self.added:
            return Column(name, "unused", "names the batches")
        return infer_column(name, cells, keep=name in self.added)

    def _amended(self, layout: Layout, piece: Piece) -> Layout:
        """Let options add columns and settle blank ones. They cannot change what is settled."""
        ours = {source: name for name, source in self.sources.items()}
        changed = []
        for column in layout.inputs:
            kind = self._kinds.get(self.sources.get(column.name, ""))
            if kind and kind != column.kind and (column.kind != "blank" or kind == "unused"):
                flag = "drop" if kind == "unused" else kind
                raise InputError(
                    f"The first learn settled column {column.name!r}: the model reads it as a "
                    f"{column.kind}. To change that, use ringwise rebuild --{flag}."
                )
            changed += [replace(column, kind=kind, remark=AS_ASKED)] if kind else []
        dropped = [name for name, kind in self._kinds.items() if kind == "unused"]
        new = [*self.added, *(name for name in dropped if name not in ours)]
        for role, name in ("weight", self.weight), ("id", self.id):
            new += [name] if name and not any(c.kind == role for c in layout.columns) else []
        for name in new:
            changed.append(replace(self._new_column(name, piece), name=ours.setdefault(name, name)))
        self.sources = {name: source for source, name in ours.items()}
        self._remark_on_new_columns()
        return layout.with_columns(changed)

    def _remark_on_new_columns(self) -> None:
        used = {*self.sources.values(), *self.kept, self.label}
        new = [name for name in self._table.names if name not in used]
        if new and isinstance(self._options, ReadOptions):
            self.remarks.append(
                f"{self._table.file}: ignored {listed(new)}, which the model does not have. To "
                f"learn from a new column, pass --add {new[0]!r}; or --drop, to hear no more of it."
            )


def _borrowed_names(layout: Layout | None, table: RawTable) -> list[str]:
    """Call the columns of a file without a header as the first file did, if they are as many."""
    if layout is None or table.named or not layout.named:
        return table.names
    every = [column.name for column in layout.columns]
    unlabelled = [name for name in every if name != layout.target]
    return next((n for n in (every, unlabelled) if len(n) == len(table.names)), table.names)


def _is_sparse(name: str) -> bool:
    return name.startswith("x") and name[1:].isdecimal()
