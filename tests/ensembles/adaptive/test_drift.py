"""How `AdaptiveClassifier` behaves as the concept and the batches change."""

import numpy as np
import polars as pl
import pytest
from samples import blobs, halves, learned
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import balanced_accuracy_score

from ringwise import AdaptiveClassifier, ModularClassifier
from ringwise.ensembles.adaptive.competence import WINDOW_ROWS
from ringwise.estimators.base import model_of
from ringwise.inspection import experts as inspection

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")


def rings(n_rows, seed, flipped=False):
    """A concept that takes many rows to learn."""
    X = np.random.default_rng(seed).uniform(-1, 1, size=(n_rows, 3))
    return X, ((np.sin(7 * np.hypot(X[:, 0], X[:, 1])) > 0) ^ flipped).astype(int)


def retrained(batches):
    X, y = (np.concatenate(parts) for parts in zip(*batches, strict=True))
    return ExtraTreesClassifier(50, random_state=0).fit(X, y)


def adaptive(batches, **settings):
    return learned(AdaptiveClassifier(random_state=0, **settings), dict(enumerate(batches)))


def test_on_stationary_data_it_keeps_up_with_retraining_on_everything():
    batches, test = [rings(150, seed) for seed in range(11)], rings(4000, 99)
    assert adaptive(batches).score(*test) > retrained(batches).score(*test) - 0.005


def test_two_batches_after_an_abrupt_change_it_is_level_with_the_last_batch():
    batches, test = [rings(300, seed, seed >= 9) for seed in range(11)], rings(4000, 99, True)
    assert adaptive(batches).score(*test) > retrained(batches[-1:]).score(*test) - 0.005


def test_a_recurring_concept_is_recognised_from_one_small_batch():
    batches = [rings(300, seed, seed >= 4) for seed in range(8)] + [rings(40, 8)]
    test = rings(2000, 99)
    assert adaptive(batches).score(*test) > retrained(batches[-1:]).score(*test) + 0.1


def test_a_class_that_was_long_absent_is_still_known():
    model = adaptive([blobs([1, 2, 3])] + [blobs([1, 2], seed=seed) for seed in range(1, 14)])
    assert model.score(*blobs([1, 2, 3], seed=99)) > 0.95


def test_a_hundred_batches_of_ten_rows():
    model = adaptive([halves(10, seed) for seed in range(100)], estimator="forest")
    assert model.score(*halves(2000, 999)) > 0.96
    assert model.n_experts_ <= 2 * np.log2(100) + 2


def test_tiny_batches_do_not_undo_large_ones():
    sizes = [5000, 5, 5, 5000, 5, 5, 5, 5, 5, 5, 5]
    model = adaptive([rings(size, seed) for seed, size in enumerate(sizes)])
    assert model.score(*rings(2000, 99)) > 0.96
    assert len(model._model.ensemble.competence.row_keys) <= sum(WINDOW_ROWS) + 100


def test_balanced_class_weights_make_a_rare_class_usable():
    def rare(n_rows, seed):
        rng = np.random.default_rng(seed)
        y = (rng.random(n_rows) < 0.02).astype(int)
        return rng.normal(size=(n_rows, 4)) + y[:, None], y

    batches, (X, y) = [rare(800, seed) for seed in range(5)], rare(10_000, 99)
    plain, balanced = (adaptive(batches, class_weight=w).predict(X) for w in (None, "balanced"))
    assert balanced_accuracy_score(y, plain) < 0.65
    assert balanced_accuracy_score(y, balanced) > 0.78


def test_auto_takes_more_neighbours_where_labels_are_noisy():
    def chosen(X, y):
        model = ModularClassifier("forest", random_state=0)
        return model.fit(X, y, batches=np.arange(len(y)) // 400).n_neighbors_

    X = np.random.default_rng(0).random((2400, 2))
    board = (np.floor(X * 14).sum(axis=1) % 2).astype(int)
    assert chosen(X, board) <= 20 < chosen(*halves(2400, 0, noise=0.3))


def test_inspection_shows_the_change():
    model = adaptive([halves(200, seed, seed >= 3) for seed in range(6)])
    weights = dict(inspection.batch_weights(model_of(model)).rows())
    assert sum(weights.values()) == pytest.approx(1)
    assert weights["3"] + weights["4"] + weights["5"] > 0.8
    newest = inspection.expert_accuracy(model_of(model)).filter(expert="5")["accuracy"].to_numpy()
    assert newest[:3].max() < 0.1 < 0.9 < newest[3:].min()
    assert inspection.class_counts(model_of(model)).filter(batch="0")["rows"].sum() == 200


def test_all_combiners_at_once_equal_each_alone():
    (X, y), queries = halves(400, 0, noise=0.3), halves(600, 1)[0]
    for combiner in ["dcs", "bod", "bks", "vote"]:
        model = ModularClassifier("forest", combiner=combiner, random_state=0)
        model.fit(X, y, batches=np.arange(400) // 100)
        answers = inspection.combiner_answers(model_of(model), queries)
        np.testing.assert_array_equal(answers.combined[combiner], model.predict(queries))


@pytest.mark.parametrize(("name", "hindsight"), [("outdoor", 0.655), ("gas-drift-8of10", 0.851)])
def test_real_streams_beat_the_best_retraining_policy(data_dir, name, hindsight):
    frame = pl.read_csv(data_dir / "streams" / f"{name}.csv.gz", infer_schema_length=None)
    X, batches = (
        frame.drop("class", "batch", strict=False),
        np.arange(len(frame)) * 30 // len(frame),
    )
    model = AdaptiveClassifier(random_state=0).fit(X, frame["class"], batches=batches)
    assert model.history_["accuracy"].mean() > hindsight
