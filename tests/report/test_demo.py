import polars as pl

import ringwise
from ringwise.cli.app import main
from ringwise.experiments.demo import BAD_MONTH, MONTHS, monthly_customers


def test_cancellations_are_rare_and_one_month_lacks_them():
    for month, table in monthly_customers()[0].items():
        share = (table["cancelled"] == "yes").mean()
        assert share == 0 if month == BAD_MONTH else 0.03 < share < 0.1


def test_the_demo_tells_its_story_again_and_keeps_the_users_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "ringwise-demo"
    (folder / "model").mkdir(parents=True)
    for left in (".ringwise-demo", "model/from-an-interrupted-run", "notes.txt"):
        (folder / left).write_text("mine")
    assert main(["demo"]) == 0
    warnings = [line for line in capsys.readouterr().err.splitlines() if "Warning" in line]
    assert [f"batch '{BAD_MONTH}', 0.0%" in line for line in warnings] == [True]
    assert (folder / "notes.txt").read_text() == "mine"
    assert ringwise.load(folder / "model").batches_ == [m for m in MONTHS if m != BAD_MONTH]
    answers, new = pl.read_csv(folder / "answers.csv"), pl.read_csv(folder / "new.csv")
    assert answers["customer"].equals(new["customer"])
    found = answers.filter(new["cancelled"] == "yes")["prediction"] == "yes"
    assert found.mean() > 0.7 > 0.35 > (answers["prediction"] == "yes").mean()
    assert answers["reason_1"].str.contains(", change from").sum() > 50
    history = ringwise.load(folder / "model").evaluate(new, new["cancelled"])["roc_auc"]
    months = pl.concat(pl.read_csv(folder / f"months/{m}.csv") for m in MONTHS if m != BAD_MONTH)
    plain = ringwise.AdaptiveClassifier(random_state=0)
    plain.fit(months.drop("customer", "cancelled"), months["cancelled"])
    assert history > plain.evaluate(new, new["cancelled"])["roc_auc"] + 0.03
    assert "support_calls" in (folder / "overview.svg").read_text(encoding="utf-8")
    for page in ("report.html", "check.html"):
        assert "seems to be in another unit" in (folder / page).read_text(encoding="utf-8")


def test_the_demo_leaves_another_folder_alone(tmp_path, capsys):
    (tmp_path / "new.csv").write_text("mine")
    assert main(["demo", str(tmp_path)]) == 2
    assert "did not write" in capsys.readouterr().err
    assert main(["demo", str(tmp_path / "new.csv")]) == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("new.csv", "mine")]
