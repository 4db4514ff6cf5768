"""Public files, read as their publishers describe them."""

import re

import pytest

from ringwise.io.options import ReadOptions
from ringwise.reading.batches import BatchReader
from ringwise.reading.frames import as_frame
from ringwise.reading.roles import FileUse


def read_one(path, target=None, **options):
    (read,) = BatchReader(ReadOptions(**options), FileUse(target=target)).read([path])
    return as_frame(read.batch.table, read.schema), read.batch.target.outcomes(), read.schema


def figures(X, y):
    return *X.shape, len(set(y)), sum(X.null_count().row(0))


def test_every_clean_file_has_its_published_counts(data_dir):
    listed = re.findall(
        r"^\| (\S+\.gz) \| (\d+) \| (\d+) \| (\d+) \| (\d+) ",
        (data_dir / "SOURCES.md").read_text(encoding="utf-8"),
        re.MULTILINE,
    )
    counts = {name: tuple(map(int, numbers)) for name, *numbers in listed}
    for path in data_dir.glob("*/*.csv.gz"):
        if path.stat().st_size < 5_000_000 and path.parent.name in (
            "paper",
            "small",
            "streams",
            "uci",
        ):
            X, y, _ = read_one(path, "class", drop=("batch",) * path.name.startswith("gas"))
            assert figures(X, y) == counts[path.name], path.name


@pytest.mark.parametrize(
    ("name", "target", "expected", "left_out"),
    [
        ("heart_scale", None, (270, 13, 2, 0), []),
        ("bank-additional.csv", "y", (4119, 20, 2, 0), []),
        ("Telco-Customer-Churn.csv", "Churn", (7043, 19, 2, 11), ["customerID"]),
        ("titanic.csv", "Survived", (891, 7, 2, 179), ["PassengerId", "Name", "Ticket", "Cabin"]),
    ],
)
def test_raw_files(data_dir, name, target, expected, left_out):
    X, y, schema = read_one(data_dir / "raw" / name, target)
    assert figures(X, y) == expected
    assert [column.name for column in schema.columns if column.role == "unused"] == left_out


@pytest.mark.filterwarnings("ignore:.*as a title")
@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("adult.test", "paper/adult-test.csv.gz"),
        ("credit-g.arff", "small/credit-g.csv.gz"),
        ("labor.arff", "small/labor.csv.gz"),
    ],
)
def test_a_raw_file_equals_its_clean_copy(data_dir, raw, clean):
    X, y, _ = read_one(data_dir / "raw" / raw, "-1", header=raw != "adult.test")
    clean_X, clean_y, _ = read_one(data_dir / clean, "class")
    assert X.rows() == clean_X.rows()
    assert [label.rstrip(".") for label in y] == clean_y.tolist()
