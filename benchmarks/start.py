"""Starting

Each figure is the wall time of whole processes. The first run is `learn` and `predict` on the Telco
churn file, straight after `pip install`, which compiles the kernels. The other lines use generated
CSV files with eight numeric columns, two categorical ones and three classes, and a model of 20,000
rows in four batches. The peer unpickles a scikit-learn random forest with default settings, and
reads the file with pandas. Two thirds of a short `predict` is spent importing libraries.
"""

import pickle
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.common import DATA, HERE, faster, in_turn, line, seconds
from benchmarks.processes import RINGWISE, generate, learn, measure

FOREST = """
import pickle, sys
import pandas as pd
with open(sys.argv[1], "rb") as file:
    forest = pickle.load(file)
print(*forest.predict(pd.read_csv(sys.argv[2])), sep="\\n")
"""


def pickled_forest(train):
    frame = pd.read_csv(train)
    coder = make_column_transformer((OrdinalEncoder(), ["shop", "plan"]), remainder="passthrough")
    forest = make_pipeline(coder, RandomForestClassifier(random_state=0))
    forest.fit(frame.drop(columns="label"), frame["label"])
    (path := train.with_suffix(".pickle")).write_bytes(pickle.dumps(forest))
    return path


def first_run(folder):
    """Install Ringwise into `folder`, and compare its first run with its second."""
    install = sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"
    installing = seconds(lambda: subprocess.run([*install, folder, HERE.parent], check=True))
    program = "env", f"NUMBA_CACHE_DIR={folder / 'empty'}", f"PYTHONPATH={folder}", *RINGWISE
    telco = DATA / "raw" / "Telco-Customer-Churn.csv"

    def learn_and_predict(model):
        measure(*program, "learn", model, telco, "--target", "Churn", "--id", "customerID")
        measure(*program, "predict", model, telco)

    first, second = (seconds(partial(learn_and_predict, folder / name)) for name in "ab")
    yield line("`pip install`, without dependencies", None, installing, None, "s", None, None)
    met = first <= 3 * second
    yield line("The first run", "the second run", first, second, "s", "at most 3x slower", met)


def short_commands(folder):
    train, few = generate(folder / "train.csv", 20_000), generate(folder / "few.csv", 100, 1)
    learn(folder / "model", train, "--rows-per-batch", 5_000)
    commands = [
        (*RINGWISE, "predict", folder / "model", few),
        (sys.executable, "-c", FOREST, pickled_forest(train), few),
        (*RINGWISE, "--help"),
    ]
    ours, forest, usage = in_turn([partial(measure, *each) for each in commands], 7)
    yield faster("`predict` on 100 rows", "unpickled random forest", ours, forest, 1)
    yield line("`--help`", None, usage, None, "s", "under 0.5", usage < 0.5)


def run():
    for benchmark in first_run, short_commands:
        with tempfile.TemporaryDirectory() as name:
            yield from benchmark(Path(name))
