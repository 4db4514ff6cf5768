"""The report on a backtest."""

from functools import partial

from matplotlib.axes import Axes

from ringwise.ensembles.modular.combiners import COMBINERS
from ringwise.evaluation.backtesting import (
    Backtest,
    by_distance,
    cautions,
    findings,
    has_horizon,
    pooled_predictions,
    protocol,
    ranked_by,
    task_of,
)
from ringwise.evaluation.contenders import MEANINGS, REGRESSION_MEANINGS
from ringwise.evaluation.panel import NAIVE_MEANINGS
from ringwise.metrics.base import in_order
from ringwise.report import plots
from ringwise.report.glossary import glossary
from ringwise.report.page import Figures, Page, capital, measure_cells
from ringwise.report.quality import add_quality


def page(result: Backtest) -> Page:
    """Report on a backtest. The other methods are compared with the first."""
    n_rows = result.scores.filter(method=result.methods[0])["rows"].sum()
    page = Page(
        "Backtest",
        f"{n_rows:,} rows in {len(result.batches):,} batches. Each method predicted each batch "
        "before it learned that batch, so all scores are out of sample.",
    )
    title = task_of(result).metrics[ranked_by(result)].title
    meanings = MEANINGS | REGRESSION_MEANINGS | NAIVE_MEANINGS
    first, *rest = findings(result)
    page.lead(f"The method {first}")
    if rest:
        page.text(" ".join(rest))
    if sentences := protocol(result):
        page.text(" ".join(sentences))
    page.chart(
        partial(plots.draw_ranking, result),
        f"Each bar is a method's mean {title} over the predicted batches. The best method is "
        "at the top.",
        height=0.3 + 0.25 * len(result.methods),
    )
    _add_summary(page, result)
    if has_horizon(result):
        _add_distances(page, result)
    page.heading("Batch by batch")
    for caption, methods in _groups(result, capital(title)).items():
        page.chart(partial(_draw, result, methods), caption)
    page.heading(f"The predictions of {result.methods[0]} against the outcomes")
    add_quality(pooled_predictions(result, result.methods[0]), page, result.positive)
    if said := cautions(result):
        page.heading("Warnings")
        page.items(said)
    if known := [[name, meanings[name]] for name in result.methods if name in meanings]:
        page.heading("The methods")
        page.table(["Method", "What it does"], known, f"The seed was {result.seed}.")
    return page


def _add_summary(page: Page, result: Backtest) -> None:
    summary, task = result.summary(), task_of(result)
    measures = in_order(task.metrics)
    best = {
        ((summary[name] * each.sign).arg_max(), column)
        for column, (name, each) in enumerate(measures.items(), 1)
        if each.sign
    }
    page.table(
        ["Method", *(capital(each.brief) for each in measures.values()), "Seconds"],
        [
            [line["method"], *measure_cells(measures, line), line["seconds"]]
            for line in summary.to_dicts()
        ],
        f"The best score in each column is bold. {glossary(measures)} Seconds are the total time "
        "for learning and predicting.",
        digits=2,
        bold={(row, column) for row, column in best if row is not None},
    )


def _add_distances(page: Page, result: Backtest) -> None:
    metric, scores = task_of(result).metrics[ranked_by(result)], by_distance(result)
    page.heading("By distance")
    page.table(
        ["Method", *scores.columns[1:]],
        [[name, *(Figures(metric.spell(x)) for x in own)] for name, *own in scores.rows()],
        f"The mean {metric.title} by how many batches ahead the rows were predicted. Only batches "
        "that were predicted from every distance count.",
    )


def _groups(result: Backtest, title: str) -> dict[str, list[str]]:
    """Map captions to the methods of a few plots. The first method is in every plot."""
    own, *others = result.methods
    better = "Higher" if task_of(result).metrics[ranked_by(result)].sign > 0 else "Lower"
    how = f"Each line is a method, and the thick one is {own}. {better} is better."
    if len(others) < 5:
        return {f"{title} on each batch. {how}": result.methods}
    retraining = [name for name in others if name.startswith(("retrain-", "boosting"))]
    combiners = [name for name in others if name in COMBINERS]
    naive = [name for name in others if name in NAIVE_MEANINGS]
    groups = {
        "retraining": retraining,
        "the naive forecasts": naive,
        "an expert per batch": combiners,
        "the other methods": [
            name for name in others if name not in retraining + combiners + naive
        ],
    }
    return {
        f"{title} on each batch: {own} against {kind}. {how}": [own, *names]
        for kind, names in groups.items()
        if names
    }


def _draw(result: Backtest, methods: list[str], ax: Axes) -> None:
    plots.plot_backtest(result, ranked_by(result), methods=methods, ax=ax)
