"""Naming batches, and splitting one table into several batches."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ringwise.exceptions import InputError
from ringwise.log.batch import IncomingBatch
from ringwise.log.kinds import remaining_kinds
from ringwise.tables.cells import as_text, is_blank
from ringwise.tables.dates import in_time_order
from ringwise.tables.targets import Target


def batch_name(batch: Any) -> str:
    """Convert a word, a number or a date to the name of a batch."""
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


def look_like_weights(batches: Any, target: Target) -> bool:
    """Tell whether the `batches` of `fit` were probably meant as sample weights.

    Names of batches are usually in order, or are dates or whole numbers. Weights are usually
    fractions in no order, or have one value for each class.
    """
    values = np.asarray(batches)
    if values.dtype.kind not in "iuf" or values.shape != (len(target),) or not values.min() >= 0:
        return False
    if "weight" in str(getattr(batches, "name", "")).lower():
        return True
    is_sorted, is_year = bool(np.all(values[1:] >= values[:-1])), 1900 <= values.min() < 2100
    if np.any(values != values.round()):
        return not is_year
    if values.dtype.kind == "f" and (np.all(values == 1) or not is_sorted):
        return bool(values.min() < 1900)
    pairs = np.unique(np.column_stack([values, target.strata]), axis=0)
    return 1 < len(target.classes) == len(pairs) and len(np.unique(values)) > 1


def split_batches(whole: IncomingBatch, batches: Any) -> Iterator[IncomingBatch]:
    """Split a table by `batches`, which names the batch of each row."""
    for name, group in group_rows(batches, len(whole.batch)):
        part, schema = whole.batch.take(group), whole.schema
        kinds = remaining_kinds(
            whole.inferred_kinds, schema.names, whole.batch.table, part.table, schema
        )
        yield whole._replace(name=name, batch=part, inferred_kinds=kinds)
