"""Class labels: checking them, and matching the classes of different batches."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ringwise.exceptions import InputError, warn
from ringwise.tables.cells import as_text, is_blank, quoted
from ringwise.tables.spellings import plain_spelling

MAX_CLASSES = 1_000
#: A target with at most this many distinct whole numbers is never judged continuous.
FEW_NUMBERS = 30
#: A label that an int64 holds, and spells the same way.
WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII)

#: What programs write for a missing value. These words are not taken as classes.
MISSING_LABEL = (
    r"NULL|null|NaN|nan|NAN|NaT|N/A|n/a|<NA>|\\N|#N/A|#(DIV/0|VALUE|REF|NUM|NULL)!|#NAME\?"
)
#: Words that may mean a missing label, but may also be a class.
_VAGUE = re.compile(
    r"n ?/?a|n a|none|nil|null|nan|missing|unknown|undefined|blank|tbd|[-.?_\u2013]+"
)
TOTAL = (
    r"(?i)^\W*(((grand|sub|overall)[- ]?)?totals?|sum|summe|gesamt(summe|ergebnis)?|totale|totaal"
    r"|average|mean)\b|\b(sub)?totals?\W*$"
)
_SYNONYMS = (
    {"yes", "y", "true", "t", "1", "positive", "pos", "ja", "oui", "si"},
    {"no", "n", "false", "f", "0", "-1", "negative", "neg", "nein", "non"},
)


class Doubt(NamedTuple):
    """A new label that may be a mistake. `twin` is the class that was probably meant."""

    label: str
    reason: str
    twin: str | None = None


def read_labels(y: Any, n_rows: int, declared: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Check `y`, and return its sorted classes and each row's position among them (int32).

    Pass `declared` if the labels are known to be classes, even if they look continuous.
    """
    if y is None:
        raise InputError("Learning requires y to be passed, but the target y is None.")
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        labels = np.asarray(y, dtype=object)  # or a NaN among words would become the word "nan"
    labels = one_column(labels)
    if len(labels) != n_rows:
        raise InputError(f"X has {n_rows} rows but y has {len(labels)} labels.")
    classes, codes = np.unique(_of_one_type(labels), return_inverse=True)
    if classes.dtype.kind == "f" and np.any(~np.isfinite(classes) | (classes != classes.round())):
        raise InputError(
            "Unknown label type: y looks continuous, or holds NaN or infinity. To predict numbers, "
            "use AdaptiveRegressor. If the numbers name classes, pass them as text."
        )
    is_list = np.array_equal(codes, np.arange(n_rows))  # each class once, in order
    if classes.dtype.kind in "iuf" and not (declared or is_list):
        check_not_amounts(
            classes, np.bincount(codes), "y", "use AdaptiveRegressor", "pass them as text"
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(f"y has {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    return classes, codes.astype(np.int32)


def known_labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in which `y` is not blank, and their values. `y` may be None."""
    if y is None:
        return np.arange(0), np.empty(0)
    labels = one_column(np.asarray(y, dtype=object if isinstance(y, list | tuple) else None))
    if len(labels) != n_rows:
        raise InputError(f"There are {n_rows} rows but y has {len(labels)} labels.")
    is_plain = labels.dtype.kind in "biuf"
    blank = np.isnan(labels) if is_plain else np.array([*map(is_blank, labels.tolist())], bool)
    known = labels[~blank]
    # NumPy turns whole numbers beside a blank into floats.
    if blank.any() and known.dtype.kind == "f" and np.all((known % 1 == 0) & (abs(known) < 2**53)):
        known = known.astype(np.int64)
    return np.flatnonzero(~blank), known


def one_column(y: np.ndarray) -> np.ndarray:
    """Flatten a column as scikit-learn does. scikit-learn is imported only if it is needed."""
    if y.ndim == 1 and y.dtype.kind != "c":
        return y
    from sklearn.utils import column_or_1d

    return column_or_1d(y, warn=True)


def check_not_amounts(
    numbers: np.ndarray, counts: np.ndarray, where: str, for_amounts: str, for_classes: str
) -> None:
    """Refuse class labels that look like a regression target.

    `numbers` are the distinct values in ascending order, and `counts` their numbers of rows.
    `for_amounts` and `for_classes` are the two remedies that the message offers.
    """
    if _are_amounts(numbers.astype(np.float64), counts):
        raise InputError(
            f"{where} has {len(numbers):,} different numbers, so the target looks continuous. "
            f"To predict numbers, {for_amounts}. If the numbers name classes, {for_classes}."
        )


def _are_amounts(numbers: np.ndarray, counts: np.ndarray) -> bool:
    n_values, n_rows = len(numbers), counts.sum()
    if n_values < 3:
        return False
    if np.any(numbers != numbers.round()):
        return bool(n_values > min(20, n_rows / 2))
    if n_values <= FEW_NUMBERS:
        return False
    # In a continuous target, neighbouring values have similar counts. Class codes need not.
    sizes = np.log(counts)
    smooth = np.diff(sizes).var() < 0.6 * sizes.var()
    span = numbers[-1] - numbers[0] + 1
    if numbers[0] in (0, 1) and n_values >= 0.6 * span:  # numbered, as classes usually are
        ragged_tail = smooth and n_values < span and counts[-1] <= 2
        return bool(ragged_tail or (n_values > 50 and n_values > 0.8 * n_rows))
    in_a_run = n_values >= 0.5 * span / np.diff(numbers).min()
    return bool(smooth or (n_values > 50 and (in_a_run or np.median(counts) < 5)))


def review_labels(y: Any, known: Iterable[Any], strict: bool = False) -> None:
    """Warn of a batch's new classes and suspicious labels. If `strict`, refuse the latter."""
    classes, codes = read_labels(y, np.asarray(y).size, declared=True)
    counts = dict(zip(map(as_text, classes.tolist()), np.bincount(codes).tolist(), strict=True))
    old = list(map(as_text, known))
    doubts = [
        f"The label {quoted(label)} {reason}." for label, reason, _ in doubt_labels(counts, old)
    ]
    if doubts and strict:
        raise InputError(f"{doubts[0]} Correct it, or name it in classes= if it is a class.")
    for doubt in doubts[:5]:
        warn(doubt)
    if old and (new := sorted(counts.keys() - old)):
        warn(f"The batch has a new class: {', '.join(map(quoted, new[:20]))}.")


def doubt_labels(counts: Mapping[str, int], known: Sequence[str]) -> Iterator[Doubt]:
    """Find the new labels that may be mistakes. `counts` has the number of rows of each label.

    >>> next(doubt_labels({"yes": 90, "no": 70, "yse": 1}, []))
    Doubt(label='yse', reason="may be a typo for 'yes'", twin='yes')
    """
    old, n_rows = set(known), sum(counts.values())
    new = [label for label in counts if label not in old]
    plain = {label: plain_spelling(label[:100]) for label in (*known, *counts)}
    for label in new:
        rare = counts[label] <= max(2, n_rows // 100)
        usual = [other for other, count in counts.items() if count >= 10 * counts[label]]
        usual = [*known, *(other for other in usual if other not in old)]
        if len(twins := [c for c in usual if _is_respelling(plain[label], plain[c])]) == 1:
            yield Doubt(label, f"may be another spelling of {quoted(twins[0])}", twins[0])
        elif _VAGUE.fullmatch(plain[label]) and (known or counts[label] < 0.2 * n_rows):
            yield Doubt(label, "may stand for a missing label")
        elif rare and re.search(TOTAL, label):
            yield Doubt(label, "may belong to a row of totals")
        elif rare and (twins := [c for c in usual[:100] if _is_slip(plain[label], plain[c])]):
            yield Doubt(label, f"may be a typo for {quoted(twins[0])}", twins[0])
        elif counts[label] == 1 and n_rows >= 100 and len(counts) <= 10:
            yield Doubt(label, f"is in one row of {n_rows:,}, so it may be a typo")
        elif len(new) == len(counts) == len(known) > 1:
            yield Doubt(
                label, "is in a batch with none of the known classes, so it may be a renamed class"
            )


def _is_respelling(one: str, other: str) -> bool:
    if one == other:
        return True
    if any({one, other} <= synonyms for synonyms in _SYNONYMS):
        return {one, other} != {"0", "-1"}  # these often stand beside 1 as classes of their own
    short, long = sorted((one, other), key=len)
    shortened = short.isalpha() and long.isalpha() and long.startswith(short)
    return shortened and ((len(short) <= 3 and len(long) > 3) or long == f"{short}s")


def _is_slip(one: str, other: str) -> bool:
    """Tell whether two labels differ by a typo. Labels with different digits do not."""
    if re.sub(r"\D", "", one) != re.sub(r"\D", "", other) or len(one + other) < 4:
        return False
    return sorted(one) == sorted(other) or SequenceMatcher(None, one, other).ratio() >= 0.66


def _of_one_type(labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind in "biuf":
        return labels
    cells = labels.tolist()
    distinct = set(cells)
    if any(map(is_blank, distinct)):
        row = next(row for row, cell in enumerate(cells) if is_blank(cell))
        raise InputError(
            f"y is blank in row {row} (counting from 0). Drop such rows first, or to learn them "
            "once their labels come, give the model an id_column."
        )
    if all(isinstance(cell, Real | np.bool_) for cell in distinct):
        return np.array(cells)
    return np.array([cell if isinstance(cell, str) else as_text(cell) for cell in cells])


def _like(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Convert numeric labels to text if `classes` are text."""
    if classes.dtype.kind == "U" and labels.dtype.kind != "U":
        truths = {name.title(): name for name in classes.tolist()} if labels.dtype == bool else {}
        names = map(as_text, labels.tolist())
        return np.array([truths.get(name, name) for name in names], dtype=str)
    return labels


def merge_classes(groups: Iterable[np.ndarray]) -> np.ndarray:
    """Return the sorted union of arrays of classes. It is text if any of them is text."""
    groups = list(groups)
    model = next((group for group in groups if group.dtype.kind == "U"), groups[0])
    merged = np.unique(np.concatenate([_like(group, model) for group in groups]))
    # Shrink the string dtype, whose width could reveal the length of an erased label.
    return np.array(merged.tolist()) if merged.dtype.kind == "U" else merged


def class_positions(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Find each label in `classes`, or -1 where it is absent (int32)."""
    labels, classes = _like(labels, classes), _like(classes, labels)
    index = {label: position for position, label in enumerate(classes.tolist())}
    return np.array([index.get(label, -1) for label in labels.tolist()], dtype=np.int32)
