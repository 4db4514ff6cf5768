"""Answering labelled rows in order to score them, and noticing when that would flatter."""

from typing import Any

import numpy as np

from ringwise.batches import screening
from ringwise.model.model import Model
from ringwise.exceptions import warn
from ringwise.experts.rows import keyed_rows
from ringwise.tables.targets import Target


class Scorer:
    """Answers one table, which may come in parts."""

    def __init__(self, state: Model, n_jobs: int | None = -1, owner: str = "the model") -> None:
        self._state, self._n_jobs, self._owner = state, n_jobs, owner
        self._parts: list[Any] = []
        self._hashes: list[np.ndarray] = []
        self._digests: set[str] = set()

    def add(self, X: Any, target: Target) -> Any:
        """Answer some rows, and return the answers."""
        state = self._state
        table = state.schema.read(X, self._owner)
        self._hashes.append(screening.row_hashes(table))
        self._digests.add(keyed_rows(table, target, state.seed)[0])
        outputs = list(state.map_blocks(state.answering(), X, self._n_jobs, self._owner))
        self._parts.append(state.task.answers(target, state.classes, np.concatenate(outputs)))
        return self._parts[-1]

    def answers(self, subject: str) -> Any:
        """Return all answers, with a warning if the model has learned the rows of `subject`."""
        answers, held = self._state.task.joined(self._parts), self._state.log.held
        names = [info.name for info in held if info.digest in self._digests]
        hashes = np.unique(np.concatenate(self._hashes))
        if names := names or screening.overlapping(hashes, len(answers), held):
            listed = ", ".join(map(repr, names[:3])) + ", ..." * (len(names) > 3)
            warn(
                f"The model has already learned rows of {subject}, in batch {listed}, so these "
                "scores are too high. Its history has scores from before each batch was learned.",
                "repeated-rows",
            )
        return answers
