import json
from itertools import product
from urllib.error import URLError

import numpy as np
import polars as pl
import pytest
from sklearn import datasets

from ringwise import DBNNEClassifier, NetworkClassifier
from ringwise.cli.app import main
from ringwise.evaluation import BaselineEnsemble
from ringwise.evaluation.folds import stratified_folds
from ringwise.experiments.diversity import printed, protocol
from ringwise.experiments.diversity.claims import judge
from ringwise.experiments.diversity.results import METHODS, Results

pytestmark = pytest.mark.filterwarnings("ignore:DBNNE kept only")

NAMES = list(printed.TABLE_1)
WITH_BLANKS = NAMES[:5]
WEAK = NetworkClassifier(max_iter=3, learning_rate=0.05)


def made_up(gain, names=NAMES, diversity=0.0, noise=0.002):
    """Results in which DBNNE errs `gain(data, share, size)` less than every other method."""
    rng, frames = np.random.default_rng(0), []
    settings = [
        *product(METHODS, protocol.SHARES, [15]),
        *product(["dbnne"], [1.0], set(protocol.SIZES) - {15}),
    ]
    for data, (method, share, size) in product(names, settings):
        ours = method == "dbnne"
        wobble = noise * rng.normal(size=10) * ours
        wobble -= wobble.mean()
        keys = {"data": data, "method": method, "share": share, "size": size, "repeat": 0}
        scores = {
            "error": 0.2 - ours * gain(data, share, size) + wobble,
            "diversity": 0.2 + ours * diversity + wobble,
        }
        ratio = {"artificial_size": 0.5 if ours else None}
        frames.append(pl.DataFrame({**keys, **ratio, "fold": range(10), **scores}))
    blanks = [name in WITH_BLANKS for name in names]
    data_sets = pl.DataFrame({"data": names, "blank_cells": np.array(blanks, dtype=int)})
    return Results(pl.concat(frames, how="vertical_relaxed"), data_sets)


def verdicts(results):
    return [claim.verdict for claim in judge(results)]


def as_the_paper_says(data, share, size):
    return 0.01 + 0.05 * (share < 1) + 0.02 * (data in WITH_BLANKS) + 0.01 * (10 <= size <= 25)


def test_every_claim_can_hold_and_every_claim_can_fail():
    assert verdicts(made_up(as_the_paper_says, diversity=0.1)) == ["holds"] * 8
    opposite = made_up(lambda *setting: -as_the_paper_says(*setting), diversity=-0.1)
    assert verdicts(opposite) == ["does not hold"] * 8


def test_noise_settles_nothing():
    assert verdicts(made_up(lambda *_: 0)) == ["unclear"] * 8


@pytest.mark.parametrize(
    ("wins", "losses", "expected"),
    [(7, 3, "holds"), (6, 3, "unclear"), (6, 4, "does not hold")],
)
def test_seven_of_ten_is_counted(wins, losses, expected):
    gains = dict(zip(NAMES, [0.05] * wins + [-0.05] * losses + [0] * 10, strict=False))
    claim = judge(made_up(lambda data, *_: gains[data]))[0]
    assert claim.verdict == expected
    counts = f"a lower error on {wins} of the data sets and a higher one on {losses},"
    assert counts in claim.evidence
    assert f"no clear difference on {10 - wins - losses};" in claim.evidence


@pytest.mark.parametrize("names", [["glass"], ["iris", "wdbc"]])
def test_a_few_data_sets_do_not_prove_a_claim_about_ten(names):
    assert verdicts(made_up(as_the_paper_says, names, diversity=0.1)) == ["unclear"] * 8


def test_losing_less_on_few_rows_is_no_gain_and_a_flat_curve_is_no_peak():
    found = verdicts(made_up(lambda data, share, size: -0.1 * share, noise=0))
    assert found[2] == found[6] == "does not hold"


def test_the_printed_table_has_the_counts_that_the_paper_is_known_for():
    _, dbnne, bagging, adaboost = np.array(list(printed.TABLE_1.values())).T
    assert (sum(dbnne < bagging), sum(dbnne < adaboost)) == (7, 4)
    for (data, method), errors in printed.TABLE_2.items():
        assert errors[-1] == printed.TABLE_1[data][printed.TABLE_1_METHODS.index(method)]


