"""From a fitted scikit-learn classifier to plain arrays, where they give the same answers."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier, SGDClassifier
from sklearn.svm import SVC, LinearSVC, NuSVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from ringwise._parallel import single_threaded
from ringwise.experts.forest import forest_from_sklearn
from ringwise.experts.learners import Foreign, Learner, linear_from_sklearn
from ringwise.experts.svm import svm_from_sklearn

TREES = (DecisionTreeClassifier, ExtraTreeClassifier, ExtraTreesClassifier, RandomForestClassifier)
SVMS = (SVC, NuSVC)
LINEAR = (
    LinearDiscriminantAnalysis,
    LinearSVC,
    LogisticRegression,
    Perceptron,
    RidgeClassifier,
    SGDClassifier,
)

_PROBES = 64
_TOLERANCE = 1e-5


def to_learner(fitted: Any, X: np.ndarray) -> Learner:
    """Return plain arrays for an estimator fitted on `X` and class codes, or else wrap it."""
    plain = _converted(fitted, X)
    with single_threaded():
        return plain if plain and _agrees(plain, fitted, _probes(X)) else Foreign(fitted)


def _converted(fitted: Any, X: np.ndarray) -> Learner | None:
    kind = type(fitted)  # not isinstance: a subclass may predict differently
    has_proba = hasattr(fitted, "predict_proba")
    if kind in TREES:
        return forest_from_sklearn(fitted)
    if kind in SVMS and fitted.kernel == "rbf" and not (fitted.break_ties or has_proba):
        return svm_from_sklearn(fitted, X)
    # Its other probabilities are no softmax, but often so near 0 and 1 that probes would miss it.
    if kind is SGDClassifier and has_proba and (fitted.loss, len(fitted.coef_)) != ("log_loss", 1):
        return None
    return linear_from_sklearn(fitted) if kind in LINEAR else None


def _probes(X: np.ndarray) -> np.ndarray:
    """Draw points between rows. On the rows themselves, unlike models are often equally sure."""
    rng = np.random.default_rng(0)
    starts, ends = X[rng.integers(len(X), size=(2, _PROBES))]
    return np.asarray(starts + rng.random((_PROBES, 1)) * (ends - starts))


def _agrees(plain: Learner, fitted: Any, X: np.ndarray) -> bool:
    proba = plain.outputs(X.astype(plain.input_dtype))
    if hasattr(fitted, "predict_proba"):
        return np.allclose(proba, fitted.predict_proba(X), rtol=0, atol=_TOLERANCE)
    differ = proba.argmax(axis=1) != fitted.predict(X)
    return not differ.any() or bool(np.all(_least_margins(fitted, X[differ]) < _TOLERANCE))


def _least_margins(fitted: Any, X: np.ndarray) -> np.ndarray:
    """Measure how near each row is to a tie, which rounding may settle either way."""
    if type(fitted) in SVMS:
        scores = copy(fitted).set_params(decision_function_shape="ovo").decision_function(X)
    elif (scores := fitted.decision_function(X)).ndim == 2:
        scores = np.diff(np.sort(scores)[:, -2:])
    return np.asarray(np.abs(scores).reshape(len(X), -1).min(axis=1))
