"""Other methods that learn in batches, as baselines for `backtest`.

They all take tables with strings and missing values, and have `fit`, `partial_fit`, `predict` and
`predict_proba`. A fitted one has `classes_`, its classifiers `experts_`, and its `seed_`.
"""

from ringwise.baselines.learnpp import LearnPPClassifier, LearnPPNSEClassifier
from ringwise.baselines.minmax import MinMaxModularClassifier
from ringwise.baselines.retraining import (
    RetrainClassifier,
    SupportVectorRetrainClassifier,
)

__all__ = [
    "LearnPPClassifier",
    "LearnPPNSEClassifier",
    "MinMaxModularClassifier",
    "RetrainClassifier",
    "SupportVectorRetrainClassifier",
]
