"""What the two incremental estimators share: the scikit-learn face of a `State`."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from threading import RLock
from typing import TYPE_CHECKING, Any, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ringwise.batches.feeding import batch_name, learn_in_groups, split_batches
from ringwise.batches.state import State
from ringwise.batches.updater import IncomingBatch, Outcome, Trainer, Updater
from ringwise.estimators.views import ViewsMixin
from ringwise.tables.estimator import TableClassifier, check_n_jobs, check_number, draw_seed
from ringwise.tables.labels import merge_classes, read_labels, review_labels
from ringwise.tables.schema import Schema

if TYPE_CHECKING:
    import polars as pl

_TURNS: "WeakKeyDictionary[Any, RLock]" = WeakKeyDictionary()

M = TypeVar("M", bound="IncrementalClassifier")


class IncrementalClassifier(ViewsMixin, TableClassifier):
    """Learns, forgets and explains. A subclass turns its settings into a `Trainer`.

    All that is fitted is one immutable `State`. Changes take turns and swap it whole, so a reader
    in another thread never waits.
    """

    max_batches: int | None
    categorical_features: Any
    n_jobs: int | None
    random_state: Any

    _state: State | None = None
    _notes: dict[str, Any]

    def _trainer(self) -> Trainer:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, batches: Any = None) -> Self:
        """Learn afresh.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            May hold text, dates and blanks.
        y : array of shape (n_rows,)
        batches : array of shape (n_rows,), optional
            The batch of each row. Batches are learned in order of time. By default there is one.
        """
        updater = _updater_after(self, None)
        whole = IncomingBatch.read(
            None,
            X,
            y,
            Schema.infer(X, self.categorical_features),
            updater.seed,
            type(self).__name__,
        )
        review_labels(y, ())
        incomings = [whole] if batches is None else split_batches(whole, batches, updater.seed)
        for state, _ in learn_in_groups(updater, None, incomings, False, False):
            last = state
        with _turn(self):
            return restore(self, last, {})

    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        *,
        batch: Any = None,
        replace: bool = False,
        strict: bool = False,
    ) -> Self:
        """Score one more batch, then learn it.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
        y : array of shape (n_rows,)
            May hold classes that no earlier batch had.
        classes : array, optional
            Classes that get a probability column even while no batch holds them.
        batch : str, optional
            Its name; by default its number. The same name with the same rows changes nothing.
        replace : bool, default=False
            Correct the batch of that name, keeping its place in time.
        strict : bool, default=False
            Raise `InputError`, instead of warning, if the batch's columns or class shares are
            unlike recent ones, or accuracy collapses on it.
        """
        known = self._state.classes if self._state else ()
        review_labels(y, [*known, *(() if classes is None else classes)], strict)
        for _ in learn_batches(self, [(batch, X, y)], classes, replace=replace, strict=strict):
            pass
        return self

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

    def set_positive(self, positive: Any) -> Self:
        """Name the class of interest for scores, decisions and reasons, until the next `fit`.

        None goes back to the default: the rarer of two classes. No prediction changes.
        """
        with _turn(self):
            state = fitted_state(self)
            label = None if positive is None else state.class_of_interest(positive)
            self._state = dataclasses.replace(state, positive=label)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return probabilities of shape (n_rows, n_classes), in the order of `classes_`."""
        return fitted_state(self).proba(X, self.n_jobs, type(self).__name__)

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each row."""
        return fitted_state(self).predict(X, self.n_jobs, type(self).__name__)

    def explain(self, X: Any) -> "pl.DataFrame":
        """Say which batches decide each row.

        Returns
        -------
        polars.DataFrame
            A line per row and deciding expert: the `row`'s position, the `batches` that the
            expert learned, its `weight` (a row's weights sum to 1), its `answer`, its
            `local_accuracy` near the row, and the `reason`: "unanimous" if the experts agree,
            "selected" if one decided, "tied" if several had an equal claim, else "mixed".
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
    def classes_(self) -> np.ndarray:
        return fitted_state(self).classes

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
        with _turn(self):
            state = fitted_state(self).whole()
            self._state = edit(_updater_after(self, state), state)
        return self


# Ringwise itself reaches a model through these functions, which keeps its public face small.


def state_of(model: Any) -> State | None:
    """Return what a batch estimator has learned. None if it is unfitted, or another estimator."""
    return model._state if isinstance(model, IncrementalClassifier) else None


def fitted_state(model: IncrementalClassifier) -> State:
    """Like `state_of`, but raise `NotFittedError` in place of None."""
    while (state := model._state) is None:
        check_is_fitted(model)
    return state


def summarised_state(model: IncrementalClassifier) -> State:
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


def trainer_of(model: IncrementalClassifier) -> Trainer:
    """Check a model's settings, and return them as a trainer."""
    return model._trainer()


def updater_of(model: IncrementalClassifier, seed: int, declared: np.ndarray | None) -> Updater:
    """Check a model's settings, and return what makes its changes."""
    check_n_jobs(model.n_jobs)
    if model.max_batches is not None:
        check_number("max_batches", model.max_batches, 1, whole=True)
    return Updater(trainer_of(model), seed, declared, model.max_batches, model.n_jobs)


def _updater_after(
    model: IncrementalClassifier, state: State | None, classes: Any = None
) -> Updater:
    declared = state.declared if state else None
    if classes is not None and len(classes):
        named, _ = read_labels(list(classes), len(classes), declared=True)
        declared = named if declared is None else merge_classes([declared, named])
    return updater_of(model, state.seed if state else draw_seed(model.random_state), declared)


def _turn(model: IncrementalClassifier) -> AbstractContextManager[Any]:
    """Return the lock of a model's changes. It is kept outside, so that models can be copied."""
    return _TURNS.setdefault(model, RLock())


def learn_batches(
    model: IncrementalClassifier,
    batches: Iterable[tuple[Any, Any, Any]],
    classes: Any = None,
    *,
    replace: bool = False,
    strict: bool = False,
) -> Iterator[Outcome]:
    """Learn each `(name, X, y)` in turn, and yield what became of it.

    The result is that of `partial_fit`, but the experts of a few batches train side by side.
    """

    def incomings(schema: Schema | None, seed: int) -> Iterator[IncomingBatch]:
        for batch, X, y in batches:
            name, schema = (
                None if batch is None else batch_name(batch),
                schema or Schema.infer(X, model.categorical_features),
            )
            declared = model._state is not None or classes is not None
            incoming = IncomingBatch.read(name, X, y, schema, seed, type(model).__name__, declared)
            schema = incoming.schema
            yield incoming

    with _turn(model):
        state = model._state and model._state.whole()
        updater = _updater_after(model, state, classes)
        read = incomings(state.schema if state else None, updater.seed)
        for changed, outcome in learn_in_groups(updater, state, read, replace, strict):
            model._state = changed
            yield outcome
