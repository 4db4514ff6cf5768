"""Rows that are not data are skipped and named, and rows that only look so are kept."""

import warnings

import pytest

from ringwise.exceptions import RingwiseWarning

HEADER = "shop,size,cost,y\n"
ROWS = [f"{'ew'[row % 2]},{row % 5 + 1},{row % 3 + 0.5},{row % 2}\n" for row in range(12)]
TOP, BOTTOM = HEADER + "".join(ROWS[:6]), "".join(ROWS[6:])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (TOP + BOTTOM + "Total,33,18,6\n", "row 14 .* totals"),
        (TOP + BOTTOM + ",33,18,6\n", "row 14 .* totals"),
        (TOP + BOTTOM + "Average,2.75,1.5,0.5\n", "totals"),
        (
            TOP + "East total,16,9,3\n" + BOTTOM + "West total,17,9,3\nGrand Total,33,18,6\n",
            "totals",
        ),
        (TOP + BOTTOM + "END\n", "text"),
        (TOP + BOTTOM + "\n(12 rows affected)\n", "text"),
        (TOP + BOTTOM + "All figures are provisional,,,\n", "text"),
        (TOP + BOTTOM + "Generated on Jan 5, 2026\n", "text"),
        (TOP + BOTTOM + "\nSummary\nshop,rows\ne,6\nw,6,,\n", "text"),
        (TOP + HEADER.upper() + BOTTOM, "header again"),
        (HEADER + ",-,-,\n" + "".join(ROWS), "row 2 .* units"),
        (TOP + "# second half\n" + BOTTOM, "row 8 .* text"),
        (TOP + HEADER + BOTTOM, "row 8 .* header again"),
        (HEADER + "----,----,----,-\n" + "".join(ROWS), "header again"),
        (HEADER + ",kg,EUR,\n" + "".join(ROWS), "row 2 .* units"),
        (HEADER + ",-,$,\n" + "".join(ROWS), "row 2 .* units"),
    ],
    ids=range(16),
)
def test_asides_are_skipped(read, text, reason):
    with pytest.warns(RingwiseWarning, match=f"skipped .*{reason}"):
        assert read(text) == read(TOP + BOTTOM)


@pytest.mark.parametrize(
    "text",
    [(TOP + BOTTOM).replace("\nw,", "\nTotal,"), TOP + BOTTOM[:-10] + ",2,2.5,1\n"],
    ids=["a category called Total", "a blank in the last row"],
)
def test_data_is_kept(read, text):
    with warnings.catch_warnings(action="error"):
        assert len(read(text)["y"]) == 12
