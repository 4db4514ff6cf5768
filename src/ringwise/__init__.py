"""Classification and regression on tables that arrive in batches.

Names are imported on first use, because scikit-learn and Numba take seconds to load and the command
line often needs neither.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ringwise.estimators.adaptive_classifier import AdaptiveClassifier
    from ringwise.estimators.adaptive_regressor import AdaptiveRegressor
    from ringwise.estimators.merging import merge
    from ringwise.estimators.modular_classifier import ModularClassifier
    from ringwise.evaluation.backtesting import backtest
    from ringwise.evaluation.comparison import compare
    from ringwise.exceptions import InputError, ModelError, RingwiseWarning
    from ringwise.neural.dbnne import DBNNEClassifier
    from ringwise.neural.network import NetworkClassifier
    from ringwise.store.models import load, save

__version__ = "0.1.0"

__all__ = [
    "AdaptiveClassifier",
    "AdaptiveRegressor",
    "DBNNEClassifier",
    "InputError",
    "ModelError",
    "ModularClassifier",
    "NetworkClassifier",
    "RingwiseWarning",
    "backtest",
    "compare",
    "load",
    "merge",
    "save",
]

_HOMES = {
    "AdaptiveClassifier": "estimators.adaptive_classifier",
    "AdaptiveRegressor": "estimators.adaptive_regressor",
    "DBNNEClassifier": "neural.dbnne",
    "InputError": "exceptions",
    "ModelError": "exceptions",
    "ModularClassifier": "estimators.modular_classifier",
    "NetworkClassifier": "neural.network",
    "RingwiseWarning": "exceptions",
    "backtest": "evaluation.backtesting",
    "compare": "evaluation.comparison",
    "load": "store.models",
    "merge": "estimators.merging",
    "save": "store.models",
}
_SUBMODULES = ("baselines", "evaluation", "report")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]
