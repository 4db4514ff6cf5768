"""A model's predictions for labelled rows, and every figure that is derived from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ringwise.exceptions import option
from ringwise.inspection.checking import CHECKED_ROWS
from ringwise.inspection.decisions import Goal, Threshold, flagged_class, with_rule
from ringwise.inspection.sample import Sample
from ringwise.inspection.scoring import Scorer
from ringwise.inspection.validation.champion import Champion
from ringwise.inspection.validation.figures import ScoredRows
from ringwise.inspection.validation.segments import Segment
from ringwise.metrics.base import Metric
from ringwise.metrics.intervals import Interval, ratio_of_shares
from ringwise.model.model import Model
from ringwise.tables.cells import as_text
from ringwise.tables.labels import class_positions
from ringwise.tables.table import Table

_FLAG_RATIO = Metric("ratio to the highest", "ratio", ratio_of_shares, 0)
_SEGMENT_TYPES = {"column": pl.String, "value": pl.String, "rows": pl.Int64}


class Line(NamedTuple):
    """The figures of one segment. A figure that its rows cannot give is None."""

    segment: Segment
    too_small: bool
    figures: dict[str, Interval | None]

    def record(self) -> dict[str, Any]:
        """Return the values first, and then the ends of their intervals."""
        found = {name: each or (None,) * 3 for name, each in self.figures.items()}
        ends = {
            f"{name}_{end}": each[at]
            for name, each in found.items()
            for at, end in ((1, "low"), (2, "high"))
        }
        values = {name: each[0] for name, each in found.items()}
        return _described(self.segment) | values | {"too_small": self.too_small} | ends


class Difference(NamedTuple):
    """A figure of the model and of the champion on one segment, and their paired difference."""

    segment: Segment
    too_small: bool
    metric: str
    model: float
    champion: float
    difference: Interval
    better: str | None

    def record(self) -> dict[str, Any]:
        own = {"metric": self.metric, "model": self.model, "champion": self.champion}
        own |= dict(zip(("difference", "low", "high"), self.difference, strict=True))
        return _described(self.segment) | own | {"better": self.better, "too_small": self.too_small}


class HeadToHead(NamedTuple):
    """What `evaluate_against` found.

    Attributes
    ----------
    differences : polars.DataFrame
        A line for each `metric` on all rows, where `column` is null, and then on each segment. It
        has the figures of the `model` and of the `champion`, and their `difference` with its
        paired 95% confidence interval from `low` to `high`. `better` is "model" or "champion" if
        that interval excludes 0, and is null otherwise. `too_small` marks a segment that has too
        few rows to judge.
    disagreements : polars.DataFrame
        The rows on which the two decide differently: the `row`'s position and true `label`, the
        model's `prediction` and `score`, and the `champion_prediction` and `champion_score`. For
        regression it is empty.
    description : str
        What the champion is, and how its decisions were made.
    """

    differences: pl.DataFrame
    disagreements: pl.DataFrame
    description: str


@dataclass(frozen=True, eq=False)
class Validation:
    """A model's `scored` rows, their `segments`, and any `champion`'s predictions for them.

    `threshold` is the one that met the `goal`, unless the goal is to flag the top rows. `sample`
    holds some of the rows. `warnings` name the tables whose rows the model has learned.
    """

    model: Model
    scored: ScoredRows
    goal: Goal | None
    threshold: Threshold | None
    segments: list[Segment]
    sample: Table
    warnings: list[str]
    champion: Champion | None = None

    @classmethod
    def of(
        cls,
        model: Model,
        scorers: Sequence[tuple[str, Scorer]],
        segments: list[Segment],
        goal: Goal | None,
        positive: Any,
    ) -> "Validation":
        """Make the decisions that `goal` asks for. Without one, the most probable class wins.

        `scorers` has the name of each table, and the scorer that was given its rows.
        """
        predictions = model.task.joined([scorer.predictions(name) for name, scorer in scorers])
        exposure = None
        if model.constraints.exposure is not None:
            exposure = np.concatenate([part for _, scorer in scorers for part in scorer.exposures])
        sample = Sample.join((each.sample for _, each in scorers if each.sample), CHECKED_ROWS)
        warnings = [scorer.warning for _, scorer in scorers if scorer.warning]
        label = flagged_class(model, positive) if goal else model.class_of_interest(positive)
        predictions, threshold = with_rule(model, predictions, goal, label)
        scored = ScoredRows(predictions, label, exposure)
        return cls(model, scored, goal, threshold, segments, sample.table, warnings)

    def against(self, champion: Champion) -> "Validation":
        return replace(self, champion=champion)

    @property
    def has_flags(self) -> bool:
        return self.scored.positive is not None

    @property
    def rule(self) -> str:
        """Say which rows are flagged."""
        if self.threshold:
            return self.threshold.sentence()
        name = as_text(self.scored.positive)
        if self.goal:
            count = min(self.goal.top or 0, len(self.scored))
            return f"The {count:,} rows with the highest probability of {name!r} are flagged."
        rule = f"A row is flagged if {name!r} is its most probable class."
        if self.scored.outcomes.flagged.mean() >= 0.1 * self.scored.outcomes.observed.mean():
            return rule
        return (
            f"{rule} That flags few rows or none, because the class is rare. To judge the "
            f"decisions that you will make, pass {option('threshold')} or {option('top')}."
        )

    @cached_property
    def figures(self) -> dict[str, Metric]:
        """The figures of a `Line`, with their titles and formats."""
        figures = list(self.scored.figures.items())
        if self.has_flags:
            at = list(self.scored.figures).index("flag_rate") + 1
            figures.insert(at, ("flag_ratio", _FLAG_RATIO))
        return dict(figures)

    @cached_property
    def _all_rows(self) -> Segment:
        return Segment(None, None, np.arange(len(self.scored)))

    @cached_property
    def overall(self) -> Line:
        return self.lines_of([self._all_rows])[0]

    @cached_property
    def by_column(self) -> dict[str, list[Line]]:
        """The lines of each column's segments."""
        groups = groupby(self.segments, lambda segment: str(segment.column))
        return {column: self.lines_of(list(segments)) for column, segments in groups}

    def lines_of(self, segments: list[Segment]) -> list[Line]:
        """Measure some segments. Flag rates are divided by the highest among them."""
        lines, has_enough_rows = [], []
        for segment in segments:
            own = self.scored.take(segment.rows)
            estimates = own.estimates().items()
            found = {name: each.interval() if each else None for name, each in estimates}
            lines.append(Line(segment, own.is_too_small, dict.fromkeys(self.figures) | found))
            has_enough_rows.append(own.has_enough_rows)
        if self.has_flags:
            _fill_in_flag_ratios(lines, has_enough_rows)
        return lines

    def records(self) -> list[dict[str, Any]]:
        return [line.record() for lines in self.by_column.values() for line in lines]

    def frame(self) -> pl.DataFrame:
        """Return a line for each segment, or one line for all rows if there are no segments."""
        records = self.records() or [self.overall.record()]
        types = dict.fromkeys(records[0], pl.Float64) | _SEGMENT_TYPES | {"too_small": pl.Boolean}
        return pl.DataFrame(records, types)

    @cached_property
    def compared(self) -> ScoredRows:
        """The model's predictions for the rows that the champion has scored."""
        assert self.champion
        return self.scored.take(self.champion.rows)

    @cached_property
    def differences(self) -> list[Difference]:
        """Compare the model with the champion on all rows, and then on each segment."""
        assert self.champion
        places = np.full(len(self.scored), -1)
        places[self.champion.rows] = np.arange(len(self.champion.rows))
        found: list[Difference] = []
        for segment in (self._all_rows, *self.segments):
            shared = segment._replace(rows=places[segment.rows][places[segment.rows] >= 0])
            found += self._differences_on(shared, self.champion)
        return found

    def _differences_on(self, segment: Segment, champion: Champion) -> list[Difference]:
        own, found = self.compared.take(segment.rows), []
        ours, theirs = own.estimates(), champion.scored.take(segment.rows).estimates()
        too_small = own.is_too_small
        for name, metric in own.figures.items():
            if name in champion.figures and (one := ours[name]) and (other := theirs[name]):
                gap = one.minus(other)
                values = one.value, other.value, gap, _better(gap, metric.sign)
                found.append(Difference(segment, too_small, name, *values))
        return found

    def disagreements(self) -> pl.DataFrame:
        """Return the rows on which the model and the champion decide differently."""
        assert self.champion
        own, other, columns = self.compared.predictions, self.champion.scored.predictions, {}
        differ = np.zeros(len(own), bool)
        if self.scored.has_classes:
            differ = class_positions(other.classes, own.classes)[other.predicted] != own.predicted
        columns["row"], columns["label"] = self.champion.rows, _spelled(own, own.truth)
        columns["prediction"] = _spelled(own, own.predicted)
        columns["champion_prediction"] = _spelled(other, other.predicted)
        if self.has_flags:
            columns["score"] = self.compared.outcomes.predicted
            if self.champion.scores is not None:
                columns["champion_score"] = self.champion.scores
        return pl.DataFrame({name: values[differ] for name, values in columns.items()})

    def head_to_head(self) -> HeadToHead:
        assert self.champion
        numbers = dict.fromkeys(["model", "champion", "difference", "low", "high"], pl.Float64)
        types = _SEGMENT_TYPES | {"metric": pl.String} | numbers
        types |= {"better": pl.String, "too_small": pl.Boolean}
        differences = pl.DataFrame([each.record() for each in self.differences], types)
        return HeadToHead(differences, self.disagreements(), self.champion.description)


def _described(segment: Segment) -> dict[str, Any]:
    return {"column": segment.column, "value": segment.value, "rows": len(segment.rows)}


def _spelled(predictions: Any, values: np.ndarray) -> np.ndarray:
    """Turn positions among the classes into labels. Regression values stay as they are."""
    return predictions.classes[values] if hasattr(predictions, "classes") else values


def _fill_in_flag_ratios(lines: list[Line], has_enough_rows: list[bool]) -> None:
    """Divide by the highest flag rate. A segment of a few rows does not set it, unless all do."""
    rates = [line.figures["flag_rate"] for line in lines]
    among = [rate for rate, enough in zip(rates, has_enough_rows, strict=True) if enough]
    highest = max(filter(None, among or rates), key=lambda rate: rate.value, default=None)
    for line, rate in zip(lines, rates, strict=True):
        if rate and highest and highest.value:
            ratio = Interval(1.0, 1.0, 1.0) if rate is highest else ratio_of_shares(rate, highest)
            line.figures["flag_ratio"] = ratio


def _better(difference: Interval, sign: int) -> str | None:
    _, low, high = difference
    if not sign or low is None or high is None or low <= 0 <= high:
        return None
    return "model" if sign * difference.value > 0 else "champion"
