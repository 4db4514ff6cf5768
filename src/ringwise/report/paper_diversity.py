"""The report of `ringwise reproduce diversity`."""

from functools import partial
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from ringwise.experiments.diversity.claims import NAMES
from ringwise.experiments.diversity.protocol import (
    ARTIFICIAL_SIZE,
    ARTIFICIAL_SIZES,
    FOLDS,
    MEMBERS,
    SHARES,
    SWEEP_REPEATS,
)
from ringwise.experiments.diversity.results import METHODS, RIVALS, swept_runs
from ringwise.experiments.runs import Findings, Run
from ringwise.report.page import Figures, Page, percent
from ringwise.report.style import as_percent, line_style

_ENSEMBLES = ("dbnne", *RIVALS, "seeds")
_MARKS = {"win": " ▲", "loss": " ▼"}


def page(findings: Findings, run: Run) -> Page:
    """Set our results beside the paper's."""
    tables = findings.tables
    repeats = tables["folds"]["repeat"].n_unique()
    page = Page(
        "DBNNE, reproduced",
        "Li and Huang, An Approach to Improving Diversity of Neural Network Ensemble, 2005.",
    )
    page.facts(
        {
            "Data sets": tables["data-sets"].height,
            "Cross-validation": f"{repeats} x {FOLDS}-fold",
            "Processor time": f"{run.seconds / 60:.0f} min",
        }
    )
    if run.quick:
        page.warning("This was a quick run, with too few folds to settle small differences.")
    for name, reason in findings.skipped.items():
        page.warning(f"Skipped {name}. {reason}")
    page.heading("Claims")
    page.text(
        "Verdicts use the paper's test, a two-tailed paired t-test over all folds at the 5% level. "
        "That test applies only to the rows of these data sets. The corrected test is stricter, "
        "and "
        'also applies to new rows from the same source. "Give or take" marks a 95% interval.'
    )
    page.claims(findings.claims)
    _errors(page, tables["table-1"])
    if "table-2" in tables:
        _shares(page, tables["table-2"])
    _diversity(page, tables["table-3"], tables["table-1"], tables["folds"])
    if "sizes" in tables:
        _sizes(page, tables["sizes"])
    page.heading("Data")
    page.table(["Data", "Rows", "Columns", "Classes", "Blank cells"], tables["data-sets"].rows())
    return page


