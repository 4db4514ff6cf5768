"""Which lag features a model has, what they are called, and how each is computed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ringwise.exceptions import require
from ringwise.kernels.rng import hash_rows
from ringwise.log.lags.running import NO_ENTITY, RunningMeans, Statistics
from ringwise.tables.cells import Kind, as_text
from ringwise.tables.table import Table
from ringwise.tables.targets import Target

OUTCOME_HALF_LIVES, COLUMN_HALF_LIVES = (2.0, 8.0), (4.0,)
#: The source of a feature that is not derived from one of the table's columns.
OUTCOME, DISTANCE = -1, -2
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
_NUMBER_STATISTICS = (
    "last {period}",
    "recent mean",
    "change from last {period}",
    "change from recent mean",
)


class LagFeature(NamedTuple):
    """`source` is the position of the column that it is derived from, `OUTCOME` or `DISTANCE`."""

    name: str
    source: int
    grows_with_distance: bool = False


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
        return Observed(self.keys[:, rows], self.series[rows])


@dataclass(frozen=True, eq=False)
class EntityState:
    """The running means of each group of entity columns, after some batch."""

    groups: tuple[RunningMeans, ...]

    def is_like(self, other: "EntityState") -> bool:
        """Tell whether both track the same number of series in each group."""
        ours, theirs = ([means.weights.shape[1:] for means in s.groups] for s in (self, other))
        return ours == theirs


class Sources(NamedTuple):
    """The states from which the features of rows at one time and distance are read.

    Attributes
    ----------
    columns, outcomes : EntityState
        The latest states that were known.
    year_before : EntityState
        The outcomes up to `time_a_year_before`.
    year_before_outcomes : EntityState
        The outcomes that were known a year before those of `outcomes`.
    distance : int
        How many periods the rows lie after the newest batch that was known.
    """

    time: int
    time_a_year_before: int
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
    """

    kinds: tuple[Kind, ...]
    entities: tuple[int, ...]
    classes: tuple[str, ...] | None
    delay: int = 0
    horizon: int = 1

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
    def sources(self) -> np.ndarray:
        """The `LagFeature.source` of each feature."""
        return np.array([each.source for each in self.features([""] * len(self.kinds))], np.intp)

    @property
    def grows_with_distance(self) -> np.ndarray:
        """A mask, over columns and features, of those that reveal a forecast's distance."""
        features = self.features([""] * len(self.kinds))
        marks = [self.horizon > 1 and each.grows_with_distance for each in features]
        return np.array([False] * len(self.kinds) + marks)

    @property
    def n_outcomes(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    def features(self, names: Sequence[str], period: str = "batch") -> list[LagFeature]:
        """List the features in the order of their columns. `period` is a word such as "month"."""
        periods = "batches" if period == "batch" else f"{period}s"
        outcomes = ["outcome"] if self.classes is None else [f"share of {c}" for c in self.classes]
        features = []
        for group in self.groups:
            entity = " and ".join(names[column] for column in group)
            by = f" by {entity}" if len(self.groups) > 1 else ""
            own = [f"{name}{by}, {what}" for what in _OUTCOME_STATISTICS for name in outcomes]
            features += [LagFeature(name, OUTCOME) for name in own]
            features.append(LagFeature(f"{entity}, {periods} since last seen", OUTCOME, True))
            features.append(LagFeature(f"{entity}, recent number of rows", OUTCOME))
        for what in _NUMBER_STATISTICS:
            what = what.format(period=period)
            features += [LagFeature(f"{names[j]}, {what}", j) for j in self.numbers]
        for column in self.categories:
            features.append(LagFeature(f"{names[column]}, changed since last {period}", column))
        return features + [LagFeature(f"{periods} ahead", DISTANCE, True)] * (self.horizon > 1)

    def observe(self, table: Table) -> Observed:
        """Hash the entities of a table, and gather the columns whose history is tracked."""
        hashed = [*self.entities, *self.categories]
        part = Table(table.values.take(hashed, 1), tuple(table.levels[j] for j in hashed))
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
        self, state: EntityState, time: int, rows: Observed, target: Target
    ) -> EntityState:
        """Add the labelled rows of a batch to the state of the outcomes."""
        series, weights = self._outcomes(target), target.each_weight * target.is_known
        pairs = zip(state.groups, rows.keys, strict=True)
        return EntityState(
            tuple(means.updated(time, keys, series, weights) for means, keys in pairs)
        )

    def compute(self, rows: Observed, sources: Sources) -> np.ndarray:
        """Return the features of rows, with shape (n_rows, n_features), as float32."""
        parts, of_columns = list[np.ndarray](), list[np.ndarray]()
        for group, keys in enumerate(rows.keys):
            own = sources.columns.groups[group].lookup(keys)
            parts += [*_of_outcomes(keys, group, sources), sources.time - own.seen, own.n_rows]
            of_columns = of_columns or self._of_columns(rows.series, own)
        distance = np.full((len(rows.series), int(self.horizon > 1)), sources.distance, np.float32)
        return np.concatenate([*parts, *of_columns, distance], axis=1)

    def _of_columns(self, series: np.ndarray, earlier: Statistics) -> list[np.ndarray]:
        n_numbers, changes = len(self.numbers), series - earlier.last
        last, mean = earlier.last[:, :n_numbers], earlier.means[:, 0, :n_numbers]
        has_changed = np.minimum(np.abs(changes[:, n_numbers:]), 1)
        return [last, mean, changes[:, :n_numbers], series[:, :n_numbers] - mean, has_changed]

    def _outcomes(self, target: Target) -> np.ndarray:
        if self.classes is None:
            return target.y[:, None]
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
        fits = all(0 <= column < len(self.kinds) for column in self.entities)
        require(fits and self.delay >= 0 and self.horizon >= 1, "its lag features are malformed")


def _of_outcomes(keys: np.ndarray, group: int, sources: Sources) -> list[np.ndarray]:
    """Return the columns that `_OUTCOME_STATISTICS` names."""
    known, then = (s.groups[group].lookup(keys) for s in (sources.outcomes, sources.year_before))
    recent, long_term = known.means[:, 0], known.means[:, 1]
    a_year_before = np.where(then.seen == sources.time_a_year_before, then.last, np.nan)
    recent_then = sources.year_before_outcomes.groups[group].lookup(keys).means[:, 0]
    seasonal = _seasonal_forecast(recent, a_year_before, recent_then)
    return [known.last, recent, long_term, known.last - recent, a_year_before, seasonal]


def _seasonal_forecast(level: np.ndarray, then: np.ndarray, level_then: np.ndarray) -> np.ndarray:
    """Scale the value of a year before by how much the level has grown since, at most tenfold."""
    growth = np.ones_like(level)
    np.divide(
        level,
        np.maximum(level_then, level / 10),
        out=growth,
        where=np.minimum(level, level_then) > 0,
    )
    return then * growth
