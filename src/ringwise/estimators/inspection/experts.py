"""Looking inside a fitted model, for reports and experiments."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from ringwise.batches.builder import Builder, Span, batch_key
from ringwise.estimators.base import IncrementalClassifier, fitted_state, trainer_of
from ringwise.estimators.modular.classifier import ModularClassifier
from ringwise.estimators.modular.combiners import COMBINERS
from ringwise.estimators.modular.ensemble import ModularEnsemble, disputed
from ringwise.tables.cells import as_text
from ringwise.tables.labels import class_positions
from ringwise.tables.table import Table

_SAMPLE_ROWS = 500


def class_counts(model: IncrementalClassifier) -> pl.DataFrame:
    """Return a line per batch and class that it holds: `batch`, `class` (as text) and `rows`."""
    lines = [
        (info.name, as_text(label), count)
        for info in fitted_state(model).log.filled
        for label, count in zip(info.classes.tolist(), info.counts.tolist(), strict=True)
    ]
    return pl.DataFrame(lines, schema=["batch", "class", "rows"], orient="row")


def expert_accuracy(model: IncrementalClassifier) -> pl.DataFrame:
    """Score each expert on a sample of each batch, by held-out answers on the rows it learned.

    The columns are `expert` (a label), `batch` and `accuracy`.
    """
    state = fitted_state(model).whole()
    specs = trainer_of(model).specs(state.log)
    builder = Builder(state.cache, state.schema.kinds, state.seed, model.n_jobs)
    builder.train(specs)
    members = [(builder.cache[spec.key], builder.cache[spec.held_out_key]) for spec in specs]
    size, lines = len(members) // state.n_experts, []
    labels = [_label(names) for names in state.expert_batches()]
    for position, info in zip(state.log.held_positions, state.log.held, strict=True):
        rows = builder.sample(Span(state.log, position, position + 1), _SAMPLE_ROWS)
        every, truth = np.arange(len(rows)), rows.codes_in(state.classes)
        for number, label in enumerate(labels):
            proba = np.zeros((len(rows), len(state.classes)))
            for expert, held_out in members[number * size : (number + 1) * size]:
                columns = class_positions(expert.classes, state.classes)
                proba[:, columns] += expert.out_of_fold_proba(rows.table, rows.ids, every, held_out)
            lines.append((label, info.name, float(np.mean(proba.argmax(axis=1) == truth))))
    return pl.DataFrame(lines, schema=["expert", "batch", "accuracy"], orient="row")


def _label(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"


def batch_weights(model: IncrementalClassifier) -> pl.DataFrame:
    """Return each `batch`'s `weight` in deciding rows like the newest batch's.

    An expert's weight is shared among its batches by their rows.
    """
    state = fitted_state(model).whole()
    rows = state.cache[batch_key(state.log.held[-1])].sample(_SAMPLE_ROWS)
    weights = dict.fromkeys(model.batches_, 0.0)
    by_expert = state.ensemble.explain(rows.table).weights.mean(axis=0)
    for (start, stop), weight in zip(state.ensemble.spans, by_expert, strict=True):
        span = Span(state.log, start, stop)
        for info in span.batches:
            weights[info.name] += weight * info.n_rows / span.n_rows
    return pl.DataFrame({"batch": list(weights), "weight": list(weights.values())})


class CombinerAnswers(NamedTuple):
    """Labels from each expert, with shape (n_rows, n_experts), and from each combiner.

    `n_selected` is the size of BoD's set of experts; all of them where none is `disputed`.
    """

    experts: np.ndarray
    combined: dict[str, np.ndarray]
    disputed: np.ndarray
    n_selected: np.ndarray


def combiner_answers(
    model: ModularClassifier, X: Any, n_neighbors: int | None = None
) -> CombinerAnswers:
    """Answer with every combiner at once, sharing the experts' answers and the neighbours."""
    state = fitted_state(model)
    ensemble = cast(ModularEnsemble, state.ensemble)

    def answer(table: Table) -> np.ndarray:
        answers = ensemble.answers(table)
        rows = np.flatnonzero(disputed(answers))
        decided = np.repeat(answers[:, :1], len(COMBINERS) + 1, axis=1)
        decided[:, -1] = len(ensemble.experts)
        if len(rows):
            dispute = ensemble.dispute(table, answers, rows)
            dispute = replace(dispute, n_neighbors=n_neighbors or ensemble.n_neighbors)
            winners = [combine(dispute).winners for combine in COMBINERS.values()]
            decided[rows] = np.column_stack([*winners, dispute.selected.sum(axis=1)])
        return np.hstack([answers, decided])

    blocks = list(state.map_blocks(answer, X, model.n_jobs))
    answers, winners, sizes = np.hsplit(np.concatenate(blocks), [len(ensemble.experts), -1])
    combined = dict(zip(COMBINERS, state.classes[winners.T], strict=True))
    return CombinerAnswers(state.classes[answers], combined, disputed(answers), sizes[:, 0])
