"""Which lag features a model has, what they are called, and how each is computed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ringwise.exceptions import require
from ringwise.kernels.lags import column_features, entity_features
from ringwise.kernels.rng import hash_rows
from ringwise.log.lags.running import NO_ENTITY, RunningMeans
from ringwise.tables.cells import Kind, as_text
from ringwise.tables.table import Table
from ringwise.tables.targets import Target

OUTCOME_HALF_LIVES, COLUMN_HALF_LIVES = (2.0, 8.0), (4.0,)
#: Larger numbers are clipped, so that their differences stay finite in float32.
_LARGEST = 1e37
_OUTCOME_STATISTICS = (
    "last known value",
    "recent mean",
    "long-term mean",
    "last value less recent mean",
    "a year before",
    "seasonal forecast",
)
Family = Literal["outcome", "presence", "past", "change", "distance"]
_NUMBER_STATISTICS: dict[str, Family] = {
    "last {period}": "past",
    "recent mean": "past",
    "change from last {period}": "change",
    "change from recent mean": "change",
}


class LagFeature(NamedTuple):
    """One lag feature.

    Attributes
    ----------
    family : str
        What it describes: an entity's "outcome" or its "presence", a column's "past" values or its
        "change" in this row, or the "distance" of a forecast.
    column : int
        The position of the column or the entity that it describes. It is -1 for the distance.
    """

    name: str
    family: Family
    column: int


class Observed(NamedTuple):
    """What lag features need from some rows of a table.

    Attributes
    ----------
    keys : ndarray of shape (n_groups, n_rows), uint64
        A hash of each row's entity.
    series : ndarray of shape (n_rows, n_numbers + n_categories), float32
        The numbers, and a short hash of each category.
    """

    keys: np.ndarray
    series: np.ndarray

    def take(self, rows: np.ndarray) -> "Observed":
        return Observed(self.keys.take(rows, 1), self.series[rows])


@dataclass(frozen=True, eq=False)
class EntityState:
    """The running means of each group of entity columns, after some batch."""

    groups: tuple[RunningMeans, ...]

    def is_like(self, other: "EntityState") -> bool:
        """Tell whether both track the same number of series in each group."""
        ours, theirs = ([means.weights.shape[1:] for means in s.groups] for s in (self, other))
        return ours == theirs

    def check(self) -> None:
        """Validate a stored state."""
        require(all(isinstance(each, RunningMeans) for each in self.groups), "lags are malformed")


class Sources(NamedTuple):
    """The states from which the features of rows at one time and distance are read.

    Attributes
    ----------
    columns, outcomes : EntityState
        The latest states that were known.
    year_before : EntityState
        The outcomes up to `season` periods before `time`.
    year_before_outcomes : EntityState
        The outcomes that were known a year before those of `outcomes`.
    distance : int
        How many periods the rows lie after the newest batch that was known.
    """

    time: int
    season: int
    distance: int
    columns: EntityState
    outcomes: EntityState
    year_before: EntityState
    year_before_outcomes: EntityState


@dataclass(frozen=True)
class LagLayout:
    """The lag features of a table with these `kinds` of columns.

    Attributes
    ----------
    entities : tuple of int
        The positions of the entity columns.
    classes : tuple of str, or None
        The classes whose shares are tracked, as text. None for regression.
    delay : int
        How many periods pass before a batch's outcomes are known.
    horizon : int
        The furthest distance that the model is trained for.
    exposure : int or None
        The position of a column by which outcomes are divided, so that their lags are rates.
    """

    kinds: tuple[Kind, ...]
    entities: tuple[int, ...]
    classes: tuple[str, ...] | None
    delay: int = 0
    horizon: int = 1
    exposure: int | None = None

    @cached_property
    def groups(self) -> list[tuple[int, ...]]:
        """All entity columns together, and then each alone."""
        alone: list[tuple[int, ...]] = [(column,) for column in self.entities]
        return [self.entities, *alone] if len(alone) > 1 else alone

    @cached_property
    def numbers(self) -> list[int]:
        return self._tracked("number")

    @cached_property
    def categories(self) -> list[int]:
        return self._tracked("category")

    @cached_property
    def dates(self) -> list[int]:
        return [column for column, kind in enumerate(self.kinds) if kind == "date"]

    @cached_property
    def features(self) -> list[LagFeature]:
        """The features in the order of their columns. `named` gives them their names."""
        return self.named([""] * len(self.kinds))

    def mask(self, *families: Family) -> np.ndarray:
        """Mark the features of some families, among the table's columns and then the features."""
        marks = [feature.family in families for feature in self.features]
        return np.array([False] * len(self.kinds) + marks)

    @cached_property
    def owners(self) -> np.ndarray:
        """The position of each of the table's columns, and then each `LagFeature.column`."""
        return np.array([*range(len(self.kinds)), *(each.column for each in self.features)])

    def rising_with(self, columns: tuple[int, ...]) -> tuple[int, ...]:
        """Return some columns of numbers, followed by the features that rise when they do."""
        changes = np.flatnonzero(self.mask("change") & np.isin(self.owners, columns))
        return *columns, *changes.tolist()

    @property
    def n_outcomes(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    def named(
        self, names: Sequence[str], target: str = "outcome", period: str = "batch"
    ) -> list[LagFeature]:
        """List the features, given the names of the columns, of the target and of a period."""
        periods = "batches" if period == "batch" else f"{period}s"
        outcomes = [target] if self.classes is None else [f"share of {c}" for c in self.classes]
        features = []
        for group in self.groups:
            entity = " and ".join(names[column] for column in group)
            by = f" by {entity}" if len(self.groups) > 1 else ""
            own = [f"{name}{by}, {what}" for what in _OUTCOME_STATISTICS for name in outcomes]
            features += [LagFeature(name, "outcome", group[0]) for name in own]
            for what in (f"{periods} since last seen", "recent number of rows"):
                features.append(LagFeature(f"{entity}, {what}", "presence", group[0]))
        for what, family in _NUMBER_STATISTICS.items():
            what = what.format(period=period)
            features += [LagFeature(f"{names[j]}, {what}", family, j) for j in self.numbers]
        for j in self.categories:
            features.append(LagFeature(f"{names[j]}, changed since last {period}", "change", j))
        return features + [LagFeature(f"{periods} ahead", "distance", -1)] * (self.horizon > 1)

    def observe(self, table: Table) -> Observed:
        """Hash the entities of a table, and gather the columns whose history is tracked."""
        hashed = [*self.entities, *self.categories]
        levels = [_plain_ids(table.levels[j]) for j in self.entities]
        levels += [table.levels[j] for j in self.categories]
        part = Table(table.values.take(hashed, 1), tuple(levels))
        bits, is_blank = part.portable_bits(), np.isnan(part.values)
        keys = np.empty((len(self.groups), len(table)), np.uint64)
        for own, places in zip(keys, self._group_places, strict=True):
            own[:] = hash_rows(np.ascontiguousarray(bits[:, places]), np.uint64(0))
            own[is_blank[:, places].all(axis=1)] = NO_ENTITY
        n_entities, n_numbers = len(self.entities), len(self.numbers)
        series = np.empty((len(table), n_numbers + len(self.categories)), np.float32)
        series[:, :n_numbers] = table.values.take(self.numbers, 1).clip(-_LARGEST, _LARGEST)
        series[:, n_numbers:] = bits[:, n_entities:] >> np.uint64(40)  # exact in float32
        return Observed(keys, series)

    @cached_property
    def no_columns(self) -> EntityState:
        """The state of the columns before the first batch. Only the first group tracks any."""
        widths = [len(self.numbers) + len(self.categories), *[0] * len(self.groups)]
        empty = (RunningMeans.empty(COLUMN_HALF_LIVES, n) for n in widths[: len(self.groups)])
        return EntityState(tuple(empty))

    @cached_property
    def no_outcomes(self) -> EntityState:
        """The state of the outcomes before the first batch."""
        empty = RunningMeans.empty(OUTCOME_HALF_LIVES, self.n_outcomes)
        return EntityState((empty,) * len(self.groups))

    def with_columns(self, state: EntityState, time: int, rows: Observed) -> EntityState:
        """Add all rows of a batch to the state of the columns."""
        ones = np.ones(len(rows.series))
        return EntityState(
            tuple(
                means.updated(time, keys, rows.series[:, : means.n_series], ones)
                for means, keys in zip(state.groups, rows.keys, strict=True)
            )
        )

    def with_outcomes(
        self, state: EntityState, time: int, rows: Observed, table: Table, target: Target
    ) -> EntityState:
        """Add the labelled rows of a batch to the state of the outcomes."""
        series, weights = self._outcomes(target), target.each_weight * target.is_known
        if self.exposure is not None:
            exposures = table.values[:, self.exposure]
            series = series / np.where(exposures > 0, exposures, 1)[:, None]
            weights = weights * exposures
        pairs = zip(state.groups, rows.keys, strict=True)
        return EntityState(
            tuple(means.updated(time, keys, series, weights) for means, keys in pairs)
        )

    def compute(self, rows: Observed, sources: Sources) -> np.ndarray:
        """Return the features of rows, with shape (n_rows, n_features), as float32."""
        features = np.empty((len(rows.series), len(self.features)), np.float32)
        start, (time, season, distance, *states) = 0, sources
        for group, keys in enumerate(rows.keys):
            own = tuple(state.groups[group].arrays for state in states)
            entity_features(keys, own, time, season, features, start)
            start += len(_OUTCOME_STATISTICS) * self.n_outcomes + 2
        if rows.series.size:
            state = sources.columns.groups[0].arrays
            column_features(rows.keys[0], rows.series, state, len(self.numbers), features, start)
        if self.horizon > 1:
            features[:, -1] = distance
        return features

    def _outcomes(self, target: Target) -> np.ndarray:
        if self.classes is None:
            return target.y[:, None].clip(-_LARGEST, _LARGEST)
        labels = [as_text(label) for label in target.classes.tolist()]
        codes = [labels.index(name) if name in labels else len(labels) for name in self.classes]
        return (target.y[:, None] == codes).astype(np.float32)

    def _tracked(self, wanted: Kind) -> list[int]:
        columns = enumerate(self.kinds if self.entities else ())
        return [j for j, kind in columns if kind == wanted and j not in self.entities]

    @cached_property
    def _group_places(self) -> list[slice]:
        """Where each group's columns are among the entity columns."""
        starts = [self.entities.index(group[0]) for group in self.groups]
        return [slice(at, at + len(group)) for at, group in zip(starts, self.groups, strict=True)]

    def check(self) -> None:
        """Validate a stored layout."""
        fits = all(0 <= column < len(self.kinds) for column in (*self.entities, self.exposure or 0))
        require(fits and self.delay >= 0 and self.horizon >= 1, "its lag features are malformed")


def _plain_ids(names: Sequence[str]) -> tuple[str, ...]:
    """Drop the ".0" that an id gets when it passes through a column of floats.

    >>> _plain_ids(["1005.0", "1005", "v1.0"])
    ('1005', '1005', 'v1.0')
    """
    return tuple(n[:-2] if n.endswith(".0") and n[:-2].isdecimal() else n for n in names)
