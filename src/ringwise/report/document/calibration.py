"""The document's decile table, with the plots of calibration and gains."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ringwise.inspection.validation import tables
from ringwise.inspection.validation.figures import ScoredRows
from ringwise.inspection.validation.result import Line, Validation
from ringwise.inspection.validation.segments import Segment
from ringwise.metrics.base import weighted_quantiles
from ringwise.metrics.classification import ClassPredictions
from ringwise.report import quality
from ringwise.report.page import Figures, Page, capital, percent
from ringwise.report.style import COLOURS, as_percent

_N_GROUPS = 10


def add_calibration(page: Page, result: Validation) -> None:
    if not result.scored.has_outcomes:
        quality.add_quality(result.scored.predictions, page, None)
        page.text(
            "There is no class of interest, so the table below is about each row's predicted "
            "class. Predicted is the mean probability of that class, and Observed is how often it "
            "was right."
        )
        _add_deciles(
            page, replace(result, scored=_right_or_wrong(result.scored.predictions)), False
        )
        return
    scored, ranking = result.scored, quality.ranked_amounts(result.scored)
    lines = _add_deciles(page, result, has_gains=ranking is not None)
    draws = {"Calibration": partial(_draw_calibration, lines, scored)}
    captions = [
        "Each point is a decile, and its bar is the 95% confidence interval of the observed value. "
        "On the dashed line, the prediction equals the observed value."
    ]
    if ranking is not None:
        unit = "rows" if scored.exposure is None else "exposure"
        draws["Gains"] = partial(quality.draw_total_gains, ranking, unit)
        captions.append(quality.TOTAL_GAINS)
    page.panels(draws, captions)


def deciles(scored: ScoredRows) -> list[Segment]:
    """Divide the rows by their prediction, the highest first. Tied rows stay together."""
    predicted, _, weights = scored.outcomes.per_unit()
    edges = weighted_quantiles(predicted, weights, np.arange(1, _N_GROUPS) / _N_GROUPS)
    groups = np.searchsorted(edges, predicted)
    present = enumerate(np.unique(groups)[::-1], 1)
    return [Segment("decile", str(number), np.flatnonzero(groups == at)) for number, at in present]


def _add_deciles(page: Page, result: Validation, has_gains: bool) -> list[Line]:
    scored, names = result.scored, result.scored.compared_figures
    lines, metric = result.lines_of(deciles(scored)), result.figures[names[0]]
    predicted, observed, weights = scored.outcomes.per_unit()
    rows, found, total = list[list[Any]](), 0.0, np.sum(observed * weights)
    for line in lines:
        own, (mean, seen) = line.segment.rows, (line.figures[name] for name in names)
        ends = dict.fromkeys(map(metric.spell, (predicted[own].min(), predicted[own].max())))
        rows.append([line.segment.name, len(own), Figures(" to ".join(ends))])
        rows[-1] += [Figures(metric.spell(mean and mean.value)), tables.spelled(metric, seen)]
        if has_gains:
            found += np.sum((observed * weights)[own])
            rows[-1] += [seen and seen.value * weights.sum() / total, percent(found / total)]
    header = ["Decile", "Rows", "Range", *(capital(result.figures[n].title) for n in names)]
    what = "rows" if scored.exposure is None else "exposure"
    caption = (
        f"Each decile holds a tenth of the {what}. The first has the highest predictions. Range "
        "gives each decile's lowest and highest prediction."
    )
    if len(lines) < _N_GROUPS:
        caption += " Rows with equal predictions stay together, so there are fewer than ten."
    if has_gains:
        header += ["Lift", "Cumulative share"]
        caption += (
            " Lift is the decile's observed value over that of all rows. The cumulative share is "
            "how much of the observed total lies in this decile and those above it."
        )
    page.table(header, rows, caption, digits=2)
    return lines


def _right_or_wrong(predictions: ClassPredictions) -> ScoredRows:
    confidence, is_right = predictions.proba.max(axis=1), predictions.predicted == predictions.truth
    proba = np.column_stack([1 - confidence, confidence])
    return ScoredRows(ClassPredictions(np.arange(2), 1 * is_right, proba, predictions.weights), 1)


def _draw_calibration(lines: list[Line], scored: ScoredRows, ax: Axes) -> None:
    predicted, observed = (
        np.array([line.figures[name] or [None] * 3 for line in lines], float)
        for name in scored.compared_figures
    )
    ax.vlines(predicted[:, 0], observed[:, 1], observed[:, 2], color=COLOURS[0], linewidth=1)
    ax.plot(predicted[:, 0], observed[:, 0], "o", color=COLOURS[0])
    ends = [np.nanmin(predicted[:, 0]), np.nanmax(predicted[:, 0])]
    ax.plot(ends, ends, **quality.IDEAL)
    unit = "" if scored.exposure is None else " rate"
    ax.set(xlabel=f"predicted{unit}", ylabel=f"observed{unit}")
    ax.locator_params(nbins=5)
    ax.grid(True)
    for axis in (ax.xaxis, ax.yaxis) if scored.has_classes else ():
        as_percent(axis)
