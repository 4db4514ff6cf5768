"""Comparing methods by repeated cross-validation, with paired tests."""

import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ringwise._parallel import map_jobs, single_threaded
from ringwise.evaluation.diversity import measure_diversity, members_of
from ringwise.evaluation.folds import Fold, stratified_folds
from ringwise.evaluation.methods import resolve_methods
from ringwise.evaluation.significance import paired_test
from ringwise.evaluation.splitting import indexable, take_rows
from ringwise.exceptions import InputError, warn
from ringwise.neural.members import seeded
from ringwise.tables.estimator import check_choice, check_n_jobs, check_number, draw_seed
from ringwise.tables.labels import read_labels
from ringwise.tables.source import Source

_SCORES = {
    "table": pl.String,
    "method": pl.String,
    "repeat": pl.Int64,
    "fold": pl.Int64,
    "error": pl.Float64,
    "diversity": pl.Float64,
    "seconds": pl.Float64,
}
_TESTS = {
    "table": pl.String,
    "method": pl.String,
    "difference": pl.Float64,
    "p_plain": pl.Float64,
    "p_corrected": pl.Float64,
    "plain": pl.String,
    "corrected": pl.String,
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`.

    Attributes
    ----------
    scores : polars.DataFrame
        One row for each `table`, `method`, `repeat` and `fold`. `error` is the error rate on the
        test fold. `diversity` is the `dissent` of `measure_diversity` on that fold, and is null for
        a single model. `seconds` is the time to fit and predict on one thread.
    folds, repeats : int
        The number of folds, and how often cross-validation was repeated.
    train_share : float
        The share of each training fold that was used.
    seed : int
        The seed that was used. Pass it as `random_state` to get the same errors again.
    """

    scores: pl.DataFrame
    folds: int
    repeats: int
    train_share: float
    seed: int

    @property
    def methods(self) -> list[str]:
        """The methods' names, in the order given."""
        return self.scores["method"].unique(maintain_order=True).to_list()

    @property
    def tables(self) -> list[str]:
        """The tables' names, in the order given."""
        return self.scores["table"].unique(maintain_order=True).to_list()

    def summary(self) -> pl.DataFrame:
        """Average the scores over folds and repeats.

        Returns
        -------
        polars.DataFrame
            One row for each `table` and `method`, with the mean `error`, its standard deviation
            `error_sd`, the mean `diversity` and the median `seconds`.
        """
        return self.scores.group_by("table", "method", maintain_order=True).agg(
            pl.col("error").mean(),
            pl.col("error").std().alias("error_sd"),
            pl.col("diversity").mean(),
            # A worker's first fold also loads the kernels. The median ignores that time.
            pl.col("seconds").median(),
        )

    def tests(self, against: str | None = None) -> pl.DataFrame:
        """Test whether each method's error differs from that of one method.

        Parameters
        ----------
        against : str, optional
            The method to compare the others with. The default is the first method.

        Returns
        -------
        polars.DataFrame
            One row for each `table` and other `method`. `difference` is its mean error minus that
            of `against`. `p_plain` and `p_corrected` are the p-values of `paired_test`. `plain` and
            `corrected` are each test's outcome at the 5% level: "win", "draw" or "loss".
        """
        against = self.methods[0] if against is None else against
        check_choice("against", against, self.methods)
        errors = self.scores.partition_by("table", "method", as_dict=True)
        lines = []
        for (table, method), scores in errors.items():
            if method != against:
                theirs = errors[table, against]["error"]
                test = paired_test(scores["error"], theirs, folds=self.folds)
                lines.append((table, method, *test, test.outcome(corrected=False), test.outcome()))
        return pl.DataFrame(lines, schema=_TESTS, orient="row")

    def tally(self, against: str | None = None, *, corrected: bool = True) -> pl.DataFrame:
        """Count the tables on which each method wins, draws and loses against one method.

        Parameters
        ----------
        against : str, optional
            The method to compare the others with. The default is the first method.
        corrected : bool, default=True
            Whether to use the corrected resampled t-test instead of the plain one.

        Returns
        -------
        polars.DataFrame
            One row for each other `method`, with the counts `win`, `draw` and `loss`.
        """
        outcome = pl.col("corrected" if corrected else "plain")
        counts = [(outcome == name).sum().alias(name) for name in ("win", "draw", "loss")]
        return self.tests(against).group_by("method", maintain_order=True).agg(counts)

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=-1, float_precision=4, tbl_hide_dataframe_shape=True):
            return f"{self.repeats} x {self.folds}-fold cross-validation\n{self.summary()}"


class _Job(NamedTuple):
    table: str
    method: str
    repeat: int
    fold: int
    estimator: Any
    X: Any
    y: np.ndarray
    rows: Fold


def compare(
    X: Any,
    y: Any = None,
    *,
    methods: Iterable[str] | Mapping[str, Any] | None = None,
    folds: int = 10,
    repeats: int = 3,
    train_share: float = 1.0,
    n_jobs: int | None = -1,
    random_state: Any = None,
    progress: Callable[[int, int], object] | None = None,
) -> Comparison:
    """Cross-validate several methods on the same stratified folds of one or more tables.

    Rows are shuffled. For rows that arrive in time order, use `backtest`.

    Parameters
    ----------
    X : table of shape (n_rows, n_columns), or dict from names to (X, y) pairs
        One table, or several named tables with their labels.
    y : array of shape (n_rows,), optional
        The class labels. Leave it out if `X` is a dict.
    methods : list of str, or dict from names to classifiers or such strings, optional
        By default all of "adaptive", "dbnne", "bagging", "adaboost", "seeds", "best-network",
        "network", "random-forest" and "logistic". Your own classifiers receive `X` without
        any encoding, and are cloned and seeded for each fold.
    folds : int, default=10
        The number of folds.
    repeats : int, default=3
        How often cross-validation is repeated, each time with other folds.
    train_share : float, default=1.0
        Train on only this share of each class's training rows.
    n_jobs : int or None, default=-1
        The number of worker processes. Under joblib's Dask backend, the cluster does the work.
    random_state : int, RandomState or None, default=None
        Seeds the folds and the methods.
    progress : callable, optional
        Called after each fit with the number of finished fits and their total number.

    Returns
    -------
    Comparison
        The scores of every fold, with methods to summarise and test them.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.dummy import DummyClassifier
    >>> methods = {"guess": DummyClassifier(), "network": "network"}
    >>> result = compare(*load_wine(return_X_y=True), methods=methods, n_jobs=1, random_state=0)
    >>> result.tests().select("method", "corrected").rows()
    [('network', 'win')]
    """
    check_number("folds", folds, 2, whole=True)
    check_number("repeats", repeats, 1, whole=True)
    check_number("train_share", train_share, 0.001, 1)
    check_n_jobs(n_jobs)
    estimators, seed = resolve_methods(methods), draw_seed(random_state)
    tables = {name: _checked(name, *pair, folds) for name, pair in _named_tables(X, y).items()}

    def jobs() -> Iterator[_Job]:
        for table, (rows, labels, codes) in tables.items():
            for repeat in range(repeats):
                split = stratified_folds(codes, folds, seed, repeat, train_share)
                for fold, part in enumerate(split):
                    for method, model in estimators.items():
                        yield _Job(table, method, repeat, fold, model, rows, labels, part)

    lines, warned = [], defaultdict(list)
    for line, warning in map_jobs(_run, jobs(), n_jobs, processes=True):
        lines.append(line)
        if warning:
            warned[line[:2]].append(warning)
        if progress:
            progress(len(lines), len(tables) * len(estimators) * repeats * folds)
    for (table, method), messages in warned.items():
        warn(f"{method} on {table}, in {len(messages)} of {repeats * folds} folds: {messages[0]}")
    scores = pl.DataFrame(lines, schema=_SCORES, orient="row")
    return Comparison(scores, folds, repeats, float(train_share), seed)


def _named_tables(X: Any, y: Any) -> dict[str, tuple[Any, Any]]:
    if not isinstance(X, Mapping):
        return {"table": (X, y)}
    if y is not None or not X or not all(isinstance(p, tuple) and len(p) == 2 for p in X.values()):
        raise InputError("Pass either X and y, or one dict from names to (X, y) tuples.")
    return {str(name): pair for name, pair in X.items()}


def _checked(name: str, X: Any, y: Any, folds: int) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return the rows, their labels and their class codes."""
    try:
        classes, codes = read_labels(y, Source(X).n_rows)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if len(codes) < folds:
        raise InputError(f"{name} has {len(codes)} rows, too few for {folds} folds.")
    if np.count_nonzero(np.bincount(codes) > 1) < 2:  # some fold would learn a single class
        raise InputError(f"{name} needs two classes of at least two rows each to compare methods.")
    return indexable(X), classes[codes], codes


def _run(job: _Job) -> tuple[tuple[Any, ...], str | None]:
    """Fit and score one method on one fold. Return the scores, and the first warning if any."""
    train, test, seed = job.rows
    model = seeded(job.estimator, seed)
    X_train, X_test = take_rows(job.X, train), take_rows(job.X, test)
    with warnings.catch_warnings(record=True) as caught, single_threaded():
        warnings.simplefilter("always", UserWarning)
        start = time.perf_counter()
        try:
            predicted = model.fit(X_train, job.y[train]).predict(X_test)
        except ValueError as error:
            raise InputError(f"{job.method} failed on {job.table}: {error}") from error
        seconds = time.perf_counter() - start
        diversity = measure_diversity(model, X_test)["dissent"] if members_of(model) else None
    line = (*job[:4], float(np.mean(predicted != job.y[test])), diversity, seconds)
    return line, str(caught[0].message).partition("\n")[0] if caught else None
