"""Sentences and ranked tables about a comparison, for the terminal and the report."""

import polars as pl

from ringwise.evaluation.comparison import Comparison


def describe(comparison: Comparison) -> str:
    """Describe the cross-validation in one sentence."""
    share = comparison.train_share
    rows = f" on {100 * share:g}% of the training rows" if share < 1 else ""
    plan = f"{comparison.repeats} x {comparison.folds}-fold"
    return f"{plan} stratified cross-validation{rows}, seed {comparison.seed}."


def advice(comparison: Comparison, table: str) -> str:
    """Name the method with the lowest error on `table`, and those not significantly worse."""
    best = _ranked(comparison, table)["method"][0]
    if len(comparison.methods) == 1:
        return f"Only {best} was measured."
    draws = comparison.tests(best).filter(table=table, corrected="draw")
    level = draws.sort("difference", maintain_order=True)["method"]
    if level.is_empty():
        return f"{best} has the lowest error, and every other method is significantly worse."
    if len(level) > 1 and len(level) == len(comparison.methods) - 1:
        return f"{best} has the lowest error, but no other method is significantly worse."
    return f"{best} has the lowest error. Not significantly worse: {', '.join(level)}."


def standings(comparison: Comparison, table: str, against: str) -> pl.DataFrame:
    """Return method, error, diversity, seconds and both tests' outcomes, lowest error first."""
    lines = comparison.tests(against).filter(table=table).iter_rows(named=True)
    tests = {line["method"]: line for line in lines}

    def outcomes(test: str) -> pl.Expr:
        texts = {name: _outcome(line[test], line[f"p_{test}"]) for name, line in tests.items()}
        return pl.col("method").replace_strict(texts, default=None, return_dtype=pl.String)

    return _ranked(comparison, table).select(
        "method",
        "error",
        "diversity",
        "seconds",
        corrected=outcomes("corrected"),
        plain=outcomes("plain"),
    )


def overall(comparison: Comparison, against: str) -> pl.DataFrame:
    """Return method, mean error and both tests' "win / draw / loss", lowest error first."""
    means = comparison.summary().group_by("method", maintain_order=True).agg(pl.col("error").mean())
    counts = pl.format("{} / {} / {}", "win", "draw", "loss")
    for test in ("corrected", "plain"):
        tally = comparison.tally(against, corrected=test == "corrected")
        means = means.join(
            tally.select("method", counts.alias(test)), "method", "left", maintain_order="left"
        )
    return means.sort("error", maintain_order=True)


def _ranked(comparison: Comparison, table: str) -> pl.DataFrame:
    return comparison.summary().filter(table=table).sort("error", maintain_order=True)


def _outcome(outcome: str, p: float) -> str:
    return f"{outcome} (p < 0.001)" if p < 0.001 else f"{outcome} (p = {p:.3f})"
