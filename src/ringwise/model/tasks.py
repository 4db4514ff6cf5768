"""All that differs between predicting classes and predicting amounts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Protocol

import numpy as np

from ringwise.batches import amounts, labelling, measures
from ringwise.metrics.regression import RegressionPredictions
from ringwise.log.log import BatchInfo, Log
from ringwise.metrics.classification import ClassPredictions, Metric
from ringwise.monitoring.screening import Alert
from ringwise.exceptions import InputError
from ringwise.tables.labels import read_labels
from ringwise.tables.targets import Target, read_values

#: A batch's shares are compared with those of this many before it.
_COMPARED_BATCHES = 12
#: A batch, its answers from before it was learned, and the log at that time.
Answered = tuple[BatchInfo, Any, Log]


class Task(Protocol):
    """Answers are `ClassPredictions` for classes and `RegressionPredictions` for amounts."""

    name: ClassVar[str]
    measures: ClassVar[Mapping[str, Metric]]
    #: The measure to lead with, and one that is read beside it.
    leading: ClassVar[tuple[str, str]]
    has_intervals: ClassVar[bool]

    def read(self, y: Any, n_rows: int, declared: bool) -> Target:
        """Check a user's `y`. If `declared`, numbers are not questioned as classes."""

    def answers(self, target: Target, known: np.ndarray, outputs: np.ndarray) -> Any:
        """Pair outcomes with a model's `outputs`, which have a column for each of `known`."""

    def joined(self, parts: Sequence[Any]) -> Any:
        """Join answers."""

    def figures(self, answers: Any, labels: np.ndarray) -> dict[str, Any]:
        """Measure a batch's answers, for the log."""

    def line(self, info: BatchInfo, positive: Any) -> dict[str, float | None]:
        """Reduce a batch's figures to a number for each measure."""

    def scores(self, answers: Any, positive: Any) -> dict[str, float | None]:
        """Return a number for each measure."""

    def class_of_interest(self, classes: np.ndarray, log: Log, named: Any) -> Any:
        """Return the class that scores and reasons are about, or None."""

    def explained(
        self, classes: np.ndarray, answers: np.ndarray, records: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Name the columns of an explanation that hold experts' answers and local records."""

    def doubt(
        self, info: BatchInfo, answers: Any, before: Log, ask: Callable[[Log], Any]
    ) -> Alert | None:
        """Judge a batch's outcomes. `ask` gives the answers of the model of a shorter log."""

    def sound(self, answered: Sequence[Answered]) -> Iterator[bool]:
        """Tell for each batch whether its answers show what to expect of later ones.

        The history's warnings will not do here, because they may stem from a forgotten batch.
        """


class Classification:
    """The `Task` of classifiers."""

    name: ClassVar[str] = "classification"
    measures: ClassVar[Mapping[str, Metric]] = measures.CLASSIFICATION_METRICS
    leading: ClassVar[tuple[str, str]] = "roc_auc", "accuracy"
    has_intervals: ClassVar[bool] = False

    joined = staticmethod(ClassPredictions.concat)
    doubt = staticmethod(labelling.doubt)

    def read(self, y: Any, n_rows: int, declared: bool) -> Target:
        return Target(*read_labels(y, n_rows, declared))

    def answers(self, target: Target, known: np.ndarray, outputs: np.ndarray) -> ClassPredictions:
        return ClassPredictions.of(target.classes, target.y, known, outputs, target.weights)

    def figures(self, answers: ClassPredictions, labels: np.ndarray) -> dict[str, Any]:
        return measures.measure(answers, labels)

    def line(self, info: BatchInfo, positive: Any) -> dict[str, float | None]:
        return measures.for_class(info.scores.figures, info.classes, positive)

    def scores(self, answers: ClassPredictions, positive: Any) -> dict[str, float | None]:
        return measures.scores(answers, positive)

    def class_of_interest(self, classes: np.ndarray, log: Log, named: Any) -> Any:
        return measures.class_of_interest(classes, log.counts(classes), named)

    def explained(
        self, classes: np.ndarray, answers: np.ndarray, records: np.ndarray
    ) -> dict[str, np.ndarray]:
        return {"answer": classes[answers], "local_accuracy": records}

    def sound(self, answered: Sequence[Answered]) -> Iterator[bool]:
        """Leave out batches whose labels seem not ready. A model that is misled has no say."""
        left_out: list[BatchInfo] = []
        for info, answers, before in answered:
            misled = before.filled[-1:] == left_out[-1:]
            doubt = labelling.is_odd if misled else labelling.unusual_shares
            recent = [each for each in before.filled[-_COMPARED_BATCHES:] if each not in left_out]
            if doubted := bool(doubt(info, answers, recent)):
                left_out.append(info)
            yield not doubted


class Regression:
    """The `Task` of regressors."""

    name: ClassVar[str] = "regression"
    measures: ClassVar[Mapping[str, Metric]] = amounts.REGRESSION_METRICS
    leading: ClassVar[tuple[str, str]] = "rmse", "r2"
    has_intervals: ClassVar[bool] = True

    joined = staticmethod(RegressionPredictions.concat)
    doubt = staticmethod(amounts.doubt_unit)

    def read(self, y: Any, n_rows: int, declared: bool) -> Target:
        return Target.of_amounts(read_values(y, n_rows))

    def answers(self, target: Target, known: np.ndarray, outputs: np.ndarray) -> RegressionPredictions:
        """`outputs` may have two more columns: the bounds of intervals."""
        assert target.amounts is not None
        estimates = RegressionPredictions(target.amounts, outputs[:, 0].copy(), target.weights)
        if outputs.shape[1] == 1:
            return estimates
        covered = (outputs[:, 1] <= target.amounts) & (target.amounts <= outputs[:, 2])
        return replace(estimates, covered=covered)

    def figures(self, answers: RegressionPredictions, labels: np.ndarray) -> dict[str, Any]:
        return amounts.regression_scores(answers)

    def line(self, info: BatchInfo, positive: Any) -> dict[str, float | None]:
        return {name: info.scores.figures.get(name) for name in self.measures}

    def scores(self, answers: RegressionPredictions, positive: Any) -> dict[str, float | None]:
        return amounts.regression_scores(answers)

    def class_of_interest(self, classes: np.ndarray, log: Log, named: Any) -> None:
        if named is not None:
            raise InputError(f"The model predicts amounts, so it has no class {named!r}.")

    def explained(
        self, classes: np.ndarray, answers: np.ndarray, records: np.ndarray
    ) -> dict[str, np.ndarray]:
        return {"answer": answers, "local_error": records}

    def sound(self, answered: Sequence[Answered]) -> Iterator[bool]:
        return (not amounts.is_far_off(estimates) for _, estimates, _ in answered)


CLASSIFICATION: Task = Classification()
REGRESSION: Task = Regression()
