"""Growing a randomised classification tree, in the layout that `kernels.trees` describes.

As in extra trees (Geurts, Ernst and Wehenkel, 2006), a node tries a few random splits and keeps the
one with the lowest impurity. There are two differences:

- A candidate threshold lies between two rows of different classes. No pass is needed to find a
  feature's range, and outliers do not attract splits.
- Held-out rows follow the splits without influencing them. When they reach a leaf, its prediction
  for them is recorded. They then join the training rows, and the leaf grows further. One tree
  therefore gives out-of-fold predictions and still fits every row.
"""

from typing import NamedTuple

import numpy as np

from ringwise.kernels.jit import helper, kernel
from ringwise.kernels.rng import draw_below, draw_fraction

#: Candidate splits are scored on at most this many of a node's rows, which come in random order.
_SCORED_ROWS = 256


class _Node(NamedTuple):
    """A node's training rows are `order[start:held]`, and its held-out rows `order[held:stop]`."""

    start: int
    held: int
    stop: int


class _Scratch(NamedTuple):
    spare: np.ndarray  # (n_rows,): scratch space for partitioning
    labels: np.ndarray  # the labels of the scored rows
    counts: np.ndarray  # (2, n_classes): class counts of the scored rows, and of the left child
    present: np.ndarray  # the classes among the scored rows


@helper
def _first_unlike(y: np.ndarray, rows: np.ndarray, start: int, label: int) -> int:
    """Return the first index from `start` on, cyclically, whose class is not `label`, or -1."""
    for step in range(len(rows)):
        place = start + step if start + step < len(rows) else start + step - len(rows)
        if y[rows[np.uintp(place)]] != label:
            return place
    return -1


@helper
def _draw_split(
    X: np.ndarray, y: np.ndarray, rows: np.ndarray, state: np.ndarray
) -> tuple[int, np.float32]:
    """Draw a split between two rows of different classes. Equal rows give the column -1."""
    one = rows[np.uintp(draw_below(state, len(rows)))]
    other = rows[np.uintp(_first_unlike(y, rows, draw_below(state, len(rows)), y[one]))]
    n_inputs = X.shape[1]
    # Try random columns first. If the two rows are equal in those, scan all columns.
    column = 0
    for attempt in range(16 + n_inputs):
        column = draw_below(state, n_inputs) if attempt < 16 else (column + 1) % n_inputs
        a, b = X[one, np.uintp(column)], X[other, np.uintp(column)]
        if a != b:
            low, high = min(a, b), max(a, b)
            threshold = low + draw_fraction(state) * (high - low)
            return column, threshold if threshold < high else low
    return -1, np.float32(0)


@helper
def _choose_split(
    X: np.ndarray, y: np.ndarray, rows: np.ndarray, n_trials: int, state: np.ndarray, s: _Scratch
) -> tuple[int, np.float32]:
    """Return the candidate split with the lowest Gini impurity. `rows` must not be pure."""
    n_scored, n_present = min(len(rows), _SCORED_ROWS), 0
    whole, left = s.counts[0], s.counts[1]
    for i in range(n_scored):
        label = s.labels[i] = y[rows[i]]
        s.present[n_present] = label
        n_present += whole[label] == 0
        whole[label] += 1
    best, best_column, best_threshold = np.float32(-1), -1, np.float32(0)
    for _ in range(n_trials if len(rows) > 2 else 1):
        column, threshold = _draw_split(X, y, rows, state)
        if column < 0:
            continue
        for i in range(n_scored):
            left[s.labels[i]] += X[rows[i], np.uintp(column)] <= threshold
        n_left = left_squares = right_squares = 0
        for i in range(n_present):
            label = s.present[i]
            n_left += left[label]
            left_squares += left[label] ** 2
            right_squares += (whole[label] - left[label]) ** 2
            left[label] = 0
        purity = np.float32(left_squares) / np.float32(max(n_left, 1))
        purity += np.float32(right_squares) / np.float32(max(n_scored - n_left, 1))
        if purity > best:
            best, best_column, best_threshold = purity, column, threshold
    for i in range(n_present):
        whole[s.present[i]] = 0
    return best_column, best_threshold


@helper
def _partition(
    X: np.ndarray, order: np.ndarray, node: _Node, column: int, threshold: float, spare: np.ndarray
) -> tuple[_Node, _Node]:
    """Stably partition a node's rows, and return its two children."""
    left, right, left_held = np.uintp(node.start), np.uintp(0), 0
    for start, stop in ((node.start, node.held), (node.held, node.stop)):
        left_held = np.intp(left)
        for place in range(start, stop):
            row = order[left] = spare[right] = order[np.uintp(place)]
            goes_left = np.uintp(X[row, np.uintp(column)] <= threshold)
            left += goes_left
            right += np.uintp(1) - goes_left
    middle = np.intp(left)
    for i in range(node.stop - middle):
        order[np.uintp(middle + i)] = spare[i]
    right_held = middle + node.held - left_held
    return _Node(node.start, left_held, middle), _Node(middle, right_held, node.stop)


