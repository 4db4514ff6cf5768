"""What a model keeps about its recent batches, for thresholds, intervals, reasons and checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import compress
from typing import Any

import numpy as np

from ringwise._parallel import block_rows, map_threads
from ringwise.ensembles.base import Ensemble
from ringwise.ensembles.builder import Builder, Span
from ringwise.ensembles.lag_selection import only_columns
from ringwise.exceptions import require
from ringwise.experts.boosting.conformal import ConformalIntervals, fit_intervals
from ringwise.experts.boosting.recipes import History
from ringwise.experts.rows import Rows, digest
from ringwise.log.cache import Artifact, ArtifactCache
from ringwise.log.extremes import interval_limits, with_outliers_capped
from ringwise.log.log import BatchInfo, Log
from ringwise.metrics.classification import ClassPredictions
from ringwise.metrics.regression import RegressionPredictions
from ringwise.model.as_known import Forecasts, as_known, logs_before
from ringwise.model.tasks import Task
from ringwise.monitoring.profiles import Profile, spread_rows
from ringwise.tables.cells import Kind
from ringwise.tables.constraints import UNCONSTRAINED
from ringwise.tables.table import Table
from ringwise.tables.targets import n_outputs

#: A larger batch is scored on a random sample of this many rows.
_SCORED_ROWS = 20_000
#: Predictions are kept for three batches, or for up to six until they cover this many rows.
_LEAST_PREDICTED, _MOST_PREDICTED, _ENOUGH_ROWS = 3, 6, 5_000
#: The errors of forecasts are correlated from batch to batch, so more batches are needed.
_FORECAST_BATCHES = 12, 12
#: A year of monthly batches, so that every season is among them.
_PROFILED_BATCHES = 12
_BACKGROUND_BATCHES, _BACKGROUND_ROWS = 3, 256
#: The most numbers that one batch's predictions, or the background, may hold.
_MOST_CELLS = 200_000
_LEAST_TO_HOLD_OUT, _MOST_TO_HOLD_OUT = 60, 15_000
_INTERVAL_ROWS = 12_000

Outputs = Callable[[Table], np.ndarray]
EnsembleOf = Callable[[Log, ArtifactCache], Ensemble]
#: `Trainer.recent_outputs` for one log. It takes the positions of some batches.
RecentOutputs = Callable[[Sequence[int]], dict[int, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Summary:
    """Like the experts, a summary is a function of the log, the settings and the seed.

    Attributes
    ----------
    settings : str
        A digest of the settings that the ensemble was derived with, or "" if they are unknown.
    predictions : tuple of Artifact
        Out-of-sample predictions for a few recent batches, by a model that had not learned them.
    profiles : tuple of Artifact
        The `Profile` of each recent batch, the oldest first.
    background : Table
        A random sample of recent rows, drawn in proportion to their weights.
    intervals : Artifact or None
        For regression, the `ConformalIntervals` that were fitted to `predictions`.
    """

    settings: str
    predictions: tuple[Artifact, ...]
    profiles: tuple[Artifact, ...]
    background: Table
    intervals: Artifact | None = None

    def check(self) -> None:
        """Validate a stored summary."""
        for artifacts, kind in (
            (self.predictions, ClassPredictions | RegressionPredictions),
            (self.profiles, Profile),
            (filter(None, [self.intervals]), ConformalIntervals),
        ):
            require(all(isinstance(each.get(), kind) for each in artifacts), "a misplaced part")
        widths = {len(each.get().levels) for each in self.profiles}
        fits = (
            len(self.background) and len(widths) == 1 and max(widths) <= len(self.background.levels)
        )
        require(fits, "its summary is incomplete")


def predict_batch(
    task: Task,
    ensemble: Ensemble | Forecasts,
    rows: Rows,
    n_jobs: int | None,
    outputs: Outputs | None = None,
) -> Any:
    """Predict a batch in the order of its row keys, so that any first rows are a random sample."""
    rows = rows.lowest(_SCORED_ROWS)
    size = block_rows(len(rows), len(rows.table.levels) + n_outputs(ensemble.classes))
    blocks = (rows.table.view(start, start + size) for start in range(0, len(rows), size))
    given = np.concatenate(list(map_threads(outputs or ensemble.outputs, blocks, n_jobs)))
    return task.paired(rows.target, ensemble.classes, given)


@dataclass(frozen=True)
class Summariser:
    """Finds the parts of a summary in the builder's cache, or derives them there.

    `ensemble_of` derives the ensemble of a log. It adds what it trains to the cache that it is
    given, so that the ensembles of several logs share their experts.
    """

    builder: Builder
    task: Task
    settings: str
    ensemble_of: EnsembleOf

    def summary(self, log: Log, classes: np.ndarray, recent_outputs: RecentOutputs) -> Summary:
        """Return the summary of `log`, and tell the builder what to keep."""
        profiles = tuple(map(self.profile, self.profiled(log)))
        predicted = self._recent_predictions(log, classes, recent_outputs)
        predictions = tuple(self.builder.cache.artifacts[key] for key in predicted)
        has_intervals = self.task.has_intervals and predicted
        intervals = self._intervals(log, predicted) if has_intervals else None
        return Summary(self.settings, predictions, profiles, self.background(log), intervals)

    def record(self, log: Log, position: int, predictions: Any) -> None:
        """Cache the predictions for one batch by the model of the batches before it."""
        self.builder.cache[self._predictions_key(log, position)] = _shortened(predictions)

    @staticmethod
    def profiled(log: Log) -> list[BatchInfo]:
        return log.held[-_PROFILED_BATCHES:]

    def profile(self, info: BatchInfo) -> Artifact:
        return self.builder.held(
            f"profile-{info.own_digest}", partial(_profile, self.builder, info)
        )

    @property
    def _forecasts(self) -> bool:
        lags = self.builder.projection.lags
        return lags is not None and lags.horizon > 1

    def background(self, log: Log) -> Table:
        """Return a sample of the rows of the newest batches, drawn by their weights."""
        size = int(np.clip(_MOST_CELLS // len(self.builder.kinds), 32, _BACKGROUND_ROWS))
        samples, tables = [], []
        for info in log.held[-_BACKGROUND_BATCHES:]:
            sample = partial(_weighted_sample, self.builder, info, size)
            samples.append(self.builder.held(f"background-rows-{info.digest}", sample).get())
        totals = np.array([sample.each_weight.sum() for sample in samples])
        for sample, share in zip(samples, totals / totals.sum(), strict=True):
            count = max(round(size * share), 1)
            tables.append(sample.table.take(spread_rows(len(sample), count)))
        return Table.concat(tables)

    def _predictions_key(self, log: Log, position: int) -> str:
        return "predictions-" + digest(self.settings, log.digest(position + 1))

    def _recent_predictions(
        self, log: Log, classes: np.ndarray, recent_outputs: RecentOutputs
    ) -> dict[str, Callable[[], Rows]]:
        """Return the keys of the predictions to use, each with a function that gives its rows.

        Outliers are capped in those rows, so that they do not widen the intervals.
        """
        builder, lags = self.builder, self.builder.projection.lags
        least, most = _FORECAST_BATCHES if self._forecasts else (_LEAST_PREDICTED, _MOST_PREDICTED)
        places = list(with_outliers_capped(log).places())[-most - 1 :]
        keys = {position: self._predictions_key(log, position) for position, _ in places}
        # One more than is used is kept, so that nothing is retrained if the newest batch is
        # forgotten.
        builder.kept.update(keys.values())
        sizes = np.cumsum([info.n_learned for _, info in reversed(places)])
        count = int(np.clip(np.sum(sizes < _ENOUGH_ROWS) + 1, least, most))
        predicted, outputs = {}, recent_outputs([position for position, _ in places[-count:]])
        # Predicting any other batch would mean training an older ensemble.
        if len(outputs) >= least:
            places = [place for place in places if place[0] in outputs]
        for position, info in places[-count:]:
            before, key, uncapped = log.first(position), keys[position], log.find(info.name)[1]
            if position in outputs:
                key = "predictions-" + digest(key, log.digest())
                builder.held(key, partial(self._paired, uncapped, classes, outputs[position]))
            elif key not in builder.cache and (known := logs_before(log, position, lags)):
                ensemble = as_known([self.ensemble_of(each, builder.cache) for each in known])
                made = predict_batch(self.task, ensemble, builder.totals(uncapped), builder.n_jobs)
                self.record(log, position, made)
            if key in builder.cache:
                predicted[key] = info, builder.held(key).get(), before
        typical = list(compress(predicted, self.task.are_typical(list(predicted.values()))))
        rows = {key: partial(builder.totals, predicted[key][0]) for key in typical or predicted}
        return {**rows} or self._held_out(places[-1][1])

    def _paired(self, info: BatchInfo, classes: np.ndarray, outputs: np.ndarray) -> Any:
        """Pair a batch's outcomes with what `Trainer.recent_outputs` gave for it."""
        rows = self.builder.totals(info).lowest(len(outputs))
        outputs = rows.constraints.times_exposure(outputs, rows.table)
        return _shortened(self.task.paired(rows.target, classes, outputs))

    def _held_out(self, info: BatchInfo) -> dict[str, Callable[[], Rows]]:
        """With only one batch, predict a third of its rows by a model of the other two thirds."""
        if info.n_learned < _LEAST_TO_HOLD_OUT:
            return {}
        key = "held-out-predictions-" + digest(self.settings, info.digest)
        rows = self.builder.totals(info).sample(_MOST_TO_HOLD_OUT)
        train, test = (rows.take(np.flatnonzero(held == (rows.folds(3) == 0))) for held in (0, 1))
        arguments = self.task, train, test, info, self.ensemble_of, self.builder.n_jobs
        self._on_demand(key, partial(_predict_held_out, *arguments))
        return {key: lambda: test}

    def _intervals(self, log: Log, predicted: dict[str, Callable[[], Rows]]) -> Artifact:
        capped = with_outliers_capped(log)
        builder, limits = self.builder, interval_limits(capped)
        key = "intervals-" + digest(list(predicted), capped.digest(), limits)
        size = _INTERVAL_ROWS // len(predicted)
        rows = [] if key in builder.cache else [get().lowest(size) for get in predicted.values()]
        predictions = [builder.cache.artifacts[each] for each in predicted]
        distances = None
        if rows and (lags := builder.projection.lags):
            chosen = builder.selection(Span(log, 0, len(log.batches)))
            if self._forecasts:
                distances = [part.table.values[:, -1].copy() for part in rows]
                # Intervals widen by a smooth rule, so the model of errors must not see the
                # distance.
                chosen = chosen & ~lags.mask("distance", "presence")
            rows = [only_columns(part, chosen) for part in rows]
        arguments = rows, predictions, distances, limits, builder.kinds, builder.seed
        fit = partial(_fit_intervals, *arguments)
        return self._on_demand(key, fit)

    def _on_demand(self, key: str, derive: Callable[[], Any]) -> Artifact:
        """Keep an artifact that is derived only when it is first used or stored."""
        artifact = self.builder.cache.artifacts.setdefault(key, Artifact(read=cache(derive)))
        self.builder.kept.add(key)
        return self.builder.held(key) if artifact.checksum else artifact


