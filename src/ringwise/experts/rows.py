"""Labelled rows with lasting identities, and samples of them that can be merged."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from ringwise.exceptions import require
from ringwise.kernels.rng import generator, hash_rows, random_bits
from ringwise.tables.cells import as_text
from ringwise.tables.labels import class_positions, merge_classes
from ringwise.tables.table import Table
from ringwise.tables.targets import Target

#: A sample keeps this many rows of each class even if its cap would leave them out.
_ROWS_PER_CLASS = 16


def digest(*parts: object) -> str:
    """Name something by what it is made from: 32 hexadecimal digits."""
    return blake2b(ascii(parts).encode(), digest_size=16).hexdigest()


def seed_from(*parts: object) -> int:
    """Derive a 32-bit seed."""
    return int(digest(*parts)[:8], 16)


def fingerprints(table: Table, seed: int = 0) -> np.ndarray:
    """Hash each row's values to a uint64, whatever table it stands in."""
    return hash_rows(table.portable_bits(), np.uint64(seed))


@dataclass(frozen=True, eq=False)
class Rows:
    """A batch, or a sample of some batches.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The sorted labels that occur in these rows.
    y : ndarray of shape (n_rows,), int32
        Positions in `classes`.
    ids : ndarray of shape (n_rows,), uint64
        Random, and fixed by the model's seed and the content of the row's batch. A sample is the
        rows with the lowest ids, so a sample of samples equals a sample of all their rows.
    amounts, weights : ndarray of shape (n_rows,), or None
        As in `tables.targets.Target`. Weights are above zero.
    """

    table: Table
    classes: np.ndarray
    y: np.ndarray
    ids: np.ndarray
    amounts: np.ndarray | None = None
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    @classmethod
    def of(cls, table: Table, target: Target, ids: np.ndarray | None = None) -> "Rows":
        """Join rows and their outcomes. Without `ids` they can be cut up, but not sampled."""
        ids = np.zeros(len(table), np.uint64) if ids is None else ids
        return cls(table, target.classes, target.y, ids, target.amounts, target.weights)

    def take(self, rows: np.ndarray) -> "Rows":
        """Copy some rows. Classes that only other rows hold leave no trace."""
        used, y = np.unique(self.y[rows], return_inverse=True)
        classes = merge_classes([self.classes[used]])
        extras = (None if each is None else each[rows] for each in (self.amounts, self.weights))
        return Rows(self.table.take(rows), classes, y.astype(np.int32), self.ids[rows], *extras)

    @property
    def target(self) -> Target:
        return Target(self.classes, self.y, self.amounts, self.weights)

    @property
    def each_weight(self) -> np.ndarray:
        return np.ones(len(self)) if self.weights is None else self.weights

    def truth(self, classes: np.ndarray) -> np.ndarray:
        """Return the perfect answers, with a column for each of `classes`."""
        if self.amounts is not None:
            return self.amounts[:, None]
        return (self.codes_in(classes)[:, None] == np.arange(len(classes))).astype(np.float32)

    def codes_in(self, classes: np.ndarray) -> np.ndarray:
        """Return each row's position in other `classes`, or -1."""
        return class_positions(self.classes, classes)[self.y]

    def sample(self, size: int) -> "Rows":
        """Return the `size` rows with the lowest ids, and a few of each class, in order of id."""
        order = np.argsort(self.ids, kind="stable")
        if len(order) > size:
            keep = _rank_in_class(self.y[order]) < _ROWS_PER_CLASS
            keep[:size] = True
            order = order[keep]
        return self.take(order)

    def lowest(self, size: int) -> "Rows":
        """Return the `size` rows with the lowest ids, in that order. It favours no class."""
        return self.take(np.argsort(self.ids, kind="stable")[:size])

    def folds(self, n_folds: int) -> np.ndarray:
        """Deal the rows at random into folds, each class evenly."""
        folds = np.empty(len(self), dtype=np.int64)
        folds[np.lexsort((self.ids, self.y))] = np.arange(len(self)) % n_folds
        return folds

    @staticmethod
    def concat(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        classes = merge_classes(part.classes for part in parts)
        table = Table.concat([part.table for part in parts])
        y = np.concatenate([part.codes_in(classes) for part in parts])
        amounts = [part.amounts for part in parts if part.amounts is not None]
        is_weighted = any(part.weights is not None for part in parts)
        weights = [part.each_weight for part in parts if is_weighted]
        extras = (np.concatenate(each) if each else None for each in (amounts, weights))
        return Rows(table, classes, y, np.concatenate([part.ids for part in parts]), *extras)

    def check(self) -> None:
        """Validate stored rows."""
        require(self.y.shape == self.ids.shape == (len(self.table),), "a batch is incomplete")
        require(self.y.dtype == np.int32 and self.ids.dtype == np.uint64, "a batch is malformed")
        require(np.all((self.y >= 0) & (self.y < len(self.classes))), "a row has no class")
        for extra in self.amounts, self.weights:
            fits = extra is None or (extra.shape == self.y.shape and extra.dtype == np.float64)
            require(fits, "a batch is incomplete")


def new_batch(table: Table, target: Target, seed: int, orderless: bool = False) -> tuple[str, Rows]:
    """Return the digest of a batch's content, and its rows.

    If `orderless`, each row gets the same id in whatever order the rows come.
    """
    names = [as_text(label) for label in target.classes.tolist()]
    by_name = np.argsort(np.argsort(names))[target.y]  # the same for labels as numbers or as text
    hashes = fingerprints(table)
    extras = [each + 0.0 for each in (target.amounts, target.weights) if each is not None]
    content = blake2b(hashes.astype("<u8").tobytes() + by_name.astype("<i4").tobytes())
    for extra in extras:
        content.update(extra.astype("<f8").tobytes())
    name = digest(content.hexdigest(), sorted(names))
    if orderless:
        lines = [hashes, by_name.astype(np.uint64), *(extra.view(np.uint64) for extra in extras)]
        ids = _orderless_ids(hash_rows(np.column_stack(lines), np.uint64(0)), seed)
    else:
        ids = random_bits(generator(int(digest(seed, name)[:16], 16)), len(table))
    return name, Rows.of(table, target, ids)


def _orderless_ids(hashes: np.ndarray, seed: int) -> np.ndarray:
    order = np.argsort(hashes, kind="stable")
    content = blake2b(hashes[order].astype("<u8").tobytes()).hexdigest()
    ids = np.empty_like(hashes)
    ids[order] = random_bits(generator(int(digest(seed, content)[:16], 16)), len(hashes))
    return ids


def merge_samples(parts: Iterable[Rows], size: int) -> Rows:
    """Sample the union of `parts`, holding little more than `size` rows at any time."""
    held: list[Rows] = []
    for part in parts:
        held.append(part.sample(size) if len(part) > 2 * size else part)
        if sum(map(len, held)) > 4 * size:
            held = [Rows.concat(held).sample(size)]
    return Rows.concat(held).sample(size)


def _rank_in_class(y: np.ndarray) -> np.ndarray:
    order = np.argsort(y.astype(np.int16), kind="stable")
    ranks = np.empty(len(y), dtype=np.intp)
    ranks[order] = np.arange(len(y)) - np.searchsorted(y[order], y[order])
    return ranks


def locate(wanted: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return which of `wanted` are among the sorted `ids`, and where those stand."""
    places = np.searchsorted(ids, wanted)
    found = places < len(ids)
    found[found] = ids[places[found]] == wanted[found]
    return found, places[found]
