"""Running the paper's experiments, in parts that can be resumed."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import joblib
import polars as pl

from ringwise.exceptions import RingwiseWarning
from ringwise.experiments.incremental import protocol, verdicts
from ringwise.experiments.incremental.problems import PROBLEMS, Pools, Problem, Stream, load
from ringwise.experiments.runs import Findings, Records, Run
from ringwise.experts.rows import seed_from

_STUDIES = protocol.PAPERS_STUDIES | protocol.OPEN_STUDIES


class Plan(NamedTuple):
    """Repetitions of the paper's experiment and of the open questions, on a `share` of the rows."""

    repeats: int
    open_repeats: int
    share: float

    def shrunk(self, problem: Problem) -> Problem:
        """Scale a problem down, but not below the spirals' batch size of 300 rows."""
        share = max(self.share, PROBLEMS["spirals"].n_train / problem.n_train)
        return replace(
            problem,
            n_train=round(problem.n_train * share),
            n_test=round(problem.n_test * self.share),
            q=round(problem.q * share),
        )


FULL = Plan(repeats=10, open_repeats=3, share=1.0)
QUICK = Plan(repeats=3, open_repeats=2, share=0.15)


class StudyJob(NamedTuple):
    """One repetition of one study. `source` is a digest of the public rows, if any."""

    data: str
    study: str
    repeat: int
    problem: Problem | None = None
    source: str = ""

    @property
    def name(self) -> str:
        return f"{self.data}-{self.study}-{self.repeat}"


def parts(pools: Pools, plan: Plan) -> Iterator[StudyJob]:
    """Yield all the work of `plan`."""
    sources = {name: joblib.hash(pool) for name, pool in pools.items()}
    for repeat in range(plan.repeats):
        yield StudyJob("digits", "late-classes", repeat)
        for name, source in sources.items():
            for study in _STUDIES if repeat < plan.open_repeats else protocol.PAPERS_STUDIES:
                yield StudyJob(name, study, repeat, plan.shrunk(PROBLEMS[name]), source)


def run_part(pools: Pools, part: StudyJob) -> Records:
    """Run a study. All studies of one repetition see the same rows in the same batches."""
    seed = seed_from(part.data, part.repeat)
    if part.problem is None:
        records = protocol.late_classes(seed)
    else:
        stream = Stream.draw(part.data, part.problem, pools[part.data], seed)
        records = _STUDIES[part.study](stream, seed)
    # These experiments use drifting data and small batches on purpose.
    with warnings.catch_warnings(action="ignore", category=RingwiseWarning):
        return [{"data": part.data, "repeat": part.repeat, **record} for record in records]


def run(run: Run) -> Findings:
    """Run the unfinished parts, and judge the paper's claims."""
    pools, skipped = load(run.data)
    tables: dict[str, Records] = {}
    for record in run.records(partial(run_part, pools), parts(pools, QUICK if run.quick else FULL)):
        tables.setdefault(record.pop("table"), []).append(record)
    frames = {name: pl.DataFrame(records) for name, records in tables.items()}
    claims, comparisons = verdicts.judge(frames)
    return Findings(frames | {"comparisons": comparisons}, claims, skipped)
