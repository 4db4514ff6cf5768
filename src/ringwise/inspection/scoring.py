"""Predicting labelled rows in order to score them, and noticing when the model has learned them."""

from typing import Any

import numpy as np

from ringwise.exceptions import warn
from ringwise.inspection.checking import CHECKED_ROWS
from ringwise.inspection.sample import Sample
from ringwise.io.raw import some_of
from ringwise.log.lags.prediction import read_ahead
from ringwise.log.projection import short_hashes
from ringwise.model.model import Model
from ringwise.monitoring.screening import overlapping
from ringwise.tables.table import Table
from ringwise.tables.targets import Target


class Scorer:
    """Predicts one table, which may come in parts.

    `name` is the model's name in a warning. `ahead` is a number, or has one for each row of a
    table that comes whole.

    Attributes
    ----------
    exposures : list of ndarray
        The exposure of each part's rows, or ones if the model has no such column.
    sample : Sample or None
        Some of the rows, with their lag features. It is complete after `predictions`.
    warning : str or None
        What `predictions` warned of.
    """

    def __init__(
        self, model: Model, n_jobs: int | None = -1, name: str = "The model", ahead: Any = None
    ) -> None:
        self._model, self._n_jobs, self._name, self._ahead = model, n_jobs, name, ahead
        self._tables: list[Table] = []
        self._targets: list[Target] = []
        self._parts: list[Any] = []
        self._hashes: list[np.ndarray] = []
        self._digests: set[str] = set()
        self.exposures: list[np.ndarray] = []
        self.sample: Sample | None = None
        self.warning: str | None = None

    def add(self, table: Table, target: Target) -> None:
        """Take some more rows."""
        model = self._model
        self._hashes.append(short_hashes(table))
        self._digests.add(model.projection.keyed(table, target)[0])
        self.exposures.append(model.constraints.exposures(table))
        self._tables.append(table)
        self._targets.append(target)
        # A pending batch is recognised only by all of its rows.
        if not (model.lagger and any(info.n_pending for info in model.log.held)):
            self._predict()

    def _predict(self) -> None:
        model, tables, targets = self._model, self._tables, self._targets
        self._tables, self._targets, ahead = [], [], self._ahead
        if tables and ahead is not None:
            ahead = read_ahead(ahead, sum(map(len, tables)))
        for table, target in zip(model.with_lags(tables, ahead), targets, strict=True):
            outputs = list(model.map_blocks(model.with_intervals(), table, self._n_jobs))
            self._parts.append(model.task.paired(target, model.classes, np.concatenate(outputs)))
            samples = self.sample, Sample.of(model, table, CHECKED_ROWS)
            self.sample = Sample.join(filter(None, samples), CHECKED_ROWS)

    def predictions(self, subject: str) -> Any:
        """Return all predictions. Warn if the model has learned rows of the table `subject`."""
        self._predict()
        predictions, held = self._model.task.joined(self._parts), self._model.log.learned.held
        names = [info.name for info in held if info.own_digest in self._digests]
        hashes = np.unique(np.concatenate(self._hashes))
        if names := names or overlapping(hashes, len(predictions), held):
            batches = f"batch{'es' * (len(names) > 1)} {some_of(list(map(repr, names)))}"
            self.warning = (
                f"{self._name} has already learned rows of {subject}, in {batches}, so these "
                "scores are too good. Score it on rows that it has not learned."
            )
            warn(self.warning, "repeated-rows")
        return predictions
