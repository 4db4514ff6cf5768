"""The paper's experiment, and further studies of the questions that it leaves open.

A study takes the stream and the seed of one repetition. It yields records, and each record names
the table of results that it belongs to.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from sklearn.datasets import load_digits
from sklearn.svm import SVC

from ringwise import baselines
from ringwise.ensembles.modular.combiners import COMBINERS
from ringwise.ensembles.modular.ensemble import ModularEnsemble, disputed
from ringwise.estimators.adaptive_classifier import AdaptiveClassifier
from ringwise.estimators.base import model_of
from ringwise.estimators.modular_classifier import ModularClassifier
from ringwise.experiments.incremental.problems import STEPS, Labelled, Problem, Stream
from ringwise.inspection.experts import combiner_answers
from ringwise.tables.table import Table

NEIGHBOURHOODS = (1, 3, 5, 10, 20, 50, 100, 300, 1_000, 4_000)
BATCH_COUNTS = (5, 10, 20, 50)
MEMORY_FRACTIONS = (0.01, 0.03, 0.1, 0.3, 1.0)
FAILED_EXPERTS = (0, 1, 3, 5)
#: The open questions are measured on at most this many test rows.
TEST_ROWS = 20_000

Record = dict[str, Any]


def _svm(problem: Problem) -> SVC:
    return SVC(C=problem.C, gamma=problem.gamma)


def _papers_model(problem: Problem, seed: int, **changes: Any) -> ModularClassifier:
    model = ModularClassifier(
        _svm(problem), n_neighbors=problem.q, scale=False, held_out=False, random_state=seed
    )
    return model.set_params(n_jobs=1, **changes)


def _with_same_svm(kind: type, problem: Problem, seed: int) -> Any:
    return kind(_svm(problem), scale=False, random_state=seed)


def _learned(model: Any, stream: Stream, n_batches: int = STEPS) -> Any:
    for batch in stream.batches(n_batches):
        model.partial_fit(*batch)
    return model


def _scores(answers: dict[str, np.ndarray], y: np.ndarray, **where: Any) -> Iterator[Record]:
    for method, predicted in answers.items():
        yield {**where, "method": method, "accuracy": np.mean(predicted == y)}


def curves(stream: Stream, seed: int) -> Iterator[Record]:
    """Measure the curves of Figures 3 to 5 except EC, and the accuracy on the first test rows."""
    model, first = _papers_model(stream.problem, seed), slice(len(stream.test_at(1).y))
    for step, batch in enumerate(stream.batches(), 1):
        X, y = stream.test_at(step)
        answers = combiner_answers(model_of(model.partial_fit(*batch)), X, n_jobs=model.n_jobs)
        ranks = np.argsort((answers.experts == y[:, None]).mean(axis=0))
        singles = {"hc": answers.experts[:, ranks[-1]], "lc": answers.experts[:, ranks[0]]}
        yield from _scores(answers.combined | singles, y, table="curves", step=step)
        if answers.disputed.any():
            size, share = answers.n_selected[answers.disputed].mean(), answers.disputed.mean()
            yield {"table": "selected", "step": step, "size": size, "disputed": share}
        if stream.problem.drifts:
            early = {method: predicted[first] for method, predicted in answers.combined.items()}
            yield from _scores(early, y[first], table="retention", step=step)


def reference(stream: Stream, seed: int) -> Iterator[Record]:
    """Measure EC, the paper's reference: one SVM retrained on all rows so far."""
    model = _with_same_svm(baselines.RetrainClassifier, stream.problem, seed)
    for step, batch in enumerate(stream.batches(), 1):
        X, y = stream.test_at(step)
        yield from _scores(
            {"ec": model.partial_fit(*batch).predict(X)}, y, table="curves", step=step
        )


def neighbourhoods(stream: Stream, seed: int) -> Iterator[Record]:
    """Measure each number of neighbours q, and the one that `n_neighbors="auto"` chooses."""
    model = _learned(_papers_model(stream.problem, seed, n_neighbors="auto"), stream)
    X, y = stream.test_sample(TEST_ROWS)
    choices = [*(("fixed", q) for q in NEIGHBOURHOODS), ("paper", stream.problem.q)]
    for rule, q in [*choices, ("auto", model.n_neighbors_)]:
        answers = combiner_answers(model_of(model), X, q, model.n_jobs).combined
        local = {method: answers[method] for method in ("dcs", "bod")}
        yield from _scores(local, y, table="neighbourhoods", rule=rule, q=q)


def batch_sizes(stream: Stream, seed: int) -> Iterator[Record]:
    """Measure accuracy when the same rows are split into fewer or more batches."""
    X, y = stream.test_sample(TEST_ROWS)
    for count in BATCH_COUNTS:
        model = _learned(_papers_model(stream.problem, seed), stream, count)
        answers = combiner_answers(model_of(model), X, n_jobs=model.n_jobs).combined
        yield from _scores(answers, y, table="batch_sizes", batches=count)


