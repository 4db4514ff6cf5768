"""Columns as bins for boosted trees. A column of many categories becomes its statistics."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.boosting.training_set import TrainingSet
from ringwise.kernels.binning import to_bins

#: Numbers get this many bins times the square root of the rows.
_BINS_PER_ROOT, _MOST_BINS = 1.5, 253
_TIME_INDEX_BINS = 8
_SHARE_BINS = 64
_COUNT_BINS = 16
_MEASURED_ROWS = 20_000
#: The commonest categories have a bin each, if they cover enough of the rows.
_OWN_BINS, _LEAST_ROWS, _LEAST_COVER = 200, 30, 0.2
_MANY_CATEGORIES = 12
_MOST_SHARES = 4
_PRIOR_ROWS = 25.0


class _Line(NamedTuple):
    """One line of bins: how to find them, and those of the training rows if they differ."""

    source: int
    entries: np.ndarray
    coded: bool = False
    unordered: bool = False
    training: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Bins:
    """The arguments of `kernels.binning.to_bins`."""

    sources: np.ndarray
    coded: np.ndarray
    starts: np.ndarray
    lists: np.ndarray

    def of(self, X: np.ndarray) -> np.ndarray:
        return to_bins(X, self.sources, self.coded, self.starts, self.lists)

    def only(self, lines: np.ndarray) -> "Bins":
        lists = [self.lists[self.starts[j] : self.starts[j + 1]] for j in lines]
        return Bins(self.sources[lines], self.coded[lines], *joined(lists))

    def check_fits(self, n_inputs: int) -> None:
        check_lists(self.sources, n_inputs, self.starts, self.lists)
        require(self.coded.shape == self.sources.shape and self.coded.dtype == bool, "bad bins")


def joined(lists: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts and the entries of some lists, as kernels take them."""
    starts = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    return starts, np.concatenate([np.empty(0), *lists], dtype=np.float64)


def check_lists(
    sources: np.ndarray, n_inputs: int, starts: np.ndarray, entries: np.ndarray
) -> None:
    """Validate stored lists, one for each of `sources`."""
    require(sources.dtype == starts.dtype == np.int64 and sources.ndim == 1, "malformed lists")
    require(np.all((sources >= 0) & (sources < n_inputs)), "an expert reads no column")
    require(entries.dtype == np.float64 and starts.shape == (len(sources) + 1,), "malformed lists")
    in_order = starts[0] == 0 and np.all(np.diff(starts) >= 0)
    require(in_order and entries.shape == (starts[-1],), "malformed lists")


def fit_bins(training: TrainingSet) -> tuple[Bins, np.ndarray, np.ndarray]:
    """Return the bins, those of the lesson's rows, and a mask of the lines that have no order."""
    n_bins = int(np.clip(_BINS_PER_ROOT * np.sqrt(len(training)), 32, _MOST_BINS))
    lines = [
        _Line(line, edges_of(training.X[line], _TIME_INDEX_BINS if is_time_index else n_bins))
        for line, is_time_index in enumerate(training.features.is_time_index)
    ]
    residuals = _residuals(training)
    for line in training.features.texts:
        lines += _category_lines(training, line, residuals)
    sources = np.array([line.source for line in lines], dtype=np.int64)
    coded = np.array([line.coded for line in lines], dtype=bool)
    bins = Bins(sources, coded, *joined([line.entries for line in lines]))
    binned = bins.of(training.X)
    for own, each in zip(binned, lines, strict=True):
        if each.training is not None:
            own[:] = each.training
    return bins, binned, np.array([line.unordered for line in lines], dtype=bool)


def measured(values: np.ndarray) -> np.ndarray:
    """Return a sorted sample of the values that are not blank."""
    sample = values[:: 1 + len(values) // _MEASURED_ROWS]
    return np.sort(sample[~np.isnan(sample)])


def edges_of(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Cut halfway between values: between all if they are few, else into bins of like counts."""
    ordered = measured(values)
    rises = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(rises) >= n_bins:
        after = np.searchsorted(rises, np.arange(1, n_bins) * len(ordered) // n_bins)
        # The rise before a long run of one value is kept too, so that the run has its own bin.
        long = np.flatnonzero(np.diff(rises, append=len(ordered)) > 2 * len(ordered) / n_bins)
        rises = rises[np.union1d(np.minimum(after, len(rises) - 1), long)]
    return ordered[rises] / 2 + ordered[rises + 1] / 2


def _residuals(training: TrainingSet) -> np.ndarray:
    """Return the weighted errors of the starting scores, each fold centred, for a few outputs."""
    outputs = np.argsort(-training.targets.sum(axis=1), kind="stable")[:_MOST_SHARES]
    errors = (training.targets - training.link.means(training.offset))[outputs]
    sizes = np.bincount(training.folds, training.weights) + 1e-9
    means = np.array(
        [np.bincount(training.folds, own * training.weights) / sizes for own in errors]
    )
    return (errors - means[:, training.folds]) * training.weights


def _category_lines(training: TrainingSet, line: int, residuals: np.ndarray) -> Iterator[_Line]:
    codes, size = training.X[line].astype(np.intp), training.features.n_codes(line)
    counts = np.bincount(codes, minlength=size)
    common = np.argsort(-counts, kind="stable")[:_OWN_BINS]
    common = common[counts[common] >= min(_LEAST_ROWS, len(codes) // 100 + 1)]
    if counts[common].sum() > _LEAST_COVER * len(codes):
        effects = np.bincount(codes, residuals[0], size) / (counts + _PRIOR_ROWS)
        ranks = np.zeros(size)
        ranks[common[np.argsort(effects[common], kind="stable")]] = 1 + np.arange(len(common))
        yield _Line(line, ranks, coded=True, unordered=True)
    if np.count_nonzero(counts) <= _MANY_CATEGORIES:
        return
    # A training row's statistics come from the other folds, as a later row's come from other rows.
    n_folds = int(training.folds.max()) + 1
    cells = training.folds * size + codes

    def by_fold(amounts: np.ndarray) -> np.ndarray:
        sums = np.bincount(cells, amounts, n_folds * size).reshape(n_folds, size)
        return np.vstack([sums.sum(axis=0) - sums, sums.sum(axis=0)])

    def binned(statistics: np.ndarray, n_bins: int) -> _Line:
        flat = statistics.ravel()
        bins = 1 + np.searchsorted(edges_of(flat[cells], n_bins), flat)
        return _Line(line, bins[-size:], coded=True, training=bins[cells])

    seen = by_fold(training.weights)
    yield binned(seen / (seen.sum(axis=1, keepdims=True) + 1e-9), _COUNT_BINS)
    for own in residuals:
        yield binned(by_fold(own) / (seen + _PRIOR_ROWS), _SHARE_BINS)
