"""Deriving the artifacts that a log calls for: samples of its batches, and experts."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil
from operator import call

import numpy as np

from ringwise._parallel import map_jobs
from ringwise.ensembles import lag_selection
from ringwise.experts.recipes import Recipe
from ringwise.experts.rows import Rows, digest, merge_samples
from ringwise.log.cache import Artifact, ArtifactCache
from ringwise.log.extremes import CappedBatch
from ringwise.log.lags import linking
from ringwise.log.log import BatchInfo, Log
from ringwise.log.projection import Projection

TrainingJob = Callable[[], tuple[object, ...]]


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
    def digest(self) -> str:
        """A digest of the batches. Their names and their positions play no part."""
        return digest("".join(info.digest for info in self.batches))

    @cached_property
    def n_rows(self) -> int:
        return sum(info.n_learned for info in self.batches)

    def pieces(self) -> Iterator["Span"]:
        """Cut into shorter spans. Each has a length of 2**k, and starts at a multiple of that."""
        start = self.start
        while start < self.stop:
            length = 1 << (min(self.stop - start, self.stop - self.start - 1).bit_length() - 1)
            while start % length:
                length //= 2
            yield Span(self.log, start, start + length)
            start += length


@dataclass(frozen=True)
class ExpertSpec:
    """An expert to train.

    Attributes
    ----------
    size : int or None
        The size of the sample that it learns. None means the span's one batch, whole and in order.
    held_out : bool
        Whether out-of-fold predictions for its training rows are wanted.
    """

    recipe: Recipe
    span: Span
    size: int | None
    held_out: bool

    @cached_property
    def key(self) -> str:
        return "expert-" + digest(self.recipe.identity, self.span.digest, self.size)

    @property
    def held_out_key(self) -> str:
        return held_out_key(self.key, self.held_out)

    @property
    def keys(self) -> tuple[str, ...]:
        """The cache keys of what `job` returns, in that order."""
        return self.key, self.held_out_key

    def job(self, builder: "Builder") -> TrainingJob:
        """Gather the training set, and return a call that can be sent to a worker."""
        if self.size is None:
            rows = builder.rows(self.span.batches[0])
        else:
            rows = builder.sample(self.span, self.size)
        rows, seed = builder.selected(rows, self.span), rows.seed(builder.seed)
        return partial(self.recipe.train, rows, builder.kinds, seed, self.held_out)


def held_out_key(expert_key: str, is_wanted: bool = True) -> str:
    """Return the key of an expert's out-of-fold predictions, which are empty unless wanted."""
    return ("held-out" if is_wanted else "none-held-out") + expert_key.removeprefix("expert")


def sample_key(span: Span, size: int) -> str:
    return "sample-" + digest(span.digest, size)


def _selection_prefix(newest: BatchInfo) -> str:
    """Begin the key of a choice of lag features. A model keeps it while it holds that batch."""
    return f"lag-selection-{newest.lags and newest.lags.chain}"


