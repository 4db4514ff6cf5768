"""The options of `score` and `report` that ask for segments and for a champion."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from ringwise.cli.options import Ahead


@dataclass(frozen=True, kw_only=True)
class ValidationFlags:
    """Options that divide labelled rows into segments, and that name a champion.

    Parameters
    ----------
    by
        Also score each value of this column, which the model need not use. May be repeated.
    bins
        Cut the numbers and dates of --by into this many ranges with about equally many rows.
    against
        Compare with the model in this folder, the champion.
    against_column
        Compare with another system, whose predictions, scores or classes are in this column.
    """

    by: Annotated[tuple[str, ...], Parameter(metavar="COLUMN")] = ()
    bins: Annotated[int | None, Parameter(metavar="N")] = None
    against: Annotated[Path | None, Parameter(metavar="MODEL")] = None
    against_column: Annotated[str | None, Parameter(metavar="COLUMN")] = None
    ahead: Annotated[Ahead, Parameter(group="Parameters")] = None

    @property
    def has_champion(self) -> bool:
        return self.against is not None or self.against_column is not None


Validating = Annotated[
    ValidationFlags,
    Parameter(name="*", group=Group("Segments and champion", sort_key=-1), show_default=False),
]
NO_VALIDATION = ValidationFlags()
