"""The ensemble of `AdaptiveClassifier`: experts weighed at each row by a mix of rules."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ringwise.log.cache import Artifact
from ringwise.model.model import MIXED, SELECTED, TIED, UNANIMOUS, Explanation
from ringwise.ensembles.adaptive.competence import CompetenceSet
from ringwise.ensembles.adaptive.output import RegressionOutput, ClassOutput
from ringwise.exceptions import require
from ringwise.experts.boosting.recipes import updated_proba
from ringwise.experts.boosting.stack import Additive
from ringwise.experts.expert import Expert
from ringwise.kernels.competence import add_weighted, mix_rules
from ringwise.tables.labels import class_positions
from ringwise.tables.table import Table

#: A member with less weight than this at a row is not asked, which saves most of the work.
_LEAST_WEIGHT = 0.01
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
    finish: ClassOutput | RegressionOutput

    def weights(self, table: Table) -> np.ndarray:
        """Return the members' weights, with shape (n_rows, n_members)."""
        if not len(self.shares):
            return np.ones((len(table), 1), np.float32)
        rules = np.flatnonzero(self.shares)
        weights = mix_rules(self.competence.weights(table, rules), self.shares[rules], self.fixed)
        weights[weights < np.minimum(_LEAST_WEIGHT, weights.max(axis=1, keepdims=True))] = 0
        return weights

    def proba(self, table: Table) -> np.ndarray:
        sums, weights = np.zeros((len(table), len(self.classes))), self.weights(table)
        self._add(range(len(self.experts)), table, weights, sums)
        return self.finish.outputs(sums, weights)

    def explain(self, table: Table) -> Explanation:
        weights, total = self.weights(table), np.zeros((len(table), len(self.classes)))
        credit = self.competence.local_record(table, self.shares) * weights
        each = []
        for expert in range(len(self.spans)):
            sums, own = np.zeros_like(total), np.flatnonzero(self.owners == expert)
            self._add(own, table, weights, sums)
            total += sums
            weight, record = (part[:, own].sum(axis=1, dtype=float) for part in (weights, credit))
            each.append((weight, self.finish.answers(sums, weights[:, own]), record))
        shares, answers, records = map(np.column_stack, zip(*each, strict=True))
        records /= np.where(shares > 0, shares, np.nan)
        shares /= shares.sum(axis=1, keepdims=True)
        reasons = _reasons(shares, answers, self.finish.answers(total, weights))
        reasons[self.finish.is_tied(total)] = TIED
        return Explanation(shares, answers, records, reasons)

    def _add(
        self, members: Iterable[int], table: Table, weights: np.ndarray, out: np.ndarray
    ) -> None:
        asked = weights.max(axis=0) > 0
        for member in members:
            if asked[member]:
                rows = np.flatnonzero(weights[:, member])
                proba = self._answers(member, table.part(rows))
                proba = np.ascontiguousarray(proba, dtype=self.finish.precision)
                add_weighted(proba, weights[rows, member], rows, self._codes[member], out)

    def _answers(self, member: int, table: Table) -> np.ndarray:
        if self.update and member == len(self.experts) - 1:
            return updated_proba(
                self.experts[member].get(), self.update.get(), table, self.update_share
            )
        return self.experts[member].get().proba(table)

    @cached_property
    def _codes(self) -> list[np.ndarray]:
        return [class_positions(artifact.get().classes, self.classes) for artifact in self.experts]

    def artifacts(self) -> set[Artifact]:
        return {*self.experts, self.update} if self.update else set(self.experts)

    def check(self) -> None:
        """Validate a stored ensemble."""
        require(
            all(isinstance(artifact.get(), Expert) for artifact in self.artifacts()),
            "a misplaced part",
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
        self.finish.check_fits(len(self.classes))
        require(all(codes.min() >= 0 for codes in self._codes), "an expert has an unknown class")


def _reasons(weights: np.ndarray, answers: np.ndarray, decided: np.ndarray) -> np.ndarray:
    leading = answers[np.arange(len(weights)), weights.argmax(axis=1)]
    agreed = np.all((answers == leading[:, None]) | (weights == 0), axis=1)
    alone = (np.count_nonzero(weights, axis=1) == 1) & (weights.shape[1] > 1)
    prevailed = (leading == decided) | (answers.dtype.kind == "f")
    selected = (weights.max(axis=1) >= _SELECTED_WEIGHT) & prevailed
    return np.select([agreed & ~alone, selected], [UNANIMOUS, SELECTED], MIXED)
