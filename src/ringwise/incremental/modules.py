"""Deriving a `Panel` from a log, with no expert trained and no answer computed twice."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ringwise._parallel import map_threads
from ringwise.experts.recipes import Recipe
from ringwise.experts.rows import Rows, digest
from ringwise.incremental.combiners.memory import Memory
from ringwise.incremental.combiners.rules import most_confident
from ringwise.incremental.log import Log, Slot
from ringwise.incremental.panel import Panel, Strip, disputed
from ringwise.incremental.screening import Concern
from ringwise.incremental.shelf import Entry
from ringwise.incremental.state import Predictor
from ringwise.incremental.workshop import Order, Span, Workshop, batch_key, sample_key
from ringwise.tables.encoder import Encoder

_NEIGHBOR_CHOICES = [1000, 400, 150, 50, 20, 10, 5, 3]
_USUAL_NEIGHBORS = 20
_TRIAL_BATCHES = 3
_TRIAL_ROWS = 400
_SMALL_BATCH_ROWS = 20


@dataclass(frozen=True)
class Modules:
    """The `Method` of `ModularClassifier`. `n_neighbors` is None if it is to be chosen."""

    recipe: Recipe
    combiner: str
    n_neighbors: int | None
    epsilon: float
    scale: bool
    held_out: bool
    memory_fraction: float

    def orders(self, log: Log) -> list[Order]:
        spans = (Span(log, position, position + 1) for position in log.held_positions)
        return [Order(self.recipe, span, None, self.held_out) for span in spans]

    def concerns(self, slot: Slot) -> Iterator[Concern]:
        if slot.n_rows < _SMALL_BATCH_ROWS:
            yield Concern(
                "very few rows",
                f"Batch {slot.name!r} has only {slot.n_rows} row{'s' * (slot.n_rows > 1)}, too few "
                "for a good expert. Join small batches, or use the adaptive method, which does.",
            )

    def derive(
        self, shop: Workshop, log: Log, classes: np.ndarray, previous: Predictor | None
    ) -> Panel:
        orders = self.orders(log)
        shop.train(orders)
        shop.keep(orders)
        keys = tuple(digest(order.held_out_key, self.memory_fraction) for order in orders)
        remembered = tuple(self._remembered(shop, order.span) for order in orders)
        batches = [entry.get() for entry in remembered]
        rows, starts = Rows.concat(batches), np.cumsum([0, *map(len, batches)])
        answers = _copied_answers(keys, starts, previous)
        _complete(answers, shop, orders, rows)
        panel = Panel(
            classes,
            np.array([(order.span.start, order.span.stop) for order in orders]),
            keys,
            tuple(shop.held(order.key) for order in orders),
            remembered,
            tuple(_strips(shop, keys, starts, answers)),
            Encoder.fit(rows.table, shop.kinds, "standard" if self.scale else "none"),
            self.combiner,
            int(self.n_neighbors or _USUAL_NEIGHBORS),
            float(self.epsilon),
            shop.seed,
        )
        if self.n_neighbors is None:
            chosen = _best_n_neighbors(panel.memory_of(rows, answers), starts, shop.n_jobs)
            return replace(panel, n_neighbors=chosen)
        return panel

    def _remembered(self, shop: Workshop, span: Span) -> Entry:
        if self.memory_fraction == 1:
            return shop.held(batch_key(span.slots[0]))
        size = max(math.ceil(self.memory_fraction * span.n_rows), 1)
        if (key := sample_key(span, size)) not in shop.shelf:
            shop.shelf[key] = shop.sample(span, size)
        return shop.held(key)


def _copied_answers(
    keys: tuple[str, ...], starts: np.ndarray, previous: Predictor | None
) -> np.ndarray:
    """Return the memory's answers as far as the previous panel knew them, and -1 elsewhere."""
    answers = np.full((starts[-1], len(keys)), -1, dtype=np.int16)
    if not isinstance(previous, Panel):
        return answers
    places = {key: place for place, key in enumerate(previous.keys)}
    new = [place for place, key in enumerate(keys) if key in places]
    old, known = [places[keys[place]] for place in new], previous.own_answers()
    for here, there in zip(new, old, strict=True):
        block = known[previous.starts[there] : previous.starts[there + 1]]
        answers[starts[here] : starts[here + 1], new] = block[:, old]
    return answers


def _complete(answers: np.ndarray, shop: Workshop, orders: list[Order], rows: Rows) -> None:
    def fill(column: int) -> None:
        if len(missing := np.flatnonzero(answers[:, column] < 0)):
            order = orders[column]
            expert, held_out = shop.shelf[order.key], shop.shelf[order.held_out_key]
            proba = expert.honest_proba(rows.table, rows.ids, missing, held_out)
            answers[missing, column] = proba.argmax(axis=1)

    list(map_threads(fill, reversed(range(len(orders))), shop.n_jobs))


def _strips(
    shop: Workshop, keys: tuple[str, ...], starts: np.ndarray, answers: np.ndarray
) -> Iterator[Entry]:
    key = ""
    for batch, (start, stop) in enumerate(pairwise(starts)):
        key = "answers-" + digest(key, keys[batch])
        if key not in shop.shelf:
            own, earlier = answers[:stop, batch], answers[start:stop, :batch]
            shop.shelf[key] = Strip(own.copy(), earlier.copy())
        yield shop.held(key)


def _best_n_neighbors(memory: Memory, starts: np.ndarray, n_jobs: int | None) -> int:
    """Try each choice on the last few batches, with only the experts and rows from before each."""

    def n_right(batch: int) -> np.ndarray:
        start, stop = starts[batch : batch + 2]
        rows = start + np.flatnonzero(disputed(memory.answers[start:stop, :batch]))
        rows = rows[:: 1 + len(rows) // _TRIAL_ROWS]
        past = memory.X[:start], memory.answers[:start, :batch], memory.truth[:start]
        answers, n_classes = memory.answers[rows, :batch], memory.n_classes
        planes = Memory(*past, n_classes).local_precision(
            memory.X[rows], answers, _NEIGHBOR_CHOICES
        )
        winners = [most_confident(answers, np.nan_to_num(plane), n_classes) for plane in planes]
        return np.sum(winners == memory.truth[rows], axis=1)

    batches = range(2, len(starts) - 1)[-_TRIAL_BATCHES:]
    scores = sum(map_threads(n_right, batches, n_jobs), np.zeros(len(_NEIGHBOR_CHOICES)))
    # Adjacent choices behave alike, so each borrows from its neighbours against noise.
    smooth = np.convolve(np.pad(scores, 1, mode="edge"), [1, 4, 1], mode="valid")
    distance = np.abs(np.log(np.array(_NEIGHBOR_CHOICES) / _USUAL_NEIGHBORS))
    return _NEIGHBOR_CHOICES[np.lexsort((distance, -smooth))[0]]
