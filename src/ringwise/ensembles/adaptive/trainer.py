"""Deriving an `AdaptiveEnsemble` from a log: which experts to train, and how to mix them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from ringwise.ensembles.adaptive import spans
from ringwise.ensembles.adaptive.competence import RULES, CompetenceSet, competence_set, strata
from ringwise.ensembles.adaptive.ensemble import AdaptiveEnsemble, Member
from ringwise.ensembles.adaptive.evidence import (
    LEAST_PROBES,
    PROBED_BATCHES,
    AnyPredictor,
    Predictor,
    StoredPredictor,
    Trial,
    is_drifting,
    long_run_share,
    update_share,
)
from ringwise.ensembles.adaptive.long_run import (
    LEAST_ROWS,
    Fit,
    LongRunSpec,
    batch_scores,
    long_run_spec,
    preliminary_fits,
    update_key,
    uses_preliminary_fits,
)
from ringwise.ensembles.adaptive.objectives import Objective, errors_of
from ringwise.ensembles.adaptive.output import ClassOutput
from ringwise.ensembles.adaptive.rules import FixedRules
from ringwise.ensembles.base import Ensemble
from ringwise.ensembles.builder import Builder, ExpertSpec, Span
from ringwise.exceptions import option
from ringwise.experts.boosting.recipes import BoostedRecipe
from ringwise.experts.boosting.update import BatchScores
from ringwise.experts.recipes import Recipe
from ringwise.experts.rows import Rows, digest
from ringwise.kernels.competence import error_products
from ringwise.log.extremes import with_outliers_capped
from ringwise.log.log import BatchInfo, Log
from ringwise.monitoring.screening import Alert
from ringwise.tables.targets import n_outputs, output_columns

#: The rules are scored on this many recent batches, or on up to twice as many tiny ones.
_TRIAL_BATCHES = 12
_ENOUGH_TRIAL_ROWS = 600
_TRIAL_ROWS = 800
_DECAY = 0.9
#: Unless `max_rows` is set, an expert of a span learns a sample of this many rows.
_SPAN_ROWS = 20_000
#: A single batch is sampled only if it has more than this many times `max_rows` rows.
_WHOLE_BATCH = 10
_PROBE_ROWS = 2_000


@dataclass(frozen=True)
class AdaptiveTrainer:
    """The `Trainer` of the adaptive estimators.

    Each of `families` is a recipe that is trained on every span. If there is a `long_run` recipe,
    the spans are trained only while the concept drifts, or while there are few rows or batches.
    """

    orderless: ClassVar[bool] = True
    takes_weights: ClassVar[bool] = True

    families: tuple[Recipe, ...]
    long_run: BoostedRecipe | None
    max_rows: int | None
    objective: Objective

    def specs(self, log: Log) -> list[ExpertSpec]:
        """List the experts that are needed whatever the evidence says."""
        log = with_outliers_capped(log)
        if (long_run := self._long_run(log)) and not self._has_few_rows(log):
            return [long_run, self._probe_spec(log)]
        return self._members(log)

    def alerts(self, info: BatchInfo) -> Iterator[Alert]:
        most = _WHOLE_BATCH * (self.max_rows or _SPAN_ROWS)
        if info.n_learned > most and (self.max_rows or not self.long_run):
            yield Alert(
                "sampled",
                f"Batch {info.name!r} has {info.n_learned:,} rows, and its expert learns a sample "
                f"of {most:,}. Raise {option('max_rows')}, or cut it up, to use them all.",
            )

    def derive(
        self, builder: Builder, log: Log, classes: np.ndarray, previous: Ensemble | None
    ) -> AdaptiveEnsemble:
        known = previous.competence if isinstance(previous, AdaptiveEnsemble) else None
        log = with_outliers_capped(log)
        long_run = self._long_run(log)
        self._keep_evidence(builder, log)
        if long_run:  # before the probes, which would train its preliminary fit a second time
            builder.train(self.specs(log))
        if long_run and not self._needs_spans(builder, log):
            specs: list[ExpertSpec] = [long_run]
            windows = [(spans.newest(log), _TRIAL_ROWS)]
            competence = competence_set(builder, self.objective, windows, specs, known)
            shares, fixed = np.zeros(0), np.ones(1)
            of_update = update_share(self._probes(builder, log), self.objective.update_prior_weight)
        else:
            specs = self._members(log)
            competence, shares, fixed = self._mixed(builder, log, specs, known)
            of_update = 1.0
        output = self.objective.output(log, classes, self._probes(builder, log), len(specs) > 1)
        if self.long_run and not long_run and not shares.any() and isinstance(output, ClassOutput):
            output = _smoothed(output, builder, classes, specs, fixed)
        builder.keep(specs)
        positions: dict[tuple[int, int], int] = {}
        members = []
        for spec in specs:
            expert, span, update = builder.held(spec.key), spec.span, None
            if isinstance(spec, LongRunSpec):  # with its update, it has learned every batch
                span, update = spans.whole_past(log), builder.held(update_key(builder, spec, log))
            position = positions.setdefault((span.start, span.stop), len(positions))
            members.append(Member(expert, position, update, of_update if update else 0.0))
        return AdaptiveEnsemble(
            classes,
            np.array(list(positions)),
            tuple(members),
            competence,
            fixed.astype(np.float32),
            shares.astype(np.float32),
            output,
            builder.projection.constraints,
        )

    def recent_outputs(
        self, builder: Builder, log: Log, classes: np.ndarray, positions: Sequence[int]
    ) -> dict[int, np.ndarray]:
        """While the long-run expert predicts alone, return its predictions from the probes."""
        log = with_outliers_capped(log)
        if not uses_preliminary_fits(builder, log) or self._needs_spans(builder, log):
            return {}
        probes, fits, outputs = self._probes(builder, log), self._fits(builder, log), {}
        share = update_share(probes, self.objective.update_prior_weight)
        last_step = self.objective.output(log, classes, probes, False)
        for position in sorted(fits.keys() & positions):
            if scores := self._scores(builder, log, position, fits[position]):
                sums = np.zeros((len(scores), n_outputs(classes)))
                sums[:, output_columns(scores.classes, classes)] = scores.outputs(share)
                outputs[position] = last_step.outputs(sums, np.ones((len(sums), 1)))
        return outputs

    def _long_run(self, log: Log) -> LongRunSpec | None:
        return long_run_spec(self.long_run, log, self.max_rows) if self.long_run else None

    def _members(self, log: Log) -> list[ExpertSpec]:
        """List each family on each span, then the long-run expert if there is one."""
        specs = [
            self._spec(recipe, span) for span in spans.spans_of(log) for recipe in self.families
        ]
        return [*specs, long_run] if (long_run := self._long_run(log)) else specs

    def _spec(self, recipe: Recipe, span: Span) -> ExpertSpec:
        size = (self.max_rows or _SPAN_ROWS) * (_WHOLE_BATCH if len(span.batches) == 1 else 1)
        return ExpertSpec(recipe, span, size, True)

    def _probe_spec(self, log: Log) -> ExpertSpec:
        """Return the expert of the newest batch, or of a sample of it, that a probe uses."""
        span, recipe = spans.newest(log), self.objective.probe_recipe or self.families[0]
        if span.n_rows <= 1.5 * _PROBE_ROWS:
            return self._spec(recipe, span)
        return ExpertSpec(recipe, span, min(_PROBE_ROWS, self.max_rows or _PROBE_ROWS), True)

    def _has_few_rows(self, log: Log) -> bool:
        return spans.whole_past(log).n_rows < self.objective.drift_thresholds.few_rows

    def _needs_spans(self, builder: Builder, log: Log) -> bool:
        if not self._long_run(log) or self._has_few_rows(log):
            return True
        probes = self._probes(builder, log)
        return len(probes) < LEAST_PROBES or is_drifting(probes, self.objective.drift_thresholds)

    def _probes(self, builder: Builder, log: Log) -> Sequence[Trial]:
        """Return the probes of the newest batches of `log`, the oldest first."""
        if not self.long_run:
            return ()
        key = self.evidence_key("probes", log, len(log.batches) - 1)
        if key not in builder.cache:
            fits = self._fits(builder, log)
            builder.train(spec for spec, _ in filter(None, fits.values()))
            probes = (self._probe(builder, log, at, fit) for at, fit in fits.items())
            builder.cache[key] = tuple(filter(None, probes))
        return builder.cache[key]

    def _fits(self, builder: Builder, log: Log) -> dict[int, Fit | None]:
        """Map the position of each probed batch to any preliminary fit that was validated on it."""
        long_run, positions = self._long_run(log), _testable(log)[-PROBED_BATCHES:]
        if not (long_run and uses_preliminary_fits(builder, log)):
            return dict.fromkeys(positions)
        return preliminary_fits(builder, long_run, positions)

    def _probe(self, builder: Builder, log: Log, position: int, fit: Fit | None) -> Trial | None:
        """Return one batch's probe. It is None if no long-run expert preceded the batch."""
        key = self._probe_key(log, position, fit)
        if key not in builder.cache and (scores := self._scores(builder, log, position, fit)):
            before = builder.known_before(log, position)
            old, new = self._probe_spec(before), self._probe_spec(log.first(position + 1))
            builder.train([old, new])
            members: list[AnyPredictor] = [StoredPredictor(scores, share) for share in (0, 1)]
            members += [_predictor(builder, old, before), _predictor(builder, new, None)]
            rows = builder.rows(new.span.batches[0]).lowest(min(_PROBE_ROWS, len(scores)))
            alone = np.tile(np.eye(len(members), dtype=np.float32), (len(rows), 1, 1))
            products = error_products(alone, errors_of(self.objective, members, rows, None))
            builder.cache[key] = Trial(products, self.objective.means(members, rows))
        return builder.cache.get(key)

    def _probe_key(self, log: Log, position: int, fit: Fit | None) -> str:
        key = self.evidence_key("probe", log, position)
        return f"probe-{digest(key, fit[0].key)}" if fit else key

    def _scores(
        self, builder: Builder, log: Log, position: int, fit: Fit | None
    ) -> BatchScores | None:
        """Return out-of-sample scores for a batch: by `fit`, or else by the expert before it."""
        if fit:
            spec, place = fit
            builder.train([spec])
            return builder.cache[spec.scores_key][place]
        key, before = (
            self.evidence_key("scores", log, position),
            builder.known_before(log, position),
        )
        if key not in builder.cache and before.held and (long_run := self._long_run(before)):
            info = cast(BatchInfo, log.batches[position])
            builder.cache[key] = batch_scores(builder, long_run, before, info)
        return builder.cache.get(key)

    def _mixed(
        self, builder: Builder, log: Log, specs: list[ExpertSpec], known: CompetenceSet | None
    ) -> tuple[CompetenceSet, np.ndarray, np.ndarray]:
        """Return the competence set, the local rules' shares, and the members' fixed weights."""
        windows = strata(builder, log)
        for span, size in [(spans.whole_past(log), self.max_rows or _SPAN_ROWS), *windows]:
            builder.keep_samples(span, size)
        builder.train(specs)
        products, known = self._trials(builder, log, known)
        competence = competence_set(builder, self.objective, windows, specs, known)
        # The out-of-fold predictions for the newest batch count too. Only they can show that this
        # batch has changed the concept, and a first batch has no trial.
        rows = builder.sample(*windows[0])
        rows = rows.take(np.arange(min(len(rows), _TRIAL_ROWS)))
        products = products + self._products(builder, log, specs, competence, rows, learned=True)
        probes = self._probes(builder, log)
        earned = long_run_share(probes) if self._long_run(log) else 0.0
        has_drift = not self.long_run or is_drifting(probes, self.objective.drift_thresholds)
        rules = FixedRules.of(log, specs, competence)
        return competence, *rules.best_mix(products, earned, has_drift)

    def _trials(
        self, builder: Builder, log: Log, known: CompetenceSet | None
    ) -> tuple[np.ndarray | float, CompetenceSet | None]:
        """Add up the recent trials, with decay. Also return the last competence set that they used.

        In a trial, each rule predicts one batch from the experts and the competence set of the
        batches before it. A batch has a trial only if the model needed spans once it had learned
        it.
        """
        total: np.ndarray | float = 0.0
        for position in _testable(log)[-_n_trials(log) :]:
            before = builder.known_before(log, position)
            key = self.evidence_key("trial", log, position)
            if before.held and self._needs_spans(builder, log.first(position + 1)):
                builder.keep(specs := self._members(before))
                if key not in builder.cache:
                    builder.train(specs)
                    known = competence_set(
                        builder, self.objective, strata(builder, before), specs, known
                    )
                    rows = builder.sample(Span(log, position, position + 1), _TRIAL_ROWS)
                    builder.cache[key] = Trial(self._products(builder, before, specs, known, rows))
            if key in builder.cache:
                n_rows = cast(BatchInfo, log.batches[position]).n_learned
                age = min(n_rows * _TRIAL_BATCHES / _ENOUGH_TRIAL_ROWS, 1)
                total = builder.cache[key].products + _DECAY**age * total
        return total, known

    def _products(
        self,
        builder: Builder,
        log: Log,
        specs: list[ExpertSpec],
        competence: CompetenceSet,
        rows: Rows,
        learned: bool = False,
    ) -> np.ndarray:
        """Score all rules of the model of `log`, as `Trial.products`.

        `rows` come after `log`. If `learned`, they are the first rows of the competence set, and
        are predicted out of fold.
        """
        local = competence.weights(rows.table, np.arange(len(RULES)), learned)
        fixed = FixedRules.of(log, specs, competence).weights()
        fixed = np.tile(fixed.astype(np.float32), (len(rows), 1, 1))
        weights = np.concatenate([local[:, :, : len(specs)], fixed], axis=1).transpose(0, 2, 1)
        members = [_predictor(builder, spec, None if learned else log) for spec in specs]
        errors = errors_of(self.objective, members, rows, builder.n_jobs)
        return error_products(weights.copy(), errors)

    def _keep_evidence(self, builder: Builder, log: Log) -> None:
        """Keep older trials, probes and experts, which are needed again after a `forget`."""
        positions = _testable(log)
        for position in positions[-2 * _n_trials(log) - PROBED_BATCHES :]:
            kinds = "probe", "probes", "trial"
            builder.kept.update(self.evidence_key(kind, log, position) for kind in kinds)
        for position in (
            positions[-PROBED_BATCHES - 1 :] if uses_preliminary_fits(builder, log) else ()
        ):
            builder.kept.add(self.evidence_key("scores", log, position))
        builder.kept.update(
            self._probe_key(log, *each) for each in self._fits(builder, log).items()
        )
        lags = builder.projection.lags  # a new batch is scored by models from this far back
        n_models = max(PROBED_BATCHES, lags.horizon + lags.delay + 1 if lags else 0)
        for stop in [*positions[-n_models:], len(log.batches)]:
            if (before := log.first(stop)).held and (long_run := self._long_run(before)):
                builder.keep([long_run, self._probe_spec(before)])
                builder.kept.add(update_key(builder, long_run, before, train=False))

    def evidence_key(self, kind: str, log: Log, position: int) -> str:
        """Return the key of some evidence on a batch, which depends on all earlier batches too."""
        recipes = [each and each.identity for each in (*self.families, self.long_run)]
        return f"{kind}-{digest(recipes, self.max_rows, log.digest(position + 1))}"


