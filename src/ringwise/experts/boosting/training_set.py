"""What an additive learner is trained on, and the loss that it lowers."""

from dataclasses import dataclass, replace

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.rows import Rows
from ringwise.kernels.links import IDENTITY, LOG, LOGIT, expect
from ringwise.kernels.simd import padded
from ringwise.tables.encodings.features import Features
from ringwise.tables.targets import ClassTarget

_TINY = 1e-7
_LEAST_VARIATION = 0.3


def in_lanes(lines: np.ndarray) -> np.ndarray:
    """Copy an array, with zeros after each line up to a whole number of lanes."""
    wide = np.zeros((*lines.shape[:-1], padded(lines.shape[-1])), lines.dtype)
    wide[..., : lines.shape[-1]] = lines
    return wide


@dataclass(frozen=True)
class Link:
    """How scores, with a line per output, stand for answers. `kind` is one of `kernels.links`.

    An amount is `centre + scale *` the expected value, so that learners see it near unit size.
    """

    kind: int
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def for_rows(cls, rows: Rows) -> "Link":
        """Choose a link. Amounts that are never negative and vary widely are taken to multiply."""
        if isinstance(rows.target, ClassTarget):
            return cls(LOGIT)
        mean = float(np.average(rows.y, weights=rows.weights))
        spread = float(np.sqrt(np.average((rows.y - mean) ** 2, weights=rows.weights)))
        if rows.y.min() >= 0 and spread > _LEAST_VARIATION * mean:
            return cls(LOG, 0.0, mean)
        return cls(IDENTITY, mean, spread or 1.0)

    def targets(self, truth: np.ndarray) -> np.ndarray:
        """Undo `outputs` as far as the expected values. Two classes have one output."""
        lines = (truth[:, 1:] if truth.shape[1] == 2 else truth).T
        scaled = (lines - self.centre) / self.scale
        return np.ascontiguousarray(scaled.clip(0) if self.kind == LOG else scaled, np.float32)

    def means(self, scores: np.ndarray) -> np.ndarray:
        """Return the expected targets."""
        wide = in_lanes(scores)
        means = np.empty_like(wide)
        expect(wide, self.kind, means, np.empty_like(wide))
        return means[:, : scores.shape[1]]

    def outputs(self, scores: np.ndarray) -> np.ndarray:
        """Return a line per row: its probabilities, or its one amount."""
        if self.kind != LOGIT:
            return self.centre + self.scale * self.means(scores).T.astype(np.float64)
        return self.means(np.vstack([0 * scores, scores]) if len(scores) == 1 else scores).T

    def scores(self, means: np.ndarray) -> np.ndarray:
        """Undo `means`."""
        if self.kind == IDENTITY:
            return means
        odds = (
            means / np.maximum(1 - means, _TINY)
            if self.kind == LOGIT and len(means) == 1
            else means
        )
        return np.log(np.maximum(odds, _TINY))

    def losses(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return each row's loss, up to a constant."""
        means = self.means(scores)
        if self.kind == IDENTITY:
            return np.square(means - targets)[0] / 2
        if self.kind == LOG:
            return (means - targets * scores)[0]
        given = (means * targets).sum(axis=0) if len(means) > 1 else 1 - np.abs(means - targets)[0]
        return -np.log(given + _TINY)

    def check(self) -> None:
        """Validate a stored link."""
        require(self.kind in (LOGIT, IDENTITY, LOG), "an expert has an unknown link")


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Encoded training rows. The rows are on the last axis of each array.

    Attributes
    ----------
    X : ndarray of shape (features.width, n_rows)
    targets, starts : ndarray of shape (n_outputs, n_rows), float32
        A learner's scores are added to `offset`.
    weights : ndarray of shape (n_rows,), float32
    folds : ndarray of shape (n_rows,)
        Small whole numbers. Rows that may share a fate, as those of a batch do, have the same.
    tilt : ndarray of shape (n_outputs, 1), float32
        How much higher scores are among these rows, as they are weighted, than they truly are. It
        is part of `offset`.
    """

    features: Features
    link: Link
    X: np.ndarray
    targets: np.ndarray
    offset: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    class_weight_offset: np.ndarray

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: np.ndarray) -> "TrainingSet":
        names = "X", "targets", "offset", "weights", "folds"
        return replace(self, **{name: getattr(self, name).take(rows, axis=-1) for name in names})

    def shift(self, scores: np.ndarray) -> np.ndarray:
        """Return the constant for each output that, added to `scores`, fits their mean."""
        shift, whole = np.zeros((len(scores), 1), np.float32), self.weights.sum() + 1
        # Half a row of each kind keeps a class that is absent from pulling without end.
        wanted = ((self.targets * self.weights).sum(axis=1, keepdims=True) + 0.5) / whole
        for _ in range(3 if self.link.kind == LOGIT else 1):
            means = (self.link.means(scores + shift) * self.weights).sum(axis=1, keepdims=True)
            shift += self.link.scores(wanted) - self.link.scores((means + 0.5) / whole)
        return shift

    def loss(self, scores: np.ndarray) -> float:
        """Return the summed loss, forgiving a wrong level: that moves, and is mended elsewhere."""
        losses = self.link.losses(scores + self.shift(scores), self.targets)
        return float((losses * self.weights).sum(dtype=np.float64))

    def dispersion(self, scores: np.ndarray) -> float:
        """Return what `loss` must be divided by to be a log likelihood."""
        if self.link.kind == LOGIT:
            return 1.0
        means = self.link.means(scores + self.shift(scores))
        squares = np.square(means - self.targets) / (means + 0.01 if self.link.kind == LOG else 1)
        return float(squares.mean())
