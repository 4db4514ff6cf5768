"""Backtests: replaying batches in order, and predicting each before it is learned."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from ringwise._parallel import map_jobs
from ringwise.evaluation.contenders import resolve_contenders, usual_methods, with_lag_options
from ringwise.evaluation.panel import NaiveForecast, Panel
from ringwise.evaluation.replaying import Forecast, Replay, ReplayedBatch, takes_weights
from ringwise.evaluation.significance import paired_test
from ringwise.evaluation.splitting import cut_evenly, indexable, take_rows
from ringwise.exceptions import InputError, option, warn
from ringwise.log.naming import group_rows
from ringwise.metrics.base import headline
from ringwise.model.settings import LagOptions
from ringwise.model.tasks import CLASSIFICATION, Task
from ringwise.monitoring import entities
from ringwise.tables.estimator import check_n_jobs, draw_seed
from ringwise.tables.labels import merge_classes
from ringwise.tables.schema import Schema
from ringwise.tables.source import Source
from ringwise.tables.targets import Target, read_weights


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """The result of `backtest`.

    Attributes
    ----------
    scores : polars.DataFrame
        One row for each `method` and `batch`. It has the number of `rows`, the out-of-sample scores
        of `evaluate`, `predict_seconds`, `learn_seconds`, and the method's first `warning`. The
        first batch has no scores. For a method without probabilities, the ranking scores use its
        predicted classes.
    seed : int
        The seed that was used. Pass it as `random_state` to get the same scores again.
    positive : label or None
        The class that the ranking scores refer to. If None, they are means over the classes.
    """

    scores: pl.DataFrame
    seed: int
    positive: Any = None
    _predicted: Mapping[str, list[Any]] = field(default_factory=dict)
    _task: Task = CLASSIFICATION
    _forecasts: Sequence[Forecast] = ()
    _delay: int = 0

    @property
    def methods(self) -> list[str]:
        """The methods' names, in the order given."""
        return self.scores["method"].unique(maintain_order=True).to_list()

    @property
    def batches(self) -> list[str]:
        """The batches' names, in order of arrival."""
        return self.scores["batch"].unique(maintain_order=True).to_list()

    def summary(self) -> pl.DataFrame:
        """Average the scores over the batches.

        Returns
        -------
        polars.DataFrame
            One row for each method, with its mean scores and its total time. The highest ROC AUC
            comes first, or for regression the lowest RMSE.
        """
        seconds = (pl.col("predict_seconds") + pl.col("learn_seconds")).sum().alias("seconds")
        means, name = self.scores.group_by("method", maintain_order=True), ranked_by(self)
        return means.agg(pl.col(*self._task.metrics).mean(), seconds).sort(
            pl.col(name) * -self._task.metrics[name].sign, nulls_last=True, maintain_order=True
        )

    def predictions(self) -> pl.DataFrame:
        """Return every prediction that was made.

        Returns
        -------
        polars.DataFrame
            One row for each `method`, `batch` and `row`. It has the true `label`, the `prediction`,
            and for classification a probability `p_CLASS` for each class. With a horizon, there is
            one row for each distance `ahead`.
        """
        batches, frames = self.batches, []
        for method, own in self._predicted.items():
            for (position, _, ahead), predictions in zip(self._forecasts, own, strict=True):
                place = {"method": method, "batch": batches[position], "ahead": ahead}
                frames.append(
                    pl.DataFrame(place | {"row": range(len(predictions))} | predictions.columns())
                )
        return pl.concat(frames).drop([] if has_horizon(self) else ["ahead"])

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=-1, float_precision=4, tbl_hide_dataframe_shape=True):
            return f"Backtest of {len(self.batches)} batches\n{self.summary()}"


def ranked_by(result: Backtest) -> str:
    """Return the name of the score by which the methods are ranked."""
    return headline(result.scores.to_dicts())


def has_horizon(result: Backtest) -> bool:
    """Tell whether batches were predicted from several distances."""
    return len({each.position for each in result._forecasts}) < len(result._forecasts)


def by_distance(result: Backtest) -> pl.DataFrame:
    """Return one row for each `method`, with its mean ranking score at each distance ahead.

    The earliest batches are predicted from only some distances. They are left out, so that the
    distances are compared on the same batches.
    """
    name, task, lines = ranked_by(result), result._task, []
    counts = Counter(forecast.position for forecast in result._forecasts)
    most = max(counts.values())
    for method in result.summary()["method"]:
        for forecast, predictions in zip(result._forecasts, result._predicted[method], strict=True):
            if counts[forecast.position] == most:
                lines.append(
                    (method, forecast.ahead, task.scores(predictions, result.positive)[name])
                )
    scores = pl.DataFrame(lines, {"method": str, "ahead": int, "score": float}, orient="row")
    scores = scores.sort("ahead", maintain_order=True).with_columns(
        ahead=pl.format("{} ahead", "ahead")
    )
    return scores.pivot("ahead", index="method", aggregate_function="mean")