def _per_data_set(table: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {name: part for (name,), part in table.partition_by("data", as_dict=True).items()}


def _beside(line: dict[str, Any]) -> Figures:
    """Format our error, the outcome of its test if it has one, and the paper's error."""
    paper = "" if line["printed_error"] is None else f" ({100 * line['printed_error']:.4g})"
    return Figures(
        f"{100 * line['error']:.1f}{_MARKS.get(line.get('dbnne_outcome', ''), '')}{paper}"
    )


def _errors(page: Page, table: pl.DataFrame) -> None:
    rows = []
    for name, part in _per_data_set(table).items():
        members = part.filter(method="dbnne")["members"].item()
        rows.append([name, *map(_beside, part.iter_rows(named=True)), members])
    means = table.group_by("method", maintain_order=True).agg(
        pl.col("error").mean(), pl.col("printed_error").mean().round(3)
    )
    rows.append(["mean", *map(_beside, means.iter_rows(named=True)), None])
    page.heading("Table 1: error")
    page.table(
        ["Data", *(NAMES[method] for method in METHODS), "DBNNE's members"],
        rows,
        "Error rates in percent, with the paper's figure in brackets. ▲ marks an error that is "
        "significantly higher than DBNNE's, and ▼ one that is lower. DBNNE tries to build "
        f"{MEMBERS} members. It keeps fewer if too many candidates are rejected.",
        digits=1,
    )


def _shares(page: Page, table: pl.DataFrame) -> None:
    table = table.filter(pl.col("method").is_in(_ENSEMBLES))
    parts = table.partition_by("data", "method", as_dict=True)
    page.heading("Table 2: fewer training rows")
    page.table(
        ["Data", "Method", *(f"{share:.0%}" for share in SHARES)],
        [
            [name, NAMES[method], *map(_beside, part.iter_rows(named=True))]
            for (name, method), part in parts.items()
        ],
        "Error rates in percent after training on a share of the rows. The paper's figure is in "
        "brackets.",
    )
    draws = {name: partial(_draw_shares, part) for name, part in _per_data_set(table).items()}
    caption = "Each line is a method's error as it gets more training rows. Lower is better."
    page.panels(draws, caption, name="shares")


def _draw_shares(table: pl.DataFrame, ax: Axes) -> None:
    for position, method in enumerate(_ENSEMBLES):
        line = table.filter(method=method)
        ax.plot(line["share"], line["error"], label=NAMES[method], **line_style(position))
    ax.set_xticks(SHARES, [f"{share:.0%}" for share in SHARES])
    _finish(ax, "training rows", "error")


def _diversity(page: Page, table: pl.DataFrame, main: pl.DataFrame, folds: pl.DataFrame) -> None:
    counts = pl.format("{}/{} ({}/{})", "more", "less", "printed_more", "printed_less")
    page.heading("Table 3: diversity")
    page.table(
        ["R_size", *(f"{ratio:g}" for ratio in ARTIFICIAL_SIZES)],
        [
            [NAMES[rival], *map(Figures, table.filter(against=rival).select(counts).to_series())]
            for rival in RIVALS
        ],
        "The number of data sets on which DBNNE is significantly more / less diverse than each "
        "method, on test rows. The paper's counts are in brackets. R_size is the number of "
        "artificial rows for each real row. "
        f"This uses at most {SWEEP_REPEATS} runs of cross-validation.",
    )
    page.table(
        ["Data", *(NAMES[method] for method in _ENSEMBLES)],
        [
            [name, *(percent(part.filter(method=each)["diversity"].item()) for each in _ENSEMBLES)]
            for name, part in _per_data_set(main).items()
        ],
        "Diversity: how often a member predicts another class than its ensemble does, at an R_size "
        f"of {ARTIFICIAL_SIZE}.",
    )
    usual = swept_runs(folds).filter(share=1.0, size=MEMBERS)
    draws = {
        "Diversity": partial(_draw_sweep, usual, "diversity"),
        "Error": partial(_draw_sweep, usual, "error"),
    }
    caption = (
        "The means over all data sets, as DBNNE is given more artificial rows. The other methods "
        "use none, so their dashed lines are level."
    )
    page.panels(draws, caption, name="artificial-rows")


def _draw_sweep(folds: pl.DataFrame, measure: str, ax: Axes) -> None:
    for position, method in enumerate(_ENSEMBLES):
        line = folds.filter(method=method).group_by("artificial_size").agg(pl.col(measure).mean())
        style = {"label": NAMES[method], **line_style(position)}
        if method == "dbnne":
            ax.plot(*line.sort("artificial_size").get_columns(), **style)
        else:
            ends = ARTIFICIAL_SIZES[0], ARTIFICIAL_SIZES[-1]
            ax.plot(ends, [line[measure].item()] * 2, linestyle="--", **style)
    _finish(ax, "artificial rows per real row", measure)


def _sizes(page: Page, table: pl.DataFrame) -> None:
    parts = _per_data_set(table)
    sizes = table["size"].unique(maintain_order=True)
    page.heading("The number of members")
    page.text(
        "On larger tables DBNNE rejects most candidates. That follows from the paper's rule for "
        "accepting them. Weka's Decorate has the same rule. On three folds of the segment data it "
        "keeps 9, 2 and 1 members, and is no better than Weka's Bagging."
    )
    draws = {name: partial(_draw_sizes, part) for name, part in parts.items()}
    draws["Members kept"] = partial(_draw_kept, parts)
    caption = (
        "DBNNE's error as it is asked for more members. The bars are 95% confidence intervals of "
        f"the change from {MEMBERS} members. The last plot shows how many members it kept."
    )
    page.panels(draws, caption, name="sizes")
    page.table(
        ["Members asked for", *map(str, sizes)],
        [[name, *(100 * part["error"])] for name, part in parts.items()],
        "Error rates in percent.",
        digits=1,
    )


def _draw_sizes(table: pl.DataFrame, ax: Axes) -> None:
    ax.errorbar(table["size"], table["error"], table["margin"], elinewidth=0.8, **line_style(0))
    _finish(ax, "members asked for", "error")


def _draw_kept(parts: dict[str, pl.DataFrame], ax: Axes) -> None:
    for position, (name, part) in enumerate(parts.items(), len(_ENSEMBLES)):
        ax.plot(part["size"], part["members"], label=name, **line_style(position))
    ax.set(xlabel="members asked for", ylabel="members kept", ylim=(0, None))
    ax.grid(True, axis="y")
    ax.legend()


def _finish(ax: Axes, across: str, up: str) -> None:
    ax.set(xlabel=across, ylabel=up)
    as_percent(ax.yaxis)
    if ax.get_legend_handles_labels()[0]:
        ax.legend()
