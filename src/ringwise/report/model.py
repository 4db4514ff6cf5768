"""The report on a model."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtr

from ringwise.estimators.base import IncrementalEstimator, model_of
from ringwise.evaluation.significance import LEVEL
from ringwise.inspection import experts as inspection
from ringwise.inspection.decisions import recent_predictions
from ringwise.inspection.reasons import ranked_columns
from ringwise.inspection.validation.figures import ScoredRows
from ringwise.metrics.base import headline, in_order
from ringwise.model.model import Model
from ringwise.report import plots
from ringwise.report.glossary import glossary
from ringwise.report.page import Page, capital, measure_cells
from ringwise.report.quality import achievement, add_quality
from ringwise.report.style import span
from ringwise.report.words import add_words
from ringwise.tables.cells import as_text

_RECENT_BATCHES = 3
_MOST_NAMES = 5
_MOST_COLUMNS = 15
#: How to read the plot of a history, by the task's leading metric.
_HOW_TO_READ = {
    "roc_auc": "Higher is better.",
    "rmse": "Lower errors are better, and the bias should be near 0.",
    "poisson_deviance": "A lower deviance is better, and actual over expected should be near 1.",
}


def page(model: IncrementalEstimator, name: str = "", positive: Any = None) -> Page:
    """Report on a fitted model, which may be a predict-only copy."""
    state = model_of(model)
    title = f"Model {name}" if name else "Model report"
    page = Page(title, purpose(state, state.schema.target, positive), fingerprint=state.fingerprint)
    recent, positive = (
        state.summary and recent_predictions(state),
        state.class_of_interest(positive),
    )
    if recent:
        has_exposure = state.constraints.exposure is not None
        page.lead(achievement(ScoredRows(recent, positive), state.schema.target, has_exposure))
    _add_headline(page, state, positive)
    add_warnings(page, model)
    if recent:
        page.heading("Predictions against outcomes")
        page.text(
            f"These {len(recent):,} recent rows are out of sample: none of them was in the "
            "training data of the model that predicted it. The opening statement of this page is "
            "about them."
        )
        add_quality(recent, page, positive)
    if state.summary:
        page.heading("The most important columns")
        add_columns(page, state)
        add_words(page, state)
    page.heading("Scores by batch")
    add_history(page, model, positive)
    add_batches(page, state, positive)
    _SECTIONS[state.task.name](page, model)
    if state.predicts_only:
        page.text("This copy can only predict. It has no batches on which to score its experts.")
    elif state.n_experts > 1:
        page.heading("Each expert on each batch")
        add_experts(page, model)
        page.heading("Which batches the predictions rely on")
        add_weights(page, model)
    return page


def purpose(state: Model, target: str | None, positive: Any = None) -> str:
    """Say what the model predicts, and what it has learned."""
    positive, names = state.class_of_interest(positive), [i.name for i in state.log.learned.held]
    subject = repr(target) if target else "a class" if len(state.classes) else "an amount"
    sentences = [f"The model predicts {subject}."]
    if positive is not None:
        sentences.append(f"The class of interest is {as_text(positive)!r}.")
    if (exposure := state.constraints.exposure) is not None:
        sentences.append(f"Its exposure is the column {state.schema.names[exposure]!r}.")
    if names:
        sentences.append(f"It has learned the batch{'es' * (len(names) > 1)} {span(names)}.")
    return " ".join(sentences)


def _add_headline(page: Page, state: Model, positive: Any) -> None:
    history = state.history(positive)
    name = headline(history.to_dicts())
    metric, scores = state.task.metrics[name], history[name].drop_nulls().to_numpy()
    earlier, recent = np.split(scores, [max(len(scores) - _RECENT_BATCHES, 0)])
    facts: dict[str, object] = {}
    if len(recent):
        which = f"last {len(recent)} batches" if len(recent) > 1 else "last batch"
        facts[f"{capital(metric.title)}, {which}"] = metric.spell(recent.mean())
    facts["Batches" if len(history) > 1 else "Batch"] = len(history)
    facts["Rows learned"] = history["rows"].sum()
    page.facts(facts | ({"Experts": state.n_experts} if state.n_experts > 1 else {}))
    if len(earlier) > 1:
        page.text(
            f"On the {len(earlier):,} earlier batches, the mean {metric.title} was "
            f"{metric.spell(earlier.mean())}. The change since then is "
            f"{'beyond' if _differ(earlier, recent) else 'within'} the noise between batches."
        )


def _differ(one: np.ndarray, other: np.ndarray) -> bool:
    """Apply Student's t-test for two samples."""
    freedom = len(one) + len(other) - 2
    variance = (len(one) * one.var() + len(other) * other.var()) / freedom
    error = np.sqrt(variance * (1 / len(one) + 1 / len(other))) + 1e-12 * np.abs(one).max() + 1e-300
    return bool(2 * stdtr(freedom, -abs(one.mean() - other.mean()) / error) < LEVEL)


