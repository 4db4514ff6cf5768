"""Generated files, and the time and memory of whole processes."""

import subprocess
import sys
import time

import numpy as np
import polars as pl

#: A child starts with its parent's peak memory, so a small process stands between.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
RINGWISE = sys.executable, "-m", "ringwise"


def generate(path, n_rows, seed=0, n_numbers=8, ids=False):
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(n_numbers, n_rows)).round(3)
    shop, plan = random.integers(40, size=n_rows), random.integers(3, size=n_rows)
    signal = numbers[0] * numbers[1] + numbers[2] + plan - 1 + random.normal(0, 0.3, n_rows)
    frame = pl.DataFrame(numbers, orient="col").with_columns(
        shop="shop " + pl.Series(shop).cast(pl.String),
        plan=pl.Series(["basic", "plus", "pro"]).gather(plan),
        label=pl.Series(["low", "mid", "high"]).gather(np.digitize(signal, [-0.7, 0.7])),
    )
    if ids:
        frame = frame.with_columns(id=pl.format(f"c{seed}-{{}}", pl.int_range(n_rows)))
    frame.write_csv(path)
    return path


def measure(*command):
    """Run a process. Return its seconds and its peak gigabytes."""
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-S", "-c", METER, *map(str, command)])
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, int(output) * unit / 1e9


def learn(model, *files, program=RINGWISE):
    return measure(*program, "learn", model, *files, "--target", "label", "--seed", 0)
