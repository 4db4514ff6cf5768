"""How a method would have done: replaying batches, and predicting each before learning it."""

import inspect
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone

from ringwise._parallel import map_jobs, single_threaded
from ringwise.batches.feeding import group_rows
from ringwise.batches.measures import MEASURES, Answers, class_of_interest, headline, scores
from ringwise.estimators.base import IncrementalEstimator
from ringwise.evaluation.contenders import resolve_contenders
from ringwise.evaluation.significance import paired_test
from ringwise.evaluation.splitting import cut_evenly, indexable, take_rows
from ringwise.exceptions import InputError
from ringwise.tables.cells import as_text
from ringwise.tables.estimator import TableClassifier, check_n_jobs, draw_seed
from ringwise.tables.labels import class_positions, merge_classes, read_labels
from ringwise.tables.schema import Source

METRICS = tuple(MEASURES)
_SCORES = {
    "method": pl.String,
    "batch": pl.String,
    "rows": pl.Int64,
    **dict.fromkeys((*METRICS, "predict_seconds", "learn_seconds"), pl.Float64),
    "warning": pl.String,
}
_REHEARSAL_ROWS = 60


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """What `backtest` measured.

    Attributes
    ----------
    scores : polars.DataFrame
        A line per `method` and `batch`: its `rows`; the measures of a model's `evaluate`, from
        before it was learned, which the first batch lacks; `predict_seconds`, `learn_seconds` and
        the method's first `warning`. A method without probabilities is ranked by its answers.
    seed : int
        Pass it as `random_state` to get the same scores again.
    positive : label or None
        The class that the measures of ranking are for. None means the mean over the classes.
    """

    scores: pl.DataFrame
    seed: int
    positive: Any = None
    _answers: Mapping[str, list[Answers]] = field(default_factory=dict)

    @property
    def methods(self) -> list[str]:
        """The methods' names, in the order given."""
        return self.scores["method"].unique(maintain_order=True).to_list()

    @property
    def batches(self) -> list[str]:
        """The batches' names, in order of arrival."""
        return self.scores["batch"].unique(maintain_order=True).to_list()

    def summary(self) -> pl.DataFrame:
        """Return a line per method, the best ROC AUC first: means over batches, and total time."""
        seconds = (pl.col("predict_seconds") + pl.col("learn_seconds")).sum().alias("seconds")
        means = self.scores.group_by("method", maintain_order=True)
        return means.agg(pl.col(METRICS).mean(), seconds).sort(
            ranked_by(self), descending=True, nulls_last=True, maintain_order=True
        )

    def predictions(self) -> pl.DataFrame:
        """Return a line per `method` and `row` of each `batch` but the first.

        It has the true `label`, the `prediction`, and `p_CLASS` for each class.
        """
        frames = [
            _lines(method, batch, answers)
            for method, own in self._answers.items()
            for batch, answers in zip(self.batches[1:], own, strict=True)
        ]
        return pl.concat(frames)

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=-1, float_precision=4, tbl_hide_dataframe_shape=True):
            return f"Backtest of {len(self.batches)} batches\n{self.summary()}"


def ranked_by(result: Backtest) -> str:
    """Name the measure that ranks the methods."""
    return headline(result.scores.to_dicts())


def pooled_answers(result: Backtest, method: str) -> Answers:
    """Return all that one method answered."""
    return Answers.concat(result._answers[method])


def _lines(method: str, batch: str, answers: Answers) -> pl.DataFrame:
    labels = pl.Series(answers.classes.tolist())
    names = (f"p_{as_text(label)}" for label in answers.classes.tolist())
    columns = {
        "method": method,
        "batch": batch,
        "row": np.arange(len(answers)),
        "label": labels.gather(answers.truth),
        "prediction": labels.gather(answers.proba.argmax(axis=1)),
    }
    return pl.DataFrame(columns | dict(zip(names, answers.proba.T, strict=True)))


class _Batch(NamedTuple):
    name: str
    X: Any
    classes: np.ndarray
    codes: np.ndarray


