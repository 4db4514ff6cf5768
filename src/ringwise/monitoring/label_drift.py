"""Warnings about a batch's labels: unusual class shares, and a collapse of accuracy."""

from collections.abc import Callable, Sequence
from statistics import NormalDist

import numpy as np

from ringwise.log.log import BatchInfo, Log
from ringwise.metrics.base import effective_rows, weights_of
from ringwise.metrics.classification import ClassPredictions
from ringwise.monitoring.screening import Alert
from ringwise.tables.cells import as_text
from ringwise.tables.labels import class_positions

_RECENT_BATCHES = 8
#: After this many suspect batches in a row, later batches are compared with them.
_MOST_SUSPECTS = 3
#: A class's share is unusual below and above these multiples of its expected share.
_SHORT, _EXCESS = 0.64, 4.0
_FALSE_ALARM_RATE = 0.005
#: The flags of a batch that got these warnings. Such a batch is "suspect".
COLLAPSED, UNUSUAL_SHARES = "collapsed", "unusual-shares"


def doubt(
    info: BatchInfo,
    predictions: ClassPredictions,
    before: Log,
    predict: Callable[[Log], ClassPredictions],
) -> Alert | None:
    """Compare a batch's labels with those of the earlier batches that are not suspect.

    `predict` predicts this batch by the model of a shorter log.
    """
    recent = before.filled[-_RECENT_BATCHES:]
    suspects = [other for other in recent[-_MOST_SUSPECTS:] if _is_suspect(other)]
    if len(suspects) == _MOST_SUSPECTS:
        sound, suspects = suspects, []
    else:
        sound = [other for other in recent if not _is_suspect(other)]
    collapse = _collapse(info, predictions, sound)
    shares = unusual_shares(info, predictions, sound)
    if suspects and (trusted := before.first(before.find(suspects[0].name)[0])).held:
        # A suspect batch may have misled the model, so the model from before it must agree.
        repeats = UNUSUAL_SHARES in suspects[-1].flags and is_odd(info, predictions, sound)
        if collapse or shares or repeats:
            second = predict(trusted)
            collapse = collapse if _collapse(info, second, sound) else None
            shares = unusual_shares(info, second, sound)
    if collapse and shares:
        both = f"{collapse.message} {shares.message}"
        brief, flags = f"{collapse.brief}; {shares.brief}", collapse.flags + shares.flags
        return Alert(brief, both, "doubtful-outcomes", flags)
    return collapse or shares


def _is_suspect(info: BatchInfo) -> bool:
    return COLLAPSED in info.flags or UNUSUAL_SHARES in info.flags


def _collapse(
    info: BatchInfo, predictions: ClassPredictions, sound: Sequence[BatchInfo]
) -> Alert | None:
    """Notice accuracy that falls further than it usually varies, and most of the way to chance."""
    scores = (other.scores.get("accuracy") for other in sound)
    if not len(recent := np.array([score for score in scores if score is not None])):
        return None
    predicted, weights = predictions.proba.argmax(axis=1), weights_of(predictions)
    accuracy, usual = np.average(predicted == predictions.truth, weights=weights), np.median(recent)
    predicted_shares = np.bincount(predicted, weights, len(predictions.classes)) / weights.sum()
    chance = np.average(predicted_shares[predictions.truth], weights=weights)
    spread = 1.48 * np.median(np.abs(recent - usual))
    n_rows = info.n_learned * effective_rows(weights) / len(weights)
    # Without a least variance, one wrong row after perfect batches would be many standard errors.
    error = np.sqrt(max(usual * (1 - usual), 1 / (n_rows + 2)) / n_rows)
    least_fall = max(0.15 if len(recent) >= 3 else 0.3, 3 * error, 3 * spread)
    if usual - accuracy <= least_fall or accuracy - chance >= 0.25 * (usual - chance):
        return None
    return Alert(
        "accuracy collapsed",
        f"Accuracy on batch {info.name!r} collapsed to {accuracy:.0%}, from a usual {usual:.0%}. "
        "Either its labels are wrong, or the concept has changed (drift).",
        "doubtful-outcomes",
        (COLLAPSED,),
    )


