"""Long histories and large files

Each figure is one whole `ringwise` process with its kernels cached: wall time, and the peak
resident memory that the system reports. The rows are generated: eight numbers, two categories and
three classes, in CSV. The long history has batches of 500 rows, and `learn` is the mean of enough
further batches to take in one retraining of the long-run expert for each that it is due. The large
files have 300,000 rows each and an id column; the erased id is in the first.
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import line
from benchmarks.processes import RINGWISE, generate, learn, measure

FEW, MANY = 41, 409


def at_most(work, usual, tenfold, most):
    ratio = tenfold / usual
    return line(work, None, ratio, None, "times", f"at most {most}", ratio <= most)


def commands_after(folder, files, n_batches):
    """Return the seconds of one more `learn`, of `predict` and of `show`, and the folder's size."""
    model, more = folder / f"after{n_batches}", round(0.072 * n_batches)
    learn(model, *files[:n_batches])
    size = sum(file.stat().st_size for file in model.rglob("*") if file.is_file())
    asking = [
        np.median([measure(*RINGWISE, *command)[0] for _ in range(5)])
        for command in (("predict", model, files[0]), ("show", model))
    ]
    return np.mean([learn(model, file)[0] for file in files[n_batches:][:more]]), *asking, size


def history(folder):
    files = [generate(folder / f"{seed:03}.csv", 500, seed) for seed in range(MANY + 30)]
    *few, small = commands_after(folder, files, FEW)
    *many, large = commands_after(folder, files, MANY)
    for command, usual, tenfold in zip(("learn", "predict", "show"), few, many, strict=True):
        work, peer = f"`{command}` after {MANY} batches", f"itself after {FEW}"
        yield line(work, peer, tenfold, usual, "s", "at most 1.5x", tenfold <= 1.5 * usual)
    yield line("The folder", peer, large / 1e6, small / 1e6, "MB", "", None)


def streaming(folder):
    usual, tenfold = (
        measure(*RINGWISE, "predict", folder / f"after{FEW}", generate(folder / "rows.csv", n_rows))
        for n_rows in (500_000, 5_000_000)
    )
    work = "`predict` on 5 million rows"
    yield line(work, None, tenfold[1], None, "GB", "under 1", tenfold[1] < 1)
    yield line(work, None, tenfold[0], None, "s", "", None)
    yield at_most("`predict`, 0.5 to 5 million rows: time", usual[0], tenfold[0], 11)


def widening(folder):
    usual, tenfold = (
        learn(folder / f"wide{width}", generate(folder / "wide.csv", 2_000, n_numbers=width))
        for width in (200, 2_000)
    )
    for what, small, large in zip(("time", "memory"), usual, tenfold, strict=True):
        yield at_most(f"`learn` 2,000 rows, 200 to 2,000 columns: {what}", small, large, 11)


def large_files(folder):
    files = [generate(folder / f"part{seed}.csv", 300_000, seed, ids=True) for seed in range(10)]
    (ids := folder / "ids.txt").write_text("c0-7\n")
    learning = learn(folder / "large", *files, "--id", "id")
    erasing = measure(*RINGWISE, "forget", folder / "large", "--ids", ids)
    for work, (time, memory) in {
        "`learn` 3 million rows from 10 files": learning,
        "Erase one id from those": erasing,
    }.items():
        yield line(work, None, time, None, "s", "", None)
        yield line(work, None, memory, None, "GB", "under 1.5", memory < 1.5)


def run():
    with tempfile.TemporaryDirectory() as name:
        for part in (history, streaming, widening, large_files):
            yield from part(Path(name))
