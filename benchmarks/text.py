"""Two tables with free text, against tuned LightGBM with TF-IDF columns

This follows [the protocol](#the-protocol), with two seeds. Ringwise gets the raw columns and finds
the text by itself. For each text column, LightGBM gets 30 SVD components
of TF-IDF, the text's length, and the out-of-fold scores of a ridge regression. `analyst.py`, beside
the data, makes those columns, and its time is part of the peer's. Logistic regression gets the
TF-IDF of words and pairs of words. skrub's default pipeline and CatBoost's text features are slow,
so they run on the first checkpoint only, and Ringwise's figure beside them is for that checkpoint.
CatBoost is left out on the mine injuries, where that one fit had not ended after six minutes.

Prediction is timed from raw text, on 10,000 rows.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.amounts import rmse
from benchmarks.common import DATA, HERE, cpu_seconds, faster, line, python_of
from benchmarks.dated import SEEDS
from benchmarks.processes import learn
from benchmarks.protocol import ANSWERS, Run, geometric_mean, log_loss, tables
from ringwise import AdaptiveClassifier, AdaptiveRegressor

TEXTS = {"humanities_grants": "ProjectTitle,ToSupport", "mine_injuries": "NARRATIVE"}
LIGHTGBM = "tuned LightGBM with TF-IDF"
SLOW_PEERS = {"skrub": "skrub's default pipeline", "catboost": "CatBoost's text features"}
TOO_SLOW = "mine_injuries", "catboost"
TIMED_ROWS = 10_000


def peer(table, method, checkpoints):
    """Return a run of `peers/text.py`, and its seconds to predict a row. Results are kept."""
    kept = ANSWERS / f"{table.name}-text-{method}.npz"
    if not kept.exists():
        ANSWERS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            rows, results = Path(folder) / "table.parquet", Path(folder) / "results.npz"
            table.X.select(pl.all(), period=table.periods, last=table.y).write_parquet(rows)
            script = [python_of("text"), HERE / "peers" / "text.py", method, rows, results]
            script += [DATA.parent / "analyst.py", TEXTS[table.name], *map(str, checkpoints)]
            subprocess.run(script, check=True)
            kept.write_bytes(results.read_bytes())
    with np.load(kept) as results:
        seconds = np.mean([results[f"seconds {step}"] for step in checkpoints])
        run = Run([results[f"answers {step}"] for step in checkpoints], float(seconds))
        return run, float(results[f"seconds a row {checkpoints[-1]}"])


def has_classes(table):
    return table.y.dtype.kind == "i"


def replayed(table, seed):
    """Return a run, and the final model's seconds to predict a row."""
    kind = AdaptiveClassifier if has_classes(table) else AdaptiveRegressor
    ask = kind.predict_proba if has_classes(table) else kind.predict
    run = table.replay(model := kind(random_state=seed, n_jobs=1), ask)
    return run, cpu_seconds(lambda: ask(model, table.X[-TIMED_ROWS:])) / TIMED_ROWS


def accuracy(truth, proba):
    return 100 * np.mean(proba.argmax(axis=1) == truth)


def compared(table, ratios):
    """Yield a table's lines, and append its loss and the peer's to `ratios`."""
    runs, per_row = zip(*(replayed(table, seed) for seed in SEEDS), strict=True)
    theirs, their_per_row = peer(table, "lightgbm", table.checkpoints)
    name = table.name.replace("_", " ")
    title, loss, unit = (
        ("Log loss", log_loss, "nats") if has_classes(table) else ("RMSE", rmse, "error")
    )
    pair = np.mean([table.mean(loss, run) for run in runs]), table.mean(loss, theirs)
    ratios.append(pair[0] / pair[1])
    yield line(f"{title}, {name}", LIGHTGBM, *pair, unit, "within 1%", ratios[-1] <= 1.01)
    first = np.mean([loss(table.truths[0], run.answers[0]) for run in runs])
    for method, full_name in SLOW_PEERS.items():
        if (table.name, method) == TOO_SLOW:
            continue
        (answers,) = peer(table, method, table.checkpoints[:1])[0].answers
        other = loss(table.truths[0], answers)
        yield line(f"{title}, {name}, first checkpoint", full_name, first, other, unit, "", None)
    if has_classes(table):
        ours = np.mean([table.mean(accuracy, run) for run in runs])
        other = table.mean(accuracy, peer(table, "logistic", table.checkpoints)[0])
        yield line(
            f"Accuracy, {name}", "logistic regression", ours, other, "%", "higher", ours > other
        )
    cost = np.mean([run.seconds for run in runs])
    work, met = f"Cost of an update, {name}", 2 * cost <= theirs.seconds
    yield line(work, LIGHTGBM, cost, theirs.seconds, "s", "half", met)
    times = TIMED_ROWS * np.mean(per_row), TIMED_ROWS * their_per_row
    yield faster(f"Predict {TIMED_ROWS:,} rows, {name}", LIGHTGBM, *times, 3)


def write_notes(path, n_rows, n_characters):
    """Write notes of random words with Zipf's frequencies, and a label that some words shift."""
    random = np.random.default_rng(0)
    letters = random.choice(list("abcdefghiklmnoprstuw"), (50_000, 9))
    words = pl.Series(["".join(own[: random.integers(3, 10)]) for own in letters])
    chances, effects = 1 / np.arange(3, len(words) + 3), random.normal(0, 0.5, len(words))
    with path.open("wb") as file:
        for start in range(0, n_rows, size := 50_000):
            drawn = random.choice(len(words), (size, n_characters // 5), p=chances / chances.sum())
            notes = pl.DataFrame([words.gather(own).alias(str(i)) for i, own in enumerate(drawn.T)])
            amount = random.normal(size=size).round(3)
            odds = effects[drawn[:, :20]].sum(axis=1) + amount + random.logistic(size=size)
            notes.select(
                note=pl.concat_str(pl.all(), separator=" ").str.head(n_characters),
                amount=amount,
                label=pl.Series(np.where(odds > 0, "yes", "no")),
            ).write_csv(file, include_header=not start)
    return path


def memory():
    with tempfile.TemporaryDirectory() as folder:
        notes = write_notes(Path(folder) / "notes.csv", 1_000_000, 200)
        gigabytes = learn(Path(folder) / "model", notes)[1]
    work = "Memory to learn a million texts of 200 characters"
    return line(work, None, gigabytes, None, "GB", "2 GB", gigabytes <= 2)


def run():
    every, ratios = tables("text"), []
    for table in every:
        kind = AdaptiveClassifier if has_classes(table) else AdaptiveRegressor
        kind().fit(table.X[:1_200], table.y[:1_200], np.arange(1_200) // 400)  # loads the kernels
        yield from compared(table, ratios)
    ratio = geometric_mean(ratios)
    yield line("Loss as a ratio, all", LIGHTGBM, ratio, 1.0, "nats", "2% lower", ratio <= 0.98)
    yield memory()
