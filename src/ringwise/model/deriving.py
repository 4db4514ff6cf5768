"""Deriving a model from an edited log: scoring the new batches, then training what is missing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ringwise.ensembles.base import Ensemble, Trainer, Untrained
from ringwise.ensembles.builder import Builder
from ringwise.exceptions import InputError, option
from ringwise.log.cache import ArtifactCache
from ringwise.log.log import BatchInfo, Log
from ringwise.log.projection import Projection, short_hashes
from ringwise.model.as_known import as_known, logs_before
from ringwise.model.model import Model
from ringwise.model.settings import Settings
from ringwise.model.summary import Summariser, Summary, predict_batch
from ringwise.monitoring import outliers, screening
from ringwise.monitoring.column_drift import find_changes
from ringwise.monitoring.effects import Response
from ringwise.monitoring.screening import Alert
from ringwise.tables.labels import MAX_CLASSES, merge_classes


@dataclass(frozen=True)
class Derivation:
    """One run from a log to a model.

    Attributes
    ----------
    base : Model or None
        The model before the edit. It saves work, and has no effect on the result.
    """

    settings: Settings
    builder: Builder
    declared: np.ndarray | None
    base: Model | None

    def model(self, log: Log) -> Model:
        """Return the model of `log`. Its cache holds only what that log calls for."""
        builder, log = self.builder, log.limited(self.settings.max_batches)
        builder.kept = {key for info in log.held for key in (info.batch_key, info.rows_key)}
        log = builder.link(log)
        ensemble: Ensemble = Untrained()
        summary = None
        if log.learned.held:
            ensemble = self._ensemble(log.learned)
            summary = self.summary(log.learned, ensemble)
        cache = builder.cache.only(builder.kept)
        task, projection = self.settings.task, builder.projection
        return Model(task, projection, log, cache, ensemble, summary, self.declared)

    def summary(self, learned: Log, ensemble: Ensemble) -> Summary:
        trainer, classes = self.settings.trainer, ensemble.classes
        recent_outputs = partial(trainer.recent_outputs, self.builder, learned, classes)
        return self._summariser(ensemble).summary(learned, classes, recent_outputs)

    def scored(self, log: Log, names: Mapping[str, bool]) -> tuple[Log, list[Alert]]:
        """Score and check some batches. Return the log with the results, and the warnings.

        `names` maps each batch to whether drift in it is an error.
        """
        alerts: list[Alert] = []
        for position, info in log.places():
            if info.name not in names:
                continue
            own: list[Alert] = []
            if info.n_pending:
                own += screening.one_sided(info, info.read(self.builder.cache))
            if info.n_learned:
                scores, drift = self._out_of_sample(log.learned, position, info)
                own += _with_advice(drift, info, strict=names[info.name])
                own += self._other_alerts(info, log.learned)
                brief = "; ".join(alert.brief for alert in own) or None
                flags = tuple(flag for alert in own for flag in alert.flags)
                log = log.put(position, replace(info, scores=scores, warning=brief, flags=flags))
            alerts += own
        return log, alerts

    @cached_property
    def _settings_digest(self) -> str:
        return self.settings.digest(self.declared)

    def _ensemble(self, learned: Log) -> Ensemble:
        previous = self.base.ensemble if self.base else None
        classes = classes_of(learned, self.declared)
        return self.settings.trainer.derive(self.builder, learned, classes, previous)

    def _summariser(self, previous: Ensemble) -> Summariser:
        # The function may outlive this object, whose cache holds rows that are being forgotten.
        fixed = self.settings.trainer, self.builder.projection, self.builder.n_jobs, self.declared
        ensemble_of = partial(_ensemble_of, *fixed, previous)
        return Summariser(self.builder, self.settings.task, self._settings_digest, ensemble_of)

    def _out_of_sample(
        self, learned: Log, position: int, info: BatchInfo
    ) -> tuple[dict[str, Any], list[Alert]]:
        """Score a batch by what was known before it, and look for drift in it."""
        task, builder, base = self.settings.task, self.builder, self.base
        if not (known := logs_before(learned, position, builder.projection.lags)):
            return {}, []
        before, outputs, is_current = known[0], None, True
        if base and len(known) == 1 and _are_same(before, base.log.learned):
            ensembles, outputs = [base.ensemble], base.with_intervals()
            is_current = bool(base.summary and base.summary.settings == self._settings_digest)
        else:
            ensembles = list(map(self._ensemble, known))
        ensemble, rows = as_known(ensembles), builder.totals(info)
        summariser = self._summariser(ensembles[0])
        predictions = predict_batch(task, ensemble, rows, builder.n_jobs, outputs)
        if is_current:
            summariser.record(learned, position, predictions)

        def predict_by(log: Log) -> Any:
            older = summariser.ensemble_of(log, builder.cache)
            return predict_batch(task, older, rows, builder.n_jobs)

        info = replace(info, scores=task.batch_scores(predictions, info.classes))
        recent = [summariser.profile(other).get() for other in summariser.profiled(before)]
        profile, schema = summariser.profile(info).get(), builder.projection.schema
        response = Response(ensemble.outputs, summariser.background(before))
        findings = find_changes(profile, recent, schema, response)
        alerts = (
            task.target_alert(info, predictions, before, predict_by),
            screening.changed_columns(info.name, findings),
        )
        return info.scores, [alert for alert in alerts if alert]

    def _other_alerts(self, info: BatchInfo, learned: Log) -> Iterator[Alert]:
        table = self.builder.projection.own_rows(info, self.builder.cache).table
        others = [each for each in learned.held if each is not info]
        if repeated := screening.repeated_rows(info, short_hashes(table), others):
            yield repeated
        if others and (info.classes.dtype.kind == "U") != (others[-1].classes.dtype.kind == "U"):
            message = "Some batches have numbers for labels and some have text. All are now text."
            yield Alert("labels of another type", message)
        yield from screening.row_ids(table, self.builder.projection.schema, others)
        yield from outliers.extreme_targets(
            info, learned, self.builder.cache, self.builder.projection
        )
        yield from self.settings.trainer.alerts(info)


def _are_same(one: Log, other: Log) -> bool:
    return one.digest() == other.digest() and one.held_positions == other.held_positions


def classes_of(learned: Log, declared: np.ndarray | None) -> np.ndarray:
    """Return the classes of a model: those of its batches, and any that the user declared."""
    named = [] if declared is None else [declared]
    classes = merge_classes([*(info.classes for info in learned.held), *named])
    if len(classes) > MAX_CLASSES:
        raise InputError(f"That makes {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    return classes


def _ensemble_of(
    trainer: Trainer,
    projection: Projection,
    n_jobs: int | None,
    declared: np.ndarray | None,
    previous: Ensemble,
    log: Log,
    cache: ArtifactCache,
) -> Ensemble:
    builder = Builder(cache, projection, n_jobs)
    ensemble = trainer.derive(builder, log, classes_of(log, declared), previous)
    cache.artifacts.update((builder.cache | cache).artifacts)
    return ensemble


def _with_advice(alerts: list[Alert], info: BatchInfo, strict: bool) -> list[Alert]:
    """Add to each warning how to take the batch out again. If `strict`, refuse the batch."""
    if alerts and strict:
        raise InputError(
            f"{' '.join(alert.message for alert in alerts)} It was refused, and the model is "
            f"unchanged. If the batch is right, learn it without {option('strict=True')}.",
            code=alerts[0].code,
        )
    advice = f"If the batch is wrong, take it out again: {option('model.forget({!r})', info.name)}"
    return [alert._replace(message=f"{alert.message} {advice}") for alert in alerts]
