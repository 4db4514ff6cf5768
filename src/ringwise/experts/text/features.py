"""The features of a text or vector column, as the rows of a sparse matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self
from unicodedata import normalize

import numpy as np

from ringwise._parallel import single_threaded
from ringwise.exceptions import require
from ringwise.kernels.ridge import sparse_product
from ringwise.kernels.text import hash_ngrams, index_vocabulary, tf_idf
from ringwise.tables.vectors import decode_vectors

#: Runs of characters are more numerous than words, so each counts a little less.
_CHARACTER_WEIGHT = 0.8
#: This share of a typical text's sum of squares is added to each text's own before normalising.
_SMOOTHING_SHARE = 0.4
_MAX_COMPONENTS = 16
#: Features are computed for this many characters at a time. They take up to 16 bytes a character.
_BLOCK_CHARACTERS = 2_000_000


class SparseRows(NamedTuple):
    """A matrix in CSR format, as the kernels take it."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    def times(
        self, coefficients: np.ndarray, firsts: np.ndarray | None = None, n_outputs: int = 0
    ) -> np.ndarray:
        """Multiply by `coefficients`; or for each row, by `n_outputs` columns from its `firsts`."""
        if firsts is None:
            firsts, n_outputs = np.zeros(len(self.starts) - 1, np.int64), coefficients.shape[1]
        return sparse_product(*self, coefficients, firsts, n_outputs)


@dataclass(frozen=True, eq=False)
class NgramFeatures:
    """TF-IDF of word and character n-grams. An n-gram counts once, however often a text has it.

    Attributes
    ----------
    vocabulary : ndarray of shape (n_features,), uint32
        The hashes of the n-grams that occurred in at least two texts. No word is stored.
    idf : ndarray of shape (n_features,), float32
    smoothing : float
        See `kernels.text.tf_idf`.
    """

    n_summaries: ClassVar[int] = 1

    vocabulary: np.ndarray
    idf: np.ndarray
    smoothing: float

    @classmethod
    def fit(cls, texts: Sequence[str], max_features: int) -> Self:
        """Keep the `max_features` commonest n-grams of some texts, none of which is blank."""
        hashes = np.concatenate([_hashed(texts[block])[0] for block in blocks_of(texts)])
        vocabulary, counts = np.unique(hashes, return_counts=True)
        kept = np.flatnonzero(counts > 1)
        kept = kept[np.argsort(-counts[kept], kind="stable")[:max_features]]
        vocabulary, counts = vocabulary[kept], counts[kept]
        idf = 1 + np.log((len(texts) + 1) / (counts + 1))
        idf *= np.where(vocabulary & 1, _CHARACTER_WEIGHT, 1)
        mean_squares = (counts * idf**2).sum() / len(texts)
        return cls(vocabulary, idf.astype(np.float32), float(_SMOOTHING_SHARE * mean_squares))

    def __len__(self) -> int:
        return len(self.vocabulary)

    def transform(self, texts: Sequence[str]) -> SparseRows:
        return SparseRows(*tf_idf(*_hashed(texts), self._slots, self.idf, self.smoothing))

    def summaries(self, texts: Sequence[str]) -> np.ndarray:
        """Return what experts get besides the scores: one column, with each text's length."""
        return np.log1p(np.fromiter(map(len, texts), float, len(texts)))[:, None]

    @cached_property
    def _slots(self) -> np.ndarray:
        return index_vocabulary(self.vocabulary)

    def check(self) -> None:
        """Validate stored features."""
        fits = self.vocabulary.dtype == np.uint32 and self.idf.dtype == np.float32
        require(fits and self.vocabulary.shape == self.idf.shape == (len(self),), "bad n-grams")


@dataclass(frozen=True, eq=False)
class VectorFeatures:
    """The numbers of a vector, centred, and scaled so that a typical vector has the norm 1.

    Attributes
    ----------
    centre : ndarray of shape (length,), float32
    scale : float
    components : ndarray of shape (length, n_components), float32
        The leading principal axes. A short vector keeps its own axes.
    """

    centre: np.ndarray
    scale: float
    components: np.ndarray

    @classmethod
    def fit(cls, cells: Sequence[str]) -> Self:
        """Measure encoded vectors, none of which is blank."""
        vectors = decode_vectors(cells).astype(np.float64)
        centred = vectors - (centre := vectors.mean(axis=0))
        components = np.eye(len(centre))
        if len(centre) > _MAX_COMPONENTS:
            with single_threaded():
                components = np.linalg.eigh(centred.T @ centred)[1][:, : -_MAX_COMPONENTS - 1 : -1]
        scale = float(np.sqrt(np.square(centred).sum(axis=1).mean())) or 1.0
        return cls(centre.astype(np.float32), scale, components.astype(np.float32, order="C"))

    def __len__(self) -> int:
        return len(self.centre)

    @property
    def n_summaries(self) -> int:
        return self.components.shape[1]

    def transform(self, cells: Sequence[str]) -> SparseRows:
        filled = [cell for cell in cells if cell]
        vectors = decode_vectors(filled).reshape(len(filled), len(self))
        values = (vectors - self.centre) / np.float32(self.scale)
        starts = np.cumsum([0, *map(bool, cells)], dtype=np.int64) * len(self)
        columns = np.tile(np.arange(len(self), dtype=np.uint32), len(filled))
        return SparseRows(starts, columns, values.ravel())

    def summaries(self, cells: Sequence[str]) -> np.ndarray:
        """Return what experts get besides the scores: each vector's principal components."""
        blocks = (self.transform(cells[block]) for block in blocks_of(cells))
        return np.concatenate([block.times(self.components) for block in blocks])

    def check(self) -> None:
        """Validate stored features."""
        fits = self.centre.dtype == self.components.dtype == np.float32 and self.centre.ndim == 1
        require(fits and self.components.shape[:-1] == self.centre.shape, "bad vector features")


CellFeatures = NgramFeatures | VectorFeatures


def blocks_of(cells: Sequence[str], min_blocks: int = 1, size: int | None = None) -> list[slice]:
    """Cut cells into runs of at most about `size` characters, by default `_BLOCK_CHARACTERS`."""
    ends = np.cumsum(np.fromiter(map(len, cells), np.int64, len(cells)) + 1)
    size = min(size or _BLOCK_CHARACTERS, ends[-1] // min_blocks + 1)
    starts = np.flatnonzero(np.diff(ends // size, prepend=-1)).tolist()
    return list(map(slice, starts, [*starts[1:], len(cells)]))


def _hashed(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    # Unicode guarantees that neither of these changes for a character once it has been assigned.
    folded = [normalize("NFKC", text).casefold() for text in texts]
    codes = np.frombuffer("".join(folded).encode("utf-32-le", "surrogatepass"), "<u4")
    return hash_ngrams(codes, np.cumsum([0, *map(len, folded)], dtype=np.int64))
