"""The table that defines the format, and the keys of stored artifacts."""

from dataclasses import fields

import numpy as np
import pytest

from ringwise import ModularClassifier
from ringwise.estimators.base import model_of
from ringwise.store.format import BY_TAG, BY_TYPE, STORED_TYPES


@pytest.mark.parametrize("thing", STORED_TYPES, ids=lambda thing: thing.tag)
def test_the_table_lists_every_field_once(thing):
    assert sorted(thing.fields.split()) == sorted(field.name for field in fields(thing.kind))
    assert BY_TAG[thing.tag] is BY_TYPE[thing.kind] is thing


@pytest.mark.parametrize(
    ("expert", "key"),
    [
        ("forest", "4d1cc6f5341dd06015e28cf70b86d831"),
        ("network", "48c1d2371bd92d0b1b1f747931ab3b42"),
        ("linear", "ee62c0ca3b49f5baad4709e639b611c8"),
    ],
)
def test_the_keys_of_a_small_model_are_those_of_stored_ones(expert, key):
    X = np.arange(60.0).reshape(30, 2) % 7
    model = ModularClassifier(expert, random_state=0).fit(X, np.arange(30) % 2)
    keys = set(model_of(model).cache.artifacts)
    assert keys >= {"batch-c07201ee7b4a15281466c03d25bc496b", f"expert-{key}", f"held-out-{key}"}
