"""What the incremental estimators share: the scikit-learn interface to a `Model`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from threading import RLock
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ringwise.ensembles.base import Trainer
from ringwise.estimators.views import ViewsMixin
from ringwise.exceptions import InputError, option, warn
from ringwise.log.batch import IncomingBatch
from ringwise.log.edits import LabelOptions
from ringwise.log.lags.prediction import RowsAhead
from ringwise.log.naming import batch_name, look_like_weights, split_batches
from ringwise.log.placing import LearnOptions
from ringwise.model import journal
from ringwise.model.draft import Draft
from ringwise.model.model import Model
from ringwise.model.settings import LagOptions, Settings
from ringwise.model.tasks import REGRESSION_WITH_EXPOSURE, Task
from ringwise.reading.frames import read_batch
from ringwise.tables.cells import as_text
from ringwise.tables.constraints import ConstraintOptions
from ringwise.tables.estimator import TableEstimator, check_n_jobs, check_number, draw_seed
from ringwise.tables.labels import read_labels
from ringwise.tables.schema import Schema

if TYPE_CHECKING:
    import polars as pl

# These are kept outside the estimators, so that an estimator can be copied and pickled.
_WRITE_LOCKS: "WeakKeyDictionary[Any, RLock]" = WeakKeyDictionary()
_DEFERRED_DRAFTS: "WeakKeyDictionary[Any, Draft]" = WeakKeyDictionary()

E = TypeVar("E", bound="IncrementalEstimator")


class IncrementalEstimator(ViewsMixin, TableEstimator):
    """The base class of the estimators that learn in batches.

    A subclass turns its parameters into a `Trainer`. All fitted state is in one immutable `Model`.
    A change takes the estimator's lock, derives a new model, and then replaces the old one. A
    thread that predicts meanwhile uses the old model, and never waits.
    """

    max_batches: int | None
    categorical_features: Any
    text_features: Any
    id_column: str | int | None
    n_jobs: int | None
    random_state: Any

    _task: ClassVar[Task]
    _model: Model | None = None

    def _trainer(self) -> Trainer:
        raise NotImplementedError

    def _constraints(self) -> ConstraintOptions:
        raise NotImplementedError

    def _lags(self) -> LagOptions | None:
        """Check the parameters of lag features. Return None if the estimator has none."""
        return None

    def _review(self, y: Any) -> None:
        """Warn of suspicious values in the target that is passed to `fit`."""

    def _review_settings(self, model: Model) -> None:
        """Warn of parameters that had no effect on what was learned."""

    def fit(self, X: Any, y: Any, batches: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model from scratch, discarding any earlier batches.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The training set. It may hold strings, dates and missing values.
        y : array of shape (n_rows,)
            The labels or target values. With an `id_column`, None or NaN marks an outcome that has
            not arrived yet.
        batches : array of shape (n_rows,), default=None
            The name of each row's batch. Batches are learned in sorted order, and names of months
            or quarters are sorted by time. If None, all rows are one batch.
        sample_weight : array of shape (n_rows,), default=None
            The weight of each row, in training and in the scores. Pass it by name, because the
            third argument is `batches`.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with drafting(self, afresh=True) as draft:
            whole = self._read(draft, X, y, weights=sample_weight)
            self._review(y)
            if batches is not None and look_like_weights(batches, whole.batch.target):
                warn(
                    "The third argument of fit is batches, but these values look like sample "
                    "weights. Each distinct value becomes a batch. To weight the rows, pass "
                    "sample_weight=... by name."
                )
            parts = [whole] if batches is None else split_batches(whole, batches)
            list(draft.learn(parts, LearnOptions()))
        return self

    def forget(self, *batches: Any) -> Self:
        """Remove batches, and retrain the experts that had learned them.

        Afterwards, no prediction depends on their rows. Forgetting every batch leaves the estimator
        unfitted.

        Parameters
        ----------
        *batches : str
            The names of the batches, as in `batches_`.

        Returns
        -------
        self : object
            The updated estimator.
        """
        listed = batches[0] if len(batches) == 1 and np.ndim(batches[0]) == 1 else batches
        with self._editing() as draft:
            draft.forget(*map(batch_name, listed))
        return self

    def forget_rows(self, ids: Any, *, strict: bool = False) -> Self:
        """Erase all rows that have these ids, and retrain the experts that had learned them.

        The result is the model that the remaining rows would have given. Most of the cost is the
        retraining, so erase many ids in one call.

        Parameters
        ----------
        ids : array of shape (n_ids,)
            Values of `id_column`. The spellings 1005, "1005" and "1005.0" are the same id.
        strict : bool, default=False
            Whether to raise `InputError`, and erase nothing, if an id is unknown. Otherwise an
            unknown id gives a warning.

        Returns
        -------
        self : object
            The updated estimator.
        """
        with self._editing() as draft:
            draft.erase(ids, strict)
        return self

    def update_labels(self, ids: Any, y: Any, batch: Any = None, *, strict: bool = False) -> Self:
        """Fill in or correct the labels of stored rows, and retrain.

        The result is the model that would have had these labels from the start.

        Parameters
        ----------
        ids : array of shape (n_rows,)
            Values of `id_column`.
        y : array of shape (n_rows,)
            The label or target value for each id. None or NaN leaves the row as it is.
        batch : str, default=None
            The name of the batch to label. If None, and an id occurs in several batches, the labels
            go to the one batch in which these ids are waiting for labels. If several batches are
            waiting, `InputError` is raised.
        strict : bool, default=False
            Whether to raise `InputError`, and change nothing, if any id is unknown. Otherwise an
            unknown id gives a warning, and it is an error only if all ids are unknown.

        Returns
        -------
        self : object
            The updated estimator.
        """
        options = LabelOptions(None if batch is None else batch_name(batch), strict)
        with self._editing() as draft:
            draft.label(ids, y, options)
        return self

    def change_columns(
        self,
        *,
        drop: Sequence[str] = (),
        rename: Mapping[str, str] | None = None,
        kinds: Mapping[str, str] | None = None,
    ) -> Self:
        """Drop, rename or convert columns in every stored batch.

        Dropping or converting a column retrains the model. Renaming a column does not.

        Parameters
        ----------
        drop : list of str, default=()
            The columns to remove. Their stored values are deleted. Later tables may still have
            these columns, which are then ignored.
        rename : dict, default=None
            Maps old names to new names. Later tables may use either name.
        kinds : dict, default=None
            Maps names to "number", "category", "date" or "text". If a stored value cannot be
            converted, `InputError` is raised.

        Returns
        -------
        self : object
            The updated estimator.
        """
        with self._editing() as draft:
            draft.change_columns(_names(drop), rename, kinds)
        return self

    def rebuild(self) -> Self:
        """Retrain the model from its stored batches, with the current parameters.

        Call this after `set_params` to apply the new parameters without adding a batch.

        Returns
        -------
        self : object
            The updated estimator.
        """
        with self._editing() as draft:
            draft.rebuild()
        return self

    @contextmanager
    def deferred(self) -> Iterator[Self]:
        """Collect the changes that are made in a `with` block, and retrain once at its end.

        Inside the block, the estimator still predicts as it did before the block. If the block
        raises an exception, none of its changes is made.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from ringwise import AdaptiveClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> model = AdaptiveClassifier().partial_fit(X[::2], y[::2], batch="jan")
        >>> with model.deferred():
        ...     _ = model.partial_fit(X[1::2], y[1::2], batch="feb")
        ...     _ = model.forget("jan")
        >>> model.batches_
        ['feb']
        """
        with drafting(self) as draft:
            if self in _DEFERRED_DRAFTS:
                yield self
                return
            _DEFERRED_DRAFTS[self], draft.is_deferred = draft, True
            try:
                yield self
            finally:
                del _DEFERRED_DRAFTS[self]

    @property
    def batches_(self) -> list[str]:
        """The names of the stored batches, oldest first."""
        return [info.name for info in model_of(self).log.held]

    @property
    def fingerprint_(self) -> str:
        """A hash of everything that predictions depend on."""
        return model_of(self).fingerprint

    @property
    def history_(self) -> "pl.DataFrame":
        """The out-of-sample scores and the warnings of each learned batch."""
        return model_of(self).history()

    @property
    def changes_(self) -> "pl.DataFrame":
        """The journal, with one row for each change since `fit` or the first batch.

        Its columns are `time`, `action`, `batches`, `rows`, Ringwise's `version`, and the model's
        fingerprint `before` and `after`. It holds no ids and no values of rows.
        """
        return journal.as_frame(model_of(self).journal)

    @property
    def schema_(self) -> Schema:
        """The features: their `names`, and their `kinds`, such as "number" or "category"."""
        return model_of(self).schema

    @property
    def seed_(self) -> int:
        """The seed that was used."""
        return model_of(self).seed

    @property
    def n_experts_(self) -> int:
        """The number of experts in the ensemble."""
        return model_of(self).n_experts

    def _learn_one(
        self, X: Any, y: Any, batch: Any, options: LearnOptions, classes: Any = None, **how: Any
    ) -> Self:
        """Do the work of `partial_fit`. `how` has further arguments of `read_batch`."""
        name = None if batch is None else batch_name(batch)
        if options.before is not None:
            options = options._replace(before=batch_name(options.before))
        with drafting(self) as draft:
            if classes is not None and len(classes):
                draft.declare(read_labels(list(classes), len(classes), declared=True)[0])
            how["declared"] = draft.model.is_trained or classes is not None
            how["add"] = _names(how["add"])
            list(draft.learn([self._read(draft, X, y, name=name, **how)], options))
        return self

    def _read(self, draft: Draft, X: Any, y: Any, **how: Any) -> IncomingBatch:
        return read_batch(
            X,
            y,
            schema=draft.schema if draft.log.held else None,
            target_type=self._task.target_type,
            categorical=self.categorical_features,
            id_column=self.id_column,
            entities=draft.settings.lags and draft.settings.lags.entities,
            text=self.text_features,
            owner=type(self).__name__,
            **how,
        )

    def _settings(self, model: Model | None) -> Settings:
        """Check the parameters. A model keeps its seed unless `random_state` is another integer."""
        check_n_jobs(self.n_jobs)
        if self.max_batches is not None:
            check_number("max_batches", self.max_batches, 1, whole=True)
        if isinstance(self.id_column, bool) or not isinstance(
            self.id_column, str | Integral | None
        ):
            raise InputError(
                f"id_column must be a column's name or position, not {self.id_column!r}."
            )
        keeps_seed = model and model.log.held and not isinstance(self.random_state, Integral)
        constraints = self._constraints()
        return Settings(
            self._task if constraints.exposure_column is None else REGRESSION_WITH_EXPOSURE,
            self._trainer(),
            model.seed if model and keeps_seed else draw_seed(self.random_state),
            self.max_batches,
            self.n_jobs,
            self.categorical_features,
            self.id_column,
            self._lags(),
            self.text_features,
            constraints=constraints,
        )

    @contextmanager
    def _editing(self) -> Iterator[Draft]:
        """Like `drafting`, for the changes that need a fitted estimator."""
        with drafting(self) as draft:
            if not draft.log.held:
                raise NotFittedError(
                    f"This {type(self).__name__} is not fitted yet. Call fit first."
                )
            yield draft

    def _viewed(self, summarised: bool = True) -> Model:
        return model_of(self, summarised)

    def _columns(self) -> Schema:
        return model_of(self).schema

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None and bool(self._model.log.held)


class LagsMixin:
    """Adds lag features to the adaptive estimators: their parameters, and `lag_features`."""

    entity_columns: Any
    outcome_delay: int
    horizon: int

    def lag_features(self: Any, X: Any, *, ahead: Any = None) -> "pl.DataFrame":
        """Return the lag features that the model derives from each row's entities.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows, with their entity columns.
        ahead : int or array of shape (n_rows,), default=None
            How many batches after the newest one the rows lie. See `predict`.

        Returns
        -------
        polars.DataFrame
            One row for each row of `X`, and one column for each lag feature, including those that
            the model has chosen not to use. A cell is null if the entity has no such history.
        """
        return model_of(self).lag_features(RowsAhead(X, ahead), type(self).__name__)

    def _lags(self) -> LagOptions | None:
        return LagOptions.checked(self.entity_columns, self.outcome_delay, self.horizon)


def model_of(estimator: IncrementalEstimator, summarised: bool = False) -> Model:
    """Return an estimator's fitted `Model`, or raise `NotFittedError`.

    A model from an older release may lack its `Summary`. If `summarised` is True, the summary is
    computed first.
    """
    while (model := estimator._model) is None or not model.log.held:
        check_is_fitted(estimator)
    if summarised and model.summary is None and model.is_trained and not model.predicts_only:
        with _WRITE_LOCKS.setdefault(estimator, RLock()):
            draft = Draft(model := model_of(estimator), estimator._settings(model))
            draft.summarise()
            estimator._model = model = draft.model
    return model


def has_applied_settings(estimator: IncrementalEstimator) -> bool:
    """Tell whether the model was trained with the estimator's experts, constraints and seed.

    It was not if `set_params` has changed them since, or if an older release had other defaults.
    """
    settings = estimator._settings(model := model_of(estimator))
    trained_by = model.recent().settings, model.constraints, model.seed
    trainer = settings.digest(model.declared)
    return trained_by == (trainer, settings.constraints.on(model.schema), settings.seed)


@contextmanager
def drafting(estimator: IncrementalEstimator, afresh: bool = False) -> Iterator[Draft]:
    """Yield a `Draft` of an estimator's model, and afterwards give the estimator the new model.

    If the block raises, the estimator stays as it was. With `afresh`, the draft starts empty.
    Inside `deferred`, all blocks share one draft, which is derived at the end.
    """
    with _WRITE_LOCKS.setdefault(estimator, RLock()):
        if deferred := _DEFERRED_DRAFTS.get(estimator):
            if afresh:
                raise InputError("fit cannot be deferred. Call partial_fit for each batch instead.")
            with deferred.all_or_nothing():
                yield deferred
            return
        before = None if afresh else estimator._model
        draft = Draft(before, estimator._settings(before))
        yield draft
        model = draft.derive()
        if model.is_trained and model.ensemble is not (before and before.ensemble):
            estimator._review_settings(model)
        if before and len(before.classes) and before.positive == model.positive:
            _warn_of_new_class_of_interest(before, model)
        estimator._model = model


def _warn_of_new_class_of_interest(before: Model, after: Model) -> None:
    """Warn if scores, decisions and reasons are now about another class than before."""
    old, new = before.class_of_interest(), after.class_of_interest()
    if old is None or not after.is_trained or (new is not None and as_text(old) == as_text(new)):
        return
    if new is None:
        change = f"The model no longer has a default class of interest, which was {old!r}."
    else:
        change = (
            f"The class of interest has changed from {old!r} to {new!r}, which is now the rarer "
            "class. Scores, decisions and reasons are about that class from now on."
        )
    if as_text(old) in map(as_text, after.classes.tolist()):
        change += f" To keep {old!r}, run {option('model.set_positive({!r})', old)}."
    warn(change)


def _names(columns: Any) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)
