"""The fitted model behind an estimator. It predicts without importing scikit-learn."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ringwise._parallel import block_rows, map_jobs
from ringwise.ensembles.base import NOTHING_LEARNED, Decisive, Ensemble, Untrained
from ringwise.exceptions import InputError, ModelError, option, warn
from ringwise.experts.boosting.conformal import ConformalIntervals, errors_needed
from ringwise.experts.expert import Expert
from ringwise.experts.rows import Rows
from ringwise.log.cache import ArtifactCache
from ringwise.log.lags.linking import history_of, keys_to_predict
from ringwise.log.lags.prediction import Lagger, RowsAhead, read_ahead
from ringwise.log.log import BatchInfo, Log
from ringwise.log.projection import Projection
from ringwise.metrics.regression import COVERAGE
from ringwise.model.fingerprint import fingerprint
from ringwise.model.journal import Journal
from ringwise.model.summary import Summary
from ringwise.model.tasks import Task
from ringwise.tables.constraints import Constraints
from ringwise.tables.labels import class_positions
from ringwise.tables.schema import Schema
from ringwise.tables.source import Source
from ringwise.tables.spellings import Vocabulary, respelled, respellings
from ringwise.tables.table import Table
from ringwise.tables.targets import n_outputs

if TYPE_CHECKING:
    import polars as pl

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that a fitted estimator holds.

    A model is immutable. A change edits a `Draft` of it, derives a new model, and swaps that in.
    A change that fails therefore leaves the old model, and readers need no lock.

    The methods that take `X` accept an array, a frame, a `Table` that `schema` has read, or one of
    these in a `RowsAhead`. `owner` names the estimator in their errors.

    Attributes
    ----------
    cache : ArtifactCache
        The batches, and what was derived from them. If the model `predicts_only`, it has only
        the `lag_keys`.
    summary : Summary or None
        None while no batch has labels. A stored model may lack it too, and then
        `Draft.summarise` derives it.
    declared : ndarray or None
        The classes that the user named. They get a probability even while no batch holds them.
    positive : label or None
        The class of interest, if the user named one.
    stored_fingerprint : str
        The fingerprint that the model had when it was derived. Later releases keep it.
    notice : str
        A warning to give the next time that the model is derived.
    journal : tuple of Change
        Every change that led to this model, the oldest first.
    has_advised_entities : bool
        Whether the user was told that a column looks like an entity.
    """

    task: Task
    projection: Projection
    log: Log = field(default_factory=Log)
    cache: ArtifactCache = field(default_factory=ArtifactCache)
    ensemble: Ensemble = field(default_factory=Untrained)
    summary: Summary | None = None
    declared: np.ndarray | None = None
    positive: Any = None
    predicts_only: bool = False
    stored_fingerprint: str = ""
    notice: str = ""
    journal: Journal = ()
    has_advised_entities: bool = False

    @property
    def schema(self) -> Schema:
        return self.projection.schema

    @property
    def constraints(self) -> Constraints:
        return self.projection.constraints

    @property
    def seed(self) -> int:
        return self.projection.seed

    @property
    def classes(self) -> np.ndarray:
        return self.ensemble.classes

    @property
    def n_outputs(self) -> int:
        return n_outputs(self.classes)

    @property
    def n_experts(self) -> int:
        return len(self.ensemble.spans)

    @property
    def is_trained(self) -> bool:
        """Whether any batch has labelled rows, so that the model can predict."""
        return bool(self.log.learned.held)

    @cached_property
    def fingerprint(self) -> str:
        """A digest that changes exactly when predictions can."""
        return self.stored_fingerprint or fingerprint(self.task.name, self.log, self.ensemble)

    @cached_property
    def lagger(self) -> Lagger | None:
        """The `Lagger` that appends lag features to new rows, or None if the model has none."""
        if self.projection.lags is None:
            return None
        history = history_of(self.log, self.projection, self.cache, not self.predicts_only)
        return Lagger(history, self.log.held)

    @property
    def lag_keys(self) -> set[str]:
        """The keys of the entities' states that predicting needs."""
        return keys_to_predict(self.log, self.lagger.history) if self.lagger else set()

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        """The names of the columns that experts take: the schema's, then the lag features."""
        return *self.schema.names, *(self.lagger.names(self.schema) if self.lagger else ())

    @property
    def owners(self) -> np.ndarray:
        """For each of `column_names`, the position of the schema's column that it describes."""
        lags = self.projection.lags
        return lags.owners if lags else np.arange(len(self.schema.names))

    def whole(self) -> "Model":
        """Return this model, or raise an error if it is a predict-only copy."""
        if self.predicts_only:
            raise ModelError("This copy can only predict: it was saved without its batches.")
        return self

    def rows(self, info: BatchInfo) -> Rows:
        """Return the training rows of one batch."""
        return self.projection.rows(info, self.whole().cache)

    def recent(self) -> Summary:
        """Return the summary of the recent batches, or raise an error if there is none."""
        if not self.is_trained:
            raise InputError(NOTHING_LEARNED)
        if self.summary is None:
            raise ModelError(
                "This copy was saved by an older Ringwise, which kept nothing on recent batches. "
                "Export it again from the whole model."
            )
        return self.summary

    def class_of_interest(self, named: Any = None) -> Any:
        """Return the class `named`, or else `positive`, or else the rarer of two classes.

        With more than two classes there is no default, and the result may be None.
        """
        if named is None and self.positive is not None:
            (position,) = class_positions(np.array([self.positive]), self.classes)
            named = self.positive if position >= 0 else None  # its batches may be forgotten
        weights = self.log.learned.class_weights(self.classes)
        return self.task.class_of_interest(self.classes, weights, named)

    def expert_batches(self) -> list[list[str]]:
        """Name the batches of each expert."""
        spans = self.ensemble.spans.tolist()
        return [[info.name for info in self.log.learned.between(*span)] for span in spans]

    @cached_property
    def vocabularies(self) -> list[Vocabulary]:
        """For each column, the categories that any expert knows."""
        known: list[set[str]] = [set() for _ in self.schema.names]
        for artifact in self.ensemble.artifacts() if "category" in self.schema.kinds else ():
            if isinstance(expert := artifact.get(), Expert):
                for column, names in expert.encoder.vocabulary().items():
                    known[column].update(names if self.schema.kinds[column] == "category" else ())
        return list(map(Vocabulary, known))

    def blocks(self, X: Any, size: int | None, owner: str = "the model") -> Iterator[Table]:
        """Yield `X` as the tables that experts take, of `size` rows each."""
        X, ahead = X if isinstance(X, RowsAhead) else (X, None)
        tables = self._checked(self.schema.blocks(X, size, owner))
        is_extended = isinstance(X, Table) and len(X.levels) > len(self.schema.names)
        if is_extended or (self.lagger is None and ahead is None):
            return map(self._respelled, tables)
        ahead = None if ahead is None else read_ahead(ahead, _counted(X)[1])
        tables = self.with_lags(tables, ahead)
        return tables if self.lagger else map(self._respelled, tables)

    def with_lags(self, tables: Iterable[Table], ahead: Any = None) -> Iterator[Table]:
        """Append any lag features to the parts of one table, whose rows lie `ahead`."""
        if (lagger := self.lagger) is not None:
            located = lagger.located(tables, ahead)
            return (lagger.extended(self._respelled(table), when) for table, when in located)
        if ahead is not None and np.max(ahead) > 1:
            warn(
                f"{option('ahead')} has no effect, because the model was trained without "
                f"{option('entity_columns')} and without {option('horizon')}."
            )
        return iter(tables)

    def _checked(self, tables: Iterable[Table]) -> Iterator[Table]:
        first_row = 0
        for table in tables:
            self.constraints.check_exposures(table, self.schema, first_row=first_row)
            first_row += len(table)
            yield table

    def _respelled(self, table: Table) -> Table:
        """Replace a new spelling of a known category, such as "paris" for "Paris", by that one."""
        if not any(table.levels):
            return table
        for message in respellings(table, self.vocabularies, self.schema.names, least_twins=2):
            warn(message)
        return respelled(table, self.vocabularies)

    def map_blocks(
        self, function: Callable[[Table], R], X: Any, n_jobs: int | None, owner: str = "the model"
    ) -> Iterator[R]:
        """Apply `function` to the rows of `X` block by block, in order, on threads or a cluster."""
        X, n_rows = _counted(X)
        size = block_rows(n_rows, len(self.column_names) + self.n_outputs)
        return map_jobs(function, self.blocks(X, size, owner), n_jobs)

    def outputs(self, X: Any, n_jobs: int | None = -1, owner: str = "the model") -> np.ndarray:
        """Return a column of probabilities for each class, or one of regression predictions."""
        X, n_rows = _counted(X)
        outputs, start = np.empty((n_rows, self.n_outputs)), 0
        for block in self.map_blocks(self.ensemble.outputs, X, n_jobs, owner):
            outputs[start : start + len(block)] = block
            start += len(block)
        return outputs

    @property
    def conformal(self) -> ConformalIntervals | None:
        """The model of the prediction intervals, if this is a regressor with enough rows."""
        return self.summary.intervals.get() if self.summary and self.summary.intervals else None

    def with_intervals(self, coverage: float = COVERAGE) -> Callable[[Table], np.ndarray]:
        """Return a function for a table's outputs, followed by its intervals if there are any."""
        if (conformal := self.conformal) is None:
            return self.ensemble.outputs
        return partial(_with_bounds, self.ensemble, conformal, coverage)

    def intervals(
        self, X: Any, coverage: float, n_jobs: int | None = -1, owner: str = "the model"
    ) -> np.ndarray:
        """Return three columns: the prediction, and the lower and upper bound of its interval."""
        if self.conformal is None:
            raise InputError("The model has too few rows to estimate prediction intervals.")
        if self.conformal.n_errors < (needed := round(errors_needed(coverage))):
            warn(
                f"There are too few rows for {100 * coverage:g}% intervals. They need about "
                f"{needed:,} recent out-of-sample errors, and the model has "
                f"{self.conformal.n_errors:,}. The bounds are estimates that may cover less."
            )
        blocks = self.map_blocks(self.with_intervals(coverage), X, n_jobs, owner)
        return np.concatenate(list(blocks))

    def lag_features(self, X: Any, owner: str = "the model") -> "pl.DataFrame":
        """Return the lag features of each row of `X`."""
        import polars as pl

        if not (self.projection.lags and self.projection.lags.entities):
            raise InputError(
                f"The model has no lag features. Name its entities with {option('entity_columns')}."
            )
        first, table = len(self.schema.names), next(self.blocks(X, None, owner))
        columns = zip(self.column_names[first:], table.values.T[first:].copy(), strict=True)
        return pl.DataFrame(dict(columns), nan_to_null=True)

    def labels(self, X: Any, n_jobs: int | None = -1, owner: str = "the model") -> np.ndarray:
        """Return the most probable class of each row, without holding all the probabilities."""
        best = self.map_blocks(partial(_best, self.ensemble), X, n_jobs, owner)
        return self.classes[np.concatenate(list(best))]

    def history(self, positive: Any = None) -> "pl.DataFrame":
        """Return a line for each learned batch, with its scores from before it was learned."""
        import polars as pl

        positive = self.class_of_interest(positive)
        scores = dict.fromkeys(self.task.metrics, pl.Float64)
        types = {"batch": pl.String, "rows": pl.Int64, **scores, "warning": pl.String}
        lines = (
            self.batch_line(info, positive) | {"rows": info.n_rows - info.n_pending}
            for info in self.log.learned.filled
        )
        return pl.DataFrame([{name: line[name] for name in types} for line in lines], types)

    def batch_line(self, info: BatchInfo, positive: Any) -> dict[str, Any]:
        """Return a batch's name, its numbers of rows and pending rows, its scores and warning."""
        scored = {**self.task.history_scores(info, positive), "warning": info.warning}
        return {"batch": info.name, "rows": info.n_rows, **scored, "pending": info.n_pending}


def _counted(X: Any) -> tuple[Table | Source | RowsAhead, int]:
    if isinstance(X, RowsAhead):
        rows, n_rows = _counted(X.X)
        return RowsAhead(rows, X.ahead), n_rows
    if isinstance(X, Table):
        return X, len(X)
    source = X if isinstance(X, Source) else Source(X)
    return source, source.n_rows


def _with_bounds(
    ensemble: Ensemble, conformal: ConformalIntervals, coverage: float, table: Table
) -> np.ndarray:
    predictions = ensemble.outputs(table)
    return np.hstack([predictions, conformal.bounds(table, predictions[:, 0], coverage)])


def _best(ensemble: Ensemble, table: Table) -> np.ndarray:
    if isinstance(ensemble, Decisive):
        return ensemble.best(table)
    return ensemble.outputs(table).argmax(axis=1)
