"""Past a limit, a file is refused in little memory. Just under it, the file is read."""

import gzip
import re
import zipfile
from io import BytesIO

import polars as pl
import pytest
from xlsxwriter import Workbook

from ringwise.exceptions import InputError
from ringwise.io import raw
from ringwise.tables.labels import MAX_CLASSES
from ringwise.tables.schema import MAX_COLUMNS


def wide(n_columns, quote=""):
    names = (f"{quote}c{column}{quote}" for column in range(n_columns - 1))
    return f"{','.join(names)},y\n{'1,' * (n_columns - 1)}a\n"


@pytest.mark.parametrize("quote", ["", '"'])
def test_columns(read, quote):
    with pytest.raises(InputError, match=f"has 20,001 columns; the limit is {MAX_COLUMNS:,}"):
        read(wide(MAX_COLUMNS + 1, quote))
    assert len(read(wide(500, quote))) == 500


def test_a_libsvm_index_counts_as_columns(read):
    with pytest.raises(InputError, match="has 1,000,000,001 columns"):
        read("1 1000000000:1\n", name="{}.svm", target=None)


def test_classes(read):
    def text(n_classes):
        return "x,y\n" + "".join(f"1,c{label}\n" for label in range(n_classes))

    assert len(set(read(text(MAX_CLASSES))["y"])) == MAX_CLASSES
    with pytest.raises(InputError, match="column 'y': the labels exceed the limit of 1,000"):
        read(text(MAX_CLASSES + 1))


@pytest.mark.parametrize("quote", ["", '"'])
def test_cell_length(read, quote):
    def text(length):
        return f"x,y\nb,a\n{quote}{'é' * length}{quote},a\n"

    assert len(read(text(raw.MAX_CELL))["x"][1]) == raw.MAX_CELL
    for length in (raw.MAX_CELL + 1, 3 * raw.MAX_CELL):
        with pytest.raises(InputError, match=r"row 3.* longer than the limit of 100,000") as error:
            read(text(length))
        assert len(str(error.value)) < 200


def test_line_length(read):
    with pytest.raises(InputError, match="a line longer than the limit"):
        read(gzip.compress(b"x" * 2 * raw.MAX_LINE, 1))


def test_unpacked_size_of_gzip(read, monkeypatch):
    monkeypatch.setattr("ringwise.io.opening.FREE_BYTES", 100_000)
    with pytest.raises(InputError, match="unpacks to more than 400 times its size"):
        read(gzip.compress(b"x,y\n" + b"1,a\n" * 2_000_000))


def test_unpacked_size_of_a_workbook(read):
    with zipfile.ZipFile(content := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(raw.FREE_BYTES + 1))
    with pytest.raises(InputError, match="unpacks to 50,000,001 bytes"):
        read(content.getvalue())


def sheet_of(cells, dimension=b""):
    """Write a workbook whose sheet states another extent than its own, or none."""
    with Workbook(content := BytesIO()) as book:
        sheet = book.add_worksheet()
        for cell in cells:
            sheet.write(*cell)
    with zipfile.ZipFile(content) as old, zipfile.ZipFile(changed := BytesIO(), "w", 8) as new:
        for name in old.namelist():
            new.writestr(name, re.sub(b"<dimension[^>]*>", dimension, old.read(name)))
    return changed.getvalue()


@pytest.mark.parametrize("dimension", [b"", b'<dimension ref="A1:B2"/>'])
def test_the_extent_of_a_sheet_is_that_of_its_values(read, dimension):
    cells = [("A1", "x"), ("Z1", "y"), ("A5000", 1.5), ("Z5000", "a")]
    assert read(sheet_of(cells, dimension)) == {"x": [1.5], "y": ["a"]}
    with pytest.raises(
        InputError, match=r"limit of 25,000,000 cells.* row 1,048,576 and column XFD"
    ):
        read(sheet_of([*cells, ("XFD1048576", 1)], dimension))


def test_repeated_cells_in_opendocument(read):
    cell = '<table-cell number-columns-repeated="9000" value-type="float"/>'
    with zipfile.ZipFile(content := BytesIO(), "w") as archive:
        archive.writestr(
            "content.xml", f'<table-row number-rows-repeated="9000">{cell}</table-row>'
        )
    with pytest.raises(InputError, match="limit of 25,000,000 cells"):
        read(content.getvalue())


def test_text_that_is_stored_once_and_used_everywhere(read):
    long = "w" * 30_000
    frame = pl.DataFrame({"x": pl.repeat(long, 3_000, eager=True), "y": "a"})
    frame.write_parquet(content := BytesIO())
    for file in content.getvalue(), sheet_of([(row, 0, long) for row in range(3_000)]):
        with pytest.raises(InputError, match="bytes of text"):
            read(file)


def test_a_long_name_is_refused_and_not_printed(read):
    with pytest.raises(InputError, match="longer than the limit") as error:
        read("w" * 5_000_000 + ",y\n1,a\n")
    assert len(str(error.value)) < 250


def test_cells_held_at_once(read, monkeypatch):
    monkeypatch.setattr(raw, "MAX_HELD_CELLS", 10)
    frame = pl.DataFrame({"x": [0.5] * 11, "y": "a"})
    frame.write_parquet(content := BytesIO())
    for file in (frame.write_csv(), content.getvalue()):
        with pytest.raises(InputError, match="--rows-per-batch"):
            read(file)
