"""Files and the command line

Each figure is one whole `ringwise` process with its kernels cached: wall time, and the peak
resident memory that the system reports. The rows are generated: eight numbers, two categories and
three classes, in CSV. The peer of `predict` on 100 rows unpickles a scikit-learn random forest at
its defaults, trained on the same 20,000 rows, reads the file with pandas and prints its answers.
Growth is the ratio between ten times the usual input and the usual input, start-up included.
"""

import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.common import faster, line

PEER = """
import pickle, sys
import pandas as pd
with open(sys.argv[1], "rb") as file:
    forest = pickle.load(file)
print(*forest.predict(pd.read_csv(sys.argv[2])), sep="\\n")
"""
#: A child starts with its parent's peak memory, so a small process stands between.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
RINGWISE = sys.executable, "-m", "ringwise"


def generate(path, n_rows, seed=0, n_numbers=8):
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(n_numbers, n_rows)).round(3)
    shop, plan = random.integers(40, size=n_rows), random.integers(3, size=n_rows)
    signal = numbers[0] * numbers[1] + numbers[2] + plan - 1 + random.normal(0, 0.3, n_rows)
    frame = pl.DataFrame(numbers, orient="col").with_columns(
        shop="shop " + pl.Series(shop).cast(pl.String),
        plan=pl.Series(["basic", "plus", "pro"]).gather(plan),
        label=pl.Series(["low", "mid", "high"]).gather(np.digitize(signal, [-0.7, 0.7])),
    )
    frame.write_csv(path)
    return path


def measure(*command):
    """Run a process. Return its seconds and its peak gigabytes."""
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-S", "-c", METER, *map(str, command)])
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, int(output) * unit / 1e9


def learn(model, *files):
    return measure(*RINGWISE, "learn", model, *files, "--target", "label", "--seed", 0)


def start_up(folder):
    train, few = generate(folder / "train.csv", 20_000), generate(folder / "few.csv", 100, 1)
    learn(folder / "model", train, "--rows-per-batch", 5_000)
    frame = pd.read_csv(train)
    coder = make_column_transformer((OrdinalEncoder(), ["shop", "plan"]), remainder="passthrough")
    forest = make_pipeline(coder, RandomForestClassifier(random_state=0))
    forest.fit(frame.drop(columns="label"), frame["label"])
    (folder / "forest.pickle").write_bytes(pickle.dumps(forest))
    commands = [
        (*RINGWISE, "predict", folder / "model", few),
        (sys.executable, "-c", PEER, folder / "forest.pickle", few),
        (*RINGWISE, "--help"),
    ]
    rounds = [[measure(*command)[0] for command in commands] for _ in range(4)]
    ours, theirs, usage = np.median(rounds[1:], axis=0)
    yield faster("`predict` on 100 rows", "unpickled random forest", ours, theirs, 1)
    yield line("`--help`", None, usage, None, "s", "under 0.5", usage < 0.5)


def growth(work, usual, tenfold):
    for what, small, large in zip(("time", "memory"), usual, tenfold, strict=True):
        ratio = large / small
        yield line(f"{work}: {what}", None, ratio, None, "times", "at most 11", ratio <= 11)


def streaming(folder):
    usual, tenfold = (
        measure(*RINGWISE, "predict", folder / "model", generate(folder / "rows.csv", n_rows))
        for n_rows in (500_000, 5_000_000)
    )
    work = "`predict` on 5 million rows"
    yield line(work, None, tenfold[1], None, "GB", "under 1", tenfold[1] < 1)
    yield line(work, None, tenfold[0], None, "s", "", None)
    yield from growth("`predict`, 0.5 to 5 million rows", usual, tenfold)


def learning(folder):
    files = [generate(folder / f"part{seed}.csv", 500_000, seed) for seed in range(20)]
    usual, tenfold = learn(folder / "usual", *files[:2]), learn(folder / "tenfold", *files)
    work = "`learn` 10 million rows from 20 files"
    yield line(work, None, tenfold[1], None, "GB", "under 4", tenfold[1] < 4)
    yield line(work, None, tenfold[0], None, "s", "", None)
    yield from growth("`learn`, 1 to 10 million rows", usual, tenfold)


def widening(folder):
    usual, tenfold = (
        learn(folder / f"wide{width}", generate(folder / "wide.csv", 2_000, n_numbers=width))
        for width in (200, 2_000)
    )
    yield from growth("`learn` 2,000 rows, 200 to 2,000 columns", usual, tenfold)


def run():
    with tempfile.TemporaryDirectory() as name:
        for part in (start_up, streaming, learning, widening):
            yield from part(Path(name))
