"""The target of some rows, with their weights: class labels, or the numbers of a regression."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from ringwise.exceptions import InputError, require
from ringwise.tables.cells import as_text, is_blank
from ringwise.tables.labels import (
    WHOLE_NUMBER,
    class_positions,
    merge_classes,
    one_column,
    read_labels,
)

NO_CLASSES = np.empty(0)
#: Errors are kept as float32, in which the square of a larger value would overflow.
_LARGEST_VALUE = 1e18


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """What is known of each row's outcome. A row whose outcome has not come yet is "pending".

    Attributes
    ----------
    y : ndarray of shape (n_rows,)
    weights : ndarray of shape (n_rows,), or None
        The sample weights. None means that every row has the weight 1.
    """

    #: Probabilities need less precision than a regression target, which may be far from zero.
    output_dtype: ClassVar[type]

    y: np.ndarray
    weights: np.ndarray | None

    def __len__(self) -> int:
        return len(self.y)

    @classmethod
    @abstractmethod
    def read(cls, y: Any, n_rows: int, declared: bool = False) -> Self:
        """Check a user's `y`. If `declared`, labels that look continuous are accepted."""

    @classmethod
    @abstractmethod
    def pending(cls, n_rows: int) -> Self:
        """Return a target in which every row is pending."""

    @classmethod
    @abstractmethod
    def concat(cls, parts: Sequence[Any]) -> Self:
        """Join the targets of several sets of rows."""

    @property
    @abstractmethod
    def classes(self) -> np.ndarray:
        """The sorted class labels. A regression target has none."""

    @property
    @abstractmethod
    def is_known(self) -> np.ndarray:
        """A mask of the rows that are not pending."""

    @property
    @abstractmethod
    def strata(self) -> np.ndarray:
        """A small integer for each row. Samples and folds are stratified by it."""

    @abstractmethod
    def outcomes(self) -> np.ndarray:
        """Return `y` as a user would pass it. No row may be pending."""

    @abstractmethod
    def perfect_outputs(self, classes: np.ndarray) -> np.ndarray:
        """Return what a perfect model of `classes` would predict, of shape (n_rows, n_outputs)."""

    @abstractmethod
    def constant_outputs(self) -> np.ndarray:
        """Return a prediction that ignores the columns: the class shares, or the median."""

    @abstractmethod
    def filled(self, rows: np.ndarray, other: Any) -> Self:
        """Return a copy in which `rows` have the outcomes of `other`, in that order."""

    @abstractmethod
    def agrees_with(self, other: Any) -> np.ndarray:
        """Mark the rows whose outcome is known, and is the same in `other`."""

    @abstractmethod
    def portable_bits(self) -> np.ndarray:
        """Return a uint64 for each row's outcome, to be hashed together with `class_names`."""

    @property
    def class_names(self) -> list[str]:
        """The classes as sorted text, which is the same for the label 1 and the label "1"."""
        return sorted(map(as_text, self.classes.tolist()))

    @property
    def each_weight(self) -> np.ndarray:
        """The weights, with ones in place of None."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, rows: Any) -> Self:
        """Copy some rows."""
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, y=self.y[rows], weights=weights)

    def with_classes(self, classes: np.ndarray) -> Self:
        """Express the same outcomes in a wider set of classes."""
        return self

    def class_totals(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the number of rows in each class, and their total weight."""
        return np.empty(0, np.int64), np.empty(0)

    def typical_size(self) -> float:
        """Return the typical magnitude of a regression target, and 0 for classes."""
        return 0.0

    def weighted(self, weights: np.ndarray | None) -> Self:
        return replace(self, weights=weights)

    def check(self) -> None:
        """Validate a stored target."""
        weights = self.each_weight
        fits = self.y.ndim == 1 and weights.shape == self.y.shape and weights.dtype == np.float64
        require(fits, "a batch is incomplete")


