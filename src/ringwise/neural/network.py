"""NetworkClassifier: one hidden layer, trained by back-propagation in a compiled loop."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ringwise.neural.training import Training, train_network
from ringwise.tables.encodings.encoder import Encoder
from ringwise.tables.estimator import TableClassifier, check_choice, check_number, draw_seed
from ringwise.tables.labels import read_labels
from ringwise.tables.schema import Schema

_BLOCK_ROWS = 8_192


class NetworkClassifier(TableClassifier):
    """A neural network with one hidden layer that needs no preprocessing.

    It scales numbers, imputes missing values and encodes categories. Training minimises the log
    loss with AdamW. The learning rate decays to zero over `max_iter` epochs.

    Parameters
    ----------
    hidden_units : int, default=10
        The width of the hidden layer.
    max_iter : int, default=200
        The number of epochs.
    batch_size : int, default=32
        The number of rows in a minibatch.
    early_stopping : bool, default=False
        Hold out a tenth of each class, and stop after ten epochs without a lower validation loss.
    learning_rate : float, default=0.005
        The initial learning rate.
    weight_decay : float or "auto", default="auto"
        Each step shrinks the weights by this times the learning rate. "auto" is 6 / sqrt(n_rows),
        and at most 1.
    activation : {"tanh", "relu"}, default="tanh"
        The activation function of the hidden layer.
    categorical_features : list of str or int, optional
        Numeric columns to treat as categorical. Columns of strings need not be listed.
    random_state : int, RandomState or None, default=None
        Seeds the initial weights and the order of the rows.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    n_iter_ : int
        The number of epochs that were run.
    seed_ : int
        The seed that was used. Pass it as `random_state` to get the same model again.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> NetworkClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        *,
        hidden_units: int = 10,
        max_iter: int = 200,
        batch_size: int = 32,
        early_stopping: bool = False,
        learning_rate: float = 0.005,
        weight_decay: float | Literal["auto"] = "auto",
        activation: str = "tanh",
        categorical_features: Sequence[str | int] | None = None,
        random_state: Any = None,
    ) -> None:
        self.hidden_units = hidden_units
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.early_stopping = early_stopping
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.activation = activation
        self.categorical_features = categorical_features
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The training set. It may hold text, dates and missing values.
        y : array of shape (n_rows,)
            The class labels.

        Returns
        -------
        self
        """
        training, seed = training_of(self), draw_seed(self.random_state)
        schema = Schema.infer(X, self.categorical_features)
        table = schema.read(X)
        classes, codes = read_labels(y, len(table))
        encoder = Encoder.fit(table, schema.kinds, "robust", codes)
        rows, validation = split_validation(codes, seed) if self.early_stopping else (None, None)
        matrix = encoder.transform(table, y=codes)
        self._network, self.n_iter_ = train_network(
            matrix, codes, len(classes), training, seed, rows=rows, validation=validation
        )
        self._schema, self._encoder, self.classes_, self.seed_ = schema, encoder, classes, seed
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict class probabilities.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to predict, with the columns that were passed to `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns are in the order of `classes_`.
        """
        check_is_fitted(self)
        blocks = self._schema.blocks(X, _BLOCK_ROWS, type(self).__name__)
        parts = [self._network.proba(self._encoder.transform(block)) for block in blocks]
        proba = np.concatenate(parts, dtype=np.float64)
        return proba / proba.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class of each row.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The rows to predict, with the columns that were passed to `fit`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def training_of(network: NetworkClassifier) -> Training:
    """Validate the network's parameters, and return those that `train_network` needs."""
    for name in ("hidden_units", "max_iter", "batch_size"):
        check_number(name, getattr(network, name), 1, whole=True)
    check_number("learning_rate", network.learning_rate, 1e-9, 10)
    decay = None if network.weight_decay == "auto" else network.weight_decay
    if network.weight_decay != "auto":
        check_number('weight_decay, unless it is "auto",', decay, 0, 1e6)
    check_choice("activation", network.activation, ("tanh", "relu"))
    check_choice("early_stopping", network.early_stopping, (False, True))
    return Training(
        hidden_units=network.hidden_units,
        max_iter=network.max_iter,
        batch_size=network.batch_size,
        learning_rate=network.learning_rate,
        weight_decay=decay,
        relu=network.activation == "relu",
    )


def split_validation(y: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the training rows and of the validation rows.

    Every tenth row of each class is held out, so a class with fewer than ten rows loses none.
    """
    shuffled = np.random.default_rng(seed).permutation(len(y))
    order = shuffled[np.argsort(y[shuffled], kind="stable")]
    rank_in_class = np.arange(len(y)) - np.searchsorted(y[order], y[order])
    held_out = rank_in_class % 10 == 9
    return order[~held_out], order[held_out]
