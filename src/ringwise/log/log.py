"""The batch log: what a model knows about each of its batches, in order of time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ringwise.exceptions import InputError, near_match, require
from ringwise.experts.rows import Rows, digest
from ringwise.log.batch import Batch
from ringwise.log.cache import ArtifactCache
from ringwise.log.lags.entry import LagEntry
from ringwise.log.target_range import TargetRange
from ringwise.tables.cells import Kind
from ringwise.tables.labels import class_positions

DISCARDED = "discarded"


def _empty() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class BatchInfo:
    """One entry of the log. The rows themselves are in the cache.

    The fields fall into four groups, as the comments below show: the batch as it is stored, its
    edits, its training rows, and its scores.

    Attributes
    ----------
    batch_key : str
        The cache key of the `Batch`. It is empty once `max_batches` has dropped the rows.
    columns : tuple of str
        The names of the batch's columns.
    inferred_kinds : tuple of str
        The kind that each column would have in a model of this batch alone.
    n_rows, n_pending : int
        The number of rows, and how many of them have no label yet.
    original_digest : str
        The digest that the `Batch` had before rows were erased or labelled. The original file is
        recognised by it. It is empty if there was no such edit. It becomes `DISCARDED` when a
        column is dropped, because it was computed from that column too.
    n_erased, n_corrected : int
        How many rows were erased from the batch, and how many of its labels were overwritten.
    came_with_labels : str
        If `learn --labels` added this batch, a digest of those labels.
    rows_key : str
        The cache key of the batch's training rows.
    digest : str
        A digest of the training rows, the column kinds and the seed. The keys of experts and of all
        other derived artifacts are built from it.
    n_learned : int
        The number of training rows. It is 0 while the batch waits for its labels.
    classes, counts, class_weights : ndarray of shape (n_classes,)
        The classes among the training rows, with the number and the total weight of their rows.
    typical_size : float
        The typical magnitude of a regression target.
    target_range : TargetRange or None
        The range of a regression target, per unit of any exposure.
    sketch : ndarray
        Hashes of a few rows, by which the same rows are recognised in another table.
    lags : LagEntry or None
        Set if the model has lag features. `digest` then covers the earlier batches too.
    scores : dict
        The out-of-sample scores: those of the model of the earlier batches on this batch. A ranking
        metric has one value for each class. The first batch has no scores.
    warning : str or None
        A short form of the warnings that the batch got, for the history.
    flags : tuple of str
        Identifiers of those warnings, such as "collapsed", which later checks read.
    """

    # The batch as it is stored
    name: str
    batch_key: str
    columns: tuple[str, ...]
    inferred_kinds: tuple[Kind, ...]
    n_rows: int
    n_pending: int = 0

    # Its edits. No prediction depends on these fields.
    original_digest: str = ""
    n_erased: int = 0
    n_corrected: int = 0
    came_with_labels: str = ""

    # Its training rows. `Projection.describe` sets these fields.
    rows_key: str = ""
    digest: str = ""
    n_learned: int = 0
    classes: np.ndarray = field(default_factory=_empty)
    counts: np.ndarray = field(default_factory=_empty)
    class_weights: np.ndarray = field(default_factory=_empty)
    typical_size: float = 0.0
    target_range: TargetRange | None = None
    sketch: np.ndarray = field(default_factory=_empty)
    lags: LagEntry | None = None

    # Its scores and warnings
    scores: dict[str, Any] = field(default_factory=dict)
    warning: str | None = None
    flags: tuple[str, ...] = ()

    @property
    def held(self) -> bool:
        """Whether the model still has the rows."""
        return bool(self.batch_key)

    @property
    def is_sampled(self) -> bool:
        """Whether the training rows are a small sample, which is worth storing beside the batch."""
        return self.lags is not None and 2 * self.n_learned < self.n_rows - self.n_pending

    @property
    def own_digest(self) -> str:
        """A digest of the training rows that does not depend on any other batch."""
        return self.lags.own_digest if self.lags else self.digest

    def read(self, cache: ArtifactCache) -> Batch:
        """Return the rows, from memory or from disk."""
        batch = cache[self.batch_key]
        fits = isinstance(batch, Batch) and len(batch.kinds) == len(self.columns)
        require(fits, f"the rows of batch {self.name!r} are malformed")
        return batch

    def describing(self, rows: Rows, digest: str) -> "BatchInfo":
        """Return the entry with the size and the target's statistics of these training rows."""
        (counts, class_weights), rates = rows.target.class_totals(), rows.per_unit()
        return replace(
            self,
            digest=digest,
            n_learned=len(rows),
            classes=rows.classes,
            counts=counts,
            class_weights=class_weights,
            typical_size=rows.target.typical_size(),
            target_range=None if len(rows.classes) else TargetRange.of(rates.y, rates.weights),
        )

    def undescribed(self) -> "BatchInfo":
        """Return the entry without its scores and the facts about its training rows."""
        given = self.name, self.batch_key, self.columns, self.inferred_kinds
        edits = self.original_digest, self.n_erased, self.n_corrected, self.came_with_labels
        return BatchInfo(*given, self.n_rows, self.n_pending, *edits)

    def expired(self) -> "BatchInfo":
        """Return what is left of the entry once `max_batches` drops its rows."""
        sketch = self.sketch[:0].copy()
        return replace(self, batch_key="", rows_key="", target_range=None, sketch=sketch)

    def check(self) -> None:
        """Validate a stored entry."""
        shapes = {self.classes.shape, self.counts.shape, self.class_weights.shape}
        require(shapes == {(len(self.classes),)}, "a batch's class counts are malformed")
        require(len(self.columns) == len(self.inferred_kinds), "a batch's columns are malformed")
        require(isinstance(self.target_range, TargetRange | None), "a target range is malformed")
        require(isinstance(self.lags, LagEntry | None), "a batch's lag entry is malformed")
        for score in self.scores.values():
            fits = isinstance(score, float | None) or score.shape == self.classes.shape
            require(fits, "a batch's scores are malformed")


