"""Binning features for boosted trees. Many categories get target and frequency encodings too."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ringwise.exceptions import require
from ringwise.experts.boosting.training_set import TrainingSet
from ringwise.kernels.binning import to_bins

#: A numeric feature gets this many bins times the square root of the number of rows.
_BINS_PER_ROOT, _MOST_BINS = 1.5, 253
#: A date that advances with the batches gets few bins, so that trees cannot memorise single days.
_TIME_INDEX_BINS = 8
_TARGET_ENCODING_BINS = 64
_FREQUENCY_BINS = 16
_SAMPLED_ROWS = 20_000
#: The commonest categories get one bin each, if together they cover enough of the rows.
_OWN_BINS, _LEAST_ROWS, _LEAST_COVER = 200, 30, 0.2
#: A feature with more categories than this also gets frequency and target encodings.
_MANY_CATEGORIES = 12
_MOST_ENCODED_OUTPUTS = 4
#: A target encoding is smoothed as if each category had this many more rows with a residual of 0.
_PRIOR_ROWS = 25.0


class _Binned(NamedTuple):
    """One binned feature.

    Attributes
    ----------
    source : int
        The position in `X` of the feature that it is made from.
    entries : ndarray
        The edges of the bins or, if `coded`, the bin of each category.
    training : ndarray or None
        The bins of the training rows, where those are computed out of fold.
    """

    source: int
    entries: np.ndarray
    coded: bool = False
    unordered: bool = False
    training: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Bins:
    """The binning of all features. `kernels.binning.to_bins` describes the arrays."""

    sources: np.ndarray
    coded: np.ndarray
    starts: np.ndarray
    lists: np.ndarray

    def of(self, X: np.ndarray) -> np.ndarray:
        return to_bins(X, self.sources, self.coded, self.starts, self.lists)

    def only(self, features: np.ndarray) -> "Bins":
        lists = [self.lists[self.starts[j] : self.starts[j + 1]] for j in features]
        return Bins(self.sources[features], self.coded[features], *joined(lists))

    def check_fits(self, n_inputs: int) -> None:
        check_lists(self.sources, n_inputs, self.starts, self.lists)
        require(self.coded.shape == self.sources.shape and self.coded.dtype == bool, "bad bins")


def joined(lists: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate lists of unequal length. Return where each starts, and all the entries."""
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
    """Return the binning, the binned training rows, and a mask of the unordered features."""
    n_bins = int(np.clip(_BINS_PER_ROOT * np.sqrt(len(training)), 32, _MOST_BINS))
    features = [
        _Binned(source, edges_of(training.X[source], _TIME_INDEX_BINS if is_time_index else n_bins))
        for source, is_time_index in enumerate(training.features.is_time_index)
    ]
    residuals = _residuals(training)
    for source in training.features.texts:
        features += _binned_categories(training, source, residuals)
    sources = np.array([each.source for each in features], dtype=np.int64)
    coded = np.array([each.coded for each in features], dtype=bool)
    bins = Bins(sources, coded, *joined([each.entries for each in features]))
    binned = bins.of(training.X)
    for own, each in zip(binned, features, strict=True):
        if each.training is not None:
            own[:] = each.training
    return bins, binned, np.array([each.unordered for each in features], dtype=bool)


def sorted_sample(values: np.ndarray) -> np.ndarray:
    """Return a sorted sample of the values that are not blank."""
    sample = values[:: 1 + len(values) // _SAMPLED_ROWS]
    return np.sort(sample[~np.isnan(sample)])


def central_range(ordered: np.ndarray) -> np.ndarray:
    """Return the range of sorted values, without the lowest and the highest 0.5%."""
    return ordered[[len(ordered) // 200, -1 - len(ordered) // 200]]


def edges_of(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Return edges halfway between values. The bins have about equal counts, or one value each."""
    ordered = sorted_sample(values)
    rises = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(rises) >= n_bins:
        after = np.searchsorted(rises, np.arange(1, n_bins) * len(ordered) // n_bins)
        # A very frequent value also gets an edge below it, so that it has a bin of its own.
        long = np.flatnonzero(np.diff(rises, append=len(ordered)) > 2 * len(ordered) / n_bins)
        rises = rises[np.union1d(np.minimum(after, len(rises) - 1), long)]
    return ordered[rises] / 2 + ordered[rises + 1] / 2


def _residuals(training: TrainingSet) -> np.ndarray:
    """Return the weighted residuals of the offset for the commonest outputs, centred by fold."""
    outputs = np.argsort(-training.targets.sum(axis=1), kind="stable")[:_MOST_ENCODED_OUTPUTS]
    errors = (training.targets - training.link.means(training.offset))[outputs]
    sizes = np.bincount(training.folds, training.weights) + 1e-9
    means = np.array(
        [np.bincount(training.folds, own * training.weights) / sizes for own in errors]
    )
    return (errors - means[:, training.folds]) * training.weights


def _binned_categories(
    training: TrainingSet, source: int, residuals: np.ndarray
) -> Iterator[_Binned]:
    codes, size = training.X[source].astype(np.intp), training.features.n_codes(source)
    counts = np.bincount(codes, minlength=size)
    common = np.argsort(-counts, kind="stable")[:_OWN_BINS]
    common = common[counts[common] >= min(_LEAST_ROWS, len(codes) // 100 + 1)]
    if counts[common].sum() > _LEAST_COVER * len(codes):
        effects = np.bincount(codes, residuals[0], size) / (counts + _PRIOR_ROWS)
        ranks = np.zeros(size)
        ranks[common[np.argsort(effects[common], kind="stable")]] = 1 + np.arange(len(common))
        yield _Binned(source, ranks, coded=True, unordered=True)
    if np.count_nonzero(counts) <= _MANY_CATEGORIES:
        return
    # Training rows are encoded out of fold, so that their own targets do not leak.
    n_folds = int(training.folds.max()) + 1
    cells = training.folds * size + codes

    def by_fold(values: np.ndarray) -> np.ndarray:
        """Sum by category: once without each fold, and last over all rows."""
        sums = np.bincount(cells, values, n_folds * size).reshape(n_folds, size)
        return np.vstack([sums.sum(axis=0) - sums, sums.sum(axis=0)])

    def binned(statistics: np.ndarray, n_bins: int) -> _Binned:
        flat = statistics.ravel()
        bins = 1 + np.searchsorted(edges_of(flat[cells], n_bins), flat)
        return _Binned(source, bins[-size:], coded=True, training=bins[cells])

    seen = by_fold(training.weights)
    yield binned(seen / (seen.sum(axis=1, keepdims=True) + 1e-9), _FREQUENCY_BINS)
    for own in residuals:
        yield binned(by_fold(own) / (seen + _PRIOR_ROWS), _TARGET_ENCODING_BINS)
