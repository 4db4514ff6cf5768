"""Class labels: checking them, and lining up the classes of different batches."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from ringwise.exceptions import InputError
from ringwise.tables.cells import as_text, is_blank

MAX_CLASSES = 1_000


def read_labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Check `y` and return its sorted classes, and each row's position among them (int32)."""
    from sklearn.utils import column_or_1d

    if y is None:
        raise InputError("Learning requires y to be passed, but the target y is None.")
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        labels = np.asarray(y, dtype=object)  # or a NaN among words would become the word "nan"
    labels = column_or_1d(labels, warn=True)
    if len(labels) != n_rows:
        raise InputError(f"X has {n_rows} rows but y has {len(labels)} labels.")
    classes, codes = np.unique(_of_one_type(labels), return_inverse=True)
    if classes.dtype.kind == "f" and np.any(~np.isfinite(classes) | (classes != classes.round())):
        raise InputError("Unknown label type: y looks continuous, or holds NaN or infinity.")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"y has {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    return classes, codes.astype(np.int32)


def _of_one_type(labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind in "biuf":
        return labels
    cells = labels.tolist()
    distinct = set(cells)
    if any(map(is_blank, distinct)):
        row = next(row for row, cell in enumerate(cells) if is_blank(cell))
        raise InputError(f"y is blank in row {row} (counting from 0). Drop such rows first.")
    if all(isinstance(cell, Real | np.bool_) for cell in distinct):
        return np.array(cells)
    return np.array([cell if isinstance(cell, str) else as_text(cell) for cell in cells])


def _like(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Spell numeric labels as text if `classes` are text."""
    if classes.dtype.kind == "U" and labels.dtype.kind != "U":
        return np.array([as_text(label) for label in labels.tolist()], dtype=str)
    return labels


def merge_classes(groups: Iterable[np.ndarray]) -> np.ndarray:
    """Return the sorted union of several arrays of classes: text, if any of them is."""
    groups = list(groups)
    model = next((group for group in groups if group.dtype.kind == "U"), groups[0])
    merged = np.unique(np.concatenate([_like(group, model) for group in groups]))
    # The width of a text array would otherwise recall a longer label that is no longer there.
    return np.array(merged.tolist()) if merged.dtype.kind == "U" else merged


def class_positions(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Find each label in `classes`, or -1 where it is absent (int32)."""
    labels, classes = _like(labels, classes), _like(classes, labels)
    index = {label: position for position, label in enumerate(classes.tolist())}
    return np.array([index.get(label, -1) for label in labels.tolist()], dtype=np.int32)
