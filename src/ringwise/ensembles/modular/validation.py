"""The paper's validation set: stored training rows, with every expert's prediction for each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ringwise.kernels.neighbours import as_tiles, new_search
from ringwise.kernels.rng import hash_rows
from ringwise.kernels.simd import padded
from ringwise.kernels.votes import tally_cells, tally_neighbours


@dataclass(frozen=True, eq=False)
class ValidationSet:
    """The validation rows, from the oldest to the newest.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_inputs), float32
        The rows, encoded for the neighbour search.
    answers : ndarray of shape (n_rows, n_experts), int16
        Each expert's predicted class codes.
    truth : ndarray of shape (n_rows,), int16
        The true class codes.
    """

    X: np.ndarray
    answers: np.ndarray
    truth: np.ndarray
    n_classes: int

    def local_precision(self, X: np.ndarray, answers: np.ndarray, sizes: list[int]) -> np.ndarray:
        """Return each expert's precision for its predicted class among each row's neighbours.

        `sizes` are numbers of neighbours, largest first. The result has the shape (len(sizes),
        n_rows, n_experts). It is NaN if the expert predicts that class for no neighbour.
        """
        alike, right = self.local_tallies(X, answers, sizes)
        return right / np.where(alike > 0, alike, np.nan)

    def local_tallies(
        self, X: np.ndarray, answers: np.ndarray, sizes: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Count the neighbours with the same prediction as the row, and the correct ones."""
        tiles, remembered = self._searchable
        alike, right = tally_neighbours(
            X,
            _in_lanes(answers),
            tiles,
            remembered,
            self.truth,
            np.minimum(sizes, len(self.X)).astype(np.int64),
            new_search(tiles),
        )
        alike, right = (tally[..., : answers.shape[1]].astype(float) for tally in (alike, right))
        return alike, right

    def class_counts(self, answers: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Count the true classes of the validation rows on which `members` predicted the same."""
        return tally_cells(answers, members, *self._cells, self.n_classes)

    @cached_property
    def _searchable(self) -> tuple[np.ndarray, np.ndarray]:
        return as_tiles(self.X), _in_lanes(self.answers)

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray]:
        keys = np.column_stack([self.answers, self.truth])
        hashes = hash_rows(_in_lanes(keys).view(np.uint64), np.uint64(0))
        _, firsts, counts = np.unique(hashes, return_index=True, return_counts=True)
        sizes = np.zeros(padded(len(counts)), dtype=np.int64)
        sizes[: len(counts)] = counts
        return _in_lanes(keys[firsts].T), sizes


def _in_lanes(codes: np.ndarray) -> np.ndarray:
    wide = np.zeros((len(codes), padded(codes.shape[1])), dtype=np.int16)
    wide[:, : codes.shape[1]] = codes
    return wide
