"""The long-run expert, which learns all batches at an average cost per batch that does not grow.

It is retrained each time the number of rows has grown by a fixed share. After every batch, a small
update is fitted to its residuals on the newest batches. The update follows changes in the base rate
and learns new categories.

Its preliminary fit, which is stopped early, has not learned the newest batches. Its predictions for
them stand in for those of the older long-run experts. They are nearly out of sample: those batches
only chose the number of trees and two weights. An edit of an old batch therefore retrains the
expert once, and not once for each recent batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import log2
from typing import ClassVar, cast

import numpy as np

from ringwise.ensembles.adaptive.evidence import PROBED_BATCHES
from ringwise.ensembles.builder import Builder, ExpertSpec, Span, TrainingJob
from ringwise.experts.boosting.recipes import (
    BoostedRecipe,
    History,
    first_validation_batch,
    scores_of,
    train_update,
)
from ringwise.experts.boosting.stack import Additive
from ringwise.experts.boosting.update import BatchScores, TimeSplit
from ringwise.experts.rows import Rows, digest
from ringwise.experts.text.training import added_cells
from ringwise.log.log import BatchInfo, Log
from ringwise.tables.labels import merge_classes
from ringwise.tables.targets import n_outputs

#: With fewer rows there is no long-run expert, because the experts of spans are as accurate.
LEAST_ROWS = 1_000
#: How often it is retrained while the rows double. Many classes or rows make that expensive.
_STEPS_PER_DOUBLING, _EXPENSIVE_STEPS_PER_DOUBLING = 10, 4
_FEW_CLASSES, _MANY_ROWS = 4, 1_000_000
#: A row's weight halves each time this share of all rows comes after it.
_HALF_LIFE = 0.6
#: Unless `max_rows` is set, the training set is limited to this many cells, to bound memory.
_MOST_CELLS = 12_000_000
#: No older preliminary fit is trained once the test for drift has this many batches.
_ENOUGH_PROBES = 4
_UPDATE_BATCHES = 4
_UPDATE_LEAST_ROWS, _UPDATE_MOST_ROWS = 1_000, 20_000
_UPDATE_HALF_LIFE = 0.2
#: Scores are kept for this many rows of a batch, or for fewer if there are many classes.
_LEAST_SCORED_ROWS, _MOST_SCORED_ROWS, _SCORED_CELLS = 2_000, 20_000, 60_000


@dataclass(frozen=True)
class LongRunSpec(ExpertSpec):
    """The expert of all batches up to the latest retraining."""

    refit: ClassVar[bool] = True

    @cached_property
    def key(self) -> str:
        return "expert-" + digest("long run", self.recipe.identity, self.span.digest, self.size)

    @property
    def scores_key(self) -> str:
        """The key of the preliminary fit's `BatchScores`, for the `validated` batches."""
        return "validation-scores" + self.key.removeprefix("expert")

    @property
    def keys(self) -> tuple[str, ...]:
        return (self.scores_key, self.key, self.held_out_key) if self.refit else (self.scores_key,)

    def job(self, builder: Builder) -> TrainingJob:
        history = _history(builder, self.span, self._size(builder), _HALF_LIFE)
        n_batches, n_validated = len(self.span.batches), len(self.validated(builder))
        splits = [self._split(history, last) for last in range(n_batches - n_validated, n_batches)]
        train = cast(BoostedRecipe, self.recipe).train_on_history
        seed = history.rows.seed(builder.seed)
        return partial(train, history, splits, builder.kinds, seed, builder.n_jobs, self.refit)

    def validated(self, builder: Builder) -> list[int]:
        """Return the positions in the log of the newest batches of the validation set."""
        quotas = _sample(_sizes(self.span.batches), self._size(builder), _HALF_LIFE)[0]
        first = first_validation_batch(quotas) or len(quotas)
        return self.span.log.held_positions[first : len(quotas)][-PROBED_BATCHES:]

    def _size(self, builder: Builder) -> int:
        n_columns = max(builder.selection(self.span).sum(), len(builder.kinds) // 3)
        outputs = n_outputs(_classes(self.span))
        cells = int(n_columns) + 2 * outputs + added_cells(builder.kinds, outputs)
        return self.size or max(_MOST_CELLS // cells, LEAST_ROWS)

    def _split(self, history: History, batch: int) -> TimeSplit:
        """Select rows of one batch of `history`, and those that an update would learn before it."""
        counts = np.bincount(history.batches)
        starts = np.cumsum(counts) - counts
        first = batch - _n_update_batches(self.span.batches[:batch])
        quotas, weights = _sample(counts[first:batch], _UPDATE_MOST_ROWS, _UPDATE_HALF_LIFE)
        pairs = zip(starts[first:batch], quotas, strict=True)
        recent = np.concatenate([start + np.arange(quota) for start, quota in pairs])
        tested = starts[batch] + np.arange(min(counts[batch], _n_scored(history.rows.classes)))
        return TimeSplit(recent, np.repeat(weights, quotas), tested)


class PreliminarySpec(LongRunSpec):
    """Only the preliminary fit of a long-run expert. It costs about a third of the whole."""

    refit = False


#: A preliminary fit that was validated on a batch, and the batch's place among its scores.
Fit = tuple[PreliminarySpec, int]


def long_run_spec(recipe: BoostedRecipe, log: Log, max_rows: int | None) -> LongRunSpec | None:
    """Return the long-run expert that `log` calls for, if any."""
    span = Span(log, 0, max(retraining_steps(log), default=0))
    return LongRunSpec(recipe, span, max_rows, True) if _is_trainable(span, max_rows) else None


def retraining_steps(log: Log) -> list[int]:
    """Return the position after each batch that called for retraining.

    A batch does so if it takes the number of rows past a step, or brings a new class. Once
    `max_batches` drops rows, every batch does, because no expert may outlive its training rows.
    """
    if log.has_expired:
        return [position + 1 for position in log.held_positions]
    n_rows, level, stops, seen = 0, -1, [], set[object]()
    for position, info in zip(log.held_positions, log.held, strict=True):
        n_rows, before = n_rows + info.n_learned, (level, len(seen))
        seen.update(info.classes.tolist())
        is_expensive = len(seen) > _FEW_CLASSES or n_rows > _MANY_ROWS
        steps = _EXPENSIVE_STEPS_PER_DOUBLING if is_expensive else _STEPS_PER_DOUBLING
        level = int(steps * log2(max(n_rows, 1)))
        if (level, len(seen)) != before:
            stops.append(position + 1)
    return stops


def uses_preliminary_fits(builder: Builder, log: Log) -> bool:
    """Tell whether preliminary fits can stand in for the older long-run experts.

    They cannot once `max_batches` drops rows, because each batch then changes all of them. They
    also cannot if rows are predicted more than one period after the last known outcome.
    """
    lags = builder.projection.lags
    return not log.has_expired and (lags is None or lags.delay + lags.horizon == 1)


def preliminary_fits(
    builder: Builder, current: LongRunSpec, positions: Sequence[int]
) -> dict[int, Fit | None]:
    """Choose few preliminary fits whose validation sets cover the newest of `positions`.

    A batch that is in no validation set maps to None. Older batches are left out once enough newer
    ones are covered, because each further fit makes an erasure more expensive.
    """
    log, validated = current.span.log, list[int]()
    stops, fits = retraining_steps(log), dict[int, Fit | None]()
    for position in reversed(positions):
        if position < current.span.stop and position not in validated:
            needs_older_fit = position < current.span.stop - 1
            if needs_older_fit and len(fits) >= _ENOUGH_PROBES:
                break
            span = Span(log, 0, next(stop for stop in stops if stop > position))
            spec = PreliminarySpec(current.recipe, span, current.size, True)
            validated = spec.validated(builder) if _is_trainable(span, current.size) else []
        fits[position] = (spec, validated.index(position)) if position in validated else None
    return dict(reversed(fits.items()))


def batch_scores(builder: Builder, spec: LongRunSpec, before: Log, info: BatchInfo) -> BatchScores:
    """Score a batch by the long-run expert and the update of the batches `before` it."""
    builder.train([spec])
    expert, update = builder.cache[spec.key], builder.cache[update_key(builder, spec, before)]
    table = builder.rows(info).lowest(_n_scored(expert.classes)).table
    link = cast(Additive, expert.learner).link
    return BatchScores(expert.classes, link, scores_of(expert, table), scores_of(update, table))


def update_key(builder: Builder, spec: LongRunSpec, log: Log, train: bool = True) -> str:
    """Return the key of the update for `log`. If `train`, also train it unless it is cached."""
    span = Span(log, log.held_positions[-_n_update_batches(log.held)], len(log.batches))
    key = "update-" + digest(spec.key, span.digest)
    if train and key not in builder.cache:
        size = min(spec.size or _UPDATE_MOST_ROWS, _UPDATE_MOST_ROWS)
        history = _history(builder, span, size, _UPDATE_HALF_LIFE)
        seed = history.rows.seed(builder.seed)
        base, n_seen = builder.cache[spec.key], len(log.between(span.start, spec.span.stop))
        builder.cache[key] = train_update(base, history, builder.kinds, seed, n_seen)
    return key


def _is_trainable(span: Span, max_rows: int | None) -> bool:
    varies = len(_classes(span)) > 1 or any(info.typical_size for info in span.batches)
    return varies and min(span.n_rows, max_rows or span.n_rows) >= LEAST_ROWS


def _n_update_batches(batches: Sequence[BatchInfo]) -> int:
    """Return how many of the newest `batches` an update learns. Small batches call for more."""
    totals = np.cumsum(_sizes(batches[: -8 * _UPDATE_BATCHES - 1 : -1]))
    return min(max(int(np.sum(totals < _UPDATE_LEAST_ROWS)) + 1, _UPDATE_BATCHES), len(totals))


def _n_scored(classes: np.ndarray) -> int:
    return min(max(_SCORED_CELLS // n_outputs(classes), _LEAST_SCORED_ROWS), _MOST_SCORED_ROWS)


def _sizes(batches: Sequence[BatchInfo]) -> np.ndarray:
    return np.array([info.n_learned for info in batches])


def _classes(span: Span) -> np.ndarray:
    return merge_classes(info.classes for info in span.batches)


def _sample(sizes: np.ndarray, size: int, half_life: float) -> tuple[np.ndarray, np.ndarray]:
    """Return how many rows to take of each batch, at most about `size` in all, and their weights.

    Newer batches count more. If all rows fit, they get higher weights. Otherwise more of their rows
    are sampled, and the weights are about equal.
    """
    weights = 0.5 ** ((1 - np.cumsum(sizes) / sizes.sum()) / half_life)
    chances = weights * (size / (weights * sizes).sum()) if sizes.sum() > size else 1
    quotas = np.minimum(np.ceil(chances * sizes), sizes).astype(np.intp)
    return quotas, weights * sizes / quotas


def _history(builder: Builder, span: Span, size: int, half_life: float) -> History:
    """Gather a sample of a span, in the order of the batches and then of the row keys."""
    quotas, weights = _sample(_sizes(span.batches), size, half_life)
    parts = [builder.rows(info).lowest(n) for info, n in zip(span.batches, quotas, strict=True)]
    rows = Rows.concat([builder.selected(part, span) for part in parts])
    rows = replace(rows, target=rows.target.with_classes(_classes(span)))
    batches = np.repeat(np.arange(len(quotas)), quotas)
    return History(rows, batches, weights[batches] * rows.each_weight)
