"""Five tables with recurring entities, against tuned LightGBM with hand-made lag features

This follows [the protocol](#the-protocol), with two seeds. Ringwise gets the raw columns and the
names of the entities. LightGBM gets each entity's last three outcomes,
rolling means, the outcome a year before, and the changes in its numbers. `analyst.py`, beside the
data, makes those columns, and its time is part of the peer's. The naive forecast is the best of the
entity's last value, its mean, and its value a year before. For classes, it is mixed with the base
rate in the proportion that scores best.

Intervals are those of the three regression tables, from a model with a horizon of six. They are
checked from every second period after the first checkpoint. An entity is small or large if its mean
is in the lowest or the highest third. Memory and the cost of more batches are measured on generated
customers.
"""

import subprocess
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.amounts import rmse
from benchmarks.common import DATA, HERE, in_turn, line, python_of
from benchmarks.dated import SEEDS
from benchmarks.processes import RINGWISE, measure
from benchmarks.protocol import ANSWERS, Run, geometric_mean, log_loss, tables
from benchmarks.text import has_classes
from ringwise import AdaptiveClassifier, AdaptiveRegressor

ENTITIES = {
    "airline_delays": ["airport", "carrier"],
    "hospital_breaches": ["org_code", "type"],
    "licence_inspections": ["License"],
    "retail_buys": ["customer"],
    "station_rides": ["station"],
}
LIGHTGBM = "tuned LightGBM with lags"
SEASON, HORIZON = 12, 6
FEW_BATCHES, MANY_BATCHES = 12, 120


def peer(table):
    """Return a run of `peers/panel.py`. Its results are kept."""
    kept, steps = ANSWERS / f"{table.name}-panel-lightgbm.npz", table.checkpoints
    if not kept.exists():
        ANSWERS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            rows, season = Path(folder) / "table.parquet", SEASON * (steps[-1] > SEASON)
            table.X.select(pl.all(), period=table.periods, last=table.y).write_parquet(rows)
            script = [python_of("tuned"), HERE / "peers" / "panel.py", rows, kept]
            script += [DATA.parent / "analyst.py", ",".join(ENTITIES[table.name]), season, *steps]
            subprocess.run(list(map(str, script)), check=True)
    with np.load(kept) as results:
        seconds = np.mean([results[f"seconds {step}"] for step in steps])
        return Run([results[f"answers {step}"] for step in steps], float(seconds))


def loss_of(table, run):
    return table.mean(log_loss if has_classes(table) else rmse, run)


def replayed(table, seed, setting="entity_columns"):
    """Return a run, and the final model's method that predicts."""
    kind = AdaptiveClassifier if has_classes(table) else AdaptiveRegressor
    model = kind(random_state=seed, n_jobs=1, **{setting: ENTITIES[table.name]})
    ask = kind.predict_proba if has_classes(table) else kind.predict
    return table.replay(model, ask), partial(ask, model)


def naive_forecasts(table, step):
    """Return three forecasts of one period, with shape (3, n_rows), and the overall mean."""
    entities, y = ENTITIES[table.name], pl.col("y")
    rows = table.X.select(*entities, t=table.periods, y=table.y.astype(float))
    past, t = rows.filter(pl.col("t") < step), pl.col("t")
    known = past.group_by(entities).agg(
        last=y.filter(t == t.max()).mean(), mean=y.mean(), year=y.filter(t == step - SEASON).mean()
    )
    now = rows.filter(t=step).join(known, entities, "left", maintain_order="left")
    forecasts = now.select("last", "mean", pl.coalesce("year", "last"))
    return forecasts.fill_null(past["y"].mean()).to_numpy().T, past["y"].mean()


def best_naive_loss(table):
    steps, losses = [naive_forecasts(table, step) for step in table.checkpoints], []
    for rule in range(3):
        for share in np.linspace(0, 1, 21) if has_classes(table) else [1]:
            answers = [share * own[rule] + (1 - share) * overall for own, overall in steps]
            if has_classes(table):
                answers = [np.column_stack([1 - chances, chances]) for chances in answers]
            losses.append(loss_of(table, Run(answers, 0)))
    return min(losses)


def compared(table, totals):
    """Yield a table's lines, and append its loss and cost, and the peer's, to `totals`."""
    (runs, asks), (plain_runs, plain_asks) = (
        zip(*(replayed(table, seed, setting) for seed in SEEDS), strict=True)
        for setting in ("entity_columns", "categorical_features")
    )
    ours, plain = (np.mean([loss_of(table, run) for run in each]) for each in (runs, plain_runs))
    name, theirs = table.name.replace("_", " "), peer(table)
    title, unit = ("Log loss", "nats") if has_classes(table) else ("RMSE", "error")
    for other, figure, target, most in (
        (LIGHTGBM, loss_of(table, theirs), "within 2%", 1.02),
        ("the best naive forecast", best_naive_loss(table), "lower", 1),
        ("itself with plain categories", plain, "within 1%", 1.01),
    ):
        yield line(f"{title}, {name}", other, ours, figure, unit, target, ours <= most * figure)
    row = table.X[-1:].to_dicts()
    times = in_turn([partial(asks[0], row), partial(plain_asks[0], row)], 300)
    work, met = f"Predict one row, {name}", times[0] <= 2 * times[1]
    yield line(work, "itself with plain categories", *times, "s", "at most 2x", met)
    if not has_classes(table):
        pair = np.mean([run.seconds for run in plain_runs]), table.peer("lightgbm").seconds
        work, met = f"Cost of an update without lags, {name}", pair[0] <= pair[1]
        yield line(work, "tuned LightGBM without lags", *pair, "s", "no higher", met)
    cost = np.mean([run.seconds for run in runs])
    totals.append((ours, loss_of(table, theirs), cost, theirs.seconds))


