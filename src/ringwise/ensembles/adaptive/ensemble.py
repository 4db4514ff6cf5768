"""The ensemble of the adaptive estimators, whose members' weights differ from row to row."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ringwise.ensembles.adaptive.competence import CompetenceSet
from ringwise.ensembles.adaptive.output import ClassOutput, RegressionOutput
from ringwise.ensembles.base import MIXED, SELECTED, TIED, UNANIMOUS, Explanation
from ringwise.exceptions import require
from ringwise.experts.boosting.recipes import updated_outputs
from ringwise.experts.boosting.stack import Additive
from ringwise.experts.expert import Expert
from ringwise.kernels.competence import add_weighted, mix_rules
from ringwise.log.cache import Artifact
from ringwise.tables.constraints import UNCONSTRAINED, Constraints
from ringwise.tables.table import Table
from ringwise.tables.targets import n_outputs, output_columns

#: A member with less weight than this at a row is skipped, which saves most of the work.
_LEAST_WEIGHT = 0.01
#: `explain` calls an expert "selected" if it has at least this weight.
_SELECTED_WEIGHT = 0.9


@dataclass(frozen=True, eq=False)
class Member:
    """One trained expert of an ensemble.

    Attributes
    ----------
    span : int
        The position in the ensemble's `spans` of the batches that it learned.
    update : Artifact or None
        The long-run expert has an update: a small expert of its errors on the newest batches. The
        update's scores, times `update_share`, are added to the expert's.
    """

    expert: Artifact
    span: int
    update: Artifact | None = None
    update_share: float = 0.0

    def outputs(self, table: Table) -> np.ndarray:
        if self.update is None:
            return self.expert.get().outputs(table)
        return updated_outputs(self.expert.get(), self.update.get(), table, self.update_share)

    def artifacts(self) -> list[Artifact]:
        return [self.expert, self.update] if self.update else [self.expert]

    def check(self) -> None:
        """Validate a stored member."""
        experts = [artifact.get() for artifact in self.artifacts()]
        require(all(isinstance(each, Expert) for each in experts), "a misplaced part")
        if self.update:
            additive = all(isinstance(each.learner, Additive) for each in experts)
            n_classes = {len(each.classes) for each in experts}
            require(additive and len(n_classes) == 1, "a misplaced update")


@dataclass(frozen=True, eq=False)
class AdaptiveEnsemble:
    """A weighted sum of members. Users see the members that learned one span as one expert.

    Attributes
    ----------
    fixed : ndarray of shape (n_members,)
        The part of the members' weights that is the same for all rows.
    shares : ndarray of shape (n_rules,)
        How much each local rule adds to that. `fixed` and `shares` together sum to 1.
    constraints : Constraints
        If they name an exposure, the members predict rates, and the ensemble multiplies by it.
    """

    classes: np.ndarray
    spans: np.ndarray
    members: tuple[Member, ...]
    competence: CompetenceSet
    fixed: np.ndarray
    shares: np.ndarray
    output: ClassOutput | RegressionOutput
    constraints: Constraints = UNCONSTRAINED

    def weights(self, table: Table) -> np.ndarray:
        """Return the members' weights, with shape (n_rows, n_members)."""
        if not len(self.shares):
            return np.ones((len(table), 1), np.float32)
        rules = np.flatnonzero(self.shares)
        weights = mix_rules(self.competence.weights(table, rules), self.shares[rules], self.fixed)
        weights[weights < np.minimum(_LEAST_WEIGHT, weights.max(axis=1, keepdims=True))] = 0
        return weights

    def outputs(self, table: Table) -> np.ndarray:
        sums, weights = np.zeros((len(table), n_outputs(self.classes))), self.weights(table)
        self._add(range(len(self.members)), table, weights, sums)
        return self.constraints.times_exposure(self.output.outputs(sums, weights), table)

    def explain(self, table: Table) -> Explanation:
        weights, total = self.weights(table), np.zeros((len(table), n_outputs(self.classes)))
        credit = self.competence.local_record(table, self.shares) * weights
        each = []
        for expert in range(len(self.spans)):
            sums = np.zeros_like(total)
            own = [at for at, member in enumerate(self.members) if member.span == expert]
            self._add(own, table, weights, sums)
            total += sums
            weight, record = (part[:, own].sum(axis=1, dtype=float) for part in (weights, credit))
            each.append((weight, self.output.answers(sums, weights[:, own]), record))
        shares, answers, records = map(np.column_stack, zip(*each, strict=True))
        records /= np.where(shares > 0, shares, np.nan)
        shares /= shares.sum(axis=1, keepdims=True)
        in_use, decided = self._spans_in_use, self.output.answers(total, weights)
        reasons = _reasons(shares[:, in_use], answers[:, in_use], decided)
        reasons[self.output.is_tied(total)] = TIED
        answers, records = (
            self.constraints.times_exposure(each, table) for each in (answers, records)
        )
        return Explanation(shares, answers, records, reasons)

    def _add(
        self, members: Iterable[int], table: Table, weights: np.ndarray, out: np.ndarray
    ) -> None:
        is_used = weights.max(axis=0) > 0
        for member in members:
            if is_used[member]:
                rows = np.flatnonzero(weights[:, member])
                outputs = self.members[member].outputs(table.part(rows))
                outputs = np.ascontiguousarray(outputs, dtype=self.output.precision)
                add_weighted(outputs, weights[rows, member], rows, self._columns[member], out)

    @property
    def _spans_in_use(self) -> list[int]:
        """Without a local rule, a member that has no fixed weight plays no part in any row."""
        pairs = zip(self.members, self.fixed, strict=True)
        return sorted({member.span for member, weight in pairs if weight or self.shares.any()})

    @cached_property
    def _columns(self) -> list[np.ndarray]:
        return [output_columns(each.expert.get().classes, self.classes) for each in self.members]

    def learners(self) -> list[tuple[int, Artifact]]:
        return [(member.span, member.expert) for member in self.members]

    def artifacts(self) -> set[Artifact]:
        return {artifact for member in self.members for artifact in member.artifacts()}

    def check(self) -> None:
        """Validate a stored ensemble."""
        are_members = all(isinstance(member, Member) for member in self.members)
        require(self.members and are_members, "its experts are incomplete")
        used = {member.span for member in self.members}
        require(used == set(range(len(self.spans))), "a span has no expert")
        n_members = len(self.members)
        require(self.fixed.shape == (n_members,) == (len(self.competence.keys),), "bad weights")
        require(self.shares.shape == (len(self.competence.rules),), "its rules are incomplete")
        require(self.fixed.dtype == self.shares.dtype == np.float32, "bad weights")
        self.output.check_fits(len(self.classes))
        for member, columns in zip(self.members, self._columns, strict=True):
            fits = len(columns) == n_outputs(member.expert.get().classes) and columns.min() >= 0
            require(fits, "an expert has an unknown class")


def _reasons(weights: np.ndarray, answers: np.ndarray, decided: np.ndarray) -> np.ndarray:
    """Tell for each row whether the experts agreed, one of them decided, or they were mixed."""
    leading = answers[np.arange(len(weights)), weights.argmax(axis=1)]
    agreed = np.all((answers == leading[:, None]) | (weights == 0), axis=1)
    alone = (np.count_nonzero(weights, axis=1) == 1) & (weights.shape[1] > 1)
    prevailed = (leading == decided) | (answers.dtype.kind == "f")
    selected = (weights.max(axis=1) >= _SELECTED_WEIGHT) & prevailed
    return np.select([agreed & ~alone, selected], [UNANIMOUS, SELECTED], MIXED)
