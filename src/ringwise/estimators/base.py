"""What the two incremental estimators share: the scikit-learn face of a `State`."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ringwise._parallel import n_threads, on_cluster
from ringwise.batches.cache import ArtifactCache
from ringwise.batches.state import State
from ringwise.batches.updater import IncomingBatch, Outcome, Trainer, Updater
from ringwise.exceptions import InputError, ModelError
from ringwise.experts.rows import new_batch
from ringwise.tables.cells import as_text, is_blank
from ringwise.tables.estimator import TableClassifier, check_n_jobs, check_number, draw_seed
from ringwise.tables.labels import merge_classes, read_labels
from ringwise.tables.schema import Schema

if TYPE_CHECKING:
    import polars as pl

#: Batches are read ahead, so that their experts train in parallel, until they hold this many cells.
_CELLS_AHEAD = 8_000_000
_BATCHES_AHEAD_ON_CLUSTER = 32


class IncrementalClassifier(TableClassifier):
    """Learns, forgets and explains. A subclass turns its settings into a `Trainer`."""

    max_batches: int | None
    categorical_features: Any
    n_jobs: int | None
    random_state: Any

    _state: State | None = None
    #: How the command line reads this model's files. Saving and loading carry it along.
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
            The batch of each row. Batches are learned in sorted order. By default there is one.
        """
        updater = self._updater_after(None)
        whole = IncomingBatch.read(
            None, X, y, self._schema(None, X), updater.seed, type(self).__name__
        )
        incomings = [whole] if batches is None else _split(whole, batches, updater.seed)
        for state, _ in _learn(updater, None, incomings, False, False):
            last = state
        self.__dict__.pop("_notes", None)
        return self._become(last)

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
            Raise `InputError`, instead of warning, if accuracy collapses on this batch.
        """
        for _ in learn_batches(self, [(batch, X, y)], classes, replace=replace, strict=strict):
            pass
        return self

    def forget(self, *batches: Any) -> Self:
        """Take batches out, so that no prediction depends on what they held.

        Forgetting every batch leaves the model unfitted.
        """
        state = self._changeable(self._fitted())
        listed = batches[0] if len(batches) == 1 and np.ndim(batches[0]) == 1 else batches
        return self._become(self._updater_after(state).forget(state, map(_name, listed)))

    def rebuild(self) -> Self:
        """Derive every expert and weight again from the batches, with the current settings."""
        state = self._changeable(self._fitted())
        return self._become(
            self._updater_after(state).rebuild(state.schema, state.log, state.cache)
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return probabilities of shape (n_rows, n_classes), in the order of `classes_`."""
        return self._fitted().proba(X, self.n_jobs, type(self).__name__)

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each row."""
        return self._fitted().predict(X, self.n_jobs, type(self).__name__)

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
        return self._fitted().explain(X, self.n_jobs, type(self).__name__)

    @property
    def batches_(self) -> list[str]:
        return [info.name for info in self._fitted().log.held]

    @property
    def history_(self) -> "pl.DataFrame":
        return self._fitted().history()

    @property
    def schema_(self) -> Schema:
        return self._fitted().schema

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def _fitted(self) -> State:
        if self._state is None:
            check_is_fitted(self)
        assert self._state is not None
        return self._state

    @staticmethod
    def _changeable(state: State) -> State:
        if not state.cache.artifacts:
            raise ModelError("This copy can only predict: it was saved without its batches.")
        return state

    def _schema(self, state: State | None, X: Any) -> Schema:
        return state.schema if state else Schema.infer(X, self.categorical_features)

    def _updater_after(self, state: State | None, classes: Any = None) -> Updater:
        declared = state.declared if state else None
        if classes is not None and len(classes):
            named, _ = read_labels(list(classes), len(classes))
            declared = named if declared is None else merge_classes([declared, named])
        return self._updater(state.seed if state else draw_seed(self.random_state), declared)

    def _updater(self, seed: int, declared: np.ndarray | None) -> Updater:
        check_n_jobs(self.n_jobs)
        if self.max_batches is not None:
            check_number("max_batches", self.max_batches, 1, whole=True)
        return Updater(self._trainer(), seed, declared, self.max_batches, self.n_jobs)

    def _become(self, state: State | None) -> Self:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._state = state
        if state is not None:
            self.classes_, self.seed_, self.n_experts_ = state.classes, state.seed, state.n_experts
            self._describe_columns(state.schema)
        return self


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
    state = model._state and model._changeable(model._state)
    updater = model._updater_after(state, classes)

    def incomings(schema: Schema | None) -> Iterator[IncomingBatch]:
        for batch, X, y in batches:
            name, schema = None if batch is None else _name(batch), schema or model._schema(None, X)
            incoming = IncomingBatch.read(name, X, y, schema, updater.seed, type(model).__name__)
            schema = incoming.schema
            yield incoming

    known = state.schema if state else None
    for changed, outcome in _learn(updater, state, incomings(known), replace, strict):
        model._become(changed)
        yield outcome


def _learn(
    updater: Updater,
    state: State | None,
    incomings: Iterable[IncomingBatch],
    replace: bool,
    strict: bool,
) -> Iterator[tuple[State, Outcome]]:
    threads = n_threads(updater.n_jobs)
    most = _BATCHES_AHEAD_ON_CLUSTER if on_cluster() else 1 if threads == 1 else 2 * threads
    for group in _groups(incomings, most):
        spare = updater.train_ahead(state, group) if len(group) > 1 else ArtifactCache()
        for incoming in group:
            state, outcome = updater.learn(state, incoming, spare, replace, strict)
            yield state, outcome


def _groups(incomings: Iterable[IncomingBatch], most: int) -> Iterator[list[IncomingBatch]]:
    group: list[IncomingBatch] = []
    for incoming in incomings:
        group.append(incoming)
        if len(group) == most or sum(a.rows.table.values.size for a in group) > _CELLS_AHEAD:
            yield group
            group = []
    if group:
        yield group


def _name(batch: Any) -> str:
    if np.ndim(batch) or is_blank(batch):
        raise InputError(f"A batch's name must be a word, a number or a date, not {batch!r}.")
    return as_text(batch).removesuffix(" 00:00:00")


def group_rows(batches: Any, n_rows: int) -> list[tuple[str, np.ndarray]]:
    """Return each batch's name and the positions of its rows, in sorted order of `batches`."""
    values = np.asarray(batches)
    if values.shape != (n_rows,):
        raise InputError(f"batches must name a batch for each of the {n_rows} rows.")
    if values.dtype.kind == "M":
        values = values.astype("datetime64[us]")  # finer units would list as integers
    try:
        names, codes = np.unique(values, return_inverse=True)
    except TypeError:
        raise InputError("batches cannot be sorted: it holds blanks or mixed types.") from None
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return list(zip(map(_name, names.tolist()), groups, strict=True))


def _split(whole: IncomingBatch, batches: Any, seed: int) -> Iterator[IncomingBatch]:
    for name, group in group_rows(batches, len(whole.rows)):
        rows = whole.rows.take(group)
        yield IncomingBatch(name, *new_batch(rows.table, rows.classes, rows.y, seed), whole.schema)
