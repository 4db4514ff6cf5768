"""Hashes and random numbers (SplitMix64). Their output depends on no library's version."""

import numpy as np

from ringwise.kernels.jit import helper, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@helper
def scramble(bits: np.uint64) -> np.uint64:
    """Map 64 bits to 64 others, one to one, so that similar inputs look unrelated."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def draw_bits(state: np.ndarray) -> np.uint64:
    """Advance the generator whose state is the one uint64 in `state`."""
    state[0] += _GOLDEN
    return scramble(state[0])


@helper
def draw_below(state: np.ndarray, limit: int) -> np.intp:
    """Draw an integer from 0 to `limit - 1`."""
    return np.intp(((draw_bits(state) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


@helper
def draw_fraction(state: np.ndarray) -> np.float32:
    """Draw a number from [0, 1)."""
    return np.float32(np.int64(draw_bits(state) >> np.uint64(40))) * np.float32(2.0**-24)


@helper
def shuffle(items: np.ndarray, state: np.ndarray) -> None:
    """Put `items` in random order."""
    for i in range(len(items) - 1, 0, -1):
        j = np.uintp(draw_below(state, i + 1))
        items[i], items[j] = items[j], items[i]


def generator(seed: int) -> np.ndarray:
    """Return the state of a new generator."""
    return np.array([seed], dtype=np.uint64)


@kernel
def random_bits(state: np.ndarray, size: int) -> np.ndarray:
    """Draw `size` distinct uint64."""
    bits = np.empty(size, dtype=np.uint64)
    for i in range(size):
        bits[i] = draw_bits(state)
    return bits


@kernel
def permutation(state: np.ndarray, size: int) -> np.ndarray:
    """Return the numbers below `size` in random order, as uint32."""
    order = np.empty(size, dtype=np.uint32)
    for i in range(size):
        order[i] = i
    shuffle(order, state)
    return order


@kernel
def hash_rows(bits: np.ndarray, seed: np.uint64) -> np.ndarray:
    """Reduce each row of a uint64 matrix to one uint64."""
    hashes = np.empty(len(bits), dtype=np.uint64)
    for i in range(len(bits)):
        mixed = seed
        for j in range(bits.shape[1]):
            mixed = scramble((mixed + _GOLDEN) ^ bits[i, j])
        hashes[i] = mixed
    return hashes
