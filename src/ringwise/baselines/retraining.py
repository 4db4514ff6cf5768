"""Baselines that retrain a single model after every batch."""

from typing import Any

import numpy as np
from sklearn.svm import SVC

from ringwise.baselines.base import Baseline
from ringwise.experts.catalogue import named_estimator
from ringwise.experts.conversion import to_learner
from ringwise.experts.estimators import recipe_for
from ringwise.experts.expert import Expert
from ringwise.experts.recipes import encode
from ringwise.experts.rows import Rows
from ringwise.experts.text.training import with_text_scores
from ringwise.tables.encodings.encoder import Scaling
from ringwise.tables.estimator import check_number
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table


class _Retrained(Baseline):
    def _support(self, table: Table) -> np.ndarray:
        return self._probabilities_of(self.experts_[0], table)


class RetrainClassifier(_Retrained):
    """A baseline that trains a new classifier on the latest batches whenever one arrives.

    Parameters
    ----------
    estimator : str or classifier, default=None
        The base classifier, given as for `AdaptiveClassifier`. If None, it is scikit-learn's extra
        trees, with 50 trees.
    window : int, default=None
        The number of newest batches to train on. If None, all batches are used.
    scale : bool, default=True
        Whether to standardise the columns.
    random_state : int, RandomState instance or None, default=None
        Seeds the classifier.

    Examples
    --------
    >>> model = RetrainClassifier(window=1).partial_fit([[0], [9]], ["old", "other"])
    >>> model.partial_fit([[0], [9]], ["new", "other"]).predict([[0]]).tolist()
    ['new']
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        window: int | None = None,
        scale: bool = True,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.window = window
        self.scale = scale
        self.random_state = random_state

    def _learn(self, rows: Rows, schema: Schema, seed: int) -> dict[str, Any]:
        kept = [*self._so_far("kept_"), rows]
        if self.window is not None:
            check_number("window", self.window, 1, whole=True)
            kept = kept[-self.window :]
        estimator = named_estimator("forest") if self.estimator is None else self.estimator
        recipe = recipe_for(estimator, self.scale)
        expert, _ = recipe.train(Rows.concat(kept), schema.kinds, seed, False)
        return {"kept_": kept, "experts_": [expert]}


class SupportVectorRetrainClassifier(_Retrained):
    """An RBF SVM that is retrained on its own support vectors plus each new batch.

    Parameters
    ----------
    C : float, default=1.0
        The regularisation parameter of scikit-learn's `SVC`.
    gamma : float or str, default="scale"
        The kernel coefficient of scikit-learn's `SVC`.
    scale : bool, default=True
        Whether to standardise the columns.

    References
    ----------
    Syed, Liu and Sung, "Incremental Learning with Support Vector Machines", IJCAI workshop, 1999.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SupportVectorRetrainClassifier().partial_fit(X[:100], y[:100])
    >>> model.partial_fit(X[100:], y[100:]).predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    """

    random_state = 0  # nothing here is random

    def __init__(self, *, C: float = 1.0, gamma: float | str = "scale", scale: bool = True) -> None:
        self.C = C
        self.gamma = gamma
        self.scale = scale

    def _learn(self, rows: Rows, schema: Schema, seed: int) -> dict[str, Any]:
        rows = Rows.concat([*self._so_far("kept_"), rows])
        svm = SVC(C=self.C, gamma=self.gamma)
        if len(rows.classes) == 1:  # with one class, any row may become a support vector later
            expert, _ = recipe_for(svm, self.scale).train(rows, schema.kinds, seed, False)
            return {"kept_": [rows], "experts_": [expert]}
        scored = with_text_scores(rows, schema.kinds)
        scaling: Scaling = "standard" if self.scale else "none"
        encoder, X = encode(scored.rows, scored.kinds, scaling, np.float64)
        learner = to_learner(svm.fit(X, rows.y), X)
        expert = scored.for_raw_rows(Expert(rows.classes, encoder, learner))
        return {"kept_": [rows.take(np.sort(svm.support_))], "experts_": [expert]}
