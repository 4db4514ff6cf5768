"""The methods that `compare` knows by name."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_regressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from ringwise.estimators.adaptive_classifier import AdaptiveClassifier
from ringwise.evaluation.ensembles import BaselineEnsemble
from ringwise.exceptions import InputError
from ringwise.experts.recipes import encode
from ringwise.experts.rows import keyed_rows
from ringwise.experts.text.encoder import TextEncoder
from ringwise.experts.text.training import with_text_scores
from ringwise.neural.dbnne import DBNNEClassifier
from ringwise.neural.network import NetworkClassifier
from ringwise.tables.estimator import check_choice
from ringwise.tables.schema import Schema
from ringwise.tables.targets import ClassTarget


class TableEncoder(BaseEstimator):
    """A pipeline step that encodes categories and text, and imputes missing values."""

    def fit(self, X: Any, y: Any) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any) -> np.ndarray:
        self.schema_ = Schema.infer(X, text=None)
        table = self.schema_.read(X)
        rows = keyed_rows(table, ClassTarget.read(y, len(table)), seed=0)[1]
        scored = with_text_scores(rows, self.schema_.kinds)
        encoder, encoded = encode(scored.rows, scored.kinds, "standard", np.float64)
        self.encoder_ = TextEncoder(scored.scorers, scored.hidden, encoder)
        return encoded

    def transform(self, X: Any) -> np.ndarray:
        return self.encoder_.transform(self.schema_.read(X), np.float64)


METHODS: dict[str, Callable[[], Any]] = {
    "adaptive": AdaptiveClassifier,
    "dbnne": DBNNEClassifier,
    "bagging": partial(BaselineEnsemble, method="bagging"),
    "adaboost": partial(BaselineEnsemble, method="adaboost"),
    "seeds": partial(BaselineEnsemble, method="seeds"),
    "best-network": partial(BaselineEnsemble, method="best"),
    "network": NetworkClassifier,
    "random-forest": lambda: make_pipeline(TableEncoder(), RandomForestClassifier()),
    "logistic": lambda: make_pipeline(TableEncoder(), LogisticRegression(max_iter=1000)),
}


def resolve_methods(methods: Iterable[str] | Mapping[str, Any] | None) -> dict[str, Any]:
    """Return an unfitted estimator per name. A mapping's values are estimators or known names."""
    if not isinstance(methods, Mapping):
        names = METHODS if methods is None else [methods] if isinstance(methods, str) else methods
        methods = {name if isinstance(name, str) else _refuse(name): name for name in names}
    if not methods:
        raise InputError("methods is empty.")
    estimators = {}
    for name, method in methods.items():
        if isinstance(method, str):
            check_choice("method", method, METHODS)
            method = METHODS[method]()
        elif not isinstance(method, BaseEstimator) or is_regressor(method):
            _refuse(method)
        estimators[str(name)] = method
    return estimators


def _refuse(method: Any) -> str:
    raise InputError(
        f"Cannot compare {method!r}: methods must be a list of names, or a dict from names to "
        "classifiers."
    )
