"""DBNNE and Weka's Decorate

Both grow up to 15 networks of 10 hidden units, with half an artificial row per real one, on the
same three folds. Weka's member is its `MultilayerPerceptron` at 100 epochs, and it makes 60
attempts. To tell the rule from the member, DBNNE is also run with Weka's network, on the first
fold. The peer needs Java and Debian's `weka` package, or `WEKA_JAR`.
"""

import os
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import MinMaxScaler

from benchmarks.common import line, numbers
from ringwise import DBNNEClassifier
from ringwise.evaluation import BaselineEnsemble

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
JAR = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
NETWORK, OPTIONS = "functions.MultilayerPerceptron", "-H 10 -N 100"
MEMBER = f"-W weka.classifiers.{NETWORK} -- {OPTIONS}"


def write_arff(path, X, y, n_classes):
    columns = "".join(f"@attribute x{column} numeric\n" for column in range(X.shape[1]))
    classes = ",".join(map(str, range(n_classes)))
    header = f"@relation fold\n{columns}@attribute class {{{classes}}}\n@data"
    np.savetxt(path, np.column_stack([X, y]), "%.17g", ",", header=header, comments="")


def weka(method, X, y, train, test):
    """Return what Weka prints for one fold, and its test error in percent."""
    with TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("train.arff", "test.arff")]
        for path, rows in zip(files, (train, test), strict=True):
            write_arff(path, X[rows], y[rows], y.max() + 1)
        name, *options = f"weka.classifiers.{method}".split()
        command = ["java", "-cp", JAR, name, "-t", files[0], "-T", files[1], *options]
        printed = subprocess.check_output(command, text=True)
    wrong = re.findall(r"Incorrectly Classified Instances\s+(\d+)", printed)[-1]
    return printed, 100 * int(wrong) / len(test)


class WekaNetwork(ClassifierMixin, BaseEstimator):
    """Weka's network as a member: trained by Weka, and run from the weights that it prints."""

    def fit(self, X, y):
        self.classes_, rows = np.unique(y), np.arange(len(y))
        self.scaler_ = MinMaxScaler((-1, 1)).fit(X)  # as Weka would, had it not been given -I
        printed, _ = weka(f"{NETWORK} {OPTIONS} -I", self.scaler_.transform(X), y, rows, rows[:1])
        weight = r"(?m)^ +(?:Threshold|Node \d+|Attrib \w+) +(\S+)$"
        units = [list(map(float, re.findall(weight, unit))) for unit in printed.split("Sigmoid")]
        outputs = 1 + len(self.classes_)
        self.layers_ = np.array(units[outputs:]), np.array(units[1:outputs])
        return self

    def predict_proba(self, X):
        values = self.scaler_.transform(X)
        for layer in self.layers_:
            values = expit(layer[:, 0] + values @ layer[:, 1:].T)
        return values / values.sum(axis=1, keepdims=True)


def with_wekas_member(name):
    X, y = numbers(f"uci/{name}")
    train, _ = next(FOLDS.split(X, y))
    return DBNNEClassifier(WekaNetwork(), n_jobs=1, random_state=0).fit(X[train], y[train])


def one_fold(X, y, train, test):
    """Return our figure and Weka's for the members kept, their error and Bagging's error."""
    dbnne = DBNNEClassifier(n_jobs=1, random_state=0)
    bagging = BaselineEnsemble(method="bagging", n_jobs=1, random_state=0)
    ours = [100 - 100 * m.fit(X[train], y[train]).score(X[test], y[test]) for m in (dbnne, bagging)]
    printed, error = weka(f"meta.Decorate -E 15 -I 60 -R 0.5 {MEMBER}", X, y, train, test)
    size = int(re.search(r"in the ensemble: (\d+)", printed)[1])
    bagged = weka(f"meta.Bagging -I 15 {MEMBER}", X, y, train, test)[1]
    return (len(dbnne.estimators_), size), (ours[0], error), (ours[1], bagged)


def run():
    for name in ("glass", "segment"):
        X, y = numbers(f"uci/{name}")
        folds = np.array([one_fold(X, y, *fold) for fold in FOLDS.split(X, y)])
        sizes, errors, bagged = folds.mean(axis=0)
        yield line(f"DBNNE's size on {name}", "Weka's Decorate", *sizes, "members", "", None)
        yield line(f"DBNNE's error on {name}", "Weka's Decorate", *errors, "%", "", None)
        yield line(f"Bagging's error on {name}", "Weka's Bagging", *bagged, "%", "", None)
    size = len(with_wekas_member(name).estimators_)
    work = f"DBNNE's size on {name} with Weka's network"
    yield line(work, "Weka's Decorate", size, folds[0, 0, 1], "members", "", None)
