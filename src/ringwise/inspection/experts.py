"""Views of a model's experts: which of them decide a row, and how well each does."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from ringwise.ensembles.adaptive.evidence import Predictor
from ringwise.ensembles.base import REASONS
from ringwise.ensembles.builder import Span, held_out_key
from ringwise.ensembles.modular.combiners import COMBINERS
from ringwise.ensembles.modular.ensemble import ModularEnsemble, disputed
from ringwise.model.model import Model
from ringwise.tables.cells import as_text
from ringwise.tables.table import Table
from ringwise.tables.targets import output_columns

_SAMPLE_ROWS = 500


def explain(
    model: Model, X: Any, n_jobs: int | None = -1, owner: str = "the model"
) -> pl.DataFrame:
    """Return a line for each row and each expert with a weight there, the heaviest expert first."""
    names = pl.Series(model.expert_batches(), dtype=pl.List(pl.String))
    reasons = pl.Series(REASONS)
    frames, start = [], 0
    for block in model.map_blocks(model.ensemble.explain, X, n_jobs, owner):
        rows, experts = np.nonzero(block.weights)
        order = np.lexsort((-experts, -block.weights[rows, experts], rows))
        cells = rows, experts = rows[order], experts[order]
        own = model.task.explained(model.classes, block.answers[cells], block.local_accuracy[cells])
        columns = {
            "row": rows + start,
            "batches": names.gather(experts),
            "weight": block.weights[cells],
            **own,
            "reason": reasons.gather(block.reasons[rows]),
        }
        frames.append(pl.DataFrame(columns, nan_to_null=True))
        start += len(block.weights)
    return pl.concat(frames)


def class_counts(model: Model) -> pl.DataFrame:
    """Return a line for each batch and class: `batch`, `class` (as text) and `rows`."""
    lines = [
        (info.name, as_text(label), count)
        for info in model.log.learned.filled
        for label, count in zip(info.classes.tolist(), info.counts.tolist(), strict=True)
    ]
    return pl.DataFrame(lines, schema=["batch", "class", "rows"], orient="row")


def expert_accuracy(model: Model) -> pl.DataFrame:
    """Score each expert on a sample of each batch. Its training rows are predicted out of fold.

    The columns are `expert` (a label), `batch` and `accuracy`, which for regression is R². The
    long-run expert has out-of-fold predictions only for its newest batch, so its scores on the
    older batches are in sample, and too high.
    """
    keys = {artifact: key for key, artifact in model.whole().cache.artifacts.items()}
    spans, artifacts = zip(*model.ensemble.learners(), strict=True)
    predictors = [
        Predictor(each.get(), held_out=model.cache.get(held_out_key(keys[each])))
        for each in artifacts
    ]
    task, classes, lines = model.task, model.classes, []
    for info in model.log.learned.held:
        rows = model.rows(info).sample(_SAMPLE_ROWS)
        sums = np.zeros((model.n_experts, len(rows), model.n_outputs))
        for span, predictor in zip(spans, predictors, strict=True):
            sums[span][:, output_columns(predictor.expert.classes, classes)] += predictor.outputs(
                rows
            )
        means = sums / np.bincount(spans)[:, None, None]
        for names, outputs in zip(model.expert_batches(), means, strict=True):
            scores = task.scores(task.paired(rows.target, classes, outputs), None)
            lines.append((_label(names), info.name, scores[task.leading[1]]))
    return pl.DataFrame(lines, schema=["expert", "batch", "accuracy"], orient="row")


def _label(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"


def batch_weights(model: Model) -> pl.DataFrame:
    """Return each `batch`'s `weight` in the predictions for rows like those of the newest batch.

    An expert's weight is divided among its batches in proportion to their numbers of rows.
    """
    rows = model.rows(model.log.learned.held[-1]).sample(_SAMPLE_ROWS)
    weights = {info.name: 0.0 for info in model.log.held}
    by_expert = model.ensemble.explain(rows.table).weights.mean(axis=0)
    for (start, stop), weight in zip(model.ensemble.spans, by_expert, strict=True):
        span = Span(model.log.learned, start, stop)
        for info in span.batches:
            weights[info.name] += weight * info.n_learned / span.n_rows
    return pl.DataFrame({"batch": list(weights), "weight": list(weights.values())})


class CombinerAnswers(NamedTuple):
    """Labels from each expert, with shape (n_rows, n_experts), and from each combiner.

    `n_selected` is the number of experts that the combiner "bod" consults for each row. For a row
    that is not `disputed`, that is all of them.
    """

    experts: np.ndarray
    combined: dict[str, np.ndarray]
    disputed: np.ndarray
    n_selected: np.ndarray


def combiner_answers(
    model: Model, X: Any, n_neighbors: int | None = None, n_jobs: int | None = -1
) -> CombinerAnswers:
    """Predict with every combiner. The experts' predictions and the neighbours are found once."""
    ensemble = cast(ModularEnsemble, model.ensemble)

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

    blocks = list(model.map_blocks(answer, X, n_jobs))
    answers, winners, sizes = np.hsplit(np.concatenate(blocks), [len(ensemble.experts), -1])
    combined = dict(zip(COMBINERS, model.classes[winners.T], strict=True))
    return CombinerAnswers(model.classes[answers], combined, disputed(answers), sizes[:, 0])
