"""Confidence intervals: the influences are derivatives, and the intervals cover the truth."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from ringwise.metrics import classification
from ringwise.metrics.classification import ClassPredictions
from ringwise.metrics.influence import class_estimates, regression_estimates
from ringwise.metrics.intervals import Estimate, ratio_of_shares
from ringwise.metrics.regression import EXPOSURE_METRICS, RegressionPredictions, regression_scores


def classified(rng, n_rows, n_classes=2, digits=9, weights=None):
    logits = 1.5 * rng.normal(size=(n_rows, n_classes)) - np.arange(n_classes)
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    proba = np.exp(0.7 * logits.round(digits))
    return ClassPredictions(np.arange(n_classes), truth, proba / proba.sum(1)[:, None], weights)


def counted(rng, n_rows, weights=None):
    mean = rng.gamma(2, 1, n_rows)
    truth = rng.poisson(1.1 * mean).astype(float)
    return RegressionPredictions(truth, mean, weights, np.abs(truth - mean) < 2)


def of_counts(predictions):
    return regression_estimates(predictions, EXPOSURE_METRICS)


def derivatives(scores, predictions, row):
    nudged = predictions.weights * np.where(np.arange(len(predictions)) == row, 1 + 1e-6, 1)
    before, after = scores(predictions), scores(replace(predictions, weights=nudged))
    return {n: (after[n] - before[n]) / 1e-6 for n in before if before[n] is not None}


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([(2, 1), (3, 1), (3, None)]), st.sampled_from([0, 9]))
def test_an_influence_is_the_derivative_by_a_rows_weight(seed, classes, digits):
    rng, (n_classes, positive) = np.random.default_rng(seed), classes
    weights = rng.exponential(size=80) * (rng.random(80) < 0.9)
    predictions, amounts = (
        classified(rng, 80, n_classes, digits, weights),
        counted(rng, 80, weights),
    )
    for row in range(4):
        expected = derivatives(lambda each: classification.scores(each, positive), predictions, row)
        expected |= derivatives(partial(regression_scores, metrics=EXPOSURE_METRICS), amounts, row)
        del expected["lift"]  # its influence is smoothed around the cut-off
        found = class_estimates(predictions, positive) | of_counts(amounts)
        assert {n: found[n].influence[row] for n in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("draw", "estimates"),
    [(classified, lambda each: class_estimates(each, 1)), (counted, of_counts)],
)
def test_the_intervals_of_every_metric_cover_its_true_value(draw, estimates):
    rng = np.random.default_rng(0)
    true, covered = estimates(draw(rng, 200_000)), []
    for _ in range(300):
        found = estimates(draw(rng, 600, weights=rng.uniform(0.2, 2, 600)))
        intervals = {name: each.interval() for name, each in found.items() if each}
        covered.append([low <= true[n].value <= high for n, (_, low, high) in intervals.items()])
    shares = dict(zip(intervals, np.mean(covered, axis=0), strict=True))
    assert all(0.9 <= share <= 0.995 for share in shares.values()), shares


@pytest.mark.parametrize("events", [0, 1, 17, 40])
def test_a_share_gets_wilsons_interval_whatever_the_unit_of_the_weights(events):
    found = Estimate.share(np.arange(40) < events, np.full(40, 1e-3)).interval()
    assert found[1:] == pytest.approx(binomtest(events, 40).proportion_ci(method="wilson"))


def test_the_interval_of_a_ratio_covers_the_true_ratio():
    rng, covered = np.random.default_rng(0), []
    for _ in range(500):
        shares = (Estimate.share(rng.random(150) < p, np.ones(150)).interval() for p in (0.1, 0.2))
        _, low, high = ratio_of_shares(*shares)
        covered.append(low <= 0.5 <= high)
    assert 0.92 < np.mean(covered) < 0.98


def test_a_paired_difference_of_aucs_is_delongs():
    rng = np.random.default_rng(0)
    one = classified(rng, 400)
    noisy = np.clip(one.proba[:, 1] + rng.normal(0, 0.1, 400), 0, 1).round(1)
    other = replace(one, proba=np.column_stack([1 - noisy, noisy]))
    hits = one.truth == 1
    wins = [np.sign(p[hits, 1, None] - p[~hits, 1]) / 2 for p in (one.proba, other.proba)]
    gaps = wins[0] - wins[1]
    error = np.sqrt(sum(gaps.mean(axis).var() / gaps.shape[1 - axis] for axis in (0, 1)))
    found = class_estimates(one, 1)["roc_auc"].minus(class_estimates(other, 1)["roc_auc"])
    assert found == pytest.approx(gaps.mean() + np.array([0, -1.959964, 1.959964]) * error)