def backtest(
    X: Any,
    y: Any = None,
    batches: Any = None,
    *,
    methods: Any = None,
    positive: Any = None,
    n_jobs: int | None = -1,
    random_state: Any = None,
    progress: Callable[[int, int], object] | None = None,
) -> Backtest:
    """Replay batches in order, and have each method predict a batch before it learns it.

    Parameters
    ----------
    X : table of shape (n_rows, n_columns), or dict from batch names to (X, y) pairs
    y : array of shape (n_rows,), unless `X` is a dict
    batches : int or array of shape (n_rows,), default=10
        The number of equal batches to cut the rows into, in their order; or each row's batch, in
        which case the batches arrive in sorted order.
    methods : name, estimator, list of these, or dict from names to these, optional
        By default "adaptive", "dcs", "bod", "bks", "vote", "retrain-last", "retrain-window",
        "retrain-all", "boosting", "neighbours" and "commonest". Also known are "learnpp",
        "learnpp-nse", "min-max" and "support-vectors". Any estimator with `partial_fit` will do.
        It is cloned, gets the rows as you gave them and, unless it is Ringwise's, is told all
        classes up front.
    positive : label, optional
        The class of interest. By default the rarer of two, and among more the mean over all.
    n_jobs : int or None, default=-1
        Processes, each replaying one method on one thread. A lone method gets that many threads.
        Under joblib's Dask backend the cluster does the work.
    random_state : int, RandomState or None, default=None
        Seeds the methods that have no seed.
    progress : callable, optional
        Called after each method with the number done and the number in all.

    Returns
    -------
    Backtest

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_digits(return_X_y=True)
    >>> result = backtest(X, y, 5, methods=[GaussianNB(), "adaptive"], n_jobs=1, random_state=0)
    >>> result.summary()["method"].to_list()
    ['adaptive', 'GaussianNB']
    """
    check_n_jobs(n_jobs)
    seed = draw_seed(random_state)
    models = resolve_contenders(methods, seed, n_jobs)
    stream = [_checked(name, *pair) for name, pair in _named_batches(X, y, batches).items()]
    if len(stream) < 2:
        raise InputError("A backtest needs at least two batches: one to learn, one to predict.")
    classes = merge_classes(batch.classes for batch in stream)
    truth = np.concatenate([class_positions(each.classes, classes)[each.codes] for each in stream])
    label = class_of_interest(classes, np.bincount(truth), positive)
    replay, lines, answers = partial(_replay, stream, classes, label), [], {}
    replays = map_jobs(replay, models.items(), n_jobs, processes=len(models) > 1)
    for done, (method, (own, answers_given)) in enumerate(zip(models, replays, strict=True), 1):
        lines += own
        answers[method] = answers_given
        if progress:
            progress(done, len(models))
    return Backtest(pl.DataFrame(lines, schema=_SCORES, orient="row"), seed, label, answers)


def _named_batches(X: Any, y: Any, batches: Any) -> dict[str, tuple[Any, Any]]:
    if isinstance(X, Mapping):
        pairs = all(isinstance(pair, tuple) and len(pair) == 2 for pair in X.values())
        if y is not None or batches is not None or not pairs:
            raise InputError("Pass either X and y, or one dict from batch names to (X, y) tuples.")
        return {str(name): pair for name, pair in X.items()}
    classes, codes = read_labels(y, Source(X).n_rows)
    if batches is None or isinstance(batches, Integral):
        groups = cut_evenly(len(codes), 10 if batches is None else int(batches))
    else:
        groups = group_rows(batches, len(codes))
    X = indexable(X)
    return {name: (take_rows(X, rows), classes[codes[rows]]) for name, rows in groups}


def _checked(name: str, X: Any, y: Any) -> _Batch:
    try:
        return _Batch(name, indexable(X), *read_labels(y, Source(X).n_rows))
    except InputError as error:
        raise InputError(f"Batch {name!r}: {error}") from None


