import numpy as np
import pytest
from scipy import stats

from ringwise import InputError
from ringwise.evaluation import paired_test


def test_the_plain_test_is_scipys():
    a, b = np.random.default_rng(0).random((2, 30))
    assert paired_test(a, b, folds=10).p_plain == pytest.approx(stats.ttest_rel(a, b).pvalue)


def test_the_corrected_test_on_a_case_worked_out_on_paper():
    # Differences 1, 2, 3, 6: mean 3 and variance 14/3. Two folds make the factor 1/4 + 1.
    test = paired_test([1, 2, 3, 6], [0, 0, 0, 0], folds=2)
    assert test.difference == 3
    assert test.p_corrected == pytest.approx(2 * stats.t.sf(3 / np.sqrt(14 / 3 * 1.25), 3))


def test_repeats_alone_convince_only_the_plain_test():
    a, b = np.random.default_rng(0).normal(size=(2, 10))
    repeated = paired_test(np.tile(a, 100), np.tile(b, 100), folds=10)
    assert repeated.p_plain < 0.001 < 0.05 < repeated.p_corrected


@pytest.mark.parametrize(("b", "outcome"), [(1, "draw"), (2, "win"), (0, "loss")])
def test_constant_differences(b, outcome):
    assert paired_test([1, 1], [b, b], folds=2).outcome() == outcome


@pytest.mark.parametrize(("a", "b"), [([1], [2]), ([1, 2], [1, 2, 3]), ([1, np.nan], [1, 2])])
def test_unusable_scores_are_refused(a, b):
    with pytest.raises(InputError, match="equally many"):
        paired_test(a, b, folds=2)
