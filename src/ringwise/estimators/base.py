"""What the incremental estimators share: the scikit-learn face of a `Model`."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from numbers import Integral
from threading import RLock
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ringwise.batches.editing import edits
from ringwise.model.draft import Draft
from ringwise.reading.frames import Arrival, IncomingBatch, Intake
from ringwise.log.placing import LearnOptions
from ringwise.log.naming import batch_name, learn_in_groups, split_batches
from ringwise.model.fingerprint import fingerprint
from ringwise.model.model import Model
from ringwise.model.tasks import Task
from ringwise.model.updater import Outcome, Trainer, Updater
from ringwise.estimators.views import ViewsMixin
from ringwise.exceptions import InputError, warn
from ringwise.tables.estimator import TableEstimator, check_n_jobs, check_number, draw_seed
from ringwise.tables.labels import merge_classes, read_labels
from ringwise.tables.schema import Schema

if TYPE_CHECKING:
    import polars as pl

_TURNS: "WeakKeyDictionary[Any, RLock]" = WeakKeyDictionary()

M = TypeVar("M", bound="IncrementalEstimator")


class IncrementalEstimator(ViewsMixin, TableEstimator):
    """Learns, forgets and explains. A subclass turns its settings into a `Trainer`.

    All that is fitted is one immutable `Model`. Changes take turns and swap it whole, so a reader
    in another thread never waits.
    """

    max_batches: int | None
    categorical_features: Any
    id_column: str | int | None
    n_jobs: int | None
    random_state: Any

    _task: ClassVar[Task]
    _state: Model | None = None
    _notes: dict[str, Any]

    def _trainer(self) -> Trainer:
        raise NotImplementedError

    def _review(self, y: Any) -> None:
        """Warn of doubtful outcomes in a table that is fitted."""

    def _review_settings(self, state: Model) -> None:
        """Warn of settings that have no effect on what was learned."""

    def fit(self, X: Any, y: Any, batches: Any = None, sample_weight: Any = None) -> Self:
        """Learn afresh.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            May hold text, dates and blanks.
        y : array of shape (n_rows,)
            With an `id_column`, None or NaN is a label that is still to come.
        batches : array of shape (n_rows,), optional
            The batch of each row. Batches are learned in order of time. By default there is one.
        sample_weight : array of shape (n_rows,), optional
            How many rows each row stands for, in training, mixing and scores.
        """
        updater = _updater_after(self, None)
        _check_takes(self, sample_weight)
        whole = _intake(self, None).read(Arrival(None, X, y, sample_weight), declared=False)
        self._review(y)
        incomings = [whole] if batches is None else split_batches(whole, batches)
        for state, _ in learn_in_groups(updater, None, incomings, LearnOptions()):
            last = state
        self._review_settings(last)
        with turn_of(self):
            return restore(self, last, {})

    def forget(self, *batches: Any) -> Self:
        """Take batches out, so that no prediction depends on what they held.

        Forgetting every batch leaves the model unfitted.
        """
        listed = batches[0] if len(batches) == 1 and np.ndim(batches[0]) == 1 else batches
        with _edited(self) as draft:
            draft.ledger = draft.ledger.without(*map(batch_name, listed))
        return self

    def forget_rows(self, ids: Any) -> Self:
        """Erase the rows that have these ids, as if no batch had ever held them.

        Ids are compared as text. A warning counts those that the model does not have.
        """
        _warn_of_unknown(erase_rows(self, ids))
        return self

    def update_labels(self, ids: Any, y: Any, batch: Any = None) -> Self:
        """Fill in or correct labels, as if the rows had had them from the start.

        Parameters
        ----------
        ids : array of shape (n_rows,)
            A warning counts those that the model does not have.
        y : array of shape (n_rows,)
            None or NaN leaves a row as it is.
        batch : str, optional
            Where to look, for ids that are in several batches.
        """
        _warn_of_unknown(label_rows(self, ids, y, batch))
        return self

    def change_columns(
        self,
        *,
        drop: Sequence[str] = (),
        rename: Mapping[str, str] | None = None,
        kinds: Mapping[str, str] | None = None,
    ) -> Self:
        """Change the columns of every batch, and derive the model again if that calls for it.

        Parameters
        ----------
        drop : list of str
            Columns to take out, with their values. Later tables may still have them.
        rename : dict, optional
            New names by old. Later tables may use either.
        kinds : dict, optional
            "number", "category" or "date" by name, as far as the stored values allow.
        """
        with turn_of(self):
            state = model_of(self).whole()
            ledger = edits.rename_columns(state.ledger, rename or {})
            state = dataclasses.replace(state, ledger=ledger, schema=ledger.schema())
            if len(drop) or kinds:
                edits.change_columns(draft := Draft.of(state), _names(drop), kinds or {})
                return restore(
                    self, _updater_after(self, state).derive(draft, state), notes_of(self)
                )
            return restore(self, state, notes_of(self))

    def rebuild(self) -> Self:
        """Derive every expert and weight again from the batches, with the current settings."""
        with _edited(self) as draft:
            draft.basis = None
        return self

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
        return model_of(self).explain(X, self.n_jobs, type(self).__name__)

    @property
    def batches_(self) -> list[str]:
        return [entry.name for entry in model_of(self).ledger.held]

    @property
    def fingerprint_(self) -> str:
        return fingerprint(model_of(self))

    @property
    def history_(self) -> "pl.DataFrame":
        return model_of(self).history()

    @property
    def schema_(self) -> Schema:
        return model_of(self).schema

    @property
    def seed_(self) -> int:
        return model_of(self).seed

    @property
    def n_experts_(self) -> int:
        return model_of(self).n_experts

    def _viewed(self, summarised: bool = True) -> Model:
        return summarised_state(self) if summarised else model_of(self)

    def _columns(self) -> Schema:
        return model_of(self).schema

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None


# Ringwise itself reaches a model through these functions, which keeps its public face small.


def state_of(model: Any) -> Model | None:
    """Return what a batch estimator has learned. None if it is unfitted, or another estimator."""
    return model._state if isinstance(model, IncrementalEstimator) else None


def model_of(model: IncrementalEstimator) -> Model:
    """Like `state_of`, but raise `NotFittedError` in place of None."""
    while (state := model._state) is None:
        check_is_fitted(model)
    return state


def summarised_state(model: IncrementalEstimator) -> Model:
    """Like `model_of`, but derive the summary that a model stored in format 1 lacks."""
    state = model_of(model)
    if state.summary is None and state.log.held and not state.predicts_only:
        with turn_of(model):
            if (state := model_of(model)).summary is None:
                model._state = state = updater_of(model, state.seed, state.declared).summarised(
                    state
                )
    return state


def notes_of(model: Any) -> dict[str, Any]:
    """Return how the command line reads this model's files."""
    return getattr(model, "_notes", {})