def _replay(
    stream: list[_Batch], classes: np.ndarray, positive: Any, contender: tuple[str, Any]
) -> tuple[list[tuple[Any, ...]], list[Answers]]:
    """Return one method's line for each batch, and its answers for all but the first."""
    (method, model), lines, answers = contender, list[tuple[Any, ...]](), []
    _rehearse(model, stream)
    for batch in stream:
        with warnings.catch_warnings(record=True) as caught, single_threaded():
            warnings.simplefilter("always", UserWarning)
            try:
                start = time.perf_counter()
                if lines:
                    answers.append(_answer(model, batch, classes))
                scored = time.perf_counter()
                _learn(model, batch, classes)
            except ValueError as error:
                raise InputError(f"{method} failed on batch {batch.name!r}: {error}") from error
            seconds = scored - start, time.perf_counter() - scored
        warning = str(caught[0].message).partition(". ")[0].rstrip(".") + "." if caught else None
        figures = _figures(model, answers[-1], positive) if lines else [None] * len(METRICS)
        lines.append((method, batch.name, len(batch.codes), *figures, *seconds, warning))
    return lines, answers


def _rehearse(model: Any, stream: list[_Batch]) -> None:
    """Run a copy on a few rows, so that loading kernels is not charged to the first method."""
    if not isinstance(model, TableClassifier):
        return
    copy = clone(model)
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):  # the real run will tell
        for batch in stream[:3]:
            rows = np.arange(0, len(batch.codes), 1 + len(batch.codes) // _REHEARSAL_ROWS)
            X = take_rows(batch.X, rows)
            copy.partial_fit(X, batch.classes[batch.codes[rows]]).predict(X)


def _learn(model: Any, batch: _Batch, classes: np.ndarray) -> None:
    extra: dict[str, Any] = {}
    if isinstance(model, IncrementalEstimator):
        extra["batch"] = batch.name
    elif not isinstance(model, TableClassifier):
        parameters = inspect.signature(model.partial_fit).parameters.values()
        if any(p.name == "classes" or p.kind is p.VAR_KEYWORD for p in parameters):
            extra["classes"] = classes
    model.partial_fit(
        batch.X, classes[class_positions(batch.classes, classes)[batch.codes]], **extra
    )


def _answer(model: Any, batch: _Batch, classes: np.ndarray) -> Answers:
    if hasattr(model, "predict_proba"):
        # A class that is declared but not yet seen can make naive Bayes give NaN.
        known, proba = np.asarray(model.classes_), np.nan_to_num(model.predict_proba(batch.X))
    else:
        known, answers = read_labels(model.predict(batch.X), len(batch.codes))
        proba = np.eye(len(known))[answers]
    return Answers.of(classes, class_positions(batch.classes, classes)[batch.codes], known, proba)


def _figures(model: Any, answers: Answers, positive: Any) -> list[float | None]:
    has_proba = hasattr(model, "predict_proba")
    return [
        value if has_proba or not MEASURES[name].needs_proba else None
        for name, value in scores(answers, positive).items()
    ]


def findings(result: Backtest) -> list[str]:
    """Sum a backtest up in a few sentences: the first method against the best of the others."""
    name, own = ranked_by(result), result.methods[0]
    ranked, measure = dict(result.summary().select("method", name).rows()), MEASURES[name]
    sentences = [f"{own} has a mean {measure.title} of {measure.spell(ranked[own])}."]
    if rival := next((method for method in ranked if method != own), None):
        ours, theirs = (result.scores.filter(method=m)[name].drop_nulls() for m in (own, rival))
        leads = 100 * (ours - theirs).to_numpy()
        side = "below" if leads.mean() < 0 else "above"
        sentences.append(
            f"That is {abs(leads.mean()):.1f} points {side} the best of the others, {rival}: "
            f"better on {sum(leads > 0)} of {len(leads)} batches, and worse on {sum(leads < 0)}."
        )
        sentences.append(_noise(leads))
    return sentences


def _noise(leads: np.ndarray) -> str:
    """Judge differences by a paired t-test over the batches, each of which was new to both."""
    if len(leads) < 2:
        return "One batch cannot tell that difference from noise."
    is_real = paired_test(leads, np.zeros(len(leads)), folds=2).outcome(corrected=False) != "draw"
    return f"The difference is {'beyond' if is_real else 'within'} the noise between batches."


def cautions(result: Backtest) -> list[str]:
    """List the first method's warnings. The others' repeat them, or tell of their own failings."""
    warnings = result.scores.filter(method=result.methods[0])["warning"].drop_nulls()
    return warnings.unique(maintain_order=True).to_list()
