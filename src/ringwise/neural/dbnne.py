"""DBNNE: an ensemble that is made diverse by artificial rows with contradicting labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ringwise._parallel import map_threads, n_threads
from ringwise.exceptions import warn
from ringwise.neural.artificial import Marginals, contrary_labels
from ringwise.neural.ensemble import EncodedRows, EnsembleClassifier
from ringwise.neural.members import Committee, Learner, Member, member_stream
from ringwise.tables.estimator import check_number


@dataclass(frozen=True)
class Growth:
    """The settings of DBNNE. The paper calls them C_size, I_max and R_size."""

    n_estimators: int = 15
    max_rejections: int = 60
    artificial_size: float = 0.5


class Trial(NamedTuple):
    """Whether one candidate member was accepted.

    `error` is the training error of the ensemble with the candidate in it, and `n_members` the
    size of the ensemble after the decision.
    """

    accepted: bool
    error: float
    n_members: int


def grow_ensemble(
    data: EncodedRows, learner: Learner, growth: Growth, seed: int, n_jobs: int | None = None
) -> tuple[Committee, list[Trial]]:
    """Run DBNNE. Return the members, and a `Trial` for every candidate including the first.

    A run with a smaller `n_estimators` gives the first members of this one.
    """
    members = [learner(data.X, data.y, data.n_classes, member_stream(seed, 0)[0])]
    total = members[0].proba(data.X).astype(np.float64)
    error = _error(total, data.y)
    trials, marginals = [Trial(True, error, 1)], Marginals.fit(data.table)
    n_artificial = max(1, round(growth.artificial_size * len(data.y)))
    while len(members) < growth.n_estimators:
        # The paper counts trials from 1, so it allows `max_rejections - 1` rejections.
        allowed = growth.max_rejections - 1 - (len(trials) - len(members))
        if allowed <= 0:
            break
        # Most candidates are rejected, so several are trained in parallel. When one is accepted,
        # the later ones are discarded, because they were labelled against the previous ensemble.
        # The result is therefore the same for any number of threads.
        ahead = range(len(trials), len(trials) + min(n_threads(n_jobs), allowed))
        train = partial(_candidate, data, learner, marginals, n_artificial, Committee(members))
        streams = [member_stream(seed, position) for position in ahead]
        for member, proba in list(map_threads(train, streams, n_jobs)):
            joint_error = _error(total + proba, data.y)
            accepted = joint_error <= error
            trials.append(Trial(accepted, joint_error, len(members) + accepted))
            if accepted:
                members, total, error = [*members, member], total + proba, joint_error
                break
    return Committee(members), trials


def _candidate(
    data: EncodedRows,
    learner: Learner,
    marginals: Marginals,
    n_artificial: int,
    committee: Committee,
    stream: tuple[int, np.random.Generator],
) -> tuple[Member, np.ndarray]:
    """Train a candidate on real and artificial rows. Also return its training probabilities."""
    seed, rng = stream
    artificial = data.encoder.transform(marginals.draw(n_artificial, rng))
    labels = contrary_labels(committee.proba(artificial), rng)
    X, y = np.concatenate([data.X, artificial]), np.concatenate([data.y, labels])
    member = learner(X, y, data.n_classes, seed)
    return member, member.proba(data.X)


def _error(proba: np.ndarray, y: np.ndarray) -> float:
    return float(np.count_nonzero(proba.argmax(axis=1) != y) / len(y))


def growth_of(ensemble: "DBNNEClassifier") -> Growth:
    """Validate the ensemble's parameters, and return those that `grow_ensemble` needs."""
    check_number("n_estimators", ensemble.n_estimators, 1, whole=True)
    check_number("max_rejections", ensemble.max_rejections, 1, whole=True)
    check_number("artificial_size", ensemble.artificial_size, 0, 100)
    return Growth(ensemble.n_estimators, ensemble.max_rejections, ensemble.artificial_size)


class DBNNEClassifier(EnsembleClassifier):
    """An ensemble for small tables that makes its members diverse with artificial data.

    Each candidate member is trained on the real rows plus artificial ones. The artificial rows get
    labels that the current ensemble finds unlikely. A candidate is kept if it does not raise the
    ensemble's training error. The prediction is the mean of the members' probabilities. With
    decision trees as members, this is the DECORATE algorithm.

    Parameters
    ----------
    estimator : classifier with `predict_proba`, optional
        The base estimator. The default is `NetworkClassifier(learning_rate=0.01,
        weight_decay=0.1)`. It receives scaled numbers, imputed missing values and one-hot encoded
        categories.
    n_estimators : int, default=15
        The maximum number of members.
    max_rejections : int, default=60
        The paper's I_max. Training stops after `max_rejections - 1` rejected candidates.
    artificial_size : float, default=0.5
        The number of artificial rows per real row. At least one row is generated.
    categorical_features : list of str or int, optional
        Numeric columns to treat as categorical. Columns of strings need not be listed.
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores. It has no effect on the result.
    random_state : int, RandomState or None, default=None
        Seeds the members and the artificial rows.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    estimators_ : list
        The fitted members. Their `predict` and `predict_proba` take the same `X` as the
        ensemble's. A member's `estimator_` is the underlying model, which takes encoded rows.
    trials_ : list of named tuples
        For each candidate, the first member included: whether it was `accepted`, the ensemble's
        training `error` with it, and `n_members` after the decision.
    training_error_ : float
        The ensemble's error rate on the training set.
    diversity_ : float
        How often a member disagrees with the ensemble, averaged over members and training rows.
    seed_ : int
        The seed that was used. Pass it as `random_state` to get the same model again.

    References
    ----------
    Li Kai and Huang Houkuan, "An Approach to Improving Diversity of Neural Network Ensemble",
    2005. It builds on Melville and Mooney's DECORATE.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = DBNNEClassifier(random_state=0).fit(X[::2], y[::2])
    >>> len(model.estimators_), model.score(X[1::2], y[1::2]) > 0.9
    (15, True)
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 15,
        max_rejections: int = 60,
        artificial_size: float = 0.5,
        categorical_features: Sequence[str | int] | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_rejections = max_rejections
        self.artificial_size = artificial_size
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _train(self, data: EncodedRows, learner: Learner, seed: int) -> Committee:
        committee, self.trials_ = grow_ensemble(data, learner, growth_of(self), seed, self.n_jobs)
        decided = committee.proba(data.X).argmax(axis=1)
        self.training_error_ = float(np.mean(decided != data.y))
        self.diversity_ = float(np.mean(committee.answers(data.X) != decided))
        if 2 * len(committee.members) < self.n_estimators:
            warn(
                f"DBNNE kept only {len(committee.members)} of {self.n_estimators} members: the "
                "other candidates raised the training error. The model can still be used. For more "
                "members, lower artificial_size or use a more flexible estimator."
            )
        return committee
