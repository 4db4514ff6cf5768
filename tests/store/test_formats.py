"""Models stored by every release still open, answer as they did, and learn on.

Each folder `format-N` holds the models of `RECIPES` with their answers. This file, run as a script,
writes the folder for a new format. An existing one is never written again.
"""

import json
import shutil
import warnings
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import halves
from sklearn.tree import DecisionTreeClassifier

import ringwise
from ringwise.cli.app import main
from ringwise.store.folder import FORMAT

HERE = Path(__file__).parent
FOLDERS = sorted(HERE.glob("format-*"))
#: As the release with format 2 gave them.
FINGERPRINTS = json.loads((HERE / "fingerprints.json").read_text())


def rows(seed, n_rows=16):
    random = np.random.default_rng(seed)
    high = np.arange(n_rows) % 2
    bill = np.where(np.arange(n_rows) == 3, np.nan, 5 * high + random.normal(size=n_rows))
    X = pl.DataFrame({"bill": bill.round(2), "plan": random.choice(["basic", "plüs"], n_rows)})
    return X, np.array(["stays", "leaves"])[high]


def in_batches(model, n_batches=2):
    for number in range(n_batches):
        model.partial_fit(*rows(number), batch=f"batch {number}")
    return model


def with_a_gap_and_a_late_class(model):
    in_batches(model, 3).partial_fit(rows(9, 1)[0], ["pauses"], batch="late")
    return model.forget("batch 1")


RECIPES = {
    "adaptive": lambda: in_batches(ringwise.AdaptiveClassifier(class_weight={"leaves": 2})),
    "modular-svm": lambda: with_a_gap_and_a_late_class(ringwise.ModularClassifier(combiner="bod")),
    "modular-tree": lambda: in_batches(
        ringwise.ModularClassifier(DecisionTreeClassifier(max_depth=2), max_batches=2), 3
    ),
    "dbnne": lambda: ringwise.DBNNEClassifier(n_estimators=3).fit(*rows(0)),
    "network": lambda: ringwise.NetworkClassifier().fit(*rows(0)),
}


def long_run(kind):
    """With ids, weights, dates and a pending batch. The classifier has a long-run expert."""
    model = kind(id_column="id", max_rows=1_000)
    for number, n_rows in enumerate([1_000 if kind is ringwise.AdaptiveClassifier else 80, 20]):
        X, y = dated_rows(number, n_rows)
        y = X["calls"] * 1.5 + (y == "leaves") if kind is ringwise.AdaptiveRegressor else y
        model.partial_fit(X, None if number else y, sample_weight=1 + np.arange(n_rows) % 2)
    return model


def dated_rows(seed, n_rows):
    X, y = rows(seed, n_rows)
    numbers = np.arange(n_rows)
    days = np.datetime64("2026-01-01") + numbers % 30
    return X.with_columns(id=numbers + 1_000 * seed, day=days, calls=numbers % 7), y


def outputs(model):
    X = dated_rows(7, 6)[0]
    if isinstance(model, ringwise.AdaptiveRegressor):
        return np.column_stack([model.predict(X), model.predict_interval(X)])
    return model.predict_proba(X)


#: These are in the folders from format 2 on.
LONG_RUN = {"classes": ringwise.AdaptiveClassifier, "amounts": ringwise.AdaptiveRegressor}


def shop_rows(month):
    random, shops = np.random.default_rng(month), np.arange(24)
    X = pl.DataFrame({"shop": shops + 100, "days": 1 + shops % 3, "price": random.normal(size=24)})
    notes = random.choice(["the door was shut all week", "a queue down the street"], 24)
    return X.with_columns(note=notes), X["days"] * (shops + 5 * (notes < "b") - X["price"] + 3)


def with_everything():
    """A regressor with an entity, a horizon, text, a monotone constraint and an exposure."""
    model = ringwise.AdaptiveRegressor(
        id_column="shop",
        entity_columns=["shop"],
        horizon=2,
        text_features=["note"],
        monotonic_cst={"price": -1},
        exposure_column="days",
        random_state=0,
    )
    for month in range(3):
        model.partial_fit(*shop_rows(month))
    return model


def forecasts(model):
    X = shop_rows(3)[0][:4]
    return np.column_stack([model.predict(X, ahead=2), model.predict_interval(X, 0.5)])


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))
    return json.loads(Path("answers.json").read_text())


@pytest.mark.parametrize("name", [*RECIPES, "predict-only"])
def test_a_stored_model_answers_as_it_did(stored, name):
    model, X = ringwise.load(name), pl.read_csv("rows.csv")
    assert model.classes_.tolist() == stored[name]["classes"]
    assert getattr(model, "batches_", None) == stored[name]["batches"]
    np.testing.assert_allclose(model.predict_proba(X), stored[name]["proba"], atol=1e-4)


@pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")
@pytest.mark.parametrize("name", ["adaptive", "modular-svm", "modular-tree"])
def test_a_stored_model_learns_forgets_and_rebuilds(stored, name):
    model = ringwise.load(name)
    assert model.history_["accuracy"].to_list() == stored[name]["accuracy"]
    ringwise.save(model.partial_fit(*rows(5), batch="new").forget(model.batches_[0]), name)
    model = ringwise.load(name)
    assert model.batches_[-1] == "new"
    assert model.score(*rows(6)) > 0.8
    assert model.rebuild().score(*rows(6)) > 0.8