def memory(stream: Stream, seed: int) -> Iterator[Record]:
    """Measure accuracy with a subsampled validation set, and q reduced in proportion."""
    X, y = stream.test_sample(TEST_ROWS)
    for share in MEMORY_FRACTIONS:
        q = max(1, round(stream.problem.q * share))
        model = _papers_model(stream.problem, seed, memory_fraction=share, n_neighbors=q)
        answers = combiner_answers(
            model_of(_learned(model, stream)), X, n_jobs=model.n_jobs
        ).combined
        yield from _scores(answers, y, table="memory", share=share)


_SYSTEMS: dict[str, Callable[[Problem, int], Any]] = {
    "dcs": _papers_model,
    "learnpp": partial(_with_same_svm, baselines.LearnPPClassifier),
    "learnpp-nse": partial(_with_same_svm, baselines.LearnPPNSEClassifier),
    "min-max": partial(_with_same_svm, baselines.MinMaxModularClassifier),
    "support-vectors": lambda problem, _: baselines.SupportVectorRetrainClassifier(
        C=problem.C, gamma=problem.gamma, scale=False
    ),
    "adaptive": lambda _, seed: AdaptiveClassifier(n_jobs=1, random_state=seed),
}


def system(method: str, stream: Stream, seed: int) -> Iterator[Record]:
    """Measure the accuracy and the cost of another incremental method on the same batches."""
    X, y = stream.test_sample(TEST_ROWS)
    start = time.thread_time()
    model = _learned(_SYSTEMS[method](stream.problem, seed), stream)
    costs = {"modules": model.n_experts_, "learn_seconds": time.thread_time() - start}
    yield from _scores({method: model.predict(X)}, y, table="systems", **costs)


def failures(stream: Stream, seed: int) -> Iterator[Record]:
    """Measure accuracy when some experts fail and predict at random.

    A "recorded" failure also affects their predictions on the validation set. A "silent" failure
    starts after those predictions were stored.
    """
    model = _learned(_papers_model(stream.problem, seed), stream)
    ensemble, generator = (
        cast(ModularEnsemble, model_of(model).ensemble),
        np.random.default_rng(seed),
    )
    X, y = stream.test_sample(TEST_ROWS)
    table = Table.of_numbers(X)
    intact, order = ensemble.answers(table), generator.permutation(STEPS)

    def broken(answers: np.ndarray, count: int) -> np.ndarray:
        tosses = generator.integers(2, size=answers.shape, dtype=answers.dtype)
        return np.where(np.isin(np.arange(STEPS), order[:count]), tosses, answers)

    for count in FAILED_EXPERTS:
        answers = broken(intact, count)
        rows = np.flatnonzero(disputed(answers))
        recorded = replace(ensemble.validation, answers=broken(ensemble.validation.answers, count))
        for failure, remembered in {"recorded": recorded, "silent": ensemble.validation}.items():
            predicted = {method: answers[:, 0].copy() for method in COMBINERS}
            if len(rows):
                dispute = replace(ensemble.dispute(table, answers, rows), validation=remembered)
                for method, combine in COMBINERS.items():
                    predicted[method][rows] = combine(dispute).winners
            yield from _scores(predicted, y, table="failures", failure=failure, failed=count)


def late_classes(seed: int) -> Iterator[Record]:
    """Measure recall on handwritten digits, with two new classes in each batch.

    None of the paper's data sets has classes that arrive late.
    """
    digits = Labelled(*load_digits(return_X_y=True))
    digits = digits.part(np.random.default_rng(seed).permutation(len(digits.y)))
    train, test = digits.part(slice(1_200)), digits.part(slice(1_200, None))
    model = ModularClassifier(scale=False, held_out=False, n_jobs=1, random_state=seed)
    model.fit(*train, batches=train.y // 2)
    answers = combiner_answers(model_of(model), test.X).combined | {
        "ec": SVC().fit(*train).predict(test.X)
    }
    for digit in range(10):
        own = {method: predicted[test.y == digit] for method, predicted in answers.items()}
        yield from _scores(own, np.array(digit), table="late_classes", digit=digit)


Study = Callable[[Stream, int], Iterator[Record]]

PAPERS_STUDIES: dict[str, Study] = {"curves": curves, "reference": reference}
OPEN_STUDIES: dict[str, Study] = {
    "neighbourhoods": neighbourhoods,
    "batch-sizes": batch_sizes,
    "memory": memory,
    "failures": failures,
    **{method: partial(system, method) for method in _SYSTEMS},
}
