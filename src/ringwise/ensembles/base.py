"""What the model asks of an ensemble, and of the trainer that derives one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from ringwise.ensembles.builder import Builder, ExpertSpec
from ringwise.exceptions import InputError
from ringwise.log.cache import Artifact
from ringwise.log.log import BatchInfo, Log
from ringwise.monitoring.screening import Alert
from ringwise.tables.table import Table
from ringwise.tables.targets import NO_CLASSES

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
    """Experts, and the way that their predictions are combined."""

    @property
    def classes(self) -> np.ndarray:
        """The sorted class labels. A regression ensemble has none."""

    @property
    def spans(self) -> np.ndarray:
        """For each expert, the positions in the log at which its batches start and stop."""

    def outputs(self, table: Table) -> np.ndarray:
        """Return float64 class probabilities, or one column of regression predictions."""

    def explain(self, table: Table) -> Explanation:
        """Return each expert's weight and prediction for each row."""

    def learners(self) -> list[tuple[int, Artifact]]:
        """Return each trained `Expert`, after the position in `spans` of what it learned."""

    def artifacts(self) -> set[Artifact]:
        """Return the artifacts that predicting needs."""


@runtime_checkable
class Decisive(Protocol):
    """An ensemble that finds the most probable class faster than it finds the probabilities."""

    def best(self, table: Table) -> np.ndarray:
        """Return positions in `classes`."""


@dataclass(frozen=True)
class Untrained:
    """The ensemble of a model that has no labelled rows."""

    classes: ClassVar[np.ndarray] = NO_CLASSES
    spans: ClassVar[np.ndarray] = np.empty((0, 2), np.int64)

    def outputs(self, table: Table) -> np.ndarray:
        raise InputError(NOTHING_LEARNED)

    def explain(self, table: Table) -> Explanation:
        raise InputError(NOTHING_LEARNED)

    def learners(self) -> list[tuple[int, Artifact]]:
        return []

    def artifacts(self) -> set[Artifact]:
        return set()


class Trainer(Protocol):
    """A method and its settings. It derives an ensemble from the learned part of a log."""

    #: Whether the order of the rows within a batch must have no effect.
    orderless: ClassVar[bool]
    takes_weights: ClassVar[bool]

    def specs(self, log: Log) -> list[ExpertSpec]:
        """List the experts that `log` is sure to need, so that they can be trained in advance."""

    def derive(
        self, builder: Builder, log: Log, classes: np.ndarray, previous: Ensemble | None
    ) -> Ensemble:
        """Build the ensemble, and tell `builder` what to keep.

        Results may be copied from `previous` to save work. It never changes the outcome.
        """

    def recent_outputs(
        self, builder: Builder, log: Log, classes: np.ndarray, positions: Sequence[int]
    ) -> dict[int, np.ndarray]:
        """Return the out-of-sample predictions that `derive` has made for batches at `positions`.

        They are for the rows with the lowest keys, in that order, and per unit of any exposure. A
        batch that is left out has to be predicted by the ensemble of the batches before it.
        """

    def alerts(self, info: BatchInfo) -> Iterator[Alert]:
        """Warn of a batch that is too small or too large for this method."""