def _profile(builder: Builder, info: BatchInfo) -> Profile:
    rows = builder.projection.own_rows(info, builder.cache)
    return Profile.of(rows.table, builder.projection.schema.kinds, rows.weights)


def _weighted_sample(builder: Builder, info: BatchInfo, size: int) -> Rows:
    """Resample a batch systematically by weight, stratified by the target.

    The drawn rows share the batch's total weight equally.
    """
    rows = builder.totals(info)
    order = np.lexsort((rows.row_keys, rows.y))
    ends = np.cumsum(rows.each_weight[order])
    size = size if np.ptp(rows.each_weight) else min(size, len(rows))
    # An irrational offset keeps the draws off the boundaries, where rounding would decide.
    drawn = rows.take(order[np.searchsorted(ends, (np.arange(size) + 0.5**0.5) / size * ends[-1])])
    return replace(drawn, target=drawn.target.weighted(np.full(size, ends[-1] / size)))


def _predict_held_out(
    task: Task,
    train: Rows,
    test: Rows,
    info: BatchInfo,
    ensemble_of: EnsembleOf,
    n_jobs: int | None,
) -> Any:
    part = replace(info.undescribed(), rows_key="training part")
    part = part.describing(train, digest(info.digest))
    cache = ArtifactCache({part.rows_key: Artifact(train)})
    try:
        return _shortened(predict_batch(task, ensemble_of(Log((part,)), cache), test, n_jobs))
    except ValueError:  # a user's estimator may refuse a part of the rows that it took whole
        nothing = np.zeros((len(test), n_outputs(test.classes)))
        return task.paired(test.target, test.classes, nothing).take(np.arange(0))


def _fit_intervals(
    parts: list[Rows],
    predictions: list[Artifact],
    distances: list[np.ndarray] | None,
    limits: tuple[float, float],
    kinds: tuple[Kind, ...],
    seed: int,
) -> ConformalIntervals:
    pairs = zip(parts, predictions, strict=True)
    predicted = np.concatenate([each.get().predicted[: len(part)] for part, each in pairs])
    rows, batches = Rows.concat(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))
    # The size of an error need not be monotone where the prediction is.
    history = History(replace(rows, constraints=UNCONSTRAINED), batches, rows.each_weight)
    ahead = np.concatenate(distances) if distances else None
    return fit_intervals(history, predicted, limits, kinds, seed, ahead)


def _shortened(predictions: Any) -> Any:
    width = len(predictions.classes) if isinstance(predictions, ClassPredictions) else 1
    return predictions.take(np.arange(min(len(predictions), _MOST_CELLS // width)))
