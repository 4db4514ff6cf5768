"""Excel, Parquet, ARFF and LIBSVM, each through its library."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from io import BytesIO
from typing import Any, BinaryIO, TextIO
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl

from ringwise.exceptions import InputError, near_match
from ringwise.tables.files.grid import Grid, check_cell_lengths, table_of
from ringwise.tables.files.options import FileOptions
from ringwise.tables.files.raw import (
    FREE_BYTES,
    MAX_PACKING,
    MAX_WHOLE_BYTES,
    PIECE_CELLS,
    Piece,
    RawTable,
    check_width,
    column_names,
    tidy,
)

_ARFF_DATE = re.compile(r"""^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)date\b.*""", re.I | re.M)


def read_excel(file: str, stream: BinaryIO, options: FileOptions) -> RawTable:
    """Open one sheet of a workbook."""
    import fastexcel

    content = _whole(file, stream)
    try:
        if content.startswith(b"PK"):
            _check_unpacked_size(file, content)
        book = fastexcel.read_excel(content)
        sheet = _choose_sheet(file, book.sheet_names, options.sheet)
        text, numbers = (
            book.load_sheet(sheet, header_row=None, skip_rows=options.skip_lines, dtypes=dtype)
            for dtype in ("string", "float")
        )
        grids = _sheet_grids(text.to_polars(), numbers.to_polars(), options.skip_lines + 1)
    except (fastexcel.FastExcelError, BadZipFile):
        raise InputError(f"{file} cannot be read as a workbook.") from None
    check_width(file, text.width)
    if len(book.sheet_names) == 1:
        return table_of(file, grids, options)
    table = table_of(f"{file} (sheet {sheet!r})", grids, options)
    if options.sheet is None:
        table.remarks.append(f"Only sheet {sheet!r} of {file} was read; --sheet picks another.")
    return table


def _whole(file: str, stream: Any) -> Any:
    """Read all of a binary or text stream, up to the limit."""
    blocks = [stream.read(0)]
    while block := stream.read(FREE_BYTES):
        blocks.append(block)
        if sum(map(len, blocks)) > MAX_WHOLE_BYTES:
            raise InputError(
                f"{file} is larger than the limit of {MAX_WHOLE_BYTES:,} bytes for its format. "
                "Save it as a CSV or Parquet file."
            )
    return blocks[0].join(blocks)


def _check_unpacked_size(file: str, content: bytes) -> None:
    with ZipFile(BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_WHOLE_BYTES, max(FREE_BYTES, MAX_PACKING * len(content)))
    if size > limit:
        raise InputError(f"{file} unpacks to {size:,} bytes; the limit is {limit:,}.")


def _choose_sheet(file: str, names: list[str], wanted: str | None) -> str:
    if wanted is None:
        return names[0]
    for name in (*(name for name in names if name == wanted), *names):
        if name.casefold() == wanted.casefold():
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    hint = near_match(wanted, names) or f" Its sheets are {', '.join(map(repr, names))}."
    raise InputError(f"{file} has no sheet {wanted!r}.{hint}")


def _sheet_grids(text: pl.DataFrame, numbers: pl.DataFrame, first_row: int) -> Iterator[Grid]:
    """Yield a sheet as text, restoring the digits that its library rounds away."""
    step = _piece_rows(text.width)
    for start in range(0, text.height, step):
        cells, exact = (pl.concat(frame.slice(start, step)) for frame in (text, numbers))
        rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
        cells = exact.cast(pl.String).zip_with(rounded, cells)
        height = len(cells) // text.width
        by_row = np.arange(len(cells)).reshape(text.width, height).T.ravel()
        rows = first_row + start + np.arange(height)
        yield Grid(tidy(cells.gather(by_row)), np.full(height, text.width), rows)


def read_parquet(file: str, stream: BinaryIO, options: FileOptions) -> RawTable:
    """Open a Parquet file, which is read a piece at a time if it lies on disk."""
    scan = pl.scan_parquet(stream if stream.seekable() else BytesIO(_whole(file, stream)))

    def frames(step: int) -> Iterator[pl.DataFrame]:
        try:
            height = scan.select(pl.len()).collect().item()
            for start in range(0, height, 8 * step):  # each read unpacks whole row groups
                yield from scan.slice(start, 8 * step).collect().iter_slices(step)
        except pl.exceptions.PolarsError:
            raise InputError(f"{file} is a damaged Parquet file.") from None

    try:
        names = column_names(file, scan.collect_schema().names())
    except pl.exceptions.PolarsError:
        raise InputError(f"{file} cannot be read as Parquet.") from None
    return _typed_table(file, names, frames(_piece_rows(len(names))))


def read_arff(file: str, text: TextIO, options: FileOptions) -> RawTable:
    """Open an ARFF file. Nominal attributes are categories, and the last is the target."""
    import arff

    try:
        # The library knows no dates. As text they are recognised like those of any other file.
        content = arff.loads(_ARFF_DATE.sub(r"\1string", _whole(file, text)))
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
    from sklearn.datasets import load_svmlight_file

    content = BytesIO(_whole(file, text).encode())
    try:
        # Left to guess where indices start, the library would shift the columns of some files.
        X, y = load_svmlight_file(content, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{file} cannot be read as LIBSVM: {error}.") from None
    first = int(0 not in X.indices)
    check_width(file, 1 + X.shape[1] - first)
    names = ["label", *(f"x{index}" for index in range(first, X.shape[1]))]
    step = _piece_rows(len(names))
    blocks = (
        np.column_stack([y[start : start + step], X[start : start + step, first:].toarray()])
        for start in range(0, len(y), step)
    )
    frames = (pl.DataFrame(block, schema=names, orient="row") for block in blocks)
    return replace(_typed_table(file, names, frames), target="label", sparse=True)


def _piece_rows(n_columns: int) -> int:
    return max(200, PIECE_CELLS // max(n_columns, 1))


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
