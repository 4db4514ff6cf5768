"""The champion: another model, or another system's scores, on the same rows as the model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ringwise.exceptions import InputError, option, warn
from ringwise.inspection.decisions import Goal, decided, top_rows, with_rule
from ringwise.inspection.validation.figures import ScoredRows
from ringwise.metrics.classification import ClassPredictions, Decisions
from ringwise.metrics.regression import RegressionPredictions
from ringwise.model.model import Model
from ringwise.tables.cells import as_text, listed, quoted
from ringwise.tables.labels import class_positions

#: What can be compared if the champion gives only decisions, also a ranking, or also probabilities.
_OF_DECISIONS = {"flag_rate", "false_positive_rate", "false_negative_rate", "precision"}
_OF_RANKS = _OF_DECISIONS | {"roc_auc", "average_precision", "lift"}
_OF_PROBABILITIES = _OF_RANKS | {"predicted", "bias"}
#: With more than two classes, these need the champion's prediction among all the classes.
_OF_LABELS = {"accuracy", "balanced_accuracy"}


@dataclass(frozen=True, eq=False)
class Champion:
    """What the model is compared with.

    Attributes
    ----------
    description : str
        Sentences that say what the champion is, and how its decisions were made.
    scored : ScoredRows
        Its predictions for the `rows`, which are the positions of the rows that it has scored.
    figures : set of str
        The figures on which it can be compared.
    scores : ndarray or None
        The number that it gave to each of the `rows`, if it gave one.
    """

    description: str
    scored: ScoredRows
    rows: np.ndarray
    figures: set[str]
    scores: np.ndarray | None = None


def check_comparable(model: Model, other: Model) -> None:
    """Refuse a champion that predicts another kind of target."""
    if other.task.name != model.task.name:
        raise InputError(
            f"The model is for {model.task.name} and the champion is for {other.task.name}, so "
            "they cannot be compared."
        )


def of_model(
    own: ScoredRows, other: Model, predictions: Any, goal: Goal | None, name: str
) -> Champion:
    """Take another Ringwise model as the champion. It decides by the same `goal`."""
    description = f"The champion is {name}, with the fingerprint {other.fingerprint[:12]}."
    if own.has_classes:
        _check_classes(own, other.classes)
        try:
            predictions, rule = with_rule(other, predictions, goal, own.positive)
        except InputError as error:
            raise InputError(f"For the champion: {error}") from None
        if goal and goal.needs_answers and rule:
            description += f" It chose its own threshold, {rule.threshold:.4g}."
    return _of_predictions(own, predictions, description)


def of_estimator(own: ScoredRows, estimator: Any, X: Any, goal: Goal | None) -> Champion:
    """Take a fitted scikit-learn estimator as the champion."""
    name, given = f"a {type(estimator).__name__}", own.predictions
    if not own.has_classes or not hasattr(estimator, "predict_proba"):
        return of_column(own, pl.Series(np.ravel(estimator.predict(X)).tolist()), goal, name)
    _check_classes(own, known := np.array(np.asarray(estimator.classes_).tolist()))
    proba = np.asarray(estimator.predict_proba(X))
    predictions = ClassPredictions.of(given.classes, given.truth, known, proba, given.weights)
    description = f"The champion is {name}."
    if goal:
        predictions, how = _decided(own, predictions, goal.threshold)
        description += f" {how}"
    return _of_predictions(own, predictions, description)


def of_column(own: ScoredRows, cells: pl.Series, goal: Goal | None, name: str) -> Champion:
    """Take another system's numbers or labels as the champion. Blank cells are left out."""
    cells = cells.cast(pl.Float64).fill_nan(None) if cells.dtype.is_numeric() else cells
    if not len(rows := np.flatnonzero(cells.is_not_null())):
        raise InputError(f"The champion, {name}, is blank in every row.")
    if blank := cells.null_count():
        warn(
            f"The champion, {name}, is blank in {blank:,} of {len(cells):,} rows. The comparison "
            "leaves those rows out."
        )
    own, cells = own.take(rows), cells.drop_nulls()
    if own.has_classes and (decisions := _as_classes(cells, own.predictions.classes)) is not None:
        return replace(_of_labels(own, decisions, name), rows=rows)
    if cells.cast(pl.String).str.to_lowercase().is_in(["true", "false"]).all():
        cells = (cells.cast(pl.String).str.to_lowercase() == "true").cast(pl.Float64)
    _check_numbers(own, cells, name)
    if own.has_classes:
        return replace(_of_scores(own, cells.to_numpy(), goal, name), rows=rows)
    given = own.predictions
    predictions = RegressionPredictions(given.truth, cells.to_numpy(), given.weights)
    return replace(_of_predictions(own, predictions, f"The champion is {name}."), rows=rows)


def _of_predictions(own: ScoredRows, predictions: Any, description: str) -> Champion:
    scored = replace(own, predictions=predictions)
    scores = scored.outcomes.predicted if scored.has_outcomes else None
    figures = set(own.figures) - {"observed", "observed_rate"}
    return Champion(description, scored, np.arange(len(own)), figures, scores)


