"""The paper's cross-validation runs, split into parts that can be resumed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil
from typing import Any, Literal, NamedTuple

import numpy as np

from ringwise.evaluation.diversity import dissent
from ringwise.evaluation.ensembles import bag, best_member, boost, reseed
from ringwise.evaluation.folds import stratified_folds
from ringwise.neural.dbnne import Growth, grow_ensemble
from ringwise.neural.ensemble import EncodedRows
from ringwise.neural.members import Committee, learner_for
from ringwise.neural.network import NetworkClassifier
from ringwise.tables.cells import Kind
from ringwise.tables.labels import read_labels
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table

SEED = 2005
FOLDS = 10
REPEATS = 20
#: The sweep over R_size needs fewer repeats, since its effects are large. Each costs five times
#: as much as a repeat of the main study.
SWEEP_REPEATS = 5
MEMBERS = 15
#: The paper names no R_size for its Tables 1 and 2.
ARTIFICIAL_SIZE = 0.5
ARTIFICIAL_SIZES = (0.1, 0.3, 0.5, 0.7, 0.9, 1.0, 1.5, 2.0)
SHARES = (0.1, 0.3, 0.5, 0.7, 1.0)
SHARE_SETS = ("breast-w", "segment", "wdbc")
SIZES = (3, 5, 10, 15, 20, 25, 30, 40, 50, 60)
SIZE_SETS = ("iris", "breast-w", "hepatitis")

_LEAST_EPOCHS = 25
_LEAST_STEPS = 300
_BATCH_SIZE = 32

#: "main" serves Table 1 and the size study, "shares" Table 2 and "sweep" Table 3.
Study = Literal["main", "shares", "sweep"]


@dataclass(frozen=True, eq=False)
class DataSet:
    """One of the paper's tables, with class codes in `y`."""

    name: str
    table: Table
    kinds: tuple[Kind, ...]
    y: np.ndarray

    @classmethod
    def read(cls, name: str, X: Any, y: Any) -> "DataSet":
        schema = Schema.infer(X)
        return cls(name, schema.read(X), schema.kinds, read_labels(y, len(X))[1])


class FoldJob(NamedTuple):
    """One run of cross-validation, for one study on one data set."""

    data: DataSet
    study: Study
    repeat: int

    @property
    def name(self) -> str:
        return f"{self.data.name}-{self.study}-{self.repeat}"


class _Fitted(NamedTuple):
    method: str
    committee: Committee
    size: int = MEMBERS
    artificial_size: float | None = None


def parts(data_sets: Sequence[DataSet], repeats: int) -> Iterator[FoldJob]:
    """Yield every part of the experiment. The slow sweep over R_size comes last."""
    runs: dict[Study, int] = {
        "main": repeats,
        "shares": repeats,
        "sweep": min(repeats, SWEEP_REPEATS),
    }
    for study, n_runs in runs.items():
        for repeat, data in product(range(n_runs), data_sets):
            if study != "shares" or data.name in SHARE_SETS:
                yield FoldJob(data, study, repeat)


def network_for(n_rows: int) -> NetworkClassifier:
    """Return the network that all methods use on a training set of `n_rows` real rows.

    The experiment trains close to a million networks, so it uses fewer epochs and a higher learning
    rate than the default. A tiny training set gets more epochs, to avoid underfitting.
    """
    epochs = max(_LEAST_EPOCHS, ceil(_LEAST_STEPS / ceil(n_rows / _BATCH_SIZE)))
    return NetworkClassifier(
        hidden_units=10,
        max_iter=epochs,
        batch_size=_BATCH_SIZE,
        learning_rate=0.03,
        weight_decay=0.1,
    )


def run_part(part: FoldJob) -> list[dict[str, Any]]:
    """Return a record per fold and ensemble. Every study of a repeat has the same test rows."""
    table, y, records = part.data.table, part.data.y, []
    n_classes = int(y.max()) + 1
    for share in SHARES[:-1] if part.study == "shares" else (1.0,):
        folds = stratified_folds(y, FOLDS, SEED, part.repeat, share)
        for fold, (train, test, seed) in enumerate(folds):
            data = EncodedRows.encode(table.take(train), part.data.kinds, y[train], n_classes)
            X = data.encoder.transform(table.take(test))
            for method, committee, size, artificial_size in _ensembles(part, data, seed):
                decided = committee.proba(X).argmax(axis=1)
                where = {"data": part.data.name, "repeat": part.repeat, "fold": fold}
                what = {"method": method, "size": size, "artificial_size": artificial_size}
                scores = {
                    "members": len(committee.members),
                    "error": float(np.mean(decided != y[test])),
                    "diversity": dissent(committee.answers(X), decided),
                }
                records.append({**where, "share": share, **what, **scores})
    return records


def _ensembles(part: FoldJob, data: EncodedRows, seed: int) -> Iterator[_Fitted]:
    learner = learner_for(network_for(len(data.y)))
    if part.study == "sweep":
        for ratio in ARTIFICIAL_SIZES:
            if ratio != ARTIFICIAL_SIZE:  # the main study covers this value
                committee, _ = grow_ensemble(data, learner, Growth(artificial_size=ratio), seed)
                yield _Fitted("dbnne", committee, MEMBERS, ratio)
        return
    sizes = SIZES if part.study == "main" and part.data.name in SIZE_SETS else (MEMBERS,)
    growth = Growth(max(sizes), artificial_size=ARTIFICIAL_SIZE)
    largest, _ = grow_ensemble(data, learner, growth, seed)
    for size in sizes:
        yield _Fitted("dbnne", largest.first(size), size, ARTIFICIAL_SIZE)
    yield _Fitted("bagging", bag(data, learner, MEMBERS, seed))
    yield _Fitted("adaboost", boost(data, learner, MEMBERS, seed))
    seeds = reseed(data, learner, MEMBERS, seed)
    yield _Fitted("seeds", seeds)
    yield _Fitted("best-network", best_member(seeds, data))