@pytest.mark.parametrize(("n_rows", "epochs"), [(20, 300), (135, 60), (2_079, 25)])
def test_few_rows_get_more_epochs(n_rows, epochs):
    assert protocol.network_for(n_rows).max_iter == epochs


@pytest.fixture
def small(monkeypatch):
    """Shrink the protocol, and make every download fail as it does offline."""

    def offline(**_):
        raise URLError("no route")

    monkeypatch.setattr(datasets, "fetch_openml", offline)
    monkeypatch.setattr(protocol, "FOLDS", 2)
    monkeypatch.setattr(protocol, "network_for", lambda n_rows: WEAK)


@pytest.mark.usefixtures("small")
def test_the_protocol_measures_the_public_estimators():
    X, y = datasets.load_iris(return_X_y=True)
    records = protocol.run_part(protocol.FoldJob(protocol.DataSet.read("iris", X, y), "main", 3))
    train, test, seed = stratified_folds(y, 2, protocol.SEED, 3)[1]
    models = {
        ("dbnne", 5): DBNNEClassifier(WEAK, n_estimators=5),
        ("dbnne", 15): DBNNEClassifier(WEAK),
        ("best-network", 15): BaselineEnsemble(WEAK, method="best"),
        **{(m, 15): BaselineEnsemble(WEAK, method=m) for m in ("bagging", "adaboost", "seeds")},
    }
    found = {(line["method"], line["size"]): line for line in records if line["fold"] == 1}
    for key, model in models.items():
        model.set_params(random_state=seed).fit(X[train], y[train])
        assert found[key]["error"] == pytest.approx(1 - model.score(X[test], y[test]))
        assert found[key]["members"] == len(model.estimators_)


def reproduce(folder, *more):
    return main(["reproduce", "diversity", "--quick", "--jobs", "1", "-o", str(folder), *more])


@pytest.mark.usefixtures("small")
def test_offline_the_bundled_sets_run_and_the_rest_are_explained(tmp_path, capsys):
    assert reproduce(tmp_path, "--json") == 0
    first = capsys.readouterr()
    skipped = json.loads(first.out)["skipped"]
    assert set(NAMES) - set(skipped) == {"iris", "wdbc"}
    assert "no route" in skipped["glass"]
    assert "uci/glass.csv.gz" in first.err
    table = pl.read_csv(tmp_path / "table-1.csv").filter(data="wdbc", method="bagging")
    folds = pl.read_csv(tmp_path / "folds.csv").filter(data="wdbc", method="bagging", share=1.0)
    assert table["printed_error"].item() == 0.0995
    assert table["error"].item() == pytest.approx(folds["error"].mean())
    assert "(9.95)" in (tmp_path / "report.html").read_text("utf-8")
    assert {path.stem for path in tmp_path.glob("*.svg")} == {"artificial-rows", "shares", "sizes"}


@pytest.mark.usefixtures("small")
def test_an_interrupted_run_on_a_folder_resumes(tmp_path, capsys):
    (tmp_path / "uci").mkdir()
    X, y = datasets.load_wine(return_X_y=True)
    frame = pl.DataFrame(X).with_columns(pl.Series("class", y))
    frame.write_csv(tmp_path / "uci" / "glass.csv.gz", compression="gzip")
    out = tmp_path / "out"
    assert reproduce(out, "--data", str(tmp_path)) == 0
    whole = (out / "folds.csv").read_bytes()
    next((out / "parts").glob("glass-main-*")).write_text('{"seconds": 0.')
    assert reproduce(out, "--data", str(tmp_path)) == 0
    assert "Took 1 finished part" in capsys.readouterr().err
    assert (out / "folds.csv").read_bytes() == whole


def test_a_folder_without_any_data_set_is_refused(tmp_path, capsys):
    assert reproduce(tmp_path / "out", "--data", str(tmp_path)) == 2
    assert "uci/breast-w.csv.gz" in capsys.readouterr().err