@dataclass(frozen=True, eq=False)
class ClassTarget(Target):
    """`y` holds int32 positions in the sorted `labels`, and -1 for a pending row.

    Attributes
    ----------
    had_numbers : bool
        Whether `labels` are text only because numbers and words were mixed. Once the words are
        erased or corrected, the labels become numbers again.
    """

    output_dtype: ClassVar[type] = np.float32

    labels: np.ndarray
    had_numbers: bool = False

    @classmethod
    def read(cls, y: Any, n_rows: int, declared: bool = False) -> Self:
        labels, codes = read_labels(y, n_rows, declared)
        cells = np.asarray(y, dtype=object).flat if labels.dtype.kind == "U" else ()
        return cls(codes, None, labels, any(issubclass(t, Real) for t in set(map(type, cells))))

    @classmethod
    def pending(cls, n_rows: int) -> Self:
        return cls(np.full(n_rows, -1, np.int32), None, NO_CLASSES)

    @classmethod
    def concat(cls, parts: Sequence["ClassTarget"]) -> Self:
        labels = _union([part.labels for part in parts])
        y = np.concatenate([part.codes_in(labels) for part in parts])
        return cls(y, joined_weights(parts), labels)

    @property
    def classes(self) -> np.ndarray:
        return self.labels

    @property
    def is_known(self) -> np.ndarray:
        return self.y >= 0

    @property
    def strata(self) -> np.ndarray:
        return self.y

    def outcomes(self) -> np.ndarray:
        return self.labels[self.y]

    def codes_in(self, classes: np.ndarray) -> np.ndarray:
        """Return each row's position in other `classes`, or -1 if it is absent or pending."""
        return np.append(class_positions(self.labels, classes), np.int32(-1))[self.y]

    def perfect_outputs(self, classes: np.ndarray) -> np.ndarray:
        return (self.codes_in(classes)[:, None] == np.arange(len(classes))).astype(np.float32)

    def constant_outputs(self) -> np.ndarray:
        return np.bincount(self.y) / len(self)

    def filled(self, rows: np.ndarray, other: "ClassTarget") -> Self:
        labels = _union([self.labels, other.labels])
        y = self.codes_in(labels)
        y[rows] = other.codes_in(labels)
        first = self if len(self.labels) else other
        had_numbers = first.had_numbers or first.labels.dtype.kind in "iuf"
        had_numbers &= labels.dtype.kind == "U"
        return replace(self, y=y, labels=labels, had_numbers=had_numbers)._without_unused_classes()

    def agrees_with(self, other: "ClassTarget") -> np.ndarray:
        return self.is_known & (other.codes_in(self.labels) == self.y)

    def portable_bits(self) -> np.ndarray:
        names = [as_text(label) for label in self.labels.tolist()]
        return np.append(np.argsort(np.argsort(names)), -1)[self.y].astype(np.uint64)

    def take(self, rows: Any) -> Self:
        """Copy some rows. Classes that only the other rows have are left out."""
        return super().take(rows)._without_unused_classes()

    def with_classes(self, classes: np.ndarray) -> Self:
        return replace(self, y=self.codes_in(classes), labels=classes)

    def class_totals(self) -> tuple[np.ndarray, np.ndarray]:
        size = len(self.labels)
        return np.bincount(self.y, minlength=size), np.bincount(self.y, self.each_weight, size)

    def _without_unused_classes(self) -> Self:
        used = np.bincount(self.y + 1, minlength=len(self.labels) + 1)[1:] > 0
        codes = np.append(np.cumsum(used) - 1, -1).astype(np.int32)
        fewer = replace(self, y=codes[self.y], labels=_union([self.labels[used]]))
        names = fewer.labels.tolist()
        if self.had_numbers and names and all(map(WHOLE_NUMBER.fullmatch, names)):
            numbers = np.unique(fewer.labels.astype(np.int64))
            return replace(fewer.with_classes(numbers), had_numbers=False)
        return fewer

    def check(self) -> None:
        super().check()
        require(self.y.dtype == np.int32, "a batch is malformed")
        require(np.all((self.y >= -1) & (self.y < len(self.labels))), "a row has no class")


