from pathlib import Path

import polars as pl
import pytest

import ringwise


def test_the_first_learn_says_how_it_read_each_column(shell, month):
    frame = month("jan").with_columns(since=pl.date(2025, 1, 1 + pl.int_range(80) % 28))
    frame.write_csv("jan.csv")
    result = shell("learn m jan.csv --target churn")
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert lines[1:6] == [
        "customer left out looks like an id",
        "bill number",
        "plan category",
        "churn label",
        "since date used as a time, weekday, month and hour",
    ]
    assert "jan 80 - - learned" in lines
    assert "Warning: Left out 'customer'" in result.err


def test_the_user_can_overrule_it(shell, month):
    month("jan")
    result = shell("learn m jan.csv --target 4 --drop plan --category bill --json")
    kinds = {column["name"]: column["kind"] for column in result.json["columns"]}
    assert kinds == {"customer": "unused", "bill": "category", "plan": "unused", "churn": "label"}
    assert ringwise.load("m").feature_names_in_.tolist() == ["bill"]


def test_files_give_the_model_that_python_does(shell, model):
    estimator = ringwise.AdaptiveClassifier(random_state=0)
    for name in ("jan", "feb"):
        frame = pl.read_csv(f"{name}.csv")
        estimator.partial_fit(frame["bill", "plan"], frame["churn"], batch=name)
    found = shell("predict m new.csv --proba").frame["p_leaves", "p_stays"].to_numpy()
    assert (found == estimator.predict_proba(model)).all()


def test_one_learn_or_many_give_the_same_model(shell, model):
    shell("learn n jan.csv --target churn --seed 0")
    (batch,) = shell("learn n feb.csv --json").json["batches"]
    assert (batch["batch"], batch["rows"], batch["accuracy"]) == ("feb", 80, 1)
    assert shell("predict n new.csv --proba").out == shell("predict m new.csv --proba").out


def test_the_same_file_again_changes_nothing(shell, model):
    before = shell.files()
    assert "unchanged" in shell("learn m jan.csv --target churn --seed 0 --method adaptive").out
    assert shell.files() == before


def test_replace_corrects_a_batch_in_its_place(shell, model, month):
    month("jan", 50)
    assert "--replace" in shell.refused("learn m jan.csv")
    assert "replaced" in shell("learn m jan.csv --replace").out
    assert ringwise.load("m").history_["batch", "rows"].rows() == [("jan", 50), ("feb", 80)]


def test_a_shorter_file_leaves_batches_behind_and_says_so(shell, month):
    month("jan", 90)
    shell("learn m jan.csv --target churn --rows-per-batch 30")
    month("jan", 60)
    assert "still holds 'jan-3'" in shell("learn m jan.csv --rows-per-batch 30 --replace").err


def test_naming_batches(shell, month):
    month("jan", plans=("2026-02", "2026-01"))
    month("feb")
    shell("learn m jan.csv --target churn --by plan")
    shell("learn m feb.csv --batch", "../spring sale")
    assert ringwise.load("m").batches_ == ["2026-01", "2026-02", "../spring sale"]
    assert ringwise.load("m").feature_names_in_.tolist() == ["bill"]


def test_a_collapse_is_a_warning_or_with_strict_a_refusal(shell, model, month):
    month("mar", labels=("leaves", "stays"))
    assert "'mar' collapsed" in shell.refused("learn m new.csv mar.csv --strict")
    assert "ringwise forget m mar" in shell("learn m mar.csv").err
    assert "collapsed" in shell("show m").out.splitlines()[-1]


def test_a_bad_last_file_undoes_the_whole_command(shell, model):
    Path("bad.csv").write_text("bill,plan,churn\n12,basic,stays\nlots,plus,stays\n")
    assert "bad.csv, row 3, column 'bill': 'lots'" in shell.refused("learn m new.csv bad.csv")
    assert "'lots'" in shell.refused("learn other new.csv bad.csv --target churn")


