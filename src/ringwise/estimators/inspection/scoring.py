"""Answering labelled rows in order to score them, and noticing when that would flatter."""

from typing import Any

import numpy as np

from ringwise.batches import screening
from ringwise.batches.measures import Answers
from ringwise.batches.state import State
from ringwise.exceptions import warn
from ringwise.experts.rows import new_batch


class Scorer:
    """Answers one table, which may come in parts."""

    def __init__(self, state: State, n_jobs: int | None = -1, owner: str = "the model") -> None:
        self._state, self._n_jobs, self._owner = state, n_jobs, owner
        self._parts: list[Answers] = []
        self._hashes: list[np.ndarray] = []
        self._digests: set[str] = set()

    def add(self, X: Any, labels: np.ndarray, y: np.ndarray) -> Answers:
        """Answer some rows. `y` holds positions in `labels`."""
        state = self._state
        table = state.schema.read(X, self._owner)
        self._hashes.append(screening.row_hashes(table))
        self._digests.add(new_batch(table, labels, y, state.seed)[0])
        proba = state.proba(X, self._n_jobs, self._owner)
        self._parts.append(Answers.of(labels, y, state.classes, proba))
        return self._parts[-1]

    def answers(self, subject: str) -> Answers:
        """Return all answers, with a warning if the model has learned the rows of `subject`."""
        answers, held = Answers.concat(self._parts), self._state.log.held
        names = [info.name for info in held if info.digest in self._digests]
        hashes = np.unique(np.concatenate(self._hashes))
        if names := names or screening.overlapping(hashes, len(answers), held):
            listed = ", ".join(map(repr, names[:3])) + ", ..." * (len(names) > 3)
            warn(
                f"The model has already learned rows of {subject}, in batch {listed}, so these "
                "scores are too high. Its history has scores from before each batch was learned."
            )
        return answers
