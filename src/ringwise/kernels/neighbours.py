"""Exact nearest neighbours by brute force. They are selected by counting instead of sorting.

The stored rows are arranged in tiles of shape (n_tiles, n_inputs, LANES), so one load reads one
feature of sixteen rows. Padding holds infinity. Ties go to the earlier row.
"""

from typing import NamedTuple

import numpy as np

from ringwise.kernels.jit import helper, kernel
from ringwise.kernels.simd import (
    LANES,
    aligned,
    bits_at_most,
    count_bits,
    fill,
    fma,
    load,
    load_one,
    lowest_bit,
    minimum,
    padded,
    store,
)

#: Distances are measured for this many queries at once, which share each load from the tiles.
_QUERIES = 4
_FINITE = np.finfo(np.float32).max


def as_tiles(X: np.ndarray) -> np.ndarray:
    """Rearrange a matrix into tiles."""
    rows = np.full((padded(len(X)), X.shape[1]), np.inf, dtype=np.float32)
    rows[: len(X)] = X
    tiles = aligned((len(rows) // LANES, X.shape[1], LANES))
    tiles[:] = rows.reshape(-1, LANES, X.shape[1]).transpose(0, 2, 1)
    return tiles


class Search(NamedTuple):
    """One thread's search buffers. After `select`, `rows` starts with the neighbours' indices."""

    distances: np.ndarray  # (queries measured at once, padded rows), squared
    rows: np.ndarray
    values: np.ndarray  # the distances of `rows`


def room_for_distances(tiles: np.ndarray) -> np.ndarray:
    return aligned((_QUERIES, len(tiles) * LANES))


def new_search(tiles: np.ndarray) -> Search:
    size = len(tiles) * LANES
    return Search(
        room_for_distances(tiles), np.empty(size + 1, np.uint32), aligned((size + LANES,))
    )


@helper
def _measure(X: np.ndarray, first: int, tiles: np.ndarray, out: np.ndarray) -> None:
    """Write the squared distances from the four rows of `X` from `first` on to every tiled row.

    Subtracting first costs twice a dot product, but stays exact for close rows far from zero.
    """
    n_inputs, size, last = X.shape[1], out.shape[1], len(X) - 1
    a, b = first * n_inputs, min(first + 1, last) * n_inputs
    c, d = min(first + 2, last) * n_inputs, min(first + 3, last) * n_inputs
    for at in range(0, size, LANES):
        s0 = s1 = s2 = s3 = fill(0.0)
        for j in range(n_inputs):
            column = load(tiles, at * n_inputs + j * LANES)
            d0, d1 = column - load_one(X, a + j), column - load_one(X, b + j)
            d2, d3 = column - load_one(X, c + j), column - load_one(X, d + j)
            s0, s1, s2, s3 = fma(d0, d0, s0), fma(d1, d1, s1), fma(d2, d2, s2), fma(d3, d3, s3)
        store(out, at, s0)
        store(out, size + at, s1)
        store(out, 2 * size + at, s2)
        store(out, 3 * size + at, s3)


@helper
def measured(X: np.ndarray, row: int, tiles: np.ndarray, room: np.ndarray) -> int:
    """Return the row of `room` with the squared distances from `X[row]`.

    Call it for rows 0, 1, 2 and so on, because every fourth call computes four rows.
    """
    place = row % _QUERIES
    if place == 0:
        _measure(X, row, tiles, room)
    return place


@helper
def _cut(values: np.ndarray, size: int, least: int, most: int) -> tuple[np.float32, int]:
    """Find a bound such that `least` to `most` of the values are at or below it, and count them.

    Ties may make the count exceed `most`. The search bisects over bit patterns, because
    non-negative floats have the same order as their bits.
    """
    store(values, size, fill(np.inf))
    low, high, count = -1, np.int64(np.float32(_FINITE).view(np.int32)), size
    while count > most and high - low > 1:
        middle, under = (low + high) // 2, 0
        bound = np.int32(middle).view(np.float32)
        for at in range(0, size, LANES):
            under += count_bits(bits_at_most(load(values, at), bound))
        enough = under >= least
        low, high = low if enough else middle, middle if enough else high
        count = under if enough else count
    return np.int32(high).view(np.float32), count


@helper
def _collect(distances: np.ndarray, bound: np.float32, search: Search) -> int:
    """List the rows at or under `bound`. Tiles are taken four at a time, for fewer branches."""
    count = np.uintp(0)
    for start in range(0, len(distances), 4 * LANES):
        bits = 0
        for shift in range(0, min(4 * LANES, len(distances) - start), LANES):
            bits |= bits_at_most(load(distances, start + shift), bound) << shift
        while bits:
            row = np.uintp(start + lowest_bit(bits))
            search.rows[count], search.values[count] = row, distances[row]
            count += np.uintp(1)
            bits &= bits - 1
    return np.intp(count)


@helper
def narrow(search: Search, size: int, q: int) -> int:
    """Keep the nearest `q` of the first `size` rows of the search. Return how many are left."""
    if size <= q:
        return size
    rows, values = search.rows, search.values
    bound, count = _cut(values, size, q, q)
    surplus = count - q
    for i in range(size - 1, -1, -1):
        if surplus == 0:
            break
        if values[i] == bound:
            values[i] = np.inf
            surplus -= 1
    kept = np.uintp(0)
    for i in range(size):
        value = values[i]
        rows[kept], values[kept] = rows[i], value
        kept += np.uintp(value <= bound)
    return np.intp(kept)


@helper
def select(search: Search, distances: np.ndarray, q: int) -> int:
    """Find the `q` smallest `distances`, whose length is a multiple of `LANES`. Count them."""
    size = len(distances)
    # Split the distances into about 3q groups. The q-th smallest group minimum is a bound that at
    # least q rows meet, and few more. Groups are strided, in case similar rows are adjacent.
    n_minima = min((3 * q + LANES - 1) // LANES * LANES, size)
    for at in range(0, n_minima, LANES):
        least = load(distances, at)
        for other in range(at + n_minima, size, n_minima):
            least = minimum(least, load(distances, other))
        store(search.values, at, least)
    bound, _ = _cut(search.values, n_minima, q, q + q // 8 + 1)
    return narrow(search, _collect(distances, bound, search), q)


@kernel
def nearest(X: np.ndarray, tiles: np.ndarray, search: Search, out: np.ndarray) -> None:
    """Fill each row of `out` with the positions of that row's nearest neighbours, ascending."""
    for row in range(len(X)):
        distances = search.distances[measured(X, row, tiles, search.distances)]
        for i in range(select(search, distances, out.shape[1])):
            out[row, i] = search.rows[i]
