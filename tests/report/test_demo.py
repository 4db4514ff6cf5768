import polars as pl

import ringwise
from ringwise.cli.app import main
from ringwise.experiments.demo import BAD_MONTH, LATE_MONTH, MONTHS, monthly_digits


def test_the_months_share_out_the_digits_with_two_classes_late():
    months, new = monthly_digits()
    assert len(pl.concat([*months.values(), new]).drop("digit").unique()) == 1797
    for month, table in months.items():
        assert table["digit"].n_unique() == (8 if month < LATE_MONTH else 10)


def test_the_demo_tells_its_story_again_and_keeps_the_users_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "ringwise-demo"
    (folder / "model").mkdir(parents=True)
    for left in (".ringwise-demo", "model/from-an-interrupted-run", "notes.txt"):
        (folder / left).write_text("mine")
    assert main(["demo"]) == 0
    assert f"batch '{BAD_MONTH}' collapsed" in capsys.readouterr().err
    assert (folder / "notes.txt").read_text() == "mine"
    assert ringwise.load(folder / "model").batches_ == [m for m in MONTHS if m != BAD_MONTH]
    answers, new = pl.read_csv(folder / "answers.csv"), pl.read_csv(folder / "new.csv")
    assert (answers["prediction"] == new["digit"]).mean() > 0.93
    assert "The model answers eight" in (folder / "report.html").read_text(encoding="utf-8")
    assert "wrong labels" in (folder / "overview.svg").read_text(encoding="utf-8")


def test_the_demo_leaves_another_folder_alone(tmp_path, capsys):
    (tmp_path / "new.csv").write_text("mine")
    assert main(["demo", str(tmp_path)]) == 2
    assert "did not write" in capsys.readouterr().err
    assert main(["demo", str(tmp_path / "new.csv")]) == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("new.csv", "mine")]
