"""Majority vote, BKS, DCS and BoD. The manual's page on the paper lists the rulings on ties."""

from collections.abc import Callable

import numpy as np

from ringwise.ensembles.base import MIXED, SELECTED, TIED
from ringwise.ensembles.modular.dispute import Dispute, Verdict, count_votes


def vote(dispute: Dispute) -> Verdict:
    """The class with most votes. A tie is settled by a lot that depends on the row alone."""
    votes = dispute.votes()
    leaders = _highest(votes)
    everyone = np.ones(dispute.answers.shape, dtype=bool)
    return Verdict(_draw(leaders, dispute), votes, everyone, _tied_or(MIXED, leaders))


def bks(dispute: Dispute) -> Verdict:
    """The commonest true class of the remembered rows that got the same answers; else a vote."""
    everyone, votes = np.ones(dispute.answers.shape, dtype=bool), dispute.votes()
    counts = dispute.validation.class_counts(dispute.answers, everyone)
    seen = counts.any(axis=1, keepdims=True)
    commonest = _highest(counts)
    leaders = _highest(np.where(commonest, votes, -1))
    reasons = _tied_or(MIXED, np.where(seen, commonest, leaders))
    return Verdict(_draw(leaders, dispute), np.where(seen, counts, votes), everyone, reasons)


def dcs(dispute: Dispute) -> Verdict:
    """The answer of the expert with the best local precision."""
    answers, confidence = dispute.answers, dispute.confidence
    best, rows = _highest(confidence), np.arange(len(answers))
    support = np.zeros((len(answers), dispute.validation.n_classes))
    for said, sure in zip(answers.T, confidence.T, strict=True):
        support[rows, said] = np.maximum(support[rows, said], sure)
    support = np.where(support.any(axis=1, keepdims=True), support, dispute.votes())
    winners = most_confident(answers, confidence, dispute.validation.n_classes)
    return Verdict(winners, support, best, _tied_or(SELECTED, best))


def most_confident(answers: np.ndarray, confidence: np.ndarray, n_classes: int) -> np.ndarray:
    """Return DCS's answers. Among equals, the class that most of them give, then the newest's."""
    best = _highest(confidence)
    leaders = _highest(count_votes(answers, n_classes, best))
    eligible = best & np.take_along_axis(leaders, answers, axis=1)
    newest = answers.shape[1] - 1 - eligible[:, ::-1].argmax(axis=1)
    return answers[np.arange(len(answers)), newest]


def bod(dispute: Dispute) -> Verdict:
    """BKS over the experts nearly as sure as the best. DCS if that is one, or BKS cannot say."""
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
    """Pick one of each row's leading classes."""
    lots = dispute.lots % leaders.sum(axis=1).astype(np.uint64)
    return (leaders.cumsum(axis=1) > lots.astype(np.int64)[:, None]).argmax(axis=1)


#: A combiner is a function from a `Dispute` to a `Verdict`, and an entry here.
COMBINERS: dict[str, Callable[[Dispute], Verdict]] = {
    "dcs": dcs,
    "bod": bod,
    "bks": bks,
    "vote": vote,
}
