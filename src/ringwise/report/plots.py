"""Plots of a model's history and of a backtest."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter
from sklearn.base import is_classifier

from ringwise.estimators.base import IncrementalEstimator, model_of
from ringwise.evaluation.backtesting import Backtest, ranked_by, task_of
from ringwise.exceptions import InputError
from ringwise.inspection import experts as inspection
from ringwise.metrics.regression import COVERAGE
from ringwise.model.model import Model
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
#: A heat map of more cells than this is embedded as a bitmap, to keep the page small.
_MOST_CELLS = 200
#: For each task's leading metric: the metrics that a history shows, and the range of its axis.
_HISTORIES = {
    "roc_auc": (("roc_auc", "balanced_accuracy", "accuracy"), (0, 1)),
    "rmse": (("rmse", "mae", "bias"), None),
    "poisson_deviance": (("poisson_deviance", "actual_over_expected"), None),
}


def checked_model(model: IncrementalEstimator) -> IncrementalEstimator:
    if not isinstance(model, IncrementalEstimator):
        raise InputError(
            f"Expected an AdaptiveClassifier, an AdaptiveRegressor or a ModularClassifier, "
            f"not {model!r}."
        )
    return model


def plot_history(model: IncrementalEstimator, *, ax: Axes | None = None) -> Axes:
    """Draw the out-of-sample scores of each batch, and mark the batches that got a warning.

    For classification, the scores are ROC AUC, balanced accuracy and accuracy. For regression they
    are RMSE, MAE and bias, or with an exposure the Poisson deviance and actual over expected.

    Parameters
    ----------
    model : AdaptiveClassifier, AdaptiveRegressor or ModularClassifier
        A fitted model.
    ax : matplotlib Axes, default=None
        The axes to draw on. If None, a new pyplot figure is made.

    Returns
    -------
    matplotlib Axes
        The axes with the plot.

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
    return draw_history(model_of(checked_model(model)), None, axes(ax))


def draw_history(model: Model, positive: Any, ax: Axes) -> Axes:
    history = model.history(positive)
    task, marker = model.task, "o" if len(history) <= _MOST_MARKERS else ""
    names, scale = _HISTORIES[task.leading[0]]
    looks: list[dict[str, Any]] = [{"marker": marker, "zorder": 3}, {"ls": "--"}, {"ls": ":"}]
    for name, colour, own in zip(names, COLOURS, looks, strict=False):
        title = task.metrics[name].title
        ax.plot(history[name].to_numpy(), color=colour, label=title, clip_on=False, **own)
    leading = history.select(pl.coalesce(names)).to_series().to_numpy()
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
        ax.plot(warned, leading[warned], color=ALARM, linestyle="", label="warning", **ring)
    ax.set(xlim=(-0.5, len(history) - 0.5), ylim=scale)
    ax.yaxis.grid(True)
    name_ticks(ax, history["batch"].to_list())
    ax.legend()
    return ax


def draw_coverage(history: pl.DataFrame, ax: Axes) -> None:
    marker = "o" if len(history) <= _MOST_MARKERS else ""
    ax.plot(history["coverage"].to_numpy(), marker=marker, label="observed coverage", clip_on=False)
    ax.axhline(COVERAGE, color=GREY, linestyle="--", linewidth=1, label="nominal coverage")
    ax.set(xlim=(-0.5, len(history) - 0.5), ylim=(min(ax.get_ylim()[0], 0.7), 1))
    as_percent(ax.yaxis)
    name_ticks(ax, history["batch"].to_list())
    ax.legend()


def _draw_bars(values: Mapping[str, float], texts: list[str], colours: list[str], ax: Axes) -> None:
    bars = ax.barh(range(len(values)), list(values.values()), color=colours, height=0.7)
    ax.bar_label(bars, texts, padding=3)
    ax.set_yticks(range(len(values)), [label(name) for name in values])
    ax.set(xlim=(0, 1.2 * max(values.values()) or 1), ylim=(len(values) - 0.5, -0.5), xticks=[])
    ax.spines["bottom"].set_visible(False)


def draw_columns(shares: Mapping[str, float], changed: Collection[str], ax: Axes) -> None:
    colours = [ALARM if name in changed else COLOURS[0] for name in shares]
    _draw_bars(shares, [f"{share:.0%}" for share in shares.values()], colours, ax)


