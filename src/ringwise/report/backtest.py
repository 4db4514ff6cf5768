"""The report on a backtest."""

from functools import partial

from matplotlib.axes import Axes

from ringwise.estimators.modular.combiners import COMBINERS
from ringwise.evaluation.backtesting import Backtest, cautions, findings
from ringwise.evaluation.contenders import MEANINGS
from ringwise.report import plots
from ringwise.report.page import Page, percent


def page(result: Backtest) -> Page:
    """Report on a backtest. Its first method is the one that the others are set against."""
    n_rows = result.scores.filter(method=result.methods[0])["rows"].sum()
    page = Page(
        "Backtest",
        f"{n_rows:,} rows in {len(result.batches):,} batches. Each method predicted a batch before "
        "learning it.",
    )
    page.text(" ".join(findings(result)))
    page.chart(
        partial(plots.draw_ranking, result),
        "Mean accuracy over all batches but the first.",
        height=0.3 + 0.25 * len(result.methods),
    )
    _add_summary(page, result)
    page.heading("Batch by batch")
    for caption, methods in _groups(result).items():
        page.chart(partial(_draw, result, methods), caption)
    if said := cautions(result):
        page.heading("Warnings")
        page.items(said)
    if known := [[name, MEANINGS[name]] for name in result.methods if name in MEANINGS]:
        page.heading("The methods")
        page.table(["Method", "What it does"], known, f"The seed was {result.seed}.")
    return page


def _add_summary(page: Page, result: Backtest) -> None:
    summary = result.summary().select(
        "method", "accuracy", "balanced_accuracy", "log_loss", "seconds"
    )
    _, accuracy, balanced, loss, seconds = summary.get_columns()
    best = (accuracy.arg_max(), balanced.arg_max(), loss.arg_min(), seconds.arg_min())
    page.table(
        ["Method", "Accuracy", "Balanced", "Log loss", "Seconds"],
        [
            [name, percent(plain), percent(even), *rest]
            for name, plain, even, *rest in summary.rows()
        ],
        "Balanced accuracy counts each class alike. Log loss is lower for better probabilities, "
        "and is dominated by rows whose class was ruled out. Seconds are for all learning and "
        "predicting.",
        digits=2,
        bold={(row, column) for column, row in enumerate(best, 1) if row is not None},
    )


def _groups(result: Backtest) -> dict[str, list[str]]:
    """Split many lines over a few plots, each with the first method to hold them against."""
    own, *others = result.methods
    if len(others) < 5:
        return {"Accuracy on each batch.": result.methods}
    retraining = [name for name in others if name.startswith("retrain-")]
    combiners = [name for name in others if name in COMBINERS]
    groups = {
        "retraining": retraining,
        "an expert per batch": combiners,
        "the other methods": [name for name in others if name not in retraining + combiners],
    }
    return {
        f"Accuracy on each batch: {own} against {kind}.": [own, *names]
        for kind, names in groups.items()
        if names
    }


def _draw(result: Backtest, methods: list[str], ax: Axes) -> None:
    plots.plot_backtest(result, methods=methods, ax=ax)
