"""Plots of a model's history and of a backtest."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from ringwise.estimators.base import IncrementalEstimator, fitted_state
from ringwise.estimators.inspection import experts as inspection
from ringwise.evaluation.backtesting import METRICS, Backtest
from ringwise.exceptions import InputError
from ringwise.report.style import (
    ALARM,
    COLOURS,
    GREY,
    as_percent,
    axes,
    inches,
    label,
    line_style,
    name_ticks,
    span,
    without_stem,
)
from ringwise.tables.estimator import check_choice

#: A line of more points than this has no markers.
_MOST_MARKERS = 40
#: A heat map of more cells than this is one picture, not a shape for each.
_MOST_CELLS = 200


def _checked(model: IncrementalEstimator) -> IncrementalEstimator:
    if not isinstance(model, IncrementalEstimator):
        raise InputError(f"Expected an AdaptiveClassifier or a ModularClassifier, not {model!r}.")
    return model


def plot_history(model: IncrementalEstimator, *, ax: Axes | None = None) -> Axes:
    """Draw the accuracy on each batch from before it was learned, with warnings marked.

    Parameters
    ----------
    model : AdaptiveClassifier or ModularClassifier
    ax : Axes, optional
        By default, that of a new pyplot figure.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_iris
    >>> from ringwise import AdaptiveClassifier
    >>> model = AdaptiveClassifier().fit(*load_iris(return_X_y=True), batches=["a", "b", "c"] * 50)
    >>> ax = plot_history(model, ax=Figure().subplots())
    >>> [tick.get_text() for tick in ax.get_xticklabels()]
    ['a', 'b', 'c']
    """
    history, ax = _checked(model).history_, axes(ax)
    accuracy, balanced = (history[name].to_numpy() for name in METRICS[:2])
    marker = "o" if len(history) <= _MOST_MARKERS else ""
    ax.plot(accuracy, color=COLOURS[0], marker=marker, label="accuracy", zorder=3, clip_on=False)
    ax.plot(balanced, color=COLOURS[1], linestyle="--", label="balanced accuracy")
    warned = np.flatnonzero(history["warning"].is_not_null())
    for position in warned:
        ax.axvspan(position - 0.5, position + 0.5, color=ALARM, alpha=0.1, linewidth=0)
    if len(warned):
        ring: dict[str, Any] = {
            "marker": "o",
            "markersize": 10,
            "markerfacecolor": "none",
            "clip_on": False,
        }
        ax.plot(warned, accuracy[warned], color=ALARM, linestyle="", label="warning", **ring)
    ax.set(xlim=(-0.5, len(history) - 0.5), ylim=(0, 1))
    as_percent(ax.yaxis)
    name_ticks(ax, history["batch"].to_list())
    ax.legend()
    return ax


def plot_class_shares(model: IncrementalEstimator, *, ax: Axes | None = None) -> Axes:
    """Draw each class's share of each batch. Beyond ten classes, the rarest are drawn as one.

    The parameters are those of `plot_history`.
    """
    counts, ax = inspection.class_counts(_checked(model)), axes(ax)
    batches = model.history_["batch"].to_list()
    classes, columns = np.unique(counts["class"].to_numpy(), return_inverse=True)
    rows = np.zeros((len(classes), len(batches)))
    places = counts["batch"].replace_strict(batches, range(len(batches))).to_numpy()
    rows[columns, places] = counts["rows"]
    # In order of first appearance, so that a late class lies on top of the stack.
    order = np.lexsort((np.arange(len(classes)), (rows > 0).argmax(axis=1)))
    most = len(COLOURS) - (len(classes) > len(COLOURS))
    shown = order[np.isin(order, np.argsort(-rows.sum(axis=1), kind="stable")[:most])]
    names, layers = [label(name) for name in classes[shown]], list(rows[shown])
    colours = list(COLOURS[: len(shown)])
    if rest := len(classes) - len(shown):
        names, colours = [*names, f"{rest} other classes"], [*colours, "#c9cfd6"]
        layers.append(rows.sum(axis=0) - rows[shown].sum(axis=0))
    tops = np.cumsum([np.zeros(len(batches)), *layers], axis=0) / rows.sum(axis=0)
    edges, seam = np.arange(len(batches) + 1) - 0.5, 0.5 if len(batches) <= _MOST_MARKERS else 0
    bands = [
        ax.stairs(
            top,
            edges,
            baseline=bottom,
            fill=True,
            facecolor=colour,
            edgecolor="white",
            linewidth=seam,
        )
        for bottom, top, colour in zip(tops, tops[1:], colours, strict=False)
    ]
    ax.set(xlim=(edges[0], edges[-1]), ylim=(0, 1))
    as_percent(ax.yaxis)
    name_ticks(ax, batches)
    ax.legend(bands, names, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


class ExpertGrid(NamedTuple):
    """Each expert's `accuracy` on each batch, and the first and last batch that it learned."""

    experts: list[str]
    batches: list[str]
    accuracy: np.ndarray
    learned: list[tuple[int, int]]

    @classmethod
    def measure(cls, model: IncrementalEstimator) -> "ExpertGrid":
        scores, batches = inspection.expert_accuracy(_checked(model)), model.batches_
        accuracy = scores["accuracy"].to_numpy().reshape(len(batches), -1).T
        spans = [
            (batches.index(own[0]), batches.index(own[-1]))
            for own in fitted_state(model).expert_batches()
        ]
        order = sorted(range(len(spans)), key=lambda e: (spans[e][0], -spans[e][1]))
        learned, (_, endings) = [spans[expert] for expert in order], without_stem(batches)
        names = [span(endings[first : last + 1]) for first, last in learned]
        return cls(names, batches, accuracy[order], learned)

    def draw(self, ax: Axes) -> Axes:
        scale = Normalize(min(np.floor(10 * self.accuracy.min()) / 10, 0.9), 1)
        centres, many = map(np.arange, self.accuracy.shape[::-1]), self.accuracy.size > _MOST_CELLS
        image = ax.pcolormesh(*centres, self.accuracy, cmap="YlGnBu", norm=scale, rasterized=many)
        ax.invert_yaxis()
        width, height = inches(ax)
        thickness = float(np.clip(8 * height / len(self.experts), 0.3, 1.3))
        for row, (first, last) in enumerate(self.learned):
            corner, size = (first - 0.47, row - 0.4), (last - first + 0.94, 0.8)
            ax.add_patch(Rectangle(corner, *size, fill=False, color=COLOURS[1], lw=thickness))
        if width / len(self.batches) > 0.3 and height / len(self.experts) > 0.15:
            for (row, column), value in np.ndenumerate(self.accuracy):
                ink, text = "white" if scale(value) > 0.55 else "black", f"{100 * value:.0f}"
                ax.text(column, row, text, color=ink, size=7.5, ha="center", va="center_baseline")
        else:
            ax.figure.colorbar(image, ax=ax, format=PercentFormatter(1, 0), aspect=30, pad=0.02)
        step = int(np.ceil(0.13 * len(self.experts) / height))
        names = [label(name, 34 if width > 4 else 18) for name in self.experts]
        ax.set_yticks(range(0, len(names), step), names[::step], size=8)
        name_ticks(ax, self.batches, share=0.75)
        return ax


