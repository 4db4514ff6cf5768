"""Splitting free text into words, and telling a column of free text from other strings."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import TYPE_CHECKING
from unicodedata import normalize

import numpy as np

from ringwise.tables.cells import Values, coded
from ringwise.tables.people import are_personal_names

if TYPE_CHECKING:
    import polars as pl

#: Scripts that are written without spaces: Chinese and Japanese; Thai, Lao, Burmese and Khmer.
_IDEOGRAPHS = "\u3041-\u9fff\U00020000-\U0003ffff"
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
#: `\w` lacks the combining marks, which are part of most words in Indic scripts.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_SPACED_WORD = rf"(?:[^\W_{_IDEOGRAPHS}{_UNSPACED}]+|[{_MARKS}])++"
_WORD = re.compile(rf"[{_IDEOGRAPHS}]{{1,2}}|[{_UNSPACED}]{{1,4}}|{_SPACED_WORD}")
_OVERLAPPING_WORD = re.compile(rf"({_SPACED_WORD})|(?=([{_IDEOGRAPHS}]{{2}}|[{_UNSPACED}]{{4}})).")
#: An e-mail address, a web address, a path, or a code that mixes digits with other characters.
_IDENTIFIER = re.compile(r"[!-~]*[0-9@/\\_][!-~]*")
_SAMPLED_CELLS, _SAMPLED_CHARACTERS = 1_000, 400
#: Cells with this many words on average are sentences. Shorter ones need more evidence.
_SENTENCE_WORDS, _PHRASE_WORDS = 4.5, 1.5
_MIN_SENTENCES, _MIN_PHRASES = 20, 50
#: If each cell fills more rows than this on average, it is learned well enough as a category.
_MAX_ROWS_PER_SENTENCE, _MAX_ROWS_PER_PHRASE = 50, 20
_MIN_SHARE_WITH_COMMON_WORD = 0.5


def words_of(text: str) -> list[str]:
    """Split a text into lower-case words. Scripts without spaces are cut into short pieces.

    >>> words_of("Can't log in! 无法登录")
    ['can', 't', 'log', 'in', '无法', '登录']
    """
    return _WORD.findall(normalize("NFKC", text).lower())


def word_spans(text: str) -> dict[str, list[tuple[int, int]]]:
    """Find where each word of a text stands. In scripts without spaces, the pieces overlap.

    >>> word_spans("no no 无法登")
    {'no': [(0, 2), (3, 5)], '无法': [(6, 8)], '法登': [(7, 9)]}
    """
    spans: dict[str, list[tuple[int, int]]] = {}
    for match in _OVERLAPPING_WORD.finditer(text):
        group = 1 if match[1] else 2
        spans.setdefault(match[group], []).append(match.span(group))
    return spans


def word_shares(texts: Iterable[str], most: int) -> dict[str, float]:
    """Return the commonest words at the start of some texts, with their shares of all words."""
    beginnings = "\n".join(text[:_SAMPLED_CHARACTERS] for text in texts)
    counts = Counter(words_of(beginnings))
    total = counts.total()
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    return {word: count / total for word, count in ranked[:most]}


def is_free_text(distinct: "Sequence[str] | pl.Series", n_rows: int, name: str = "") -> bool:
    """Tell whether a column holds free text, given its sorted distinct cells and its filled rows.

    Free text has several words in a cell, many different cells, and words that cells share. Ids,
    addresses of e-mail and web pages, and personal names are not free text.

    >>> things, faults = ["pump", "belt", "door", "fan", "lamp"], ["hot", "loud", "stuck", "wet"]
    >>> is_free_text([f"The {a} is {b} again" for a in things for b in faults], 20)
    True
    >>> is_free_text([f"Customer number {i} of the shop" for i in range(100)], 100)
    False
    """
    step = -(-len(distinct) // _SAMPLED_CELLS) or 1
    sample = [cell[:_SAMPLED_CHARACTERS] for cell in distinct[::step]]
    if all(cell.isascii() and cell.isalnum() for cell in sample):
        return False
    phrases = {tuple(words_of(_IDENTIFIER.sub(" ", cell))) for cell in sample} - {()}
    if len(phrases) < max(min(len(sample) / 5, _MIN_PHRASES), 2):  # the cells differ by codes alone
        return False
    mean_words = sum(map(len, phrases)) / len(phrases)
    if mean_words >= _SENTENCE_WORDS:
        is_varied = len(phrases) >= min(_MIN_SENTENCES, max(0.8 * n_rows, 4))
        is_varied = is_varied and n_rows <= _MAX_ROWS_PER_SENTENCE * len(distinct)
    else:
        is_varied = len(phrases) >= _MIN_PHRASES and n_rows <= _MAX_ROWS_PER_PHRASE * len(distinct)
        is_varied = is_varied and mean_words >= _PHRASE_WORDS and _share_words(phrases)
    return is_varied and not are_personal_names(sample, name)


def holds_free_text(values: Values, name: str) -> bool:
    """Apply `is_free_text` to a column of a frame. Only a column of strings can hold text."""
    if isinstance(values, np.ndarray) and values.dtype.kind not in "OUT":
        return False
    cells, rows = coded(values)
    is_filled = np.array([isinstance(cell, str) and bool(cell.strip()) for cell in cells])
    return is_free_text(sorted(compress(cells, is_filled)), int(is_filled[rows].sum()), name)


def _share_words(phrases: set[tuple[str, ...]]) -> bool:
    counts = Counter(word for phrase in phrases for word in set(phrase))
    sharing = sum(any(counts[word] > 1 for word in phrase) for phrase in phrases)
    return sharing >= _MIN_SHARE_WITH_COMMON_WORD * len(phrases)
