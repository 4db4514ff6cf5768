"""Deriving the artifacts that a log calls for: samples of its batches, and experts."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from operator import call

from ringwise._parallel import map_jobs
from ringwise.log.cache import Artifact, ArtifactCache
from ringwise.log.log import BatchInfo, Log
from ringwise.experts.expert import Expert, HeldOut
from ringwise.experts.recipes import Recipe
from ringwise.experts.rows import Rows, digest, merge_samples, seed_from
from ringwise.tables.cells import Kind

Task = Callable[[], tuple[Expert, HeldOut]]


@dataclass(frozen=True)
class Span:
    """The batches held at the positions from `start` up to `stop`."""

    log: Log
    start: int
    stop: int

    @cached_property
    def batches(self) -> list[BatchInfo]:
        return self.log.between(self.start, self.stop)

    @cached_property
    def content(self) -> str:
        """The same for the same batches, wherever they stand and whatever they are called."""
        return digest("".join(info.digest for info in self.batches))

    @cached_property
    def n_rows(self) -> int:
        return sum(info.n_rows for info in self.batches)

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
class ExpertSpec:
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

    def task(self, builder: "Builder") -> "Task":
        """Gather what training needs, as a call that can be sent to a worker."""
        if self.size is None:
            rows, source = builder.batch(self.span.batches[0]), self.span.content
        else:  # a sample is in the order of its ids, so the order of a file's rows plays no part
            rows = builder.sample(self.span, self.size)
            source = digest(rows.ids[:4].tolist(), len(rows))
        seed = seed_from(builder.seed, source)
        return partial(self.recipe.train, rows, builder.kinds, seed, self.held_out)


def batch_key(info: BatchInfo) -> str:
    return f"batch-{info.digest}"


def sample_key(span: Span, size: int) -> str:
    return "sample-" + digest(span.content, size)


class Builder:
    """Adds artifacts to its own copy of a cache, and notes which of them the new model keeps."""

    def __init__(
        self, cache: ArtifactCache, kinds: tuple[Kind, ...], seed: int, n_jobs: int | None
    ):
        self.cache, self.kinds, self.seed, self.n_jobs = cache.copy(), kinds, seed, n_jobs
        self.kept: set[str] = set()
        self._latest: tuple[str, Rows] | None = None

    def batch(self, info: BatchInfo) -> Rows:
        return self.cache[batch_key(info)]

    def sample(self, span: Span, size: int) -> Rows:
        """Sample a span, from the samples of its pieces where they are at hand."""
        if (key := sample_key(span, size)) in self.cache:
            return self.cache[key]
        if self._latest is None or self._latest[0] != key:  # each family asks for the same one
            if len(span.batches) == 1 or span.n_rows <= 2 * size:
                parts: Iterable[Rows] = map(self.batch, span.batches)
            else:
                parts = (self.sample(piece, size) for piece in span.pieces() if piece.batches)
            self._latest = key, merge_samples(parts, size)
        return self._latest[1]

    def keep_samples(self, span: Span, size: int) -> None:
        """Keep samples of a span's large pieces, so that no later step reads all their batches."""
        for piece in span.pieces() if span.stop - span.start > 1 else [span]:
            if piece.n_rows > 2 * size:
                key = sample_key(piece, size)
                if key not in self.cache:
                    self.cache[key] = self.sample(piece, size)
                self.kept.add(key)

    def train(self, specs: Iterable[ExpertSpec]) -> None:
        """Train those of the experts that are missing, in parallel, the largest first."""
        missing = {spec.key: spec for spec in specs if spec.held_out_key not in self.cache}
        queue = sorted(missing.values(), key=lambda spec: -spec.span.n_rows)
        results = map_jobs(call, (spec.task(self) for spec in queue), self.n_jobs)
        for spec, (expert, held_out) in zip(queue, results, strict=True):
            self.cache[spec.key], self.cache[spec.held_out_key] = expert, held_out

    def keep(self, specs: Iterable[ExpertSpec]) -> None:
        """Keep those of the experts that are there."""
        self.kept.update(key for spec in specs for key in (spec.key, spec.held_out_key))

    def held(self, key: str) -> Artifact:
        """Keep an artifact, and return it in memory: an ensemble never waits for the disk."""
        self.kept.add(key)
        artifact = self.cache.artifacts[key]
        artifact.value = artifact.get()
        return artifact
