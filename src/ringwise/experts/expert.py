"""An expert: a learner frozen together with its own encoder and classes."""

from dataclasses import dataclass

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.learners import Learner
from ringwise.experts.rows import locate
from ringwise.tables.encodings.encoder import Encoder
from ringwise.tables.encodings.features import Features
from ringwise.tables.table import Table

_BLOCK_ROWS = 8_192


@dataclass(frozen=True, eq=False)
class HeldOut:
    """An expert's probabilities for its own rows, from parts of it that did not learn them."""

    ids: np.ndarray
    proba: np.ndarray

    def check(self) -> None:
        """Validate stored answers."""
        require(self.proba.ndim == 2 and self.ids.shape == self.proba.shape[:1], "lost answers")


@dataclass(frozen=True, eq=False)
class Expert:
    """Answers for raw rows. Nothing learned later changes them."""

    classes: np.ndarray
    encoder: Encoder | Features
    learner: Learner

    def proba(self, table: Table) -> np.ndarray:
        """Return probabilities of shape (n_rows, len(classes))."""
        if len(table) <= _BLOCK_ROWS:
            return self.learner.proba(self.encoder.transform(table, self.learner.input_dtype))
        starts = range(0, len(table), _BLOCK_ROWS)
        return np.concatenate([self.proba(table.view(at, at + _BLOCK_ROWS)) for at in starts])

    def out_of_fold_proba(
        self, table: Table, ids: np.ndarray, rows: np.ndarray, held_out: HeldOut
    ) -> np.ndarray:
        """Return probabilities for some `rows` of a table, held-out ones for those it learned."""
        own, places = locate(ids[rows], held_out.ids)
        proba = np.empty((len(rows), len(self.classes)))
        proba[own] = held_out.proba[places]
        if not own.all():
            proba[~own] = self.proba(table.part(rows[~own]))
        return proba

    def check(self) -> None:
        """Validate a stored expert."""
        require(self.classes.ndim == 1 and len(self.classes), "an expert has no classes")
        self.learner.check_fits(self.encoder.width, len(self.classes))
