"""Experts from an `estimator` setting: a name, or a scikit-learn classifier."""

from dataclasses import dataclass
from functools import cached_property
from types import NoneType
from typing import Any, cast

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from ringwise._parallel import single_threaded
from ringwise.exceptions import InputError, warn
from ringwise.experts.catalogue import EXPERTS, named_estimator, named_recipe
from ringwise.experts.columns import column_for_column
from ringwise.experts.conversion import LINEAR, SVMS, TREES, to_learner
from ringwise.experts.expert import Expert
from ringwise.experts.identity import describe
from ringwise.experts.learners import Networks
from ringwise.experts.recipes import Fitted, Recipe, encode
from ringwise.experts.rows import Rows, digest
from ringwise.neural.dbnne import DBNNEClassifier, grow_ensemble, growth_of
from ringwise.neural.ensemble import EncodedRows
from ringwise.neural.members import learner_for
from ringwise.neural.network import NetworkClassifier
from ringwise.neural.own import (
    check_positions,
    check_usable,
    column_setting,
    for_class_codes,
    is_lightgbm,
    monotone_parameter,
)
from ringwise.neural.training import Network
from ringwise.tables.cells import Kind
from ringwise.tables.estimator import check_choice

#: Classes whose settings a model folder stores as JSON, so that it opens without being trusted.
KNOWN_CLASSES = {
    kind.__name__: kind for kind in (*TREES, *SVMS, *LINEAR, NetworkClassifier, DBNNEClassifier)
}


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


@dataclass(frozen=True)
class EstimatorRecipe(Recipe):
    """Clones a scikit-learn classifier and fits it on the encoded rows."""

    estimator: Any
    scale: bool

    @cached_property
    def identity(self) -> str:
        coding = "column for column" if column_setting(self.estimator) else self.scale
        return digest(describe(self.estimator), coding)

    @property
    def takes_added_columns(self) -> bool:
        return not column_setting(self.estimator)

    @property
    def takes_constraints(self) -> bool:
        return monotone_parameter(self.estimator) is not None

    def fit(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        check_usable(self.estimator)
        estimator = _seeded(for_class_codes(self.estimator, rows.classes), seed)
        if signs := rows.constraints.signs(rows.classes):
            by_column = tuple(signs.get(column, 0) for column in range(len(kinds)))
            estimator.set_params(**{str(monotone_parameter(estimator)): by_column})
        check_positions(estimator)
        if column_setting(estimator):
            encoder, places = column_for_column(rows.table, kinds)
            X, estimator = encoder.transform(rows.table, np.float64), _reading(places, estimator)
        else:
            scale = self.scale and not _needs_counts(estimator)
            encoder, X = encode(rows, kinds, "standard" if scale else "none", np.float64)
        if type(self.estimator) in SVMS and len(rows) > _SLOW_SVM_ROWS:
            warn(f"An SVM on {len(rows):,} rows is slow. Use smaller batches, or a forest.")
        with single_threaded():
            fitted = estimator.fit(X, rows.y)
        return Fitted(Expert(rows.classes, encoder, to_learner(fitted, X)))


def _seeded(estimator: Any, seed: int) -> Any:
    """Seed what the user has not, and keep to one thread."""
    changes = dict[str, Any]()
    for name, value in estimator.get_params().items():
        setting = name.rpartition("__")[2]
        if setting == "random_state" and value is None:
            changes[name] = seed
        # To LightGBM, None means all cores.
        elif setting == "n_jobs" and (value is not None or is_lightgbm(estimator)):
            changes[name] = 1
    return estimator.set_params(**changes)


def _needs_counts(estimator: Any) -> bool:
    """Tell whether an estimator refuses negative numbers, which standardising would make."""
    return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.positive_only


def _reading(places: list[int], estimator: Any) -> Any:
    """Have an estimator read the columns at `places`, in that order."""
    if places == sorted(places):
        return estimator
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline

    return make_pipeline(make_column_transformer(("passthrough", places)), estimator)


class _NetworkRecipe(EstimatorRecipe):
    def fit(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        encoder, X = encode(rows, kinds, "robust")
        network = learner_for(self.estimator)(X, rows.y, len(rows.classes), seed)
        return Fitted(Expert(rows.classes, encoder, Networks((cast(Network, network),))))


class _DbnneRecipe(EstimatorRecipe):
    """Grows the ensemble on raw rows, so that artificial ones get whole categories."""

    def fit(self, rows: Rows, kinds: tuple[Kind, ...], seed: int) -> Fitted:
        of_networks = type(self.estimator.estimator) in (NoneType, NetworkClassifier)
        if not of_networks or column_setting(self.estimator):
            return super().fit(rows, kinds, seed)
        data = EncodedRows.encode(rows.table, kinds, rows.y, len(rows.classes))
        learner = learner_for(self.estimator.estimator)
        committee, _ = grow_ensemble(data, learner, growth_of(self.estimator), seed)
        members = cast(tuple[Network, ...], tuple(committee.members))
        return Fitted(Expert(rows.classes, data.encoder, Networks(members)))


_RECIPES: dict[type, type[EstimatorRecipe]] = {
    NetworkClassifier: _NetworkRecipe,
    DBNNEClassifier: _DbnneRecipe,
}
