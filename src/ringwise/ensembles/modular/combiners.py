"""The four combiners: majority vote, BKS, DCS and BoD.

`docs/explanation/methods.md` describes how each of them breaks ties.
"""

from collections.abc import Callable

import numpy as np

from ringwise.ensembles.base import MIXED, SELECTED, TIED
from ringwise.ensembles.modular.dispute import Dispute, Verdict, count_votes


def vote(dispute: Dispute) -> Verdict:
    """Predict the class with most votes. Ties are broken by a hash of the row."""
    votes = dispute.votes()
    leaders = _highest(votes)
    everyone = np.ones(dispute.answers.shape, dtype=bool)
    return Verdict(_draw(leaders, dispute), votes, everyone, _tied_or(MIXED, leaders))


def bks(dispute: Dispute) -> Verdict:
    """Predict by behaviour knowledge space (BKS).

    Among the validation rows on which every expert made the same prediction as here, the most
    frequent true class wins. If there are no such rows, the experts vote.
    """
    everyone, votes = np.ones(dispute.answers.shape, dtype=bool), dispute.votes()
    counts = dispute.validation.class_counts(dispute.answers, everyone)
    seen = counts.any(axis=1, keepdims=True)
    commonest = _highest(counts)
    leaders = _highest(np.where(commonest, votes, -1))
    reasons = _tied_or(MIXED, np.where(seen, commonest, leaders))
    return Verdict(_draw(leaders, dispute), np.where(seen, counts, votes), everyone, reasons)


def dcs(dispute: Dispute) -> Verdict:
    """Predict by dynamic classifier selection (DCS): use the best expert by local precision."""
    answers, confidence = dispute.answers, dispute.confidence
    best, rows = _highest(confidence), np.arange(len(answers))
    support = np.zeros((len(answers), dispute.validation.n_classes))
    for predicted, precision in zip(answers.T, confidence.T, strict=True):
        support[rows, predicted] = np.maximum(support[rows, predicted], precision)
    support = np.where(support.any(axis=1, keepdims=True), support, dispute.votes())
    winners = most_confident(answers, confidence, dispute.validation.n_classes)
    return Verdict(winners, support, best, _tied_or(SELECTED, best))


def most_confident(answers: np.ndarray, confidence: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the predictions of DCS.

    If several experts are equally good, they vote. The newest of them breaks a tied vote.
    """
    best = _highest(confidence)
    leaders = _highest(count_votes(answers, n_classes, best))
    eligible = best & np.take_along_axis(leaders, answers, axis=1)
    newest = answers.shape[1] - 1 - eligible[:, ::-1].argmax(axis=1)
    return answers[np.arange(len(answers)), newest]


def bod(dispute: Dispute) -> Verdict:
    """Predict by BKS on DCS (BoD).

    BKS is applied to the experts whose local precision is within epsilon of the best. DCS decides
    if there is only one such expert, or if BKS finds no single most frequent class.
    """
    winners, support, _, _ = dcs(dispute)
    selected = dispute.selected
    several = np.flatnonzero(selected.sum(axis=1) > 1)
    counts = dispute.validation.class_counts(dispute.answers[several], selected[several])
    clear = counts.any(axis=1) & (_highest(counts).sum(axis=1) == 1)
    winners[several[clear]], support[several[clear]] = counts[clear].argmax(axis=1), counts[clear]
    return Verdict(winners, support, selected, _tied_or(SELECTED, selected))


def _highest(values: np.ndarray) -> np.ndarray:
    return values == values.max(axis=1, keepdims=True)


def _tied_or(reason: int, leaders: np.ndarray) -> np.ndarray:
    return np.where(leaders.sum(axis=1) > 1, TIED, reason)


def _draw(leaders: np.ndarray, dispute: Dispute) -> np.ndarray:
    """Break ties: pick one of the classes that `leaders` marks in each row."""
    tie_breakers = dispute.tie_breakers % leaders.sum(axis=1).astype(np.uint64)
    return (leaders.cumsum(axis=1) > tie_breakers.astype(np.int64)[:, None]).argmax(axis=1)


#: To add a combiner, write a function from a `Dispute` to a `Verdict`, and list it here.
COMBINERS: dict[str, Callable[[Dispute], Verdict]] = {
    "dcs": dcs,
    "bod": bod,
    "bks": bks,
    "vote": vote,
}
