"""Naming batches, and cutting one table into several of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ringwise.exceptions import InputError
from ringwise.log.batch import IncomingBatch
from ringwise.tables.cells import as_text, is_blank
from ringwise.tables.dates import in_time_order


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
    for name, group in group_rows(batches, len(whole.batch)):
        yield whole._replace(name=name, batch=whole.batch.take(group))
