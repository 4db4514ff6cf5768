"""Decisions and checks

The eight dated tables are thinned to their first 18 periods and 2,000 random rows of each, and
learned period by period with one seed. Every period from the fourth on is asked about before it is
learned. The class of interest is the rarest. The limits of the warnings were chosen with these
tables in view.

Faults are planted at three checkpoints, in each of the three most important columns. The gross
faults are: all blank, numbers times a hundred, categories under other names, and a swap with the
next most important column of its kind. The subtle faults are: numbers times three, and one category
blank (the one that moves the predictions most, among those of under 30% of the rows).

To imitate labels that are not ready, all or half of the class of interest is turned into the
commonest class. That is done in each batch where the model expected 50 or more rows of that class.

Times are processor time on one thread, without starting Python and loading libraries. The Adult
table is learned in ten batches of 1,000 rows, and scored on 3,000 test rows.
"""

from contextlib import chdir, redirect_stderr
from copy import copy
from dataclasses import replace
from functools import partial
from io import StringIO
from itertools import chain
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl
from sklearn.metrics import log_loss

from benchmarks.common import cpu_seconds, line, table
from benchmarks.protocol import geometric_mean, tables
from ringwise import AdaptiveClassifier, InputError, ModularClassifier, save
from ringwise.cli.app import main
from ringwise.estimators.base import model_of
from ringwise.inspection import checking
from ringwise.inspection.checking import changed_columns
from ringwise.metrics.classification import ClassPredictions
from ringwise.monitoring import label_drift

PERIODS, ROWS, FIRST_ASKED = 18, 2_000, 3


class Step(NamedTuple):
    """A period, the model of those before it, and that model's probabilities for the period."""

    model: AdaptiveClassifier
    X: pl.DataFrame
    y: np.ndarray
    proba: np.ndarray

    @property
    def state(self):
        return model_of(self.model)

    @property
    def counts(self):
        return self.state.log.learned.class_weights(self.state.classes)

    def changed(self, X):
        return {each.column for each in changed_columns(self.state, self.state.schema.read(X), 1)}


def replayed(dated):
    model, steps = AdaptiveClassifier(random_state=0, n_jobs=1), []
    for period in range(min(PERIODS, dated.periods[-1] + 1)):
        X, y = dated.batch(period)
        rows = np.sort(np.random.default_rng(period).permutation(len(y))[:ROWS])
        X, y = X[rows], y[rows]
        if period >= FIRST_ASKED:
            steps.append(Step(copy(model), X, y, model.predict_proba(X)))
        model.partial_fit(X, y)
    return steps


def share(work, outcomes, target, is_met):
    outcomes = list(outcomes)
    value = 100 * np.mean(outcomes)
    return line(f"{work} ({len(outcomes)})", None, value, None, "%", target, is_met(value))


def recalls(steps):
    for step in steps:
        rare = step.counts.argmin()
        try:
            chosen = step.model.choose_threshold(recall=0.8, positive=rare)
        except InputError:  # too few recent rows of the class
            continue
        if np.any(step.y == rare):
            yield chosen.flags(step.proba[step.y == rare, rare]).mean()


def deciding_category(step, name):
    """Among the categories of under 30% of the rows, find the one that moves predictions most."""
    scores = step.proba[:, step.counts.argmin()]
    rows = step.X.select(level=name, effect=scores - scores.mean()).drop_nulls()
    totals = rows.group_by("level").agg(pl.len(), pl.sum("effect").abs())
    rare = totals.filter(pl.col("len") < 0.3 * len(scores)).sort("effect", "level")
    return rare["level"][-1] if len(rare) else None


def planted(step):
    """Yield the kind of each fault, the column that has it, and the spoilt table."""
    X, schema = step.X, step.state.schema
    kinds = dict(zip(schema.names, schema.kinds, strict=True))
    ranked = [schema.names[at] for at in np.argsort(-step.model.feature_importances_)]
    for name in ranked[:3]:
        yield "blank", name, X.with_columns(pl.lit(None, X.schema[name]).alias(name))
        if kinds[name] == "number":
            yield "a hundredfold", name, X.with_columns(pl.col(name) * 100)
            yield "tripled", name, X.with_columns(pl.col(name) * 3)
        if kinds[name] == "category":
            yield "recoded", name, X.with_columns(pl.format("code {}", name).alias(name))
            if (level := deciding_category(step, name)) is not None:
                blanked = pl.when(pl.col(name) != level).then(name)
                yield "one category blank", name, X.with_columns(blanked)
        alike = (n for n in ranked if n != name and kinds[n] == kinds[name] != "date")
        if other := next(alike, None):
            yield "swapped", name, X.with_columns(X[name].alias(other), X[other].alias(name))


