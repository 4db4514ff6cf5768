"""Evaluating models: backtests, cross-validation, paired tests and ensemble diversity."""

from ringwise.evaluation.diversity import measure_diversity
from ringwise.evaluation.ensembles import BaselineEnsemble
from ringwise.evaluation.significance import paired_test

__all__ = ["BaselineEnsemble", "measure_diversity", "paired_test"]
