"""The report on a check: each changed column, batch by batch and now."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ringwise.inspection import checking
from ringwise.model.model import Model
from ringwise.monitoring.column_drift import CHANGES, Finding
from ringwise.monitoring.prediction_drift import Scores
from ringwise.monitoring.profiles import PROFILED_ROWS, ColumnProfile, Profile, spread_rows
from ringwise.report.model import add_columns
from ringwise.report.page import Page, capital
from ringwise.report.style import ALARM, COLOURS, GREY, as_percent, label, name_ticks
from ringwise.tables.cells import Kind
from ringwise.tables.table import Table

_MOST_DRAWN, _POINTS = 6, 200
#: A plot names this many of the commonest categories of the last batch, and of the file.
_MOST_LEVELS = 4


def page(result: checking.Check, state: Model, table: Table, name: str, positive: Any) -> Page:
    """Report on the check of the file `name`, of which `table` is a sample."""
    profiles = [each.get() for each in state.recent().profiles]
    profiles.append(Profile.of(table, state.schema.kinds))
    batches = [info.name for info in state.log.learned.held[1 - len(profiles) :]]
    page = Page(
        f"Check of {name}",
        f"The file's {result.rows:,} rows are compared with the model's recent batches.",
        fingerprint=state.fingerprint,
    )
    findings = [Finding(*line) for line in result.findings.rows()]
    for sentence in checking.verdict(result):
        page.warning(sentence) if findings else page.lead(sentence)
    page.heading("Expected scores")
    metrics = {name: state.task.metrics[name] for name in result.expected}
    page.facts(
        {capital(m.title): checking.expectation(result, n, m.spell) for n, m in metrics.items()}
    )
    page.text(checking.caveat(result))
    if result.psi is not None:
        page.heading("Distribution of the predictions")
        add_predictions(page, result, state, table, positive)
    findings = [finding for finding in findings if finding.kind != "predictions"]
    for finding in findings[:_MOST_DRAWN]:
        at = state.schema.names.index(finding.column)
        columns = [profile.columns[at] for profile in profiles]
        page.heading(f"Column {finding.column!r} {CHANGES[finding.kind]}")
        _add_column(page, finding, state.schema.kinds[at], columns, [*batches, "this file"])
    page.heading("The most important columns")
    add_columns(page, state, {finding.column for finding in findings})
    return page


def add_predictions(
    page: Page, result: checking.Check, state: Model, table: Table, positive: Any
) -> None:
    outputs = state.ensemble.outputs(table.part(spread_rows(len(table), PROFILED_ROWS)))
    now = Scores.unweighted(checking.watched_output(state, outputs, positive))
    before = Scores.concat(checking.nearest_reference(state, now, positive))
    page.text(" ".join(checking.stability(result)))
    page.chart(
        partial(draw_distributions, {"recent batches": before, "new rows": now}),
        "Each line gives the share of rows whose prediction is at most the value on the horizontal "
        "axis. If the lines coincide, the predictions are distributed as before.",
        height=2.6,
    )


def draw_distributions(named: Mapping[str, Scores], ax: Axes) -> None:
    for name, scores in named.items():
        ax.plot(scores.quantiles(_POINTS), (np.arange(_POINTS) + 0.5) / _POINTS, label=label(name))
    ax.set(xlabel="prediction", ylabel="share of rows", ylim=(0, 1))
    as_percent(ax.yaxis)
    ax.legend()


def _add_column(
    page: Page, finding: Finding, kind: Kind, columns: Sequence[ColumnProfile], names: Sequence[str]
) -> None:
    if finding.kind == "blank":
        draw, caption = (
            partial(_draw_blanks, columns),
            "Each bar is the share of blank cells in a batch. The red bar is this file.",
        )
    elif finding.kind == "language":
        draw = partial(_draw_shares, columns, with_others=False)
        caption = "Each bar is a batch. It shows the commonest words, as shares of all its words."
    elif kind == "category":
        draw, caption = (
            partial(_draw_shares, columns),
            "Each bar is a batch, divided by the shares of the commonest categories.",
        )
    else:
        draw = partial(_draw_ranges, columns, kind)
        caption = (
            "For each batch, the dot is the median and the thick bar holds the middle half of the "
            f"{'lengths, in characters' if kind == 'text' else 'values'}. The thin line holds 97% "
            "of them."
        )

    def named(ax: Axes) -> None:
        draw(ax)
        ax.set_xlim(-0.6, len(names) - 0.4)
        name_ticks(ax, names)

    page.chart(named, caption, height=2.4)


def _colours(columns: Sequence[ColumnProfile]) -> list[str]:
    return [COLOURS[0]] * (len(columns) - 1) + [ALARM]


def _draw_blanks(columns: Sequence[ColumnProfile], ax: Axes) -> None:
    bars = ax.bar(range(len(columns)), [each.blank for each in columns], color=_colours(columns))
    ax.bar_label(bars, fmt="{:.0%}", size=7.5)
    as_percent(ax.yaxis)


def _draw_shares(columns: Sequence[ColumnProfile], ax: Axes, with_others: bool = True) -> None:
    names = list(
        dict.fromkeys(n for each in columns[-2:] for n in list(each.shares)[:_MOST_LEVELS])
    )
    shares = np.array([[each.shares.get(name, 0) for each in columns] for name in names])
    rest = [each.n_filled > 0 for each in columns] - shares.sum(axis=0)
    layers, bars = [*shares, rest][: len(names) + (with_others and rest.max() > 1e-6)], []
    for at, layer in enumerate(layers):
        colour = COLOURS[at] if at < len(names) else GREY
        bars.append(ax.bar(range(len(columns)), layer, bottom=shares[:at].sum(0), color=colour))
    ax.legend(bars, [*map(label, names), "others"][: len(bars)])
    as_percent(ax.yaxis)


def _draw_ranges(columns: Sequence[ColumnProfile], kind: Kind, ax: Axes) -> None:
    points = np.array([each.quantiles for each in columns])
    ends = np.quantile(points, [0, 0.25, 0.5, 0.75, 1], axis=1)
    for low, high, width in ((0, 4, 1), (1, 3, 6)):
        ax.vlines(range(len(columns)), ends[low], ends[high], _colours(columns), linewidth=width)
    ax.scatter(range(len(columns)), ends[2], 16, "white", edgecolors=_colours(columns), zorder=3)
    if kind == "date":
        ax.yaxis_date()
    elif np.nanmin(points) > 0 and np.nanmax(points) > 30 * np.nanmin(points):
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.minorticks_off()
    ax.yaxis.grid(True)
