"""How each kind of learner attributes its outputs to its encoded inputs.

This is the chain rule with finite differences, as in DeepSHAP (Chen, Lundberg and Lee, 2022). In
every `X` here, the first `LANES` rows are the references. `gains`, of shape (n_other_rows,
n_outputs, LANES), weights the difference of each output between a row and each reference. A rule
returns effects of shape (n_other_rows, n_inputs) that add up to the sum of those weighted
differences. A class without a rule gets NaN, and the model-agnostic method then takes over.
"""

from functools import singledispatch

import numpy as np

from ringwise.experts.boosting.embedding import Embedding
from ringwise.experts.boosting.linear import LinearTerm
from ringwise.experts.boosting.training_set import Link
from ringwise.experts.boosting.trees import Trees
from ringwise.experts.forest import Forest
from ringwise.experts.learners import Constant, Linear, Networks
from ringwise.experts.text.update import TextCorrection
from ringwise.experts.weighing import Reweighted
from ringwise.kernels.embedding import FLOORS, UNITS
from ringwise.kernels.links import IDENTITY, LOG
from ringwise.kernels.shapley import (
    Layers,
    add_forest_effects,
    add_network_effects,
    add_tree_effects,
)
from ringwise.kernels.simd import LANES, padded
from ringwise.neural.training import Network

#: Networks round probabilities below 1e-9 to 0, which has no logarithm. This stands in for them.
_TINY = 1e-12


