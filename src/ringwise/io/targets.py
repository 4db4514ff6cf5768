"""Labels and categories as text, spelled alike from one file to the next."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.io.raw import Piece, only, quoted, tidy
from ringwise.tables.cells import as_text
from ringwise.tables.labels import MAX_CLASSES

_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII)
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?", re.ASCII)
#: Among labels that are otherwise all numbers, these are how other programs write a blank.
_BLANK_AMONG_NUMBERS = ["NA", "N/A", "#N/A", "NaN", "nan"]
#: Three zeros are left alone, since they may be thousands.
_WHOLE_WITH_ZEROS = r"^\+?(-?(?:0|[1-9]\d*))[.,](?:00?|0{4,})$"


def category_text(cells: pl.Series) -> pl.Series:
    """Spell categories so that 1 and 1.0 are the same one. A question mark is a blank.

    >>> category_text(pl.Series(["1.0", "007", "NA", "?"])).to_list()
    ['1', '007', 'NA', None]
    """
    text = cells.cast(pl.String)
    if cells.dtype == pl.Boolean:
        return text.str.to_titlecase()
    return only(text.str.replace(_WHOLE_WITH_ZEROS, "$1"), text != "?")


def label_text(cells: pl.Series) -> pl.Series:
    """Spell labels like categories, and +1 like 1."""
    text = category_text(cells).str.replace(r"^\+([1-9]\d*)$", "$1")
    missing = text.is_in(_BLANK_AMONG_NUMBERS)
    if missing.any():
        others = text.filter(~missing).unique()
        if len(others) > 1 and all(map(_NUMBER.fullmatch, others)):
            return only(text, ~missing)
    return text


def _likeness(label: str) -> str | float:
    """Reduce a label to what a slip of the hand, or a spreadsheet, would leave unchanged."""
    bare = label.removesuffix(".") or label
    is_short_number = len(bare) < 16 and _NUMBER.fullmatch(bare)
    return float(bare.replace(",", ".")) if is_short_number else bare.casefold()


class Labels:
    """The labels met so far, against which each new one is checked.

    Parameters
    ----------
    classes : iterable
        A model's classes.
    """

    def __init__(self, classes: Iterable[Any] = ()) -> None:
        classes = list(classes)
        names = [as_text(label) for label in classes]
        self._truths = bool(classes) and all(isinstance(c, bool | np.bool_) for c in classes)
        spellings = label_text(tidy(pl.Series(names, dtype=pl.String))).to_list()
        self._known = dict(zip(spellings, names, strict=True)) | {name: name for name in names}
        self._alike = {_likeness(name): name for name in names}

    def admit(self, piece: Piece, similar: str | None, declared: bool) -> pl.Series:
        """Check a piece's one column of labels, and return it in the known spellings."""
        text = piece.cells.to_series()
        distinct = text.unique(maintain_order=True)
        new = distinct.filter(~distinct.is_in([label for label in self._known if label]))
        if not declared:
            _check_discrete(piece, new)
        if len(new) + len(set(self._known.values())) > MAX_CLASSES:
            raise InputError(
                f"{piece.file}, column {text.name!r}: the labels exceed the limit of "
                f"{MAX_CLASSES:,} classes. Is this the right --target?"
            )
        for label in new:
            twin = self._alike.setdefault(_likeness(label), label)
            is_truth = label.casefold() in ("true", "false")  # each program has its own case
            if twin != label and similar is None and not is_truth:
                piece.refuse(
                    text.name,
                    text == label,
                    f"is nearly the known label {quoted(twin)}. Pass --similar-labels merge if "
                    "they are one class, or --similar-labels keep if they are two.",
                )
            self._known[label] = label if similar == "keep" else twin
        changes = {label: self._known[label] for label in distinct if self._known[label] != label}
        return text.replace(changes) if changes else text

    def values(self, text: pl.Series) -> np.ndarray:
        """Return admitted labels as integers if all are plain whole numbers, else as text."""
        distinct = text.unique().to_list()
        if self._truths and set(distinct) <= {"True", "False"}:
            return (text == "True").to_numpy()
        if all(map(_WHOLE.fullmatch, distinct)):
            return text.cast(pl.Int64).to_numpy()
        # Objects, because NumPy's own text would give every row the room of the longest label.
        return np.array(distinct, dtype=object)[text.cast(pl.Enum(distinct)).to_physical()]


def _check_discrete(piece: Piece, new: pl.Series) -> None:
    """Refuse labels that are numbers which seldom repeat."""
    if len(new) < 3 or not new.str.contains(f"^(?:{_NUMBER.pattern})$").all():
        return
    text = piece.cells.to_series()
    fractions = new.filter(new.str.contains(r"[.,]"))
    seldom_repeat = len(new) > len(text) / 2
    if len(fractions) > 20 or (seldom_repeat and (len(fractions) or len(new) > 50)):
        piece.refuse(
            text.name,
            text == (fractions if len(fractions) else new)[0],
            f"is one of {len(new):,} different numbers, so the target looks continuous. Ringwise "
            "predicts classes: group the numbers, or pass the column to --category.",
        )
