"""One column of a model's tables: its names, its role, its kind and how its cells are read."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, get_args

from ringwise.exceptions import InputError, require
from ringwise.tables.cells import Kind

Role = Literal["feature", "target", "weight", "id", "unused"]
#: The value of `Column.declared_by` for a flag such as --category, or for `change_columns`.
USER = "user"
#: The value of `Column.declared_by` for an entity column.
ENTITY = "entity_columns"
_MAX_DIGITS = 100_000
#: Such as 1.0 or 1,00. Exactly three zeros do not match, since they may mean thousands.
_WHOLE_WITH_ZEROS = re.compile(r"\+?(-?(?:0|[1-9]\d*))[.,](?:00?|0{4,})")


@dataclass(frozen=True)
class Column:
    """One column, as the model remembers it.

    Attributes
    ----------
    name : str
        The current name.
    role : {"feature", "target", "weight", "id", "unused"}
    kind : {"number", "category", "date", "text", "vector", "blank"}
        What the cells hold. A target is a "category" in classification and a "number" in
        regression.
    declared_by : str
        `USER`, or the name of the estimator's setting that fixed the kind, or that left the column
        out. It is empty if that was inferred from the data.
    rank : int
        Features are sorted by rank, and then by their position in the table. A feature that is
        added later has a higher rank, so that it comes last.
    aliases : tuple of str
        Other names that a table may use for the column.
    remark : str
        Why this kind or role was inferred, where that is not obvious.
    unit : str
        Text that follows the numbers and is ignored, such as "kg".
    sign : str
        The currency or percent sign of the numbers.
    date_order : {"dmy", "mdy"} or None
        Whether dates start with the day or the month, if their spelling leaves that open.
    digits : int
        The length to which codes are padded with leading zeros, or 0.
    verbatim : bool
        Whether codes contain a point, so that "250.0" and "250" are different categories.
    length : int
        How many numbers each cell of a vector column has.
    """

    name: str
    role: Role = "feature"
    kind: Kind = "blank"
    declared_by: str = ""
    rank: int = 0
    aliases: tuple[str, ...] = ()
    remark: str = ""
    unit: str = ""
    sign: str = ""
    date_order: str | None = None
    digits: int = 0
    verbatim: bool = False
    length: int = 0

    @property
    def is_feature(self) -> bool:
        """Whether the column is part of a `Table`. An id column is, if it is also an entity."""
        return self.role == "feature" or self.is_entity

    @property
    def is_entity(self) -> bool:
        """Whether the column says whose history a row's lag features describe."""
        return self.declared_by == ENTITY

    @property
    def is_optional(self) -> bool:
        """Whether a file may lack this feature. Earlier releases did not read such columns."""
        return self.kind in ("text", "vector") and not self.declared_by

    @property
    def explanation(self) -> str:
        """Why the column has its kind or role, in a few words for the user."""
        if self.is_entity:
            return "an entity, whose history is used"
        return "as asked" if self.declared_by == USER else self.remark

    def with_kind(self, kind: Kind, declared_by: str = "") -> "Column":
        """Set the kind. If it changes, the reading rules of the old kind are discarded."""
        if self.is_entity and kind != self.kind:
            raise InputError(f"Column {self.name!r} is an entity, so it cannot be read as {kind}s.")
        if self.is_entity:
            return self
        if (kind, declared_by) == (self.kind, self.declared_by):
            return self
        if kind == self.kind or {kind, self.kind} == {"category", "text"}:  # these are read alike
            return replace(self, kind=kind, declared_by=declared_by)
        return Column(self.name, self.role, kind, declared_by, self.rank, self.aliases)

    def with_role(self, role: Role, declared_by: str = "") -> "Column":
        """Give the column another role. It keeps only its names."""
        return Column(self.name, role, declared_by=declared_by, aliases=self.aliases)

    def as_entity(self, is_entity: bool = True) -> "Column":
        """Make the column an entity, which is read as categories, or end that."""
        if is_entity:
            return self.with_kind("category", ENTITY)
        return self.with_role("id") if self.role == "id" else replace(self, declared_by="")

    def spell(self, category: str) -> str:
        """Undo what a spreadsheet does to a code: it adds ".0", and drops leading zeros.

        >>> [Column("zip", digits=5).spell(code) for code in ("1001.0", "1001", "N1")]
        ['01001', '01001', 'N1']
        """
        if not category[-1].isdecimal():
            return category
        if not self.verbatim and (whole := _WHOLE_WITH_ZEROS.fullmatch(category)):
            category = whole[1]
        return category.zfill(self.digits) if category.isdecimal() else category

    def check(self) -> None:
        """Validate a stored column."""
        require(self.role in get_args(Role), "a column has an unknown role")
        require(self.kind in get_args(Kind), "a column has an unknown kind")
        require(self.digits in range(_MAX_DIGITS), "a column has codes of an impossible length")
        require(self.date_order in (None, "dmy", "mdy"), "a column has an unknown date order")


def folded(name: str) -> str:
    """Normalise a column's name, so that letter case, spaces and underscores do not matter."""
    return "".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


def by_folded_name(names: Iterable[str]) -> dict[str, list[str]]:
    """Group names that are the same once `folded`."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(folded(name), []).append(name)
    return groups
