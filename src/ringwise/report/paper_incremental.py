"""The report on the paper about modular incremental learning."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from ringwise.experiments.incremental.problems import PROBLEMS, STEPS
from ringwise.experiments.incremental.protocol import TEST_ROWS
from ringwise.experiments.incremental.verdicts import MARGIN, NAMES
from ringwise.experiments.runs import Findings, Run
from ringwise.report.page import Figures, Page, percent
from ringwise.report.style import GREY, INK, as_percent, line_style, span

_LOOKS: dict[str, dict[str, Any]] = {
    "dcs": line_style(0) | {"markersize": 5.5},
    "bod": line_style(1) | {"markersize": 2.5, "linewidth": 1.0, "zorder": 3},
    "bks": line_style(2),
    "vote": line_style(3),
    "ec": {"color": INK},
    "hc": {"color": GREY, "linestyle": "--"},
    "lc": {"color": GREY, "linestyle": ":"},
}
_SYSTEMS = {
    "dcs": "DCS",
    "learnpp": "Learn++",
    "learnpp-nse": "Learn++.NSE",
    "min-max": "Min-max modular",
    "support-vectors": "Support vectors + batch",
    "adaptive": "AdaptiveClassifier",
}
_COMBINERS = ("dcs", "bod", "bks", "vote")
_AXES = {
    "step": "batches learned",
    "q": "q, the number of neighbours",
    "batches": "batches that the rows are cut into",
    "share": "share of the rows remembered",
    "failed": "experts failed, of ten",
}


def page(findings: Findings, run: Run) -> Page:
    """Report the verdicts, the paper's figures, and the questions that it leaves open."""
    tables = findings.tables
    page = Page(
        "Modular incremental learning, reproduced",
        "Wen Yimin, Yang Yang and Lu Baoliang, Research on the Application of Ensemble Learning "
        f"Algorithms to Incremental Learning. {tables['curves']['repeat'].n_unique()} repetitions, "
        f"in {run.seconds / 60:.1f} minutes of processor time.",
    )
    if run.quick:
        page.warning("This is a quick run, on a small share of the rows. It cannot test the paper.")
    for name, reason in findings.skipped.items():
        page.warning(f"Skipped {name}. {reason}")
    page.heading("Claims")
    page.text(
        "Each claim is tested by paired differences of accuracy, in percentage points, with 95% "
        "confidence intervals over the repetitions. Two curves are compared by their means over "
        f"batches 2 to {STEPS}. They count as equal if they are within {MARGIN:g} point. A claim "
        "holds only if it holds on every data set. comparisons.csv has every difference."
    )
    page.text(
        "DCS, BoD and BKS are the paper's rules for combining the experts, and MV is the majority "
        "vote. EC is one SVM trained on all rows so far. HC and LC are the best and the worst "
        "single expert."
    )
    page.claims(findings.claims)
    _add_papers_figures(page, tables)
    page.heading("Questions that the paper leaves open")
    page.text(
        f"These sections give the accuracy after the last batch, on up to {TEST_ROWS:,} test rows. "
        f"It is the mean of {tables['systems']['repeat'].n_unique()} repetitions. MV is left out "
        "for the drifting Gaussians, where it is no better than chance."
    )
    _add_settings(page, tables)
    _add_systems(page, tables["systems"])
    _add_failures(page, tables["failures"])
    return page


def _present(table: pl.DataFrame) -> dict[str, str]:
    """Return the titles of the data sets in `table`, by name."""
    return {name: each.title for name, each in PROBLEMS.items() if name in table["data"]}


def _draw(table: pl.DataFrame, x: str, methods: Sequence[str], ax: Axes) -> None:
    for method in methods:
        means = table.filter(method=method).group_by(x).agg(pl.col("accuracy").mean()).sort(x)
        ax.plot(*means.get_columns(), label=NAMES[method], **_LOOKS[method])
    if x in ("q", "batches", "share"):
        ax.set_xscale("log")
        ax.minorticks_off()
    ticks = [1, 10, 100, 1000] if x == "q" else table[x].unique().sort().to_list()
    ax.set_xticks(ticks, [f"{tick:.0%}" if x == "share" else f"{tick:,}" for tick in ticks])
    ax.set_xlabel(_AXES[x])
    as_percent(ax.yaxis)
    ax.legend()


def _panels(table: pl.DataFrame, x: str, methods: Sequence[str]) -> dict[str, Any]:
    """As in the paper, MV is left out under drift. It is at chance, and would stretch the axis."""
    draws = {}
    for name, title in _present(table).items():
        shown = [method for method in methods if method != "vote" or not PROBLEMS[name].drifts]
        draws[title] = partial(_draw, table.filter(data=name), x, shown)
    return draws


def _means(table: pl.DataFrame, column: str, **where: Any) -> list[float]:
    """Return the mean of `column` for each data set."""
    lines = (table.filter(data=name, **where) for name in _present(table))
    return [each.select(pl.col(column).mean()).item() for each in lines]


