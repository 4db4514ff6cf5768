"""CSV and its relatives, a block at a time."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from io import StringIO
from itertools import chain
from typing import TextIO

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.io.grid import Grid, table_of
from ringwise.io.options import FileOptions
from ringwise.io.raw import MAX_CELL, MAX_LINE, RawTable, check_width, tidy

#: The comma comes last because it also occurs inside the numbers of the other three.
_SEPARATORS = "\t;|,"
_HEAD = 200_000
_BLOCK = 3_000_000
#: A wide file gets larger blocks, so that the work per column is spread over enough rows.
_BLOCK_PER_COLUMN = 1_000


def read_delimited(file: str, text: TextIO, options: FileOptions) -> RawTable:
    """Open a text file whose cells are separated by one character."""
    for _ in range(options.skip_lines):
        if not _line(file, text):
            break
    head = text.read(_HEAD) + _line(file, text)
    if "\0" in head:
        row = options.skip_lines + 1 + head.count("\n", 0, head.index("\0"))
        raise InputError(
            f"{file}, row {row} holds a NUL character, so it is not plain text. If the file is "
            "UTF-16, pass --encoding."
        )
    lines = head.split("\n", 100)[:100]
    separator = _given_separator(options) or max(_SEPARATORS, key=lambda s: _fit(lines, s))
    width = 1 + max(line.count(separator) for line in lines)
    if '"' not in head:
        check_width(file, width - 1)  # before any cell is split off; one separator may trail
    size = min(max(_BLOCK, width * _BLOCK_PER_COLUMN), MAX_LINE)
    grids = _grids(file, head, text, separator, size, options.skip_lines + 1)
    return replace(table_of(file, grids, options), separator=separator)


def _given_separator(options: FileOptions) -> str | None:
    separator = "\t" if options.separator in ("tab", r"\t") else options.separator
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"--separator takes one character, or 'tab', not {separator!r}.")
    return separator


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """Score a separator: how many rows it splits at all, then how many of them alike."""
    widths: Counter[int] = Counter()
    if any(separator in line for line in lines):
        rows = csv.reader((line[:MAX_CELL] for line in lines), **_dialect(separator))
        with suppress(csv.Error):  # reading proper will name the row
            widths.update(len(row) for row in rows if len(row) > 1)
    return widths.total(), max(widths.values(), default=separator == ",")


def _dialect(separator: str) -> dict:
    return {"delimiter": separator, "skipinitialspace": True}


def _line(file: str, text: TextIO) -> str:
    line = text.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise InputError(f"{file} has a line longer than the limit of {MAX_LINE:,} characters.")
    return line


def _grids(
    file: str, head: str, text: TextIO, separator: str, size: int, row: int
) -> Iterator[Grid]:
    while block := head + text.read(size) + _line(file, text):
        head = ""
        if '"' in block or separator == " ":
            grid, n_lines = _split_quoted(file, block, text, separator, row)
        else:
            grid, n_lines = _split_plain(block, separator, row)
        row += n_lines
        yield grid


def _split_plain(block: str, separator: str, row: int) -> tuple[Grid, int]:
    """Split a block without quotes, several times faster than the csv module can."""
    rows = pl.Series([block.removesuffix("\n")]).str.split("\n").explode().str.split(separator)
    lengths = rows.list.len().to_numpy().astype(np.int64)
    return Grid(tidy(rows.explode(), block), lengths, row + np.arange(len(rows))), len(rows)


def _split_quoted(
    file: str, block: str, text: TextIO, separator: str, row: int
) -> tuple[Grid, int]:
    lines = StringIO(block).readlines()
    ended = False

    def rest() -> Iterator[str]:
        """Supply the lines of a quoted cell that runs past the block."""
        nonlocal ended
        while line := _line(file, text):
            lines.append(line)
            yield line
        ended = True

    n_lines = len(lines)
    reader = csv.reader(chain(lines.copy(), rest()), **_dialect(separator))
    cells: list[str] = []
    lengths, rows = [], [row]
    try:
        for record in reader:
            taken = lines[rows[-1] - row : reader.line_num]
            if ended or (len(taken) > 1 and not _is_well_quoted(taken, separator)):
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
    """Tell a cell of several lines from a stray quotation mark that has swallowed some rows."""
    if separator != " ":
        lines = [re.sub('" +', '"', line) for line in lines]
    try:
        return bool(list(csv.reader(lines, strict=True, **_dialect(separator))))
    except csv.Error:
        return False
