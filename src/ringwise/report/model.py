"""The report on a model."""

from functools import partial

from ringwise.estimators.base import IncrementalEstimator, fitted_state
from ringwise.estimators.inspection import experts as inspection
from ringwise.report import plots
from ringwise.report.page import Page, percent
from ringwise.report.style import span

_RECENT_BATCHES = 3
_MOST_NAMES = 5


def page(model: IncrementalEstimator, name: str = "") -> Page:
    """Report on a fitted model, which may be a predict-only copy."""
    history = model.history_
    summary = f"{type(model).__name__}, with the batches {span(history['batch'].to_list())}."
    page = Page(f"Model {name}" if name else "Model report", summary)
    recent = history["accuracy"].drop_nulls().tail(_RECENT_BATCHES).to_list()
    facts: dict[str, object] = {
        "Batches": len(history),
        "Rows": history["rows"].sum(),
        "Classes": len(model.classes_),
        "Experts": model.n_experts_,
    }
    if recent:
        which = f"last {len(recent)} batches" if len(recent) > 1 else "last batch"
        facts[f"Accuracy, {which}"] = percent(sum(recent) / len(recent))
    page.facts(facts)
    add_warnings(page, model)
    page.heading("Accuracy per batch")
    add_history(page, model)
    page.heading("Classes over time")
    add_classes(page, model)
    if not fitted_state(model).predicts_only:
        page.heading("Each expert on each batch")
        add_experts(page, model)
        page.heading("Which batches carry the weight now")
        add_weights(page, model)
    else:
        page.text("This copy can only predict. Without its batches, experts cannot be scored.")
    page.heading("Batches")
    page.table(
        ["Batch", "Rows", "Accuracy", "Balanced", "Log loss", "Warning"],
        [
            [batch, rows, percent(accuracy), percent(balanced), loss, warning or ""]
            for batch, rows, accuracy, balanced, loss, *_, warning in history.rows()
        ],
    )
    return page


def add_warnings(page: Page, model: IncrementalEstimator) -> None:
    warned = model.history_.drop_nulls("warning").group_by("warning", maintain_order=True)
    for warning, names in warned.agg("batch").rows():
        earlier = len(names) - _MOST_NAMES
        listed = ", ".join(names[-_MOST_NAMES:]) + f" and {earlier:,} earlier" * (earlier > 0)
        page.warning(f"Batch{'es' * (len(names) > 1)} {listed}: {warning}.")


def add_history(page: Page, model: IncrementalEstimator) -> None:
    if model.history_["accuracy"].is_null().all():
        page.text("A batch is scored before it is learned, so scores begin with the second.")
        return
    page.chart(
        lambda ax: plots.plot_history(model, ax=ax),
        "Each batch was scored before it was learned, so the first has no score. A collapse means "
        "that the batch's labels are wrong, or that the concept has changed.",
    )


def add_classes(page: Page, model: IncrementalEstimator) -> None:
    page.chart(
        lambda ax: plots.plot_class_shares(model, ax=ax),
        "Each class's share of a batch's rows. Classes that came later lie higher.",
        height=2.6,
    )


def add_experts(page: Page, model: IncrementalEstimator) -> None:
    grid = plots.ExpertGrid.measure(model)
    page.chart(
        grid.draw,
        "Accuracy of each expert (a row) on each batch (a column). A frame marks what the expert "
        "learned; there it is scored on held-out rows. Colour that fades away from the frame is "
        "drift, colour that returns is a recurring concept, and a pale column is an odd batch.",
        height=min(1.3 + 0.24 * len(grid.experts), 6.0),
    )


def add_weights(page: Page, model: IncrementalEstimator) -> None:
    page.chart(
        partial(plots.draw_weights, inspection.batch_weights(model)),
        "Each batch's share in deciding rows like those of the newest batch. An expert's weight is "
        "shared among the batches that it learned.",
        height=2.3,
    )
