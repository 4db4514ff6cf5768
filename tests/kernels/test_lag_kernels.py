"""The lag kernels against plain NumPy."""

import numpy as np
import pytest

from ringwise.kernels.lags import column_features, entity_features

TIME, SEASON = 14, 12
#: The states below know some of these keys. The largest tests that keys compare as unsigned.
KEYS = np.array([0, 1, 2, 3, 5, 8, 13, 21, 2**63, 2**64 - 1], np.uint64)


def random_state(random, n_values, n_entities):
    """Return sorted keys, and their values followed by a blank row for unknown entities."""
    keys = np.sort(random.choice(KEYS, n_entities, replace=False))
    values = random.choice([np.nan, -1, 0, 0.01, 1, 2, 30], (n_entities + 1, 2 + n_values))
    values[:, 0], values[-1] = random.integers(1, 4, n_entities + 1), np.nan
    return keys, values.astype(np.float32)


def looked_up(state, keys):
    places = {key: place for place, key in enumerate(state[0].tolist())}
    return state[1][[places.get(key, -1) for key in keys.tolist()]]


@pytest.mark.parametrize(("n_outcomes", "n_entities"), [(1, 0), (1, 10), (3, 7)])
def test_entity_features_equal_plain_numpy(n_outcomes, n_entities):
    random = np.random.default_rng(0)
    keys = random.choice(KEYS, 50)
    states = tuple(random_state(random, 3 * n_outcomes, n_entities) for _ in range(4))
    found = np.full((50, 6 * n_outcomes + 4), 7, np.float32)
    entity_features(keys, states, TIME, SEASON, found, 1)

    own, known, then, known_then = (looked_up(state, keys) for state in states)
    last, recent, long_term = np.split(known[:, 2:], 3, axis=1)
    recent_then = np.split(known_then[:, 2:], 3, axis=1)[1]
    year_before = np.where(then[:, :1] == TIME - SEASON, then[:, 2 : 2 + n_outcomes], np.nan)
    are_positive = (recent > 0) & (recent_then > 0)
    growth = np.divide(recent, recent_then, out=np.ones_like(recent), where=are_positive)
    seasonal = year_before * growth.clip(max=10)
    outcomes = last, recent, long_term, last - recent, year_before, seasonal
    untouched = np.full(50, 7)
    expected = np.column_stack([untouched, *outcomes, TIME - own[:, 0], own[:, 1], untouched])
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize(("n_numbers", "n_categories"), [(0, 2), (2, 0), (3, 2)])
def test_column_features_equal_plain_numpy(n_numbers, n_categories):
    random, n_series = np.random.default_rng(0), n_numbers + n_categories
    keys, state = random.choice(KEYS, 50), random_state(random, 2 * n_series, 7)
    series = random.choice([np.nan, 0, 1, 2], (50, n_series)).astype(np.float32)
    found = np.full((50, 4 * n_numbers + n_categories + 2), 7, np.float32)
    column_features(keys, series, state, n_numbers, found, 1)

    last, mean = np.split(looked_up(state, keys)[:, 2:], 2, axis=1)
    numbers = [each[:, :n_numbers] for each in (last, mean, series - last, series - mean)]
    has_changed = np.abs(np.sign(series - last))[:, n_numbers:]
    untouched = np.full(50, 7)
    expected = np.column_stack([untouched, *numbers, has_changed, untouched])
    np.testing.assert_array_equal(found, expected)
