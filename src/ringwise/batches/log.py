"""The batch log: which batches a model holds, in order of arrival."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ringwise.exceptions import InputError, near_match, require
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
    magnitude of its amounts, if it has any.
    """

    name: str
    digest: str
    classes: np.ndarray
    counts: np.ndarray
    sketch: np.ndarray
    scores: BatchScores = BatchScores()
    held: bool = True
    size: float = 0.0

    @cached_property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    def check(self) -> None:
        """Validate a stored line of the log."""
        require(self.classes.shape == self.counts.shape == (len(self.classes),), "a bad batch line")
        for figure in self.scores.figures.values():
            fits = isinstance(figure, float | None) or figure.shape == self.classes.shape
            require(fits, "a batch's scores are malformed")


@dataclass(frozen=True)
class Log:
    """Batches in order of arrival. A forgotten batch leaves None, so the rest keep their place."""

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
        """Count the held rows of each of `classes`, which must include theirs."""
        counts = np.zeros(len(classes), np.int64)
        for info in self.held:
            counts[class_positions(info.classes, classes)] += info.counts
        return counts

    def digests(self, n_batches: int) -> str:
        """Spell the content of the first places, for the keys of what depends on all of them."""
        return ",".join(info.digest if info else "" for info in self.batches[:n_batches])

    def between(self, start: int, stop: int) -> list[BatchInfo]:
        """Return the held batches at positions from `start` up to `stop`."""
        return [info for info in self.batches[start:stop] if info and info.held]

    def position(self, name: str) -> int | None:
        return next(
            (at for at, info in enumerate(self.batches) if info and info.name == name), None
        )

    def find(self, name: str) -> int:
        """Like `position`, but an unknown name is an error that lists the known ones."""
        if (position := self.position(name)) is not None:
            return position
        names = [info.name for info in self.filled]
        shown = [*map(repr, names[:40]), *["..."] * (len(names) > 50), *map(repr, names[40:][-10:])]
        known = f"The batches are {', '.join(shown)}." if names else "The model has no batches."
        raise InputError(f"There is no batch {name!r}.{near_match(name, names)} {known}")

    def next_name(self) -> str:
        """Name a batch by its number, counting from 1."""
        number = len(self.batches) + 1
        while self.position(str(number)) is not None:
            number += 1
        return str(number)

    def first(self, n_batches: int) -> "Log":
        """Return the log as it stood after `n_batches`, with no empty places at its end."""
        while n_batches and self.batches[n_batches - 1] is None:
            n_batches -= 1
        return Log(self.batches[:n_batches])

    def put(self, position: int, info: BatchInfo | None) -> "Log":
        """Fill or empty a place. The position after the last one appends."""
        batches = (*self.batches[:position], info, *self.batches[position + 1 :])
        return Log(batches).first(len(batches))

    def limited(self, max_batches: int | None) -> "Log":
        """Mark all but the newest `max_batches` as no longer held."""
        batches = list(self.batches)
        if max_batches:
            for position, info in zip(self.held_positions, self.held[:-max_batches], strict=False):
                batches[position] = replace(info, sketch=info.sketch[:0].copy(), held=False)
        return Log(tuple(batches))
