"""Weights for rows."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from ringwise import (
    AdaptiveClassifier,
    AdaptiveRegressor,
    InputError,
    ModularClassifier,
    load,
    save,
)


def rare(seed, n_rows):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, (rng.random(n_rows) < expit(X[:, 0] - 3)).astype(int)


def thinned(seed, n_rows):
    """Leave out nine tenths of the negatives, and weigh the rest by ten."""
    X, y = rare(seed, n_rows)
    kept = (y == 1) | (np.arange(n_rows) % 10 == 0)
    return X[kept], y[kept], np.where(y[kept] == 1, 1, 10)


@pytest.mark.parametrize(("expert", "n_rows"), [(None, 4_000), (None, 16_000), ("linear", 4_000)])
def test_thinned_negatives_with_weights_give_the_full_tables_mean(expert, n_rows):
    model = AdaptiveClassifier(expert, random_state=0)
    for seed in range(2):
        X, y, weights = thinned(seed, n_rows)
        before = seed and log_loss(y, model.predict_proba(X), sample_weight=weights)
        model.partial_fit(X, y, sample_weight=weights)
    X, y = rare(9, 20_000)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.15)
    assert model.history_["log_loss"][1] == pytest.approx(before)


@pytest.mark.parametrize("expert", ["forest", "network"])
def test_noise_does_not_pull_a_corrected_experts_mean_down(expert):
    X, y, weights = thinned(0, 10_000)
    noise = np.random.default_rng(1).normal(size=(len(y) + 5_000, 12))
    model = AdaptiveClassifier(expert, random_state=0)
    model.fit(np.hstack([X, noise[5_000:]]), y, sample_weight=weights)
    proba = model.predict_proba(np.hstack([rare(9, 5_000)[0], noise[:5_000]]))
    assert proba[:, 1].mean() == pytest.approx(np.average(y, weights=weights), rel=0.1)


def test_which_class_is_rare_goes_by_weight(tmp_path):
    X, y, weights = thinned(0, 3_000)
    y[np.flatnonzero(y == 0)[:100]] = 1
    weights = np.where(y == 1, 1, 10)
    assert y.mean() > 0.5
    save(AdaptiveClassifier("linear").fit(X, y, sample_weight=weights), tmp_path)
    model = load(tmp_path)
    assert model.reasons(X[:1]).equals(model.reasons(X[:1], of=1))
    assert np.mean(model.predict(X)) < 0.3
    balanced = model.set_params(class_weight="balanced").rebuild()
    assert np.mean(balanced.predict(X)) > 0.35


@pytest.mark.parametrize("kind", [AdaptiveClassifier, AdaptiveRegressor])
def test_heavy_rows_overrule_light_ones(kind):
    X = np.random.default_rng(0).normal(size=(900, 2))
    heavy = np.arange(900) % 3 == 0
    y = ((X[:, 0] > 0) == heavy).astype(int)
    model = kind(random_state=0).fit(X, y, sample_weight=np.where(heavy, 1.5, 0.05))
    assert np.mean(model.predict(X).round() == (X[:, 0] > 0)) > 0.85


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, -2, 1], "negative in row 2"),
        ([1, np.inf, 1, 1], "infinite in row 1"),
        ([0] * 4, "zero in every row"),
        ([1, 2], "4 rows"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        AdaptiveClassifier().fit(np.eye(4), [0, 1, 0, 1], sample_weight=weights)


def test_the_modular_model_refuses_weights():
    with pytest.raises(InputError, match="takes no weights"):
        ModularClassifier().partial_fit(np.eye(4), [0, 1, 0, 1], sample_weight=[1, 2, 1, 2])


@pytest.mark.parametrize("expert", ["forest", "network"])
def test_row_keys_and_experts_do_not_depend_on_a_constant_weight(expert):
    X, y = rare(0, 300)
    plain, doubled = (
        AdaptiveClassifier(expert, random_state=0).fit(X, y, sample_weight=weight)
        for weight in (None, 2.0)
    )
    np.testing.assert_allclose(doubled.predict_proba(X), plain.predict_proba(X), atol=1e-6)
