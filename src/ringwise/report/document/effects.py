"""The document's effect curves: the partial dependence of the prediction on each main column."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from ringwise.inspection.validation.result import Validation
from ringwise.model.model import Model
from ringwise.monitoring.effects import Response
from ringwise.report.page import Page
from ringwise.report.quality import by_class
from ringwise.report.style import GREY, as_percent, label, line_style
from ringwise.tables.cells import Kind, as_text
from ringwise.tables.labels import class_positions
from ringwise.tables.table import Table

#: The most important columns get a curve, and so does every column with a monotone constraint.
_MAIN_COLUMNS = 8
_POINTS, _CATEGORIES, _ROWS = 25, 8, 256
_SHORT_NAME = 18


class Curve(NamedTuple):
    """The mean predictions, of shape (n_values, n_outputs), at some `values` of a column."""

    kind: Kind
    values: list[Any]
    means: np.ndarray
    deciles: np.ndarray


def curve_of(model: Model, sample: Table, column: int) -> Curve | None:
    """Predict recent rows with `column` set to each of its usual values in `sample`.

    If the column does not vary in `sample`, the values of the recent rows are used too. With an
    exposure, the means are per unit of it. If the column is blank everywhere, return None.
    """
    background = model.recent().background
    if len(np.unique(sample.values[:, column])) < 2:
        sample = Table.concat([sample, background])
    cells, kind = sample.values[:, column], model.schema.kinds[column]
    if not len(cells := cells[~np.isnan(cells)]):
        return None
    if kind == "category":
        codes, counts = np.unique(cells, return_counts=True)
        common = np.sort(codes[np.argsort(-counts, kind="stable")[:_CATEGORIES]])
        values, deciles = [sample.levels[column][int(code)] for code in common], np.empty(0)
    else:
        values, deciles = _grid(cells).tolist(), np.quantile(cells, np.arange(1, 10) / 10)
    outputs = Response(model.ensemble.outputs, background).curves(column, values, _ROWS)[:-1]
    exposure = model.constraints.exposures(background).mean()
    return Curve(kind, values, outputs.mean(axis=1) / (exposure or 1), deciles)


def _grid(cells: np.ndarray) -> np.ndarray:
    """Pick values that occur in the column, leaving out the lowest and the highest 1% of many."""
    if len(distinct := np.unique(cells)) <= _POINTS:
        return distinct
    shares = np.linspace(0.01, 0.99, _POINTS)
    usual = np.unique(np.quantile(cells, shares, method="nearest"))
    return usual if len(usual) > 2 else np.unique(np.quantile(distinct, shares, method="nearest"))


def add_effects(
    page: Page, result: Validation, sample: Table, importances: Mapping[str, float]
) -> None:
    model, schema = result.model, result.model.schema
    constraints = model.constraints.by_name(schema)
    drawable = {
        column.name: position
        for position, column in enumerate(schema.features)
        if column.kind in ("number", "date", "category")
        and not column.is_entity
        and constraints.get(column.name) != "exposure"
    }
    ranked = [name for name in importances if name in drawable]
    names = dict.fromkeys([*ranked[:_MAIN_COLUMNS], *(n for n in constraints if n in drawable)])
    curves = {
        f"{name} ({constraints[name]})" if name in constraints else name: curve
        for name in names
        if (curve := curve_of(model, sample, drawable[name]))
    }
    if not curves:
        page.text("The model has no column of numbers, dates or categories to draw.")
        return
    outputs, quantity = _outputs(result)
    shown = np.concatenate([each.means[:, list(outputs.values())] for each in curves.values()])
    margin = 0.08 * (np.ptp(shown) or 1)
    axis = _Axis(quantity, (shown.min() - margin, shown.max() + margin), len(model.classes) > 0)
    page.text(
        f"Each plot shows partial dependence. The column is set to one value in "
        f"{min(len(model.recent().background), _ROWS)} recent rows, and their predictions are "
        "averaged. The curves show what the model does. They do not show what causes the outcome."
    )
    page.panels(
        {title: partial(_draw, curve, outputs, axis) for title, curve in curves.items()},
        "All plots have the same scale, so a curve that spans more of it is a stronger effect. The "
        "ticks above an axis mark the column's deciles. A categorical column shows its "
        f"{_CATEGORIES} commonest categories.",
        height=2.3,
    )


def _outputs(result: Validation) -> tuple[dict[str, int], str]:
    """Name the model's outputs to draw, and the quantity that they are."""
    model, scored = result.model, result.scored
    if not scored.has_classes:
        return {"": 0}, "mean prediction" if scored.exposure is None else "predicted rate"
    if scored.positive is not None:
        names = [as_text(scored.positive)]
    else:
        names = list(by_class(scored.predictions, None)) or [as_text(model.classes[0].item())]
    places = class_positions(np.array(names), model.classes).tolist()
    outputs = {name: at for name, at in zip(names, places, strict=True) if at >= 0}
    return outputs or {"": 0}, "mean probability"


class _Axis(NamedTuple):
    title: str
    limits: tuple[float, float]
    is_share: bool


def _draw(curve: Curve, outputs: dict[str, int], axis: _Axis, ax: Axes) -> None:
    lines = []
    for position, output in enumerate(outputs.values()):
        looks, means = line_style(position), curve.means[:, output]
        if curve.kind == "category":
            lines += ax.plot(means, range(len(means)), linestyle="", markersize=6, **looks)
        else:
            lines += ax.plot(curve.values, means, markersize=3, **looks)
    if curve.kind == "category":
        ax.set(xlim=axis.limits, ylim=(len(curve.values) - 0.5, -0.5), xlabel=axis.title)
        _name_categories(ax, curve.values)
    else:
        ticks, at_foot = curve.deciles, ax.get_xaxis_transform()
        ax.vlines(ticks, 0, 0.04, color=GREY, linewidth=1, transform=at_foot)
        ax.set(ylim=axis.limits, ylabel=axis.title)
    ax.locator_params("x", nbins=5, integer=curve.kind == "number" and _are_whole(curve.values))
    if curve.kind == "date":
        ax.xaxis.set_major_locator(days := AutoDateLocator(minticks=2, maxticks=5))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(days))
    measured = ax.xaxis if curve.kind == "category" else ax.yaxis
    as_percent(measured) if axis.is_share else measured.grid(True)
    if len(outputs) > 1:
        ax.legend(lines, [f"class {label(name)}" for name in outputs])


def _are_whole(values: list[float]) -> bool:
    return all(value.is_integer() for value in values)


def _name_categories(ax: Axes, names: list[str]) -> None:
    """Put short names on the axis, and long ones inside the plot, above their dots."""
    if max(map(len, names)) <= _SHORT_NAME:
        ax.set_yticks(range(len(names)), map(label, names))
        return
    ax.set(yticks=[], ylim=(len(names) - 0.7, -0.9))
    for at, name in enumerate(names):
        ax.text(0.01, at - 0.28, label(name, 66), size=6.5, transform=ax.get_yaxis_transform())
