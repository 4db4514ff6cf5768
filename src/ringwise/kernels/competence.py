"""Dynamic ensemble weighting: experts are weighted by their loss on a row's nearest neighbours.

A rule is one choice of how many neighbours to use, from how many recent batches, and how sharply to
favour low losses. The final weights are a convex combination of the rules' weights.
"""

import numpy as np

from ringwise.kernels.jit import helper, kernel
from ringwise.kernels.neighbours import Search, measured, narrow, select
from ringwise.kernels.simd import LANES, exp, fill, largest, load, maximum, store, total

#: The loss of a padding column, which is large enough to give it no weight.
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
    """Average the given rows of `losses`. If `rows` is empty, copy the first row."""
    for at in range(0, len(out), LANES):
        sums = fill(0.0) if len(rows) else load(losses, at)
        for row in rows:
            sums += load(losses, np.intp(row) * len(out) + at)
        store(out, at, sums / max(len(rows), 1))


@helper
def _shortlist(
    distances: np.ndarray, bounds: np.ndarray, q: int, search: Search, listed: np.ndarray
) -> None:
    """Write the `q` nearest stored rows of each age to `listed[age]`, followed by -1."""
    for age in range(len(listed)):
        found = select(search, distances[bounds[age] : bounds[age + 1]], q)
        for i in range(found):
            listed[age, i] = bounds[age] + search.rows[i]
        listed[age, found] = -1


@helper
def _gather(distances: np.ndarray, listed: np.ndarray, search: Search) -> int:
    """Copy the `listed` rows and their distances into `search`, and count them."""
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
    """Return each rule's expert weights for each row, of shape (n_rows, n_rules, padded experts).

    `tiles` holds the stored validation rows, and `losses` the experts' loss on each. Rows
    `bounds[a] : bounds[a + 1]` have age a, where age 0 is the newest. Rule r takes the `sizes[r]`
    nearest rows of age up to `windows[r]`, and weights each expert by exp(-betas[r] * mean loss).

    For speed, order the rules by window and then by decreasing size, so that each reuses the
    previous search. If `remembered` is true, `X` holds the stored rows themselves, and a row is not
    its own neighbour.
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
    """Return `start + shares @ weights[row]` for each row."""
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
    """Return the matrix G such that `s @ G @ s` is the total Brier loss of rules mixed by `s`.

    `weights` has shape (n_rows, n_experts, n_rules). `errors` has shape (n_experts, n_rows,
    n_classes) and holds predicted probabilities minus one-hot labels.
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
    """Minimise `s @ products @ s + ridge * |s - prior|^2` over non-negative `s` that sums to 1.

    This is pairwise coordinate descent. Each step moves weight from the positive share with the
    largest gradient to the share with the smallest, by exact line search.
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
