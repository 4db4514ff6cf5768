"""What differs between classification and regression when a model is scored or monitored."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Protocol

import numpy as np

from ringwise.exceptions import InputError
from ringwise.log.log import BatchInfo, Log
from ringwise.metrics import classification, regression
from ringwise.metrics.base import Metric
from ringwise.metrics.classification import ClassPredictions
from ringwise.metrics.regression import RegressionPredictions
from ringwise.monitoring import label_drift, outliers, unit_drift
from ringwise.monitoring.screening import Alert
from ringwise.tables.targets import ClassTarget, RegressionTarget, Target

#: A batch's class shares are compared with those of this many batches before it.
_COMPARED_BATCHES = 12
#: A batch, its predictions from before it was learned, and the log at that time.
Predicted = tuple[BatchInfo, Any, Log]


class Task(Protocol):
    """The operations that differ between classification and regression.

    Its "predictions" are `ClassPredictions` or `RegressionPredictions`, which include the true
    outcomes.
    """

    name: ClassVar[str]
    target_type: ClassVar[type[Target]]
    metrics: ClassVar[Mapping[str, Metric]]
    #: The metric that summaries show first, and the one that they show beside it.
    leading: ClassVar[tuple[str, str]]
    has_intervals: ClassVar[bool]

    def paired(self, target: Any, classes: np.ndarray, outputs: np.ndarray) -> Any:
        """Pair the true outcomes with the `outputs` of a model of `classes`."""

    def joined(self, parts: Sequence[Any]) -> Any:
        """Concatenate predictions."""

    def batch_scores(self, predictions: Any, classes: np.ndarray) -> dict[str, Any]:
        """Score a batch's predictions, for `BatchInfo.scores`."""

    def history_scores(self, info: BatchInfo, positive: Any) -> dict[str, float | None]:
        """Reduce a batch's stored scores to one number for each metric."""

    def scores(self, predictions: Any, positive: Any) -> dict[str, float | None]:
        """Return one number for each metric."""

    def class_of_interest(self, classes: np.ndarray, weights: np.ndarray, named: Any) -> Any:
        """Return the class that scores and reasons are about, given each class's total weight."""

    def explained(
        self, classes: np.ndarray, answers: np.ndarray, records: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return the columns of `explain` with each expert's prediction and local score."""

    def target_alert(
        self, info: BatchInfo, predictions: Any, before: Log, predict: Callable[[Log], Any]
    ) -> Alert | None:
        """Check a batch's target. `predict` predicts the batch by the model of a shorter log."""

    def are_typical(self, predicted: Sequence[Predicted]) -> Iterator[bool]:
        """Tell for each batch whether its errors show what to expect on later batches.

        The stored warnings cannot be used for this, because they may stem from a forgotten batch.
        """


class Classification:
    """The `Task` of classifiers."""

    name: ClassVar[str] = "classification"
    target_type: ClassVar[type[Target]] = ClassTarget
    metrics: ClassVar[Mapping[str, Metric]] = classification.CLASSIFICATION_METRICS
    leading: ClassVar[tuple[str, str]] = "roc_auc", "accuracy"
    has_intervals: ClassVar[bool] = False

    joined = staticmethod(ClassPredictions.concat)
    batch_scores = staticmethod(classification.measure)
    scores = staticmethod(classification.scores)
    target_alert = staticmethod(label_drift.doubt)

    def paired(
        self, target: ClassTarget, classes: np.ndarray, outputs: np.ndarray
    ) -> ClassPredictions:
        return ClassPredictions.of(target.classes, target.y, classes, outputs, target.weights)

    def history_scores(self, info: BatchInfo, positive: Any) -> dict[str, float | None]:
        return classification.for_class(info.scores, info.classes, positive)

    def class_of_interest(self, classes: np.ndarray, weights: np.ndarray, named: Any) -> Any:
        return classification.class_of_interest(classes, weights, named)

    def explained(
        self, classes: np.ndarray, answers: np.ndarray, records: np.ndarray
    ) -> dict[str, np.ndarray]:
        return {"answer": classes[answers], "local_accuracy": records}

    def are_typical(self, predicted: Sequence[Predicted]) -> Iterator[bool]:
        """Leave out the batches with unusual class shares, whose labels may be incomplete.

        The model that learned such a batch expects wrong shares. The next batch is therefore
        compared with the earlier batches alone.
        """
        left_out: list[BatchInfo] = []
        for info, predictions, before in predicted:
            is_misled = before.filled[-1:] == left_out[-1:]
            test = label_drift.is_odd if is_misled else label_drift.unusual_shares
            recent = [each for each in before.filled[-_COMPARED_BATCHES:] if each not in left_out]
            if is_unusual := bool(test(info, predictions, recent)):
                left_out.append(info)
            yield not is_unusual


class Regression:
    """The `Task` of regressors."""

    name: ClassVar[str] = "regression"
    target_type: ClassVar[type[Target]] = RegressionTarget
    metrics: ClassVar[Mapping[str, Metric]] = regression.REGRESSION_METRICS
    leading: ClassVar[tuple[str, str]] = "rmse", "r2"
    has_intervals: ClassVar[bool] = True

    joined = staticmethod(RegressionPredictions.concat)
    target_alert = staticmethod(unit_drift.doubt_unit)

    def paired(
        self, target: RegressionTarget, classes: np.ndarray, outputs: np.ndarray
    ) -> RegressionPredictions:
        """Pair outcomes and predictions. Two further columns of `outputs` are interval bounds."""
        predictions = RegressionPredictions(target.y, outputs[:, 0].copy(), target.weights)
        if outputs.shape[1] == 1:
            return predictions
        covered = (outputs[:, 1] <= target.y) & (target.y <= outputs[:, 2])
        return replace(predictions, covered=covered)

    def batch_scores(
        self, predictions: RegressionPredictions, classes: np.ndarray
    ) -> dict[str, Any]:
        return regression.regression_scores(predictions, self.metrics)

    def history_scores(self, info: BatchInfo, positive: Any) -> dict[str, float | None]:
        return {name: info.scores.get(name) for name in self.metrics}

    def scores(self, predictions: RegressionPredictions, positive: Any) -> dict[str, float | None]:
        return regression.regression_scores(predictions, self.metrics)

    def class_of_interest(self, classes: np.ndarray, weights: np.ndarray, named: Any) -> None:
        if named is not None:
            raise InputError(f"This is a regression model, so it has no class {named!r}.")

    def explained(
        self, classes: np.ndarray, answers: np.ndarray, records: np.ndarray
    ) -> dict[str, np.ndarray]:
        return {"answer": answers, "local_error": records}

    def are_typical(self, predicted: Sequence[Predicted]) -> Iterator[bool]:
        batches = [predictions for _, predictions, _ in predicted]
        for predictions, is_usual in zip(batches, outliers.have_usual_errors(batches), strict=True):
            yield is_usual and not unit_drift.is_far_off(predictions)


class RegressionWithExposure(Regression):
    """The `Task` of regressors of counts and totals that have an exposure column."""

    metrics: ClassVar[Mapping[str, Metric]] = regression.EXPOSURE_METRICS
    leading: ClassVar[tuple[str, str]] = "poisson_deviance", "actual_over_expected"


CLASSIFICATION: Task = Classification()
REGRESSION: Task = Regression()
REGRESSION_WITH_EXPOSURE: Task = RegressionWithExposure()