def restore(model: M, state: Model | None, notes: dict[str, Any]) -> M:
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
    if isinstance(model.id_column, bool) or not isinstance(model.id_column, str | Integral | None):
        raise InputError(f"id_column must be a column's name or position, not {model.id_column!r}.")
    settings = model.max_batches, model.n_jobs, model.categorical_features, model.id_column
    return Updater(trainer_of(model), model._task, seed, declared, *settings)


def _updater_after(
    model: IncrementalEstimator, state: Model | None, classes: Any = None
) -> Updater:
    declared = state.declared if state else None
    if classes is not None and len(classes):
        named, _ = read_labels(list(classes), len(classes), declared=True)
        declared = named if declared is None else merge_classes([declared, named])
    keeps_seed = state and not isinstance(model.random_state, Integral)
    seed = state.seed if state and keeps_seed else draw_seed(model.random_state)
    return updater_of(model, seed, declared)


def _intake(model: IncrementalEstimator, state: Model | None) -> Intake:
    intake = Intake(model._task, type(model).__name__, model.categorical_features, model.id_column)
    if state:
        intake.rules = state.ledger.rules.under(model.categorical_features, model.id_column)
        intake.schema = dataclasses.replace(state.ledger, rules=intake.rules).schema()
    return intake


def _check_takes(model: IncrementalEstimator, weights: Any) -> None:
    if weights is not None and not has_fit_parameter(model, "sample_weight"):
        owner = type(model).__name__
        raise InputError(f"{owner} takes no weights for rows. The adaptive model does.")


def _names(columns: Any) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def _warn_of_unknown(tally: edits.Tally) -> None:
    if tally.unknown:
        warn(f"{tally.unknown:,} of the ids are unknown to the model.")


def turn_of(model: IncrementalEstimator) -> AbstractContextManager[Any]:
    """Return the lock of a model's changes. It is kept outside, so that models can be copied."""
    return _TURNS.setdefault(model, RLock())


@contextmanager
def _edited(model: IncrementalEstimator) -> Iterator[Draft]:
    """Yield a draft of a model's batches, then give the model the state that it calls for."""
    with turn_of(model):
        state = model_of(model).whole()
        updater, draft = _updater_after(model, state), Draft.of(state)
        yield draft
        if draft.ledger is not state.ledger or draft.basis is None:
            model._state = updater.derive(draft, state)
            if model._state:
                model._review_settings(model._state)


def erase_rows(model: IncrementalEstimator, ids: Any) -> edits.Tally:
    """Do the work of `forget_rows`, and tell what it changed."""
    with _edited(model) as draft:
        return edits.erase(draft, ids)


def label_rows(model: IncrementalEstimator, ids: Any, y: Any, batch: Any) -> edits.Tally:
    """Do the work of `update_labels`, and tell what it changed."""
    with _edited(model) as draft:
        return edits.label(draft, model._task, ids, y, None if batch is None else batch_name(batch))


def cut_after(model: M, batch: str) -> M:
    """Leave out the batches after one."""
    with _edited(model) as draft:
        position, _ = draft.ledger.find_held(batch, "the model cannot be taken back to it")
        if position + 1 < len(draft.ledger.entries):
            draft.ledger = draft.ledger.spliced(position + 1, len(draft.ledger.entries))
    return model


def learn_batches(
    model: IncrementalEstimator, arrivals: Iterable[Arrival], terms: LearnOptions, classes: Any = None
) -> Iterator[Outcome]:
    """Learn each table in turn, and yield what became of it.

    The result is that of `partial_fit`, but the experts of a few batches train side by side.
    """

    def read(arrival: Arrival) -> IncomingBatch:
        _check_takes(model, arrival.weights)
        name = None if arrival.name is None else batch_name(arrival.name)
        declared = bool(model._state and model._state.log.held) or classes is not None
        return intake.read(arrival._replace(name=name, add=_names(arrival.add)), declared)

    terms = terms if terms.before is None else terms._replace(before=batch_name(terms.before))
    with turn_of(model):
        state = model._state and model._state.whole()
        updater, intake = _updater_after(model, state, classes), _intake(model, state)
        for changed, outcome in learn_in_groups(updater, state, map(read, arrivals), terms):
            model._state = changed
            yield outcome
        if model._state is not None and model._state is not state:
            model._review_settings(model._state)
