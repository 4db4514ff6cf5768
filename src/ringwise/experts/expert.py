"""An expert: a learner frozen together with its own encoder and classes."""

from dataclasses import dataclass

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.learners import Learner
from ringwise.experts.rows import locate
from ringwise.experts.text.encoder import TextEncoder
from ringwise.tables.encodings.encoder import Encoder
from ringwise.tables.encodings.features import Features
from ringwise.tables.table import Table
from ringwise.tables.targets import n_outputs

_BLOCK_ROWS = 8_192


@dataclass(frozen=True, eq=False)
class HeldOut:
    """An expert's out-of-fold predictions for its training rows, in order of row key."""

    row_keys: np.ndarray
    outputs: np.ndarray

    def check(self) -> None:
        """Validate stored predictions."""
        fits = self.outputs.ndim == 2 and self.row_keys.shape == self.outputs.shape[:1]
        require(fits, "out-of-fold predictions are incomplete")


@dataclass(frozen=True, eq=False)
class Expert:
    """Predicts from raw rows, and never changes. A regression expert has no `classes`."""

    classes: np.ndarray
    encoder: Encoder | Features | TextEncoder
    learner: Learner

    def outputs(self, table: Table) -> np.ndarray:
        """Return a column of probabilities for each class, or one of regression predictions."""
        if len(table) <= _BLOCK_ROWS:
            return self.learner.outputs(self.encoder.transform(table, self.learner.input_dtype))
        starts = range(0, len(table), _BLOCK_ROWS)
        return np.concatenate([self.outputs(table.view(at, at + _BLOCK_ROWS)) for at in starts])

    def out_of_fold_outputs(
        self, table: Table, row_keys: np.ndarray, rows: np.ndarray, held_out: HeldOut
    ) -> np.ndarray:
        """Predict some `rows` of a table. Training rows get their out-of-fold predictions."""
        own, places = locate(row_keys[rows], held_out.row_keys)
        outputs = np.empty((len(rows), n_outputs(self.classes)))
        outputs[own] = held_out.outputs[places]
        if not own.all():
            outputs[~own] = self.outputs(table.part(rows[~own]))
        return outputs

    def check(self) -> None:
        """Validate a stored expert."""
        require(self.classes.ndim == 1, "an expert's classes are malformed")
        self.learner.check_fits(self.encoder.width, n_outputs(self.classes))
