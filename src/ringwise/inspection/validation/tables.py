"""A `Validation` as tables of text, which both the terminal and the model document show."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ringwise._text import Ranged
from ringwise.inspection.validation.figures import LEAST_EVENTS, LEAST_ROWS
from ringwise.inspection.validation.result import Difference, Line, Validation
from ringwise.inspection.validation.segments import Segment
from ringwise.metrics.base import Metric
from ringwise.metrics.intervals import Interval

INTERVALS = "The ranges are 95% confidence intervals."
MARK = " *"
TOO_SMALL = (
    f"* Too small to judge: the segment has under {LEAST_ROWS} rows, or under {LEAST_EVENTS} that "
    "differ from its commonest outcome."
)
#: The figures that a table has room for. JSON and Python give all.
_DECISIONS = "flag_rate", "flag_ratio", "false_positive_rate", "false_negative_rate", "precision"
_PREDICTIONS = {
    "class": ("predicted", "observed", "roc_auc", "log_loss"),
    "classes": ("accuracy", "balanced_accuracy", "roc_auc", "log_loss"),
    "amounts": ("predicted", "observed", "bias", "rmse", "mae"),
    "rates": ("predicted_rate", "observed_rate", "actual_over_expected", "poisson_deviance"),
}
_DIFFERENCES = {
    "class": ("roc_auc", "log_loss", "flag_rate", "false_negative_rate"),
    "classes": ("accuracy", "roc_auc", "log_loss"),
    "amounts": ("predicted", "rmse", "mae"),
    "rates": ("predicted_rate", "poisson_deviance", "rmse"),
}


class TextTable(NamedTuple):
    """A table that shows some `figures`. A cell is text, a count, a `Ranged` figure, or None."""

    header: list[str]
    rows: list[list[Any]]
    figures: Sequence[str] = ()


def spelled(metric: Metric, figure: Interval | None) -> Ranged | None:
    """Format a figure with its interval."""
    if figure is None:
        return None
    ends = () if None in figure or figure.low == figure.high else figure[1:]
    return Ranged(metric.spell(figure.value), " to ".join(map(metric.spell, ends)).replace("%", ""))


def spelled_difference(metric: Metric, gap: Interval) -> Ranged:
    """Format a difference with its sign, and with enough digits to tell its interval from 0."""
    values = np.array([end for end in gap if end is not None])
    values = 100 * values.clip(-1, 1) if metric.is_share else values
    size = np.abs(values).max()
    digits = int(np.clip(1 - np.floor(np.log10(size)), int(metric.is_share), 8)) if size else 0
    excludes_zero = values.min() > 0 or values.max() < 0
    while excludes_zero and digits < 8 and not values.round(digits).all():
        digits += 1
    value, *ends = (f"{each:+z,.{digits}f}" if size else "0" for each in values)
    return Ranged(value + "%" * metric.is_share, " to ".join(ends) if size else "")


def kind_of(result: Validation) -> str:
    if result.scored.has_classes:
        return "class" if result.has_flags else "classes"
    return "amounts" if result.scored.exposure is None else "rates"


def table_of(result: Validation, title: str, lines: list[Line], names: Sequence[str]) -> TextTable:
    """Make a table with a row for each line, and a column for each of the figures `names`."""
    metrics = {name: result.figures[name] for name in names}
    rows = [
        [
            _marked(line.segment, line.too_small),
            len(line.segment.rows),
            *(spelled(metric, line.figures[name]) for name, metric in metrics.items()),
        ]
        for line in lines
    ]
    return TextTable([title, "rows", *(metric.brief for metric in metrics.values())], rows, names)


def predictions_table(result: Validation, column: str) -> TextTable:
    """Give the predicted and the observed mean of a column's segments, and their main scores."""
    return table_of(result, column, result.by_column[column], _PREDICTIONS[kind_of(result)])


def decisions_table(result: Validation, column: str | None = None) -> TextTable:
    """Give the flag rates and the error rates of a column's segments, or of all rows."""
    if column is None:
        names = [name for name in _DECISIONS if name != "flag_ratio"]
        return table_of(result, "", [result.overall], names)
    return table_of(result, column, result.by_column[column], _DECISIONS)


def champion_table(result: Validation) -> TextTable:
    """Compare the model with the champion on all rows, with a row for each figure."""
    rows = []
    for each in result.differences:
        if each.segment.column is None:
            metric = result.figures[each.metric]
            values = (Ranged(metric.spell(value)) for value in (each.model, each.champion))
            gap = spelled_difference(metric, each.difference)
            rows.append([metric.title, *values, gap, each.better or "unclear" * abs(metric.sign)])
    return TextTable(["", "model", "champion", "difference", "better"], rows)


def champion_tables_by_segment(result: Validation) -> Iterator[TextTable]:
    """Yield for each column the main differences, with a row for each segment."""
    assert result.champion
    wanted = _DIFFERENCES[kind_of(result)]
    names = [name for name in wanted if name in result.champion.figures]
    for column, differences in groupby(result.differences, lambda each: each.segment.column):
        if column is not None:
            by_value = groupby(differences, lambda each: each.segment.value)
            rows = [_differences_row(result, list(own), names) for _, own in by_value]
            yield TextTable([column, "rows", *(result.figures[name].brief for name in names)], rows)


def _differences_row(result: Validation, own: list[Difference], names: list[str]) -> list[Any]:
    cells = {d.metric: spelled_difference(result.figures[d.metric], d.difference) for d in own}
    segment, too_small = own[0][:2]
    return [_marked(segment, too_small), len(segment.rows), *map(cells.get, names)]


def disagreement_sentence(result: Validation) -> str:
    """Say on how many rows the decisions differ, and who was right on them."""
    rows, total = result.disagreements(), len(result.compared)
    if not len(rows):
        return f"The two make the same decision on all {total:,} rows."
    labels = rows["label"].cast(str)
    ours, theirs = (
        (rows[n].cast(str) == labels).sum() for n in ("prediction", "champion_prediction")
    )
    return (
        f"The decisions differ on {len(rows):,} of {total:,} rows ({len(rows) / total:.1%}). The "
        f"model is right on {ours:,} of those, and the champion on {theirs:,}."
    )


def swap_table(result: Validation) -> TextTable:
    """Give the observed rate among the rows that both flag, that one flags, and that none does."""
    assert result.champion
    ours, theirs = result.compared.outcomes.flagged, result.champion.scored.outcomes.flagged
    sets = {
        "both": ours & theirs,
        "only the model": ours & ~theirs,
        "only the champion": ~ours & theirs,
        "neither": ~ours & ~theirs,
    }
    segments = [Segment("", name, result.champion.rows[marks]) for name, marks in sets.items()]
    lines = [line._replace(too_small=False) for line in result.lines_of(segments)]
    return table_of(result, "flagged by", lines, ["observed"])


def has_small_segments(result: Validation) -> bool:
    lines: list[Line | Difference] = [line for own in result.by_column.values() for line in own]
    lines += result.differences if result.champion else []
    return any(each.too_small for each in lines if each.segment.column is not None)


def _marked(segment: Segment, too_small: bool) -> str:
    return segment.name + MARK * (too_small and segment.column is not None)
