"""The papers' public data: from a folder, or through scikit-learn's downloads and cache."""

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn import datasets

from ringwise.io.options import ReadOptions
from ringwise.reading.batches import BatchReader
from ringwise.reading.frames import as_frame
from ringwise.reading.roles import FileUse

_ADULT_TEST_ROWS, _ADULT_COMPLETE_TEST_ROWS = 16_281, 15_060


class Data(NamedTuple):
    """A public data set and its labels. Categories are strings, and missing values are null."""

    X: pl.DataFrame
    y: np.ndarray


def _from_bunch(bunch: Any) -> Data:
    """Convert a scikit-learn `Bunch`. Without pandas, its categories are integer codes."""
    columns, categories = [], bunch.get("categories") or {}
    for name, values in zip(bunch.feature_names, bunch.data.T, strict=True):
        column = pl.Series(str(name), values, dtype=pl.Float64).fill_nan(None)
        if name in categories:
            column = pl.Series(column.name, categories[name]).gather(column.cast(pl.UInt32))
        columns.append(column)
    return Data(pl.DataFrame(columns), np.array(bunch.target.tolist()))


def _openml(data_id: int) -> Data:
    return _from_bunch(
        datasets.fetch_openml(data_id=data_id, as_frame=False, parser="liac-arff", n_retries=1)
    )


def _adult(rows: slice) -> Data:
    """OpenML's copy holds the test file's rows, then the training file's."""
    X, y = _openml(1590)
    if X.head(_ADULT_TEST_ROWS).drop_nulls().height != _ADULT_COMPLETE_TEST_ROWS:
        raise ValueError("its rows are not in the order of the original files")
    return Data(X[rows], y[rows])


#: For each data set, its folder under --data and how to get it otherwise.
SOURCES: dict[str, tuple[str, Callable[[], Data] | None]] = {
    "adult-train": ("paper", partial(_adult, slice(_ADULT_TEST_ROWS, None))),
    "adult-test": ("paper", partial(_adult, slice(_ADULT_TEST_ROWS))),
    "covtype": ("paper", lambda: _from_bunch(datasets.fetch_covtype(n_retries=1))),
    "breast-w": ("uci", partial(_openml, 15)),
    "glass": ("uci", partial(_openml, 41)),
    "iris": ("uci", lambda: _from_bunch(datasets.load_iris())),
    "segment": ("uci", partial(_openml, 36)),
    "ionosphere": ("uci", partial(_openml, 59)),
    "soybean": ("uci", partial(_openml, 42)),
    "house-votes-84": ("uci", partial(_openml, 56)),
    "hepatitis": ("uci", partial(_openml, 55)),
    "wdbc": ("uci", lambda: _from_bunch(datasets.load_breast_cancer())),
    "wpbc": ("uci", None),
}


def gather(names: Iterable[str], folder: Path | None) -> tuple[dict[str, Data], dict[str, str]]:
    """Return the available data sets, and a message for each of the others.

    If `folder` is given, nothing is downloaded.
    """
    found, skipped = {}, {}
    for name in names:
        place, fetch = SOURCES[name]
        file = f"{place}/{name}.csv.gz"
        data = _download(fetch) if folder is None else _read(folder / file)
        if isinstance(data, Data):
            found[name] = data
        else:
            skipped[name] = (
                f"{data} To supply it, pass --data DIR, where DIR/{file} has a header row and the "
                "labels in a column named class."
            )
    return found, skipped


def _read(path: Path) -> Data | str:
    if not path.is_file():
        return f"There is no file {path}."
    ((_, schema, batch, _),) = BatchReader(ReadOptions(), FileUse(target="class")).read([path])
    X = as_frame(batch.table, schema).cast({pl.Categorical: pl.String})
    return Data(X, batch.target.outcomes())


def _download(fetch: Callable[[], Data] | None) -> Data | str:
    if fetch is None:
        return "Ringwise knows no download for it."
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A network error occurred|Retry downloading")
            return fetch()
    except (OSError, HTTPException, ValueError) as error:
        return f"It is not in scikit-learn's cache, and the download failed ({error})."
