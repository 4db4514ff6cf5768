"""What the user has said about columns. With the batches held, that decides the model's own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np

from ringwise.exceptions import InputError, near_match, require
from ringwise.tables.cells import Kind
from ringwise.tables.schema import Schema, chosen_columns


@dataclass(frozen=True)
class ColumnRules:
    """All names are the newest ones.

    Attributes
    ----------
    given : tuple of str
        Every column in the order in which it came, with the ids and those that are `dropped`.
    kinds : dict
        The kinds that were declared.
    codes, codes_from
        The columns that `categorical_features` meant, and that setting as text. It is looked up
        only when it changes, so that it outlasts a renamed or a dropped column.
    aliases : tuple of (str, str)
        Another name that a table may use, and the column that it means.
    """

    given: tuple[str, ...]
    kinds: dict[str, Kind] = field(default_factory=dict)
    codes: tuple[str, ...] = ()
    codes_from: str = "None"
    aliases: tuple[tuple[str, str], ...] = ()
    dropped: tuple[str, ...] = ()
    id_column: str | None = None

    def under(self, categorical: Any, id_column: str | int | None) -> "ColumnRules":
        """Take up the estimator's settings."""
        if isinstance(id_column, int | np.integer):
            (position,) = chosen_columns([id_column], self.given, "id_column")
            id_column = self.given[position]
        rules = replace(self, id_column=id_column)
        if (setting := str(np.asarray(categorical, object).tolist())) == self.codes_from:
            return rules
        places = () if categorical is None else chosen_columns(categorical, self.given)
        return replace(rules, codes=tuple(self.given[at] for at in places), codes_from=setting)

    def schema(self, of_batches: Sequence[Schema]) -> Schema:
        """Join the columns of some batches. One on whose kind they disagree holds categories."""
        found: dict[str, set[Kind]] = {}
        for own in dict.fromkeys(of_batches):
            for name, kind in zip(own.names, own.kinds, strict=True):
                found.setdefault(name, set()).update({kind} - {"blank"})
        if self.id_column in found:
            raise InputError(
                f"Column {self.id_column!r} cannot hold the ids, since the model learns from it. "
                "Drop it first."
            )
        declared: dict[str, Kind] = dict.fromkeys(self.codes, "category")
        declared |= self.kinds
        kinds: tuple[Kind, ...] = tuple(
            declared.get(name) or ("category" if len(seen) > 1 else next(iter(seen), "blank"))
            for name, seen in found.items()
        )
        given = () if self.given == tuple(found) else self.given
        return Schema(tuple(found), kinds, of_batches[0].named, self.aliases, given, self.id_column)

    def adding(self, names: Collection[str]) -> "ColumnRules":
        dropped = tuple(name for name in self.dropped if name not in names)
        return replace(self, given=tuple(dict.fromkeys((*self.given, *names))), dropped=dropped)

    def dropping(self, names: Collection[str]) -> "ColumnRules":
        return replace(
            self,
            kinds={name: kind for name, kind in self.kinds.items() if name not in names},
            codes=tuple(name for name in self.codes if name not in names),
            dropped=tuple(dict.fromkeys((*self.dropped, *names))),
        )

    def declaring(self, kinds: Mapping[str, Any]) -> "ColumnRules":
        for kind in kinds.values():
            if kind not in ("number", "category", "date"):
                raise InputError(f"A kind is 'number', 'category' or 'date', not {kind!r}.")
        return replace(self, kinds={**self.kinds, **kinds})

    def renaming(self, old: str, new: str) -> "ColumnRules":
        def now(name: str) -> str:
            return new if name == old else name

        aliases = {**{other: now(name) for other, name in self.aliases if other != new}, old: new}
        return replace(
            self,
            given=tuple(map(now, self.given)),
            kinds={now(name): kind for name, kind in self.kinds.items()},
            codes=tuple(map(now, self.codes)),
            aliases=tuple(aliases.items()),
        )

    def column(self, name: str, schema: Schema) -> str:
        """Find a column of the model by any of its names."""
        found = name if name in schema.names else dict(self.aliases).get(name)
        if found not in schema.names:
            raise InputError(f"The model has no column {name!r}.{near_match(name, schema.names)}")
        return str(found)

    def check(self) -> None:
        """Validate stored rules."""
        require(set(self.kinds.values()) <= set(get_args(Kind)), "a column has an unknown kind")
