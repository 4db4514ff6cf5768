"""The experts that have names. To add one, write its `Recipe` and give it a line in `EXPERTS`.

Classes are spelled "module:name", so that listing the names loads neither Numba nor scikit-learn.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal


@dataclass(frozen=True)
class Entry:
    """How to make a named expert. It needs a `recipe`, an `estimator` or both.

    Attributes
    ----------
    recipe : str, optional
        A `Recipe` class that takes no arguments. Without one, the estimator is fitted.
    estimator : str, optional
        A classifier class. It also takes the recipe's place when a user changes its settings.
    settings : mapping
        The estimator's arguments.
    """

    recipe: str | None = None
    estimator: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)


EXPERTS = {
    "forest": Entry(
        recipe="ringwise.experts.recipes:ForestRecipe",
        estimator="sklearn.ensemble:ExtraTreesClassifier",
        settings={"n_estimators": 50},
    ),
    "boosted": Entry(recipe="ringwise.experts.boosting.recipes:BoostedRecipe"),
    "svm": Entry(estimator="sklearn.svm:SVC"),
    "network": Entry(
        recipe="ringwise.experts.recipes:NetworksRecipe",
        estimator="ringwise.neural.network:NetworkClassifier",
    ),
    "dbnne": Entry(estimator="ringwise.neural.dbnne:DBNNEClassifier"),
    "linear": Entry(
        estimator="sklearn.linear_model:LogisticRegression", settings={"max_iter": 500}
    ),
}

if TYPE_CHECKING:
    ExpertName = str
else:  # the command line reads its choices from this annotation
    ExpertName = Literal[*EXPERTS]


def named_recipe(name: str) -> Any:
    """Return the recipe of a named expert, or None if its estimator is simply fitted."""
    recipe = EXPERTS[name].recipe
    return resolve_name(recipe)() if recipe else None


def named_estimator(name: str) -> Any:
    """Return the estimator of a named expert, or None if it has no settings to change."""
    entry = EXPERTS[name]
    return resolve_name(entry.estimator)(**entry.settings) if entry.estimator else None


def name_of(estimator: Any) -> str:
    """Return the name of the expert with this estimator's class, or else that of the class."""
    kind = type(estimator)
    return next((name for name in EXPERTS if type(named_estimator(name)) is kind), kind.__name__)
