"""Learn++, which boosts within each batch, and Learn++.NSE, which reweighs under drift."""

from typing import Any

import numpy as np
from scipy.special import expit

from ringwise.baselines.base import Baseline, predicted_codes, weighted_votes
from ringwise.experts.estimators import recipe_for
from ringwise.experts.expert import Expert
from ringwise.experts.rows import Rows, seed_from
from ringwise.tables.estimator import check_number
from ringwise.tables.labels import merge_classes
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table

#: A classifier that is no better than chance gets this weight if it is the only one of its batch.
_LEAST_WEIGHT = 1e-6


def _odds(error: float, n_rows: int) -> float:
    """Return the papers' normalised error, beta. An error of 0 is raised to half a wrong row."""
    error = min(max(error, 0.5 / (n_rows + 1)), 0.5)
    return error / (1 - error)


class _Voters(Baseline):
    weights_: list[float]

    def _support(self, table: Table) -> np.ndarray:
        return weighted_votes(self.experts_, self.weights_, table, self.classes_)


class LearnPPClassifier(_Voters):
    """Learn++, which boosts several classifiers on each batch, and lets all of them vote.

    Each classifier is trained on a weighted sample of the batch. The sample favours the rows that
    the vote of the batch's earlier classifiers gets wrong. A classifier is kept if its weighted
    error, and that of the vote with it, are under one half. Its vote then has the fixed weight
    log((1 - error) / error).

    Parameters
    ----------
    estimator : str or classifier, default="svm"
        The base classifier, given as for `AdaptiveClassifier`.
    n_estimators : int, default=5
        The largest number of classifiers for one batch. Up to twice as many are tried.
    scale : bool, default=True
        Whether each classifier standardises the columns.
    random_state : int, RandomState or None, default=None
        Seeds the classifiers, and any sampling of rows.

    References
    ----------
    Polikar, Udpa, Udpa and Honavar, "Learn++: An Incremental Learning Algorithm for Supervised
    Neural Networks", IEEE Transactions on Systems, Man, and Cybernetics C 31, 2001.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LearnPPClassifier(random_state=0).partial_fit(X[::3], y[::3])
    >>> model.partial_fit(X[1::3], y[1::3]).score(X[2::3], y[2::3]) > 0.9
    True
    """

    def __init__(
        self,
        estimator: Any = "svm",
        *,
        n_estimators: int = 5,
        scale: bool = True,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.scale = scale
        self.random_state = random_state

    def _learn(self, rows: Rows, schema: Schema, seed: int) -> dict[str, Any]:
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        experts, weights = self._boost(rows, schema, seed)
        return {
            "experts_": [*self._so_far("experts_"), *experts],
            "weights_": [*self._so_far("weights_"), *weights],
        }

    def _boost(self, rows: Rows, schema: Schema, seed: int) -> tuple[list[Expert], list[float]]:
        recipe, generator = recipe_for(self.estimator, self.scale), np.random.default_rng(seed)
        n, experts, weights = len(rows), list[Expert](), list[float]()
        distribution, votes = np.full(n, 1 / n), np.zeros((n, len(rows.classes)))
        for trial in range(2 * self.n_estimators):
            sample = rows.take(generator.choice(n, n, p=distribution))
            expert, _ = recipe.train(sample, schema.kinds, seed_from(seed, trial), False)
            own = predicted_codes(expert, rows.table, rows.classes)
            error = distribution[own != rows.y].sum()
            weight = -np.log(_odds(error, n))
            joint = votes + weight * (own[:, None] == np.arange(len(rows.classes)))
            right = joint.argmax(axis=1) == rows.y
            joint_error = distribution[~right].sum()
            # If the vote has not changed, its error is one half. The margin allows for rounding.
            if error >= 0.5 or joint_error > 0.5 + 1e-9:
                continue
            experts, weights, votes = [*experts, expert], [*weights, float(weight)], joint
            if len(experts) == self.n_estimators or right.all():
                break
            distribution = np.where(right, distribution * _odds(joint_error, n), distribution)
            distribution /= distribution.sum()
        return (experts, weights) if experts else ([expert], [_LEAST_WEIGHT])


class LearnPPNSEClassifier(_Voters):
    """Learn++.NSE, which trains a classifier on each batch, and weights it by its recent errors.

    In measuring an error, the rows that the ensemble got wrong have more weight. A classifier's
    errors on past batches are averaged with sigmoid weights, which favour the newest batches.

    Parameters
    ----------
    estimator : str or classifier, default="svm"
        The base classifier, given as for `AdaptiveClassifier`.
    slope : float, default=0.5
        The slope of the sigmoid. It is called a in the paper.
    crossing : float, default=10
        A classifier's age, in batches, at which the sigmoid is one half. It is b in the paper.
    scale : bool, default=True
        Whether each classifier standardises the columns.
    random_state : int, RandomState or None, default=None
        Seeds the classifiers, and any sampling of rows.

    References
    ----------
    Elwell and Polikar, "Incremental Learning of Concept Drift in Nonstationary Environments", IEEE
    Transactions on Neural Networks 22, 2011.

    Examples
    --------
    >>> X = [[0], [1], [2], [7], [8], [9]]
    >>> model = LearnPPNSEClassifier().partial_fit(X, list("aaabbb"))
    >>> model.partial_fit(X, list("bbbaaa")).predict([[1]]).tolist()
    ['b']
    """

    def __init__(
        self,
        estimator: Any = "svm",
        *,
        slope: float = 0.5,
        crossing: float = 10,
        scale: bool = True,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.slope = slope
        self.crossing = crossing
        self.scale = scale
        self.random_state = random_state

    def _learn(self, rows: Rows, schema: Schema, seed: int) -> dict[str, Any]:
        check_number("slope", self.slope, 0, 10)
        check_number("crossing", self.crossing, 0, 50)
        newest, _ = recipe_for(self.estimator, self.scale).train(rows, schema.kinds, seed, False)
        experts = [*self._so_far("experts_"), newest]
        classes = merge_classes(expert.classes for expert in experts)
        truth = rows.codes_in(classes)
        said = [predicted_codes(expert, rows.table, classes) for expert in experts]
        votes = np.zeros((len(rows), len(classes)))
        for own, weight in zip(said[:-1], self._so_far("weights_"), strict=True):
            votes[np.arange(len(rows)), own] += weight
        wrong = (votes.argmax(axis=1) != truth) & (len(experts) > 1)
        penalty = np.where(wrong, 1.0, wrong.mean() or 1.0)
        odds = [
            [*past, _odds(float(np.average(own != truth, weights=penalty)), len(rows))]
            for past, own in zip([*self._so_far("odds_"), list[float]()], said, strict=True)
        ]
        weights = [self._weight(history) for history in odds]
        weights[-1] = max(weights[-1], _LEAST_WEIGHT)
        return {"experts_": experts, "weights_": weights, "odds_": odds}

    def _weight(self, odds: list[float]) -> float:
        recency = expit(self.slope * (np.arange(len(odds)) - self.crossing))
        return max(0.0, float(-np.log(np.average(odds, weights=recency))))
