"""Each combiner against a plain reading of the paper, and on a case to check by eye."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringwise.ensembles.base import REASONS
from ringwise.ensembles.modular.combiners import COMBINERS
from ringwise.ensembles.modular.dispute import Dispute
from ringwise.ensembles.modular.validation import ValidationSet
from ringwise.tables.encodings.encoder import Encoder
from ringwise.tables.table import Table


def dispute(rows, remembered, truth, queries, answers, q, epsilon=0.001, seed=0):
    table = Table.of_numbers(np.array(rows, dtype=float))
    encoder = Encoder.fit(table, ("number",) * table.values.shape[1], "none")
    memory = ValidationSet(encoder.transform(table), np.int16(remembered), np.int16(truth), 3)
    asked = Table.of_numbers(np.array(queries, dtype=float))
    return Dispute(asked, np.int16(answers), memory, encoder, q, epsilon, seed)


def commonest(labels, among=range(3)):
    counts = Counter(labels)
    return {label for label in among if counts[label] == max(counts[other] for other in among)}


def confidences(rows, remembered, truth, x, said, q):
    near = np.argsort(np.square(rows - x).sum(axis=1), kind="stable")[:q]
    called = [near[remembered[near, expert] == answer] for expert, answer in enumerate(said)]
    return np.array(
        [np.mean(truth[n] == c) if len(n) else 0 for n, c in zip(called, said, strict=True)]
    )


def plain_answers(rows, remembered, truth, x, said, q, epsilon):
    """Return, for each combiner, the classes that it may answer."""
    sure = confidences(rows, remembered, truth, x, said, q)
    best = said[sure == sure.max()]
    dcs = {next(label for label in best[::-1] if label in commonest(best))}
    chosen = sure.max() - sure <= epsilon
    cell = truth[(remembered[:, chosen] == said[chosen]).all(axis=1)]
    bod = commonest(cell) if chosen.sum() > 1 and len(commonest(cell)) == 1 else dcs
    bks = commonest(said, among=commonest(truth[(remembered == said).all(axis=1)]))
    return {"vote": commonest(said), "bks": bks, "dcs": dcs, "bod": bod}


@given(
    st.integers(0, 2**32 - 1),
    st.integers(2, 6),
    st.integers(1, 90),
    st.sampled_from([0, 0.001, 0.3, 1]),
)
def test_combiners_follow_the_paper(seed, n_experts, q, epsilon):
    rng = np.random.default_rng(seed)
    rows, queries = rng.integers(5, size=(70, 2)), rng.integers(5, size=(25, 2))
    remembered, answers = (rng.integers(3, size=(n, n_experts)) for n in (70, 25))
    truth = rng.integers(3, size=70)
    case = dispute(rows, remembered, truth, queries, answers, q, epsilon)
    verdicts = {name: combine(case) for name, combine in COMBINERS.items()}
    for row, (x, said) in enumerate(zip(queries, answers, strict=True)):
        allowed = plain_answers(rows, remembered, truth, x, said, q, epsilon)
        assert all(verdict.winners[row] in allowed[name] for name, verdict in verdicts.items())
    for verdict in verdicts.values():
        np.testing.assert_array_equal(verdict.proba().argmax(axis=1), verdict.winners)
        np.testing.assert_allclose(verdict.proba().sum(axis=1), 1)


# Three experts say 0, 0 and 1 of a row at 0. On its two neighbours the third was right both times
# and the others once. Far away, the same three answers meant class 2 three times.
ROWS = [[0], [1], [50], [51], [52]]
REMEMBERED = [[0, 0, 1], [0, 0, 0], [0, 0, 1], [0, 0, 1], [0, 0, 1]]
TRUTH = [1, 0, 2, 2, 2]


@pytest.mark.parametrize(
    ("name", "epsilon", "proba", "deciders", "reason"),
    [
        ("vote", 0, [2 / 3, 1 / 3, 0], [1, 1, 1], "mixed"),
        ("bks", 0, [0, 1 / 4, 3 / 4], [1, 1, 1], "mixed"),
        ("dcs", 0, [1 / 3, 2 / 3, 0], [0, 0, 1], "selected"),
        ("bod", 0.4, [1 / 3, 2 / 3, 0], [0, 0, 1], "selected"),
        ("bod", 0.5, [0, 1 / 4, 3 / 4], [1, 1, 1], "tied"),
    ],
)
def test_by_eye(name, epsilon, proba, deciders, reason):
    verdict = COMBINERS[name](dispute(ROWS, REMEMBERED, TRUTH, [[0]], [[0, 0, 1]], 2, epsilon))
    assert verdict.proba()[0] == pytest.approx(proba)
    assert verdict.deciders[0].tolist() == deciders
    assert REASONS[verdict.reasons[0]] == reason


def test_a_tied_vote_is_a_fair_lot_that_belongs_to_the_row():
    def winners(queries, seed=0):
        answers = [[0, 1, 2]] * len(queries)
        return COMBINERS["vote"](dispute(ROWS, REMEMBERED, TRUTH, queries, answers, 2, 0, seed))[0]

    queries = np.arange(900)[:, None]
    assert np.bincount(winners(queries)).min() > 250
    np.testing.assert_array_equal(winners(queries[::-7]), winners(queries)[::-7])
    assert np.any(winners(queries, seed=1) != winners(queries))
