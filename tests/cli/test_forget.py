"""forget, rebuild, export and show."""

from pathlib import Path


def test_show(shell, model):
    facts = shell("show m --json").json
    assert (facts["estimator"], facts["seed"], facts["target"]) == (
        "AdaptiveClassifier",
        0,
        "churn",
    )
    assert facts["classes"] == ["leaves", "stays"]
    scores = [(batch["batch"], batch["rows"], batch["accuracy"]) for batch in facts["batches"]]
    assert scores == [("jan", 80, None), ("feb", 80, 1)]
    assert shell("show m").out.splitlines()[-1].split()[:4] == ["feb", "80", "1.000", "1.000"]


def test_nothing_of_a_forgotten_batch_remains(shell, model, month):
    def stored():
        return b"".join(filter(None, shell.files("m").values()))

    before = shell("predict m new.csv --proba").out
    month("mar", labels=("stays", "sues"), plans=("secret-plan",))
    shell("learn m mar.csv")
    assert b"secret-plan" in stored()
    assert shell("forget m mar").out == "Forgot mar. The model has 2 batches.\n"
    assert b"secret-plan" not in stored()
    assert shell("predict m new.csv --proba").out == before


def test_an_unknown_name_lists_the_known_ones(shell, model):
    assert "Did you mean 'jan'? The batches are 'jan', 'feb'" in shell.refused("forget m feb jam")
    assert "Name the batches" in shell.refused("forget m")
    assert "no Ringwise model" in shell.refused("forget n jan")


def test_forgetting_everything_keeps_the_settings(shell, model):
    shell("forget m jan feb")
    assert "The model has no batches" in shell("show m").out
    assert "forgotten all its batches" in shell.refused("predict m new.csv")
    assert "no batches" in shell.refused("forget m jan")
    shell("learn m feb.csv")
    facts = shell("show m --json").json
    assert (facts["seed"], facts["target"], len(facts["batches"])) == (0, "churn", 1)


def test_rebuild_gives_the_same_model(shell, model):
    before = shell("predict m new.csv --proba").out
    assert "from 2 batches" in shell("rebuild m").out
    assert shell("predict m new.csv --proba").out == before


def test_rebuild_with_a_setting_equals_learning_with_it(shell, model):
    shell("rebuild m --set estimator=linear")
    shell("learn n jan.csv feb.csv --target churn --seed 0 --expert linear")
    assert shell("predict m new.csv --proba").out == shell("predict n new.csv --proba").out
    assert "Did you mean 'max_rows'" in shell.refused("rebuild m --set maxrows=5")
    assert "keeps its seed" in shell.refused("rebuild m --set random_state=5")


def test_an_exported_copy_only_predicts(shell, model):
    shell("export m copy")
    assert shell("predict copy new.csv --proba").out == shell("predict m new.csv --proba").out
    assert shell("show copy --json").json["predict_only"]
    for command in ("learn copy new.csv", "forget copy jan", "rebuild copy"):
        assert "can only predict" in shell.refused(command)


def test_export_overwrites_neither_a_whole_model_nor_other_files(shell, model):
    Path("papers").mkdir()
    Path("papers/thesis.txt").write_text("mine")
    assert "not a Ringwise model" in shell.refused("export m papers")
    assert "holds a whole model" in shell.refused("export m m")
