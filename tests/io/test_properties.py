"""A random table comes back from every format and spelling, and no damage crashes a reader."""

import csv
import random
from datetime import datetime, time
from io import BytesIO, StringIO

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

from ringwise.exceptions import InputError
from ringwise.tables.columns import Column
from ringwise.tables.dates import in_time_order
from ringwise.tables.kinds import convert, judge
from ringwise.tables.spellings import plain_spelling

pytestmark = pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")

NAMES = ["^x.*$", "*", "^day$", "y"]
FIRST = (1234.5, "word", datetime(2024, 3, 25), "yes")
ROWS = st.lists(
    st.tuples(
        st.none() | st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
        st.none() | st.text("aé,;'\"% {\\", max_size=5).map("<{}>".format),
        st.none()
        | st.dates(datetime(1970, 1, 1).date(), datetime(2060, 1, 1).date()).map(
            lambda day: datetime.combine(day, time())
        ),
        st.sampled_from(["yes", "no"]),
    ),
    max_size=8,
).map(lambda rows: [FIRST, *rows])


def delimited(separator, number, day):
    def write(rows):
        spelled = [
            ("" if x is None else number(x), word, when and f"{when:{day}}", label)
            for x, word, when, label in rows
        ]
        csv.writer(text := StringIO(), delimiter=separator).writerows([NAMES, *spelled])
        return text.getvalue().encode()

    return write


def parquet(rows):
    pl.DataFrame(rows, NAMES, orient="row").write_parquet(content := BytesIO())
    return content.getvalue()


def workbook(rows):
    with Workbook(content := BytesIO(), {"default_date_format": "d/m/yy"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([NAMES, *rows]):
            sheet.write_row(number, 0, row)
    return content.getvalue()


def arff(rows):
    kinds = ["numeric", "string", "date 'yyyy-MM-dd HH:mm:ss'", "{no,yes}"]
    lines = [f"@attribute '{name}' {kind}" for name, kind in zip(NAMES, kinds, strict=True)]
    data = [",".join("?" if cell is None else repr(str(cell)) for cell in row) for row in rows]
    return "\n".join(["@relation r", *lines, "@data", *data]).encode()


def libsvm(rows):
    return "".join(f"{int(y == 'yes')} 1:{x or 0} 2:1\n" for x, *_, y in rows).encode()


WRITERS = {
    "csv": delimited(",", str, "%Y-%m-%d"),
    "tsv": delimited("\t", "{:.12e}".format, "%d %b %Y"),
    "german": delimited(";", lambda x: f"{x:,.2f} €".translate({44: 46, 46: 44}), "%d.%m.%Y"),
    "ledger": delimited(",", lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}", "%m/%d/%y"),
    "parquet": parquet,
    "workbook": workbook,
    "arff": arff,
}
some = settings(
    max_examples=12, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@some
@given(rows=ROWS)
def test_a_table_comes_back(read, write, rows):
    found = read(write(rows), name="{}")
    assert list(found) == NAMES
    assert list(zip(*found.values(), strict=True)) == rows


@some
@given(rows=ROWS)
def test_numbers_come_back_from_libsvm(read, rows):
    assert read(libsvm(rows), name="{}", target=None)["x1"] == [row[0] or 0 for row in rows]


@pytest.mark.parametrize("write", [*WRITERS.values(), libsvm], ids=[*WRITERS, "libsvm"])
def test_a_damaged_file_is_read_or_refused(read, write, capfd):
    chance, whole = random.Random(0), write([FIRST, (-2.5, None, None, "no")] * 4)
    refused = 0
    for _ in range(40):
        content = bytearray(whole)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(content))
            piece = bytes(chance.choices(b"\"',;\t\n{}%?-.0 e\\\x00\xff", k=chance.randint(0, 3)))
            content[at : at + chance.choice([0, len(piece), 9])] = piece
        try:
            assert read(bytes(content), name="{}", target="-1" if write is not libsvm else None)[
                "y"
            ]
        except InputError:
            refused += 1
    assert refused
    assert not capfd.readouterr().err


def test_any_text_is_judged_converted_and_sorted():
    chance = random.Random(0)
    parts = [*"019-/.,:()%$ TQe²٣", "12", "2024", "0000", "Jan", "pm", "+05:30", "EUR"]
    for _ in range(60):
        words = ["".join(chance.choices(parts, k=chance.randint(1, 7))) for _ in range(20)]
        assert judge(text := pl.Series(words)).kind in ("number", "category", "date")
        for kind in "number", "date":
            assert [len(each) for each in convert(text, Column("x", kind=kind))] == [20, 20]
        assert sorted(in_time_order(words)) == sorted(words)
        assert all(isinstance(plain_spelling(word), str) for word in words)
