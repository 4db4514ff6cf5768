"""What is known of each row's outcome: its class or its amount, and how much the row counts."""

from typing import Any, NamedTuple

import numpy as np

from ringwise.exceptions import InputError
from ringwise.tables.cells import is_blank
from ringwise.tables.labels import one_column

#: Amounts are one output, where classes are one each. So all that mixes outputs serves both.
AMOUNT = np.array(["amount"])
#: Squares of larger amounts would overflow the float32 in which errors are kept.
_LARGEST_AMOUNT = 1e18


class Target(NamedTuple):
    """`y` holds positions in the sorted `classes`. With `amounts`, the only class is `AMOUNT`."""

    classes: np.ndarray
    y: np.ndarray
    amounts: np.ndarray | None = None
    weights: np.ndarray | None = None

    @classmethod
    def of_amounts(cls, amounts: np.ndarray) -> "Target":
        return cls(AMOUNT, np.zeros(len(amounts), np.int32), amounts)


def read_values(y: Any, n_rows: int) -> np.ndarray:
    """Check that `y` has a finite number for each row."""
    if y is None:
        raise InputError("Learning requires y to be passed, but the target y is None.")
    amounts = _numbers(one_column(np.asarray(y)), "y", n_rows)
    _refuse(np.isnan(amounts), amounts, "y is blank (NaN)")
    _refuse(np.abs(amounts) > _LARGEST_AMOUNT, amounts, "y is infinity or too large")
    return amounts


def read_weights(weights: Any, n_rows: int, name: str = "sample_weight") -> np.ndarray | None:
    """Check the rows' weights. None stands for all ones."""
    if weights is None:
        return None
    numbers = _numbers(np.full(n_rows, weights) if np.isscalar(weights) else weights, name, n_rows)
    _refuse(~np.isfinite(numbers), numbers, f"{name} is blank or infinite")
    _refuse(numbers < 0, numbers, f"{name} is negative")
    if not numbers.any():
        raise InputError(f"{name} is zero in every row. At least one weight must be above zero.")
    return None if np.all(numbers == 1) else numbers


def _numbers(values: Any, name: str, n_rows: int) -> np.ndarray:
    cells = np.asarray(values)
    if cells.shape != (n_rows,):
        raise InputError(f"X has {n_rows} rows, but {name} has the shape {cells.shape}.")
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64)
    if cells.dtype.kind in "cmM":
        raise InputError(f"{name} must hold real numbers, not {cells.dtype}.")
    numbers = np.full(n_rows, np.nan)
    for row, cell in enumerate(cells.tolist()):
        try:
            numbers[row] = np.nan if is_blank(cell) else float(cell)
        except (TypeError, ValueError):
            raise InputError(
                f"{name} must hold numbers, but row {row} (counting from 0) is {cell!r}."
            ) from None
    return numbers


def _refuse(wrong: np.ndarray, numbers: np.ndarray, what: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(f"{what} in row {row} (counting from 0): {numbers[row]:g}.")
