"""Lines with fewer cells than the header."""

import pytest

from ringwise.exceptions import InputError, RingwiseWarning
from ringwise.io.opening import open_table
from ringwise.io.options import FileOptions
from ringwise.reading.ids import read_ids
from ringwise.tables.columns import Column
from ringwise.tables.schema import Schema

TOP = "y,size,day,note\na,1.5,2026-01-02,late\n"


@pytest.mark.parametrize("end", ["\n", ""])
def test_omitted_last_cells_are_blanks(read, end):
    with pytest.warns(RingwiseWarning, match="last cells are missing in row 3, 4, and"):
        found = read(f"{TOP}b,2,2026-01-03\na,NA{end}")
    assert found == read(f"{TOP}b,2,2026-01-03,\na,NA,,\n")


@pytest.mark.parametrize(
    "line",
    ["b,2026-01-03,late\n", "b,2,late\n", "2,2026-01-03,late\n", "b,2"],
    ids=["no size", "no day", "no label", "a truncated file"],
)
def test_a_line_that_may_lack_another_cell_is_refused(read, line):
    with pytest.raises(InputError, match="row 3: expected 4 cells"):
        read(TOP + line)


def test_a_header_that_is_longer_than_every_row_is_refused(read):
    with pytest.raises(InputError, match="row 2: expected 3 cells"):
        read("y,width, cm\na,1\nb,2\n")


def test_every_line_of_a_list_is_kept(save):
    file = save("id,reason\nk1,asked\nTotal 2\nk3,asked\n\n# 4\nk5")
    with open_table(file, FileOptions(), every_line=True) as table:
        (piece,) = table.pieces
    assert piece.column("id").to_list() == ["k1", "Total 2", "k3", "# 4", "k5"]
    assert piece.column("reason").to_list() == ["asked", None, "asked", None, None]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("Requests,\nin May,\nreason,id\nasked,k1\nmoved,k2\n", "row 1, 2, above the header"),
        ("reason,id\nasked,k1\nk3\nmoved,k2\n", "row 3, with no id"),
    ],
)
def test_a_line_that_gives_no_id_is_named(save, text, warning):
    schema = Schema((Column("x"), Column("id", "id")))
    with pytest.warns(RingwiseWarning, match=warning):
        assert read_ids(save(text), FileOptions(), schema).tolist() == ["k1", "k2"]
