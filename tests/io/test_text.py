"""Text files as people save them give the clean file's result, or a message that helps."""

import csv
import gzip
import io
import unicodedata

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from ringwise.exceptions import InputError, RingwiseWarning
from ringwise.io.opening import open_table
from ringwise.io.options import FileOptions

CLEAN = "size,café,code,y\n1.5,Zürich,007,yes\n,NA,012,no\n-1200.25,None,007,None\n"
EXPECTED = {
    "size": [1.5, None, -1200.25],
    "café": ["Zürich", "NA", "None"],
    "code": ["007", "012", "007"],
    "y": ["yes", "no", "None"],
}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def each_cell(spell, separator=","):
    return "".join(separator.join(map(spell, line.split(","))) + "\n" for line in CLEAN.split())


SAVED_OTHERWISE = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace("1200", "1\u202f200"),
    "thousands commas": CLEAN.replace("-1200.25", '"-1,200.25"'),
    "true minus": CLEAN.replace("-", "\u2212"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "spaces": each_cell(" {} ".format),
    "no-break spaces": each_cell("{}\u00a0".format),
    "quoted": each_cell('"{}"'.format),
    "quoted with spaces": each_cell('"{}"'.format, " , "),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "separator-only rows": ",,,\n" + CLEAN.replace("\n", "\n,,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "title": "Sales report\n" + CLEAN,
    "title with a comma": "Sales, by town\n\n" + CLEAN,
    "padded title": "Sales report,,,\n,,,\n" + CLEAN,
    "title above semicolons": "Sales, by town\n" + SEMICOLONS,
    "settings above": "Report:,Sales,2026\nTown:,all,all\n\n" + CLEAN,
    "comments": "# exported: today\n# by: me\n" + CLEAN,
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    **{
        f"blank as {word!r}": CLEAN.replace("\n,", f"\n{word},") for word in ("?", "NA", " ", "NaN")
    },
}


@pytest.mark.parametrize("text", SAVED_OTHERWISE.values(), ids=SAVED_OTHERWISE)
def test_the_way_a_file_is_saved_does_not_matter(read, text):
    assert read(text) == EXPECTED
    assert read(CLEAN, text) == EXPECTED


@pytest.mark.parametrize(
    "later",
    [
        "y,code,café,size\nno,12,Bern,2\n",
        "Si ze,café,co_de,y\n2,Bern,12,no\n",
        "SIZE,Café, Code ,Y\n2,Bern,12,no\n",
        "note,size,café,code,y\nanything,2,Bern,12,no\n",
    ],
)
@pytest.mark.filterwarnings("ignore:.*ignored 'note'")
def test_later_files_are_matched_by_name_and_read_as_the_first_was(read, later):
    assert read(CLEAN, later) == {"size": [2.0], "café": ["Bern"], "code": ["012"], "y": ["no"]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_the_option(read, encoding):
    assert read(CLEAN.encode(encoding), encoding=encoding) == EXPECTED
    with pytest.raises(InputError, match=r"1\.csv is not UTF-8 text.*--encoding"):
        read(CLEAN.encode(encoding))


def test_a_bad_byte_far_into_a_file_names_the_option(read):
    with pytest.raises(InputError, match="--encoding"):
        read(b"x,y\n" + b"1.5,a\n" * 50_000 + b"2,caf\xe9\n")


def test_standard_input(monkeypatch):
    packed = io.BufferedReader(io.BytesIO(gzip.compress(CLEAN.encode(), mtime=0)))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(packed))
    with open_table("-", FileOptions()) as table:
        assert next(table.pieces).cells["café"].to_list() == EXPECTED["café"]


def test_a_file_without_a_header_is_read_by_position(read):
    with pytest.warns(RingwiseWarning, match="skipped '\\|stray' above row 2"):
        found = read("|stray\n1, a, p\n2, b, q\n", target="-1", header=False)
    assert found == {"column_1": [1, 2], "column_2": ["a", "b"], "y": ["p", "q"]}


def test_options_find_a_table_that_cannot_be_guessed(read):
    text = "made on monday\nx y\n1.5  a\n2  b\n"
    assert read(text, separator=" ", skip_lines=1) == {"x": [1.5, 2], "y": ["a", "b"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1.csv is empty"),
        ("\n \n,,\n", "1.csv is empty"),
        ("x,y\n", "1.csv has no rows"),
        ("x,y\n1,\n", "1.csv has no rows with a label"),
        ("x,z,y\n1,2,a\n\n3,b\n", "1.csv, row 4: expected 3 cells but found 2, ending in 'b'"),
        ("x,y\n1,a\n2,b\n3,4,c\n", "1.csv, row 4: expected 2 cells but found 3, ending in 'c'"),
        ("x,z,x ,y\n1,2,3,a\n", "1.csv: columns 1 and 3 are both named 'x'"),
        ('x,y\n1,a\n"2,b\n3,c\n', "1.csv, row 3: a quotation mark is never closed"),
        ('x,y\n"p,a\nq,b\n"r",c\n', "1.csv, row 2: a quotation mark is never closed"),
        ('x,y\n"two\nlines",a\n1\n', "1.csv, row 4: expected 2 cells"),
        ("5.1,3.5,y\n4.9,3.0,a\n", "row 1: '5.1' looks like data.*--no-header"),
        ("x,y\n1,a\n2,\0\n", "1.csv, row 3 holds a NUL"),
        ("x,why\n1,a\n", "1.csv has no column 'y'. Its columns are 'x', 'why'"),
        ("y\na\n", "nothing to learn from.*--separator"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged or unfinished gzip"),
    ],
)
def test_a_broken_file_is_refused_with_the_place(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_missing_column_is_named_with_its_near_match(read):
    with pytest.raises(InputError, match=r"2\.csv lacks the column 'size'\. Did you mean 'sise'"):
        read(CLEAN, CLEAN.replace("size", "sise"))


def test_quotation_marks_in_tsv_swallow_no_rows(read):
    text = 'x\tw\ty\n1\t"\ta\n2\t"Big" Joe\ta\n3\t"\tb\n4\t"a ""b"""\tb\n'
    assert read(text)["w"] == ['"', '"Big" Joe', '"', 'a "b"']
    with pytest.raises(InputError, match="row 2: a quotation mark is never closed"):
        read('x,w,y\n1,",a\n2,same,a\n3,",b\n')


def test_rows_are_numbered_across_blocks(read, small_blocks):
    rows = '"1.5",a\n' * 30 + "\n" + "2.5,b\n" * 30
    with pytest.raises(InputError, match="row 63, column 'x': 'oops'"):
        read(f"x,y\n{rows}oops,a\n")


cells = st.text(st.sampled_from('ab é,;"\n\t'), max_size=6).map("<{}>".format)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(
    rows=st.lists(st.lists(cells, min_size=3, max_size=3), min_size=1, max_size=25),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_comes_back(save, small_blocks, rows, separator, quoting):
    # In TSV, a cell of several lines that each have a whole row's tabs can be read in two ways.
    lines = "\n".join(map("\t".join, rows)).split("\n")
    assume(separator != "\t" or len(lines) == len(rows) or any(x.count("\t") != 2 for x in lines))
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([["p", "q", "r"], *rows])
    with open_table(save(text.getvalue()), FileOptions()) as table:
        assert [list(row) for piece in table.pieces for row in piece.cells.rows()] == rows
