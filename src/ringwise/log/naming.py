"""Naming batches, cutting a table into them, and feeding many to an `Updater`."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ringwise._parallel import n_threads, on_cluster
from ringwise.reading.frames import IncomingBatch
from ringwise.log.placing import LearnOptions
from ringwise.model.model import Model
from ringwise.model.updater import Outcome, Updater
from ringwise.exceptions import InputError
from ringwise.tables.cells import as_text, is_blank
from ringwise.tables.dates import in_time_order

#: Batches are read ahead, so that their experts train in parallel, until they hold this many cells.
#: A larger batch keeps the threads busy by itself, and its experts would not fit side by side.
_CELLS_AHEAD = 2_000_000
_BATCHES_AHEAD_ON_CLUSTER, _CELLS_AHEAD_ON_CLUSTER = 32, 8_000_000


def learn_in_groups(
    updater: Updater,
    state: Model | None,
    incomings: Iterable[IncomingBatch],
    terms: LearnOptions,
) -> Iterator[tuple[Model, Outcome]]:
    """Yield the state after each batch, and what became of the batch."""
    threads = n_threads(updater.n_jobs)
    here = 1 if threads == 1 else 2 * threads, _CELLS_AHEAD
    most = (_BATCHES_AHEAD_ON_CLUSTER, _CELLS_AHEAD_ON_CLUSTER) if on_cluster() else here
    for group in _groups(incomings, *most):
        spare = updater.train_ahead(state, group) if len(group) > 1 and not terms.before else None
        for incoming in group:
            state, outcome = updater.learn(state, incoming, spare, terms)
            yield state, outcome


def _groups(
    incomings: Iterable[IncomingBatch], most: int, most_cells: int
) -> Iterator[list[IncomingBatch]]:
    group: list[IncomingBatch] = []
    for incoming in incomings:
        group.append(incoming)
        if len(group) == most or sum(a.raw.table.values.size for a in group) > most_cells:
            yield group
            group = []
    if group:
        yield group


def batch_name(batch: Any) -> str:
    """Spell a word, a number or a date as the name of a batch."""
    if np.ndim(batch) or is_blank(batch):
        raise InputError(f"A batch's name must be a word, a number or a date, not {batch!r}.")
    return as_text(batch).removesuffix(" 00:00:00")


def group_rows(batches: Any, n_rows: int) -> list[tuple[str, np.ndarray]]:
    """Return each batch's name and the positions of its rows, in order of time."""
    values = np.asarray(batches)
    if values.shape != (n_rows,):
        raise InputError(f"batches must name a batch for each of the {n_rows} rows.")
    if values.dtype.kind == "M":
        values = values.astype("datetime64[us]")  # finer units would list as integers
    try:
        names, codes = np.unique(values, return_inverse=True)
    except TypeError:
        raise InputError("batches cannot be sorted: it holds blanks or mixed types.") from None
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    named = dict(zip(map(batch_name, names.tolist()), groups, strict=True))
    if not all(isinstance(name, str) for name in names.tolist()):
        return list(named.items())
    return [(name, named[name]) for name in in_time_order(named)]


def split_batches(whole: IncomingBatch, batches: Any) -> Iterator[IncomingBatch]:
    """Cut a table by `batches`, which names the batch of each row."""
    for name, group in group_rows(batches, len(whole.raw)):
        yield whole._replace(name=name, raw=whole.raw.take(group))
