"""Training rows with random keys, and samples of them that can be merged."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np

from ringwise.exceptions import require
from ringwise.kernels.rng import generator, hash_rows, random_bits
from ringwise.tables.constraints import UNCONSTRAINED, Constraints
from ringwise.tables.labels import class_positions
from ringwise.tables.table import Table
from ringwise.tables.targets import Target

#: A sample keeps this many rows of each class, even if that makes it larger than was asked.
_ROWS_PER_CLASS = 16
_LEAST_WEIGHT = 1e-30


def digest(*parts: object) -> str:
    """Hash some plain values to 32 hexadecimal digits."""
    return blake2b(ascii(parts).encode(), digest_size=16).hexdigest()


def seed_from(*parts: object) -> int:
    """Derive a 32-bit seed from some plain values."""
    return int(digest(*parts)[:8], 16)


def row_hashes(table: Table, seed: int = 0) -> np.ndarray:
    """Hash each row's values to a uint64. The other rows of the table play no part."""
    return hash_rows(table.portable_bits(), np.uint64(seed))


@dataclass(frozen=True, eq=False)
class Rows:
    """Labelled rows to train on: one batch, or a sample of some batches.

    Attributes
    ----------
    target : Target
        No row is pending, and no weight is zero.
    row_keys : ndarray of shape (n_rows,), uint64
        Random numbers that depend only on the model's seed and on the values and outcomes in the
        row's batch. A sample is the rows with the lowest keys. Sampling the union of some samples
        therefore gives the same rows as sampling all the batches at once.
    constraints : Constraints
        What an expert of these rows must honour.
    """

    table: Table
    target: Target
    row_keys: np.ndarray
    constraints: Constraints = UNCONSTRAINED

    def __len__(self) -> int:
        return len(self.row_keys)

    @property
    def classes(self) -> np.ndarray:
        return self.target.classes

    @property
    def y(self) -> np.ndarray:
        return self.target.y

    @property
    def weights(self) -> np.ndarray | None:
        return self.target.weights

    @property
    def each_weight(self) -> np.ndarray:
        return self.target.each_weight

    def codes_in(self, classes: np.ndarray) -> np.ndarray:
        """Return the position of each row's class in other `classes`, or -1."""
        return class_positions(self.classes, classes)[self.y]

    def seed(self, model_seed: int) -> int:
        """Return a seed for training on these rows. It follows from their keys."""
        return seed_from(model_seed, digest(self.row_keys[:4].tolist(), len(self)))

    def take(self, rows: np.ndarray) -> "Rows":
        """Copy some rows. Categories and classes that only other rows have are left out."""
        table, target = self.table.take(rows), self.target.take(rows)
        return Rows(table, target, self.row_keys[rows], self.constraints)

    def per_unit(self) -> "Rows":
        """Divide the target by any exposure, multiply the weights by it, and hide its column.

        Under Poisson deviance, that is the same as an offset of the exposure's logarithm.
        """
        if (column := self.constraints.exposure) is None:
            return self
        exposures = self.constraints.exposures(self.table)
        rates = replace(self.target, y=self.y / exposures, weights=self.each_weight * exposures)
        constraints = replace(self.constraints, exposure=None)
        return Rows(self.table.without_numbers([column]), rates, self.row_keys, constraints)

    def unconstrained(self) -> "Rows":
        """Hide the monotone columns, for a learner that cannot honour their constraints."""
        table = self.table.without_numbers(self.constraints.monotone)
        return Rows(table, self.target, self.row_keys)

    def with_relative_weights(self) -> "Rows":
        """Scale the weights to a mean of 1, so that their unit has no effect on training.

        They are rounded to float32, which hides the rounding errors of the scaling. Weights that
        are all equal are dropped.
        """
        if self.weights is None:
            return self
        scaled = (self.weights / self.weights.mean()).astype(np.float32).clip(_LEAST_WEIGHT)
        weights = scaled.astype(np.float64) if np.ptp(scaled) else None
        return replace(self, target=self.target.weighted(weights))

    def sample(self, size: int) -> "Rows":
        """Return the `size` rows with the lowest keys and a few of each class, in order of key."""
        order = np.argsort(self.row_keys, kind="stable")
        if len(order) > size:
            keep = _rank_in_stratum(self.target.strata[order]) < _ROWS_PER_CLASS
            keep[:size] = True
            order = order[keep]
        return self.take(order)

    def lowest(self, size: int) -> "Rows":
        """Return the `size` rows with the lowest keys, in that order: a uniform random sample."""
        return self.take(np.argsort(self.row_keys, kind="stable")[:size])

    def folds(self, n_folds: int) -> np.ndarray:
        """Assign the rows to random folds, stratified by class."""
        folds = np.empty(len(self), dtype=np.int64)
        folds[np.lexsort((self.row_keys, self.target.strata))] = np.arange(len(self)) % n_folds
        return folds

    @staticmethod
    def concat(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        table = Table.concat([part.table for part in parts])
        target = parts[0].target.concat([part.target for part in parts])
        row_keys = np.concatenate([part.row_keys for part in parts])
        return Rows(table, target, row_keys, parts[0].constraints)

    def check(self) -> None:
        """Validate stored rows."""
        require(isinstance(self.target, Target), "a batch is malformed")
        require(self.y.shape == self.row_keys.shape == (len(self.table),), "a batch is incomplete")
        require(self.row_keys.dtype == np.uint64, "a batch is malformed")
        require(self.target.is_known.all(), "a row has no class")


def keyed_rows(
    table: Table, target: Target, seed: int, orderless: bool = False
) -> tuple[str, Rows]:
    """Give the rows of one batch their keys. Return a digest of their content, and the rows.

    If `orderless`, neither the digest nor any row's key depends on the order of the rows. The keys
    do not depend on the weights, so other weights give the same samples, folds and seeds.
    """
    hashes, outcomes = row_hashes(table), target.portable_bits()
    if orderless:
        hashes = hash_rows(np.column_stack([hashes, outcomes]), np.uint64(0))
        order = np.lexsort([hashes] if target.weights is None else [target.weights, hashes])
        source = blake2b(hashes[order].astype("<u8").tobytes()).hexdigest()
        content = digest(source, target.class_names)
    else:
        order = np.arange(len(table))
        bits = np.concatenate([hashes, outcomes]).astype("<u8")
        source = content = digest(blake2b(bits.tobytes()).hexdigest(), target.class_names)
    if target.weights is not None:
        content = digest(content, blake2b(target.weights[order].astype("<f8").tobytes()).digest())
    row_keys = np.empty(len(table), np.uint64)
    row_keys[order] = random_bits(generator(int(digest(seed, source)[:16], 16)), len(table))
    return content, Rows(table, target, row_keys)


def merge_samples(parts: Iterable[Rows], size: int) -> Rows:
    """Sample the union of `parts`, holding little more than `size` rows at any time."""
    held: list[Rows] = []
    for part in parts:
        held.append(part.sample(size) if len(part) > 2 * size else part)
        if sum(map(len, held)) > 4 * size:
            held = [Rows.concat(held).sample(size)]
    return Rows.concat(held).sample(size)


def _rank_in_stratum(strata: np.ndarray) -> np.ndarray:
    order = np.argsort(strata.astype(np.int16), kind="stable")
    ranks = np.empty(len(strata), dtype=np.intp)
    ranks[order] = np.arange(len(strata)) - np.searchsorted(strata[order], strata[order])
    return ranks


def locate(wanted: np.ndarray, row_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of the `wanted` keys that are among the sorted `row_keys`, and their places."""
    places = np.searchsorted(row_keys, wanted)
    found = places < len(row_keys)
    found[found] = row_keys[places[found]] == wanted[found]
    return found, places[found]
