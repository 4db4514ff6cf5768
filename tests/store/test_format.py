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
        ("forest", "3157db139b8aba6eeaf33e44bbb91f2e"),
        ("network", "e1998bf6895dc38b20b280c9ab1cd780"),
        ("linear", "5a8851bef8eb132f2ea7621b9e354fad"),
    ],
)
def test_the_keys_of_a_small_model_are_those_of_stored_ones(expert, key):
    X = np.arange(60.0).reshape(30, 2) % 7
    model = ModularClassifier(expert, random_state=0).fit(X, np.arange(30) % 2)
    keys = set(model_of(model).cache.artifacts)
    assert keys >= {"batch-17cb4c3d59f45a314f5be2539c7deaf8", f"expert-{key}", f"held-out-{key}"}
