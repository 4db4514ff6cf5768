"""Constraints on how a prediction depends on a column: monotonicity and exposure."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ringwise.exceptions import InputError, near_match, require
from ringwise.tables.cells import as_text, listed
from ringwise.tables.columns import USER, Column
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table


@dataclass(frozen=True)
class Constraints:
    """The constrained features, as positions among the columns of a `Table`.

    Attributes
    ----------
    increasing, decreasing : tuple of int
        Raising one of these columns never lowers, or never raises, the prediction.
    exposure : int or None
        The prediction is proportional to this column.
    of_class : str or None
        The class whose probability is monotone, as text. None means the second of two classes.
    """

    increasing: tuple[int, ...] = ()
    decreasing: tuple[int, ...] = ()
    exposure: int | None = None
    of_class: str | None = None

    def __bool__(self) -> bool:
        return bool(self.columns)

    @property
    def monotone(self) -> tuple[int, ...]:
        return self.increasing + self.decreasing

    @property
    def columns(self) -> tuple[int, ...]:
        """All constrained columns."""
        return self.monotone if self.exposure is None else (*self.monotone, self.exposure)

    def signs(self, classes: np.ndarray) -> dict[int, int]:
        """Map each monotone column to 1 or -1, for a regression or for the second of `classes`."""
        sign = -1 if list(map(as_text, classes[:1].tolist())) == [self.of_class] else 1
        return dict.fromkeys(self.increasing, sign) | dict.fromkeys(self.decreasing, -sign)

    def by_name(self, schema: Schema) -> dict[str, str]:
        """Map the name of each constrained column to "increasing", "decreasing" or "exposure"."""
        words = dict.fromkeys(self.increasing, "increasing")
        words |= dict.fromkeys(self.decreasing, "decreasing")
        return {schema.names[j]: words.get(j, "exposure") for j in sorted(self.columns)}

    def monotone_class(self, classes: np.ndarray) -> str | None:
        """Return the class whose probability is monotone, or None if there is none yet."""
        second = as_text(classes.tolist()[1]) if len(classes) > 1 else None
        return (self.of_class or second) if self.monotone else None

    def sentences(self, schema: Schema, classes: np.ndarray) -> list[str]:
        """State each constraint in words."""
        label = self.monotone_class(classes)
        subject = "the prediction" if label is None else f"the probability of {label!r}"
        wording = {
            "increasing": "Raising {!r} never lowers {}.",
            "decreasing": "Raising {!r} never raises {}.",
            "exposure": "Doubling the exposure {!r} doubles {}.",
        }
        return [wording[word].format(name, subject) for name, word in self.by_name(schema).items()]

    def exposures(self, table: Table) -> np.ndarray:
        """Return each row's exposure. It is 1 if there is no exposure column, or if it is blank."""
        if self.exposure is None:
            return np.ones(len(table))
        return np.nan_to_num(table.values[:, self.exposure], nan=1.0)

    def times_exposure(self, rates: np.ndarray, table: Table) -> np.ndarray:
        """Turn rates, of shape (n_rows, n_columns), into totals. Without an exposure, keep them."""
        return rates if self.exposure is None else rates * self.exposures(table)[:, None]

    def check_exposures(
        self, table: Table, schema: Schema, totals: Any = 0, first_row: int = 0
    ) -> None:
        """Refuse an exposure that is blank or negative, or that is 0 where a total is not."""
        if self.exposure is None:
            return
        name, exposures = schema.names[self.exposure], table.values[:, self.exposure]
        if len(wrong := np.flatnonzero(~(exposures >= 0))):
            value = "blank" if np.isnan(exposures[wrong[0]]) else f"{exposures[wrong[0]]:g}"
            raise InputError(
                f"The exposure {name!r} is {value} in {_rows(first_row + wrong)}. Every row needs "
                "an exposure of 0 or more. An exposure of 1 gives the prediction per unit."
            )
        if len(wrong := np.flatnonzero((exposures == 0) & (np.abs(totals) > 0))):
            raise InputError(
                f"The exposure {name!r} is 0 in {_rows(wrong)}, but the target is not. Correct "
                "the exposure, or leave such rows out."
            )

    def check_classes(self, classes: np.ndarray) -> None:
        """Refuse classes to which monotone constraints cannot apply."""
        labels = list(map(as_text, classes.tolist()))
        if self.monotone and len(labels) > 2:
            raise InputError(
                f"Monotone constraints need two classes or an amount, but there are {len(labels)} "
                f"classes: {listed(labels)}."
            )
        if len(labels) == 2 and self.of_class not in (None, *labels):
            raise InputError(
                f"The monotone constraints refer to the class {self.of_class!r}, but the classes "
                f"are {listed(labels)}."
            )

    def check(self) -> None:
        """Validate stored constraints."""
        require(all(type(j) is int and j >= 0 for j in self.columns), "a constraint is malformed")