def unusual_shares(
    info: BatchInfo, predictions: ClassPredictions, recent: Sequence[BatchInfo]
) -> Alert | None:
    """Notice a class whose share is far from both its predicted share and its `recent` shares."""
    if not recent:
        return None
    classes = predictions.classes
    now, past = _shares([info], classes)[0], _shares(recent, classes)
    expected = np.average(predictions.proba, axis=0, weights=predictions.weights)
    n_rows = _rows_of_evidence(info, predictions, recent)
    if not len(odd := np.flatnonzero(_far(now, past, expected, n_rows))):
        return None
    usual = np.median(past, axis=0)
    worst = odd[np.argmin(now[odd] / np.maximum(usual[odd], 1e-9))]
    is_short = now[worst] < usual[worst]
    cause = "Its labels may not be ready" if is_short else "Rows of other classes may be missing"
    return Alert(
        "unusual class shares",
        f"In batch {info.name!r}, {now[worst]:.1%} of the labels are "
        f"{as_text(classes[worst].item())!r}, where the model expected {expected[worst]:.1%} and "
        f"recent batches had {usual[worst]:.1%}. {cause}.",
        "doubtful-outcomes",
        (UNUSUAL_SHARES,),
    )


def is_odd(info: BatchInfo, predictions: ClassPredictions, recent: Sequence[BatchInfo]) -> bool:
    """Tell whether the class shares are far from the recent ones, whatever the model predicted."""
    if not recent:
        return False
    now, past = _shares([info], predictions.classes)[0], _shares(recent, predictions.classes)
    n_rows = _rows_of_evidence(info, predictions, recent)
    return bool(_far(now, past, np.median(past, axis=0), n_rows).any())


def _shares(batches: Sequence[BatchInfo], classes: np.ndarray, weighted: bool = True) -> np.ndarray:
    shares = np.zeros((len(batches), len(classes) + 1))  # the last is for any other class
    for line, info in zip(shares, batches, strict=True):
        totals = info.class_weights if weighted else info.counts
        line[class_positions(info.classes, classes)] = totals / totals.sum()
    return shares[:, :-1]


def _rows_of_evidence(
    info: BatchInfo, predictions: ClassPredictions, recent: Sequence[BatchInfo]
) -> np.ndarray:
    """Return, for each class, the size of an unweighted batch that would give its share as exactly.

    Unequal weights within a class lower that size. Oversampling a rare class raises it.
    """
    classes, weights = predictions.classes, predictions.weights
    if weights is None:
        return np.full(len(classes), info.n_learned)
    within = sum(effective_rows(weights[predictions.truth == at]) for at in range(len(classes)))
    by_rows, by_weight = (_shares(recent, classes, each).mean(axis=0) for each in (False, True))
    gain = (by_rows * (1 - by_rows) + 1e-12) / (by_weight * (1 - by_weight) + 1e-12)
    return info.n_learned * within / len(weights) * gain


def _far(now: np.ndarray, past: np.ndarray, expected: np.ndarray, n_rows: np.ndarray) -> np.ndarray:
    """Mark the classes whose shares are beyond chance, and beyond all their `past` shares."""
    if now[past.max(axis=0) == 0].sum() > 0.1:  # a new class lowers the shares of all others
        return np.zeros(len(now), bool)
    usual = np.median(past, axis=0)
    low, high = np.minimum(usual, expected), np.maximum(usual, expected)
    # On the arcsine scale, the standard error of a share does not depend on the share.
    angle, low_angle, high_angle = 2 * np.arcsin(np.sqrt(np.clip([now, low, high], 0, 1)))
    chance = NormalDist().inv_cdf(1 - _FALSE_ALARM_RATE / len(now)) / np.sqrt(n_rows)
    short = (now < _SHORT * low) & (now < past.min(axis=0)) & (low_angle - angle > chance)
    excess = (now > _EXCESS * high) & (now > past.max(axis=0)) & (angle - high_angle > chance)
    return (short & (low * n_rows >= 10)) | (excess & (usual > 0) & (now * n_rows >= 20))
