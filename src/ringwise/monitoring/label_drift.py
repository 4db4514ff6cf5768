"""Doubts about a batch's labels: classes that are missing, and accuracy that collapses."""

from collections.abc import Callable, Sequence
from statistics import NormalDist

import numpy as np

from ringwise.log.log import BatchInfo, Log
from ringwise.metrics.classification import ClassPredictions
from ringwise.monitoring.screening import Alert
from ringwise.tables.cells import as_text
from ringwise.tables.labels import class_positions

_RECENT_BATCHES = 8
#: A doubted batch may mislead the model for this many more. A longer run is the new normal.
_MISLED_BATCHES = 3
#: A class is short below this part of its expected rows, and in excess above this many times.
_SHORT, _EXCESS = 0.64, 4.0
_FALSE_ALARMS = 0.005
#: The flags of a batch that got these warnings.
COLLAPSED, UNUSUAL_SHARES = "collapsed", "unusual-shares"


def doubt(
    info: BatchInfo, answers: ClassPredictions, before: Log, ask: Callable[[Log], ClassPredictions]
) -> Alert | None:
    """Judge a batch's labels by the batches before it that were not doubted themselves.

    `ask` gives the answers for this batch of the model of a shorter log.
    """
    recent = before.filled[-_RECENT_BATCHES:]
    last = [other for other in recent[-_MISLED_BATCHES:] if _was_doubted(other)]
    if len(last) == _MISLED_BATCHES:
        sound, last = last, []
    else:
        sound = [other for other in recent if not _was_doubted(other)]
    collapse = _collapse(info, answers, sound)
    shares = unusual_shares(info, answers, sound)
    if last and (trusted := before.first(before.find(last[0].name)[0])).held:
        # The model has learned a doubted batch, so the one from before that gets a say.
        repeats = UNUSUAL_SHARES in last[-1].flags and is_odd(info, answers, sound)
        if collapse or shares or repeats:
            second = ask(trusted)
            collapse = collapse if _collapse(info, second, sound) else None
            shares = unusual_shares(info, second, sound)
    if collapse and shares:
        both = f"{collapse.message} {shares.message}"
        brief, flags = f"{collapse.brief}; {shares.brief}", collapse.flags + shares.flags
        return Alert(brief, both, "doubtful-outcomes", flags)
    return collapse or shares


def _was_doubted(info: BatchInfo) -> bool:
    return COLLAPSED in info.flags or UNUSUAL_SHARES in info.flags


def _collapse(
    info: BatchInfo, answers: ClassPredictions, sound: Sequence[BatchInfo]
) -> Alert | None:
    """Notice accuracy that falls further than it usually varies, and most of the way to chance."""
    scores = (other.scores.get("accuracy") for other in sound)
    if not len(recent := np.array([score for score in scores if score is not None])):
        return None
    said = answers.proba.argmax(axis=1)
    accuracy, usual = np.mean(said == answers.truth), np.median(recent)
    chance = np.bincount(said, minlength=len(answers.classes))[answers.truth].mean() / len(said)
    spread = 1.48 * np.median(np.abs(recent - usual))
    # The rate is kept off 1, or one wrong row in a tiny batch would be many standard errors.
    error = np.sqrt(max(usual * (1 - usual), 1 / (info.n_learned + 2)) / info.n_learned)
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
    info: BatchInfo, answers: ClassPredictions, recent: Sequence[BatchInfo]
) -> Alert | None:
    """Notice a class whose share is far from both the model's forecast and the `recent` ones."""
    if not recent:
        return None
    classes, expected = answers.classes, answers.proba.mean(axis=0)
    now, past = _shares([info], classes)[0], _shares(recent, classes)
    if not len(odd := np.flatnonzero(_far(now, past, expected, info.n_learned))):
        return None
    usual = np.median(past, axis=0)
    worst = odd[np.argmin(now[odd] / np.maximum(usual[odd], 1e-9))]
    cause = "Its labels may not be ready" if now[worst] < usual[worst] else "Others may be missing"
    return Alert(
        "unusual class shares",
        f"In batch {info.name!r}, {now[worst]:.1%} of the labels are "
        f"{as_text(classes[worst].item())!r}, where the model expected {expected[worst]:.1%} and "
        f"recent batches had {usual[worst]:.1%}. {cause}.",
        "doubtful-outcomes",
        (UNUSUAL_SHARES,),
    )


def is_odd(info: BatchInfo, answers: ClassPredictions, recent: Sequence[BatchInfo]) -> bool:
    """Tell whether the class shares are far from the recent ones, whatever the model expected."""
    if not recent:
        return False
    now, past = _shares([info], answers.classes)[0], _shares(recent, answers.classes)
    return bool(_far(now, past, np.median(past, axis=0), info.n_learned).any())


def _shares(batches: Sequence[BatchInfo], classes: np.ndarray) -> np.ndarray:
    shares = np.zeros((len(batches), len(classes) + 1))  # the last is for any other class
    for line, info in zip(shares, batches, strict=True):
        line[class_positions(info.classes, classes)] = info.counts / info.n_learned
    return shares[:, :-1]


def _far(now: np.ndarray, past: np.ndarray, expected: np.ndarray, n_rows: int) -> np.ndarray:
    """Mark the classes whose shares are beyond chance, and beyond all in the `past`."""
    if now[past.max(axis=0) == 0].sum() > 0.1:  # new classes take their rows from the others
        return np.zeros(len(now), bool)
    usual = np.median(past, axis=0)
    low, high = np.minimum(usual, expected), np.maximum(usual, expected)
    # On this scale the standard error of a share does not depend on the share.
    angle, low_angle, high_angle = 2 * np.arcsin(np.sqrt(np.clip([now, low, high], 0, 1)))
    chance = NormalDist().inv_cdf(1 - _FALSE_ALARMS / len(now)) / np.sqrt(n_rows)
    short = (now < _SHORT * low) & (now < past.min(axis=0)) & (low_angle - angle > chance)
    excess = (now > _EXCESS * high) & (now > past.max(axis=0)) & (angle - high_angle > chance)
    return (short & (low * n_rows >= 10)) | (excess & (usual > 0) & (now * n_rows >= 20))