UNCONSTRAINED = Constraints()


class ConstraintOptions(NamedTuple):
    """The parameters `monotonic_cst`, `monotonic_class` and `exposure_column`.

    `refused` names a monotone setting of the user's own estimator that the model cannot guarantee.
    """

    monotonic_cst: Any = None
    monotonic_class: Any = None
    exposure_column: Any = None
    refused: str | None = None

    @property
    def is_monotone(self) -> bool:
        """Whether any column is given a direction."""
        given = self.monotonic_cst
        return any(np.asarray(list(given.values()) if isinstance(given, Mapping) else given).flat)

    def on(self, schema: Schema) -> Constraints:
        """Find the columns that the parameters name, and check their kinds."""
        signs, exposure = _monotone_signs(schema, self.monotonic_cst), None
        if self.exposure_column is not None:
            column = _column(schema, self.exposure_column, "use as the exposure")
            exposure = _position(schema, column, "the exposure", ("number",))
            if signs.pop(exposure, 0):
                raise InputError(
                    f"Column {column.name!r} is the exposure, so the prediction is proportional to "
                    "it. It cannot have a monotone constraint as well."
                )
        increasing, decreasing = (sorted(j for j in signs if signs[j] == s) for s in (1, -1))
        is_named = signs and self.monotonic_class is not None
        of_class = as_text(self.monotonic_class) if is_named else None
        return Constraints(tuple(increasing), tuple(decreasing), exposure, of_class)


NO_CONSTRAINTS = ConstraintOptions()


def _rows(positions: np.ndarray) -> str:
    more = f" and in {len(positions) - 1:,} more" * (len(positions) > 1)
    return f"row {positions[0] + 1:,} (counting from 1){more}"


def _monotone_signs(schema: Schema, monotonic_cst: Any) -> dict[int, int]:
    """Map the position of each monotone feature to 1 or -1."""
    signs: dict[int, int] = {}
    for key, sign in _as_mapping(schema, monotonic_cst).items():
        if not isinstance(sign, Real) or sign not in (-1, 0, 1):
            raise InputError(f"monotonic_cst must be 1, 0 or -1 for {key!r}, not {sign!r}.")
        column = _column(schema, key, "constrain")
        if not sign or (column.role, column.declared_by) == ("unused", USER):
            continue
        position = _position(schema, column, "monotone", ("number", "date"))
        if signs.setdefault(position, int(float(sign))) != sign:
            raise InputError(f"Column {column.name!r} cannot be both increasing and decreasing.")
    return signs


def _as_mapping(schema: Schema, monotonic_cst: Any) -> Mapping[Any, Any]:
    """A sequence has a value for each column of `X`, or for each one that is a feature."""
    if monotonic_cst is None or isinstance(monotonic_cst, Mapping):
        return monotonic_cst or {}
    for names in (schema.array_names, schema.names):
        if np.shape(monotonic_cst) == (len(names),):
            return dict(zip(names, monotonic_cst, strict=True))
    raise InputError(
        f"monotonic_cst must be a dict such as {{{schema.names[0]!r}: 1}}, or have one value for "
        f"each of the {len(schema.array_names)} columns of X. It is {monotonic_cst!r}."
    )


def _column(schema: Schema, key: Any, purpose: str) -> Column:
    """Find a column by its name, or by its position in `X`."""
    names = schema.array_names
    is_position = isinstance(key, Integral) and not isinstance(key, bool)
    column = None if is_position and not schema.named else schema.column(str(key))
    if column is None and is_position and int(key) in range(-len(names), len(names)):
        column = schema.column(names[key])
    if column is None:
        raise InputError(f"There is no column {key!r} to {purpose}.{near_match(str(key), names)}")
    return column


def _position(schema: Schema, column: Column, what: str, kinds: tuple[str, ...]) -> int:
    """Return a column's position among the features, if it can be `what`."""
    if column.is_feature and column.kind in (*kinds, "blank"):
        return schema.names.index(column.name)
    if column.is_feature:
        why = f"it is read as {column.kind!r}, and must hold {'s or '.join(kinds)}s"
    elif column.role == "unused":
        why = "it is left out of the model"
    else:
        why = f"it is the model's {column.role}"
    if column.remark and column.role in ("feature", "unused") and schema.from_file:
        why += f" ({column.remark}). To read it as numbers, pass --number"
    raise InputError(f"Column {column.name!r} cannot be {what}: {why}.")
