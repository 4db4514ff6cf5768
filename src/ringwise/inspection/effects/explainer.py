"""Choosing how each row is explained, and making its effects add up."""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ringwise._parallel import map_jobs
from ringwise.ensembles.adaptive.ensemble import AdaptiveEnsemble
from ringwise.ensembles.base import Ensemble
from ringwise.inspection.effects.permutation import PermutationShapley
from ringwise.inspection.effects.references import herd, rough_effects
from ringwise.inspection.effects.structural import structural_effects
from ringwise.kernels.simd import LANES
from ringwise.model.model import Model
from ringwise.tables.table import Table

#: The structural effects of a row are used if they miss its prediction by at most this share of
#: their total size.
_MOST_UNEXPLAINED = 0.25
#: Each job holds about this many cells. Jobs are short, since Ctrl-C waits for the running ones.
_STRUCTURAL_CELLS, _PERMUTED_CELLS = 200_000, 4_000


class Effects(NamedTuple):
    """For each row, `base` plus the sum of `by_column` is its output number `explained`."""

    by_column: np.ndarray
    base: np.ndarray
    explained: np.ndarray


@dataclass(frozen=True, eq=False)
class Explainer:
    """Estimates Shapley values against a few `references`, whose mean prediction is `base`.

    The trees and networks of an adaptive ensemble are explained by their structure. Permutation
    sampling explains other models, and rows whose prediction depends much on the experts' weights.
    """

    ensemble: Ensemble
    references: Table
    base: np.ndarray
    permutation: PermutationShapley

    @classmethod
    def of(cls, ensemble: Ensemble, background: Table, seed: int) -> "Explainer":
        """Choose references from `background` whose mean prediction and effects match its own."""
        outputs = ensemble.outputs(background)
        leading = int(outputs.var(axis=0).argmax())
        guesses = rough_effects(background, outputs[:, leading])
        chosen = herd(np.hstack([outputs, guesses]), LANES)
        if isinstance(ensemble, AdaptiveEnsemble):
            explained = np.full(len(background), leading)
            effects = structural_effects(ensemble, background.take(chosen), background, explained)
            if not np.isnan(effects).any():
                chosen = herd(np.hstack([outputs, effects]), LANES)
        references = background.take(chosen)
        permutation = PermutationShapley.of(ensemble.outputs, references, seed)
        return cls(ensemble, references, outputs[chosen].mean(axis=0), permutation)

    def effects(self, table: Table, output: int | None, n_jobs: int | None = None) -> Effects:
        """Explain one `output` for all rows, or with None each row's most probable class."""
        n_columns = len(table.levels)
        size = int(np.clip(_STRUCTURAL_CELLS // (n_columns + LANES * len(self.base)), 1, 512))
        jobs = ((table.view(at, at + size), output) for at in range(0, len(table), size))
        effects = Effects(
            *map(np.concatenate, zip(*map_jobs(self._structural, jobs, n_jobs), strict=True))
        )
        left = np.flatnonzero(np.isnan(effects.by_column[:, 0]))
        size = max(_PERMUTED_CELLS // (n_columns + len(self.base)), 1)
        groups = [left[at : at + size] for at in range(0, len(left), size)]
        rest = ((table.take(rows), effects.explained[rows]) for rows in groups)
        for rows, found in zip(
            groups, map_jobs(self._permuted, rest, n_jobs) if groups else (), strict=True
        ):
            effects.by_column[rows] = found
        return effects

    def _structural(self, job: tuple[Table, int | None]) -> Effects:
        """Explain rows by the model's structure. Those for which that fails get NaN."""
        (table, output), ensemble = job, self.ensemble
        outputs = ensemble.outputs(table)
        explained = outputs.argmax(axis=1) if output is None else np.full(len(table), output)
        base = self.base[explained]
        if not isinstance(ensemble, AdaptiveEnsemble):
            return Effects(np.full(table.values.shape, np.nan), base, explained)
        effects = structural_effects(ensemble, self.references, table, explained)
        unexplained = outputs[np.arange(len(table)), explained] - base - effects.sum(axis=1)
        sizes = np.abs(effects)
        shares = unexplained / np.maximum(sizes.sum(axis=1), 1e-300)
        shares[np.abs(shares) > _MOST_UNEXPLAINED] = np.nan
        return Effects(effects + shares[:, None] * sizes, base, explained)

    def _permuted(self, job: tuple[Table, np.ndarray]) -> np.ndarray:
        return self.permutation.effects(*job)


_explainers = WeakKeyDictionary[Model, Explainer]()


def explainer_of(model: Model) -> Explainer:
    """Return a model's explainer. It is kept, because it costs as much as explaining 250 rows."""
    if model not in _explainers:
        _explainers[model] = Explainer.of(model.ensemble, model.recent().background, model.seed)
    return _explainers[model]
