"""Reading Parquet files with polars, and LIBSVM files with scikit-learn."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from io import BytesIO
from typing import Any, BinaryIO, TextIO

import numpy as np
import polars as pl

from ringwise.exceptions import InputError
from ringwise.io.grid import check_cell_lengths
from ringwise.io.options import FileOptions
from ringwise.io.raw import (
    Piece,
    RawTable,
    check_text_size,
    check_width,
    column_names,
    library_call,
    piece_rows,
    read_whole,
    tidy,
)
from ringwise.tables.dates import MOMENT

_PERIODS = {
    "Y": "y",
    "A": "y",
    "Q": "q",
    "M": "mo",
    "W": "w",
    "D": "d",
    "h": "h",
    "min": "m",
    "s": "s",
}


def read_parquet(file: str, stream: BinaryIO, options: FileOptions) -> RawTable:
    """Open a Parquet file, which is read a piece at a time if it lies on disk."""
    # Timestamps are stored in UTC, so a zone that polars cannot parse, such as +05:30, can be
    # ignored. polars' error message for such a zone names this variable as the way to do that.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    source = stream if stream.seekable() else BytesIO(read_whole(file, stream))
    size = source.seek(0, os.SEEK_END)
    source.seek(0)
    with library_call(f"{file} cannot be read as Parquet."):
        coded = _pandas_categoricals(source)
        scan = pl.scan_parquet(source)
        stored = scan.collect_schema().names()
        height = scan.select(pl.len()).collect().item()
    # pandas stores an unnamed index as a column with such a name.
    own = [name for name in stored if not re.fullmatch(r"__index_level_\d+__", name)]
    names = column_names(file, own)

    def frames(step: int) -> Iterator[pl.DataFrame]:
        n_bytes = 0
        for start in range(0, height, 8 * step):  # each read unpacks whole row groups
            with library_call(f"{file} is a damaged Parquet file."):
                part = scan.slice(start, 8 * step).collect()
                columns = [_plain_type(file, name, part.get_column(name).alias("")) for name in own]
                columns = [
                    cells.cast(pl.String).cast(pl.Categorical) if name in coded else cells
                    for name, cells in zip(own, columns, strict=True)
                ]
            n_bytes += sum(map(_text_size, columns))
            check_text_size(file, n_bytes, (start + part.height) * len(own), size)
            yield from pl.DataFrame(dict(zip(names, columns, strict=True))).iter_slices(step)

    return replace(_typed_table(file, names, frames(piece_rows(len(names)))), height=height)


def _pandas_categoricals(source: BinaryIO) -> set[str]:
    """Return the columns that pandas' metadata marks as categorical. Some may hold numbers."""
    notes = json.loads(pl.read_parquet_metadata(source).get("pandas", "{}"))
    source.seek(0)
    columns = notes.get("columns", ())
    return {each.get("field_name") for each in columns if each["pandas_type"] == "categorical"}


def _text_size(cells: pl.Series) -> int:
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return 0
    return int(cells.cast(pl.String).str.len_bytes().cast(pl.Int64).sum())


def _plain_type(file: str, name: str, cells: pl.Series) -> pl.Series:
    """Give pandas' periods and intervals the values that they have in its CSV files."""
    if isinstance(cells.dtype, pl.Datetime):
        return cells.to_physical().cast(pl.Datetime(cells.dtype.time_unit)).cast(MOMENT)
    if not isinstance(cells.dtype, pl.Extension):
        return cells
    kind, details, cells = cells.dtype.ext_name(), cells.dtype.ext_metadata(), cells.ext.storage()
    if kind == "pandas.period":
        return _period_starts(file, name, cells, json.loads(details or "")["freq"])
    if kind == "pandas.interval":
        closed = json.loads(details or "")["closed"]
        left, right = (end.cast(pl.String) for end in cells.struct.unnest())
        opening, closing = "(["[closed in ("left", "both")], ")]"[closed in ("right", "both")]
        return (opening + left + ", " + right + closing).cast(pl.Categorical)
    return cells


def _period_starts(file: str, name: str, ordinals: pl.Series, frequency: str) -> pl.Series:
    """Convert pandas' period numbers, which count from 1970, to the periods' first days."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    if unit not in _PERIODS or anchor not in ("", "DEC", "SUN"):
        raise InputError(
            f"{file}, column {name!r}: periods of {frequency!r} cannot be read. Save them as dates."
        )
    first = pl.datetime(1969, 12, 22) if unit == "W" else pl.datetime(1970, 1, 1)
    steps = pl.lit(ordinals.cast(pl.String) + _PERIODS[unit])
    return pl.select(first.dt.offset_by(steps)).to_series()


def read_libsvm(file: str, text: TextIO, options: FileOptions) -> RawTable:
    """Open a LIBSVM file: a column "label", then "x1" for index 1 and so on."""
    content = read_whole(file, text)
    if isinstance(parsed := _parse_libsvm(content), str):
        lines = content.split("\n")
        raise InputError(f"{file} cannot be read as LIBSVM: {parsed}, in row {_bad_row(lines)}.")
    X, y = parsed
    first = int(0 not in X.indices)
    check_width(file, 1 + X.shape[1] - first)
    names = ["label", *(f"x{index}" for index in range(first, X.shape[1]))]
    step = piece_rows(len(names))
    blocks = (
        np.column_stack([y[start : start + step], X[start : start + step, first:].toarray()])
        for start in range(0, len(y), step)
    )
    frames = (pl.DataFrame(block, schema=names, orient="row") for block in blocks)
    return replace(_typed_table(file, names, frames), target="label", sparse=True, height=len(y))


def _parse_libsvm(content: str) -> tuple[Any, np.ndarray] | str:
    """Return the rows and their labels, or scikit-learn's error message."""
    from sklearn.datasets import load_svmlight_file

    try:
        # If scikit-learn guessed the first index, it would shift the columns of some files.
        return load_svmlight_file(BytesIO(content.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        return str(error).rstrip(".")[:200]


def _bad_row(lines: list[str]) -> int:
    """Find the first invalid line by bisection, because scikit-learn does not report it."""
    start, stop = 0, len(lines)
    while (middle := (start + stop) // 2) > start:
        refused = isinstance(_parse_libsvm("\n".join(lines[start:middle])), str)
        start, stop = (start, middle) if refused else (middle, stop)
    return start + 1


def _typed_table(file: str, names: list[str], frames: Iterable[pl.DataFrame]) -> RawTable:
    def pieces() -> Iterator[Piece]:
        row = 1
        for frame in frames:
            cells = pl.DataFrame(
                dict(zip(names, (_tidy_typed(cells.alias("")) for cells in frame), strict=True))
            )
            piece = Piece(file, cells, np.arange(row, row + frame.height))
            check_cell_lengths(piece)
            row += frame.height
            yield piece

    return RawTable(file, names, pieces())


def _tidy_typed(cells: pl.Series) -> pl.Series:
    if cells.dtype in (pl.Categorical, pl.Enum):
        return tidy(cells.cast(pl.String)).cast(pl.Categorical)
    if cells.dtype in (pl.String, pl.Null, pl.Time):
        return tidy(cells.cast(pl.String))
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 86_400e6
    return cells.fill_nan(None) if cells.dtype.is_float() else cells
