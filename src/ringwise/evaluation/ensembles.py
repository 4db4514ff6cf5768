"""The baselines for DBNNE: bagging, AdaBoost and reseeding, with the same base estimator."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ringwise._parallel import map_threads
from ringwise.neural.ensemble import EncodedRows, EnsembleClassifier
from ringwise.neural.members import Committee, Learner, Member, member_stream
from ringwise.tables.estimator import check_choice

_LEAST_WEIGHT = 1e-3


def reseed(
    data: EncodedRows, learner: Learner, size: int, seed: int, n_jobs: int | None = None
) -> Committee:
    """Train members that differ only by seed."""

    def train(position: int) -> Member:
        return learner(data.X, data.y, data.n_classes, member_stream(seed, position)[0])

    return Committee(list(map_threads(train, range(size), n_jobs)))


def best_member(committee: Committee, data: EncodedRows) -> Committee:
    """Keep the member with the lowest training error, or the first of several."""
    errors = (committee.answers(data.X) != data.y).sum(axis=1)
    return Committee([committee.members[int(errors.argmin())]])


def best_seed(
    data: EncodedRows, learner: Learner, size: int, seed: int, n_jobs: int | None = None
) -> Committee:
    """Train `size` members that differ only by seed, and keep the best one."""
    return best_member(reseed(data, learner, size, seed, n_jobs), data)


def bag(
    data: EncodedRows, learner: Learner, size: int, seed: int, n_jobs: int | None = None
) -> Committee:
    """Train each member on a bootstrap sample."""

    def train(position: int) -> Member:
        member_seed, rng = member_stream(seed, position)
        rows = rng.integers(len(data.y), size=len(data.y))
        return learner(data.X[rows], data.y[rows], data.n_classes, member_seed)

    return Committee(list(map_threads(train, range(size), n_jobs)))


def boost(
    data: EncodedRows, learner: Learner, size: int, seed: int, n_jobs: int | None = None
) -> Committee:
    """Run AdaBoost (SAMME) by resampling. The members are sequential, so it uses one thread."""
    members, votes = [], []
    weights = np.full(len(data.y), 1 / len(data.y))
    for position in range(size):
        member_seed, rng = member_stream(seed, position)
        rows = rng.choice(len(weights), size=len(weights), p=weights)
        members.append(learner(data.X[rows], data.y[rows], data.n_classes, member_seed))
        wrong = members[-1].proba(data.X).argmax(axis=1) != data.y
        vote, weights = reweigh(weights, wrong, data.n_classes)
        votes.append(vote)
    return Committee(members, np.array(votes))


def reweigh(weights: np.ndarray, wrong: np.ndarray, n_classes: int) -> tuple[float, np.ndarray]:
    """Return a boosted member's voting weight, and the sample weights for the next member.

    Textbook AdaBoost stops when a member is perfect or no better than chance, and networks on small
    tables are often perfect. Here the sample weights are reset instead, so that the ensemble
    reaches its full size.
    """
    error, n_others = float(weights[wrong].sum()), max(n_classes - 1, 1)
    uniform = np.full(len(weights), 1 / len(weights))
    if error == 0:  # votes as if half a row were wrong
        return float(np.log(2 * len(weights) * n_others)), uniform
    odds = (1 - error) / error * n_others
    if odds <= 1:
        return _LEAST_WEIGHT, uniform
    weights = np.where(wrong, weights * odds, weights)
    return float(np.log(odds)), weights / weights.sum()


BUILDERS: dict[str, Callable[[EncodedRows, Learner, int, int, int | None], Committee]] = {
    "bagging": bag,
    "adaboost": boost,
    "seeds": reseed,
    "best": best_seed,
}


class BaselineEnsemble(EnsembleClassifier):
    """Bagging, AdaBoost and two controls, with the same base estimator and encoding as DBNNE.

    scikit-learn's meta-estimators cannot pass text columns through, and its AdaBoost needs members
    that take sample weights.

    Parameters
    ----------
    estimator : classifier with `predict_proba`, optional
        The base estimator. The default is the same network as in `DBNNEClassifier`.
    method : {"bagging", "adaboost", "seeds", "best"}, default="bagging"
        "bagging" averages members trained on bootstrap samples. "adaboost" is SAMME by resampling,
        and its probabilities are weighted vote shares. "seeds" averages members that differ only
        by seed, and "best" keeps the one of those with the lowest training error.
    n_estimators : int, default=15
        The number of members to train.
    categorical_features : list of str or int, optional
        Numeric columns to treat as categorical. Columns of strings need not be listed.
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores. It has no effect on the result.
    random_state : int, RandomState or None, default=None
        Seeds the members and the resampling.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    estimators_ : list
        The fitted members. Their `predict` and `predict_proba` take the same `X` as the
        ensemble's. A member's `estimator_` is the underlying model, which takes encoded rows.
    estimator_weights_ : ndarray of shape (n_members,)
        The voting weights of "adaboost", and ones for the other methods.
    seed_ : int
        The seed that was used. Pass it as `random_state` to get the same model again.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = BaselineEnsemble(method="adaboost", random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = "bagging",
        n_estimators: int = 15,
        categorical_features: Sequence[str | int] | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.n_estimators = n_estimators
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _train(self, data: EncodedRows, learner: Learner, seed: int) -> Committee:
        check_choice("method", self.method, BUILDERS)
        committee = BUILDERS[self.method](data, learner, self.n_estimators, seed, self.n_jobs)
        weights = committee.weights
        self.estimator_weights_ = np.ones(len(committee.members)) if weights is None else weights
        return committee