def _testable(log: Log) -> list[int]:
    """Return the positions of the batches that could be predicted before they were learned."""
    return [position for position, info in enumerate(log.batches) if info][1:]


def _n_trials(log: Log) -> int:
    recent_rows = np.cumsum([info.n_learned for info in reversed(log.filled[1:])])
    return int(
        np.clip(np.sum(recent_rows < _ENOUGH_TRIAL_ROWS) + 1, _TRIAL_BATCHES, 2 * _TRIAL_BATCHES)
    )


def _smoothed(
    output: ClassOutput,
    builder: Builder,
    classes: np.ndarray,
    specs: list[ExpertSpec],
    shares: np.ndarray,
) -> ClassOutput:
    """Correct the overconfidence of forests and networks that have learned few, noisy rows."""
    rows = builder.sample(specs[0].span, LEAST_ROWS)
    proba = np.zeros((len(rows), len(classes)))
    for spec, share in zip(specs, shares, strict=True):
        if share:
            member = _predictor(builder, spec, None)
            proba[:, output_columns(member.classes, classes)] += share * member.outputs(rows)
    return output.with_best_smoothing(proba, rows.codes_in(classes), rows.each_weight)


def _predictor(builder: Builder, spec: ExpertSpec, before: Log | None) -> Predictor:
    """Return an expert as it was in the model of `before`. None gives out-of-fold predictions."""
    expert = builder.cache[spec.key]
    if before is None:
        return Predictor(expert, held_out=builder.cache[spec.held_out_key])
    if isinstance(spec, LongRunSpec):
        return Predictor(expert, builder.cache[update_key(builder, spec, before)])
    return Predictor(expert)
