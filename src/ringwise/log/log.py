"""The batch log: the labelled rows that a model learns, batch by batch in order of time."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ringwise.exceptions import require
from ringwise.tables.labels import class_positions


@dataclass(frozen=True, eq=False)
class BatchScores:
    """How the model did on a batch before learning it. The first batch has no `figures`.

    A measure that ranks has a figure for each class of the batch, so any may be asked for later.
    """

    figures: dict[str, Any] = field(default_factory=dict)
    warning: str | None = None


@dataclass(frozen=True, eq=False)
class BatchInfo:
    """One batch.

    `digest` names its content, and `sketch` holds a few hashes by which its rows are recognised if
    they come again. It is not `held` once `max_batches` has dropped its rows. `size` is the typical
    magnitude of its amounts, if it has any. If its rows are weighted, `masses` are the weights of
    its classes.
    """

    name: str
    digest: str
    classes: np.ndarray
    counts: np.ndarray
    sketch: np.ndarray
    scores: BatchScores = BatchScores()
    held: bool = True
    size: float = 0.0
    masses: np.ndarray | None = None

    @cached_property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    def check(self) -> None:
        """Validate a stored line of the log."""
        require(self.classes.shape == self.counts.shape == (len(self.classes),), "a bad batch line")
        require(self.masses is None or self.masses.shape == self.counts.shape, "a bad batch line")
        for figure in self.scores.figures.values():
            fits = isinstance(figure, float | None) or figure.shape == self.classes.shape
            require(fits, "a batch's scores are malformed")


@dataclass(frozen=True)
class Log:
    """A forgotten batch, or one that waits for labels, leaves None. The rest keep their place."""

    batches: tuple[BatchInfo | None, ...] = ()

    @property
    def filled(self) -> list[BatchInfo]:
        return [info for info in self.batches if info]

    @property
    def held(self) -> list[BatchInfo]:
        return [info for info in self.batches if info and info.held]

    @property
    def held_positions(self) -> list[int]:
        return [position for position, info in enumerate(self.batches) if info and info.held]

    def counts(self, classes: np.ndarray) -> np.ndarray:
        """Count the held rows, as they are weighted, in `classes`, which must include theirs."""
        counts = np.zeros(len(classes))
        for info in self.held:
            own = info.counts if info.masses is None else info.masses
            counts[class_positions(info.classes, classes)] += own
        return counts

    def digests(self, n_batches: int) -> str:
        """Spell the content of the first places, for the keys of what depends on all of them."""
        return ",".join(info.digest if info else "" for info in self.batches[:n_batches])

    def between(self, start: int, stop: int) -> list[BatchInfo]:
        """Return the held batches at positions from `start` up to `stop`."""
        return [info for info in self.batches[start:stop] if info and info.held]

    def find(self, name: str) -> int:
        """Return the position of a batch that is there."""
        return next(at for at, info in enumerate(self.batches) if info and info.name == name)

    def first(self, n_batches: int) -> "Log":
        """Return the log as it stood after `n_batches`, with no empty places at its end."""
        while n_batches and self.batches[n_batches - 1] is None:
            n_batches -= 1
        return Log(self.batches[:n_batches])
