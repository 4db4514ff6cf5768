"""Checking a table that has no labels: what has changed in it, and what scores to expect."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from ringwise.exceptions import InputError, option, warn
from ringwise.inspection.decisions import recent_predictions
from ringwise.inspection.reasons import ranked_columns
from ringwise.metrics.base import effective_rows, weights_of
from ringwise.metrics.classification import ClassPredictions, Ranking, for_class, rank
from ringwise.model.model import Model
from ringwise.monitoring import prediction_drift
from ringwise.monitoring.column_drift import LEAST_ROWS, Finding, find_changes, in_words
from ringwise.monitoring.effects import Response
from ringwise.monitoring.prediction_drift import Scores
from ringwise.monitoring.profiles import Profile, spread_rows, weighted_rows
from ringwise.tables.labels import class_positions
from ringwise.tables.table import Table

#: The expected scores and the PSI are computed on a sample of this many rows.
CHECKED_ROWS = 20_000
#: A change in the predictions is looked for in a sample of this many rows. It has to be large.
_WATCHED_ROWS = 400
#: The PSI's reference has up to this many rows from each of this many batches.
_REFERENCE_ROWS, _REFERENCE_BATCHES = 2_000, 3
_MOST_PROBABILITIES = 2_000_000
#: The calibration is shrunk towards no correction, as if by this many rows with even odds.
_PRIOR_ROWS = 20.0


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """What `check` found.

    Attributes
    ----------
    findings : polars.DataFrame
        A line for each changed `column`, the most important column first. `kind` is "blank",
        "constant", "unit", "range", "unknown", "shares", "swapped", or for text "truncated" or
        "language". `before` and `now` describe the values in words. If the predictions have changed
        although no single column has, there is one line of the kind "predictions".
    expected : dict
        The estimated `accuracy`, `roc_auc`, `average_precision` and `lift`, or for regression
        `rmse` and `mae`. A score is None if it cannot be estimated. The estimates do not reflect
        concept drift.
    rows : int
        The number of rows that were checked.
    expected_range : dict
        For regression, a (low, high) pair for each score. It holds about nine times in ten.
    psi : float or None
        The population stability index of the predictions, against those for the rows of recent
        batches. By convention, under 0.1 is stable and over 0.25 is a large change.
    usual_psi : float or None
        The largest PSI of one of those batches against the others.
    """

    findings: pl.DataFrame
    expected: dict[str, float | None]
    rows: int
    expected_range: dict[str, tuple[float, float]] = field(default_factory=dict, kw_only=True)
    psi: float | None = field(default=None, kw_only=True)
    usual_psi: float | None = field(default=None, kw_only=True)

    def __repr__(self) -> str:
        known = [name for name, value in self.expected.items() if value is not None]
        figures = ", ".join(f"{name} {expectation(self, name, '{:.3f}'.format)}" for name in known)
        outlook = f"Expected: {figures}. {caveat(self)}" if known else "No scores can be estimated."
        return "\n".join([*verdict(self), *stability(self), outlook])


def verdict(result: Check) -> list[str]:
    """Put the findings into sentences."""
    if result.rows < LEAST_ROWS:
        return [f"Fewer than {LEAST_ROWS} rows are too few to tell whether a column has changed."]
    sentences = [Finding(*line).sentence() for line in result.findings.rows()]
    return sentences or ["No column has changed more than is usual between recent batches."]


def expectation(result: Check, name: str, spell: Callable[[Any], str]) -> str:
    """Format an expected score, with its range if it has one."""
    ends = " to ".join(map(spell, result.expected_range.get(name, ())))
    return spell(result.expected[name]) + f" ({ends})" * bool(ends)


def stability(result: Check) -> list[str]:
    """Put the PSI into a sentence, if there is one."""
    if result.psi is None:
        return []
    index = f"The population stability index (PSI) of the predictions is {result.psi:.3f}."
    if result.usual_psi is None:
        return [f"{index} By convention, over {prediction_drift.LARGE_PSI} is a large change."]
    return [f"{index} Among recent batches it was at most {result.usual_psi:.3f}."]


def caveat(result: Check) -> str:
    """Say how far the expected scores can be trusted."""
    return (
        "These estimates assume that the model is as reliable as it was on recent batches. Only "
        "labels can show concept drift, in which the same rows have other outcomes."
    ) + " The table has changed, so the estimates may be far off." * (len(result.findings) > 0)


def changed_columns(
    model: Model, table: Table, n_jobs: int | None = -1, weights: np.ndarray | None = None
) -> list[Finding]:
    """Compare a table with recent batches. This predicts only a small sample of its rows."""
    if len(table) < LEAST_ROWS:
        return []
    summary = model.recent()
    recent = [artifact.get() for artifact in summary.profiles]
    response = Response(model.ensemble.outputs, summary.background)
    profile = Profile.of(table, model.schema.kinds, weights)
    findings = find_changes(profile, recent, model.schema, response)
    if len(findings) > 1:
        importances = ranked_columns(model, n_jobs)
        findings.sort(key=lambda finding: -importances[finding.column])
    return findings or _changed_predictions(model, table, weights, response)


def screen(
    model: Model, table: Table, name: str, strict: bool, n_jobs: int | None = -1
) -> list[Finding]:
    """Warn if the table `name` is unlike recent batches, or if `strict` raise an error."""
    if findings := changed_columns(model, table, n_jobs):
        message = f"{name} is unlike recent batches. {in_words(findings)}"
        if strict:
            advice = f"If the rows are right, predict them without {option('strict=True')}."
            raise InputError(f"{message} {advice}", code="changed-columns")
        warn(message, "changed-columns")
    return findings


def check(
    model: Model,
    table: Table,
    positive: Any = None,
    n_jobs: int | None = -1,
    weights: np.ndarray | None = None,
) -> Check:
    """Find what has changed in a table, and estimate its scores."""
    label, findings = (
        model.class_of_interest(positive),
        changed_columns(model, table, n_jobs, weights),
    )
    frame = pl.DataFrame(findings, dict.fromkeys(Finding._fields, pl.String), orient="row")
    size = min(CHECKED_ROWS, _MOST_PROBABILITIES // model.n_outputs)
    outputs = model.ensemble.outputs(sample := _sample(table, weights, size))
    expected: dict[str, float | None] = dict.fromkeys(["rmse", "mae"])
    ranges: dict[str, tuple[float, float]] = {}
    if not model.task.has_intervals:
        expected = _expected_scores(model, outputs, label)
    elif model.conformal:
        for name, estimate in model.conformal.expected_errors(sample, outputs[:, 0]).items():
            expected[name], ranges[name] = estimate.value, (estimate.low, estimate.high)
    psi, usual_psi = _stability(model, outputs, label)
    return Check(frame, expected, len(table), expected_range=ranges, psi=psi, usual_psi=usual_psi)


def _stability(model: Model, outputs: np.ndarray, positive: Any) -> tuple[float | None, ...]:
    """Return the PSI of `outputs` against the recent batches, and the largest PSI among those."""
    if len(outputs) < LEAST_ROWS:
        return None, None
    now = Scores.unweighted(watched_output(model, outputs, positive))
    recent = nearest_reference(model, now, positive)
    index = prediction_drift.psi(now, Scores.concat(recent))
    return index, prediction_drift.usual(prediction_drift.psi, recent)


def nearest_reference(model: Model, now: Scores, positive: Any) -> list[Scores]:
    """Return predictions for each recent batch, of the kind that is most like those `now`.

    Today's model has learned those rows, which can make its predictions for them more extreme. The
    out-of-sample predictions came from earlier models, which may have been less sure. A change in
    the rows themselves shows against both.
    """
    candidates = [*_todays_predictions(model, positive), *_earlier_predictions(model, positive)]
    return min(candidates, key=lambda recent: prediction_drift.psi(now, Scores.concat(recent)))


def _todays_predictions(model: Model, positive: Any) -> list[list[Scores]]:
    """Predict samples of the last batches. A copy without batches has only its background rows."""
    samples: list[tuple[Table, np.ndarray | None]] = [(model.recent().background, None)]
    if not model.predicts_only:
        batches = model.log.learned.held[-_REFERENCE_BATCHES:]
        rows = (model.rows(info).lowest(_REFERENCE_ROWS) for info in batches)
        samples = [(each.table, each.weights) for each in rows]
    outputs = (model.ensemble.outputs(table) for table, _ in samples)
    values = [watched_output(model, each, positive) for each in outputs]
    return _with_and_without_weights(values, [weights for _, weights in samples])


def _sample(table: Table, weights: np.ndarray | None, size: int) -> Table:
    """Sample the rows so that they count equally."""
    if weights is None or not np.ptp(weights):
        return table.part(spread_rows(len(table), size))
    return table.take(weighted_rows(weights, size))


def _watched_class(model: Model, positive: Any) -> Any:
    """Return the class of interest, or else the commonest class."""
    if positive is not None:
        return positive
    return model.classes[model.log.learned.class_weights(model.classes).argmax()]


def watched_output(model: Model, outputs: np.ndarray, positive: Any) -> np.ndarray:
    """Pick the column of `outputs` whose distribution is compared with that of recent batches."""
    if model.task.has_intervals:
        return outputs[:, 0]
    label = _watched_class(model, positive)
    return outputs[:, class_positions(np.array([label]), model.classes)[0]]


def _earlier_predictions(model: Model, positive: Any) -> list[list[Scores]]:
    """Return the out-of-sample `watched_output` of each recent batch."""
    parts = [part for artifact in model.recent().predictions if len(part := artifact.get())]
    if model.task.has_intervals:
        values = [part.predicted for part in parts]
    else:
        values = [part.of_class(_watched_class(model, positive))[0] for part in parts]
    return _with_and_without_weights(values, [part.weights for part in parts]) if parts else []


def _with_and_without_weights(
    values: list[np.ndarray], weights: list[np.ndarray | None]
) -> list[list[Scores]]:
    """A new table may be sampled as the batches were, or be the population that they stand for."""
    plain = list(map(Scores.unweighted, values))
    if all(own is None for own in weights):
        return [plain]
    pairs = zip(plain, weights, strict=True)
    return [[each if own is None else Scores(each.values, own) for each, own in pairs], plain]


def _changed_predictions(
    model: Model, table: Table, weights: np.ndarray | None, response: Response
) -> list[Finding]:
    label = model.class_of_interest()
    outputs = response.predict(_sample(table, weights, min(len(table), _WATCHED_ROWS)))
    now, background = (
        Scores.unweighted(watched_output(model, each, label))
        for each in (outputs, response.outputs)
    )
    found = [
        prediction_drift.find_change(now, each, background)
        for each in _earlier_predictions(model, label)
    ]
    return list(filter(None, found))[:1] if all(found) else []


def _expected_scores(model: Model, proba: np.ndarray, positive: Any) -> dict[str, float | None]:
    """Score the predictions against calibrated probabilities in place of labels, as CBPE does."""
    chances = proba.copy()
    if recent := recent_predictions(model):
        for column, label in enumerate(model.classes.tolist()):
            chances[:, column] = _calibrated(proba[:, column], recent, label)
        chances /= chances.sum(axis=1, keepdims=True)
    ranked = rank(list(map(Ranking.of, proba.T, chances.T)))
    figures = for_class(ranked, model.classes, positive)
    accuracy = float(chances[np.arange(len(proba)), proba.argmax(axis=1)].mean())
    enough = len(proba) >= LEAST_ROWS
    return {"accuracy": accuracy, **{name: figures[name] if enough else None for name in ranked}}


def _calibrated(proba: np.ndarray, recent: ClassPredictions, label: Any) -> np.ndarray:
    """Correct the `proba` of a class by Platt scaling, fitted to the `recent` predictions."""
    (scores, hits), weights = recent.of_class(label), weights_of(recent)
    known = scores > 0  # a model gives exactly 0 to a class that it has not learned
    inputs, hits = np.stack([_logit(scores[known]), np.ones(known.sum())]), hits[known]
    weighted = inputs * weights[known] / weights.sum() * effective_rows(weights)
    line = unchanged = np.array([1.0, 0.0])
    for _ in range(25):
        fitted = _logistic((line[:, None] * inputs).sum(axis=0))
        gradient = (weighted * (fitted - hits)).sum(axis=1) + _PRIOR_ROWS / 4 * (line - unchanged)
        hessian = (weighted[:, None] * inputs * fitted * (1 - fitted)).sum(axis=2)
        step = np.linalg.solve(hessian + _PRIOR_ROWS / 4 * np.eye(2), gradient)
        # A full Newton step overshoots when the start is far from the optimum.
        line = line - step * min(1, 0.3 / max(np.abs(step).max(), 1e-12))
    return _logistic(line[0] * _logit(proba) + line[1])


def _logit(proba: np.ndarray) -> np.ndarray:
    proba = np.clip(proba, 1e-4, 1 - 1e-4)
    return np.log(proba / (1 - proba))


def _logistic(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits))
