"""One small table

Mean error over the 18 small public tables, by the same two runs of 10-fold cross-validation for
all. The peers have their default settings, and get numbers with blanks filled and flagged, and
categories one-hot coded. The defaults were chosen with these tables in view.
"""

import warnings

import numpy as np
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.common import DATA, line, table
from ringwise import AdaptiveClassifier


def with_encoding(forest, X):
    text = X.select(pl.selectors.string()).columns
    coding = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text),
        remainder=SimpleImputer(add_indicator=True, keep_empty_features=True),
    )
    return make_pipeline(coding, forest(random_state=0))


def errors(X, y):
    forests = [with_encoding(kind, X) for kind in (ExtraTreesClassifier, RandomForestClassifier)]
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=2, random_state=0)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # classes of under ten
        return [
            100
            - 100 * cross_val_score(model, X, y, cv=folds, n_jobs=-1, error_score="raise").mean()
            for model in (AdaptiveClassifier(random_state=0, n_jobs=1), *forests)
        ]


def run():
    files = sorted(file for folder in ("uci", "small") for file in (DATA / folder).glob("*.csv.gz"))
    names = [f"{file.parent.name}/{file.name.removesuffix('.csv.gz')}" for file in files]
    ours, *peers = np.mean([errors(*table(name)) for name in names], axis=0)
    for peer, theirs in zip(["extra trees", "random forest"], peers, strict=True):
        met = ours <= 0.95 * theirs
        yield line(
            "Mean error", f"scikit-learn's {peer}", ours, theirs, "%", "a twentieth less", met
        )
