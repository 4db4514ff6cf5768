"""Networks with an embedding for each category, and a piecewise linear one for each number."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ringwise._parallel import map_threads
from ringwise.exceptions import require
from ringwise.experts.boosting.bins import central_range, check_lists, joined, sorted_sample
from ringwise.experts.boosting.training_set import TrainingSet
from ringwise.kernels.binning import to_places
from ringwise.kernels.embedding import FLOORS, LINEAR, UNITS, add_scores, train_group
from ringwise.kernels.rng import generator, permutation, random_bits
from ringwise.kernels.simd import aligned

_KNOTS = 8
#: A column with at most this many distinct values gets a knot at each of them.
_FEW_VALUES = 24


@dataclass(frozen=True)
class Schedule:
    """The training settings.

    Attributes
    ----------
    n_groups : int
        The number of small networks, which are trained separately and then averaged.
    rate, decay, initial_accumulator : float
        AdaGrad's learning rate, the weight decay, and AdaGrad's initial sum of squares.
    initial_scale : float
        The standard deviation of the initial weights.
    """

    n_groups: int
    epochs: int
    rate: float
    decay: float
    initial_accumulator: float
    initial_scale: float = 0.1


@dataclass(frozen=True, eq=False)
class Embedding:
    """A trained network.

    `inner` is the embedding table, and `outer` is the output layer. The other arrays map features
    to rows of that table, as `kernels.binning.to_places` describes.
    """

    sources: np.ndarray
    lines: np.ndarray
    starts: np.ndarray
    knots: np.ndarray
    scales: np.ndarray
    inner: np.ndarray
    outer: np.ndarray

    def inputs(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return to_places(X, self.sources, self.lines, self.starts, self.knots, self.scales)

    def add_scores(self, X: np.ndarray, scores: np.ndarray) -> None:
        add_scores(*self.inputs(X), self._aligned, self.outer, FLOORS, scores)

    def times(self, factor: float) -> "Embedding":
        return replace(self, outer=self.outer * np.float32(factor))

    @cached_property
    def _aligned(self) -> np.ndarray:
        inner = aligned(self.inner.shape)
        inner[:] = self.inner
        return inner

    def check_fits(self, n_inputs: int, n_outputs: int) -> None:
        check_lists(self.sources, n_inputs, self.starts, self.knots)
        n_numbers, lines, (n_lines, width) = len(self.scales), self.lines, self.inner.shape
        require(self.scales.dtype == np.float64 and self.scales.shape[1:] == (2,), "bad scales")
        require(lines.dtype == np.int64 and lines.shape == self.starts.shape, "a bad embedding")
        require(n_numbers <= min(lines[0], len(self.sources)), "an embedding is cut short")
        require(np.all(np.diff(lines) > 0) and lines[-1] < n_lines < 2**24, "a bad embedding")
        for j in range(n_numbers):
            knots = self.knots[self.starts[j] : self.starts[j + 1]]
            steps = np.diff(knots)
            fits = 2 <= len(knots) < min(lines[j + 1] - lines[j], 256)
            require(fits and np.all(np.isfinite(steps) & (steps > 0)), "an embedding has bad knots")
        require(self.inner.dtype == self.outer.dtype == np.float32, "an embedding is not float32")
        require(self.outer.shape == (n_outputs, width) and not width % UNITS, "a bad embedding")


def train_embedding(
    training: TrainingSet, schedule: Schedule, seed: int, n_jobs: int | None = None
) -> Embedding:
    """Train some small networks, and join them into one that gives the mean of their scores."""
    untrained = _untrained(training)
    dense, places = untrained.inputs(training.X)
    n_lines, n_outputs = untrained.lines[-1] + 1, len(training.targets)
    usage = np.bincount(places.astype(np.int32).ravel(), minlength=n_lines) / len(training)
    usage[: dense.shape[1]] = 1
    # A rare category starts with a small embedding, so that it has no effect until it is learned.
    scales = schedule.initial_scale * np.sqrt(3 * usage)[:, None] * (np.arange(UNITS) >= LINEAR)
    settings = schedule.rate, schedule.decay, schedule.initial_accumulator
    rows = training.targets, training.weights, training.offset, training.link.kind

    def train(group: int) -> tuple[np.ndarray, np.ndarray]:
        state = generator(seed * 64 + group)
        inner, outer = aligned((n_lines, UNITS)), aligned((n_outputs, UNITS))
        inner[:] = _uniform(state, inner.shape) * scales
        outer[:] = np.sign(_uniform(state, outer.shape)) / np.sqrt(UNITS)
        order = np.concatenate([permutation(state, len(training)) for _ in range(schedule.epochs)])
        train_group(dense, places, *rows, order, settings, inner, outer, FLOORS)
        return inner, outer / np.float32(schedule.n_groups)

    inners, outers = zip(*map_threads(train, range(schedule.n_groups), n_jobs), strict=True)
    return replace(untrained, inner=np.hstack(inners), outer=np.hstack(outers))


def _uniform(state: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Draw numbers from -1 to 1."""
    return random_bits(state, int(np.prod(shape))).reshape(shape).view(np.int64) * 2.0**-63


def _untrained(training: TrainingSet) -> Embedding:
    """Assign rows of the embedding table to each feature.

    A date that advances with the batches is left out, because the network would memorise its days.
    So is a monotone feature, because the network could not honour its constraint.
    """
    features = training.features
    numbers = np.setdiff1d(np.flatnonzero(~features.is_time_index), list(training.monotone))
    samples = [sorted_sample(training.X[source]) for source in numbers]
    knots = list(map(_knots, samples))
    texts = [j for j in range(features.n_numbers, features.width) if j not in training.monotone]
    sizes = [len(numbers), *(len(own) + 1 for own in knots), *map(features.n_codes, texts)]
    return Embedding(
        np.array([*numbers, *texts], dtype=np.int64),
        np.cumsum(sizes, dtype=np.int64),
        *joined([*knots, *[np.empty(0)] * len(texts)]),
        np.array(list(map(_scale, samples)), dtype=np.float64).reshape(-1, 2),
        *np.empty((2, 0, 0), np.float32),
    )


def _knots(ordered: np.ndarray) -> np.ndarray:
    knots = np.unique(ordered.clip(-1e300, 1e300))
    if len(knots) > _FEW_VALUES:
        ranks = np.linspace(0.005, 0.995, _KNOTS) * len(ordered)
        inner = np.unique(ordered[ranks.astype(np.intp)].clip(-1e300, 1e300))
        knots = inner if len(inner) > 1 else knots[[0, -1]]
    return knots if len(knots) > 1 else np.array([0.0, 1.0])


def _scale(ordered: np.ndarray) -> tuple[float, float]:
    """Return the mean and the inverse standard deviation, with extreme values clipped."""
    if not len(ordered) or ordered[0] == ordered[-1]:
        return 0.0, 0.0
    low, high = central_range(ordered)
    trimmed = ordered.clip(low, high) if low < high else ordered
    unit = np.abs(trimmed).max()  # keeps the squares of huge numbers finite
    return unit * (trimmed / unit).mean(), 1 / max(unit * (trimmed / unit).std(), 1e-300)
