"""The training set of an additive learner, with its link function and its loss."""

from dataclasses import dataclass, field, replace

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.rows import Rows
from ringwise.kernels.links import IDENTITY, LOG, LOGIT, expect
from ringwise.kernels.simd import padded
from ringwise.tables.encodings.features import Features
from ringwise.tables.targets import ClassTarget

_TINY = 1e-7
#: A target gets the log link if it is never negative and has this coefficient of variation.
_LEAST_VARIATION = 0.3


def in_lanes(array: np.ndarray) -> np.ndarray:
    """Copy an array, and pad its last axis with zeros to a whole number of SIMD lanes."""
    wide = np.zeros((*array.shape[:-1], padded(array.shape[-1])), array.dtype)
    wide[..., : array.shape[-1]] = array
    return wide


@dataclass(frozen=True)
class Link:
    """Turns raw scores of shape (n_outputs, n_rows) into predictions.

    `kind` is one of the constants of `kernels.links`. A regression target is learned as
    `(y - centre) / scale`, so that the same settings suit any unit.
    """

    kind: int
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def for_rows(cls, rows: Rows) -> "Link":
        """Choose the logit link for classes, and the log or the identity link for a regression."""
        if isinstance(rows.target, ClassTarget):
            return cls(LOGIT)
        mean = float(np.average(rows.y, weights=rows.weights))
        deviation = float(np.sqrt(np.average((rows.y - mean) ** 2, weights=rows.weights)))
        if rows.y.min() >= 0 and deviation > _LEAST_VARIATION * mean:
            return cls(LOG, 0.0, mean)
        return cls(IDENTITY, mean, deviation or 1.0)

    def targets(self, truth: np.ndarray) -> np.ndarray:
        """Scale and transpose the true outcomes for training. Two classes share one output."""
        outputs = (truth[:, 1:] if truth.shape[1] == 2 else truth).T
        scaled = (outputs - self.centre) / self.scale
        return np.ascontiguousarray(scaled.clip(0) if self.kind == LOG else scaled, np.float32)

    def means(self, scores: np.ndarray) -> np.ndarray:
        """Apply the inverse link function."""
        wide = in_lanes(scores)
        means = np.empty_like(wide)
        expect(wide, self.kind, means, np.empty_like(wide))
        return means[:, : scores.shape[1]]

    def outputs(self, scores: np.ndarray) -> np.ndarray:
        """Return probabilities of shape (n_rows, n_classes), or one column of predictions."""
        if self.kind != LOGIT:
            return self.centre + self.scale * self.means(scores).T.astype(np.float64)
        return self.means(np.vstack([0 * scores, scores]) if len(scores) == 1 else scores).T

    def scores(self, means: np.ndarray) -> np.ndarray:
        """Apply the link function. This is the inverse of `means`."""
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
    targets, offset : ndarray of shape (n_outputs, n_rows), float32
        A learner's scores are added to `offset`.
    weights : ndarray of shape (n_rows,), float32
    folds : ndarray of shape (n_rows,)
        The folds for target encoding. The rows of a batch are in one fold if there are enough
        batches.
    class_weight_offset : ndarray of shape (n_outputs, 1), float32
        The part of `offset` that stands in for the mean sample weight of each class.
    monotone : dict
        Maps the position in `X` of each constrained feature to 1 if the scores must not fall as it
        rises, or to -1 if they must not rise.
    """

    features: Features
    link: Link
    X: np.ndarray
    targets: np.ndarray
    offset: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    class_weight_offset: np.ndarray
    monotone: dict[int, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.weights)

    def directions(self, sources: np.ndarray) -> np.ndarray:
        """Return the monotone constraint of each of these features, or 0 if it has none."""
        return np.array([self.monotone.get(source, 0) for source in sources.tolist()], np.int64)

    def take(self, rows: np.ndarray) -> "TrainingSet":
        names = "X", "targets", "offset", "weights", "folds"
        return replace(self, **{name: getattr(self, name).take(rows, axis=-1) for name in names})

    def thinned(self, n_rows: int) -> "TrainingSet":
        """Return at most `n_rows` evenly spaced rows."""
        return self.take(np.arange(0, len(self), 1 + len(self) // n_rows))

    def shift(self, scores: np.ndarray) -> np.ndarray:
        """Return the intercepts that, added to `scores`, make the mean prediction unbiased."""
        shift, whole = np.zeros((len(scores), 1), np.float32), self.weights.sum() + 1
        # Adding half a row keeps the intercept of an absent class finite.
        wanted = ((self.targets * self.weights).sum(axis=1, keepdims=True) + 0.5) / whole
        for _ in range(3 if self.link.kind == LOGIT else 1):
            means = (self.link.means(scores + shift) * self.weights).sum(axis=1, keepdims=True)
            shift += self.link.scores(wanted) - self.link.scores((means + 0.5) / whole)
        return shift

    def shift_variance(self, scores: np.ndarray) -> np.ndarray:
        """Return the sampling variance of `shift`, by the sandwich estimator."""
        means = self.link.means(scores)
        slopes = {IDENTITY: np.ones_like(means), LOG: means, LOGIT: means * (1 - means)}
        squares = np.square((self.targets - means) * self.weights).sum(axis=1, keepdims=True)
        total = (slopes[self.link.kind] * self.weights).sum(axis=1, keepdims=True)
        return (squares + _TINY) / np.square(total + _TINY)

    def loss(self, scores: np.ndarray) -> float:
        """Return the summed loss after refitting the intercepts, which the update corrects."""
        losses = self.link.losses(scores + self.shift(scores), self.targets)
        return float((losses * self.weights).sum(dtype=np.float64))

    def dispersion(self, scores: np.ndarray) -> float:
        """Return the dispersion. `loss` divided by it is a negative log likelihood."""
        if self.link.kind == LOGIT:
            return 1.0
        means = self.link.means(scores + self.shift(scores))
        squares = np.square(means - self.targets) / (means + 0.01 if self.link.kind == LOG else 1)
        return float(np.average(squares[0], weights=self.weights))