class Builder:
    """Adds artifacts to its own copy of a cache. `kept` has the keys that the new model keeps."""

    def __init__(self, cache: ArtifactCache, projection: Projection, n_jobs: int | None) -> None:
        self.cache, self.projection, self.n_jobs = cache.copy(), projection, n_jobs
        self.kinds, self.seed = projection.kinds, projection.seed
        self.kept: set[str] = set()
        self._latest: tuple[str, Rows] | None = None

    def link(self, log: Log) -> Log:
        """Derive the lag features of a log, if the model has any. Return the log to train on."""
        if (lags := self.projection.lags) is None:
            return log
        if lags.classes is not None:
            lags = replace(lags, classes=linking.tracked_classes(log))
        self.projection = replace(self.projection, lags=lags)
        self.kinds, log = self.projection.kinds, linking.linked(log, lags)
        self.kept |= linking.cache_lags(log, self.projection, self.cache)
        wanted = {_selection_prefix(info) for info in log.held}
        self.kept |= {key for key in self.cache.artifacts if key.rpartition("-")[0] in wanted}
        return log

    def known_before(self, log: Log, position: int) -> Log:
        """Return the batches whose outcomes were known when the batch at `position` was next."""
        lags = self.projection.lags
        return linking.known_before(log, position, 1 + lags.delay if lags else 1)

    def selection(self, span: Span) -> np.ndarray:
        """Return a mask of the columns that experts of a span learn. No later batch affects it."""
        if (lags := self.projection.lags) is None or not lags.entities:
            return np.ones(len(self.kinds), bool)
        batches = lag_selection.selection_batches(span.log.first(span.stop), lags)
        if len(batches) < 2:
            return lag_selection.select_features([], lags, self.kinds, self.seed)
        key = f"{_selection_prefix(batches[-1])}-{digest([info.digest for info in batches])}"
        self.kept.add(key)
        if key not in self.cache:
            share = lag_selection.SELECTION_ROWS / sum(info.n_learned for info in batches)
            parts = [self.rows(info).lowest(ceil(share * info.n_learned)) for info in batches]
            self.cache[key] = lag_selection.select_features(parts, lags, self.kinds, self.seed)
        return self.cache[key]

    def selected(self, rows: Rows, span: Span) -> Rows:
        """Blank the columns that experts of a span do not learn."""
        chosen = self.selection(span)
        return rows if chosen.all() else lag_selection.only_columns(rows, chosen)

    def rows(self, info: BatchInfo) -> Rows:
        """Return the training rows of one batch. With an exposure, their targets are rates."""
        return self.totals(info).per_unit()

    def totals(self, info: BatchInfo) -> Rows:
        """Return the same rows as the whole model predicts them: not divided by the exposure."""
        rows = self.projection.rows(info, self.cache)
        return info.capped(rows) if isinstance(info, CappedBatch) else rows

    def sample(self, span: Span, size: int) -> Rows:
        """Sample a span. The cached samples of its pieces spare reading their batches."""
        if (key := sample_key(span, size)) in self.cache:
            return self.cache[key]
        if self._latest is None or self._latest[0] != key:  # several recipes ask for the same one
            if len(span.batches) == 1 or span.n_rows <= 2 * size:
                parts: Iterable[Rows] = map(self.rows, span.batches)
            else:
                parts = (self.sample(piece, size) for piece in span.pieces() if piece.batches)
            self._latest = key, merge_samples(parts, size)
        return self._latest[1]

    def keep_samples(self, span: Span, size: int) -> None:
        """Keep samples of a span's large pieces, so that no later update reads all its batches."""
        for piece in span.pieces() if span.stop - span.start > 1 else [span]:
            if piece.n_rows > 2 * size:
                key = sample_key(piece, size)
                if key not in self.cache:
                    self.cache[key] = self.sample(piece, size)
                self.kept.add(key)

    def train(self, specs: Iterable[ExpertSpec]) -> None:
        """Train the experts that are not in the cache, in parallel, the largest first."""
        missing = {
            spec.keys: spec for spec in specs if not all(key in self.cache for key in spec.keys)
        }
        queue = sorted(missing.values(), key=lambda spec: -spec.span.n_rows)
        results = map_jobs(call, (spec.job(self) for spec in queue), self.n_jobs)
        for spec, values in zip(queue, results, strict=True):
            for key, value in zip(spec.keys, values, strict=True):
                self.cache[key] = value

    def keep(self, specs: Iterable[ExpertSpec]) -> None:
        """Keep these experts in the new model's cache, if they have been trained."""
        self.kept.update(key for spec in specs for key in spec.keys)

    def held(self, key: str, derive: Callable[[], object] | None = None) -> Artifact:
        """Keep an artifact, and return it in memory, so that predicting never reads the disk.

        If the artifact is not in the cache, `derive` is called to make it.
        """
        if derive is not None and key not in self.cache:
            self.cache[key] = derive()
        self.kept.add(key)
        artifact = self.cache.artifacts[key] = self.cache.artifacts[key].in_memory()
        return artifact
