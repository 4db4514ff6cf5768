"""Attributing an adaptive ensemble's predictions to columns, through its members' structure.

Each member keeps the weight that it has at the explained row. The part of the prediction that
comes from a change in the weights is therefore left unexplained.
"""

import numpy as np

from ringwise.ensembles.adaptive.ensemble import AdaptiveEnsemble, Member
from ringwise.ensembles.adaptive.output import ClassOutput
from ringwise.experts.boosting.stack import Additive
from ringwise.experts.expert import Expert
from ringwise.experts.text.encoder import TextEncoder
from ringwise.inspection.effects.learners import (
    learner_effects,
    paired,
    part_effects,
    summed_by,
    through_class_weights,
    through_link,
)
from ringwise.kernels.simd import LANES
from ringwise.tables.encodings.encoder import Encoder
from ringwise.tables.encodings.features import Features
from ringwise.tables.table import Table
from ringwise.tables.targets import n_outputs, output_columns


def structural_effects(
    ensemble: AdaptiveEnsemble, references: Table, table: Table, explained: np.ndarray
) -> np.ndarray:
    """Return effects with the shape of `table`, on the output `explained[i]` for row i.

    A row gets NaN if one of its members has no rule in `learners.py`.
    """
    both, weights = Table.concat([references, table]), ensemble.weights(table)
    own_sums = np.zeros((len(table), n_outputs(ensemble.classes)))
    reference_sums, used = np.zeros((*own_sums.shape, LANES)), []
    for member, weight in zip(ensemble.members, weights.T, strict=True):
        if len(rows := np.flatnonzero(weight)):
            part = both.part(np.append(np.arange(LANES), LANES + rows))
            cells = np.ix_(rows, output_columns(member.expert.get().classes, ensemble.classes))
            outputs, factors = member.outputs(part), weight[rows, None, None]
            own, others = paired(outputs)
            own_sums[cells] += (factors * own)[:, :, 0]
            reference_sums[cells] += factors * others
            used.append((member, part, outputs, cells, factors))
    gains = _through_output(ensemble, weights, own_sums, reference_sums, explained) / LANES
    effects = np.zeros(table.values.shape)
    if (exposure := ensemble.constraints.exposure) is not None:
        # The Shapley value of each factor in a product is its change times the other's mean.
        own, others = paired(ensemble.constraints.exposures(both)[:, None])
        sums = np.dstack([own_sums, reference_sums]).T.swapaxes(1, 2)
        rates = np.dstack([ensemble.output.outputs(each, weights) for each in sums])
        changes = (own - others) * (rates[:, :, :1] + rates[:, :, 1:]) / 2
        effects[:, exposure], gains = changes.mean(axis=(1, 2)), gains * (own + others) / 2
    for member, part, outputs, cells, factors in used:
        effects[cells[0][:, 0]] += _member_effects(member, part, outputs, factors * gains[cells])
    return effects


def _through_output(
    ensemble: AdaptiveEnsemble,
    weights: np.ndarray,
    own_sums: np.ndarray,
    reference_sums: np.ndarray,
    explained: np.ndarray,
) -> np.ndarray:
    """Return the gains on the members' weighted sum, for the explained output."""
    output = ensemble.output
    own = output.outputs(own_sums, weights)[:, :, None]
    if isinstance(output, ClassOutput):
        wanted = np.eye(own.shape[1])[explained, :, None]
        references = output.smoothed(reference_sums.swapaxes(1, 2)).swapaxes(1, 2)
        return through_class_weights(output.class_weights, own, references, wanted)
    # Where the two sums are equal, the secant is taken over a short interval instead.
    shortest = 1e-9 * np.abs(own_sums) + 1e-300
    runs = reference_sums[:, 0] - own_sums
    runs = np.where(np.abs(runs) < shortest, shortest, runs)
    others = np.hstack([output.outputs(own_sums + run[:, None], weights) for run in runs.T])
    return (others[:, None] - own) / runs[:, None]


def _member_effects(
    member: Member, table: Table, outputs: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    expert = member.expert.get()
    if not isinstance(expert.learner, Additive):
        X = expert.encoder.transform(table, expert.learner.input_dtype)
        return _by_column(expert.encoder, learner_effects(expert.learner, X, gains))
    by_score = through_link(expert.learner.link, outputs, gains)
    effects = _score_effects(expert, table, by_score)
    if member.update:
        effects += _score_effects(member.update.get(), table, by_score * member.update_share)
    return effects


def _score_effects(expert: Expert, table: Table, gains: np.ndarray) -> np.ndarray:
    assert isinstance(expert.learner, Additive)
    X = expert.encoder.transform(table, np.float64)
    each = (part_effects(part, X, gains) for part in expert.learner.parts)
    return _by_column(expert.encoder, sum(each, np.zeros((len(gains), len(X)))))


def _by_column(encoder: Encoder | Features | TextEncoder, effects: np.ndarray) -> np.ndarray:
    """Add up the effects of encoded inputs by the column that they were made from.

    A date gets the effects of its weekday, month and time, and half those of its differences.
    """
    if isinstance(encoder, TextEncoder):
        sources = encoder.source_columns
        return summed_by(sources, _by_column(encoder.encoder, effects), sources.max() + 1)
    n_columns, dates, inputs = encoder.n_columns, encoder.dates, _input_columns(encoder)
    singles = np.concatenate([np.arange(n_columns), dates, dates, dates])
    sources = np.vstack([np.column_stack([singles, singles]), encoder.pairs])[inputs]
    halves = effects[:, : len(inputs)] / 2
    return summed_by(sources[:, 0], halves, n_columns) + summed_by(sources[:, 1], halves, n_columns)


def _input_columns(encoder: Encoder | Features) -> np.ndarray:
    """For each encoded input, return its column in the result of `with_calendar`."""
    if isinstance(encoder, Features):
        return encoder.columns
    categories = [np.full(code.width, code.column) for code in encoder.categories]
    return np.concatenate([encoder.columns, encoder.flagged, *categories])
