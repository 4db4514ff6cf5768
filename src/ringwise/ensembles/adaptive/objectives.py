"""How the adaptive ensemble measures its members, for classification and for regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from ringwise._parallel import map_threads
from ringwise.ensembles.adaptive.evidence import (
    BEFORE,
    UPDATED,
    AnyPredictor,
    DriftThresholds,
    Predictor,
    Trial,
    growth,
)
from ringwise.ensembles.adaptive.output import ClassOutput, RegressionOutput
from ringwise.experts.boosting.recipes import QuickBoostedRecipe
from ringwise.experts.learners import Foreign
from ringwise.experts.recipes import Recipe
from ringwise.experts.rows import Rows
from ringwise.log.extremes import floor_and_ceiling
from ringwise.log.log import Log
from ringwise.tables.labels import merge_classes
from ringwise.tables.targets import output_columns, weights_by_class

_LARGEST_SCALED_ERROR = 6.0


class Objective(Protocol):
    """Both objectives are squared errors, so one method finds the best mix of members for both."""

    drift_thresholds: ClassVar[DriftThresholds]
    #: The recipe of the single-batch experts in a probe. None means the first family's.
    probe_recipe: ClassVar[Recipe | None]
    #: See `update_share`.
    update_prior_weight: ClassVar[float]

    def scaled(self, errors: np.ndarray) -> np.ndarray:
        """Scale errors, with members along the first axis, to about the size of probabilities."""

    def means(self, predictors: Sequence[AnyPredictor], rows: Rows) -> np.ndarray:
        """Return `Trial.means` for the four predictors of a probe."""

    def losses(
        self,
        predictors: Sequence[Predictor],
        rows: Rows,
        known: tuple[np.ndarray, np.ndarray],
        n_jobs: int | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each member's loss on each row, and the record that `explain` reports.

        Both have the shape (n_rows, n_members). `known` has the same two arrays as far as an
        earlier update computed them, with NaN for a loss that it did not.
        """

    def output(
        self, log: Log, classes: np.ndarray, probes: Sequence[Trial], has_spans: bool
    ) -> ClassOutput | RegressionOutput:
        """Return the last step, from the members' weighted sum to the prediction."""


@dataclass(frozen=True)
class BrierScore:
    """The objective of classification. A member's record is whether it predicted the class."""

    drift_thresholds: ClassVar[DriftThresholds] = DriftThresholds(0.02, 1.3, 1, 5_000)
    probe_recipe: ClassVar[Recipe | None] = None
    update_prior_weight: ClassVar[float] = 0.0

    class_weight: Any = None

    def scaled(self, errors: np.ndarray) -> np.ndarray:
        return errors

    def means(self, predictors: Sequence[AnyPredictor], rows: Rows) -> np.ndarray:
        return np.empty(0)

    def losses(
        self,
        predictors: Sequence[Predictor],
        rows: Rows,
        known: tuple[np.ndarray, np.ndarray],
        n_jobs: int | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        losses, right = known[0], known[1].astype(bool)

        def fill(member: int) -> None:
            expert = predictors[member].expert
            # Another library's prediction for a row may differ in its last bits with the other
            # rows of the call, so it is never copied from an earlier update.
            is_foreign = isinstance(getattr(expert.learner, "learner", expert.learner), Foreign)
            missing = np.flatnonzero(np.isnan(losses[:, member]) | is_foreign)
            proba = predictors[member].outputs(rows, missing)
            truth = rows.codes_in(expert.classes)[missing]
            given = np.where(truth >= 0, proba[np.arange(len(proba)), truth], 0)
            losses[missing, member] = np.square(proba).sum(axis=1) - 2 * given + 1
            right[missing, member] = proba.argmax(axis=1) == truth

        list(map_threads(fill, range(len(predictors)), n_jobs if len(rows) > 500 else None))
        return losses, right

    def output(
        self, log: Log, classes: np.ndarray, probes: Sequence[Trial], has_spans: bool
    ) -> ClassOutput:
        frequencies = (totals := log.class_weights(classes)) / totals.sum()
        if self.class_weight == "balanced":
            return ClassOutput(frequencies, 1 / np.where(frequencies > 0, frequencies, np.inf))
        return ClassOutput(frequencies, weights_by_class(self.class_weight or {}, classes))


@dataclass(frozen=True)
class SquaredError:
    """The objective of regression. A member's record is its absolute error."""

    #: Squared errors vary far more between batches than Brier scores, so drift needs more evidence.
    drift_thresholds: ClassVar[DriftThresholds] = DriftThresholds(0.1, 2.5, 2, 0)
    probe_recipe: ClassVar[Recipe | None] = QuickBoostedRecipe()
    #: A batch's level is one noisy observation, however many rows the batch has.
    update_prior_weight: ClassVar[float] = 1.0

    def scaled(self, errors: np.ndarray) -> np.ndarray:
        unit = 2 * np.abs(errors).reshape(len(errors), -1).mean(axis=1).min()
        scaled = errors / (unit or np.abs(errors).max() or 1)
        return scaled.clip(-_LARGEST_SCALED_ERROR, _LARGEST_SCALED_ERROR)

    def means(self, predictors: Sequence[AnyPredictor], rows: Rows) -> np.ndarray:
        predicted = [predictors[each].outputs(rows)[:, 0] for each in (UPDATED, BEFORE)]
        return np.average([rows.y, *predicted], axis=1, weights=rows.weights)

    def losses(
        self,
        predictors: Sequence[Predictor],
        rows: Rows,
        known: tuple[np.ndarray, np.ndarray],
        n_jobs: int | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """`known` is of no use here, because all losses are scaled by the best member's."""
        predictions = map_threads(lambda each: each.outputs(rows)[:, 0], predictors, n_jobs)
        errors = np.array(list(predictions)) - rows.y
        return np.square(self.scaled(errors)).T.astype(np.float32), np.abs(errors).T.copy()

    def output(
        self, log: Log, classes: np.ndarray, probes: Sequence[Trial], has_spans: bool
    ) -> RegressionOutput:
        return RegressionOutput(growth(probes, has_spans), floor_and_ceiling(log))


def errors_of(
    objective: Objective, predictors: Sequence[AnyPredictor], rows: Rows, n_jobs: int | None
) -> np.ndarray:
    """Return predictions minus the truth, with shape (n_members, n_rows, n_outputs).

    Each error is multiplied by the root of its row's weight, so sums of squares are weighted.
    """
    classes = merge_classes([rows.classes, *(each.classes for each in predictors)])
    errors = np.repeat(-rows.target.perfect_outputs(classes)[None], len(predictors), axis=0)
    threads = n_jobs if len(rows) > 200 else None
    predictions = map_threads(lambda each: each.outputs(rows), predictors, threads)
    for own, predictor, outputs in zip(errors, predictors, predictions, strict=True):
        own[:, output_columns(predictor.classes, classes)] += outputs
    roots = np.sqrt(rows.each_weight / rows.each_weight.mean())
    return (objective.scaled(errors) * roots[:, None]).astype(np.float32)
