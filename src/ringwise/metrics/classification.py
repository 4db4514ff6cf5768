"""The metrics of a classifier. Histories, tables and reports list `CLASSIFICATION_METRICS`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ringwise.exceptions import InputError, near_match, require
from ringwise.metrics.base import Metric, weights_of
from ringwise.tables.cells import as_text
from ringwise.tables.labels import class_positions, merge_classes
from ringwise.tables.targets import joined_weights

_LEAST_PROBABILITY = 1e-15
_BINS = 10
#: Lift is measured in this top share of the rows.
LIFT_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class ClassPredictions:
    """Predicted `proba` of shape (n_rows, n_classes), and the `truth` as positions in `classes`."""

    classes: np.ndarray
    truth: np.ndarray
    proba: np.ndarray
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.truth)

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        y: np.ndarray,
        known: np.ndarray,
        proba: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> "ClassPredictions":
        """Pair `y`, given as positions in `labels`, with `proba` for a model's `known` classes."""
        classes = merge_classes([known, labels])
        wide = np.zeros((len(y), len(classes)))
        wide[:, class_positions(known, classes)] = proba
        return cls(classes, class_positions(labels, classes)[y], wide, weights)

    @classmethod
    def concat(cls, parts: Sequence["ClassPredictions"]) -> "ClassPredictions":
        classes = merge_classes(part.classes for part in parts)
        wide = [
            cls.of(classes, class_positions(p.classes, classes)[p.truth], p.classes, p.proba)
            for p in parts
        ]
        truth, proba = [part.truth for part in wide], [part.proba for part in wide]
        return cls(classes, np.concatenate(truth), np.concatenate(proba), joined_weights(parts))

    def take(self, rows: Any) -> "ClassPredictions":
        weights = None if self.weights is None else self.weights[rows]
        return ClassPredictions(self.classes, self.truth[rows], self.proba[rows], weights)

    @property
    def predicted(self) -> np.ndarray:
        """Each row's predicted class, as a position in `classes`."""
        return self.proba.argmax(axis=1)

    def of_class(self, label: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's probability of a class, and whether that is its true class."""
        (column,) = class_positions(np.array([label]), self.classes)
        scores = self.proba[:, column] if column >= 0 else np.zeros(len(self))
        return scores, self.truth == column

    def columns(self) -> dict[str, np.ndarray]:
        """Return the labels, predicted classes and probabilities as named columns."""
        names = (f"p_{as_text(label)}" for label in self.classes.tolist())
        label, prediction = self.classes[self.truth], self.classes[self.predicted]
        proba = dict(zip(names, self.proba.T, strict=True))
        return {"label": label, "prediction": prediction, **proba}

    def check(self) -> None:
        """Validate stored predictions."""
        fits = self.proba.shape == (*self.truth.shape, *self.classes.shape)
        fits = fits and weights_of(self).shape == self.truth.shape
        require(fits and self.truth.dtype == np.int32, "recent predictions are malformed")
        require(np.all((self.truth >= 0) & (self.truth < len(self.classes))), "a bad recent label")


@dataclass(frozen=True, eq=False)
class Decisions(ClassPredictions):
    """Predictions whose classes were `decided` by a rule, such as a threshold."""

    decided: np.ndarray = field(kw_only=True)

    @classmethod
    def on(cls, predictions: ClassPredictions, decided: np.ndarray) -> "Decisions":
        given = predictions.classes, predictions.truth, predictions.proba, predictions.weights
        return cls(*given, decided=decided)

    @property
    def predicted(self) -> np.ndarray:
        return self.decided

    def take(self, rows: Any) -> "Decisions":
        return Decisions.on(super().take(rows), self.decided[rows])


class Ranking(NamedTuple):
    """Cumulative counts for one class, from which its ROC and precision-recall curves are made.

    Attributes
    ----------
    thresholds : ndarray
        The distinct scores, the highest first.
    found : ndarray
        For each threshold, the weight of the true positives.
    flagged : ndarray
        For each threshold, the weight of all rows whose score is at least that.
    """

    thresholds: np.ndarray
    found: np.ndarray
    flagged: np.ndarray

    @classmethod
    def of(
        cls, scores: np.ndarray, hits: np.ndarray, weights: np.ndarray | None = None
    ) -> "Ranking":
        """Rank rows by `scores`. `hits` marks the positives, or gives their probabilities."""
        weights = np.ones(len(scores)) if weights is None else weights
        thresholds, steps = np.unique(-scores[weights > 0], return_inverse=True)
        sums = (np.bincount(steps, each[weights > 0]) for each in (hits * weights, weights))
        return cls(-thresholds, *map(np.cumsum, sums))

    @property
    def is_mixed(self) -> bool:
        """Whether there are both positives and negatives, which every ranking metric needs."""
        return len(self.found) > 0 and 0 < self.found[-1] < self.flagged[-1]

    @property
    def precision(self) -> np.ndarray:
        return self.found / self.flagged

    @property
    def recall(self) -> np.ndarray:
        return self.found / self.found[-1]

    def gains(self, shares: Any) -> Any:
        """Return the recall among the top `shares` of the rows. Tied rows count in proportion."""
        return np.interp(shares, np.r_[0, self.flagged / self.flagged[-1]], np.r_[0, self.recall])


def _accuracy(predictions: ClassPredictions, weights: np.ndarray) -> float:
    return np.average(predictions.predicted == predictions.truth, weights=weights)


def _balanced_accuracy(predictions: ClassPredictions, weights: np.ndarray) -> float:
    right = np.bincount(predictions.truth, weights * (predictions.predicted == predictions.truth))
    sizes = np.bincount(predictions.truth, weights)
    return float(np.mean(right[sizes > 0] / sizes[sizes > 0]))


def _true_class_proba(predictions: ClassPredictions) -> np.ndarray:
    return predictions.proba[np.arange(len(predictions)), predictions.truth]


def log_losses(predictions: ClassPredictions) -> np.ndarray:
    """Return each row's log loss."""
    return -np.log(np.maximum(_true_class_proba(predictions), _LEAST_PROBABILITY))


def brier_losses(predictions: ClassPredictions) -> np.ndarray:
    """Return each row's Brier score. As in scikit-learn, it is halved for two classes."""
    errors = np.square(predictions.proba).sum(axis=1) - 2 * _true_class_proba(predictions) + 1
    return errors / (2 if len(predictions.classes) == 2 else 1)


def calibration_gaps(predictions: ClassPredictions) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's bin among ten of equal width, and its probability minus its outcome.

    With two classes this uses the second class. With more it uses each row's most probable class.
    """
    two = len(predictions.classes) == 2
    column = np.ones(len(predictions), np.intp) if two else predictions.proba.argmax(axis=1)
    scores = predictions.proba[np.arange(len(predictions)), column]
    bins = np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], scores)
    return bins, scores - (column == predictions.truth)


def _log_loss(predictions: ClassPredictions, weights: np.ndarray) -> float:
    return np.average(log_losses(predictions), weights=weights) + 0  # adding 0 turns -0.0 into 0.0


def _brier_score(predictions: ClassPredictions, weights: np.ndarray) -> float:
    return np.average(brier_losses(predictions), weights=weights)


def _calibration_error(predictions: ClassPredictions, weights: np.ndarray) -> float:
    bins, gaps = calibration_gaps(predictions)
    return np.abs(np.bincount(bins, weights * gaps)).sum() / weights.sum()


def _roc_auc(ranking: Ranking) -> float:
    alarms, recall = np.r_[0, ranking.flagged - ranking.found], np.r_[0, ranking.recall]
    return np.sum(np.diff(alarms) * (recall[1:] + recall[:-1])) / (2 * alarms[-1])


def _average_precision(ranking: Ranking) -> float:
    return np.sum(np.diff(ranking.recall, prepend=0) * ranking.precision)


def _lift(ranking: Ranking) -> float:
    return ranking.gains(LIFT_SHARE) / LIFT_SHARE


CLASSIFICATION_METRICS = {
    "accuracy": Metric("accuracy", "accuracy", _accuracy, 1, is_share=True),
    "balanced_accuracy": Metric(
        "balanced accuracy", "balanced", _balanced_accuracy, 1, is_share=True
    ),
    "log_loss": Metric("log loss", "log loss", _log_loss, -1, needs_proba=True),
    "roc_auc": Metric("ROC AUC", "AUC", _roc_auc, 1, ranks=True),
    "average_precision": Metric("average precision", "AP", _average_precision, 1, ranks=True),
    "brier_score": Metric("Brier score", "Brier", _brier_score, -1, needs_proba=True),
    "calibration_error": Metric(
        "calibration error", "calibration", _calibration_error, -1, needs_proba=True
    ),
    "lift": Metric("lift", "lift", _lift, 1, ranks=True),
}


def measure(
    predictions: ClassPredictions, labels: np.ndarray, weights: np.ndarray | None = None
) -> dict[str, Any]:
    """Return every metric. A ranking metric has a value for each of `labels`, or NaN."""
    weights = weights_of(predictions) if weights is None else weights
    figures = rank([Ranking.of(*predictions.of_class(label), weights) for label in labels.tolist()])
    return {
        name: figures[name] if each.ranks else float(each.function(predictions, weights))
        for name, each in CLASSIFICATION_METRICS.items()
    }


def rank(rankings: Sequence[Ranking]) -> dict[str, Any]:
    """Return the ranking metrics, with a value for each of `rankings`."""
    return {
        name: np.array([each.function(one) if one.is_mixed else np.nan for one in rankings])
        for name, each in CLASSIFICATION_METRICS.items()
        if each.ranks
    }


def for_class(
    figures: Mapping[str, Any], labels: np.ndarray, positive: Any
) -> dict[str, float | None]:
    """Pick the scores of the class `positive` from `measure`'s. None averages the classes."""
    chosen = np.ones(len(labels), bool)
    if positive is not None:
        chosen = class_positions(labels, np.array([positive])) == 0

    def reduced(value: Any) -> float | None:
        if not isinstance(value, np.ndarray):
            return value
        values = value[chosen & ~np.isnan(value)]
        return float(values.mean()) if len(values) else None

    return {name: reduced(figures.get(name)) for name in CLASSIFICATION_METRICS}


def scores(
    predictions: ClassPredictions, positive: Any = None, weights: np.ndarray | None = None
) -> dict[str, float | None]:
    """Return one number for each metric, or None where the rows cannot give one.

    >>> proba = np.array([[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.6, 0.4]])
    >>> classes, truth = np.array(["no", "yes"]), np.array([0, 0, 0, 1])
    >>> figures = scores(ClassPredictions(classes, truth, proba), "yes")
    >>> figures["balanced_accuracy"], figures["roc_auc"]
    (0.5, 1.0)
    """
    labels = (
        predictions.classes[np.unique(predictions.truth)]
        if positive is None
        else np.array([positive])
    )
    return for_class(measure(predictions, labels, weights), labels, positive)


def class_of_interest(classes: np.ndarray, counts: np.ndarray, named: Any = None) -> Any:
    """Return the class `named`. The default is the rarer of two classes, or None among more."""
    if named is None:
        return classes[int(counts[1] <= counts[0])].item() if len(classes) == 2 else None
    names = [as_text(label) for label in classes.tolist()]
    (position,) = class_positions(np.array([named]), classes)
    if position < 0:
        listed = ", ".join(map(repr, names[:20])) + ", ..." * (len(names) > 20)
        hint = near_match(as_text(named), names)
        raise InputError(f"There is no class {named!r}.{hint} The classes are {listed}.")
    return classes[position].item()
