import re
from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ringwise.kernels.ridge import ridge_epoch, sparse_product
from ringwise.kernels.text import hash_ngrams, index_vocabulary, tf_idf

MASK = 2**64 - 1
SPACES = "\x00-\x20\x7f-\xa0\u2000-\u200f\u2028\u2029\u3000\ufeff"
SYMBOLS = (
    "!-/:-`{-~\xa1-\xbf\u060c\u061b\u061f\u06d4\u0964\u0965\u2010-\u2bff\u2e00-\u9fff\uac00-\ud7af"
    "\U0001f000-\U0010ffff"
)
TOKEN = re.compile(f"(?![{SPACES}])(?:[{SYMBOLS}]|[^{SPACES}{SYMBOLS}]+)")


def scrambled(bits):
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & MASK
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & MASK
    return bits ^ bits >> 31


def fnv(text, bits):
    for character in text:
        bits = (bits ^ ord(character)) * 0x100000001B3 & MASK
    return bits


def plain_hashes(text):
    tokens = TOKEN.findall(text)
    singles = [fnv(token, 0xCBF29CE484222325) for token in tokens]
    pairs = [scrambled(a) + b & MASK for a, b in pairwise(singles)]
    runs = [f" {token} "[at : at + 4] for token in tokens for at in range(len(token) - 1)]
    tagged = [(bits, 2) for bits in singles + pairs]
    tagged += [(fnv(run, 0x84222325CBF29CE4), 3) for run in runs]
    return sorted({scrambled(bits) >> 32 & ~3 | tag for bits, tag in tagged})


def hashed(texts):
    codes = np.frombuffer("".join(texts).encode("utf-32-le"), "<u4")
    return hash_ngrams(codes, np.cumsum([0, *map(len, texts)]))


def dense(starts, columns, values, width):
    matrix = np.zeros((len(starts) - 1, width), np.float32)
    matrix[np.repeat(np.arange(len(matrix)), np.diff(starts)), columns] = values
    return matrix


def random_sparse(random, n_rows, width):
    matrix = (random.normal(size=(n_rows, width)) * (random.random((n_rows, width)) < 0.3)) / 2
    rows, columns = np.nonzero(matrix)
    starts = np.searchsorted(rows, np.arange(n_rows + 1))
    return matrix, (starts, columns.astype(np.uint32), matrix[rows, columns].astype(np.float32))


@settings(max_examples=150)
@given(st.lists(st.text() | st.text("ab .é中文한\n"), min_size=1, max_size=5))
def test_ngrams_equal_those_of_plain_python(texts):
    hashes, bounds = hashed(texts)
    found = [sorted(part.tolist()) for part in np.split(hashes, bounds[1:-1])]
    assert found == list(map(plain_hashes, texts))


def test_the_hashes_that_stored_models_hold_do_not_change():
    pinned = [2881838386, 4008110255, 4066871367, 845488130, 4023481018]
    assert hashed(["cat 猫"])[0].tolist() == pinned


def test_tf_idf_equals_a_dense_computation():
    texts = ["the pump leaks", "", "zzz", "the belt leaks and the pump is hot"]
    vocabulary = np.array(plain_hashes("the pump is hot"), np.uint32)
    idf = np.linspace(1, 3, len(vocabulary), dtype=np.float32)
    expected = np.array([np.isin(vocabulary, plain_hashes(text)) * idf for text in texts])
    expected /= np.sqrt(np.square(expected).sum(axis=1, keepdims=True) + 2.0)
    found = tf_idf(*hashed(texts), index_vocabulary(vocabulary), idf, 2.0)
    np.testing.assert_allclose(dense(*found, len(idf)), expected, rtol=1e-5)


def test_ridge_epochs_converge_to_the_exact_solution_of_each_fold():
    random = np.random.default_rng(0)
    matrix, sparse = random_sparse(random, 60, 9)
    targets, folds = random.normal(size=(60, 7)).astype(np.float32), np.arange(60) % 3
    weights = (random.random(60) * (np.arange(60) > 5)).astype(np.float32)
    duals, coefficients = np.zeros((60, 3, 7), np.float32), np.zeros((9, 32), np.float32)
    for _ in range(40):
        order = random.permutation(60).astype(np.uint32)
        ridge_epoch(*sparse, order, targets, weights, folds, duals, coefficients)
    for fold in range(3):
        weighted = matrix.T * (weights * (folds != fold))
        exact = np.linalg.solve(weighted @ matrix + np.eye(9), weighted @ targets)
        np.testing.assert_allclose(coefficients[:, 7 * fold : 7 * fold + 7], exact, atol=1e-4)


def test_each_row_is_multiplied_by_its_own_columns():
    random = np.random.default_rng(1)
    matrix, sparse = random_sparse(random, 20, 9)
    coefficients, firsts = random.normal(size=(9, 6)).astype(np.float32), np.arange(20) % 3 * 2
    expected = np.take_along_axis(matrix @ coefficients, firsts[:, None] + [0, 1], axis=1)
    np.testing.assert_allclose(
        sparse_product(*sparse, coefficients, firsts, 2), expected, atol=1e-5
    )
