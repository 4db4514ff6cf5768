"""Starting

Each figure is the wall time of whole processes, on generated CSV files with eight numbers, two
categories and three classes. The models learn 20,000 rows in four batches. "Format 1" is commit
c5d5e1d, taken from this repository's history. The first run has an empty kernel cache, and nearly
all of its time is Numba's compiler; `ringwise compile` moves that to install time. Of a warm
`predict`, two thirds is importing NumPy, Numba, polars and the parser of flags. The other peer
unpickles a scikit-learn random forest at its defaults, and reads the file with pandas.
"""

import pickle
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.common import faster, in_turn, line
from benchmarks.processes import FIRST, RELEASE, generate, installed, learn, measure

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


def run():
    with tempfile.TemporaryDirectory() as name:
        folder, first, commands = Path(name), [], []
        train, few = generate(folder / "train.csv", 20_000), generate(folder / "few.csv", 100, 1)
        for commit in "HEAD", RELEASE:
            program = *installed(folder / commit, commit), "-m", "ringwise"
            model = folder / commit / "model"
            commands.append((*program, "predict", model, few))
            learning = learn(model, train, "--rows-per-batch", 5_000, program=program)
            first.append(learning[0] + measure(*commands[-1])[0])
        commands.append((sys.executable, "-c", FOREST, pickled_forest(train), few))
        commands.append((*commands[0][:-3], "--help"))
        ours, older, forest, usage = in_turn([partial(measure, *each) for each in commands], 7)
    yield faster("The first `learn` and `predict`", FIRST, *first, 3)
    yield faster("`predict` on 100 rows", FIRST, ours, older, 2)
    yield faster("`predict` on 100 rows", "unpickled random forest", ours, forest, 1)
    yield line("`--help`", None, usage, None, "s", "under 0.5", usage < 0.5)
