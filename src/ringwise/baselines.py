"""Other ways to learn batch by batch, to measure Ringwise against. All take raw tables."""

from ringwise.incremental.baselines.learnpp import LearnPPClassifier, LearnPPNSEClassifier
from ringwise.incremental.baselines.minmax import MinMaxModularClassifier
from ringwise.incremental.baselines.retraining import (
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
