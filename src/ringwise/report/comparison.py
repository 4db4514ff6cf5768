"""The plot and the report of a cross-validated comparison."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from scipy.special import stdtrit

from ringwise.evaluation.comparison import Comparison
from ringwise.evaluation.standings import advice, describe, overall, standings
from ringwise.report.page import Figures, Page, percent
from ringwise.report.style import COLOURS, GREY, as_percent, axes, label
from ringwise.tables.estimator import check_choice

_INTERVALS = (
    "Each dot is a method's error rate, and the best method is at the top. The bars are 95% "
    "confidence intervals, which allow for the overlap between the folds' training sets."
)
_BUILT_IN = {
    "adaptive": "AdaptiveClassifier, the model that ringwise learn makes by default",
    "dbnne": "DBNNEClassifier: an ensemble of networks, made diverse by artificial training rows",
    "bagging": "Networks trained on bootstrap samples",
    "adaboost": "Networks trained in turn, with more weight on the rows that are still wrong",
    "seeds": "An ensemble of networks that differ only in their random seed",
    "best-network": "The network of that ensemble with the lowest training error",
    "network": "NetworkClassifier: one network",
    "random-forest": "scikit-learn's RandomForestClassifier",
    "logistic": "scikit-learn's LogisticRegression, on standardised columns",
}


def plot_comparison(
    comparison: Comparison, table: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw each method's mean error with its 95% interval, the lowest at the top.

    The intervals are widened as in the corrected test. Methods share their folds, so two whose
    intervals overlap can still differ: see `Comparison.tests`.

    Parameters
    ----------
    comparison : Comparison
        What `compare` returned.
    table : str, optional
        The name of one table. By default, the mean over all of them.
    ax : Axes, optional
        The axes to draw on. By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib Axes
        The axes with the plot.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_wine
    >>> from ringwise import compare
    >>> result = compare(*load_wine(return_X_y=True), methods=["network"], n_jobs=1)
    >>> plot_comparison(result, ax=Figure().subplots()).get_xlabel()
    'error'
    """
    scores = comparison.scores
    if table is not None:
        check_choice("table", table, comparison.tables)
        scores = scores.filter(table=table)
    error = pl.col("error")
    names, means, deviations = (
        scores.group_by("method", "repeat", "fold", maintain_order=True)
        .agg(error.mean())
        .group_by("method", maintain_order=True)
        .agg(error.mean(), error.std().alias("deviation"))
        .sort("error", maintain_order=True)
        .get_columns()
    )
    n = comparison.folds * comparison.repeats
    margins = deviations * float(
        stdtrit(n - 1, 0.975) * np.sqrt(1 / n + 1 / (comparison.folds - 1))
    )
    ax, heights = axes(ax), range(len(names))
    ax.hlines(heights, (means - margins).clip(0), (means + margins).clip(0, 1), color=GREY)
    ax.plot(means, heights, "o", color=COLOURS[0], markersize=6, clip_on=False)
    ax.set_yticks(heights, [label(name) for name in names])
    ax.set(xlabel="error", ylim=(len(names) - 0.5, -0.5))
    as_percent(ax.xaxis)
    return ax


def page(comparison: Comparison, against: str) -> Page:
    """Report a comparison, with every method tested against `against`."""
    page = Page("Which method has the lowest error?", describe(comparison))
    height = 0.9 + 0.24 * len(comparison.methods)
    if len(comparison.tables) > 1:
        page.heading("All tables")
        page.chart(
            partial(_draw, comparison, None),
            f"The mean over all tables. {_INTERVALS}",
            height=height,
        )
        page.table(
            ["Method", "Mean error", "Corrected test", "Plain test"],
            [
                [method, percent(error), *(Figures(count or "-") for count in counts)]
                for method, error, *counts in overall(comparison, against).rows()
            ],
            f"The tests count the tables on which a method wins / draws / loses against {against}.",
        )
    for table in comparison.tables:
        page.heading(table)
        page.text(advice(comparison, table))
        page.chart(partial(_draw, comparison, table), _INTERVALS, height=height)
        _standings(page, standings(comparison, table, against), against)
    _explain(page, comparison.methods)
    return page


def _explain(page: Page, methods: list[str]) -> None:
    page.heading("How to read this")
    page.items(
        [
            "Error is the share of test rows that got the wrong class. All methods have the same "
            "folds.",
            "Diversity is how often a member of an ensemble predicts another class than the "
            "ensemble.",
            "Seconds are the median time to fit one fold and predict it, on one thread.",
            "Both tests are paired, two-tailed t-tests at the 5% level. Trust the corrected one. "
            "The plain one assumes that the folds are independent, so with enough repeats it finds "
            "any difference significant.",
            "The rows were shuffled. For rows that arrive in time order, use ringwise backtest.",
        ]
    )
    if known := [(name, _BUILT_IN[name]) for name in methods if name in _BUILT_IN]:
        page.table(["Name", "Built-in method of that name"], known)


def _draw(comparison: Comparison, table: str | None, ax: Axes) -> None:
    plot_comparison(comparison, table, ax=ax)


def _standings(page: Page, table: pl.DataFrame, against: str) -> None:
    page.table(
        ["Method", "Error", "Diversity", "Seconds", "Corrected test", "Plain test"],
        [
            [method, percent(error), percent(diversity), *rest]
            for method, error, diversity, *rest in table.rows()
        ],
        f"Each method is tested against {against}.",
    )
