"""Ensemble diversity: the DBNNE paper's measure, and the ten of Kuncheva and Whitaker."""

from typing import Any

import numpy as np
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.pipeline import Pipeline

from ringwise.exceptions import InputError
from ringwise.tables.labels import class_positions, read_labels

#: The members of these predict positions in the ensemble's classes, instead of labels.
_RELABELLERS = (
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
#: The members of these each solve a different binary problem.
_DECOMPOSERS = (OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier)


def measure_diversity(
    ensemble: Any, X: Any, y: Any = None, *, weights: Any = None
) -> dict[str, float]:
    """Measure how much the members of a fitted ensemble differ on `X`.

    Parameters
    ----------
    ensemble : fitted classifier with `estimators_`, or list of fitted classifiers
        Ringwise's and scikit-learn's ensembles of classifiers work, also at the end of a pipeline.
        A list predicts by majority vote.
    X : table of shape (n_rows, n_columns)
        The rows on which the members' predictions are compared.
    y : array of shape (n_rows,), optional
        The true labels. Without them only `dissent` is returned.
    weights : array of shape (n_members,), optional
        The weight of each member in `dissent`. The default is 1 for all.

    Returns
    -------
    dict of str to float
        `dissent` is the DBNNE paper's measure: the share of (member, row) pairs where the member's
        class is not the ensemble's. The rest depend on which members are right. Higher is more
        diverse for `disagreement`, `entropy`, `kohavi_wolpert`, `generalized_diversity` and
        `coincident_failure`; lower for `q_statistic`, `correlation`, `double_fault`, `kappa` and
        `difficulty`. A measure that would divide by zero is NaN.

    References
    ----------
    Kuncheva and Whitaker, "Measures of Diversity in Classifier Ensembles and Their Relationship
    with the Ensemble Accuracy", Machine Learning 51, 2003.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> forest = RandomForestClassifier(10, random_state=0).fit(X[::2], y[::2])
    >>> measures = measure_diversity(forest, X[1::2], y[1::2])
    >>> len(measures), 0 < measures["dissent"] < 0.5
    (11, True)
    """
    classes, predictions, decided = _predictions(ensemble, X)
    if weights is not None and np.shape(weights) != (len(predictions),):
        raise InputError(
            f"weights must hold one number for each of the {len(predictions)} members."
        )
    measures = {"dissent": dissent(predictions, decided, weights)}
    if y is not None:
        labels, codes = read_labels(y, len(decided))
        measures |= oracle_measures(predictions == class_positions(labels, classes)[codes])
    return measures


def members_of(model: Any) -> list[Any]:
    """Return the members of a fitted ensemble of classifiers, or [] for any other model."""
    if isinstance(model, Pipeline):
        return members_of(model[-1])
    members = getattr(model, "estimators_", None)
    if not isinstance(members, list) or isinstance(model, _DECOMPOSERS):
        return []
    return members if all(hasattr(member, "classes_") for member in members) else []


def _predictions(ensemble: Any, X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the classes, the members' predicted class codes, and those of the ensemble."""
    if isinstance(ensemble, list | tuple) and ensemble:
        classes, codes = np.unique([member.predict(X) for member in ensemble], return_inverse=True)
        votes = [(codes == code).sum(axis=0) for code in range(len(classes))]
        return classes, codes, np.argmax(votes, axis=0)
    if not members_of(ensemble):
        raise InputError(f"{type(ensemble).__name__} is not a fitted ensemble of classifiers.")
    if isinstance(ensemble, Pipeline):
        return _predictions(ensemble[-1], ensemble[:-1].transform(X) if len(ensemble) > 1 else X)
    classes, members = np.asarray(ensemble.classes_), ensemble.estimators_
    decided = class_positions(np.asarray(ensemble.predict(X)), classes)
    if not hasattr(members[0], "feature_names_in_") and hasattr(members[0], "n_features_in_"):
        X = X.tocsr() if hasattr(X, "tocsr") else np.asarray(X)
    if isinstance(ensemble, BaggingClassifier):
        pairs = zip(members, ensemble.estimators_features_, strict=True)
        predictions = [member.predict(X[:, columns]) for member, columns in pairs]
    else:
        predictions = [member.predict(X) for member in members]
    if not isinstance(ensemble, _RELABELLERS):
        predictions = [class_positions(np.asarray(labels), classes) for labels in predictions]
    return classes, np.array(predictions, dtype=np.intp), decided


def dissent(predictions: np.ndarray, decided: np.ndarray, weights: Any = None) -> float:
    """Return the share of `predictions` (n_members, n_rows) that differ from `decided`."""
    shares = (predictions != decided).mean(axis=1)
    return float(np.mean(shares if weights is None else shares * np.asarray(weights)))


def oracle_measures(right: np.ndarray) -> dict[str, float]:
    """Compute the ten measures. `right`, of shape (n_members, n_rows), marks correct ones."""
    with np.errstate(divide="ignore", invalid="ignore"):
        measures = _pairwise(right) | _groupwise(right)
    return {name: float(value) for name, value in measures.items()}


def _pairwise(right: np.ndarray) -> dict[str, Any]:
    """Average over the pairs of members for which each measure is defined."""
    hits, misses = right.astype(np.float64), (~right).astype(np.float64)
    pairs = np.triu_indices(len(right), 1)
    both, neither = (hits @ hits.T)[pairs], (misses @ misses.T)[pairs]
    first, second = (hits @ misses.T)[pairs], (misses @ hits.T)[pairs]
    agreement = both * neither - first * second
    margins = (both + first) * (second + neither) * (both + second) * (first + neither)
    per_pair = {
        "q_statistic": agreement / (both * neither + first * second),
        "correlation": agreement / np.sqrt(margins),
        "disagreement": (first + second) / right.shape[1],
        "double_fault": neither / right.shape[1],
    }
    return {name: np.nansum(each) / np.isfinite(each).sum() for name, each in per_pair.items()}


def _groupwise(right: np.ndarray) -> dict[str, Any]:
    size = len(right)
    n_right = right.sum(axis=0)
    n_wrong = size - n_right
    split, accuracy = np.mean(n_right * n_wrong), right.mean()
    two_fail = np.mean(n_wrong * (n_wrong - 1)) / (size * (size - 1))
    failed = n_wrong > 0
    return {
        "entropy": np.minimum(n_right, n_wrong).mean() / (size // 2),
        "kohavi_wolpert": split / size**2,
        "kappa": 1 - split / (size * (size - 1) * accuracy * (1 - accuracy)),
        "difficulty": np.var(n_right / size),
        "generalized_diversity": 1 - two_fail / (1 - accuracy),
        "coincident_failure": n_right[failed].mean() / (size - 1) if failed.any() else 0.0,
    }
