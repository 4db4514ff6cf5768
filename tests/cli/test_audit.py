"""The journal and the fingerprint on the command line."""

import polars as pl

import ringwise


def test_the_journal_outlives_the_batches(shell, model):
    fingerprint = shell("forget m jan --json").json["fingerprint"]
    shell("forget m feb")
    changes = shell("show m --changes --json").json["changes"]
    assert [each["action"] for each in changes] == ["learn", "learn", "forget", "forget"]
    assert (changes[-1]["before"], changes[-1]["after"]) == (fingerprint, None)
    last = shell("show m --changes").out.splitlines()[-2].split()
    assert last[2:] == ["forget", "feb", "80", ringwise.__version__, fingerprint[:12], "-"]


def test_every_output_names_the_model(shell, model):
    fingerprint = ringwise.load("m").fingerprint_
    for command in ("predict m new.csv", "check m new.csv", "learn m feb.csv"):
        assert shell(f"{command} --json").json["fingerprint"] == fingerprint
    shell("predict m new.csv -o out.parquet")
    assert pl.read_parquet_metadata("out.parquet")["ringwise.fingerprint"] == fingerprint
    assert "fingerprint" not in pl.read_parquet("out.parquet").columns
    assert set(shell("predict m new.csv --fingerprint --top 3").frame["fingerprint"]) == {
        fingerprint
    }
