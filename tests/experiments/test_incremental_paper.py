import html
import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.svm import SVC

from ringwise.cli.app import main
from ringwise.experiments.incremental import problems, protocol, study, verdicts
from ringwise.experiments.incremental.problems import PROBLEMS, Stream
from ringwise.experiments.sources import gather


def small(name, n_train=600, n_test=1000):
    return Stream.draw(name, replace(PROBLEMS[name], n_train=n_train, n_test=n_test), (), seed=0)


def test_the_gaussians_move_and_their_test_rows_pile_up():
    stream = small("gaussians", 40_000, 500)
    X, y = list(stream.batches())[3]
    np.testing.assert_allclose(
        [X[y == 1].mean(0), X[y == 0].mean(0)], [[24, 0], [26, 0]], atol=0.15
    )
    np.testing.assert_allclose([X[y == 1].std(0), X[y == 0].std(0)], [[1, 1], [2, 2]], atol=0.1)
    assert len(stream.test_at(3).y) == 150
    assert 16 < stream.test_at(3).X[:, 0].max() < 26
    assert len(small("spirals").test_at(3).y) == 1000


def test_adult_has_the_papers_rows(data_dir):
    found, _ = gather(["adult-train", "adult-test"], data_dir)
    train, test = problems._adult(*found.values())
    assert (train.X.shape, test.X.shape) == ((30_162, 14), (15_060, 14))
    assert (train.y.sum(), test.y.sum()) == (7_508, 3_700)
    assert (train.X.min(), train.X.max()) == (0, 1)


def test_one_pool_is_halved_without_overlap():
    pool = problems.Labelled(np.arange(100.0)[:, None], np.arange(100) % 2)
    stream = Stream.draw("forest", PROBLEMS["forest"], (pool,), seed=0)
    assert len(stream.train.y) == 50
    assert sorted([*stream.train.X[:, 0], *stream.test.X[:, 0]]) == list(range(100))


def test_the_reference_curves_equal_plain_svms():
    stream = small("checkerboard")
    records = [*protocol.curves(stream, 0), *protocol.reference(stream, 0)]
    last = {r["method"]: r["accuracy"] for r in records if r["step"] == 10 and "method" in r}
    svm = SVC(C=1000, gamma=1 / (2 * 31.62**2))
    singles = [svm.fit(*batch).score(*stream.test) for batch in stream.batches()]
    assert (last["lc"], last["hc"]) == (min(singles), max(singles))
    assert last["ec"] == svm.fit(*stream.train).score(*stream.test)


def test_failures_hurt_dcs_more_when_the_memory_does_not_show_them():
    records = protocol.failures(small("checkerboard", 3000), 0)
    dcs = {(r["failure"], r["failed"]): r["accuracy"] for r in records if r["method"] == "dcs"}
    assert dcs["recorded", 0] == dcs["silent", 0] > 0.95
    assert dcs["silent", 5] < dcs["recorded", 5] < dcs["recorded", 0]


def invented(levels, sets=tuple(PROBLEMS)):
    """Results in which every method gains a point a batch from its level."""
    lines = pl.DataFrame(
        {"data": data, "repeat": repeat, "method": method, "accuracy": level + step / 100}
        for data in (*sets, "digits")
        for repeat in range(3)
        for method, level in levels.items()
        for step in range(10)
    )
    kinds = [lines.with_columns(failed=1, failure=pl.lit(kind)) for kind in ("recorded", "silent")]
    tables = dict.fromkeys(["curves", "retention", "late_classes"], lines)
    claims, _ = verdicts.judge(tables | {"failures": pl.concat(kinds)})
    return {claim.statement.split(".")[0]: claim.verdict for claim in claims}


AS_CLAIMED = {"dcs": 0.8, "bod": 0.805, "ec": 0.802, "hc": 0.7, "bks": 0.75, "vote": 0.74}


def test_verdicts_follow_the_results():
    found = invented(AS_CLAIMED)
    assert found.pop("3b") == "does not hold"  # no curve ever falls
    assert set(found.values()) == {"holds"}
    found = invented({"dcs": 0.4, "bod": 0.3, "ec": 0.8, "hc": 0.7, "bks": 0.8, "vote": 0.74})
    assert [name for name, verdict in found.items() if verdict != "does not hold"] == ["1a", "7a"]


def test_a_skipped_data_set_leaves_its_claims_unclear():
    found = invented(AS_CLAIMED, ("spirals", "checkerboard", "gaussians"))
    assert (found["2"], found["5a"]) == ("unclear", "holds")


def test_the_command_writes_everything_and_resumes(tmp_path, monkeypatch, capsys):
    tiny = {"spirals": 200, "gaussians": 200}
    for name in PROBLEMS.keys() - {*tiny, "adult"}:
        monkeypatch.delitem(PROBLEMS, name)
    for name, size in tiny.items():
        monkeypatch.setitem(PROBLEMS, name, replace(PROBLEMS[name], n_train=size, n_test=2000))
    monkeypatch.setattr(study, "QUICK", study.Plan(2, 1, 0.1))
    monkeypatch.setattr(protocol, "BATCH_COUNTS", (2, 5))
    monkeypatch.setattr(protocol, "MEMORY_FRACTIONS", (0.5, 1.0))
    out = tmp_path / "out"
    words = ["reproduce", "incremental", "--quick", "--jobs", "1", "--json", "-o", str(out)]
    assert main([*words, "--data", str(tmp_path)]) == 0
    first = capsys.readouterr()
    assert "Skipped adult-train" in first.err
    claims = json.loads(first.out)["claims"]
    assert pl.read_csv(out / "claims.csv").to_dicts() == claims
    assert len(pl.read_csv(out / "curves.csv")) == 2 * 2 * 10 * 7
    assert "Two spirals" in (out / "figure-3.svg").read_text(encoding="utf-8")
    assert claims[0]["evidence"] in html.unescape((out / "report.html").read_text(encoding="utf-8"))

    monkeypatch.setattr(study, "run_part", lambda *_: pytest.fail("a part was run again"))
    monkeypatch.setattr("ringwise.cli.reproduce._write", lambda *_: None)
    assert main([*words, "--data", str(tmp_path)]) == 0
    assert capsys.readouterr().out == first.out


@pytest.mark.parametrize(
    ("words", "message"), [("-o .", "did not write"), ("-o new --data typo", "no folder typo")]
)
def test_the_command_refuses_before_writing(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "report.html").write_text("mine")
    (tmp_path / "data").mkdir()
    data = [] if "--data" in words else ["--data", "data"]
    assert main(["reproduce", "incremental", *words.split(), *data]) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "report.html"]
