"""What the incremental estimators share: the scikit-learn face of a `State`."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from threading import RLock
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ringwise.batches.feeding import batch_name, learn_in_groups, split_batches
from ringwise.batches.state import State
from ringwise.batches.tasks import Task
from ringwise.batches.updater import IncomingBatch, Outcome, Trainer, Updater
from ringwise.estimators.views import ViewsMixin
from ringwise.exceptions import InputError
from ringwise.tables.estimator import TableEstimator, check_n_jobs, check_number, draw_seed
from ringwise.tables.labels import merge_classes, read_labels
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table
from ringwise.tables.targets import Target, read_weights

if TYPE_CHECKING:
    import polars as pl

_TURNS: "WeakKeyDictionary[Any, RLock]" = WeakKeyDictionary()

M = TypeVar("M", bound="IncrementalEstimator")


class IncrementalEstimator(ViewsMixin, TableEstimator):
    """Learns, forgets and explains. A subclass turns its settings into a `Trainer`.

    All that is fitted is one immutable `State`. Changes take turns and swap it whole, so a reader
    in another thread never waits.
    """

    max_batches: int | None
    categorical_features: Any
    n_jobs: int | None
    random_state: Any

    _task: ClassVar[Task]
    _state: State | None = None
    _notes: dict[str, Any]

    def _trainer(self) -> Trainer:
        raise NotImplementedError

    def _review(self, y: Any) -> None:
        """Warn of doubtful outcomes in a first table."""

    def fit(self, X: Any, y: Any, batches: Any = None, sample_weight: Any = None) -> Self:
        """Learn afresh.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            May hold text, dates and blanks.
        y : array of shape (n_rows,)
        batches : array of shape (n_rows,), optional
            The batch of each row. Batches are learned in order of time. By default there is one.
        sample_weight : array of shape (n_rows,), optional
            How many rows each row stands for, in training, mixing and scores.
        """
        updater = _updater_after(self, None)
        schema = Schema.infer(X, self.categorical_features)
        table, target, schema = _read(self, X, y, sample_weight, schema, declared=False)
        self._review(y)
        if batches is None:
            incomings: Iterable[IncomingBatch] = [updater.incoming(None, table, target, schema)]
        else:
            incomings = split_batches(updater, table, target, schema, batches)
        for state, _ in learn_in_groups(updater, None, incomings, False, False):
            last = state
        with turn_of(self):
            return restore(self, last, {})

    def forget(self, *batches: Any) -> Self:
        """Take batches out, so that no prediction depends on what they held.

        Forgetting every batch leaves the model unfitted.
        """
        listed = batches[0] if len(batches) == 1 and np.ndim(batches[0]) == 1 else batches
        return self._change(lambda updater, state: updater.forget(state, map(batch_name, listed)))

    def rebuild(self) -> Self:
        """Derive every expert and weight again from the batches, with the current settings."""

        def rebuilt(updater: Updater, old: State) -> State:
            new = updater.rebuild(old.schema, old.log, old.cache)
            return dataclasses.replace(new, positive=old.positive)

        return self._change(rebuilt)

    def explain(self, X: Any) -> "pl.DataFrame":
        """Say which batches decide each row.

        Returns
        -------
        polars.DataFrame
            A line per row and deciding expert: the `row`'s position, the `batches` that the
            expert learned, its `weight` (a row's weights sum to 1), its `answer`, its
            `local_accuracy` near the row, and the `reason`: "unanimous" if the experts agree,
            "selected" if one decided, "tied" if several had an equal claim, else "mixed". For
            amounts, `local_error` is the mean absolute error near the row.
        """
        return fitted_state(self).explain(X, self.n_jobs, type(self).__name__)

    @property
    def batches_(self) -> list[str]:
        return [info.name for info in fitted_state(self).log.held]

    @property
    def history_(self) -> "pl.DataFrame":
        return fitted_state(self).history()

    @property
    def schema_(self) -> Schema:
        return fitted_state(self).schema

    @property
    def seed_(self) -> int:
        return fitted_state(self).seed

    @property
    def n_experts_(self) -> int:
        return fitted_state(self).n_experts

    def _viewed(self, summarised: bool = True) -> State:
        return summarised_state(self) if summarised else fitted_state(self)

    def _columns(self) -> Schema:
        return fitted_state(self).schema

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def _change(self, edit: Callable[[Updater, State], State | None]) -> Self:
        with turn_of(self):
            state = fitted_state(self).whole()
            self._state = edit(_updater_after(self, state), state)
        return self


# Ringwise itself reaches a model through these functions, which keeps its public face small.


def state_of(model: Any) -> State | None:
    """Return what a batch estimator has learned. None if it is unfitted, or another estimator."""
    return model._state if isinstance(model, IncrementalEstimator) else None


def fitted_state(model: IncrementalEstimator) -> State:
    """Like `state_of`, but raise `NotFittedError` in place of None."""
    while (state := model._state) is None:
        check_is_fitted(model)
    return state


def summarised_state(model: IncrementalEstimator) -> State:
    """Like `fitted_state`, but derive the summary that a model stored in format 1 lacks."""
    state = fitted_state(model)
    if state.summary is None and not state.predicts_only:
        model._change(lambda updater, old: old if old.summary else updater.summarised(old))
    return fitted_state(model)


def notes_of(model: Any) -> dict[str, Any]:
    """Return how the command line reads this model's files."""
    return getattr(model, "_notes", {})


def restore(model: M, state: State | None, notes: dict[str, Any]) -> M:
    """Give a model a state that was stored or derived elsewhere."""
    model._state, model._notes = state, notes
    return model


def task_of(model: IncrementalEstimator) -> Task:
    return model._task


def trainer_of(model: IncrementalEstimator) -> Trainer:
    """Check a model's settings, and return them as a trainer."""
    return model._trainer()


def updater_of(model: IncrementalEstimator, seed: int, declared: np.ndarray | None) -> Updater:
    """Check a model's settings, and return what makes its changes."""
    check_n_jobs(model.n_jobs)
    if model.max_batches is not None:
        check_number("max_batches", model.max_batches, 1, whole=True)
    return Updater(trainer_of(model), model._task, seed, declared, model.max_batches, model.n_jobs)


def _updater_after(
    model: IncrementalEstimator, state: State | None, classes: Any = None
) -> Updater:
    declared = state.declared if state else None
    if classes is not None and len(classes):
        named, _ = read_labels(list(classes), len(classes), declared=True)
        declared = named if declared is None else merge_classes([declared, named])
    return updater_of(model, state.seed if state else draw_seed(model.random_state), declared)


def _read(
    model: IncrementalEstimator, X: Any, y: Any, weights: Any, schema: Schema, declared: bool
) -> tuple[Table, Target, Schema]:
    """Check a user's table. The schema returned includes the columns that it settles."""
    owner = type(model).__name__
    if weights is not None and not has_fit_parameter(model, "sample_weight"):
        raise InputError(f"{owner} takes no weights for rows. The adaptive model does.")
    table = schema.read(X, owner)
    if (settled := schema.settle(X)) != schema:
        table = settled.read(X, owner)
    target = model._task.read(y, len(table), declared)
    return table, target._replace(weights=read_weights(weights, len(table))), settled


def turn_of(model: IncrementalEstimator) -> AbstractContextManager[Any]:
    """Return the lock of a model's changes. It is kept outside, so that models can be copied."""
    return _TURNS.setdefault(model, RLock())


def learn_batches(
    model: IncrementalEstimator,
    batches: Iterable[tuple[Any, Any, Any, Any]],
    classes: Any = None,
    *,
    replace: bool = False,
    strict: bool = False,
) -> Iterator[Outcome]:
    """Learn each `(name, X, y, sample_weight)` in turn, and yield what became of it.

    The result is that of `partial_fit`, but the experts of a few batches train side by side.
    """

    def incomings(schema: Schema | None, updater: Updater) -> Iterator[IncomingBatch]:
        for batch, X, y, weights in batches:
            schema = schema or Schema.infer(X, model.categorical_features)
            declared = model._state is not None or classes is not None
            table, target, schema = _read(model, X, y, weights, schema, declared)
            yield updater.incoming(
                None if batch is None else batch_name(batch), table, target, schema
            )

    with turn_of(model):
        state = model._state and model._state.whole()
        updater = _updater_after(model, state, classes)
        read = incomings(state.schema if state else None, updater)
        for changed, outcome in learn_in_groups(updater, state, read, replace, strict):
            model._state = changed
            yield outcome
