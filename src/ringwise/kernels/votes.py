"""Counts over the experts' predictions on the validation set, which are int16 class codes."""

import numpy as np

from ringwise.kernels.jit import kernel
from ringwise.kernels.neighbours import Search, measured, narrow, select
from ringwise.kernels.simd import LANES, bits_equal, fill, if_equal, load, lowest_bit, store


@kernel
def tally_neighbours(
    X: np.ndarray,
    answers: np.ndarray,
    tiles: np.ndarray,
    remembered: np.ndarray,
    truth: np.ndarray,
    sizes: np.ndarray,
    search: Search,
) -> tuple[np.ndarray, np.ndarray]:
    """Count the neighbours on which each expert predicts the same class as for the query row.

    `answers`, of shape (n_rows, padded experts), holds the predictions for the query rows.
    `remembered` holds those for the validation rows, and `truth` their labels. `sizes` lists
    numbers of neighbours, largest first.

    Returns that count, and the count of those neighbours on which the prediction is also correct.
    Both have shape (len(sizes), n_rows, padded experts).
    """
    width = answers.shape[1]
    alike = np.empty((len(sizes), len(X), width), dtype=np.float32)
    right = np.empty_like(alike)
    for row in range(len(X)):
        distances = search.distances[measured(X, row, tiles, search.distances)]
        found = select(search, distances, sizes[0])
        for plane in range(len(sizes)):
            found = narrow(search, found, sizes[plane])
            for expert in range(0, width, LANES):
                answer = load(answers, row * width + expert)
                n_alike = n_right = fill(0.0)
                for other in search.rows[:found]:
                    same = if_equal(load(remembered, np.intp(other) * width + expert), answer, 1.0)
                    n_alike += same
                    n_right += if_equal(answer, truth[other], same)
                store(alike, (plane * len(X) + row) * width + expert, n_alike)
                store(right, (plane * len(X) + row) * width + expert, n_right)
    return alike, right


@kernel
def tally_cells(
    answers: np.ndarray, members: np.ndarray, cells: np.ndarray, sizes: np.ndarray, n_classes: int
) -> np.ndarray:
    """Count by true class the validation rows on which `members` predict as for the query row.

    This is the behaviour-knowledge space. `cells` has shape (n_experts + 1, padded cells), with one
    column per distinct combination of the experts' predictions and, last, the true class. `sizes`
    counts the validation rows in each cell, and is 0 for padding. `members` is a boolean mask with
    the shape of `answers`, (n_rows, n_experts).
    """
    n_experts, width = answers.shape[1], cells.shape[1]
    counts = np.zeros((len(answers), n_classes), dtype=np.int64)
    chosen = np.empty(n_experts + 1, dtype=np.intp)
    for row in range(len(answers)):
        n_chosen = 0
        for expert in range(n_experts):
            chosen[n_chosen] = expert
            n_chosen += members[row, expert]
        for start in range(0, width, LANES):
            bits = (1 << LANES) - 1
            for expert in chosen[:n_chosen]:
                bits &= bits_equal(load(cells, expert * width + start), answers[row, expert])
                if bits == 0:
                    break
            while bits:
                cell = start + lowest_bit(bits)
                counts[row, cells[n_experts, cell]] += sizes[cell]
                bits &= bits - 1
    return counts