def test_settings_reach_the_model_and_its_expert(shell, month):
    month("jan")
    month("feb")
    settings = "--target churn --method bod --set n_neighbors=7 --set estimator__C=10 --seed 3"
    shell(f"learn m jan.csv {settings}")
    shell(f"learn m feb.csv {settings} --expert svm")
    loaded = ringwise.load("m")
    assert (loaded.combiner, loaded.n_neighbors_, loaded.estimator.C) == ("bod", 7, 10)
    assert loaded.seed_ == 3
    assert "estimator=SVC, estimator__C=10" in shell("show m").out


@pytest.mark.parametrize("expert", ["forest", "svm", "network", "dbnne", "linear"])
def test_every_expert_learns(shell, month, expert):
    month("jan")
    month("new")
    shell(f"learn m jan.csv --target churn --seed 0 --expert {expert}")
    assert shell("score m new.csv --json").json["accuracy"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m jam.csv", "There is no file jam.csv. Did you mean 'jan.csv'?"),
        ("m .", "is a folder"),
        ("m", "Name at least one file"),
        ("n jan.csv", "--target 'churn'"),
        ("n jan.csv --target chrun", "Did you mean 'churn'?"),
        ("n jan.csv --target churn --drop pln", "Did you mean 'plan'?"),
        ("n jan.csv --target churn --set max_batch=3", "Did you mean 'max_batches'?"),
        ("n jan.csv --target churn --set max_batches=many", "max_batches must be a whole number"),
        ("n jan.csv --target churn --set max_batches", "NAME=VALUE"),
        ("n jan.csv --target churn --set estimator__C=1", "needs --expert"),
        ("n jan.csv --target churn --expert svm --set estimator__C=-1", "'C' parameter"),
        ("n jan.csv --target churn --method dsc", 'Did you mean "dcs"?'),
        ("m new.csv --strct", "Did you mean --strict?"),
        ("m new.csv --target plan", "one of the model's inputs"),
        ("m new.csv --method bod", "it is 'adaptive', not 'bod'"),
        ("m new.csv --seed 1", "it is 0, not 1"),
        ("m new.csv --set max_batches=2", "ringwise rebuild --set"),
        ("m new.csv --batch x --by plan", "only one of"),
        ("m new.csv jan.csv --batch x", "there are 2 files"),
        ("m new.csv --rows-per-batch 0", "at least 1"),
        ("jan.csv feb.csv --target churn", "jan.csv"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(shell, model, arguments, message):
    assert message in shell.refused(f"learn {arguments}")


def test_a_new_class_is_named_and_strict_refuses_a_respelled_one(shell, model, month):
    month("mar", labels=("stays", "leave"))
    assert "another spelling of 'leaves'" in shell.refused("learn m mar.csv --strict")
    month("apr", labels=("stays", "pauses"))
    assert "new class: 'pauses'" in shell("learn m apr.csv").err


def test_whole_amounts_are_classes_only_if_declared(shell, month):
    rows = month("jan", 200)
    rows.with_columns(churn=(rows["bill"] * 3).round()).write_csv("jan.csv")
    assert "looks continuous" in shell.refused("learn m jan.csv --target churn")
    assert len(shell("learn m jan.csv --target churn --category churn --json").json["classes"]) > 50


def test_names_that_look_like_patterns(shell, month):
    names = {"customer": "^c$", "bill": "^b.*$", "plan": "*", "churn": "^y$"}
    month("jan").rename(names).write_csv("jan.csv")
    shell("learn m jan.csv --target ^y$ --blank none")
    shell("learn n jan.csv --target ^y$ --by *")
    assert shell("predict m jan.csv --keep ^c$ --explain").out.startswith("^c$,prediction")
    for name in "out.parquet", "out.xlsx":
        shell("predict m jan.csv --keep ^c$ -o", name)
