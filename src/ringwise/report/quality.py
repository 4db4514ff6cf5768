"""Plots of answers against outcomes: how well they rank, and whether their sizes can be trusted."""

from collections.abc import Callable
from functools import partial, singledispatch
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ringwise.metrics.base import weights_of
from ringwise.metrics.classification import Ranking
from ringwise.metrics.regression import RegressionPredictions
from ringwise.monitoring.profiles import spread_rows
from ringwise.report.page import Page
from ringwise.report.style import COLOURS, GREY, as_percent, label
from ringwise.tables.cells import as_text

_MOST_CLASSES = 6
_POINTS, _DOTS, _BINS = 200, 1_500, 10
_IDEAL: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}

#: For each class, the rows' probabilities of it, whether they are of it, and their weights.
Scored = dict[str, tuple[np.ndarray, ...]]


@singledispatch
def add_quality(answers: Any, page: Page, positive: Any) -> None:
    """Add the plots that suit these answers. Without `positive`, of the commonest classes."""
    counts = np.bincount(answers.truth, minlength=len(answers.classes))
    common = answers.classes[np.sort(np.argsort(-counts, kind="stable")[:_MOST_CLASSES])].tolist()
    labels = common if positive is None else [positive]
    every = {as_text(each): (*answers.of_class(each), weights_of(answers)) for each in labels}
    if not (scored := {name: own for name, own in every.items() if Ranking.of(*own).is_mixed}):
        page.text("These rows are all of one kind, so they cannot show how well it ranks.")
        return
    page.panels(
        {
            "Gains": partial(draw_gains, scored),
            "Precision and recall": partial(draw_precision, scored),
            "Calibration": partial(draw_calibration, scored),
        },
        "Gains: how much of the class is among the rows ranked highest; the dashed line is chance. "
        "Precision and recall: what each threshold gives. Calibration: rows in tenths by their "
        "probability, which can be taken at its word on the dashed line.",
    )


@add_quality.register
def _(answers: RegressionPredictions, page: Page, positive: Any) -> None:
    page.panels(
        {
            "Predicted against true": partial(draw_amounts, answers),
            "Errors": partial(draw_errors, answers),
        },
        "The dots are a sample of the rows, and the line joins the means of all in tenths by "
        "prediction. An error is the prediction less the truth; the outer bars hold all beyond.",
    )


def _draw_each(scored: Scored, curve: Callable[..., Any], ax: Axes, **looks: Any) -> None:
    lines = [ax.plot(*curve(*own), clip_on=False, **looks)[0] for own in scored.values()]
    ax.legend(lines, [f"class {label(name)}" for name in scored])
    as_percent(ax.xaxis)
    as_percent(ax.yaxis)


def draw_gains(scored: Scored, ax: Axes) -> None:
    shares = np.linspace(0, 1, _POINTS + 1)
    _draw_each(scored, lambda *own: (shares, Ranking.of(*own).gains(shares)), ax)
    ax.plot([0, 1], [0, 1], **_IDEAL)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="rows flagged", ylabel="recall")


def draw_precision(scored: Scored, ax: Axes) -> None:
    def curve(*own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ranking, recalls = Ranking.of(*own), np.arange(1, _POINTS + 1) / _POINTS
        return recalls, ranking.precision[np.searchsorted(ranking.recall, recalls)]

    _draw_each(scored, curve, ax)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="recall", ylabel="precision")


def draw_calibration(scored: Scored, ax: Axes) -> None:
    _draw_each(scored, _binned, ax, marker="o")
    top = min(1.05 * max(ax.dataLim.max), 1)
    ax.plot([0, top], [0, top], **_IDEAL)
    ax.set(xlim=(0, top), ylim=(0, top), xlabel="probability given", ylabel="share of the class")


def _binned(said: np.ndarray, true: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Return the means of both, in tenths of the rows by what was said. Ties stay together."""
    bins = np.searchsorted(np.quantile(said, np.arange(1, _BINS) / _BINS), said)
    totals = np.bincount(bins, weights)
    return [np.bincount(bins, weights * v)[totals > 0] / totals[totals > 0] for v in (said, true)]


def draw_amounts(answers: RegressionPredictions, ax: Axes) -> None:
    few = answers.take(spread_rows(len(answers), _DOTS))
    ax.plot(few.predicted, few.truth, ".", color=COLOURS[0], alpha=0.25, mew=0, rasterized=True)
    means = _binned(answers.predicted, answers.truth, weights_of(answers))
    ax.plot(*means, color=COLOURS[1], marker="o", label="mean")
    ends = [few.predicted.min(), few.predicted.max()]
    ax.plot(ends, ends, label="no error", **_IDEAL)
    ax.set(xlabel="predicted", ylabel="true")
    ax.locator_params(nbins=5)
    ax.legend()


def draw_errors(answers: RegressionPredictions, ax: Axes) -> None:
    errors, weights = answers.errors, weights_of(answers)
    errors = np.clip(errors, *np.quantile(errors, [0.005, 0.995]))
    ax.hist(errors, 40, weights=weights / weights.sum(), color=COLOURS[0])
    ax.axvline(0, **_IDEAL)
    ax.set(xlabel="error", ylabel="rows")
    ax.locator_params("x", nbins=5)
    as_percent(ax.yaxis)
