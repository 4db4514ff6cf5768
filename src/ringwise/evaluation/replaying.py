"""Running one method over the batches of a backtest."""

import inspect
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from ringwise._parallel import single_threaded
from ringwise.baselines.boosting import RetrainedBoosting
from ringwise.baselines.regression import RetrainedBoostingRegressor
from ringwise.estimators.base import IncrementalEstimator, LagsMixin
from ringwise.evaluation.panel import NaiveForecast, Panel
from ringwise.evaluation.splitting import take_rows
from ringwise.exceptions import InputError
from ringwise.model.settings import LagOptions
from ringwise.model.tasks import Task
from ringwise.tables.estimator import TableEstimator
from ringwise.tables.labels import read_labels
from ringwise.tables.targets import NO_CLASSES, Target

_WARM_UP_ROWS = 60


class ReplayedBatch(NamedTuple):
    """One batch, with `X` as the user gave it. `target` lists the classes of all batches."""

    name: str
    X: Any
    target: Target


def takes_weights(model: Any) -> bool:
    """Tell whether a method can learn weighted rows."""
    if isinstance(model, NaiveForecast):
        return True
    ours = isinstance(model, IncrementalEstimator)  # these all share one partial_fit
    return _takes(model.fit if ours else model.partial_fit, "sample_weight")


def _takes(function: Any, name: str) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(p.name == name or p.kind is p.VAR_KEYWORD for p in parameters)


def _probabilities(model: Any, X: Any, **where: int) -> tuple[np.ndarray, np.ndarray]:
    if hasattr(model, "predict_proba"):
        # A class that is declared but not yet seen can make naive Bayes give NaN.
        return np.asarray(model.classes_), np.nan_to_num(model.predict_proba(X, **where))
    said = model.predict(X)
    known, codes = read_labels(said, len(said), declared=True)
    return known, np.eye(len(known))[codes]


def _regression_outputs(model: Any, X: Any, **where: int) -> tuple[np.ndarray, np.ndarray]:
    outputs = [np.asarray(model.predict(X, **where), np.float64)]
    if isinstance(model, IncrementalEstimator):
        with suppress(InputError):  # too few rows for intervals
            outputs.append(model.predict_interval(X, **where))
    return NO_CLASSES, np.column_stack(outputs)


_OUTPUTS = {"classification": _probabilities, "regression": _regression_outputs}
#: The methods that are given the lag features.
_BOOSTING = RetrainedBoosting | RetrainedBoostingRegressor


class Forecast(NamedTuple):
    """The batch at `position` is predicted from `origin`, which lies `ahead` periods before it."""

    position: int
    origin: int
    ahead: int


@dataclass
class _Record:
    """One method's predictions, times and first warning on one batch."""

    predictions: list[Any] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=lambda: {"predict": 0.0, "learn": 0.0})
    warning: str | None = None


