"""The competence set: a sample of labelled rows, with each member's loss on each of them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from ringwise.ensembles.adaptive.evidence import Predictor
from ringwise.ensembles.adaptive.long_run import LongRunSpec
from ringwise.ensembles.adaptive.objectives import Objective
from ringwise.ensembles.builder import Builder, ExpertSpec, Span
from ringwise.exceptions import require
from ringwise.experts.rows import Rows, digest, locate
from ringwise.kernels.competence import NO_EXPERT, local_weights
from ringwise.kernels.neighbours import as_tiles, nearest, new_search
from ringwise.kernels.simd import padded
from ringwise.log.log import Log
from ringwise.tables.encodings.encoder import Encoder
from ringwise.tables.table import Table

#: There are three nested windows: the last batch, the last three, and all batches. `WINDOW_ROWS`
#: is the size of the sample that each window adds.
WINDOW_BATCHES = (1, 3)
WINDOW_ROWS = (1_500, 1_500, 4_000)
BETAS = (4.0, 25.0)
#: A local rule weighs a member by exp(-beta * its mean loss on a row's neighbours). Each
#: rule is a window, the number of neighbours, and beta.
RULES = np.array(list(product(range(len(WINDOW_ROWS)), (50, 10, 3), BETAS)))

_MOST_CELLS = 1_000_000
_EXPLAINED_NEIGHBORS = 10


@dataclass(frozen=True, eq=False)
class CompetenceSet:
    """Rows from the newest batches to the oldest, so that window w is the first `ends[w]` rows.

    Attributes
    ----------
    source : str
        A digest of the batches and the members, by which an unchanged set is recognised.
    keys : tuple of str
        The cache keys of the members.
    rules : ndarray of shape (n_rules, 3)
        `RULES`, as they were when the model was derived.
    X : ndarray of shape (n_rows, n_inputs), float32
    losses, right : ndarray of shape (n_rows, n_members)
        A member's Brier loss, and whether it predicted the class. In a regression, they are its
        scaled squared error and its absolute error. Its training rows are predicted out of fold.
    """

    source: str
    keys: tuple[str, ...]
    rules: np.ndarray
    encoder: Encoder
    ends: np.ndarray
    row_keys: np.ndarray
    X: np.ndarray
    losses: np.ndarray
    right: np.ndarray

    def weights(self, table: Table, rules: np.ndarray, leave_one_out: bool = False) -> np.ndarray:
        """Apply some of the rules. The shape is (n_rows, len(rules), padded members).

        Pass `leave_one_out` if the table is the set's own first rows. No row is then its own
        neighbour.
        """
        if not len(rules):
            return np.empty((len(table), 0, padded(len(self.keys))), dtype=np.float32)
        tiles, bounds, losses = self._tiled
        windows, sizes, betas = self.rules[rules].T
        applied = windows.astype(np.int64), sizes.astype(np.int64), betas.astype(np.float32)
        X = self.encoder.transform(table)
        return local_weights(X, tiles, bounds, losses, *applied, leave_one_out, new_search(tiles))

    def overall_weights(self) -> np.ndarray:
        """Weigh the members by their mean loss, once for each pair of a window and a beta."""
        means = [self.losses[:end].mean(axis=0, dtype=np.float64) for end in self.ends]
        weights = np.array([np.exp(-beta * (m - m.min())) for m, beta in product(means, BETAS)])
        return weights / weights.sum(axis=1, keepdims=True)

    def local_record(self, table: Table, shares: np.ndarray) -> np.ndarray:
        """Average `right` over each row's neighbours, in the window whose rules weigh most."""
        by_window = np.bincount(self.rules[:, 0].astype(np.intp), shares, len(self.ends))
        window = len(by_window) - 1 - by_window[::-1].argmax()
        tiles = as_tiles(self.X[: self.ends[window]])
        found = np.zeros((len(table), min(_EXPLAINED_NEIGHBORS, self.ends[window])), dtype=np.int64)
        nearest(self.encoder.transform(table), tiles, new_search(tiles), found)
        return self.right[found].mean(axis=1)

    @cached_property
    def _tiled(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pad the rows for the neighbour search, so that every window ends on a whole tile."""
        bounds = list(pairwise([0, *self.ends]))
        ends = np.cumsum([padded(stop - start) for start, stop in bounds])
        X = np.full((ends[-1], self.X.shape[1]), np.inf, dtype=np.float32)
        losses = np.full((ends[-1], padded(len(self.keys))), NO_EXPERT, dtype=np.float32)
        for first, (start, stop) in zip([0, *ends], bounds, strict=False):
            places = slice(first, first + stop - start)
            X[places], losses[places, : len(self.keys)] = (
                self.X[start:stop],
                self.losses[start:stop],
            )
        return as_tiles(X), np.append(0, ends), losses

    def check(self) -> None:
        """Validate a stored competence set."""
        n_rows, ends = len(self.row_keys), self.ends
        require(self.X.shape == (n_rows, self.encoder.width), "a malformed competence set")
        require(self.losses.shape == self.right.shape == (n_rows, len(self.keys)), "lost losses")
        require(ends.ndim == 1 and ends.dtype == np.int64, "bad windows")
        windows, sizes, _ = self.rules.T
        require(np.all((windows >= 0) & (windows < len(ends)) & (sizes >= 1)), "bad rules")
        require(ends[0] > 0 and ends[-1] == n_rows and np.all(ends[1:] >= ends[:-1]), "bad windows")


def competence_set(
    builder: Builder,
    objective: Objective,
    windows: list[tuple[Span, int]],
    specs: list[ExpertSpec],
    previous: CompetenceSet | None,
) -> CompetenceSet:
    """Sample the windows and score the members on them, copying what `previous` already knows.

    A single window gets no local rules. It serves only `explain`.
    """
    keys = tuple(spec.key for spec in specs)
    source = digest(keys, [span.digest for span, _ in windows])
    if previous and previous.source == source:
        return previous
    parts = [builder.sample(span, size) if span.batches else None for span, size in windows]
    rows = Rows.concat([part for part in parts if part])
    predictors = [
        Predictor(builder.cache[spec.key], held_out=builder.cache[spec.held_out_key])
        for spec in specs
    ]
    known = _copied_losses(rows, keys, previous if rows.weights is None else None)
    losses, right = objective.losses(predictors, rows, known, builder.n_jobs)
    if rows.weights is not None:  # under other keys, so that no later update copies these losses
        losses *= (rows.weights / rows.weights.mean())[:, None]
        keys = tuple(f"weighted-{key}" for key in keys)
    # The long-run expert has no out-of-fold predictions for older rows, so no rule may use them.
    losses[:, [isinstance(spec, LongRunSpec) for spec in specs]] = NO_EXPERT
    # If the neighbours depended on a monotone column, raising it could shift weight to any member.
    encoder = Encoder.fit(rows.unconstrained().table, builder.kinds, "robust")
    ends = np.cumsum([len(part or ()) for part in parts], dtype=np.int64)
    rules, X = RULES if len(windows) > 1 else RULES[:0], encoder.transform(rows.table)
    return CompetenceSet(source, keys, rules, encoder, ends, rows.row_keys, X, losses, right)


def _copied_losses(
    rows: Rows, keys: tuple[str, ...], previous: CompetenceSet | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the losses and records that `previous` has for these rows and members, else NaN."""
    losses = np.full((len(rows), len(keys)), np.nan, dtype=np.float32)
    right = np.zeros(losses.shape)
    if previous:
        by_key = np.argsort(previous.row_keys)
        known, places = locate(rows.row_keys, previous.row_keys[by_key])
        new = [member for member, key in enumerate(keys) if key in previous.keys]
        old = np.ix_(by_key[places], np.array([previous.keys.index(keys[m]) for m in new], np.intp))
        here = np.ix_(known, np.array(new, np.intp))
        losses[here], right[here] = previous.losses[old], previous.right[old]
    return losses, right


def strata(builder: Builder, log: Log) -> list[tuple[Span, int]]:
    """Return the batches that each window adds to the one before, and the rows to take of them."""
    positions = log.held_positions
    starts = [positions[-n] if n <= len(positions) else 0 for n in WINDOW_BATCHES]
    bounds = pairwise([len(log.batches), *starts, 0])
    most = max(_MOST_CELLS // len(builder.kinds), 200)
    return [
        (Span(log, start, stop), min(size, most))
        for (stop, start), size in zip(bounds, WINDOW_ROWS, strict=True)
    ]