@pytest.mark.parametrize("name", ["adaptive", "modular-svm"])
def test_a_stored_model_gives_reasons_and_still_answers_as_it_did(stored, name):
    model, X = ringwise.load(name), pl.read_csv("rows.csv")
    lines = model.reasons(X[0], of=stored[name]["classes"][0])
    total = lines["effect"].sum() + lines["base"][0]
    assert total == pytest.approx(stored[name]["proba"][0][0], abs=1e-4)
    ringwise.save(ringwise.load(name), "copy", predict_only=True)
    assert ringwise.load("copy").reasons(X).equals(model.reasons(X))


def test_a_stored_model_remembers_how_its_files_are_read(stored, capsys):
    assert main(["predict", "command-line", "bills.csv", "--proba"]) == 0
    np.testing.assert_allclose(
        pl.read_csv(capsys.readouterr().out.encode())["p_leaves"], stored["command-line"], atol=1e-4
    )
    assert main(["learn", "command-line", "bills.csv", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["batches"][0]["status"] == "unchanged"


@pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")
@pytest.mark.parametrize("stored", FOLDERS[1:], ids=lambda folder: folder.name, indirect=True)
@pytest.mark.parametrize("name", LONG_RUN)
def test_a_stored_long_run_model_answers_and_takes_its_late_labels(stored, name):
    model = ringwise.load(name)
    np.testing.assert_allclose(outputs(model), stored[name], atol=1e-4)
    model.update_labels(range(1_000, 1_020), rows(1, 20)[1] if name == "classes" else np.ones(20))
    first, second = model.history_["rows"]
    assert (first, second) == (1_000 if name == "classes" else 80, 20)
    model.forget_rows([5])
    assert model.history_["rows"].to_list() == [first - 1, 20]


@pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")
@pytest.mark.parametrize("stored", FOLDERS[2:], ids=lambda folder: folder.name, indirect=True)
def test_a_stored_model_keeps_its_entities_text_constraints_and_journal(stored):
    model = ringwise.load("everything")
    np.testing.assert_allclose(forecasts(model), stored["everything"], rtol=1e-4)
    model.partial_fit(*shop_rows(3)).forget_rows([100])
    assert model.changes_["action"].to_list() == ["learn"] * 4 + ["erase"]
    X, y = shop_rows(3)
    rates = model.lag_features(X)["outcome per unit, last known value"].to_list()
    assert rates[0] is None
    assert rates[1:] == pytest.approx((y / X["days"]).to_list()[1:], rel=1e-5)


@pytest.mark.parametrize(("name", "fingerprint"), FINGERPRINTS.items())
def test_a_stored_model_keeps_its_fingerprint_also_once_it_is_saved_again(
    name, fingerprint, tmp_path
):
    model = ringwise.load(HERE / name)
    ringwise.save(model, tmp_path)
    assert model.fingerprint_ == ringwise.load(tmp_path).fingerprint_ == fingerprint


def test_the_first_change_says_that_it_derives_anew_and_keeps_what_cannot_be_derived(tmp_path):
    def n_trials(model):
        return sum(key.startswith("trial-") for key in model._model.cache.artifacts)

    ringwise.save(ringwise.load(HERE / "format-2" / "max-batches"), tmp_path)
    with pytest.warns(ringwise.RingwiseWarning, match="older Ringwise"):
        model = ringwise.load(tmp_path).partial_fit(*halves(20, 5), batch=5)
    assert n_trials(model) == 5  # four were stored, and their experts' batches are gone
    assert not model._model.notice


def write_fixture():
    answers, X = {}, rows(7, 6)[0]
    X.write_csv("rows.csv")
    models = {name: make() for name, make in RECIPES.items()}
    models["predict-only"] = in_batches(ringwise.AdaptiveClassifier("linear"))
    for name, model in models.items():
        ringwise.save(model, name, predict_only=name == "predict-only")
        answers[name] = {
            "classes": model.classes_.tolist(),
            "batches": getattr(model, "batches_", None),
            "accuracy": list(getattr(model, "history_", {"accuracy": ()})["accuracy"]),
            "proba": model.predict_proba(X).round(6).tolist(),
        }
    for name, kind in LONG_RUN.items():
        ringwise.save(model := long_run(kind), name)
        answers[name] = outputs(model).round(6).tolist()
    ringwise.save(model := with_everything(), "everything")
    answers["everything"] = forecasts(model).round(6).tolist()
    lines = [
        f"c{day};{day % 2 * 5},{day:03};{day:02}/03/2026;{'-99' if day == 4 else day % 3};{label}"
        for day, label in enumerate(rows(0, 12)[1], 1)
    ]
    Path("bills.csv").write_text("\n".join(["id;bill;day;calls;churn", *lines, ""]))
    reading = "--decimal comma --date-order dmy --blank=-99 --drop id --target churn"
    assert main(f"learn command-line bills.csv --expert linear {reading}".split()) == 0
    assert main(["predict", "command-line", "bills.csv", "--proba", "-o", "out.csv"]) == 0
    answers["command-line"] = pl.read_csv("out.csv")["p_leaves"].to_list()
    for leftover in [Path("out.csv"), *Path().glob("*/ringwise.lock")]:
        leftover.unlink()
    Path("answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    (newest := HERE / f"format-{FORMAT}").mkdir()
    with chdir(newest), warnings.catch_warnings(action="ignore"):
        write_fixture()