def coverages(table):
    """Return whether 90% intervals held, with the distance and the entity's size of each row."""
    entities, last, parts = ENTITIES[table.name], table.periods[-1], []
    model = AdaptiveRegressor(entity_columns=entities, horizon=HORIZON, random_state=0, n_jobs=1)
    means = table.X.select(*entities, y=table.y).select(pl.mean("y").over(entities))["y"].to_numpy()
    sizes = np.searchsorted(np.quantile(means, [1 / 3, 2 / 3]), means)
    for origin in range(last):
        model.partial_fit(*table.batch(origin))
        if origin >= table.checkpoints[0] and origin % 2 == 0:
            rows = (origin < table.periods) & (table.periods <= origin + HORIZON)
            (lower, upper), y = model.predict_interval(table.X.filter(rows)).T, table.y[rows]
            parts.append([(lower <= y) & (y <= upper), table.periods[rows] - origin, sizes[rows]])
    return np.hstack(parts)


def intervals(every):
    results = [coverages(table) for table in every if not has_classes(table)]
    groups = {f"{ahead} ahead": (1, ahead) for ahead in range(1, HORIZON + 1)}
    groups |= {"small entities": (2, 0), "large entities": (2, 2)}
    for name, (field, value) in groups.items():
        share = 100 * np.mean([own[0][own[field] == value].mean() for own in results])
        work = f"Coverage of 90% intervals, {name}"
        yield line(work, None, share, None, "%", "87 to 93", 87 <= share <= 93)


def customers(n_rows, month):
    """Generate one month of customers, whose outcome depends on a trait and on a fall in spend."""
    trait, usual = np.random.default_rng(0).normal(size=(2, n_rows))
    random = np.random.default_rng(1 + month)
    change, calls = random.normal(0, 0.3, n_rows), random.poisson(1, n_rows)
    odds = trait - 3 * change + 0.3 * calls - 2 + random.logistic(size=n_rows)
    return pl.select(
        customer=pl.format("C{}", pl.int_range(n_rows)),
        plan=pl.Series(["basic", "plus", "pro"]).gather(np.arange(n_rows) % 3),
        spend=np.exp(3 + usual + change).round(2),
        calls=calls,
        label=pl.Series(np.where(odds > 0, "yes", "no")),
    )


def memory():
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"2025-{month + 1:02}.csv" for month in range(12)]
        for month, file in enumerate(files):
            customers(1_000_000, month).write_csv(file)
        flags = "--target", "label", "--id", "customer", "--entity", "customer", "--seed", 0
        gigabytes = measure(*RINGWISE, "learn", Path(folder) / "model", *files, *flags)[1]
    work = "Memory to learn 12 batches of a million entities"
    return line(work, None, gigabytes, None, "GB", "2.5 GB", gigabytes <= 2.5)


def growth():
    """Compare the mean cost of the updates up to two lengths of one stream."""
    model, times = AdaptiveClassifier(entity_columns=["customer"], random_state=0, n_jobs=1), []
    for month in range(MANY_BATCHES):
        rows, start = customers(2_000, month), time.process_time()
        model.partial_fit(rows.drop("label"), rows["label"])
        times.append(time.process_time() - start)
    many, few = np.mean(times), np.mean(times[:FEW_BATCHES])
    work, other = (
        f"Cost of an update, at {MANY_BATCHES} batches",
        f"itself at {FEW_BATCHES} batches",
    )
    return line(work, other, many, few, "s", "at most 1.5x", many <= 1.5 * few)


def run():
    every, totals = tables("panel"), []
    for table in every:
        early = table.periods < 4
        few = replace(
            table, X=table.X.filter(early), y=table.y[early], periods=table.periods[early]
        )
        replayed(few, 0)  # loads the kernels
        yield from compared(table, totals)
    ours, theirs, cost, their_cost = map(geometric_mean, np.transpose(totals))
    ratio = ours / theirs
    yield line("Loss as a ratio, all", LIGHTGBM, ratio, 1.0, "nats", "2% lower", ratio <= 0.98)
    met = cost <= 0.75 * their_cost
    yield line("Cost of an update", LIGHTGBM, cost, their_cost, "s", "at most 0.75", met)
    yield from intervals(every)
    yield growth()
    yield memory()
