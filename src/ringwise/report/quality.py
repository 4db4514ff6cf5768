"""Predictions against outcomes: how well they rank the rows, and how well they are calibrated."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ringwise.inspection.validation.figures import ScoredRows
from ringwise.metrics.base import weights_of
from ringwise.metrics.classification import LIFT_SHARE, ClassPredictions, Ranking
from ringwise.metrics.regression import REGRESSION_METRICS, RegressionPredictions
from ringwise.monitoring.profiles import spread_rows
from ringwise.report.page import Page
from ringwise.report.style import COLOURS, GREY, as_percent, label
from ringwise.tables.cells import as_text

_MOST_CLASSES, _FEW_VALUES = 6, 20
_POINTS, _DOTS, _BINS = 200, 1_500, 10
IDEAL: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}

#: For each class: the rows' probabilities of it, whether it is their true class, and their weights.
Scored = dict[str, tuple[np.ndarray, ...]]

GAINS = (
    "Flag the rows from the highest probability down. The curve gives the share of the class that "
    "has been found. The dashed line is what flagging at random finds."
)
TOTAL_GAINS = (
    "Take the rows from the highest prediction down. The curve gives the share of the observed "
    "total that they hold. The dashed line is what a random order gives."
)
PRECISION = (
    "Each point is a threshold. Recall is the share of the class that is flagged. Precision is the "
    "share of the flagged rows that are of the class. Higher is better."
)
_CALIBRATION = (
    "Each point is a tenth of the rows. On the dashed line, the predicted probability equals the "
    "observed rate."
)


def achievement(scored: ScoredRows, target: str | None, has_exposure: bool = False) -> str:
    """Say in plain words what some predictions achieve.

    `has_exposure` is for the predictions of a model with an exposure, if `scored` lacks it.
    """
    if not scored.has_classes:
        name = "the target" if target is None else repr(target)
        return _achievement_on_amounts(scored, name, has_exposure)
    predictions, weights = scored.predictions, weights_of(scored.predictions)
    if scored.has_outcomes and (ranking := Ranking.of(*scored.outcomes[:3])).is_mixed:
        name, found = as_text(scored.positive), ranking.gains(LIFT_SHARE)
        rows = f"of the class {name!r}" if target is None else f"where {target!r} is {name!r}"
        rate = ranking.precision[-1]
        return (
            f"The top {LIFT_SHARE:.0%} of rows by predicted probability hold {found:.0%} of the "
            f"rows {rows}. Among them, {found * rate / LIFT_SHARE:.1%} are {name!r}, against "
            f"{rate:.1%} of all rows."
        )
    right = np.average(predictions.predicted == predictions.truth, weights=weights)
    commonest = np.bincount(predictions.truth, weights).max() / weights.sum()
    return (
        f"The model predicts the right class for {right:.1%} of the rows. Always predicting the "
        f"commonest class would be right for {commonest:.1%}."
    )


def _achievement_on_amounts(scored: ScoredRows, target: str, has_exposure: bool) -> str:
    own, spell = scored.predictions, REGRESSION_METRICS["mae"].spell
    mean = own.mean(own.truth)
    is_total = has_exposure or scored.exposure is not None or _is_mostly_zero(own)
    if is_total and (ranking := ranked_amounts(scored)) and (expected := own.mean(own.predicted)):
        top = f"The {LIFT_SHARE:.0%} of rows with the highest predictions hold"
        if scored.exposure is not None:
            top = f"The {LIFT_SHARE:.0%} of the exposure with the highest predicted rates holds"
        elif has_exposure:
            top = top.replace("predictions", "predicted totals (rate times exposure)")
        return (
            f"{top} {ranking.gains(LIFT_SHARE):.0%} of the total of {target}. Over all rows, the "
            f"observed total is {mean / expected:.1%} of the predicted total."
        )
    return (
        f"The predictions of {target} are off by {spell(own.mean(np.abs(own.errors)))} on average. "
        f"Always predicting its mean of {spell(mean)} would be off by "
        f"{spell(own.mean(np.abs(own.truth - mean)))}."
    )


def _is_mostly_zero(predictions: RegressionPredictions) -> bool:
    return bool(np.mean(predictions.truth == 0) > 0.5)


def ranked_amounts(scored: ScoredRows) -> Ranking | None:
    """Rank rows by their predicted rate, unless the target has negative values or is all 0."""
    predicted, observed, weights = scored.outcomes.per_unit()
    is_total = observed.min() >= 0 and np.sum(observed * weights) > 0
    return Ranking.of(predicted, observed, weights) if is_total else None


def by_class(predictions: ClassPredictions, positive: Any) -> Scored:
    """Pick the classes to draw: `positive`, or else the commonest. Each must have both outcomes."""
    labels = [positive]
    if positive is None:
        counts = np.bincount(predictions.truth, minlength=len(predictions.classes))
        common = np.sort(np.argsort(-counts, kind="stable")[:_MOST_CLASSES])
        labels = predictions.classes[common].tolist()
    weights = weights_of(predictions)
    every = {as_text(each): (*predictions.of_class(each), weights) for each in labels}
    return {name: own for name, own in every.items() if Ranking.of(*own).is_mixed}


def add_quality(predictions: Any, page: Page, positive: Any) -> None:
    """Add the plots that suit these predictions."""
    if isinstance(predictions, RegressionPredictions):
        _add_amounts(page, predictions)
    elif scored := by_class(predictions, positive):
        draws = {
            "Gains": partial(draw_gains, scored),
            "Precision and recall": partial(draw_precision, scored),
            "Calibration": partial(draw_calibration, scored),
        }
        page.panels(draws, [GAINS, PRECISION, _CALIBRATION])
    else:
        page.text("These rows all have the same class, so they cannot show how well a model ranks.")


def _add_amounts(page: Page, predictions: RegressionPredictions) -> None:
    """If the target is mostly 0, as claims are, a gains curve says more than the errors do."""
    draws = {"Predicted against observed": partial(draw_amounts, predictions)}
    captions = [
        "Each orange point is the mean of a tenth of the rows. "
        + "Each blue dot is one row. " * _has_dots(predictions)
        + "On the dashed line, the prediction equals the observed value."
    ]
    if _is_mostly_zero(predictions) and (ranking := ranked_amounts(ScoredRows(predictions))):
        draws["Gains"] = partial(draw_total_gains, ranking, "rows")
        captions.append(TOTAL_GAINS)
    else:
        draws["Errors"] = partial(draw_errors, predictions)
        captions.append(
            "An error is the prediction minus the observed value, so bars to the right of 0 are "
            "predictions that were too high. The outermost bars include all larger errors."
        )
    page.panels(draws, captions)


def _has_dots(predictions: RegressionPredictions) -> bool:
    """Single rows are not drawn for small counts, because they would hide the means."""
    return len(np.unique(predictions.truth)) > _FEW_VALUES


def _draw_each(scored: Scored, curve: Callable[..., Any], ax: Axes, **looks: Any) -> None:
    lines = [ax.plot(*curve(*own), clip_on=False, **looks)[0] for own in scored.values()]
    if len(scored) > 1:
        ax.legend(lines, [f"class {label(name)}" for name in scored])
    as_percent(ax.xaxis)
    as_percent(ax.yaxis)


def draw_gains(scored: Scored, ax: Axes) -> None:
    shares = np.linspace(0, 1, _POINTS + 1)
    _draw_each(scored, lambda *own: (shares, Ranking.of(*own).gains(shares)), ax)
    ax.plot([0, 1], [0, 1], **IDEAL)
    ax.set(
        xlim=(0, 1), ylim=(0, 1), xlabel="share of rows flagged", ylabel="share of the class found"
    )


def draw_total_gains(ranking: Ranking, unit: str, ax: Axes) -> None:
    shares = np.linspace(0, 1, _POINTS + 1)
    ax.plot(shares, ranking.gains(shares), clip_on=False)
    ax.plot([0, 1], [0, 1], **IDEAL)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel=f"share of {unit}", ylabel="share of the total")
    as_percent(ax.xaxis)
    as_percent(ax.yaxis)


def draw_precision(scored: Scored, ax: Axes) -> None:
    def curve(*own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ranking, recalls = Ranking.of(*own), np.arange(1, _POINTS + 1) / _POINTS
        return recalls, ranking.precision[np.searchsorted(ranking.recall, recalls)]

    _draw_each(scored, curve, ax)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="recall", ylabel="precision")


def draw_calibration(scored: Scored, ax: Axes) -> None:
    _draw_each(scored, _binned, ax, marker="o")
    top = min(1.05 * max(ax.dataLim.max), 1)
    ax.plot([0, top], [0, top], **IDEAL)
    ax.set(xlim=(0, top), ylim=(0, top), xlabel="predicted probability", ylabel="observed rate")


def _binned(predicted: np.ndarray, true: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Return the means of both in each decile of the predictions. Ties stay together."""
    bins = np.searchsorted(np.quantile(predicted, np.arange(1, _BINS) / _BINS), predicted)
    totals = np.bincount(bins, weights)
    return [
        np.bincount(bins, weights * v)[totals > 0] / totals[totals > 0] for v in (predicted, true)
    ]


def draw_amounts(predictions: RegressionPredictions, ax: Axes) -> None:
    means = _binned(predictions.predicted, predictions.truth, weights_of(predictions))
    ends = [means[0].min(), means[0].max()]
    if _has_dots(predictions):
        few = predictions.take(spread_rows(len(predictions), _DOTS))
        ax.plot(few.predicted, few.truth, ".", color=COLOURS[0], alpha=0.25, mew=0, rasterized=True)
        ends = [few.predicted.min(), few.predicted.max()]
    ax.plot(*means, color=COLOURS[1], marker="o")
    ax.plot(ends, ends, **IDEAL)
    ax.set(xlabel="predicted", ylabel="observed")
    ax.locator_params(nbins=5)


def draw_errors(predictions: RegressionPredictions, ax: Axes) -> None:
    errors, weights = predictions.errors, weights_of(predictions)
    errors = np.clip(errors, *np.quantile(errors, [0.005, 0.995]))
    ax.hist(errors, 40, weights=weights / weights.sum(), color=COLOURS[0])
    ax.axvline(0, **IDEAL)
    ax.set(xlabel="error", ylabel="share of rows")
    ax.locator_params("x", nbins=5)
    as_percent(ax.yaxis)
