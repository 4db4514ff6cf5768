"""The words of a text column that move a model's predictions: in one row, and overall.

Both are measured by predicting with changed texts, so they hold for every kind of expert.
"""

from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from ringwise._parallel import block_rows
from ringwise.experts.text.features import blocks_of
from ringwise.model.model import Model
from ringwise.monitoring.profiles import pooled_shares, spread_rows
from ringwise.tables.cells import as_categories
from ringwise.tables.table import Table
from ringwise.tables.text import word_spans

_WORDS_PER_ROW = 3
#: A word is named only if it weighs at least this share of what the row's heaviest word does.
_MIN_SHARE = 0.2
#: A text with more distinct words than this has them tried in this many groups first.
_MAX_TRIALS, _GROUPS_KEPT = 64, 8
#: Texts are varied in blocks of about this many characters, which bounds the memory.
_BLOCK_CHARACTERS = 50_000
_MAX_CANDIDATES, _CONTEXT_ROWS = 1_500, 6


def heaviest_words(
    model: Model, table: Table, column: int, outputs: np.ndarray, signs: np.ndarray
) -> list[list[str]]:
    """For each row, list the words whose removal changes its prediction most.

    Parameters
    ----------
    table : Table
        Rows as `model.ensemble` takes them.
    outputs : ndarray of shape (n_rows,)
        The position of the class that is explained for each row, or 0 for regression.
    signs : ndarray of shape (n_rows,)
        1 to find words that raise that output, and -1 to find words that lower it.
    """
    cells = [table.levels[column][int(c)] if c == c else "" for c in table.values[:, column]]
    found: list[list[str]] = []
    for rows in blocks_of(cells, size=_BLOCK_CHARACTERS) if cells else ():
        part, texts = table.view(rows.start, rows.stop), list(map(_Text, cells[rows]))
        found += _heaviest_words(model, part, column, texts, outputs[rows], signs[rows])
    return found


def _heaviest_words(
    model: Model,
    table: Table,
    column: int,
    texts: list["_Text"],
    outputs: np.ndarray,
    signs: np.ndarray,
) -> list[list[str]]:
    pending = list(range(len(table)))
    while pending:
        variants = [texts[row].variants() for row in pending]
        sizes = list(map(len, variants))
        rows = np.repeat(pending, sizes)
        flat = [variant for own in variants for variant in own]
        scores = _scores_with(model, table, rows, column, flat)[np.arange(len(rows)), outputs[rows]]
        for row, own in zip(pending, np.split(scores, np.cumsum(sizes)[:-1]), strict=True):
            texts[row].narrow(signs[row] * (own[0] - own[1:]))
        pending = [row for row in pending if not texts[row].is_settled]
    return [text.words for text in texts]


class _Text:
    """One text, with the `words` that may still be among its heaviest."""

    def __init__(self, text: str) -> None:
        self._text = normalize("NFKC", text).lower()
        self._spans = word_spans(self._text)
        self.words, self.is_settled = list(self._spans), False

    def _groups(self) -> list[list[str]]:
        count = min(len(self.words), _MAX_TRIALS)
        return [self.words[first::count] for first in range(count)]

    def variants(self) -> list[str]:
        """Return the whole text, and then the text without each group of words.

        A space is appended. Otherwise an expert could know the whole text as a category, and
        removing any word would seem to have a large effect.
        """
        return [self._without(group) + " " for group in ([], *self._groups())]

    def _without(self, words: list[str]) -> str:
        pieces, kept_from = [], 0
        for start, stop in sorted(span for word in words for span in self._spans[word]):
            pieces.append(self._text[kept_from:start] + " " * (stop - max(start, kept_from)))
            kept_from = stop
        return "".join(pieces) + self._text[kept_from:]

    def narrow(self, effects: np.ndarray) -> None:
        """Keep the groups of words with the largest `effects`."""
        groups, order = self._groups(), np.argsort(-effects, kind="stable")
        self.is_settled = len(groups) == len(self.words)
        if self.is_settled:
            order = order[effects[order] > _MIN_SHARE * effects.max(initial=0)][:_WORDS_PER_ROW]
        self.words = [word for group in order[:_GROUPS_KEPT] for word in groups[group]]


def strongest_words(model: Model, column: int, count: int) -> list[tuple[list[str], list[str]]]:
    """For each output, list the common words that raise it most, and those that lower it most.

    Each word of the recent batches is tried as the whole text of a few recent rows.
    """
    summary = model.recent()
    shares = pooled_shares([profile.get().columns[column] for profile in summary.profiles])
    if not (words := list(shares)[:_MAX_CANDIDATES]):
        return []
    context = spread_rows(len(summary.background), _CONTEXT_ROWS)
    texts = [word for word in words for _ in context]
    scores = _scores_with(model, summary.background, np.tile(context, len(words)), column, texts)
    scores = scores.reshape(len(words), len(context), -1).mean(axis=1)

    def leading(effects: np.ndarray) -> list[str]:
        order = np.argsort(-effects, kind="stable")[:count]
        return [words[at] for at in order if effects[at] > _MIN_SHARE * effects.max()]

    return [(leading(own), leading(-own)) for own in (scores - np.median(scores, axis=0)).T]


def _scores_with(
    model: Model, table: Table, rows: np.ndarray, column: int, texts: Sequence[str]
) -> np.ndarray:
    """Predict `rows` with other texts. Log-odds still differ where probabilities are close to 1."""
    values, levels = table.values[rows], list(table.levels)
    values[:, column], levels[column] = as_categories(np.array(texts, object), str)
    changed = Table(values, tuple(levels))
    size = block_rows(len(rows), len(levels) + model.n_outputs)
    blocks = (changed.view(start, start + size) for start in range(0, len(rows), size))
    outputs = np.concatenate(list(map(model.ensemble.outputs, blocks)), dtype=np.float64)
    return np.log((outputs + 1e-6) / (1 - outputs + 1e-6)) if len(model.classes) else outputs
