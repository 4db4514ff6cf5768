"""Recognising a known category that a later table spells differently."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import filterfalse

import numpy as np

from ringwise.tables.cells import quoted
from ringwise.tables.table import Table

_NUMBER = re.compile(r"\+?(-?)0*(\d+?)(?:[.,](\d*?)0*)?", re.ASCII)
#: In other scripts a combining mark makes another letter.
_LATIN_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_UNSEEN = re.compile("[\u200b-\u200d\ufeff'\u2019]")
_DASHES = re.compile("[\u2010-\u2015]")
_GAPS = re.compile(r"(?<=[^\W\d])[-.](?=\w)|(?<=[^\W\d])\.|_")
_TRUTHS = ({"true", "yes", "y", "t", "1"}, {"false", "no", "n", "f", "0"})


def plain_spelling(text: str) -> str:
    """Normalise a value: ignore case, accents, separators and the padding of numbers.

    >>> [plain_spelling(text) for text in ("São_Paulo.", "01001", "1,50", "A-", "-5")]
    ['sao paulo', '1001', '1.5', 'a-', '-5']
    """
    if text.startswith('="') and text.endswith('"'):  # how exports keep zeros from a spreadsheet
        text = text[2:-1]
    if len(text) <= 40 and (number := _NUMBER.fullmatch(text.removeprefix("'"))):
        sign, whole, fraction = number.groups()
        return sign + whole + (f".{fraction}" if fraction else "")
    text = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    text = _GAPS.sub(" ", _DASHES.sub("-", _UNSEEN.sub("", text)))
    return " ".join(text.split()) or text


class Vocabulary:
    """The categories that a model has learned in one column."""

    def __init__(self, known: Iterable[str]) -> None:
        self.known = frozenset(known)

    @cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for name in sorted(self.known):
            index.setdefault(plain_spelling(name), []).append(name)
        if len(index) == 2 and all(truths & index.keys() for truths in _TRUTHS):
            sides = [(truths, index[min(truths & index.keys())]) for truths in _TRUTHS]
            return {word: names for truths, names in sides for word in truths}
        return index

    def twins(self, names: Iterable[str]) -> dict[str, list[str]]:
        """For each unknown one of `names`, list the known categories with the same normal form."""
        new = filterfalse(self.known.__contains__, names if self.known else ())
        return {
            name: twins for name in new if (twins := self._by_spelling.get(plain_spelling(name)))
        }


def respelled(table: Table, learned: Sequence[Vocabulary]) -> Table:
    """Replace each unknown category that matches exactly one known category by that one."""
    values, levels = table.values, list(table.levels)
    for column, names in enumerate(table.levels[: len(learned)]):
        twins = learned[column].twins(names).items()
        if matches := {name: known[0] for name, known in twins if len(known) == 1}:
            matched = [matches.get(name, name) for name in names]
            values = values.copy() if values is table.values else values
            levels[column] = tuple(sorted(set(matched)))
            index = {name: position for position, name in enumerate(levels[column])}
            codes = np.array([*map(index.get, matched), np.nan])
            values[:, column] = codes[table.positions(column, names)]
    return table if values is table.values else Table(values, tuple(levels))


def respellings(
    table: Table, learned: Sequence[Vocabulary], names: Sequence[str], least_twins: int = 1
) -> Iterator[str]:
    """Yield a warning for each column with a new category that matches `least_twins` known ones."""
    for name, levels, vocabulary in zip(names, table.levels, learned, strict=False):
        pairs = [pair for pair in vocabulary.twins(levels).items() if len(pair[1]) >= least_twins]
        if pairs:
            new, twins = pairs[0]
            more = f", and {len(pairs) - 1:,} more like it" * (len(pairs) > 1)
            yield (
                f"Column {name!r} holds {quoted(new)} where the model has learned "
                f"{' and '.join(map(quoted, twins[:3]))}{more}. They count as different values."
            )
