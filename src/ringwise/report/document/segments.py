"""The document's sections on segments and on the champion."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from ringwise.exceptions import option
from ringwise.inspection.validation import tables
from ringwise.inspection.validation.result import Line, Validation
from ringwise.inspection.validation.tables import TextTable
from ringwise.metrics.base import Metric
from ringwise.report.glossary import glossary
from ringwise.report.page import Page, capital
from ringwise.report.style import COLOURS, GREY, as_percent, label

#: A column with more segments than this shows only its largest.
_MOST_SEGMENTS = 40


def add_table(page: Page, table: TextTable, caption: str = "", explains: bool = True) -> None:
    """Add a table of figures, with a caption that says what they mean."""
    rows = (
        [table.rows[at] for at in _largest([row[1] for row in table.rows])]
        if len(table.rows) > _MOST_SEGMENTS
        else table.rows
    )
    notes = [caption, glossary(table.figures) * explains]
    if hidden := len(table.rows) - len(rows):
        notes.append(f"The {hidden:,} smallest segments are left out. ringwise score lists them.")
    if any(str(row[0]).endswith(tables.MARK) for row in rows):
        notes.append(tables.TOO_SMALL)
    first, *others = table.header
    page.table([first, *map(capital, others)], rows, " ".join(filter(None, notes)))


def _largest(sizes: list[int]) -> list[int]:
    return sorted(np.argsort(np.negative(sizes), kind="stable")[:_MOST_SEGMENTS].tolist())


def add_segments(page: Page, result: Validation) -> None:
    if not result.segments:
        page.text(f"No segments were asked for. To add them, pass {option('by')}.")
    for position, (column, lines) in enumerate(result.by_column.items()):
        page.subheading(f"By {column}")
        if result.scored.has_outcomes:
            shown = [lines[at] for at in _largest([len(line.segment.rows) for line in lines])]
            names = result.scored.compared_figures
            page.chart(
                partial(_draw_segments, shown, names, result.figures[names[0]]),
                "Each dot is a segment's observed value, and the bar is its 95% confidence "
                "interval. A diamond outside the bar means that the segment's predictions are "
                "probably too high or too low.",
                height=0.7 + 0.24 * len(shown),
            )
        add_table(page, tables.predictions_table(result, column), explains=not position)
        if result.has_flags:
            add_table(page, tables.decisions_table(result, column), explains=not position)


def _draw_segments(lines: list[Line], names: tuple[str, str], metric: Metric, ax: Axes) -> None:
    predicted, observed = (
        np.array([line.figures[name] or [None] * 3 for line in lines], float) for name in names
    )
    heights = np.arange(len(lines))
    ax.hlines(heights, observed[:, 1], observed[:, 2], color=GREY)
    ax.plot(observed[:, 0], heights, "o", color=COLOURS[0], markersize=6, label="observed")
    ax.plot(predicted[:, 0], heights, "D", color=COLOURS[1], markersize=5, label="predicted")
    ax.set_yticks(
        heights, [label(line.segment.name) + tables.MARK * line.too_small for line in lines]
    )
    ax.set_ylim(len(lines) - 0.5, -0.5)
    ax.locator_params("x", nbins=5)
    ax.xaxis.grid(True)
    if metric.is_share:
        as_percent(ax.xaxis)
    ax.legend()


def add_champion(page: Page, result: Validation) -> None:
    if result.champion is None:
        page.text(f"No champion was named. To compare with one, pass {option('against')}.")
        return
    page.text(f"{result.champion.description} Both scored the same {len(result.compared):,} rows.")
    add_table(
        page,
        tables.champion_table(result),
        "The difference is the model minus the champion, with a paired confidence interval. One of "
        "them is called better only if that interval excludes 0. A difference of two percentages "
        "is in percentage points.",
    )
    if result.scored.has_classes:
        page.text(tables.disagreement_sentence(result))
    if result.has_flags:
        caption = (
            "Observed is the share of the rows that are of the class of interest. If both flag "
            "equally many rows, the better one has the higher share among the rows that it alone "
            "flags."
        )
        add_table(page, tables.swap_table(result), caption)
    for table in tables.champion_tables_by_segment(result):
        page.subheading(f"The model minus the champion, by {table.header[0]}")
        add_table(page, table, explains=False)
