"""Other ways to learn batch by batch, to measure Ringwise against. All take raw tables."""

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
