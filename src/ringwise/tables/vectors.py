"""Columns whose cells are vectors of one length, such as a user's own sentence embeddings.

A `Table` has one cell for each row and column, so it holds a vector as a string: the Base64 of its
little-endian float32 numbers. Such rows are then stored, sampled and erased like any others.
"""

from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from ringwise.tables.cells import Coded, Values, as_categories, is_blank

#: Fewer whole numbers than this in a cell are more likely a composite key than a vector.
_MIN_INTEGERS = 5
_SAMPLED_CELLS = 200
#: The square of a larger number would overflow in float32.
_LARGEST = 1e18


def vector_length(values: Values) -> int:
    """Return how many numbers each cell of a column has, or 0 if it is not a column of vectors.

    >>> vector_length(np.array([[0.5, 1], None, [2, 3.5]], object))
    2
    """
    if isinstance(values, np.ndarray) and values.dtype != object and values.ndim == 1:
        return 0
    cells = values.cells if isinstance(values, Coded) else values
    vectors = []
    for cell in cells:
        if _is_sequence(cell):
            vectors.append(_as_array(cell))
        elif not is_blank(cell):
            return 0
        if len(vectors) == _SAMPLED_CELLS:
            break
    shapes, dtypes = {each.shape for each in vectors}, {each.dtype.kind for each in vectors}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1 or not dtypes <= set("iuf"):
        return 0
    return shape[0] if shape[0] >= (2 if "f" in dtypes else _MIN_INTEGERS) else 0


def as_vectors(
    values: Values, length: int, refuse: Callable[[int, str], NoReturn]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Convert a column as `as_categories` does. `refuse` is given a bad row and its fault."""
    cells, rows = values if isinstance(values, Coded) else (values, np.arange(len(values)))
    encoded: list[str | None] = []
    for position, cell in enumerate(cells):
        try:
            encoded.append(_encoded(cell, length))
        except ValueError as error:
            refuse(int(np.argmax(rows == position)), str(error))
    return as_categories(Coded(encoded, rows), lambda cell: cell)


def _encoded(cell: Any, length: int) -> str | None:
    """Return None for a blank, an empty list, or a vector in which every number is missing."""
    if not _is_sequence(cell) and is_blank(cell):
        return None
    vector = _as_array(cell)
    if vector.ndim != 1 or vector.dtype.kind not in "iuf":
        raise ValueError(f"is not a list of {length} numbers, as the column's other cells are.")
    if np.isnan(vector).all():
        return None
    if len(vector) != length:
        raise ValueError(f"has {len(vector)} numbers, but the column's vectors have {length}.")
    if not np.abs(vector).max() <= _LARGEST:
        raise ValueError("has a number that is missing, infinite or too large.")
    return encode_vector(vector)


def _is_sequence(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or np.ndim(cell) > 0


def _as_array(cell: Any) -> np.ndarray:
    try:
        return np.asarray(cell)
    except ValueError:  # lists of different lengths within the cell
        return np.empty((0, 0))


def encode_vector(vector: np.ndarray) -> str:
    """Return the string that stands for a vector in a `Table`."""
    return b64encode(vector.astype("<f4").tobytes()).decode()


def decode_vectors(cells: Sequence[str]) -> np.ndarray:
    """Undo `encode_vector`, and return a float32 matrix with a row for each cell.

    >>> decode_vectors([encode_vector(np.array([1.5, -2]))]).tolist()
    [[1.5, -2.0]]
    """
    numbers = np.frombuffer(b"".join(map(b64decode, cells)), "<f4")
    return numbers.reshape(len(cells), len(numbers) // max(len(cells), 1))
