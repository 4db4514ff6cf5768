"""Looking inside a fitted model, for reports and experiments."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from ringwise.ensembles.builder import Builder, Span, batch_key
from ringwise.ensembles.adaptive.evidence import Member
from ringwise.estimators.base import IncrementalEstimator, model_of
from ringwise.estimators.modular_classifier import ModularClassifier
from ringwise.ensembles.modular.combiners import COMBINERS
from ringwise.ensembles.modular.ensemble import ModularEnsemble, disputed
from ringwise.tables.cells import as_text
from ringwise.tables.labels import class_positions
from ringwise.tables.table import Table

_SAMPLE_ROWS = 500


def class_counts(model: IncrementalEstimator) -> pl.DataFrame:
    """Return a line per batch and class that it holds: `batch`, `class` (as text) and `rows`."""
    lines = [
        (info.name, as_text(label), count)
        for info in model_of(model).log.filled
        for label, count in zip(info.classes.tolist(), info.counts.tolist(), strict=True)
    ]
    return pl.DataFrame(lines, schema=["batch", "class", "rows"], orient="row")


def expert_accuracy(model: IncrementalEstimator) -> pl.DataFrame:
    """Score each expert on a sample of each batch, by held-out answers on the rows it learned.

    The columns are `expert` (a label), `batch` and `accuracy`; for amounts that is R². The long-run
    expert has held-out answers only for its newest batch, so its other figures flatter it.
    """
    state = model_of(model).whole()
    builder = Builder(state.cache, state.schema.kinds, state.seed, model.n_jobs)
    ensemble, lines = state.ensemble, []
    owners = getattr(ensemble, "owners", range(state.n_experts))
    keys = {id(artifact): key for key, artifact in state.cache.artifacts.items()}
    members = []
    for artifact in cast(ModularEnsemble, ensemble).experts:
        key = keys[id(artifact)].replace("expert", "held-out")
        members.append(Member(artifact.get(), held_out=builder.cache.get(key)))
    for position, info in zip(state.log.held_positions, state.log.held, strict=True):
        rows = builder.sample(Span(state.log, position, position + 1), _SAMPLE_ROWS)
        proba = np.zeros((state.n_experts, len(rows), len(state.classes)))
        for owner, member in zip(owners, members, strict=True):
            proba[owner][:, class_positions(member.expert.classes, state.classes)] += member.proba(
                rows
            )
        for names, own in zip(
            state.expert_batches(), proba / np.bincount(owners)[:, None, None], strict=True
        ):
            scores = state.task.scores(state.task.answers(rows.target, state.classes, own), None)
            lines.append((_label(names), info.name, scores[state.task.leading[1]]))
    return pl.DataFrame(lines, schema=["expert", "batch", "accuracy"], orient="row")


def _label(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"


def batch_weights(model: IncrementalEstimator) -> pl.DataFrame:
    """Return each `batch`'s `weight` in deciding rows like the newest batch's.

    An expert's weight is shared among its batches by their rows.
    """
    state = model_of(model).whole()
    rows = state.cache[batch_key(state.log.held[-1])].sample(_SAMPLE_ROWS)
    weights = dict.fromkeys(model.batches_, 0.0)
    by_expert = state.ensemble.explain(rows.table).weights.mean(axis=0)
    for (start, stop), weight in zip(state.ensemble.spans, by_expert, strict=True):
        span = Span(state.log, start, stop)
        for info in span.batches:
            weights[info.name] += weight * info.n_learned / span.n_rows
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
    state = model_of(model)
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
