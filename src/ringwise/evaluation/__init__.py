"""Evidence about classifiers: backtests, cross-validation, paired tests and diversity."""

from ringwise.evaluation.diversity import measure_diversity
from ringwise.evaluation.ensembles import BaselineEnsemble
from ringwise.evaluation.significance import paired_test

__all__ = ["BaselineEnsemble", "measure_diversity", "paired_test"]