@helper
def _push(stack: np.ndarray, depth: int, node: _Node, link: int) -> int:
    stack[depth, 0], stack[depth, 1], stack[depth, 2] = node
    stack[depth, 3] = link
    return depth + 1


@kernel
def grow_tree(
    X: np.ndarray,
    y: np.ndarray,
    order: np.ndarray,
    n_held: int,
    n_trials: int,
    state: np.ndarray,
    held_out: np.ndarray,
) -> tuple[int, np.ndarray, np.ndarray]:
    """Grow one tree until each leaf is pure or no candidate split separates its rows.

    `y` and `order` are uint32. `order` is a random permutation of the rows that ends with the
    `n_held` held-out rows, and is overwritten. Their out-of-fold predictions are added to
    `held_out`, of shape (n_rows, n_classes). Returns the root, the splits, and the class
    probabilities of the impure leaves.
    """
    n_rows, n_classes = len(order), held_out.shape[1]
    links = np.empty(4 * n_rows + 1, dtype=np.int32)  # the splits, then the root
    thresholds = links.view(np.float32)
    mixed = np.empty((n_rows // 2 + 1, n_classes), dtype=np.float32)
    stack = np.empty((n_rows + 1, 4), dtype=np.int64)
    counts, present = np.zeros((2, n_classes), np.int32), np.empty(n_classes + 1, np.uint32)
    scratch = _Scratch(np.empty_like(order), np.empty(_SCORED_ROWS, np.uint32), counts, present)
    n_splits = n_mixed = 0
    depth = _push(stack, 0, _Node(0, n_rows - n_held, n_rows), 4 * n_rows)
    while depth:
        depth -= 1
        node, link = _Node(stack[depth, 0], stack[depth, 1], stack[depth, 2]), stack[depth, 3]
        rows = order[node.start : node.held]
        label = y[rows[0]]
        pure = _first_unlike(y, rows, 0, label) < 0
        column, threshold = -1, np.float32(0)
        if not pure:
            column, threshold = _choose_split(X, y, rows, n_trials, state, scratch)
        if column >= 0:
            left, right = _partition(X, order, node, column, threshold, scratch.spare)
            at, links[link] = 4 * n_splits, n_splits
            links[at], thresholds[at + 1] = column, threshold
            depth = _push(stack, _push(stack, depth, right, at + 3), left, at + 2)
            n_splits += 1
            continue
        if not pure:
            _class_shares(y, rows, mixed[n_mixed])
        if node.held < node.stop:
            _add_prediction(
                order[node.held : node.stop], label if pure else -1, mixed[n_mixed], held_out
            )
            depth = _push(stack, depth, _Node(node.start, node.stop, node.stop), link)
        else:
            links[link] = ~np.intp(label) if pure else ~(n_classes + n_mixed)
            n_mixed += not pure
    return links[-1], links[: 4 * n_splits].copy().reshape(-1, 4), mixed[:n_mixed].copy()


@helper
def _class_shares(y: np.ndarray, rows: np.ndarray, shares: np.ndarray) -> None:
    for c in range(len(shares)):
        shares[c] = 0
    for row in rows:
        shares[y[row]] += 1
    for c in range(len(shares)):
        shares[c] /= len(rows)


@helper
def _add_prediction(rows: np.ndarray, label: int, shares: np.ndarray, held_out: np.ndarray) -> None:
    """Add a leaf's prediction to `held_out[rows]`: class `label`, or `shares` if `label` is -1."""
    for row in rows:
        if label >= 0:
            held_out[row, label] += 1
        else:
            for c in range(len(shares)):
                held_out[row, c] += shares[c]


@kernel
def held_back_last(folds: np.ndarray, fold: int, state: np.ndarray) -> tuple[np.ndarray, int]:
    """Return a random permutation of the rows with those of `fold` last, and how many those are."""
    order = np.empty(len(folds), dtype=np.uint32)
    n_kept = n_held = 0
    for row in range(len(folds)):
        if folds[row] == fold:
            n_held += 1
            order[len(folds) - n_held] = row
        else:
            place = draw_below(state, n_kept + 1)
            order[n_kept] = order[place]
            order[place] = row
            n_kept += 1
    return order, n_held
