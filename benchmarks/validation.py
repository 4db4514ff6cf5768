"""Monotone constraints and exposure, against tuned LightGBM with the same constraints

This follows [the protocol](#the-protocol), with one seed.
The constraints are those that a domain expert would name, and `benchmarks/validation.py` lists
them. They were chosen before any result was seen.

On the motor claims, LightGBM has the Poisson objective and the logarithm of the exposure as an
offset. A total is the sum of the predictions at all checkpoints. The last lines take 20,000 of the
policies at a time, in four batches, and predict the others. Ringwise then gets no exposure column,
but the claim rate as its target and the exposure as its sample weight.
"""

from dataclasses import replace

import numpy as np
from sklearn.metrics import mean_poisson_deviance

from benchmarks.amounts import rmse
from benchmarks.common import DATA, line
from benchmarks.protocol import Dated, geometric_mean, log_loss
from ringwise import AdaptiveClassifier, AdaptiveRegressor

PEER = "tuned LightGBM"
#: For each table, the increasing columns and the decreasing ones.
CONSTRAINTS = {
    "dated/bank_marketing": ("previous", "campaign euribor3m nr.employed"),
    "dated/diabetes_readmission": (
        "number_inpatient number_emergency number_diagnoses time_in_hospital",
        "",
    ),
    "dated/hotel_cancellations": (
        "lead_time previous_cancellations",
        "total_of_special_requests previous_bookings_not_canceled",
    ),
    "dated/rain_australia": ("Humidity3pm Cloud3pm Rainfall WindGustSpeed", "Sunshine Pressure3pm"),
    "dated-numeric/king_county_houses": ("sqft_living grade condition view waterfront", ""),
    "dated-numeric/bike_sharing": ("", "weathersit windspeed"),
}
SAMPLE_ROWS, SAMPLE_BATCHES = 20_000, 4


def read(name):
    return Dated.read(DATA / f"{name}.csv.gz")


def constrained_peer(table, method, signs):
    marked = table.X.rename({name: name + "-+"[sign > 0] for name, sign in signs.items()})
    name = "".join([table.name, *(column for column in marked.columns if column[-1] in "+-")])
    return replace(table, name=name, X=marked).peer(method, "constrained.py")


def monotone(name):
    """Return our loss on a table and LightGBM's."""
    table, (increasing, decreasing) = read(name), map(str.split, CONSTRAINTS[name])
    signs = dict.fromkeys(increasing, 1) | dict.fromkeys(decreasing, -1)
    kind, ask, loss = AdaptiveClassifier, AdaptiveClassifier.predict_proba, log_loss
    if table.y.dtype.kind == "f":
        kind, ask, loss = AdaptiveRegressor, AdaptiveRegressor.predict, rmse
    ours = table.replay(kind(monotonic_cst=signs, random_state=0, n_jobs=1), ask)
    return [table.mean(loss, run) for run in (ours, constrained_peer(table, "monotone", signs))]


def exposure(table, signs):
    model = AdaptiveRegressor(
        monotonic_cst=signs, exposure_column="exposure", random_state=0, n_jobs=1
    )
    runs = table.replay(model, AdaptiveRegressor.predict), constrained_peer(table, "poisson", signs)
    name = "motor claims" + ", increasing in bm" * bool(signs)
    ours, theirs = (table.mean(mean_poisson_deviance, run) for run in runs)
    yield line(f"Poisson deviance, {name}", PEER, ours, theirs, "nats", "no higher", ours <= theirs)
    ours, theirs = (np.concatenate(run.answers).sum() for run in runs)
    is_near = abs(ours / theirs - 1) <= 0.015
    yield line(f"Total, {name}", PEER, ours, theirs, "claims", "within 1.5%", is_near)


def rates(table):
    """Return actual over expected for us and for LightGBM, as means over disjoint samples."""
    years, ratios = table.X["exposure"].to_numpy(), []
    for start in range(0, len(years), SAMPLE_ROWS):
        order = np.roll(np.arange(len(years)), -start)
        periods = np.minimum(np.arange(len(years)) * SAMPLE_BATCHES // SAMPLE_ROWS, SAMPLE_BATCHES)
        sample = _Sample(f"{table.name}-from-{start}", table.X[order], table.y[order], periods)
        X, y, weights = sample.X.drop("exposure"), sample.y, years[order]
        past, rest = slice(SAMPLE_ROWS), slice(SAMPLE_ROWS, None)
        model = AdaptiveRegressor(random_state=0, n_jobs=1)
        model.fit(X[past], (y / weights)[past], periods[past], sample_weight=weights[past])
        (theirs,) = constrained_peer(sample, "poisson", {}).answers
        expected = np.sum(model.predict(X[rest]) * weights[rest]), theirs.sum()
        ratios.append(y[rest].sum() / np.array(expected))
    return 100 * np.array(ratios)


class _Sample(Dated):
    """A table whose last period is its only checkpoint."""

    checkpoints = (SAMPLE_BATCHES,)


def run():
    losses = []
    for name in CONSTRAINTS:
        losses.append(pair := monotone(name))
        loss, unit = ("RMSE", "error") if "numeric" in name else ("Log loss", "nats")
        title = name.partition("/")[2].replace("_", " ")
        yield line(f"{loss}, {title}", PEER, *pair, unit, "no higher", pair[0] <= pair[1])
    ratio = geometric_mean([ours / theirs for ours, theirs in losses])
    yield line(
        "Loss as a share of LightGBM's, all", None, 100 * ratio, None, "%", "100", ratio <= 1
    )
    table = read("insurance/motor_claims")
    for signs in ({}, {"bm": 1}):
        yield from exposure(table, signs)
    ratios = rates(table)
    ours, theirs = ratios.mean(axis=0)
    work, is_near = "Actual over expected, rates with weights", abs(ours - theirs) <= 1.5
    yield line(f"{work}, mean", PEER, ours, theirs, "%", "within 1.5 points", is_near)
    ours, theirs = np.abs(ratios - 100).max(axis=0)
    yield line(f"{work}, largest miss", PEER, ours, theirs, "%", "", None)
