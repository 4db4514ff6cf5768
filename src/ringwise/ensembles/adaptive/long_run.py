"""The long-run expert, which learns all batches at an average cost per batch that does not grow.

It is retrained each time the number of rows has grown by a fixed share. After every batch, a small
update is fitted to its residuals on the newest batches. The update follows changes in the base rate
and learns new categories.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil, log2
from typing import cast

import numpy as np

from ringwise.ensembles.builder import Builder, ExpertSpec, Span, TrainingJob
from ringwise.experts.boosting.recipes import BoostedRecipe, History, train_update
from ringwise.experts.rows import Rows, digest
from ringwise.experts.text.training import added_cells
from ringwise.log.log import Log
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
_UPDATE_BATCHES = 4
_UPDATE_LEAST_ROWS, _UPDATE_MOST_ROWS = 1_000, 20_000
_UPDATE_HALF_LIFE = 0.2


@dataclass(frozen=True)
class LongRunSpec(ExpertSpec):
    """The expert of all batches up to the latest retraining."""

    @cached_property
    def key(self) -> str:
        return "expert-" + digest("long run", self.recipe.identity, self.span.digest, self.size)

    def job(self, builder: Builder) -> TrainingJob:
        n_columns = max(builder.selection(self.span).sum(), len(builder.kinds) // 3)
        outputs = n_outputs(_classes(self.span))
        cells = int(n_columns) + 2 * outputs + added_cells(builder.kinds, outputs)
        size = self.size or max(_MOST_CELLS // cells, LEAST_ROWS)
        history = _history(builder, self.span, size, _HALF_LIFE)
        train = cast(BoostedRecipe, self.recipe).train_on_history
        seed = history.rows.seed(builder.seed)
        return partial(train, history, builder.kinds, seed, builder.n_jobs)


def long_run_spec(recipe: BoostedRecipe, log: Log, max_rows: int | None) -> LongRunSpec | None:
    """Return the long-run expert that `log` calls for, if any."""
    span = Span(log, 0, latest_step(log))
    varies = len(_classes(span)) > 1 or any(info.typical_size for info in span.batches)
    if min(span.n_rows, max_rows or span.n_rows) < LEAST_ROWS or not varies:
        return None
    return LongRunSpec(recipe, span, max_rows, True)


def latest_step(log: Log) -> int:
    """Return the position after the last batch that called for retraining.

    A batch does so if it takes the number of rows past a step, or brings a new class. Once
    `max_batches` drops rows, every batch does, because no expert may outlive its training rows.
    """
    if log.has_expired:
        return len(log.batches)
    n_rows, level, stop, seen = 0, -1, 0, set[object]()
    for position, info in zip(log.held_positions, log.held, strict=True):
        n_rows, before = n_rows + info.n_learned, (level, len(seen))
        seen.update(info.classes.tolist())
        is_expensive = len(seen) > _FEW_CLASSES or n_rows > _MANY_ROWS
        steps = _EXPENSIVE_STEPS_PER_DOUBLING if is_expensive else _STEPS_PER_DOUBLING
        level = int(steps * log2(max(n_rows, 1)))
        stop = position + 1 if (level, len(seen)) != before else stop
    return stop


def update_key(builder: Builder, spec: LongRunSpec, log: Log, train: bool = True) -> str:
    """Return the key of the update for `log`. If `train`, also train it unless it is cached."""
    sizes = np.cumsum([info.n_learned for info in reversed(log.held)])
    count = np.clip(np.sum(sizes < _UPDATE_LEAST_ROWS) + 1, _UPDATE_BATCHES, 8 * _UPDATE_BATCHES)
    span = Span(log, log.held_positions[-min(int(count), len(sizes))], len(log.batches))
    key = "update-" + digest(spec.key, span.digest)
    if train and key not in builder.cache:
        size = min(spec.size or _UPDATE_MOST_ROWS, _UPDATE_MOST_ROWS)
        history = _history(builder, span, size, _UPDATE_HALF_LIFE)
        seed = history.rows.seed(builder.seed)
        base, n_seen = builder.cache[spec.key], len(log.between(span.start, spec.span.stop))
        builder.cache[key] = train_update(base, history, builder.kinds, seed, n_seen)
    return key


def _classes(span: Span) -> np.ndarray:
    return merge_classes(info.classes for info in span.batches)


def _history(builder: Builder, span: Span, size: int, half_life: float) -> History:
    """Gather at most about `size` rows. A sample favours the newer batches, as the weights do."""
    sizes = np.array([info.n_learned for info in span.batches])
    weights = 0.5 ** ((1 - np.cumsum(sizes) / sizes.sum()) / half_life)
    chances = np.ones(len(sizes))
    if sizes.sum() > size:
        chances = weights * (size / (weights * sizes).sum())
    quotas = np.array(
        [min(ceil(wanted), n) for wanted, n in zip(chances * sizes, sizes, strict=True)]
    )
    parts = [builder.rows(info).lowest(n) for info, n in zip(span.batches, quotas, strict=True)]
    rows = Rows.concat([builder.selected(part, span) for part in parts])
    rows = replace(rows, target=rows.target.with_classes(_classes(span)))
    batches = np.repeat(np.arange(len(sizes)), quotas)
    return History(rows, batches, (weights * sizes / quotas)[batches] * rows.each_weight)
