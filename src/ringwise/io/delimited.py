"""Reading CSV, TSV and similar text files, a block of lines at a time."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from io import StringIO
from itertools import chain
from typing import TextIO

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.io.grid import Grid, Grids
from ringwise.io.options import FileOptions
from ringwise.io.raw import MAX_CELL, MAX_LINE, check_width, next_line, tidy

#: The comma comes last because it also occurs inside the numbers of the other three.
_SEPARATORS = "\t;|,"
_HEAD = 200_000
_WHOLLY_QUOTED = r'^"((?:[^"]|"")*)"$'
_BLOCK = 3_000_000
#: A wide file gets larger blocks, so that the work per column is spread over enough rows.
_BLOCK_PER_COLUMN = 1_000


def read_delimited(file: str, text: TextIO, options: FileOptions) -> Grids:
    """Open a text file whose cells are separated by one character."""
    for _ in range(options.skip_lines):
        if not next_line(file, text):
            break
    head = text.read(_HEAD) + next_line(file, text)
    if "\0" in head:
        row = options.skip_lines + 1 + head.count("\n", 0, head.index("\0"))
        raise InputError(
            f"{file}, row {row} holds a NUL character, so it is not plain text. If the file is "
            "UTF-16, pass --encoding."
        )
    lines = head.split("\n", 100)[:100]
    separator = _given_separator(options) or _likeliest_separator(head)
    width = 1 + max(line.count(separator) for line in lines)
    if '"' not in head:
        check_width(file, width - 1)  # before any cell is split off; one separator may trail
    size = min(max(_BLOCK, width * _BLOCK_PER_COLUMN), MAX_LINE)
    return Grids(file, _grids(file, head, text, separator, size, options.skip_lines + 1), separator)


def _given_separator(options: FileOptions) -> str | None:
    separator = "\t" if options.separator in ("tab", r"\t") else options.separator
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"--separator takes one character, or 'tab', not {separator!r}.")
    return separator


def _likeliest_separator(head: str) -> str:
    """Choose the separator found in most lines. On a tie, prefer rows of equal length."""
    lines = re.sub('"[^"]*"', "", head).split("\n", 100)[:100]

    def fit(separator: str) -> tuple[int, int]:
        widths = Counter(line.count(separator) for line in lines if separator in line)
        return widths.total(), max(widths.values(), default=separator == ",")

    return max(_SEPARATORS, key=fit)


def _are_alike(lines: list[str], separator: str = "\t") -> bool:
    """Return whether all lines that contain the separator contain it equally often."""
    return len({line.count(separator) for line in lines} - {0}) == 1


def _dialect(separator: str, quoting: int = csv.QUOTE_MINIMAL) -> dict:
    return {"delimiter": separator, "skipinitialspace": True, "quoting": quoting}


def _grids(
    file: str, head: str, text: TextIO, separator: str, size: int, row: int
) -> Iterator[Grid]:
    width = None
    while block := head + text.read(size) + next_line(file, text):
        head = ""
        # The TSV specification has no quoting, but many programs quote cells as in CSV.
        literal = separator == "\t" and '"' in block and _is_plain_tsv(block, width)
        plain = literal or not ('"' in block or separator == " ")
        if plain and (grid := _split_even(block, separator, row)):
            n_lines = len(grid.rows)
        else:
            dialect = _dialect(separator, csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL)
            grid, n_lines = _split_any(file, block, text, dialect, row)
        if literal:
            inner = grid.cells.str.extract(_WHOLLY_QUOTED).str.replace_all('""', '"', literal=True)
            grid = replace(grid, cells=tidy(inner.fill_null(grid.cells)))
        row, width = row + n_lines, width or int(grid.lengths.max())
        yield replace(grid, may_be_cut=not block.endswith("\n"))


def _is_plain_tsv(block: str, width: int | None) -> bool:
    """Return whether each line is one row, so that no quoted cell holds a tab or a line end."""
    lines = block.split("\n")
    if not _are_alike(lines):
        return False
    if any('"' in line and "\t" not in line for line in lines):
        return False
    return width is None or any(line.count("\t") == width - 1 for line in lines)


def _split_even(block: str, separator: str, row: int) -> Grid | None:
    """Split unquoted rows of one length, several times faster than the csv module can."""
    block = block.removesuffix("\n")
    height, width = 1 + block.count("\n"), 1 + block.partition("\n")[0].count(separator)
    # polars pads a short row silently. If the total count of separators is right, a short row
    # implies a long one, which polars refuses.
    if not (1 < width < 1_000 and separator.isascii()):
        return None
    if block.count(separator) != height * (width - 1):
        return None
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    try:
        frame = pl.read_csv(
            f"{block}\n".encode(),
            has_header=False,
            separator=separator,
            quote_char=None,
            schema=schema,
        )
    except pl.exceptions.PolarsError:
        return None
    by_row = np.arange(height * width, dtype=np.uint32).reshape(width, height).T.ravel()
    cells = tidy(pl.concat(frame.get_columns(), rechunk=True).gather(by_row).alias(""), block)
    return Grid(cells, np.full(height, width), row + np.arange(height))


def _split_any(file: str, block: str, text: TextIO, dialect: dict, row: int) -> tuple[Grid, int]:
    lines = StringIO(block).readlines()
    ended = False

    def rest() -> Iterator[str]:
        """Supply the lines of a quoted cell that runs past the block."""
        nonlocal ended
        while line := next_line(file, text):
            lines.append(line)
            yield line
        ended = True

    n_lines = len(lines)
    reader = csv.reader(chain(lines.copy(), rest()), **dialect)
    cells: list[str] = []
    lengths, rows = [], [row]
    try:
        for record in reader:
            taken = lines[rows[-1] - row : reader.line_num]
            if ended or (len(taken) > 1 and not _is_well_quoted(taken, dialect["delimiter"])):
                raise InputError(f"{file}, row {rows[-1]}: a quotation mark is never closed.")
            cells += record or [""]
            lengths.append(len(record) or 1)
            rows.append(row + reader.line_num)
            if reader.line_num >= n_lines:
                break
    except csv.Error:
        raise InputError(
            f"{file}, row {rows[-1]}: a cell is longer than the limit of {MAX_CELL:,} characters, "
            "or a quotation mark is never closed."
        ) from None
    grid = Grid(tidy(pl.Series(cells, dtype=pl.String)), np.array(lengths), np.array(rows[:-1]))
    return grid, reader.line_num


def _is_well_quoted(lines: list[str], separator: str) -> bool:
    """Return whether lines are one row with a multi-line cell, not rows after a stray quote."""
    ditto = re.compile(rf'(^|{re.escape(separator)})"({re.escape(separator)}|$)')
    if _are_alike(lines, separator) and ditto.search(lines[0]) and ditto.search(lines[-1]):
        return False
    if separator != " ":
        lines = [re.sub('" +', '"', line) for line in lines]
    try:
        return bool(list(csv.reader(lines, strict=True, **_dialect(separator))))
    except csv.Error:
        return False
