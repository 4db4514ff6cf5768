"""Plots on Matplotlib axes, and self-contained HTML reports."""

from pathlib import Path
from typing import Any

from ringwise.estimators.base import IncrementalEstimator, model_of
from ringwise.estimators.views import validation_of
from ringwise.evaluation.backtesting import Backtest
from ringwise.evaluation.comparison import Comparison
from ringwise.exceptions import InputError
from ringwise.inspection.decisions import Goal
from ringwise.inspection.validation.frames import Request
from ringwise.inspection.validation.segments import DOCUMENT_BINS, Bins
from ringwise.report import backtest, comparison
from ringwise.report import model as model_report
from ringwise.report.comparison import plot_comparison
from ringwise.report.document.sections import Evidence, document
from ringwise.report.plots import (
    checked_model,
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
    "write_document",
    "write_report",
]


def write_report(subject: Any, path: str | Path) -> None:
    """Write a report as one self-contained HTML file.

    Parameters
    ----------
    subject : AdaptiveClassifier, AdaptiveRegressor, ModularClassifier, Backtest or Comparison
        A fitted model, or the result of `backtest` or `compare`.
    path : str or path
        The file to write.
    """
    if isinstance(subject, IncrementalEstimator):
        page = model_report.page(subject)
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


def write_document(
    model: IncrementalEstimator,
    X: Any,
    y: Any,
    path: str | Path,
    *,
    by: Any = None,
    bins: int | None = None,
    against: Any = None,
    positive: Any = None,
    sample_weight: Any = None,
    threshold: float | None = None,
    top: int | None = None,
    precision: float | None = None,
    recall: float | None = None,
    costs: tuple[float, float] | None = None,
    ahead: Any = None,
) -> None:
    """Write the model document, one self-contained HTML file for a model validator.

    Parameters
    ----------
    model : AdaptiveClassifier, AdaptiveRegressor or ModularClassifier
    X : array or data frame of shape (n_rows, n_columns)
        The validation rows, which the model should not have learned.
    y : array of shape (n_rows,)
    path : str or Path
    by, bins, positive, sample_weight, threshold, top, precision, recall, costs, ahead : optional
        As for the model's `evaluate_by`. Without `bins`, numbers and dates with more than 24
        distinct values are cut into 8 ranges.
    against : fitted estimator, str, or array of shape (n_rows,), optional
        A champion, as for the model's `evaluate_against`.
    """
    state = model_of(checked_model(model), summarised=True)
    goal = Goal.if_given(threshold, top, precision, recall, costs)
    request = Request(by, Bins.of(bins, DOCUMENT_BINS), goal, positive, against, ahead)
    result = validation_of(model, X, y, sample_weight, request)
    target = state.schema.target or getattr(y, "name", None) or None
    document(Evidence(model, result, target=target and str(target))).write(path)
