"""Selecting rows from a user's array, sparse matrix or data frame."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ringwise.exceptions import InputError
from ringwise.tables.estimator import check_number


def indexable(X: Any) -> Any:
    """Return `X` in a form that `take_rows` accepts."""
    if isinstance(X, list | tuple):
        return np.asarray(X, dtype=object)
    return X.tocsr() if hasattr(X, "tocsr") else X


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Return some rows, by position, in the same kind of table."""
    return nw.to_native(nw.from_native(X, pass_through=True)[rows], pass_through=True)


def cut_evenly(n_rows: int, n_batches: int) -> list[tuple[str, np.ndarray]]:
    """Split consecutive rows into equal batches. Return each batch's name and row positions."""
    check_number("batches", n_batches, 2, whole=True)
    if n_rows < n_batches:
        raise InputError(f"{n_rows:,} rows are too few for {n_batches:,} batches.")
    cuts = np.array_split(np.arange(n_rows), n_batches)
    return [(str(number), rows) for number, rows in enumerate(cuts, 1)]
