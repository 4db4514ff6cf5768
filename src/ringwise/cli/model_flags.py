"""The flags that shape a model, which `learn` and `backtest` share."""

from dataclasses import dataclass, fields
from typing import Annotated, Any

from cyclopts import Group, Parameter

from ringwise.cli.options import Settings
from ringwise.cli.settings import parse_settings


@dataclass(frozen=True, kw_only=True)
class ModelFlags:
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
        del values["id_column"], values["settings"]
        given = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in values.items()
            if value not in (None, ())
        }
        return parse_settings(self.settings, seed) | given


Shaping = Annotated[
    ModelFlags, Parameter(name="*", group=Group("The model", sort_key=0), show_default=False)
]
SHAPING = ModelFlags()
