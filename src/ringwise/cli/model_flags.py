"""The flags that shape a model, which `learn` and `backtest` share."""

from dataclasses import dataclass, fields
from typing import Annotated, Any

from cyclopts import Group, Parameter

from ringwise.cli.options import Columns, Settings
from ringwise.cli.settings import parse_settings
from ringwise.exceptions import InputError


@dataclass(frozen=True, kw_only=True)
class ConstraintFlags:
    """The flags that `rebuild` takes too.

    Parameters
    ----------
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

    increasing: Columns = ()
    decreasing: Columns = ()
    exposure_column: Annotated[str | None, Parameter(name="--exposure", metavar="COLUMN")] = None

    def constraints(self) -> dict[str, Any]:
        """Return the estimator's parameters that these flags set."""
        if both := sorted({*self.increasing} & {*self.decreasing}):
            raise InputError(f"Column {both[0]!r} cannot be both --increasing and --decreasing.")
        signs = dict.fromkeys(self.increasing, 1) | dict.fromkeys(self.decreasing, -1)
        parameters = {"monotonic_cst": signs, "exposure_column": self.exposure_column}
        return {name: value for name, value in parameters.items() if value not in (None, {})}


@dataclass(frozen=True, kw_only=True)
class ModelFlags(ConstraintFlags):
    """Each field after `settings` is named like the estimator's parameter that it sets.

    Parameters
    ----------
    id_column
        A column that identifies rows. With it, rows can be erased, and can be learned before their
        labels are known. It is not used as a feature.
    """

    id_column: Annotated[str | None, Parameter(name="--id", metavar="COLUMN")] = None
    settings: Settings = ()

    def parameters(self, seed: int | None = None) -> dict[str, Any]:
        """Return the estimator's parameters that the flags set, except for `id_column`."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        for name in ("id_column", "settings", *(field.name for field in fields(ConstraintFlags))):
            del values[name]
        given = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in values.items()
            if value not in (None, ())
        }
        return parse_settings(self.settings, seed) | given | self.constraints()


Shaping = Annotated[
    ModelFlags, Parameter(name="*", group=Group("The model", sort_key=0), show_default=False)
]
SHAPING = ModelFlags()
Constraining = Annotated[ConstraintFlags, Parameter(name="*", show_default=False)]
CONSTRAINING = ConstraintFlags()
