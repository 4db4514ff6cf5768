"""What classification and regression metrics share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np


class Metric(NamedTuple):
    """One measure.

    If it `ranks`, its function takes one class's `Ranking`. Otherwise it takes the predictions,
    and for classification also the weights. `sign` is 1 if more is better, and -1 if less is.
    """

    title: str
    brief: str
    function: Callable[..., Any]
    sign: int
    ranks: bool = False
    is_share: bool = False
    needs_proba: bool = False
    #: False for a measure in the target's own unit, which may be of any size.
    is_bounded: bool = True

    def spell(self, value: float | None) -> str:
        if value is None:
            return "-"
        if self.is_share:
            return f"{value:.1%}"
        is_tiny = not self.is_bounded and abs(value) < 0.1
        return format(value, ",.0f" if abs(value) >= 1_000 else ".3g" if is_tiny else ".3f")


#: Headlines use the first of these that has a value. Always naming one class wins none.
HEADLINES = ("roc_auc", "balanced_accuracy", "rmse")


def in_order(measures: Mapping[str, Metric]) -> dict[str, Metric]:
    """Sort measures for a reader: those that rank come first."""
    return dict(sorted(measures.items(), key=lambda pair: not pair[1].ranks))


def headline(lines: Sequence[Mapping[str, Any]]) -> str:
    """Name the measure to lead with, given some lines of scores."""
    names = [name for name in HEADLINES if name in lines[0]]
    return next((n for n in names if any(line[n] is not None for line in lines)), names[0])


def weights_of(answers: Any) -> np.ndarray:
    """Return the weight of each answered row."""
    return np.ones(len(answers)) if answers.weights is None else answers.weights