def _add_papers_figures(page: Page, tables: dict[str, pl.DataFrame]) -> None:
    curves, drifts = tables["curves"], pl.col("data") == "gaussians"
    page.heading("The paper's figures")
    page.table(
        ["", *_present(curves).values()],
        [
            [name, *(percent(v, 2) for v in _means(curves, "accuracy", method=method, step=STEPS))]
            for method, name in NAMES.items()
        ],
        "Accuracy after ten batches.",
    )
    page.panels(
        _panels(curves.filter(~drifts), "step", list(NAMES)),
        "Figure 3. Each line is a method's test accuracy as batches arrive. Higher is better.",
        name="figure-3",
    )
    page.chart(
        partial(_draw, curves.filter(drifts), "step", ("dcs", "bod", "bks", "ec")),
        "Figure 4. Accuracy on the drifting Gaussians. The test rows come from all steps so far, "
        "so a line falls if its method forgets the earlier steps.",
        name="figure-4",
    )
    page.chart(
        partial(_draw_selected, tables["selected"]),
        "Figure 5. The mean number of experts that BoD consults, which the paper calls the size of "
        "S. Only the rows on which the experts disagree are counted.",
        name="figure-5",
    )


def _draw_selected(table: pl.DataFrame, ax: Axes) -> None:
    for position, (name, title) in enumerate(_present(table).items()):
        means = table.filter(data=name).group_by("step").agg(pl.col("size").mean()).sort("step")
        ax.plot(*means.get_columns(), label=title, **line_style(position))
    ax.set(xlabel=_AXES["step"], ylabel="mean size of S", xticks=range(2, STEPS + 1))
    ax.yaxis.grid(True)
    ax.legend()


def _add_settings(page: Page, tables: dict[str, pl.DataFrame]) -> None:
    sweep = tables["neighbourhoods"]
    fixed, dcs = sweep.filter(rule="fixed"), sweep.filter(method="dcs")
    page.heading("A rule for q")
    caption = "Accuracy as more neighbours are searched. A flat line means that q matters little."
    page.panels(_panels(fixed, "q", ("dcs", "bod")), caption, height=2.2, name="q")
    rows = []
    for name, title in _present(dcs).items():
        own = dcs.filter(data=name)
        means = own.filter(rule="fixed").group_by("q").agg(pl.col("accuracy").mean())
        best = means.sort("accuracy", "q", descending=[True, False])["q"][0]
        choices = (
            own.filter(rule="paper"),
            own.filter(rule="auto"),
            own.filter(rule="fixed", q=best),
        )
        rows.append([title, *map(_with_q, choices)])
    page.table(
        ["", "The paper's q", "auto", "Best of those plotted"],
        rows,
        'The accuracy of DCS, with its q in brackets. n_neighbors="auto" takes the q that best '
        "predicted the last three batches. It sees no test rows.",
    )
    page.heading("Batch size")
    page.panels(
        _panels(tables["batch_sizes"], "batches", _COMBINERS),
        "Accuracy when the same training rows are cut into more, and so smaller, batches.",
        height=2.2,
        name="batch-size",
    )
    page.heading("Forgetting part of the memory")
    page.panels(
        _panels(tables["memory"], "share", _COMBINERS),
        "Accuracy when the validation set keeps only a random share of each batch, but at least 16 "
        "rows of each class. q is reduced by the same share. The experts still learn whole "
        "batches. MV uses no validation set.",
        height=2.2,
        name="memory",
    )


def _with_q(lines: pl.DataFrame) -> Figures:
    sizes = span([f"{q:,}" for q in lines["q"].sort()])
    return Figures(f"{lines['accuracy'].to_numpy().mean():.2%} ({sizes})")


def _add_systems(page: Page, systems: pl.DataFrame) -> None:
    page.heading("Other systems")
    for column, spelling, caption in (
        ("accuracy", ".2%", "Accuracy. All but AdaptiveClassifier use the paper's SVM."),
        ("modules", ".0f", "The number of models that a prediction uses."),
        ("learn_seconds", ".1f", "Seconds to learn all ten batches, on one core."),
    ):
        rows = [
            [name, *(Figures(format(v, spelling)) for v in _means(systems, column, method=method))]
            for method, name in _SYSTEMS.items()
        ]
        page.table(["", *_present(systems).values()], rows, caption)


def _add_failures(page: Page, failures: pl.DataFrame) -> None:
    page.heading("When experts fail")
    for failure, caption in {
        "recorded": "Accuracy as more experts fail and predict at random. Their predictions on the "
        "validation set are random too, so a combiner can notice the failure.",
        "silent": "The same, but the predictions on the validation set were stored before the "
        "failure, so a combiner cannot notice it.",
    }.items():
        draws = _panels(failures.filter(failure=failure), "failed", _COMBINERS)
        page.panels(draws, caption, height=2.2, name=f"failures-{failure}")