def plot_expert_accuracy(model: IncrementalEstimator, *, ax: Axes | None = None) -> Axes:
    """Draw a heat map of each expert (a row) on each batch (a column).

    A frame marks the batches that an expert learned, on which it is scored by held-out answers.
    The parameters are those of `plot_history`.
    """
    return ExpertGrid.measure(model).draw(axes(ax))


def plot_batch_weights(model: IncrementalEstimator, *, ax: Axes | None = None) -> Axes:
    """Draw each batch's share in deciding rows like those of the newest batch.

    The parameters are those of `plot_history`.
    """
    return draw_weights(inspection.batch_weights(_checked(model)), axes(ax))


def draw_weights(weights: pl.DataFrame, ax: Axes) -> Axes:
    ax.bar(range(len(weights)), weights["weight"], color=COLOURS[0])
    ax.set_xlim(-0.5, len(weights) - 0.5)
    as_percent(ax.yaxis)
    name_ticks(ax, weights["batch"].to_list())
    return ax


def plot_backtest(
    backtest: Backtest,
    metric: str = "accuracy",
    *,
    methods: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each method's score on each batch.

    Parameters
    ----------
    backtest : Backtest
        What `backtest` returned.
    metric : {"accuracy", "balanced_accuracy", "log_loss"}, default="accuracy"
    methods : list of str, optional
        By default, all.
    ax : Axes, optional
    """
    check_choice("metric", metric, METRICS)
    methods = backtest.methods if methods is None else methods
    for method in methods:
        check_choice("method", method, backtest.methods)
    ax, lines = axes(ax), []
    for method in methods:
        position, scores = backtest.methods.index(method), backtest.scores.filter(method=method)
        looks: dict[str, Any] = line_style(position) | {"markevery": 1 + len(scores) // 16}
        looks |= {"linewidth": 2.2, "zorder": 3} if position == 0 else {"linewidth": 1.1}
        lines += ax.plot(scores[metric].to_numpy()[1:], **looks)
    ax.set_ylabel(metric.replace("_", " "))
    if metric != "log_loss":
        as_percent(ax.yaxis)
    name_ticks(ax, backtest.batches[1:])
    ax.legend(lines, [label(method) for method in methods])
    return ax


def draw_ranking(backtest: Backtest, ax: Axes) -> None:
    """Draw each method's mean accuracy as a bar, the best at the top."""
    summary = backtest.summary()
    colours = [COLOURS[0] if name == backtest.methods[0] else GREY for name in summary["method"]]
    bars = ax.barh(range(len(summary)), summary["accuracy"], color=colours, height=0.7)
    ax.bar_label(bars, fmt="{:.1%}", padding=3)
    ax.set_yticks(range(len(summary)), [label(name) for name in summary["method"]])
    ax.set(xlim=(0, 1), ylim=(len(summary) - 0.5, -0.5), xticks=[])
    ax.spines["bottom"].set_visible(False)
