"""Which method suits a table: repeated cross-validation, with paired tests."""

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
    """What `compare` measured. Every table in it is a polars frame.

    Attributes
    ----------
    scores : DataFrame
        A line per `table`, `method`, `repeat` and `fold`: the `error` on the test rows, the
        members' `diversity` there (`dissent` of `measure_diversity`; null for a single model), and
        the `seconds` taken to fit and predict on one thread.
    folds, repeats : int
    train_share : float
    seed : int
        Pass it as `random_state` to get the same errors again.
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
        """Return a line per table and method: `error`, `error_sd`, `diversity` and `seconds`."""
        return self.scores.group_by("table", "method", maintain_order=True).agg(
            pl.col("error").mean(),
            pl.col("error").std().alias("error_sd"),
            pl.col("diversity").mean(),
            # A worker's first fold also loads the kernels, which the median leaves out.
            pl.col("seconds").median(),
        )

    def tests(self, against: str | None = None) -> pl.DataFrame:
        """Test each method's error against that of `against`, by default the first method.

        Returns a line per table and other method: the `difference` in mean error, `p_plain` and
        `p_corrected` (see `paired_test`), and by each test, `plain` and `corrected`, whether that
        method has a "win", "draw" or "loss" at the 5% level.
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
        """Count the tables on which each method has a `win`, `draw` or `loss` against `against`."""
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
    y : array of shape (n_rows,), unless `X` is a dict
    methods : list of str, or dict from names to classifiers or such strings, optional
        By default all of "adaptive", "dbnne", "bagging", "adaboost", "seeds", "best-network",
        "network", "random-forest" and "logistic". Your own classifiers get the rows as you gave
        them, and are cloned and seeded for each fold.
    folds : int, default=10
    repeats : int, default=3
    train_share : float, default=1.0
        Learn from only this share of each class's training rows.
    n_jobs : int or None, default=-1
        Worker processes. Under joblib's Dask backend the cluster does the work.
    random_state : int, RandomState or None, default=None
    progress : callable, optional
        Called after each fit with the number done and the number in all.

    Returns
    -------
    Comparison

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

    lines, cautions = [], defaultdict(list)
    for line, caution in map_jobs(_run, jobs(), n_jobs, processes=True):
        lines.append(line)
        if caution:
            cautions[line[:2]].append(caution)
        if progress:
            progress(len(lines), len(tables) * len(estimators) * repeats * folds)
    for (table, method), said in cautions.items():
        warn(f"{method} on {table}, in {len(said)} of {repeats * folds} folds: {said[0]}")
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
    """Fit and score one method on one fold. Return a line of scores, and its first warning."""
    train, test, seed = job.rows
    model = seeded(job.estimator, seed)
    known, unknown = take_rows(job.X, train), take_rows(job.X, test)
    with warnings.catch_warnings(record=True) as caught, single_threaded():
        warnings.simplefilter("always", UserWarning)
        start = time.perf_counter()
        try:
            answers = model.fit(known, job.y[train]).predict(unknown)
        except ValueError as error:
            raise InputError(f"{job.method} failed on {job.table}: {error}") from error
        seconds = time.perf_counter() - start
        diversity = measure_diversity(model, unknown)["dissent"] if members_of(model) else None
    line = (*job[:4], float(np.mean(answers != job.y[test])), diversity, seconds)
    return line, str(caught[0].message).partition("\n")[0] if caught else None
