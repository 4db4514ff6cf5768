"""From probabilities to decisions, by thresholds chosen on recent out-of-sample predictions."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ringwise.exceptions import InputError, option, warn
from ringwise.metrics.base import effective_rows, weights_of
from ringwise.metrics.classification import ClassPredictions, Decisions, Ranking
from ringwise.model.model import Model
from ringwise.tables.cells import as_text
from ringwise.tables.labels import class_positions

#: A precision or a recall must rest on at least this many effective rows.
_LEAST_ROWS = 10
#: A threshold that no probability reaches.
_NEVER = float(np.nextafter(1, 2))


class Threshold(NamedTuple):
    """Rows whose probability of the class `positive` is at least `threshold` are flagged.

    Attributes
    ----------
    precision, recall, flagged : float or None
        The precision, the recall and the share of rows flagged, on out-of-sample predictions for
        recent batches. They are None if there are too few such predictions.
    rows : int
        The number of those predictions.
    """

    positive: Any
    threshold: float
    precision: float | None
    recall: float | None
    flagged: float | None
    rows: int

    def flags(self, scores: np.ndarray) -> np.ndarray:
        return scores >= self.threshold

    def sentence(self) -> str:
        name = as_text(self.positive)
        rule = f"A row is flagged if its probability of {name!r} is at least {self.threshold:.4g}."
        if self.flagged is None:
            return rule
        if not self.flagged:
            return f"{rule} None of {self.rows:,} recent rows reached that."
        return (
            f"{rule} On {self.rows:,} recent rows, that flagged {self.flagged:.1%}, "
            f"with precision {self.precision:.1%} and recall {self.recall:.1%}."
        )


@dataclass(frozen=True)
class Goal:
    """What a decision should achieve. Exactly one field is given."""

    threshold: float | None = None
    top: int | None = None
    precision: float | None = None
    recall: float | None = None
    costs: Any = None

    def __post_init__(self) -> None:
        spelled = {
            "threshold": option("threshold"),
            "top": option("top"),
            "precision": option("precision"),
            "recall": option("recall"),
            "costs": option("costs"),
        }
        if len(given := [name for name, value in vars(self).items() if value is not None]) != 1:
            raise InputError(f"Pass exactly one of {', '.join(spelled.values())}.")
        (name,), value = given, vars(self)[given[0]]
        if name == "costs":
            wanted = "two numbers above 0: the costs of a false alarm and of a miss"
            fits = np.shape(value) == (2,) and all(_within(cost, 1e-300, 1e300) for cost in value)
        elif name == "top":
            wanted = "a whole number of at least 1"
            fits = isinstance(value, Integral) and _within(value, 1, np.inf)
        else:
            wanted = f"a number {'from 0' if name == 'threshold' else 'above 0, up'} to 1"
            fits = _within(value, 0 if name == "threshold" else 1e-300, 1)
        if not fits:
            raise InputError(f"{spelled[name]} must be {wanted}, not {value!r}.")

    @classmethod
    def if_given(cls, *fields: Any) -> "Goal | None":
        """Return the goal with these fields, or None if they are all None."""
        return None if all(field is None for field in fields) else cls(*fields)

    @property
    def needs_answers(self) -> bool:
        return self.threshold is None and self.top is None


def _within(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low <= float(value) <= high


def recent_predictions(model: Model) -> Any:
    """Return the out-of-sample predictions for recent batches, or None if there are none."""
    parts = [artifact.get() for artifact in model.recent().predictions]
    return model.task.joined(parts) if sum(map(len, parts)) else None


def flagged_class(model: Model, positive: Any) -> Any:
    """Return the class that a decision is about."""
    if len(model.classes) < 2:
        raise InputError("The model knows only one class, so there is nothing to decide.")
    if (label := model.class_of_interest(positive)) is None:
        raise InputError(
            f"The model has {len(model.classes)} classes. Name the one to decide on with "
            f"{option('positive')}."
        )
    return label


def choose_threshold(model: Model, goal: Goal, positive: Any) -> Threshold:
    """Find the threshold that meets a goal other than `top`, and what to expect of it."""
    label = flagged_class(model, positive)
    recent = recent_predictions(model) if model.summary or goal.needs_answers else None
    if not (recent and _has_enough_rows(recent, label)):
        if goal.threshold is not None:
            return Threshold(label, goal.threshold, None, None, None, 0)
        raise InputError(
            f"No threshold can be chosen. That takes at least {_LEAST_ROWS} recent rows of "
            f"{as_text(label)!r}, and some of another class, that were predicted before they were "
            f"learned. Learn more batches, or pass {option('threshold')} or {option('top')}."
        )
    scores, hits = recent.of_class(label)
    ranking = Ranking.of(scores, hits, recent.weights)
    value = goal.threshold
    if value is None:
        value = _meeting(goal, ranking, _effective_flagged(recent, label))
    n_rows, step = len(recent), int(np.sum(ranking.thresholds >= value)) - 1
    if step < 0:
        return Threshold(label, value, None, 0.0, 0.0, n_rows)
    rates = (
        ranking.precision[step],
        ranking.recall[step],
        ranking.flagged[step] / ranking.flagged[-1],
    )
    return Threshold(label, value, float(rates[0]), float(rates[1]), float(rates[2]), n_rows)


def _has_enough_rows(recent: ClassPredictions, label: Any) -> bool:
    (_, hits), weights = recent.of_class(label), weights_of(recent)
    return round(effective_rows(weights[hits])) >= _LEAST_ROWS and bool(weights[~hits].any())


def _effective_flagged(recent: ClassPredictions, label: Any) -> np.ndarray:
    """Count the effective rows that reach each threshold of the class's `Ranking`."""
    weights = weights_of(recent) / weights_of(recent).max()
    _, steps = np.unique(-recent.of_class(label)[0][weights > 0], return_inverse=True)
    sums, squares = (np.bincount(steps, weights[weights > 0] ** power).cumsum() for power in (1, 2))
    return np.round(sums**2 / np.maximum(squares, 1e-300))