@dataclass(frozen=True)
class Replay:
    """Replays the batches for one method. Call it with the method's name and estimator.

    The batches arrive one by one, and their outcomes `lags.delay` periods later. After each
    arrival, the method predicts the batches that lie up to `lags.horizon` periods ahead.
    """

    task: Task
    stream: list[ReplayedBatch]
    positive: Any
    lags: LagOptions
    panel: Panel | None

    @cached_property
    def times(self) -> np.ndarray:
        return self.panel.times if self.panel else np.arange(len(self.stream))

    @cached_property
    def forecasts(self) -> list[Forecast]:
        """List the predictions that each method makes, by batch, and then the nearest first."""
        times, (_, delay, horizon) = self.times.tolist(), self.lags
        return [
            Forecast(position, origin, time - times[origin])
            for position, time in enumerate(times)
            for origin in reversed(range(max(position - horizon, 0), position))
            if times[origin] >= delay
            and (time - times[origin] <= horizon or position == origin + 1)
        ]

    def __call__(self, contender: tuple[str, Any]) -> tuple[list[tuple[Any, ...]], list[Any]]:
        """Return a row of scores for each batch, and the predictions for each of `forecasts`."""
        (method, model), records = contender, [_Record() for _ in self.stream]
        self._warm_up(model)
        with single_threaded():
            for position, activity, origin in self._events(model):
                with _recording(records[position], activity, method, self.stream[position].name):
                    if activity == "learn":
                        self._learn(model, position, origin)
                    else:
                        records[position].predictions.insert(
                            0, self._predict(model, position, origin)
                        )
        lines = []
        for batch, record in zip(self.stream, records, strict=True):
            figures = self._figures(model, record.predictions) if record.predictions else {}
            scores, seconds = map(figures.get, self.task.metrics), record.seconds.values()
            lines.append(
                (method, batch.name, len(batch.target.y), *scores, *seconds, record.warning)
            )
        return lines, [predictions for record in records for predictions in record.predictions]

    def _events(self, model: Any) -> Iterator[tuple[int, str, int]]:
        """Yield the steps of the replay: a batch's position, "learn" or "predict", and the origin.

        The origin is the position of the newest batch that has arrived.
        """
        n_known = 0
        for origin in range(len(self.stream)):
            while n_known <= origin and self._is_known(n_known, origin):
                yield n_known, "learn", origin
                n_known += 1
            if n_known <= origin and _has_entities(model):  # learned as pending rows
                yield origin, "learn", origin
            for forecast in self.forecasts:
                if forecast.origin == origin:
                    yield forecast.position, "predict", origin

    def _is_known(self, position: int, origin: int) -> bool:
        return bool(self.times[position] + self.lags.delay <= self.times[origin])

    def _learn(self, model: Any, position: int, origin: int) -> None:
        if isinstance(model, NaiveForecast):
            return
        (name, X, target), extra = self.stream[position], dict[str, Any]()
        if isinstance(model, IncrementalEstimator):
            extra = {"batch": name, "replace": position < origin}
        elif not isinstance(model, TableEstimator) and len(target.classes):
            extra = {"classes": target.classes} if _takes(model.partial_fit, "classes") else {}
        if target.weights is not None and takes_weights(model):
            extra["sample_weight"] = target.weights
        if self.panel and isinstance(model, _BOOSTING):
            X = self.panel.lagged(position)
        y = target.outcomes() if self._is_known(position, origin) else None
        model.partial_fit(X, y, **extra)

    def _predict(self, model: Any, position: int, origin: int) -> Any:
        (_, X, target), panel, where = self.stream[position], self.panel, {}
        if panel and isinstance(model, NaiveForecast):
            outputs = panel.naive(model.rule, position, origin)
            return self.task.paired(target, target.classes, outputs)
        if panel and isinstance(model, _BOOSTING):
            X = panel.lagged(position, origin)
        if _has_entities(model):
            where["ahead"] = int(self.times[position] - self.times[origin])
        return self.task.paired(target, *_OUTPUTS[self.task.name](model, X, **where))

    def _warm_up(self, model: Any) -> None:
        """Run a copy on a few rows, so that the timings do not include loading the kernels."""
        if not isinstance(model, TableEstimator):
            return
        copy = clone(model)
        with (
            warnings.catch_warnings(action="ignore"),
            single_threaded(),
            suppress(ValueError),  # the real run reports the error
        ):
            for _, X, target in self.stream[:3]:
                rows = np.arange(0, len(target.y), 1 + len(target.y) // _WARM_UP_ROWS)
                few = take_rows(X, rows)
                copy.partial_fit(few, target.outcomes()[rows]).predict(few)

    def _figures(self, model: Any, predictions: list[Any]) -> dict[str, float | None]:
        has_proba = hasattr(model, "predict_proba") or isinstance(model, NaiveForecast)
        return {
            name: value
            for name, value in self.task.scores(
                self.task.joined(predictions), self.positive
            ).items()
            if has_proba or not self.task.metrics[name].needs_proba
        }


def _has_entities(model: Any) -> bool:
    return isinstance(model, LagsMixin) and model.entity_columns is not None


@contextmanager
def _recording(record: _Record, activity: str, method: str, batch: str) -> Iterator[None]:
    """Record the time that a block takes, and the first sentence of its first warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        start = time.perf_counter()
        try:
            yield
        except ValueError as error:
            raise InputError(f"{method} failed on batch {batch!r}: {error}") from error
        record.seconds[activity] += time.perf_counter() - start
    # The backtest gives the advice on entities itself.
    said = [w.message for w in caught if getattr(w.message, "code", "") != "recurring-entities"]
    if said and not record.warning:
        record.warning = str(said[0]).partition(". ")[0].rstrip(".") + "."
