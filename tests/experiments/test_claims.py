import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ringwise.experiments.claims import Interval, all_of


@given(st.integers(2, 30), st.integers(0, 1000))
def test_the_interval_is_students(n, seed):
    values = np.random.default_rng(seed).normal(size=n)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert Interval.of(values) == pytest.approx((values.mean(), *expected))


@pytest.mark.parametrize(
    ("values", "above", "within"),
    [
        ([0.5, 0.51, 0.52], "holds", "holds"),
        ([5, 5.1, 5.2], "holds", "does not hold"),
        ([-5, -5.1, -5.2], "does not hold", "does not hold"),
        ([-3, 0, 3], "unclear", "unclear"),
        ([0, 0, 0], "does not hold", "holds"),
        ([9], "unclear", "unclear"),
    ],
)
def test_verdicts(values, above, within):
    assert (Interval.of(values).above(0), Interval.of(values).within(1)) == (above, within)


def test_a_claim_needs_all_its_parts():
    assert all_of(["holds", "holds"]) == "holds"
    assert all_of(["holds", "unclear"]) == all_of([]) == "unclear"
    assert all_of(["holds", "unclear", "does not hold"]) == "does not hold"
