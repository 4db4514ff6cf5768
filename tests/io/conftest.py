import pytest

from ringwise.io import delimited
from ringwise.io.options import ReadOptions
from ringwise.reading.batches import BatchReader
from ringwise.reading.frames import as_frame
from ringwise.reading.roles import FileUse


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write text or bytes to a file in the working folder, and return its name."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def read(save):
    """Read texts as consecutive files. Return the last as a dictionary of columns, with "y"."""

    def columns(*contents, target="y", name="{}.csv", **options):
        files = [save(text, name.format(number)) for number, text in enumerate(contents, 1)]
        *_, last = BatchReader(ReadOptions(**options), FileUse(target=target)).read(files)
        X, y = as_frame(last.batch.table, last.schema), last.batch.target.outcomes()
        return X.to_dict(as_series=False) | {"y": y.tolist()}

    return columns


@pytest.fixture
def small_blocks(monkeypatch):
    """Cut text files into blocks of a few rows, as a large file is cut."""
    monkeypatch.setattr(delimited, "_HEAD", 60)
    monkeypatch.setattr(delimited, "_BLOCK", 40)
    monkeypatch.setattr(delimited, "_BLOCK_PER_COLUMN", 1)