@dataclass(frozen=True, eq=False)
class RegressionTarget(Target):
    """`y` holds float64 values, and NaN for a pending row."""

    output_dtype: ClassVar[type] = np.float64
    classes: ClassVar[np.ndarray] = NO_CLASSES

    @classmethod
    def read(cls, y: Any, n_rows: int, declared: bool = False) -> Self:
        return cls(read_values(y, n_rows), None)

    @classmethod
    def pending(cls, n_rows: int) -> Self:
        return cls(np.full(n_rows, np.nan), None)

    @classmethod
    def concat(cls, parts: Sequence["RegressionTarget"]) -> Self:
        return cls(np.concatenate([part.y for part in parts]), joined_weights(parts))

    @property
    def is_known(self) -> np.ndarray:
        return ~np.isnan(self.y)

    @property
    def strata(self) -> np.ndarray:
        return np.zeros(len(self), np.int32)

    def outcomes(self) -> np.ndarray:
        return self.y

    def perfect_outputs(self, classes: np.ndarray) -> np.ndarray:
        return self.y[:, None]

    def constant_outputs(self) -> np.ndarray:
        return np.median(self.y, keepdims=True)

    def filled(self, rows: np.ndarray, other: "RegressionTarget") -> Self:
        y = self.y.copy()
        y[rows] = other.y
        return replace(self, y=y)

    def agrees_with(self, other: "RegressionTarget") -> np.ndarray:
        return self.y == other.y

    def portable_bits(self) -> np.ndarray:
        return np.where(self.is_known, self.y + 0.0, np.inf).view(np.uint64)  # -0.0 + 0.0 is 0.0

    def typical_size(self) -> float:
        return typical_size(self.y)

    def check(self) -> None:
        super().check()
        require(self.y.dtype == np.float64, "a batch is malformed")


def typical_size(values: np.ndarray) -> float:
    """Return the mean absolute value, with the largest 1% clipped so that outliers count little."""
    sizes = np.sort(np.abs(values))  # sorted, so that the sum does not depend on the rows' order
    return float(np.minimum(sizes, np.quantile(sizes, 0.99) or np.inf).mean())


def weights_by_class(class_weight: dict[Any, float], classes: np.ndarray) -> np.ndarray:
    """Look up each class in a `class_weight` dictionary. Those it lacks weigh 1."""
    weights = {as_text(label): weight for label, weight in class_weight.items()}
    return np.array([weights.get(as_text(label), 1) for label in classes.tolist()], dtype=float)


def n_outputs(classes: np.ndarray) -> int:
    """Count the columns of a prediction: one for each class, or one for a regression."""
    return len(classes) or 1


def output_columns(classes: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return the position of each output of a model of `classes` among those of `among`."""
    return class_positions(classes, among) if len(among) else np.zeros(1, np.int32)


def joined_weights(parts: Sequence[Any]) -> np.ndarray | None:
    """Concatenate the `weights` of some parts. Return None if no part has any."""
    if all(part.weights is None for part in parts):
        return None
    return np.concatenate([np.ones(len(p)) if p.weights is None else p.weights for p in parts])


def _union(groups: Sequence[np.ndarray]) -> np.ndarray:
    """Merge classes. An empty group is skipped, because its dtype says nothing."""
    filled = [group for group in groups if len(group)]
    return merge_classes(filled) if filled else NO_CLASSES


def read_values(y: Any, n_rows: int) -> np.ndarray:
    """Check that `y` has a finite number for each row."""
    if y is None:
        raise InputError("Learning requires y to be passed, but the target y is None.")
    values = _numbers(one_column(np.asarray(y)), "y", n_rows)
    _refuse(np.isnan(values), values, "y is blank (NaN)")
    _refuse(np.abs(values) > _LARGEST_VALUE, values, "y is infinity or too large")
    return values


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
