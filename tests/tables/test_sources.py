"""Containers whose conversion to NumPy would lose missing values or digits."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from ringwise import AdaptiveClassifier

LABELS = np.array(["a", "b", "c"] * 20)
WORDS, NUMBERS = ["gold", "free", None] * 20, [1, 2, None] * 20
MASK = LABELS == "c"
DICTIONARY = pa.array(WORDS).dictionary_encode()


def masked(values, dtype):
    return np.ma.array([value or values[0] for value in values], dtype, mask=MASK)


TABLES = {
    "arrow dictionary": (WORDS, pa.table({"x": DICTIONARY})),
    "arrow dictionary in a dict": (WORDS, {"x": DICTIONARY}),
    "masked floats": (NUMBERS, masked(NUMBERS, float)[:, None]),
    "masked integers": (NUMBERS, masked(NUMBERS, int)[:, None]),
    "masked text": (WORDS, masked(WORDS, str)[:, None]),
    "masked column in a dict": (NUMBERS, {"x": masked(NUMBERS, int)}),
    "int128": (NUMBERS, pl.DataFrame({"x": NUMBERS}, {"x": pl.Int128})),
    "int128 in a dict": (NUMBERS, {"x": pl.Series(NUMBERS, dtype=pl.Int128)}),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(("values", "table"), TABLES.values(), ids=TABLES)
def test_missing_values_stay_missing(values, table):
    model = AdaptiveClassifier("forest", random_state=0, n_jobs=1).fit({"x": values}, LABELS)
    assert model.predict(table).tolist() == LABELS.tolist()


def test_128_bit_codes_keep_their_digits():
    table = pl.DataFrame({"x": [2**100 + row % 3 for row in range(60)]}, {"x": pl.Int128})
    model = AdaptiveClassifier("forest", categorical_features=["x"], random_state=0, n_jobs=1)
    assert model.fit(table, LABELS).predict(table).tolist() == LABELS.tolist()
