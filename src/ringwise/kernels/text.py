"""From texts to sparse TF-IDF rows: hashing n-grams, and looking them up in a vocabulary.

A text is an array of Unicode code points. Its n-grams are its tokens, its pairs of adjacent tokens,
and the runs of four characters within each word, with a space before and after the word. A token
is a word, a punctuation mark, or one Chinese, Japanese or Korean character.

Stored models hold the hashes of n-grams. Neither the hash nor the tokens may therefore change.
"""

import numpy as np

from ringwise.kernels.jit import helper, kernel
from ringwise.kernels.rng import scramble

_SPACE, _LETTER, _SYMBOL = range(3)
_CHARACTERS_PER_NGRAM = 4
#: The lowest bit of a hash tells a run of characters from tokens. The next is set, so none is 0.
_OF_TOKENS, _OF_CHARACTERS = np.uint32(2), np.uint32(3)
_FNV_PRIME = np.uint64(0x100000001B3)
_TOKEN_SEED, _CHARACTER_SEED = np.uint64(0xCBF29CE484222325), np.uint64(0x84222325CBF29CE4)


@helper
def _character_class(code: int) -> int:
    """Classify a case-folded character by fixed ranges, which no Unicode version changes."""
    if code < 0xC0:
        if 97 <= code <= 122 or 48 <= code <= 57:
            return _LETTER
        return _SPACE if code <= 32 or 0x7F <= code <= 0xA0 else _SYMBOL
    if code < 0x2000:  # Arabic and Indic punctuation stands among the letters
        return _SYMBOL if code in (0x60C, 0x61B, 0x61F, 0x6D4, 0x964, 0x965) else _LETTER
    if code < 0x2010 or code in (0x2028, 0x2029, 0x3000, 0xFEFF):
        return _SPACE
    is_symbol = code < 0x2C00 or code >= 0x1F000
    return _SYMBOL if is_symbol or 0x2E00 <= code < 0xA000 or 0xAC00 <= code < 0xD7B0 else _LETTER


@helper
def _append_new(
    bits: np.uint64, tag: np.uint32, seen: np.ndarray, hashes: np.ndarray, count: int
) -> int:
    """Append an n-gram's hash unless the set `seen` has it. Return the new count."""
    value = np.uint32(scramble(bits) >> np.uint64(32)) & np.uint32(0xFFFFFFFC) | tag
    slot = (value >> 2) & (len(seen) - 1)
    while seen[slot]:
        if seen[slot] == value:
            return count
        slot = (slot + 1) & (len(seen) - 1)
    seen[slot] = hashes[count] = value
    return count + 1


@helper
def _append_ngrams(text: np.ndarray, seen: np.ndarray, hashes: np.ndarray, count: int) -> int:
    start, previous = 0, np.uint64(0)
    while start < len(text):
        kind, stop = _character_class(text[start]), start + 1
        while kind == _LETTER and stop < len(text) and _character_class(text[stop]) == _LETTER:
            stop += 1
        if kind != _SPACE:
            token = _TOKEN_SEED
            for at in range(start, stop):
                token = (token ^ np.uint64(text[at])) * _FNV_PRIME
            count = _append_new(token, _OF_TOKENS, seen, hashes, count)
            if previous:
                count = _append_new(scramble(previous) + token, _OF_TOKENS, seen, hashes, count)
            previous = token
            for first in range(start - 1, stop + 2 - _CHARACTERS_PER_NGRAM):
                run = _CHARACTER_SEED
                for at in range(first, first + _CHARACTERS_PER_NGRAM):
                    run = (run ^ np.uint64(text[at] if start <= at < stop else 32)) * _FNV_PRIME
                count = _append_new(run, _OF_CHARACTERS, seen, hashes, count)
        start = stop
    return count


@helper
def _table_size(n_items: int) -> int:
    """Return a power of two that leaves a hash table at most half full."""
    size = 4
    while size < 2 * n_items:
        size *= 2
    return size


@kernel
def hash_ngrams(codes: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hash the distinct n-grams of each text. Text i is `codes[bounds[i] : bounds[i + 1]]`.

    Returns the uint32 hashes, and the bounds of each text's hashes.
    """
    hashes = np.empty(2 * len(codes), np.uint32)  # no text has more n-grams for each character
    starts, longest = np.zeros(len(bounds), np.int64), 0
    for row in range(len(bounds) - 1):
        longest = max(longest, bounds[row + 1] - bounds[row])
    table = np.empty(_table_size(2 * longest), np.uint32)
    for row in range(len(bounds) - 1):
        text = codes[bounds[row] : bounds[row + 1]]
        seen = table[: _table_size(2 * len(text))]
        seen[:] = 0
        starts[row + 1] = _append_ngrams(text, seen, hashes, starts[row])
    return hashes[: starts[-1]], starts


@kernel
def index_vocabulary(vocabulary: np.ndarray) -> np.ndarray:
    """Build a hash table. A slot has an n-gram's hash, or 0, and its position in `vocabulary`."""
    slots = np.zeros((_table_size(len(vocabulary)), 2), np.uint32)
    for position, value in enumerate(vocabulary):
        slot = (value >> 2) & (len(slots) - 1)
        while slots[slot, 0]:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot, 0], slots[slot, 1] = value, position
    return slots


@kernel
def tf_idf(
    hashes: np.ndarray, bounds: np.ndarray, slots: np.ndarray, idf: np.ndarray, smoothing: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Turn the result of `hash_ngrams` into the starts, columns and values of a CSR matrix.

    Unknown n-grams are left out. A row is divided by the root of its sum of squares plus
    `smoothing`, so that the few n-grams of a short text do not get extreme values.
    """
    starts, count = np.zeros(len(bounds), np.int64), 0
    columns, values = np.empty(len(hashes), np.uint32), np.empty(len(hashes), np.float32)
    for row in range(len(bounds) - 1):
        squares = smoothing
        for value in hashes[bounds[row] : bounds[row + 1]]:
            slot = (value >> 2) & (len(slots) - 1)
            while slots[slot, 0] and slots[slot, 0] != value:
                slot = (slot + 1) & (len(slots) - 1)
            if slots[slot, 0]:
                columns[count], values[count] = slots[slot, 1], idf[slots[slot, 1]]
                squares += values[count] * values[count]
                count += 1
        factor = np.float32(1 / np.sqrt(squares))
        for at in range(starts[row], count):
            values[at] *= factor
        starts[row + 1] = count
    return starts, columns[:count], values[:count]
