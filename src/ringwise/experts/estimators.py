"""Experts from an `estimator` setting: a name, or a scikit-learn classifier."""

from dataclasses import dataclass
from functools import cached_property, partial
from inspect import signature
from types import NoneType
from typing import Any, cast

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier, SGDClassifier
from sklearn.svm import SVC, LinearSVC, NuSVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from ringwise._parallel import single_threaded
from ringwise.exceptions import InputError, warn
from ringwise.experts.catalogue import EXPERTS, named_estimator, named_recipe
from ringwise.experts.expert import Expert
from ringwise.experts.forest import forest_from_sklearn
from ringwise.experts.learners import Foreign, Learner, Networks, linear_from_sklearn
from ringwise.experts.recipes import Fitted, Recipe, encode
from ringwise.experts.rows import Rows, digest
from ringwise.experts.svm import svm_from_sklearn
from ringwise.neural.dbnne import DBNNEClassifier, grow_ensemble, growth_of
from ringwise.neural.ensemble import TrainingSet
from ringwise.neural.members import learner_for
from ringwise.neural.network import NetworkClassifier
from ringwise.neural.training import Network
from ringwise.tables.cells import Kind, as_text
from ringwise.tables.estimator import check_choice

_TREES = (DecisionTreeClassifier, ExtraTreeClassifier, ExtraTreesClassifier, RandomForestClassifier)
_SVMS = (SVC, NuSVC)
_LINEAR = (
    LinearDiscriminantAnalysis,
    LinearSVC,
    LogisticRegression,
    Perceptron,
    RidgeClassifier,
    SGDClassifier,
)

#: Classes whose settings a model folder stores as JSON, so that it opens without being trusted.
KNOWN_CLASSES = {
    kind.__name__: kind for kind in (*_TREES, *_SVMS, *_LINEAR, NetworkClassifier, DBNNEClassifier)
}

NAMED = {name: partial(named_estimator, name) for name in EXPERTS if EXPERTS[name].estimator}

_SLOW_SVM_ROWS = 50_000


def recipe_for(estimator: Any, scale: bool) -> Recipe:
    """Resolve an `estimator` setting."""
    if isinstance(estimator, str):
        check_choice("estimator", estimator, EXPERTS)
        return named_recipe(estimator) or recipe_for(named_estimator(estimator), scale)
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise InputError(f"estimator must be a name or a classifier object, not {estimator!r}.")
    if hasattr(estimator, "__sklearn_tags__") and not is_classifier(estimator):
        raise InputError(f"estimator must be a classifier, not {estimator!r}.")
    return _RECIPES.get(type(estimator), EstimatorRecipe)(clone(estimator), scale)


def to_learner(fitted: Any, X: np.ndarray) -> Learner:
    """Turn an estimator fitted on `X` and class codes into plain arrays, where a kernel fits it."""
    kind = type(fitted)  # not isinstance: a subclass may predict differently
    if kind in _TREES:
        return forest_from_sklearn(fitted)
    if kind in _SVMS and fitted.kernel == "rbf" and not fitted.break_ties:
        return svm_from_sklearn(fitted, X)
    return linear_from_sklearn(fitted) if kind in _LINEAR else Foreign(fitted)


def changed_settings(estimator: Any) -> dict[str, Any]:
    """Return the settings that are not the defaults, which stay the same as a class gains more."""
    defaults = {name: p.default for name, p in signature(type(estimator)).parameters.items()}
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in defaults or _describe(value) != _describe(defaults[name])
    }


def _describe(value: Any) -> Any:
    """Spell a setting in full, and without the memory addresses that `repr` may show."""
    if callable(value) and hasattr(value, "__qualname__"):
        return value.__qualname__
    if hasattr(value, "get_params"):
        return type(value).__qualname__, _describe(changed_settings(value))
    if isinstance(value, dict):
        return sorted((as_text(name), _describe(item)) for name, item in value.items())
    if isinstance(value, np.ndarray | np.generic):
        return _describe(value.tolist())
    if isinstance(value, list | tuple):
        return [_describe(item) for item in value]
    return repr(value).split(" at 0x")[0]


@dataclass(frozen=True)
class EstimatorRecipe(Recipe):
    """Clones a scikit-learn classifier and fits it on the encoded rows."""

    estimator: Any
    scale: bool

    @cached_property
    def identity(self) -> str:
        return digest(_describe(self.estimator), self.scale)

    def fit(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        encoder, X = encode(rows, kinds, "standard" if self.scale else "none", np.float64)
        if type(self.estimator) in _SVMS and len(rows) > _SLOW_SVM_ROWS:
            warn(f"An SVM on {len(rows):,} rows is slow. Use smaller batches, or a forest.")
        with single_threaded():
            fitted = self._prepared(rows.classes, seed).fit(X, rows.y)
        return Fitted(Expert(rows.classes, encoder, to_learner(fitted, X)))

    def _prepared(self, classes: np.ndarray, seed: int) -> Any:
        """Return a clone that is seeded, keeps to one thread, and weighs classes by their codes."""
        estimator, changes = clone(self.estimator), dict[str, Any]()
        for name, value in estimator.get_params().items():
            setting = name.rpartition("__")[2]
            if setting == "random_state" and value is None:
                changes[name] = seed
            elif setting == "n_jobs" and value is not None:
                changes[name] = 1
            elif setting == "class_weight" and isinstance(value, dict):
                changes[name] = dict(enumerate(weights_by_class(value, classes).tolist()))
        return estimator.set_params(**changes)


def weights_by_class(class_weight: dict[Any, float], classes: np.ndarray) -> np.ndarray:
    """Look up each class in a `class_weight` dictionary. Those it lacks weigh 1."""
    weights = {as_text(label): weight for label, weight in class_weight.items()}
    return np.array([weights.get(as_text(label), 1) for label in classes.tolist()], dtype=float)


class _NetworkRecipe(EstimatorRecipe):
    def fit(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        encoder, X = encode(rows, kinds, "robust")
        network = learner_for(self.estimator)(X, rows.y, len(rows.classes), seed)
        return Fitted(Expert(rows.classes, encoder, Networks((cast(Network, network),))))


class _DbnneRecipe(EstimatorRecipe):
    """Grows the ensemble on raw rows, so that artificial ones get whole categories."""

    def fit(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        if type(self.estimator.estimator) not in (NoneType, NetworkClassifier):
            return super().fit(rows, kinds, seed)
        data = TrainingSet.encode(rows.table, kinds, rows.y, len(rows.classes))
        learner = learner_for(self.estimator.estimator)
        committee, _ = grow_ensemble(data, learner, growth_of(self.estimator), seed)
        members = cast(tuple[Network, ...], tuple(committee.members))
        return Fitted(Expert(rows.classes, data.encoder, Networks(members)))


_RECIPES: dict[type, type[EstimatorRecipe]] = {
    NetworkClassifier: _NetworkRecipe,
    DBNNEClassifier: _DbnneRecipe,
}
