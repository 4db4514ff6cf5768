"""Soft selection of experts by their losses near a row, and the mixing of such rules."""

import numpy as np

from ringwise.kernels.jit import helper, kernel
from ringwise.kernels.neighbours import Search, measured, narrow, select
from ringwise.kernels.simd import LANES, exp, fill, largest, load, maximum, store, total

#: The loss of a padding column: it gets no weight.
NO_EXPERT = 1e4


@helper
def _soft_minimum(losses: np.ndarray, beta: float, out: np.ndarray) -> None:
    """Write weights that sum to 1, in proportion to exp(-beta * losses)."""
    top, sums = fill(-np.inf), fill(0.0)
    for at in range(0, len(losses), LANES):
        top = maximum(top, load(losses, at) * -beta)
    peak = largest(top)
    for at in range(0, len(losses), LANES):
        weights = exp(load(losses, at) * -beta - peak)
        store(out, at, weights)
        sums += weights
    factor = np.float32(1) / total(sums)
    for at in range(0, len(losses), LANES):
        store(out, at, load(out, at) * factor)


@helper
def _mean_of_rows(losses: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Average some rows of `losses`. With none, the first stands in."""
    for at in range(0, len(out), LANES):
        sums = fill(0.0) if len(rows) else load(losses, at)
        for row in rows:
            sums += load(losses, np.intp(row) * len(out) + at)
        store(out, at, sums / max(len(rows), 1))


@helper
def _shortlist(
    distances: np.ndarray, bounds: np.ndarray, q: int, search: Search, listed: np.ndarray
) -> None:
    """List the `q` nearest places of each age, a line for each. -1 ends a shorter list."""
    for age in range(len(listed)):
        found = select(search, distances[bounds[age] : bounds[age + 1]], q)
        for i in range(found):
            listed[age, i] = bounds[age] + search.rows[i]
        listed[age, found] = -1


@helper
def _gather(distances: np.ndarray, listed: np.ndarray, search: Search) -> int:
    """Start a search among the listed places, and count them."""
    count = 0
    for age in range(len(listed)):
        for place in listed[age]:
            if place < 0:
                break
            search.rows[count], search.values[count] = place, distances[place]
            count += 1
    return count


@kernel
def local_weights(
    X: np.ndarray,
    tiles: np.ndarray,
    bounds: np.ndarray,
    losses: np.ndarray,
    windows: np.ndarray,
    sizes: np.ndarray,
    betas: np.ndarray,
    remembered: bool,
    search: Search,
) -> np.ndarray:
    """Weigh the experts at each row by each rule. The shape is (n_rows, n_rules, padded experts).

    The tiled places from `bounds[a]` to `bounds[a + 1]` are of age a, and `losses` has a row for
    each place. Rule r takes the `sizes[r]` nearest of the ages up to `windows[r]`, and weighs by
    exp(-betas[r] * their mean loss). It is fastest if rules of one window stand together, most
    neighbours first, so that each narrows the search of the one before. If `X` is `remembered`,
    row i stands at place i, and is not its own neighbour.
    """
    width, most = losses.shape[1], sizes.max()
    weights = np.empty((len(X), len(sizes), width), dtype=np.float32)
    means, listed = np.empty(width, np.float32), np.empty((len(bounds) - 1, most + 1), np.int64)
    for row in range(len(X)):
        distances, found = search.distances[measured(X, row, tiles, search.distances)], 0
        if remembered:
            distances[row] = np.inf
        _shortlist(distances, bounds, most, search, listed)
        for rule in range(len(sizes)):
            afresh = not rule or windows[rule] != windows[rule - 1] or sizes[rule] > sizes[rule - 1]
            if afresh:
                found = _gather(distances, listed[: windows[rule] + 1], search)
            if afresh or found > sizes[rule]:
                found = narrow(search, found, sizes[rule])
                _mean_of_rows(losses, search.rows[:found], means)
            _soft_minimum(means, betas[rule], weights[row, rule])
    return weights


@kernel
def mix_rules(weights: np.ndarray, shares: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Return `start` plus the rules' `weights` times their `shares`, a row for each row."""
    mixed = np.empty((len(weights), len(start)), dtype=np.float32)
    for row in range(len(weights)):
        for expert in range(len(start)):
            mixed[row, expert] = start[expert]
        for rule in range(len(shares)):
            for expert in range(len(start)):
                mixed[row, expert] += shares[rule] * weights[row, rule, expert]
    return mixed


@kernel
def add_weighted(
    proba: np.ndarray, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """Do `out[np.ix_(rows, columns)] += weights[:, None] * proba`."""
    for i in range(len(rows)):
        for c in range(len(columns)):
            out[rows[i], columns[c]] += weights[i] * proba[i, c]


@kernel
def error_products(weights: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return the matrix G for which `s @ G @ s` is the summed Brier loss of rules mixed by `s`.

    `weights` has shape (n_rows, n_experts, n_rules). `errors`, of shape (n_experts, n_rows,
    n_classes), holds probabilities less the true 0 or 1.
    """
    n_rules = weights.shape[2]
    products, mixed = np.zeros((n_rules, n_rules)), np.empty(n_rules)
    for row in range(len(weights)):
        for c in range(errors.shape[2]):
            mixed[:] = 0
            for expert in range(len(errors)):
                error = errors[expert, row, c]
                if error != 0:
                    for rule in range(n_rules):
                        mixed[rule] += weights[row, expert, rule] * error
            for rule in range(n_rules):
                own = mixed[rule]
                for other in range(n_rules):
                    products[rule, other] += own * mixed[other]
    return products


@kernel
def best_shares(products: np.ndarray, prior: np.ndarray, ridge: float) -> np.ndarray:
    """Minimise `s @ products @ s + ridge * |s - prior|^2` over shares that sum to 1.

    Each step moves the best amount from the held share with the steepest slope to the share with
    the gentlest.
    """
    shares, size = prior.copy(), len(prior)
    slopes = np.zeros(size)
    for i in range(size):
        for j in range(size):
            slopes[i] += products[i, j] * shares[j]
    for _ in range(20_000):
        up, down = 0, -1
        for i in range(size):
            up = i if slopes[i] < slopes[up] else up
            down = i if shares[i] > 0 and (down < 0 or slopes[i] > slopes[down]) else down
        if slopes[down] - slopes[up] <= 1e-6 * ridge:
            break
        curve = products[up, up] + products[down, down] - 2 * products[up, down] + 2 * ridge
        step = min((slopes[down] - slopes[up]) / curve, shares[down])
        shares[up] += step
        shares[down] -= step
        for i in range(size):
            slopes[i] += step * (products[up, i] - products[down, i])
        slopes[up] += step * ridge
        slopes[down] -= step * ridge
    return shares
