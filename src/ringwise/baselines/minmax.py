"""The min-max modular classifier."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from ringwise.baselines.base import Baseline
from ringwise.exceptions import warn
from ringwise.experts.estimators import recipe_for
from ringwise.experts.expert import Expert
from ringwise.experts.rows import Rows, seed_from
from ringwise.tables.labels import class_positions
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table

_MANY_MODULES = 2_000


class _Module(NamedTuple):
    """A binary classifier for two parts, which are given as positions in the model's `parts_`."""

    parts: tuple[int, int]
    expert: Expert


class MinMaxModularClassifier(Baseline):
    """The min-max modular classifier, which combines many small binary classifiers.

    A *part* is the rows of one class in one batch. A binary classifier, or *module*, is trained for
    each pair of parts with different classes. All rows are kept, and t batches of k classes need
    t² k (k - 1) / 2 modules.

    To compare the classes A and B, each part of A takes its minimum probability against the parts
    of B. The score of A is the maximum of those. The predicted class is the one whose lowest score
    against any other class is highest.

    Parameters
    ----------
    estimator : str or classifier, default="svm"
        The binary classifier, given as for `AdaptiveClassifier`.
    scale : bool, default=True
        Whether each module standardises the columns.
    random_state : int, RandomState or None, default=None
        Seeds the classifiers, and any sampling of rows.

    References
    ----------
    Lu and Ichikawa, "Emergent On-line Learning in Min-Max Modular Neural Networks", IJCNN 2001.

    Examples
    --------
    >>> model = MinMaxModularClassifier().partial_fit([[0], [1]], ["a", "b"])
    >>> model = model.partial_fit([[2], [3]], ["a", "b"])
    >>> model.predict([[0], [1], [2], [3]]).tolist(), model.n_experts_
    (['a', 'b', 'a', 'b'], 4)
    """

    parts_: list[Rows]

    def __init__(
        self, estimator: Any = "svm", *, scale: bool = True, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.scale = scale
        self.random_state = random_state

    def _learn(self, rows: Rows, schema: Schema, seed: int) -> dict[str, Any]:
        recipe, old = recipe_for(self.estimator, self.scale), self._so_far("parts_")
        parts = [*old, *(rows.take(np.flatnonzero(rows.y == c)) for c in range(len(rows.classes)))]
        pairs = [
            (earlier, later)
            for later in range(len(old), len(parts))
            for earlier in range(later)
            if class_positions(parts[earlier].classes, parts[later].classes)[0] < 0
        ]
        modules = list(self._so_far("experts_"))
        if len(modules) <= _MANY_MODULES < len(modules) + len(pairs):
            warn(f"The min-max classifier now needs over {_MANY_MODULES:,} modules, and is slow.")
        for pair in pairs:
            both = Rows.concat([parts[at] for at in pair])
            expert, _ = recipe.train(both, schema.kinds, seed_from(seed, pair), False)
            modules.append(_Module(pair, expert))
        return {"parts_": parts, "experts_": modules}

    def _support(self, table: Table) -> np.ndarray:
        labels = [class_positions(part.classes, self.classes_)[0] for part in self.parts_]
        duels = defaultdict(list)
        for pair, expert in self.experts_:
            first, second = sorted(pair, key=labels.__getitem__)
            duels[labels[first], labels[second]].append((first, expert))
        support = np.zeros((len(table), len(self.classes_)))
        support[:, labels] = 1
        for (first, second), modules in duels.items():
            worst: dict[int, Any] = {}
            for part, expert in modules:
                column = class_positions(self.parts_[part].classes, expert.classes)[0]
                worst[part] = np.minimum(worst.get(part, 1.0), expert.outputs(table)[:, column])
            score = np.max(list(worst.values()), axis=0)
            support[:, first] = np.minimum(support[:, first], score)
            support[:, second] = np.minimum(support[:, second], 1 - score)
        support[:, labels] += 1e-12  # with hard votes, every class can score 0
        return support
