import numpy as np
import pytest

from ringwise.neural.artificial import Marginals, contrary_labels
from ringwise.tables.table import Table

nan = np.nan


def test_columns_follow_their_own_distributions_and_ignore_blanks():
    values = np.array([[8, 0, 5, nan], [12, 0, 5, nan], [nan, 0, 5, nan], [nan, 1, nan, nan]])
    values = np.vstack([values, np.full(4, nan)])
    table = Table(values, ((), ("a", "b"), (), ()))
    drawn = Marginals.fit(table).draw(50_000, np.random.default_rng(0))
    number, category, constant, blank = drawn.values.T
    assert (number.mean(), number.std()) == pytest.approx((10, 2), abs=0.03)
    assert set(category) == {0, 1}
    assert category.mean() == pytest.approx((1 + 1) / (4 + 2), abs=0.01)
    assert set(constant) == {5}
    assert np.isnan(blank).all()
    assert drawn.levels == table.levels


def test_columns_are_drawn_independently():
    table = Table.of_numbers(np.arange(100.0)[:, None] * [1, 2])
    drawn = Marginals.fit(table).draw(20_000, np.random.default_rng(0))
    assert abs(np.corrcoef(drawn.values.T)[0, 1]) < 0.03


@pytest.mark.parametrize(
    ("proba", "chances"),
    [
        ([0.5, 0.25, 0.25], [0.2, 0.4, 0.4]),
        ([0.9, 0.1], [0.1, 0.9]),
        ([0, 1, 0], [0.5, 0, 0.5]),
        ([0.99, 0.01, 0], [0, 0, 1]),
        ([1, 1e-320], [0, 1]),
        ([1], [1]),
    ],
)
def test_labels_are_drawn_by_inverse_probability(proba, chances):
    labels = contrary_labels(np.tile(proba, (20_000, 1)), np.random.default_rng(0))
    assert np.bincount(labels, minlength=len(proba)) / 20_000 == pytest.approx(chances, abs=0.012)
