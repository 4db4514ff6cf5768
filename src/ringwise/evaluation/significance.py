"""Paired t-tests on cross-validation scores, and counting wins, draws and losses."""

from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import stdtr

from ringwise.exceptions import InputError
from ringwise.tables.estimator import check_number

LEVEL = 0.05

Outcome = Literal["win", "draw", "loss"]


class PairedTest(NamedTuple):
    """The result of `paired_test`.

    Attributes
    ----------
    difference : float
        The mean of `a - b`.
    p_plain, p_corrected : float
        The two-tailed p-values of the plain and of the corrected resampled t-test.
    """

    difference: float
    p_plain: float
    p_corrected: float

    def outcome(self, *, corrected: bool = True) -> Outcome:
        """Return the outcome for `a` at the 5% level, where lower scores are better.

        Parameters
        ----------
        corrected : bool, default=True
            Whether to use `p_corrected` instead of `p_plain`.

        Returns
        -------
        {"win", "draw", "loss"}
        """
        if (self.p_corrected if corrected else self.p_plain) >= LEVEL:
            return "draw"
        return "win" if self.difference < 0 else "loss"


def paired_test(a: Any, b: Any, *, folds: int) -> PairedTest:
    """Test whether two methods' scores on the same folds differ.

    The plain t-test treats the scores as independent. They are not, since the folds share rows,
    so with enough repeats it finds any difference significant. The corrected resampled test widens
    the variance of the mean from 1 / n to 1 / n + 1 / (folds - 1) times that of the differences.

    Parameters
    ----------
    a, b : array of shape (n,)
        One score per fold and repeat, in the same order.
    folds : int
        The number of folds in one repeat.

    Returns
    -------
    PairedTest
        A named tuple of `difference`, `p_plain` and `p_corrected`.

    References
    ----------
    Nadeau and Bengio, "Inference for the Generalization Error", Machine Learning 52, 2003.

    Examples
    --------
    >>> test = paired_test([0.10, 0.13] * 20, [0.12, 0.125] * 20, folds=10)
    >>> test.outcome(corrected=False), test.outcome()
    ('win', 'draw')
    """
    check_number("folds", folds, 2, whole=True)
    a, b = np.asarray(a, dtype=np.float64), np.asarray(b, dtype=np.float64)
    if a.shape != b.shape or a.size < 2 or not np.isfinite([a, b]).all():
        raise InputError("a and b must hold equally many finite scores, and at least two.")
    differences = (a - b).ravel()
    n, mean, variance = len(differences), float(differences.mean()), differences.var(ddof=1)

    def p_value(factor: float) -> float:
        if variance == 0:
            return float(mean == 0)
        return float(2 * stdtr(n - 1, -abs(mean) / np.sqrt(variance * factor)))

    return PairedTest(mean, p_value(1 / n), p_value(1 / n + 1 / (folds - 1)))