@dataclass(frozen=True, eq=False)
class Log:
    """Batches in order of time.

    A forgotten batch leaves None in its position, so that the later batches keep theirs. Its name
    is kept in `forgotten`. The last position is never empty.
    """

    batches: tuple[BatchInfo | None, ...] = ()
    forgotten: tuple[str, ...] = ()

    @cached_property
    def learned(self) -> "Log":
        """The log for training, in which a batch that waits for labels leaves an empty position."""
        return Log(_trimmed([info if info and info.n_learned else None for info in self.batches]))

    @cached_property
    def filled(self) -> list[BatchInfo]:
        """All batches that are not forgotten."""
        return [info for info in self.batches if info]

    @cached_property
    def held(self) -> list[BatchInfo]:
        """The batches whose rows the model still has."""
        return [info for info in self.filled if info.batch_key]

    @cached_property
    def held_positions(self) -> list[int]:
        return [position for position, info in enumerate(self.batches) if info and info.batch_key]

    @property
    def has_expired(self) -> bool:
        """Whether `max_batches` has dropped the rows of any batch."""
        return len(self.held) < len(self.filled)

    def places(self) -> Iterator[tuple[int, BatchInfo]]:
        """Yield the position and the entry of each held batch."""
        return zip(self.held_positions, self.held, strict=True)

    def between(self, start: int, stop: int) -> list[BatchInfo]:
        """Return the held batches at the positions from `start` up to `stop`."""
        return [info for info in self.batches[start:stop] if info and info.batch_key]

    def first(self, stop: int) -> "Log":
        """Return the log as it stood before the position `stop`."""
        return Log(_trimmed(list(self.batches[:stop])))

    def digest(self, stop: int | None = None) -> str:
        """Return a digest of all training rows before `stop`, and of their positions.

        An artifact that depends on all earlier batches has this in its key.
        """
        return digest(",".join([info.digest if info else "" for info in self.batches[:stop]]))

    def class_weights(self, classes: np.ndarray) -> np.ndarray:
        """Add up the weight of the held rows of each of `classes`, which must include them all."""
        totals = np.zeros(len(classes))
        for info in self.held:
            totals[class_positions(info.classes, classes)] += info.class_weights
        return totals

    def get(self, name: str) -> tuple[int, BatchInfo] | None:
        """Return the position and the entry of a batch, or None if there is no such batch."""
        places = enumerate(self.batches)
        return next(((at, info) for at, info in places if info and info.name == name), None)

    def find(self, name: str) -> tuple[int, BatchInfo]:
        """Like `get`, but an unknown name is an error that lists the known ones."""
        if found := self.get(name):
            return found
        names = [info.name for info in self.filled]
        shown = [*map(repr, names[:40]), *["..."] * (len(names) > 50), *map(repr, names[40:][-10:])]
        known = f"The batches are {', '.join(shown)}." if names else "The model has no batches."
        raise InputError(f"There is no batch {name!r}.{near_match(name, names)} {known}")

    def find_held(self, name: str, consequence: str) -> tuple[int, BatchInfo]:
        """Like `find`, but refuse a batch whose rows are gone. `consequence` ends that message."""
        position, info = self.find(name)
        if not info.held:
            raise InputError(
                f"The rows of batch {name!r} were deleted to stay within max_batches, so "
                f"{consequence}."
            )
        return position, info

    def next_name(self) -> str:
        """Name the next batch by its number, counting from 1."""
        number = len(self.batches) + 1
        while self.get(str(number)):
            number += 1
        return str(number)

    def spliced(self, start: int, stop: int, *entries: BatchInfo | None) -> "Log":
        """Replace the positions from `start` up to `stop` by `entries`."""
        names = {info.name for info in entries if info}
        forgotten = tuple(name for name in self.forgotten if name not in names)
        return Log(_trimmed([*self.batches[:start], *entries, *self.batches[stop:]]), forgotten)

    def put(self, position: int, info: BatchInfo) -> "Log":
        """Replace one entry. The position after the last one appends."""
        return self.spliced(position, position + 1, info)

    def without(self, *names: str) -> "Log":
        """Empty the positions of some batches, and remember their names."""
        gone = {self.find(name)[0] for name in names}
        left = [None if at in gone else info for at, info in enumerate(self.batches)]
        return Log(_trimmed(left), tuple(dict.fromkeys((*self.forgotten, *names))))

    def limited(self, max_batches: int | None) -> "Log":
        """Drop the rows of every batch that is older than the newest `max_batches` learned ones."""
        too_old = self.learned.held_positions[:-max_batches] if max_batches else []
        gone = [at for at, info in enumerate(self.batches) if info and not info.held]
        stop = 1 + max([*gone, *too_old], default=-1)
        older = (info.expired() if info and info.held else info for info in self.batches[:stop])
        return self.spliced(0, stop, *older) if stop else self

    def check(self) -> None:
        """Validate a stored log."""
        require(
            all(isinstance(each, BatchInfo | None) for each in self.batches),
            "its list of batches is malformed",
        )


def _trimmed(entries: list[BatchInfo | None]) -> tuple[BatchInfo | None, ...]:
    while entries and entries[-1] is None:
        entries.pop()
    return tuple(entries)
