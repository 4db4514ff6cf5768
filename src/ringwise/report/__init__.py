"""Plots on Matplotlib axes, and self-contained HTML reports."""

from pathlib import Path
from typing import Any

from ringwise.estimators.base import IncrementalEstimator
from ringwise.evaluation.backtesting import Backtest
from ringwise.evaluation.comparison import Comparison
from ringwise.exceptions import InputError
from ringwise.report import backtest, comparison, model
from ringwise.report.comparison import plot_comparison
from ringwise.report.plots import (
    plot_backtest,
    plot_batch_weights,
    plot_class_shares,
    plot_expert_accuracy,
    plot_history,
)

__all__ = [
    "plot_backtest",
    "plot_batch_weights",
    "plot_class_shares",
    "plot_comparison",
    "plot_expert_accuracy",
    "plot_history",
    "write_report",
]


def write_report(subject: Any, path: str | Path) -> None:
    """Write one HTML file, which needs no other.

    Parameters
    ----------
    subject : AdaptiveClassifier, AdaptiveRegressor, ModularClassifier, Backtest or Comparison
        A fitted model, or what `backtest` or `compare` returned.
    path : str or Path
    """
    if isinstance(subject, IncrementalEstimator):
        page = model.page(subject)
    elif isinstance(subject, Backtest):
        page = backtest.page(subject)
    elif isinstance(subject, Comparison):
        page = comparison.page(subject, subject.methods[0])
    else:
        raise InputError(
            "A report is of a model that learns in batches, or of the result of backtest "
            f"or compare, not of a {type(subject).__name__}."
        )
    page.write(path)
