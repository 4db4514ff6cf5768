"""Taking one method through a backtest's batches."""

import inspect
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from ringwise._parallel import single_threaded
from ringwise.estimators.base import IncrementalEstimator
from ringwise.evaluation.splitting import take_rows
from ringwise.exceptions import InputError
from ringwise.model.tasks import Task
from ringwise.tables.estimator import TableEstimator
from ringwise.tables.labels import read_labels
from ringwise.tables.targets import NO_CLASSES, Target

_REHEARSAL_ROWS = 60


class ReplayedBatch(NamedTuple):
    """Rows as the user gave them. The classes of `target` are those of all batches."""

    name: str
    X: Any
    target: Target


def takes_weights(model: Any) -> bool:
    """Tell whether a method can learn weighted rows."""
    ours = isinstance(model, IncrementalEstimator)  # these all share one partial_fit
    return _takes(model.fit if ours else model.partial_fit, "sample_weight")


def _takes(function: Any, name: str) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(p.name == name or p.kind is p.VAR_KEYWORD for p in parameters)


def _probabilities(model: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
    if hasattr(model, "predict_proba"):
        # A class that is declared but not yet seen can make naive Bayes give NaN.
        return np.asarray(model.classes_), np.nan_to_num(model.predict_proba(X))
    said = model.predict(X)
    known, answers = read_labels(said, len(said), declared=True)
    return known, np.eye(len(known))[answers]


def _amounts(model: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
    outputs = [np.asarray(model.predict(X), np.float64)]
    if isinstance(model, IncrementalEstimator):
        with suppress(InputError):  # too few rows for intervals
            outputs.append(model.predict_interval(X))
    return NO_CLASSES, np.column_stack(outputs)


_OUTPUTS = {"classification": _probabilities, "regression": _amounts}


@dataclass(frozen=True)
class Replay:
    """Call it with a method's name and model."""

    task: Task
    stream: list[ReplayedBatch]
    positive: Any

    def __call__(self, contender: tuple[str, Any]) -> tuple[list[tuple[Any, ...]], list[Any]]:
        """Return the method's line for each batch, and its answers for all but the first."""
        (method, model), lines, answers = contender, list[tuple[Any, ...]](), []
        self._rehearse(model)
        for batch in self.stream:
            with warnings.catch_warnings(record=True) as caught, single_threaded():
                warnings.simplefilter("always", UserWarning)
                try:
                    start = time.perf_counter()
                    if lines:
                        outputs = _OUTPUTS[self.task.name](model, batch.X)
                        answers.append(self.task.paired(batch.target, *outputs))
                    scored = time.perf_counter()
                    _learn(model, batch)
                except ValueError as error:
                    raise InputError(f"{method} failed on batch {batch.name!r}: {error}") from error
                seconds = scored - start, time.perf_counter() - scored
            said = str(caught[0].message).partition(". ")[0].rstrip(".") + "." if caught else None
            figures = self._figures(model, answers[-1]) if lines else {}
            scores = map(figures.get, self.task.metrics)
            lines.append((method, batch.name, len(batch.target.y), *scores, *seconds, said))
        return lines, answers

    def _rehearse(self, model: Any) -> None:
        """Run a copy on a few rows, so that loading kernels is not charged to the first method."""
        if not isinstance(model, TableEstimator):
            return
        copy = clone(model)
        with (
            warnings.catch_warnings(action="ignore"),
            single_threaded(),
            suppress(ValueError),  # the real run will tell
        ):
            for _, X, target in self.stream[:3]:
                rows = np.arange(0, len(target.y), 1 + len(target.y) // _REHEARSAL_ROWS)
                few = take_rows(X, rows)
                copy.partial_fit(few, target.outcomes()[rows]).predict(few)

    def _figures(self, model: Any, answers: Any) -> dict[str, float | None]:
        return {
            name: value
            for name, value in self.task.scores(answers, self.positive).items()
            if hasattr(model, "predict_proba") or not self.task.metrics[name].needs_proba
        }


def _learn(model: Any, batch: ReplayedBatch) -> None:
    extra: dict[str, Any] = {}
    if isinstance(model, IncrementalEstimator):
        extra["batch"] = batch.name
    elif not isinstance(model, TableEstimator) and len(batch.target.classes):
        extra = {"classes": batch.target.classes} if _takes(model.partial_fit, "classes") else {}
    if batch.target.weights is not None and takes_weights(model):
        extra["sample_weight"] = batch.target.weights
    model.partial_fit(batch.X, batch.target.outcomes(), **extra)
