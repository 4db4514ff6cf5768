"""Checking a file's class labels against those that are known."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.io.raw import Piece, tidy
from ringwise.reading.cells import category_text
from ringwise.tables.cells import as_text, quoted
from ringwise.tables.labels import (
    FEW_NUMBERS,
    MAX_CLASSES,
    MISSING_LABEL,
    WHOLE_NUMBER,
    check_not_amounts,
    doubt_labels,
)
from ringwise.tables.numbers import readings
from ringwise.tables.source import coded_text

_TRUTHS = frozenset({"True", "False"})
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?", re.ASCII)


def label_text(cells: pl.Series) -> pl.Series:
    """Spell labels like categories, and +1 like 1."""
    return category_text(cells).str.replace(r"^\+([1-9]\d*)$", "$1")


def _likeness(label: str) -> str | float:
    """Normalise a label: ignore its case, a final full stop, and how a number is written."""
    bare = label.removesuffix(".") or label
    is_short_number = len(bare) < 16 and _NUMBER.fullmatch(bare)
    return float(bare.replace(",", ".")) if is_short_number else bare.casefold()


def missing_labels(text: pl.Series, classes: Iterable[str]) -> list[str]:
    """List the labels that are words for a missing value. Among numbers, "NA" is one."""
    labels = set(text.drop_nulls().unique()) - set(classes)
    missing = {label for label in labels if re.fullmatch(MISSING_LABEL, label)}
    others = {*labels, *classes} - missing - {"NA"}
    if "NA" in labels and len(others) > 1 and all(map(_NUMBER.fullmatch, others)):
        missing.add("NA")
    return sorted(missing)


class Labels:
    """The labels seen so far. Each new label is checked against them.

    Parameters
    ----------
    classes : iterable
        A model's classes.
    strict : bool
        Whether a suspicious label is an error instead of a warning.
    """

    def __init__(self, classes: Iterable[Any] = (), strict: bool = False) -> None:
        classes = list(classes)
        names = [as_text(label) for label in classes]
        # A model whose classes are "0" and "1" was given them as text on purpose.
        are_typed = set(names) <= _TRUTHS or all(map(WHOLE_NUMBER.fullmatch, names))
        self._are_text = are_typed and any(isinstance(label, str) for label in classes)
        self._strict = strict
        spellings = label_text(tidy(pl.Series(names, dtype=pl.String))).to_list()
        self._known = dict(zip(spellings, names, strict=True)) | {name: name for name in names}
        self._alike = {_likeness(name): name for name in names}

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(self._known.values()))

    def admit(
        self, piece: Piece, similar: str | None, declared: bool, remarks: list[str]
    ) -> pl.Series:
        """Check a piece's only column, which holds labels. Return them in their known spellings."""
        name, classes = piece.cells.columns[0], self.classes
        text = piece.column(name)
        counts = dict(text.drop_nulls().alias("label").value_counts().iter_rows())
        new = [x for x in text.drop_nulls().unique(maintain_order=True) if x not in self._known]
        if not declared and len(new) > len(classes):
            _check_discrete(piece, counts, new[0])
        # The estimators refuse many distinct numbers as continuous, unless they are text.
        self._are_text |= declared and not classes and len(new) > FEW_NUMBERS
        if len(new) + len(classes) > MAX_CLASSES:
            raise InputError(
                f"{piece.file}, column {name!r}: the labels exceed the limit of "
                f"{MAX_CLASSES:,} classes. Is this the right --target?"
            )
        for label in new:
            self._known[label] = self._twin(piece, label, similar)
        if new and similar != "keep":
            self._question(piece, counts, classes, similar == "merge", remarks)
        changes = {label: self._known[label] for label in counts if self._known[label] != label}
        return text.replace(changes) if changes else text

    def _twin(self, piece: Piece, label: str, similar: str | None) -> str:
        twin, name = self._alike.setdefault(_likeness(label), label), piece.cells.columns[0]
        is_truth = label.casefold() in ("true", "false")  # each program has its own case
        if twin != label and similar is None and not is_truth:
            piece.refuse(
                name,
                piece.column(name) == label,
                f"is nearly the known label {quoted(twin)}. Pass --similar-labels merge if "
                "they are one class, or --similar-labels keep if they are two.",
            )
        return label if similar == "keep" else self._known.get(twin, twin)

    def _question(
        self, piece: Piece, counts: dict[str, int], old: list[str], merge: bool, remarks: list[str]
    ) -> None:
        name, merged = piece.cells.columns[0], Counter[str]()
        for label in sorted(counts):
            merged[self._known[label]] += counts[label]
        for number, (label, reason, twin) in enumerate(doubt_labels(merged, old)):
            if merge and twin and "spelling" in reason:
                self._known |= {each: twin for each, to in self._known.items() if to == label}
                remarks.append(f"{piece.file}: the label {quoted(label)} is read as {twin!r}.")
            elif self._strict or number < 5:
                fault = f"{reason}. Correct it, or pass --similar-labels keep if it is a class."
                described = piece.describe(name, piece.column(name) == label, fault)
                if self._strict:
                    raise InputError(described)
                remarks.append(described)

    def values(self, text: pl.Series) -> np.ndarray:
        """Give checked labels the types that Python would. A pending label is None.

        Whole numbers stay numbers beside a word, so that they do not depend on that word's row.
        """
        distinct, rows = coded_text(text)
        are_truths = set(self.classes) <= _TRUTHS
        typed: list[Any] = distinct
        if are_truths and not self._are_text:
            typed = [label and label == "True" for label in distinct]
        elif not self._are_text and _TRUTHS.isdisjoint(distinct):
            typed = [
                int(label) if label and WHOLE_NUMBER.fullmatch(label) else label
                for label in distinct
            ]
        is_plain = not text.null_count() and not any(isinstance(label, str) for label in typed)
        # Text is held as objects. A NumPy string array gives each row the width of the longest.
        return np.array(typed[:-1])[rows] if is_plain else np.array(typed, dtype=object)[rows]


def _check_discrete(piece: Piece, counts: dict[str, int], first: str) -> None:
    labels = pl.Series(list(counts))
    both = readings(labels)
    numbers = both["point"].fill_null(both["comma"]).to_numpy()
    is_number = np.isfinite(numbers)
    if is_number.mean() < 0.9 or labels.str.contains(r"^0\d").any():
        return
    distinct, codes = np.unique(numbers[is_number], return_inverse=True)
    sizes = np.bincount(codes, np.array(list(counts.values()))[is_number])
    name = piece.cells.columns[0]
    where = piece.describe(name, piece.column(name) == first, "is in a column that")
    check_not_amounts(
        distinct, sizes, where, "pass --task regression", "pass the column to --category"
    )