def plot_class_shares(model: IncrementalEstimator, *, ax: Axes | None = None) -> Axes:
    """Draw the share of each class in each batch.

    With more than ten classes, the rarest are drawn as one.

    Parameters
    ----------
    model : AdaptiveClassifier or ModularClassifier
        A fitted classifier.
    ax : matplotlib Axes, default=None
        The axes to draw on. If None, a new pyplot figure is made.

    Returns
    -------
    matplotlib Axes
        The axes with the plot.
    """
    if not is_classifier(checked_model(model)):
        raise InputError("The model predicts amounts, so it has no classes to draw.")
    counts, ax = inspection.class_counts(model_of(model)), axes(ax)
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
        scores = inspection.expert_accuracy(model_of(checked_model(model)))
        batches = scores["batch"].unique(maintain_order=True).to_list()  # those with labels
        accuracy = scores["accuracy"].to_numpy().reshape(len(batches), -1).T
        spans = [
            (batches.index(own[0]), batches.index(own[-1]))
            for own in model_of(model).expert_batches()
        ]
        order = sorted(range(len(spans)), key=lambda e: (spans[e][0], -spans[e][1]))
        learned, (_, endings) = [spans[expert] for expert in order], without_stem(batches)
        names = [span(endings[first : last + 1]) for first, last in learned]
        return cls(names, batches, accuracy[order], learned)

    def draw(self, ax: Axes) -> Axes:
        lowest = np.nan_to_num(self.accuracy, nan=1).min()  # R² may be far below 0, or missing
        scale = Normalize(np.clip(np.floor(10 * lowest) / 10, 0, 0.9), 1)
        edges = [np.arange(size + 1) - 0.5 for size in self.accuracy.shape[::-1]]
        many = self.accuracy.size > _MOST_CELLS
        image = ax.pcolormesh(*edges, self.accuracy, cmap="YlGnBu", norm=scale, rasterized=many)
        ax.invert_yaxis()
        width, height = inches(ax)
        thickness = float(np.clip(8 * height / len(self.experts), 0.3, 1.3))
        for row, (first, last) in enumerate(self.learned):
            corner, size = (first - 0.47, row - 0.4), (last - first + 0.94, 0.8)
            ax.add_patch(Rectangle(corner, *size, fill=False, color=COLOURS[1], lw=thickness))
        if width / len(self.batches) > 0.3 and height / len(self.experts) > 0.15:
            for (row, column), value in np.ndenumerate(self.accuracy):
                ink, text = "white" if scale(value) > 0.55 else "black", _points(value)
                ax.text(column, row, text, color=ink, size=7.5, ha="center", va="center_baseline")
        else:
            ax.figure.colorbar(image, ax=ax, format=PercentFormatter(1, 0), aspect=30, pad=0.02)
        step = int(np.ceil(0.13 * len(self.experts) / height))
        names = [label(name, 34 if width > 4 else 18) for name in self.experts]
        ax.set_yticks(range(0, len(names), step), names[::step], size=8)
        name_ticks(ax, self.batches, share=0.75)
        return ax


def _points(share: float) -> str:
    return "-" if np.isnan(share) else "<0" if share < 0 else f"{100 * share:.0f}"


def plot_expert_accuracy(model: IncrementalEstimator, *, ax: Axes | None = None) -> Axes:
    """Draw a heat map of the score of each expert (a row) on each batch (a column).

    A frame marks the batches that an expert learned. On those it is scored out of fold.

    Parameters
    ----------
    model : AdaptiveClassifier, AdaptiveRegressor or ModularClassifier
        A fitted model.
    ax : matplotlib Axes, default=None
        The axes to draw on. If None, a new pyplot figure is made.

    Returns
    -------
    matplotlib Axes
        The axes with the plot.
    """
    return ExpertGrid.measure(model).draw(axes(ax))


def plot_batch_weights(model: IncrementalEstimator, *, ax: Axes | None = None) -> Axes:
    """Draw how much each batch contributes to predictions for rows like the newest batch's.

    Parameters
    ----------
    model : AdaptiveClassifier, AdaptiveRegressor or ModularClassifier
        A fitted model.
    ax : matplotlib Axes, default=None
        The axes to draw on. If None, a new pyplot figure is made.

    Returns
    -------
    matplotlib Axes
        The axes with the plot.
    """
    return draw_weights(inspection.batch_weights(model_of(checked_model(model))), axes(ax))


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
    """Draw the score of each method on each batch of a backtest.

    Parameters
    ----------
    backtest : Backtest
        The result of `backtest`.
    metric : str, default="accuracy"
        A metric in `backtest.scores`, such as "roc_auc". For regression, the default draws R².
    methods : list of str, default=None
        The methods to draw. If None, all are drawn.
    ax : matplotlib Axes, default=None
        The axes to draw on. If None, a new pyplot figure is made.

    Returns
    -------
    matplotlib Axes
        The axes with the plot.
    """
    task = task_of(backtest)
    metric = task.leading[1] if metric == "accuracy" else metric
    check_choice("metric", metric, task.metrics)
    methods = backtest.methods if methods is None else methods
    for method in methods:
        check_choice("method", method, backtest.methods)
    ax, lines = axes(ax), []
    for method in methods:
        position, scores = backtest.methods.index(method), backtest.scores.filter(method=method)
        looks: dict[str, Any] = line_style(position) | {"markevery": 1 + len(scores) // 16}
        looks |= {"linewidth": 2.2, "zorder": 3} if position == 0 else {"linewidth": 1.1}
        lines += ax.plot(scores[metric].to_numpy()[1:], **looks)
    ax.set_ylabel(task.metrics[metric].title)
    ax.yaxis.grid(True)
    if task.metrics[metric].is_share:
        as_percent(ax.yaxis)
    name_ticks(ax, backtest.batches[1:])
    ax.legend(lines, [label(method) for method in methods])
    return ax


def draw_ranking(backtest: Backtest, ax: Axes) -> None:
    """Draw the mean score that ranks each method as a bar, the best at the top."""
    name = ranked_by(backtest)
    means, measure = (
        dict(backtest.summary()["method", name].rows()),
        task_of(backtest).metrics[name],
    )
    colours = [COLOURS[0] if method == backtest.methods[0] else GREY for method in means]
    lengths = {method: mean or 0 for method, mean in means.items()}
    _draw_bars(lengths, list(map(measure.spell, means.values())), colours, ax)
