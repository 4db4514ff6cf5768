"""Deriving a `ModularEnsemble` from a log. Experts and their predictions are reused."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import ClassVar

import numpy as np

from ringwise._parallel import map_threads
from ringwise.ensembles.base import Ensemble
from ringwise.ensembles.builder import Builder, ExpertSpec, Span, sample_key
from ringwise.ensembles.modular.combiners import most_confident
from ringwise.ensembles.modular.ensemble import AnswerBlock, ModularEnsemble, disputed
from ringwise.ensembles.modular.validation import ValidationSet
from ringwise.experts.recipes import Recipe
from ringwise.experts.rows import Rows, digest
from ringwise.log.cache import Artifact
from ringwise.log.log import BatchInfo, Log
from ringwise.monitoring.screening import Alert
from ringwise.tables.encodings.encoder import Encoder

_NEIGHBOR_CHOICES = [1000, 400, 150, 50, 20, 10, 5, 3]
_USUAL_NEIGHBORS = 20
_TRIAL_BATCHES = 3
_TRIAL_ROWS = 400
_SMALL_BATCH_ROWS = 20


@dataclass(frozen=True)
class ModularTrainer:
    """The `Trainer` of `ModularClassifier`. If `n_neighbors` is None, it is tuned."""

    orderless: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = False

    recipe: Recipe
    combiner: str
    n_neighbors: int | None
    epsilon: float
    scale: bool
    held_out: bool
    memory_fraction: float

    def specs(self, log: Log) -> list[ExpertSpec]:
        spans = (Span(log, position, position + 1) for position in log.held_positions)
        return [ExpertSpec(self.recipe, span, None, self.held_out) for span in spans]

    def recent_outputs(
        self, builder: Builder, log: Log, classes: np.ndarray, positions: Sequence[int]
    ) -> dict[int, np.ndarray]:
        return {}

    def alerts(self, info: BatchInfo) -> Iterator[Alert]:
        if (n_rows := info.n_learned) < _SMALL_BATCH_ROWS:
            yield Alert(
                "very few rows",
                f"Batch {info.name!r} has only {n_rows} row{'s' * (n_rows > 1)}, too few "
                "for a good expert. Join small batches, or use the adaptive method.",
            )

    def derive(
        self, builder: Builder, log: Log, classes: np.ndarray, previous: Ensemble | None
    ) -> ModularEnsemble:
        specs = self.specs(log)
        builder.train(specs)
        builder.keep(specs)
        keys = tuple(digest(spec.held_out_key, self.memory_fraction) for spec in specs)
        remembered = tuple(self._remembered(builder, spec.span) for spec in specs)
        batches = [artifact.get() for artifact in remembered]
        rows, starts = Rows.concat(batches), np.cumsum([0, *map(len, batches)])
        answers = _copied_answers(keys, starts, previous)
        _complete(answers, builder, specs, rows)
        ensemble = ModularEnsemble(
            classes,
            np.array([(spec.span.start, spec.span.stop) for spec in specs]),
            keys,
            tuple(builder.held(spec.key) for spec in specs),
            remembered,
            tuple(_blocks(builder, keys, starts, answers)),
            Encoder.fit(rows.table, builder.kinds, "standard" if self.scale else "none"),
            self.combiner,
            int(self.n_neighbors or _USUAL_NEIGHBORS),
            float(self.epsilon),
            builder.seed,
        )
        if self.n_neighbors is None:
            chosen = _best_n_neighbors(
                ensemble.validation_of(rows, answers), starts, builder.n_jobs
            )
            return replace(ensemble, n_neighbors=chosen)
        return ensemble

    def _remembered(self, builder: Builder, span: Span) -> Artifact:
        (info,) = span.batches
        if self.memory_fraction == 1:
            return builder.held(info.rows_key, partial(builder.rows, info))
        size = max(math.ceil(self.memory_fraction * span.n_rows), 1)
        return builder.held(sample_key(span, size), partial(builder.sample, span, size))


def _copied_answers(
    keys: tuple[str, ...], starts: np.ndarray, previous: Ensemble | None
) -> np.ndarray:
    """Return the validation predictions that `previous` has, with -1 for the missing ones."""
    answers = np.full((starts[-1], len(keys)), -1, dtype=np.int16)
    if not isinstance(previous, ModularEnsemble):
        return answers
    places = {key: place for place, key in enumerate(previous.keys)}
    new = [place for place, key in enumerate(keys) if key in places]
    old, known = [places[keys[place]] for place in new], previous.own_answers()
    for here, there in zip(new, old, strict=True):
        block = known[previous.starts[there] : previous.starts[there + 1]]
        answers[starts[here] : starts[here + 1], new] = block[:, old]
    return answers


def _complete(answers: np.ndarray, builder: Builder, specs: list[ExpertSpec], rows: Rows) -> None:
    def fill(column: int) -> None:
        if len(missing := np.flatnonzero(answers[:, column] < 0)):
            spec = specs[column]
            expert, held_out = builder.cache[spec.key], builder.cache[spec.held_out_key]
            proba = expert.out_of_fold_outputs(rows.table, rows.row_keys, missing, held_out)
            answers[missing, column] = proba.argmax(axis=1)

    list(map_threads(fill, reversed(range(len(specs))), builder.n_jobs))


def _blocks(
    builder: Builder, keys: tuple[str, ...], starts: np.ndarray, answers: np.ndarray
) -> Iterator[Artifact]:
    key = ""
    for batch, (start, stop) in enumerate(pairwise(starts)):
        key = "answers-" + digest(key, keys[batch])
        if key not in builder.cache:
            own, earlier = answers[:stop, batch], answers[start:stop, :batch]
            builder.cache[key] = AnswerBlock(own.copy(), earlier.copy())
        yield builder.held(key)


def _best_n_neighbors(validation: ValidationSet, starts: np.ndarray, n_jobs: int | None) -> int:
    """Choose the number of neighbours by a backtest on the last few batches."""

    def n_right(batch: int) -> np.ndarray:
        start, stop = starts[batch : batch + 2]
        rows = start + np.flatnonzero(disputed(validation.answers[start:stop, :batch]))
        rows = rows[:: 1 + len(rows) // _TRIAL_ROWS]
        past = validation.X[:start], validation.answers[:start, :batch], validation.truth[:start]
        answers, n_classes = validation.answers[rows, :batch], validation.n_classes
        planes = ValidationSet(*past, n_classes).local_precision(
            validation.X[rows], answers, _NEIGHBOR_CHOICES
        )
        winners = [most_confident(answers, np.nan_to_num(plane), n_classes) for plane in planes]
        return np.sum(winners == validation.truth[rows], axis=1)

    batches = range(2, len(starts) - 1)[-_TRIAL_BATCHES:]
    scores = sum(map_threads(n_right, batches, n_jobs), np.zeros(len(_NEIGHBOR_CHOICES)))
    # Adjacent choices perform similarly, so the scores are smoothed to reduce noise.
    smooth = np.convolve(np.pad(scores, 1, mode="edge"), [1, 4, 1], mode="valid")
    distance = np.abs(np.log(np.array(_NEIGHBOR_CHOICES) / _USUAL_NEIGHBORS))
    return _NEIGHBOR_CHOICES[np.lexsort((distance, -smooth))[0]]
