"""The report on a model."""

from collections.abc import Collection
from functools import partial

import numpy as np
from scipy.special import stdtr

from ringwise.estimators.base import IncrementalEstimator, model_of
from ringwise.evaluation.significance import LEVEL
from ringwise.inspection import experts as inspection
from ringwise.inspection.decisions import recent_predictions
from ringwise.inspection.reasons import ranked_columns
from ringwise.metrics.base import headline, in_order
from ringwise.model.model import Model
from ringwise.report import plots
from ringwise.report.page import Page, capital, measure_cells
from ringwise.report.quality import add_quality
from ringwise.report.style import span
from ringwise.report.words import add_words
from ringwise.tables.cells import as_text

_RECENT_BATCHES = 3
_MOST_NAMES = 5
_MOST_COLUMNS = 15


def page(model: IncrementalEstimator, name: str = "") -> Page:
    """Report on a fitted model, which may be a predict-only copy."""
    state, history = model_of(model), model.history_
    summary = f"{type(model).__name__}, with the batches {span(history['batch'].to_list())}."
    if (positive := state.class_of_interest()) is not None:
        summary += f" The class of interest is {as_text(positive)!r}."
    page = Page(f"Model {name}" if name else "Model report", summary)
    _add_headline(page, state)
    add_warnings(page, model)
    page.heading("Scores per batch")
    add_history(page, model)
    _SECTIONS[state.task.name](page, model)
    if state.summary:
        add_recent_answers(page, state)
        page.heading("The columns that it leans on")
        add_columns(page, state)
        add_words(page, state)
    if not state.predicts_only:
        page.heading("Each expert on each batch")
        add_experts(page, model)
        page.heading("Which batches carry the weight now")
        add_weights(page, model)
    else:
        page.text("This copy can only predict. Without its batches, experts cannot be scored.")
    page.heading("Batches")
    measures = in_order(state.task.metrics)
    page.table(
        ["Batch", "Rows", *(capital(each.brief) for each in measures.values()), "Warning"],
        [
            [line["batch"], line["rows"], *measure_cells(measures, line), line["warning"] or ""]
            for line in history.to_dicts()
        ],
    )
    return page


def _add_headline(page: Page, state: Model) -> None:
    history = state.history()
    name = headline(history.to_dicts())
    measure, scores = state.task.metrics[name], history[name].drop_nulls().to_numpy()
    earlier, recent = np.split(scores, [max(len(scores) - _RECENT_BATCHES, 0)])
    facts: dict[str, object] = {}
    if len(recent):
        which = f"last {len(recent)} batches" if len(recent) > 1 else "last batch"
        facts[f"{capital(measure.title)}, {which}"] = measure.spell(recent.mean())
    facts |= {"Batches": len(history), "Rows": history["rows"].sum(), "Experts": state.n_experts}
    page.facts(facts)
    if len(earlier) > 1:
        page.text(
            f"On the {len(earlier):,} batches before those, the mean {measure.title} was "
            f"{measure.spell(earlier.mean())}. The difference is "
            f"{'beyond' if _differ(earlier, recent) else 'within'} the noise between batches."
        )


def _differ(one: np.ndarray, other: np.ndarray) -> bool:
    """Apply Student's t-test for two samples."""
    freedom = len(one) + len(other) - 2
    variance = (len(one) * one.var() + len(other) * other.var()) / freedom
    error = np.sqrt(variance * (1 / len(one) + 1 / len(other))) + 1e-12 * np.abs(one).max() + 1e-300
    return bool(2 * stdtr(freedom, -abs(one.mean() - other.mean()) / error) < LEVEL)


def add_recent_answers(page: Page, state: Model) -> None:
    if answers := recent_predictions(state):
        page.heading("Its answers on recent rows")
        page.text(f"These {len(answers):,} rows were each answered by a model that lacked them.")
        add_quality(answers, page, state.class_of_interest())


def add_columns(page: Page, state: Model, changed: Collection[str] = ()) -> None:
    shares = dict(list(ranked_columns(state).items())[:_MOST_COLUMNS])
    page.chart(
        partial(plots.draw_columns, shares, changed),
        "How far the answers move when a column is shuffled among recent rows, as shares of all "
        "columns." + " Changed columns are red." * bool(changed),
        height=0.3 + 0.25 * len(shares),
    )


def add_warnings(page: Page, model: IncrementalEstimator) -> None:
    warned = model.history_.drop_nulls("warning").group_by("warning", maintain_order=True)
    for warning, names in warned.agg("batch").rows():
        earlier = len(names) - _MOST_NAMES
        listed = ", ".join(names[-_MOST_NAMES:]) + f" and {earlier:,} earlier" * (earlier > 0)
        page.warning(f"Batch{'es' * (len(names) > 1)} {listed}: {warning}.")


def add_history(page: Page, model: IncrementalEstimator) -> None:
    if model.history_[model_of(model).task.leading[1]].is_null().all():
        page.text("A batch is scored before it is learned, so scores begin with the second.")
        return
    page.chart(
        lambda ax: plots.plot_history(model, ax=ax),
        "Each batch was scored before it was learned, so the first has no score. A sudden change "
        "means that the batch is faulty, or that the concept has changed.",
    )


def add_coverage(page: Page, model: IncrementalEstimator) -> None:
    if model.history_["coverage"].is_not_null().any():
        page.heading("Coverage reached")
        page.chart(
            partial(plots.draw_coverage, model.history_),
            "The share of each batch's amounts that fell within the 90% intervals given before it "
            "was learned.",
            height=2.3,
        )


def add_classes(page: Page, model: IncrementalEstimator) -> None:
    page.heading("Classes over time")
    page.chart(
        lambda ax: plots.plot_class_shares(model, ax=ax),
        "Each class's share of a batch's rows. Classes that came later lie higher.",
        height=2.6,
    )


#: What only one task has to show.
_SECTIONS = {"classification": add_classes, "regression": add_coverage}


def add_experts(page: Page, model: IncrementalEstimator) -> None:
    grid, task = plots.ExpertGrid.measure(model), model_of(model).task
    page.chart(
        grid.draw,
        f"{capital(task.metrics[task.leading[1]].title)} of each expert (a row) on each batch (a "
        "column), in percent. A frame marks what the expert learned; there it is scored on "
        "held-out rows, except that a long-run expert is flattered on its older batches. Colour "
        "that fades away from the frame is drift, colour that returns is a recurring concept, and "
        "a pale column is an odd batch.",
        height=min(1.3 + 0.24 * len(grid.experts), 6.0),
    )


def add_weights(page: Page, model: IncrementalEstimator) -> None:
    page.chart(
        partial(plots.draw_weights, inspection.batch_weights(model_of(model))),
        "Each batch's share in deciding rows like those of the newest batch. An expert's weight is "
        "shared among the batches that it learned.",
        height=2.3,
    )
