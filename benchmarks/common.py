"""Data, clocks and peers for all benchmarks."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("RINGWISE_DATA", HERE.parents[1] / "shared" / "data"))

#: Each gets its own environment: DESlib needs an older scikit-learn, and CapyMOA an older pandas.
ENVIRONMENTS = {
    "deslib": ["deslib==0.3.7", "scikit-learn==1.6.1"],
    "streams": ["river==0.27.0", "capymoa==0.15.1", "lightgbm==4.7.0"],
    "text": ["lightgbm==4.7.0", "catboost==1.2.10", "skrub==0.11.0", "pyarrow==27.0.0"],
    "tuned": [
        "lightgbm==4.7.0",
        "catboost==1.2.10",
        "mapie==1.6.0",
        "pandas==3.1.2",
        "pyarrow==27.0.0",
    ],
}


def table(name):
    """Read a data set, such as "streams/rialto", as a frame and its labels."""
    frame = pl.read_csv(DATA / f"{name}.csv.gz", infer_schema_length=None)
    return frame.drop("class", "batch", strict=False), frame["class"].to_numpy()


def numbers(name):
    """Read a data set of numbers as a matrix and class codes."""
    X, y = table(name)
    return X.cast(pl.Float64).to_numpy(order="c"), np.unique(y, return_inverse=True)[1]


def seconds(work, rounds=1):
    """Return the median wall time of some rounds."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def in_turn(works, rounds):
    """Return each one's median time. They alternate, so that a slow spell hits all alike."""
    return np.median([[seconds(work) for work in works] for _ in range(rounds)], axis=0)


def line(work, peer, ours, theirs, unit, target, met):
    """Make one line of results. The target and whether it is `met` are printed, and stay out of
    the manual. `met` is None where there is no target.
    """
    figures = {"ours": float(ours), "theirs": None if theirs is None else float(theirs)}
    verdict = None if met is None else bool(met)
    return {"work": work, "peer": peer, **figures, "unit": unit, "target": target, "met": verdict}


def faster(work, peer, ours, theirs, times):
    """Make the line for a target of so many `times` faster."""
    target = "faster" if times == 1 else f"{times}x faster"
    return line(work, peer, ours, theirs, "s", target, theirs >= times * ours)


def python_of(environment):
    """Install a peer's environment if need be, and return its Python."""
    folder, packages = HERE / ".peers" / environment, ENVIRONMENTS[environment]
    python, receipt = folder / "bin" / "python", folder / "installed.json"
    if not receipt.exists() or json.loads(receipt.read_text()) != packages:
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        receipt.write_text(json.dumps(packages))
    return python


def run_peer(environment, script, *arguments, **arrays):
    """Run a script in `peers/` on some arrays, and return the JSON on its last line of output."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(data := Path(folder) / "data.npz", **arrays)
        command = [python_of(environment), HERE / "peers" / script, data, *map(str, arguments)]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def replay(model, X, y, n_batches):
    """Predict each batch, then learn it. Return the accuracy on all but the first, and the time."""
    scores, start = [], time.perf_counter()
    for number, rows in enumerate(np.array_split(np.arange(len(y)), n_batches)):
        if number:
            scores.append(np.mean(model.predict(X[rows]) == y[rows]))
        model.partial_fit(X[rows], y[rows])
    return 100 * np.array(scores), time.perf_counter() - start
