"""Reading Weka's ARFF files.

The parser is our own, because no library handles tabs, comments, date formats and row weights.
"""

import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, TextIO

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.io.grid import check_cell_lengths
from ringwise.io.options import FileOptions
from ringwise.io.raw import Piece, RawTable, check_width, column_names, next_line, piece_rows, tidy
from ringwise.tables.cells import quoted

#: A quoted value, a comment, a brace, a bare word, or a quotation mark that is never closed.
_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}]|[^\s,{}%'"][^\s,{}%]*+|['"]"""
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
#: The parts of a Java date pattern, as polars writes them.
_DATE_PARTS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "mm": "%M",
    "ss": "%S",
    "a": "%p",
}


class _Attribute(NamedTuple):
    """`values` are those of a nominal attribute, and `pattern` is that of a date."""

    name: str
    kind: str
    values: tuple[str, ...] = ()
    pattern: str = ""


class _Line(NamedTuple):
    file: str
    number: int
    tokens: list[str]

    def fault(self, what: str) -> InputError:
        return InputError(f"{self.file} cannot be read as ARFF: {what} in line {self.number}.")


def read_arff(file: str, text: TextIO, options: FileOptions) -> RawTable:
    """Open an ARFF file. Nominal attributes are categories, and the last is the target."""
    lines = _lines(file, text)
    attributes = _header(file, lines)
    names = column_names(file, [attribute.name for attribute in attributes])

    def pieces() -> Iterator[Piece]:
        while part := list(islice(lines, piece_rows(len(names)))):
            rows, weights = zip(*(_row(line, attributes) for line in part), strict=True)
            by_column = zip(names, attributes, zip(*rows, strict=True), strict=True)
            columns = {name: _column(each, cells, part) for name, each, cells in by_column}
            numbers = np.array([line.number for line in part])
            given = np.array(weights) if set(weights) != {1.0} else None
            piece = Piece(file, pl.DataFrame(columns), numbers, weights=given)
            check_cell_lengths(piece)
            yield piece

    orders = {
        name: "dmy" if each.pattern.find("d") < each.pattern.find("M") else "mdy"
        for name, each in zip(names, attributes, strict=True)
        if each.pattern[:1] in ("d", "M")
    }
    return RawTable(file, names, pieces(), target=names[-1], date_orders=orders)


def _lines(file: str, text: TextIO) -> Iterator[_Line]:
    for number, content in enumerate(iter(lambda: next_line(file, text), ""), 1):
        line = _Line(file, number, _TOKEN.findall(content))
        if line.tokens and line.tokens[-1].startswith("%"):
            line.tokens.pop()
        if "'" in line.tokens or '"' in line.tokens:
            raise line.fault("a quotation mark is never closed")
        if line.tokens:
            yield line


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _header(file: str, lines: Iterator[_Line]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for line in lines:
        keyword = line.tokens[0].lower()
        if keyword == "@data" and attributes:
            return attributes
        if keyword == "@attribute" and len(line.tokens) > 2:
            attributes.append(_attribute(line))
            check_width(file, len(attributes))
        elif keyword != "@relation":
            raise line.fault(f"{quoted(line.tokens[0])} is out of place or incomplete")
    raise InputError(f"{file} cannot be read as ARFF: it has no line @data.")


def _attribute(line: _Line) -> _Attribute:
    name, kind, rest = _unquoted(line.tokens[1]), line.tokens[2].lower(), line.tokens[3:]
    if kind == "{" and "}" in rest:
        return _Attribute(name, "nominal", tuple(map(_unquoted, rest[: rest.index("}")])))
    if kind in ("numeric", "real", "integer"):  # all one type, which may hold fractions
        return _Attribute(name, "numeric")
    if kind in ("string", "date"):
        return _Attribute(name, kind, pattern=_unquoted(rest[0]) if rest and kind == "date" else "")
    raise line.fault(f"the type {quoted(kind)} of {quoted(name)} is not one that can be read")


def _row(line: _Line, attributes: list[_Attribute]) -> tuple[list[str | None], float]:
    tokens, weight = line.tokens, 1.0
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        tokens, weight = tokens[:-3], _weight(line, tokens[-2])
    if tokens[0] == "{" and tokens[-1] == "}":
        return _sparse_row(line, tokens[1:-1], attributes), weight
    if len(tokens) != len(attributes):
        raise line.fault(f"there are {len(tokens)} values for {len(attributes)} attributes")
    return [None if token == "?" else _unquoted(token) for token in tokens], weight


def _weight(line: _Line, token: str) -> float:
    try:
        if 0 <= (weight := float(token)) < math.inf:
            return weight
    except ValueError:
        pass
    raise line.fault(f"{quoted(token)} is not a weight")


def _sparse_row(line: _Line, tokens: list[str], attributes: list[_Attribute]) -> list[str | None]:
    """Expand a sparse row. An omitted value is zero, or a nominal attribute's first value."""
    row = ["0" if a.kind == "numeric" else next(iter(a.values), None) for a in attributes]
    if len(tokens) % 2:
        raise line.fault("an index has no value")
    for index, token in zip(tokens[::2], tokens[1::2], strict=True):
        if not (index.isdecimal() and len(index) < 9 and int(index) < len(row)):
            raise line.fault(f"{quoted(index)} is not the index of an attribute")
        row[int(index)] = None if token == "?" else _unquoted(token)
    return row


def _column(attribute: _Attribute, cells: tuple[str | None, ...], lines: list[_Line]) -> pl.Series:
    text = pl.Series(cells, dtype=pl.String)
    if attribute.kind == "numeric":
        values = text.cast(pl.Float64, strict=False)
        faulty = text.is_not_null() & values.is_null()
        values = values.fill_nan(None)
    elif attribute.kind == "nominal":
        faulty, values = ~text.is_in(attribute.values), tidy(text).cast(pl.Categorical)
    else:
        return _dates(tidy(text), attribute.pattern)
    if faulty.any():
        position = faulty.arg_true()[0]
        what = f"{quoted(cells[position])} is not a value of {quoted(attribute.name)}"
        raise lines[position].fault(what)
    return values


def _dates(text: pl.Series, pattern: str) -> pl.Series:
    """Parse dates by their declared pattern. If that fails, return the text unchanged."""
    parts = [match[0] for match in re.finditer(r"'[^']*'|([A-Za-z])\1*|.", pattern)]
    unknown = any(part.isalpha() and part not in _DATE_PARTS for part in parts)
    if not parts or unknown or "%" in pattern:
        return text
    spelling = "".join(_DATE_PARTS.get(part, part.strip("'")) for part in parts)
    try:
        return text.str.to_datetime(spelling, time_unit="us")
    except pl.exceptions.PolarsError:
        return text
