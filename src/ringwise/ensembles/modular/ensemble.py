"""The ensemble of `ModularClassifier`: an expert per batch, a validation set and a combiner."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ringwise.ensembles.base import UNANIMOUS, Explanation
from ringwise.ensembles.modular.combiners import COMBINERS
from ringwise.ensembles.modular.dispute import Dispute, with_winners
from ringwise.ensembles.modular.probabilities import TrackRecord
from ringwise.ensembles.modular.validation import ValidationSet
from ringwise.exceptions import require
from ringwise.experts.expert import Expert
from ringwise.experts.rows import Rows
from ringwise.log.cache import Artifact
from ringwise.tables.encodings.encoder import Encoder
from ringwise.tables.labels import class_positions
from ringwise.tables.table import Table


@dataclass(frozen=True, eq=False)
class AnswerBlock:
    """The predictions that one batch adds to the validation set.

    `own` has its expert's predictions for the rows of all batches so far. `earlier`, of shape
    (n_rows, n_earlier_experts), has the earlier experts' predictions for its rows. Both hold
    positions in the predicting expert's classes.
    """

    own: np.ndarray
    earlier: np.ndarray

    def check(self) -> None:
        """Validate stored predictions."""
        require(self.own.ndim == 1 and self.earlier.ndim == 2, "remembered answers are malformed")


@dataclass(frozen=True, eq=False)
class ModularEnsemble:
    """The experts, and their predictions on the validation set.

    Attributes
    ----------
    keys : tuple of str
        For each batch, oldest first, a digest of its expert and its validation rows. A later
        ensemble copies the predictions whose keys it shares.
    experts, remembered, blocks : tuple of Artifact
        Each batch's `Expert`, its validation `Rows`, and its `AnswerBlock`.
    encoder : Encoder
        Encodes rows for the neighbour search.
    calibrated : bool
        If False, the combiner's normalised support is returned as the probabilities.
    """

    classes: np.ndarray
    spans: np.ndarray
    keys: tuple[str, ...]
    experts: tuple[Artifact, ...]
    remembered: tuple[Artifact, ...]
    blocks: tuple[Artifact, ...]
    encoder: Encoder
    combiner: str
    n_neighbors: int
    epsilon: float
    seed: int
    calibrated: bool = True

    def answers(self, table: Table) -> np.ndarray:
        """Return every expert's predicted class codes, with shape (n_rows, n_experts)."""
        answers = np.empty((len(table), len(self.experts)), dtype=np.int16)
        for column, (artifact, codes) in enumerate(zip(self.experts, self._codes, strict=True)):
            answers[:, column] = codes[artifact.get().outputs(table).argmax(axis=1)]
        return answers

    def dispute(self, table: Table, answers: np.ndarray, rows: np.ndarray) -> Dispute:
        """Return a combiner's input for some `rows` of the table."""
        settings = self.n_neighbors, self.epsilon, self.seed
        return Dispute(table.part(rows), answers[rows], self.validation, self.encoder, *settings)

    def best(self, table: Table) -> np.ndarray:
        return self._support(table, self.answers(table)).argmax(axis=1)

    def outputs(self, table: Table) -> np.ndarray:
        answers = self.answers(table)
        support = self._support(table, answers)
        if not self.calibrated:
            return support
        chances = self._track_record.chances(self.encoder.transform(table), answers)
        return with_winners(chances, support.argmax(axis=1))

    @cached_property
    def _track_record(self) -> TrackRecord:
        return TrackRecord.of(self.validation)

    def _support(self, table: Table, answers: np.ndarray) -> np.ndarray:
        proba = np.zeros((len(table), len(self.classes)))
        proba[np.arange(len(table)), answers[:, 0]] = 1
        if len(rows := np.flatnonzero(disputed(answers))):
            proba[rows] = COMBINERS[self.combiner](self.dispute(table, answers, rows)).proba()
        return proba

    def explain(self, table: Table) -> Explanation:
        answers = self.answers(table)
        dispute = self.dispute(table, answers, np.arange(len(table)))
        verdict, agreed = COMBINERS[self.combiner](dispute), ~disputed(answers)
        deciders = verdict.deciders | agreed[:, None]
        weights = deciders / deciders.sum(axis=1, keepdims=True)
        reasons = np.where(agreed, UNANIMOUS, verdict.reasons)
        return Explanation(weights, answers, dispute.local_precision, reasons)

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each batch in the validation set, followed by its total size."""
        return np.cumsum([0, *(len(artifact.get()) for artifact in self.remembered)])

    def own_answers(self) -> np.ndarray:
        """Join the blocks into a matrix of shape (n_remembered, n_experts)."""
        answers = np.empty((self.starts[-1], len(self.blocks)), dtype=np.int16)
        for batch, artifact in enumerate(self.blocks):
            block, (start, stop) = artifact.get(), self.starts[batch : batch + 2]
            fits = len(block.own) == stop and block.earlier.shape == (stop - start, batch)
            require(fits, "remembered answers do not fit their rows")
            answers[:stop, batch], answers[start:stop, :batch] = block.own, block.earlier
        return answers

    @cached_property
    def validation(self) -> ValidationSet:
        rows = Rows.concat([artifact.get() for artifact in self.remembered])
        return self.validation_of(rows, self.own_answers())

    def validation_of(self, rows: Rows, own_answers: np.ndarray) -> ValidationSet:
        answers = np.empty_like(own_answers)
        for column, (own, codes) in enumerate(zip(own_answers.T, self._codes, strict=True)):
            require(own.min() >= 0 and own.max() < len(codes), "a remembered answer is no class")
            answers[:, column] = codes[own]
        truth = rows.codes_in(self.classes).astype(np.int16)
        require(truth.min() >= 0, "a remembered row has no class")
        return ValidationSet(self.encoder.transform(rows.table), answers, truth, len(self.classes))

    @cached_property
    def _codes(self) -> list[np.ndarray]:
        return [class_positions(artifact.get().classes, self.classes) for artifact in self.experts]

    def learners(self) -> list[tuple[int, Artifact]]:
        return list(enumerate(self.experts))

    def artifacts(self) -> set[Artifact]:
        return {*self.experts, *self.remembered, *self.blocks}

    def check(self) -> None:
        """Validate a stored ensemble."""
        for artifacts, kind in (
            (self.experts, Expert),
            (self.remembered, Rows),
            (self.blocks, AnswerBlock),
        ):
            require(
                all(isinstance(artifact.get(), kind) for artifact in artifacts), "a misplaced part"
            )
        counts = {len(self.spans), len(self.keys), len(self.remembered), len(self.blocks)}
        require(self.experts and counts == {len(self.experts)}, "its parts differ in number")
        require(self.combiner in COMBINERS and self.n_neighbors >= 1, "its combiner is unknown")
        require(all(codes.min() >= 0 for codes in self._codes), "an expert has an unknown class")


def disputed(answers: np.ndarray) -> np.ndarray:
    """Mark the rows on which the experts do not all agree."""
    return (answers != answers[:, :1]).any(axis=1)
