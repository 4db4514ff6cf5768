"""A fitted model without its estimator. It predicts and explains, and needs no scikit-learn."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np

from ringwise._parallel import map_jobs
from ringwise.metrics.regression import COVERAGE, RegressionPredictions
from ringwise.log.cache import Artifact, ArtifactCache
from ringwise.log.log import Entry, Ledger
from ringwise.log.log import Log
from ringwise.metrics.classification import ClassPredictions
from ringwise.monitoring.profiles import Profile
from ringwise.model.tasks import CLASSIFICATION, Task
from ringwise.exceptions import InputError, ModelError, require, warn
from ringwise.experts.boosting.conformal import ConformalIntervals
from ringwise.experts.expert import Expert
from ringwise.tables.labels import class_positions
from ringwise.tables.schema import Schema, Source
from ringwise.tables.spellings import Vocabulary, respelled, respellings
from ringwise.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

R = TypeVar("R")

REASONS = ("unanimous", "selected", "tied", "mixed")
UNANIMOUS, SELECTED, TIED, MIXED = range(4)
NOTHING_LEARNED = "The model has learned nothing yet: its batches are waiting for their labels."


class Explanation(NamedTuple):
    """Arrays of shape (n_rows, n_experts), and for each row a position in `REASONS`."""

    weights: np.ndarray
    answers: np.ndarray
    local_accuracy: np.ndarray
    reasons: np.ndarray


class Ensemble(Protocol):
    """Experts and the way they are combined."""

    @property
    def classes(self) -> np.ndarray:
        """The sorted labels."""

    @property
    def spans(self) -> np.ndarray:
        """For each expert, the position in the log where its batches start, and where they stop."""

    def proba(self, table: Table) -> np.ndarray:
        """Return float64 probabilities of shape (n_rows, n_classes)."""

    def explain(self, table: Table) -> Explanation:
        """Say how each row is decided."""

    def artifacts(self) -> set[Artifact]:
        """Return the artifacts that predicting needs."""


@dataclass(frozen=True)
class Untrained:
    """Stands for the ensemble while every batch waits for its labels."""

    classes: ClassVar[np.ndarray] = np.empty(0)
    spans: ClassVar[np.ndarray] = np.empty((0, 2), np.int64)

    def proba(self, table: Table) -> np.ndarray:
        raise InputError(NOTHING_LEARNED)

    def explain(self, table: Table) -> Explanation:
        raise InputError(NOTHING_LEARNED)

    def artifacts(self) -> set[Artifact]:
        return set()


@runtime_checkable
class Decisive(Protocol):
    """An ensemble that can name the likeliest class for less work than its probabilities take."""

    def best(self, table: Table) -> np.ndarray:
        """Return positions in `classes`."""


@dataclass(frozen=True, eq=False)
class Summary:
    """What thresholds, reasons and checks need to know of the recent batches.

    Attributes
    ----------
    settings : str
        A digest of the settings that the ensemble was derived with.
    answers : tuple of Artifact
        The `ClassPredictions` for each of a few batches, from before it was learned.
    profiles : tuple of Artifact
        The `Profile` of each of some more batches, the oldest first.
    background : Table
        A random sample of recent rows.
    spread : Artifact or None
        For amounts, the `ConformalIntervals` of those answers, if there are any.
    """

    settings: str
    answers: tuple[Artifact, ...]
    profiles: tuple[Artifact, ...]
    background: Table
    spread: Artifact | None = None

    def check(self) -> None:
        """Validate a stored summary."""
        require(
            all(isinstance(each.get(), ClassPredictions | RegressionPredictions) for each in self.answers),
            "a misplaced part",
        )
        require(not self.spread or isinstance(self.spread.get(), ConformalIntervals), "a misplaced part")
        require(all(isinstance(each.get(), Profile) for each in self.profiles), "a misplaced part")
        widths = {len(each.get().levels) for each in self.profiles}
        fits = len(self.background) and widths == {len(self.background.levels)}
        require(fits, "its summary is incomplete")


@dataclass(frozen=True, eq=False)
class Model:
    """All that a fitted model holds. A change makes a new state, so a failed one changes nothing.

    `declared` are the classes that the user named, and `positive` the one of interest. The cache of
    a predict-only model is empty. A model stored in format 1 has no `summary`, nor has one
    that is still waiting for its first labels.
    """

    schema: Schema
    seed: int
    declared: np.ndarray | None
    ledger: Ledger
    ensemble: Ensemble
    cache: ArtifactCache
    summary: Summary | None
    positive: Any = None
    task: Task = CLASSIFICATION

    @property
    def log(self) -> Log:
        return self.ledger.log

    @property
    def classes(self) -> np.ndarray:
        return self.ensemble.classes

    @property
    def n_experts(self) -> int:
        return len(self.ensemble.spans)

    @property
    def predicts_only(self) -> bool:
        return not self.cache.artifacts

    def whole(self) -> "Model":
        """Return this state, unless it is a copy without its batches."""
        if self.predicts_only:
            raise ModelError("This copy can only predict: it was saved without its batches.")
        return self

    def recent(self) -> Summary:
        """Return the summary, unless the model has none."""
        if not self.log.held:
            raise InputError(NOTHING_LEARNED)
        if self.summary is None:
            raise ModelError(
                "This copy was saved by an older Ringwise, which kept nothing on recent batches. "
                "Export it again from the whole model."
            )
        return self.summary

    def class_of_interest(self, named: Any = None) -> Any:
        """Return the class `named`, or else `positive`, or the rarer of two. Among more, None."""
        if named is None and self.positive is not None:
            (position,) = class_positions(np.array([self.positive]), self.classes)
            named = self.positive if position >= 0 else None  # its batches may be forgotten
        return self.task.class_of_interest(self.classes, self.log, named)

    def expert_batches(self) -> list[list[str]]:
        """Name the batches of each expert."""
        spans = self.ensemble.spans.tolist()
        return [[info.name for info in self.log.between(*span)] for span in spans]

    @cached_property
    def vocabularies(self) -> list[Vocabulary]:
        """For each column, the categories that any expert knows."""
        known: list[set[str]] = [set() for _ in self.schema.names]
        for artifact in self.ensemble.artifacts() if "category" in self.schema.kinds else ():
            if isinstance(expert := artifact.get(), Expert):
                for column, names in expert.encoder.vocabulary().items():
                    known[column].update(names)
        return list(map(Vocabulary, known))

    def blocks(self, X: Any, size: int | None, owner: str = "the model") -> Iterator[Table]:
        """Yield `X` as tables of `size` rows, with categories spelled as they were learned."""
        for table in self.schema.blocks(X, size, owner):
            if any(table.levels):
                names = self.schema.names
                for message in respellings(table, self.vocabularies, names, least_twins=2):
                    warn(message)
                table = respelled(table, self.vocabularies)
            yield table

    def map_blocks(
        self, function: Callable[[Table], R], X: Any, n_jobs: int | None, owner: str = "the model"
    ) -> Iterator[R]:
        """Apply `function` to the rows of `X` block by block, in order; on a cluster, if any."""
        source = X if isinstance(X, Source) else Source(X)
        size = block_rows(source.n_rows, len(self.schema.names) + len(self.classes))
        return map_jobs(function, self.blocks(source, size, owner), n_jobs)

    def proba(self, X: Any, n_jobs: int | None = -1, owner: str = "the model") -> np.ndarray:
        """Return probabilities of shape (n_rows, n_classes). `owner` names the model in errors."""
        source = Source(X)
        proba, start = np.empty((source.n_rows, len(self.classes))), 0
        for block in self.map_blocks(self.ensemble.proba, source, n_jobs, owner):
            proba[start : start + len(block)] = block
            start += len(block)
        return proba

    @property
    def spread(self) -> ConformalIntervals | None:
        return self.summary.spread.get() if self.summary and self.summary.spread else None

    def answering(self, coverage: float = COVERAGE) -> Callable[[Table], np.ndarray]:
        """Return what gives a table's outputs, and after them its intervals if there are any."""
        spread = self.spread
        return (
            partial(_with_bounds, self.ensemble, spread, coverage)
            if spread
            else self.ensemble.proba
        )

    def intervals(
        self, X: Any, coverage: float, n_jobs: int | None = -1, owner: str = "the model"
    ) -> np.ndarray:
        """Return each row's amount, then its lower and its upper bound."""
        if self.spread is None:
            raise InputError("The model has too few rows to tell how far off its amounts may be.")
        return np.concatenate(list(self.map_blocks(self.answering(coverage), X, n_jobs, owner)))

    def predict(self, X: Any, n_jobs: int | None = -1, owner: str = "the model") -> np.ndarray:
        """Return the likeliest class of each row, without holding all the probabilities."""
        best = self.map_blocks(partial(_best, self.ensemble), X, n_jobs, owner)
        return self.classes[np.concatenate(list(best))]

    def explain(self, X: Any, n_jobs: int | None = -1, owner: str = "the model") -> "pl.DataFrame":
        """Return a line for each row and deciding expert, the heaviest expert first."""
        import polars as pl

        names = pl.Series(self.expert_batches(), dtype=pl.List(pl.String))
        reasons = pl.Series(REASONS)
        frames, start = [], 0
        for block in self.map_blocks(self.ensemble.explain, X, n_jobs, owner):
            rows, experts = np.nonzero(block.weights)
            order = np.lexsort((-experts, -block.weights[rows, experts], rows))
            cells = rows, experts = rows[order], experts[order]
            columns = {
                "row": rows + start,
                "batches": names.gather(experts),
                "weight": block.weights[cells],
                **self.task.explained(
                    self.classes, block.answers[cells], block.local_accuracy[cells]
                ),
                "reason": reasons.gather(block.reasons[rows]),
            }
            frames.append(pl.DataFrame(columns, nan_to_null=True))
            start += len(block.weights)
        return pl.concat(frames)

    def history(self, positive: Any = None) -> "pl.DataFrame":
        """Return a line for each batch, with its scores from before it was learned."""
        import polars as pl

        positive = self.class_of_interest(positive)
        figures = dict.fromkeys(self.task.measures, pl.Float64)
        types = {"batch": pl.String, "rows": pl.Int64, **figures, "warning": pl.String}
        lines = (
            self.batch_line(entry, positive) | {"rows": entry.n_rows - entry.n_pending}
            for entry in self.ledger.filled
            if entry.info
        )
        return pl.DataFrame([{name: line[name] for name in types} for line in lines], types)

    def batch_line(self, entry: Entry, positive: Any) -> dict[str, Any]:
        """Return a batch's name, rows (`pending` ones among them), scores and warning."""
        info = entry.info
        figures = self.task.line(info, positive) if info else dict.fromkeys(self.task.measures)
        scored = {**figures, "warning": info.scores.warning if info else None}
        return {"batch": entry.name, "rows": entry.n_rows, **scored, "pending": entry.n_pending}


def _with_bounds(ensemble: Ensemble, spread: ConformalIntervals, coverage: float, table: Table) -> np.ndarray:
    amounts = ensemble.proba(table)
    return np.hstack([amounts, spread.bounds(table, amounts[:, 0], coverage)])


def _best(ensemble: Ensemble, table: Table) -> np.ndarray:
    if isinstance(ensemble, Decisive):
        return ensemble.best(table)
    return ensemble.proba(table).argmax(axis=1)


def block_rows(n_rows: int, width: int) -> int:
    """Choose the rows in a block. It must not depend on the number of threads."""
    most = min(max(2_000_000 // width, 64), 4_096)
    n_blocks = max(-(-n_rows // most), min(n_rows // 256, 2), 1)
    return -(-n_rows // (n_blocks + n_blocks % 2 * (n_blocks > 1)))
