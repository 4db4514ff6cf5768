"""The flags that shape a model, which `learn` and `backtest` share."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

from ringwise.cli.options import Columns, Settings
from ringwise.cli.settings import parse_settings
from ringwise.exceptions import InputError


@dataclass(frozen=True, kw_only=True)
class RebuildFlags:
    """The flags that `rebuild` takes too.

    Parameters
    ----------
    entity_columns
        A column that says whom a row is about, such as a customer or a store. The model then also
        learns from each entity's earlier batches. It may be the --id column. May be repeated.
    outcome_delay
        How many later batches arrive before a batch's outcomes do. By default none.
    horizon
        Train for rows that lie up to this many batches ahead. By default 1.
    increasing
        Guarantee that raising this column never lowers the prediction. For two classes, that is
        the probability of --positive, or else of the class that sorts last, such as 1 or yes. May
        be repeated.
    decreasing
        Guarantee that raising this column never raises the prediction. May be repeated.
    exposure_column
        With --task regression: a column to which counts or totals are proportional, such as the
        years that a policy was in force.
    """

    entity_columns: Annotated[Columns, Parameter(name="--entity")] = ()
    outcome_delay: Annotated[int | None, Parameter(metavar="N")] = None
    horizon: Annotated[int | None, Parameter(metavar="N")] = None
    increasing: Columns = ()
    decreasing: Columns = ()
    exposure_column: Annotated[str | None, Parameter(name="--exposure", metavar="COLUMN")] = None

    def changes(self) -> dict[str, Any]:
        """Return the estimator's parameters that these flags set."""
        if both := sorted({*self.increasing} & {*self.decreasing}):
            raise InputError(f"Column {both[0]!r} cannot be both --increasing and --decreasing.")
        signs = dict.fromkeys(self.increasing, 1) | dict.fromkeys(self.decreasing, -1)
        parameters: dict[str, Any] = {
            "monotonic_cst": signs,
            "exposure_column": self.exposure_column,
        }
        parameters |= {"outcome_delay": self.outcome_delay, "horizon": self.horizon}
        parameters["entity_columns"] = list(dict.fromkeys(self.entity_columns))
        return {name: value for name, value in parameters.items() if value not in (None, {}, [])}


@dataclass(frozen=True, kw_only=True)
class ModelFlags(RebuildFlags):
    """The flags of `learn` and `backtest`.

    Parameters
    ----------
    id_column
        A column that identifies rows. With it, rows can be erased, and can be learned before their
        labels are known. It is not used as a feature, unless it is also an --entity.
    """

    id_column: Annotated[str | None, Parameter(name="--id", metavar="COLUMN")] = None
    settings: Settings = ()

    def parameters(self, seed: int | None = None) -> dict[str, Any]:
        """Return the estimator's parameters that the flags set, except for `id_column`."""
        return parse_settings(self.settings, seed) | self.changes()


Shaping = Annotated[
    ModelFlags, Parameter(name="*", group=Group("The model", sort_key=0), show_default=False)
]
SHAPING = ModelFlags()
Rebuilding = Annotated[RebuildFlags, Parameter(name="*", show_default=False)]
REBUILDING = RebuildFlags()
