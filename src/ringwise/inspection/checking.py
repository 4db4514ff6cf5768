"""Checking a table that has no labels: what has changed in it, and what scores to expect."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ringwise.inspection.decisions import recent_predictions
from ringwise.inspection.reasons import ranked_columns
from ringwise.metrics.base import weights_of
from ringwise.metrics.classification import ClassPredictions, Ranking, for_class, rank
from ringwise.model.model import Model
from ringwise.monitoring.column_drift import LEAST_ROWS, Finding, find_changes
from ringwise.monitoring.profiles import Profile, spread_rows
from ringwise.tables.table import Table

#: The scores to expect are those of a sample of this many rows.
CHECKED_ROWS = 20_000
_PROBABILITIES = 2_000_000
#: The pull of a calibration towards changing nothing, in rows of even odds.
_PRIOR_ROWS = 20.0


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """What `check` found.

    Attributes
    ----------
    findings : polars.DataFrame
        A line per changed `column`, those that the model leans on first: the `kind` of change
        ("blank", "constant", "unit", "range", "unknown", "shares" or "swapped"), and in words what
        was seen `before` and `now`.
    expected : dict
        The `accuracy`, `roc_auc`, `average_precision` and `lift` to expect, or None where they
        cannot be told. For amounts, the `rmse` and `mae`. They cannot see a change of concept.
    rows : int
    """

    findings: pl.DataFrame
    expected: dict[str, float | None]
    rows: int

    def __repr__(self) -> str:
        known = {name: value for name, value in self.expected.items() if value is not None}
        figures = ", ".join(f"{name} {value:.3f}" for name, value in known.items())
        outlook = f"Expected: {figures}. {caveat(self)}" if known else "No scores can be estimated."
        return "\n".join([*verdict(self), outlook])


def verdict(result: Check) -> list[str]:
    """Put the findings into sentences."""
    if result.rows < LEAST_ROWS:
        return [f"Fewer than {LEAST_ROWS} rows are too few to tell whether a column has changed."]
    sentences = [Finding(*line).sentence() for line in result.findings.rows()]
    return sentences or ["No column has changed more than is usual between recent batches."]


def caveat(result: Check) -> str:
    """Say how far the expected scores can be trusted."""
    return (
        "This trusts the model's answers as far as they held on recent batches. It cannot see a "
        "change of concept, where the same rows have other outcomes: only labels show that."
    ) + " With changed columns, it may be far off." * (not result.findings.is_empty())


def changed_columns(model: Model, table: Table, n_jobs: int | None = -1) -> list[Finding]:
    """Compare a table with recent batches. This is the cheap part: it predicts none of the rows."""
    if len(table) < LEAST_ROWS:
        return []
    recent = [artifact.get() for artifact in model.recent().profiles]
    findings = find_changes(Profile.of(table), recent, model.schema)
    if len(findings) > 1:
        weights = ranked_columns(model, n_jobs)
        findings.sort(key=lambda finding: -weights[finding.column])
    return findings


def check(model: Model, table: Table, positive: Any = None, n_jobs: int | None = -1) -> Check:
    """Find a table's changed columns, and estimate its scores."""
    findings = changed_columns(model, table, n_jobs)
    frame = pl.DataFrame(findings, dict.fromkeys(Finding._fields, pl.String), orient="row")
    size = min(CHECKED_ROWS, _PROBABILITIES // model.n_outputs)
    proba = model.ensemble.outputs(sample := table.part(spread_rows(len(table), size)))
    if model.task.has_intervals:
        model.class_of_interest(positive)  # refuses any
        return Check(frame, _expected_errors(model, sample, proba[:, 0]), len(table))
    return Check(frame, _expected(model, proba, model.class_of_interest(positive)), len(table))


def _expected_errors(model: Model, table: Table, amounts: np.ndarray) -> dict[str, float | None]:
    """Size the errors by those of like rows in recent batches."""
    if (spread := model.conformal) is None:
        return {"rmse": None, "mae": None}
    sizes, scaled = spread.sizes(table, amounts), spread.quantiles[1:-1]
    rmse = np.sqrt(np.mean(sizes**2) * np.mean(scaled**2))
    return {"rmse": float(rmse), "mae": float(sizes.mean() * np.abs(scaled).mean())}


def _expected(model: Model, proba: np.ndarray, positive: Any) -> dict[str, float | None]:
    """Score the answers against calibrated probabilities in place of labels, as CBPE does."""
    chances = proba.copy()
    if answers := recent_predictions(model):
        for column, label in enumerate(model.classes.tolist()):
            chances[:, column] = _calibrated(proba[:, column], answers, label)
        chances /= chances.sum(axis=1, keepdims=True)
    ranked = rank(list(map(Ranking.of, proba.T, chances.T)))
    figures = for_class(ranked, model.classes, positive)
    accuracy = float(chances[np.arange(len(proba)), proba.argmax(axis=1)].mean())
    enough = len(proba) >= LEAST_ROWS
    return {"accuracy": accuracy, **{name: figures[name] if enough else None for name in ranked}}


def _calibrated(proba: np.ndarray, answers: ClassPredictions, label: Any) -> np.ndarray:
    """Correct the `proba` of a class by a line in logits that fits earlier answers to outcomes."""
    (scores, hits), weights = answers.of_class(label), weights_of(answers)
    known = scores > 0  # a model gives exactly 0 to a class that it had not met
    inputs, hits = np.stack([_logit(scores[known]), np.ones(known.sum())]), hits[known]
    weighted = inputs * weights[known] / weights.mean()
    line = unchanged = np.array([1.0, 0.0])
    for _ in range(25):
        fitted = _logistic((line[:, None] * inputs).sum(axis=0))
        slope = (weighted * (fitted - hits)).sum(axis=1) + _PRIOR_ROWS / 4 * (line - unchanged)
        curve = (weighted[:, None] * inputs * fitted * (1 - fitted)).sum(axis=2)
        step = np.linalg.solve(curve + _PRIOR_ROWS / 4 * np.eye(2), slope)
        # Newton's full step overshoots when the first line is far off.
        line = line - step * min(1, 0.3 / max(np.abs(step).max(), 1e-12))
    return _logistic(line[0] * _logit(proba) + line[1])


def _logit(proba: np.ndarray) -> np.ndarray:
    proba = np.clip(proba, 1e-4, 1 - 1e-4)
    return np.log(proba / (1 - proba))


def _logistic(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits))