def columns(replays):
    checkpoints = [steps[at] for steps in replays for at in (2, len(steps) // 2, -1)]
    faults = [
        (kind, name in step.changed(X)) for step in checkpoints for kind, name, X in planted(step)
    ]
    gross = ("blank", "a hundredfold", "recoded", "swapped")
    named = (n for k, n in faults if k in gross)
    yield share("Gross faults named", named, "95%", lambda v: v >= 95)
    for kind in gross:
        yield share(f"Of those, {kind}", (n for k, n in faults if k == kind), "", lambda _: None)
    for kind in ("tripled", "one category blank"):
        yield share(
            f"Subtle faults named: {kind}", (n for k, n in faults if k == kind), "", lambda _: None
        )
    alarms = (bool(step.changed(step.X)) for step in chain(*replays))
    yield share("Untouched batches with a finding", alarms, "at most 5%", lambda v: v <= 5)


def is_doubted(step, missing):
    """Tell whether learning the period would warn, with this part of its rare labels missing."""
    state, y = step.state, step.y.copy()
    rare = np.flatnonzero(y == step.counts.argmin())
    y[np.random.default_rng(0).permutation(rare)[: round(missing * len(rare))]] = (
        step.counts.argmax()
    )
    classes, counts = np.unique(y, return_counts=True)
    totals = {"classes": classes, "counts": counts, "class_weights": counts.astype(float)}
    info = replace(state.log.learned.held[-1], n_learned=len(y), **totals)
    answers = ClassPredictions(state.classes, y, step.proba)
    return bool(label_drift.doubt(info, answers, state.log.learned, lambda _: answers))


def labels(replays):
    steps = list(chain(*replays))
    large = [step for step in steps if step.proba[:, step.counts.argmin()].sum() >= 50]
    caught = (is_doubted(step, 1) for step in large)
    yield share("Batches caught, all positives missing", caught, "95%", lambda v: v >= 95)
    caught = (is_doubted(step, 0.5) for step in large)
    yield share("Batches caught, half missing", caught, "most", lambda v: v > 50)
    alarms = (is_doubted(step, 0) for step in steps)
    yield share("Untouched batches with doubted labels", alarms, "at most 5%", lambda v: v <= 5)


def command_times(step):
    """Time the predict command on a period, with its check of the columns and without."""
    with TemporaryDirectory() as folder, chdir(folder), redirect_stderr(StringIO()):
        save(step.model, "model")
        step.X.write_csv("rows.csv")
        command, times = partial(main, ["predict", "model", "rows.csv", "-o", "out.csv"]), []
        assert command() == 0
        for _ in range(3):
            with patch.object(checking, "changed_columns", return_value=[]):
                without = cpu_seconds(command)
            times.append((cpu_seconds(command), without))
    return np.min(times, axis=0)


def cost_of_checking(replays):
    times = np.transpose([command_times(steps[-1]) for steps in replays])
    ours, theirs = map(geometric_mean, times)
    work, met = "The predict command on a period", ours < 1.1 * theirs
    return line(work, "itself without the check", ours, theirs, "s", "under a tenth more", met)


def modular_on_adult():
    (X, y), (X_test, y_test) = table("paper/adult-train"), table("paper/adult-test")
    model = ModularClassifier(random_state=0, n_jobs=1)
    model.fit(X[:10_000], y[:10_000], np.arange(10_000) // 1_000)
    ours = log_loss(y_test[:3_000], model.predict_proba(X_test[:3_000]))
    shares = np.unique(y[:10_000], return_counts=True)[1] / 10_000
    plain = log_loss(y_test[:3_000], np.tile(shares, (3_000, 1)))
    work = "Log loss of ModularClassifier, Adult"
    return line(work, "the class shares", ours, plain, "nats", "lower", ours < plain)


def decisions(replays):
    reached = np.array([recall for steps in replays for recall in recalls(steps)])
    median, work = 100 * np.median(reached), "Median recall on the next batch, asking for 80%"
    yield line(work, None, median, None, "%", "within 5", abs(median - 80) <= 5)
    yield line("Its median miss", None, 100 * np.median(abs(reached - 0.8)), None, "%", "", None)


def run():
    replays = [replayed(dated) for dated in tables("dated")]
    for part in (decisions, columns, labels):
        yield from part(replays)
    yield cost_of_checking(replays)
    yield modular_on_adult()
