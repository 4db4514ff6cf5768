"""A concept that reverses and comes back: the default model beside two ways of retraining."""

import warnings

import numpy as np

import ringwise

random = np.random.default_rng(0)
months = {}
for month in range(1, 10):
    X = random.normal(size=(400, 6))
    reversed_now = 4 <= month <= 6
    months[f"2026-{month:02}"] = X, (X[:, 0] * X[:, 1] + X[:, 2] > 0) ^ reversed_now

# Each reversal collapses the accuracy. Here that is the point, so the warnings are not wanted.
with warnings.catch_warnings(action="ignore", category=ringwise.RingwiseWarning):
    methods = ["adaptive", "retrain-last", "retrain-all"]
    result = ringwise.backtest(months, methods=methods, n_jobs=1, random_state=0)

print(result.summary())
ringwise.report.write_report(result, "drift.html")
