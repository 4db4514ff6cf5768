"""Deriving an `AdaptiveEnsemble` from a log. Rules are mixed by their record on recent batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ringwise._parallel import map_threads
from ringwise.batches.builder import Builder, ExpertSpec, Span
from ringwise.batches.log import BatchInfo, Log
from ringwise.batches.screening import Concern
from ringwise.batches.state import Ensemble
from ringwise.estimators.adaptive import scales
from ringwise.estimators.adaptive.competence import (
    BETAS,
    RULES,
    WINDOW_ROWS,
    CompetenceSet,
    Trial,
    remember,
    strata,
)
from ringwise.estimators.adaptive.ensemble import AdaptiveEnsemble
from ringwise.exceptions import option
from ringwise.experts.estimators import weights_by_class
from ringwise.experts.recipes import Recipe
from ringwise.experts.rows import Rows, digest
from ringwise.kernels.competence import best_shares, error_products
from ringwise.tables.labels import class_positions, merge_classes

#: The rules are judged on this many batches; on up to twice as many if they are tiny.
_HORIZON = 12
_HORIZON_ROWS = 600
_TRIAL_ROWS = 800
_DECAY = 0.9
#: The pull towards the prior shares, in units of Brier loss, which is about 1 for a wrong row.
_RIDGE = 100.0
_PRIOR_ON_PAST = 0.3
#: One batch by itself may be this many times `max_rows` before it too is sampled.
_WHOLE_BATCH = 10


@dataclass(frozen=True)
class AdaptiveTrainer:
    """The `Trainer` of `AdaptiveClassifier`."""

    families: tuple[Recipe, ...]
    max_rows: int
    class_weight: Any

    def specs(self, log: Log) -> list[ExpertSpec]:
        return [
            ExpertSpec(
                recipe, span, self.max_rows * (_WHOLE_BATCH if len(span.batches) == 1 else 1), True
            )
            for span in scales.spans_of(log)
            for recipe in self.families
        ]

    def concerns(self, info: BatchInfo) -> Iterator[Concern]:
        if info.n_rows > (most := _WHOLE_BATCH * self.max_rows):
            yield Concern(
                "sampled",
                f"Batch {info.name!r} has {info.n_rows:,} rows, and its expert learns a sample of "
                f"{most:,}. Raise {option('max_rows')}, or cut it up, to use them all.",
            )

    def derive(
        self, builder: Builder, log: Log, classes: np.ndarray, previous: Ensemble | None
    ) -> AdaptiveEnsemble:
        competence = previous.competence if isinstance(previous, AdaptiveEnsemble) else None
        for span, size in [(scales.whole_past(log), self.max_rows), *strata(builder, log)]:
            builder.keep_samples(span, size)
        builder.train(specs := self.specs(log))
        products, competence = self._evidence(builder, log, competence)
        competence = remember(builder, log, specs, competence)
        products += self._newest_trial(builder, log, specs, competence)
        shares = best_shares(products, self._prior(), _RIDGE)
        fixed = (shares[len(RULES) :, None] * self._fixed_rules(competence)).sum(axis=0)
        builder.keep(specs)
        frequencies = _frequencies(log, classes)
        return AdaptiveEnsemble(
            classes,
            np.array([(o.span.start, o.span.stop) for o in specs[:: len(self.families)]]),
            tuple(builder.held(spec.key) for spec in specs),
            competence,
            fixed.astype(np.float32),
            shares[: len(RULES)].astype(np.float32),
            frequencies,
            self._class_weights(classes, frequencies),
        )

    def _fixed_rules(self, competence: CompetenceSet) -> np.ndarray:
        """Return the rules that weigh the members alike at every row, one to a line.

        The last few each trust one member: first those of the newest batch, then the whole past's.
        """
        alone, n_families = np.eye(len(competence.keys)), len(self.families)
        return np.vstack([competence.overall_weights(), alone[-n_families:], alone[:n_families]])

    def _prior(self) -> np.ndarray:
        """Return the shares that hold until the evidence says otherwise."""
        n_families = len(self.families)
        n_weighing = len(RULES) + len(WINDOW_ROWS) * len(BETAS)
        prior = np.zeros(n_weighing + 2 * n_families)
        prior[:n_weighing], prior[-n_families:] = (
            (1 - _PRIOR_ON_PAST) / n_weighing,
            _PRIOR_ON_PAST / n_families,
        )
        return prior

    def _evidence(
        self, builder: Builder, log: Log, competence: CompetenceSet | None
    ) -> tuple[np.ndarray, CompetenceSet | None]:
        """Add up the rules' recent errors, the older ones decayed. Also return the last memory."""
        steps = [(at, info) for at, info in enumerate(log.batches) if info][1:]
        recent_rows = np.cumsum([info.n_rows for _, info in reversed(steps)])
        horizon = int(np.clip(np.sum(recent_rows < _HORIZON_ROWS) + 1, _HORIZON, 2 * _HORIZON))
        # Older evidence is kept for when forgetting brings it back within the horizon.
        builder.kept.update(self._trial_key(log, at) for at, _ in steps[-2 * horizon :])
        total = np.zeros((len(self._prior()),) * 2)
        for position, info in steps[-horizon:]:
            before, key = log.first(position), self._trial_key(log, position)
            if before.held:
                builder.keep(self.specs(before))
                if key not in builder.cache:
                    builder.cache[key], competence = self._trial(builder, log, position, competence)
            if key in builder.cache:
                age = min(info.n_rows * _HORIZON / _HORIZON_ROWS, 1)
                total = builder.cache[key].products + _DECAY**age * total
        return total, competence

    def _trial_key(self, log: Log, position: int) -> str:
        digests = ",".join(info.digest if info else "" for info in log.batches[: position + 1])
        return "trial-" + digest(
            [family.identity for family in self.families], self.max_rows, digests
        )

    def _trial(
        self, builder: Builder, log: Log, position: int, competence: CompetenceSet | None
    ) -> tuple[Trial, CompetenceSet]:
        """Let every rule predict one batch, with the experts and the memory from before it."""
        before = log.first(position)
        builder.train(specs := self.specs(before))
        competence = remember(builder, before, specs, competence)
        rows = builder.sample(Span(log, position, position + 1), _TRIAL_ROWS)
        return Trial(self._products(builder, specs, competence, rows, learned=False)), competence

    def _newest_trial(
        self, builder: Builder, log: Log, specs: list[ExpertSpec], competence: CompetenceSet
    ) -> np.ndarray:
        """Judge the rules on held-out answers for the newest batch, the memory's first rows.

        No earlier trial can show that this batch has changed the concept, and a first batch has
        no earlier trial at all.
        """
        rows = builder.sample(*strata(builder, log)[0])
        rows = rows.take(np.arange(min(len(rows), _TRIAL_ROWS)))
        return self._products(builder, specs, competence, rows, learned=True)

    def _products(
        self,
        builder: Builder,
        specs: list[ExpertSpec],
        competence: CompetenceSet,
        rows: Rows,
        learned: bool,
    ) -> np.ndarray:
        local = competence.weights(rows.table, np.arange(len(RULES)), learned)[:, :, : len(specs)]
        fixed = np.tile(self._fixed_rules(competence).astype(np.float32), (len(rows), 1, 1))
        weights = np.concatenate([local, fixed], axis=1).transpose(0, 2, 1).copy()
        return error_products(weights, _errors(builder, specs, rows, honest=learned))

    def _class_weights(self, classes: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        if self.class_weight == "balanced":
            return 1 / np.where(frequencies > 0, frequencies, np.inf)
        return weights_by_class(self.class_weight or {}, classes)


def _errors(builder: Builder, specs: list[ExpertSpec], rows: Rows, honest: bool) -> np.ndarray:
    """Return probabilities less the truth, with shape (n_members, n_rows, n_classes)."""
    experts = [builder.cache[spec.key] for spec in specs]
    classes = merge_classes([rows.classes, *(expert.classes for expert in experts)])
    errors = np.zeros((len(experts), len(rows), len(classes)), dtype=np.float32)
    every = np.arange(len(rows))

    def answer(member: int) -> None:
        expert = experts[member]
        if honest:
            held_out = builder.cache[specs[member].held_out_key]
            proba = expert.out_of_fold_proba(rows.table, rows.ids, every, held_out)
        else:
            proba = expert.proba(rows.table)
        errors[member][:, class_positions(expert.classes, classes)] = proba

    list(map_threads(answer, range(len(experts)), builder.n_jobs if len(rows) > 200 else None))
    errors[:, every, rows.codes_in(classes)] -= 1
    return errors


def _frequencies(log: Log, classes: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(classes))
    for info in log.held:
        counts[class_positions(info.classes, classes)] += info.counts
    return counts / counts.sum()