def paired(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split outputs into those of the rows and of the references, to broadcast against gains."""
    outputs = outputs.astype(np.float64)
    return outputs[LANES:, :, None], outputs[:LANES].T


def summed_by(groups: np.ndarray, effects: np.ndarray, n_groups: int) -> np.ndarray:
    """Add column j of `effects` to column `groups[j]` of the result."""
    cells = np.arange(len(effects))[:, None] * n_groups + groups
    sums = np.bincount(cells.ravel(), effects.ravel(), len(effects) * n_groups)
    return sums.astype(np.float64).reshape(len(effects), n_groups)


def through_link(link: Link, outputs: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Turn gains on `outputs` into gains on the raw scores that `link` made them from."""
    if link.kind == IDENTITY:
        return gains * link.scale
    if link.kind == LOG:
        return gains * link.scale * _logarithmic_means((outputs - link.centre) / link.scale)
    by_class = _through_softmax(outputs, gains)
    return by_class[:, 1:] if outputs.shape[1] == 2 else by_class


def through_class_weights(
    factors: np.ndarray, after: np.ndarray, before: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """Pass gains back through multiplying probabilities by `factors` and normalising them.

    `after` holds the rows' final probabilities, and `before` the references' original ones.
    """
    factors = factors[:, None]
    totals = np.sum(factors * before, axis=-2, keepdims=True)
    return factors * (gains - np.sum(gains * after, axis=1, keepdims=True)) / (totals + 1e-300)


def _logarithmic_means(outputs: np.ndarray) -> np.ndarray:
    """Return (a - b) / (log a - log b): the secant slope of exp between a row and a reference."""
    a, b = paired(np.where(outputs > 0, outputs, _TINY))
    gap = np.log(a) - np.log(b)
    return np.divide(a - b, gap, out=(a + b) / 2, where=np.abs(gap) > 1e-5)


def _through_softmax(proba: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Apply softmax's Jacobian. With logarithmic means it is exact for finite differences."""
    means = _logarithmic_means(proba)
    average = np.sum(means * gains, axis=1, keepdims=True) / means.sum(axis=1, keepdims=True)
    return means * (gains - average)


@singledispatch
def part_effects(part: object, X: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Attribute the raw scores of one part of an `Additive`. `X` has shape (n_inputs, n_rows)."""
    return np.full((len(gains), len(X)), np.nan)


@part_effects.register
def _(part: Trees, X: np.ndarray, gains: np.ndarray) -> np.ndarray:
    effects, arrays = np.zeros((len(gains), len(X))), (part.bins.sources, part.splits, part.values)
    add_tree_effects(part.bins.of(X), *arrays, gains, effects)
    return effects


@part_effects.register
def _(part: Embedding, X: np.ndarray, gains: np.ndarray) -> np.ndarray:
    dense, places = part.inputs(X)
    below, fractions = np.divmod(places, 1)
    own = np.broadcast_to(np.arange(dense.shape[1]), dense.shape)
    inputs = np.hstack([own, below, below + (fractions > 0)]).astype(np.int64)
    values = np.hstack([dense, 1 - fractions, fractions])
    layers = Layers(part.inner, part.outer, np.tile(FLOORS, part.inner.shape[1] // UNITS))
    features = np.append(part.sources, len(X))  # the bias comes last
    features = np.concatenate([features[: dense.shape[1]], features, features])
    return summed_by(features, _network_effects(inputs, values, layers, gains), len(X) + 1)[:, :-1]


@part_effects.register
def _(part: TextCorrection, X: np.ndarray, gains: np.ndarray) -> np.ndarray:
    own, others = paired(X[part.lines].T)
    return summed_by(part.lines, part.factor * np.sum(gains * (own - others), axis=2), len(X))


@part_effects.register
def _(part: LinearTerm, X: np.ndarray, gains: np.ndarray) -> np.ndarray:
    own, others = paired(part.inputs(X).T * part.coefficients)
    return summed_by(part.sources, np.sum(gains * (own - others), axis=2), len(X))


@singledispatch
def learner_effects(learner: object, X: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Attribute a learner's class probabilities. `X` has shape (n_rows, n_inputs)."""
    return np.full((len(gains), X.shape[1]), np.nan)


@learner_effects.register
def _(learner: Constant, X: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return np.zeros((len(gains), X.shape[1]))


@learner_effects.register
def _(learner: Forest, X: np.ndarray, gains: np.ndarray) -> np.ndarray:
    effects = np.zeros((len(gains), X.shape[1]))
    arrays = learner.roots, learner.splits, learner.leaves
    add_forest_effects(X[LANES:], X[:LANES].T.copy(), *arrays, _floats(gains), effects)
    return effects


@learner_effects.register
def _(learner: Networks, X: np.ndarray, gains: np.ndarray) -> np.ndarray:
    each = (learner_effects(member, X, gains) for member in learner.members)
    return sum(each, np.zeros(())) / len(learner.members)


@learner_effects.register
def _(learner: Network, X: np.ndarray, gains: np.ndarray) -> np.ndarray:
    outer = _padded(learner.outer[:-1, : learner.n_classes].T)
    layers = Layers(learner.inner, outer, np.zeros(outer.shape[1] * learner.relu, np.float32))
    with_bias = np.pad(X, ((0, 0), (0, 1)), constant_values=1)
    inputs = np.tile(np.arange(with_bias.shape[1]), (len(X), 1))
    by_score = _through_softmax(learner.proba(X), gains)
    return _network_effects(inputs, with_bias, layers, by_score)[:, :-1]


@learner_effects.register
def _(learner: Linear, X: np.ndarray, gains: np.ndarray) -> np.ndarray:
    by_score = _through_softmax(learner.outputs(X), gains)
    effects = np.zeros((len(gains), X.shape[1]))
    for k, reference in enumerate(X[:LANES]):
        slopes = sum(by_score[:, c, k, None] * own for c, own in enumerate(learner.weights.T))
        effects += slopes * (X[LANES:] - reference)
    return effects


@learner_effects.register
def _(learner: Reweighted, X: np.ndarray, gains: np.ndarray) -> np.ndarray:
    effects, factors = np.zeros((len(gains), X.shape[1])), learner.factors
    for part in learner.parts:
        own, others = paired(part.outputs(X))
        after = own * factors[:, None] / np.sum(own * factors[:, None], axis=1, keepdims=True)
        effects += learner_effects(part, X, through_class_weights(factors, after, others, gains))
    return effects / len(learner.parts)


def _network_effects(
    inputs: np.ndarray, values: np.ndarray, layers: Layers, gains: np.ndarray
) -> np.ndarray:
    effects = np.zeros((len(gains), inputs.shape[1]))
    add_network_effects(
        np.ascontiguousarray(inputs), _floats(values), layers, _floats(gains), effects
    )
    return effects


def _padded(matrix: np.ndarray) -> np.ndarray:
    return _floats(np.pad(matrix, ((0, 0), (0, padded(matrix.shape[1]) - matrix.shape[1]))))


def _floats(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, np.float32)
