"""Answers as CSV, Parquet and Excel."""

import gzip
import re
import zipfile

import fastexcel
import polars as pl
import pytest

from ringwise.exceptions import InputError
from ringwise.io import writing
from ringwise.io.writing import write_table

RISKY = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1", "-1+cmd|x"]
HARMLESS = ["-", "+", "-2.5", "+1", "-1e-3", "a=b", "<r>x</r>", "{=1}", "mailto:a@example.org"]
FRAME = pl.DataFrame({"=name": RISKY + HARMLESS, "p": -0.25})
HALVES = [FRAME[:5], FRAME[5:]]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "OUT.CSV.GZ"])
def test_csv_guards_formulas_and_nothing_else(tmp_path, name):
    assert write_table(HALVES, tmp_path / name) == FRAME.height
    content = (tmp_path / name).read_bytes()
    content = gzip.decompress(content) if name.endswith("GZ") else content
    found = pl.read_csv(content, separator="\t" if "tsv" in name else ",")
    assert found["'=name"].to_list() == [f"'{text}" for text in RISKY] + HARMLESS
    assert found["p"].equals(FRAME["p"])


def test_exact_csv_and_parquet_change_nothing(tmp_path):
    write_table(HALVES, tmp_path / "out.csv", exact=True)
    write_table(HALVES, tmp_path / "out[1].parquet")
    assert pl.read_csv(tmp_path / "out.csv").equals(FRAME)
    assert pl.read_parquet(tmp_path / "out[1].parquet", glob=False).equals(FRAME)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_workbook_holds_text_as_text(tmp_path):
    write_table(HALVES, path := tmp_path / "out.xlsx")
    assert fastexcel.read_excel(path).load_sheet(0).to_polars().equals(FRAME)
    with zipfile.ZipFile(path) as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml")
    assert not re.search(b"<f[ >]|hyperlink", sheet)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_failure_leaves_the_old_output(tmp_path, name):
    def frames():
        yield FRAME
        raise InputError("a bad row")

    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match="a bad row"):
        write_table(frames(), tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_a_failed_workbook_leaves_no_temporary_files(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(InputError, match="longer than"):
        write_table([FRAME, pl.DataFrame({"=name": "w" * 40_000, "p": 0.5})], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_long_numbers_keep_their_digits_in_a_workbook(tmp_path):
    write_table([pl.DataFrame({"id": [10**17 + 1]})], path := tmp_path / "out.xlsx")
    assert fastexcel.read_excel(path).load_sheet(0).to_polars().item() == str(10**17 + 1)


def test_gzip_output_unpacks_to_its_own_name(tmp_path):
    write_table(HALVES, path := tmp_path / "out.csv.gz")
    assert path.read_bytes()[10:18] == b"out.csv\0"


def test_rows_that_a_sheet_cannot_hold_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "EXCEL_ROWS", FRAME.height)
    with pytest.raises(InputError, match=r"Write a \.csv or \.parquet"):
        write_table(HALVES, tmp_path / "out.xlsx")
