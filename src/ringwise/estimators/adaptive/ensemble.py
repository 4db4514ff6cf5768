"""The ensemble of `AdaptiveClassifier`: experts weighed at each row by a mix of rules."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ringwise.batches.cache import Artifact
from ringwise.batches.state import MIXED, SELECTED, TIED, UNANIMOUS, Explanation
from ringwise.estimators.adaptive.competence import CompetenceSet
from ringwise.exceptions import require
from ringwise.experts.additive.recipes import updated_proba
from ringwise.experts.additive.stack import Additive
from ringwise.experts.expert import Expert
from ringwise.kernels.competence import add_weighted, mix_rules
from ringwise.tables.labels import class_positions
from ringwise.tables.table import Table

#: A member with less weight than this at a row is not asked, which saves most of the work.
_LEAST_WEIGHT = 0.01
_FLOOR = 0.001
_SELECTED_WEIGHT = 0.9


@dataclass(frozen=True, eq=False)
class AdaptiveEnsemble:
    """The expert of a span has a member of each family. `experts` lists all members.

    Attributes
    ----------
    owners : ndarray of shape (n_members,)
        Each member's position in `spans`.
    update : Artifact or None
        If the last member is the long-run expert, what is added to its scores, times
        `update_share`.
    fixed : ndarray of shape (n_members,)
        The part of the members' weights that is the same for all rows.
    shares : ndarray of shape (n_rules,)
        How much each local rule adds to that. The two sum to 1.
    frequencies, class_weights : ndarray of shape (n_classes,)
    """

    classes: np.ndarray
    spans: np.ndarray
    owners: np.ndarray
    experts: tuple[Artifact, ...]
    update: Artifact | None
    update_share: float
    competence: CompetenceSet
    fixed: np.ndarray
    shares: np.ndarray
    frequencies: np.ndarray
    class_weights: np.ndarray

    def weights(self, table: Table) -> np.ndarray:
        """Return the members' weights, with shape (n_rows, n_members)."""
        rules = np.flatnonzero(self.shares)
        weights = mix_rules(self.competence.weights(table, rules), self.shares[rules], self.fixed)
        weights[weights < np.minimum(_LEAST_WEIGHT, weights.max(axis=1, keepdims=True))] = 0
        return weights

    def proba(self, table: Table) -> np.ndarray:
        proba = np.zeros((len(table), len(self.classes)))
        self._add(range(len(self.experts)), table, self.weights(table), proba)
        return self._finished(proba)

    def explain(self, table: Table) -> Explanation:
        weights, n_experts = self.weights(table), len(self.spans)
        members = [np.flatnonzero(self.owners == expert) for expert in range(n_experts)]
        answers = np.empty((len(table), n_experts), dtype=np.intp)
        total = np.zeros((len(table), len(self.classes)))
        for expert in range(n_experts):
            proba = np.zeros_like(total)
            self._add(members[expert], table, weights, proba)
            answers[:, expert] = (proba * self.class_weights).argmax(axis=1)
            total += proba
        credit = self.competence.local_accuracy(table, self.shares) * weights
        accuracy, weights = (
            np.column_stack([each[:, own].sum(axis=1, dtype=np.float64) for own in members])
            for each in (credit, weights)
        )
        accuracy = np.minimum(accuracy / np.where(weights > 0, weights, np.nan), 1)
        weights /= weights.sum(axis=1, keepdims=True)
        reasons = _reasons(weights, answers, total * self.class_weights)
        return Explanation(weights, answers, accuracy, reasons)

    def _add(
        self, members: Iterable[int], table: Table, weights: np.ndarray, out: np.ndarray
    ) -> None:
        asked = weights.max(axis=0) > 0
        for member in members:
            if asked[member]:
                rows = np.flatnonzero(weights[:, member])
                proba = self._answers(member, table.part(rows))
                proba = np.ascontiguousarray(proba, dtype=np.float32)
                add_weighted(proba, weights[rows, member], rows, self._codes[member], out)

    def _answers(self, member: int, table: Table) -> np.ndarray:
        if self.update and member == len(self.experts) - 1:
            return updated_proba(self.experts[member].get(), self.update.get(), table, self.update_share)
        return self.experts[member].get().proba(table)

    def _finished(self, proba: np.ndarray) -> np.ndarray:
        """Apply the class weights, and leave no class impossible."""
        proba = (proba + _FLOOR * self.frequencies) * self.class_weights + 1e-300
        floor = min(_FLOOR, 0.01 / len(self.classes))
        return proba * ((1 - floor * len(self.classes)) / proba.sum(axis=1, keepdims=True)) + floor

    @cached_property
    def _codes(self) -> list[np.ndarray]:
        return [class_positions(artifact.get().classes, self.classes) for artifact in self.experts]

    def artifacts(self) -> set[Artifact]:
        return {*self.experts, self.update} if self.update else set(self.experts)

    def check(self) -> None:
        """Validate a stored ensemble."""
        require(
            all(isinstance(artifact.get(), Expert) for artifact in self.artifacts()), "a misplaced part"
        )
        n_members = len(self.experts)
        require(n_members and self.owners.shape == (n_members,), "its experts are incomplete")
        require(set(self.owners.tolist()) == set(range(len(self.spans))), "a span has no expert")
        if self.update:
            base, update = self.experts[-1].get(), self.update.get()
            additive = isinstance(base.learner, Additive) and isinstance(update.learner, Additive)
            require(additive and len(base.classes) == len(update.classes), "a misplaced update")
        require(self.fixed.shape == (n_members,) == (len(self.competence.keys),), "bad weights")
        require(self.shares.shape == (len(self.competence.rules),), "its rules are incomplete")
        require(self.fixed.dtype == self.shares.dtype == np.float32, "bad weights")
        shapes = {self.frequencies.shape, self.class_weights.shape, self.classes.shape}
        require(len(shapes) == 1, "its class weights are incomplete")
        require(all(codes.min() >= 0 for codes in self._codes), "an expert has an unknown class")


def _reasons(weights: np.ndarray, answers: np.ndarray, support: np.ndarray) -> np.ndarray:
    rows = np.arange(len(weights))
    leading = answers[rows, weights.argmax(axis=1)]
    agreed = np.all((answers == leading[:, None]) | (weights == 0), axis=1)
    alone = (np.count_nonzero(weights, axis=1) == 1) & (weights.shape[1] > 1)
    tied = np.sum(support >= support.max(axis=1, keepdims=True) * (1 - 1e-6), axis=1) > 1
    selected = (weights.max(axis=1) >= _SELECTED_WEIGHT) & (leading == support.argmax(axis=1))
    return np.select([tied, agreed & ~alone, selected], [TIED, UNANIMOUS, SELECTED], MIXED)