def protocol(result: Backtest) -> list[str]:
    """Say in sentences how late the outcomes were, and how far ahead the batches were predicted."""
    sentences = []
    if delay := result._delay:
        late = "1 batch" if delay == 1 else f"{delay} batches"
        sentences.append(f"Every method got the outcomes {late} late.")
    if has_horizon(result):
        sentences.append("Each batch was predicted from several distances, and scored on them all.")
    return sentences


def task_of(result: Backtest) -> Task:
    """Return the task: classification or regression."""
    return result._task


def pooled_predictions(result: Backtest, method: str) -> Any:
    """Return one method's predictions for all batches together."""
    return result._task.joined(result._predicted[method])


def backtest(
    X: Any,
    y: Any = None,
    batches: Any = None,
    *,
    methods: Any = None,
    task: str | None = None,
    positive: Any = None,
    sample_weight: Any = None,
    entity_columns: Any = None,
    outcome_delay: int | None = None,
    horizon: int | None = None,
    n_jobs: int | None = -1,
    random_state: Any = None,
    progress: Callable[[int, int], object] | None = None,
) -> Backtest:
    """Compare methods on a sequence of batches, each predicted before it is learned.

    Parameters
    ----------
    X : array or data frame of shape (n_rows, n_columns), or dict
        The rows, or a dict from batch names to (X, y) or (X, y, sample_weight) tuples.
    y : array of shape (n_rows,), default=None
        The labels or target values. Leave it out if `X` is a dict.
    batches : int or array of shape (n_rows,), default=10
        The number of equal batches to cut the rows into, in their order. An array names each row's
        batch instead, and the batches then arrive in sorted order.
    methods : str, estimator, list of these, or dict from names to these, default=None
        The methods to compare. For classification, the default is "adaptive", "dcs", "bod", "bks",
        "vote", "retrain-last", "retrain-window", "retrain-all", "boosting", "neighbours" and
        "commonest". You can also name "learnpp", "learnpp-nse", "min-max" and "support-vectors".
        For regression, the methods are "adaptive", "boosting" and "mean". With entities, there are
        also the naive forecasts "last-value", "entity-mean" and "year-before". Any estimator with
        `partial_fit` can take part. It is cloned, and receives the rows as you gave them. A
        classifier from another library is told all the classes in advance.
    task : {"classification", "regression"}, default=None
        If None, it is the task of the estimators among `methods`, or else classification.
    positive : label, default=None
        The class that the ranking scores refer to. If None, it is the rarer of two classes. With
        more classes, the scores are then means over the classes.
    sample_weight : array of shape (n_rows,), default=None
        The weight of each row in the scores, and in the training of the methods that take weights.
    entity_columns : list of str or int, default=None
        Columns that identify an entity that recurs from batch to batch. The adaptive model derives
        lag features from them, and "boosting" is given the same features.
    outcome_delay : int, default=None
        Every method gets a batch's outcomes only this many batches later.
    horizon : int, default=None
        Each batch is predicted from 1, 2, ... up to this many batches before it, and is scored on
        all those predictions. `entity_columns`, `outcome_delay` and `horizon` default to those of
        the first adaptive estimator among `methods`.
    n_jobs : int or None, default=-1
        The number of worker processes. Each replays one method on one thread. If there is only one
        method, it gets that many threads. Under joblib's Dask backend, the cluster does the work.
    random_state : int, RandomState instance or None, default=None
        Seeds the methods that have no seed of their own.
    progress : callable, default=None
        Called after each method with the number of finished methods and their total number.

    Returns
    -------
    Backtest
        Its frame `scores` has the scores of each method on each batch. `summary()` averages them
        over the batches, and `predictions()` returns every prediction.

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
    has_entities = LagOptions.checked(entity_columns, 0, 1).entities is not None
    kind, models = resolve_contenders(methods, task, seed, n_jobs, has_entities)
    lags = with_lag_options(models, entity_columns, outcome_delay, horizon)
    stream = _stream(kind, _named_batches(kind, X, y, sample_weight, batches))
    label, panel = _positive(kind, stream, positive), _panel(stream, lags, models)
    if panel and not panel.spans_a_year and models.keys() == set(usual_methods(kind.name, True)):
        del models["year-before"]  # it would equal last-value
    if not (replay := Replay(kind, stream, label, lags, panel)).forecasts:
        raise InputError(
            f"With an outcome delay of {lags.delay}, a backtest needs at least {lags.delay + 2} "
            f"batches. There are {len(stream)}."
        )
    if any(batch.target.weights is not None for batch in stream):
        _warn_of_unweighted(models)
    lines, predictions = [], {}
    replays = map_jobs(replay, models.items(), n_jobs, processes=len(models) > 1)
    for done, (method, (own, predicted)) in enumerate(zip(models, replays, strict=True), 1):
        lines += own
        predictions[method] = predicted
        if progress:
            progress(done, len(models))
    figures = dict.fromkeys((*kind.metrics, "predict_seconds", "learn_seconds"), pl.Float64)
    types = {"method": pl.String, "batch": pl.String, "rows": pl.Int64, **figures}
    scores = pl.DataFrame(lines, schema=types | {"warning": pl.String}, orient="row")
    return Backtest(scores, seed, label, predictions, kind, replay.forecasts, lags.delay)


def _named_batches(
    task: Task, X: Any, y: Any, weights: Any, batches: Any
) -> dict[str, tuple[Any, ...]]:
    if isinstance(X, Mapping):
        tuples = all(isinstance(each, tuple) and len(each) in (2, 3) for each in X.values())
        if any(each is not None for each in (y, weights, batches)) or not tuples:
            raise InputError("Pass either X and y, or one dict from batch names to (X, y) tuples.")
        return {str(name): each for name, each in X.items()}
    target = _target(task, X, y, weights)
    if batches is None or isinstance(batches, Integral):
        groups = cut_evenly(len(target.y), 10 if batches is None else int(batches))
    else:
        groups = group_rows(batches, len(target.y))
    X, columns = indexable(X), [c for c in (target.outcomes(), target.weights) if c is not None]
    return {name: (take_rows(X, rows), *(c[rows] for c in columns)) for name, rows in groups}


def _target(task: Task, X: Any, y: Any, weights: Any = None) -> Target:
    n_rows = Source(X).n_rows
    return task.target_type.read(y, n_rows).weighted(read_weights(weights, n_rows))


def _stream(task: Task, named: dict[str, tuple[Any, ...]]) -> list[ReplayedBatch]:
    """Check each batch, and give every target the classes of all batches."""
    targets = []
    for name, batch in named.items():
        try:
            targets.append(_target(task, *batch))
        except InputError as error:
            raise InputError(f"Batch {name!r}: {error}") from None
    if len(targets) < 2:
        raise InputError("A backtest needs at least two batches: one to learn, one to predict.")
    classes = merge_classes(each.classes for each in targets)
    wide = (target.with_classes(classes) for target in targets)
    return [
        ReplayedBatch(name, indexable(named[name][0]), t)
        for name, t in zip(named, wide, strict=True)
    ]


def _panel(stream: list[ReplayedBatch], lags: LagOptions, models: dict[str, Any]) -> Panel | None:
    """Return the history of the entities. If none are named, advise naming any that recur."""
    if lags.entities is not None:
        return Panel.of([each.X for each in stream], [each.target for each in stream], lags)
    if naive := [name for name, model in models.items() if isinstance(model, NaiveForecast)]:
        raise InputError(f"{naive[0]} needs entities. Name them with {option('entity_columns')}.")
    with suppress(InputError):  # a user's estimator may take tables that Ringwise cannot read
        schema = Schema.infer(stream[-1].X)
        before, now = (schema.read(batch.X) for batch in stream[-2:])
        if names := entities.recurring_categories(before, now, schema):
            warn(entities.advice(names), "recurring-entities")
    return None


def _positive(task: Task, stream: list[ReplayedBatch], named: Any) -> Any:
    totals = np.sum([batch.target.class_totals()[1] for batch in stream], axis=0)
    return task.class_of_interest(stream[0].target.classes, totals, named)


def _warn_of_unweighted(models: dict[str, Any]) -> None:
    if names := [name for name, model in models.items() if not takes_weights(model)]:
        warn(f"These are scored with the weights, but learn without them: {', '.join(names)}.")


def findings(result: Backtest) -> list[str]:
    """Compare the first method with the best of the others, in a few sentences."""
    name, own = ranked_by(result), result.methods[0]
    ranked, measure = (
        dict(result.summary().select("method", name).rows()),
        result._task.metrics[name],
    )
    sentences = [f"{own} has a mean {measure.title} of {measure.spell(ranked[own])}."]
    if rival := next((method for method in ranked if method != own), None):
        ours, theirs = (result.scores.filter(method=m)[name].drop_nulls() for m in (own, rival))
        gaps = (ours - theirs).to_numpy()
        gap, leads = abs(gaps.mean()), measure.sign * gaps
        size = f"{100 * gap:.1f} points" if measure.is_bounded else measure.spell(gap)
        sentences.append(
            f"That is {size} {'below' if gaps.mean() < 0 else 'above'} the best of the others, "
            f"{rival}: better on {sum(leads > 0)} of {len(leads)} batches, and worse on "
            f"{sum(leads < 0)}."
        )
        sentences.append(_noise(leads))
    return sentences


def _noise(leads: np.ndarray) -> str:
    """Say whether the differences are significant, by a paired t-test over the batches."""
    if len(leads) < 2:
        return "One batch cannot tell that difference from noise."
    is_real = paired_test(leads, np.zeros(len(leads)), folds=2).outcome(corrected=False) != "draw"
    return f"The difference is {'beyond' if is_real else 'within'} the noise between batches."


def cautions(result: Backtest) -> list[str]:
    """List the first method's warnings. Those of the other methods are only in `scores`."""
    warnings = result.scores.filter(method=result.methods[0])["warning"].drop_nulls()
    return warnings.unique(maintain_order=True).to_list()
