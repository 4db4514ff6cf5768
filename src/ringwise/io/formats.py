"""Parquet, ARFF and LIBSVM, each through its library."""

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
    check_width,
    column_names,
    piece_rows,
    read_whole,
    tidy,
)

_ARFF_DATE = re.compile(r"""^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)date\b.*""", re.I | re.M)


def read_parquet(file: str, stream: BinaryIO, options: FileOptions) -> RawTable:
    """Open a Parquet file, which is read a piece at a time if it lies on disk."""
    scan = pl.scan_parquet(stream if stream.seekable() else BytesIO(read_whole(file, stream)))

    def frames(step: int) -> Iterator[pl.DataFrame]:
        try:
            for start in range(0, height, 8 * step):  # each read unpacks whole row groups
                yield from scan.slice(start, 8 * step).collect().iter_slices(step)
        except pl.exceptions.PolarsError:
            raise InputError(f"{file} is a damaged Parquet file.") from None

    try:
        names = column_names(file, scan.collect_schema().names())
        height = scan.select(pl.len()).collect().item()
    except pl.exceptions.PolarsError:
        raise InputError(f"{file} cannot be read as Parquet.") from None
    return replace(_typed_table(file, names, frames(piece_rows(len(names)))), height=height)


def read_arff(file: str, text: TextIO, options: FileOptions) -> RawTable:
    """Open an ARFF file. Nominal attributes are categories, and the last is the target."""
    import arff

    try:
        # The library knows no dates. As text they are recognised like those of any other file.
        content = arff.loads(_ARFF_DATE.sub(r"\1string", read_whole(file, text)))
    except arff.ArffException as error:
        raise InputError(f"{file} cannot be read as ARFF: {error}") from None
    names = column_names(file, [name for name, _ in content["attributes"]])
    columns = []
    for position, (name, declared) in enumerate(content["attributes"]):
        is_text = declared == "STRING" or isinstance(declared, list)
        values = [row[position] for row in content["data"]]
        column = pl.Series(name, values, pl.String if is_text else pl.Float64)
        columns.append(column.cast(pl.Categorical) if isinstance(declared, list) else column)
    return replace(_typed_table(file, names, [pl.DataFrame(columns)]), target=names[-1])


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
    """Return the rows and their labels, or the library's complaint."""
    from sklearn.datasets import load_svmlight_file

    try:
        # Left to guess where indices start, the library would shift the columns of some files.
        return load_svmlight_file(BytesIO(content.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        return str(error).rstrip(".")[:200]


def _bad_row(lines: list[str]) -> int:
    """Find by halving the first line that the library refuses, since it does not say."""
    start, stop = 0, len(lines)
    while (middle := (start + stop) // 2) > start:
        refused = isinstance(_parse_libsvm("\n".join(lines[start:middle])), str)
        start, stop = (start, middle) if refused else (middle, stop)
    return start + 1


def _typed_table(file: str, names: list[str], frames: Iterable[pl.DataFrame]) -> RawTable:
    def pieces() -> Iterator[Piece]:
        row = 1
        for frame in frames:
            cells = pl.DataFrame(dict(zip(names, map(_tidy_typed, frame), strict=True)))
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
