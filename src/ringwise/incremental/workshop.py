"""Deriving the parts that a log calls for: samples of its batches, and experts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ringwise._parallel import map_jobs
from ringwise.experts.expert import Expert, HeldOut
from ringwise.experts.recipes import Recipe
from ringwise.experts.rows import Rows, digest, merge_samples, seed_from
from ringwise.incremental.log import Log, Slot
from ringwise.incremental.shelf import Entry, Shelf
from ringwise.tables.cells import Kind


@dataclass(frozen=True)
class Span:
    """The batches held at the positions from `start` up to `stop`."""

    log: Log
    start: int
    stop: int

    @cached_property
    def slots(self) -> list[Slot]:
        return self.log.between(self.start, self.stop)

    @cached_property
    def content(self) -> str:
        """The same for the same batches, wherever they stand and whatever they are called."""
        return digest("".join(slot.digest for slot in self.slots))

    @cached_property
    def n_rows(self) -> int:
        return sum(slot.n_rows for slot in self.slots)

    def pieces(self) -> Iterator["Span"]:
        """Cut into shorter spans whose lengths are powers of two, each aligned to its length."""
        start = self.start
        while start < self.stop:
            length = 1 << (min(self.stop - start, self.stop - self.start - 1).bit_length() - 1)
            while start % length:
                length //= 2
            yield Span(self.log, start, start + length)
            start += length


@dataclass(frozen=True)
class Order:
    """An expert to train: on a sample of a span, or with `size` None on its one batch as it is."""

    recipe: Recipe
    span: Span
    size: int | None
    held_out: bool

    @cached_property
    def key(self) -> str:
        return "expert-" + digest(self.recipe.identity, self.span.content, self.size)

    @property
    def held_out_key(self) -> str:
        return self.key.replace("expert", "held-out" if self.held_out else "none-held-out")


def batch_key(slot: Slot) -> str:
    return f"batch-{slot.digest}"


def sample_key(span: Span, size: int) -> str:
    return "sample-" + digest(span.content, size)


class Workshop:
    """Adds parts to its own copy of a shelf, and notes which of them the new model keeps."""

    def __init__(self, shelf: Shelf, kinds: tuple[Kind, ...], seed: int, n_jobs: int | None):
        self.shelf, self.kinds, self.seed, self.n_jobs = shelf.copy(), kinds, seed, n_jobs
        self.kept: set[str] = set()

    def batch(self, slot: Slot) -> Rows:
        return self.shelf[batch_key(slot)]

    def sample(self, span: Span, size: int) -> Rows:
        """Sample a span, from the samples of its pieces where they are at hand."""
        if (key := sample_key(span, size)) in self.shelf:
            return self.shelf[key]
        if len(span.slots) == 1 or span.n_rows <= 2 * size:
            return merge_samples(map(self.batch, span.slots), size)
        pieces = (self.sample(piece, size) for piece in span.pieces() if piece.slots)
        return merge_samples(pieces, size)

    def keep_samples(self, span: Span, size: int) -> None:
        """Keep samples of a span's large pieces, so that no later step reads all their batches."""
        for piece in span.pieces() if span.stop - span.start > 1 else [span]:
            if piece.n_rows > 2 * size:
                key = sample_key(piece, size)
                if key not in self.shelf:
                    self.shelf[key] = self.sample(piece, size)
                self.kept.add(key)

    def train(self, orders: Iterable[Order]) -> None:
        """Train those of the experts that are missing, in parallel, the largest first."""
        missing = {order.key: order for order in orders if order.held_out_key not in self.shelf}
        queue = sorted(missing.values(), key=lambda order: -order.span.n_rows)
        results = map_jobs(_train, self._tasks(queue), self.n_jobs)
        for order, (expert, held_out) in zip(queue, results, strict=True):
            self.shelf[order.key], self.shelf[order.held_out_key] = expert, held_out

    def keep(self, orders: Iterable[Order]) -> None:
        """Keep those of the experts that are there."""
        self.kept.update(key for order in orders for key in (order.key, order.held_out_key))

    def held(self, key: str) -> Entry:
        """Keep a part, and return it in memory: a predictor never waits for the disk."""
        self.kept.add(key)
        entry = self.shelf.entries[key]
        entry.value = entry.get()
        return entry

    def _tasks(self, queue: list[Order]) -> Iterator["_Task"]:
        source, rows = None, None
        for order in queue:
            if rows is None or source != (order.span.content, order.size):
                source, span = (order.span.content, order.size), order.span
                rows = self.sample(span, order.size) if order.size else self.batch(span.slots[0])
            seed = seed_from(self.seed, order.span.content)
            yield order.recipe, rows, self.kinds, seed, order.held_out


_Task = tuple[Recipe, Rows, tuple[Kind, ...], int, bool]


def _train(task: _Task) -> tuple[Expert, HeldOut]:
    return task[0].train(*task[1:])