def add_columns(page: Page, state: Model, changed: Collection[str] = ()) -> None:
    shares = dict(list(ranked_columns(state).items())[:_MOST_COLUMNS])
    page.chart(
        partial(plots.draw_columns, shares, changed),
        "Permutation importance. A longer bar means that the predictions change more when that "
        "column is shuffled among recent rows. The shares of all columns add up to 100%."
        + " The columns that have changed are red."
        * bool(changed),
        height=0.3 + 0.25 * len(shares),
    )


def add_warnings(page: Page, model: IncrementalEstimator) -> None:
    warned = model.history_.drop_nulls("warning").group_by("warning", maintain_order=True)
    for warning, names in warned.agg("batch").rows():
        earlier = len(names) - _MOST_NAMES
        listed = ", ".join(names[-_MOST_NAMES:]) + f" and {earlier:,} earlier" * (earlier > 0)
        page.warning(f"Batch{'es' * (len(names) > 1)} {listed}: {warning}.")


def add_history(page: Page, model: IncrementalEstimator, positive: Any = None) -> None:
    if model.history_[model_of(model).task.leading[1]].is_null().all():
        page.text("Each batch is scored before it is learned, so scores begin with the second one.")
        return
    page.chart(
        partial(plots.draw_history, model_of(model), positive),
        "Each batch was predicted by the model of the batches before it, so the first has no "
        f"score. {_HOW_TO_READ[model_of(model).task.leading[0]]} A sudden change can mean that the "
        "batch is faulty, or that the relation between the columns and the target has changed "
        "(concept drift).",
    )


def add_batches(page: Page, state: Model, positive: Any = None) -> None:
    """Add a table with each batch's scores from before it was learned."""
    history, metrics = state.history(positive), in_order(state.task.metrics)
    warned = ["warning"] if history["warning"].is_not_null().any() else []
    page.table(
        ["Batch", "Rows", *map(capital, [*(each.brief for each in metrics.values()), *warned])],
        [
            [line["batch"], line["rows"], *measure_cells(metrics, line)]
            + [line[name] or "" for name in warned]
            for line in history.to_dicts()
        ],
        glossary(metrics),
    )


def add_coverage(page: Page, model: IncrementalEstimator) -> None:
    if model.history_["coverage"].is_not_null().any():
        page.heading("Coverage of the prediction intervals")
        page.chart(
            partial(plots.draw_coverage, model.history_),
            "Each point is the share of a batch's values that fell inside their 90% prediction "
            "intervals, before the batch was learned. Below the dashed line, the intervals were "
            "too narrow.",
            height=2.3,
        )


def add_classes(page: Page, model: IncrementalEstimator) -> None:
    page.heading("Classes over time")
    page.chart(
        lambda ax: plots.plot_class_shares(model, ax=ax),
        "The height of each band is a class's share of the rows in each batch. Look for a class "
        "that appears, grows or vanishes.",
        height=2.6,
    )


#: The section that only one task has.
_SECTIONS = {"classification": add_classes, "regression": add_coverage}


def add_experts(page: Page, model: IncrementalEstimator) -> None:
    grid = plots.ExpertGrid.measure(model)
    page.text(
        "The model combines several experts. Each expert was trained on a run of consecutive "
        "batches, and is named after them."
    )
    page.chart(
        grid.draw,
        f"Each row is an expert, each column is a batch, and each cell is the expert's "
        f"{'accuracy' if len(model_of(model).classes) else 'R²'} on that batch, in percent. Darker "
        "is better. An orange frame marks the batches that the expert learned. Scores in a frame "
        "are out of fold, except that the expert of the whole history is scored on its own "
        "training rows in older batches. Colour that fades with distance from the frame means "
        "drift. Colour that returns means a recurring pattern. A pale column is an unusual batch.",
        height=min(1.3 + 0.24 * len(grid.experts), 6.0),
    )


def add_weights(page: Page, model: IncrementalEstimator) -> None:
    page.chart(
        partial(plots.draw_weights, inspection.batch_weights(model_of(model))),
        "Each bar is a batch's share in the predictions for rows like those of the newest batch. "
        "An expert's weight is divided among the batches that it learned. High bars on the right "
        "mean that the model relies on recent batches.",
        height=2.3,
    )
