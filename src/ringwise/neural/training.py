"""Training a network on an encoded matrix, and the arrays of a fitted network."""

from dataclasses import dataclass

import numpy as np

from ringwise.exceptions import require
from ringwise.kernels.dense import ABSENT
from ringwise.kernels.network import Workspace, add_proba, train_steps
from ringwise.kernels.rng import generator, random_bits
from ringwise.kernels.simd import aligned, padded

_PATIENCE = 10


@dataclass(frozen=True, eq=False)
class Network:
    """One hidden layer and a softmax. `kernels.network` gives the layout of the weights."""

    inner: np.ndarray
    outer: np.ndarray
    relu: bool
    n_classes: int

    def proba(self, X: np.ndarray) -> np.ndarray:
        """Return float32 probabilities for a C-ordered float32 matrix."""
        proba = np.zeros((len(X), self.n_classes), dtype=np.float32)
        add_proba(X, self.inner, self.outer, self.relu, proba)
        return proba

    def check_fits(self, n_inputs: int, n_classes: int) -> None:
        """Validate a stored network."""
        require(self.inner.dtype == self.outer.dtype == np.float32, "a network is not float32")
        require(self.outer.shape[1:] == (padded(n_classes),), "a network has the wrong outputs")
        shape = (n_inputs + 1, padded(len(self.outer) - 1))
        require(self.inner.shape == shape and shape[1], "a network's layers do not fit")
        require(self.n_classes == n_classes, "a network has the wrong classes")


@dataclass(frozen=True)
class Training:
    """The hyperparameters of a network.

    `max_iter` is the number of epochs. `weight_decay` is AdamW's; None derives it from the number
    of rows.
    """

    hidden_units: int = 10
    max_iter: int = 200
    batch_size: int = 32
    learning_rate: float = 0.005
    weight_decay: float | None = None
    relu: bool = False

    def decay_for(self, n_rows: int) -> float:
        """Return the weight decay. Small training sets need more, or they become overconfident."""
        if self.weight_decay is not None:
            return float(self.weight_decay)
        return min(1.0, 6 / n_rows**0.5)


def new_workspace(n_inputs: int, n_classes: int, n_rows: int, units: int, seed: int) -> Workspace:
    """Allocate buffers for minibatches of `n_rows`, with Glorot uniform initial weights."""
    width = padded(units)
    inner = aligned((4, n_inputs + 1, width))
    outer = aligned((4, units + 1, padded(n_classes)))
    state = generator(seed ^ 0x5EED)
    for weights in (inner[0, :, :units], outer[0, :-1, :n_classes]):
        fractions = random_bits(state, weights.size).reshape(weights.shape) * 2.0**-64
        weights[:] = (2 * fractions - 1) * np.sqrt(6 / sum(weights.shape))
    outer[0, -1, n_classes:] = ABSENT
    return Workspace(
        inner,
        outer,
        rows=aligned((n_rows, n_inputs)),
        hidden=aligned((n_rows, width)),
        errors=aligned((n_rows, width)),
        output=aligned((n_rows, padded(n_classes))),
        transposed=aligned((n_classes, width)),
    )


def train_network(
    X: np.ndarray,
    y: np.ndarray,
    n_classes: int,
    training: Training,
    seed: int,
    *,
    rows: np.ndarray | None = None,
    validation: np.ndarray | None = None,
) -> tuple[Network, int]:
    """Train a network and return it with the number of epochs run.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_inputs), C-ordered float32
    y : ndarray of shape (n_rows,), class codes below `n_classes`
    rows : ndarray, optional
        The positions of the training rows, which may repeat. By default, all.
    validation : ndarray, optional
        The positions of the validation rows. Training stops when their log loss has not fallen
        for ten epochs, and the best weights are returned.
    """
    order = np.arange(len(X)) if rows is None else rows.astype(np.int64)
    y = y.astype(np.int32, copy=False)
    batch_size = min(int(training.batch_size), len(order))
    per_epoch, max_iter = -(-len(order) // batch_size), int(training.max_iter)
    work = new_workspace(X.shape[1], n_classes, batch_size, training.hidden_units, seed)
    rates, state = (float(training.learning_rate), training.decay_for(len(order))), generator(seed)

    def run(first: int, stop: int) -> Network:
        steps = (first * per_epoch, stop * per_epoch, max_iter * per_epoch)
        train_steps(X, y, order, steps, *rates, training.relu, state, work)
        return Network(work.inner[0].copy(), work.outer[0].copy(), training.relu, n_classes)

    if validation is None or not len(validation):
        return run(0, max_iter), max_iter
    held_out, truth = X[validation], (np.arange(len(validation)), y[validation])
    best_loss, best_epoch = np.inf, 0
    for epoch in range(max_iter):
        network = run(epoch, epoch + 1)
        loss = -np.log(network.proba(held_out)[truth] + 1e-9).mean()
        if epoch == 0 or loss < best_loss - 1e-4:
            best, best_loss, best_epoch = network, loss, epoch
        elif epoch - best_epoch >= _PATIENCE:
            break
    return best, epoch + 1