def _meeting(goal: Goal, ranking: Ranking, n_flagged: np.ndarray) -> float:
    if goal.recall is not None:
        return float(ranking.thresholds[np.argmax(ranking.recall >= goal.recall)])
    if goal.precision is not None:
        precision = np.where(n_flagged >= _LEAST_ROWS, ranking.precision, 0)
        if precision.max() < goal.precision:
            raise InputError(
                f"Precision {goal.precision:g} cannot be had. The best on recent batches was "
                f"{precision.max():.3f}, with recall {ranking.recall[precision.argmax()]:.3f}."
            )
        return float(ranking.thresholds[np.flatnonzero(precision >= goal.precision)[-1]])
    false_alarm, miss = goal.costs
    savings = miss * ranking.found - false_alarm * (ranking.flagged - ranking.found)
    if savings.max() <= 0:
        warn("At these costs it was cheapest on recent batches to flag no row, so none is flagged.")
        return _NEVER
    return float(ranking.thresholds[savings.argmax()])


def top_rows(scores: np.ndarray, count: int) -> np.ndarray:
    """Mark the `count` highest scores. Earlier rows win ties."""
    marks = np.zeros(len(scores), bool)
    marks[np.argsort(-scores, kind="stable")[:count]] = True
    return marks


def decided(proba: np.ndarray, column: int, flags: np.ndarray) -> np.ndarray:
    """Return `column` for the flagged rows, and the likeliest other class for the rest."""
    others = np.where(np.arange(proba.shape[1]) == column, -1, proba)
    return np.where(flags, column, others.argmax(axis=1))


def decide(model: Model, proba: np.ndarray, goal: Goal, positive: Any) -> np.ndarray:
    """Return a label for each row of `proba`."""
    (column,) = class_positions(np.array([flagged_class(model, positive)]), model.classes)
    if goal.top is not None:
        flags = top_rows(proba[:, column], goal.top)
    else:
        flags = choose_threshold(model, goal, positive).flags(proba[:, column])
    return model.classes[decided(proba, column, flags)]


def with_rule(
    model: Model, predictions: Any, goal: Goal | None, positive: Any
) -> tuple[Any, Threshold | None]:
    """Add to labelled `predictions` the decisions that meet a goal. Also return their threshold."""
    if goal is None:
        return predictions, None
    scores, chosen = predictions.of_class(positive)[0], None
    if goal.top is not None:
        flags = top_rows(scores, goal.top)
    else:
        flags = (chosen := choose_threshold(model, goal, positive)).flags(scores)
    (column,) = class_positions(np.array([positive]), predictions.classes)
    is_known = class_positions(predictions.classes, model.classes) >= 0
    proba = np.where(is_known, predictions.proba, -0.5)  # never decide on an unlearned class
    return Decisions.on(predictions, decided(proba, column, flags)), chosen