def _check_classes(own: ScoredRows, classes: np.ndarray) -> None:
    wanted = own.predictions.classes if own.positive is None else np.array([own.positive])
    if np.all(class_positions(wanted, classes) < 0):
        raise InputError(
            f"The champion's classes are {listed(classes.tolist())}, so it cannot predict "
            f"{listed(wanted.tolist())}."
        )


def _check_numbers(own: ScoredRows, cells: pl.Series, name: str) -> None:
    if cells.dtype == pl.Float64:
        if cells.is_infinite().any():
            raise InputError(f"The champion, {name}, has an infinite score.")
        return
    text, classes = cells.cast(pl.String), []
    if own.has_classes:
        classes = list(map(as_text, own.predictions.classes.tolist()))
    odd = text.filter(text.cast(pl.Float64, strict=False).is_null() & ~text.is_in(classes))
    raise InputError(
        f"The champion, {name}, must hold numbers{' or the classes' * own.has_classes}, but it "
        f"holds {quoted((odd if len(odd) else text)[0])}."
    )


def _as_classes(cells: pl.Series, classes: np.ndarray) -> np.ndarray | None:
    """Return the position of each cell among the classes, or None unless all are classes."""
    if cells.n_unique() > len(classes):
        return None
    distinct, rows = np.unique([as_text(cell) for cell in cells.to_list()], return_inverse=True)
    if classes.dtype == bool:
        distinct = np.char.title(distinct)
    positions = class_positions(distinct, classes)
    return positions[rows] if positions.min() >= 0 else None


def _of_labels(own: ScoredRows, decisions: np.ndarray, name: str) -> Champion:
    certain = np.arange(len(own.predictions.classes)) == decisions[:, None]
    predictions = Decisions.on(replace(own.predictions, proba=1.0 * certain), decisions)
    description = f"The champion is {name}. It holds decisions, so only those are compared."
    champion = _of_predictions(own, predictions, description)
    return replace(champion, figures=_OF_DECISIONS | _OF_LABELS, scores=None)


def _of_scores(own: ScoredRows, scores: np.ndarray, goal: Goal | None, name: str) -> Champion:
    if own.positive is None:
        raise InputError(
            f"The champion, {name}, has one score for each row. Name the class that it is about "
            f"with {option('positive')}."
        )
    label, is_binary = as_text(own.positive), len(own.predictions.classes) == 2
    predictions = _with_scores(own, scores)
    if is_binary and np.isin(scores, (0, 1)).all():
        return _of_labels(own, predictions.predicted, name)
    auc = replace(own, predictions=predictions).estimates()["roc_auc"]
    if scores.min() >= 0 and scores.max() <= 1:
        kind, threshold = f"probabilities of {label!r}", goal.threshold if goal else 0.5
        figures = set(own.figures) if is_binary else _OF_PROBABILITIES
        if auc and (auc.interval().high or auc.value) < 0.5:
            warn(
                f"The champion, {name}, is taken as the probability of {label!r}, but it ranks "
                "those rows lowest. If it is about another class, name that class with "
                f"{option('positive')}."
            )
    else:
        # A scorecard gives its lowest scores to the highest risks.
        is_reversed = auc is not None and auc.value < 0.5
        _, steps = np.unique(-scores if is_reversed else scores, return_inverse=True)
        predictions = _with_scores(own, (steps + 1) / (steps.max() + 2))
        figures, threshold = _OF_RANKS | (_OF_LABELS if is_binary else set()), None
        kind = (
            f"scores that are {'lower' if is_reversed else 'higher'} for {label!r}. They are not "
            "probabilities, so only their order is compared"
        )
    predictions, how = _decided(own, predictions, threshold)
    champion = _of_predictions(own, predictions, f"The champion is {name}. It holds {kind}. {how}")
    return replace(champion, figures=figures & champion.figures, scores=scores)


def _with_scores(own: ScoredRows, scores: np.ndarray) -> ClassPredictions:
    """Give `scores` to the class of interest, and share the rest equally among the others."""
    given, others = own.predictions, max(len(own.predictions.classes) - 1, 1)
    proba = np.repeat((1 - scores[:, None]) / others, len(given.classes), axis=1)
    proba[:, class_positions(np.array([own.positive]), given.classes)[0]] = scores
    return ClassPredictions(given.classes, given.truth, proba, given.weights)


def _decided(
    own: ScoredRows, predictions: ClassPredictions, threshold: float | None
) -> tuple[Decisions, str]:
    """Flag the rows that reach a threshold, or without one as many rows as the model flags."""
    scores, _ = predictions.of_class(own.positive)
    if threshold is None:
        flags, how = top_rows(scores, own.outcomes.flagged.sum()), "as many rows as the model"
    else:
        flags, how = scores >= threshold, f"the rows whose probability is at least {threshold:.4g}"
    (column,) = class_positions(np.array([own.positive]), predictions.classes)
    return Decisions.on(predictions, decided(predictions.proba, column, flags)), f"It flags {how}."
